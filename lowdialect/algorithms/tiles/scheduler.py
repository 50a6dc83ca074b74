"""`TileScheduler`: one block's walk over a matmul's output, in elements."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import ClassVar, cast

from lowdialect.algorithms.integers import ceil_div
from lowdialect.algorithms.tiles.fast_div import FastDiv
from lowdialect.algorithms.tiles.grids import check_plan
from lowdialect.algorithms.tiles.orders import DEEPSEEK_GROUP, MatmulSchedule, TileWalk
from lowdialect.errors import Error


@dataclass(frozen=True)
class WorkInfo:
    """A tile and the K tiles to accumulate for it.

    `m` and `n` count elements under a `TileScheduler`, and tiles under a `WorkIterator`.
    """

    m: int
    n: int
    k_start: int = 0
    num_k_tiles: int = 0
    is_valid_tile: bool = True

    INVALID_WORK_INFO: ClassVar["WorkInfo"]

    def is_valid(self) -> bool:
        return self.is_valid_tile

    def is_final_split(self, k_tiles: int) -> bool:
        """Whether this piece ends a tile that is `k_tiles` deep."""
        return self.k_start + self.num_k_tiles == k_tiles

    def __str__(self) -> str:
        return str((self.m, self.n, self.k_start, self.num_k_tiles, self.is_valid_tile))


WorkInfo.INVALID_WORK_INFO = WorkInfo(0, 0, 0, 0, False)


def whole_numbers(name: str, values: Sequence[int], count: int, least: int) -> tuple[int, ...]:
    """`values` as a tuple, once it is known to hold `count` integers of `least` or more."""
    found = tuple(values) if hasattr(values, "__iter__") else ()
    if len(found) != count or not all(isinstance(v, Integral) and v >= least for v in found):
        raise Error(f"{name} is {values!r}; give {count} whole numbers, each {least} or more")
    return tuple(map(int, found))


def cluster_sides(name: str, cluster: Sequence[int]) -> tuple[int, int]:
    """The blocks along M and N of a cluster that is written (M, N, 1)."""
    cm, cn, ck = whole_numbers(name, cluster, 3, 1)
    if ck != 1:
        raise Error(f"{name} has {ck} blocks along K; use ({cm}, {cn}, 1)")
    return cm, cn


class TileScheduler:
    """A static tile scheduler for an (M, N, K) problem, on (x, y) blocks with x along N.

    `work(block)` lists any block's tiles. The other methods step through those of `block`, as its
    loop would. Under `tile2d` and in clusters an invalid item does not end that loop: take
    `num_steps()` steps, and skip the invalid ones.

        tiles = TileScheduler((32, 48, 16), (16, 16, 16), (2, 1))
        [(w.m, w.n) for w in tiles.work(block=(1, 0))]    # [(0, 16), (16, 16)]
    """

    kNum1DBlocksPerGroup = DEEPSEEK_GROUP

    def __init__(
        self,
        problem_shape: Sequence[int],
        tile_shape: Sequence[int],
        grid_shape: Sequence[int],
        cluster: Sequence[int] = (1, 1, 1),
        raster_dim: int = 1,
        schedule: str | MatmulSchedule = MatmulSchedule.TILE2D,
        *,
        block: Sequence[int] = (0, 0),
        group: int = 8,
        splits: int = 1,
    ) -> None:
        self.problem_shape = self.prob_shape = whole_numbers("problem_shape", problem_shape, 3, 0)
        self.tile_shape = whole_numbers("tile_shape", tile_shape, 3, 1)
        self.grid_shape = gx, gy = whole_numbers("grid_shape", grid_shape, 2, 1)
        sides = cluster_sides("cluster", cluster)
        self.cluster = (*sides, 1)
        self.raster_dim = raster_dim
        self.schedule = MatmulSchedule.parse(schedule)
        tm, tn, tk = (ceil_div(a, b) for a, b in zip(self.prob_shape, self.tile_shape, strict=True))
        plan = (self.schedule, tm, tn, tk, (gx, gy), sides, raster_dim, group, splits)
        check_plan(*plan)
        self._walk = TileWalk(*plan)
        self.block = x, y = self._check_block(block)

        self.num_grids = gx * gy
        self.wave_shape = (gy * self.tile_shape[0], gx * self.tile_shape[1])
        self.num_waves_m = ceil_div(tm, gy)
        self.num_waves_n = ceil_div(tn, gx)
        self.log_num_waves_n = FastDiv(max(self.num_waves_n, 1))
        self.num_aligned_m_blocks = tm
        self.kNumNBlocks = tn
        self.num_blocks = tm * tn
        """The number of output tiles."""
        self.idx = x + gx * y if raster_dim else x * gy + y
        self.current_iter = -1
        """DeepSeek's step, which is -1 until the first item is asked for."""

    def work(self, block: Sequence[int] | None = None) -> Iterator[WorkInfo]:
        """The valid items of `block`, in order. This leaves the scheduler where it is."""
        at = self.block if block is None else self._check_block(block)
        items = (self._info(self._walk, at, step) for step in range(self._steps(at)))
        return filter(WorkInfo.is_valid, items)

    def num_steps(self) -> int:
        """How many items this block's loop must look at, invalid ones included."""
        return self._steps(self.block)

    def num_output_tiles(self) -> int:
        """The number of waves of `tile2d`, under every schedule. `num_blocks` counts tiles."""
        return self.num_waves_m * self.num_waves_n

    def get_current_work_info(self) -> WorkInfo:
        """The item at hand; asking again gives the same one."""
        if self.schedule is MatmulSchedule.DS_SCHEDULER:
            self.current_iter = max(self.current_iter, 0)
            return self._info(self._walk, self.block, self.current_iter)
        return self._info(self._walk, self.block, self.idx // self.num_grids)

    def advance(self) -> None:
        self.idx += self.num_grids
        if self.schedule is MatmulSchedule.DS_SCHEDULER:
            self.current_iter += 1

    def fetch_next_work(self) -> WorkInfo:
        self.advance()
        return self.get_current_work_info()

    def fetch_next_work_ds(self) -> WorkInfo:
        """The next item in DeepSeek's order, whatever the schedule; the first call gives step 0."""
        gx, gy = self.grid_shape
        check_plan(MatmulSchedule.DS_SCHEDULER, None, None, None, (gx, gy), self._walk.cluster)
        self.current_iter += 1
        walk = replace(self._walk, schedule=MatmulSchedule.DS_SCHEDULER)
        return self._info(walk, self.block, self.current_iter)

    def _check_block(self, block: Sequence[int]) -> tuple[int, int]:
        x, y = whole_numbers("block", block, 2, 0)
        if x >= self.grid_shape[0] or y >= self.grid_shape[1]:
            raise Error(f"block {(x, y)} is outside the grid {self.grid_shape}; count from 0")
        return x, y

    def _steps(self, block: tuple[int, int]) -> int:
        return cast(int, self._walk.steps(block))

    def _info(self, walk: TileWalk, block: tuple[int, int], step: int) -> WorkInfo:
        row, col, k_first, k_count, valid, *_ = cast(tuple[int, ...], walk.item(block, step))
        valid = bool(valid) and row < self.num_aligned_m_blocks and col < self.kNumNBlocks
        if not valid and walk.schedule is MatmulSchedule.DS_SCHEDULER:
            row = col = 0
        return WorkInfo(row * self.tile_shape[0], col * self.tile_shape[1], k_first, k_count, valid)
