"""The rows' meanings, against values and layouts worked out from the PTX ISA manual."""

import math
import struct

import numpy as np
import pytest
from ml_dtypes import bfloat16

from lowdialect.low import FunctionBuilder, ReloadOp, SpillOp, reg
from lowdialect.sim.launch import simulate_raw
from sim.small_kernels import fault, run, words

NAN, INF = math.nan, math.inf


def bits(number):
    return struct.unpack("I", struct.pack("f", number))[0] if isinstance(number, float) else number


def evaluate(name, operands, immediates):
    """One thread's result, as an unsigned number."""
    b = FunctionBuilder.kernel("k", "nvptx.sm90a.core", workgroup_size=(1, 1, 1))
    kinds = [spec.classes[0] for spec in b.row(f"nvptx.{name}").operands.values()]
    values = [
        b.const(kind.replace(".", ".mov."), bits(number))
        for kind, number in zip(kinds, operands, strict=True)
    ]
    result, out = b.value(f"nvptx.{name}", *values, **immediates), b.resource(0, reg("nvptx.b64"))
    if result.type == reg("nvptx.pred"):
        result = b.value("nvptx.selp.b32", *(b.const("nvptx.mov.b32", n) for n in (1, 0)), result)
    slot = b.storage(8, 8, "private")
    b.insert(SpillOp(result, slot))
    size = 2 if result.type == reg("nvptx.b64") else 1
    stored = b.insert(ReloadOp(slot, reg("nvptx.b32", size))).result
    b.op(f"nvptx.st.global.{'v2.' * (size - 1)}b32", out, stored)
    b.return_()
    simulate_raw(b.function, (1, 1, 1), [data := np.zeros(1, np.uint64)])
    return int(data[0]), 32 * size


CASES = [
    ("add.s32", (0xFFFFFFFF, 2), 1),
    ("sub.s32", (1, 2), -1),
    ("mul.lo.s32", (-3, 0x40000001), 0x3FFFFFFD),
    ("mul.hi.u32", (0xFFFFFFFF, 0xFFFFFFFF), 0xFFFFFFFE),
    ("mad.lo.s32", (-3, 5, 1), -14),
    ("div.u32", (-1, 2), 0x7FFFFFFF),
    ("rem.u32", (-1, 10), 5),
    ("min.s32", (-1, 1), -1),
    ("max.s32", (-1, 1), 1),
    ("shl.b32", (3, 31), 0x80000000),
    ("shl.b32", (3, 32), 0),
    ("shr.u32", (-8, 1), 0x7FFFFFFC),
    ("shr.u32", (-8, 40), 0),
    ("shr.s32", (-8, 1), -4),
    ("shr.s32", (-8, 40), -1),
    ("setp.lt.s32", (-1, 0), 1),
    ("setp.lt.u32", (-1, 0), 0),
    ("selp.b32", (7, 9, 1), 7),
    ("xor.pred", (1, 1), 0),
    ("not.pred", (0,), 1),
    ("add.s64", (0xFFFFFFFF, 1), 1 << 32),
    ("mul.wide.s32", (-(2**31), 4), -(2**33)),
    ("mad.wide.s32", (-2, 2**30, 5), 5 - 2**31),
    ("mul.lo.s64", (-(2**40), 2**20), -(2**60)),
    ("cvt.u64.u32", (-1,), 0xFFFFFFFF),
    ("cvt.u32.u64", (2**32 + 5,), 5),
    ("mov.b64.pack", (1, 2), 0x2_00000001),
    ("add.rn.f32", (2.0**24, 1.0), 2.0**24),
    ("fma.rn.f32", (1 + 2.0**-12, 1 + 2.0**-12, -1.0), 2.0**-11 + 2.0**-24),
    ("div.rn.f32", (-1.0, 0.0), -INF),
    ("max.f32", (NAN, 2.0), 2.0),
    ("copysign.f32", (-1.0, 3.0), -3.0),
    ("neg.f32", (0.0,), -0.0),
    ("ex2.approx.ftz.f32", (-INF,), 0.0),
    ("rsqrt.approx.ftz.f32", (4.0,), 0.5),
    ("setp.ne.f32", (NAN, 1.0), 0),
    ("setp.ge.f32", (-0.0, 0.0), 1),
    ("cvt.rn.f32.s32", (-(2**24) - 1,), -(2.0**24)),
    ("cvt.rzi.s32.f32", (-2.75,), -2),
    ("cvt.rzi.s32.f32", (INF,), 2**31 - 1),
    ("cvt.rzi.s32.f32", (NAN,), 0),
    # The first operand lands in the high half, and ties go to the even neighbour.
    ("cvt.rn.bf16x2.f32", (1 + 2.0**-8, 1 + 3 * 2.0**-8), 0x3F80_3F82),
    ("cvt.rn.f16x2.f32", (1e6, -2.0), 0x7C00_C000),
    ("cvt.f32.bf16.high", (0x4000_3F80,), 2.0),
    ("cvt.f32.f16.low", (0x4000_3C00,), 1.0),
]


@pytest.mark.parametrize(("name", "operands", "expected"), CASES)
def test_arithmetic(name, operands, expected):
    found, width = evaluate(name, operands, {})
    assert found == bits(expected) % 2**width


@pytest.mark.parametrize("name", ["shr.s32", "min.s32", "setp.gt.s32", "mul.wide.s32", "add.s64"])
def test_an_immediate_means_what_a_register_would(name):
    assert evaluate(f"{name}.imm", [-5], {"imm": -3}) == evaluate(name, [-5, -3], {})


def test_shuffles():
    body = """
      %a = shfl_bfly_b32 %tid, 5
      %b = shfl_idx_b32 %a, 2
      %c = mad_lo_s32 %b, %four, %a
      st_global_b32 %my_word, %c"""
    assert run(body)[:32].tolist() == [(lane ^ 5) + 4 * (2 ^ 5) for lane in range(32)]


def test_guarded_accesses_skip_lanes_and_load_zero():
    body = """
      %few = setp_lt_s32_imm %tid, 2
      %x = ld_global_u16_if %my_word, %few {offset = 2}
      %y = add_s32 %x, %one
      %more = setp_lt_s32_imm %tid, 3
      st_global_b32_if %my_word, %y, %more"""
    assert run(body, words([0x5_0000, 0xFFFF_0000, 9, 9])).tolist() == [6, 0x10000, 1, 9]


def test_a_partial_copy_zeroes_the_rest():
    body = """
      low.scf.if %is_first {
        %six = mov_b32 6
        cp_async_b128_fill %shared, %data, %six
        cp_async_commit_group
        cp_async_wait_group 0
        %x = ld_shared_v4_b32 %shared
        st_global_v4_b32 %data, %x
      }"""
    assert run(body, words([0x11223344] * 4)).tolist() == [0x11223344, 0x3344, 0, 0]


def test_a_wait_covers_only_committed_groups_and_the_older_ones():
    body = """
      cp_async_b32 %my_shared, %my_word
      cp_async_commit_group
      cp_async_b32 %my_shared, %my_word {{offset = 128}}
      {commit}
      cp_async_wait_group {pending}
      %x = ld_shared_b32 %my_shared {{offset = {offset}}}"""
    run(body.format(commit="cp_async_commit_group", pending=1, offset=0))
    fault(body.format(commit="cp_async_commit_group", pending=1, offset=128), "no wait has covered")
    fault(body.format(commit="", pending=0, offset=128), "no wait has covered")


def test_lanes_draw_different_tickets():
    body = "%x = atom_add_u32 %data, %one\nst_global_b32 %my_word, %x {offset = 4}"
    count, *tickets = run(body)[:33]
    assert (count, sorted(tickets)) == (32, list(range(32)))


_OWN_16_BYTES = """
  %sixteen = mov_b32 16
  %mine = mad_wide_s32 %tid, %sixteen, %data
  %row = mad_lo_s32 %tid, %sixteen, %shared
  %given = ld_global_v4_b32 %mine"""


def as_fragments(matrices):
    """Lane l holds row l / 4 of each 8 x 8 matrix, columns 2(l % 4) and the next."""
    return [
        [[matrix[lane // 4][lane % 4 * 2 + half] for half in range(2)] for matrix in matrices]
        for lane in range(32)
    ]


@pytest.mark.parametrize("form", ["x4", "x4_trans"])
def test_matrix_loads_and_stores(form):
    matrices = np.arange(256, dtype=np.uint16).reshape(4, 8, 8)
    fragments = np.array(as_fragments(matrices if form == "x4" else matrices.mT), np.uint16)
    load = f"st_shared_v4_b32 %row, %given\nbar_warp_sync\n%x = ldmatrix_{form} %row"
    store = f"stmatrix_{form} %row, %given\nbar_warp_sync\n%x = ld_shared_v4_b32 %row"
    for middle, before, after in ((load, matrices, fragments), (store, fragments, matrices)):
        body = f"{_OWN_16_BYTES}\n{middle}\nst_global_v4_b32 %mine, %x"
        data = run(body, words(before.ravel().view(np.uint32)))
        assert data.view(np.uint16).tolist() == after.ravel().tolist()


def quadrants(matrix):
    """Its 8 x 8 blocks, down the columns."""
    rows, cols = matrix.shape
    return [matrix[r : r + 8, c : c + 8] for c in range(0, cols, 8) for r in range(0, rows, 8)]


@pytest.mark.parametrize(("name", "dtype"), [("bf16", bfloat16), ("f16", np.float16)])
def test_mma(name, dtype):
    random = np.random.default_rng(0)
    a, b, c = (random.integers(-4, 5, shape) for shape in ((16, 16), (8, 16), (16, 8)))
    parts = [(a, dtype), (np.hstack([b, b]), dtype), (c, np.float32)]
    given = [np.array(as_fragments(quadrants(m)), t).ravel().view(np.uint32) for m, t in parts]
    body = f"""{_OWN_16_BYTES}
      %b = ld_global_v2_b32 %mine {{offset = 512}}
      %c = ld_global_v4_b32 %mine {{offset = 1024}}
      %d = mma_m16n8k16_{name} %given, %b, %c
      st_global_v4_b32 %mine, %d"""
    found = run(body, words(np.concatenate(given)))[:128].view(np.float32)
    assert found.tolist() == np.ravel(as_fragments(quadrants(a @ b.T + c))).tolist()


def test_wgmma_reads_a_swizzled_tile_through_its_descriptor():
    """B is 8 rows of 128 bytes, in which 16-byte chunk c of row r lies at chunk c xor r."""
    random = np.random.default_rng(1)
    a, b = random.integers(-4, 5, (64, 16)), random.integers(-4, 5, (8, 64))
    stored = [[b[r, 8 * (c ^ r) :][:8] for c in range(8)] for r in range(8)]
    fragments = [as_fragments(quadrants(a[top : top + 16])) for top in range(0, 64, 16)]
    given = [np.array(each, bfloat16).ravel().view(np.uint32) for each in (fragments, stored)]
    swizzle_128, stride_1024, second_step = 1 << 62, 64 << 32, 32 >> 4
    body = f"""{_OWN_16_BYTES}
      %in_b = setp_lt_s32_imm %tid, 64
      %chunk = ld_global_v4_b32_if %mine, %in_b {{offset = 2048}}
      st_shared_v4_b32_if %row, %chunk, %in_b
      fence_proxy_async
      bar_sync
      %b = mov_b64 {swizzle_128 | stride_1024 | second_step}
      wgmma_fence
      %started = wgmma_m64n8k16_bf16_rs_zero %given, %b
      wgmma_commit_group
      %d = wgmma_wait_group %started, 0
      st_global_v4_b32 %mine, %d"""
    found = run(body, words(np.concatenate(given)), threads=128)[:512].view(np.float32)
    product = a @ b[:, 16:32].T
    wanted = [as_fragments(quadrants(product[top : top + 16])) for top in range(0, 64, 16)]
    assert found.tolist() == np.ravel(wanted).tolist()


def test_a_block_stores_into_its_partner():
    body = """
      barrier_cluster_arrive
      barrier_cluster_wait
      %partner = xor_b32_imm %block, 1
      %there = mapa %shared, %partner
      %value = concat(%block, %one, %one, %four) : (B32, B32, B32, B32) -> B32x4
      low.scf.if %is_first {
        st_cluster_v4_b32 %there, %value
      }
      barrier_cluster_arrive
      barrier_cluster_wait
      %got = ld_shared_b32 %shared
      %mine = mad_wide_s32 %block, %four, %data
      st_global_b32 %mine, %got"""
    assert run(body, blocks=2, header="cluster_size(2, 1, 1)")[:2].tolist() == [1, 0]
