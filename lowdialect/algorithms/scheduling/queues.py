"""In-order completion under modulo scheduling.

An op that names a `queue` is finished only once every earlier entry of that queue is. So a quick op
behind a slow one is slow too, and by how much depends on the schedule. The search therefore assumes
a latency for each op, and is run again with longer ones until they hold.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from lowdialect.algorithms.scheduling.body import Body, occupancy


def queued_latencies(
    body: Body, order: Sequence[int], start: Sequence[int], interval: int
) -> dict[int, int]:
    """For each op in a queue, the cycles from its start until it has left the queue."""
    position = {op: index for index, op in enumerate(order)}

    def age(older: int, op: int) -> int:
        """Of the last instance of `older` to be issued by the time that `op` is."""
        gap = (start[op] - start[older]) % interval
        return interval if gap == 0 and position[older] > position[op] else gap

    return {
        op: max(body.ops[other].latency - age(other, op) for other in members)
        for members in body.queues.values()
        for op in members
    }


def slowest_latencies(body: Body) -> dict[int, int]:
    """Latencies that hold in any schedule: that of the slowest op of each queue."""
    return {
        op: max(body.ops[other].latency for other in members)
        for members in body.queues.values()
        for op in members
    }


def slowed(body: Body, latencies: Mapping[int, int]) -> Body:
    """`body` with at least these latencies. Waiting in a queue holds no unit."""
    ops = list(body.ops)
    for index, latency in latencies.items():
        if latency > (op := ops[index]).latency:
            ops[index] = replace(op, latency=latency, occupancy=max(occupancy(op), 1))
    return Body(ops, body.edges, body.buffers, body.names, body.machine)
