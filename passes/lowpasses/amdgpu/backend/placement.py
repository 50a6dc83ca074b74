"""Writes an allocation into the IR: register numbers into types, and moves as instructions."""

from collections.abc import Sequence
from functools import cached_property

from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from lowdialect import low
from lowdialect.algorithms.backend.allocation import registers_used
from lowdialect.algorithms.backend.moves import displaced
from lowdialect.algorithms.backend.program import (
    Assignment,
    MachineStep,
    Move,
    Register,
    RegisterRange,
    StepKind,
)
from lowdialect.algorithms.integers import round_up
from lowdialect.diagnostics import OpError
from lowdialect.low.amdgpu.placed import chip_of
from lowdialect.targets.amdgpu.chips import AGPR, SGPR, VGPR
from lowdialect.targets.rows import Part
from lowpasses.amdgpu.backend.description import Description
from lowpasses.amdgpu.backend.lane_masks import LaneMasks

_MOVES = {
    (SGPR, SGPR): "amdgpu.s_mov_b32_copy",
    (VGPR, VGPR): "amdgpu.v_mov_b32_copy",
    (VGPR, AGPR): "amdgpu.v_accvgpr_read_b32",
    (AGPR, VGPR): "amdgpu.v_accvgpr_write_b32",
    (AGPR, AGPR): "amdgpu.v_accvgpr_mov_b32",
}
"""By the classes of target and source."""
_HALF_MOVE = "amdgpu.v_mov_b32_copy.low16"


def write_assignment(code: Description, assignment: Assignment) -> None:
    _Writer(code, assignment).write()


class _Writer:
    """Rewrites one function's ops and types to follow its register assignment."""

    def __init__(self, code: Description, assignment: Assignment) -> None:
        self.code = code
        self.assignment = assignment
        self.ssa: dict[RegisterRange, SSAValue] = {}
        self.half_units = _half_written_units(code)
        self.half_values = set[SSAValue]()
        masks = LaneMasks(code)
        vector_copies = (s for s, moves in assignment.moves.items() if _moves_lanes(moves))
        self.unmasked = {step: self.exec_home for step in vector_copies if masks.loses_lanes(step)}

    @cached_property
    def exec_home(self) -> low.RegType:
        """Two SGPRs above all others, for `exec` while it is switched to all lanes."""
        first = round_up(registers_used(self.assignment).get(SGPR, 0), 2)
        if first + 2 > chip_of(self.code.function).sgprs:
            cause = f"out of registers: {first} SGPRs are in use, and moves under a mask need 2"
            raise OpError(self.code.function, f"{cause} more; keep fewer values at once")
        return low.reg(SGPR, 2, first)

    def write(self) -> None:
        code = self.code
        for argument in (argument for block in code.flow.blocks for argument in block.args):
            if argument in code.values:
                self._place(argument, code.values[argument])
        replaced: list[Operation] = []
        for block in code.program.blocks:
            added: list[MachineStep] = []
            for step in block:
                if (op := code.ops.get(step)) is None:
                    added += [step] * (step is not code.entry)
                    continue
                for copy in added:
                    self.ssa.update(zip(copy.defs, self._carry_out(copy, op), strict=True))
                added = []
                if not self._write_step(step, op):
                    replaced.append(op)
        for op in reversed(replaced):
            Rewriter.erase_op(op)

    def _write_step(self, step: MachineStep, op: Operation) -> bool:
        """Returns whether the op stays."""
        if step.kind is StepKind.JUMP:
            _set_registers(op, self._carry_out(step, op))
        elif step in self.assignment.moves or isinstance(op, low.CopyOp | low.MoveOp):
            for value, made, old in zip(
                step.defs, self._carry_out(step, op), op.results, strict=True
            ):
                self.ssa[value] = made
                made.name_hint = made.name_hint or old.name_hint
            return False
        else:
            _set_registers(op, [self.ssa[value] for value in step.uses])
            results = [result for result in op.results if result in self.code.values]
            for result, value in zip(results, step.defs, strict=False):
                self._place(result, value)
        return True

    def _place(self, old: SSAValue, value: RegisterRange) -> None:
        source = low.register_type(old).source
        type = low.reg(value.file, value.size, self.assignment.locations[value], source)
        self.ssa[value] = Rewriter.replace_value_with_new_type(old, type)

    def _carry_out(self, step: MachineStep, before: Operation) -> list[SSAValue]:
        """Insert the moves of a copy, and give what it defines."""
        b = low.FunctionBuilder(self.code.function, InsertPoint.before(before), before.location)
        held = self._sources(b, step)
        self._move(b, step, held)
        parts: dict[RegisterRange, list[SSAValue]] = {value: [] for value in step.defs}
        for piece in step.transfers():
            target, _, source, start, size = piece
            if pairs := displaced(piece, self.assignment.locations):
                parts[target] += (held[register] for register in pairs)
            else:
                parts[target].append(_part(b, self.ssa[source], start, size))
        return [_whole(b, each) for each in parts.values()]

    def _sources(self, b: low.FunctionBuilder, step: MachineStep) -> dict[Register, SSAValue]:
        """A value for each single register that the moves of a copy start from."""
        held: dict[Register, SSAValue] = {}
        for piece in step.transfers():
            registers = displaced(piece, self.assignment.locations).values()
            for unit, register in enumerate(registers, piece.source_start):
                if register not in held:
                    held[register] = _part(b, self.ssa[piece.source], unit, 1)
                    if piece.source.units[unit] in self.half_units:
                        self.half_values.add(held[register])
        return held

    def _move(
        self, b: low.FunctionBuilder, step: MachineStep, held: dict[Register, SSAValue]
    ) -> None:
        saved = None
        if step in self.unmasked:
            saved = b.value("amdgpu.s_mov_b64_exec_read", result_type=self.unmasked[step])
            b.op("amdgpu.s_mov_b64_exec.full")
        for target, source in self.assignment.moves.get(step, ()):
            is_half = held[source] in self.half_values
            key = _HALF_MOVE if is_half else _MOVES[target[0], source[0]]
            held[target] = b.value(key, held[source], result_type=low.reg(target[0], 1, target[1]))
            if is_half:
                self.half_values.add(held[target])
        if saved is not None:
            b.op("amdgpu.s_mov_b64_exec", saved)


def _half_written_units(code: Description) -> set[int]:
    """Those whose high 16 bits may be undefined, so that no instruction may read them whole."""
    halves: set[int] = set()
    passing = [step for step in code.program.steps() if step.kind is not StepKind.INSTRUCTION]
    kept: list[tuple[int, int]] = []  # Units, each with the one whose high half it keeps.
    for step, row in code.rows.items():
        for index, (value, spec) in enumerate(zip(step.defs, row.results.values(), strict=False)):
            if spec.part is Part.LOW16 and spec.tied is None:
                halves.update(value.units)
            elif spec.part is Part.LOW16:
                kept += zip(value.units, step.uses[step.ties[index]].units, strict=True)
    known = 0
    while known < len(halves):
        known = len(halves)
        halves.update(target for target, source in kept if source in halves)
        for step in passing:
            targets = (unit for value in step.defs for unit in value.units)
            halves.update(t for t, s in zip(targets, step.read_units(), strict=True) if s in halves)
    return halves


def _moves_lanes(moves: Sequence[Move]) -> bool:
    return any(move.target[0] != SGPR for move in moves)


def _set_registers(op: Operation, values: Sequence[SSAValue]) -> None:
    """Replace the operands that are registers."""
    indices = (k for k, operand in enumerate(op.operands) if isinstance(operand.type, low.RegType))
    for index, value in zip(list(indices), values, strict=True):
        if op.operands[index] is not value:
            op.operands[index] = value


def _placed(b: low.FunctionBuilder, op: Operation, first: int) -> SSAValue:
    result = b.insert(op).results[0]
    return Rewriter.replace_value_with_new_type(result, low.register_type(result).placed(first))


def _part(b: low.FunctionBuilder, value: SSAValue, start: int, size: int) -> SSAValue:
    type = low.register_type(value)
    if size == type.count:
        return value
    return _placed(b, low.SliceOp(value, start, size), (type.first or 0) + start)


def _whole(b: low.FunctionBuilder, parts: Sequence[SSAValue]) -> SSAValue:
    if len(parts) == 1:
        return parts[0]
    return _placed(b, low.ConcatOp(parts), low.register_type(parts[0]).first or 0)
