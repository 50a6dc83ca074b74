"""Draws a replay: for each role, a lane for each unit and one for its waits."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from lowdialect.sched.summary import Summary
from lowtools.report.brief import describe_warps
from lowtools.report.lane_figure import AXIS, BAR, GAP, HEADING, lane_figure
from lowtools.report.markup import COLORS, Html, percent, tag
from lowtools.report.replay import Cause, TimelineEvent, Track, replay, stage_count

# In pixels.
_FLIGHT = 3
_MOST_FLIGHTS = 16
_MOST_EVENTS = 4000
_WAITS = "waits"
_MEANINGS = {
    "work": "holds its unit, colored by iteration",
    "flight": "in flight",
    "stall": "stalled",
    "instant": "no stall",
    "flow": "data",
    "wait": "waited for",
    "reuse": "reuse",
}


class _Position(NamedTuple):
    number: int
    top: int


def draw_lanes(summary: Summary, tracks: Sequence[Track]) -> Html:
    """Draw the timeline, with enough iterations to fill the pipeline and every ring."""
    runs = _drawn_replay(summary, tracks)
    chart = _Chart([event for events in runs for event in events])
    for track, events in zip(tracks, runs, strict=True):
        chart.add_role(track, events)
    return chart.finish()


def drawn_cycles(summary: Summary, tracks: Sequence[Track]) -> int:
    """How many cycles the picture of `draw_lanes` is wide."""
    return _extent([event for events in _drawn_replay(summary, tracks) for event in events])


def _drawn_replay(summary: Summary, tracks: Sequence[Track]) -> list[list[TimelineEvent]]:
    stages = [stage_count(track.loop) for track in tracks] + [ring.slots for ring in summary.rings]
    steps = sum(len(track.loop.steps) for track in tracks)
    iterations = max(min(max(stages) + 3, 12, _MOST_EVENTS // max(steps, 1)), 4)
    return replay(summary, tracks, iterations)


def _extent(events: Sequence[TimelineEvent]) -> int:
    ends = (max(event.end, event.start + event.step.occupancy) for event in events)
    return max([1, *ends]) * 101 // 100


class _Chart:
    def __init__(self, events: Sequence[TimelineEvent]) -> None:
        self._extent = _extent(events)
        self._featured = max((event.iteration for event in events), default=0) // 2
        self._height = AXIS
        self._labels: list[Html] = []
        self._marks: list[Html] = []
        self._positions: dict[TimelineEvent, _Position] = {}
        self._flights: dict[TimelineEvent, int] = {}
        """The top of the line that runs from an op's issue to its result."""

    def add_role(self, track: Track, events: Sequence[TimelineEvent]) -> None:
        heading = tag("b", f"@{track.role.name}"), " ", describe_warps(track.role)
        self._labels.append(tag("div.role", *heading, style=f"top:{self._height}px"))
        self._height += HEADING
        lanes: dict[str, list[TimelineEvent]] = {}
        for event in sorted(events, key=lambda event: event.step.act != "work"):
            name = (event.step.on or "no unit") if event.step.act == "work" else _WAITS
            name += "" if event.copy is None else f" {event.copy}"
            lanes.setdefault(name, []).append(event)
        for name, members in lanes.items():
            self._add_lane(name, members)

    def _add_lane(self, name: str, events: Sequence[TimelineEvent]) -> None:
        top = self._height
        landings = list[int]()
        marks = []
        for event in events:
            self._positions[event] = _Position(len(self._positions), top)
            marks.append(self._bar(event))
            if event.step.act == "work" and event.step.latency > event.step.occupancy:
                self._flights[event] = top + BAR + 1 + _FLIGHT * _free_row(landings, event)
                style = f"{self._span(event.start, event.end)};top:{self._flights[event]}px"
                flight = f"div.flight.c{event.iteration % COLORS}"
                marks.append(tag(flight, style=style, data_iteration=event.iteration))
        height = BAR + _FLIGHT * len(landings)
        self._labels.append(tag("div.name", name, style=f"top:{top}px"))
        self._marks += [tag("div.lane", style=f"top:{top - 2}px;height:{height + 4}px"), *marks]
        self._height += height + GAP

    def _bar(self, event: TimelineEvent) -> Html:
        step = event.step
        position = self._positions[event]
        if step.act == "work":
            kind = "work"
            end = event.start + step.occupancy
        else:
            kind = "stall" if event.end > event.start else "instant"
            end = event.end
        return tag(
            f"div.bar.{kind}.c{event.iteration % COLORS}",
            tag("span", step.name) if kind != "instant" else None,
            style=f"{self._span(event.start, end)};top:{position.top}px",
            data_event=position.number,
            data_iteration=event.iteration,
            data_tip="\n".join(_details(event)),
        )

    def _span(self, start: int, end: int) -> str:
        return f"left:{percent(start, self._extent)};width:{percent(end - start, self._extent)}"

    def _edge(self, cause: Cause, event: TimelineEvent) -> Html:
        source = self._positions[cause.event]
        target = self._positions[event]
        is_work = event.step.act == "work"
        kind = cause.kind if cause.kind in ("flow", "wait") else "reuse"
        has_landed = cause.ready == cause.event.end and cause.event in self._flights
        return tag(
            f"line.edge.{kind}{'.featured' * self._is_featured(cause, event)}",
            x1=percent(cause.ready, self._extent),
            y1=self._flights[cause.event] + 1 if has_landed else source.top + BAR // 2,
            x2=percent(event.start if is_work else event.end, self._extent),
            y2=target.top + BAR // 2,
            data_from=source.number,
            data_to=target.number,
        )

    def _is_featured(self, cause: Cause, event: TimelineEvent) -> bool:
        """All edges would hide the ops, so show one iteration's data and what stalls a wait."""
        if cause.kind == "wait":
            return cause.ready > event.start
        is_data = cause.kind == "flow" and cause.event.step.act == event.step.act == "work"
        return (
            is_data and event.iteration == self._featured and cause.event.step.on != event.step.on
        )

    def finish(self) -> Html:
        edges = (self._edge(cause, event) for event in self._positions for cause in event.causes)
        marks = [*self._marks, tag("svg", *edges)]
        window = range(self._extent)
        return lane_figure("model cycles", window, self._height, self._labels, marks, _MEANINGS)


def _free_row(landings: list[int], event: TimelineEvent) -> int:
    """The first row under a lane whose last op has landed; when all are taken, the oldest."""
    row = next((row for row, end in enumerate(landings) if end < event.start), len(landings))
    row = row if row < _MOST_FLIGHTS else landings.index(min(landings))
    landings[row : row + 1] = [event.end]
    return row


def _details(event: TimelineEvent) -> Iterator[str]:
    step = event.step
    yield f"{step.name}, iteration {event.iteration}"
    if step.act == "work":
        yield f"issues at cycle {event.start}; done at {event.end}"
        yield f"holds {step.on or 'no unit'} for {step.occupancy}, and its wave for {step.issue}"
    else:
        held = event.end - event.start
        yield f"at cycle {event.start}; " + (f"stalls for {held} cycles" if held else "no stall")
    if step.detail:
        yield step.detail if step.act == "work" else f"for {step.detail}"
    if step.start >= 0:
        yield f"scheduled in stage {step.stage}, at cycle {step.start} of its iteration"
    for cause in sorted(event.causes, key=lambda cause: -cause.ready)[:4]:
        earlier = f"{cause.event.step.name} of iteration {cause.event.iteration}"
        yield f"after {earlier} ({cause.kind}), ready at {cause.ready}"
