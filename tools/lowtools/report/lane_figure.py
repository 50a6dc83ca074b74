"""The frame that lanes are drawn in: their labels, an axis of cycles, a key and a zoom."""

from collections.abc import Iterable, Mapping

from lowtools.report.markup import Html, percent, tag, tick_step

# Heights in pixels.
AXIS = 20
HEADING = 24
BAR = 22
GAP = 8


def lane_figure(
    unit: str,
    window: range,
    height: int,
    labels: Iterable[Html],
    marks: Iterable[Html],
    meanings: Mapping[str, str],
) -> Html:
    """`window` is the cycles that it shows, and `meanings` says what each class of mark is."""
    step = tick_step(len(window), 12)
    ticks = (
        tag("div.tick", cycle, style=f"left:{percent(cycle - window.start, len(window))}")
        for cycle in window[-window.start % step : len(window) * 24 // 25 : step]
    )
    canvas = tag("div.canvas", *ticks, *marks, style=f"height:{height}px")
    chart = tag(
        "div.chart", tag("div.labels", tag("div.unit", unit), *labels), tag("div.scroll", canvas)
    )
    key = (tag("span", tag(f"i.key.{kind}.c0"), text) for kind, text in meanings.items())
    zoom = tag("input.zoom", type="range", min=0, max=5, step=0.1, value=0)
    return tag("figure.lanes", chart, tag("figcaption", *key, tag("label", "zoom ", zoom)))
