"""Fitting a loop's ops into a given interval, one at a time.

Iterative modulo scheduling gives each op a fixed time, which leaves holes too small to use, so it
seldom fills a unit completely. Here an op gets only a *place*: on each unit that it holds, it goes
between two neighbours in that unit's cyclic order. That adds two arcs,

    before -> op -> after

and whatever is in the way is pushed later, round the cycle if need be. The place is refused only if
the push comes back to the op itself, which proves that no times at all satisfy the arcs. Ops that
are not yet placed are pushed too, so a recurrence through them is never lost from sight.

A place is named by a *cut*, a cycle: the op goes after all that starts by then, in any iteration.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from enum import Enum, auto
from heapq import heappop, heappush

from lowdialect.algorithms.scheduling.body import Arc, Budget
from lowdialect.algorithms.scheduling.model import ISSUE_PORT
from lowdialect.algorithms.scheduling.roles import Roles


class Policy(Enum):
    """Where to look first for the place of an op that must be some latency from a placed one."""

    COVERED = auto()
    """Far enough for the ops in between to fill the latency. No issue cycle goes to waste."""
    TIMELY = auto()
    """At that latency, by the present times."""
    ADJACENT = auto()
    """Right before its consumer, which then waits. This spends cycles to save registers."""


class _Refusal(Enum):
    TOO_EARLY = auto()
    TOO_LATE = auto()
    NO_ROOM = auto()


class Placement:
    """One attempt at one interval. `times` satisfies every arc at every moment.

    `arcs` may name nodes past the last op, which constrain the ops but guide none of them.
    """

    def __init__(
        self,
        holds: Sequence[Mapping[str, int]],
        roles: Roles,
        arcs: Sequence[Arc],
        soonest: Sequence[int],
        interval: int,
        policy: Policy,
        budget: Budget,
    ) -> None:
        self.holds, self.roles, self.interval = holds, roles, interval
        self.policy, self.budget = policy, budget
        # An op lies in the far past until a placed one pushes it.
        long_ago = 4 * (max(soonest) + interval * (len(holds) + sum(a.distance for a in arcs) + 1))
        self.times = [time - long_ago for time in soonest]
        self.unit_arcs: list[Arc] = []
        self.placed: set[int] = set()
        self.members: dict[str, list[int]] = defaultdict(list)
        self.last_anchor: int | None = None
        self.pushes: list[list[tuple[int, int, bool]]] = [[] for _ in soonest]
        self.successors: list[list[tuple[int, int]]] = [[] for _ in holds]
        self.predecessors: list[list[tuple[int, int]]] = [[] for _ in holds]
        for source, target, latency, distance in arcs:
            weight = latency - distance * interval
            self.pushes[source].append((target, weight, False))
            if max(source, target) < len(holds):
                self.successors[source].append((target, weight))
                self.predecessors[target].append((source, weight))
        budget.steps -= len(arcs)

    def place(self, op: int) -> bool:
        """Give `op` the nearest place to its aim that the arcs allow, if there is one."""
        time, cut = self._aim(op)
        if (behind := self.times[op] - time) > 0 and op not in self.roles.late:
            # A limit on stages holds it back; whole intervals keep its place in the kernel.
            laps = -(-behind // self.interval) * self.interval
            time, cut = time + laps, cut + laps
        if (first := self._insert(op, time, cut)) is None:
            return True
        scans = [(False, _Refusal.TOO_LATE), (True, _Refusal.TOO_EARLY)]
        for backward, hopeless in reversed(scans) if op in self.roles.late else scans:
            if first is hopeless:
                continue
            for start, _ in self._instances(self.holds[op], cut, backward):
                refusal = self._insert(op, time, start - 1 if backward else start)
                if refusal is None:
                    return True
                if refusal is hopeless or self.budget.is_spent:
                    break
        return False

    def _aim(self, op: int) -> tuple[int, int]:
        """The time and the cut that `op` would like."""
        if op in self.roles.anchors:
            return self._aim_anchor(op)
        is_late = op in self.roles.late
        for late in (is_late, not is_late):
            if bound := self._bound(op, late):
                time, latency = bound
                return time, self._cut(op, time, latency % self.interval, late)
        # Nothing ties it to a placed op, so it stays beside its neighbour in the input.
        if earlier := [other for other in self.placed if other < op]:
            return (self.times[max(earlier)],) * 2
        time = self.times[min(self.placed)] if self.placed else 0
        return time, time - 1

    def _aim_anchor(self, op: int) -> tuple[int, int]:
        time = 0
        if (last := self.last_anchor) is not None:
            time = self.times[last] + max(self.holds[last].values())
        if bound := self._bound(op, late=True):
            time = min(time, bound[0])
        time, self.last_anchor = max(time, self.times[op]), op
        return time, time - 1

    def _bound(self, op: int, late: bool) -> tuple[int, int] | None:
        """The latest or earliest time that moves no placed op, and the weight of the path to it.

        No arc has negative slack, so Dijkstra's search meets the tightest placed op first.
        """
        sign, neighbours = (1, self.successors) if late else (-1, self.predecessors)
        times, least, frontier = self.times, {op: 0}, [(0, op)]
        while frontier:
            slack, node = heappop(frontier)
            if node in self.placed:
                time = times[op] + sign * slack
                return time, sign * (times[node] - time)
            if slack > least[node]:
                continue
            self.budget.steps -= len(neighbours[node]) + 1
            for other, weight in neighbours[node]:
                total = slack + sign * (times[other] - times[node]) - weight
                if other not in least or total < least[other]:
                    least[other] = total
                    heappush(frontier, (total, other))
        return None

    def _cut(self, op: int, time: int, latency: int, late: bool) -> int:
        """The policy's place for an op that would start at `time`, `latency` from a placed one."""
        if self.policy is Policy.ADJACENT and late:
            return time + latency - 1
        if self.policy is Policy.COVERED and ISSUE_PORT in self.holds[op]:
            cut = (time + latency if late else time - latency) - 1
            cover = self.holds[op][ISSUE_PORT] if late else 0
            # Small ops alone are thin cover, should their costs be off; wait for an anchor.
            is_sure = True
            for step, (start, other) in enumerate(self._instances([ISSUE_PORT], cut, late)):
                if cover >= latency and is_sure:
                    return cut
                cut, cover = start - 1 if late else start, cover + self.holds[other][ISSUE_PORT]
                is_own = step == 0 and not late and cover >= latency
                is_sure = is_own or other in self.roles.anchors or (is_sure and step > 0)
            if cover >= latency:
                return cut
        return time if late else time - 1

    def _instances(
        self, units: Mapping[str, int] | Sequence[str], cut: int, backward: bool
    ) -> Iterator[tuple[int, int]]:
        """(start, op) on `units` for one interval, walking away from `cut`."""
        ops, times = {op for unit in units for op in self.members[unit]}, self.times
        self.budget.steps -= len(ops)
        ahead = sorted((cut + 1 + (times[op] - cut - 1) % self.interval, op) for op in ops)
        if backward:
            return ((start - self.interval, op) for start, op in reversed(ahead))
        return iter(ahead)

    def _insert(self, op: int, wanted: int, cut: int) -> _Refusal | None:
        times, interval, arcs = self.times, self.interval, []
        soonest = times[op]
        for unit, hold in self.holds[op].items():
            if members := self.members[unit]:
                self.budget.steps -= len(members) // 4
                ages = [(cut - times[other]) % interval for other in members]
                before, after = members[ages.index(min(ages))], members[ages.index(max(ages))]
                lap_before = (cut - times[before]) // interval
                lap_after = (cut - times[after]) // interval + 1
                busy = self.holds[before][unit]
                arcs += [Arc(before, op, busy, -lap_before), Arc(op, after, hold, lap_after)]
                soonest = max(soonest, times[before] + lap_before * interval + busy)
                wanted = min(wanted, times[after] + lap_after * interval - hold)
        for source, target, latency, distance in arcs:
            self.pushes[source].append((target, latency - distance * interval, True))
        if refusal := self._push(op, max(soonest, wanted)):
            for arc in arcs:
                self.pushes[arc.source].pop()
            return refusal
        self.unit_arcs += arcs
        self.placed.add(op)
        for unit in self.holds[op]:
            self.members[unit].append(op)
        return None

    def _push(self, op: int, time: int) -> _Refusal | None:
        """Move `op` to `time` and the rest out of its way, or else change nothing.

        The longest push goes first, so each node moves once. A push that returns to `op` says why
        by its ends: if it came back along an edge, `op` is ahead of something that it depends on,
        and if it set out along one, `op` is behind something that depends on it.
        """
        times = self.times
        moved, frontier = {op: time}, [(times[op] - time, op, False)]
        while frontier:
            key, node, left_by_unit = heappop(frontier)
            now = moved[node]
            if key != times[node] - now:
                continue
            self.budget.steps -= len(self.pushes[node]) // 2 + 2
            for other, weight, is_unit in self.pushes[node]:
                if (due := now + weight) <= times[other] or due <= moved.get(other, due - 1):
                    continue
                if other == op and not is_unit:
                    return _Refusal.TOO_EARLY
                if other == op:
                    return _Refusal.NO_ROOM if left_by_unit else _Refusal.TOO_LATE
                moved[other] = due
                origin = is_unit if node == op else left_by_unit
                heappush(frontier, (times[other] - due, other, origin))
        for node, now in moved.items():
            times[node] = now
        return None
