"""Writing a `sched.kernel` in Python.

Operators on indices emit `arith` and fold constants. `with b.loop(...)` emits a loop and carries
each variable that is assigned inside; a Python `for` unrolls; a Python `if` on a run-time value
raises. Waits, barriers and ring ops are never written here: passes derive them.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

from xdsl.dialects import scf
from xdsl.dialects.builtin import LocationAttr, f32, i1, i32
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.traits import is_side_effect_free

from lowdialect import sched
from lowdialect.algorithms.integers import Index, maximum
from lowdialect.algorithms.op_desc import OpDesc
from lowdialect.records import attributes_of
from lowdialect.sched.annotations import DESC, EDGES, NAME, STRATEGY, set_note
from lowdialect.sched.attributes import Access, Fragment, NamedEdge, Tile
from lowdialect.sched.fragment_steps import fragment_of
from lowdialect.sched.steps import StepOp, StepOptions
from lowdialect.sched.structure import Launch, RingConfig, RoleConfig, Storage
from lowpasses.builder.arith import ArithCode, FlooringCode
from lowpasses.builder.integers import compare
from lowpasses.builder.scopes import Scopes
from lowpasses.builder.signs import Signs

Value = SSAValue | Index


@dataclass(eq=False)
class Variable:
    """A value that loops and branches carry. Assign to `value` to change it."""

    value: SSAValue
    name: str


class Slot(NamedTuple):
    """One slot of a shared-memory buffer, as an op reads or writes it."""

    buffer: str
    at: SSAValue | int
    """A cursor, or a slot's number."""


class KernelBuilder:
    """Builds a `sched.kernel`: its buffers, rings and roles, and the ops of each role."""

    def __init__(
        self,
        arguments: Sequence[SSAValue],
        location: LocationAttr,
        *,
        unsigned_division: bool = False,
    ) -> None:
        """The kernel's arguments get the types and names of `arguments`.

        `unsigned_division` promises that no operand of `//`, `%` or `>>` is negative.
        """
        self._body = Block(arg_types=[argument.type for argument in arguments])
        for old, new in zip(arguments, self._body.args, strict=True):
            new.name_hint = old.name_hint
        self.arguments = self._body.args
        self._scopes = Scopes(self._body, location)
        self._signs = Signs()
        self._code = (
            ArithCode(self._scopes)
            if unsigned_division
            else FlooringCode(self._scopes, self._signs)
        )
        self._variables: list[Variable] = []
        self._warpgroup: SSAValue | None = None

    def finish(self, name: str, launch: Launch) -> sched.KernelOp:
        for op in reversed(list(self._body.walk())):
            unused = op.results and not any(result.uses for result in op.results)
            if unused and op.parent and not op.regions and is_side_effect_free(op):
                op.parent.erase_op(op)
        kernel = sched.KernelOp(name, launch, self._body)
        kernel.location = self._scopes.location
        return kernel

    def add(self, op: Operation) -> None:
        self._scopes.add(op)

    @property
    def block(self) -> Block:
        """The one that ops are added to."""
        return self._scopes.block

    @contextmanager
    def located(self, location: LocationAttr) -> Iterator[None]:
        """The ops added inside come from `location`."""
        outer = self._scopes.location
        self._scopes.location = location
        try:
            yield
        finally:
            self._scopes.location = outer

    def signed(self, value: Index) -> Index:
        """`value`, with `//`, `%` and `>>` that round down even under `unsigned_division`."""
        code = FlooringCode(self._scopes, self._signs)
        return value if isinstance(value, int) else code.wrap(self.ssa(value))

    def lookup(self, array: SSAValue, indices: Sequence[Index]) -> Index:
        """An integer of an array that the kernel never writes, or zero outside it."""
        at = list(map(self.ssa, indices))
        return self.index(self._query("looked_up", lambda: sched.LookupOp(array, at), array, *at))

    def ssa(self, value: Value) -> SSAValue:
        return value if isinstance(value, SSAValue) else self._code.ssa(value)

    def index(self, value: SSAValue) -> Index:
        return self._code.wrap(value)

    def named(self, name: str, value: Index) -> Index:
        if not isinstance(value, int):
            self.ssa(value).name_hint = self.ssa(value).name_hint or name
        return value

    def nonnegative(self, value: Index) -> Index:
        """`max(value, 0)`, in a form from which selection sees that a tile needs no near mask."""
        if isinstance(value, int) or self._signs.may_be_negative(self.ssa(value)):
            return maximum(value, 0)
        return value

    def _query(self, name: str, make: Callable[[], Operation], *operands: SSAValue) -> SSAValue:
        value = self._scopes.pure((name, *operands), operands, make)
        value.name_hint = name if name.isascii() else None
        return value

    def size(self, array: SSAValue, axis: int, name: str) -> Index:
        return self.index(self._query(name, lambda: sched.SizeOp(array, axis), array))

    def block_id(self, axis: int) -> Index:
        return self.index(self._query("xy"[axis], lambda: sched.BlockIdOp(axis)))

    def team_id(self) -> Index:
        """The index of this warpgroup within its role."""
        assert self._warpgroup is not None, "only a role has warpgroups"
        return self.index(self._warpgroup)

    def cursor(self, name: str = "at") -> Variable:
        """A position in buffers and rings, starting at 0."""
        return self.variable(self._scopes.add(sched.CursorOp()).result, name)

    def advance(self, cursor: Variable, amount: Index = 1) -> None:
        cursor.value = self._scopes.add(sched.AdvanceOp(cursor.value, self.ssa(amount))).result
        cursor.value.name_hint = "next"

    def variable(self, value: Value, name: str) -> Variable:
        self._variables.append(variable := Variable(self.ssa(value), name))
        variable.value.name_hint = variable.value.name_hint or name
        return variable

    def buffer(self, name: str, tile: Tile, storage: Storage) -> None:
        self.add(sched.BufferOp(name, tile, storage))

    def ring(self, name: str, ring_config: RingConfig) -> None:
        self.add(sched.RingOp(name, ring_config))

    @contextmanager
    def role(self, name: str, crew: RoleConfig) -> Iterator[None]:
        """Open a warp-specialised role: the ops added inside run on the warps that `crew` names."""
        with self._scopes.inside(Block(), hoisting=True) as block:
            self._warpgroup = self._scopes.add(sched.TeamIdOp()).result
            self._warpgroup.name_hint = "team"
            yield
        self._variables.clear()
        self.add(sched.RoleOp(name, crew, block))

    def step(
        self,
        kind: type[StepOp],
        name: str,
        *operands: Value,
        reads: Sequence[Slot] = (),
        writes: Sequence[Slot] = (),
        gives: Sequence[Fragment | Attribute] = (),
        channel: int = -1,
        subtile: int = 0,
        regions: Sequence[Region] = (),
        record: object = None,
        **options: Any,
    ) -> Sequence[SSAValue]:
        """Add a tile-sized op, as a logical op that has no costs yet.

        `record` holds the attributes that only this kind of op has.
        """
        slots = [*reads, *writes]
        cursors = list(dict.fromkeys(slot.at for slot in slots if isinstance(slot.at, SSAValue)))
        accesses = [
            Access(buffer, number >= len(reads), offset=at)
            if isinstance(at, int)
            else Access(buffer, number >= len(reads), cursors.index(at))
            for number, (buffer, at) in enumerate(slots)
        ]
        types = [sched.FragmentType(t) if isinstance(t, Fragment) else t for t in gives]
        attributes = attributes_of(StepOptions(**options)) | (
            attributes_of(record) if record else {}
        )
        op = kind([*map(self.ssa, operands), *cursors], types, accesses, attributes, regions)
        if kind.TAG is not None:
            set_note(op, NAME, name)
            desc = OpDesc.logical(kind.TAG, channel=channel, subtile=subtile)
            op.attributes[DESC] = sched.DescAttr(desc)
        for result in self._scopes.add(op).results:
            result.name_hint = name.removeprefix("load_")
        return op.results

    def zero(self, rows: int, cols: int) -> SSAValue:
        return self.step(sched.ZeroOp, "zero", gives=[Fragment(rows, cols, "f32", "acc")])[0]

    def slice(self, tile: SSAValue, row: int, col: int, rows: int, cols: int) -> SSAValue:
        if tile.type == sched.FragmentType(part := Fragment(rows, cols, "f32", "acc")):
            return tile
        return self.step(sched.SliceFragmentOp, "piece", tile, row, col, gives=[part])[0]

    def map(
        self, name: str, function: Callable[..., Sequence[Operation]], *tiles: SSAValue
    ) -> SSAValue:
        """Add an elementwise op.

        `function` takes an element of each tile and gives ops; the last one's result counts.
        """
        kinds = [i32 if fragment_of(tile).dtype == "i32" else f32 for tile in tiles]
        body = Block(arg_types=kinds)
        ops = function(*body.args)
        body.add_ops([*ops, sched.MapYieldOp(ops[-1])])
        gives = [tiles[0].type]
        return self.step(sched.MapOp, name, *tiles, gives=gives, regions=[Region(body)])[0]

    @contextmanager
    def _carrying(self, block: Block) -> Iterator[dict[Variable, SSAValue]]:
        """Inside, each variable is an argument of `block`. Afterwards the dict has the old value of
        those that were assigned, and only they remain arguments."""
        before = {variable: variable.value for variable in self._variables}
        entering = {}
        for variable in before:
            argument = entering[variable] = block.insert_arg(variable.value.type, len(block.args))
            variable.value = argument
            argument.name_hint = variable.name
        with self._scopes.inside(block, hoisting=True):
            yield before
        self._variables = list(before)
        unchanged = {each: before.pop(v) for v, each in entering.items() if v.value is each}
        for variable in entering:
            variable.value = unchanged.get(variable.value, variable.value)  # type: ignore[call-overload]
        for argument, value in unchanged.items():
            argument.replace_all_uses_with(value)
            block.erase_arg(argument)

    def _take_results(self, op: Operation, variables: Sequence[Variable]) -> None:
        for variable, result in zip(variables, self._scopes.add(op).results, strict=True):
            variable.value = result
            result.name_hint = variable.name

    @contextmanager
    def loop(
        self,
        name: str,
        start: Index,
        stop: Index,
        step: Index = 1,
        strategy: str = "",
        edges: Sequence[NamedEdge] = (),
    ) -> Iterator[Index]:
        """Open an `scf.for`, and yield its counter.

        With a `strategy`, the passes order and pipeline the loop's ops, keeping to `edges`.
        """
        lower, upper, stride = map(self.ssa, (start, stop, step))
        block = Block(arg_types=[lower.type])
        block.args[0].name_hint = name
        self._signs.count_from(block.args[0], lower)
        with self._carrying(block) as firsts:
            yield self.index(block.args[0])
        block.add_op(scf.YieldOp(*(variable.value for variable in firsts)))
        op = scf.ForOp(lower, upper, stride, list(firsts.values()), block)
        if strategy:
            set_note(op, STRATEGY, strategy)
        if edges:
            set_note(op, EDGES, [sched.EdgeAttr(edge) for edge in edges])
        self._take_results(op, list(firsts))

    @contextmanager
    def loop_while(self, flag: Variable) -> Iterator[None]:
        """Repeat while an index variable, which the body assigns, is not zero."""
        with self._carrying(body := Block()) as firsts:
            yield
        body.add_op(scf.YieldOp(*(variable.value for variable in firsts)))
        with self._scopes.inside(Block(arg_types=body.arg_types), hoisting=True) as test:
            more = self.index(test.args[list(firsts).index(flag)]) > 0
            self.add(scf.ConditionOp(self.ssa(more), *test.args))
        op = scf.WhileOp(list(firsts.values()), body.arg_types, Region(test), Region(body))
        self._take_results(op, list(firsts))

    def branch(
        self,
        condition: Index,
        then: Callable[[], None],
        otherwise: Callable[[], None] | None = None,
    ) -> None:
        """Add an `scf.if`. For a constant condition, only the side that runs is built."""
        ways = then, otherwise or (lambda: None)
        if isinstance(condition, int):
            return ways[not condition]()
        truth = self.ssa(
            condition if self.ssa(condition).type == i1 else compare("ne", condition, 0)
        )
        before = {variable: variable.value for variable in self._variables}
        outcomes = []
        for way in ways:
            with self._scopes.inside(Block(), hoisting=True) as block:
                way()
            outcomes.append((block, {variable: variable.value for variable in before}))
            self._variables = list(before)
            for variable, value in before.items():
                variable.value = value
        changed = [v for v in before if any(after[v] is not before[v] for _, after in outcomes)]
        for block, after in outcomes:
            block.add_op(scf.YieldOp(*(after[variable] for variable in changed)))
        first, second = (Region(block) for block, _ in outcomes)
        types = [variable.value.type for variable in changed]
        op = scf.IfOp(truth, types, first, second if changed or otherwise else None)
        self._take_results(op, changed)
