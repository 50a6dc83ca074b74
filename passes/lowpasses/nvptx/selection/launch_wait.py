"""Moves the wait for the previous launch down to the loader's first global access.

A block may start while that launch still runs, and only its global accesses must wait. So the
loader finds its first tile meanwhile, which on an H100 saves a launch about 0.2 us.
"""

from collections.abc import Sequence

from xdsl.ir import Operation
from xdsl.rewriter import InsertPoint, Rewriter

from lowdialect import low
from lowdialect.low.instructions import RowOp
from lowdialect.targets.rows import Effect
from lowpasses.low.rewriting import move

_GLOBAL = Effect.READS_GLOBAL | Effect.WRITES_GLOBAL


def delay_launch_wait(waits: Sequence[Operation]) -> None:
    """`waits` are the wait and what goes with it, in the kernel's outermost block."""
    first = _first_access(waits[-1].next_op)
    if first is None or not _holds_a_loading_loop(first):
        return
    _wait_within(first, waits)
    # Every thread waits at some time, or this launch could end before the previous one.
    move(waits, InsertPoint.after(first))


def _wait_within(nest: Operation, waits: Sequence[Operation]) -> None:
    def wait(point: InsertPoint) -> None:
        Rewriter.insert_op([op.clone() for op in waits], point)

    for block in (block for region in nest.regions for block in region.blocks):
        if (first := _first_access(block.first_op)) is None:
            continue
        if not any(map(_is_bulk_load, block.walk())):
            wait(InsertPoint.at_start(block))
        elif not _holds_a_loading_loop(first):
            wait(InsertPoint.before(first))
        else:
            _wait_within(first, waits)
            if _first_access(first.next_op) is not None:
                wait(InsertPoint.after(first))


def _first_access(start: Operation | None) -> Operation | None:
    """The first op from `start` on that accesses global memory, or holds one that does."""
    while start is not None and not any(map(_is_access, start.walk())):
        start = start.next_op
    return start


def _is_access(op: Operation) -> bool:
    return isinstance(op, RowOp) and bool(op.row.effects & _GLOBAL)


def _is_bulk_load(op: Operation) -> bool:
    return isinstance(op, RowOp) and op.key.startswith("nvptx.tma.load.")


def _holds_a_loading_loop(op: Operation) -> bool:
    """The wait stays out of the innermost one, where it would run at every step."""
    loops = (each for each in op.walk() if isinstance(each, low.ForOp) and each is not op)
    return any(_is_bulk_load(each) for loop in loops for each in loop.walk())
