"""The matmul's epilogue: applies its elementwise region to the accumulator, and stores it."""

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
from lowpasses.kernels.operands import OUT, Operands, Origin
from lowpasses.kernels.reduction import Piece
from lowpasses.plan.matmul_config import MatmulConfig


class Epilogue:
    def __init__(
        self, b: KernelBuilder, op: MatmulOp, config: MatmulConfig, operands: Operands
    ) -> None:
        self.b, self.region, self.config, self.operands = b, op.epilogue, config, operands
        self.extras = dict(enumerate(config.problem.extras, start=OUT + 1))
        self._stored = 0

    def cut(self, piece: Piece) -> list[Piece]:
        """The accumulator in subtiles, so that the epilogue needs few registers beside it."""
        whole, (rows, cols) = piece.shape, self.config.piece
        cols = min(cols, whole.cols)
        return [
            Piece(
                self.b.slice(piece.accumulators, row, col, rows, cols),
                piece.row + row,
                piece.col + col,
            )
            for row, col in product(range(0, whole.rows, rows), range(0, whole.cols, cols))
        ]

    def store(
        self, item: WorkItem, pieces: Sequence[Piece], *, from_registers: bool = False
    ) -> None:
        """Run the epilogue on `pieces`. Row and column vectors, such as a bias, are read first."""
        tile = self.operands.origin(item)
        parts = [part for piece in pieces for part in self.cut(piece)]
        origins = [tile | {"m": tile["m"] + part.row, "n": tile["n"] + part.col} for part in parts]
        read: dict[object, SSAValue] = {}

        def extra(which: int, part: Piece, origin: Origin) -> SSAValue:
            varying = (self.b.ssa(origin[x]) for x in "mn" if x in self.extras[which].axes)
            if (key := (which, part.shape, *varying)) not in read:
                read[key] = self._read(which, part.shape, origin)
            return read[key]

        for (part, origin), (which, facts) in product(
            zip(parts, origins, strict=True), self.extras.items()
        ):
            if not {"m", "n"} <= set(facts.axes):
                extra(which, part, origin)
        for part, origin in zip(parts, origins, strict=True):
            values = self._apply(part.accumulators, [extra(n, part, origin) for n in self.extras])
            self._write(values, origin, from_registers=from_registers)

    def _read(self, which: int, shape: Fragment, origin: Origin) -> SSAValue:
        where, how = self.operands.window(which, origin)
        name = f"read_{self.extras[which].name}"
        return self.b.step(sched.ReadOp, name, *where, gives=[shape], **how)[0]

    def _apply(self, accumulators: SSAValue, extras: Sequence[SSAValue]) -> SSAValue:
        if not self.region.blocks:
            return accumulators
        region = self.region.clone()
        *_, last = region.block.ops
        Rewriter.replace_op(last, sched.MapYieldOp(*last.operands))
        name, gives = f"epilogue{self._stored}", [accumulators.type]
        inputs = (accumulators, *extras)
        return self.b.step(sched.MapOp, name, *inputs, gives=gives, regions=[region])[0]

    def _write(self, values: SSAValue, origin: Origin, *, from_registers: bool) -> None:
        b, (where, how) = self.b, self.operands.window(OUT, origin)
        number, self._stored = self._stored, self._stored + 1
        if from_registers or self.config.staging is None:
            b.step(sched.WriteOp, f"write{number}", values, *where, **how)
            return
        slot = [Slot("results", number % self.config.staging_slots)]
        b.step(sched.StoreOp, f"stage{number}", values, writes=slot)
        b.step(sched.CopyOutOp, f"copy_out{number}", *where, reads=slot, **how)
