"""Hand-written NVIDIA kernels, through `lowtools.compile`, `low-run` and stock `xdsl-opt`."""

import numpy as np
import pytest

import lowtools
from examples.hand_written import EXAMPLES, check_row_sums, check_saxpy
from lowpasses.nvptx.emit.cubin import assemble
from lowtools.cli.run import run as low_run
from sim.small_kernels import needs_ptxas, source

SAXPY, ROW_SUMS = EXAMPLES / "saxpy.loom", EXAMPLES / "row_sums.loom"
ONE = 0x3F800000


@pytest.mark.parametrize("n", [0, 1, 128, 300])
def test_saxpy(n):
    check_saxpy(n)


@pytest.mark.parametrize(("rows", "columns"), [(1, 1), (3, 77), (2, 515)])
def test_row_sums(rows, columns):
    check_row_sums(rows, columns)


@needs_ptxas
@pytest.mark.parametrize("path", [SAXPY, ROW_SUMS], ids=lambda path: path.stem)
def test_an_example_assembles(path):
    assert assemble(lowtools.compile(path).assembly, "sm_90a").warnings == ()


@pytest.mark.parametrize(
    ("numbers", "grid", "complaint"),
    [
        (
            (-1, ONE),
            [1],
            r"saxpy.loom:.*%n = -1, .* breaks `where range\(%n, 0, 2147483520\)`",
        ),
        ((4, 2**32), [1], "%a is 4294967296, which does not fit in 32 bits"),
        ((4,), [1], "takes an array, an array, an integer, an integer"),
        ((4, ONE), None, "needs a grid"),
        ((5, ONE), [1], r"saxpy.loom:\d+:\d+: error: out of bounds: nvptx.ld.global.b32 in warp 0"),
    ],
)
def test_a_bad_launch_is_refused_and_changes_nothing(numbers, grid, complaint):
    x, y = np.ones((2, 4), np.float32)
    with pytest.raises(lowtools.Error, match=complaint):
        lowtools.compile(SAXPY)(x, y, *numbers, grid=grid)
    assert y.tolist() == [1] * 4


def test_two_resources_may_be_one_array_but_may_not_overlap_in_part():
    saxpy, data = lowtools.compile(SAXPY), np.ones(8, np.float32)
    saxpy(data[:4], data[:4], 4, ONE, grid=[1])
    saxpy(data[:4], data[4:], 4, ONE, grid=[1])
    assert data.tolist() == [2] * 4 + [3] * 4
    with pytest.raises(lowtools.Error, match="buffer 1 overlaps buffer 0 in part"):
        saxpy(data[:4], data[2:], 4, ONE, grid=[1])


def test_a_tensor_map_needs_a_launch_contract():
    kernel = lowtools.compile(source("").replace("hal.buffer", "nvptx.tensor_map"))
    with pytest.raises(lowtools.Error, match="cannot tell this tensor map's box"):
        kernel(np.zeros(4), grid=[1])


def test_low_run_takes_buffers_from_files(tmp_path, capsys):
    given, sums = tmp_path / "matrix.npy", tmp_path / "sums.npy"
    np.save(given, np.arange(6, dtype=np.float32).reshape(2, 3))
    np.save(sums, np.zeros(2, np.float32))
    files = (
        "--input",
        f"matrix={given}",
        "--input",
        f"sums={sums}",
        "--output",
        f"sums={sums}",
    )
    assert low_run([str(ROW_SUMS), *files, "--grid", "2", "--arg", "0"]) == 1
    assert "breaks `where range(%columns" in capsys.readouterr().err
    assert low_run([str(ROW_SUMS), *files, "--grid", "2", "--arg", "3"]) == 0
    assert np.load(sums).tolist() == [3, 12]
