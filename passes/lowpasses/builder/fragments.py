"""Writing a kernel's work on fragments: maps as Python expressions, reductions and masks."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal

from xdsl.dialects import arith, math
from xdsl.dialects.builtin import FloatAttr, f32
from xdsl.ir import Operation, SSAValue

from lowdialect import sched
from lowdialect.algorithms.integers import Index
from lowdialect.sched.attributes import Fragment
from lowdialect.sched.fragment_steps import (
    BroadcastOp,
    ConvertOp,
    Masking,
    MaskOp,
    ReduceOp,
    Reducing,
    fragment_of,
)
from lowpasses.builder.arith import QUICK_DIVISION
from lowpasses.builder.kernel import KernelBuilder


@dataclass(frozen=True, eq=False)
class Element:
    """One f32 element inside a map. Its operators add ops to the map's region."""

    ops: list[Operation]
    value: SSAValue

    def apply(self, kind: Callable[..., Operation], *others: Element | float) -> Element:
        """Any `arith` or `math` op, with this element as its first operand."""
        operands = [each if isinstance(each, Element) else self.constant(each) for each in others]
        return self._add(kind(self.value, *(operand.value for operand in operands)))

    def constant(self, value: float) -> Element:
        return self._add(arith.ConstantOp(FloatAttr(value, f32)))

    def _add(self, op: Operation) -> Element:
        self.ops.append(op)
        return Element(self.ops, op.results[0])

    def __add__(self, other: Element | float) -> Element:
        return self.apply(arith.AddfOp, other)

    def __sub__(self, other: Element | float) -> Element:
        return self.apply(arith.SubfOp, other)

    def __mul__(self, other: Element | float) -> Element:
        return self.apply(arith.MulfOp, other)

    def __eq__(self, other: object) -> bool:
        raise TypeError("an element is known only at run time; compare with apply and arith.cmpf")

    def __bool__(self) -> bool:
        raise TypeError("an element is known only at run time; choose with apply and arith.select")

    __hash__ = object.__hash__

    def fma(self, factor: Element | float, addend: Element | float) -> Element:
        return self.apply(math.FmaOp, factor, addend)

    def maximum(self, other: Element | float) -> Element:
        return self.apply(arith.MaxnumfOp, other)

    def minimum(self, other: Element | float) -> Element:
        return self.apply(arith.MinnumfOp, other)

    def exp2(self) -> Element:
        return self.apply(math.Exp2Op)

    def reciprocal(self) -> Element:
        """An approximate reciprocal, accurate to about 1 ulp."""
        return self._add(arith.DivfOp(self.constant(1.0).value, self.value, QUICK_DIVISION))


class FragmentBuilder(KernelBuilder):
    """A `KernelBuilder` with elementwise maps, reductions, masks and conversions of fragments.

    Each method adds one op, under a name that edges, errors and timelines use.
    """

    def apply(self, name: str, function: Callable[..., Element], *tiles: SSAValue) -> SSAValue:
        """`function` of each element. A `row` fragment is broadcast to the shape of the others."""

        def region(*arguments: SSAValue) -> list[Operation]:
            ops: list[Operation] = []
            result = function(*(Element(ops, argument) for argument in arguments))
            if not ops or result.value.owner is not ops[-1]:
                result.apply(arith.MulfOp, 1.0)  # A region yields the result of its last op.
            return ops

        widest = max(map(fragment_of, tiles), key=lambda fragment: fragment.use != "row")
        return self.map(name, region, *(self.broadcast(tile, widest) for tile in tiles))

    def broadcast(self, tile: SSAValue, shape: Fragment) -> SSAValue:
        if fragment_of(tile) == shape:
            return tile
        return self.step(BroadcastOp, "spread", tile, gives=[shape])[0]

    def column(self, rows: int, value: float = 0.0, *, shares: bool = False) -> SSAValue:
        """A `row` or `shares` fragment that holds `value` throughout."""
        shape = Fragment(rows, 1, "f32", "shares" if shares else "row")
        (zero,) = self.step(sched.ZeroOp, "zero", gives=[shape])
        return self.apply("fill", lambda x: x.constant(value), zero) if value else zero

    def reduce(
        self, name: str, kind: Literal["add", "max", "min"], tile: SSAValue, *, shares: bool = False
    ) -> SSAValue:
        shape = Fragment(fragment_of(tile).rows, 1, "f32", "shares" if shares else "row")
        return self.step(ReduceOp, name, tile, gives=[shape], record=Reducing(kind))[0]

    def mask(self, name: str, tile: SSAValue, count: Index, **masking: Any) -> SSAValue:
        """Keep `count` columns. `masking` may have `fill` and `causal`."""
        return self.step(MaskOp, name, tile, count, gives=[tile.type], record=Masking(**masking))[0]

    def convert(self, name: str, tile: SSAValue, dtype: str) -> SSAValue:
        shape = replace(fragment_of(tile), dtype=dtype, use="lhs", layout=None)
        return self.step(ConvertOp, name, tile, gives=[shape])[0]

    def columns(self, tile: SSAValue, first: int, count: int) -> SSAValue:
        """A view of some columns of an accumulator or an `lhs`."""
        if (shape := replace(fragment_of(tile), cols=count)) == fragment_of(tile):
            return tile
        return self.step(sched.SliceFragmentOp, "piece", tile, 0, first, gives=[shape])[0]
