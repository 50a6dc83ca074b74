"""A grid that is too tall for CUDA is folded into z."""

import numpy as np
import pytest

from kernels.watching import running, small
from lowdialect import abi
from lowdialect.low import KernelDefOp
from products import check, compiled


def abi_of(kernel):
    (op,) = (op for op in kernel.module.ops if isinstance(op, KernelDefOp))
    return abi.Abi.from_layout(op.layout)


@pytest.mark.parametrize("dynamic", ["", "m"])
@pytest.mark.parametrize("rows", [65535 * 128, 65535 * 128 + 1, 8_400_000, 2**31 - 200])
def test_millions_of_rows_fit_cudas_grid(rows, dynamic):
    options = "target=sm_80 schedule=none tile=128,64,32"
    x, y, z = abi_of(compiled((rows, 36, 36), options, dynamic=dynamic)).grid_for(
        {"m": rows, "n": 36}
    )
    tiles = -(-rows // 128)
    assert x == 1 and max(y, z) <= 65535
    assert tiles <= y * z < tiles + z


@pytest.mark.parametrize(
    "options",
    [
        {"target": "sm_80", "tile": (64, 32, 32), "raster_dim": 0},
        {"cluster": (2, 1, 1)},
        {"split_k": 2},
    ],
    ids=str,
)
def test_a_folded_grid_computes_each_tile_once(options, monkeypatch):
    """The limit is lowered to a grid that the simulator can run, with blocks past the end."""
    monkeypatch.setattr(abi.contract, "LARGEST_GRID", (2**31 - 1, 4, 65535))
    shape = (5 * 64 - 3, 40, 32)
    kernel = small(shape, dynamic="m", problem={"fill": None}, schedule="none", **options)
    grid = abi_of(kernel).grid_for({"m": shape[0], "n": shape[1]})
    assert grid[2] == 2 and np.prod(grid[1:]) > 5
    check(kernel, shape, running(kernel), fill=None)
