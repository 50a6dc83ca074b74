"""The types of a tile program: spans, and tiles whose axes they name."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, cast, get_args

from xdsl.ir import Data, ParametrizedAttribute, SSAValue, TypeAttribute
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer

from lowdialect.dtypes import EIGHT_BIT_FLOATS
from lowdialect.errors import suggest

Axis = int | str
"""A constant size, or the name of the loop whose spans give the size."""
Shape = tuple[Axis, Axis]

FLOATS = ("f32", "f16", "bf16", *EIGHT_BIT_FLOATS)
INTEGERS = ("i32", "i8")
ELEMENTS = (*FLOATS, *INTEGERS, "i1")
ARRAY_ELEMENTS = (*ELEMENTS, "i64", "i16", "ui8")
"""Those that a tile cannot hold are read as i32."""
LARGEST_SIDE = 1 << 16

Family = Literal["acc", "shares", "lhs", "shared", "coalesced"]


class TileLayout(NamedTuple):
    """Where a tile lies, by name. One with an axis of size 1 lies as a reduction of the named."""

    family: Family
    transposed: bool = False
    """The name describes the tile's transpose."""
    parent: Shape | None = None
    """For `coalesced`: the shape, after any transposing, that is spread over the threads."""

    @property
    def T(self) -> TileLayout:
        return self._replace(transposed=not self.transposed)

    def __str__(self) -> str:
        parent = "<{} x {}>".format(*self.parent) if self.parent else ""
        return f"{self.family}{parent}{', transposed' * self.transposed}"


@dataclass(frozen=True)
class TileValue:
    rows: Axis
    cols: Axis
    dtype: str
    layout: TileLayout | None = None

    @property
    def shape(self) -> Shape:
        return self.rows, self.cols

    @property
    def T(self) -> TileValue:
        return TileValue(self.cols, self.rows, self.dtype, self.layout and self.layout.T)

    def laid_out(self, layout: TileLayout | None) -> TileValue:
        return replace(self, layout=layout)

    def __str__(self) -> str:
        layout = f", {self.layout}" if self.layout else ""
        return f"{self.rows} x {self.cols} x {self.dtype}{layout}"


def _parse_size(parser: AttrParser) -> int:
    start = parser.pos
    if not 1 <= (size := parser.parse_integer(allow_boolean=False)) <= LARGEST_SIDE:
        parser.raise_error(f"a tile's side is from 1 to {LARGEST_SIDE}, not {size}", start)
    return size


def _parse_axis(parser: AttrParser) -> Axis:
    return parser.parse_optional_identifier() or _parse_size(parser)


def _parse_shape(parser: AttrParser) -> Shape:
    rows = _parse_axis(parser)
    parser.parse_keyword("x", ", with a space on each side")
    return rows, _parse_axis(parser)


def _parse_word(parser: AttrParser, what: str, choices: tuple[str, ...]) -> str:
    start = parser.pos
    if (word := parser.parse_identifier()) not in choices:
        parser.raise_error(f"unknown {what} {word}{suggest(word, choices)}", start)
    return word


def _parse_layout(parser: AttrParser) -> TileLayout:
    family = cast(Family, _parse_word(parser, "layout", get_args(Family)))
    parent = None
    if family == "coalesced":
        with parser.in_angle_brackets():
            parent = _parse_shape(parser)
    if transposed := bool(parser.parse_optional_punctuation(",")):
        parser.parse_keyword("transposed")
    return TileLayout(family, transposed, parent)


@irdl_attr_definition
class TileValueType(Data[TileValue], TypeAttribute):
    """A tile: `!tile.tile<m x 64 x f32>`. It always has two axes; a vector is one row.

    An axis that names a span has as many elements as the span does, so no program sees an edge.
    `tile-assign-layouts` adds where it lies, as in `!tile.tile<k x n x bf16, shared, transposed>`.
    """

    name = "tile.tile"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> TileValue:
        with parser.in_angle_brackets():
            shape = _parse_shape(parser)
            parser.parse_keyword("x", ", with a space on each side")
            dtype = _parse_word(parser, "element type", ELEMENTS)
            layout = _parse_layout(parser) if parser.parse_optional_punctuation(",") else None
        return TileValue(*shape, dtype, layout)

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<{self.data}>")


class SpanAxis(NamedTuple):
    axis: Axis
    size: int | None = None
    """Where a loop declares the axis: its step, unless that is left to the planner."""


@irdl_attr_definition
class SpanType(Data[SpanAxis], TypeAttribute):
    """Consecutive indices, as many as its axis has: `!tile.span<k>`.

    A loop names a new axis by its span's type, and may fix the step: `!tile.span<k = 64>`.
    """

    name = "tile.span"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> SpanAxis:
        with parser.in_angle_brackets():
            axis = _parse_axis(parser)
            is_fixed = isinstance(axis, str) and parser.parse_optional_punctuation("=")
            return SpanAxis(axis, _parse_size(parser) if is_fixed else None)

    def print_parameter(self, printer: Printer) -> None:
        axis, size = self.data
        printer.print_string(f"<{axis} = {size}>" if size else f"<{axis}>")


@irdl_attr_definition
class PagesType(ParametrizedAttribute, TypeAttribute):
    """A list of pages, as a load's first subscript: `!tile.pages`."""

    name = "tile.pages"


def is_tile(value: SSAValue) -> bool:
    return isinstance(value.type, TileValueType)


def tile_of(value: SSAValue) -> TileValue:
    assert isinstance(value.type, TileValueType)
    return value.type.data


def span_of(value: SSAValue) -> SpanAxis:
    assert isinstance(value.type, SpanType)
    return value.type.data
