"""The part of a slot that a tile op reads or writes. Past its edge lies another slot or buffer."""

from collections.abc import Iterator
from typing import NamedTuple

from xdsl.dialects.builtin import IndexType
from xdsl.ir import Operation, SSAValue

from lowdialect import sched
from lowdialect.diagnostics import OpError
from lowdialect.sched.annotations import name_of
from lowdialect.sched.attributes import FragmentType
from lowdialect.sched.program import SchedProgram


class SlotIndex(NamedTuple):
    """An operand that gives a tile's first row or column. It may be from 0 to `most`."""

    value: SSAValue
    most: int
    refusal: str


def slot_indices(program: SchedProgram, op: Operation) -> Iterator[SlotIndex]:
    """Refuses a tile that is larger than its slot."""
    for buffer, axis, first, count in _spans(op):
        if (slot := program.buffers[buffer].slot) is None:
            continue
        size = slot.data.rows if axis == "row" else slot.data.cols
        problem = (
            f"access outside its slot: {name_of(op)} covers {count} {axis}s of @{buffer}, "
            f"whose slots have {size}"
        )
        if count > size:
            raise OpError(op, f"{problem}; use a smaller fragment or a larger buffer")
        if first is not None:
            most = size - count
            yield SlotIndex(first, most, f"{problem}; its first {axis} must be from 0 to {most}")


def _spans(op: Operation) -> Iterator[tuple[str, str, SSAValue | None, int]]:
    """(buffer, axis, the first index or None for 0, how many). Other ops move whole slots."""
    match op:
        case sched.LoadOp():
            yield op.accesses[0].buffer, "row", op.row, op.fragment.rows
            yield op.accesses[0].buffer, "column", op.col, op.fragment.cols
        case sched.StoreOp(tile=SSAValue(type=FragmentType(data=fragment))):
            yield op.accesses[0].buffer, "row", None, fragment.rows
            yield op.accesses[0].buffer, "column", None, fragment.cols
        case sched.StoreBackOp(tile=SSAValue(type=FragmentType(data=fragment))):
            yield op.accesses[0].buffer, "row", op.row, fragment.rows
            yield op.accesses[0].buffer, "column", op.col, fragment.cols
        case sched.MmaOp():
            operands = ((op.lhs, op.fragment.rows), (op.rhs, op.fragment.cols))
            in_shared = (pair for pair in operands if isinstance(pair[0].type, IndexType))
            for access, (first, rows) in zip(op.accesses, in_shared, strict=True):
                yield access.buffer, "row", first, rows
