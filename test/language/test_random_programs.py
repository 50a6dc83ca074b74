"""Random tile programs agree with the evaluator in the simulator, which also finds any race."""

import pytest

import lowtools
import tile_programs

TARGETS = ("sm_90a", "sm_80", "sm_90a", "gfx942", "sm_100a", "gfx1100")


@pytest.mark.parametrize("seed", range(12))
def test_a_random_program_agrees_with_the_evaluator(seed):
    program = tile_programs.generate(seed, size=4)
    target = TARGETS[seed % len(TARGETS)]
    program.check(lowtools.compile(program.text, target=target, align=program.align))
