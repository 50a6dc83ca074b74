"""What `lowtools.compile` and its kernels refuse."""

import re
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

import lowtools
import products
from lowtools import text

SAXPY = Path(__file__).parents[3] / "examples" / "saxpy.loom"


def stopped_at(level, options="target=sm_90a"):
    module = text.parse(products.source((64, 64, 128)))
    text.run_pipeline(module, f"low-compile{{{options} until={level}}}")
    return text.print_ir(module)


@pytest.mark.parametrize("level", ["tile", "sched", "low"])
def test_planned_ir_takes_only_its_own_target(level):
    planned = stopped_at(level)
    assert ".target sm_90a" in lowtools.compile(planned, target="H100").assembly
    with pytest.raises(lowtools.Error, match="already planned for sm_90a, not gfx942") as caught:
        lowtools.compile(planned, target="gfx942")
    assert caught.value.position


@pytest.mark.parametrize(
    ("source", "message"), [(None, "not NoneType"), (str(SAXPY), r"to read the file, pass Path\(")]
)
def test_a_source_of_the_wrong_kind(source, message):
    with pytest.raises(lowtools.Error, match=message):
        lowtools.compile(source)


@pytest.mark.parametrize(
    ("factor", "grid", "message"),
    [(2.0, [1], "takes a float as its bits"), (2, 1, "grid takes a list of integers")],
)
def test_a_hand_written_kernel_says_how_to_pass_numbers(factor, grid, message):
    kernel, x = lowtools.compile(SAXPY), np.zeros(8, np.float32)
    for launch in (kernel, kernel.simulate):
        with pytest.raises(lowtools.Error, match=message):
            launch(x, x, 8, factor, grid=grid)


def test_no_number_in_a_launch_contract_causes_a_traceback():
    from lowdialect.abi import Abi, ArrayView

    options = "target=sm_90a tile=64,64,64 split_k=2 cluster=1,1,1"
    abi = lowtools.compile(stopped_at("low", options))._abi
    views = [
        ArrayView(number << 20, each.dtype, each.shape, each.strides)
        for number, each in enumerate(abi.arguments, start=1)
    ]
    layout, launches = repr(abi.to_layout()), []
    for number in re.finditer(r"(?<=[ \[])\d+\b", layout):
        for damage in ("0", "-1", "-2"):
            edited = eval(layout[: number.start()] + damage + layout[number.end() :])
            with suppress(lowtools.Error):
                launches.append(Abi.from_layout(edited).bind(views))
    assert launches and all(min(launch.grid) >= 0 for launch in launches)
