"""Checks an allocation by following which values each register holds.

It shares nothing with the allocator but the description of a program, and knows no liveness. The
program runs on names in place of numbers: a definition puts its name in its registers, a move
carries names along, and a use must find its name where it looks. Where paths meet, a register keeps
the names that all of them agree on. Names are only ever lost that way, so the first complaint is
final, and no name outlives a trip round a loop: the path that enters the loop does not have it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from lowdialect.algorithms.backend.program import (
    Assignment,
    MachineFunction,
    MachineStep,
    Register,
    RegisterFileSpec,
    RegisterRange,
    StepKind,
)

Holdings = dict[Register, frozenset[int]]
_NOTHING: frozenset[int] = frozenset()


@dataclass
class Misplaced(Exception):
    """A value is not in the registers where a step needs it."""

    step: MachineStep
    value: RegisterRange
    problem: str
    """Completes a sentence that starts with the value."""


def check_allocation(
    program: MachineFunction, files: Mapping[str, RegisterFileSpec], assignment: Assignment
) -> None:
    machine = _Machine(assignment)
    for step in program.steps():
        _check_constraints(step, files, machine.homes)
        machine.name_results(step)

    entries: dict[int, Holdings] = {0: {}}
    waiting = {0}
    while waiting:
        waiting.remove(block := min(waiting))
        held = dict(entries[block])
        for step in program.blocks[block]:
            machine.run(step, held)
        for target in program.successors[block]:
            known = entries.get(target, held)
            agreed = {at: names & held.get(at, _NOTHING) for at, names in known.items()}
            if agreed != entries.get(target):
                entries[target] = agreed
                waiting.add(target)


class _Machine:
    """An abstract machine whose registers hold the names of values."""

    def __init__(self, assignment: Assignment) -> None:
        self.moves = assignment.moves
        self.homes = {
            value: [(value.file, start + k) for k in range(value.size)]
            for value, start in assignment.locations.items()
        }
        self.names: dict[RegisterRange, Sequence[int]] = {
            value: value.units for value in self.homes
        }

    def name_results(self, step: MachineStep) -> None:
        """The result of a copy is its source under another name, so it keeps the source's."""
        if step.kind is StepKind.COPY:
            names = [name for value in step.uses for name in self.names[value]][step.offset :]
            for value in step.defs:
                self.names[value] = names[: value.size]
                names = names[value.size :]

    def run(self, step: MachineStep, held: Holdings) -> None:
        reads = self._units(step.uses)[step.offset :]
        writes = self._units(step.defs)
        if step.kind is not StepKind.INSTRUCTION:
            for target, source in self.moves.get(step, ()):
                held[target] = held.get(source, _NOTHING)
            reads = [(*read[:2], write[2]) for read, write in zip(reads, writes, strict=False)]
        for value, name, register in reads:
            if name not in held.get(register, _NOTHING):
                where = f"{register[0]} {register[1]}"
                raise Misplaced(step, value, f"is wanted in {where}, which may not hold it")
        for _, name, register in writes:
            kept = _NOTHING if step.kind is StepKind.INSTRUCTION else held[register]
            held[register] = kept | {name}

    def _units(self, values: Sequence[RegisterRange]) -> list[tuple[RegisterRange, int, Register]]:
        return [
            (value, name, register)
            for value in values
            for name, register in zip(self.names[value], self.homes[value], strict=True)
        ]


def _check_constraints(
    step: MachineStep,
    files: Mapping[str, RegisterFileSpec],
    homes: Mapping[RegisterRange, list[Register]],
) -> None:
    written: set[Register] = set()
    for index, value in enumerate(step.defs):
        file = files[value.file]
        first = homes[value][0][1]
        if not 0 <= first <= file.capacity - value.size:
            raise Misplaced(step, value, f"lies outside the {file.capacity} of {file.name}")
        if first % file.alignment(value.size):
            raise Misplaced(step, value, f"is not aligned to {file.alignment(value.size)}")
        if value.pinned not in (None, first):
            raise Misplaced(step, value, f"is at {first}, but arrives at {value.pinned}")
        if index in step.ties and homes[value] != homes[step.uses[step.ties[index]]]:
            raise Misplaced(step, value, "is not in the registers of the operand it is tied to")
        if not written.isdisjoint(homes[value]):
            raise Misplaced(step, value, "overlaps another result")
        written.update(homes[value])
    if step.early_clobber:
        for index, value in enumerate(step.uses):
            if index not in step.ties.values() and not written.isdisjoint(homes[value]):
                raise Misplaced(step, value, "overlaps a result that is written before it is read")
