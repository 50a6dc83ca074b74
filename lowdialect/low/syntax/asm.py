"""The short form of instructions: `%y = v_add_f32 %a, %b`.

The row supplies what the line leaves out: the ties, the result types, and whether it is a
`low.const`. An op that differs from its row in any of those is written in the long form.
"""

from collections.abc import Mapping, Sequence

from xdsl.dialects.builtin import DictionaryAttr, IntegerAttr
from xdsl.ir import Attribute, OpResult, SSAValue
from xdsl.parser import ForwardDeclaredValue
from xdsl.utils.mlir_lexer import MLIRTokenKind as Kind

from lowdialect.low.attributes import integer, tie_list
from lowdialect.low.base import LowOp
from lowdialect.low.control import ReturnOp
from lowdialect.low.instructions import (
    ConstOp,
    InstructionOp,
    RowOp,
    declared_ties,
    is_constant_row,
)
from lowdialect.low.registers import ConcatOp, CopyOp, LiveInOp, MoveOp, ResourceOp, SliceOp
from lowdialect.low.storage import StorageAddressOp, StorageReserveOp, StorageViewOp
from lowdialect.low.syntax.reader import WORD, Draft, LowReader
from lowdialect.low.syntax.writer import LowWriter, spell, spell_dict, spell_types
from lowdialect.low.types import RegType, reg
from lowdialect.targets.rows import Instruction, Part

SHORT_NAMES: Mapping[type[LowOp], str] = {
    CopyOp: "copy",
    MoveOp: "move",
    SliceOp: "slice",
    ConcatOp: "concat",
    LiveInOp: "live_in",
    ResourceOp: "resource",
    StorageReserveOp: "storage",
    StorageViewOp: "storage_view",
    StorageAddressOp: "storage_address",
    ReturnOp: "return",
}
OPS_BY_SHORT_NAME = {name: op_type for op_type, name in SHORT_NAMES.items()}


def _implied_types(
    row: Instruction, ties: Mapping[int, int], known: Sequence[SSAValue | None]
) -> list[Attribute | None]:
    """Each result's type, or None where the line must give it. `known` are the operands so far."""
    types: list[Attribute | None] = [
        reg(spec.classes[0], spec.units) if len(spec.classes) == 1 else None
        for spec in row.results.values()
    ]
    types += [None] * (len(known) - len(row.operands) if row.passes_through else 0)
    for result, operand in ties.items():
        if (value := known[operand]) is not None:
            types[result] = value.type
    return types


def _is_default(row: Instruction, name: str, value: Attribute) -> bool:
    spec = row.immediates.get(name)
    return spec is not None and spec.default is not None and value == integer(spec.default)


def read_instruction(r: LowReader, draft: Draft, row: Instruction) -> type[RowOp]:
    """Read the rest of the line of `row`'s mnemonic, and say which op it is."""
    values = _read_items(r, draft)
    extra = len(draft.operands) - len(row.operands)
    if extra < 0 or (extra and not row.passes_through):
        need = f"{len(row.operands)} operands ({', '.join(row.operands)})"
        r.fail(f"{row.short_name} takes {need}, not {len(draft.operands)}", draft.start)
    immediates = _read_immediates(r, draft, row, values)
    ties = declared_ties(row, len(draft.operands))
    draft.set("descriptor", row.key)
    draft.set("immediates", DictionaryAttr(immediates) if immediates else None)
    # This form has had both orders, so it states no tie, and the verifier finds which is meant.
    draft.set("tied_operands", tie_list(ties) if ties and not row.once_reversed else None)
    if r.accept(":"):
        draft.result_types = r.several(r.type)
    else:
        known = [None if isinstance(v, ForwardDeclaredValue) else v for v in draft.operands]
        if row.once_reversed and known[1] is not None:
            ties = {0: 1}
        for type in _implied_types(row, ties, known):
            if type is None:
                hint = "end the line with `: reg<...>`"
                r.fail(f"{row.short_name} has a choice of result type; {hint}", draft.start)
            draft.result_types.append(type)
    return ConstOp if is_constant_row(row) else InstructionOp


def _read_items(r: LowReader, draft: Draft) -> list[Attribute]:
    """Put the operands in `draft`, and give the immediates that follow them."""
    values: list[Attribute] = []

    def item() -> None:
        if r.kind is Kind.PERCENT_IDENT and not values:
            draft.operands.append(r.use(r.operand()))
        elif r.kind is Kind.FLOAT_LIT:
            r.fail("an immediate is an integer; write a float as its bits, such as 0x3f800000")
        else:
            values.append(r.integer())

    starts = (Kind.PERCENT_IDENT, Kind.INTEGER_LIT, Kind.FLOAT_LIT, Kind.MINUS)
    if r.kind in starts and r.on_line_of(draft.start):
        r.several(item)
    return values


def _read_immediates(
    r: LowReader, draft: Draft, row: Instruction, values: Sequence[Attribute]
) -> dict[str, Attribute]:
    names = [name for name, spec in row.immediates.items() if spec.positional]
    if len(values) > len(names):
        named = [name for name in row.immediates if name not in names]
        hint = f"; write {{{named[0]} = ...}}" if named else ""
        count = f"{len(names)} immediates by position, not {len(values)}"
        r.fail(f"{row.short_name} takes {count}{hint}", draft.start)
    immediates = dict(zip(names, values, strict=False))
    for name, value in r.entries().items():
        if name in immediates:
            r.fail(f"{name} is given both by position and by name; remove one", draft.start)
        if not _is_default(row, name, value):
            immediates[name] = value
    return dict(sorted(immediates.items()))


def spell_instruction(w: LowWriter, op: RowOp) -> str | None:
    """The line after the results, or None if only the long form keeps all of `op`."""
    row = None if w.table is None else w.table.rows.get(op.key)
    if w.table is None or row is None or not _has_short_form(op, row):
        return None
    if w.table.rows_by_short_name.get(row.short_name) is not row:
        return None
    immediates = {} if op.immediates is None else op.immediates.data
    positional = [name for name, spec in row.immediates.items() if spec.positional]
    if not all(isinstance(immediates.get(name), IntegerAttr) for name in positional):
        return None
    values = (spell(integer(op.written_immediates[name])) for name in positional)
    items = ", ".join([*(w.value(operand) for operand in op.operands), *values])
    named = (
        name
        for name in sorted(immediates)
        if name not in positional and not _is_default(row, name, immediates[name])
    )
    line = f"{row.short_name}{' ' if items else ''}{items}{spell_dict(immediates, named)}"
    known = [operand if operand in w.defined else None for operand in op.operands]
    implied = _implied_types(row, declared_ties(row, len(known)), known)
    types = list(op.result_types)
    is_placed = any(isinstance(type, RegType) and type.first is not None for type in types)
    if types == implied and not is_placed:
        return line
    return f"{line} : {spell_types(types)}" if types else None


def _has_short_form(op: RowOp, row: Instruction) -> bool:
    if not WORD.fullmatch(row.short_name) or row.short_name in OPS_BY_SHORT_NAME:
        return False
    if not isinstance(op, InstructionOp):
        return is_constant_row(row)
    extra = len(op.operands) - len(row.operands)
    return (
        not is_constant_row(row)
        and (extra == 0 or (extra > 0 and row.passes_through))
        and op.memory_access is None
        and op.written_ties == declared_ties(row, len(op.operands))
        and (not row.once_reversed or _shows_its_order(op))
    )


def _shows_its_order(op: InstructionOp) -> bool:
    """Whether the first operand is plainly the one that is completed, even with no tie in sight."""
    low = op.operands[0]
    if not (isinstance(low, OpResult) and isinstance(low.op, InstructionOp)):
        return False
    return all(spec.part is Part.LOW16 and not spec.tied for spec in low.op.row.results.values())
