"""Which values the unknowns of a program take."""

from itertools import product

from lowdialect.algorithms.sync.paths import Paths, Unknown, Wanted

EITHER = Wanted((1, 0))


def outcomes(program):
    return [program(world) for world in Paths()]


def truths(count):
    return lambda world: tuple(
        world.decide(Unknown(is_truth=True), place, EITHER) for place in range(count)
    )


def test_a_few_branches_are_combined_in_every_way_once():
    assert sorted(outcomes(truths(4))) == sorted(product((0, 1), repeat=4))


def test_of_many_branches_every_pair_is_combined():
    found = outcomes(truths(12))
    assert len(found) < 100
    for first, second in product(range(12), repeat=2):
        assert len({(each[first], each[second]) for each in found}) == 4 - 2 * (first == second)


def test_a_deeply_nested_branch_is_reached():
    def depth(world):
        sides = (world.decide(Unknown(is_truth=True), place, EITHER) for place in range(50))
        return next((place for place, side in enumerate(sides) if side), 50)

    assert set(outcomes(depth)) == set(range(51))


def test_a_later_asker_is_solved_for_the_root():
    def program(world):
        size = Unknown(is_natural=True)
        world.decide(size, "first", Wanted((1, 0)))
        left = size.then(lambda n: (n + 63) // 64).then(lambda tiles: 10 - tiles)
        return world.decide(left, "second", Wanted((3,), (7,))), size.value

    assert set(outcomes(program)) == {(10, 0), (9, 1), (3, 385), (7, 129)}


def test_only_a_difference_goes_below_zero():
    def is_negative(is_natural):
        def program(world):
            test = Unknown(is_natural=is_natural).then(lambda n: int(n < 0), compared_with=0)
            return world.decide(test, "branch", EITHER)

        return set(outcomes(program))

    assert (is_negative(True), is_negative(False)) == ({0}, {0, 1})
