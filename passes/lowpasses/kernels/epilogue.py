"""From finished sums to the output: the matmul's elementwise region, and the stores."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product

from xdsl.ir import SSAValue
from xdsl.rewriter import Rewriter

from lowdialect import sched
from lowdialect.algorithms.tiles.orders import WorkItem
from lowdialect.sched.attributes import Fragment
from lowdialect.tile import MatmulOp
from lowpasses.builder.kernel import KernelBuilder, Slot
from lowpasses.kernels.operands import OUT, Corner, Operands
from lowpasses.kernels.reduction import Piece
from lowpasses.plan.matmul_config import Recipe


class Epilogue:
    def __init__(self, b: KernelBuilder, op: MatmulOp, recipe: Recipe, operands: Operands) -> None:
        self.b, self.region, self.recipe, self.operands = b, op.epilogue, recipe, operands
        self.extras = dict(enumerate(recipe.problem.extras, start=OUT + 1))
        self._stored = 0

    def cut(self, piece: Piece) -> list[Piece]:
        """Sums leave a little at a time, so that few registers are needed beside them."""
        whole, (rows, cols) = piece.shape, self.recipe.piece
        cols = min(cols, whole.cols)
        return [
            Piece(self.b.slice(piece.sums, row, col, rows, cols), piece.row + row, piece.col + col)
            for row, col in product(range(0, whole.rows, rows), range(0, whole.cols, cols))
        ]

    def store(
        self, item: WorkItem, pieces: Sequence[Piece], *, from_registers: bool = False
    ) -> None:
        """What varies along one axis only is small, so all of it is read at once, ahead."""
        tile = self.operands.corner(item)
        parts = [part for piece in pieces for part in self.cut(piece)]
        corners = [tile | {"m": tile["m"] + part.row, "n": tile["n"] + part.col} for part in parts]
        read: dict[object, SSAValue] = {}

        def extra(which: int, part: Piece, corner: Corner) -> SSAValue:
            varying = (self.b.ssa(corner[x]) for x in "mn" if x in self.extras[which].axes)
            if (key := (which, part.shape, *varying)) not in read:
                read[key] = self._read(which, part.shape, corner)
            return read[key]

        for (part, corner), (which, facts) in product(
            zip(parts, corners, strict=True), self.extras.items()
        ):
            if not {"m", "n"} <= set(facts.axes):
                extra(which, part, corner)
        for part, corner in zip(parts, corners, strict=True):
            values = self._apply(part.sums, [extra(n, part, corner) for n in self.extras])
            self._write(values, corner, from_registers=from_registers)

    def _read(self, which: int, shape: Fragment, corner: Corner) -> SSAValue:
        where, how = self.operands.window(which, corner)
        name = f"read_{self.extras[which].name}"
        return self.b.step(sched.ReadOp, name, *where, gives=[shape], **how)[0]

    def _apply(self, sums: SSAValue, extras: Sequence[SSAValue]) -> SSAValue:
        if not self.region.blocks:
            return sums
        region = self.region.clone()
        *_, last = region.block.ops
        Rewriter.replace_op(last, sched.YieldOp(*last.operands))
        name, gives = f"epilogue{self._stored}", [sums.type]
        return self.b.step(sched.MapOp, name, sums, *extras, gives=gives, regions=[region])[0]

    def _write(self, values: SSAValue, corner: Corner, *, from_registers: bool) -> None:
        b, (where, how) = self.b, self.operands.window(OUT, corner)
        number, self._stored = self._stored, self._stored + 1
        if from_registers or self.recipe.staging is None:
            b.step(sched.WriteOp, f"write{number}", values, *where, **how)
            return
        slot = [Slot("results", number % self.recipe.staging_slots)]
        b.step(sched.StoreOp, f"stage{number}", values, writes=slot)
        b.step(sched.CopyOutOp, f"copy_out{number}", *where, reads=slot, **how)
