"""The static tile orders: what each block of a grid computes at each of its steps.

Every (output tile, K tile) pair is computed exactly once, if `grids.check_plan` accepts the plan.

A block is (x, y), where x runs along N and y along M. An order deals out whole clusters: it walks
rectangles of cm x cn tiles with a grid of clusters, and a block takes the tile at its own position
in the rectangle. So the blocks of a cluster take the same steps and can always multicast.

`TileWalk` computes numbers from numbers, and emits code from run-time values. It keeps no result
between calls, so what it emits lands wherever the caller is building.
"""

from dataclasses import dataclass
from enum import IntEnum
from math import prod
from typing import NamedTuple, TypeAlias

from lowdialect.algorithms.integers import Index, ceil_div, equal, maximum, select
from lowdialect.algorithms.tiles.maps import divide, grouped_tile, swizzled_tile
from lowdialect.algorithms.tiles.stream_k import Stream
from lowdialect.errors import Error, suggest

Pair: TypeAlias = tuple[Index, Index]

DEEPSEEK_GROUP = 16


class MatmulSchedule(IntEnum):
    """The tile scheduler: how output tiles are assigned to blocks."""

    NONE = 0
    """One block for each tile, in the order of TILE1D."""
    TILE1D = 1
    """Persistent blocks stride through the block swizzle."""
    TILE2D = 2
    """The grid is laid over the output as a rectangle, which moves along N first."""
    DS_SCHEDULER = 3
    """DeepSeek's bands of 16 rows, on a one-row grid without clusters."""
    GROUPED = 4
    """Bands of any height, on any grid."""
    DYNAMIC = 5
    """Blocks claim tiles while the kernel runs."""
    STREAM_K = 6
    """GROUPED, with the K tiles of the last waves shared evenly."""

    @property
    def spelling(self) -> str:
        """The name in IR and in options."""
        return "deepseek" if self is MatmulSchedule.DS_SCHEDULER else self.name.lower()

    @classmethod
    def parse(cls, schedule: "str | MatmulSchedule") -> "MatmulSchedule":
        if isinstance(schedule, MatmulSchedule):
            return schedule
        known = {member.spelling: member for member in cls}
        if (name := str(schedule).lower()) not in known:
            raise Error(f"unknown schedule {schedule!r}{suggest(name, known)}")
        return known[name]


class WorkItem(NamedTuple):
    """One step of one block, in tiles. Only `valid` means anything in an invalid item."""

    row: Index
    col: Index
    k_first: Index
    k_count: Index
    valid: Index
    """Whether the cluster has work. The block's own tile may still lie past the edge."""
    split: Index
    """This piece's rank among the pieces of its tile, in order of K."""
    splits: Index
    """How many pieces the tile has; 1 means that there is nothing to reduce."""
    shared_tile: Index
    """Where `splits` exceeds 1, a number below `workspace_tiles` that only this tile has."""


@dataclass(frozen=True)
class TileWalk:
    """A static tile scheduler on `tiles_m` x `tiles_n` tiles, each of `tiles_k` K tiles."""

    schedule: MatmulSchedule
    tiles_m: Index
    tiles_n: Index
    tiles_k: Index
    grid: Pair
    """Blocks along x and y."""
    cluster: tuple[int, int] = (1, 1)
    """Blocks along M and N."""
    raster_dim: int = 1
    """Which blocks get consecutive indices: neighbours along M (0) or along N (1)."""
    group: int = 8
    """Rows of clusters in a band of GROUPED and STREAM_K."""
    splits: int = 1
    """Split-K: how many clusters, of consecutive indices, share each tile."""
    bands_of_columns: bool = False
    """The bands are `group` columns wide instead, and are walked row by row."""

    def __post_init__(self) -> None:
        if self.schedule is MatmulSchedule.DYNAMIC:
            raise Error("schedule=dynamic claims its tiles as it runs; walk it with WorkIterator")

    @property
    def skips(self) -> bool:
        """Whether a step below `steps(block)` can be invalid, so that the loop must test for it."""
        if self.schedule is not MatmulSchedule.TILE2D:
            return False
        gx, gy = self.grid
        m = self.tiles_m
        n = self.tiles_n
        if not (isinstance(gx, int) and isinstance(gy, int)):
            return True
        if not (isinstance(m, int) and isinstance(n, int)):
            return (gy, gx) != self.cluster
        rows, cols = self._extent
        grid_n, grid_m = self._cluster_grid
        return bool(rows % grid_m or cols * self.splits % grid_n)

    @property
    def shares_tiles(self) -> bool:
        """Whether any tile can have several pieces, so that the kernel needs a reduction."""
        return self.splits > 1 or self.schedule is MatmulSchedule.STREAM_K

    def steps(self, block: Pair) -> Index:
        """How many steps `block` takes; the same for all blocks of a cluster."""
        match self.schedule:
            case MatmulSchedule.NONE:
                return 1
            case MatmulSchedule.TILE2D:
                waves_m, waves_n = self._waves
                return waves_m * waves_n
            case MatmulSchedule.STREAM_K:
                return self._stream.steps(self._worker(block))
            case _:
                left = self._tiles * self.splits - self._worker(block)
                return ceil_div(left, self._workers)

    def item(self, block: Pair, step: Index) -> WorkItem:
        """What `block` computes at `step`; invalid from `steps(block)` on."""
        match self.schedule:
            case MatmulSchedule.NONE:
                item = self._only_item(block, step)
            case MatmulSchedule.TILE2D:
                item = self._wave_item(block, step)
            case MatmulSchedule.STREAM_K:
                item = self._streamed_item(block, step)
            case _:
                item = self._strided_item(block, step)
        x, y = block
        cm, cn = self.cluster
        if cm * cn == 1:
            return item
        rank_m = y % cm
        rank_n = x % cn
        position = rank_m * cn + rank_n
        return item._replace(
            row=item.row * cm + rank_m,
            col=item.col * cn + rank_n,
            shared_tile=item.shared_tile * (cm * cn) + position if self.shares_tiles else 0,
        )

    def partial_slot(self, item: WorkItem, rank: Index) -> Index:
        """The workspace slot for the partial accumulator of piece `rank` of `item`'s tile."""
        if self.schedule is not MatmulSchedule.STREAM_K:
            return item.shared_tile * self.splits + rank
        # A block has two slots: one for the tile that it begins, one for the tile that it joins.
        begins = select(equal(rank, 0), self.workspace_tiles, 0)
        return item.shared_tile + rank * prod(self.cluster) + begins

    @property
    def workspace_tiles(self) -> Index:
        """A bound on `WorkItem.shared_tile`."""
        if self.schedule is MatmulSchedule.STREAM_K:
            return self.grid[0] * self.grid[1]
        return self._tiles * prod(self.cluster) if self.shares_tiles else 0

    @property
    def workspace_slots(self) -> Index:
        """A bound on `partial_slot`."""
        is_streamed = self.schedule is MatmulSchedule.STREAM_K
        return self.workspace_tiles * (2 if is_streamed else self.splits)

    # From here on a tile is a cluster's rectangle, and a worker is a cluster.

    @property
    def _extent(self) -> Pair:
        return ceil_div(self.tiles_m, self.cluster[0]), ceil_div(self.tiles_n, self.cluster[1])

    @property
    def _tiles(self) -> Index:
        rows, cols = self._extent
        return rows * cols

    @property
    def _cluster_grid(self) -> Pair:
        return self._in_clusters(self.grid)

    @property
    def _workers(self) -> Index:
        grid_n, grid_m = self._cluster_grid
        return grid_n * grid_m

    @property
    def _waves(self) -> Pair:
        rows, cols = self._extent
        grid_n, grid_m = self._cluster_grid
        return ceil_div(rows, grid_m), ceil_div(cols * self.splits, grid_n)

    @property
    def _stream(self) -> Stream:
        return Stream.of(self._tiles, self.tiles_k, self._workers)

    def _in_clusters(self, blocks: Pair) -> Pair:
        return blocks[0] // self.cluster[1], blocks[1] // self.cluster[0]

    def _rasterize(self, x: Index, y: Index, grid_n: Index, grid_m: Index) -> Index:
        return x + grid_n * y if self.raster_dim else x * grid_m + y

    def _worker(self, block: Pair) -> Index:
        return self._rasterize(*self._in_clusters(block), *self._cluster_grid)

    def _only_item(self, block: Pair, step: Index) -> WorkItem:
        # Splits are neighbours along x under either raster, for that is the order of dispatch.
        rows, cols = self._extent
        x, y = self._in_clusters(block)
        x, split = self._peel_split(x)
        tile = self._rasterize(x, y, cols, rows) + step * (rows * cols)
        return self._share(swizzled_tile(tile, rows, cols), tile < rows * cols, tile, split)

    def _strided_item(self, block: Pair, step: Index) -> WorkItem:
        rows, cols = self._extent
        tile, split = self._peel_split(self._worker(block) + step * self._workers)
        if self.schedule is MatmulSchedule.TILE1D:
            coordinate = swizzled_tile(tile, rows, cols)
        elif self.schedule is MatmulSchedule.DS_SCHEDULER:
            coordinate = grouped_tile(tile, rows, cols, DEEPSEEK_GROUP)
        else:
            coordinate = self._grouped(tile)
        return self._share(coordinate, tile < rows * cols, tile, split)

    def _grouped(self, tile: Index) -> Pair:
        rows, cols = self._extent
        if not self.bands_of_columns:
            return grouped_tile(tile, rows, cols, self.group)
        col, row = grouped_tile(tile, cols, rows, self.group)
        return row, col

    def _wave_item(self, block: Pair, step: Index) -> WorkItem:
        rows, cols = self._extent
        grid_n, grid_m = self._cluster_grid
        x, y = self._in_clusters(block)
        if not self.raster_dim:
            y, x = divide(self._worker(block), grid_n)
        wave_m, wave_n = divide(step, maximum(self._waves[1], 1))
        row = wave_m * grid_m + y
        col, split = self._peel_split(wave_n * grid_n + x)
        tile = row * cols + col if self.shares_tiles else 0
        return self._share((row, col), (row < rows) & (col < cols), tile, split)

    def _streamed_item(self, block: Pair, step: Index) -> WorkItem:
        stream = self._stream
        worker = self._worker(block)
        tile, k_first, k_count, rank, ranks, first_worker = stream.piece(worker, step)
        row, col = self._grouped(tile)
        valid = tile < self._tiles
        return WorkItem(row, col, k_first, k_count, valid, rank, ranks, first_worker)

    def _peel_split(self, index: Index) -> Pair:
        return divide(index, self.splits) if self.splits > 1 else (index, 0)

    def _share(self, coordinate: Pair, valid: Index, tile: Index, split: Index) -> WorkItem:
        """The `split`-th of a tile's shares of K, whose lengths differ by one at most."""
        if self.splits == 1:
            return WorkItem(*coordinate, 0, self.tiles_k, valid, 0, 1, 0)
        if isinstance(self.tiles_k, int) and self.tiles_k % self.splits == 0:
            k_count: Index = self.tiles_k // self.splits
            k_first = split * k_count
        else:
            k_first = split * self.tiles_k // self.splits
            k_count = (split + 1) * self.tiles_k // self.splits - k_first
        return WorkItem(*coordinate, k_first, k_count, valid, split, self.splits, tile)
