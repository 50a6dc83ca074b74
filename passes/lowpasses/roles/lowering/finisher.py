"""The role that does all but the products, where those accumulate in tensor memory.

It hands computed operands to the issuing warp, and reads each accumulator once that is complete.
"""

from collections.abc import Iterable, Sequence
from functools import partial, reduce
from operator import and_, or_

from xdsl.dialects import scf
from xdsl.ir import Block, Operation, SSAValue
from xdsl.traits import IsTerminator

from lowdialect import sched
from lowdialect.algorithms.integers import Index
from lowdialect.tile.compute import DotOp, TileMapOp
from lowdialect.tile.control import SpanLoopOp
from lowdialect.tile.memory import TileLoadOp
from lowpasses.plan.geometry import cut
from lowpasses.plan.profile import held
from lowpasses.roles.lowering.consumer import Consumer
from lowpasses.roles.lowering.tensor_rings import BufferNames, TensorRings
from lowpasses.roles.lowering.tiles import InTensorMemory
from lowpasses.roles.lowering.walker import RoleBuilder
from lowpasses.tile.accumulations import Accumulation
from lowpasses.tile.program import LOOPS, readers


class Finisher(Consumer):
    """It skips the loops that only multiply what the loader brings."""

    def __init__(self, role: RoleBuilder, names: BufferNames) -> None:
        super().__init__(role)
        self.rings = TensorRings(role, names)

    def open_cursors(self) -> None:
        super().open_cursors()
        self.rings.open_cursors()

    def keeps(self, value: SSAValue) -> bool:
        return value not in self.rings.accumulation_of

    def wants(self, op: Operation) -> bool:
        return self._takes_part(op) or bool(self._completed_by(op))

    def _completed_by(self, op: Operation) -> list[Accumulation]:
        return [each for each in self.profile.accumulations if each.last is op]

    def _takes_part(self, op: Operation) -> bool:
        if isinstance(op, DotOp):
            return op in self.rings.names
        if isinstance(op, TileLoadOp) and op in self.transfers.bulk:
            return not all(isinstance(each, DotOp) for each in readers(op.result))
        if isinstance(op, LOOPS) and op.results and not any(map(self.keeps, op.results)):
            inside = (each for each in op.body.ops if not each.has_trait(IsTerminator))
            return any(map(self.wants, inside))
        return super().wants(op)

    def strategy(self, body: Block) -> str:
        """Another order could wait for a product that waits for this role."""
        scales = (op.parent is body for each in self.rings.scaled for op in each.scalings)
        return "identity" * (self.profile.is_schedulable(body) and not any(scales))

    def visit(self, op: Operation) -> None:
        if self._takes_part(op):
            super().visit(op)
        with self.b.located(op.location):
            for each in self._completed_by(op):
                self._receive(each)
            for total, reader in self.config.tensor.readers.items():
                if reader is op:
                    self._release(total)

    def lower(self, op: Operation) -> None:
        if isinstance(op, DotOp):
            slot = self.rings.slot(op)
            lhs = self.tiles.whole(self.products[op].operands[0])
            self.role.step(sched.StoreOp, f"store_{slot.buffer}", lhs, writes=[slot])
        elif isinstance(op, TileMapOp) and op.result in self.rings.accumulation_of:
            accumulation = self.rings.accumulation_of[op.result]
            self.rings.take(sched.AwaitOp, accumulation.total)
            self.b.branch(
                self._is_written_at(op, accumulation), partial(self._scale, op, accumulation)
            )
            self.rings.give(sched.ReleaseOp, accumulation.total)
        else:
            super().lower(op)

    def _scale(self, op: TileMapOp, accumulation: Accumulation) -> None:
        tiles = self.tiles
        slot = self.rings.slot(accumulation.total)
        (source,) = (each for each in op.inputs if each in self.rings.accumulation_of)
        tiles.in_tensor_memory[source] = InTensorMemory(slot, True)
        whole = tiles.geometry.whole(held(source))
        for rect in cut(whole, *self.config.tensor.scaled_piece(op)):
            scaled = tiles.piece(op.result, rect)
            name = f"store_{slot.buffer}"
            self.role.step(sched.StoreBackOp, name, scaled, rect.row, rect.col, reads=[slot])
        del tiles.in_tensor_memory[source]

    def _receive(self, accumulation: Accumulation) -> None:
        total = accumulation.total
        self.rings.take(sched.AwaitOp, total)
        is_written = self._any_runs(map(accumulation.loops, accumulation.dots))
        self.tiles.in_tensor_memory[total] = InTensorMemory(self.rings.slot(total), is_written)
        if total not in self.config.tensor.readers:
            self.tiles.hold(total)
            self._release(total)

    def _release(self, total: SSAValue) -> None:
        del self.tiles.in_tensor_memory[total]
        self.rings.give(sched.ReleaseOp, total)

    def _any_runs(self, nests: Iterable[Sequence[SpanLoopOp | scf.ForOp]]) -> Index:
        """Whether any of some nests of loops reaches its innermost body."""
        runs = ((self.share(loop)[1] > 0 for loop in nest) for nest in nests)
        return reduce(or_, (reduce(and_, each, True) for each in runs), False)

    def _is_written_at(self, scaling: TileMapOp, accumulation: Accumulation) -> Index:
        """Whether a product has run, before it in the program or in an earlier trip of its loop."""
        around = accumulation.loops(scaling)
        nests = {
            dot: [x for x in accumulation.loops(dot) if x not in around]
            for dot in accumulation.dots
        }
        earlier = accumulation.values[: accumulation.values.index(scaling.result)]
        is_written = self._any_runs(
            nests[dot] for dot in accumulation.dots if dot.result in earlier
        )
        for loop in around:
            inside = (nests[dot] for dot in accumulation.dots if loop.is_ancestor(dot))
            is_written |= (self.counters[loop] > 0) & self._any_runs(inside)
        return is_written
