"""Multiply-adds, bit fields, division and narrow or sparse multiplies, against hand or NumPy."""

import numpy as np
import pytest

from lowdialect.dtypes import numpy_dtype
from targets.amdgpu.snippets import TABLES, module, run, run_row

ALL = 2**32 - 1


def f32(value):
    return int(np.float32(value).view(np.uint32))


def pair(low, high=0.0, dtype="f16"):
    return int(np.array([low, high], numpy_dtype(dtype)).view(np.uint32)[0])


@pytest.mark.parametrize(
    ("key", "operands", "immediates", "result"),
    [
        ("s_bfe_u32.lit", [0xABCD], {"imm32": 8 << 16 | 4}, 0xBC),
        ("s_bfe_i32.lit", [0xABCD], {"imm32": 8 << 16 | 4}, 0xFFFFFFBC),
        ("s_fmaak_f32", [f32(2), f32(3)], {"imm32": f32(10)}, f32(16)),
        ("s_fmamk_f32", [f32(2), f32(3)], {"imm32": f32(10)}, f32(23)),
        ("s_fmac_f32", [f32(2), f32(3), f32(10)], {}, f32(32)),
        ("v_fmamk_f32", [f32(2), f32(3)], {"imm32": f32(10)}, f32(23)),
        ("v_bfe_i32.offset_width_inline", [0x680], {"offset": 8, "width": 3}, ALL - 1),
        ("v_lshlrev_b32.vop3_imm", [3], {"imm32": 4}, 48),
        ("v_bfi_b32.src0_lit", [0x1111, 0x2222], {"imm32": 0xFF}, 0x2211),
        ("v_mad_u32_u24.src1_lit", [2, 3], {"imm32": 10}, 23),
        ("v_pk_mad_i16", [0xFFFF0003, 0x00020004, 0x00010005], {}, 0xFFFF0011),
        ("v_pk_fmac_f16", [pair(1, 2), pair(3, 4), pair(5, 6)], {}, pair(16, 26)),
        ("v_dot2_f32_bf16", [pair(1, 2, "bf16"), pair(3, 4, "bf16"), f32(0.5)], {}, f32(11.5)),
        ("v_dot4_i32_iu8.u8s8", [0x02FF, 0x03FF, 1], {}, 2**32 - 248),
        ("v_fma_mix_f32.f16hi_f32_f16lo", [pair(9, 2), f32(3), pair(4, 9)], {}, f32(10)),
        ("v_fma_mixlo_f16.f32_f32_f32", [pair(9, 7), f32(2), f32(3), f32(4)], {}, pair(10, 7)),
        (
            "v_fma_mixhi_f16.f16lo_f32_f32.src2_lit",
            [pair(9, 7), pair(2, 9), f32(3)],
            {"imm32": f32(4)},
            pair(9, 10),
        ),
    ],
)
def test_a_value_on_rdna4(key, operands, immediates, result):
    found, _ = run_row(key, *operands, processor="gfx1201", **immediates)
    assert np.ravel(found)[0] == result


def test_a_select_between_two_constants():
    mask = [[0b10], [0]]
    found, _ = run_row(
        "v_cndmask_b32.src0_lit_src1_inline", mask, processor="gfx1100", imm32=1000, true_value=7
    )
    assert found[:3].tolist() == [1000, 7, 1000]


def test_only_a_fused_multiply_add_keeps_the_products_last_bits():
    x = 1 + 2.0**-10
    operands = (pair(x), pair(x), pair(-1 - 2.0**-9))
    assert run_row("v_fma_f16", *operands)[0][0] & 0xFFFF == pair(2.0**-20)
    assert run_row("v_mad_f16", *operands)[0][0] & 0xFFFF == 0
    y = 1 + 2.0**-52
    doubles = np.array([y, y, -1 - 2.0**-51]).view(np.uint32).reshape(3, 2, 1)
    assert run_row("v_fma_f64", *doubles)[0].T.copy().view(np.float64) == 2.0**-104


@pytest.mark.parametrize(
    ("selectors", "result"),
    [
        ((6, 0, 1, 0), 0x82),
        ((6, 0, 1, 1), 0xFFFFFF82),
        ((2, 0, 1, 1), 0x820000),
        ((1, 1, 3, 0), 0xFFFF8400),
    ],
)
def test_a_move_between_parts_of_registers(selectors, result):
    names = ("dst_sel", "dst_unused", "src0_sel", "src0_sext")
    immediates = dict(zip(names, selectors, strict=True))
    assert run_row("v_mov_b32_sdwa", 0x84838281, **immediates)[0][0] == result


def test_a_forward_permute_sends_where_a_backward_one_fetches():
    lanes = np.arange(64)
    found, _ = run_row("ds_permute_b32", lanes // 2 * 4, lanes + 100, offset=4)
    assert found.tolist() == [0, *range(101, 165, 2), *[0] * 31]


def test_the_division_sequence_rounds_correctly_over_the_whole_range():
    text = """
        %id = live_in<amdgpu.workitem_id.x> : v0
        %data = resource<hal_binding> {index = 0, source_type = hal.buffer} : s[0:1]
        %at = v_lshlrev_b32_src0_inline %id, 2
        %n = global_load_b32_saddr %at, %data
        %d = global_load_b32_saddr %at, %data {offset = 2048}
        %ds, %unused = v_div_scale_f32 %d, %d, %n
        %ns, %scaled = v_div_scale_f32 %n, %d, %n
        %minus = v_xor_b32_lit %ds, 0x80000000
        %r0 = v_rcp_f32 %ds
        %e0 = v_fmaak_f32 %minus, %r0, 0x3f800000
        %r1 = v_fma_f32 %e0, %r0, %r0
        %q0 = v_mul_f32 %ns, %r1
        %e1 = v_fma_f32 %minus, %q0, %ns
        %q1 = v_fma_f32 %e1, %r1, %q0
        %e2 = v_fma_f32 %minus, %q1, %ns
        %q2 = v_div_fmas_f32 %e2, %r1, %q1, %scaled
        %q = v_div_fixup_f32 %q2, %d, %n
        global_store_b32_saddr %at, %q, %data
    """
    data = np.random.default_rng(0).integers(0, 2**32, (2, 512), np.uint32).view(np.float32)
    edges = [0, 1e-45, 1e-39, -3, 3e38, np.inf, np.nan]
    data[:, :49] = np.reshape(np.meshgrid(edges, edges), (2, 49))
    with np.errstate(all="ignore"):
        expected = data[0] / data[1]
    run(module(text, "gfx1100", threads=512, placed=False), data)
    np.testing.assert_array_equal(data[0], expected)


def registers(items, dtype):
    """[lanes, items] as [units, lanes]."""
    if dtype.endswith("i4"):
        return registers(items[:, ::2] & 15 | (items[:, 1::2] & 15) << 4, "ui8")
    return np.ascontiguousarray(items).astype(numpy_dtype(dtype)).view(np.uint32).T


def result_places(processor):
    item, lane = np.indices((4, 64) if processor in ("gfx942", "gfx950") else (8, 32))
    return (
        2 * item + lane // 16 if processor == "gfx1100" else len(item) * (lane // 16) + item
    ), lane % 16


SIGNED = {"a_signed": 1, "b_signed": 1}


@pytest.mark.parametrize(
    ("processor", "key", "dtypes", "k_of", "flags"),
    [
        ("gfx942", "v_mfma_f32_16x16x4_f32", ("f32", "f32"), lambda g, t: g, {}),
        ("gfx942", "v_mfma_i32_16x16x32_i8", ("i8", "i8"), lambda g, t: 8 * g + t, {}),
        ("gfx1100", "v_wmma_i32_16x16x16_iu8", ("i8", "i8"), lambda g, t: t, SIGNED),
        ("gfx1201", "v_wmma_i32_16x16x32_iu4", ("i4", "i4"), lambda g, t: 16 * g + t, SIGNED),
        (
            "gfx1201",
            "v_wmma_f32_16x16x16_bf8_fp8",
            ("f8E5M2", "f8E4M3FN"),
            lambda g, t: 8 * g + t,
            {},
        ),
    ],
)
def test_a_dense_multiply(processor, key, dtypes, k_of, flags):
    row = TABLES[processor].rows[f"amdgpu.{key}"]
    k = int(key.split("x")[2].partition("_")[0])
    lanes = row.wave_sizes[0]
    lane, item = np.indices((lanes, k if processor == "gfx1100" else k * 16 // lanes))
    a, b = np.random.default_rng(0).integers(-8, 8, (2, 16, k))
    places = lane % 16, k_of(lane // 16, item)
    factors = map(registers, (a[places], b[places]), dtypes)
    d, _ = run_row(f"{key}.acc_zero", *factors, processor=processor, **flags)
    found = d.view(np.int32 if "i32" in key else np.float32)
    np.testing.assert_array_equal(found, (a @ b.T)[result_places(processor)])


def test_16_bit_accumulators_are_packed_only_on_rdna4():
    key = "v_wmma_f16_16x16x16_f16"
    for processor, units, expected in (("gfx1100", 8, pair(17, 2)), ("gfx1201", 4, pair(17, 18))):
        ones = np.full((units, 32), pair(1, 1))
        d, _ = run_row(key, ones, ones, np.full((units, 32), pair(1, 2)), processor=processor)
        assert d.shape == (units, 32) and (d == expected).all()


def test_a_lanes_scale_is_for_a_block_of_k_that_it_does_not_hold():
    """Items 0 to 15 of lanes 16 to 31 are k from 16 to 31, which lanes 0 to 15 scale."""
    items = np.zeros((64, 32))
    items[16:32, :16] = 1
    factor = registers(items, "f8E4M3FN")
    a_scale = np.repeat([130, 0, 0, 0], 16)
    b_scale = np.full(64, 126)
    key = "v_mfma_scale_f32_16x16x128_f8f6f4.acc_zero"
    d, _ = run_row(key, factor, factor, a_scale, b_scale, processor="gfx950", cbsz=0, blgp=0)
    assert (d.view(np.float32) == 16 * 8 / 2).all()


@pytest.mark.parametrize(
    ("processor", "key", "k", "a_run", "b_run"),
    [
        ("gfx942", "v_smfmac_f32_16x16x32_f16", 32, 4, 8),
        ("gfx950", "v_smfmac_f32_16x16x64_f16", 64, 8, 8),
        ("gfx1201", "v_swmmac_f32_16x16x32_f16", 32, 4, 8),
    ],
)
def test_a_sparse_multiply_equals_the_dense_product(processor, key, k, a_run, b_run):
    random = np.random.default_rng(0)
    groups = TABLES[processor].processors[0].wave_sizes[0] // 16
    kept = random.integers(-8, 8, (16, k // 2))
    b = random.integers(-8, 8, (16, k))
    picks = np.sort(random.random((16, k // 4, 4)).argsort()[..., :2]).reshape(16, -1)
    a = np.zeros((16, k))
    np.put_along_axis(a, np.arange(k // 2) // 2 * 4 + picks, kept, axis=1)

    def by_lane(matrix, run):
        return matrix.reshape(16, -1, groups, run).transpose(2, 0, 1, 3).reshape(16 * groups, -1)

    fields = by_lane(picks, a_run)
    index = (fields << 2 * np.arange(fields.shape[1])).sum(axis=1)
    factors = registers(by_lane(kept, a_run), "f16"), registers(by_lane(b, b_run), "f16")
    acc = np.full((16 // groups, 16 * groups), f32(1))
    d, _ = run_row(key, acc, *factors, index, processor=processor)
    np.testing.assert_array_equal(d.view(np.float32), (a @ b.T + 1)[result_places(processor)])
