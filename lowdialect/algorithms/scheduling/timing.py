"""Start times that satisfy a set of `Arc`s.

At a fixed interval an arc is a difference constraint of weight latency - distance * interval. The
least solution is a longest-path problem, and there is one unless some cycle has positive weight.
"""

from collections.abc import Sequence

from lowdialect.algorithms.integers import ceil_div
from lowdialect.algorithms.scheduling.body import Arc, SearchBudget


class Network:
    """Arcs between nodes. Naming `nodes` roughly in order of time makes solving quicker."""

    def __init__(self, nodes: Sequence[int], arcs: Sequence[Arc], budget: SearchBudget) -> None:
        self.nodes = nodes
        self.arcs = arcs
        self.budget = budget
        self.leaving: list[list[Arc]] = [[] for _ in nodes]
        for arc in arcs:
            self.leaving[arc.source].append(arc)

    def least_interval(self, at_least: int) -> int:
        """The least interval from `at_least` on that has a solution, of which one must exist."""
        interval = at_least
        while cycle := self._relax([0] * len(self.nodes), interval, 1):
            latency = sum(a.latency for a in cycle)
            distance = sum(a.distance for a in cycle)
            interval = ceil_div(latency, distance)
        return interval

    def raised(self, floor: Sequence[int], interval: int, step: int = 1) -> list[int]:
        """The least solution that exceeds `floor` by multiples of `step`, where one exists."""
        times = list(floor)
        cycle = self._relax(times, interval, step)
        assert not cycle
        return times

    def lowered(self, ceiling: Sequence[int], interval: int, step: int = 1) -> list[int]:
        """The mirror image of `raised`."""
        arcs = [Arc(target, source, *rest) for source, target, *rest in self.arcs]
        mirror = Network(self.nodes[::-1], arcs, self.budget)
        return [-time for time in mirror.raised([-time for time in ceiling], interval, step)]

    def _relax(self, times: list[int], interval: int, step: int) -> list[Arc]:
        """Bellman-Ford, in place. Gives a cycle of positive weight, or nothing once settled."""
        pusher: dict[int, Arc] = {}
        stale = [True] * len(times)
        while any(stale):
            for node in self.nodes:
                if not stale[node]:
                    continue
                stale[node] = False
                self.budget.steps -= len(self.leaving[node]) // 2
                for arc in self.leaving[node]:
                    _, target, latency, distance = arc
                    short = times[node] + latency - distance * interval - times[target]
                    if short > 0:
                        times[target] += short + -short % step
                        pusher[target] = arc
                        stale[target] = True
            self.budget.steps -= len(times)
            if cycle := _cycle_among(pusher):
                return cycle
        return []


def _cycle_among(pusher: dict[int, Arc]) -> list[Arc]:
    """Nodes that each last pushed the next form a cycle only if its weight is positive."""
    seen: set[int] = set()
    for node in pusher:
        walk = []
        while node in pusher and node not in seen:
            seen.add(node)
            walk.append(node)
            node = pusher[node].source
        if node in walk:
            return [pusher[member] for member in walk[walk.index(node) :]]
    return []
