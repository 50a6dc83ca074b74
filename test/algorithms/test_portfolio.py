from itertools import combinations

import numpy as np
import pytest

from lowdialect.algorithms.portfolio import portfolio


def loss(times, chosen):
    return (times[list(chosen)].min(axis=0) / times.min(axis=0)).mean() - 1


def test_two_specialists_replace_the_generalist_that_came_first():
    times = np.array([[1.1, 1.1], [1.0, 2.0], [2.0, 1.0]])
    assert portfolio(times, np.ones(2), 1) == [0]
    assert sorted(portfolio(times, np.ones(2), 2)) == [1, 2]


def test_a_plan_that_gains_next_to_nothing_is_left_out():
    assert portfolio(np.array([[1.0, 1.0005], [1.5, 1.0]]), np.ones(2), 8) == [0]


def test_a_size_counts_by_its_weight():
    assert portfolio(np.array([[1.0, 1.2], [1.2, 1.0]]), np.array([1.0, 3.0]), 1) == [1]


@pytest.mark.parametrize("seed", range(5))
def test_it_is_near_the_best_of_all_choices(seed):
    times = 1 + np.random.default_rng(seed).random((12, 20)) * 0.2
    chosen = portfolio(times, np.ones(20), 3)
    assert len(set(chosen)) == 3
    assert loss(times, chosen) <= min(loss(times, x) for x in combinations(range(12), 3)) + 0.005
