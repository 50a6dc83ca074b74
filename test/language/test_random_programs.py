"""Random tile programs agree with the evaluator in the simulator, with no race, on every target.

`RANDOM_PROGRAMS=500` runs the first 500 in place of the usual few, in about an hour.
"""

import os

import pytest

import lowtools
from sampling import sampled
from tile_programs import for_tensor_memory, generate, with_options

TARGETS = ("sm_90a", "sm_80", "gfx942", "sm_90a", "gfx1100", "gfx950", "sm_100a")
USUAL = sampled((1, 4, 6, 8, 10, 13, 14, 17, 21), quick=(4, 6, 8, 13))
SEEDS = range(int(os.environ.get("RANDOM_PROGRAMS", "0"))) or USUAL


def check(program, target, options):
    options = {"compute_units": 4} | options  # Idle blocks take long to simulate.
    program.check(lowtools.compile(program.text, target=target, align=program.align, **options))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.every_other
def test_a_program_agrees_with_the_evaluator(seed):
    """Every fourth has random options."""
    target = TARGETS[seed % len(TARGETS)]
    program, options = (
        with_options(seed, target) if seed % 4 == 3 else (generate(seed).for_target(target), {})
    )
    check(program, target, options)


@pytest.mark.parametrize("seed", SEEDS if isinstance(SEEDS, range) else (10002, 10013))
@pytest.mark.every_other
def test_sums_in_tensor_memory_agree_with_the_evaluator(seed):
    """Two blocks take several work items each. In 10013, a loop follows a scaling."""
    check(for_tensor_memory(seed), "sm_100a", {"compute_units": 2})


@pytest.mark.parametrize(
    ("seed", "target", "has_options"),
    [
        pytest.param(
            25,
            "sm_90a",
            True,
            id="a loader passes a loop that it has no part in",
            marks=pytest.mark.slow,
        ),
        pytest.param(
            276, "sm_90a", False, id="a pipelined loop stores a tile that may be cut short"
        ),
        pytest.param(
            425, "gfx950", False, id="a second product's atom has a long K", marks=pytest.mark.slow
        ),
        pytest.param(187, "gfx950", True, id="an exact schedule would run out of registers"),
    ],
)
def test_a_program_that_was_once_refused(seed, target, has_options):
    program, options = with_options(seed, target) if has_options else (generate(seed), {})
    check(program, target, options)
