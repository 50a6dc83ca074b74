"""Telling an order of ops that somebody edited from one that the compiler chose.

Our own back end may refine the compiler's order, but must keep a person's. So the passes that
choose an order leave a digest of it, and an order that no longer matches was edited.
"""

from collections.abc import Iterable, Sequence
from zlib import crc32

from xdsl.dialects.builtin import UnitAttr
from xdsl.ir import Block, Operation

from lowdialect.sched import annotations as marks
from lowdialect.sched.annotations import name_of, note, set_note
from lowdialect.sched.program import SchedProgram
from lowdialect.sched.steps import StepOp


def _digest(words: Iterable[object]) -> str:
    return f"{crc32(repr(list(words)).encode()):08x}"


def _digest_of_marks(ops: Sequence[Operation]) -> str:
    return _digest((note(op, marks.STAGE, int), note(op, marks.ORDER, int)) for op in ops)


def _digest_of_block(block: Block) -> str | None:
    names = [name_of(op) for op in block.ops if isinstance(op, StepOp)]
    return _digest(names) if len(names) > 1 else None


def _is_reordered_later(program: SchedProgram) -> bool:
    return program.target is not None and program.target.orders_instructions


def record_marks(program: SchedProgram, loop: Operation, ops: Sequence[Operation]) -> None:
    """For `sched-order`, once it has marked the loop's ops."""
    if _is_reordered_later(program):
        set_note(loop, marks.COMPILED_ORDER, _digest_of_marks(ops))


def keep_edited_marks(program: SchedProgram, loop: Operation, ops: Sequence[Operation]) -> None:
    """For `sched-pipeline`, before it carries the marks out."""
    recorded = note(loop, marks.COMPILED_ORDER, str)
    loop.attributes.pop(marks.COMPILED_ORDER, None)
    is_by_hand = (
        recorded != _digest_of_marks(ops) if recorded else marks.OUTCOME not in loop.attributes
    )
    if is_by_hand and _is_reordered_later(program):
        loop.attributes[marks.KEEP_ORDER] = UnitAttr()


def record_blocks(program: SchedProgram) -> None:
    """For the finished schedule. Deriving its waits again must not hide an edit."""
    if _is_reordered_later(program) and marks.COMPILED_ORDER not in program.op.attributes:
        blocks = (block for op in program.op.walk() for each in op.regions for block in each.blocks)
        digests = dict.fromkeys(filter(None, map(_digest_of_block, blocks)))
        set_note(program.op, marks.COMPILED_ORDER, " ".join(digests))


def keeps_order(program: SchedProgram, block: Block) -> bool:
    """Whether the back end must issue this block's ops one after another."""
    if not _is_reordered_later(program) or (digest := _digest_of_block(block)) is None:
        return False
    owner = block.parent_op()
    while owner is not None and marks.KEEP_ORDER not in owner.attributes:
        owner = owner.parent_op()
    recorded = note(program.op, marks.COMPILED_ORDER, str)
    return owner is not None or (recorded is not None and digest not in recorded.split())
