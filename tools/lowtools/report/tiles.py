"""Which block computes which tile of the output, and when. Time is counted in K tiles."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from math import prod
from typing import NamedTuple, cast

from lowdialect.algorithms.integers import ceil_div, round_up
from lowdialect.algorithms.tiles.balanced import balancing_workers, has_bands_of_columns, span_count
from lowdialect.algorithms.tiles.dynamic import RasterOrder, claimed_tile, ticket_cluster
from lowdialect.algorithms.tiles.grids import check_plan
from lowdialect.algorithms.tiles.load_balance import Balance, WorkSpan, balance
from lowdialect.algorithms.tiles.orders import MatmulSchedule, TileWalk
from lowdialect.errors import Error
from lowdialect.sched.summary import Summary, from_plain
from lowpasses.plan.work import ASSUMED_SIZE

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
    balance: bool = False


class TileMap(NamedTuple):
    """The assignment of output tiles to blocks, over time."""

    counts: tuple[int, int, int]
    """Tiles along M, N and K."""
    blocks: int
    balance: Balance
    """With a load for each block that runs at once. Block b adds to load b mod their number."""
    remarks: tuple[str, ...]
    """What was assumed, and how the map differs from the source's output."""


def tile_map(summary: Summary) -> TileMap:
    """A schedule's tile map. If it has none, an `Error` says why."""
    order = _read_order(summary)
    sizes, batches = _sizes(summary)
    rows, n, k = (ceil_div(size, side) for size, side in zip(sizes, order.tile, strict=True))
    cm, cn, _ = order.cluster
    pitch = round_up(rows, cm)  # No cluster straddles two batches.
    m = rows if batches == 1 else pitch * batches
    if order.balance:
        n = _span_count(order, sizes[1], m)
    whole_grid = round_up(n, cn) * order.split_k, round_up(m, cm)
    gx, gy = order.grid or whole_grid
    if max(prod(whole_grid), blocks := gx * gy) > _MOST_ITEMS:
        raise Error(f"it has more than {_MOST_ITEMS} work items or blocks")
    clusters = min(blocks, summary.why.resident or blocks) // (cm * cn)
    resident = max(clusters, 1) * cm * cn
    if (schedule := MatmulSchedule.parse(order.schedule)) is MatmulSchedule.DYNAMIC:
        spans = _queued(_claimed(order, (m, n, k), resident // (cm * cn)), resident)
    else:
        plan = ((gx, gy), (cm, cn), order.raster_dim, max(order.swizzle, 1), order.split_k)
        check_plan(schedule, m, n, k, *plan)
        by_columns = order.balance and has_bands_of_columns(order.cluster)
        spans = balance(TileWalk(schedule, m, n, k, *plan, by_columns)).spans
        spans = spans if resident == blocks else _queued(spans, resident)
    real = [span for span in spans if span.tile[0] % pitch < rows]
    waves = rows * batches * n * order.split_k / resident
    return TileMap((m, n, k), blocks, _totalled(real, resident, waves), tuple(_remarks(summary)))


def _span_count(order: _Order, size: int, rows: int) -> int:
    cm, cn, _ = order.cluster
    workers = balancing_workers(order.schedule, order.cluster, prod(order.grid))
    items = ceil_div(rows, cm) * order.split_k
    return cast(int, span_count(size, order.tile[:2], cn, items, workers))


def _sizes(summary: Summary) -> tuple[list[int], int]:
    """M, N and K, and the number of batches."""
    stated = dict(summary.sizes)
    known = {axis: _assumed(axis) if size < 0 else size for axis, size in stated.items()}
    # An array that is used twice, as in A times A, leaves one letter for several axes.
    shared = next((known[axis] for axis in "mnk" if axis in known), 0)
    batches = prod(size for axis, size in known.items() if axis not in "mnk")
    return [known.get(axis, shared) for axis in "mnk"], batches


def _assumed(axis: str) -> int:
    return ASSUMED_SIZE if axis in "mnk" else 1


def _remarks(summary: Summary) -> Iterator[str]:
    if summary.why.swapped:
        yield "the operands are swapped, so this is the output transposed"
    if _sizes(summary)[1] != 1:
        yield "batches lie one below another"
    yield from (f"assuming {axis} = {_assumed(axis)}" for axis, size in summary.sizes if size < 0)
    if summary.plan["schedule"] == "dynamic":
        yield "assuming that blocks claim tiles in turn"


def _read_order(summary: Summary) -> _Order:
    try:
        order: _Order = from_plain(_Order, summary.plan)
    except TypeError:
        raise Error("its plan is damaged") from None
    counts = (*order.tile, *order.grid, *order.cluster, order.split_k, order.swizzle + 1)
    if min(counts) < 1 or len(order.grid) not in (0, 2) or prod(order.cluster) > _MOST_ITEMS:
        raise Error("its plan is damaged")
    return order


def _claimed(order: _Order, counts: tuple[int, int, int], workers: int) -> Iterator[WorkSpan]:
    m, n, k = counts
    cm, cn, _ = order.cluster
    clusters_m = ceil_div(m, cm)
    clusters_n = ceil_div(n, cn)
    raster = RasterOrder.AlongM if order.raster_dim else RasterOrder.AlongN
    for ticket in range(clusters_m * clusters_n):
        claim = claimed_tile(
            *ticket_cluster(ticket, clusters_m), clusters_m, clusters_n, raster, order.swizzle
        )
        top, left = cast(tuple[int, int], claim)
        for rank, (y, x) in enumerate(product(range(cn), range(cm))):
            if (tile := (top * cm + x, left * cn + y))[0] < m and tile[1] < n:
                yield WorkSpan(ticket % workers * cm * cn + rank, 0, k, tile, 0)


def _queued(spans: Iterable[WorkSpan], resident: int) -> tuple[WorkSpan, ...]:
    """The spans, timed so that those of each resident block follow one another."""
    clocks = [0] * resident
    timed = []
    for span in spans:
        timed.append(span._replace(start=clocks[span.block % resident]))
        clocks[span.block % resident] += span.length
    return tuple(timed)


def _totalled(spans: Sequence[WorkSpan], resident: int, waves: float) -> Balance:
    loads = [0] * resident
    for span in spans:
        loads[span.block % resident] += span.length
    duration = max((span.start + span.length for span in spans), default=0)
    return Balance(tuple(spans), tuple(loads), duration, waves)
