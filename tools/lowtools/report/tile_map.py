"""Draws a tile map: the output's tiles, and beside them each block's time."""

from collections import Counter

from lowdialect.algorithms.tiles.balance import WorkSpan
from lowtools.report.markup import COLORS, Html, percent, tag, tick_step
from lowtools.report.tiles import TileMap

_MOST_SPANS = 8192
# In pixels.
_WIDTH, _HEIGHT, _CELL_WIDTH, _CELL_HEIGHT, _ROW_HEIGHT = 600, 396, 44, 28, 15
_DIGIT_WIDTH, _LABEL_HEIGHT = 6, 10


def draw_board(tiles: TileMap) -> Html:
    spans = tiles.balance.spans
    if not 0 < len(spans) <= _MOST_SPANS:
        return tag("p.note", f"The map is drawn for 1 to {_MOST_SPANS} items, not {len(spans)}.")
    places, seen = len(tiles.balance.loads), Counter[int]()
    turns = {}
    for span in sorted(spans, key=lambda span: span.start):
        turns[span] = seen[span.block % places]
        seen[span.block % places] += 1
    legend = (
        tag("span", tag(f"i.key.work.c{turn}"), f"round {turn + 1}")
        for turn in range(min(max(seen.values()), COLORS))
    )
    is_shared = any(span.k_first for span in spans)
    caption = tag("figcaption", *legend, "a shared tile is cut along K" * is_shared)
    return tag(
        "figure.board", tag("div.panels", _output(tiles, turns), _time(tiles, turns)), caption
    )


def _output(tiles: TileMap, turns: dict[WorkSpan, int]) -> Html:
    rows, cols, depth = tiles.counts
    width, height = min(_WIDTH / cols, _CELL_WIDTH), min(_HEIGHT / rows, _CELL_HEIGHT)
    label_width = _DIGIT_WIDTH * len(str(tiles.blocks - 1))
    cells, labels = [], []
    for span, turn in turns.items():
        first, share = (span.k_first / depth, span.length / depth) if depth else (0, 1)
        x, y = (span.tile[1] + first) * width, span.tile[0] * height
        box = {"x": x, "y": y, "width": share * width, "height": height}
        cells.append(_cell(span, turn, {key: f"{value:.2f}" for key, value in box.items()}))
        if share * width > label_width and height >= _LABEL_HEIGHT:
            labels.append(
                tag("text", span.block, x=f"{x + share * width / 2:.1f}", y=f"{y + height / 2:.1f}")
            )
    picture = tag("svg", *cells, *labels, width=round(cols * width), height=round(rows * height))
    return tag("div", tag("h4", f"The output's {rows} \u00d7 {cols} tiles, by block"), picture)


def _time(tiles: TileMap, turns: dict[WorkSpan, int]) -> Html:
    places, duration = len(tiles.balance.loads), tiles.balance.duration
    beside = min(max(tiles.counts[0] * _CELL_HEIGHT, places), _HEIGHT)
    height = min(beside / places, _ROW_HEIGHT)
    cells = (
        _cell(
            span,
            turn,
            {
                "x": percent(span.start, duration),
                "y": f"{span.block % places * height:.2f}",
                "width": percent(span.length, duration),
                "height": f"{height:.2f}",
            },
        )
        for span, turn in turns.items()
    )
    ticks = (
        tag("div.tick", time, style=f"left:{percent(time, duration)}")
        for time in range(0, duration, tick_step(duration, 6))
    )
    picture = tag(f"svg.idle{'.dense' * (height < 6)}", *cells, height=round(places * height))
    heading = tag("h4", f"{places} blocks at once, over K steps; gray is idle")
    return tag("div.time", heading, picture, tag("div.axis", *ticks))


def _cell(span: WorkSpan, turn: int, box: dict[str, str]) -> Html:
    tip = (
        f"block {span.block}: tile {span.tile}\n"
        f"K tiles {span.k_first} to {span.k_first + span.length - 1}, from step {span.start}"
    )
    return tag(f"rect.c{turn % COLORS}", **box, data_block=span.block, data_tip=tip)
