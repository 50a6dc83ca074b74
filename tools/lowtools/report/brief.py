"""A schedule on one screen: the plan and the buffers, then each role's loop and what is around."""

import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import takewhile
from typing import Any

from lowdialect.sched.summary import (
    UNKNOWN,
    LoopSummary,
    NestedStep,
    RoleSummary,
    StepSummary,
    Summary,
)
from lowtools.report.subjects import Reported

_COLUMNS = 120
_LOOP_ROWS = 40
_EPILOGUE_ROWS = 24
"""So many ops get a line each. Any others are listed by name."""


def printable(text: str) -> str:
    """Names from the input cannot steer the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else "?" for c in text)


def brief(subject: Reported) -> str:
    summary = subject.summary
    lines = [line for note in subject.notes for line in _wrapped(f"note: {note}")]
    if len(summary.source_ops) > 1:
        lines += _listed("computes: ", summary.source_ops)
    if summary.plan:
        lines += _wrapped(f"plan: {describe_plan(summary.plan)}")
    if summary.buffers:
        lines += _listed("buffers: ", _buffers(summary))
    for role in summary.roles:
        lines += ["", f"role @{role.name}: {describe_warps(role)}", *_role_lines(role)]
    return "\n".join(lines)


def describe_plan(plan: Mapping[str, Any]) -> str:
    def spelled(key: str) -> str:
        value = plan[key]
        return "x".join(map(str, value)) if isinstance(value, tuple) else str(value)

    least = plan.get("least_stages")
    phrases = {
        "structure": "{}",
        "tile": "tile {}",
        "stages": f"{least} to {{}} stages" if isinstance(least, int) else "{} stages",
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
    if found.get("status") == "unordered":
        return "not yet ordered"
    if found.get("status") == "edited":
        return f"edited since its {found.get('strategy')} schedule"
    if "ii" in found:
        bounds = f"ResMII {found.get('res_mii')}, RecMII {found.get('rec_mii')}"
        result = f"II {found['ii']} cycles ({bounds})"
    else:
        result = f"makespan {found.get('makespan')} cycles (bound {found.get('lower_bound')})"
    return f"{found.get('strategy')} schedule, {result}, {found.get('status')}"


def _buffers(summary: Summary) -> Iterator[str]:
    for name, tile, slots, _ in (buffer[:4] for buffer in summary.buffers):
        count = "?" if slots == UNKNOWN else slots
        yield f"@{name} {count} slot{'s' * (slots != 1)}{f' of {tile}' * bool(tile)}"


def _role_lines(role: RoleSummary) -> Iterator[str]:
    if role.before:
        yield from _listed("  before the loop: ", _names(role.before))
    for loop in role.loops[:1]:
        yield f"  {'main loop' if loop.repeats else 'ops'}, {describe_outcome(loop)}"
        yield from _rows([NestedStep(step) for step in loop.steps], _LOOP_ROWS)
    if drained := _drain_length(role):
        yield from _listed("  the pipeline drains: ", _names(role.after[:drained]))
    if epilogue := role.after[drained:]:
        yield "  epilogue"
        yield from _rows(epilogue, _EPILOGUE_ROWS)


def _drain_length(role: RoleSummary) -> int:
    """How many of the ops after the main loop only finish its last iterations."""
    late = {step.name for loop in role.loops[:1] for step in loop.steps if step.stage > 0}
    outermost = takewhile(lambda each: each.step.act != "control", role.after)
    return max((at + 1 for at, (step, _) in enumerate(outermost) if step.name in late), default=0)


def _rows(steps: Sequence[NestedStep], most: int) -> Iterator[str]:
    rows = [("  " * min(depth, 8) + _label(step), _remark(step)) for step, depth in steps[:most]]
    width = max((len(label) for label, _ in rows), default=0)
    for label, remark in rows:
        line = f"    {label:<{width}}  {remark}".rstrip()
        yield line if len(line) <= _COLUMNS else f"{line[: _COLUMNS - 3]}..."
    if steps[most:]:
        yield from _listed("    then ", _names(steps[most:]))


def _names(steps: Sequence[NestedStep]) -> Iterator[str]:
    """What lies in a branch or a loop stands in braces, as in `if {wait vm 0, barrier}`."""
    depths = [depth for _, depth in steps]
    opened = ""
    for (step, depth), onward in zip(steps, [*depths[1:], 0], strict=True):
        if step.act == "control":
            opened += f"{step.name} {{"
        else:
            yield opened + _label(step) + "}" * min(depth - onward, 8)
            opened = ""


def _listed(title: str, items: Iterable[str]) -> list[str]:
    """Lines break between items, and not inside one."""
    text = title + ", ".join(item.replace(" ", "\N{NO-BREAK SPACE}") for item in items)
    return [line.replace("\N{NO-BREAK SPACE}", " ") for line in _wrapped(text)]


def _wrapped(text: str) -> list[str]:
    indent = " " * (len(text) - len(text.lstrip()) + 4)
    return textwrap.wrap(text, _COLUMNS, subsequent_indent=indent, break_on_hyphens=False)


def _label(step: StepSummary) -> str:
    """An op of stage 1 works on the iteration before this one."""
    return step.name + f" [i-{step.stage}]" * (step.stage > 0)


def _remark(step: StepSummary) -> str:
    if step.act != "work":
        return f"for {step.detail}" if step.detail else ""
    cost = f"{step.on}, " * bool(step.on) + f"latency {step.latency}" if step.latency else step.on
    return "; ".join(filter(None, (step.detail, cost)))
