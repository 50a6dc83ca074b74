"""The RDNA3 Q buffer, in Python and in a simulated kernel's registers.

The formula restates QRegisterBufferRDNA of Modular's MAX library, whose lanes and slots are those
of operand B of v_wmma_f32_16x16x16 in AMD's Matrix Instruction Calculator.
"""

from itertools import product

import numpy as np
import pytest

import lowtools
from lowdialect import QRegisterBufferRDNA
from lowdialect.dtypes import numpy_dtype
from lowdialect.errors import Error
from products import aligned

COMMON = {"mma_shape": (16, 16, 16), "k_group_size": 1, "BN": 64, "BK": 32, "depth": 64}
SIDE_BY_SIDE = {"dtype": "f16", **COMMON, "WM": 16, "WN": 32}
LAST_TILE = {"dtype": "bf16", **COMMON, "WM": 32, "WN": 64}
CASES = [(SIDE_BY_SIDE, 32, 4), (LAST_TILE, 53, 2), (LAST_TILE, 7, 2)]


def distinct(parameters, rows):
    """Only the valid rows exist, so the simulator faults on a read of any other."""
    q = aligned((rows, parameters["depth"]), numpy_dtype(parameters["dtype"]))
    q.view(np.uint16)[...] = 0x1000 + np.arange(q.size).reshape(q.shape)
    return q


def by_formula(p, q, warp):
    nm, nk, nt = p["WM"] // 16, p["BK"] // 16, p["depth"] // p["BK"]
    registers = np.zeros((32, nm * nk * nt, 16), q.dtype)
    for lane, t, k, m in product(range(32), range(nt), range(nk), range(nm)):
        row = warp // (p["BN"] // p["WN"]) * p["WM"] + 16 * m + lane % 16
        if row < len(q):
            registers[lane, (t * nk + k) * nm + m] = q[row, t * p["BK"] + 16 * k :][:16]
    return registers


def assert_same(got, expected):
    np.testing.assert_array_equal(got.view(np.uint16), expected.view(np.uint16))


@pytest.mark.parametrize(("parameters", "valid_rows", "warps"), CASES)
def test_python_follows_the_formula(parameters, valid_rows, warps):
    q, buffer = distinct(parameters, valid_rows), QRegisterBufferRDNA(**parameters)
    for warp in range(warps):
        assert_same(buffer.load(q, valid_rows, warp), by_formula(parameters, q, warp))


def test_one_register_worked_by_hand():
    q = np.arange(64 * 64).reshape(64, 64)
    loaded = QRegisterBufferRDNA(**LAST_TILE).load(q, valid_rows=53, warp=1)
    assert list(loaded[[2, 18, 5, 21], 5, 3]) == [q[50, 35], q[50, 35], 0, 0]


def test_members():
    b = QRegisterBufferRDNA(**LAST_TILE)
    assert (b.MMA_M, b.MMA_K, b.rdna_frag_size, b.simd_width) == (16, 16, 16, 8)
    assert (b.num_mmas, b.num_k_tiles, b.num_tiles) == (2, 2, 2)
    assert b.reg_dtype == b.mma_dtype == b.get_dtype() == "bf16"
    assert b.RegisterTileType == ("bf16", (8, 16)) == ("bf16", b.reg_tile_layout)
    assert b.MMATileType == ("bf16", (2, 16)) == ("bf16", b.mma_tile_layout)


def test_views_see_a_load_and_a_zero():
    buffer = QRegisterBufferRDNA(**LAST_TILE)
    step, whole = buffer.get_mma_tile(1, 0), buffer.get_reg_tile(stage=3)
    loaded = buffer.load(distinct(LAST_TILE, 32), 32)
    assert_same(whole, loaded)
    assert_same(step, loaded[:, 4:6])
    buffer.zero()
    assert not step.view(np.uint16).any() and not whole.view(np.uint16).any()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"k_group_size": 2}, "holds 16 columns, but BK is 32"),
        ({"BK": 24, "depth": 24}, "holds 32 columns, but BK is 24"),
        ({"depth": 48}, "depth = 48 must be a multiple of BK"),
        ({"WM": 8}, "WM = 8 must be a multiple"),
        ({"WN": 48}, "BN = 64 must be a multiple of WN"),
        ({"WN": 0}, "WN is 0"),
        ({"dtype": "f32"}, "f16 or bf16"),
        ({"mma_shape": (32, 32, 8)}, "RDNA3 multiplies"),
    ],
)
def test_parameters_that_do_not_fit_are_refused(change, message):
    with pytest.raises(Error, match=message):
        QRegisterBufferRDNA(**LAST_TILE | change)


def source(p, warps):
    nm, dtype = p["WM"] // 16, p["dtype"]
    whole, step = f"{nm * p['depth'] // 16}x16x{dtype}", f"{nm}x16x{dtype}"
    listed = ", ".join(f"{name} = {p[name]}" for name in ("WM", "WN", "BN", "BK", "depth"))
    return f"""
    func.func @registers(%q: memref<?x64x{dtype}>, %all: memref<{warps}x32x{whole}>,
                         %one: memref<{warps}x32x{step}>, %cleared: memref<{warps}x32x{step}>) {{
      %c0 = arith.constant 0 : index
      %rows = memref.dim %q, %c0 : memref<?x64x{dtype}>
      %buffer = tile.q_buffer.load %q, %rows
          : !tile.q_buffer<{dtype}, mma_shape = [16, 16, 16], k_group_size = 1, {listed}>
      %whole = tile.q_buffer.get_reg_tile %buffer : !tile.registers<{whole}>
      %step = tile.q_buffer.get_mma_tile %buffer {{tile_idx = 1, k_idx = 0}}
          : !tile.registers<{step}>
      tile.store_registers %whole, %all
      tile.store_registers %step, %one
      tile.q_buffer.zero %buffer
      tile.store_registers %step, %cleared
      return
    }}"""


@pytest.mark.parametrize("target", ["gfx1100", "gfx11-generic"])
@pytest.mark.parametrize(("parameters", "valid_rows", "warps"), CASES)
def test_a_kernel_s_registers_follow_the_formula(target, parameters, valid_rows, warps):
    q, nm = distinct(parameters, valid_rows), parameters["WM"] // 16
    expected = np.stack([by_formula(parameters, q, warp) for warp in range(warps)])
    whole, step, cleared = (np.ones((warps, 32, rows, 16), q.dtype) for rows in (4 * nm, nm, nm))
    lowtools.compile(source(parameters, warps), target=target)(q, whole, step, cleared)
    assert_same(whole, expected)
    assert_same(step, expected[:, :, 2 * nm : 3 * nm])
    assert not cleared.view(np.uint16).any()


def test_another_target_is_refused_by_name():
    with pytest.raises(
        Error,
        match="no operand on sm_90a; use target=gfx1100 or gfx11-generic or gfx1150 or gfx1151",
    ):
        lowtools.compile(source(LAST_TILE, 2), target="sm_90a")
