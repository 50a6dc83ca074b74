"""The reduction of split-K and stream-K: sums the parts of a tile that several blocks computed.

Partial sums keep their 32 bits and are added in a fixed order, so every run gives the same bits. A
warp shares with, and signals to, only the same warp of the other blocks, so no barrier is needed.

No block relies on another being resident, which a green context, MPS or a kernel on another stream
can prevent. A block waits only for a short time. If that runs out, it leaves its partial sums in
the workspace and moves on, and the last block to arrive reduces the tile, in the same order.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from math import ceil
from typing import NamedTuple

from xdsl.dialects import arith
from xdsl.dialects.builtin import i32
from xdsl.ir import Operation, SSAValue

from lowdialect import sched
from lowdialect.abi import TIMED_OUT
from lowdialect.algorithms.integers import Index, ceil_div, equal, select
from lowdialect.algorithms.tiles.orders import TileWalk, WorkItem
from lowdialect.sched.attributes import Fragment
from lowdialect.sched.fragment_steps import fragment_of
from lowdialect.sched.indices import INDEX
from lowpasses.builder.kernel import KernelBuilder, Variable


class Piece(NamedTuple):
    """An accumulator, and where it lies in the warpgroup's share of the tile."""

    acc: SSAValue
    row: Index
    col: Index

    @property
    def shape(self) -> Fragment:
        return fragment_of(self.acc)


class Strips(NamedTuple):
    """The column strips in which a tile's partial sums are read back from the workspace."""

    width: int
    at_once: int
    """The most that the registers can hold."""


_MOST_IN_FLIGHT = 12
_SHARED_COLUMNS = 64
"""Of a balanced span, the partial sums are written in runs of so many."""

Finish = Callable[[Sequence[Piece]], None]


def _add(a: SSAValue, b: SSAValue) -> Sequence[Operation]:
    return [arith.AddiOp(a, b) if a.type == i32 else arith.AddfOp(a, b)]


class SplitKReduction:
    def __init__(
        self,
        b: KernelBuilder,
        walk: TileWalk,
        item: WorkItem,
        origin: tuple[Index, Index],
        finish: Finish,
        width: Index | None,
    ) -> None:
        """The warpgroup's share starts at `origin` in the block's tile.

        Only a balanced span has a `width`.
        """
        self.b = b
        self.walk = walk
        self.item = item
        self.top, self.left = origin
        self.finish = finish
        self.width = width

    def into_last_piece(
        self, whole: Sequence[Piece], pieces: Sequence[Piece], strips: Strips, late: Finish
    ) -> None:
        """For stream-K: the block that ends a tile adds the earlier pieces to its registers.

        `pieces` are `whole`, cut for the epilogue. If the wait times out, single warps call `late`,
        which therefore can have no barrier.
        """
        b = self.b
        item = self.item
        ends_tile = item.split + 1 >= item.splits
        finishes = b.variable(select(ends_tile, 1, 0), "finishes")

        def poll() -> None:
            (finishes.value,) = b.step(
                sched.PollTeamSignalsOp, "poll_pieces", item.shared_tile, item.split, gives=[INDEX]
            )

        def end_tile() -> None:
            totals = [b.variable(piece.acc, "total") for piece in pieces]
            self._add_earlier_pieces(totals, pieces)
            self.finish([p._replace(acc=t.value) for t, p in zip(totals, pieces, strict=True)])

        b.branch(ends_tile & (item.split > 0), poll)
        b.branch(
            b.index(finishes.value) > 0, end_tile, lambda: self._publish_piece(whole, strips, late)
        )

    def without_waiting(self, whole: Sequence[Piece], strips: Strips, late: Finish) -> None:
        """For stream-K where no block can wait: the last piece to arrive adds the others."""
        is_whole = equal(self.item.splits, 1)
        self.b.branch(
            is_whole, lambda: self.finish(whole), lambda: self._publish_piece(whole, strips, late)
        )

    def _publish_piece(self, whole: Sequence[Piece], strips: Strips, late: Finish) -> None:
        """Publish a piece of stream-K. If it is the last to arrive, sum the tile."""
        splits = self.item.splits

        def reduce_late() -> None:
            for shape, row, col in self._strips(whole, strips.width, 0, 1):
                last = Piece(self._gather(splits - 1, shape, row, col), row, col)
                total = self.b.variable(last.acc, "total")
                self._add_earlier_pieces([total], [last])
                late([last._replace(acc=total.value)])

        self.b.branch(equal(self._arrive(whole) % TIMED_OUT, splits), reduce_late)

    def in_shares(self, pieces: Sequence[Piece], strips: Strips) -> None:
        """For splits that should run together: each reduces some strips, if all arrive in time."""
        b = self.b
        item = self.item
        arrived = self._arrive(pieces)
        # The last to arrive has the answer already, which saves the slowest block a round trip.
        in_time = b.variable(select(equal(arrived, item.splits), 1, 0), "in_time")

        def poll() -> None:
            (in_time.value,) = b.step(
                sched.PollSignalsOp, "poll_splits", item.shared_tile, item.splits, gives=[INDEX]
            )

        b.branch(arrived < item.splits, poll)
        shares = b.index(in_time.value) > 0
        first = select(shares, item.split, 0)
        stride = select(shares, item.splits, 1)
        is_last = equal(arrived % TIMED_OUT, item.splits)
        b.branch(shares | is_last, lambda: self._sum_strips(pieces, strips, first, stride))

    def by_last_to_arrive(self, pieces: Sequence[Piece], strips: Strips) -> None:
        """For any other splits: nobody waits, and whoever signals last sums the whole tile."""
        is_last = equal(self._arrive(pieces), self.item.splits)
        self.b.branch(is_last, lambda: self._sum_strips(pieces, strips, 0, 1))

    def _arrive(self, pieces: Sequence[Piece]) -> Index:
        """Publish the partial sums. Gives the counter, with this block's signal in it."""
        self._share(pieces)
        (earlier,) = self.b.step(sched.SignalOp, "arrived", self.item.shared_tile, gives=[INDEX])
        return self.b.index(earlier) + 1

    def _if_wanted(self, piece: Piece, work: Callable[[], None]) -> None:
        self.b.branch(self.width is None or piece.col < self.width, work)

    def _add_earlier_pieces(self, totals: Sequence[Variable], pieces: Sequence[Piece]) -> None:
        def add(rank: Index, total: Variable, piece: Piece) -> None:
            other = self._gather(rank, piece.shape, piece.row, piece.col)
            total.value = self.b.map("add", _add, total.value, other)

        with self.b.loop("rank", 0, self.item.splits - 1) as rank:
            for total, piece in zip(totals, pieces, strict=True):
                self._if_wanted(piece, partial(add, rank, total, piece))

    def _share(self, pieces: Sequence[Piece]) -> None:
        slot = self.walk.partial_slot(self.item, self.item.split)

        def share(piece: Piece) -> None:
            origin = self.top + piece.row, self.left + piece.col
            self.b.step(sched.ShareOp, "share", piece.acc, slot, *origin)

        for piece in pieces:
            for part in [piece] if self.width is None else self._cut(piece):
                self._if_wanted(part, partial(share, part))

    def _cut(self, piece: Piece) -> Iterator[Piece]:
        for col in range(0, piece.shape.cols, _SHARED_COLUMNS):
            shape = replace(piece.shape, cols=min(_SHARED_COLUMNS, piece.shape.cols - col))
            (part,) = self.b.step(sched.SliceFragmentOp, "part", piece.acc, 0, col, gives=[shape])
            yield Piece(part, piece.row, piece.col + col)

    def _gather(self, rank: Index, shape: Fragment, row: Index, col: Index) -> SSAValue:
        slot = self.walk.partial_slot(self.item, rank)
        return self.b.step(
            sched.GatherOp, "gather", slot, self.top + row, self.left + col, gives=[shape]
        )[0]

    def _strips(
        self, pieces: Sequence[Piece], width: int, first: Index, stride: Index
    ) -> Iterator[tuple[Fragment, Index, Index]]:
        """A strip's shape, row and column. The builder is inside a loop over the strips."""
        first = self.b.nonnegative(first)
        for piece in pieces:
            strip = Fragment(piece.shape.rows, width, piece.shape.dtype, "acc")
            cols = piece.shape.cols if self.width is None else self.width
            with self.b.loop("strip", first, ceil_div(cols, width), stride) as number:
                yield strip, piece.row, piece.col + number * width

    def _sum_strips(
        self, pieces: Sequence[Piece], strips: Strips, first: Index, stride: Index
    ) -> None:
        for strip, row, col in self._strips(pieces, strips.width, first, stride):
            self.finish([Piece(self._sum(strip, row, col, strips.at_once), row, col)])

    def _sum(self, strip: Fragment, row: Index, col: Index, at_once: int) -> SSAValue:
        """Several loads are in flight at once, since each takes a round trip to the cache."""
        b = self.b
        splits = self.walk.splits
        total = b.step(sched.ZeroOp, "zero", gives=[strip])[0]
        batch = ceil(splits / ceil(splits / min(at_once, _MOST_IN_FLIGHT)))
        for first in range(0, splits, batch):
            ranks = range(first, min(first + batch, splits))
            for part in [self._gather(rank, strip, row, col) for rank in ranks]:
                total = b.map("add", _add, total, part)
        return total
