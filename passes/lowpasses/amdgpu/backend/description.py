"""A function of plain blocks, restated as a `MachineFunction` for the algorithms."""

from xdsl.ir import Operation, SSAValue

from lowdialect import low
from lowdialect.algorithms.backend.program import (
    MachineFunction,
    MachineStep,
    RegisterRange,
    StepKind,
)
from lowdialect.low.instructions import declared_ties
from lowdialect.low.names import spell_value
from lowdialect.targets.rows import Instruction
from lowpasses.amdgpu.backend.functions import BlockGraph, Function

COPIES = (low.SliceOp, low.ConcatOp, low.CopyOp, low.MoveOp, low.AssumeOp)


class Description:
    """A `low` function as a `MachineFunction`, with the maps from one to the other.

    Each op is one step, and one more at the very start defines the function's arguments.
    """

    def __init__(self, function: Function) -> None:
        self.function = function
        self.flow = BlockGraph(function)
        self.program = MachineFunction(successors=self.flow.successors)
        self.values: dict[SSAValue, RegisterRange] = {}
        self.ops: dict[MachineStep, Operation] = {}
        self.rows: dict[MachineStep, Instruction] = {}
        self._table = function.table.rows
        for block in self.flow.blocks:
            self._define(block.args)
        for block in self.flow.blocks:
            self.program.blocks.append([self._step(op) for op in block.ops])
        self.entry = MachineStep(
            [self.values[argument] for argument in self.flow.blocks[0].args], []
        )
        self.program.blocks[0].insert(0, self.entry)

    def _define(self, values: tuple[SSAValue, ...]) -> list[RegisterRange]:
        made = []
        for value in values:
            if isinstance(type := value.type, low.RegType):
                made.append(self.program.new_value(type.kind, type.count))
                self.values[value] = made[-1]
        return made

    def _step(self, op: Operation) -> MachineStep:
        uses = [self.values[value] for value in op.operands if value in self.values]
        step = MachineStep(self._define(tuple(op.results)), uses)
        self.ops[step] = op
        if isinstance(op, low.RowOp):
            row = self.rows[step] = self._table[op.key]
            step.early_clobber = any(result.early_clobber for result in row.results.values())
            if isinstance(op, low.InstructionOp) and step.defs:
                step.ties = declared_ties(row, len(uses)) | op.written_ties
        elif isinstance(op, COPIES):
            step.kind = StepKind.COPY
            step.offset = op.start if isinstance(op, low.SliceOp) else 0
            if isinstance(op, low.CopyOp | low.MoveOp) and not self.function.is_allocated:
                step.detached = step.early_clobber = op.is_detached
        elif isinstance(op, low.BranchOp):
            step.kind = StepKind.JUMP
            step.defs = [self.values[arg] for arg in op.destination.args if arg in self.values]
        return step

    def op_near(self, step: MachineStep) -> Operation:
        """The op of a step; for one that an algorithm added, that of the next."""
        steps = list(self.program.steps())
        return next(self.ops[later] for later in steps[steps.index(step) :] if later in self.ops)

    def name(self, value: RegisterRange) -> str:
        names = (spell_value(ssa) for ssa, plain in self.values.items() if plain is value)
        return next(names, "a value")
