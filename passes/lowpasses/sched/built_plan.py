"""What is still true of a schedule's `tile.plan` and `sched.outcome`, which no edit updates."""

from collections.abc import Mapping, Sequence
from typing import Any

from lowdialect import sched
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
    accesses = (access for loop in loops for op in loop.walk() for access in program.accesses(op))
    names = {access.buffer for access in accesses if access.writes and access.cursor is not None}
    slots = {program.buffers[name].storage.slots or 0 for name in names & program.buffers.keys()}
    # Beside deeper buffers, one slot is that of a tile which is not loaded ahead.
    return (slots - {0, 1}) or (slots - {0})


def outcome_as_built(outcome: Mapping[str, Any], steps: Sequence[StepSummary]) -> dict[str, Any]:
    """The scheduler's figures, unless the loop is no longer the one that they were found for."""
    interval = outcome.get("ii", 0)
    load = outcome.get("load")
    if not (isinstance(interval, int) and isinstance(load, dict)):
        return dict(outcome)
    work = [step for step in steps if step.act == "work"]
    cycles = [step.start - step.stage * interval for step in work]
    # Only a modulo schedule issues its ops in the order of their start cycles.
    is_in_order = not interval or cycles == sorted(cycles)
    is_placed = is_in_order and all(step.start >= 0 for step in work)
    if is_placed and sum(step.issue for step in work) == load.get("issue", 0):
        return dict(outcome)
    return {"strategy": outcome.get("strategy", ""), "status": "edited"}
