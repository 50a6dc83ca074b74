"""Modulo scheduling: iteration i runs op v at start[v] + i * interval, for the least interval.

No interval is below ResMII, the greatest load per capacity of any unit, or RecMII, the greatest
latency per iteration of any cycle of edges. The search begins there. `ModuloPlacement` picks an
order for each unit; here that order is squeezed to its least interval, and given times with short
lifetimes.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from lowdialect.algorithms.op_desc import ISSUE_PORT
from lowdialect.algorithms.scheduling.anchors import Anchoring
from lowdialect.algorithms.scheduling.body import (
    Arc,
    Body,
    SearchBudget,
    occupancy,
    topological_order,
)
from lowdialect.algorithms.scheduling.lifetimes import (
    register_floor,
    register_peak,
    register_values,
)
from lowdialect.algorithms.scheduling.placement import ModuloPlacement, Policy
from lowdialect.algorithms.scheduling.timing import Network
from lowdialect.errors import Error


class Pipeline(NamedTuple):
    """A modulo schedule. Of two, the lesser is the better."""

    interval: int
    registers: int
    stages: int
    start: list[int]


def kernel_order(body: Body, pipeline: Pipeline) -> list[int]:
    """The ops by their cycle within the interval. Ties go by the edges, and then by input order."""
    start = pipeline.start
    interval = pipeline.interval
    ties = (
        (source, target)
        for source, target, _, distance in body.arcs
        if start[target] + distance * interval == start[source]
    )
    return sorted(topological_order(body.size, ties), key=lambda op: start[op] % interval)


class ModuloSearch:
    """The search for one body. `bound` is a proved least interval."""

    def __init__(
        self, body: Body, max_vgpr: int | None, max_stages: int | None, budget: SearchBudget
    ) -> None:
        self.body = body
        self.max_vgpr = max_vgpr
        self.max_stages = max_stages
        self.budget = budget
        self.anchoring = Anchoring.of(body)
        self.values = register_values(body)
        self.edges = Network(body.order, body.arcs, budget)
        self.res_mii = max(map(body.busy_cycles, body.unit_load), default=0)
        self.rec_mii = self.edges.least_interval(0)
        # One more node, the origin, precedes every op by less than the stages allowed.
        origin = body.size
        self.arcs = list(body.arcs)
        for op in range(body.size) if max_stages else ():
            self.arcs += [Arc(origin, op, 0, 0), Arc(op, origin, 1, max_stages or 0)]
        self.network = Network([origin, *body.order], self.arcs, budget)
        self.bound = self.network.least_interval(max(self.res_mii, self.rec_mii, 1))
        self.best: Pipeline | None = None
        self.leanest: Pipeline | None = None
        self.was_cut_short = False

    def run(self) -> Pipeline:
        """The best pipeline found. The body's own order is the one to beat."""
        as_written = self._finish(self._input_order_arcs(), self.network.nodes, None)
        floor, ops = register_floor(self.values)
        if self.max_vgpr is not None and floor > self.max_vgpr:
            raise Error(
                f"no schedule within {self.max_vgpr} registers exists: the results of "
                f"{self.body.listing(ops)} must be live together; allow {floor} at the least "
                f"({as_written.registers} are sure to do), or use smaller tiles"
            )
        self._offer(as_written)
        if self.body.size and not self._attempt(self.bound, evictions=0):
            self._climb()
            self._bisect()
        if self.best is None:
            raise self._register_error()
        return self.best

    def _climb(self) -> None:
        """Find some good pipeline soon, in ever longer strides from the bound."""
        ops = self.body.ops
        stride = self.bound // 4 + 1
        serial = sum(max(op.latency, op.issue, occupancy(op), 1) for op in ops)
        serial += sum(edge.latency or 0 for edge in self.body.edges)
        while not self.best or self.bound + stride < self.best.interval:
            if (
                self._attempt(self.bound + stride, self.body.size)
                or self.was_cut_short
                or stride > serial
            ):
                return
            stride *= 2

    def _bisect(self) -> None:
        failed = self.bound - 1
        while self.best and failed + 1 < self.best.interval and not self.was_cut_short:
            interval = (failed + self.best.interval) // 2
            if not self._attempt(interval, self.body.size):
                failed = interval

    def _attempt(self, interval: int, evictions: int) -> bool:
        """Whether a pipeline of at most `interval` that fits the registers is now known."""
        soonest = self.network.raised([0] * (self.body.size + 1), interval)
        capacities = self.body.machine.capacities
        for policy, holds in self._policies(interval):
            trial = ModuloPlacement(
                holds, capacities, self.anchoring, self.arcs, soonest, interval, policy, self.budget
            )
            if trial.run(evictions):
                nodes = sorted(self.network.nodes, key=trial.times.__getitem__)
                # Squeezing can lengthen a lifetime past the limit, so the loose form gets a turn.
                for target in (None, interval):
                    if self._offer(self._finish(trial.unit_arcs, nodes, target)):
                        return True
            if self.budget.is_spent:
                self.was_cut_short = not self.best or self.best.interval > self.bound
                break
        return bool(self.best and self.best.interval <= interval)

    def _policies(self, interval: int) -> Iterator[tuple[Policy, Sequence[Mapping[str, int]]]]:
        holds = self.body.holds
        issue = self.body.unit_load.get(ISSUE_PORT, 0)
        if issue and issue == self.res_mii:
            yield Policy.COVERED, holds
        yield Policy.TIMELY, holds
        if 0 < issue < self.res_mii:
            yield Policy.COVERED, holds
        if self.max_vgpr is not None:
            # Registers are freed before others are filled only if their users take turns.
            turns = [dict(held) for held in holds]
            for value in self.values:
                for op in (value.producer, *(end[0] for end in value.ends)):
                    if turns[op]:
                        turns[op][ISSUE_PORT] = max(turns[op].values())
            if sum(held.get(ISSUE_PORT, 0) for held in turns) <= interval:
                yield Policy.ADJACENT, turns

    def _input_order_arcs(self) -> list[Arc]:
        """Every unit takes its ops in the body's order, one iteration after another.

        The copies of a unit take whole iterations in turn.
        """
        arcs = []
        holds = self.body.holds
        for unit in self.body.unit_load:
            ops = [op for op in self.body.order if unit in holds[op]]
            arcs += [Arc(before, after, holds[before][unit], 0) for before, after in pairwise(ops)]
            arcs.append(Arc(ops[-1], ops[0], holds[ops[-1]][unit], self.body.capacity(unit)))
        return arcs

    def _finish(self, unit_arcs: list[Arc], nodes: Sequence[int], interval: int | None) -> Pipeline:
        """Times for the units' orders, at `interval` or else at the least that they allow."""
        network = Network(nodes, self.arcs + unit_arcs, self.budget)
        interval = interval or network.least_interval(self.bound)
        start = self._compact(network, [0] * len(nodes), interval, 1)[: self.body.size]
        plain = self._hoist(self._pipeline(start, interval))
        # Moving an op by whole intervals disturbs no unit, and may save a stage.
        slots = [time % interval for time in plain.start]
        restaged = self._hoist(
            self._pipeline(self._compact(self.edges, slots, interval, interval), interval)
        )
        saves = restaged.stages < plain.stages and restaged.registers <= plain.registers
        return restaged if saves else plain

    def _compact(self, network: Network, floor: list[int], interval: int, step: int) -> list[int]:
        """Every op as early as it can be, and then the late ones as late."""
        times = network.raised(floor, interval, step)
        end = max(times, default=0)
        for op in self.anchoring.late:
            times[op] += (end - times[op]) // step * step
        return network.lowered(times, interval, step)

    def _pipeline(self, times: Sequence[int], interval: int) -> Pipeline:
        start = list(times)
        tied = {op for arc in self.body.arcs for op in arc[:2]}
        kept = [op for op in range(len(start)) if op in tied or self.body.holds[op]]
        for op in set(range(len(start))).difference(kept) if kept else ():
            # An op that nothing constrains stays before its neighbour in the input.
            start[op] = start[next((other for other in kept if other > op), kept[-1])]
        first = min(start, default=0)
        start = [time - first for time in start]
        registers, _ = register_peak(self.values, start, interval)
        self.budget.steps -= len(self.body.arcs) + 8 * len(start)
        return Pipeline(interval, registers, max(start, default=0) // interval + 1, start)

    def _hoist(self, pipeline: Pipeline) -> Pipeline:
        """Prefetch as far ahead as each given slot count allows, with the writer's inputs."""
        interval = pipeline.interval
        for buffer in self.body.buffers:
            if buffer.depth is None or not buffer.readers:
                continue
            reuses = list(map(self.body.arc, self.body.reuse_edges(buffer, buffer.depth)))
            pinned = self.anchoring.anchors.union(buffer.readers)
            for writer in set(buffer.writers) - pinned:
                start = pipeline.start
                free_at = max(
                    start[reader] + latency - distance * interval
                    for reader, target, latency, distance in reuses
                    if target == writer
                )
                for intervals in range((start[writer] - free_at) // interval, 0, -1):
                    if hoisted := self._moved_up(pipeline, writer, intervals, pinned):
                        pipeline = hoisted
                        break
        return pipeline

    def _moved_up(
        self, pipeline: Pipeline, op: int, intervals: int, pinned: frozenset[int]
    ) -> Pipeline | None:
        ceiling = list(pipeline.start)
        interval = pipeline.interval
        ceiling[op] -= intervals * interval
        if self.max_stages and max(ceiling) - ceiling[op] >= self.max_stages * interval:
            return None
        times = self.edges.lowered(ceiling, interval, interval)
        if any(times[other] != ceiling[other] for other in pinned):
            return None
        moved = self._pipeline(times, interval)
        is_short = self.max_stages is None or moved.stages <= self.max_stages
        return moved if is_short and moved.registers <= pipeline.registers else None

    def _offer(self, pipeline: Pipeline) -> bool:
        """Keep `pipeline` if it is the best so far. Says whether it fits the registers."""
        if not self.leanest or pipeline.registers < self.leanest.registers:
            self.leanest = pipeline
        if self.max_vgpr is not None and pipeline.registers > self.max_vgpr:
            return False
        if not self.best or pipeline[:3] < self.best[:3]:
            self.best = pipeline
        return True

    def _register_error(self) -> Error:
        assert self.leanest
        peak, ops = register_peak(self.values, self.leanest.start, self.leanest.interval)
        searched = " before the search ran out of budget" if self.was_cut_short else ""
        return Error(
            f"no schedule within {self.max_vgpr} registers was found{searched}: the leanest holds "
            f"{peak} at once, for {self.body.listing(ops)}; allow {peak} or use smaller tiles"
        )
