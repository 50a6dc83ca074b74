"""The rings between the warp that issues products into tensor memory, and the finisher.

Both roles follow the program's order. An accumulator that is scaled on the way passes through its
ring once for each scaling. That ring has one slot, so the products after a scaling add to what the
finisher left there.
"""

from collections.abc import Mapping

from xdsl.ir import Block, Operation, SSAValue

from lowdialect import sched
from lowpasses.builder.kernel import Slot
from lowpasses.plan.tensor_buffers import Occupant
from lowpasses.roles.lowering.walker import RoleBuilder

BufferNames = Mapping[Occupant, str]


def ring_name(buffer: str) -> str:
    return f"{buffer}_ring"


def _block_of(occupant: Occupant) -> Block:
    op = occupant if isinstance(occupant, Operation) else occupant.owner
    assert isinstance(op, Operation) and op.parent is not None
    return op.parent


class TensorRings:
    """Where one of the two roles stands in each ring."""

    def __init__(self, role: RoleBuilder, names: BufferNames) -> None:
        self.role = role
        self.names = names
        accumulations = role.profile.accumulations
        self.accumulation_of = {value: each for each in accumulations for value in each.values}
        self.scaled = [each for each in accumulations if each.scalings]
        self._scaled_cursors = {each.total: role.b.cursor("stretch_at") for each in self.scaled}
        handed = (op.result for op in role.config.transfers.handed_over)
        others = (each for each in (*names, *handed) if each not in self._scaled_cursors)
        self._blocks = list(dict.fromkeys(map(_block_of, others)))

    def open_cursors(self) -> None:
        for block in self._blocks:
            if block not in self.role.cursors:
                self.role.cursors[block] = self.role.b.cursor("item_at")

    def cursor(self, occupant: Occupant) -> SSAValue:
        if isinstance(occupant, SSAValue) and occupant in self._scaled_cursors:
            return self._scaled_cursors[occupant].value
        return self.role.cursors[_block_of(occupant)].value

    def slot(self, occupant: Occupant) -> Slot:
        return Slot(self.names[occupant], self.cursor(occupant))

    def take(self, kind: type[sched.AcquireOp | sched.AwaitOp], total: SSAValue) -> None:
        self.role.b.add(kind(ring_name(self.names[total]), self.cursor(total)))

    def give(self, kind: type[sched.CommitOp | sched.ReleaseOp], total: SSAValue) -> None:
        self.role.b.add(kind(ring_name(self.names[total]), self.cursor(total)))
        if total in self._scaled_cursors:
            self.role.b.advance(self._scaled_cursors[total])
