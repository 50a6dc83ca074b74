"""The two roles of a kernel whose products accumulate in tensor memory.

One warp issues every product. A warpgroup does all the rest: it hands computed operands over, and
reads each sum once that is complete. Both follow the program's order, and rings join them.

A sum that is scaled on the way takes a position of its ring for each stretch between scalings. The
ring has one slot, so each stretch adds to what the warpgroup left there.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial, reduce
from operator import and_, or_

from xdsl.dialects import scf
from xdsl.ir import Block, Operation, SSAValue
from xdsl.traits import IsTerminator

from lowdialect import sched
from lowdialect.algorithms.integers import Index
from lowdialect.sched.annotations import ORDER, STAGE, set_note
from lowdialect.sched.program import schedulable
from lowdialect.tile.compute import DotOp, RelayoutOp, TileMapOp
from lowdialect.tile.control import SpanLoopOp
from lowdialect.tile.memory import TileLoadOp
from lowdialect.tile.types import is_tile
from lowpasses.builder.kernel import Slot
from lowpasses.plan.geometry import cut
from lowpasses.plan.profile import Mma, held
from lowpasses.plan.tensor_buffers import Occupant
from lowpasses.tile.accumulations import Accumulation
from lowpasses.tile.lowering.consumer import Consumer
from lowpasses.tile.lowering.copies import slots_of
from lowpasses.tile.lowering.loader import SliceWalker
from lowpasses.tile.lowering.tiles import InTensorMemory
from lowpasses.tile.lowering.walker import RoleBuilder
from lowpasses.tile.lowering.work import each_item
from lowpasses.tile.program import LOOPS, hint_of, readers

BufferNames = Mapping[Occupant, str]


def ring_name(buffer: str) -> str:
    return f"{buffer}_ring"


def _block_of(occupant: Occupant) -> Block:
    op = occupant if isinstance(occupant, Operation) else occupant.owner
    assert isinstance(op, Operation) and op.parent is not None
    return op.parent


class _Positions:
    """Where a role stands in the rings between the two."""

    def __init__(self, role: RoleBuilder, names: BufferNames) -> None:
        self.role = role
        self.names = names
        scaled = (each.total for each in role.profile.accumulations if each.scalings)
        self.stretches = {total: role.b.cursor("stretch_at") for total in scaled}
        handed = (op.result for op in role.config.transfers.handed_over)
        others = (each for each in (*names, *handed) if each not in self.stretches)
        self.blocks = list(dict.fromkeys(map(_block_of, others)))

    def open_cursors(self) -> None:
        for block in self.blocks:
            if block not in self.role.cursors:
                self.role.cursors[block] = self.role.b.cursor("item_at")

    def cursor(self, occupant: Occupant) -> SSAValue:
        if isinstance(occupant, SSAValue) and occupant in self.stretches:
            return self.stretches[occupant].value
        return self.role.cursors[_block_of(occupant)].value

    def slot(self, occupant: Occupant) -> Slot:
        return Slot(self.names[occupant], self.cursor(occupant))

    def take(self, kind: type[sched.AcquireOp | sched.AwaitOp], total: SSAValue) -> None:
        self.role.b.add(kind(ring_name(self.names[total]), self.cursor(total)))

    def give(self, kind: type[sched.CommitOp | sched.ReleaseOp], total: SSAValue) -> None:
        self.role.b.add(kind(ring_name(self.names[total]), self.cursor(total)))
        if total in self.stretches:
            self.role.b.advance(self.stretches[total])


class ProductIssuer(SliceWalker):
    """To this role, a partial sum is a number: 0 until a product has written its accumulator."""

    def __init__(self, role: RoleBuilder, names: BufferNames) -> None:
        sums = role.profile.accumulations
        ops = [op for each in sums for op in (*each.dots, *each.scalings)]
        steering = map(role.profile.sources.steering, ops)
        super().__init__(role, ops, set[SSAValue]().union(*steering))
        self.positions = _Positions(role, names)
        self.products = {each.op: each for each in self.profile.products}
        self.sums = {value: each for each in sums for value in each.values}
        self.written: dict[SSAValue, Index] = {}
        self.early = self.config.early_products
        self._early_steps: set[Operation | None] = set()

    def open_cursors(self) -> None:
        super().open_cursors()
        self.positions.open_cursors()

    def keeps(self, value: SSAValue) -> bool:
        return value in self.sums or super().keeps(value)

    def export(self, value: SSAValue) -> list[SSAValue]:
        return [self.b.ssa(self.written.get(value, 0))] if is_tile(value) else super().export(value)

    def bind(self, value: SSAValue, exported: Sequence[SSAValue]) -> None:
        if not is_tile(value):
            return super().bind(value, exported)
        self.written[value] = self.b.index(exported[0])

    def strategy(self, body: Block) -> str:
        is_staged = any(op.parent is body for op in self.early)
        return self.config.plan.strategy * (self.profile.is_schedulable(body) and not is_staged)

    def block(self, block: Block) -> None:
        super().block(block)
        if any(op.parent is block for op in self.early):
            for order, op in enumerate(filter(schedulable, self.b.block.ops)):
                set_note(op, STAGE, int(op not in self._early_steps))
                set_note(op, ORDER, order)

    def visit(self, op: Operation) -> None:
        """`sched-derive-rings` brackets the sums that are not scaled."""
        scaled = [each for each in self.profile.accumulations if each.scalings]
        with self.b.located(op.location):
            for each in (each for each in scaled if each.first is op):
                self.positions.take(sched.AcquireOp, each.total)
            super().visit(op)
            for each in (each for each in scaled if each.last is op):
                self.positions.give(sched.CommitOp, each.total)

    def lower(self, op: Operation) -> None:
        result = op.results[0]
        total = self.sums[result].total
        if not isinstance(op, DotOp):
            self.positions.give(sched.CommitOp, total)
            self.positions.take(sched.AcquireOp, total)
            self.written[result] = next(self.written[x] for x in op.operands if x in self.sums)
            return
        product = self.products[op]
        self.role.step(
            sched.MmaIntoOp,
            "mma" if len(self.products) == 1 else hint_of(result) or "mma",
            0 if op.acc is None else self.written.get(op.acc, 0),
            reads=[self._operand(product, side) for side in range(2)],
            writes=[self.positions.slot(total)],
            atom=product.atom.name,
        )
        self.written[result] = 1
        if op in self.early:
            self._early_steps.add(self.b.block.last_op)

    def _operand(self, product: Mma, side: int) -> Slot:
        if not side and product.op in self.positions.names:
            return self.positions.slot(product.op)
        value = product.operands[side]
        if isinstance(value.owner, TileLoadOp):
            return slots_of(self.role, value.owner)[0]
        assert isinstance(value.owner, RelayoutOp)
        return Slot(value.owner.placement.buffer, self.positions.cursor(value))

    def grid(self) -> None:
        each_item(self.items, self.item, loads=False)


class Finisher(Consumer):
    """It skips the loops that only multiply what the loader brings."""

    def __init__(self, role: RoleBuilder, names: BufferNames) -> None:
        super().__init__(role)
        self.positions = _Positions(role, names)
        self.sums = {value: each for each in self.profile.accumulations for value in each.values}

    def open_cursors(self) -> None:
        super().open_cursors()
        self.positions.open_cursors()

    def keeps(self, value: SSAValue) -> bool:
        return value not in self.sums

    def wants(self, op: Operation) -> bool:
        return self._takes_part(op) or bool(self._completed_by(op))

    def _completed_by(self, op: Operation) -> list[Accumulation]:
        return [each for each in self.profile.accumulations if each.last is op]

    def _takes_part(self, op: Operation) -> bool:
        if isinstance(op, DotOp):
            return op in self.positions.names
        if isinstance(op, TileLoadOp) and op in self.transfers.bulk:
            return not all(isinstance(each, DotOp) for each in readers(op.result))
        if isinstance(op, LOOPS) and op.results and not any(map(self.keeps, op.results)):
            inside = (each for each in op.body.ops if not each.has_trait(IsTerminator))
            return any(map(self.wants, inside))
        return super().wants(op)

    def strategy(self, body: Block) -> str:
        """Another order could wait for a product that waits for this role."""
        scales = (op.parent is body for each in self.profile.accumulations for op in each.scalings)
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
            slot = self.positions.slot(op)
            lhs = self.tiles.whole(self.products[op].operands[0])
            self.role.step(sched.StoreOp, f"store_{slot.buffer}", lhs, writes=[slot])
        elif isinstance(op, TileMapOp) and op.result in self.sums:
            sum_ = self.sums[op.result]
            self.positions.take(sched.AwaitOp, sum_.total)
            self.b.branch(self._is_written_at(op, sum_), partial(self._scale, op, sum_))
            self.positions.give(sched.ReleaseOp, sum_.total)
        else:
            super().lower(op)

    def _scale(self, op: TileMapOp, sum_: Accumulation) -> None:
        tiles = self.tiles
        slot = self.positions.slot(sum_.total)
        (source,) = (each for each in op.inputs if each in self.sums)
        tiles.in_tensor_memory[source] = InTensorMemory(slot, True)
        whole = tiles.geometry.whole(held(source))
        for rect in cut(whole, *self.config.tensor.scaled_piece(op)):
            scaled = tiles.piece(op.result, rect)
            name = f"store_{slot.buffer}"
            self.role.step(sched.StoreBackOp, name, scaled, rect.row, rect.col, reads=[slot])
        del tiles.in_tensor_memory[source]

    def _receive(self, sum_: Accumulation) -> None:
        total = sum_.total
        self.positions.take(sched.AwaitOp, total)
        is_written = self._any_runs(map(sum_.loops, sum_.dots))
        self.tiles.in_tensor_memory[total] = InTensorMemory(self.positions.slot(total), is_written)
        if total not in self.config.tensor.readers:
            self.tiles.hold(total)
            self._release(total)

    def _release(self, total: SSAValue) -> None:
        del self.tiles.in_tensor_memory[total]
        self.positions.give(sched.ReleaseOp, total)

    def _any_runs(self, nests: Iterable[Sequence[SpanLoopOp | scf.ForOp]]) -> Index:
        """Whether any of some nests of loops reaches its innermost body."""
        runs = ((self._share(loop)[1] > 0 for loop in nest) for nest in nests)
        return reduce(or_, (reduce(and_, each, True) for each in runs), False)

    def _is_written_at(self, scaling: TileMapOp, sum_: Accumulation) -> Index:
        """Whether a product has run, before it in the program or in an earlier trip of its loop."""
        around = sum_.loops(scaling)
        nests = {dot: [x for x in sum_.loops(dot) if x not in around] for dot in sum_.dots}
        earlier = sum_.values[: sum_.values.index(scaling.result)]
        is_written = self._any_runs(nests[dot] for dot in sum_.dots if dot.result in earlier)
        for loop in around:
            inside = (nests[dot] for dot in sum_.dots if loop.is_ancestor(dot))
            is_written |= (self.counters[loop] > 0) & self._any_runs(inside)
        return is_written
