"""Loop rotation: the body's own order, with the loop's branch just after its last multiply.

A *head* precedes the first multiply, and a *tail* follows the last. While that one runs, the warp
has nothing to do, so it branches and runs the next iteration's head, and only then the tail:

    head, multiplies, tail      becomes      head (i + 1), tail (i), multiplies (i + 1)

Under a warpgroup that waits for each wgmma, this hides the loop's counters and its ring's wait.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from lowdialect.algorithms.op_desc import ResourceKind
from lowdialect.algorithms.scheduling.body import Arc, Body, SearchBudget
from lowdialect.algorithms.scheduling.timing import Network


def rotated_order(body: Body) -> tuple[list[int], list[int]]:
    """The kernel's order, and each op's stage. With no head to hide, the body stays as it is."""
    ops = range(body.size)
    multiplies = [op for op in ops if body.ops[op].resource is ResourceKind.MMA_UNIT]
    tail = ops[max(multiplies, default=0) + 1 :]
    head = _ahead_of(body, ops[: min(multiplies, default=0)], tail)
    if not head:
        return list(ops), [0] * body.size
    rest = [op for op in ops[: tail.start] if op not in head]
    return [*head, *tail, *rest], [int(op in tail) for op in ops]


def _ahead_of(body: Body, ops: range, tail: range) -> list[int]:
    """Those of `ops` that need nothing of the last iteration's tail."""
    found: list[int] = []
    for op in ops:
        needs = [arc for arc in body.arcs if arc.target == op]
        is_ready = all(arc.source in found for arc in needs if arc.distance == 0)
        if is_ready and not any(arc.source in tail for arc in needs if arc.distance == 1):
            found.append(op)
    return found


def kernel_times(body: Body, order: Sequence[int], stage: Sequence[int]) -> tuple[int, list[int]]:
    """The least interval at which a kernel can run in this order, and each op's start."""
    arcs = [
        Arc(source, target, latency, distance + stage[target] - stage[source])
        for source, target, latency, distance in body.arcs
    ]
    arcs += [Arc(first, then, 0, 0) for first, then in pairwise(order)]
    arcs += [Arc(last, order[0], 1, 1) for last in order[-1:]]
    arcs += [arc for unit in body.unit_load for arc in _in_turn(body, unit, order)]
    network = Network(order, arcs, SearchBudget(0))
    interval = network.least_interval(1)
    slots = network.raised([0] * body.size, interval)
    first = min(slots, default=0)
    return interval, [slot - first + n * interval for slot, n in zip(slots, stage, strict=True)]


def _in_turn(body: Body, unit: str, order: Sequence[int]) -> Iterator[Arc]:
    """An op waits for the one that took the unit `capacity` turns before it."""
    users = [op for op in order if unit in body.holds[op]]
    for turn, op in enumerate(users):
        distance, later = divmod(turn + body.capacity(unit), len(users))
        yield Arc(op, users[later], body.holds[op][unit], distance)
