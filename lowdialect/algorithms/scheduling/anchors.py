"""Node ordering for modulo scheduling: which ops go first, and which go early or late.

The *anchors* are the multiplies, or else the ops of the busiest unit; they keep their input order.
What feeds them goes as late as it can, and what they feed as early, so that results live briefly.
The exception is a writer of a buffer whose slot count is given. The slots are paid for, so it goes
as early as they allow: just after the last reader of the slot that it overwrites.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

from lowdialect.algorithms.flow import reachable
from lowdialect.algorithms.op_desc import ISSUE_PORT, ResourceKind
from lowdialect.algorithms.scheduling.body import Body
from lowdialect.algorithms.scheduling.model import EdgeKind


@dataclass(frozen=True)
class Anchoring:
    """The anchors of a loop body, and the ops that go as late as they can."""

    anchors: frozenset[int]
    late: frozenset[int]
    sequence: tuple[int, ...]
    """The ops that hold anything, each after those that it is placed against."""

    @classmethod
    def of(cls, body: Body) -> Self:
        consumers = [set[int]() for _ in body.ops]
        predecessors = [set[int]() for _ in body.ops]
        sources = [set[int]() for _ in body.ops]
        for producer, consumer, kind, distance, *_ in body.edges:
            if kind == EdgeKind.FLOW:
                consumers[producer].add(consumer)
            if distance == 0:
                predecessors[consumer].add(producer)
            if kind == EdgeKind.FLOW or distance == 0:
                sources[consumer].add(producer)
        anchors = _anchors(body)
        fed = reachable(anchors, consumers)
        feeders = reachable(fed, sources) - fed
        hoisted = {op for buffer in body.buffers if buffer.depth for op in buffer.writers}
        late = feeders - hoisted
        sequence = [op for op in body.order if op in anchors]
        for group, needs in (
            (fed - anchors, predecessors),
            (feeders, consumers),
            (set(body.order) - fed - feeders, predecessors),
        ):
            for layer in _layers(group, needs):
                # Of two ops that want one position, the later to be placed gets it. This keeps
                # them in their input order.
                sequence += sorted(layer & late) + sorted(layer - late, reverse=True)
        placed = tuple(op for op in sequence if body.holds[op])
        return cls(frozenset(anchors), frozenset(late), placed)


def _anchors(body: Body) -> set[int]:
    mma_unit = ResourceKind.MMA_UNIT.name
    ranks = {u: (u == mma_unit, u != ISSUE_PORT, body.busy_cycles(u)) for u in body.unit_load}
    unit = max(ranks, key=ranks.__getitem__, default=None)
    return {op for op, holds in enumerate(body.holds) if unit in holds}


def _layers(group: set[int], needs: Sequence[set[int]]) -> Iterator[set[int]]:
    """Peel off the ops that need no other of the group; of a cycle, its last op."""
    left = set(group)
    while left:
        layer = {op for op in left if needs[op] & left <= {op}} or {max(left)}
        left -= layer
        yield layer
