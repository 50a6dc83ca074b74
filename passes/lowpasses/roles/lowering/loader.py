"""The roles that compute on no tile: the loader, and the scheduler that claims work items."""

from collections.abc import Iterable, Sequence

from xdsl.ir import Operation, SSAValue

from lowdialect import sched
from lowdialect.sched.trim import RingRoom
from lowdialect.tile.memory import TileLoadOp
from lowpasses.plan.work import span_widths
from lowpasses.roles.lowering.copies import fill_ring
from lowpasses.roles.lowering.walker import RoleBuilder, Walker
from lowpasses.roles.lowering.work import each_item, make_claims
from lowpasses.tile.program import carried, enclosing


class SliceWalker(Walker):
    """Runs only some ops of the program, and the slice that gives the values which they need."""

    def __init__(self, role: RoleBuilder, ops: Iterable[Operation], needed: set[SSAValue]) -> None:
        super().__init__(role)
        program = self.profile.program
        self.needed = needed | self.profile.sources.behind(program.grid.extents)
        self.slice: set[Operation] = {program.grid}
        for op in ops:
            self.slice |= {op, *enclosing(op)}
        for nest in program.ops:
            for values, _ in carried(nest):
                if self.needed.intersection(values):
                    self.needed.update(values)
                    self.slice |= {nest, *enclosing(nest)}

    def wants(self, op: Operation) -> bool:
        return op in self.slice

    def keeps(self, value: SSAValue) -> bool:
        return value in self.needed


class Loader(SliceWalker):
    def __init__(self, role: RoleBuilder, loads: Sequence[TileLoadOp]) -> None:
        addressing = map(role.profile.sources.addressing, loads)
        super().__init__(role, loads, set[SSAValue]().union(*addressing))
        self.rings: dict[str, list[TileLoadOp]] = {}
        for op in loads:
            self.rings.setdefault(op.placement.ring, []).append(op)

    def lower(self, op: Operation) -> None:
        """A ring's copies start together, where the last of them stands."""
        assert isinstance(op, TileLoadOp)
        if op is (loads := self.rings[op.placement.ring])[-1]:
            fill_ring(self.role, loads)

    def grid(self) -> None:
        each_item(self.items, self.item, loads=True)

    def trim(self) -> sched.TrimOp | None:
        """For the kernel itself, if narrow spans would give their ring more slots."""
        memory = self.config.memory
        if memory.trimmed is None:
            return None
        most = int(memory.stages_at(span_widths(self.profile, self.config.plan).start))
        if most == memory.stages:
            return None
        lines = self.b.ssa(self.b.named("widest", self.items.widest_span()))
        return sched.TrimOp(
            memory.trimmed.placement.buffer, lines, RingRoom(memory.ring_bytes, most)
        )


class Scheduler(Loader):
    def __init__(self, role: RoleBuilder) -> None:
        super().__init__(role, ())

    def grid(self) -> None:
        make_claims(self.items)
