"""Register coalescing: groups values into bundles that are allocated as one.

A bundle is a row of *columns*, each of which will become one register. A tie forces two values
into the same columns. A copy only asks for it, and gets it unless some column would then hold two
different contents at once. So a slice can lie inside a range that is still live, since both have
the same bits; but not once a tied instruction overwrites that range.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from lowdialect.algorithms.backend.lifetime import Lifetime
from lowdialect.algorithms.backend.program import (
    MachineFunction,
    RegisterFileSpec,
    RegisterRange,
    StepKind,
    Transfer,
)
from lowdialect.algorithms.flow import loops


class Column:
    """One register of a bundle: when it is live, and with which contents."""

    __slots__ = ("busy", "by_content")

    def __init__(self, lifetime: Lifetime, content: int) -> None:
        self.busy = Lifetime(lifetime)
        self.by_content = {(content, page): bits for page, bits in lifetime.items()}

    def clashes(self, other: Column) -> bool:
        if both := self.busy.shared_with(other.busy):
            for key in self.by_content.keys() & other.by_content.keys():
                if (page := key[1]) in both:
                    both[page] &= ~(self.by_content[key] & other.by_content[key])
        return any(both.values())

    def absorb(self, other: Column) -> None:
        self.busy.absorb(other.busy)
        for key, bits in other.by_content.items():
            self.by_content[key] = self.by_content.get(key, 0) | bits


@dataclass(eq=False, slots=True)
class Bundle:
    """Values that are allocated together, at fixed distances from each other."""

    file: str
    columns: list[Column]
    members: dict[RegisterRange, int]
    """The column at which each value starts."""
    alignment: int
    pinned: int | None


class Bundles:
    """All values of a program, coalesced."""

    def __init__(
        self,
        program: MachineFunction,
        files: Mapping[str, RegisterFileSpec],
        lifetimes: Sequence[Lifetime],
        contents: Sequence[int],
    ) -> None:
        self.of: dict[RegisterRange, Bundle] = {}
        for value in program.values:
            columns = [Column(lifetimes[u], contents[u]) for u in value.units]
            alignment = files[value.file].alignment(value.size)
            self.of[value] = Bundle(value.file, columns, {value: 0}, alignment, value.pinned)
        for step in program.steps():
            for result, operand in step.ties.items():
                tied = step.defs[result]
                joined = self._join(Transfer(tied, 0, step.uses[operand], 0, tied.size))
                assert joined, "a tied operand outlives its instruction"
        self.unmet = [copy for copy in _copies_by_cost(program) if not self._join(copy)]
        """The pieces of copies that need moves, unless placement happens to line them up."""

    def __iter__(self) -> Iterator[Bundle]:
        return iter(dict.fromkeys(self.of.values()))

    def distance(self, copy: Transfer) -> int:
        """How far the target's bundle should start above the source's."""
        source = self.of[copy.source].members[copy.source] + copy.source_start
        return source - self.of[copy.target].members[copy.target] - copy.start

    def _join(self, copy: Transfer) -> bool:
        host = self.of[copy.source]
        guest = self.of[copy.target]
        shift = self.distance(copy)
        if host is guest:
            return shift == 0
        if (len(host.columns), len(host.members)) < (len(guest.columns), len(guest.members)):
            host, guest, shift = guest, host, -shift
        if not _fits_inside(host, guest, shift):
            return False
        for column, other in zip(host.columns[shift:], guest.columns, strict=False):
            column.absorb(other)
        host.alignment = max(host.alignment, guest.alignment)
        for value, start in guest.members.items():
            host.members[value] = start + shift
            self.of[value] = host
        return True


def _fits_inside(host: Bundle, guest: Bundle, shift: int) -> bool:
    """Bundles never widen: a chain of overlapping concats would soon be too wide to place."""
    return (
        host.pinned is None
        and guest.pinned is None
        and 0 <= shift <= len(host.columns) - len(guest.columns)
        and shift % guest.alignment == 0
        and not any(map(Column.clashes, host.columns[shift:], guest.columns))
    )


def _copies_by_cost(program: MachineFunction) -> list[Transfer]:
    """The pieces of all copies, those that would cost most as moves first."""
    bodies = loops(program.successors).values()
    weighed: list[tuple[tuple[int, int], Transfer]] = []
    for number, block in enumerate(program.blocks):
        loop_depth = sum(number in body for body in bodies)
        for step in block:
            if step.kind is not StepKind.INSTRUCTION and not step.detached:
                within = (t for t in step.transfers() if t.source.file == t.target.file)
                weighed += (((-loop_depth, -piece.size), piece) for piece in within)
    return [piece for _, piece in sorted(weighed, key=lambda entry: entry[0])]
