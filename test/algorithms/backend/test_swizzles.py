from itertools import product

import pytest
from lowdialect.algorithms.backend.swizzles import Swizzle, SwizzledLayout, find_swizzle


def test_a_column_of_chunks_is_spread_over_all_banks():
    column = [128 * row for row in range(8)]
    assert not Swizzle(128).spreads(column)
    swizzle = find_swizzle(128, 1024, [column])
    assert len({(at ^ swizzle.flipped(at)) % 128 for at in column}) == 8


def test_an_access_that_cannot_be_spread_is_given_up():
    column = [128 * row for row in range(8)]
    too_many = [128 * row for row in range(9)]
    assert find_swizzle(128, 2048, [column, too_many]).spreads(column)


@pytest.mark.parametrize(("rows", "cols"), [(32, 64), (48, 32), (16, 96), (64, 256)])
@pytest.mark.parametrize("column_major", [False, True])
def test_place_undoes_address(rows, cols, column_major):
    layout = SwizzledLayout(rows, cols, 2, column_major, Swizzle(128, (16, 96, 32, 48)))
    addresses = {place: layout.address(*place) for place in product(range(rows), range(cols))}
    assert sorted(addresses.values()) == list(range(0, 2 * rows * cols, 2))
    assert all(layout.place(address) == place for place, address in addresses.items())
