"""Kernels that are steered by numbers from the caller and from memory, in the simulator."""

import numpy as np
import pytest

import lowtools
from lowdialect import low
from lowdialect.abi import Abi
from lowdialect.errors import Error
from lowdialect.sim.launch import view_of

TARGETS = ["sm_90a", "gfx942", "gfx1100"]
TILE = "!sched.fragment<16x16xf32, acc>"


def shifted(target):
    """Copies the 16 rows of x that start at row n."""
    return lowtools.compile(f"""
    sched.kernel @k(%n: index, %x: memref<?x16xf32>, %scale: f32, %out: memref<16x16xf32>)
        attributes {{target = "{target}", grid = [1, 1], axes = ["", "mn", "", "pn"],
                     align = [1, 16, 1, 16]}} {{
      %c0 = arith.constant 0 : index
      sched.role @all {{
        %tile = sched.read(%x[%n, %c0]) : {TILE}
        sched.write(%tile, %out[%c0, %c0])
      }}
    }}""")


def numbered(rows, cols=16):
    return np.arange(1, 1 + rows * cols, dtype="f4").reshape(rows, cols)


@pytest.mark.parametrize("target", TARGETS)
def test_an_index_argument_may_be_negative(target):
    kernel = shifted(target)
    x = numbered(20)
    padded = np.pad(x, [(16, 16), (0, 0)])
    for start in (0, np.int64(7), np.int8(-3)):
        out = np.full((16, 16), np.nan, "f4")
        kernel(start, x, 0.5, out)
        np.testing.assert_array_equal(out, padded[16 + start :][:16])


def test_numbers_are_bound_as_their_bits_before_the_sizes():
    (op,) = (op for op in shifted("gfx942").module.ops if isinstance(op, low.KernelDefOp))
    x = view_of(numbered(20))
    out = view_of(numbered(16))
    launch = Abi.from_layout(op.layout).bind([-1, x._replace(address=0), np.float16(2), out])
    assert launch.parameters == (0, out.address, 0xFFFFFFFF, 0x40000000, 20)


@pytest.mark.parametrize(
    ("n", "scale", "message"),
    [
        (1.0, 1, "n must be an integer, not float"),
        (np.zeros(1, "i4"), 1, "n must be an integer, not an array"),
        (2**31, 1, r"n is 2147483648, but the kernel takes -2\^31 to 2\^31 - 1"),
        (0, "1", "scale must be a float, not str"),
        (0, 1e39, "scale is too large for the kernel's f32"),
    ],
)
def test_a_wrong_number_is_refused(n, scale, message):
    with pytest.raises(Error, match=message):
        shifted("sm_80")(n, numbered(16), scale, numbered(16))


def test_a_call_needs_each_argument_in_its_place():
    kernel = shifted("sm_80")
    with pytest.raises(Error, match=r"takes 4 arguments \(n, x, scale, out\), not 2"):
        kernel(numbered(16), numbered(16))
    with pytest.raises(Error, match=r"x must be .* array, not int"):
        kernel(0, 1, 1.0, numbered(16))
