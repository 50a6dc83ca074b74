from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter
from xdsl.transforms.dead_code_elimination import is_trivially_dead

from lowdialect.low import (
    FuncDefOp,
    InstructionOp,
    KernelDefOp,
    RowOp,
    constant_value,
    instruction,
    register_type,
)
from lowdialect.low.instructions import declared_ties
from lowdialect.targets.rows import DescriptorSet, Instruction, OperandForm
from lowpasses.low.rewriting import definitions, encode


@dataclass(frozen=True)
class SelectOperandFormsPass(ModulePass):
    """Turn a constant operand into an immediate, where the row has a sibling that takes one."""

    name = "low-select-operand-forms"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in definitions(op):
            select_operand_forms(function)


def select_operand_forms(function: KernelDefOp | FuncDefOp) -> None:
    """Take the first form of each row that fits, and remove the constants that this frees."""
    if function.is_locked or function.is_fixed:
        return
    table = function.table
    wave_size = function.wave_size
    freed: dict[SSAValue, None] = {}
    pending = [op for op in function.walk(reverse=True) if isinstance(op, InstructionOp)]
    while pending:
        op = pending.pop()
        for form in op.row.forms:
            if (sibling := _in_form(op, form, table, wave_size)) is not None:
                freed[op.operands[list(op.row.operands).index(form.operand)]] = None
                Rewriter.replace_op(op, sibling)
                if isinstance(sibling, InstructionOp):
                    pending.append(sibling)
                break
    for value in freed:
        if isinstance(maker := value.owner, Operation) and is_trivially_dead(maker):
            Rewriter.erase_op(maker)


def _in_form(
    op: InstructionOp, form: OperandForm, table: DescriptorSet, wave_size: int
) -> RowOp | None:
    """`op` as the sibling row of `form`, if that computes the same from what `op` has."""
    row = op.row
    sibling = table.rows.get(form.key)
    if sibling is None or wave_size not in sibling.wave_sizes:
        return None
    index = list(row.operands).index(form.operand)
    constant = op.operands[index]
    if (value := constant_value(constant)) is None:
        return None
    type = register_type(constant)
    bits = table.classes[type.kind].bits * type.count
    immediates = _immediates(op, sibling, form.immediate, value, bits)
    operands = [*op.operands[:index], *op.operands[index + 1 :]]
    ties = {result: tied - (tied > index) for result, tied in op.ties.items() if tied != index}
    keeps_ties = len(ties) == len(op.ties) and ties == declared_ties(sibling, len(operands))
    if immediates is None or not keeps_ties or not _takes(sibling, operands, op):
        return None
    new = instruction(sibling, operands, immediates, op.result_types)
    new.location = op.location
    new.attributes = dict(op.attributes)
    if isinstance(new, InstructionOp):
        new.memory_access = op.memory_access
    return new


def _immediates(
    op: InstructionOp, sibling: Instruction, name: str, value: int, bits: int
) -> dict[str, int] | None:
    """The sibling's immediates: `value` as `name`, and the op's own, of which none may be lost."""
    own = op.immediate_values
    if own.pop(name, 0) or (encoded := encode(value, bits, sibling.immediates[name])) is None:
        return None
    lost = own.keys() - sibling.immediates.keys()
    if any(own.pop(other) != op.row.immediates[other].default for other in sorted(lost)):
        return None
    own[name] = encoded
    for other, spec in sibling.immediates.items():
        if not (spec.accepts(own[other]) if other in own else spec.default is not None):
            return None
    return own


def _takes(sibling: Instruction, operands: list[SSAValue], op: InstructionOp) -> bool:
    specs = [*sibling.operands.values(), *sibling.results.values()]
    types = [register_type(value) for value in (*operands, *op.results)]
    return len(specs) == len(types) and all(
        spec.admits(type.kind, type.count) for spec, type in zip(specs, types, strict=True)
    )
