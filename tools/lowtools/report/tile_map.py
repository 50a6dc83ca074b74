"""Draws a tile map: the output's tiles, and beside them each block's time."""

from collections import Counter

from lowdialect.algorithms.tiles.load_balance import WorkSpan
from lowtools.report.markup import COLORS, Html, percent, tag, tick_step
from lowtools.report.tiles import TileMap

_MOST_SPANS = 8192
# In pixels.
_WIDTH = 600
_HEIGHT = 396
_CELL_WIDTH = 44
_CELL_HEIGHT = 28
_ROW_HEIGHT = 15
_DIGIT_WIDTH = 6
_LABEL_HEIGHT = 10


def draw_tile_map(tiles: TileMap) -> Html:
    spans = tiles.balance.spans
    if not 0 < len(spans) <= _MOST_SPANS:
        return tag("p.note", f"The map is drawn for 1 to {_MOST_SPANS} items, not {len(spans)}.")
    resident = len(tiles.balance.loads)
    seen = Counter[int]()
    rounds = {}
    for span in sorted(spans, key=lambda span: span.start):
        rounds[span] = seen[span.block % resident]
        seen[span.block % resident] += 1
    legend = (
        tag("span", tag(f"i.key.work.c{number}"), f"round {number + 1}")
        for number in range(min(max(seen.values()), COLORS))
    )
    is_shared = any(span.k_first for span in spans)
    caption = tag("figcaption", *legend, "a shared tile is cut along K" * is_shared)
    return tag(
        "figure.tile-map", tag("div.panels", _output(tiles, rounds), _time(tiles, rounds)), caption
    )


def _output(tiles: TileMap, rounds: dict[WorkSpan, int]) -> Html:
    rows, cols, k_tiles = tiles.counts
    width = min(_WIDTH / cols, _CELL_WIDTH)
    height = min(_HEIGHT / rows, _CELL_HEIGHT)
    label_width = _DIGIT_WIDTH * len(str(tiles.blocks - 1))
    cells = []
    labels = []
    for span, number in rounds.items():
        first, share = (span.k_first / k_tiles, span.length / k_tiles) if k_tiles else (0, 1)
        x = (span.tile[1] + first) * width
        y = span.tile[0] * height
        box = {"x": x, "y": y, "width": share * width, "height": height}
        cells.append(_cell(span, number, {key: f"{value:.2f}" for key, value in box.items()}))
        if share * width > label_width and height >= _LABEL_HEIGHT:
            labels.append(
                tag("text", span.block, x=f"{x + share * width / 2:.1f}", y=f"{y + height / 2:.1f}")
            )
    picture = tag("svg", *cells, *labels, width=round(cols * width), height=round(rows * height))
    return tag("div", tag("h4", f"The output's {rows} \u00d7 {cols} tiles, by block"), picture)


def _time(tiles: TileMap, rounds: dict[WorkSpan, int]) -> Html:
    resident = len(tiles.balance.loads)
    duration = tiles.balance.duration
    beside = min(max(tiles.counts[0] * _CELL_HEIGHT, resident), _HEIGHT)
    height = min(beside / resident, _ROW_HEIGHT)
    cells = (
        _cell(
            span,
            number,
            {
                "x": percent(span.start, duration),
                "y": f"{span.block % resident * height:.2f}",
                "width": percent(span.length, duration),
                "height": f"{height:.2f}",
            },
        )
        for span, number in rounds.items()
    )
    ticks = (
        tag("div.tick", time, style=f"left:{percent(time, duration)}")
        for time in range(0, duration, tick_step(duration, 6))
    )
    picture = tag(f"svg.idle{'.dense' * (height < 6)}", *cells, height=round(resident * height))
    heading = tag("h4", f"{resident} blocks at once, over K steps; gray is idle")
    return tag("div.time", heading, picture, tag("div.axis", *ticks))


def _cell(span: WorkSpan, number: int, box: dict[str, str]) -> Html:
    tip = (
        f"block {span.block}: tile {span.tile}\n"
        f"K tiles {span.k_first} to {span.k_first + span.length - 1}, from step {span.start}"
    )
    return tag(f"rect.c{number % COLORS}", **box, data_block=span.block, data_tip=tip)
