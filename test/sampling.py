"""Which cases of a sweep `make test` runs. The others are marked `slow`, for `make test-slow`."""

from collections import Counter

import pytest


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


def sampled(values, *, quick):
    """The values of one parameter, of which those not in `quick` are slow."""
    assert all(value in values for value in quick)
    return [value if value in quick else slow(value) for value in values]


def seeds(count, *, quick):
    return sampled(range(count), quick=range(quick))


def covering(cases):
    """The indices of a few of `cases`, which are sets of choices, that still make every choice.

    Choices that must recur take turns.
    """
    uses = Counter()

    def cost(index):
        counts = [uses[choice] for choice in cases[index]]
        return -counts.count(0), sum(counts)

    kept = set()
    while len(uses) < len(set().union(*cases)):
        kept.add(best := min(range(len(cases)), key=cost))
        uses.update(cases[best])
    return kept
