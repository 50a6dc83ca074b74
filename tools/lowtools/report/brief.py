"""A schedule in a few lines of text: the plan, then each role's main loop."""

from collections.abc import Iterator, Mapping
from typing import Any

from lowdialect.sched.summary import LoopSummary, RoleSummary, StepSummary
from lowtools.report.subjects import Reported

_STEPS_SHOWN = 40


def brief(subject: Reported) -> str:
    lines = [f"note: {note}" for note in subject.notes]
    if plan := subject.summary.plan:
        lines.append(f"plan: {describe_plan(plan)}")
    for role in subject.summary.roles:
        lines += ["", f"role @{role.name}: {describe_warps(role)}"]
        lines += [f"  {line}" for loop in role.loops[:1] for line in _loop_lines(loop)]
    return "\n".join(lines)


def describe_plan(plan: Mapping[str, Any]) -> str:
    def spelled(key: str) -> str:
        value = plan[key]
        return "x".join(map(str, value)) if isinstance(value, tuple) else str(value)

    phrases = {
        "structure": "{}",
        "tile": "tile {}",
        "stages": "{} stages",
        "schedule": "a block for each tile" if plan.get("schedule") == "none" else "{} order",
        "grid": "grid {}",
        "cluster": "cluster {}",
        "split_k": "K split {} ways",
        "alternate": "alternating warpgroups",
    }
    shown = (key for key in phrases if plan.get(key, 0) != 0 and spelled(key) not in ("1", "1x1x1"))
    return ", ".join(phrases[key].format(spelled(key)) for key in shown)


def describe_warps(role: RoleSummary) -> str:
    warps = f"{role.warps} warp{'s' * (role.warps != 1)}"
    warpgroups = f"{role.teams} warpgroups of " * (role.teams != 1)
    return f"{warpgroups}{warps}{', in two staggered halves' * role.staggered}"


def describe_outcome(loop: LoopSummary) -> str:
    found = loop.outcome
    if not found:
        return "as written"
    if "ii" in found:
        bounds = f"ResMII {found.get('res_mii')}, RecMII {found.get('rec_mii')}"
        result = f"II {found['ii']} cycles ({bounds})"
    else:
        result = f"makespan {found.get('makespan')} cycles (bound {found.get('lower_bound')})"
    return f"{found.get('strategy')} schedule, {result}, {found.get('status')}"


def _loop_lines(loop: LoopSummary) -> Iterator[str]:
    yield f"{'main loop' if loop.repeats else 'ops'}, {describe_outcome(loop)}"
    rows = [(_label(step), _remark(step)) for step in loop.steps[:_STEPS_SHOWN]]
    width = max((len(label) for label, _ in rows), default=0)
    yield from (f"  {label:<{width}}  {remark}".rstrip() for label, remark in rows)
    if (rest := len(loop.steps) - len(rows)) > 0:
        yield f"  and {rest} more ops; low-opt -t timeline shows them all"


def _label(step: StepSummary) -> str:
    """An op of stage 1 works on the iteration before this one."""
    return step.name + f" [i-{step.stage}]" * (step.stage > 0)


def _remark(step: StepSummary) -> str:
    if step.act != "work":
        return f"for {step.detail}" if step.detail else ""
    cost = f"{step.on}, " * bool(step.on) + f"latency {step.latency}"
    return f"{step.detail}; {cost}" if step.detail else cost
