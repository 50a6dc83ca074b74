"""The generator of random tile programs keeps its own promises."""

import re
from functools import partial

import numpy as np
import pytest

from sampling import sampled
from tile_programs import FEATURES, generate

SEEDS = range(40)


@pytest.mark.parametrize("seed", sampled(SEEDS, quick=SEEDS[:15]))
def test_a_program_evaluates_alike_at_other_steps(seed):
    program = generate(seed)
    steps = dict.fromkeys(re.findall(r"!tile.span<([a-z]\w*)>", program.text), 48)
    program.check(partial(program.evaluate, steps=steps))


def test_results_are_tame_and_most_programs_change_something():
    idle = 0
    for program in map(generate, SEEDS):
        arguments = program.arguments()
        program.evaluate(*arguments)
        assert all(np.abs(np.asarray(each, "f8")).max() < 1e4 for each in arguments)
        idle += all(map(np.array_equal, arguments, program.inputs.values()))
    assert idle <= len(SEEDS) // 10


def test_a_kernel_that_does_nothing_fails_the_check():
    with pytest.raises(AssertionError, match="out"):
        generate(0, without=["store in branch"]).check(lambda *arguments: None)


def test_a_seed_fixes_the_program():
    first, second = generate(3), generate(3)
    assert first.text == second.text != generate(4).text
    assert all(map(np.array_equal, first.inputs.values(), second.inputs.values()))


def test_every_feature_comes_up_and_can_be_left_out():
    assert {name for seed in range(300) for name in generate(seed).features} == set(FEATURES)
    for seed in SEEDS:
        plain = generate(seed, without=FEATURES)
        assert not plain.features
        assert not re.search(r"scf\.|tile\.(for|dot|reduce|atomic_add)", plain.text)
