"""A kernel's array arguments, whose subscripts load and store tiles."""

from __future__ import annotations

import warnings
from functools import partial
from typing import Any, NamedTuple, NoReturn

from xdsl.dialects.builtin import MemRefType
from xdsl.ir import BlockArgument, SSAValue
from xdsl.utils.hints import isa

from lowdialect.errors import Error, SourceWarning
from lowdialect.records import attributes_of
from lowdialect.sched.indices import INDEX
from lowdialect.tile.control import AlongAxis, DimOp
from lowdialect.tile.memory import AtomicAddOp, PagesOp, TileLoadOp, TileStoreOp, WritingOp, axis_of
from lowdialect.tile.types import FLOATS, Axis, PagesType
from lowpasses.builder.language.dtypes import DType, arithmetic_type
from lowpasses.builder.language.emitter import emitter
from lowpasses.builder.language.sizes import ArrayAxis
from lowpasses.builder.language.spans import Span, span_at
from lowpasses.builder.language.values import (
    Axes,
    Value,
    as_tile,
    converted,
    dtype_of,
    full_subscripts,
    index_of,
    operand_of,
    slice_bounds,
    spell,
    tile_type,
    with_new_axes,
)


class _Subscripts(NamedTuple):
    subscripts: list[SSAValue]
    tiled: Axes
    """The axes that the subscripts give."""
    axes: Axes
    """With the new ones that `None` adds."""


class Pages:
    """What `ll.pages` gives."""

    __slots__ = ("ssa",)

    def __init__(self, ssa: SSAValue) -> None:
        self.ssa = ssa

    def __repr__(self) -> str:
        return "a list of pages"


class Array:
    """An array in global memory."""

    __slots__ = ("element", "name", "ndim", "ssa")
    __array_ufunc__ = None

    def __init__(self, ssa: BlockArgument, name: str) -> None:
        assert isa(ssa.type, MemRefType)
        self.ssa = ssa
        self.name = name
        self.element = str(ssa.type.element_type)
        self.ndim = len(ssa.type.shape)

    @property
    def shape(self) -> tuple[Value, ...]:
        def dim(axis: int) -> DimOp:
            return DimOp([self.ssa], INDEX, attributes_of(AlongAxis(axis)))

        return tuple(
            Value(emitter().shared((DimOp, axis), [self.ssa], partial(dim, axis)))
            for axis in range(self.ndim)
        )

    @property
    def dtype(self) -> DType:
        return DType(self.element)

    def __repr__(self) -> str:
        return f"the array {self.name}"

    def __getitem__(self, key: Any) -> Value:
        subscripts, tiled, axes = self._access(key)
        operands = [self.ssa, *subscripts]
        if not axes and self.element not in FLOATS:
            integer = Value(emitter().value(TileLoadOp(operands, INDEX)))
            return converted(integer, "i1") if self.element == "i1" else integer
        tile = emitter().value(TileLoadOp(operands, tile_type(tiled, self.element)))
        return with_new_axes(tile, axes, self.element)

    def __setitem__(self, key: Any, value: Any) -> None:
        self.write(TileStoreOp, key, value)

    def write(self, kind: type[WritingOp], key: Any, given: Any) -> None:
        if "grid" not in emitter().control:
            raise Error("only a work item writes; move this into the loop over ll.grid")
        subscripts, tiled, axes = self._access(key)
        value = operand_of(given)
        if isinstance(value, Value) and len(value.axes) > len(axes):
            extra = len(value.axes) - len(axes)
            if value.axes[:extra] == (1,) * extra:  # As in NumPy, leading axes of size 1 may go.
                value = Value(value.ssa, value.axes[extra:], value.element)
        tile = as_tile(value, axes, self._stored_type(dtype_of(value), kind))
        stored = with_new_axes(tile.ssa, tiled, tile.element)
        emitter().add(kind([stored.ssa, self.ssa, *subscripts]))

    def _stored_type(self, dtype: str, kind: type[WritingOp]) -> str:
        """A store itself rounds a float to another, or drops an integer's high bits."""
        if self.element == "i1" or kind is AtomicAddOp:
            return self.element
        if dtype == self.element or (dtype in FLOATS and self.element in FLOATS):
            return dtype
        return arithmetic_type(self.element)

    def _access(self, key: Any) -> _Subscripts:
        subscripts: list[SSAValue] = []
        tiled: list[Axis] = []
        axes: list[Axis] = []
        given = full_subscripts(key, self.ndim, self.name)
        if sum(isinstance(each, Value) and bool(each.axes) for each in given) > 1:
            raise Error("only one subscript may be a tile")
        for subscript in given:
            if subscript is None:
                axes.append(1)
                continue
            subscripts.append(self._subscript(len(subscripts), subscript))
            if (axis := axis_of(subscripts[-1])) is not None:
                if not tiled and isinstance(subscripts[0].type, PagesType):
                    emitter().sizes.specialise(ArrayAxis(self.ssa.index, len(subscripts) - 1))
                tiled.append(axis)
                axes.append(axis)
        if len(axes) > 2:
            raise Error(
                f"a tile has one or two axes, but these subscripts give {spell(tuple(axes))}; "
                "a grid gives a plain index where its size is 1"
            )
        return _Subscripts(subscripts, tuple(tiled), tuple(axes))

    def _subscript(self, axis: int, given: Any) -> SSAValue:
        if isinstance(given, Span | Pages):
            return given.ssa
        if isinstance(given, slice):
            size = emitter().sizes.specialise(ArrayAxis(self.ssa.index, axis))
            return span_at(*slice_bounds(given, size)).ssa
        operand = operand_of(given)
        if dtype_of(operand) == "i1":
            raise Error("a subscript cannot be a truth or a mask; use ll.where")
        if isinstance(operand, int) and operand < 0:
            outside = (
                f"{operand} lies outside {self.name}, where loads give 0 and stores do nothing"
            )
            hint = f"to count from the end, write {self.name}.shape[{axis}] - {-operand}"
            warnings.warn(SourceWarning(f"{outside}; {hint}", emitter().position()), stacklevel=2)
        if not isinstance(operand, Value) or not operand.axes:
            return index_of(operand, "a subscript")
        if len(operand.axes) > 1 or operand.element in FLOATS:
            raise Error(f"a subscript that is a tile has one axis of integers, unlike {operand}")
        return as_tile(operand, operand.axes, "i32").ssa

    def _refuse(self, *_: object) -> NoReturn:
        raise Error(f"{self.name} is a whole array; load a tile of it, as in {self.name}[m, n]")

    __bool__ = __iter__ = __matmul__ = __rmatmul__ = __eq__ = __ne__ = __neg__ = _refuse
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = _refuse
    __hash__ = object.__hash__


def pages(table: Any, *row: Any) -> Pages:
    """The pages that `table[*row]` lists, as the first subscript of a load.

    The load's first span then runs through those pages, as if they lay one after another.
    """
    if not isinstance(table, Array) or len(row) != table.ndim - 1:
        raise Error("pages takes a table, and an index for each axis but its last: (table, b)")
    operands = [table.ssa, *(index_of(each, "a table's subscript") for each in row)]
    return Pages(emitter().shared(PagesOp, operands, lambda: PagesOp(operands, PagesType())))


def atomic_add(array: Any, subscripts: Any, value: Any) -> None:
    """`array[subscripts] += value`, where other work items may add to the same elements."""
    if not isinstance(array, Array):
        raise Error("atomic_add takes an array, its subscripts and a value: (out, (m, n), acc)")
    if array.element not in ("f32", "i32"):
        raise Error(f"an atomic add needs f32 or i32, but {array.name} holds {array.element}")
    if array.element == "i32" and dtype_of(operand_of(value)) in FLOATS:
        raise Error(f'{array.name} holds i32; convert what is added with .astype("i32")')
    array.write(AtomicAddOp, subscripts, value)
