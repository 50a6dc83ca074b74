"""Balanced spans: an axis is cut into near-equal spans, whose number suits the GPU.

With a fixed tile, a size just past a multiple leaves the last tile nearly empty, and the tiles
seldom fill their last wave. Here the tile is only the widest that a span may be. Take 1078 columns,
tiles of up to 256, 16 rows of tiles and 132 blocks:

    fixed      256 256 256 256  54                80 items
    balanced   136 136 136 136 136 136 136 128    128 items, and so still one wave

Like the tile orders, this computes numbers from numbers, and emits code from run-time values.
"""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

from lowdialect.algorithms.integers import Index, ceil_div, maximum, minimum, round_up, select
from lowdialect.algorithms.tiles.maps import divide

_NARROWEST = 16
"""Spans are not cut narrower to fill a wave, since each loads the other operand again."""
_LARGE_TILE = 128 * 192
"""From so many results on, a tile's spans are at least half as wide as it is."""


class BalancedSpan(NamedTuple):
    start: Index
    width: Index
    """The last span may reach past the end, and those that only pad a cluster lie there."""


def balancing_workers(schedule: str, cluster: Sequence[int], blocks: int) -> int:
    """The clusters whose waves the spans should fill. Stream-K leaves none to fill."""
    return 1 if schedule == "stream_k" else max(blocks // prod(cluster), 1)


def _floor(rows: int, widest: int) -> int | None:
    """The least width of a large tile's spans, which every atom can multiply.

    A kernel holds its loop once for each width, and `ptxas` takes a time that grows with the square
    of its multiplies. So a large tile leaves the narrow spans to smaller ones.
    """
    return round_up(widest // 2, _NARROWEST) if rows * widest >= _LARGE_TILE else None


def allowed_widths(tile: tuple[int, int], unit: int) -> range:
    """Those that a tile's spans may have, if it is multiplied in steps of `unit`."""
    return range(round_up(_floor(*tile) or unit, unit), tile[1] + 1, unit)


def span_count(
    size: Index, tile: tuple[int, int], blocks: int, items: Index, workers: int
) -> Index:
    """As many spans as fit in the waves that the fewest would need.

    A cluster takes `blocks` spans, which make `items` work items for the `workers` clusters. With
    one worker there is no wave to fill, and this gives the fewest.
    """
    items = maximum(items, 1)
    fewest = ceil_div(size, tile[1] * blocks)
    waves = ceil_div(fewest * items, workers)
    if least := _floor(*tile):
        most = maximum(size // (least * blocks), fewest)
    else:
        most = ceil_div(size, _NARROWEST * blocks)
    return minimum(waves * workers // items, most) * blocks


def span_at(number: Index, size: Index, count: Index, widths: range) -> BalancedSpan:
    """Each has one of `widths`, and starts on a multiple of their step. The wider come first."""
    unit = widths.step
    covered = ceil_div(size, unit)
    if widths.start > unit:
        covered = maximum(covered, count * (widths.start // unit))
    units, wider = divide(covered, maximum(count, 1))
    start = number * units + minimum(number, wider)
    width = select(number < wider, units + 1, units)
    return BalancedSpan(start * unit, maximum(width, widths.start // unit) * unit)


def has_bands_of_columns(cluster: Sequence[int]) -> bool:
    """Whether consecutive blocks take the spans of one row, and so share its lhs.

    That is the operand that comes from memory. Lone blocks with consecutive numbers mostly land in
    one GPC, and what only one half of an H100 asks for need not reach both halves of its cache.
    Consecutive clusters land in different GPCs.
    """
    return prod(cluster) == 1
