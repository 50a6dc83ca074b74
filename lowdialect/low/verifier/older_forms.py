"""Stored IR may have an instruction in an older form. Verifying it gives it today's.

That happens here because every way of making an op ends here: both syntaxes, the generic form and
the builder.
"""

from collections.abc import Sequence

from xdsl.dialects.builtin import DictionaryAttr
from xdsl.ir import Operation
from xdsl.rewriter import Rewriter

from lowdialect.low.attributes import tie_list
from lowdialect.low.instructions import InstructionOp, RowOp
from lowdialect.low.registers import register_type
from lowdialect.low.verifier.halves import half_written
from lowdialect.targets.rows import DescriptorSet, Instruction


def update_spelling(op: RowOp, row: Instruction) -> None:
    """Update what the op alone shows: old names of immediates, and a tie to the other operand."""
    if row.aliases and op.immediates is not None:
        written = op.immediates.data
        renamed = {row.aliases.get(name, name): value for name, value in written.items()}
        if len(renamed) == len(written):
            op.immediates = DictionaryAttr(dict(sorted(renamed.items())))
    is_pair = row.once_reversed and len(op.operands) == 2
    if is_pair and isinstance(op, InstructionOp) and op.written_ties == {0: 1}:
        _reverse(op)


def update_operand_order(ops: Sequence[Operation], table: DescriptorSet) -> None:
    """Order the operands of 16-bit loads that state no tie: the completed register comes first.

    It is the one that is half written, or that lies where the result does. If neither sign tells,
    the load has the older order.
    """
    instructions = (op for op in ops if isinstance(op, InstructionOp))
    loads = [op for op in instructions if table.rows[op.key].once_reversed and not op.written_ties]
    halves = half_written(ops, table) if loads else {}
    for op in loads:
        place = register_type(op.results[0]).first
        first, second = (
            ((each, 0) in halves, register_type(each).first == place) for each in op.operands
        )
        if second >= first:
            _reverse(op)
        op.tied_operands = tie_list({0: 0})
        # A line of the short form with no type may have given the result the place of the address.
        low, address = map(register_type, op.operands)
        if address.first == place != low.first:
            Rewriter.replace_value_with_new_type(op.results[0], low)


def _reverse(op: InstructionOp) -> None:
    op.operands = list(reversed(op.operands))
    op.tied_operands = tie_list({0: 0})
