"""The share of a sweep that `make test` keeps leaves out no value."""

from collections import Counter
from itertools import product

from sampling import covering


def test_a_cross_product_shrinks_to_its_longest_axis_and_the_others_take_turns():
    cases = [set(case) for case in product("abcdef", "xyz", (0, 1))]
    uses = Counter(choice for index in covering(cases) for choice in cases[index])
    assert uses == dict.fromkeys("abcdef", 1) | dict.fromkeys("xyz", 2) | {0: 3, 1: 3}
