"""After a 16-bit write the other half of the register is undefined, and nothing may read it."""

from collections.abc import Iterator, Sequence

from xdsl.ir import Operation, SSAValue

from lowdialect.diagnostics import OpError
from lowdialect.low.control import BranchOp, ConditionOp, ForOp, ReturnOp, WhileOp, YieldOp
from lowdialect.low.instructions import InstructionOp, RowOp
from lowdialect.low.names import spell_value
from lowdialect.low.registers import AssumeOp, ConcatOp, SliceOp, TransferOp, register_type
from lowdialect.targets.rows import DescriptorSet, Part


def check_halves(ops: Sequence[Operation], table: DescriptorSet) -> None:
    for (value, _), writer in half_written(ops, table).items():
        for use in value.uses:
            _check_read(use.operation, use.index, writer)


def half_written(
    ops: Sequence[Operation], table: DescriptorSet
) -> dict[tuple[SSAValue, int], RowOp]:
    """Each half-written unit, with its writer, followed through ops that only pass it along."""
    seen: dict[tuple[SSAValue, int], RowOp] = {}
    for writer in ops:
        if not isinstance(writer, RowOp):
            continue
        specs = table.rows[writer.key].results.values()
        stack: list[tuple[SSAValue, int]] = [
            (result, unit)
            for result, spec in zip(writer.results, specs, strict=False)
            if spec.part is Part.LOW16 and spec.tied is None
            for unit in range(spec.units)
        ]
        while stack:
            if (half := stack.pop()) not in seen:
                seen[half] = writer
                for use in half[0].uses:
                    stack += _passed_to(use.operation, use.index, half[1])
    return seen


def _check_read(op: Operation, index: int, writer: RowOp) -> None:
    if isinstance(op, ReturnOp):
        does = "the function returns"
    elif isinstance(op, InstructionOp) and _reads_whole(op, index):
        does = f"{op.key} reads"
    else:
        return
    name = spell_value(op.operands[index], f"operand {index}")
    cause = f"{does} all of {name}, but only its low 16 bits were written"
    raise OpError(op, f"{cause}; convert or pack it first", [(writer, "they are written here")])


def _reads_whole(op: InstructionOp, index: int) -> bool:
    specs = list(op.row.operands.values())
    return (
        index < len(specs) and specs[index].part is Part.WHOLE and not _keeps_high_half(op, index)
    )


def _keeps_high_half(op: InstructionOp, index: int) -> bool:
    """Whether the operand is tied to a result of which only the low half is written."""
    specs = list(op.row.results.values())
    tied = (result for result, operand in op.ties.items() if operand == index)
    return any(result >= len(specs) or specs[result].part is Part.LOW16 for result in tied)


def _passed_to(op: Operation, index: int, unit: int) -> Iterator[tuple[SSAValue, int]]:
    if isinstance(op, SliceOp):
        if 0 <= unit - op.start < op.result.type.count:
            yield op.result, unit - op.start
    elif isinstance(op, ConcatOp):
        yield op.result, unit + sum(register_type(part).count for part in op.operands[:index])
    else:
        yield from ((receiver, unit) for receiver in _receivers(op, index))


def _receivers(op: Operation, index: int) -> list[SSAValue]:
    parent = op.parent_op()
    match op:
        case TransferOp() | AssumeOp():
            return [op.results[index]]
        case InstructionOp() if _keeps_high_half(op, index):
            return [op.results[result] for result, operand in op.ties.items() if operand == index]
        case BranchOp():
            return [op.destination.args[index]]
        case ForOp() if (carried := op.init_index(index)) is not None:
            return [op.carried[carried], op.results[carried]]
        case WhileOp():
            return [op.before.block.args[index]]
        case ConditionOp() if index > 0 and isinstance(parent, WhileOp):
            return [parent.after.block.args[index - 1], parent.results[index - 1]]
        case YieldOp() if isinstance(parent, WhileOp):
            return [parent.before.block.args[index]]
        case YieldOp() if isinstance(parent, ForOp):
            return [parent.carried[index], parent.results[index]]
        case YieldOp() if parent is not None:
            return [parent.results[index]]
    return []
