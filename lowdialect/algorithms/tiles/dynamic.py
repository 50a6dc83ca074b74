"""Dynamic scheduling: a cluster computes its own tile, then claims others until none is left.

Here a block id is (x, y) with x along M, as cluster launch control numbers them. A scheduler warp
requests each claim, and hands the response to every other warp through a ring of `num_stages`
slots. It requests the next claim only once the load warp has signalled the *throttle*, that is, has
begun the item at hand. So a load warp that fetched before it worked would wait for a response that
only its own later signal can cause. That is why `WorkIterator` defers its fetch.
"""

from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import dataclass
from enum import IntEnum
from typing import Self, cast

from lowdialect.algorithms.integers import Index, equal, maximum, select
from lowdialect.algorithms.tiles.maps import divide
from lowdialect.algorithms.tiles.scheduler import WorkInfo, cluster_sides, whole_numbers
from lowdialect.errors import Error

SWIZZLES = (0, 1, 2, 4, 8)

CLAIM_BYTES = 16
CLAIM_SLOTS = 2
"""In shared memory, so that a block can make one claim while it reads the one before."""


class RasterOrder(IntEnum):
    """The axis along which consecutive claims run, before any swizzle."""

    AlongN = 0
    AlongM = 1


@dataclass
class PipelineState:
    """A position in a ring: the slot, the parity to wait for, and the steps taken so far.

    A producer starts with `phase=1`. A wait for that parity passes on a fresh barrier, so it
    fills each slot once without waiting.
    """

    num_stages: int
    index: Index = 0
    phase: Index = 0
    count: Index = 0

    def step(self) -> None:
        wraps = equal(self.index + 1, self.num_stages)
        self.index = select(wraps, 0, self.index + 1)
        self.phase = select(wraps, self.phase ^ 1, self.phase)
        self.count = self.count + 1


def check_swizzle(swizzle: int) -> None:
    if swizzle not in SWIZZLES:
        raise Error(f"swizzle is {swizzle}; use 0 (none), 1, 2, 4 or 8")


def ticket_cluster(ticket: Index, clusters_m: Index) -> tuple[Index, Index]:
    """The cluster (a, b) of launch rank `ticket`, which is what an atomic counter hands out."""
    b, a = divide(ticket, maximum(clusters_m, 1))
    return a, b


def claimed_tile(
    a: Index,
    b: Index,
    clusters_m: Index,
    clusters_n: Index,
    raster_order: RasterOrder,
    swizzle: int,
) -> tuple[Index, Index]:
    """The (row, column), in clusters, that is computed by whoever claims cluster (a, b).

    Strips of `swizzle` columns are walked down and up in turn, and the fringe that fills no square
    stays in place. With 5 x 4 clusters and a swizzle of 2, the launch ranks land here:

        0  1 17 18
        2  3 15 16
        5  6 12 13
        7  8 10 11
        4  9 14 19
    """
    if raster_order is RasterOrder.AlongN:
        a, b = ticket_cluster(a * clusters_n + b, clusters_m)
    if swizzle == 0:
        return a, b
    squares = clusters_m // swizzle
    height = squares * swizzle
    width = clusters_n // swizzle * swizzle
    square, in_square = divide(a, swizzle)
    strip, in_strip = divide(b, swizzle)
    rank = square + squares * in_strip
    row = select(equal(strip & 1, 0), rank, height - 1 - rank)
    inside = (a < height) & (b < width)
    return select(inside, row, a), select(inside, strip * swizzle + in_square, b)


class DynamicTileScheduler:
    """One block's view of a dynamic schedule over `clusters` (along M, along N).

    The hardware decides who gets which tile, so the outcome is given: `claims` lists the first
    block id (x, y) of each cluster that this block's cluster goes on to claim. The request after
    the last of them fails.
    """

    def __init__(
        self,
        clusters: Sequence[int],
        claims: Iterable[Sequence[int]] = (),
        *,
        block: Sequence[int] = (0, 0),
        num_stages: int = 2,
        cluster_shape: Sequence[int] = (1, 1, 1),
        rasterize_order: RasterOrder = RasterOrder.AlongM,
        block_swizzle_size: int = 8,
    ) -> None:
        check_swizzle(block_swizzle_size)
        if num_stages < 0:
            raise Error(f"num_stages is {num_stages}; use 0 (no claims) or more")
        self.clusters = whole_numbers("clusters", clusters, 2, 1)
        self.cluster_shape = (*cluster_sides("cluster_shape", cluster_shape), 1)
        self.block = self._check_block("block", block)
        self.claims = tuple(self._check_block("claim", claim) for claim in claims)
        self.num_stages = num_stages
        self.rasterize_order = RasterOrder(rasterize_order)
        self.block_swizzle_size = block_swizzle_size
        self.throttle_state = PipelineState(num_stages, phase=1)

    def initial_work_info(self) -> WorkInfo:
        """The tile that the block was launched for."""
        return self._work_info(self.block)

    def work_iterator(self) -> "WorkIterator":
        """A fresh iterator; each warp takes its own."""
        return WorkIterator(self, self.initial_work_info())

    def throttle_signal(self, is_first_cta_in_cluster: bool = True) -> None:
        """The load warp has begun an item, so the scheduler warp may request one more."""
        if is_first_cta_in_cluster and self.num_stages:
            self.throttle_state.step()

    def fetch_next_work(self, consumer_state: PipelineState) -> WorkInfo:
        """Decode the response at `consumer_state`, and step past it."""
        if not self.num_stages:
            return WorkInfo.INVALID_WORK_INFO
        response = cast(int, consumer_state.count)
        consumer_state.step()
        if response >= len(self.claims):
            return WorkInfo.INVALID_WORK_INFO
        return self._work_info(self.claims[response])

    def _check_block(self, name: str, block: Sequence[int]) -> tuple[int, int]:
        x, y = whole_numbers(name, block, 2, 0)
        gx, gy = (self.clusters[axis] * self.cluster_shape[axis] for axis in (0, 1))
        if x >= gx or y >= gy:
            raise Error(f"{name} {(x, y)} is outside the launch of {(gx, gy)}; x runs along M")
        return x, y

    def _work_info(self, block_id: tuple[int, int]) -> WorkInfo:
        cm, cn, _ = self.cluster_shape
        rows, cols = self.clusters
        x, y = self.block
        a = block_id[0] // cm
        b = block_id[1] // cn
        tile = claimed_tile(a, b, rows, cols, self.rasterize_order, self.block_swizzle_size)
        row, col = cast(tuple[int, int], tile)
        return WorkInfo(row * cm + x % cm, col * cn + y % cn)


class WorkIterator:
    """One warp's stream of work items, with its own position in the ring of responses.

    for work in scheduler.work_iterator():
        scheduler.throttle_signal(is_first_cta_in_cluster)
        compute(work)
    """

    Element = WorkInfo
    SchedulerType = DynamicTileScheduler

    def __init__(self, scheduler: DynamicTileScheduler, work_info: WorkInfo) -> None:
        if not isinstance(scheduler, DynamicTileScheduler):
            raise Error(
                f"a WorkIterator needs a DynamicTileScheduler, not a {type(scheduler).__name__}; "
                "TileScheduler.work() walks a static order"
            )
        self.scheduler = scheduler
        self.work_info = work_info
        self.consumer_state = PipelineState(scheduler.num_stages)
        self.needs_fetch = False

    def __iter__(self) -> Self:
        """A copy, so a `for` loop leaves this iterator where it is."""
        twin = copy(self)
        twin.consumer_state = copy(self.consumer_state)
        return twin

    def __next__(self) -> WorkInfo:
        if self.needs_fetch:
            self.work_info = self.scheduler.fetch_next_work(self.consumer_state)
        # Nobody requests a claim after a failed one, so one more fetch would wait for ever.
        self.needs_fetch = self.work_info.is_valid()
        if not self.needs_fetch:
            raise StopIteration
        return self.work_info
