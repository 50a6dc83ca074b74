"""The fewest barriers, and the weakest waits, that make a warpgroup's traces safe.

Every wave writes a share of a slot and reads all of it. So two accesses that conflict need, in this
order: a wait that finishes the first, if it is asynchronous; a proxy fence, if only the second is
in the async proxy (TMA, wgmma); and a barrier. Each such pair is a *hazard*, and all that matters
about it is the run of sites between the two. Loops repeat those runs, so few are distinct.

Barriers go as late as they can, waits go just before the barriers, and then whatever the rest makes
needless is removed. No wait can then be weakened by one, nor any barrier dropped.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from math import inf
from typing import NamedTuple

from lowdialect.algorithms.op_desc import Engine, Queue
from lowdialect.algorithms.sync.trace import OpKind, SlotAccess, Trace, TraceSite

_History = dict[tuple[TraceSite, SlotAccess], int]
"""The last event at which each site made each access."""


class HazardCause(Enum):
    """What the second op of a hazard does. The values are printed in `sched.for`."""

    USES_RESULT = "uses its result"
    READS = "reads"
    OVERWRITES = "overwrites"
    SIGNALS_RING = "hands over"
    EXITS = "frees its source"
    DRAINS = "ptxas counts no groups across a back edge"


class DataHazard(NamedTuple):
    """Two ops, of which the first must have finished before the second starts."""

    first: TraceSite
    between: tuple[TraceSite, ...]
    """The sites after `first`, up to and including the op that must follow it."""
    cause: HazardCause
    buffer: str = ""
    barriers: int = 0
    fenced: bool = False
    done_at: int | None = None
    """Where in `between` using a result has already finished `first`."""

    def __str__(self) -> str:
        cause = f"{self.cause.value} @{self.buffer}" if self.buffer else self.cause.value
        return f"{self.first.name} -> {self.between[-1].name} ({cause})"


@dataclass
class WaitPlan:
    """What to put before each site: its waits, then its fence, then its barriers."""

    waits: dict[tuple[TraceSite, str], int] = field(default_factory=dict)
    fences: set[TraceSite] = field(default_factory=set)
    barriers: Counter[TraceSite] = field(default_factory=Counter)
    reasons: dict[tuple[TraceSite, str | OpKind], DataHazard] = field(default_factory=dict)


def plan_waits(traces: Iterable[Trace], barriers: int, limits: Mapping[str, int]) -> WaitPlan:
    """The waits, fences and barriers that make `traces` safe.

    `barriers` is how many must separate two waves' accesses: 1, or 2 if half the waves lag by one.
    It is 0 if there is only one wave.
    """
    found = {hazard: None for trace in traces for hazard in _hazards(trace, barriers)}
    # Read-after-write hazards, and then short ones, choose their barriers first.
    hazards = sorted(found, key=lambda h: (h.cause is not HazardCause.READS, len(h.between)))
    plan = WaitPlan()
    _place_barriers(plan, [hazard for hazard in hazards if hazard.barriers])
    queues = dict.fromkeys([*Queue, *sorted({q for h in hazards for q in h.first.increments})])
    while True:
        for queue in queues:
            waiting = [hazard for hazard in hazards if queue in hazard.first.increments]
            _place_waits(plan, queue, waiting, limits.get(queue))
        if not _drop_covered_barriers(plan, hazards):
            break
    _place_fences(plan, [hazard for hazard in hazards if hazard.fenced])
    return plan


def _hazards(trace: Trace, barriers: int) -> Iterator[DataHazard]:
    sites = tuple(event.site for event in trace)
    finished = _finished_by_use(trace)
    history: defaultdict[tuple[str, int], _History] = defaultdict(dict)
    in_ring: defaultdict[tuple[str, int, bool], _History] = defaultdict(dict)
    ordered: set[tuple[int, bool, bool]] = set()

    def hazard(
        old: int,
        new: int,
        cause: HazardCause,
        name: str = "",
        needed: int = 0,
        fenced: bool = False,
    ) -> DataHazard:
        done_at = finished[old] - old - 1 if finished.get(old, new + 1) <= new else None
        return DataHazard(
            sites[old], sites[old + 1 : new + 1], cause, name, needed, fenced, done_at
        )

    for now, event in enumerate(trace):
        site = event.site
        for old in event.needs:
            if not sites[old].scoreboard:
                yield hazard(old, now, HazardCause.USES_RESULT)
        yield from (hazard(old, now, HazardCause.DRAINS) for old in event.drains)
        if site.kind in (OpKind.COMMIT, OpKind.RELEASE):
            # Each wave arrives for itself, so a commit or release needs a wait but no barrier.
            held = in_ring.pop((site.ring, event.position, site.kind is OpKind.COMMIT), {})
            for (first, (buffer, _, _, writes)), old in held.items():
                by_engine = buffer.engine_writes or (writes and buffer.engine_reads)
                yield hazard(
                    old,
                    now,
                    HazardCause.SIGNALS_RING,
                    buffer.name,
                    0,
                    by_engine and _is_plain(first),
                )
        if site.kind is OpKind.EXIT:
            stores = [old for old in range(now) if sites[old].engine is Engine.BULK_STORE]
            newest = {queue: old for old in stores for queue in sites[old].increments}
            yield from (hazard(old, now, HazardCause.EXITS) for old in newest.values())
        for access in event.accesses:
            buffer = access.buffer
            if buffer.ring is not None:
                in_ring[buffer.ring, access.position, access.writes][site, access] = now
                continue
            earlier = history[buffer.name, access.position % buffer.slots]
            shared = buffer.scope != "wave"
            for (first, other), old in list(earlier.items()):
                if old == now or not _conflict(access, other):
                    continue
                fenced = _is_plain(first) and site.engine is not Engine.NONE
                # What orders an op before one event orders it before all later ones.
                if (old, shared, fenced) not in ordered:
                    ordered.add((old, shared, fenced))
                    cause = HazardCause.OVERWRITES if access.writes else HazardCause.READS
                    yield hazard(old, now, cause, buffer.name, barriers * shared, fenced)
                if access.writes and access.part in (None, other.part):
                    del earlier[first, other]
            earlier[site, access] = now


def _is_plain(site: TraceSite) -> bool:
    """Whether its accesses are in the generic proxy, and it leaves them there."""
    return site.engine is Engine.NONE and not site.self_fencing


def _conflict(a: SlotAccess, b: SlotAccess) -> bool:
    return (a.writes or b.writes) and (a.part is None or b.part is None or a.part == b.part)


def _finished_by_use(trace: Trace) -> dict[int, int]:
    """For each event, the first event that uses a scoreboarded result of it or of a later one."""
    finished: dict[int, int] = {}
    unfinished: defaultdict[str, list[int]] = defaultdict(list)
    for now, event in enumerate(trace):
        for old in event.needs:
            for queue in trace[old].site.increments if trace[old].site.scoreboard else ():
                while unfinished[queue] and unfinished[queue][0] <= old:
                    finished[unfinished[queue].pop(0)] = now
        if len(event.site.increments) == 1:
            unfinished[next(iter(event.site.increments))].append(now)
    return finished


def _barrier_indices(plan: WaitPlan, hazard: DataHazard) -> list[int]:
    """An index into `between` for each barrier that all waves pass."""
    indices: list[int] = []
    for index, site in enumerate(hazard.between):
        written = site.kind is OpKind.BARRIER and site.group is None
        if count := written + plan.barriers.get(site, 0):
            indices += [index] * count
    return indices


def _place_barriers(plan: WaitPlan, hazards: Sequence[DataHazard]) -> None:
    def lacking(hazard: DataHazard) -> bool:
        # Relying on a barrier in a loop that has ended would tighten that loop's wait.
        deepest = hazard.between[-1].loop_depth if hazard.first.increments else inf
        indices = _barrier_indices(plan, hazard)
        return sum(hazard.between[at].loop_depth <= deepest for at in indices) < hazard.barriers

    def outermost(hazard: DataHazard) -> TraceSite:
        return min(reversed(hazard.between), key=lambda site: site.loop_depth)

    # A loop's own hazards decide its barriers. One that only enters the loop gets its own outside.
    for hazard in sorted(
        hazards, key=lambda hazard: -min(hazard.first.loop_depth, outermost(hazard).loop_depth)
    ):
        while lacking(hazard):
            enters = hazard.first.loop_depth < hazard.between[-1].loop_depth
            plan.barriers[outermost(hazard) if enters else hazard.between[-1]] += 1
    for site in list(plan.barriers.elements()):
        plan.barriers[site] -= 1
        plan.barriers[site] += any(site in h.between and lacking(h) for h in hazards)


def _deadline(plan: WaitPlan, hazard: DataHazard) -> int:
    """The last index in `between` before which the first op may finish."""
    if hazard.barriers:
        return _barrier_indices(plan, hazard)[-hazard.barriers]
    return len(hazard.between) - 1


def _wait_points(plan: WaitPlan, hazard: DataHazard, queue: str) -> dict[TraceSite, int] | None:
    """For each site in time, the largest count at which a wait before it would do.

    The deadline's site comes last. None if the text already finishes the op in time.
    """
    deadline = _deadline(plan, hazard)
    # A use finishes the op only as it issues, after any fence or barrier put before that use.
    in_time = deadline + (not (hazard.barriers or hazard.fenced))
    if hazard.done_at is not None and hazard.done_at < in_time:
        return None
    points: dict[TraceSite, int] = {}
    increments = 0
    for index, site in enumerate(hazard.between[: deadline + 1]):
        if (
            index < deadline
            and site.kind is OpKind.WAIT
            and site.queue == queue
            and site.pending <= increments
        ):
            return None
        points.pop(site, None)
        points[site] = increments
        increments += site.increments.get(queue, 0)
    if hazard.cause is HazardCause.DRAINS:
        points[hazard.between[-1]] = 0
    return points


def _place_waits(
    plan: WaitPlan, queue: str, hazards: Sequence[DataHazard], limit: int | None
) -> None:
    needs = [(h, points) for h in hazards if (points := _wait_points(plan, h, queue)) is not None]
    counts = {site: plan.waits.pop((site, q)) for site, q in list(plan.waits) if q == queue}

    def unmet() -> Iterator[tuple[DataHazard, dict[TraceSite, int]]]:
        for hazard, points in needs:
            if not any(count <= points.get(site, -1) for site, count in counts.items()):
                yield hazard, points

    for _, points in unmet():
        site, increments = next(reversed(points.items()))
        counts[site] = increments if limit is None else min(increments, limit)
    for site in list(counts):
        del counts[site]
        if relying := [(points[site], hazard) for hazard, points in unmet()]:
            increments, plan.reasons[site, queue] = min(relying, key=lambda pair: pair[0])
            counts[site] = increments if limit is None else min(increments, limit)
    plan.waits.update({(site, queue): count for site, count in counts.items()})


def _is_met(plan: WaitPlan, hazard: DataHazard) -> bool:
    if len(_barrier_indices(plan, hazard)) < hazard.barriers:
        return False
    return all(
        (points := _wait_points(plan, hazard, queue)) is None
        or any(
            plan.waits.get((site, queue), inf) <= increments for site, increments in points.items()
        )
        for queue in hazard.first.increments
    )


def _drop_covered_barriers(plan: WaitPlan, hazards: Sequence[DataHazard]) -> bool:
    """Remove those that the waits have made needless. Returns whether there were any."""
    before = plan.barriers.total()
    for site in list(plan.barriers.elements()):
        plan.barriers[site] -= 1
        if needy := next((h for h in hazards if site in h.between and not _is_met(plan, h)), None):
            plan.barriers[site] += 1
            plan.reasons[site, OpKind.BARRIER] = needy
    return plan.barriers.total() < before


def _finished_at(plan: WaitPlan, hazard: DataHazard, queue: str) -> int:
    """The first index in `between` before whose fence the op has left `queue`."""
    increments = 0
    for index, site in enumerate(hazard.between):
        if plan.waits.get((site, queue), inf) <= increments:
            return index
        is_wait = site.kind is OpKind.WAIT and site.queue == queue and site.pending <= increments
        if is_wait or index == hazard.done_at:
            return index + 1
        increments += site.increments.get(queue, 0)
    return len(hazard.between)


def _place_fences(plan: WaitPlan, hazards: Sequence[DataHazard]) -> None:
    """A fence goes after the plain access has finished, and before the barrier."""
    needs: dict[DataHazard, tuple[TraceSite, ...]] = {}
    for hazard in hazards:
        end = _deadline(plan, hazard)
        start = max(
            (_finished_at(plan, hazard, queue) for queue in hazard.first.increments), default=0
        )
        sites = hazard.between[min(start, end) : end + 1]
        if not any(site.kind is OpKind.FENCE for site in sites[:-1]):
            needs[hazard] = sites
    placed = []
    for sites in needs.values():
        if plan.fences.isdisjoint(sites):
            plan.fences.add(sites[-1])
            placed.append(sites[-1])
    for site in placed:
        plan.fences.remove(site)
        if needy := next((h for h, sites in needs.items() if plan.fences.isdisjoint(sites)), None):
            plan.fences.add(site)
            plan.reasons[site, OpKind.FENCE] = needy
