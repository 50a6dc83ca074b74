"""The atoms' layouts, against the element tables of the instructions that they stand for."""

from itertools import product

import pytest

from lowdialect.layout.conversion import moves_between
from lowdialect.layout.fragments import filled, transposed
from lowdialect.layout.linear import COLUMN
from lowdialect.targets import target_named
from lowdialect.targets.amdgpu import matrices
from lowdialect.targets.amdgpu.chips import Isa

SHAPES = {
    "gfx942": matrices.MatrixShape(Isa.GFX9, 16, 16, bits=16, lanes=64),
    "gfx950": matrices.MatrixShape(Isa.GFX9, 16, 32, bits=16, lanes=64),
    "gfx1100": matrices.MatrixShape(Isa.GFX11, 16, 16, bits=16, lanes=32),
    "gfx1201": matrices.MatrixShape(Isa.GFX12, 16, 16, bits=16, lanes=32),
}


def read_as(shape, layout, first):
    """What one instruction finds at each row and k, given items from `first` on."""
    pairs = product(range(shape.lanes), range(shape.operand_items))
    return {
        shape.operand_element(lane, item): layout.at(lane=lane, register=first + item)
        for lane, item in pairs
    }


@pytest.mark.parametrize("target", SHAPES)
@pytest.mark.parametrize("chained", [False, True])
def test_each_result_sums_its_own_row_and_column_over_all_of_k(target, chained):
    shape = SHAPES[target]
    atom = target_named(target).mma_atoms[0]
    assert atom.instruction.endswith(str(shape))
    for layouts in atom.layouts:
        acc, lhs, rhs, swapped = layouts.chained() if chained else layouts
        a, b, d = (rhs, lhs, transposed(acc)) if swapped else (lhs, rhs, acc)
        firsts = range(0, a.size("register"), shape.operand_items)
        steps = [(read_as(shape, a, first), read_as(shape, b, first)) for first in firsts]
        for lane, item in product(range(shape.lanes), range(shape.result_items)):
            i, j = shape.result_element(lane, item)
            row, column = d.at(lane=lane, register=item)
            terms = [(x[i, k], y[j, k]) for x, y in steps for k in range(shape.k)]
            assert sorted(terms) == [((row, k), (column, k)) for k in range(a.shape[COLUMN])]


@pytest.mark.parametrize("target", ["gfx942", "gfx950"])
def test_a_chained_product_takes_an_accumulator_from_its_own_lanes(target):
    acc, lhs, _, _ = target_named(target).mma_atoms[0].layouts[0].chained()
    moves = moves_between(filled(acc, lhs.shape, COLUMN), lhs)
    assert moves.sources == tuple((register, 0) for register in range(8))
    assert all(moves.by_lane.at(lane=lane) == (0, lane) for lane in range(64))
