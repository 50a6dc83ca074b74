"""What is still true of a schedule's `tile.plan` and `sched.outcome`, which no edit updates."""

from collections.abc import Mapping, Sequence
from typing import Any

from lowdialect import sched
from lowdialect.algorithms.integers import ceil_div
from lowdialect.algorithms.machine_desc import MachineDesc
from lowdialect.algorithms.op_desc import spell_unit
from lowdialect.sched.control import LOOPS, is_innermost
from lowdialect.sched.program import SchedProgram
from lowdialect.sched.summary import LoopSummary, StepSummary


def plan_as_built(
    program: SchedProgram, planned: Mapping[str, Any], loops: Sequence[LoopSummary]
) -> dict[str, Any]:
    """`planned`, with each choice that the schedule itself states taken from there."""
    if not (planned and isinstance(program.op, sched.KernelOp)):
        return dict(planned)
    launch = program.op.launch
    built: dict[str, Any] = {"target": program.target and program.target.name}
    if not any(launch.grid_axes):
        built["grid"] = launch.grid
    # A launch may have a cluster's two sides the other way round.
    if planned.get("cluster") != (*launch.cluster[::-1], 1):
        built["cluster"] = (*launch.cluster, 1)
    if strategies := {loop.outcome.get("strategy") for loop in loops} - {None}:
        built["strategy"] = strategies.pop() if len(strategies) == 1 else planned.get("strategy")
    plan = {key: built.get(key, value) for key, value in planned.items()}
    if "stages" in plan and (slots := _streamed_slots(program)):
        plan["stages"] = max(slots)
        plan |= {"least_stages": min(slots)} if len(slots) > 1 else {}
    return plan


def _streamed_slots(program: SchedProgram) -> set[int]:
    """The slots of the buffers that innermost loops fill, a position in each iteration."""
    loops = (op for op in program.body.walk() if isinstance(op, LOOPS) and is_innermost(op))
    ops = (op for loop in loops for op in loop.walk() if not isinstance(op, sched.ClaimOp))
    accesses = (access for op in ops for access in program.accesses(op))
    names = {access.buffer for access in accesses if access.writes and access.cursor is not None}
    names -= set(program.tensor_buffers)
    slots = {program.buffers[name].storage.slots or 0 for name in names & program.buffers.keys()}
    # Beside deeper buffers, one slot is that of a tile which is not loaded ahead.
    return (slots - {0, 1}) or (slots - {0})


def outcome_as_built(loop: LoopSummary, machine: MachineDesc) -> dict[str, Any]:
    """The scheduler's figures, unless the loop is no longer the one that they were found for."""
    outcome = dict(loop.outcome)
    interval = outcome.get("ii", 0)
    load = outcome.get("load")
    if not (isinstance(interval, int) and isinstance(load, dict)):
        return outcome
    work = [step for step in loop.steps if step.act == "work"]
    holds = _is_placed(work, interval)
    if holds and any(step.on or step.latency for step in work):  # Logical ops have no costs.
        found = loop.unit_load
        bound = _resource_bound(found, machine)
        is_same_load = found == load and outcome.get("res_mii", bound) == bound
        holds = is_same_load and _edges_hold(loop, interval)
    return outcome if holds else {"strategy": outcome.get("strategy", ""), "status": "edited"}


def _is_placed(work: Sequence[StepSummary], interval: int) -> bool:
    cycles = [step.start - step.stage * interval for step in work]
    # Only a schedule with an interval issues its ops in the order of their start cycles.
    is_in_order = not interval or cycles == sorted(cycles)
    return is_in_order and all(step.start >= 0 for step in work)


def _resource_bound(load: Mapping[str, int], machine: MachineDesc) -> int:
    capacities = {spell_unit(unit): count for unit, count in machine.capacities.items()}
    return max(
        (ceil_div(cycles, capacities.get(unit, 1)) for unit, cycles in load.items()), default=0
    )


def _edges_hold(loop: LoopSummary, interval: int) -> bool:
    """A schedule with no interval says nothing about the edges between iterations."""
    for edge in loop.edges:
        producer = loop.steps[edge.producer]
        consumer = loop.steps[edge.consumer]
        is_timed = producer.act == consumer.act == "work" and (interval or not edge.distance)
        if is_timed and consumer.start + edge.distance * interval < producer.start + edge.latency:
            return False
    return True
