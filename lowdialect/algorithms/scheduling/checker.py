"""The schedulers' checker: replays a schedule against its ops, edges and limits.

It shares no code with the schedulers.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from lowdialect.algorithms.machine_desc import MachineDesc
from lowdialect.algorithms.op_desc import OpDesc, ResourceKind
from lowdialect.algorithms.scheduling.model import Buffer, Edge, Schedule


def check_schedule(
    ops: Sequence[OpDesc],
    edges: Iterable[Sequence[Any]],
    schedule: Schedule,
    *,
    max_vgpr: int | None = None,
    buffers: Sequence[Buffer] = (),
    shared_bytes: int | None = None,
    max_stages: int | None = None,
    machine: MachineDesc | None = None,
) -> list[str]:
    """Everything that is wrong with `schedule`; nothing, if it is sound."""
    if sorted(schedule.order) != list(range(len(ops))):
        return ["the order does not hold each op once"]
    machine = machine or MachineDesc()
    given = [Edge(*edge) for edge in edges]
    reuses = [edge for buffer in buffers for edge in _reuses(buffer, given, schedule)]
    faults = [*_broken_edges(ops, given + reuses, schedule), *_clashes(ops, schedule, machine)]
    if interval := schedule.initiation_interval:
        faults += _misshapen_kernel(schedule, interval)
        peak = _pipelined_registers(ops, given, schedule.start, interval)
    else:
        peak = _registers_in_order(ops, schedule.order)
    if peak != schedule.peak_vgpr:
        faults.append(f"{peak} registers are live, not {schedule.peak_vgpr}")
    for buffer in buffers:
        if buffer.depth not in (None, schedule.depths[buffer.name]):
            faults.append(f"buffer {buffer.name} has lost its depth of {buffer.depth}")
    sizes = machine.memories
    usual = next(iter(sizes)) if len(sizes) == 1 and shared_bytes is None else "shared"
    filled = Counter[str]()
    for buffer in buffers:
        filled[buffer.memory or usual] += buffer.slot_bytes * schedule.depths[buffer.name]
    for what, used, limit in (
        ("registers", peak, max_vgpr),
        ("bytes of shared memory", filled["shared"], shared_bytes),
        *((f"bytes of {memory}", filled[memory], size) for memory, size in sizes.items()),
        ("stages", max(schedule.stage, default=0) + 1, max_stages),
    ):
        if limit is not None and used > limit:
            faults.append(f"{used} {what} are more than {limit}")
    return faults


def _reuses(buffer: Buffer, edges: list[Edge], schedule: Schedule) -> Iterator[Edge]:
    """Write-after-read edges: iteration i's readers finish before i + depth writes."""
    reads = {(reader, 0) for reader in buffer.readers} | {
        (edge.consumer, edge.distance)
        for edge in edges
        if edge.kind == "FLOW" and edge.producer in buffer.writers
        if edge.consumer in buffer.readers
    }
    for reader, age in reads:
        for writer in buffer.writers:
            distance = schedule.depths[buffer.name] - age
            if (reader, 0) != (writer, distance):
                yield Edge(reader, writer, "ANTI", distance)


def _broken_edges(ops: Sequence[OpDesc], edges: list[Edge], schedule: Schedule) -> Iterator[str]:
    position = {op: index for index, op in enumerate(schedule.order)}
    start = schedule.start
    stage = schedule.stage
    interval = schedule.initiation_interval
    for source, target, kind, distance, latency, _ in edges:
        edge = f"the {kind} edge from op {source} to op {target} at distance {distance}"
        if (stage[target] + distance, position[target]) <= (stage[source], position[source]):
            yield f"the order breaks {edge}"
        if not interval:
            continue
        ready = (
            _finish(ops, source, schedule, interval) if latency is None else start[source] + latency
        )
        if start[target] + distance * interval < ready:
            yield f"the times break {edge}"


def _finish(ops: Sequence[OpDesc], op: int, schedule: Schedule, interval: int) -> int:
    """When iteration 0's op is done, and all that its queue took in the pass up to it."""
    index = schedule.order.index(op)
    ends = [schedule.start[op] + ops[op].latency]
    for position, other in enumerate(schedule.order):
        if ops[op].queue and ops[other].queue == ops[op].queue:
            iteration = schedule.stage[op] - schedule.stage[other] - (position > index)
            ends.append(schedule.start[other] + iteration * interval + ops[other].latency)
    return max(ends)


def _unit_cycles(op: OpDesc) -> int:
    match op.resource:
        case ResourceKind.NONE:
            return 0
        case ResourceKind.MMA_UNIT | ResourceKind.VALU | str():
            return op.occupancy or op.latency
        case ResourceKind.SCALAR:
            return op.occupancy or min(op.latency, 1)
        case _:
            return op.occupancy or 1


def _clashes(ops: Sequence[OpDesc], schedule: Schedule, machine: MachineDesc) -> Iterator[str]:
    """Count the ops that hold each unit as each op starts, those of all iterations included."""
    interval = schedule.initiation_interval
    capacities = {"MMA_UNIT": 1, "VALU": 1, **machine.capacities}
    spans = defaultdict[str, list[tuple[int, int, int]]](list)
    for index, (op, start) in enumerate(zip(ops, schedule.start, strict=True)):
        if interval or op.unit in capacities:
            spans[op.unit].append((index, start, start + _unit_cycles(op)))
        if interval:
            spans["the issue port"].append((index, start, start + op.issue))
    for unit, held in spans.items():
        capacity = capacities.get(unit, 1)
        for index, now, end in held:
            if interval and end - now > capacity * interval:
                yield f"op {index} meets itself on {unit}"
            if interval:
                holders = sum(len(range(a + (now - a) % interval, b, interval)) for _, a, b in held)
            else:
                holders = sum(a <= now < b for _, a, b in held)
            if holders > capacity:
                yield f"{holders} ops overlap on {unit} as op {index} starts"


def _misshapen_kernel(schedule: Schedule, interval: int) -> Iterator[str]:
    if min(schedule.start, default=0) != 0:
        yield "the first op does not start at 0"
    if schedule.stage != [time // interval for time in schedule.start]:
        yield "the stages do not match the times"
    slots = [schedule.start[op] % interval for op in schedule.order]
    if slots != sorted(slots):
        yield "the order does not match the times"


def _registers_in_order(ops: Sequence[OpDesc], order: Sequence[int]) -> int:
    live = peak = 0
    for op in order:
        peak = max(peak, live + ops[op].vgpr_def)
        live += ops[op].vgpr_def - ops[op].vgpr_kill
    return peak


def _pipelined_registers(
    ops: Sequence[OpDesc], edges: list[Edge], start: Sequence[int], interval: int
) -> int:
    """Count the live copies of every result at the birth of each."""
    uses = []
    for index, op in enumerate(ops):
        flows = [edge for edge in edges if edge.producer == index and edge.kind == "FLOW"]
        named = any(edge.registers for edge in flows)
        uses.append([edge for edge in flows if (edge.registers if named else op.vgpr_def)])
    lives = []
    for index, op in enumerate(ops):
        deaths = []
        size = max([op.vgpr_def] + [use.registers for use in uses[index]])
        for use in uses[index]:
            reader = ops[use.consumer]
            overwrites = reader.role.name == "VALU_COMPUTE" and reader.vgpr_kill >= size
            in_place = overwrites or _feeds(uses, use.consumer, index)
            reading = 0 if in_place else max(1, reader.issue, _unit_cycles(reader))
            deaths.append(start[use.consumer] + use.distance * interval + reading)
        death = max(deaths, default=start[index] + max(op.latency, 1))
        lives.append((start[index], death, size))
    return max(
        (
            sum(size * len(range(b + (now - b) % interval, d, interval)) for b, d, size in lives)
            for now in start
        ),
        default=0,
    )


def _feeds(uses: list[list[Edge]], source: int, target: int) -> bool:
    found = [source]
    for op in found:
        found += {use.consumer for use in uses[op]}.difference(found)
    return target in found
