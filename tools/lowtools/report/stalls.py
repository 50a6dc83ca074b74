"""A measurement in a few lines of text: where each role's cycles go."""

from collections.abc import Iterator, Sequence

from lowdialect.sched.summary import StepSummary
from lowtools.report.measurement import Measurement, WarpGroupLog, op_totals

_LEAST_SHARE = 0.01
"""An op outside the main loop gets a line if it takes this much of its role's cycles."""


def describe_cost(measured: Measurement) -> str:
    return (
        f"a launch takes {measured.plain_seconds * 1e6:.1f} us, and "
        f"{measured.traced_seconds * 1e6:.1f} us when traced ({measured.slowdown:+.1%})"
    )


def describe_group(group: WarpGroupLog) -> str:
    interval = f", {group.interval:,.0f} an iteration" if group.interval else ""
    items = group.item_cycles
    compared = (
        f"; a work item takes {items[0]:,} with stamps and {items[1]:,.0f} without" if items else ""
    )
    return f"{group.title}: {group.cycles:,} cycles{interval}{compared}"


def modelled_cycles(step: StepSummary) -> int | None:
    """For how long the model has an op hold its warp."""
    return step.issue or None


def cautions(measured: Measurement) -> Iterator[str]:
    if not measured.groups:
        block = ",".join(map(str, measured.block))
        yield f"block {block} is not in the grid, or ran no op; choose another with --trace-block"
    for group in measured.groups:
        if group.is_cut:
            yield f"the log of {group.title} was full at cycle {group.spans[-1].end:,}"


def describe_measurement(kernel: str, measured: Measurement) -> str:
    lines = [f"@{kernel}, block {','.join(map(str, measured.block))}"]
    lines += (f"note: {caution}" for caution in cautions(measured))
    for role, groups in measured.roles.items():
        lines += ["", f"role @{role}", *(f"  {describe_group(group)}" for group in groups)]
        lines += (f"  {line}" for line in _table(groups))
    return "\n".join(lines)


def _table(groups: Sequence[WarpGroupLog]) -> Iterator[str]:
    totals = op_totals(groups)
    shown = [each for each in totals if each.op.place == "loop" or each.share >= _LEAST_SHARE]
    width = max((len(each.op.step.name) for each in shown), default=0)
    yield f"{'place':<15}  {'op':<{width}}     runs     mean  model   share"
    for op, runs, mean, _, share in shown:
        figures = (
            f"{runs:>7,.0f}  {mean:>7,.0f}  {modelled_cycles(op.step) or '':>5}  {share:>6.1%}"
        )
        yield f"{op.place:<15}  {op.step.name:<{width}}  {figures}"
    if rest := len(totals) - len(shown):
        yield f"and {rest} more ops, with {1 - sum(each.share for each in shown):.1%} together"
