"""The tile order for work that grows with the row."""

from itertools import product

from lowdialect.algorithms.tiles.paired import PairedWalk


def items_of(walk, block):
    return [walk.item(block, step) for step in range(walk.steps(block))]


def test_each_tile_is_taken_once():
    for batches, rows, blocks in product(range(6), range(8), (1, 2, 5, 12)):
        walk = PairedWalk(batches, rows, blocks)
        taken = [item for block in range(blocks) for item in items_of(walk, block)]
        assert sorted(taken) == list(product(range(batches), range(rows)))


def test_folding_gives_each_block_the_same_causal_work():
    walk = PairedWalk(batches=33, rows=32, blocks=132)
    assert {sum(row + 1 for _, row in items_of(walk, block)) for block in range(132)} == {132}


def test_few_tiles_get_a_block_each():
    walk = PairedWalk(batches=2, rows=4, blocks=8)
    assert [walk.steps(block) for block in range(8)] == [1] * 8
