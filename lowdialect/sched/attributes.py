"""The attributes and types of `sched`."""

from __future__ import annotations

from dataclasses import dataclass, fields
from enum import Enum
from typing import Any, Literal, cast, get_args

from xdsl.ir import Data, ParametrizedAttribute, TypeAttribute
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer

from lowdialect.algorithms.integers import ceil_div
from lowdialect.algorithms.op_desc import OpDesc, queue_named
from lowdialect.dtypes import size_of
from lowdialect.errors import Error, suggest
from lowdialect.layout.fragments import INPUTS, check_is_distributed
from lowdialect.layout.linear import Digits, Layout, Repeat, Vector

_DEFAULTS: dict[str, Any] = {field.name: field.default for field in fields(OpDesc)} | {"tag": 0}
_MAY_BE_NEGATIVE = {"channel": -1}
_LARGEST = 2**31 - 1
_LARGEST_SIDE = 4096
TENSOR_ROWS = 128
"""Tensor memory has a lane for each of so many rows."""


def parse_choice(parser: AttrParser, what: str, choices: tuple[str, ...]) -> str:
    start = parser.pos
    word = parser.parse_identifier().lower()
    if word not in choices:
        parser.raise_error(f"unknown {what} {word}{suggest(word, choices)}", start)
    return word


def _parse_name(parser: AttrParser) -> str:
    """Of a unit or a queue: bare, or in quotes as `sched.machine` lists its queues."""
    return parser.parse_optional_str_literal() or parser.parse_identifier()


def parse_queue(parser: AttrParser) -> str:
    """A built-in queue, in any letter case, or the name of one of a machine's own."""
    return queue_named(_parse_name(parser))


def parse_number(parser: AttrParser, least: int = -_LARGEST) -> int:
    start = parser.pos
    if not least <= (value := parser.parse_integer(allow_boolean=False)) <= _LARGEST:
        parser.raise_error(f"{value} is out of range; use {least} to {_LARGEST}", start)
    return value


def parse_natural(parser: AttrParser) -> int:
    return parse_number(parser, 0)


def _parse_fields(parser: AttrParser, names: tuple[str, ...]) -> dict[str, Any]:
    """Any of `, name = number`. Only an offset may be negative."""
    values: dict[str, Any] = {}
    while parser.parse_optional_punctuation(","):
        start = parser.pos
        name = parse_choice(parser, "field", names)
        if name in values:
            parser.raise_error(f"{name} is given twice", start)
        parser.parse_punctuation("=")
        values[name] = parse_number(parser) if name == "offset" else parse_natural(parser)
    return values


@irdl_attr_definition
class DescAttr(Data[OpDesc]):
    """An `OpDesc`. It prints only the fields that differ from their defaults.

    `#sched.desc<tag = 3, resource = mma_unit, latency = 16, role = compute>`
    """

    name = "sched.desc"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> OpDesc:
        start = parser.pos
        values: dict[str, Any] = {}

        def parse_field() -> None:
            at = parser.pos
            name = parse_choice(parser, "field", tuple(_DEFAULTS))
            if name in values:
                parser.raise_error(f"{name} is given twice", at)
            parser.parse_punctuation("=")
            values[name] = _parse_field_value(parser, name)

        parser.parse_comma_separated_list(parser.Delimiter.ANGLE, parse_field)
        if "tag" not in values:
            parser.raise_error("a descriptor needs a tag, as in <tag = 0>", start)
        try:
            return OpDesc(**values)
        except Error as error:
            parser.raise_error(error.message, start)

    def print_parameter(self, printer: Printer) -> None:
        def spell(value: object) -> str:
            if isinstance(value, str):
                return value
            return (value.name if isinstance(value, Enum) else str(value)).lower()

        values = {name: getattr(self.data, name) for name in _DEFAULTS}
        shown = (f"{k} = {spell(v)}" for k, v in values.items() if k == "tag" or v != _DEFAULTS[k])
        printer.print_string(f"<{', '.join(shown)}>")


def _parse_field_value(parser: AttrParser, name: str) -> Any:
    default = _DEFAULTS[name]
    if name == "resource":
        return _parse_name(parser)  # Only the op's machine can tell whether it has that.
    if name == "queue":
        return parse_queue(parser)
    if isinstance(default, Enum):
        members = {member.name.lower(): member for member in type(default)}
        return members[parse_choice(parser, name, tuple(members))]
    if isinstance(default, bool):
        return parser.parse_boolean()
    return parse_number(parser, _MAY_BE_NEGATIVE.get(name, 0))


@dataclass(frozen=True)
class Access:
    """A read or a write of one slot of a buffer."""

    buffer: str
    writes: bool = False
    cursor: int | None = None
    """Which of the op's cursor operands gives the position. Without one, `offset` is the slot."""
    offset: int = 0
    part: int | None = None
    """Different parts of a slot do not overlap. None is the whole slot."""


@irdl_attr_definition
class AccessAttr(Data[Access]):
    """An access, as any dialect's op declares it in its `sched.access` list.

    `#sched.access<write @tiles, cursor = 0, offset = 1, part = 0>`
    """

    name = "sched.access"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Access:
        with parser.in_angle_brackets():
            writes = parse_choice(parser, "access", ("read", "write")) == "write"
            start = parser.pos
            buffer = parser.parse_symbol_name().data
            access = Access(buffer, writes, **_parse_fields(parser, ("cursor", "offset", "part")))
        if access.cursor is None and access.offset < 0:
            parser.raise_error("without a cursor, the offset is a slot; use 0 or more", start)
        return access

    def print_parameter(self, printer: Printer) -> None:
        access = self.data
        with printer.in_angle_brackets():
            printer.print_string("write " if access.writes else "read ")
            printer.print_symbol_name(access.buffer)
            shown = {"cursor": access.cursor, "offset": access.offset or None, "part": access.part}
            printer.print_string("".join(f", {k} = {v}" for k, v in shown.items() if v is not None))


@dataclass(frozen=True)
class NamedEdge:
    """The consumer, `distance` iterations on, starts at least `latency` after the producer."""

    producer: str
    consumer: str
    kind: str
    distance: int = 0
    latency: int | None = None
    """None is the producer's own latency."""
    registers: int = 0
    """The registers that carry the value."""


@irdl_attr_definition
class EdgeAttr(Data[NamedEdge]):
    """A dependence between two ops of a loop, by their `sched.name`s.

    `#sched.edge<"load" -> "use", flow, distance = 1>`
    """

    name = "sched.edge"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> NamedEdge:
        with parser.in_angle_brackets():
            producer = parser.parse_str_literal()
            parser.parse_punctuation("->")
            consumer = parser.parse_str_literal()
            parser.parse_punctuation(",")
            kind = parse_choice(parser, "kind of edge", ("flow", "anti", "output"))
            values = _parse_fields(parser, ("distance", "latency", "registers"))
        return NamedEdge(producer, consumer, kind, **values)

    def print_parameter(self, printer: Printer) -> None:
        edge = self.data
        with printer.in_angle_brackets():
            printer.print_list((edge.producer, edge.consumer), printer.print_string_literal, " -> ")
            printer.print_string(f", {edge.kind}")
            shown = {
                "distance": edge.distance or None,
                "latency": edge.latency,
                "registers": edge.registers or None,
            }
            printer.print_string("".join(f", {k} = {v}" for k, v in shown.items() if v is not None))


@irdl_attr_definition
class CursorType(ParametrizedAttribute, TypeAttribute):
    """A position in buffers and rings. It counts without end; slots appear only at selection."""

    name = "sched.cursor"


CURSOR = CursorType()

Use = Literal["acc", "lhs", "rhs", "copy", "row", "shares", "col", "coalesced", "stated"]
_BLOCKED_USES = ("acc", "lhs", "rhs")


@dataclass(frozen=True)
class Tile:
    """A tile's shape and element type."""

    rows: int
    cols: int
    dtype: str

    @property
    def bytes(self) -> int:
        return size_of(self.dtype, self.rows * self.cols)

    @property
    def tensor_columns(self) -> int:
        """Those that it takes in tensor memory, where blocks of 128 rows lie side by side."""
        return ceil_div(self.rows, TENSOR_ROWS) * ceil_div(size_of(self.dtype, self.cols), 4)

    @staticmethod
    def parse(parser: AttrParser) -> Tile:
        start = parser.pos
        shape, element = parser.parse_ranked_shape()
        if len(shape) != 2 or min(shape) < 1:
            parser.raise_error("a tile has two static sizes, as in 128x64xbf16", start)
        if max(shape) > _LARGEST_SIDE:
            parser.raise_error(f"a tile's side is at most {_LARGEST_SIDE}, not {max(shape)}", start)
        try:
            size_of(str(element))
        except Error as error:
            parser.raise_error(error.message, start)
        return Tile(shape[0], shape[1], str(element))

    def __str__(self) -> str:
        return f"{self.rows}x{self.cols}x{self.dtype}"


class TileData(Data[Tile]):
    """An attribute or type that is one `Tile`, in angle brackets."""

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Tile:
        with parser.in_angle_brackets():
            return Tile.parse(parser)

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<{self.data}>")


@irdl_attr_definition
class TileAttr(TileData):
    """The shape and element type of a buffer's slot: `#sched.tile<128x64xbf16>`."""

    name = "sched.tile"


def parse_layout(parser: AttrParser) -> Layout:
    """`<register = [[0, 1], 3 * [0, 16]], lane = [...]>`: bits, and then any repeats."""
    start = parser.pos
    inputs: dict[str, Digits] = {}

    def parse_step() -> Vector:
        at = parser.pos
        step = parser.parse_comma_separated_list(
            parser.Delimiter.SQUARE, lambda: parse_natural(parser)
        )
        if len(step) != 2 or max(step) > _LARGEST_SIDE:
            parser.raise_error(f"a step is [rows, columns], each at most {_LARGEST_SIDE}", at)
        return tuple(step)

    def parse_digit(name: str) -> None:
        at = parser.pos
        bits, repeats = inputs[name]
        if (times := parser.parse_optional_integer(allow_boolean=False)) is not None:
            parser.parse_punctuation("*")
            inputs[name] = Digits(bits, (*repeats, Repeat(times, parse_step())))
        elif repeats:
            parser.raise_error("a bit cannot follow a repeat; write it as `2 * [...]`", at)
        else:
            inputs[name] = Digits((*bits, parse_step()))
        if not 0 < inputs[name].size <= _LARGEST_SIDE:
            parser.raise_error(f"a layout's {name} has 1 to {_LARGEST_SIDE} values", at)

    def parse_input() -> None:
        at = parser.pos
        if (name := parse_choice(parser, "input", INPUTS)) in inputs:
            parser.raise_error(f"{name} is given twice", at)
        parser.parse_punctuation("=")
        inputs[name] = Digits()
        parser.parse_comma_separated_list(parser.Delimiter.SQUARE, lambda: parse_digit(name))

    parser.parse_comma_separated_list(parser.Delimiter.ANGLE, parse_input)
    try:
        check_is_distributed(layout := Layout.of(inputs))
    except Error as error:
        parser.raise_error(error.message, start)
    return layout


@dataclass(frozen=True)
class Fragment(Tile):
    """A tile in registers: what a `!sched.fragment` type says."""

    use: Use
    layout: Layout | None = None
    """All of it if the use is `stated`. For `acc`, `lhs` and `rhs`, one warp's block."""


@irdl_attr_definition
class FragmentType(Data[Fragment], TypeAttribute):
    """A tile in the registers of a warpgroup, with its layout: which lane holds what.

    `!sched.fragment<64x256xf32, acc>` names its layout, by use. An `acc`, an `lhs` (M x K) and an
    `rhs` (N x K) lie as the target multiplies them. A `row` and a `col` are an `acc` reduced to one
    column and to one row, and `shares` is a `row` whose lanes are not yet combined. `coalesced`
    gives each lane eight neighbours in a row. A `copy` is on its way from global to shared memory.

    `!sched.fragment<64x64xf32, layout<register = [...], lane = [...], warp = [...]>>` states it.
    After `acc`, `lhs` or `rhs`, a `layout` replaces the target's block of one warp.
    """

    name = "sched.fragment"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Fragment:
        names = (*(use for use in get_args(Use) if use != "stated"), "layout")
        with parser.in_angle_brackets():
            tile = Tile.parse(parser)
            parser.parse_punctuation(",")
            if (use := parse_choice(parser, "use", names)) == "layout":
                return Fragment(tile.rows, tile.cols, tile.dtype, "stated", parse_layout(parser))
            block = None
            if use in _BLOCKED_USES and parser.parse_optional_punctuation(","):
                start = parser.pos
                parser.parse_keyword("layout")
                if (block := parse_layout(parser)).size("warp") > 1:
                    parser.raise_error(f"the layout of an `{use}` is that of one warp", start)
        return Fragment(tile.rows, tile.cols, tile.dtype, cast(Use, use), block)

    def print_parameter(self, printer: Printer) -> None:
        fragment = self.data
        parts = [str(fragment)] if fragment.use == "stated" else [str(fragment), fragment.use]
        if fragment.layout is not None:
            parts.append(f"layout<{fragment.layout}>")
        printer.print_string(f"<{', '.join(parts)}>")
