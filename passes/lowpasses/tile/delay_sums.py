"""`tile-delay-sums`: takes the exchange between lanes out of a loop that adds up rows.

A sum along a row is first within each lane, and then across lanes. If a loop only scales such sums
and adds them to one that it carries, each lane can keep its own *share* until the loop is over.
"""

from collections.abc import Collection
from dataclasses import dataclass

from xdsl.dialects import arith, math, scf
from xdsl.ir import BlockArgument, Operation, SSAValue

from lowdialect.tile.compute import FullOp, RelayoutOp, TileMapOp, TileReduceOp, TransposeOp
from lowdialect.tile.control import SpanLoopOp
from lowdialect.tile.types import TileLayout, is_tile, tile_of
from lowpasses.tile.program import LOOPS, KernelPass, TileProgram, controls, users, yielded
from lowpasses.tile.rewriting import convert_back, insert, remove_unused, retype


@dataclass(frozen=True)
class DelaySumsPass(KernelPass):
    """Give a carried sum of an accumulator's rows the layout `shares`, until its loop ends."""

    name = "tile-delay-sums"

    def rewrite(self, program: TileProgram) -> None:
        for loop in (op for op in program.ops if isinstance(op, LOOPS)):
            for number in range(len(loop.results)):
                _delay(loop, number)
        remove_unused(program.body)


def _delay(loop: SpanLoopOp | scf.ForOp, number: int) -> None:
    """Carry one of a loop's results as `shares`, if it starts at zero and only gains row sums."""
    result = loop.results[number]
    position = len(controls(loop)) + number
    start = loop.operands[position].owner
    if not (isinstance(start, FullOp) and start.value == 0 and _is_row(result)):
        return
    carried = loop.body.block.args[number + 1]
    terms = _terms(yielded(loop.body.block)[number], carried)
    if carried not in terms or len(terms) <= 2 or _was_taken_back(result):
        return
    loop.operands[position] = insert(start.clone(), before=loop).result
    convert_back(result, _as_shares(result))
    for value in (loop.operands[position], *terms):
        retype(value, _as_shares(value))


def _as_shares(value: SSAValue) -> TileLayout:
    layout = tile_of(value).layout
    assert layout is not None
    return TileLayout("shares", layout.transposed)


def _was_taken_back(total: SSAValue) -> bool:
    """Whether an edit made `acc` of its shares, which leaves a conversion that changes nothing."""
    return any(isinstance(op, RelayoutOp) and op.tile == tile_of(total) for op in users(total))


def _is_row(value: SSAValue) -> bool:
    """Whether it has one f32 for each row of an accumulator."""
    tile = tile_of(value) if is_tile(value) else None
    if tile is None or tile.layout is None or (tile.layout.family, tile.dtype) != ("acc", "f32"):
        return False
    return tile.shape[not tile.layout.transposed] == 1


def _terms(value: SSAValue, total: SSAValue) -> list[SSAValue]:
    """All that makes `value`, if it is linear in `total` and in sums that have no other use."""
    op = value.owner
    if len(users(value)) != 1:
        return []
    if value is total:
        return [value]
    if not isinstance(op, Operation) or op.parent is not total.owner:
        return []
    if isinstance(op, TileReduceOp):
        is_sum = op.reduction.kind == "add" and 1 not in tile_of(op.source).shape
        return [value] * (is_sum and _is_row(value))
    if isinstance(op, TransposeOp):
        inner = _terms(op.source, total)
        return inner and [*inner, value]
    if not isinstance(op, TileMapOp):
        return []
    found = [_terms(each, total) if is_tile(each) else [] for each in op.inputs]
    shares = {argument for argument, terms in zip(op.body.block.args, found, strict=True) if terms}
    if not is_linear(op, shares):
        return []
    return [*(term for terms in found for term in terms), value]


def is_linear(op: TileMapOp, arguments: Collection[SSAValue]) -> bool:
    """Whether each term of a map has exactly one of these arguments as a factor."""
    return _degree(op.yielded, arguments) == 1


def _degree(element: SSAValue, shares: Collection[SSAValue]) -> int | None:
    """As a polynomial in `shares`, if all its terms have one degree."""
    op = element.owner
    if isinstance(element, BlockArgument) or not isinstance(op, Operation):
        return int(element in shares)
    degrees = [degree for each in op.operands if (degree := _degree(each, shares)) is not None]
    if len(degrees) < len(op.operands):
        return None
    if isinstance(op, arith.MulfOp):
        return sum(degrees)
    if isinstance(op, math.FmaOp):
        return degrees[2] if degrees[0] + degrees[1] == degrees[2] else None
    if isinstance(op, arith.AddfOp | arith.SubfOp):
        return degrees[0] if degrees[0] == degrees[1] else None
    return None if any(degrees) else 0
