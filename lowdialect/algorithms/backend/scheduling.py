"""List scheduling of instructions within a register budget.

Scheduling barriers cut each block into regions. Each region first gets a *base order* that uses few
registers and obeys the hints. The worst of these sets the budget: as many registers as cost no
occupancy. If occupancy rises when loads wait until they are needed, that *lean* order is the base.

Then a clock runs, and whichever step can start soonest goes next, if the budget has room for it.
While a multiply holds its unit, that is a load or scalar work, which so fills the gaps.
"""

from __future__ import annotations

from bisect import insort
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from lowdialect.algorithms.backend.dependences import (
    Lineage,
    SchedulingBarrier,
    StepFacts,
    find_dependences,
    on_demand,
)
from lowdialect.algorithms.backend.liveness import live_outs
from lowdialect.algorithms.backend.pressure import Demand, Room, without_slices
from lowdialect.algorithms.backend.program import (
    MachineFunction,
    MachineStep,
    RegisterRange,
    StepKind,
)
from lowdialect.algorithms.flow import predecessors

_WINDOW = 24
"""How many ready steps compete; the rest wait their turn."""


@dataclass(frozen=True)
class Bank:
    """Register files that share a budget."""

    files: Collection[str]
    capacity: int
    affordable: Callable[[int], int]
    """Given the registers that a program needs anyway, how many it may use at no further cost."""
    headroom: int
    """The most that hiding latency may add at any point."""


class _Order(NamedTuple):
    """An order of a region's steps, and the registers that it needs."""

    indices: list[int]
    peaks: list[int]
    """The most that are live at once, for each bank."""


class _Ready(NamedTuple):
    """A step whose predecessors have all gone."""

    position: int
    """In the base order."""
    arrival: int
    """When its operands are there."""


def schedule(
    program: MachineFunction,
    facts: Mapping[MachineStep, StepFacts],
    banks: Sequence[Bank],
    issue: int,
) -> list[list[MachineStep]]:
    """Each block in a better order, without its hints. An instruction issues in `issue` cycles."""
    lineage = Lineage(program)
    pieces = [_pieces(block, facts) for block in program.blocks]
    demands = _demands(program, [[steps for steps, _ in block] for block in pieces], banks)
    blocks = [
        [_Region(steps, facts, lineage, banks, next(demands), hints) for steps, hints in block]
        for block in pieces
    ]
    regions = [region for block in blocks for region in block]
    limits = [_limit(regions, number, bank) for number, bank in enumerate(banks)]
    clock = _Clock(issue, _carried_latencies(program, facts, lineage))
    return [[step for each in block for step in each.run(clock, limits)] for block in blocks]


def _limit(regions: Sequence[_Region], number: int, bank: Bank) -> int:
    """What the bank affords once the most demanding regions are lean, if that gains anything."""
    usual = bank.affordable(max(each.base.peaks[number] for each in regions))
    needed = 0
    for region in sorted(regions, key=lambda each: -each.base.peaks[number]):
        if region.base.peaks[number] > needed:
            needed = max(needed, region.lean.peaks[number])
    if (limit := bank.affordable(needed)) < usual:
        for region in (each for each in regions if each.base.peaks[number] > limit):
            region.base = region.lean
    return limit


Hints = list[tuple[int, int]]


def _pieces(
    block: Sequence[MachineStep], facts: Mapping[MachineStep, StepFacts]
) -> list[tuple[list[MachineStep], Hints]]:
    """The steps and the hints of each region. A barrier is a region of its own."""
    pieces: list[tuple[list[MachineStep], Hints]] = []
    for segment in _split(block, lambda step: facts[step].barrier is SchedulingBarrier.HARD):
        if hints := [hint for step in segment if (hint := facts[step].hint)]:
            pieces.append(([step for step in segment if not facts[step].hint], hints))
        else:
            pieces += (
                (run, [])
                for run in _split(segment, lambda s: facts[s].barrier is SchedulingBarrier.SOFT)
            )
    return pieces


def _demands(
    program: MachineFunction,
    blocks: Sequence[Sequence[Sequence[MachineStep]]],
    banks: Sequence[Bank],
) -> Iterator[list[Demand]]:
    """For each region of each block in turn, what it asks of each bank."""
    coarse = without_slices(program)
    restated = replace(program, blocks=[[coarse[s] for s in block] for block in program.blocks])
    units = [{u for v in program.values if v.file in bank.files for u in v.units} for bank in banks]
    for regions, live in zip(blocks, live_outs(restated), strict=True):
        found = []
        for region in reversed(regions):
            steps = [coarse[step] for step in region]
            found.append([Demand(steps, live, mine) for mine in units])
            for step in reversed(steps):
                live.difference_update(*(value.units for value in step.defs))
                live.update(step.read_units())
        yield from reversed(found)


def _split(
    steps: Sequence[MachineStep], is_barrier: Callable[[MachineStep], bool]
) -> Iterator[list[MachineStep]]:
    cuts = {cut for k, step in enumerate(steps) if is_barrier(step) for cut in (k, k + 1)}
    return (list(steps[a:b]) for a, b in pairwise(sorted({0, *cuts, len(steps)})))


def _carried_latencies(
    program: MachineFunction, facts: Mapping[MachineStep, StepFacts], lineage: Lineage
) -> dict[RegisterRange, int]:
    """For each block argument that a load of the trip before fills, that load's latency."""
    loads = (step for step in program.steps() if facts[step].asynchronous)
    results = ((value, facts[step].latency) for step in loads for value in step.defs)
    return {lineage.replaces[v]: latency for v, latency in results if v in lineage.replaces}


class _Clock:
    """An estimate of time. It runs on from region to region, as loads in flight do."""

    def __init__(self, issue: int, carried: Mapping[RegisterRange, int]) -> None:
        self.issue = issue
        self.carried = carried
        self.now = 0
        self.free: dict[Hashable, int] = defaultdict(int)
        self.arrivals: dict[RegisterRange, int] = {}

    def operands_arrive(self, step: MachineStep) -> int:
        return max([self.arrivals.get(value, 0) for value in step.uses], default=0)

    def run(self, step: MachineStep, facts: StepFacts) -> None:
        arrival = self.operands_arrive(step)
        if step.kind is StepKind.JUMP:
            self.arrivals.update((v, self.now + self.carried.get(v, 0)) for v in step.defs)
            return
        if facts.unit is not None:
            start = max(self.now, arrival, self.free[facts.unit])
            self.now = start + self.issue
            self.free[facts.unit] = start + facts.occupancy
            arrival = start + facts.latency
        self.arrivals.update(dict.fromkeys(step.defs, arrival))


def _leaner(first: _Order, second: _Order) -> _Order:
    return second if second.peaks < first.peaks else first


class _Region:
    """The steps between two scheduling barriers, with their dependences and their base order."""

    def __init__(
        self,
        steps: Sequence[MachineStep],
        facts: Mapping[MachineStep, StepFacts],
        lineage: Lineage,
        banks: Sequence[Bank],
        demands: Sequence[Demand],
        hints: Hints,
    ) -> None:
        self.steps = steps
        self.banks = banks
        self.demands = demands
        self.facts = [facts[step] for step in steps]
        self.before = find_dependences(steps, self.facts, lineage)
        self.is_hinted = False
        self.base = self._choose_base(hints)

    def _choose_base(self, hints: Hints) -> _Order:
        """The order that was asked for if it fits; else one in which loads wait until needed."""
        if hints:
            hinted = self._hinted(hints)
            order = self._following(hinted)
            if self._fits(order):
                for earlier, later in pairwise(filter(set(hinted).__contains__, order.indices)):
                    self.before[later].add(earlier)
                self.is_hinted = True
                return order
        real = [k for k, step in enumerate(self.steps) if step.kind is not StepKind.COPY]
        best = _leaner(self._following(real), self._following(self._heavy))
        return best if self._fits(best) else self._leaner_than(best)

    @property
    def _heavy(self) -> list[int]:
        """The steps that are asynchronous, or of a class that hints know."""
        return [k for k, f in enumerate(self.facts) if f.asynchronous or f.group is not None]

    def _leaner_than(self, option: _Order) -> _Order:
        sinks = [k for k in self._heavy if not (self.facts[k].asynchronous and self.steps[k].defs)]
        return _leaner(option, self._following(sinks))

    @cached_property
    def lean(self) -> _Order:
        """The order in which loads wait until they are needed."""
        return self.base if self.is_hinted else self._leaner_than(self.base)

    def _hinted(self, hints: Hints) -> list[int]:
        """Each hint takes the next instructions of its class, as far as there are any."""
        members: dict[int | None, deque[int]] = defaultdict(deque)
        for index, fact in enumerate(self.facts):
            members[fact.group].append(index)
        taken: list[int] = []
        for group, count in hints:
            taken += [members[group].popleft() for _ in range(min(count, len(members[group])))]
        return taken

    def _following(self, leaders: Sequence[int]) -> _Order:
        indices = on_demand(leaders, self.before)
        peaks = [max(demand.profile(indices), default=0) for demand in self.demands]
        return _Order(indices, peaks)

    def _fits(self, order: _Order) -> bool:
        pairs = zip(order.peaks, self.banks, strict=True)
        return all(peak <= bank.capacity for peak, bank in pairs)

    def run(self, clock: _Clock, limits: Sequence[int]) -> list[MachineStep]:
        order = list(self._list_schedule(clock, limits))
        # A copy that needs moves would wait for its source, so it goes as late as it can.
        real = (index for index in order if self.steps[index].kind is not StepKind.COPY)
        return [self.steps[index] for index in on_demand(real, self.before)]

    def _list_schedule(self, clock: _Clock, limits: Sequence[int]) -> Iterator[int]:
        base = self.base.indices
        facts = self.facts
        rooms = [
            Room(demand, base, limit, bank.headroom)
            for demand, limit, bank in zip(self.demands, limits, self.banks, strict=True)
        ]
        after = predecessors([list(earlier) for earlier in self.before])
        heights = self._heights(after)
        position = {index: at for at, index in enumerate(base)}
        blockers = [len(earlier) for earlier in self.before]
        ready: list[_Ready] = []

        def release(index: int) -> None:
            is_free = facts[index].unit is None
            arrival = 0 if is_free else clock.operands_arrive(self.steps[index])
            insort(ready, _Ready(position[index], arrival))

        def urgency(entry: _Ready) -> tuple[int, bool, int]:
            index = base[entry.position]
            unit = facts[index].unit
            start = max(clock.now, entry.arrival, clock.free[unit])
            return start, unit is not None, -heights[index]

        for index in base:
            if not blockers[index]:
                release(index)
        while ready:
            front = ready[0].position
            ranked = sorted(ready[:_WINDOW], key=urgency)
            entry = next(e for e in ranked if all(room.allows(front, e.position) for room in rooms))
            ready.remove(entry)
            for room in rooms:
                room.take(front, entry.position)
            index = base[entry.position]
            yield index
            clock.run(self.steps[index], facts[index])
            for later in after[index]:
                blockers[later] -= 1
                if not blockers[later]:
                    release(later)

    def _heights(self, after: Sequence[Sequence[int]]) -> list[int]:
        """For each step, the cycles from its start to the end of all that depends on it."""
        heights = [0] * len(self.steps)
        for index in reversed(self.base.indices):
            fact = self.facts[index]
            made = set(self.steps[index].defs)
            heights[index] = fact.latency
            for later in after[index]:
                delay = fact.occupancy if made.isdisjoint(self.steps[later].uses) else fact.latency
                heights[index] = max(heights[index], delay + heights[later])
        return heights
