"""A tile program's indices, conditions and spans, as one role computes them.

Each is computed where it is first used, and the builder hoists it from there. So a role computes
only those that it needs.
"""

import operator
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import IntegerAttr, i1
from xdsl.ir import Operation, SSAValue

from lowdialect.algorithms.integers import (
    Index,
    ceil_div,
    equal,
    is_power_of_two,
    maximum,
    minimum,
    select,
)
from lowdialect.diagnostics import OpError
from lowdialect.tile.control import (
    DimOp,
    NumberOp,
    RangeOp,
    SpanLoopOp,
    StartOp,
    StepSizeOp,
    StopOp,
)
from lowdialect.tile.memory import TileLoadOp
from lowdialect.tile.types import Axis, span_of
from lowpasses.builder.integers import RELATIONS, compare
from lowpasses.builder.kernel import KernelBuilder
from lowpasses.tile.indices import Indices

_BINARY: dict[str, Callable[[Index, Index], Index]] = {
    "arith.addi": operator.add,
    "arith.subi": operator.sub,
    "arith.muli": operator.mul,
    "arith.minsi": minimum,
    "arith.maxsi": maximum,
    "arith.andi": operator.and_,
    "arith.ori": operator.or_,
    "arith.xori": operator.xor,
    "arith.shli": operator.lshift,
    "arith.divui": operator.floordiv,
    "arith.remui": operator.mod,
    "arith.shrui": operator.rshift,
}
_SIGNED: dict[str, Callable[[Index, Index], Index]] = {
    "arith.floordivsi": operator.floordiv,
    "arith.ceildivsi": lambda a, b: 0 - (0 - a) // b,
    "arith.divsi": lambda a, b: _toward_zero(a, b),
    "arith.remsi": lambda a, b: a - _toward_zero(a, b) * b,
    "arith.shrsi": operator.rshift,
}


def _toward_zero(a: Index, b: Index) -> Index:
    quotient = maximum(a, 0 - a) // maximum(b, 0 - b)
    return select((a ^ b) < 0, 0 - quotient, quotient)


def as_number(value: SSAValue, index: Index) -> Index:
    """A condition as 0 or 1, which loops can carry and maps can take."""
    return select(index, 1, 0) if value.type == i1 else index


class SpanPosition(NamedTuple):
    """Where a loop over spans stands."""

    start: Index
    stop: Index
    """That of the loop."""
    number: Index
    width: Index = 0
    """Of a balanced span, whose `stop` is its own."""


class Scalars:
    def __init__(self, b: KernelBuilder, indices: Indices) -> None:
        self.b = b
        self.indices = indices
        self.program = indices.program
        self.arguments = dict[SSAValue, SSAValue](
            zip(self.program.body.args, b.arguments, strict=True)
        )
        self.positions: dict[str, SpanPosition] = {}
        self._known: dict[SSAValue, Index] = {}

    def bind(self, value: SSAValue, number: Index) -> None:
        self._known[value] = number > 0 if value.type == i1 else number

    def __getitem__(self, value: SSAValue) -> Index:
        if value not in self._known:
            if isinstance(value.owner, Operation):
                self._known[value] = self._compute(value.owner)
            else:
                self._known[value] = self.b.index(self.arguments[value])
        return self._known[value]

    def enter_trip(self, loop: SpanLoopOp | scf.ForOp, number: Index) -> None:
        if isinstance(loop, scf.ForOp):
            return self.bind(loop.body.block.args[0], self[loop.lb] + number * self[loop.step])
        start = self[loop.start] + number * self.indices.step(loop.span.axis)
        self.positions[str(loop.span.axis)] = SpanPosition(start, self[loop.stop], number)

    @contextmanager
    def in_trip(self, loop: SpanLoopOp | scf.ForOp, number: Index) -> Iterator[None]:
        """Inside, a loop's indices are those of another trip."""
        known = self._known
        positions = self.positions.copy()
        self._known = {value: n for value, n in known.items() if not loop.is_ancestor(value.owner)}
        self.enter_trip(loop, number)
        yield
        self._known = known
        self.positions = positions

    def start(self, span: SSAValue) -> Index:
        if isinstance(span.owner, RangeOp):
            return self[span.owner.start]
        return self.positions[str(span_of(span).axis)].start

    def remaining(self, axis: Axis) -> Index:
        """The indices from the start of a span to the end of its loop."""
        if isinstance(axis, int):
            return axis
        return self.positions[axis].stop - self.positions[axis].start

    def length(self, axis: Axis) -> Index:
        return minimum(self.remaining(axis), self.indices.step(axis))

    def count(self, length: SSAValue, step: int) -> Index:
        """The spans that cover an extent of the grid."""
        is_signed = self.indices.bounds(length).least < 0
        return ceil_div(maximum(self[length], 0) if is_signed else self[length], step)

    def trips(self, loop: SpanLoopOp | scf.ForOp) -> Index:
        if isinstance(loop, scf.ForOp):
            return ceil_div(maximum(self[loop.ub] - self[loop.lb], 0), self[loop.step])
        step = self.indices.step(loop.span.axis)
        if self.indices.static(loop.start) == 0:
            return self.b.named(f"tiles_{loop.span.axis}", self.count(loop.stop, step))
        return ceil_div(maximum(self[loop.stop] - self[loop.start], 0), step)

    def _compute(self, op: Operation) -> Index:
        match op:
            case arith.ConstantOp(value=IntegerAttr() as number):
                return bool(number.value.data) if number.type == i1 else number.value.data
            case DimOp():
                return self.size(op.array, op.axis)
            case StartOp():
                return self.start(op.span)
            case StopOp():
                return self.start(op.span) + self.length(span_of(op.span).axis)
            case StepSizeOp():
                return self.indices.step(span_of(op.span).axis)
            case NumberOp():
                return self.positions[str(span_of(op.span).axis)].number
            case TileLoadOp():
                return self.b.lookup(
                    self.arguments[op.array], [self[each] for each in op.subscripts]
                )
        return self._arithmetic(op)

    def size(self, array: SSAValue, axis: int) -> Index:
        """Axes of one size give one value, so the checker sees that their loops agree."""
        letter = self.program.letter(array, axis)
        arrays = zip(self.b.arguments, self.program.letters, strict=True)
        found = [(each, letters.index(letter)) for each, letters in arrays if letter in letters]
        static = (pair for pair in found if pair[0].type.get_shape()[pair[1]] >= 0)  # type: ignore[attr-defined]
        return self.b.size(*next(static, found[0]), letter)

    def floor_divmod(self, index: Index, divisor: int) -> tuple[Index, Index]:
        """Of an index that may be negative."""
        quotient = self.b.signed(index) // divisor
        quotient = quotient if isinstance(quotient, int) else self.b.index(self.b.ssa(quotient))
        if is_power_of_two(divisor):
            return quotient, index & divisor - 1
        return quotient, index - quotient * divisor

    def _arithmetic(self, op: Operation) -> Index:
        is_relation = isinstance(op, arith.CmpiOp) and op.predicate.value.data < len(RELATIONS)
        if not (is_relation or op.name in (*_BINARY, *_SIGNED, "arith.select")):
            raise OpError(op, f"outside tile.map, no target computes this {op.name}")
        operands = [self[each] for each in op.operands]
        numbers = list(map(as_number, op.operands, operands))
        if isinstance(op, arith.CmpiOp):
            return compare(RELATIONS[op.predicate.value.data], *numbers)
        if isinstance(op, arith.SelectOp):
            chosen = select(operands[0], *numbers[1:])
            return equal(chosen, 1) if op.result.type == i1 else chosen
        if op.name in _BINARY:
            return _BINARY[op.name](*operands)
        lower_bounds = (self.indices.bounds(each).least for each in op.operands)
        if op.name == "arith.floordivsi" and min(lower_bounds) >= 0:
            return operands[0] // operands[1]
        result = _SIGNED[op.name](*map(self.b.signed, operands))
        return result if isinstance(result, int) else self.b.index(self.b.ssa(result))
