"""Summing the pieces of a tile that several blocks computed.

Partial sums stay in f32 and are added in a fixed order, so every run gives the same bits. A warp
shares with, and signals to, only the same warp of the other blocks, so no barrier is needed.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from xdsl.dialects import arith
from xdsl.ir import Operation, SSAValue

from lowdialect import sched
from lowdialect.algorithms.integers import Index, equal
from lowdialect.algorithms.tiles.orders import TileWalk, WorkItem
from lowdialect.sched.attributes import Fragment
from lowdialect.sched.indices import INDEX
from lowpasses.kernels.builder import KernelBuilder, Variable


class Piece(NamedTuple):
    """An accumulator, and where it lies in the block's tile."""

    sums: SSAValue
    row: Index
    col: Index

    @property
    def shape(self) -> Fragment:
        assert isinstance(self.sums.type, sched.FragmentType)
        return self.sums.type.data


class Strips(NamedTuple):
    """How a tile's partial sums are read back."""

    width: int
    at_once: int
    """The most that the registers can hold."""


Finish = Callable[[Sequence[Piece]], None]


def add(a: SSAValue, b: SSAValue) -> Sequence[Operation]:
    return [arith.AddfOp(a, b)]


class Reduction:
    def __init__(self, b: KernelBuilder, walk: TileWalk, item: WorkItem, finish: Finish) -> None:
        self.b, self.walk, self.item, self.finish = b, walk, item, finish

    def into_last_piece(self, pieces: Sequence[Piece]) -> None:
        """For stream-K: the block that ends a tile waits for the earlier ones, and adds."""
        b, item = self.b, self.item
        totals: list[Variable] = []

        def hand_on() -> None:
            self._share(pieces)
            b.step(sched.SignalOp, "signal", item.shared_tile)

        def collect() -> None:
            b.step(sched.AwaitSignalsOp, "await_pieces", item.shared_tile, item.split)
            with b.loop("rank", 0, item.split) as rank:
                for total, piece in zip(totals, pieces, strict=True):
                    other = self._gather(rank, piece.shape, piece.row, piece.col)
                    total.value = b.map("add", add, total.value, other)

        def end_tile() -> None:
            totals.extend(b.variable(piece.sums, "total") for piece in pieces)
            b.branch(item.split > 0, collect)
            self.finish([p._replace(sums=t.value) for t, p in zip(totals, pieces, strict=True)])

        b.branch(item.split + 1 < item.splits, hand_on, end_tile)

    def in_shares(self, pieces: Sequence[Piece], strips: Strips) -> None:
        """For splits that run together: all wait for all, and each sums some strips of columns."""
        b, item = self.b, self.item
        self._share(pieces)
        b.step(sched.SignalOp, "signal", item.shared_tile)
        b.step(sched.AwaitSignalsOp, "await_splits", item.shared_tile, item.splits)
        self._sum_strips(pieces, strips, item.split, item.splits)

    def by_last_to_arrive(self, pieces: Sequence[Piece], strips: Strips) -> None:
        """For any other splits: nobody waits, and whoever signals last sums the whole tile."""
        b, item = self.b, self.item
        self._share(pieces)
        (earlier,) = b.step(sched.SignalOp, "arrived", item.shared_tile, gives=[INDEX])
        is_last = equal(b.index(earlier) + 1, item.splits)
        b.branch(is_last, lambda: self._sum_strips(pieces, strips, 0, 1))

    def _share(self, pieces: Sequence[Piece]) -> None:
        slot = self.walk.partial_slot(self.item, self.item.split)
        for piece in pieces:
            self.b.step(sched.ShareOp, "share", piece.sums, slot, piece.row, piece.col)

    def _gather(self, rank: Index, shape: Fragment, row: Index, col: Index) -> SSAValue:
        slot = self.walk.partial_slot(self.item, rank)
        return self.b.step(sched.GatherOp, "gather", slot, row, col, gives=[shape])[0]

    def _sum_strips(
        self, pieces: Sequence[Piece], strips: Strips, first: Index, stride: Index
    ) -> None:
        width, at_once = strips
        for piece in pieces:
            strip = Fragment(piece.shape.rows, width, "f32", "acc")
            with self.b.loop("strip", first, piece.shape.cols // width, stride) as number:
                col = piece.col + number * width
                self.finish([Piece(self._sum(strip, piece.row, col, at_once), piece.row, col)])

    def _sum(self, strip: Fragment, row: Index, col: Index, at_once: int) -> SSAValue:
        """Several loads are in flight at once, since each takes a round trip to the cache."""
        b, splits = self.b, self.walk.splits
        batch = max(size for size in range(1, min(at_once, 8) + 1) if splits % size == 0)
        total = b.variable(b.zero(strip.rows, strip.cols), "total")
        with b.loop("rank", 0, splits, batch) as rank:
            for part in [self._gather(rank + each, strip, row, col) for each in range(batch)]:
                total.value = b.map("add", add, total.value, part)
        return total.value
