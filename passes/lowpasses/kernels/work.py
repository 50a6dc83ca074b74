"""Tile schedulers: which tiles a block computes, by a static order or by claims at run time."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from math import prod
from typing import ClassVar

from lowdialect import sched
from lowdialect.algorithms.integers import Index, ceil_div, select
from lowdialect.algorithms.tiles.dynamic import RasterOrder, claimed_tile, ticket_cluster
from lowdialect.algorithms.tiles.orders import MatmulSchedule, TileWalk, WorkItem
from lowdialect.sched.attributes import Tile
from lowdialect.sched.indices import INDEX
from lowdialect.sched.structure import Launch, RingConfig, RoleConfig, Storage
from lowpasses.builder.kernel import KernelBuilder, Slot
from lowpasses.plan.matmul_config import MatmulConfig

Tiles = Callable[[], Sequence[Index]]
"""Gives the number of tiles along M, N and K, computed wherever the builder is."""
Body = Callable[[WorkItem], None]

CLAIM_SLOTS = 2


class StaticWork:
    """Each block computes its items from its coordinates in the grid. x runs along N."""

    axis_along: ClassVar = {"m": "y", "n": "x"}

    def __init__(self, b: KernelBuilder, config: MatmulConfig, tiles: Tiles) -> None:
        self.b, self.config, self.plan, self._tiles = b, config, config.plan, tiles

    def walk(self, tiles: Sequence[Index] | None = None) -> TileWalk:
        plan, (cm, cn, _) = self.plan, self.plan.cluster
        m, n, k = tiles or self._tiles()
        grid = plan.grid or (ceil_div(n, cn) * cn * plan.split_k, ceil_div(m, cm) * cm)
        group = max(plan.swizzle, 1)
        return TileWalk(
            self.config.schedule, m, n, k, grid, (cm, cn), plan.raster_dim, group, plan.split_k
        )

    def each(self, body: Body, *, loads: bool, first: Index = 0, stride: int = 1) -> None:
        b, walk = self.b, self.walk()
        block = b.block_id(0), b.block_id(1)
        if walk.schedule is MatmulSchedule.NONE:
            return body(walk.item(block, 0))
        with b.loop("step", first, b.named("steps", walk.steps(block)), stride) as step:
            item = walk.item(block, step)
            b.branch(item.valid if walk.skips else True, lambda: body(item))

    def add_roles(self) -> None:
        """A static walk needs no role of its own."""

    def launch(self, base: Launch) -> Launch:
        plan, (rows, cols, _), (cm, cn, _) = self.plan, self.plan.tile, self.plan.cluster
        launch = replace(base, grid=plan.grid or (cn * plan.split_k, cm), cluster=(cn, cm))
        if plan.grid is None:
            launch = replace(launch, grid_axes=("n", "m"), grid_per=(cols * cn, rows * cm))
        one_cluster = self.walk((cm, cn, plan.split_k))
        if not one_cluster.shares_tiles:
            return launch
        slots, counters = one_cluster.workspace_slots, one_cluster.workspace_tiles
        assert isinstance(slots, int) and isinstance(counters, int)
        launch = replace(launch, partials=slots, counters=counters, partial_tile=(rows, cols))
        if plan.split_k > 1:
            launch = replace(launch, workspace_axes="mn", workspace_per=(rows * cm, cols * cn))
        return launch


class ClaimedWork(StaticWork):
    """The dynamic tile scheduler: one warp claims a cluster's tiles at a time, and a ring carries
    each claim to every role. x runs along M.

    The throttle keeps it one claim ahead of the loader. So every role works on an item before it
    fetches the next: a loader that fetched first would wait for a claim that only it can set off.
    """

    axis_along: ClassVar = {"m": "x", "n": "y"}

    def __init__(self, b: KernelBuilder, config: MatmulConfig, tiles: Tiles) -> None:
        super().__init__(b, config, tiles)
        clustered = prod(self.plan.cluster) > 1
        b.buffer("claim", Tile(1, 4, "i32"), Storage(CLAIM_SLOTS))
        b.ring("claims", RingConfig(("claim",), reach="broadcast" if clustered else "block"))
        b.ring(
            "throttle", RingConfig(slots=CLAIM_SLOTS, reach="first_block" if clustered else "block")
        )

    def _clusters(self) -> tuple[Index, Index]:
        (m, n, _), (cm, cn, _) = self._tiles(), self.plan.cluster
        return ceil_div(m, cm), ceil_div(n, cn)

    def each(self, body: Body, *, loads: bool, first: Index = 0, stride: int = 1) -> None:
        b, plan, (cm, cn, _) = self.b, self.plan, self.plan.cluster
        clusters_m, clusters_n = self._clusters()
        x, y = b.block_id(0), b.block_id(1)
        own = (x // cm, y // cn) if plan.grid is None else ticket_cluster(x // cm, clusters_m)
        has_own = 1 if plan.grid is None else select(x // cm < clusters_m * clusters_n, 1, 0)
        claim = [
            b.variable(v, name)
            for v, name in zip((*own, has_own), ("cx", "cy", "got"), strict=True)
        ]
        fetched = b.cursor("fetched")
        order = RasterOrder.AlongM if plan.raster_dim else RasterOrder.AlongN
        with b.loop_while(claim[2]):
            if loads:
                b.add(sched.AcquireOp("throttle", fetched.value))
                b.add(sched.CommitOp("throttle", fetched.value))
            coordinate = b.index(claim[0].value), b.index(claim[1].value)
            row, col = claimed_tile(*coordinate, clusters_m, clusters_n, order, plan.swizzle)
            body(WorkItem(row * cm + x % cm, col * cn + y % cn, 0, self._tiles()[2], True, 0, 1, 0))
            slot = Slot("claim", fetched.value)
            values = b.step(sched.ClaimedOp, "fetch", reads=[slot], gives=[INDEX] * 3)
            for variable, value in zip(claim, values, strict=True):
                variable.value = value
            b.advance(fetched)

    def add_roles(self) -> None:
        b = self.b

        def request(_: WorkItem) -> None:
            b.add(sched.AwaitOp("throttle", asked.value))
            b.add(sched.ReleaseOp("throttle", asked.value))
            slot, atom = Slot("claim", asked.value), self.config.target.claims
            b.step(sched.ClaimOp, "claim", *self._clusters(), writes=[slot], atom=atom)
            b.advance(asked)

        role_config = RoleConfig(
            first_warp=1, registers=self.config.loader_registers, first_block=True
        )
        with b.role("scheduler", role_config):
            asked = b.cursor("asked")
            self.each(request, loads=False)

    def launch(self, base: Launch) -> Launch:
        (rows, cols, _), (cm, cn, _) = self.plan.tile, self.plan.cluster
        launch = replace(base, grid=self.plan.grid or (cm, cn), cluster=(cm, cn))
        if self.plan.grid is None:
            return replace(launch, grid_axes=("m", "n"), grid_per=(rows * cm, cols * cn))
        return replace(launch, counters=1)
