"""A paused state, split into a finite *shape* and a vector of integers.

The shape holds all that decides what can happen next, and nothing that grows from trip to trip:
positions count from the newest, ages stop at the weakest wait, and times become "is it over?".
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from enum import IntEnum

from lowdialect.algorithms.checker.accesses import needs_fence, travels, view_of
from lowdialect.algorithms.checker.hull import Hull
from lowdialect.algorithms.checker.integers import Integers
from lowdialect.algorithms.checker.model import CheckedBuffer, Ring
from lowdialect.algorithms.checker.state import Memory, Phase, Record, State
from lowdialect.algorithms.checker.warpgroup import (
    Event,
    Knowledge,
    PhaseKey,
    Progress,
    WarpgroupState,
)


class _Status(IntEnum):
    """What a warp knows of an access."""

    UNFINISHED = 0
    UNFENCED = 1
    """It has finished, but needs a proxy fence."""
    OVER = 2


class Snapshot:
    """A state's `shape` and its `values`, by which the search compares it with earlier ones."""

    def __init__(self, state: State) -> None:
        """Drops from `state` what can no longer matter."""
        self._state = state
        self._anchors: dict[Ring | Memory, int] = {
            ring: min(phase.position for phase in phases)
            for (ring, full), phases in state.phases.items()
            if full
        }
        self._forget_variables()
        self._forget_records()
        self._messages = sorted(state.messages, key=lambda key: (id(key[0]), key[1], hash(key[2])))
        self._in_flight: list[Event] = []
        self._holders = list(self._knowledge())
        self.shape = self._shape()
        self.values = [
            *(value for warpgroup in state.warpgroups for value in warpgroup.values.values()),
            *(state.origins[space].shifted(anchor) for space, anchor in self._anchors.items()),
            *(state.messages[key] for key in self._messages),
        ]

    def restore(self, hull: Hull) -> None:
        """Give the state the values of `hull`, which must contain its own."""
        state = self._state
        values = iter(hull.values)
        for warpgroup in state.warpgroups:
            warpgroup.values = {variable: next(values) for variable in warpgroup.values}
        state.origins = {space: next(values).shifted(-at) for space, at in self._anchors.items()}
        state.messages = {key: next(values) for key in self._messages}
        state.integers = Integers(state.integers.is_exact, hull.facts, len(hull.pivots))

    def _forget_variables(self) -> None:
        for warpgroup in self._state.warpgroups:
            live = warpgroup.role.live[warpgroup.pc]
            warpgroup.values = {k: v for k, v in sorted(warpgroup.values.items()) if k in live}
            warpgroup.results = {
                variable: event
                for variable, event in sorted(warpgroup.results.items())
                if variable in live and warpgroup.progress.queues_holding(event)
            }

    def _forget_records(self) -> None:
        state = self._state
        kept: dict[Memory, tuple[Record, ...]] = {}
        for memory in sorted(state.records, key=lambda each: (each.buffer.name, each.owner)):
            buffer = memory.buffer
            records: Sequence[Record] = state.records[memory]
            if buffer.ring is None:
                records = self._unsettled(memory, records)
            located = [record for record in records if record.position is not None]
            if buffer.ring is None and buffer.reach and located:
                newest = max(reversed(located), key=lambda record: record.writes)
                anchor = self._anchors[memory] = newest.position or 0
                records = [_within(record, anchor, buffer.reach) for record in records]
            if records:
                kept[memory] = _newest_of_each_kind(records)
        state.records = kept

    def _unsettled(self, memory: Memory, records: Sequence[Record]) -> list[Record]:
        """Of the records that everyone knows to be over, only a slot's content is kept."""
        buffer = memory.buffer
        users = buffer.rivals if memory.owner is None else (memory.owner,)
        kept = []
        for record in records:
            views = (view_of(self._state.warpgroups[i], record.event, buffer) for i in users)
            statuses = (_status(view, record, buffer) for view in views)
            if not (record.is_settled or all(status is _Status.OVER for status in statuses)):
                kept.append(record)
            elif record.writes and record.position is not None and buffer.scope != "wave":
                kept.append(record._replace(is_settled=True))
        return kept

    def _knowledge(self) -> Iterator[Knowledge]:
        for warpgroup in self._state.warpgroups:
            yield warpgroup.knowledge
            yield from (arrival.knowledge for lag in warpgroup.lag for arrival in lag.arrivals)
        for ring, full in self._state.phases:
            yield from (phase.knowledge for phase in self._phases(ring, full))

    def _phases(self, ring: Ring, full: bool) -> tuple[Phase, ...]:
        phases = self._state.phases[ring, full]
        first = self._anchors[ring] % ring.slots
        return phases[first:] + phases[:first]

    def _shape(self) -> Hashable:
        state = self._state
        warpgroups = tuple(map(self._warpgroup, state.warpgroups))
        rings = tuple(self._ring(ring, full) for ring, full in state.phases)
        records = tuple(
            (memory, *(self._record(memory, record) for record in records))
            for memory, records in state.records.items()
        )
        messages = tuple((ring, at - self._anchors[ring], key) for ring, at, key in self._messages)
        # A scoreboard finishes an op and all older ones, so their order matters beyond their ages.
        ops = [(event.warpgroup, event.time) for event in self._in_flight]
        ranks = {op: rank for rank, op in enumerate(sorted(set(ops)))}
        return warpgroups, rings, records, messages, tuple(map(ranks.get, ops))

    def _warpgroup(self, warpgroup: WarpgroupState) -> Hashable:
        anchors = self._anchors
        lag = tuple(
            (each.barrier.half, *((step, at - anchors[step.ring]) for step, at, _ in each.arrivals))
            for each in warpgroup.lag
        )
        return (
            warpgroup.pc,
            warpgroup.is_paused,
            tuple(warpgroup.values),
            tuple((variable, self._event(event)) for variable, event in warpgroup.results.items()),
            frozenset((ring, at - anchors[ring], side) for ring, at, side in warpgroup.held),
            frozenset(warpgroup.undrained),
            lag,
        )

    def _ring(self, ring: Ring, full: bool) -> Hashable:
        phases = self._phases(ring, full)
        anchor = self._anchors[ring]
        own = tuple((p.position - anchor, p.arrived, p.unawaited_copy is None) for p in phases)
        if not ring.is_shared_out(producing=not full):
            return own
        known = []
        for phase in phases:
            key = PhaseKey(ring, phase.position % ring.slots, full)
            # Once the other barrier has moved on too, this one is next passed a phase later.
            other = self._state.phase(ring, phase.position, full=not full)
            useful = other.position - ring.slots * (not full)
            positions = (holder.phases.get(key, useful - 1) for holder in self._holders)
            known += [max(position, useful - 1) - phase.position for position in positions]
        return own, tuple(known)

    def _record(self, memory: Memory, record: Record) -> Hashable:
        buffer = memory.buffer
        event = record.event
        anchor = self._anchors.get(buffer.ring or memory, 0)
        position = None if record.position is None else record.position - anchor
        where = (position, record.part, record.writes)
        if record.is_settled and buffer.ring is None:
            return where
        warpgroup = self._state.warpgroups[event.warpgroup]
        views = [warpgroup.progress, warpgroup.met, *(lag.progress for lag in warpgroup.lag)]
        if travels(buffer):
            views += (holder.of(event) for holder in self._holders)
        statuses = None if record.is_settled else tuple(_status(v, record, buffer) for v in views)
        return where, self._event(event), statuses

    def _event(self, event: Event) -> Hashable:
        warpgroup = self._state.warpgroups[event.warpgroup]
        weakest = warpgroup.role.weakest_waits
        ages = tuple(
            (queue, min(warpgroup.issued[queue] - event.counts[queue], weakest[queue]))
            for queue in warpgroup.progress.queues_holding(event)
        )
        if ages:
            self._in_flight.append(event)
        return event.warpgroup, event.work.kind, ages


def _status(view: Progress, record: Record, buffer: CheckedBuffer) -> _Status:
    if not view.has_finished(record.event):
        return _Status.UNFINISHED
    if needs_fence(record, buffer) and not view.has_fenced(record.event):
        return _Status.UNFENCED
    return _Status.OVER


def _within(record: Record, anchor: int, reach: int) -> Record:
    is_near = record.position is None or abs(record.position - anchor) <= reach
    return record if is_near else record._replace(position=None)


def _newest_of_each_kind(records: Sequence[Record]) -> tuple[Record, ...]:
    """Like accesses of one warpgroup finish in order, so the newest stands for them all."""
    newest: dict[Hashable, Record] = {}
    for record in records:
        key = (*record[1:], record.event.warpgroup, record.event.work.kind)
        newest.pop(key, None)
        newest[key] = record
    return tuple(newest.values())
