"""Which arrays a work item may access twice at one element, so that its accesses need an order."""

from itertools import combinations
from math import inf

from xdsl.dialects import arith, scf
from xdsl.ir import SSAValue

from lowdialect.tile.compute import TileMapOp
from lowdialect.tile.control import RangeOp, StartOp
from lowdialect.tile.memory import AccessOp, AtomicAddOp, TileLoadOp, TileStoreOp
from lowdialect.tile.types import SpanType, is_tile, span_of, tile_of
from lowpasses.tile.indices import Indices
from lowpasses.tile.program import loops_around, readers


def revisited_arrays(indices: Indices) -> set[SSAValue]:
    """Those of which one of the two accesses may be a write."""
    accesses = indices.program.all_of(AccessOp)
    found = {op.array for op in accesses if isinstance(op, TileStoreOp) and _may_return(op)}
    pairs = combinations((op for op in accesses if op.array in indices.program.written), 2)
    return found | {a.array for a, b in pairs if a.array is b.array and _conflict(a, b, indices)}


def _may_return(op: AccessOp) -> bool:
    """Whether two trips of the loops around an access may take the same elements."""
    return any(loop.body.block.args[0] not in op.subscripts for loop in loops_around(op))


def _conflict(first: AccessOp, second: AccessOp, indices: Indices) -> bool:
    if type(first) is type(second) and isinstance(first, TileLoadOp | AtomicAddOp):
        return False
    for pair in zip(first.subscripts, second.subscripts, strict=True):
        if None not in (constants := set(map(indices.static, pair))) and len(constants) == 2:
            return False
        if _lie_apart(*pair, indices):
            return False
    if _are_alternatives(first, second):
        return False
    return not (isinstance(second, TileStoreOp) and _updates_in_place(first, second))


def _lie_apart(first: SSAValue, second: SSAValue, indices: Indices) -> bool:
    """Whether two spans are at constant distances from one of the grid, and so never meet."""
    if not all(isinstance(each.type, SpanType) for each in (first, second)):
        return False
    base, at = _offset(first, indices)
    other, other_at = _offset(second, indices)
    is_alike = span_of(first).axis == span_of(second).axis == span_of(base).axis
    step = (span_of(base).size or inf) if is_alike else inf
    return (
        base is other
        and base.owner is indices.program.grid.body.block
        and abs(at - other_at) >= step
    )


def _offset(span: SSAValue, indices: Indices) -> tuple[SSAValue, int]:
    """The span that another starts at a constant distance from, or else itself."""
    start = span.owner.start.owner if isinstance(span.owner, RangeOp) else None
    if isinstance(start, arith.AddiOp) and isinstance(start.lhs.owner, StartOp):
        distance = indices.static(start.rhs)
        return (span, 0) if distance is None else (start.lhs.owner.span, distance)
    return span, 0


def _are_alternatives(first: AccessOp, second: AccessOp) -> bool:
    """Whether they take the same elements, in the two arms of one branch."""
    branch = first.parent_op()
    are_arms = isinstance(branch, scf.IfOp) and second.parent_op() is branch
    is_same = first.subscripts == second.subscripts and not any(map(is_tile, first.subscripts))
    return are_arms and first.parent is not second.parent and is_same and not _may_return(first)


def _updates_in_place(load: AccessOp, store: TileStoreOp) -> bool:
    """Whether each element is read by the one thread that later writes it, as in `c += x`."""
    if not isinstance(load, TileLoadOp) or not is_tile(load.result):
        return False
    is_same = (
        load.subscripts == store.subscripts and load.tile.layout == tile_of(store.value).layout
    )
    layout = load.tile.layout
    is_unique = layout is not None and layout.family == "acc" and 1 not in load.tile.shape
    is_plain = not any(map(is_tile, load.subscripts)) and load.parent is store.parent
    return is_same and is_unique and is_plain and _only_feeds(load.result, store)


def _only_feeds(value: SSAValue, store: TileStoreOp) -> bool:
    found = readers(value)
    if len(found) != 1 or found[0] is store:
        return found == [store]
    return isinstance(found[0], TileMapOp) and _only_feeds(found[0].result, store)
