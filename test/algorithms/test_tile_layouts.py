"""Each layout places every element once, and shared tiles are free of bank conflicts."""

from itertools import product

import pytest
from lowdialect.algorithms.layouts import AccumulatorLayout, CopyLayout, SharedLayout

TILES = [
    SharedLayout(*shape, unit, column_major)
    for shape in ((64, 16), (32, 32), (16, 64), (48, 192))
    for unit in (2, 4)
    for column_major in (False, True)
]


def places(rows, cols):
    return list(product(range(rows), range(cols)))


@pytest.mark.parametrize("tile", TILES, ids=str)
def test_a_tile_fills_its_bytes_and_eight_lines_share_no_bank(tile):
    addresses = [tile.address(*place) for place in places(tile.rows, tile.cols)]
    assert sorted(addresses) == list(range(0, tile.rows * tile.cols * tile.unit, tile.unit))
    for first, byte in product(range(0, tile.lines, 8), range(0, tile.line_bytes, 16)):
        column = (tile.oriented(first + line, byte // tile.unit) for line in range(8))
        assert len({tile.address(*place) % 128 for place in column}) == 8


def test_the_widest_swizzle_is_that_of_tma():
    tile = SharedLayout(16, 64, 2)
    for row, chunk in places(16, 8):
        assert tile.address(row, 8 * chunk) == 128 * row + 16 * (chunk ^ row % 8)


@pytest.mark.parametrize(("vector", "threads"), [(16, 128), (4, 96), (8, 1024)])
def test_a_copy_takes_each_vector_once(vector, threads):
    for tile in TILES:
        turns = (CopyLayout(tile, vector, threads).turns(thread) for thread in range(threads))
        starts = [tile.oriented(*place) for each in turns for place, exists in each if exists]
        along = range(0, tile.line_bytes // tile.unit, vector // tile.unit)
        assert sorted(starts) == list(product(range(tile.lines), along))


def test_warps_and_lanes_hold_each_sum_once():
    layout = AccumulatorLayout((4, 4), ((0, 0), (2, 0)), lambda lane: divmod(lane, 4))
    held = [
        (row + 4 * down + layout.origin(lane)[0], col + 4 * across + layout.origin(lane)[1])
        for (down, across), lane in product(places(2, 3), range(8))
        for row, col in layout.places(16, 24, (2, 3))
    ]
    assert sorted(held) == places(16, 24)
