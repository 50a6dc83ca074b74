"""The planner: it honours what is given, fits the rest to it, and ranks by the right causes."""

from math import prod

import numpy as np
import pytest
from xdsl.context import Context

import lowtools
from lowdialect.targets.chips import target_named
from lowdialect.tile import MatmulOp
from lowpasses.plan.options import Options
from lowpasses.plan.plan_pass import PlanPass, matmul_subject
from lowpasses.plan.planner import rank_plans
from lowtools import text
from products import compile_and_check, source

SMALL = (128, 128, 256)
PINNED = {"target": "sm_90a", "tile": (64, 64, 64), "cluster": (1, 1, 1), "split_k": 1}


def planned(shape, **options):
    module = text.parse(source(shape), "<source>")
    PlanPass(**options).apply(Context(), module)
    return next(op for op in module.walk() if isinstance(op, MatmulOp))


def ranking(shape, target="sm_90a", keep=1, **options):
    op = planned(shape, **PINNED)
    subject = matmul_subject(op, op.arrays, op.axes, op.plan.align, op.epilogue)
    return rank_plans(subject, target_named(target), Options(**options))[:keep]


@pytest.mark.parametrize(
    ("target", "options"),
    [
        ("sm_90a", {"stages": 7}),
        ("sm_90a", {"stages": 40}),
        ("sm_90a", {"warps": (8, 2)}),
        ("sm_90a", {"warps": (2, 2)}),
        ("sm_90a", {"tile": (32, 32, 32)}),
        ("sm_90a", {"cluster": (3, 1, 1)}),
        ("sm_90a", {"grid": (3, 1)}),
        ("sm_90a", {"split_k": 16}),
        ("sm_90a", {"schedule": "dynamic", "cluster": (1, 2, 1)}),
        ("sm_90a", {"schedule": "tile2d", "cluster": (2, 1, 1)}),
        ("sm_80", {"tile": (48, 16, 16)}),
        ("sm_80", {"warps": (5, 1)}),
        ("sm_80", {"structure": "four_wave", "stages": 3}),
        ("sm_100a", {"warps": (2, 1)}),
    ],
)
@pytest.mark.every_other
def test_what_is_left_out_fits_what_is_given(target, options):
    plan = planned(SMALL, target=target, **options).plan
    assert {name: getattr(plan, name) for name in options} == options


@pytest.mark.parametrize(
    ("given", "message", "hint"),
    [
        ({"target": "sm_80", "warps": (2, 2), "stages": 999}, "set stages=13", {"stages": 13}),
        ({"tile": (128, 128, 64), "stages": 7}, "has 232448; set stages=6", {"stages": 6}),
        ({"tile": (128, 128, 64), "stages": 10**9}, "set stages=6", {"stages": 6}),
        ({"tile": (128, 24, 64)}, "multiple of 16; use 32", {"tile": (128, 32, 64)}),
        ({"warps": (32, 2)}, "at most 1024; use fewer warps", {"warps": (8, 2)}),
        ({"warps": (16, 1), "split_k": 99}, "the 8 K tiles; use split_k=8", {"split_k": 8}),
        ({"swizzle": -1}, "swizzle=-1 must be from 0", {"swizzle": 8}),
        ({"grid": (2**40, 1)}, "a grid has at most 1073741823 blocks", {"grid": (4, 1)}),
        (
            {"target": "sm_80", "schedule": "dynamic"},
            "sm_80 has no schedule=dynamic; use schedule=grouped",
            {"schedule": "grouped"},
        ),
    ],
)
def test_a_refusal_names_the_option_at_fault_and_a_hint_that_works(given, message, hint):
    given = {"target": "sm_90a"} | given
    with pytest.raises(lowtools.Error, match=f"<source>:.*{message}"):
        planned(SMALL, **given)
    plan = planned(SMALL, **given | hint).plan
    assert {name: getattr(plan, name) for name in hint} == hint


def test_a_tile_too_small_for_wgmma_still_multiplies():
    compile_and_check((24, 16, 32), "target=sm_90a tile=16,16,16 stages=2")


@pytest.mark.parametrize("rank", range(2))
def test_each_ranked_plan_compiles_and_is_right(rank):
    compile_and_check((24, 40, 64), {"target": "sm_90a", "rank": rank})


def test_operands_loaded_an_element_at_a_time_take_short_steps():
    """At 64 deep, ptxas spills."""
    assert planned((2047, 2047, 2047), target="sm_90a").plan.tile[2] == 32


def test_a_tall_tile_sums_its_splits_within_its_registers():
    """Six strips of 48 registers cannot all be read at once."""
    options = "target=sm_80 tile=96,16,16 warps=1,1 stages=2 split_k=6 grid=6,1"
    compile_and_check((96, 16, 96), options)


def test_options_may_be_numpy_arrays():
    a = np.ones((8, 16), np.float16)
    with pytest.raises(lowtools.Error, match="tile=64,0,64 must be positive"):
        lowtools.matmul(a, a.T, tile=np.array([64, 0, 64]))


def test_rank_skips_the_better_plans():
    best = ranking(SMALL, keep=3)
    cycles = [each.estimate.cycles for each in best]
    assert cycles == sorted(cycles)
    assert len({(each.plan, each.swapped) for each in best}) == 3
    assert ranking(SMALL, rank=2) == best[2:]


@pytest.mark.parametrize("units", [16, 24])
def test_the_tile_fills_the_last_wave(units):
    (best,) = ranking((768, 768, 1024), compute_units=units, schedule="grouped", split_k=1)
    tiles = prod(-(-768 // side) for side in best.plan.tile[:2])
    assert tiles % units == 0


@pytest.mark.parametrize(("rhs", "is_short"), [("nk", True), ("kn", False)])
def test_a_thin_product_takes_short_tiles_only_where_they_load_less(rhs, is_short):
    module = text.parse(source((8, 5120, 5120), axes=("mk", rhs, "mn")), "<source>")
    PlanPass(target="sm_90a").apply(Context(), module)
    plan = next(op for op in module.walk() if isinstance(op, MatmulOp)).plan
    assert (plan.tile[0] % 64 != 0) == is_short


@pytest.mark.parametrize(("balance", "stages"), [(True, 5), (False, 4)])
def test_balanced_spans_take_a_fifth_stage_before_staging_slots(balance, stages):
    options = PINNED | {"tile": (128, 192, 64), "swap": True, "balance": balance}
    assert planned((360, 8192, 3072), **options).plan.stages == stages


def test_few_tiles_split_a_long_k_but_not_a_short_one():
    assert ranking((256, 256, 32768))[0].plan.split_k > 1
    assert ranking((256, 256, 128))[0].plan.split_k == 1


@pytest.mark.parametrize("size", [4096, 6144])
def test_warps_that_copy_for_themselves_take_large_tiles_of_whole_lines(size):
    rows, cols, depth = ranking((size, size, 4096), "sm_80")[0].plan.tile
    assert rows * cols > 128 * 128
    assert depth == 64


@pytest.mark.parametrize("n", [4097, 4098])
def test_narrow_stores_hide_under_a_second_block(n):
    rows, cols, _ = planned((4096, n, 2048), target="sm_80", compute_units=132).plan.tile
    assert rows * cols <= 128 * 128


def test_only_a_small_m_swaps_the_operands():
    assert ranking((16, 8192, 4096))[0].swapped
    assert not ranking((8192, 16, 4096))[0].swapped
