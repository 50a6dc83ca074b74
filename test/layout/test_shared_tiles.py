"""Tiles in shared memory fill their bytes without bank conflicts, and copies cover them."""

from itertools import product

import pytest

from lowdialect.layout.copies import TiledCopy
from lowdialect.layout.linear import Layout
from lowdialect.layout.mma import rows
from lowdialect.layout.shared import SharedTile, find_swizzle, flipped

TILES = [
    SharedTile(*shape, element_bytes, column_major).swizzled_as_tma()
    for shape in ((64, 16), (32, 32), (16, 64), (48, 192))
    for element_bytes in (2, 4)
    for column_major in (False, True)
]
COLUMN_OF_CHUNKS = [128 * row for row in range(8)]


def coordinates(tile):
    return list(product(range(tile.rows), range(tile.cols)))


@pytest.mark.parametrize("tile", TILES, ids=str)
def test_a_tile_fills_its_bytes_and_eight_lines_share_no_bank(tile):
    size = tile.element_bytes
    addresses = [tile.address(*at) for at in coordinates(tile)]
    assert sorted(addresses) == list(range(0, tile.rows * tile.cols * size, size))
    for first, byte in product(range(0, tile.lines, 8), range(0, tile.line_bytes, 16)):
        column = (tile.oriented(first + line, byte // size) for line in range(8))
        assert len({tile.address(*at) % 128 for at in column}) == 8


def test_the_widest_swizzle_is_that_of_tma():
    tile = SharedTile(16, 64, 2).swizzled_as_tma()
    for row, chunk in product(range(16), range(8)):
        assert tile.address(row, 8 * chunk) == 128 * row + 16 * (chunk ^ row % 8)


def test_a_swizzle_removes_the_bank_conflicts_of_reading_down_a_column():
    tile = SharedTile(32, 64, 2)
    down_a_column = Layout.from_bits(lane=rows(1, 2, 4, 8, 16))
    assert tile.bank_conflicts(down_a_column, 16) == 7
    assert tile.swizzled_as_tma().bank_conflicts(down_a_column, 16) == 0


def test_a_swizzle_is_found_for_the_accesses_that_can_be_spread():
    too_many = [128 * row for row in range(9)]
    flips = find_swizzle(128, 2048, [COLUMN_OF_CHUNKS, too_many])
    assert len({(at ^ flipped(at, 128, flips)) % 128 for at in COLUMN_OF_CHUNKS}) == 8


@pytest.mark.parametrize("shape", [(32, 64), (48, 32), (16, 96), (64, 256)])
@pytest.mark.parametrize("column_major", [False, True])
def test_the_layout_undoes_the_address(shape, column_major):
    tile = SharedTile(*shape, 2, column_major, flips=(16, 96, 32, 48))
    addresses = {at: tile.address(*at) for at in coordinates(tile)}
    assert sorted(addresses.values()) == list(range(0, 2 * tile.rows * tile.cols, 2))
    assert all(tile.layout.at(byte=address) == at for at, address in addresses.items())


@pytest.mark.parametrize(("vector", "threads", "lines"), [(16, 128, 1), (4, 96, 1), (8, 1024, 2)])
def test_a_copy_takes_each_vector_once(vector, threads, lines):
    for tile in TILES:
        copy = TiledCopy.of(tile, vector, threads, lines)
        vectors = (each for thread in range(threads) for each in copy.vectors(thread))
        starts = [tile.oriented(*at) for at, exists in vectors if exists]
        along = range(0, tile.line_bytes // tile.element_bytes, vector // tile.element_bytes)
        assert sorted(starts) == list(product(range(tile.lines), along))
