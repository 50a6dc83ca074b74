"""Register pressure: what a region needs in a given order, and how far a step may move up."""

from collections import Counter
from collections.abc import Sequence, Set

from lowdialect.algorithms.backend.program import (
    MachineFunction,
    MachineStep,
    RegisterRange,
    StepKind,
)

_PLENTY = 1 << 30
_REACH = 2048
"""The most steps that one may pass. It bounds the work of each decision."""


def without_slices(program: MachineFunction) -> dict[MachineStep, MachineStep]:
    """Each step as it bears on pressure, where a slice stands for the whole of its source.

    The dead half of a range is a gap that the next range of that size cannot use.
    """
    wholes: dict[RegisterRange, RegisterRange] = {}
    found = {}
    for step in program.steps():
        uses = [wholes.get(value, value) for value in step.uses]
        if step.kind is StepKind.COPY and len(uses) == 1 and step.defs[0].size < step.uses[0].size:
            wholes[step.defs[0]] = uses[0]
            found[step] = MachineStep([], uses)
        else:
            found[step] = MachineStep(step.defs, uses)
    return found


class Demand:
    """What the steps of a region ask of one bank, whose units are `bank`."""

    def __init__(self, steps: Sequence[MachineStep], live_after: Set[int], bank: set[int]) -> None:
        self.live_after = bank & live_after
        self.reads = [bank.intersection(step.read_units()) for step in steps]
        self.writes = [bank.intersection(u for v in step.defs for u in v.units) for step in steps]

    def profile(self, order: Sequence[int]) -> list[int]:
        """The registers that are taken at each step of `order`, before or after it."""
        live = set(self.live_after)
        counts = []
        for index in reversed(order):
            live |= self.writes[index]
            afterwards = len(live)
            live -= self.writes[index]
            live |= self.reads[index]
            counts.append(max(afterwards, len(live)))
        return counts[::-1]


class Room:
    """The registers to spare at each position of a base order, as steps are taken out of turn.

    A step that moves up keeps its results alive across the steps that it passes. It may do so
    only if there is room at each of them. So the base order can always be finished, and the result
    needs no more than `limit` registers or what the base order needed.
    """

    def __init__(self, demand: Demand, order: Sequence[int], limit: int, headroom: int) -> None:
        self.demand = demand
        self.order = order
        self.spare = [max(0, min(headroom, limit - taken)) for taken in demand.profile(order)]
        self.readers = Counter(unit for units in demand.reads for unit in units)
        self.readers.update(demand.live_after)

    def allows(self, front: int, position: int) -> bool:
        """Whether the step at `position` may go next; `front` is the first that has not gone."""
        if not 0 < position - front <= _REACH:
            return position == front
        return self._growth(position) <= min(self.spare[front:position])

    def take(self, front: int, position: int) -> None:
        if position > front and (growth := self._growth(position)):
            self.spare[front:position] = [spare - growth for spare in self.spare[front:position]]
        self.spare[position] = _PLENTY
        for unit in self.demand.reads[self.order[position]]:
            self.readers[unit] -= 1

    def _growth(self, position: int) -> int:
        index = self.order[position]
        freed = [unit for unit in self.demand.reads[index] if self.readers[unit] == 1]
        return len(self.demand.writes[index]) - len(freed)
