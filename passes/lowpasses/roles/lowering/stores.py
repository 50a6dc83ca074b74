"""Stores and atomic adds, a piece at a time: from registers, or staged for a bulk copy."""

from collections.abc import Callable, Iterable, Sequence

from xdsl.ir import SSAValue

from lowdialect import sched
from lowdialect.algorithms.integers import Index
from lowdialect.sched.part_steps import Writing
from lowdialect.sched.steps import StepOp
from lowdialect.tile.compute import TileMapOp
from lowdialect.tile.memory import AtomicAddOp, TileLoadOp, WritingOp
from lowpasses.builder.kernel import Slot
from lowpasses.plan.geometry import Rect, cut
from lowpasses.plan.profile import held
from lowpasses.roles.lowering.tiles import Tiles
from lowpasses.tile.program import untransposed


class StoreLowering:
    def __init__(self, tiles: Tiles) -> None:
        self.tiles = tiles
        self.role = tiles.role
        self.transfers = tiles.role.config.transfers
        self._stored = -1
        """The number of the latest piece."""

    def pieces(self, op: WritingOp, parts: Sequence[Rect]) -> list[Rect]:
        return [piece for part in parts for piece in cut(part, *self.transfers.piece(op))]

    def store(self, op: WritingOp, parts: Sequence[Rect], *, from_registers: bool = False) -> None:
        """Vectors, such as a bias, are made for all the pieces first."""
        tiles = self.tiles
        pieces = self.pieces(op, parts)
        ops = (
            each
            for each in self.role.profile.lazy_ops(op.value)
            if isinstance(each, TileLoadOp | TileMapOp)
        )
        vectors = [each.result for each in ops if 1 in each.tile.shape]
        for rect in pieces:
            for vector in vectors:
                tiles.prefetched[vector, tiles.fit(vector, rect)] = tiles.piece(vector, rect)
        is_staged = not from_registers and self.transfers.stores[op].tile is not None

        def write_all() -> None:
            for rect in pieces:
                self._write(op, self._values(op, rect), rect)

        can_stage = is_staged and self._is_whole(op)
        self.role.b.branch(can_stage, lambda: self._stage(op, pieces), write_all)
        tiles.prefetched.clear()

    def _is_whole(self, op: WritingOp) -> Index:
        """A bulk copy stops only at the array's end, so it takes no tile that a loop cuts short."""
        geometry = self.role.geometry
        is_whole: Index = True
        for side, axis in enumerate(held(op.value).shape):
            if geometry.is_cut(op, side) and axis != geometry.balanced:
                is_whole &= self.role.scalars.remaining(axis) >= geometry.padded(axis)
        return is_whole

    def _values(self, op: WritingOp, rect: Rect) -> SSAValue:
        self._stored += 1
        last = untransposed(op.value).owner
        if isinstance(last, TileMapOp) and last in self.role.profile.lazy:
            self.tiles.map_name = f"epilogue{self._stored}"
        return self.tiles.piece(op.value, rect)

    def _write(self, op: WritingOp, values: SSAValue, rect: Rect) -> None:
        where, limits, options = self.tiles.access(op, rect)
        name = f"write{self._stored}"
        is_atomic = isinstance(op, AtomicAddOp)
        if limits or is_atomic or not op.subscripts:
            options["record"] = Writing(is_atomic)
            rows, cols = limits or (rect.rows, rect.cols)
            self.role.step(sched.WritePartOp, name, values, rows, cols, *where, **options)
        else:
            self.role.step(sched.WriteOp, name, values, *where, **options)

    def _stage(self, op: WritingOp, pieces: Sequence[Rect]) -> None:
        """A plain product's pieces leave one by one, so that the first is soon on its way.

        After other work they leave together if each has a slot, and one barrier serves them. The
        warpgroups then start the next item as far apart as they were.
        """
        if (width := self.role.width(held(op.value).cols)) is not None:
            return self._stage_up_to(op, pieces, width)
        slots = self.role.config.memory.slots[op]
        together = slots if slots >= len(pieces) and not self.role.profile.only_accumulates else 1
        for first in range(0, len(pieces), together):
            staged = [self._staged(op, rect) for rect in pieces[first : first + together]]
            for copy_out in staged:
                copy_out(sched.CopyOutOp)

    def _stage_up_to(self, op: WritingOp, pieces: Sequence[Rect], width: Index) -> None:
        """For a balanced span, which skips the second half of the pieces if it is that narrow.

        Each branch multiplies the checker's paths. So there is only one, and none in the kernels
        that have many paths already.
        """
        config = self.role.config
        cols = sorted({rect.col for rect in pieces})
        can_skip = not (config.plan.alternate or config.split_loop) and len(cols) > 1
        half = cols[(len(cols) + 1) // 2] if can_skip else cols[-1] + 1

        def stage(rects: Iterable[Rect]) -> None:
            for rect in rects:
                self._staged(op, rect)(sched.CopyOutLinesOp, width - rect.col)

        stage(rect for rect in pieces if rect.col < half)
        if can_skip:
            self.role.b.branch(width > half, lambda: stage(x for x in pieces if x.col >= half))

    def _staged(self, op: WritingOp, rect: Rect) -> Callable[..., None]:
        """Puts a piece in its slot. Gives what adds its bulk copy, from the op and any count."""
        values = self._values(op, rect)
        number = self._stored
        slot = [Slot(op.placement.buffer, number % self.role.config.memory.slots[op])]
        self.role.step(sched.StoreOp, f"stage{number}", values, writes=slot)

        def copy_out(kind: type[StepOp], *count: Index) -> None:
            # A bulk copy writes nothing outside the array, so it needs no limits.
            where, _, options = self.tiles.access(op, rect)
            options.pop("vector", None)
            self.role.step(kind, f"copy_out{number}", *count, *where, reads=slot, **options)

        return copy_out
