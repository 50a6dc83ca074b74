"""The fewest barriers, and the weakest waits, that make a team's traces safe.

Every wave writes a share of a slot and reads all of it. So two accesses that conflict need, in this
order: a wait that finishes the first, if it is asynchronous; a proxy fence, if only the second is
an engine's; and a barrier. Each such pair is a *hazard*, and all that matters about it is the
run of sites between the two. Loops repeat those runs, so there are few distinct ones.

Barriers go as late as they can, waits go just before the barriers, and then whatever the rest makes
needless is removed. No wait can then be weakened by one, nor any barrier dropped.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from math import inf
from typing import NamedTuple

from lowdialect.algorithms.op_desc import Engine, Queue
from lowdialect.algorithms.sync.trace import Act, Site, Touch, Trace

_History = dict[tuple[Site, Touch], int]
"""The last step at which each site made each access."""


class Hazard(NamedTuple):
    first: Site
    between: tuple[Site, ...]
    """The sites after `first`, up to and including the op that must follow it."""
    barriers: int = 0
    fenced: bool = False
    done_at: int | None = None
    """Where in `between` using a result has already finished `first`."""
    subject: str = "its result"

    def __str__(self) -> str:
        return f"{self.first.name} -> {self.between[-1].name} ({self.subject})"


@dataclass
class Plan:
    """What to put before each site: its waits, then its fence, then its barriers."""

    waits: dict[tuple[Site, Queue], int] = field(default_factory=dict)
    fences: set[Site] = field(default_factory=set)
    barriers: Counter[Site] = field(default_factory=Counter)
    reasons: dict[tuple[Site, Queue | Act], Hazard] = field(default_factory=dict)


def plan_waits(traces: Iterable[Trace], barriers: int, limits: Mapping[Queue, int]) -> Plan:
    """`barriers` must part two waves' accesses: 1, or 2 if half the waves lag by one."""
    found = {hazard: None for trace in traces for hazard in _hazards(trace, barriers)}
    hazards = sorted(found, key=lambda hazard: (-_is_flow(hazard), len(hazard.between)))
    plan = Plan()
    _place_barriers(plan, [hazard for hazard in hazards if hazard.barriers])
    while True:
        for queue in Queue:
            waiting = [hazard for hazard in hazards if queue in hazard.first.ticks]
            _place_waits(plan, queue, waiting, limits.get(queue))
        if not _drop_covered_barriers(plan, hazards):
            break
    _place_fences(plan, [hazard for hazard in hazards if hazard.fenced])
    return plan


def _is_flow(hazard: Hazard) -> bool:
    return hazard.subject.startswith("reads")


def _hazards(trace: Trace, barriers: int) -> Iterator[Hazard]:
    sites = tuple(step.site for step in trace)
    finished = _finished_by_use(trace)
    history: defaultdict[tuple[str, int], _History] = defaultdict(dict)
    in_ring: defaultdict[tuple[str, int, bool], _History] = defaultdict(dict)
    ordered: set[tuple[int, bool, bool]] = set()

    def hazard(old: int, new: int, subject: str, needed: int = 0, fenced: bool = False) -> Hazard:
        done_at = finished[old] - old - 1 if finished.get(old, new + 1) <= new else None
        return Hazard(sites[old], sites[old + 1 : new + 1], needed, fenced, done_at, subject)

    for now, step in enumerate(trace):
        site = step.site
        for old in step.needs:
            if not sites[old].scoreboard:
                yield hazard(old, now, "uses its result")
        if site.act in (Act.COMMIT, Act.RELEASE):
            # Each wave arrives for itself, so a hand-over needs a wait but no barrier.
            held = in_ring.pop((site.ring, step.position, site.act is Act.COMMIT), {})
            for (first, (store, _, _, writes)), old in held.items():
                by_engine = store.engine_writes or (writes and store.engine_reads)
                yield hazard(
                    old, now, f"hands over @{store.name}", 0, by_engine and _is_plain(first)
                )
        if site.act is Act.EXIT:
            stores = [old for old in range(now) if sites[old].engine is Engine.BULK_STORE]
            yield from (hazard(old, now, "frees its source") for old in stores[-1:])
        for touch in step.touches:
            store = touch.store
            if store.ring is not None:
                in_ring[store.ring, touch.position, touch.writes][site, touch] = now
                continue
            earlier, shared = (
                history[store.name, touch.position % store.slots],
                store.scope != "wave",
            )
            for (first, other), old in list(earlier.items()):
                if old == now or not _conflict(touch, other):
                    continue
                fenced = _is_plain(first) and site.engine is not Engine.NONE
                # What orders an op before one step orders it before all later ones.
                if (old, shared, fenced) not in ordered:
                    ordered.add((old, shared, fenced))
                    subject = f"{'overwrites' if touch.writes else 'reads'} @{store.name}"
                    yield hazard(old, now, subject, barriers * shared, fenced)
                if touch.writes and touch.part in (None, other.part):
                    del earlier[first, other]
            earlier[site, touch] = now


def _is_plain(site: Site) -> bool:
    """Whether its accesses are in the generic proxy, and it leaves them there."""
    return site.engine is Engine.NONE and not site.self_fencing


def _conflict(a: Touch, b: Touch) -> bool:
    return (a.writes or b.writes) and (a.part is None or b.part is None or a.part == b.part)


def _finished_by_use(trace: Trace) -> dict[int, int]:
    """For each step, the first step that uses a scoreboarded result of it or of a later one."""
    finished: dict[int, int] = {}
    unfinished: defaultdict[Queue, list[int]] = defaultdict(list)
    for now, step in enumerate(trace):
        for old in step.needs:
            for queue in trace[old].site.ticks if trace[old].site.scoreboard else ():
                while unfinished[queue] and unfinished[queue][0] <= old:
                    finished[unfinished[queue].pop(0)] = now
        if len(step.site.ticks) == 1:
            unfinished[next(iter(step.site.ticks))].append(now)
    return finished


def _barrier_places(plan: Plan, hazard: Hazard) -> list[int]:
    """An index into `between` for each barrier that all waves pass."""
    places: list[int] = []
    for place, site in enumerate(hazard.between):
        written = site.act is Act.BARRIER and site.group is None
        if count := written + plan.barriers.get(site, 0):
            places += [place] * count
    return places


def _place_barriers(plan: Plan, hazards: Sequence[Hazard]) -> None:
    def lacking(hazard: Hazard) -> bool:
        # Relying on a barrier in a loop that has ended would tighten that loop's wait.
        deepest = hazard.between[-1].depth if hazard.first.ticks else inf
        places = _barrier_places(plan, hazard)
        return sum(hazard.between[at].depth <= deepest for at in places) < hazard.barriers

    def outermost(hazard: Hazard) -> Site:
        return min(reversed(hazard.between), key=lambda site: site.depth)

    # A loop's own hazards decide its barriers. One that only enters the loop is mended outside.
    for hazard in sorted(
        hazards, key=lambda hazard: -min(hazard.first.depth, outermost(hazard).depth)
    ):
        while lacking(hazard):
            enters = hazard.first.depth < hazard.between[-1].depth
            plan.barriers[outermost(hazard) if enters else hazard.between[-1]] += 1
    for site in list(plan.barriers.elements()):
        plan.barriers[site] -= 1
        plan.barriers[site] += any(site in h.between and lacking(h) for h in hazards)


def _deadline(plan: Plan, hazard: Hazard) -> int:
    """The last place before which the first op may finish."""
    if hazard.barriers:
        return _barrier_places(plan, hazard)[-hazard.barriers]
    return len(hazard.between) - 1


def _chances(plan: Plan, hazard: Hazard, queue: Queue) -> dict[Site, int] | None:
    """For each site in time, the largest count at which a wait before it would do.

    The deadline's site comes last. None if the text already finishes the op in time.
    """
    deadline = _deadline(plan, hazard)
    # A use finishes the op only as it issues, after any fence or barrier put before that use.
    in_time = deadline + (not (hazard.barriers or hazard.fenced))
    if hazard.done_at is not None and hazard.done_at < in_time:
        return None
    chances: dict[Site, int] = {}
    ticks = 0
    for place, site in enumerate(hazard.between[: deadline + 1]):
        if (
            place < deadline
            and site.act is Act.WAIT
            and site.queue is queue
            and site.pending <= ticks
        ):
            return None
        chances.pop(site, None)
        chances[site] = ticks
        ticks += site.ticks.get(queue, 0)
    return chances


def _place_waits(plan: Plan, queue: Queue, hazards: Sequence[Hazard], limit: int | None) -> None:
    needs = [(h, chances) for h in hazards if (chances := _chances(plan, h, queue)) is not None]
    counts = {site: plan.waits.pop((site, q)) for site, q in list(plan.waits) if q is queue}

    def unmet() -> Iterator[tuple[Hazard, dict[Site, int]]]:
        for hazard, chances in needs:
            if not any(count <= chances.get(site, -1) for site, count in counts.items()):
                yield hazard, chances

    for _, chances in unmet():
        site, ticks = next(reversed(chances.items()))
        counts[site] = ticks if limit is None else min(ticks, limit)
    for site in list(counts):
        del counts[site]
        if relying := [(chances[site], hazard) for hazard, chances in unmet()]:
            ticks, plan.reasons[site, queue] = min(relying, key=lambda pair: pair[0])
            counts[site] = ticks if limit is None else min(ticks, limit)
    plan.waits.update({(site, queue): count for site, count in counts.items()})


def _is_met(plan: Plan, hazard: Hazard) -> bool:
    if len(_barrier_places(plan, hazard)) < hazard.barriers:
        return False
    return all(
        (chances := _chances(plan, hazard, queue)) is None
        or any(plan.waits.get((site, queue), inf) <= ticks for site, ticks in chances.items())
        for queue in hazard.first.ticks
    )


def _drop_covered_barriers(plan: Plan, hazards: Sequence[Hazard]) -> bool:
    """Remove those that the waits have made needless. Returns whether there were any."""
    before = plan.barriers.total()
    for site in list(plan.barriers.elements()):
        plan.barriers[site] -= 1
        if needy := next((h for h in hazards if site in h.between and not _is_met(plan, h)), None):
            plan.barriers[site] += 1
            plan.reasons[site, Act.BARRIER] = needy
    return plan.barriers.total() < before


def _finished_at(plan: Plan, hazard: Hazard, queue: Queue) -> int:
    """The first place before whose fence the op has left `queue`."""
    ticks = 0
    for place, site in enumerate(hazard.between):
        if plan.waits.get((site, queue), inf) <= ticks:
            return place
        is_wait = site.act is Act.WAIT and site.queue is queue and site.pending <= ticks
        if is_wait or place == hazard.done_at:
            return place + 1
        ticks += site.ticks.get(queue, 0)
    return len(hazard.between)


def _place_fences(plan: Plan, hazards: Sequence[Hazard]) -> None:
    """A fence goes after the plain access has finished, and before the barrier."""
    needs: dict[Hazard, tuple[Site, ...]] = {}
    for hazard in hazards:
        end = _deadline(plan, hazard)
        start = max((_finished_at(plan, hazard, queue) for queue in hazard.first.ticks), default=0)
        sites = hazard.between[min(start, end) : end + 1]
        if not any(site.act is Act.FENCE for site in sites[:-1]):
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
            plan.reasons[site, Act.FENCE] = needy
