"""Lanes that branch apart compute what each thread would on its own."""

import numpy as np
import pytest

from lowdialect.low import FunctionBuilder, reg
from lowdialect.sim.launch import simulate_raw
from sim.small_kernels import fault, run

THREADS = 48  # The second warp is half full.


def per_thread(body, function):
    """`body` leaves its answer in %result."""
    data = run(f"{body}\nst_global_b32 %my_word, %result", threads=THREADS)
    assert data.tolist() == [*map(function, range(THREADS)), *range(THREADS, 128)]


def collatz_steps(thread):
    number, steps = thread + 1, 0
    while number != 1:
        number, steps = 3 * number + 1 if number % 2 else number // 2, steps + 1
    return steps


def test_nested_ifs_merge_their_results():
    body = """
      %odd = and_b32_imm %tid, 1
      %result = low.scf.if %odd -> (B32) {
        %small = setp_lt_s32_imm %tid, 9
        %inner = low.scf.if %small -> (B32) {
          low.scf.yield %one : B32
        } else {
          low.scf.yield %four : B32
        }
        low.scf.yield %inner : B32
      } else {
        %square = mul_lo_s32 %tid, %tid
        low.scf.yield %square : B32
      }"""
    per_thread(body, lambda t: (1 if t < 9 else 4) if t % 2 else t * t)


def test_each_lane_has_its_own_trip_count_and_swaps_its_carried_values():
    body = """
      %end = rem_u32_imm %tid, 11
      %result, %other = low.scf.for [%zero to %end step %one] iter_args(%zero: B32, %one: B32) -> (B32, B32) do(%i: B32, %a: B32, %b: B32) {
        %sum = add_s32 %a, %b
        low.scf.yield %b, %sum : B32, B32
      }"""  # noqa: E501
    per_thread(body, lambda t: [0, 1, 1, 2, 3, 5, 8, 13, 21, 34, 55][t % 11])


def test_loop_bounds_are_signed():
    body = """
      %start = sub_s32 %zero, %tid
      %result = low.scf.for [%start to %one step %four] iter_args(%zero: B32) -> (B32) do(%i: B32, %n: B32) {
        %more = add_s32_imm %n, 1
        low.scf.yield %more : B32
      }"""  # noqa: E501
    per_thread(body, lambda t: len(range(-t, 1, 4)))


def test_a_while_loop_around_an_if():
    body = """
      %start = add_s32_imm %tid, 1
      %last, %result = low.scf.while(%n = %start : B32, %k = %zero : B32) -> (B32, B32) {
        %goes_on = setp_ne_s32_imm %n, 1
        low.scf.condition %goes_on, %n, %k : PRED, B32, B32
      } do(%m: B32, %steps: B32) {
        %odd = and_b32_imm %m, 1
        %next = low.scf.if %odd -> (B32) {
          %thrice = mul_lo_s32_imm %m, 3
          %up = add_s32_imm %thrice, 1
          low.scf.yield %up : B32
        } else {
          %down = shr_u32_imm %m, 1
          low.scf.yield %down : B32
        }
        %counted = add_s32_imm %steps, 1
        low.scf.yield %next, %counted : B32, B32
      }"""
    per_thread(body, collatz_steps)


def test_branches_meet_again_in_time_for_a_barrier():
    body = """
      %start = add_s32_imm %tid, 1
      low.br ^test(%start: B32, %zero: B32)
    ^test(%n: B32, %result: B32):
      %goes_on = setp_ne_s32_imm %n, 1
      low.cond_br %goes_on, ^step, ^done : PRED
    ^step:
      %counted = add_s32_imm %result, 1
      %odd = and_b32_imm %n, 1
      low.cond_br %odd, ^up, ^down : B32
    ^up:
      %thrice = mul_lo_s32_imm %n, 3
      %more = add_s32_imm %thrice, 1
      low.br ^test(%more: B32, %counted: B32)
    ^down:
      %half = shr_u32_imm %n, 1
      low.br ^test(%half: B32, %counted: B32)
    ^done:
      bar_sync"""
    per_thread(body, collatz_steps)


def test_lanes_that_return_early_do_no_more():
    body = """
      %leaves = setp_ge_s32_imm %tid, 5
      low.cond_br %leaves, ^leave, ^stay : PRED
    ^leave:
      return
    ^stay:
      %result = add_s32_imm %tid, 100"""
    per_thread(body, lambda t: t + 100 if t < 5 else t)


STORAGE = "%slot = storage {{byte_alignment = 8, byte_length = 20}} : low.storage<{space}>\n"


@pytest.mark.parametrize("space", ["private", "scratch", "stack"])
def test_each_thread_spills_to_its_own_bytes(space):
    body = f"""
      %pair = concat(%four, %tid) : (B32, B32) -> B32x2
      low.spill %pair, %slot {{offset = 12}} : B32x2, low.storage<{space}>
      low.spill %my_word, %slot : B64, low.storage<{space}>
      low.scf.if %is_first {{
        low.spill %one, %slot {{offset = 12}} : B32, low.storage<{space}>
      }}
      %at = low.reload %slot : low.storage<{space}> -> B64
      %x = ld_global_b32 %at
      %y = low.reload %slot {{offset = 12}} : low.storage<{space}> -> B32
      %z = low.reload %slot {{offset = 16}} : low.storage<{space}> -> B32
      %result = mad_lo_s32 %x, %z, %y"""
    per_thread(STORAGE.format(space=space) + body, lambda t: t * t + (4 if t else 1))


def test_a_reload_needs_a_spill_in_every_lane():
    body = """
      low.scf.if %is_first {
        low.spill %one, %slot : B32, low.storage<private>
      }
      %x = low.reload %slot : low.storage<private> -> B32"""
    fault(STORAGE.format(space="private") + body, "private address 0x14, which nothing has written")


def test_thread_and_block_ids_run_x_fastest():
    b = FunctionBuilder.kernel(
        "ids", "nvptx.sm90a.core", workgroup_size=(4, 3, 5), cluster_size=(2, 1, 2)
    )
    flat = b.const("nvptx.mov.b32", 0)
    for index, size in (("ctaid", "nctaid"), ("tid", "ntid")):
        for axis in "zyx":
            place, count = (b.live_in(f"nvptx.{name}.{axis}") for name in (index, size))
            flat = b.value("nvptx.mad.lo.s32", flat, count, place)
    offset = b.value("nvptx.mul.wide.s32.imm", flat, imm=8)
    at = b.value("nvptx.add.s64", b.resource(0, reg("nvptx.b64")), offset)
    ids = b.concat([b.live_in("nvptx.laneid"), b.live_in("nvptx.cluster_ctarank")])
    b.op("nvptx.st.global.v2.b32", at, ids)
    b.return_()
    seen = np.zeros((2, 3, 4, 60, 2), np.uint32)
    simulate_raw(b.function, (4, 3, 2), [seen])
    z, _, x, thread = np.indices(seen.shape[:-1])
    np.testing.assert_array_equal(seen, np.stack([thread % 32, x % 2 + 2 * z], axis=-1))
