"""What is known of a tile program's indices before it runs: their bounds and divisors."""

from __future__ import annotations

from collections.abc import Mapping
from math import gcd, inf
from typing import NamedTuple

from xdsl.dialects import arith, scf
from xdsl.ir import BlockArgument, SSAValue

from lowdialect.sched.control import constant_of
from lowdialect.tile.control import DimOp, NumberOp, RangeOp, StartOp, StepSizeOp, StopOp
from lowdialect.tile.memory import AccessOp
from lowdialect.tile.types import Axis, SpanType, span_of
from lowpasses.tile.program import TileProgram


class Bounds(NamedTuple):
    least: float
    most: float


_ANY = Bounds(-inf, inf)
LEAST_STEP = 16
"""Divides every step that the planner gives an axis of a matrix instruction."""


class Indices:
    def __init__(self, program: TileProgram, sizes: Mapping[str, int] | None = None) -> None:
        """`sizes` has the step of each span. Left out, only what holds for any product is used."""
        self.program = program
        self.sizes = sizes or self._least_sizes()

    def _least_sizes(self) -> dict[str, int]:
        grid = self.program.grid
        pages = self.program.page_sizes
        free = (span.axis for span in grid.spans if span.size is None)
        return grid.sizes([gcd(LEAST_STEP, pages.get(axis, 0)) for axis in free])

    def piece(self, op: AccessOp) -> int:
        """For a load from pages: its tile has runs of so many lines, each within one page."""
        assert op.paged_axis is not None
        span = op.subscripts[op.paged_axis]
        step = self.step(span_of(span).axis)
        return gcd(op.array_shape[op.paged_axis], step, self.divisor(span))

    def step(self, axis: Axis) -> int:
        return axis if isinstance(axis, int) else self.sizes[axis]

    def letter(self, value: SSAValue) -> str | None:
        """That of the array axes whose size `value` is."""
        return self.program.dims.get(value)

    def static(self, value: SSAValue | None) -> int | None:
        """None as a value stands for the start of the grid."""
        if value is None:
            return 0
        if (letter := self.letter(value)) is not None:
            return self.program.static_sizes.get(letter)
        return constant_of(value)

    def length(self, axis: str) -> int | None:
        """How many indices the loop of an axis covers, if that is static."""
        start, stop = map(self.static, self.program.spans[axis][2:])
        return None if start is None or stop is None else max(stop - start, 0)

    def bounds(self, value: SSAValue) -> Bounds:
        if (known := self.static(value)) is not None:
            return Bounds(known, known)
        match owner := value.owner:
            case DimOp():
                return Bounds(0, inf)
            case StartOp() | StopOp() if not self.may_start_before_zero(owner.span):
                return Bounds(0, inf)
            case NumberOp():
                return Bounds(0, self._last_number(owner.span))
            case StepSizeOp():
                return Bounds(0, inf)
            case arith.MinSIOp() | arith.MaxSIOp():
                choose = min if isinstance(owner, arith.MinSIOp) else max
                return Bounds(*map(choose, *map(self.bounds, owner.operands)))
            case arith.AddiOp():
                return Bounds(*map(sum, zip(*map(self.bounds, owner.operands), strict=True)))
            case arith.FloorDivSIOp() | arith.MuliOp() if (by := self.static(owner.rhs) or 0) > 0:
                is_product = isinstance(owner, arith.MuliOp)
                ends = self.bounds(owner.lhs)
                return Bounds(*(n * by if is_product or abs(n) == inf else n // by for n in ends))
        loop = value.block.parent_op() if isinstance(value, BlockArgument) else None
        if isinstance(loop, scf.ForOp) and value is loop.body.block.args[0]:
            return Bounds(self.bounds(loop.lb).least, self.bounds(loop.ub).most - 1)
        extent = self._grid_extent(value)
        return _ANY if extent is None else Bounds(0, self.bounds(extent).most - 1)

    def _last_number(self, span: SSAValue) -> float:
        """Only a loop's is known: a cluster's blocks may lie past the end of the grid."""
        axis, size = span_of(span)
        if not (isinstance(axis, str) and size) or self.program.spans[axis].start is None:
            return inf
        length = self.length(axis)
        return inf if length is None else max(length - 1, 0) // size

    def _grid_extent(self, value: SSAValue) -> SSAValue | None:
        grid = self.program.grid
        is_own = isinstance(value, BlockArgument) and value.block is grid.body.block
        return grid.extents[value.index] if is_own else None  # type: ignore[attr-defined]

    def is_inside(self, index: SSAValue, array: SSAValue, axis: int) -> bool:
        """Whether an index is surely one that this axis of the array has."""
        letter = self.program.letter(array, axis)
        if (extent := self._grid_extent(index)) is not None and self.letter(extent) == letter:
            return True
        least, most = self.bounds(index)
        return least >= 0 and most < self.program.static_sizes.get(letter, 0)

    def ends_with(self, span: SSAValue, array: SSAValue, axis: int) -> bool:
        """Whether all that lies past the last span of its loop is outside the array too."""
        letter = self.program.letter(array, axis)
        size = self.program.static_sizes.get(letter, inf)
        name = span_of(span).axis
        if isinstance(span.owner, RangeOp):
            return isinstance(name, int) and self.bounds(span.owner.start).least + name >= size
        return self._reaches(self.program.spans[str(name)].stop, letter)

    def _reaches(self, stop: SSAValue, letter: str) -> bool:
        size = self.program.static_sizes.get(letter, inf)
        return self.letter(stop) == letter or self.bounds(stop).least >= size

    def stays_inside(self, span: SSAValue, array: SSAValue, axis: int) -> bool:
        """Whether all indices of a span are surely ones that this axis of the array has."""
        letter = self.program.letter(array, axis)
        size = self.program.static_sizes.get(letter, -1)
        name = span_of(span).axis
        if self.may_start_before_zero(span):
            return False
        if isinstance(span.owner, RangeOp):
            return self.bounds(span.owner.start).most + self.step(name) <= size
        stop = self.program.spans[str(name)].stop
        return self.letter(stop) == letter or self.bounds(stop).most <= size

    def is_even(self, axis: Axis) -> bool:
        """Whether no span of this axis is cut short."""
        if isinstance(axis, int):
            return True
        _, _, start, stop = self.program.spans[axis]
        length = self.length(axis)
        divisor = gcd(self.divisor(start), self.divisor(stop)) if length is None else length
        return divisor % self.step(axis) == 0

    def may_start_before_zero(self, subscript: SSAValue) -> bool:
        if not isinstance(subscript.type, SpanType):
            return self.bounds(subscript).least < 0
        if isinstance(subscript.owner, RangeOp):
            return self.bounds(subscript.owner.start).least < 0
        start = self.program.spans[str(span_of(subscript).axis)].start
        return start is not None and self.bounds(start).least < 0

    def divisor(self, value: SSAValue | None) -> int:
        """A number that divides an index, or the start of a span. It is 0 for the number 0."""
        if (known := self.static(value)) is not None:
            return abs(known)
        assert value is not None
        match owner := value.owner:
            case RangeOp() | StartOp():
                return self.divisor(owner.operands[0])
            case StepSizeOp():
                return self.step(span_of(owner.span).axis)
            case StopOp():
                return gcd(self.divisor(owner.span), self.length_divisor(span_of(owner.span).axis))
            case arith.MuliOp():
                return self.divisor(owner.lhs) * self.divisor(owner.rhs)
            case arith.AddiOp() | arith.SubiOp() | arith.MinSIOp() | arith.MaxSIOp():
                return gcd(*map(self.divisor, owner.operands))
        if isinstance(value.type, SpanType):
            axis = str(span_of(value).axis)
            return gcd(self.divisor(self.program.spans[axis].start), self.step(axis))
        loop = value.block.parent_op() if isinstance(value, BlockArgument) else None
        if isinstance(loop, scf.ForOp) and value is loop.body.block.args[0]:
            return gcd(self.divisor(loop.lb), self.divisor(loop.step))
        return 1

    def length_divisor(self, axis: Axis) -> int:
        """A number that divides the length of each span of an axis."""
        if isinstance(axis, int):
            return axis
        _, _, start, stop = self.program.spans[axis]
        return gcd(self.step(axis), self.divisor(start), self.divisor(stop))
