"""The registers and buffer slots that a modulo schedule keeps in use."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from lowdialect.algorithms.flow import reachable
from lowdialect.algorithms.integers import ceil_div
from lowdialect.algorithms.op_desc import OpRole
from lowdialect.algorithms.scheduling.body import Body, occupancy
from lowdialect.algorithms.scheduling.model import Buffer, Edge, EdgeKind


class LiveResult(NamedTuple):
    """An op's result. It lives from that op's start until the last of `ends`."""

    producer: int
    registers: int
    ends: list[tuple[int, int, int]]
    """(op, distance, cycles after the op's start)."""


def register_values(body: Body) -> list[LiveResult]:
    """The results that take registers.

    An operand lives while its reader issues and holds its unit. But an *accumulator*, a value on a
    cycle of register edges, is updated in place: it ends where the next begins, so counts once.
    So does the operand of an elementwise op that kills as many registers.
    """
    flows: list[list[Edge]] = [[] for _ in body.ops]
    for edge in body.edges:
        if edge.kind == EdgeKind.FLOW:
            flows[edge.producer].append(edge)
    carriers = [
        [edge for edge in edges if edge.registers] or (edges if op.vgpr_def else [])
        for op, edges in zip(body.ops, flows, strict=True)
    ]
    sources: list[list[int]] = [[] for _ in body.ops]
    for edges in carriers:
        for edge in edges:
            sources[edge.consumer].append(edge.producer)
    reading = [max(op.issue, occupancy(op), 1) for op in body.ops]
    overwriting = {
        index: op.vgpr_kill for index, op in enumerate(body.ops) if op.role == OpRole.VALU_COMPUTE
    }
    values = []
    for index, (op, edges) in enumerate(zip(body.ops, carriers, strict=True)):
        if registers := max([op.vgpr_def, *(edge.registers for edge in edges)]):
            upstream = reachable([index], sources)
            in_place = upstream | {op for op, kills in overwriting.items() if kills >= registers}
            ends = [
                (reader, distance, 0 if reader in in_place else reading[reader])
                for _, reader, _, distance, *_ in edges
            ]
            values.append(LiveResult(index, registers, ends or [(index, 0, max(op.latency, 1))]))
    return values


def register_floor(values: Sequence[LiveResult]) -> tuple[int, list[int]]:
    """Registers that any schedule needs at once, and whose: some op's operands and its result."""
    together: dict[int, dict[int, int]] = defaultdict(dict)
    for producer, registers, ends in values:
        readers = [op for op, _, cycles in ends if cycles]
        # An accumulator that is passed on at once may never be live at all.
        for op in [*readers, producer] if readers else ():
            together[op][producer] = registers
    most = max(together.values(), key=lambda live: sum(live.values()), default={})
    return sum(most.values()), sorted(most)


def register_peak(
    values: Sequence[LiveResult], start: Sequence[int], interval: int
) -> tuple[int, list[int]]:
    """The most registers that are live at once in the steady state, and whose they are."""
    spans = []
    changes = {0: 0}
    for producer, registers, ends in values:
        end = max(start[op] + distance * interval + cycles for op, distance, cycles in ends)
        spans.append((producer, start[producer], end))
        for time, change in ((start[producer], registers), (end, -registers)):
            iteration, slot = divmod(time, interval)
            changes[slot] = changes.get(slot, 0) + change
            changes[0] -= iteration * change  # the copies that are live as the kernel begins
    slots = sorted(changes)
    peak, slot = max(zip(accumulate(changes[slot] for slot in slots), slots, strict=True))
    return peak, [op for op, born, end in spans if (slot - born) % interval < end - born]


def needed_slots(body: Body, buffer: Buffer, start: Sequence[int], interval: int) -> int:
    """The slots in use at once: each from its first write's start to its last read's end."""
    born = min((start[writer] for writer in buffer.writers), default=None)
    if born is None:
        return 1
    ends = (
        start[reader] + lag * interval + max(body.ops[reader].latency, 1)
        for reader, lag in body.lags(buffer).items()
    )
    return max(body.least_slots(buffer), ceil_div(max(ends, default=born) - born, interval))
