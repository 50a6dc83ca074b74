"""A function as the scheduler and the allocator see it: steps that use and define values.

It is SSA, but for block arguments: the jump at the end of each predecessor defines them, as a copy.
So slices, concats, copies and jumps are all one thing, a step that moves units without changing
them, and which costs nothing if both ends land in the same registers.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple


@dataclass(frozen=True)
class RegisterFileSpec:
    """A register file, as the allocator sees it: its size and its alignment rule."""

    name: str
    capacity: int
    alignment: Callable[[int], int] = lambda size: 1
    """The power of two that divides the first register of a range of `size`."""


Register = tuple[str, int]
"""A file's name and a number in it."""


@dataclass(eq=False, slots=True)
class RegisterRange:
    """A virtual register: a value that needs one or more consecutive registers."""

    file: str
    units: range
    """A number for each of its registers, unique in the program."""
    pinned: int | None = None
    """The first register, where there is no choice."""

    @property
    def size(self) -> int:
        return len(self.units)


class StepKind(Enum):
    """Whether a step computes, or only moves registers."""

    INSTRUCTION = auto()
    COPY = auto()
    """Its definitions, laid end to end, are its uses laid end to end, from `offset` on."""
    JUMP = auto()
    """A copy into the arguments of the next block."""


class Transfer(NamedTuple):
    """A piece of a copy: `size` units, from `source_start` of one value to `start` of another."""

    target: RegisterRange
    start: int
    source: RegisterRange
    source_start: int
    size: int


@dataclass(eq=False, slots=True)
class MachineStep:
    """An instruction, a copy or a jump, with the register ranges that it defines and uses."""

    defs: list[RegisterRange]
    uses: list[RegisterRange]
    kind: StepKind = StepKind.INSTRUCTION
    offset: int = 0
    ties: Mapping[int, int] = field(default_factory=dict)
    """Index of a definition -> index of the use whose registers it takes over."""
    early_clobber: bool = False
    """No definition shares a register with a use that it is not tied to."""
    spares: Sequence[RegisterRange] = ()
    """Earlier values whose registers the step must not overwrite, though it does not read them."""
    detached: bool = False
    """A copy that is not to be coalesced."""

    def transfers(self) -> Iterator[Transfer]:
        sources = iter(self.uses)
        source = None
        taken = self.offset
        for target in self.defs:
            start = 0
            while start < target.size:
                if source is None or taken == source.size:
                    taken = self.offset if source is None else 0
                    source = next(sources)
                size = min(target.size - start, source.size - taken)
                yield Transfer(target, start, source, taken, size)
                start += size
                taken += size

    def read_units(self) -> Sequence[int]:
        units = [unit for value in self.uses for unit in value.units]
        if self.kind is StepKind.INSTRUCTION:
            return units
        return units[self.offset : self.offset + sum(value.size for value in self.defs)]


@dataclass
class MachineFunction:
    """Basic blocks of steps, and the jumps between them."""

    blocks: list[list[MachineStep]] = field(default_factory=list)
    """In reverse post-order. None is empty."""
    successors: list[list[int]] = field(default_factory=list)
    values: list[RegisterRange] = field(default_factory=list)

    @property
    def unit_count(self) -> int:
        return self.values[-1].units.stop if self.values else 0

    def new_value(self, file: str, size: int = 1, pinned: int | None = None) -> RegisterRange:
        start = self.unit_count
        self.values.append(RegisterRange(file, range(start, start + size), pinned))
        return self.values[-1]

    def steps(self) -> Iterator[MachineStep]:
        for block in self.blocks:
            yield from block

    def copy_operand(self, step: MachineStep, index: int, file: str) -> MachineStep:
        """Make `step` use a fresh copy of an operand. Returns the copy, to be put before it."""
        original = step.uses[index]
        step.uses[index] = self.new_value(file, original.size)
        return MachineStep([step.uses[index]], [original], StepKind.COPY)

    def copy_result(self, step: MachineStep, index: int, file: str) -> MachineStep:
        """Make `step` define a fresh value. Returns the copy from it, to be put after it."""
        original = step.defs[index]
        step.defs[index] = self.new_value(file, original.size)
        return MachineStep([original], [step.defs[index]], StepKind.COPY)


class Move(NamedTuple):
    """A copy of one register to another."""

    target: Register
    source: Register


@dataclass(frozen=True)
class Assignment:
    """The outcome of allocation."""

    locations: Mapping[RegisterRange, int]
    """The first register of each value."""
    moves: Mapping[MachineStep, Sequence[Move]]
    """For each copy whose ends lie apart, the moves that carry it out, in order."""
