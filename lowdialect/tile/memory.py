"""A tile program's loads and stores.

There is a subscript for each axis of the array: an index, a span, or one row of i32, which gathers.
The tile's axes are those of the spans and the row, in order; a single one is its columns.
A load's first subscript may also be a `tile.pages`.
Outside the array, on either side, a load gives zeros and a store does nothing.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar

from xdsl.dialects.builtin import IndexType, MemRefType
from xdsl.ir import SSAValue
from xdsl.irdl import (
    base,
    irdl_op_definition,
    operand_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import MemoryReadEffect, MemoryWriteEffect, Pure

from lowdialect.diagnostics import OpError
from lowdialect.operands import parse_value, parse_values
from lowdialect.tile.base import ValueOp
from lowdialect.tile.control import GridOp
from lowdialect.tile.decisions import OpDecisions
from lowdialect.tile.types import (
    ARRAY_ELEMENTS,
    ELEMENTS,
    FLOATS,
    Axis,
    PagesType,
    Shape,
    SpanType,
    TileValue,
    TileValueType,
    is_tile,
    span_of,
    tile_of,
)

_Subscript = base(IndexType) | base(SpanType) | base(TileValueType) | base(PagesType)


def loaded_type(dtype: str) -> str | None:
    """The element type of a tile that is loaded from an array of `dtype`, if one can be."""
    return dtype if dtype in ELEMENTS else "i32" if dtype in ARRAY_ELEMENTS else None


def axis_of(subscript: SSAValue) -> Axis | None:
    """The tile's axis that a subscript gives. An index gives none."""
    if isinstance(subscript.type, SpanType):
        return span_of(subscript).axis
    return tile_of(subscript).cols if is_tile(subscript) else None


def shape_of(subscripts: Sequence[SSAValue]) -> Shape:
    rows, cols = [1, 1, *(axis for axis in map(axis_of, subscripts) if axis is not None)][-2:]
    return rows, cols


class SubscriptedOp(ValueOp):
    """An op that ends its operands with `%array[subscripts]`."""

    if TYPE_CHECKING:  # Each op declares them, since their place among its operands differs.
        array: SSAValue
        subscripts: Sequence[SSAValue]

    @property
    def array_dtype(self) -> str:
        assert isinstance(self.array.type, MemRefType)
        return str(self.array.type.element_type)

    @property
    def array_shape(self) -> tuple[int, ...]:
        assert isinstance(self.array.type, MemRefType)
        return self.array.type.get_shape()

    def print_operands(self, printer: Printer) -> None:
        count = len(self.operands) - len(self.subscripts)
        printer.print_string(" ")
        printer.print_list(self.operands[:count], printer.print_operand)
        with printer.in_square_brackets():
            printer.print_list(self.subscripts, printer.print_operand)

    @classmethod
    def parse_operands(cls, parser: Parser) -> list[SSAValue]:
        values = parse_values(parser)
        square = parser.Delimiter.SQUARE
        return values + parser.parse_comma_separated_list(square, lambda: parse_value(parser))


@irdl_op_definition
class PagesOp(SubscriptedOp):
    """A row of a page table, which lists indices along another array's first axis.

    As that subscript of a load, it joins the pages along the axis of the load's first span. With P
    as that axis's size, the span's index i is line `i mod P` of the page at place `floor(i / P)`.
    """

    name = "tile.pages"
    USAGE: ClassVar[str] = "%pages = tile.pages %table[%b] : !tile.pages"

    array = operand_def(MemRefType)
    subscripts = var_operand_def(IndexType)
    result = result_def(PagesType)

    traits = traits_def(Pure())

    def verify_(self) -> None:
        super().verify_()
        if len(self.subscripts) != len(self.array_shape) - 1:
            raise self.misuse("it takes an index for each axis of the table but the last")
        if self.array_dtype in FLOATS or loaded_type(self.array_dtype) is None:
            raise OpError(self, f"a page table holds integers, not {self.array_dtype}")
        _check_unwritten(self, "a page table")


def _check_unwritten(op: SubscriptedOp, role: str) -> None:
    if any(isinstance(use.operation, WritingOp) for use in op.array.uses):
        raise OpError(op, f"the kernel writes this array, so it cannot be {role}")


class AccessOp(SubscriptedOp):
    """A load or a store."""

    RECORDS: ClassVar[tuple[type, ...]] = (OpDecisions,)

    @property
    def pages(self) -> PagesOp | None:
        first = self.subscripts[0].owner if self.subscripts else None
        return first if isinstance(first, PagesOp) else None

    @property
    def paged_axis(self) -> int | None:
        """The array's axis along which `pages` are joined."""
        return None if self.pages is None else min(set(self.axes) - {-1}, default=None)

    @property
    def axes(self) -> tuple[int, int]:
        """The array's axes along the tile's rows and columns, or -1."""
        tiled = (n for n, each in enumerate(self.subscripts) if axis_of(each) is not None)
        rows, cols = [-1, -1, *tiled][-2:]
        return rows, cols

    def verify_(self) -> None:
        super().verify_()
        if (rank := len(self.array_shape)) != len(self.subscripts):
            raise OpError(self, f"an array of rank {rank} takes {rank} subscripts")
        if sum(axis_of(each) is not None for each in self.subscripts) > 2:
            raise OpError(self, "a tile has at most two axes; make the other subscripts indices")
        gathers = [tile_of(each) for each in self.subscripts if is_tile(each)]
        if len(gathers) > 1 or any((each.rows, each.dtype) != (1, "i32") for each in gathers):
            raise OpError(self, "one subscript at most may be a tile, and that is one row of i32")
        if loaded_type(self.array_dtype) is None:
            known = ", ".join(ARRAY_ELEMENTS)
            raise OpError(self, f"a tile program's arrays hold {known}, not {self.array_dtype}")
        self._verify_pages()

    def _verify_pages(self) -> None:
        if any(isinstance(each.type, PagesType) for each in self.subscripts[1:]):
            raise OpError(self, "pages lie along an array's first axis, so they are its subscript")
        if self.pages is None:
            return
        _check_unwritten(self, "read in pages")
        if (axis := self.paged_axis) is None or any(map(is_tile, self.subscripts)):
            raise OpError(self, "a load from pages takes a span to join them along, and no gather")
        if self.array_shape[axis] < 1:
            raise OpError(
                self, f"the size of a page, along axis {axis}, must be a positive constant"
            )


@irdl_op_definition
class TileLoadOp(AccessOp):
    """Loads a tile. With indices alone, an integer may also be loaded as an `index`.

    Integers other than i8 and i1 become i32.
    """

    name = "tile.load"
    USAGE: ClassVar[str] = "%a = tile.load %x[%m, %k] : !tile.tile<m x k x bf16>"

    array = operand_def(MemRefType)
    subscripts = var_operand_def(_Subscript)
    result = result_def(base(TileValueType) | base(IndexType))

    traits = traits_def(MemoryReadEffect())

    def verify_(self) -> None:
        super().verify_()
        dtype = loaded_type(self.array_dtype)
        assert dtype is not None
        if is_tile(self.result):
            self.require(TileValue(*shape_of(self.subscripts), dtype))
        elif dtype in FLOATS or self.axes != (-1, -1):
            raise self.misuse("only one integer can be loaded as an index")


class WritingOp(AccessOp):
    value = operand_def(TileValueType)
    array = operand_def(MemRefType)
    subscripts = var_operand_def(_Subscript)

    traits = traits_def(MemoryWriteEffect())

    def verify_(self) -> None:
        super().verify_()
        tile = tile_of(self.value)
        if tile.shape != (shape := shape_of(self.subscripts)):
            raise OpError(
                self, "the subscripts take a tile of {} x {}, not {}".format(*shape, tile)
            )
        if (tile.dtype in FLOATS) != (self.array_dtype in FLOATS):
            raise OpError(self, f"an array of {self.array_dtype} takes no {tile.dtype}; convert it")
        outer = self.parent_op()
        while outer is not None and not isinstance(outer, GridOp):
            outer = outer.parent_op()
        if outer is None:
            raise OpError(self, "only a work item writes; move this into the grid")


def moved(op: AccessOp) -> SSAValue:
    """The tile that an access loads or stores."""
    return op.value if isinstance(op, WritingOp) else op.results[0]


@irdl_op_definition
class TileStoreOp(WritingOp):
    """Stores a tile. Floats are rounded to the array's type, and integers lose their high bits."""

    name = "tile.store"
    USAGE: ClassVar[str] = "tile.store %acc, %out[%m, %n]"


@irdl_op_definition
class AtomicAddOp(WritingOp):
    """Adds a tile to an array of f32 or i32, to whose elements other work items may add too."""

    name = "tile.atomic_add"
    USAGE: ClassVar[str] = "tile.atomic_add %sums, %out[%n]"

    def verify_(self) -> None:
        super().verify_()
        if self.array_dtype not in ("f32", "i32"):
            raise OpError(self, f"an atomic add needs f32 or i32, not {self.array_dtype}")


MEMORY_OPS = (TileLoadOp, TileStoreOp, AtomicAddOp, PagesOp)
