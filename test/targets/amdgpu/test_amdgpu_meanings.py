"""What rows compute, on values worked out by hand from AMD's ISA guides."""

import numpy as np
import pytest

from lowdialect.dtypes import numpy_dtype
from lowdialect.sim.ordering import Fault
from lowdialect.targets.amdgpu.chips import CHIPS
from lowdialect.targets.amdgpu.matrices import MatrixShape
from targets.amdgpu.snippets import TABLES, run_row

LANES = np.arange(64)
ALL = 2**32 - 1


def f32(value):
    return int(np.float32(value).view(np.uint32))


def words(result):
    return np.asarray(result).astype(np.uint32)


@pytest.mark.parametrize(
    ("key", "operands", "result", "scc"),
    [
        ("s_add_u32", (ALL, 2), 1, True),
        ("s_sub_u32", (1, 2), ALL, True),
        ("s_sub_u32", (2, 2), 0, False),
        ("s_min_i32", (ALL, 2), ALL, True),
        ("s_min_u32", (ALL, 2), 2, False),
        ("s_lshl_b32", (0x80000000, 33), 0, False),
        ("s_ashr_i32", (0x80000000, 31), ALL, True),
        ("s_mul_hi_u32", (ALL, ALL), ALL - 1, None),
        ("s_mul_hi_i32", (ALL, 2), ALL, None),
        ("s_cmp_lt_i32", (ALL, 0), 1, None),
        ("s_cmp_lt_u32", (ALL, 0), 0, None),
        ("s_addc_u32.carry", (ALL, 0, 1), 0, True),
    ],
)
def test_scalar_arithmetic(key, operands, result, scc):
    found, condition = run_row(key, *operands)
    assert (found % 2**32, condition) == (result, scc)


@pytest.mark.parametrize(
    ("key", "operands", "immediates", "result"),
    [
        ("v_lshlrev_b32", (33, 3), {}, 6),
        ("v_min3_f32", (f32(np.nan), f32(2), f32(-1)), {}, f32(-1)),
        ("v_ashrrev_i32.src0_inline", (0x80000000,), {"imm32": 30}, ALL - 1),
        ("v_sub_f32.lit", (f32(1),), {"imm32": f32(10)}, f32(9)),
        ("v_subrev_u32.src0_inline", (10,), {"imm32": 3}, 7),
        ("v_mul_u32_u24", (0x1000002, 3), {}, 6),
        ("v_mul_hi_u32", (ALL, 16), {}, 15),
        ("v_max_f32", (f32(np.nan), f32(-2)), {}, f32(-2)),
        ("v_lshl_add_u32.shift_imm", (3, 1), {"shift": 4}, 49),
        ("v_bfe_u32.offset_width_inline", (0xABCD,), {"width": 8, "offset": 4}, 0xBC),
        ("v_perm_b32", (0xAABBCCDD, 0x11223344, 0x07060302), {}, 0xAABB1122),
        ("v_perm_b32", (0x80000000, 0x00007F44, 0x0D0C0B08), {}, 0xFF00FF00),
        ("v_bfi_b32", (0xFF00, 0x1234, 0xABCD), {}, 0x12CD),
        ("v_fmac_f32", (f32(1), f32(2), f32(3)), {}, f32(7)),
        ("v_fma_f32", (f32(1 + 2**-12), f32(1 + 2**-12), f32(-1)), {}, f32(2**-11 + 2**-24)),
        ("v_pk_fma_f16", (0x40003C00, 0x42004000, 0x3C003C00), {}, 0x47004200),
        ("v_exp_f32", (f32(3),), {}, f32(8)),
        ("v_exp_f32", (f32(-130),), {}, 0),
        ("v_cvt_u32_f32", (f32(-1),), {}, 0),
        ("v_cvt_i32_f32", (f32(3e9),), {}, 2**31 - 1),
        ("v_cvt_i32_f32", (f32(-2.9),), {}, ALL - 1),
        ("v_cvt_f32_i32", (ALL,), {}, f32(-1)),
        ("v_cvt_f16_f32", (f32(1 + 2**-11),), {}, 0x3C00),
        ("v_cvt_f32_f16", (0xFFFFC000,), {}, f32(-2)),
        ("v_pack_b32_f16", (0xFFFF3C00, 0x7C01), {}, 0x7E013C00),
        ("v_cvt_pk_bf16_f32", (0x3F808000, 0x3F818000), {}, 0x3F823F80),
    ],
)
def test_vector_arithmetic(key, operands, immediates, result):
    assert words(run_row(key, *operands, processor="gfx950", **immediates)[0]).tolist() == [result]


def test_a_comparison_sets_only_active_lanes():
    assert run_row("v_cmp_ult_u32.src1_inline", LANES, rhs=4, active=[1, 3, 40])[0] == 0b1010
    assert run_row("v_cmp_slt_i32.src0_inline", LANES - 1, lhs=61)[0] == 1 << 63
    nan_in_lane_2 = np.where(LANES == 2, f32(np.nan), 0)
    assert run_row("v_cmp_uno_f32", nan_in_lane_2, 0)[0] == 0b100
    assert run_row("v_cmp_one_f32", nan_in_lane_2, 0)[0] == 0


def test_select_takes_its_false_operand_first():
    chosen, _ = run_row("v_cndmask_b32", LANES, LANES + 100, [[0b10], [1]])
    assert chosen[[0, 1, 2, 32]].tolist() == [0, 101, 2, 132]


def test_wide_additions_carry():
    (low, carry), _ = run_row("v_add_co_u32", ALL - 1, LANES)
    assert (words(low)[:3].tolist(), carry) == ([ALL - 1, ALL, 0], 2**64 - 4)
    (high, _), _ = run_row("v_add_co_ci_u32", 7, 0, [[0b10], [0]])
    assert high[:3].tolist() == [7, 8, 7]
    (pair, _), _ = run_row("v_mad_u64_u32", 2**31, LANES, [[1], [5]])
    assert words(pair)[:, 3].tolist() == [2**31 + 1, 6]


@pytest.mark.parametrize(
    ("key", "immediates", "sources"),
    [
        ("v_mov_b32_dpp16", {"dpp_ctrl": 0xB1}, {0: 1, 1: 0, 18: 19}),
        ("v_mov_b32_dpp16", {"dpp_ctrl": 0x111}, {0: None, 1: 0, 16: None, 31: 30}),
        ("v_mov_b32_dpp16", {"dpp_ctrl": 0x102}, {0: 2, 14: None}),
        ("v_mov_b32_dpp16", {"dpp_ctrl": 0x124}, {0: 12, 20: 16}),
        ("v_mov_b32_dpp16", {"dpp_ctrl": 0x141}, {0: 7, 9: 14}),
        ("v_mov_b32_dpp16", {"dpp_ctrl": 0x168}, {1: 9, 25: 17}),
        ("ds_swizzle_b32", {"offset": 0x401F}, {0: 16, 17: 1}),
        ("ds_swizzle_b32", {"offset": 0x801B}, {0: 3, 5: 6}),
        (
            "v_permlanex16_b32.src12_inline",
            {"selector_low": 0x21, "selector_high": 3},
            {1: 18, 24: 3},
        ),
    ],
)
def test_lanes_read_their_neighbours(key, immediates, sources):
    moved, _ = run_row(key, LANES[:32] + 100, processor="gfx1100", **immediates)
    assert {lane: moved[lane] for lane in sources} == {
        lane: 0 if source is None else source + 100 for lane, source in sources.items()
    }


def test_permute_takes_byte_addresses_and_inactive_lanes_give_zero():
    moved, _ = run_row("ds_bpermute_b32", LANES * 4, LANES + 100, offset=128, active=[0, 1, 32])
    assert moved[[0, 1, 32]].tolist() == [132, 0, 100]
    assert run_row("v_readfirstlane_b32", LANES + 100, active=[5, 9])[0] == 105


# Rows 1-3 are as AMD's Matrix Instruction Calculator 1.3.2 (MIT) prints them, and rows 4-5 follow
# the CDNA4 ISA guide: where item t of lane l lies in A, and in C and D.
def in_16x16(lane, t):
    return 4 * (lane // 16) + t, lane % 16


def in_32x32(lane, t):
    return 8 * (t // 4) + 4 * (lane // 32) + t % 4, lane % 32


def on_rdna4(n, t):
    return n % 16, 8 * (t // 4) + 4 * (n // 16) + t % 4


LAYOUTS = [
    ("gfx1100", 16, 16, lambda n, t: (n % 16, t), lambda n, t: (2 * t + n // 16, n % 16)),
    ("gfx1201", 16, 16, on_rdna4, lambda n, t: (8 * (n // 16) + t, n % 16)),
    ("gfx950", 16, 16, lambda n, t: (n % 16, 4 * (n // 16) + t), in_16x16),
    ("gfx950", 32, 8, lambda n, t: (n % 32, 4 * (n // 32) + t), in_32x32),
    ("gfx950", 16, 32, lambda n, t: (n % 16, 8 * (n // 16) + t), in_16x16),
    ("gfx950", 32, 16, lambda n, t: (n % 32, 8 * (n // 32) + t), in_32x32),
]


@pytest.mark.parametrize("dtype", ["f16", "bf16"])
@pytest.mark.parametrize(("processor", "size", "k", "in_a", "in_d"), LAYOUTS)
def test_a_multiply_follows_amds_layouts(processor, size, k, in_a, in_d, dtype):
    chip = CHIPS[processor]
    shape = MatrixShape(chip.isa, size, k, bits=16, lanes=chip.wave_size)
    key = f"v_{chip.mma_atoms[0].name}_f32_{shape}_{dtype}"
    row = TABLES[processor].rows[f"amdgpu.{key}"]
    random = np.random.default_rng(1)
    a, b_rows = random.integers(-8, 8, (2, shape.size, shape.k))
    c = random.integers(-99, 99, (shape.size, shape.size))
    operand_places = np.indices((shape.lanes, 2 * row.operands["a"].units))
    result_places = np.indices((shape.lanes, row.results["d"].units))
    assert np.array_equal(shape.operand_element(*operand_places), in_a(*operand_places))

    def packed(matrix):
        return matrix[in_a(*operand_places)].astype(numpy_dtype(dtype)).view(np.uint32).T

    def spread(matrix):
        return matrix[in_d(*result_places)].astype(np.float32).view(np.uint32).T

    d, _ = run_row(key, packed(a), packed(b_rows), spread(c), processor=processor, active=[])
    assert np.array_equal(d, spread(a @ b_rows.T + c))
    d, _ = run_row(f"{key}.acc_zero", packed(a), packed(b_rows), processor=processor)
    assert np.array_equal(d.view(np.float32), spread(a @ b_rows.T).view(np.float32))


@pytest.mark.parametrize(("processor", "one"), [("gfx942", 0x40), ("gfx950", 0x38)])
def test_fp8_has_another_bias_on_cdna3(processor, one):
    ones = np.full((2, 64), one * 0x01010101)
    d, _ = run_row("v_mfma_f32_16x16x32_fp8_fp8.acc_zero", ones, ones, processor=processor)
    assert (d == f32(32)).all()


def test_wmma_needs_its_operands_in_both_halves_of_the_wave():
    zeros = np.zeros((8, 32))
    lower_half_only = zeros + (LANES[:32] == 3)
    with pytest.raises(Fault, match="needs B repeated, but lane 19 differs from lane 3"):
        run_row("v_wmma_f32_16x16x16_f16.acc_zero", zeros, lower_half_only, processor="gfx1100")
