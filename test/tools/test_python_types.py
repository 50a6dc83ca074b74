"""A value of the wrong Python type raises `lowtools.Error`, which names the argument."""

from functools import cache
from pathlib import Path

import numpy as np
import pytest

import lowtools
import products
from lowtools import text

SAXPY = Path(__file__).parents[2] / "examples" / "saxpy.loom"
SOURCE = products.source((16, 16, 32))
SQUARE, HEADS = np.ones((8, 8), "f2"), np.ones((1, 1, 8, 64), "f2")
NOT_ARRAYS = [[[1.0]], "x", {}, SQUARE.view(np.matrix), np.ma.array(SQUARE)]
NOT_NAMES = [["relu"], 1, b"relu", SQUARE]
NOT_FLAGS = ["false", [], SQUARE > 0, 2, 0.5]
NOT_NUMBERS = ["2", [0.5], 1j, True, 10**40]
NOT_SIZES = [{}, [[64], 64, 64], SQUARE, 2.0]


def cases(**wrong):
    rows = [(name, value) for name, values in wrong.items() for value in values]
    return pytest.mark.parametrize(("name", "value"), rows, ids=lambda x: type(x).__name__)


def refuses(call, arguments, name, value):
    with pytest.raises(lowtools.Error, match=rf"^(low-compile: option )?{name}\d? (must|is|takes)"):
        call(**arguments | {name: value})


@cache
def compiled(source):
    return lowtools.compile(source, target="sm_80" if source is SOURCE else None)


@cases(
    a=[*NOT_ARRAYS, None, 2.0],
    b=NOT_ARRAYS,
    out=[*NOT_ARRAYS, 0],
    bias=NOT_ARRAYS + NOT_NUMBERS,
    scale=[*NOT_ARRAYS, *NOT_NUMBERS, (2, None)],
    activation=NOT_NAMES,
    target=NOT_NAMES,
    tune=NOT_FLAGS,
    tile=NOT_SIZES,
)
def test_matmul(name, value):
    refuses(lowtools.matmul, {"a": SQUARE, "b": SQUARE}, name, value)


@cases(
    q=NOT_ARRAYS,
    k=NOT_ARRAYS,
    v=NOT_ARRAYS,
    out=NOT_ARRAYS,
    causal=NOT_FLAGS,
    scale=[*NOT_NUMBERS, SQUARE, np.inf],
    target=NOT_NAMES,
    tile=NOT_SIZES,
)
def test_attention(name, value):
    refuses(lowtools.attention, dict.fromkeys("qkv", HEADS), name, value)


@cases(source=[None, b"module {}"], name=NOT_NAMES, tune=NOT_FLAGS, tile=NOT_SIZES)
def test_compile(name, value):
    refuses(lowtools.compile, {"source": SOURCE, "target": "sm_80"}, name, value)


@cases(module=[SOURCE, None], name=NOT_NAMES)
def test_making_a_kernel(name, value):
    refuses(lowtools.Kernel, {"module": compiled(SAXPY).module}, name, value)


@cases(b=[*NOT_ARRAYS, 1, 2.0], grid=[1, "x"], stream=["0", 1.0, object(), -1], settings=[{}, 1])
def test_calling_a_kernel(name, value):
    def call(b=SQUARE, **keywords):
        kernel = compiled(SOURCE)
        (kernel.simulate if "settings" in keywords else kernel)(SQUARE, b, SQUARE, **keywords)

    refuses(call, {}, name, value)


@pytest.mark.parametrize("value", NOT_ARRAYS, ids=lambda value: type(value).__name__)
def test_a_hand_written_kernel_numbers_its_arguments(value):
    for launch in (compiled(SAXPY), compiled(SAXPY).simulate):
        with pytest.raises(lowtools.Error, match=r"^argument 1 (must|is)"):
            launch(SQUARE, value, 8, 0, grid=[1])


@pytest.mark.parametrize(
    ("call", "arguments", "name", "value"),
    [
        (text.read_source, {}, "path", 0),
        (text.parse, {}, "text", SAXPY),
        (text.parse, {"text": SOURCE}, "filename", None),
        (text.parse, {"text": SOURCE}, "ctx", "builtin"),
        (text.verify, {}, "module", SOURCE),
        (text.print_ir, {}, "module", SOURCE),
        (text.run_pipeline, {"pipeline": "cse"}, "module", SOURCE),
        (text.run_pipeline, {"module": text.parse(SOURCE)}, "pipeline", ["cse"]),
        (text.run_pipeline, {"module": text.parse(SOURCE), "pipeline": "cse"}, "ctx", "builtin"),
    ],
    ids=lambda x: getattr(x, "__name__", ""),
)
def test_the_text_functions(call, arguments, name, value):
    refuses(call, arguments, name, value)


def test_numpy_s_own_flags_and_sizes_are_taken():
    found = lowtools.attention(
        HEADS, HEADS, HEADS, causal=np.True_, scale=np.float32(0.5), grid=(1, 1)
    )
    assert (found == 1).all()
    kernel = lowtools.compile(SOURCE, target="sm_80", tile=np.array([16, 16, 32]), tune=0)
    assert kernel.grid == (1, 1, 1)
