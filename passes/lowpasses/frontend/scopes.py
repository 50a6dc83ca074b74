"""The tiles that expressions stand for at one place in a tile program."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from operator import add, mul, sub
from typing import Any

from xdsl.ir import SSAValue

from lowpasses.builder.language.arrays import Array
from lowpasses.builder.language.elements import Element, Elements
from lowpasses.builder.language.spans import Span
from lowpasses.builder.language.values import Axes, Value, as_tile, elementwise
from lowpasses.frontend.elements import held_type, is_free, lower, wrapped
from lowpasses.frontend.expressions import (
    Apply,
    Constant,
    Expr,
    Fold,
    IndexValue,
    Load,
    inputs_of,
    postorder,
)
from lowpasses.frontend.indices import AffineIndex, Dimension, Lookup, Part, Quotient
from lowpasses.frontend.nests import Store
from lowpasses.frontend.operands import IndexedBuffer, KernelOperands, signed_parts
from lowpasses.frontend.sizes import Size, Symbol, terms_of


class KernelArrays:
    """A kernel's operands as the language's arrays, and the sizes that they give."""

    def __init__(self, operands: KernelOperands, arrays: Sequence[Array]) -> None:
        self.operands = operands
        self.arrays = dict(zip(operands.arrays, arrays, strict=True))

    def extent(self, loop: Dimension) -> Any:
        for indexed, array in self.arrays.items():
            if loop in indexed.subscripts:
                return array.shape[indexed.subscripts.index(loop)]
        return self.size(loop.extent)

    def size(self, size: Size) -> Any:
        if isinstance(size, int):
            return size
        terms = (reduce(mul, map(self._symbol, each), factor) for each, factor in terms_of(size))
        return reduce(add, terms)

    def _symbol(self, symbol: Symbol) -> Any:
        sizes = {
            size: (array, axis)
            for indexed, array in self.arrays.items()
            for axis, size in enumerate(indexed.buffer.shape)
        }
        axes = (sizes[each] for each in signed_parts(symbol))
        return reduce(sub, (array.shape[axis] for array, axis in axes))


class TileScope:
    """`places` has a span or an index for each open loop. A tile's axes follow two of the spans.

    What varies only along the rows is a column, what varies only along the columns has one axis,
    and a constant stays a Python number.
    """

    def __init__(
        self,
        arrays: KernelArrays,
        places: Mapping[Dimension, Any],
        row: Dimension | None,
        column: Dimension | None,
    ) -> None:
        self._arrays = arrays
        self.places = places
        self._row = row
        self._column = column
        self.known: dict[Expr, Any] = {}
        self._emitted: dict[object, Any] = {}
        """By what each is made from, so that loops with one span share their tiles."""
        self._operands: dict[tuple[Dimension, Dimension], dict[object, Any]] = {}

    def inside(self, places: Mapping[Dimension, Any], column: Dimension | None = None) -> TileScope:
        inner = TileScope(
            self._arrays, {**self.places, **places}, self._row, column or self._column
        )
        inner.known = dict(self.known)
        return inner

    def rows_of(self, value: Expr) -> Axes:
        """The shape of a tile that has one of it for each row."""
        return (self.places[self._row].axis, 1) if self._row in value.loops and self._row else ()

    def missing_inputs(self, value: Expr) -> list[Expr]:
        return [] if value in self.known else inputs_of(value)

    def __getitem__(self, value: Expr) -> Any:
        for part in postorder([value], self.missing_inputs):
            self.compute(part)
        return self.known[value]

    def compute(self, part: Expr) -> None:
        """Its inputs must be known."""
        if part in self.known:
            return
        match part:
            case Constant():
                self.known[part] = bool(part.value) if part.dtype == "i1" else part.value
            case IndexValue():
                index = self.index(part.index)
                self.known[part] = index != 0 if part.dtype == "i1" else index
            case Load():
                self.known[part] = self._load(self._arrays.operands.loads[part])
            case Apply():
                self.known[part] = self._apply(part)

    def set_total(self, fold: Fold, total: Value) -> None:
        """Integers were combined as i32."""
        if fold.dtype in ("i1", "i8", "i16") and fold.how != "scan":
            total = _mapped([total], fold.dtype, lambda code, x: wrapped(code, x[0], fold.dtype))
        self.known[fold] = total

    def operand(self, factor: Expr, row: Dimension, column: Dimension) -> Value:
        """As a product takes it: a whole tile of its own type."""
        scope = TileScope(self._arrays, self.places, row, column)
        scope._emitted = self._operands.setdefault((row, column), {})
        indexed = self._arrays.operands.factors.get((factor, row, column))
        tile = scope[factor] if indexed is None else scope._load(indexed)
        return as_tile(tile, (self.places[row].axis, self.places[column].axis), factor.dtype)

    def _apply(self, part: Apply) -> Any:
        operands = [self.known[each] for each in part.operands]
        if is_free(part):
            return operands[0]
        key = part.name, part.dtype, *(x.ssa if isinstance(x, Value) else repr(x) for x in operands)
        if key not in self._emitted:
            self._emitted[key] = _mapped(operands, part.dtype, lambda code, x: lower(code, part, x))
        return self._emitted[key]

    def index(self, index: AffineIndex) -> Any:
        terms = [
            self._part(part) if factor == 1 else self._part(part) * self._arrays.size(factor)
            for part, factor in index.parts
        ]
        return reduce(
            add, terms + [self._arrays.size(index.offset)] * (index.offset != 0 or not terms)
        )

    def _part(self, part: Part) -> Any:
        if isinstance(part, Lookup):
            return self[part.value] + 0
        if isinstance(part, Quotient):
            return self.index(part.dividend) // self._arrays.size(part.divisor)
        if not isinstance(place := self.places[part], Span):
            return place
        return place.ids[:, None] if part == self._row else place.ids

    def _subscripts(self, indexed: IndexedBuffer) -> tuple[tuple[Any, ...], list[bool]]:
        """With, for each axis of the tile, whether it follows the rows."""
        subscripts = []
        along_rows = []
        for each in indexed.subscripts:
            if isinstance(each, Dimension):
                subscripts.append(place := self.places[each])
                along_rows += [each == self._row] * isinstance(place, Span)
            else:
                index = self.index(each)
                rank = len(index.axes) if isinstance(index, Value) else 0
                subscripts.append(index[:, 0] if rank == 2 else index)
                along_rows += [rank == 2] * bool(rank)
        return tuple(subscripts), along_rows

    def _load(self, indexed: IndexedBuffer) -> Any:
        subscripts, along_rows = self._subscripts(indexed)
        key = indexed.buffer, *(each if isinstance(each, int) else each.ssa for each in subscripts)
        if key not in self._emitted:
            tile = self._arrays.arrays[indexed][subscripts]
            turned = tile.T if along_rows == [False, True] else tile
            self._emitted[key] = tile[:, None] if along_rows == [True] else turned
        return self._emitted[key]

    def store(self, store: Store, value: Any) -> None:
        indexed = self._arrays.operands.stores[store]
        subscripts, along_rows = self._subscripts(indexed)
        if isinstance(value, Value) and along_rows == [True] and value.axes:
            value = value[:, 0]
        elif isinstance(value, Value) and along_rows == [False, True] and value.axes:
            value = value.T if len(value.axes) == 2 else value[:, None]
        self._arrays.arrays[indexed][subscripts] = value


def _mapped(
    operands: Sequence[Any], dtype: str, compute: Callable[[Elements, list[Element]], Element]
) -> Value:
    def held(code: Elements, elements: list[Element]) -> SSAValue:
        return code.cast(compute(code, elements), held_type(dtype))

    return elementwise(operands, held_type(dtype), held)
