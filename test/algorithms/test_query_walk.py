"""The order of attention's tiles of queries."""

from itertools import product

import pytest

from lowdialect.algorithms.tiles.attention import QueryWalk


def items_of(walk, block):
    return [walk.item(block, step) for step in range(walk.steps(block))]


@pytest.mark.parametrize("folded", [False, True])
def test_each_tile_is_taken_once(folded):
    for heads, tiles, blocks in product(range(6), range(8), (1, 2, 5, 12)):
        walk = QueryWalk(heads, tiles, blocks, folded)
        taken = [item for block in range(blocks) for item in items_of(walk, block)]
        assert sorted(taken) == list(product(range(heads), range(tiles)))


def test_folding_gives_each_block_the_same_causal_work():
    walk = QueryWalk(heads=33, tiles=32, blocks=132, folded=True)
    assert {sum(tile + 1 for _, tile in items_of(walk, block)) for block in range(132)} == {132}


def test_few_tiles_get_a_block_each():
    walk = QueryWalk(heads=2, tiles=4, blocks=8, folded=True)
    assert [walk.steps(block) for block in range(8)] == [1] * 8
