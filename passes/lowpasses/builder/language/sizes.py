"""The sizes of a kernel's arrays: those that it is specialised on, and those that are equal."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Sequence
from itertools import count
from typing import NamedTuple

from xdsl.dialects import arith
from xdsl.dialects.builtin import DYNAMIC_INDEX, IntegerAttr, MemRefType
from xdsl.ir import Attribute, Block, BlockArgument, Operation, SSAValue
from xdsl.utils.hints import isa

from lowdialect.algorithms.integers import wrap_i32
from lowdialect.errors import Error
from lowdialect.tile.control import DimOp, GridOp, SpanLoopOp
from lowdialect.tile.memory import AccessOp
from lowdialect.tile.types import SpanType, span_of

Shapes = Sequence[Sequence[int]]
"""A shape for each argument of a call. That of a number is empty."""

_MEANINGS: dict[str, Callable[..., int]] = {
    "arith.addi": operator.add,
    "arith.subi": operator.sub,
    "arith.muli": operator.mul,
    "arith.floordivsi": operator.floordiv,
    "arith.andi": operator.and_,
    "arith.ori": operator.or_,
    "arith.xori": operator.xor,
    "arith.shli": operator.lshift,
    "arith.shrsi": operator.rshift,
    "arith.minsi": min,
    "arith.maxsi": max,
    "arith.select": lambda truth, if_true, if_false: if_true if truth else if_false,
}


class ArrayAxis(NamedTuple):
    argument: int
    axis: int

    @staticmethod
    def of(value: SSAValue) -> ArrayAxis | None:
        """The axis whose size `value` is."""
        if isinstance(op := value.owner, DimOp) and isinstance(op.array, BlockArgument):
            return ArrayAxis(op.array.index, op.axis)
        return None


def evaluate(value: SSAValue, leaf: Callable[[SSAValue], int | None]) -> int | None:
    """An index or a truth as a number, if `leaf` knows all that it is computed from."""
    known: dict[SSAValue, int] = {}
    pending = [value]  # An unrolled loop makes chains that are too long for recursion.
    while value not in known:
        op = pending[-1].owner
        if not isinstance(op, Operation) or op.dialect_name() != "arith":
            result = leaf(pending[-1])
        elif unknown := [operand for operand in op.operands if operand not in known]:
            pending.append(unknown[0])
            continue
        else:
            result = _apply(op, [known[operand] for operand in op.operands])
        if result is None:
            return None
        known[pending.pop()] = result
    return known[value]


def _apply(op: Operation, operands: Sequence[int]) -> int | None:
    if isinstance(op, arith.ConstantOp) and isinstance(op.value, IntegerAttr):
        return op.value.value.data if str(op.result.type) != "i1" else op.value.value.data & 1
    if isinstance(op, arith.CmpiOp):
        relation = arith.CMPI_COMPARISON_OPERATIONS[op.predicate.value.data][-2:]
        return int(getattr(operator, relation)(*operands))
    try:
        return wrap_i32(_MEANINGS[op.name](*operands))
    except (ZeroDivisionError, ValueError):
        return None


def span_loops(body: Block) -> Iterator[tuple[SSAValue, SSAValue | None, SSAValue]]:
    """The span or grid index of each loop, with its start and stop. The grid states no start."""
    for op in body.walk():
        if isinstance(op, GridOp):
            for argument, extent in zip(op.body.block.args, op.extents, strict=True):
                yield argument, None, extent
        elif isinstance(op, SpanLoopOp):
            yield op.body.block.args[0], op.start, op.stop


def axes_under(subscript: SSAValue) -> Iterator[ArrayAxis]:
    """The axes of arrays that have this subscript."""
    for use in subscript.uses:
        if isinstance(op := use.operation, AccessOp) and isinstance(op.array, BlockArgument):
            yield ArrayAxis(op.array.index, use.index - len(op.operands) + len(op.subscripts))


class Sizes:
    """What a trace learns about the sizes of the arguments."""

    def __init__(self, body: Block, shapes: Shapes | None) -> None:
        self._body = body
        self._shapes = shapes
        stated = {
            ArrayAxis(argument.index, axis): size
            for argument in body.args
            if isa(argument.type, MemRefType)
            for axis, size in enumerate(argument.type.get_shape())
        }
        self._static = {axis: size for axis, size in stated.items() if size != DYNAMIC_INDEX}
        self._groups = {axis: [axis] for axis in stated}
        """For each axis, all that have its size."""

    def _spell(self, axis: ArrayAxis) -> str:
        return f"{self._body.args[axis.argument].name_hint}.shape[{axis.axis}]"

    def _size(self, axis: ArrayAxis) -> int | None:
        if self._shapes is not None:
            return self._shapes[axis.argument][axis.axis]
        return self._static_size(axis)

    def _static_size(self, axis: ArrayAxis) -> int | None:
        return next((self._static[x] for x in self._groups[axis] if x in self._static), None)

    def specialise(self, axis: ArrayAxis) -> int:
        if (size := self._size(axis)) is None:
            raise Error(f"{self._spell(axis)} must be a constant here, but its type leaves it open")
        self._static[axis] = size
        return size

    def constant(self, value: SSAValue) -> int | None:
        """An index that follows from sizes alone. The kernel is specialised on those."""

        def leaf(source: SSAValue) -> int | None:
            return None if (axis := ArrayAxis.of(source)) is None else self.specialise(axis)

        return evaluate(value, leaf)

    def equate(self, first: ArrayAxis, second: ArrayAxis) -> bool:
        """Have each launch check that two sizes are equal; unless they are known to differ."""
        if len({self._size(first), self._size(second)} - {None}) > 1:
            return False
        if first not in self._groups[second]:
            group = self._groups[first] + self._groups[second]
            self._groups |= dict.fromkeys(group, group)
        return True

    def equate_along_loops(self) -> None:
        """Tie an axis to the size that its loop stops at, where they are known to be equal.

        A load then needs no mask at the loop's end, since the array ends there too.
        """
        for subscript, _, stop in span_loops(self._body):
            if (end := ArrayAxis.of(stop)) is not None and (size := self._size(end)) is not None:
                for axis in axes_under(subscript):
                    if self._size(axis) == size:
                        self.equate(end, axis)

    def specialised(self, argument: BlockArgument) -> Attribute:
        """The argument's type, with each size that has become a constant."""
        if not isa(given := argument.type, MemRefType):
            return given
        sizes = (self._static_size(ArrayAxis(argument.index, n)) for n in range(len(given.shape)))
        shape = [DYNAMIC_INDEX if size is None else size for size in sizes]
        return MemRefType(given.element_type, shape, given.layout, given.memory_space)

    def letters(self) -> list[str]:
        """The function's `tile.axes`. An axis takes the letter of a span that walks it."""
        chosen: dict[ArrayAxis, str] = {}

        def name(axis: ArrayAxis, letter: str) -> None:
            if axis not in chosen and letter.isalpha() and letter not in chosen.values():
                chosen.update(dict.fromkeys(self._groups[axis], letter))

        for subscript, _, stop in span_loops(self._body):
            is_span = isinstance(subscript.type, SpanType)
            word = str(span_of(subscript).axis if is_span else subscript.name_hint)
            for axis in filter(None, [ArrayAxis.of(stop), *sorted(axes_under(subscript))]):
                name(axis, word[0].lower())
        spare = map(chr, count(ord("a")))
        for axis in self._groups:
            while axis not in chosen:
                name(axis, next(spare))
        return [
            "".join(chosen[axis] for axis in self._groups if axis.argument == argument.index)
            for argument in self._body.args
        ]
