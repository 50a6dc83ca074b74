"""Which block computes which tile of the output, and when. Time is counted in K tiles."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from math import prod
from typing import NamedTuple, cast

from lowdialect.algorithms.tiles.balance import Balance, Span, balance
from lowdialect.algorithms.tiles.dynamic import RasterOrder, claimed_tile, ticket_cluster
from lowdialect.algorithms.tiles.orders import MatmulSchedule, TileWalk, check_plan
from lowdialect.errors import Error
from lowdialect.sched.summary import Summary, from_plain
from lowpasses.tile.planner import ASSUMED_SIZE

_MOST_ITEMS = 1 << 17


@dataclass(frozen=True)
class _Order:
    """The fields of a plan that say how tiles are dealt."""

    tile: tuple[int, int, int]
    schedule: str
    grid: tuple[int, ...] = ()
    cluster: tuple[int, int, int] = (1, 1, 1)
    raster_dim: int = 1
    swizzle: int = 8
    split_k: int = 1


class TileMap(NamedTuple):
    counts: tuple[int, int, int]
    """Tiles along M, N and K."""
    blocks: int
    balance: Balance
    """With a load for each block that runs at once. Block b takes place b mod their number."""
    assumptions: tuple[str, ...]


def tile_map(summary: Summary) -> TileMap:
    """Raises an `Error` that says why there is none."""
    order = _read_order(summary)
    sizes = {axis: dict(summary.sizes).get(axis, 0) for axis in "mnk"}
    assumptions = [f"{axis} = {ASSUMED_SIZE}" for axis, size in sizes.items() if size < 0]
    known = (ASSUMED_SIZE if size < 0 else size for size in sizes.values())
    m, n, k = (-(-size // side) for size, side in zip(known, order.tile, strict=True))
    cm, cn, _ = order.cluster
    whole_grid = -(-n // cn) * cn * order.split_k, -(-m // cm) * cm
    gx, gy = order.grid or whole_grid
    if max(prod(whole_grid), gx * gy) > _MOST_ITEMS:
        raise Error(f"it has more than {_MOST_ITEMS} work items or blocks")
    blocks = gx * gy
    room = max(summary.why.resident // (cm * cn), 1) * cm * cn if summary.why.resident else blocks
    at_once = min(blocks, room)
    if (schedule := MatmulSchedule.parse(order.schedule)) is MatmulSchedule.DYNAMIC:
        assumptions.append("blocks claim tiles in turn")
        spans = list(_claimed(order, (m, n, k), max(at_once // (cm * cn), 1)))
    else:
        plan = ((gx, gy), (cm, cn), order.raster_dim, max(order.swizzle, 1), order.split_k)
        check_plan(schedule, m, n, k, *plan)
        found = balance(TileWalk(schedule, m, n, k, *plan))
        if at_once == blocks:
            return TileMap((m, n, k), blocks, found, tuple(assumptions))
        spans = list(found.spans)
    waves = m * n * order.split_k / max(at_once, 1)
    return TileMap((m, n, k), blocks, _queued(spans, at_once, waves), tuple(assumptions))


def _read_order(summary: Summary) -> _Order:
    try:
        order: _Order = from_plain(_Order, summary.plan)
    except TypeError:
        raise Error("its plan is damaged") from None
    counts = (*order.tile, *order.grid, *order.cluster, order.split_k, order.swizzle + 1)
    if min(counts) < 1 or len(order.grid) not in (0, 2) or prod(order.cluster) > _MOST_ITEMS:
        raise Error("its plan is damaged")
    return order


def _claimed(order: _Order, counts: tuple[int, int, int], workers: int) -> Iterator[Span]:
    (m, n, k), (cm, cn, _) = counts, order.cluster
    down, across = -(-m // cm), -(-n // cn)
    raster = RasterOrder.AlongM if order.raster_dim else RasterOrder.AlongN
    for ticket in range(down * across):
        claim = claimed_tile(*ticket_cluster(ticket, down), down, across, raster, order.swizzle)
        top, left = cast(tuple[int, int], claim)
        for rank, (y, x) in enumerate(product(range(cn), range(cm))):
            if (tile := (top * cm + x, left * cn + y))[0] < m and tile[1] < n:
                yield Span(ticket % workers * cm * cn + rank, 0, k, tile, 0)


def _queued(spans: list[Span], at_once: int, waves: float) -> Balance:
    """The spans of each place, one after another."""
    loads, timed = [0] * at_once, []
    for span in spans:
        timed.append(span._replace(start=loads[span.block % at_once]))
        loads[span.block % at_once] += span.length
    return Balance(tuple(timed), tuple(loads), max(loads, default=0), waves)
