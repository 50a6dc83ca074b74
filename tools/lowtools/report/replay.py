"""When the ops of some loops would run, if their descriptors' costs were exact.

Each role issues its steady loop in order. Work starts once the wave, its unit and its edges allow.
A counted wait holds the wave until enough of its queue has finished, and a ring's op until the
other side has done its part. So the result follows the text, edited or not, and shows stalls that
the scheduler, which ran before there were waits, could not know of. One wave stands for its role,
so a barrier takes no time.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from lowdialect.sched.summary import Dependence, LoopSummary, RoleSummary, StepSummary, Summary

_OTHER_SIDE = {"await": "commit", "acquire": "release"}
_SETTLING = 24
_MEASURED = 24
"""Iterations. A pattern that repeats with a ring's slots most likely divides 24."""


class Track(NamedTuple):
    """A loop, and the role that runs it."""

    role: RoleSummary
    loop: LoopSummary


@dataclass(eq=False)
class TimelineEvent:
    """One step in one iteration. Work ends with its result, and a wait when it lets go."""

    step: StepSummary
    iteration: int
    start: int
    end: int
    causes: list[Cause]
    copy: int | None = None
    """Which of its unit's copies work holds, if the unit has a capacity above 1."""


class Cause(NamedTuple):
    """An event that another had to wait for."""

    event: TimelineEvent
    kind: str
    """That of an edge, or `wait`."""
    ready: int
    """The cycle from which it no longer holds anything back."""


def loop_groups(summary: Summary) -> list[list[Track]]:
    """The loops that are worth a picture. Main loops that share a ring run together."""
    groups: list[list[Track]] = []
    for track in (Track(role, loop) for role in summary.roles for loop in role.loops[:1]):
        joined = [g for g in groups if any(_rings(track) & _rings(other) for other in g)]
        groups = [group for group in groups if group not in joined]
        groups.append([*(other for group in joined for other in group), track])
    groups += [[Track(role, loop)] for role in summary.roles for loop in role.loops[1:]]
    scheduled = [group for group in groups if any(track.loop.outcome for track in group)]
    return scheduled or groups


def _rings(track: Track) -> set[str]:
    sides = (*_OTHER_SIDE, *_OTHER_SIDE.values())
    return {step.on for step in track.loop.steps if step.act in sides}


def replay(summary: Summary, tracks: Sequence[Track], iterations: int) -> list[list[TimelineEvent]]:
    """Each track's events, in the order of issue. A deadlock cuts them short."""
    rings = _Rings(summary, tracks)
    waves = [_RoleReplay(track.loop, rings, dict(summary.units)) for track in tracks]
    runs = [wave.run(iterations if wave.loop.repeats else 1) for wave in waves]
    while sum(next(run, False) for run in runs):
        pass
    return [wave.events for wave in waves]


def steady_interval(summary: Summary, tracks: Sequence[Track]) -> float | None:
    """The cycles from one iteration to the next, once the loops have settled."""
    stages = min(max(stage_count(track.loop) for track in tracks), _SETTLING)
    events = replay(summary, tracks, _SETTLING + _MEASURED + stages + 1)[-1]
    starts = {event.iteration: event.start for event in events if event.step.act == "work"}
    if not {_SETTLING, _SETTLING + _MEASURED} <= starts.keys():
        return None
    return (starts[_SETTLING + _MEASURED] - starts[_SETTLING]) / _MEASURED


def stage_count(loop: LoopSummary) -> int:
    """How many iterations the loop works on at once."""
    return max([0, *(step.stage for step in loop.steps)]) + 1


def _stages(steps: Sequence[StepSummary]) -> list[int]:
    """A derived wait has no stage. It runs with the op that it is for, or else with the next."""
    stages = []
    for index, step in enumerate(steps):
        staged = [other for other in (*steps[index:], *steps[:index]) if other.stage >= 0]
        served = [other for other in staged if f"-> {other.name.split(' @')[0]} (" in step.detail]
        chosen = [step] if step.stage >= 0 else served or staged
        stages.append(chosen[0].stage if chosen else 0)
    return stages


class _Rings:
    """What each side has done so far. The n-th await of a role follows the n-th commit."""

    def __init__(self, summary: Summary, tracks: Sequence[Track]) -> None:
        self._slots = {ring.name: ring.slots for ring in summary.rings}
        self._done: defaultdict[tuple[str, str], dict[int, list[TimelineEvent]]] = defaultdict(dict)
        for track in tracks:
            for step in track.loop.steps:
                self._done[step.on, step.act][id(track.loop)] = []

    def record(self, loop: LoopSummary, event: TimelineEvent) -> None:
        self._done[event.step.on, event.step.act][id(loop)].append(event)

    def causes(self, loop: LoopSummary, step: StepSummary) -> list[Cause] | None:
        """What an await or an acquire waits for; None while that is still to be issued."""
        position = len(self._done[step.on, step.act][id(loop)])
        position -= self._slots.get(step.on, 1) * (step.act == "acquire")
        parties = self._done[step.on, _OTHER_SIDE[step.act]].values() if position >= 0 else ()
        if any(len(events) <= position for events in parties):
            return None
        signals = [events[position] for events in parties]
        # A commit does not block, but its slot is full only once the writes land.
        writes = [c.event for signal in signals for c in signal.causes if step.act == "await"]
        last = max([*signals, *writes], key=lambda event: event.end, default=None)
        return [Cause(last, "wait", last.end)] if last else []


class _RoleReplay:
    """One role issuing its loop, with the state of its functional units and queues."""

    def __init__(self, loop: LoopSummary, rings: _Rings, capacities: Mapping[str, int]) -> None:
        self.loop = loop
        self._capacities = capacities
        self._rings = rings
        self.events: list[TimelineEvent] = []
        self._clock = 0
        self._unit_free: defaultdict[str, list[int]] = defaultdict(lambda: [0])
        """For each unit, when each copy that has been used comes free."""
        self._queues: defaultdict[str, list[tuple[TimelineEvent, int]]] = defaultdict(list)
        self._issued: dict[tuple[int, int], TimelineEvent] = {}
        self._edges_into: defaultdict[int, list[Dependence]] = defaultdict(list)
        for edge in loop.edges:
            self._edges_into[edge.consumer].append(edge)

    def run(self, iterations: int) -> Iterator[bool]:
        """Yields True after each step, and False while it is blocked on a ring."""
        stages = enumerate(_stages(self.loop.steps))
        passes = ((i + stage, index, i) for index, stage in stages for i in range(iterations))
        for _, index, iteration in sorted(passes):
            step = self.loop.steps[index]
            while (awaited := self._awaited(step)) is None:
                yield False
            event = self._issue(step, iteration, [*awaited, *self._edges(index, iteration)])
            self._issued[index, iteration] = event
            self._rings.record(self.loop, event)
            self.events.append(event)
            yield True

    def _awaited(self, step: StepSummary) -> list[Cause] | None:
        if step.act in _OTHER_SIDE:
            return self._rings.causes(self.loop, step)
        if step.act != "wait":
            return []
        queue = self._queues[step.on]
        finished = []
        while queue and sum(increments for _, increments in queue) > step.pending:
            finished.append(queue.pop(0)[0])
        last = max(finished, key=lambda event: event.end, default=None)
        return [Cause(last, "wait", last.end)] if last else []

    def _edges(self, index: int, iteration: int) -> Iterator[Cause]:
        for edge in self._edges_into[index]:
            if producer := self._issued.get((edge.producer, iteration - edge.distance)):
                ready = (
                    producer.start + edge.latency if producer.step.act == "work" else producer.end
                )
                yield Cause(producer, edge.kind, ready)

    def _issue(self, step: StepSummary, iteration: int, causes: list[Cause]) -> TimelineEvent:
        arrival = self._clock
        self._clock = max([arrival, *(cause.ready for cause in causes)])
        if step.act != "work":
            return TimelineEvent(step, iteration, arrival, self._clock, causes)
        capacity = self._capacities.get(step.on, 1)
        free = self._unit_free[step.on]
        if min(free) > self._clock and len(free) < capacity:
            free.append(0)
        copy = free.index(min(free))
        start = max(self._clock, free[copy])
        self._clock = start + step.issue
        free[copy] = start + step.occupancy
        event = TimelineEvent(step, iteration, start, start + step.latency, causes)
        event.copy = copy if capacity > 1 else None
        for queue, increments in step.ticks:
            self._queues[queue].append((event, increments))
        return event
