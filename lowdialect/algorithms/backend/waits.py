"""Wait-count insertion (`s_waitcnt`): the weakest waits before uses of what is in flight.

An asynchronous instruction enters a queue. `wait(queue, n)` blocks until at most `n` entries are
left, so to use a result one waits for its *age*: the number of later entries. Where paths meet, the
smaller age holds. An entry that may overtake others spoils all counting: while one is in a queue,
only a wait for 0 proves anything.

What is in flight are *keys*: registers, or any other name that a client gives to an effect.
"""

from __future__ import annotations

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from lowdialect.algorithms.flow import Successors, loops, plan_forward, predecessors

Counts = dict[str, int]
"""For some queues, how many entries may stay."""

_OVERTAKING = object()
"""The key that is in flight as long as an unordered entry is."""


@dataclass(frozen=True, slots=True)
class QueueUse:
    """What one instruction means for the queues."""

    needs: Collection[Hashable] = ()
    """Keys that must have arrived."""
    overwrites: Collection[Hashable] = ()
    """The same, unless this instruction lines up behind them in one ordered queue."""
    queue: str | None = None
    delivers: Collection[Hashable] = ()
    ordered: bool = True
    waits: Mapping[str, int] = field(default_factory=dict)
    """If it is a wait itself: its counts."""


Ages = dict[str, dict[Hashable, int]]
"""For each queue, the age of each key in flight."""


@dataclass
class _Wait:
    """A wait to insert, and the keys that need it."""

    counts: Counts = field(default_factory=dict)
    causes: set[Hashable] = field(default_factory=set)


def plan_waits(
    blocks: Sequence[Sequence[QueueUse]], successors: Successors, largest: Mapping[str, int]
) -> dict[tuple[int, int], Counts]:
    """The waits to add, by block and index of the instruction that each goes before.

    `largest` is the largest count of each queue that still waits. Each block ends in its jump.
    """
    plan = _solve(blocks, successors, largest)
    if early := _needed_on_entering_loops(plan, blocks, successors):
        amended = [list(block) for block in blocks]
        for number, keys in early.items():
            jump = amended[number][-1]
            amended[number][-1] = replace(jump, needs=(*jump.needs, *keys))
        plan = _solve(amended, successors, largest)
    return {point: wait.counts for point, wait in plan.items()}


def _solve(
    blocks: Sequence[Sequence[QueueUse]], successors: Successors, largest: Mapping[str, int]
) -> dict[tuple[int, int], _Wait]:
    def plan(number: int, entry: Ages) -> tuple[dict[int, _Wait], Ages]:
        return _plan_block(blocks[number], entry, largest)

    plans = plan_forward(successors, lambda states: _youngest(states, largest), plan)
    return {(number, k): wait for number, waits in enumerate(plans) for k, wait in waits.items()}


def _youngest(states: Sequence[Ages], queues: Collection[str]) -> Ages:
    merged: Ages = {queue: {} for queue in queues}
    for state in states:
        for queue, ages in state.items():
            for key, age in ages.items():
                merged[queue][key] = min(age, merged[queue].get(key, age))
    return merged


class _Queue:
    """The entries in flight on one hardware counter, within a block."""

    def __init__(self, ages: Mapping[Hashable, int]) -> None:
        self.issued = 0
        self.tickets = {key: -age for key, age in ages.items()}
        """For each key in flight, the value of `issued` once its entry had joined."""

    def ages(self) -> dict[Hashable, int]:
        return {key: self.issued - ticket for key, ticket in self.tickets.items()}

    def enter(self, access: QueueUse) -> None:
        self.issued += 1
        self.tickets.update(dict.fromkeys(access.delivers, self.issued))
        if not access.ordered:
            self.tickets[_OVERTAKING] = self.issued

    def wait(self, count: int) -> None:
        self.tickets = {key: t for key, t in self.tickets.items() if t > self.issued - count}

    def blockers(self, name: str, access: QueueUse) -> set[Hashable]:
        """The keys in flight that `access` must wait for."""
        in_flight = self.tickets.keys()
        spoilt = _OVERTAKING in in_flight
        found = {key for key in access.needs if key in in_flight}
        if spoilt or access.queue != name or not access.ordered:
            found.update(key for key in access.overwrites if key in in_flight)
        # A counted wait that is already there is meant to prove something.
        if spoilt and (found or access.waits.get(name)):
            found.add(_OVERTAKING)
        return found

    def count_for(self, keys: set[Hashable]) -> int:
        return 0 if _OVERTAKING in keys else self.issued - max(self.tickets[key] for key in keys)


def _plan_block(
    block: Sequence[QueueUse], entry: Ages, largest: Mapping[str, int]
) -> tuple[dict[int, _Wait], Ages]:
    queues = {name: _Queue(ages) for name, ages in entry.items()}
    waits: dict[int, _Wait] = {}
    for index, access in enumerate(block):
        for name, queue in queues.items():
            if queue.tickets and (keys := queue.blockers(name, access)):
                wait = waits.setdefault(index, _Wait())
                wait.counts[name] = min(queue.count_for(keys), largest[name])
                wait.causes |= keys
                queue.wait(wait.counts[name])
        for name, count in access.waits.items():
            queues[name].wait(count)
        if access.queue is not None:
            queues[access.queue].enter(access)
    return waits, {name: queue.ages() for name, queue in queues.items()}


def _needed_on_entering_loops(
    plan: Mapping[tuple[int, int], _Wait],
    blocks: Sequence[Sequence[QueueUse]],
    successors: Successors,
) -> dict[int, set[Hashable]]:
    """For each block that enters a loop, the keys from outside that the loop waits for.

    Left in the loop, such a wait would stall every trip for the sake of the first.
    """
    before = predecessors(successors)
    early: dict[int, set[Hashable]] = {}
    for head, body in loops(successors).items():
        keys = {key for (number, _), wait in plan.items() if number in body for key in wait.causes}
        for access in (access for number in body for access in blocks[number]):
            keys.difference_update(access.delivers, () if access.ordered else (_OVERTAKING,))
        for source in set(before[head]) - body if keys else ():
            early.setdefault(source, set()).update(keys)
    return early
