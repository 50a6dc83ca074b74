"""The checker's reasoning on integers, against brute force over a small box."""

import random
from itertools import product

import pytest

from lowdialect.algorithms.checker.hull import Hull
from lowdialect.algorithms.checker.linear import Facts, Linear

SYMBOLS = range(3)
BOX = [dict(enumerate(map(Linear, point))) for point in product(range(-3, 4), repeat=3)]


def linear(rng):
    return Linear.of(rng.randint(-3, 3), {s: rng.choice([-2, -1, 0, 0, 1, 3]) for s in SYMBOLS})


def points(facts):
    return [at for at in BOX if all(fact.substituted(at).constant >= 0 for fact in facts)]


def vectors(values, facts):
    return {tuple(value.substituted(at) for value in values) for at in points(facts)}


def test_what_is_implied_holds():
    implied = 0
    for rng in map(random.Random, range(300)):
        conditions = [linear(rng) for _ in range(4)]
        claim = linear(rng)
        if Facts(conditions).implies(claim):
            implied += 1
            assert points([*conditions, claim.negated()]) == []
    assert implied > 50


def test_a_chain_of_facts_is_followed():
    x, y, z = map(Linear.symbol, SYMBOLS)
    facts = Facts([x.minus(y), y.minus(z), z.times(2).shifted(-1)])
    assert facts.implies(x.shifted(-1)) and not facts.implies(x.shifted(-2))
    assert facts.adding(z.minus(x)).solution()


@pytest.mark.parametrize("seed", range(40))
def test_a_widened_hull_loses_no_vector(seed):
    rng = random.Random(seed)
    sets = [([linear(rng) for _ in range(4)], Facts(linear(rng) for _ in range(2))) for _ in "ab"]
    first, second = (Hull.of(*each) for each in sets)
    both = first.widened(second)
    for hull, each in zip((first, second), sets, strict=True):
        for vector in vectors(*each):
            assert hull.contains(vector, Facts()) and both.contains(vector, Facts())


def test_widening_finds_a_loops_invariant():
    n = Linear.symbol(0)
    trips = [
        Hull.of([Linear(2 * i), n.shifted(-i), n], Facts([n.shifted(-i - 1)])) for i in range(2)
    ]
    loop = trips[0].widened(trips[1])
    inside = {(0, 5, 5): True, (80, 1, 41): True, (80, 0, 40): False, (3, 4, 5): False}
    inside |= {(-2, 6, 5): False, (2, 5, 5): False}
    assert {v: loop.contains(list(map(Linear, v)), Facts()) for v in inside} == inside


@pytest.mark.parametrize("coefficients", [(3, 4, 0), (2, -3, 0), (-2, 5, 3), (1, 2, 2), (0, -1, 0)])
def test_a_solution_keeps_every_root_and_adds_none(coefficients):
    zero = Linear.of(-1, dict(enumerate(coefficients)))
    solution = Facts([zero, zero.times(-1)]).solution()
    assert zero.substituted(solution) == Linear()
    roots = Hull.of([Linear.symbol(s).substituted(solution) for s in SYMBOLS], Facts())
    expected = points([zero, zero.times(-1)])
    assert expected and all(roots.contains(list(at.values()), Facts()) for at in expected)
