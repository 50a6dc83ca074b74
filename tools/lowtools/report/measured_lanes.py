"""Draws a measurement, with a lane for each group of warps: whole, and in two close-ups."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from lowtools.report.lane_figure import AXIS, BAR, GAP, HEADING, lane_figure
from lowtools.report.markup import COLORS, Html, percent, table, tag
from lowtools.report.measurement import (
    MeasuredSpan,
    Measurement,
    WarpGroupLog,
    iteration_starts,
    op_totals,
)
from lowtools.report.stalls import cautions, describe_cost, describe_group, modelled_cycles

_MOST_BARS = 2000
"""In one lane. Past that, the ops outside loops are joined as those of a loop are."""
_MEANINGS = {"work": "issuing an op, colored by iteration", "stall": "in a wait or a ring's op"}


def measured_figures(measured: Measurement, model_cycles: int) -> Iterator[Html]:
    """The last figure is `model_cycles` wide, so that it has the scale of the model's."""
    yield from (tag("p.note", caution) for caution in cautions(measured))
    if not measured.groups:
        return
    end = max(group.spans[-1].end for group in measured.groups)
    block = ", ".join(map(str, measured.block))
    remark = f"block ({block}) on {measured.device}; {describe_cost(measured)}"
    yield _section("Measured", remark, _figure(measured, range(end * 101 // 100 + 1), joined=True))
    looping = [group for group in measured.groups if group.main_loops]
    if not looping:
        return
    leader = max(looping, key=_work_in_loop)
    if window := _epilogue(leader):
        remark = f"from the end of a main loop of {leader.title} to the start of the next"
        yield _section("Measured epilogue", remark, _figure(measured, window))
    longest = max(reversed(leader.main_loops), key=len)  # The first starts with cold caches.
    middle = (longest[0].start + longest[-1].end - model_cycles) // 2
    start = min(iteration_starts(longest), key=lambda start: abs(start - middle))
    remark = f"{leader.interval:,.0f} cycles an iteration; on the scale of the model below"
    yield _section("Measured loop", remark, _figure(measured, range(start, start + model_cycles)))


def measured_totals(measured: Measurement) -> Iterator[Html]:
    for role, groups in measured.roles.items():
        rows = (
            (
                each.op.place,
                tag("code", each.op.step.name),
                f"{each.runs:,.0f}",
                f"{each.mean:,.0f}",
                f"{each.most:,}",
                modelled_cycles(each.op.step),
                tag("div.meter", tag("div", style=f"width:{percent(each.share, 1)}")),
                f"{each.share:.1%}",
            )
            for each in op_totals(groups)
        )
        heads = "place", "op", ">runs", ">mean", ">most", ">model", "", ">share"
        remark = "; ".join(map(describe_group, groups))
        yield _section(f"Where the cycles of @{role} go", remark, table(heads, rows))


def _section(title: str, remark: str, content: Html) -> Html:
    return tag("section.measured", tag("h2", title, tag("small", remark)), content)


def _work_in_loop(group: WarpGroupLog) -> int:
    """The role that computes has the most ops on units other than global memory's."""
    steps = {span.site: span.op.step for span in group.spans if span.op.loop == 0}
    return sum(step.issue for step in steps.values() if step.on != "global_mem")


def _epilogue(group: WarpGroupLog) -> range:
    """The middle one of the gaps after its main loops, with an iteration on either side."""
    loops = group.main_loops
    chosen = max(len(loops) - 2, 0) // 2
    start = loops[chosen][-1].end
    later = (span for span in group.spans if span.start >= start)
    onward = (span.start for span in later if span.op.loop == 0 or span.is_plain_item)
    end = next(onward, group.spans[-1].end)
    margin = round(group.interval or 0)
    return range(max(start - margin, 0), end + margin) if end > start else range(0)


def _figure(measured: Measurement, window: range, *, joined: bool = False) -> Html:
    labels = []
    marks = []
    top = AXIS
    for role, groups in measured.roles.items():
        labels.append(tag("div.role", tag("b", f"@{role}"), style=f"top:{top}px"))
        top += HEADING
        for group in groups:
            labels.append(tag("div.name", group.title, style=f"top:{top}px"))
            marks.append(tag("div.lane", style=f"top:{top - 2}px;height:{BAR + 4}px"))
            marks += (
                _bar(spans, window, top)
                for spans in (_joined(group) if joined else ([span] for span in group.spans))
                if spans[-1].end > window.start and spans[0].start < window.stop
            )
            top += BAR + GAP
    meanings = _MEANINGS | ({"loop": "a whole loop or work item"} if joined else {})
    return lane_figure("SM cycles", window, top, labels, marks, meanings)


def _joined(group: WarpGroupLog) -> Iterable[Sequence[MeasuredSpan]]:
    """The spans of each bar in the picture of the whole."""
    if len(group.spans) <= _MOST_BARS // 10:
        return [[span] for span in group.spans]
    bars = [
        spans
        for segment in group.segments
        for spans in ([[span] for span in segment] if segment[0].op.loop is None else [segment])
    ]
    if len(bars) <= _MOST_BARS:
        return bars
    return [list(spans) for _, spans in groupby(group.spans, lambda span: span.op.place)]


def _bar(spans: Sequence[MeasuredSpan], window: range, top: int) -> Html:
    first = spans[0]
    start = first.start
    end = spans[-1].end
    tip = [f"cycles {start:,} to {end:,}: {end - start:,}"]
    if len(spans) == 1:
        step = first.op.step
        kind = "loop" if first.is_plain_item else "stall" if first.is_wait else "work"
        label = step.name
        tip = [f"{label}, run {first.visit}, {first.op.place}", *tip]
        tip += [f"for {step.detail}" if first.is_wait else step.detail] * bool(step.detail)
    else:
        kind = "work" if first.op.loop is None else "loop"
        count = len(iteration_starts(spans))
        label = first.op.place if first.op.loop is None else f"{count} iterations"
        waiting = sum(span.end - span.start for span in spans if span.is_wait)
        tip = [label, *tip, f"{waiting / (end - start or 1):.0%} in waits"]
    left = max(start, window.start)
    width = min(end, window.stop) - left
    place = f"left:{percent(left - window.start, len(window))};width:{percent(width, len(window))}"
    return tag(
        f"div.bar.{kind}.c{first.visit % COLORS}",
        tag("span", label),
        style=f"{place};top:{top}px",
        data_iteration=f"{first.site}",
        data_tip="\n".join(tip),
    )
