"""The role that issues every product into tensor memory, from one warp."""

from collections.abc import Sequence

from xdsl.ir import Block, Operation, SSAValue

from lowdialect import sched
from lowdialect.algorithms.integers import Index
from lowdialect.sched.annotations import ORDER, STAGE, set_note
from lowdialect.sched.program import schedulable
from lowdialect.tile.compute import DotOp, RelayoutOp
from lowdialect.tile.memory import TileLoadOp
from lowdialect.tile.types import is_tile
from lowpasses.builder.kernel import Slot
from lowpasses.plan.profile import Mma
from lowpasses.roles.lowering.copies import slots_of
from lowpasses.roles.lowering.loader import SliceWalker
from lowpasses.roles.lowering.tensor_rings import BufferNames, TensorRings
from lowpasses.roles.lowering.walker import RoleBuilder
from lowpasses.roles.lowering.work import each_item
from lowpasses.tile.program import hint_of


class ProductIssuer(SliceWalker):
    """To this role, a partial sum is a number: 0 until a product has written its accumulator."""

    def __init__(self, role: RoleBuilder, names: BufferNames) -> None:
        ops = [op for each in role.profile.accumulations for op in (*each.dots, *each.scalings)]
        steering = map(role.profile.sources.steering, ops)
        super().__init__(role, ops, set[SSAValue]().union(*steering))
        self.rings = TensorRings(role, names)
        self.products = {each.op: each for each in self.profile.products}
        self.written: dict[SSAValue, Index] = {}
        self.early = self.config.early_products
        self._early_steps: set[Operation | None] = set()

    def open_cursors(self) -> None:
        super().open_cursors()
        self.rings.open_cursors()

    def keeps(self, value: SSAValue) -> bool:
        return value in self.rings.accumulation_of or super().keeps(value)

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
        with self.b.located(op.location):
            for each in (each for each in self.rings.scaled if each.first is op):
                self.rings.take(sched.AcquireOp, each.total)
            super().visit(op)
            for each in (each for each in self.rings.scaled if each.last is op):
                self.rings.give(sched.CommitOp, each.total)

    def lower(self, op: Operation) -> None:
        result = op.results[0]
        total = self.rings.accumulation_of[result].total
        if not isinstance(op, DotOp):  # A scaling, which the finisher does in between.
            self.rings.give(sched.CommitOp, total)
            self.rings.take(sched.AcquireOp, total)
            (source,) = (each for each in op.operands if each in self.rings.accumulation_of)
            self.written[result] = self.written[source]
            return
        product = self.products[op]
        self.role.step(
            sched.MmaIntoOp,
            "mma" if len(self.products) == 1 else hint_of(result) or "mma",
            0 if op.acc is None else self.written.get(op.acc, 0),
            reads=[self._operand(product, side) for side in range(2)],
            writes=[self.rings.slot(total)],
            atom=product.atom.name,
        )
        self.written[result] = 1
        if op in self.early:
            self._early_steps.add(self.b.block.last_op)

    def _operand(self, product: Mma, side: int) -> Slot:
        if not side and product.op in self.rings.names:
            return self.rings.slot(product.op)
        value = product.operands[side]
        if isinstance(value.owner, TileLoadOp):
            return slots_of(self.role, value.owner)[0]
        assert isinstance(value.owner, RelayoutOp)
        return Slot(value.owner.placement.buffer, self.rings.cursor(value))

    def grid(self) -> None:
        each_item(self.items, self.item, loads=False)
