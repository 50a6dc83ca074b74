"""Modulo placement: fits a loop's ops into a given initiation interval, one at a time.

Iterative modulo scheduling gives each op a fixed time, which leaves holes too small to use, so it
seldom fills a unit completely. Here an op gets only a *position*: on each unit that it holds, it
goes between two neighbours in that unit's cyclic order. That adds two arcs,

    before -> op -> after

and whatever is in the way is pushed later, round the cycle if need be. The position is refused only
if the push comes back to the op itself, which proves that no times at all satisfy the arcs. Ops
that are not yet placed are pushed too, so a recurrence through them is never lost from sight.

An op that finds no position at all takes the one it wanted, and evicts ops from the cycles that
forbid it. Those then look for a position again.

A position is named by a *cut*, a cycle: the op goes after all that starts by then, in any
iteration.

A unit of capacity c has c copies. All run one cyclic order, which lasts c intervals, each copy one
interval behind the last. So an op moves from copy to copy, and may hold one for longer than an
interval. Its *turn* is the iteration, from 0 to c - 1, in which the first copy runs it.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from enum import Enum, auto
from heapq import heappop, heappush
from typing import NamedTuple

from lowdialect.algorithms.op_desc import ISSUE_PORT
from lowdialect.algorithms.scheduling.anchors import Anchoring
from lowdialect.algorithms.scheduling.body import Arc, SearchBudget


class Policy(Enum):
    """Where to try first to put an op that must be some latency from a placed one."""

    COVERED = auto()
    """Far enough for the ops in between to fill the latency. No issue cycle goes to waste."""
    TIMELY = auto()
    """At that latency, by the present times."""
    ADJACENT = auto()
    """Right before its consumer, which then waits. This spends cycles to save registers."""


class _Refusal(NamedTuple):
    """Why a position is impossible: a cycle of arcs that is too long for the interval."""

    too_early: bool
    """The cycle enters the op by an edge, so no earlier position would do either."""
    too_late: bool
    """The cycle leaves the op by an edge, so no later position would do either."""
    culprits: set[int]
    """The other ops whose positions the cycle runs through."""


class ModuloPlacement:
    """One attempt at one interval. `times` satisfies every arc at every moment.

    `arcs` may name nodes past the last op, which constrain the ops but guide none of them.
    """

    def __init__(
        self,
        holds: Sequence[Mapping[str, int]],
        capacities: Mapping[str, int],
        anchoring: Anchoring,
        arcs: Sequence[Arc],
        soonest: Sequence[int],
        interval: int,
        policy: Policy,
        budget: SearchBudget,
    ) -> None:
        self.holds = holds
        self.pools = {unit: count for unit, count in capacities.items() if count > 1}
        self.turns = [0] * len(holds)
        """On the one unit of `pools` that the op may hold."""
        self.anchoring = anchoring
        self.interval = interval
        self.policy = policy
        self.budget = budget
        # An op lies in the far past until a placed one pushes it.
        iterations = len(holds) + sum(a.distance for a in arcs) + sum(self.pools.values()) + 1
        long_ago = 4 * (max(soonest) + interval * iterations)
        self.times = [time - long_ago for time in soonest]
        self.unit_arcs: list[Arc] = []
        self.evictions = Counter[int]()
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

    def run(self, evictions: int) -> bool:
        """Whether every op found a position, with no more than `evictions` on the way."""
        sequence = self.anchoring.sequence
        rank = {op: index for index, op in enumerate(sequence)}
        waiting = list(range(len(sequence)))
        while waiting:
            if self.budget.is_spent:
                return False
            op = sequence[heappop(waiting)]
            time, cut = self._aim(op)
            if self._place_near(op, time, cut):
                continue
            while refusal := self._insert(op, time, cut):
                if self.evictions.total() >= evictions or self.budget.is_spent:
                    return False
                victim = min(refusal.culprits, key=lambda v: (self.evictions[v], -rank[v]))
                self._evict(victim)
                heappush(waiting, rank[victim])
        return True

    def _place_near(self, op: int, time: int, cut: int) -> bool:
        """Give `op` the nearest position to `cut` that the arcs allow, if there is one."""
        if (first := self._insert(op, time, cut)) is None:
            return True
        is_late = op in self.anchoring.late
        for backward in (is_late, not is_late):
            refusal: _Refusal | None = first
            for start, _ in self._instances(self.holds[op], cut, backward):
                if refusal is None or (refusal.too_early if backward else refusal.too_late):
                    break
                if self.budget.is_spent:
                    return False
                refusal = self._insert(op, time, start - 1 if backward else start)
            if refusal is None:
                return True
        return False

    def _evict(self, op: int) -> None:
        self.evictions[op] += 1
        self.placed.remove(op)
        for arc in self.unit_arcs:
            if op in arc[:2]:
                self.pushes[arc.source].remove(self._unit_push(arc))
        self.unit_arcs = [arc for arc in self.unit_arcs if op not in arc[:2]]
        self.budget.steps -= len(self.unit_arcs) // 2
        for unit in self.holds[op]:
            self.members[unit].remove(op)
            if self.members[unit]:
                (before, iteration_before), (after, iteration_after) = self._around(
                    unit, self.times[op], self.turns[op]
                )
                bridge = Arc(
                    before, after, self.holds[before][unit], iteration_after - iteration_before
                )
                self.unit_arcs.append(bridge)
                self.pushes[before].append(self._unit_push(bridge))

    def _unit_push(self, arc: Arc) -> tuple[int, int, bool]:
        return arc.target, arc.latency - arc.distance * self.interval, True

    def _around(self, unit: str, cut: int, turn: int) -> list[tuple[int, int]]:
        """(op, iteration) of what is on `unit` last before `cut`, and first after it."""
        members = self.members[unit]
        times = self.times
        interval = self.interval
        self.budget.steps -= len(members) // 4
        if unit in self.pools:
            return self._around_in_pool(unit, cut, turn)
        ages = [(cut - times[op]) % interval for op in members]
        before = members[ages.index(min(ages))]
        after = members[ages.index(max(ages))]
        return [
            (before, (cut - times[before]) // interval),
            (after, (cut - times[after]) // interval + 1),
        ]

    def _around_in_pool(self, unit: str, cut: int, turn: int) -> list[tuple[int, int]]:
        """`_around`, on the copy that an op of this turn has in iteration 0."""
        copies = self.pools[unit]
        latest = []
        for op in self.members[unit]:
            ahead = self.turns[op] - turn
            rounds, age = divmod(
                cut - self.times[op] - ahead * self.interval, copies * self.interval
            )
            latest.append((age, op, ahead + rounds * copies))
        _, before, iteration_before = min(latest)
        _, after, iteration_after = max(latest)
        return [(before, iteration_before), (after, iteration_after + copies)]

    def _turns_to_try(self, op: int, unit: str, wanted: int, cut: int) -> list[int]:
        """The turns that put `op` beside another op, the best fit first."""
        interval = self.interval
        turns = set[int]()
        for other in self.members[unit]:
            end = self.times[other] + self.holds[other][unit]
            for time in (self.times[other], end - interval, end):
                turns.add((self.turns[other] - (cut - time) // interval) % self.pools[unit])

        def mismatch(turn: int) -> tuple[int, int]:
            (before, iteration_before), (after, iteration_after) = self._around(unit, cut, turn)
            free = self.times[before] + iteration_before * interval + self.holds[before][unit]
            last = self.times[after] + iteration_after * interval - self.holds[op][unit]
            return max(free - wanted, 0) + max(wanted - last, 0), wanted - free

        return sorted(turns, key=mismatch) or [0]

    def _aim(self, op: int) -> tuple[int, int]:
        """The time and the cut that `op` would like."""
        if op in self.anchoring.anchors and not self.evictions[op]:
            return self._aim_anchor(op)
        is_late = op in self.anchoring.late
        for late in (is_late, not is_late):
            if bound := self._bound(op, late):
                time, latency = bound
                if not late and not self.evictions[op]:
                    # If a limit on stages holds it back, whole intervals keep its position.
                    time += -(min(time - self.times[op], 0) // self.interval) * self.interval
                return time, self._cut(op, time, latency % self.interval, late)
        # Nothing ties it to a placed op, so it stays beside its neighbour in the input.
        if earlier := [other for other in self.placed if other < op]:
            return (self.times[max(earlier)],) * 2
        time = self.times[min(self.placed)] if self.placed else 0
        return time, time - 1

    def _aim_anchor(self, op: int) -> tuple[int, int]:
        time = 0
        if (last := self.last_anchor) is not None:
            held = (cycles for unit, cycles in self.holds[last].items() if unit not in self.pools)
            time = self.times[last] + max(held, default=0)
        if bound := self._bound(op, late=True):
            time = min(time, bound[0])
        time = max(time, self.times[op])
        self.last_anchor = op
        return time, time - 1

    def _bound(self, op: int, late: bool) -> tuple[int, int] | None:
        """The latest or earliest time that moves no placed op, and the weight of the path to it.

        No arc has negative slack, so Dijkstra's search meets the tightest placed op first.
        """
        sign, neighbours = (1, self.successors) if late else (-1, self.predecessors)
        times = self.times
        least = {op: 0}
        frontier = [(0, op)]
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
        """The policy's cut for an op that would start at `time`, `latency` from a placed one."""
        if self.policy is Policy.ADJACENT and late:
            return time + latency - 1
        if self.policy is Policy.COVERED and ISSUE_PORT in self.holds[op]:
            for cut, cover in self._covers(op, time + latency if late else time - latency, late):
                if cover >= latency:
                    return cut
        return time if late else time - 1

    def _covers(self, op: int, origin: int, late: bool) -> Iterator[tuple[int, int]]:
        """Cuts ever further from the placed op at `origin`, with the issue cycles up to each.

        Small ops alone are thin cover, should their costs be off. So a cut either has only the
        producer's own issue for cover, or lies past an anchor.
        """
        cover = self.holds[op][ISSUE_PORT] if late else 0
        is_past_anchor = False
        yield origin - 1, cover
        for start, other in self._instances([ISSUE_PORT], origin - 1, late):
            cover += self.holds[other][ISSUE_PORT]
            is_past_anchor |= other in self.anchoring.anchors
            if is_past_anchor or start == origin:
                yield start - 1 if late else start, cover

    def _instances(self, units: Iterable[str], cut: int, backward: bool) -> list[tuple[int, int]]:
        """(start, op) on `units` for one interval, walking away from `cut`."""
        ops = {op for unit in units for op in self.members[unit]}
        times = self.times
        self.budget.steps -= len(ops)
        ahead = sorted((cut + 1 + (times[op] - cut - 1) % self.interval, op) for op in ops)
        if backward:
            return [(start - self.interval, op) for start, op in reversed(ahead)]
        return ahead

    def _insert(self, op: int, wanted: int, cut: int) -> _Refusal | None:
        """Give `op` the position at `cut`, in the first turn that allows it."""
        if not self.pools or not (pooled := self.pools.keys() & self.holds[op]):
            return self._insert_in_turn(op, wanted, cut, 0)
        refusals = []
        for turn in self._turns_to_try(op, pooled.pop(), wanted, cut):
            if (refusal := self._insert_in_turn(op, wanted, cut, turn)) is None:
                return None
            refusals.append(refusal)
        too_early, too_late, culprits = zip(*refusals, strict=True)
        return _Refusal(all(too_early), all(too_late), culprits[0])

    def _insert_in_turn(self, op: int, wanted: int, cut: int, turn: int) -> _Refusal | None:
        times = self.times
        interval = self.interval
        arcs = []
        soonest = times[op]
        for unit, hold in self.holds[op].items():
            if self.members[unit]:
                (before, iteration_before), (after, iteration_after) = self._around(unit, cut, turn)
                busy = self.holds[before][unit]
                arcs += [
                    Arc(before, op, busy, -iteration_before),
                    Arc(op, after, hold, iteration_after),
                ]
                soonest = max(soonest, times[before] + iteration_before * interval + busy)
                wanted = min(wanted, times[after] + iteration_after * interval - hold)
        for arc in arcs:
            self.pushes[arc.source].append(self._unit_push(arc))
        if refusal := self._push(op, max(soonest, wanted)):
            for arc in arcs:
                self.pushes[arc.source].pop()
            return refusal
        self.unit_arcs += arcs
        self.placed.add(op)
        self.turns[op] = turn
        for unit in self.holds[op]:
            self.members[unit].append(op)
        return None

    def _push(self, op: int, time: int) -> _Refusal | None:
        """Move `op` to `time` and the rest out of its way, or else change nothing.

        The longest push goes first, so each node moves once.
        """
        times = self.times
        moved = {op: time}
        frontier = [(times[op] - time, op)]
        pusher: dict[int, tuple[int, bool]] = {}
        while frontier:
            key, node = heappop(frontier)
            now = moved[node]
            if key != times[node] - now:
                continue
            self.budget.steps -= len(self.pushes[node]) // 2 + 2
            for other, weight, is_unit in self.pushes[node]:
                if (due := now + weight) <= times[other] or due <= moved.get(other, due - 1):
                    continue
                pusher[other] = node, is_unit
                if other == op:
                    return _refusal(op, pusher)
                moved[other] = due
                heappush(frontier, (times[other] - due, other))
        for node, now in moved.items():
            times[node] = now
        return None


def _refusal(op: int, pusher: Mapping[int, tuple[int, bool]]) -> _Refusal:
    """Trace a push that came back to `op`, given who pushed each node and whether on a unit."""
    node = op
    culprits = set[int]()
    while True:
        source, is_unit = pusher[node]
        if is_unit:
            culprits |= {source, node}
        if source == op:
            return _Refusal(not pusher[op][1], not is_unit, culprits - {op})
        node = source
