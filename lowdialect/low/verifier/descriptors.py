"""The rules that read the descriptor set: rows, register classes, live-ins and placement."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from xdsl.dialects.builtin import IntegerAttr, SymbolRefAttr, i1
from xdsl.ir import Attribute, Operation, SSAValue

from lowdialect.diagnostics import OpError
from lowdialect.errors import suggest
from lowdialect.low.attributes import to_plain
from lowdialect.low.functions import Definition
from lowdialect.low.instructions import (
    ConstOp,
    InstructionOp,
    RowOp,
    declared_ties,
    is_constant_row,
    no_such_row,
)
from lowdialect.low.names import spell_value
from lowdialect.low.registers import AssumeOp, LiveInOp
from lowdialect.low.types import RegType, same_type, spell_type
from lowdialect.low.verifier.older_forms import update_spelling
from lowdialect.targets.rows import DescriptorSet, Immediate, Instruction, Processor, Registers


class SelectedTarget(NamedTuple):
    """The descriptor set, processor and wave size that a function's header selects."""

    table: DescriptorSet
    processor: Processor
    wave_size: int


def check_op(op: Operation, target: SelectedTarget) -> None:
    table = target.table
    for value in _defined_by(op):
        check_type(op, value.type, table)
    if isinstance(op, RowOp):
        row = check_row(op, table)
        if target.wave_size not in row.wave_sizes:
            need = f"{op.key} needs waves of {row.wave_sizes[0]} lanes, not {target.wave_size}"
            raise OpError(op, f"{need}; use another variant, or set the target's subgroup_size")
    elif isinstance(op, LiveInOp):
        if (live_in := table.live_ins.get(op.key)) is None:
            hint = suggest(op.key, table.live_ins)
            raise OpError(op, f"{table.key} has no live-in {op.key}{hint}")
        if not live_in.registers.admits(op.result.type.kind, op.result.type.count):
            raise _mismatch(op, op.key, live_in.registers, op.result.type)


def _defined_by(op: Operation) -> Sequence[SSAValue]:
    if not op.regions:
        return op.results
    return [*op.results, *(a for r in op.regions for block in r.blocks for a in block.args)]


def check_type(op: Operation, type: Attribute, table: DescriptorSet) -> None:
    """A register type that `op` defines names a class of the set, and fits in its file."""
    if not isinstance(type, RegType):
        return
    if (kind := table.classes.get(type.kind)) is None:
        hint = suggest(type.kind, table.classes)
        raise OpError(op, f"{table.key} has no register class {type.kind}{hint}")
    if kind.capacity is not None and (end := (type.first or 0) + type.count) > kind.capacity:
        cause = f"{type.spelling} needs {end} units, but {kind.name} has {kind.capacity}"
        raise OpError(op, f"{cause}; {'place it lower' if type.first else 'split the value'}")


def check_row(op: RowOp, table: DescriptorSet) -> Instruction:
    if (row := table.rows.get(op.key)) is None:
        raise OpError(op, no_such_row(table, op.key))
    update_spelling(op, row)
    if isinstance(op, ConstOp) and not is_constant_row(row):
        raise OpError(op, f"{op.key} does more than put an immediate in a register; use low.op")
    passed = max(len(op.operands) - len(row.operands), 0) if row.passes_through else 0
    _check_values(op, "operand", row.operands, op.operands, passed)
    _check_values(op, "result", row.results, op.results, passed)
    if row.immediates or op.immediates is not None:
        _check_immediates(op, row)
    if isinstance(op, InstructionOp):
        _check_ties(op, row)
    return row


def _check_values(
    op: RowOp, role: str, specs: Mapping[str, Registers], values: Sequence[SSAValue], passed: int
) -> None:
    if len(values) != len(specs) + passed:
        names = ", ".join([*specs, *["passed through"] * passed])
        expected = f"{len(specs) + passed} {role}s" + (f" ({names})" if names else "")
        raise OpError(op, f"{op.key} has {expected}, not {len(values)}")
    for (name, spec), value in zip(specs.items(), values, strict=False):
        type = value.type
        if not isinstance(type, RegType) or not spec.admits(type.kind, type.count):
            raise _mismatch(op, f"{role} {name} of {op.key}", spec, type)


def _mismatch(op: Operation, subject: str, spec: Registers, found: Attribute) -> OpError:
    allowed = " or ".join(RegType(kind, spec.units).spelling for kind in spec.classes)
    return OpError(op, f"{subject} must be {allowed}, not {spell_type(found)}")


def _check_immediates(op: RowOp, row: Instruction) -> None:
    written = {} if op.immediates is None else op.immediates.data
    for name, attr in written.items():
        if (spec := row.immediates.get(name)) is None:
            hint = suggest(name, row.immediates) or "; remove it"
            raise OpError(op, f"{op.key} has no immediate {name}{hint}")
        if spec.is_symbol:
            if isinstance(attr, SymbolRefAttr):
                continue
            raise OpError(op, f"immediate {name} of {op.key} must be {_spell_range(spec)}")
        if not isinstance(attr, IntegerAttr) or attr.type == i1:
            cause = f"immediate {name} of {op.key} must be an integer, not {to_plain(attr)!r}"
            raise OpError(op, f"{cause}; write a float as its bits")
        if not spec.accepts(attr.value.data):
            found = f"immediate {name} of {op.key} is {attr.value.data}"
            raise OpError(op, f"{found}, but must be {_spell_range(spec)}")
    for name, spec in row.immediates.items():
        if spec.default is None and name not in written:
            raise OpError(op, f"{op.key} needs the immediate {name}, {_spell_range(spec)}")


def _spell_range(spec: Immediate) -> str:
    if spec.is_symbol:
        return "a symbol, such as @name"
    if spec.choices is None:
        return f"in {spec.low} .. {spec.high}"
    runs: list[list[int]] = []
    for value in sorted(spec.choices):
        if runs and runs[-1][-1] == value - 1:
            runs[-1][1:] = [value]
        else:
            runs.append([value])
    return f"one of {', '.join(' .. '.join(map(str, run)) for run in runs)}"


def _check_ties(op: InstructionOp, row: Instruction) -> None:
    declared = declared_ties(row, len(op.operands))
    for result, operand in (declared | op.written_ties).items():
        if result >= len(op.results) or not 0 <= operand < len(op.operands):
            raise OpError(op, f"result {result} is tied to operand {operand}; {op.key} lacks one")
        if declared.get(result, operand) != operand:
            wanted = spell_value(op.operands[declared[result]], f"operand {declared[result]}")
            raise OpError(op, f"{op.key} ties result {result} to {wanted}, not to another operand")
        before = op.operands[operand].type
        after = op.results[result].type
        if not same_type(before, after) and not _may_change_type(row, result):
            change = f"{spell_type(before)} to {spell_type(after)}"
            raise OpError(op, f"a tie changes {change}, which {op.key} does not declare")


def _may_change_type(row: Instruction, result: int) -> bool:
    """Only a tie between an operand and a result that the row itself describes differently."""
    specs = list(row.results.values())
    if result >= len(specs) or (tied := specs[result].tied) is None:
        return False
    before = row.operands[tied]
    after = specs[result]
    return (before.classes, before.units) != (after.classes, after.units)


def check_placement(function: Definition, ops: Sequence[Operation], target: SelectedTarget) -> None:
    """Allocated code places every value or, like Loom's own text, none. Ties stay in place."""
    values = [
        (op, value, type)
        for op in (function, *ops)
        for value in _defined_by(op)
        if isinstance(type := value.type, RegType)
    ]
    if all(type.first is None for _, _, type in values):
        return
    for op, value, type in values if function.is_allocated else ():
        if type.first is None and target.table.classes[type.kind].capacity is not None:
            cause = (
                f"{spell_value(value)} has no place under allocation({function.allocation_mode})"
            )
            raise OpError(op, f"{cause}; give it one, as in {type.placed(0).spelling}")
    for op in ops:
        for before, after in _sharing_registers(op):
            if None not in (before.first, after.first) and before.first != after.first:
                cause = f"the result is placed at {after.first}, but takes over the registers"
                raise OpError(op, f"{cause} of an operand at {before.first}; place both alike")


def _sharing_registers(op: Operation) -> Iterator[tuple[RegType, RegType]]:
    ties = op.ties if isinstance(op, InstructionOp) else {}
    if isinstance(op, AssumeOp):
        ties = {index: index for index in range(len(op.results))}
    for result, operand in ties.items():
        before = op.operands[operand].type
        after = op.results[result].type
        if isinstance(before, RegType) and isinstance(after, RegType):
            yield before, after
