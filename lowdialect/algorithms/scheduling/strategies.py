"""`schedule_ops`, the one way in to the op schedulers."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from lowdialect.algorithms.machine_desc import DEFAULT_MACHINE, MachineDesc, describe_memory
from lowdialect.algorithms.op_desc import OpDesc
from lowdialect.algorithms.scheduling.body import Body, SearchBudget
from lowdialect.algorithms.scheduling.in_order import ExactSearch, Iteration, Prefix
from lowdialect.algorithms.scheduling.lifetimes import needed_slots, register_peak, register_values
from lowdialect.algorithms.scheduling.model import Buffer, Schedule
from lowdialect.algorithms.scheduling.modulo import ModuloSearch, Pipeline, kernel_order
from lowdialect.algorithms.scheduling.queues import queued_latencies, slowed, slowest_latencies
from lowdialect.algorithms.scheduling.rotation import kernel_times, rotated_order
from lowdialect.errors import Error, suggest

STRATEGIES = ("identity", "greedy", "exact", "modulo", "rotated")

_EXACT_STEPS = 1_000_000
_QUEUE_ROUNDS = 3
"""How many searches may find their queues slower than they assumed, before the worst is."""


def schedule_ops(
    ops: Iterable[OpDesc],
    edges: Iterable[Sequence[Any]],
    strategy: str = "identity",
    *,
    names: Sequence[str] | None = None,
    max_vgpr: int | None = None,
    buffers: Iterable[Buffer] = (),
    shared_bytes: int | None = None,
    max_stages: int | None = None,
    budget: int | None = None,
    contention_penalty: int = 0,
    machine: MachineDesc | None = None,
) -> Schedule:
    """Order a loop body. `edges` are `Edge`s or tuples (producer, consumer, kind, distance).

    - `identity` keeps the body's order, which must respect the edges.
    - `greedy` takes the lowest op whose predecessors are placed, again and again.
    - `exact` keeps that order if it meets the bound, and else searches for the least makespan.
    - `modulo` overlaps iterations, for the least interval between them.
    - `rotated` keeps the body's order, but runs what precedes its multiplies under the last one.

    `max_vgpr`, `shared_bytes` and `max_stages` are limits; a limit that cannot be met is an error,
    which calls the ops by their `names`. `budget` bounds a search, in steps of under a microsecond.
    `contention_penalty` sets cycles between any two memory accesses, unless iterations overlap.
    `machine` gives units their capacities, and memories their sizes.
    """
    if (strategy := str(strategy).lower()) not in STRATEGIES:
        raise Error(f"unknown strategy {strategy!r}{suggest(strategy, STRATEGIES)}")
    for name, value, least in (
        ("max_vgpr", max_vgpr, 0),
        ("shared_bytes", shared_bytes, 0),
        ("max_stages", max_stages, 1),
        ("budget", budget, 0),
        ("contention_penalty", contention_penalty, 0),
    ):
        if value is not None and value < least:
            raise Error(f"{name} is {value}; use {least} or more")
    body = Body(ops, edges, buffers, names, _with_shared_bytes(machine, shared_bytes))
    if strategy == "modulo":
        steps = _modulo_steps(body.size) if budget is None else budget
        return _pipelined(body, max_vgpr, max_stages, steps)
    if strategy == "rotated":
        return _rotated(body, max_vgpr, max_stages)
    iteration = Iteration(body, contention_penalty)
    steps = _EXACT_STEPS if budget is None else budget
    return _in_order(iteration, strategy, max_vgpr, SearchBudget(steps))


def _with_shared_bytes(machine: MachineDesc | None, shared_bytes: int | None) -> MachineDesc:
    if not isinstance(machine, MachineDesc | None):
        raise Error(f"machine is a {type(machine).__name__}; describe it with a MachineDesc")
    machine = machine or DEFAULT_MACHINE
    return machine if shared_bytes is None else machine.with_shared_bytes(int(shared_bytes))


def _modulo_steps(ops: int) -> int:
    """The default budget. It is cubic: each op may try every position, and push every op."""
    return min(max(180_000, ops**3 * 2 // 5), 5_000_000)


def _in_order(
    iteration: Iteration, strategy: str, max_vgpr: int | None, budget: SearchBudget
) -> Schedule:
    body = iteration.body
    bound = iteration.lower_bound()
    if strategy == "identity":
        _check_own_order(body)
    best, _ = iteration.replay(body.order)
    is_proved = False
    exhausted = False
    fits = max_vgpr is None or best.peak <= max_vgpr
    if strategy == "exact" and not (fits and best.makespan == bound):
        found, is_proved = ExactSearch(iteration, max_vgpr, budget).run(best)
        best = found or best
        fits = found is not None
        exhausted = not is_proved
    if not fits:
        raise _register_error(iteration, best, strategy, max_vgpr, exhausted)
    # Without overlap, a slot is reused as soon as the order has passed its readers.
    positions = [best.order.index(op) for op in range(body.size)]
    slots = {b.name: b.depth or _slots_in_order(body, b, positions) for b in body.buffers}
    _check_memories(body, slots)
    return Schedule(
        order=list(best.order),
        start=iteration.replay(best.order)[1],
        stage=[0] * body.size,
        makespan=best.makespan,
        lower_bound=bound,
        peak_vgpr=best.peak,
        optimal=is_proved or best.makespan == bound,
        exhausted=exhausted,
        depths=slots,
        unit_load=body.unit_load,
    )


def _slots_in_order(body: Body, buffer: Buffer, positions: Sequence[int]) -> int:
    first_write = min((positions[writer] for writer in buffer.writers), default=body.size)
    needs = (lag + (positions[reader] > first_write) for reader, lag in body.lags(buffer).items())
    return max([1, *needs])


def _check_own_order(body: Body) -> None:
    for producer, consumer, kind, distance, *_ in body.edges:
        if distance == 0 and consumer < producer:
            raise Error(
                f"{body.names[consumer]} comes before {body.names[producer]}, against their {kind} "
                "edge of distance 0; move it, or use the strategy greedy"
            )


def _register_error(
    iteration: Iteration, best: Prefix, strategy: str, max_vgpr: int | None, exhausted: bool
) -> Error:
    body = iteration.body
    prefix = iteration.empty
    while prefix.peak < best.peak:
        prefix = iteration.extend(prefix, best.order[len(prefix.order)])
    holders = body.listing(op for op in reversed(prefix.order) if body.ops[op].vgpr_def)
    if strategy != "exact":
        cause = f"the {strategy} order does not fit"
        hint = "use the strategy exact"
    elif exhausted:
        cause = "the search ran out of budget before any order fit"
        hint = "raise the budget"
    else:
        cause = "no order fits"
        hint = "use smaller tiles"
    return Error(
        f"{cause} in {max_vgpr} registers: {best.peak} are live after the definitions of "
        f"{holders}; allow {best.peak} or {hint}"
    )


def _bytes_in(body: Body, memory: str, slots: Mapping[str, int]) -> int:
    return sum(b.slot_bytes * slots[b.name] for b in body.buffers if body.memory_of(b) == memory)


def _overfull(body: Body, slots: Mapping[str, int]) -> str | None:
    """The first memory that cannot hold so many slots."""
    sizes = body.machine.memories.items()
    return next((memory for memory, size in sizes if _bytes_in(body, memory, slots) > size), None)


def _check_memories(body: Body, slots: Mapping[str, int]) -> None:
    if memory := _overfull(body, slots):
        parts = "; ".join(
            f"{b.name} has {slots[b.name]} x {b.slot_bytes} for {body.listing(b.writers)}"
            for b in body.buffers
            if body.memory_of(b) == memory
        )
        raise Error(
            f"the buffers need {_bytes_in(body, memory, slots)} bytes of "
            f"{describe_memory(memory)}, but there are {body.machine.memories[memory]} ({parts}); "
            "use fewer slots or smaller tiles"
        )


def _check_least_slots(body: Body) -> None:
    _check_memories(body, {b.name: b.depth or body.least_slots(b) for b in body.buffers})


def _slot_counts(body: Body, pipeline: Pipeline) -> dict[str, int]:
    start = pipeline.start
    interval = pipeline.interval
    return {b.name: b.depth or needed_slots(body, b, start, interval) for b in body.buffers}


def _capped(body: Body, wanted: dict[str, int]) -> Body:
    """`body` with edges that keep derived slot counts in their memories; the most shrink first."""
    derived = [buffer for buffer in body.buffers if buffer.depth is None]
    least = {buffer.name: body.least_slots(buffer) for buffer in derived}
    slots = dict(wanted)
    while memory := _overfull(body, slots):
        inside = (b for b in derived if body.memory_of(b) == memory)
        spare = (b for b in inside if b.slot_bytes and slots[b.name] > least[b.name])
        slots[max(spare, key=lambda b: (slots[b.name], b.slot_bytes)).name] -= 1
    caps = [
        edge._replace(latency=max(body.ops[edge.producer].latency, 1))
        for buffer in derived
        for edge in body.reuse_edges(buffer, slots[buffer.name])
    ]
    return Body(body.ops, body.edges + caps, body.buffers, body.names, body.machine)


def _restarted(search: ModuloSearch, body: Body, steps: int) -> ModuloSearch:
    return ModuloSearch(body, search.max_vgpr, search.max_stages, SearchBudget(steps))


def _within_memories(search: ModuloSearch, steps: int) -> tuple[ModuloSearch, Pipeline]:
    """A pipeline whose derived slot counts fit, and the search that found it."""
    pipeline = search.run()
    if _overfull(search.body, wanted := _slot_counts(search.body, pipeline)):
        search = _restarted(search, _capped(search.body, wanted), steps)
        pipeline = search.run()
    return search, pipeline


def _within_queues(stated: ModuloSearch, steps: int) -> tuple[ModuloSearch, Pipeline]:
    """Like `_within_memories`, but no queue holds an op back for longer than was assumed."""
    body = stated.body
    trial = stated
    for _ in range(_QUEUE_ROUNDS):
        search, pipeline = _within_memories(trial, steps)
        if not body.queues:
            return search, pipeline
        order = kernel_order(search.body, pipeline)
        found = queued_latencies(body, order, pipeline.start, pipeline.interval)
        if all(latency <= trial.body.ops[op].latency for op, latency in found.items()):
            return search, pipeline
        trial = _restarted(stated, slowed(trial.body, found), steps)
    return _within_memories(_restarted(stated, slowed(body, slowest_latencies(body)), steps), steps)


def _pipelined(body: Body, max_vgpr: int | None, max_stages: int | None, steps: int) -> Schedule:
    _check_least_slots(body)
    stated = ModuloSearch(body, max_vgpr, max_stages, SearchBudget(steps))
    search, pipeline = _within_queues(stated, steps)
    if body.queues:  # The search may have assumed longer latencies.
        registers, _ = register_peak(stated.values, pipeline.start, pipeline.interval)
        pipeline = pipeline._replace(registers=registers)
    order = kernel_order(search.body, pipeline)
    schedule = _overlapped(stated, order, pipeline, _slot_counts(search.body, pipeline))
    return replace(schedule, exhausted=search.was_cut_short)


def _rotated(body: Body, max_vgpr: int | None, max_stages: int | None) -> Schedule:
    _check_own_order(body)
    _check_least_slots(body)
    order, stage = rotated_order(body)
    timed = slowed(body, slowest_latencies(body))
    interval, start = kernel_times(timed, order, stage)
    registers, holders = register_peak(register_values(body), start, interval)
    pipeline = Pipeline(interval, registers, max(stage, default=0) + 1, start)
    if max_vgpr is not None and registers > max_vgpr:
        raise Error(
            f"the rotated order does not fit in {max_vgpr} registers: {registers} are live, of "
            f"{body.listing(holders)}; allow {registers} or use the strategy identity"
        )
    if max_stages is not None and pipeline.stages > max_stages:
        raise Error("the rotated order has two stages; allow 2 or use the strategy identity")
    _check_memories(body, slots := _slot_counts(timed, pipeline))
    return _overlapped(ModuloSearch(body, None, None, SearchBudget(0)), order, pipeline, slots)


def _overlapped(
    bounds: ModuloSearch, order: list[int], pipeline: Pipeline, slots: dict[str, int]
) -> Schedule:
    interval, registers, _, start = pipeline
    iteration = Iteration(bounds.body)
    return Schedule(
        order=order,
        start=start,
        stage=[time // interval for time in start],
        makespan=max(map(sum, zip(start, iteration.durations, strict=True)), default=0),
        lower_bound=iteration.lower_bound(),
        peak_vgpr=registers,
        # Caps on slots are one choice among several, so their bound proves nothing.
        optimal=interval == bounds.bound,
        exhausted=False,
        depths=slots,
        unit_load=bounds.body.unit_load,
        initiation_interval=interval,
        res_mii=bounds.res_mii,
        rec_mii=bounds.rec_mii,
    )
