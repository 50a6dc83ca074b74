"""The walk through a tile program's loops and branches, which all roles make alike."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

from xdsl.dialects import scf
from xdsl.ir import Attribute, Block, Operation, SSAValue

from lowdialect.algorithms.integers import Index
from lowdialect.algorithms.tiles.orders import WorkItem
from lowdialect.sched.annotations import FALLBACK, set_note
from lowdialect.sched.attributes import Fragment, NamedEdge
from lowdialect.sched.steps import StepOp
from lowdialect.tile.control import GridOp, SpanLoopOp
from lowdialect.tile.types import Axis
from lowpasses.builder.kernel import KernelBuilder, Value, Variable
from lowpasses.plan.config import KernelConfig
from lowpasses.roles.lowering.edges import register_edges
from lowpasses.roles.lowering.items import WorkItems
from lowpasses.roles.lowering.scalars import Scalars, as_number
from lowpasses.tile.program import fresh_name, yielded

_Carried = dict[int, list[Variable]]
"""By the number of a loop's or a branch's result."""


class RoleBuilder:
    """What the parts of one role's lowering share."""

    def __init__(self, b: KernelBuilder, config: KernelConfig) -> None:
        self.b = b
        self.config = config
        self.profile = config.profile
        self.geometry = config.geometry
        self.scalars = Scalars(b, config.geometry.indices)
        self.cursors: dict[Block, Variable] = {}
        """For the buffers that each block of the program fills."""
        self._names: set[str] = set()

    def step(
        self, kind: type[StepOp], name: str, *operands: Value, **options: Any
    ) -> Sequence[SSAValue]:
        """Add a tile-sized op, under a name that no other op of the role has."""
        return self.b.step(kind, fresh_name(name, self._names), *operands, **options)

    def value(
        self,
        kind: type[StepOp],
        name: str,
        *operands: Value,
        gives: Fragment | Attribute,
        **options: Any,
    ) -> SSAValue:
        """The result of a `step` that has one."""
        return self.step(kind, name, *operands, gives=[gives], **options)[0]

    def width(self, axis: Axis) -> Index | None:
        """That of the work item's span, if the axis is balanced."""
        return self.scalars.positions[str(axis)].width if axis == self.geometry.balanced else None


class Walker(ABC):
    def __init__(self, role: RoleBuilder) -> None:
        self.role = role
        self.b = role.b
        self.config = role.config
        self.profile = role.profile
        self.scalars = role.scalars
        self.items = WorkItems(role.scalars, role.config)
        self.counters: dict[Operation, Index] = {}
        """For each loop that has been entered: the trips before this one."""
        self._item: WorkItem | None = None

    @abstractmethod
    def wants(self, op: Operation) -> bool:
        """Whether the role has a part in an op, or in something inside it."""

    @abstractmethod
    def keeps(self, value: SSAValue) -> bool:
        """Whether the role needs a result of a loop or a branch."""

    @abstractmethod
    def lower(self, op: Operation) -> None:
        """Any op but a loop or a branch."""

    @abstractmethod
    def grid(self) -> None: ...

    def run(self) -> None:
        self.open_cursors()
        self.block(self.profile.program.body)

    def open_cursors(self) -> None:
        """A ring's position counts on from one work item to the next."""
        for op in self.config.transfers.bulk:
            if op.parent is not None and op.parent not in self.role.cursors:
                is_streamed = op in self.profile.streamed
                self.role.cursors[op.parent] = self.b.cursor("at" if is_streamed else "item_at")

    def item(self, item: WorkItem) -> None:
        self._item = item
        self.block(self.profile.program.grid.body.block)

    def block(self, block: Block) -> None:
        for op in filter(self.wants, block.ops):
            self.visit(op)
        if block in self.role.cursors:
            self.b.advance(self.role.cursors[block])

    def visit(self, op: Operation) -> None:
        with self.b.located(op.location):
            match op:
                case GridOp():
                    self.grid()
                case SpanLoopOp() | scf.ForOp():
                    self.loop(op)
                case scf.IfOp():
                    self._branch(op)
                case _:
                    self.lower(op)

    def export(self, value: SSAValue) -> list[SSAValue]:
        """The values of the schedule that stand for one of the program."""
        return [self.b.ssa(as_number(value, self.scalars[value]))]

    def placeholder(self, value: SSAValue) -> list[SSAValue]:
        return [self.b.ssa(0)]

    def bind(self, value: SSAValue, exported: Sequence[SSAValue]) -> None:
        self.scalars.bind(value, self.b.index(exported[0]))

    def strategy(self, body: Block) -> str:
        return ""

    def _declare(self, op: Operation, first: Callable[[int], list[SSAValue]]) -> _Carried:
        names = op.regions[0].block.args[1:] or op.results
        return {
            n: [self.b.variable(each, names[n].name_hint or "carried") for each in first(n)]
            for n, result in enumerate(op.results)
            if self.keeps(result)
        }

    def _bind_all(self, values: Sequence[SSAValue], carried: _Carried) -> None:
        for n, variables in carried.items():
            self.bind(values[n], [variable.value for variable in variables])

    def _run(self, block: Block, carried: _Carried) -> None:
        self.block(block)
        for n, values in {n: self.export(yielded(block)[n]) for n in carried}.items():
            for variable, value in zip(carried[n], values, strict=True):
                variable.value = value

    def loop(self, op: SpanLoopOp | scf.ForOp) -> None:
        """It counts from 0, so that roles agree on their trips."""
        body = op.body.block
        firsts = op.operands[len(op.operands) - len(op.results) :]
        carried = self._declare(op, lambda n: self.export(firsts[n]))
        skipped, trips = self.share(op)
        name = str(op.span.axis) if isinstance(op, SpanLoopOp) else body.args[0].name_hint or "i"
        strategy = self.strategy(body)
        edges: list[NamedEdge] = []
        with self.b.loop(name, 0, trips, strategy=strategy, edges=edges) as counter:
            self.counters[op] = counter
            self.scalars.enter_trip(op, skipped + counter)
            self._bind_all(body.args[1:], carried)
            self._run(body, carried)
            if strategy:
                edges += register_edges(self.b.block, one_at_a_time=self.config.registers.is_tight)
        if strategy not in ("", "identity") and not self.profile.only_accumulates:
            # The planner's estimate of the registers may not hold once the loop is pipelined.
            assert self.b.block.last_op is not None
            set_note(self.b.block.last_op, FALLBACK, "identity")
        self._bind_all(op.results, carried)

    def share(self, op: SpanLoopOp | scf.ForOp) -> tuple[Index, Index]:
        """The trips that other blocks make before this one's, and this one's."""
        if op is not self.config.split_loop:
            return 0, self.scalars.trips(op)
        assert self._item is not None
        return self.b.nonnegative(self._item.k_first), self._item.k_count

    def _branch(self, op: scf.IfOp) -> None:
        carried = self._declare(op, lambda n: self.placeholder(op.results[n]))

        def arm(number: int) -> Callable[[], None] | None:
            blocks = op.regions[number].blocks
            return (lambda: self._run(blocks[0], carried)) if blocks else None

        self.b.branch(self.scalars[op.cond], arm(0) or (lambda: None), arm(1))
        self._bind_all(op.results, carried)
