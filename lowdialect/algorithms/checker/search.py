"""Explores every path of a schedule, for every trip count, by running it on unknowns.

Warpgroups wait only on rings, and no wait depends on who came first. So one interleaving is enough
to find a deadlock, and a race is found by what each warpgroup *knows*, whichever ran first. The
interleaving is the one that repeats soonest: all loops of one depth take a trip together.

A branch that the facts do not decide splits the path. At the head of each loop, a state is dropped
if an earlier one of the same shape contains it, and is widened if its own path has had that shape
before. Shapes are finite and widening stops, so the search ends, having covered all trip counts.

An op that is not linear gives any value, though the same for the same operands. Only if that leads
to a fault is the search run again, following `select`, `min`, `max` and division by constants.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from lowdialect.algorithms.checker.hull import Hull
from lowdialect.algorithms.checker.integers import Undecided
from lowdialect.algorithms.checker.model import LoopExit, Pause, Ring, Role, Site, Unsafe
from lowdialect.algorithms.checker.snapshot import Snapshot
from lowdialect.algorithms.checker.state import State
from lowdialect.algorithms.checker.stepping import check_end, step

_STEPS_A_PAUSE = 40
_STEPS_A_SPLIT = 20
"""What these cost, in commands."""
_FACT_PAIRS_A_STEP = 16
"""A split also compares each fact with every other."""
_EXACT_STEPS = 100_000


@dataclass
class Verdict:
    """The outcome of a search that found no race and no deadlock."""

    stopped_at: Site | None = None
    """Where it ran out of steps, if it did."""
    unfenced_reads: dict[Site, Unsafe] = field(default_factory=dict)
    """The releases that hand a slot to an engine with no proxy fence after a plain read."""


def check(roles: Sequence[Role], rings: Sequence[Ring], steps: int) -> Verdict:
    """Raise `Unsafe` for a fault that cannot be ruled out."""
    try:
        return _Search(steps).run(State(roles, rings, is_exact=False))
    except Unsafe as doubt:
        try:
            verdict = _Search(min(steps, _EXACT_STEPS)).run(State(roles, rings, is_exact=True))
        except Unsafe as fault:
            fault.forks = (*fault.forks, *doubt.forks)
            raise
        if verdict.stopped_at is not None:
            raise
        return verdict


class _Visit(NamedTuple):
    """A pause of one path."""

    shape: list[Hull]
    """Those of its shape; the list's identity stands for the shape."""
    hull: Hull
    depth: int
    before: _Visit | None


def _earlier_trip(visit: _Visit | None, shape: list[Hull], depth: int) -> Hull | None:
    """The path's last hull of this shape, since an outer loop began its trip."""
    while visit is not None and visit.depth >= depth:
        if visit.shape is shape:
            return visit.hull
        visit = visit.before
    return None


class _Search:
    def __init__(self, steps: int) -> None:
        self._steps_left = steps
        self._verdict = Verdict()
        self._seen: defaultdict[Hashable, list[Hull]] = defaultdict(list)
        self._paths: list[tuple[State, _Visit | None]] = []
        self._place: Site | None = None
        """The op at which a path last paused or split."""
        self._entered: dict[tuple[int, Site], int] = {}
        """The depth of each loop that a warpgroup has entered on some path."""
        self._left: set[tuple[int, Site]] = set()

    def run(self, start: State) -> Verdict:
        self._paths.append((start, None))
        while self._paths:
            state, visit = self._paths.pop()
            if visit is not None and not any(hull is visit.hull for hull in visit.shape):
                continue  # A wider state has taken its place.
            try:
                self._follow(state, visit)
            except Unsafe as fault:
                fault.forks = state.forks
                raise
            if self._steps_left < 0 and self._paths:
                self._verdict.stopped_at = self._place or start.warpgroups[0].role.code[-1].site
                return self._verdict
        self._check_loops_end()
        return self._verdict

    def _check_loops_end(self) -> None:
        """A loop that never ends holds up those around it and beside it, so name the deepest."""
        if endless := [loop for loop in reversed(self._entered) if loop not in self._left]:
            _, site = max(endless, key=self._entered.__getitem__)
            raise Unsafe(site, "this loop never ends: its condition always holds")

    def _follow(self, state: State, visit: _Visit | None) -> None:
        """Run until every warpgroup has paused, is blocked or has ended; or the path splits."""
        has_moved = True
        while has_moved:
            has_moved = False
            for warpgroup in state.warpgroups:
                try:
                    while not (warpgroup.is_paused or warpgroup.has_ended):
                        if isinstance(command := warpgroup.command, LoopExit):
                            self._left.add((warpgroup.index, command.site))
                        if not step(state, warpgroup, self._note_unfenced):
                            break
                        has_moved = True
                        self._steps_left -= 1
                except Undecided as split:
                    site = warpgroup.command.site
                    self._place = site if site.op else self._place
                    self._steps_left -= _STEPS_A_SPLIT
                    self._steps_left -= state.integers.facts.count**2 // _FACT_PAIRS_A_STEP
                    # A loop goes on first, so that it is left from its widest state.
                    for condition in (split.condition.negated(), split.condition):
                        self._paths.append((state.assuming(condition, site), visit))
                    return
        self._pause(state, visit)

    def _note_unfenced(self, fault: Unsafe) -> None:
        self._verdict.unfenced_reads.setdefault(fault.site, fault)

    def _pause(self, state: State, before: _Visit | None) -> None:
        pauses = {
            warpgroup: pause
            for warpgroup in state.warpgroups
            if warpgroup.is_paused and isinstance(pause := warpgroup.command, Pause)
        }
        if not pauses:
            check_end(state)
            return
        deepest = max(pauses.values(), key=lambda pause: pause.depth)
        self._place = deepest.site
        if (visit := self._visit(state, before, deepest)) is None:
            return
        for warpgroup, pause in pauses.items():
            if pause.depth == deepest.depth:
                warpgroup.is_paused = False
                warpgroup.pc += 1
                if pause.is_loop:
                    self._entered[warpgroup.index, pause.site] = pause.depth
        self._paths.append((state, visit))

    def _visit(self, state: State, before: _Visit | None, pause: Pause) -> _Visit | None:
        """None if the state is nothing new."""
        snapshot = Snapshot(state)
        facts = state.integers.facts
        seen = self._seen[snapshot.shape]
        sizes = map(len, (seen, *state.records.values(), *state.phases.values()))
        self._steps_left -= _STEPS_A_PAUSE + sum(sizes)
        if any(hull.contains(snapshot.values, facts) for hull in reversed(seen)):
            return None
        hull = Hull.of(snapshot.values, facts)
        if pause.is_loop and seen and (earlier := _earlier_trip(before, seen, pause.depth)):
            hull = earlier.widened(hull)
        seen[:] = [*(old for old in seen if not hull.contains(old.values, old.facts)), hull]
        snapshot.restore(hull)
        return _Visit(seen, hull, pause.depth, before)
