"""Tile schedulers: which items a block takes, by a static order or by claims at run time."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import prod

from xdsl.ir import SSAValue

from lowdialect import sched
from lowdialect.algorithms.integers import Index, ceil_div, select
from lowdialect.algorithms.tiles.balanced import has_bands_of_columns
from lowdialect.algorithms.tiles.dynamic import (
    CLAIM_SLOTS,
    RasterOrder,
    claimed_tile,
    ticket_cluster,
)
from lowdialect.algorithms.tiles.orders import MatmulSchedule, TileWalk, WorkItem
from lowdialect.algorithms.tiles.paired import PairedWalk
from lowdialect.sched.attributes import Tile
from lowdialect.sched.indices import INDEX
from lowdialect.sched.structure import RingConfig, Storage
from lowdialect.tile.decisions import Plan
from lowpasses.builder.kernel import KernelBuilder, Slot
from lowpasses.plan.config import KernelConfig, tile_order
from lowpasses.roles.lowering.items import WorkItems

Body = Callable[[WorkItem], None]


def tile_walk(plan: Plan, tiles: Sequence[Index]) -> TileWalk:
    """The static order of so many tiles along M, N and K."""
    cm, cn, _ = plan.cluster
    m, n, k = tiles
    grid = plan.grid or (ceil_div(n, cn) * cn * plan.split_k, ceil_div(m, cm) * cm)
    group = max(plan.swizzle, 1)
    by_columns = plan.balance and has_bands_of_columns(plan.cluster)
    order = plan.raster_dim, group, plan.split_k, by_columns
    return TileWalk(tile_order(plan), m, n, k, grid, (cm, cn), *order)


def launch_axes(plan: Plan) -> str:
    """The axes of the launch along M and N."""
    return "xy" if plan.schedule == "dynamic" else "yx"


def each_item(
    items: WorkItems, body: Body, *, loads: bool, first: Index = 0, stride: int = 1
) -> None:
    """Build the loop over a block's items. `loads` marks the one role that paces the claims."""

    def entered(item: WorkItem, batch: Index | None = None) -> None:
        items.enter(item, batch)
        body(item)

    match items.config.plan.schedule:
        case "dynamic":
            _each_claimed(items, entered, loads=loads)
        case "paired":
            _each_paired(items, entered)
        case _:
            _each_static(items, entered, first, stride)


def _whole(row: Index, col: Index) -> WorkItem:
    return WorkItem(row, col, 0, 1, True, 0, 1, 0)


def _each_static(items: WorkItems, body: Body, first: Index, stride: int) -> None:
    b = items.b
    walk = tile_walk(items.config.plan, items.tiles())
    block = b.block_id(0), b.block_id(1)
    if walk.schedule is MatmulSchedule.NONE:
        return body(walk.item(block, 0))
    with b.loop("step", first, b.named("steps", walk.steps(block)), stride) as step:
        item = walk.item(block, step)
        b.branch(item.valid if walk.skips else True, lambda: body(item))


def _each_paired(items: WorkItems, body: Callable[[WorkItem, Index], None]) -> None:
    b = items.b
    grid = items.config.plan.grid
    assert grid is not None
    walk = PairedWalk(items.batch_count(), items.rows_per_batch(), grid[0])
    block = b.block_id(0)
    with b.loop("step", 0, b.named("steps", walk.steps(block))) as step:
        batch, row = walk.item(block, step)
        body(_whole(row, 0), batch)


def declare_claims(b: KernelBuilder, config: KernelConfig) -> None:
    """For `dynamic`: one warp claims a cluster's tiles, and a ring tells every role of each.

    The throttle keeps it one claim ahead of the loader. So every role works on an item before it
    fetches the next: a loader that fetched first would wait for a claim that only it can set off.

    A kernel of one role needs no ring: it claims its next item as it starts on one.
    """
    b.buffer("claim", Tile(1, 4, "i32"), Storage(CLAIM_SLOTS))
    if not config.is_specialised:
        return
    is_clustered = prod(config.plan.cluster) > 1
    b.ring("claims", RingConfig(("claim",), reach="broadcast" if is_clustered else "block"))
    b.ring(
        "throttle", RingConfig(slots=CLAIM_SLOTS, reach="first_block" if is_clustered else "block")
    )


def _clusters(items: WorkItems) -> tuple[Index, Index]:
    m, n, _ = items.tiles()
    cm, cn, _ = items.config.plan.cluster
    return ceil_div(m, cm), ceil_div(n, cn)


def _claim(items: WorkItems, cursor: SSAValue) -> None:
    slot = Slot("claim", cursor)
    atom = items.config.target.claims
    items.b.step(sched.ClaimOp, "claim", *_clusters(items), writes=[slot], atom=atom)


def _each_claimed(items: WorkItems, body: Body, *, loads: bool) -> None:
    b = items.b
    plan = items.config.plan
    cm, cn, _ = plan.cluster
    clusters_m, clusters_n = _clusters(items)
    x = b.block_id(0)
    y = b.block_id(1)
    own = (x // cm, y // cn) if plan.grid is None else ticket_cluster(x // cm, clusters_m)
    has_own = 1 if plan.grid is None else select(x // cm < clusters_m * clusters_n, 1, 0)
    claim = list(map(b.variable, (*own, has_own), ("cx", "cy", "got")))
    fetched = b.cursor("fetched")
    order = RasterOrder.AlongM if plan.raster_dim else RasterOrder.AlongN
    with b.loop_while(claim[2]):
        if not items.config.is_specialised:
            _claim(items, fetched.value)
        elif loads:
            b.add(sched.AcquireOp("throttle", fetched.value))
            b.add(sched.CommitOp("throttle", fetched.value))
        coordinate = b.index(claim[0].value), b.index(claim[1].value)
        row, col = claimed_tile(*coordinate, clusters_m, clusters_n, order, plan.swizzle)
        body(_whole(row * cm + x % cm, col * cn + y % cn))
        slot = Slot("claim", fetched.value)
        values = b.step(sched.ClaimedOp, "fetch", reads=[slot], gives=[INDEX] * 3)
        for variable, value in zip(claim, values, strict=True):
            variable.value = value
        b.advance(fetched)


def make_claims(items: WorkItems) -> None:
    """The work of the scheduler's role."""
    b = items.b
    asked = b.cursor("asked")

    def request(_: WorkItem) -> None:
        b.add(sched.AwaitOp("throttle", asked.value))
        b.add(sched.ReleaseOp("throttle", asked.value))
        _claim(items, asked.value)
        b.advance(asked)

    _each_claimed(items, request, loads=False)
