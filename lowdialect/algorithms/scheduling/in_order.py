"""Scheduling without software pipelining: one iteration, and only edges of distance 0.

An order's *makespan* comes from visiting its ops in turn. An op starts once its predecessors allow
and its unit's clock has come; it then moves that clock. The MMA unit and the VALU have a clock
each. A unit that the machine names has as many as its capacity, and an op takes the earliest. Under
a contention penalty, shared and global accesses have one between them. Issue is free, so an op may
start before one that precedes it in the order. An op that names a queue finishes no sooner than the
one before it there.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from lowdialect.algorithms.integers import ceil_div
from lowdialect.algorithms.op_desc import ResourceKind
from lowdialect.algorithms.scheduling.body import Body, SearchBudget, is_serial, occupancy

_MEMORY_UNITS = (ResourceKind.LDS, ResourceKind.GLOBAL_MEM)
_NO_CLOCK = 0
"""It stays at 0."""
_MEMORY_CLOCK = 1


class Prefix(NamedTuple):
    """The first ops of an order, and all that the rest depends on."""

    order: tuple[int, ...]
    placed: int
    """A bit for each op of `order`."""
    ready: tuple[int, ...]
    """When each op's placed predecessors let it start; 0 once it is placed itself."""
    clocks: tuple[int, ...]
    """Those of one unit are neighbours, the earliest first. Each queue's come last."""
    makespan: int
    live: int
    peak: int


class Iteration:
    """The timing of one iteration of `body`."""

    def __init__(self, body: Body, contention_penalty: int = 0) -> None:
        self.body = body
        self.durations = [op.latency for op in body.ops]
        self.clock_of = [_NO_CLOCK] * body.size
        self.holds = [0] * body.size
        self.widths = {_MEMORY_CLOCK: 1}
        """How many clocks each unit has, by the index of its first."""
        firsts: dict[str, int] = {}
        for unit, users in Counter(op.unit for op in body.ops).items():
            firsts[unit] = 1 + sum(self.widths.values())
            self.widths[firsts[unit]] = min(body.capacity(unit), users)
        for index, op in enumerate(body.ops):
            if is_serial(op) or op.unit in body.machine.capacities:
                self.clock_of[index] = firsts[op.unit]
                self.holds[index] = occupancy(op)
                self.durations[index] = max(op.latency, occupancy(op))
            elif op.resource in _MEMORY_UNITS and contention_penalty:
                self.clock_of[index] = _MEMORY_CLOCK
                self.holds[index] = contention_penalty
        self.successors: list[list[tuple[int, int]]] = [[] for _ in body.ops]
        self.needs = [0] * body.size
        for source, target, latency, distance in body.arcs:
            if distance == 0:
                self.successors[source].append((target, latency))
                self.needs[target] |= 1 << source
        unit_clocks = 1 + sum(self.widths.values())
        queues = enumerate(body.queues.values(), unit_clocks)
        self.queue_of = {op: clock for clock, members in queues for op in members}
        """The clock that says when an op's queue runs empty."""
        self.waiters: dict[int, list[int]] = {op: [] for op in self.queue_of}
        """The ops that wait for one of those to finish, by an edge with no latency of its own."""
        for edge in body.edges:
            if edge.producer in self.waiters and edge.distance == 0 and edge.latency is None:
                self.waiters[edge.producer].append(edge.consumer)
        clocks = (0,) * (unit_clocks + len(body.queues))
        self.empty = Prefix((), 0, (0,) * body.size, clocks, 0, 0, 0)

    def start(self, prefix: Prefix, op: int) -> int:
        return max(prefix.ready[op], prefix.clocks[self.clock_of[op]])

    def extend(self, prefix: Prefix, op: int) -> Prefix:
        start = self.start(prefix, op)
        desc = self.body.ops[op]
        ready = list(prefix.ready)
        clocks = list(prefix.clocks)
        ready[op] = 0
        for successor, latency in self.successors[op]:
            ready[successor] = max(ready[successor], start + latency)
        if (first := self.clock_of[op]) != _NO_CLOCK:
            clocks[first] = start + self.holds[op]
            if (end := first + self.widths[first]) > first + 1:
                clocks[first:end] = sorted(clocks[first:end])
        if (queue := self.queue_of.get(op)) is not None:
            clocks[queue] = max(clocks[queue], start + desc.latency)
            for waiter in self.waiters[op]:
                ready[waiter] = max(ready[waiter], clocks[queue])
        return Prefix(
            order=(*prefix.order, op),
            placed=prefix.placed | 1 << op,
            ready=tuple(ready),
            clocks=tuple(clocks),
            makespan=max(prefix.makespan, start + self.durations[op]),
            live=prefix.live + desc.vgpr_def - desc.vgpr_kill,
            peak=max(prefix.peak, prefix.live + desc.vgpr_def),
        )

    def replay(self, order: Sequence[int]) -> tuple[Prefix, list[int]]:
        """The whole order, and each op's start."""
        prefix = self.empty
        starts = [0] * self.body.size
        for op in order:
            starts[op] = self.start(prefix, op)
            prefix = self.extend(prefix, op)
        return prefix, starts

    def lower_bound(self) -> int:
        """The longest path, or a unit's first chance to start plus its work over its capacity."""
        soonest = [0] * self.body.size
        for op in self.body.order:
            for successor, latency in self.successors[op]:
                soonest[successor] = max(soonest[successor], soonest[op] + latency)
        bounds = [start + cycles for start, cycles in zip(soonest, self.durations, strict=True)]
        for clock, width in self.widths.items():
            ops = [op for op in self.body.order if self.clock_of[op] == clock]
            if ops and clock == _MEMORY_CLOCK:
                # The last access may finish before its penalty has passed.
                last = min(min(self.durations[op], self.holds[op]) for op in ops)
                bounds.append(sum(self.holds[op] for op in ops[1:]) + last)
            elif ops:
                busy = ceil_div(sum(self.holds[op] for op in ops), width)
                bounds.append(min(soonest[op] for op in ops) + busy)
        return max(bounds, default=0)


class ExactSearch:
    """Branch and bound over topological orders: least makespan, then least register peak."""

    def __init__(self, iteration: Iteration, max_vgpr: int | None, budget: SearchBudget) -> None:
        self.iteration = iteration
        self.max_vgpr = max_vgpr
        self.budget = budget
        ops = iteration.body.ops
        self.least_peak = sum(op.vgpr_def - op.vgpr_kill for op in ops)
        kills = any(op.vgpr_kill for op in ops)
        # An op that moves no clock and cannot raise the peak loses nothing by going at once.
        self.is_free = [
            clock == _NO_CLOCK and not op.queue and not (kills and op.vgpr_def)
            for op, clock in zip(ops, iteration.clock_of, strict=True)
        ]
        self.tails = list(iteration.durations)
        for op in reversed(iteration.body.order):
            for successor, latency in iteration.successors[op]:
                self.tails[op] = max(self.tails[op], latency + self.tails[successor])

    def run(self, first: Prefix) -> tuple[Prefix | None, bool]:
        """The best order that fits, starting from `first`, and whether the search was complete."""
        body = self.iteration.body
        best = first if self._fits(first.peak) else None
        pending = [iter([self.iteration.empty])]
        seen = set()
        while pending:
            if (prefix := next(pending[-1], None)) is None:
                pending.pop()
                continue
            if self.budget.is_spent:
                return best, False
            self.budget.steps -= body.size
            peak = max(prefix.peak, self.least_peak)
            if not self._fits(peak) or prefix[1:] in seen:
                continue
            seen.add(prefix[1:])
            if best and (self._bound(prefix), peak) >= (best.makespan, best.peak):
                continue
            if len(prefix.order) == body.size:
                best = prefix
            else:
                pending.append(self._children(prefix))
        return best, True

    def _fits(self, peak: int) -> bool:
        return self.max_vgpr is None or peak <= self.max_vgpr

    def _children(self, prefix: Prefix) -> Iterator[Prefix]:
        iteration = self.iteration
        placed = prefix.placed
        ready = [
            op
            for op, needs in enumerate(iteration.needs)
            if not placed >> op & 1 and not needs & ~placed
        ]
        free = [op for op in ready if self.is_free[op]]
        # The most urgent first, so that a search which is cut short has still found a good order.
        ready.sort(key=lambda op: (iteration.start(prefix, op), -self.tails[op]))
        return (iteration.extend(prefix, op) for op in free[:1] or ready)

    def _bound(self, prefix: Prefix) -> int:
        """No order that begins with `prefix` finishes sooner."""
        iteration = self.iteration
        bound = prefix.makespan
        soonest = list(prefix.ready)
        on_clock: list[list[tuple[int, int, int]]] = [[] for _ in prefix.clocks]
        for op in iteration.body.order:
            if not prefix.placed >> op & 1:
                clock = iteration.clock_of[op]
                hold = iteration.holds[op]
                start = max(soonest[op], prefix.clocks[clock])
                bound = max(bound, start + self.tails[op])
                on_clock[clock].append((start, hold, self.tails[op] - hold))
                for successor, latency in iteration.successors[op]:
                    soonest[successor] = max(soonest[successor], start + latency)
        for clock, width in iteration.widths.items():
            if on_clock[clock]:
                starts, holds, tails = zip(*on_clock[clock], strict=True)
                busy = ceil_div(sum(holds), width)
                bound = max(bound, min(starts) + busy + min(tails))
        return bound
