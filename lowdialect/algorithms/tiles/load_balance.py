"""The load balance of a static tile schedule. Time is counted in K tiles."""

from dataclasses import dataclass
from typing import NamedTuple, cast

from lowdialect.algorithms.tiles.orders import TileWalk


class WorkSpan(NamedTuple):
    """One block's work on tile (row, column): at time `start`, `length` K tiles from `k_first`."""

    block: int
    start: int
    length: int
    tile: tuple[int, int]
    k_first: int


@dataclass(frozen=True)
class Balance:
    """A walk as it would run with every block resident. Block (x, y) has the number x + gx * y."""

    spans: tuple[WorkSpan, ...]
    loads: tuple[int, ...]
    """The K tiles that each block accumulates for tiles inside the output."""
    duration: int
    """When the last block finishes."""
    waves: float
    """Tiles, each counted once for every split, for each block of the grid."""

    @property
    def idle_share(self) -> float:
        """The part of all the blocks' time that goes to no tile of the output."""
        capacity = self.duration * len(self.loads)
        return 1 - sum(self.loads) / capacity if capacity else 0.0


def balance(walk: TileWalk) -> Balance:
    """Replay `walk`, whose counts must all be numbers."""
    gx, gy, rows, cols = cast(tuple[int, ...], (*walk.grid, walk.tiles_m, walk.tiles_n))
    spans = []
    loads = [0] * (gx * gy)
    duration = 0
    for number in range(gx * gy):
        block = (number % gx, number // gx)
        clock = 0
        for step in range(cast(int, walk.steps(block))):
            row, col, k_first, length, valid, *_ = cast(tuple[int, ...], walk.item(block, step))
            if not valid:
                continue
            if row < rows and col < cols:
                spans.append(WorkSpan(number, clock, length, (row, col), k_first))
                loads[number] += length
            clock += length
        duration = max(duration, clock)
    waves = rows * cols * walk.splits / max(gx * gy, 1)
    return Balance(tuple(spans), tuple(loads), duration, waves)
