"""The static tile orders: what each block of a grid computes at each of its steps.

Every (output tile, K tile) pair is computed exactly once, for every plan that `check_plan` accepts.

A block is (x, y), where x runs along N and y along M. An order deals out whole clusters: it walks
rectangles of cm x cn tiles with a grid of clusters, and a block takes the tile at its own position
in the rectangle. So the blocks of a cluster take the same steps and can always multicast.

`TileWalk` computes numbers from numbers, and emits code from run-time values. It keeps no result
between calls, so what it emits lands wherever the caller is building.
"""

from dataclasses import dataclass
from enum import IntEnum
from fractions import Fraction
from math import prod
from typing import NamedTuple, TypeAlias

from lowdialect.algorithms.integers import Index, ceil_div, equal, maximum, select
from lowdialect.algorithms.tiles.maps import divide, grouped_tile, swizzled_tile
from lowdialect.algorithms.tiles.stream_k import Stream
from lowdialect.errors import Error, suggest

Pair: TypeAlias = tuple[Index, Index]

DEEPSEEK_GROUP = 16
_INDEX_LIMIT = 1 << 31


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
        else:
            is_deepseek = self.schedule is MatmulSchedule.DS_SCHEDULER
            coordinate = grouped_tile(
                tile, rows, cols, DEEPSEEK_GROUP if is_deepseek else self.group
            )
        return self._share(coordinate, tile < rows * cols, tile, split)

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
        row, col = grouped_tile(tile, *self._extent, self.group)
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


def default_grid(
    schedule: MatmulSchedule,
    tiles_m: int | None,
    tiles_n: int | None,
    cluster: tuple[int, int],
    resident_blocks: int,
    splits: int = 1,
) -> tuple[int | None, int | None]:
    """The grid (x, y) to launch when `resident_blocks` fit on the device at once.

    None stands for a count that is known only at launch. Only the grid of NONE can hold one, and
    only that grid is empty for an empty problem or larger than the device.
    """
    cm, cn = cluster
    rows = None if tiles_m is None else -(-tiles_m // cm)
    cols = None if tiles_n is None else -(-tiles_n // cn) * splits
    if schedule is MatmulSchedule.NONE:
        return None if cols is None else cols * cn, None if rows is None else rows * cm
    room = resident_blocks // (cm * cn)
    if room < 1:
        raise Error(
            f"a cluster of {cm}x{cn} blocks does not fit in {resident_blocks} resident blocks; "
            "shrink the cluster"
        )
    if schedule is MatmulSchedule.TILE2D:
        grid_n, grid_m = _best_wave(rows, cols, room, splits)
        return grid_n * cn, grid_m * cm
    if schedule is MatmulSchedule.STREAM_K or rows is None or cols is None:
        return _whole_tiles(room, splits) * cn, cm
    return _whole_tiles(max(min(room, rows * cols), 1), splits) * cn, cm


def _whole_tiles(workers: int, splits: int) -> int:
    """Round down so that all splits of a tile run in the same step, where there is room."""
    return workers - workers % splits or workers


def _best_wave(rows: int | None, cols: int | None, room: int, splits: int) -> tuple[int, int]:
    """The rectangle that takes the fewest steps, and among those loads the fewest operand tiles."""

    def waves(tiles: int | None, side: int) -> Fraction:
        return Fraction(1, side) if tiles is None else Fraction(-(-tiles // side))

    widths = range(splits, room + 1, splits) or range(1, room + 1)
    sides = ((grid_n, grid_m) for grid_n in widths for grid_m in range(1, room // grid_n + 1))
    return min(sides, key=lambda side: (waves(cols, side[0]) * waves(rows, side[1]), sum(side)))


def check_plan(
    schedule: MatmulSchedule,
    tiles_m: int | None,
    tiles_n: int | None,
    tiles_k: int | None,
    grid: tuple[int | None, int | None] | None,
    cluster: tuple[int, int] = (1, 1),
    raster_dim: int = 1,
    group: int = 8,
    splits: int = 1,
) -> None:
    """Raise `Error` for a plan that would lose or repeat work. None is a run-time count."""
    if raster_dim not in (0, 1):
        raise Error(f"raster_dim is {raster_dim}; use 0 (along M) or 1 (along N)")
    if group < 1:
        raise Error(f"a group of {group} rows is empty; use 1 or more")
    _check_cluster(schedule, cluster, raster_dim)
    _check_splits(schedule, tiles_k, splits)
    if grid is not None:
        _check_grid(schedule, grid, cluster, tiles_m, tiles_n, splits)
    items = (tiles_m or 1) * (tiles_n or 1) * splits
    if 2 * max(items, (tiles_k or 1) * splits) >= _INDEX_LIMIT:
        raise Error(
            f"{items} work items of {tiles_k or 'some'} K tiles overflow 32-bit indices; "
            "use a larger tile or fewer splits"
        )


def _check_cluster(schedule: MatmulSchedule, cluster: tuple[int, int], raster_dim: int) -> None:
    cm, cn = cluster
    if min(cluster) < 1:
        raise Error(f"cluster {cm}x{cn} is empty; each side must be 1 or more")
    if schedule is MatmulSchedule.DS_SCHEDULER and cm * cn > 1:
        raise Error(f"schedule=deepseek takes no cluster, not {cm}x{cn}; use schedule=grouped")
    if schedule is MatmulSchedule.TILE2D and cluster[1 - raster_dim] > 1:
        hint = f"raster_dim={1 - raster_dim} or " if min(cluster) == 1 else ""
        raise Error(
            f"schedule=tile2d with raster_dim={raster_dim} takes a cluster along "
            f"{'MN'[raster_dim]} only, not {cm}x{cn}; use {hint}schedule=grouped"
        )


def _check_splits(schedule: MatmulSchedule, tiles_k: int | None, splits: int) -> None:
    if splits < 1:
        raise Error(f"split_k={splits} leaves no block to compute a tile; use 1 or more")
    if splits == 1:
        return
    if schedule in (MatmulSchedule.DYNAMIC, MatmulSchedule.STREAM_K):
        raise Error(
            f"split_k={splits} does not combine with schedule={schedule.spelling}; "
            "drop it or use schedule=grouped"
        )
    if tiles_k is not None and splits > tiles_k:
        raise Error(
            f"split_k={splits} is more than the {tiles_k} K tiles; "
            f"use split_k={max(tiles_k, 1)} or less"
        )


def _check_grid(
    schedule: MatmulSchedule,
    grid: tuple[int | None, int | None],
    cluster: tuple[int, int],
    tiles_m: int | None,
    tiles_n: int | None,
    splits: int,
) -> None:
    gx, gy = grid
    cm, cn = cluster
    if schedule is MatmulSchedule.NONE:
        x, y = default_grid(schedule, tiles_m, tiles_n, cluster, 0, splits)
        if (gx, gy) != (x, y):
            needed = "follows the run-time shape" if None in (x, y) else f"is {x},{y}"
            raise Error(
                f"schedule=none launches a block for each tile, so its grid {needed}, "
                f"not {gx},{gy}; leave the grid out or use schedule=tile1d"
            )
        return
    for axis, blocks, side in (("x", gx, cn), ("y", gy, cm)):
        if blocks is not None and (blocks < 1 or blocks % side):
            raise Error(
                f"the grid has {blocks} blocks along {axis}, which is not a positive multiple of "
                f"the cluster's {side} (x runs along N and y along M); "
                f"use {max(blocks - blocks % side, side)}"
            )
    if schedule is MatmulSchedule.DS_SCHEDULER and gy != 1:
        raise Error(
            f"schedule=deepseek needs a grid of one row, not {gx},{gy}; "
            "set y to 1 or use schedule=grouped"
        )
