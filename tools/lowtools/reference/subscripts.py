"""What each subscript of a tile program is made from, so that inputs can be chosen to suit it."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import IndexType
from xdsl.ir import BlockArgument, Operation, SSAValue

from lowdialect.sched.control import constant_of
from lowdialect.tile.control import GridOp, SpanLoopOp, TileYieldOp
from lowdialect.tile.memory import AccessOp, PagesOp, TileLoadOp
from lowdialect.tile.types import PagesType, SpanType, is_tile, tile_of

Role = Literal["start", "stop", "index"]


class IndexUse(NamedTuple):
    """An integer goes into a subscript along one axis of an array."""

    role: Role
    """The bound of a loop that it is on the way, if any."""
    scale: int
    """The constants that it is multiplied by, as the number of a page is."""
    argument: int
    axis: int


def index_uses(argument: BlockArgument) -> list[IndexUse]:
    """Where a number goes, or the elements of an array. The nearest uses come first."""
    loads = (
        use.operation for use in argument.uses if isinstance(use.operation, TileLoadOp | PagesOp)
    )
    sources = [argument, *(load.results[0] for load in loads)]
    queue: list[tuple[SSAValue, Role, int]] = [(value, "index", 1) for value in sources]
    seen: set[tuple[SSAValue, Role]] = set()
    found = []
    for value, role, scale in queue:
        if (value, role) in seen or not _holds_indices(value):
            continue
        seen.add((value, role))
        for use in value.uses:
            op = use.operation
            if isinstance(op, AccessOp):
                axis = use.index - len(op.operands) + len(op.subscripts)
                if axis >= 0 and isinstance(op.array, BlockArgument):
                    found.append(IndexUse(role, scale, op.array.index, axis))
                continue
            for following, bound in _flows(op, use.index):
                queue.append((following, bound or role, scale * _factor(op)))
    return found


def _holds_indices(value: SSAValue) -> bool:
    if is_tile(value):
        return tile_of(value).dtype == "i32"
    return isinstance(value.type, IndexType | SpanType | PagesType)


def _flows(op: Operation, operand: int) -> Iterator[tuple[SSAValue, Role | None]]:
    """The values that follow from an operand. A loop's counter comes with the bound that it is."""
    match op:
        case GridOp():
            yield op.body.block.args[operand], "stop"
        case SpanLoopOp() | scf.ForOp() if operand < 2:
            yield op.body.block.args[0], "stop" if operand else "start"
        case SpanLoopOp() | scf.ForOp():
            yield from ((each, None) for each in _carried(op, operand - len(op.operands)))
        case TileYieldOp() | scf.YieldOp() if outer := op.parent_op():
            yield from ((each, None) for each in _carried(outer, operand - len(op.operands)))
        case _:
            yield from ((result, None) for result in op.results)


def _carried(op: Operation, from_end: int) -> Iterator[SSAValue]:
    if -from_end <= len(op.results):  # The step of an `scf.for` is not carried.
        yield op.results[from_end]
        if not isinstance(op, scf.IfOp):
            yield op.regions[0].block.args[from_end]


def _factor(op: Operation) -> int:
    constants = map(constant_of, op.operands) if isinstance(op, arith.MuliOp) else ()
    return max([1, *filter(None, constants)])
