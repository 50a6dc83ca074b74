"""The grid to launch for a static tile order, and the check that a plan loses no work.

A grid is (x, y), where x runs along N and y along M. A cluster is (along M, along N).
"""

from fractions import Fraction

from lowdialect.algorithms.integers import ceil_div
from lowdialect.algorithms.tiles.orders import MatmulSchedule
from lowdialect.errors import Error

_INDEX_LIMIT = 1 << 31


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
    rows = None if tiles_m is None else ceil_div(tiles_m, cm)
    cols = None if tiles_n is None else ceil_div(tiles_n, cn) * splits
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
        return Fraction(1, side) if tiles is None else Fraction(ceil_div(tiles, side))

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
