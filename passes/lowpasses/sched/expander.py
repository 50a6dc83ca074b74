"""The software-pipeline expander: writes prologue, steady loop and epilogue, deciding nothing.

Pass p of the pipeline runs each op for iteration p - stage. With S stages and n iterations:

    if n >= S - 1:
        passes 0 .. S - 2           the prologue: later stages have nothing to do yet
        for p in S - 1 .. n - 1     the steady loop: every stage runs
        passes n .. n + S - 2       the epilogue: earlier stages have nothing left
    else:
        the loop as it was written

Each part asks for "this value, of that iteration". A value that an earlier pass made becomes an
argument of the steady loop. Pure ops, counters and cursors are simply computed again.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import ClassVar, NamedTuple

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import UnitAttr
from xdsl.ir import Attribute, Block, BlockArgument, Operation, Region, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter
from xdsl.traits import IsolatedFromAbove

from lowdialect.algorithms.integers import Index, ceil_div, maximum
from lowdialect.sched import AdvanceOp, CursorType
from lowdialect.sched.annotations import AS_WRITTEN, ORDER, STAGE, START
from lowdialect.sched.control import constant_of
from lowdialect.sched.indices import INDEX
from lowpasses.builder.arith import ArithCode
from lowpasses.builder.integers import is_static
from lowpasses.builder.scopes import Scopes
from lowpasses.sched.loops import Loop

_LONG_AGO = -(1 << 30)


class Staged(NamedTuple):
    """An op with its pipeline stage."""

    op: Operation
    stage: int


def expand(loop: Loop, staged: Sequence[Staged]) -> None:
    """Replace `loop` by its pipeline. `staged` is in the order of the steady loop."""
    outside = Block()
    results = _Expansion(loop, staged, outside).build()
    Rewriter.inline_block(outside, InsertPoint.before(loop.op))
    for old, new in zip(loop.op.results, results, strict=True):
        new.name_hint = new.name_hint or old.name_hint
    Rewriter.replace_op(loop.op, [], results)


class _Code(ArithCode):
    """Index arithmetic that reuses the constants before the loop, to keep the text short."""

    def __init__(self, scopes: Scopes, loop: Operation, type: Attribute) -> None:
        super().__init__(scopes, type)
        self._at_hand: dict[int | None, SSAValue] = {}
        op: Operation | None = loop
        while op is not None and not op.has_trait(IsolatedFromAbove):
            if op.prev_op and op.prev_op.result_types == (type,):
                self._at_hand[constant_of(op.prev_op.results[0])] = op.prev_op.results[0]
            op = op.prev_op or op.parent_op()

    def constant(self, value: int) -> SSAValue:
        return self._at_hand.get(value) or super().constant(value)


class _Expansion:
    """What the prologue, steady loop and epilogue of one loop share."""

    def __init__(self, loop: Loop, staged: Sequence[Staged], outside: Block) -> None:
        self.loop = loop
        self.staged = staged
        self.stage_of = {op: stage for op, stage in staged}
        self.last = max(self.stage_of.values())
        self.scopes = Scopes(outside, loop.op.location)
        self.code = _Code(self.scopes, loop.op, loop.op.lb.type)
        self.amounts = _Code(self.scopes, loop.op, INDEX)
        self.lower, upper, self.step = map(self.code.wrap, loop.op.operands[:3])
        span = upper - self.lower
        self.trips = span if is_static(self.step, 1) else ceil_div(maximum(span, 0), self.step)
        self.counter, *self.carried = loop.body.args

    def build(self) -> Sequence[SSAValue]:
        is_long = self.trips >= self.last if self.last else True
        if isinstance(is_long, int):
            return self._pipeline() if is_long else self._as_written()
        condition = self.code.ssa(is_long)
        regions = []
        for branch in (self._pipeline, self._as_written):
            with self.scopes.inside(Block(), hoisting=True) as block:
                self.scopes.add(scf.YieldOp(*branch()))
            regions.append(Region(block))
        op = scf.IfOp(condition, self.loop.op.result_types, regions[0], regions[1])
        return self.scopes.add(op).results

    def _as_written(self) -> Sequence[SSAValue]:
        if self.last == 1:
            return self.loop.op.iter_args  # Fewer than one iteration is none.
        copy = self.loop.op.clone()
        copy.attributes = {k: v for k, v in copy.attributes.items() if not k.startswith("sched.")}
        copy.attributes[AS_WRITTEN] = UnitAttr()
        for op in copy.body.ops:
            for mark in _Part.DROPPED:
                op.attributes.pop(mark, None)
        return self.scopes.add(copy).results

    def _pipeline(self) -> Sequence[SSAValue]:
        prologue = _Prologue(self)
        for now in range(self.last):
            prologue.run(now, range(now + 1))
        steady = _Steady(self)
        with self.scopes.inside(steady.block, hoisting=True):
            steady.run(0, range(self.last + 1))
        epilogue = _Epilogue(self, steady)
        with self.scopes.inside(epilogue.block, hoisting=True):
            for now in range(1, self.last + 1):
                epilogue.run(now, range(now, self.last + 1))
            self.scopes.add(holder := scf.YieldOp(*(epilogue.get(v, 1) for v in self.carried)))
        op = steady.close(prologue)
        for stand_in, index in epilogue.stand_ins:
            stand_in.replace_all_uses_with(op.results[index])
            epilogue.block.erase_arg(stand_in)
        results = holder.operands[:]
        Rewriter.erase_op(holder)
        Rewriter.inline_block(epilogue.block, InsertPoint.at_end(self.scopes.block))
        return results

    def made_in(self, value: SSAValue, iteration: int) -> int:
        """The pass in which the last scheduled op that this value needs runs."""
        found = self.loop.producers_of([value]).items()
        return max((iteration - back + self.stage_of[op] for op, back in found), default=_LONG_AGO)

    def cursor_step(self, value: SSAValue) -> int | None:
        return self.loop.step_of(value) if isinstance(value.type, CursorType) else None

    def advance(self, cursor: SSAValue, distance: int) -> SSAValue:
        if not distance:
            return cursor
        operands = cursor, self.amounts.constant(distance)
        value = self.scopes.pure(operands, operands, lambda: AdvanceOp(*operands))
        value.name_hint = "ahead"
        return value


class _Part:
    """One of the three parts. Iterations count from `origin`, the iteration of its pass 0."""

    DROPPED: ClassVar[Sequence[str]] = (STAGE, ORDER, START)
    """The marks that say nothing about a copy in this part."""

    def __init__(self, whole: _Expansion, origin: Index) -> None:
        self.whole = whole
        self._origin = origin
        self._made: dict[tuple[SSAValue, int], SSAValue] = {}

    def run(self, now: int, stages: range) -> None:
        for op, stage in self.whole.staged:
            if stage in stages:
                self._copy(op, now - stage)

    def _copy(self, op: Operation, iteration: int) -> None:
        used = (v for inner in op.walk() for v in inner.operands if not op.is_ancestor(v.owner))
        operands = {value: self.get(value, iteration) for value in used}
        if op not in self.whole.stage_of and (folded := _folded(op, operands)) is not None:
            self._made[op.results[0], iteration] = self.whole.amounts.constant(folded)
            return
        copy = op.clone(operands)
        for mark in self.DROPPED:
            copy.attributes.pop(mark, None)
        self.whole.scopes.add(copy).location = op.location
        for old, new in zip(op.results, copy.results, strict=True):
            self._made[old, iteration] = new

    def get(self, value: SSAValue, iteration: int) -> SSAValue:
        whole = self.whole
        owner = value.owner
        key = (value, iteration)
        if key in self._made:
            return self._made[key]
        if value is whole.counter:
            return whole.code.ssa((self._origin + iteration) * whole.step + whole.lower)
        if whole.loop.is_carried(value):
            if (step := whole.cursor_step(value)) is not None:
                cursor, known_at = self._cursor(value)
                return whole.advance(cursor, (iteration - known_at) * step)
            return self._carried(value, iteration)
        if not isinstance(owner, Operation) or owner.parent is not whole.loop.body:
            return value
        if owner in whole.stage_of:
            return self._earlier(value, iteration)
        self._copy(owner, iteration)
        return self._made[key]

    def _cursor(self, value: SSAValue) -> tuple[SSAValue, int]:
        """A cursor at hand, and the iteration that it belongs to."""
        raise NotImplementedError

    def _carried(self, value: SSAValue, iteration: int) -> SSAValue:
        return self.get(self.whole.loop.next_value(value), iteration - 1)

    def _earlier(self, value: SSAValue, iteration: int) -> SSAValue:
        """A value that was made before this part began."""
        raise NotImplementedError


def _folded(op: Operation, operands: Mapping[SSAValue, SSAValue]) -> int | None:
    """The prologue's counters are constants, and so are most of its indices."""
    if not isinstance(op, arith.AddiOp | arith.MuliOp) or op.result.type != INDEX:
        return None
    lhs, rhs = (constant_of(operands[value]) for value in op.operands)
    if lhs is None or rhs is None or max(abs(lhs), abs(rhs)) >= 1 << 15:
        return None
    return op.py_operation(lhs, rhs)


class _Prologue(_Part):
    """The passes that fill the pipeline."""

    def __init__(self, whole: _Expansion) -> None:
        super().__init__(whole, 0)
        for value, first in zip(whole.carried, whole.loop.op.iter_args, strict=True):
            self._made[value, 0] = first

    def _cursor(self, value: SSAValue) -> tuple[SSAValue, int]:
        return self._made[value, 0], 0


class _Steady(_Part):
    """The steady loop, in which every stage runs."""

    DROPPED: ClassVar[Sequence[str]] = (ORDER,)

    def __init__(self, whole: _Expansion) -> None:
        self.block = Block(arg_types=[whole.counter.type])
        self.block.args[0].name_hint = whole.counter.name_hint
        super().__init__(whole, whole.code.wrap(self.block.args[0]))
        self._arguments: dict[tuple[SSAValue, int], BlockArgument] = {}

    def _cursor(self, value: SSAValue) -> tuple[SSAValue, int]:
        return self.argument(value, -self.whole.last), -self.whole.last

    def _carried(self, value: SSAValue, iteration: int) -> SSAValue:
        if iteration > 0 or self.whole.made_in(value, iteration) >= 0:
            return super()._carried(value, iteration)
        return self.argument(value, iteration)

    def _earlier(self, value: SSAValue, iteration: int) -> SSAValue:
        return self.argument(value, iteration)

    def argument(self, value: SSAValue, iteration: int) -> BlockArgument:
        if (value, iteration) not in self._arguments:
            argument = self.block.insert_arg(value.type, len(self.block.args))
            argument.name_hint = value.name_hint
            self._arguments[value, iteration] = argument
        return self._arguments[value, iteration]

    def close(self, prologue: _Prologue) -> scf.ForOp:
        whole = self.whole
        following = list[SSAValue]()
        with whole.scopes.inside(self.block, hoisting=True):
            # Handing one argument on can call for another, which then joins the list.
            while len(following) < len(self._arguments):
                value, iteration = list(self._arguments)[len(following)]
                following.append(self.get(value, iteration + 1))
            whole.scopes.add(scf.YieldOp(*following))
        firsts = [prologue.get(value, whole.last + at) for value, at in self._arguments]
        lower, upper, step = map(whole.code.ssa, (whole.last, whole.trips, 1))
        op = scf.ForOp(lower, upper, step, firsts, self.block)
        op.attributes = dict(whole.loop.op.attributes)
        for result, argument in zip(op.results, self.block.args[1:], strict=True):
            result.name_hint = argument.name_hint
        return whole.scopes.add(op)


class _Epilogue(_Part):
    """The passes that drain the pipeline.

    Pass 0 is the steady loop's last. Its results stand in until that loop is complete.
    """

    def __init__(self, whole: _Expansion, steady: _Steady) -> None:
        super().__init__(whole, whole.trips - 1)
        self._steady = steady
        self.block = Block()
        self.stand_ins: list[tuple[BlockArgument, int]] = []

    def _cursor(self, value: SSAValue) -> tuple[SSAValue, int]:
        return self._earlier(value, 1 - self.whole.last), 1 - self.whole.last

    def _carried(self, value: SSAValue, iteration: int) -> SSAValue:
        if self.whole.made_in(value, iteration) > 0:
            return super()._carried(value, iteration)
        return self._earlier(value, iteration)

    def _earlier(self, value: SSAValue, iteration: int) -> SSAValue:
        if (value, iteration) not in self._made:
            stand_in = self._made[value, iteration] = self.block.insert_arg(value.type, 0)
            self.stand_ins.append((stand_in, self._steady.argument(value, iteration - 1).index - 1))
        return self._made[value, iteration]
