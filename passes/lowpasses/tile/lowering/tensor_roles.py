"""The two roles of a kernel whose products accumulate in tensor memory.

One warp issues every product. A warpgroup does all the rest: it hands computed operands over, and
reads each sum once that is complete. Both follow the program's order, and rings join them.
"""

from collections.abc import Mapping, Sequence
from functools import reduce
from operator import and_, or_

from xdsl.ir import Block, Operation, SSAValue
from xdsl.traits import IsTerminator

from lowdialect import sched
from lowdialect.algorithms.integers import Index
from lowdialect.tile.compute import DotOp
from lowdialect.tile.memory import TileLoadOp
from lowdialect.tile.types import is_tile
from lowpasses.builder.kernel import Slot
from lowpasses.plan.profile import Mma
from lowpasses.plan.tensor_buffers import Occupant
from lowpasses.tile.accumulations import Accumulation
from lowpasses.tile.lowering.consumer import Consumer
from lowpasses.tile.lowering.copies import slots_of
from lowpasses.tile.lowering.loader import SliceWalker
from lowpasses.tile.lowering.tiles import InTensorMemory
from lowpasses.tile.lowering.walker import RoleBuilder
from lowpasses.tile.lowering.work import each_item
from lowpasses.tile.program import hint_of, readers

BufferNames = Mapping[Occupant, str]


def ring_name(buffer: str) -> str:
    return f"{buffer}_ring"


def _block_of(occupant: Occupant) -> Block:
    op = occupant if isinstance(occupant, Operation) else occupant.owner
    assert isinstance(op, Operation) and op.parent is not None
    return op.parent


def _open_cursors(role: RoleBuilder) -> None:
    handed = (op.result for op in role.config.transfers.handed_over)
    for block in map(_block_of, (*role.config.tensor.tiles, *handed)):
        if block not in role.cursors:
            role.cursors[block] = role.b.cursor("item_at")


def _slot(role: RoleBuilder, buffer: str, occupant: Occupant) -> Slot:
    return Slot(buffer, role.cursors[_block_of(occupant)].value)


class ProductIssuer(SliceWalker):
    """To this role, a partial sum is a number: 0 until a product has written its accumulator."""

    def __init__(self, role: RoleBuilder, names: BufferNames) -> None:
        self.products = {each.op: each for each in role.profile.products}
        steering = (role.profile.sources.steering(op) for op in self.products)
        super().__init__(role, self.products, set[SSAValue]().union(*steering))
        self.names = names
        self.sums = {value: each for each in self.profile.accumulations for value in each.values}
        self.written: dict[SSAValue, Index] = {}

    def open_cursors(self) -> None:
        super().open_cursors()
        _open_cursors(self.role)

    def keeps(self, value: SSAValue) -> bool:
        return value in self.sums or super().keeps(value)

    def export(self, value: SSAValue) -> list[SSAValue]:
        return [self.b.ssa(self.written.get(value, 0))] if is_tile(value) else super().export(value)

    def bind(self, value: SSAValue, exported: Sequence[SSAValue]) -> None:
        if not is_tile(value):
            return super().bind(value, exported)
        self.written[value] = self.b.index(exported[0])

    def strategy(self, body: Block) -> str:
        return self.config.plan.strategy * self.profile.is_schedulable(body)

    def lower(self, op: Operation) -> None:
        assert isinstance(op, DotOp)
        product = self.products[op]
        total = self.sums[op.result].total
        is_alone = len(self.products) == 1
        self.role.step(
            sched.MmaIntoOp,
            "mma" if is_alone else hint_of(op.result) or "mma",
            0 if op.acc is None else self.written.get(op.acc, 0),
            reads=[self._operand(product, side) for side in range(2)],
            writes=[_slot(self.role, self.names[total], total)],
            atom=product.atom.name,
        )
        self.written[op.result] = 1

    def _operand(self, product: Mma, side: int) -> Slot:
        if not side and product.op in self.names:
            return _slot(self.role, self.names[product.op], product.op)
        value = product.operands[side]
        if isinstance(value.owner, TileLoadOp):
            return slots_of(self.role, value.owner)[0]
        return _slot(self.role, value.owner.placement.buffer, value)  # type: ignore[union-attr]

    def grid(self) -> None:
        each_item(self.items, self.item, loads=False)


class Finisher(Consumer):
    """It skips the loops that only multiply what the loader brings."""

    def __init__(self, role: RoleBuilder, names: BufferNames) -> None:
        super().__init__(role)
        self.names = names
        sums = self.profile.accumulations
        self.in_tensor_memory = {value for each in sums for value in each.values}
        self.totals = {each.total: each for each in sums}

    def open_cursors(self) -> None:
        super().open_cursors()
        _open_cursors(self.role)

    def keeps(self, value: SSAValue) -> bool:
        return value not in self.in_tensor_memory

    def wants(self, op: Operation) -> bool:
        return self._takes_part(op) or any(result in self.totals for result in op.results)

    def _takes_part(self, op: Operation) -> bool:
        if isinstance(op, DotOp):
            return op in self.names
        if isinstance(op, TileLoadOp) and op in self.transfers.bulk:
            return not all(isinstance(each, DotOp) for each in readers(op.result))
        if op.results and not any(map(self.keeps, op.results)):
            inside = (each for each in op.regions[0].ops if not each.has_trait(IsTerminator))
            return any(map(self.wants, inside))
        return super().wants(op)

    def strategy(self, body: Block) -> str:
        """Another order could wait for a product that waits for this role."""
        return "identity" * self.profile.is_schedulable(body)

    def visit(self, op: Operation) -> None:
        if self._takes_part(op):
            super().visit(op)
        with self.b.located(op.location):
            for total in (each for each in op.results if each in self.totals):
                self._receive(self.totals[total])
            for value, reader in self.config.tensor.readers.items():
                if reader is op:
                    self._release(value)

    def lower(self, op: Operation) -> None:
        if not isinstance(op, DotOp):
            return super().lower(op)
        slot = _slot(self.role, self.names[op], op)
        lhs = self.tiles.whole(self.products[op].operands[0])
        self.role.step(sched.StoreOp, f"store_{slot.buffer}", lhs, writes=[slot])

    def _receive(self, sum_: Accumulation) -> None:
        total = sum_.total
        slot = _slot(self.role, self.names[total], total)
        assert isinstance(slot.at, SSAValue)
        self.b.add(sched.AwaitOp(ring_name(slot.buffer), slot.at))
        self.tiles.in_tensor_memory[total] = InTensorMemory(slot, self._is_written(sum_))
        if total not in self.config.tensor.readers:
            self.tiles.hold(total)
            self._release(total)

    def _is_written(self, sum_: Accumulation) -> Index:
        def runs(dot: DotOp) -> Index:
            return reduce(and_, (self._share(loop)[1] > 0 for loop in sum_.loops(dot)), True)

        return reduce(or_, map(runs, sum_.dots))

    def _release(self, total: SSAValue) -> None:
        slot = self.tiles.in_tensor_memory.pop(total).slot
        assert isinstance(slot.at, SSAValue)
        self.b.add(sched.ReleaseOp(ring_name(slot.buffer), slot.at))
