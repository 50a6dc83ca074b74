"""Tile-sized ops: the things that a schedule orders.

They share one syntax:

    %r = sched.x "name"(%value, %array[%i, %j]) reads @a[%at] writes @b[%at + 1] part 0
         {options} <descriptor> : type

An array is entered at the corner that its indices give. A buffer's position is a cursor with an
offset, or a slot number.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from re import fullmatch
from typing import ClassVar, Literal, Self

from xdsl.dialects.builtin import IndexType, MemRefType, StringAttr
from xdsl.dialects.utils import AbstractYieldOperation
from xdsl.ir import Attribute, Region, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    region_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import IsTerminator, Pure

from lowdialect.algorithms.op_desc import KERNEL_TAGS
from lowdialect.compat.private import resume_from
from lowdialect.diagnostics import OpError
from lowdialect.operands import parse_optional_value, parse_value
from lowdialect.records import print_attributes, read_record
from lowdialect.sched.annotations import (
    ACCESS,
    DESC,
    NAME,
    ORDER,
    STAGE,
    cursors_of,
    declared_accesses,
    desc_of,
    name_of,
    set_accesses,
)
from lowdialect.sched.attributes import (
    Access,
    CursorType,
    DescAttr,
    Fragment,
    FragmentType,
    parse_natural,
    parse_number,
)
from lowdialect.spelling import check_own_names, field_names

RESERVED_HINT = (
    "write sched.barrier, sched.wait, sched.set_prio, sched.schedule_barrier or sched.group_barrier"
)


@dataclass(frozen=True)
class StepOptions:
    atom: str = ""
    """Which of the target's ways to do this; left out, its first."""
    axes: tuple[int, int] | None = None
    """The array's axes that the tile's rows and columns run along; left out, the last two."""
    in_bounds: tuple[bool, bool] = (False, False)
    """Promises that no row, or no column, of the tile lies outside the array."""
    streaming: bool = False
    """A hint that the tile is wanted only just now, so caches should drop it first."""
    multicast: Literal["", "x", "y"] = ""
    """The cluster's blocks along this axis want the same tile, so each copies a share for all."""


def parse_position(parser: Parser, cursors: list[SSAValue]) -> tuple[str, int | None, int]:
    """`@name[%cursor + offset]` or `@name[slot]`. A new cursor is added to `cursors`."""
    name = parser.parse_symbol_name().data
    with parser.in_square_brackets():
        start = parser.pos
        if (cursor := parse_optional_value(parser)) is None:
            return name, None, parse_natural(parser)
        if not isinstance(cursor.type, CursorType):
            parser.raise_error(f"a position needs a !sched.cursor, not {cursor.type}", start)
        if cursor not in cursors:
            cursors.append(cursor)
        sign = parser.parse_optional_punctuation("+") or parser.parse_optional_punctuation("-")
        offset = parse_number(parser) if sign else 0
        return name, cursors.index(cursor), -offset if sign == "-" else offset


def print_position(printer: Printer, name: str, cursor: SSAValue | None, offset: int) -> None:
    printer.print_symbol_name(name)
    with printer.in_square_brackets():
        if cursor is None:
            printer.print_int(offset)
        else:
            printer.print_operand(cursor)
            printer.print_string(f" {'-' if offset < 0 else '+'} {abs(offset)}" * bool(offset))


class StepOp(IRDLOperation):
    inputs = var_operand_def()
    outputs = var_result_def()

    FORM: ClassVar[str]
    """A pattern for the op's letters: f for a fragment, a for an array, i for an index; then after
    a colon r and w for each buffer read and written; then after another colon, its results."""
    USAGE: ClassVar[str]
    RECORDS: ClassVar[tuple[type, ...]] = (StepOptions,)
    """The dataclasses that its attributes hold."""

    def __init__(
        self,
        operands: Sequence[SSAValue] = (),
        result_types: Sequence[Attribute] = (),
        accesses: Sequence[Access] = (),
        attributes: Mapping[str, Attribute] = {},
        regions: Sequence[Region] = (),
    ) -> None:
        super().__init__(
            operands=[operands], result_types=[result_types], attributes=attributes, regions=regions
        )
        set_accesses(self, accesses)

    @property
    def options(self) -> StepOptions:
        return read_record(StepOptions, self)

    @property
    def accesses(self) -> tuple[Access, ...]:
        return declared_accesses(self)

    @property
    def values(self) -> list[SSAValue]:
        """The operands that are not cursors."""
        return [value for value in self.operands if not isinstance(value.type, CursorType)]

    @property
    def fragment(self) -> Fragment:
        """The type of the result."""
        assert isinstance(self.results[0].type, FragmentType)
        return self.results[0].type.data

    def verify_(self) -> None:
        check_own_names(self, (*field_names(*self.RECORDS), ACCESS, DESC, ORDER, STAGE))
        desc_of(self), self.options, name_of(self)  # Each refuses an attribute of the wrong type.
        uses = "".join(sorted("w" if access.writes else "r" for access in self.accesses))
        letters = f"{_letters(self.values)}:{uses}:{_letters(self.results)}"
        if not fullmatch(self.FORM, letters):
            raise OpError(self, f"{self.name} is written `{self.USAGE}`")
        for place, value in enumerate(self.values):
            if isinstance(value.type, MemRefType) and "a" in self.FORM:
                self._verify_array(len(value.type.shape), len(self.values) - place - 1)

    def _verify_array(self, rank: int, indices: int) -> None:
        if indices != rank:
            raise OpError(self, f"an array of rank {rank} takes {rank} indices, not {indices}")
        axes = self.options.axes or (rank - 2, rank - 1)
        if axes[0] == axes[1] != -1 or not all(-1 <= axis < rank for axis in axes):
            raise OpError(self, f"axes {list(axes)} are not two axes of an array of rank {rank}")

    def print(self, printer: Printer) -> None:
        if isinstance(name := self.attributes.get(NAME), StringAttr):
            printer.print_string(" ")
            printer.print_string_literal(name.data)
        inline = self._inline_accesses()
        self._print_operands(printer, inline)
        for keyword, writes in (("reads", False), ("writes", True)):
            if accesses := [access for access in inline if access.writes is writes]:
                printer.print_string(f" {keyword} ")
                printer.print_list(accesses, lambda access: self._print_access(printer, access))
        desc = self.attributes.get(DESC)
        shown = [
            *[ACCESS] * bool(inline),
            *[NAME] * isinstance(name, StringAttr),
            *[DESC] * isinstance(desc, DescAttr),
        ]
        print_attributes(printer, self.attributes, skip=shown)
        if isinstance(desc, DescAttr):
            printer.print_string(" ")
            desc.print_parameter(printer)
        if self.results:
            printer.print_string(" : ")
            printer.print_list(self.result_types, printer.print_attribute)
        for region in self.regions:
            printer.print_string(" ")
            printer.print_region(region)

    def _inline_accesses(self) -> Sequence[Access]:
        """All of them if `reads ... writes ...` would parse back the same, or else none."""
        try:
            accesses, cursors = self.accesses, cursors_of(self)
        except OpError:
            return ()
        is_sorted = list(accesses) == sorted(accesses, key=lambda access: access.writes)
        named = (access.cursor for access in accesses if access.cursor is not None)
        return accesses if is_sorted and all(cursors.index(cursors[n]) == n for n in named) else ()

    def _print_operands(self, printer: Printer, inline: Sequence[Access]) -> None:
        """In parentheses, since a bare list could not be told from the next op's results."""
        cursors, values = cursors_of(self), list(self.operands)
        named = list(dict.fromkeys(cursors[a.cursor] for a in inline if a.cursor is not None))
        if named and values[-len(named) :] == named:
            del values[-len(named) :]  # The parser appends them as the accesses name them.
        if not values:
            return
        arrays = (i for i, value in enumerate(values) if isinstance(value.type, MemRefType))
        end = next(arrays, len(values)) + 1
        with printer.in_parens():
            printer.print_list(values[:end], printer.print_operand)
            if values[end:]:
                with printer.in_square_brackets():
                    printer.print_list(values[end:], printer.print_operand)

    def _print_access(self, printer: Printer, access: Access) -> None:
        cursor = None if access.cursor is None else cursors_of(self)[access.cursor]
        print_position(printer, access.buffer, cursor, access.offset)
        printer.print_string(f" part {access.part}" * (access.part is not None))

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        name = parser.parse_optional_str_literal()
        operands = _parse_operands(parser)
        cursors = [value for value in operands if isinstance(value.type, CursorType)]
        listed = len(cursors)
        accesses = [*_parse_accesses(parser, "reads", cursors)]
        accesses += _parse_accesses(parser, "writes", cursors)
        attributes = {} if name is None else {NAME: StringAttr(name)}
        extra = parser.parse_optional_attr_dict()
        start = parser.pos
        if parser.parse_optional_punctuation("<"):
            resume_from(parser, start)
            extra[DESC] = DescAttr(DescAttr.parse_parameter(parser))
        types = []
        if parser.parse_optional_punctuation(":"):
            types = parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_type)
        regions = [parser.parse_region() for _ in cls.get_irdl_definition().regions]
        return cls([*operands, *cursors[listed:]], types, accesses, attributes | extra, regions)


def _letters(values: Sequence[SSAValue]) -> str:
    kinds = {FragmentType: "f", MemRefType: "a", IndexType: "i"}
    return "".join(kinds.get(type(value.type), "?") for value in values)


def _parse_operands(parser: Parser) -> list[SSAValue]:
    def parse_entry() -> list[SSAValue]:
        value = parse_value(parser)
        indices = parser.parse_optional_comma_separated_list(
            parser.Delimiter.SQUARE, lambda: parse_value(parser)
        )
        return [value, *(indices or ())]

    entries = parser.parse_optional_comma_separated_list(parser.Delimiter.PAREN, parse_entry)
    return [value for entry in entries or () for value in entry]


def _parse_accesses(parser: Parser, keyword: str, cursors: list[SSAValue]) -> list[Access]:
    def parse_access() -> Access:
        buffer, cursor, offset = parse_position(parser, cursors)
        part = parse_natural(parser) if parser.parse_optional_keyword("part") else None
        return Access(buffer, keyword == "writes", cursor, offset, part)

    if not parser.parse_optional_keyword(keyword):
        return []
    return parser.parse_comma_separated_list(parser.Delimiter.NONE, parse_access)


@irdl_op_definition
class BareOp(StepOp):
    """An op that is nothing but its descriptor, for studying a schedule with no kernel behind it.

    Unless it declares accesses, its role, channel, stage, subtile and K offset imply them.
    """

    name = "sched.op"
    FORM: ClassVar[str] = ".*"
    USAGE: ClassVar[str] = 'sched.op "name" <tag = 0, channel = 1>'

    def verify_(self) -> None:
        super().verify_()
        if (desc := desc_of(self)) is None:
            raise OpError(self, f"sched.op needs a descriptor, as in `{self.USAGE}`")
        if desc.tag not in KERNEL_TAGS:
            raise OpError(self, f"tag {desc.tag} is reserved; {RESERVED_HINT}")


@irdl_op_definition
class CopyOp(StepOp):
    """Copies a tile of an array into a buffer. What lies outside the array reads as zero."""

    name = "sched.copy"
    FORM: ClassVar[str] = "ai+:w:"
    USAGE: ClassVar[str] = "sched.copy(%array[%i, %j]) writes @buffer[%at]"


@irdl_op_definition
class CopyOutOp(StepOp):
    """Copies a buffer's slot into an array, as far as the array reaches."""

    name = "sched.copy_out"
    FORM: ClassVar[str] = "ai+:r:"
    USAGE: ClassVar[str] = "sched.copy_out(%array[%i, %j]) reads @buffer[%at]"


@irdl_op_definition
class ReadOp(StepOp):
    """Reads a tile of an array into registers. An `acc` fragment is widened to f32."""

    name = "sched.read"
    FORM: ClassVar[str] = "ai*::f"
    USAGE: ClassVar[str] = "%tile = sched.read(%array[%i, %j]) : !sched.fragment<...>"


@irdl_op_definition
class WriteOp(StepOp):
    """Rounds an `acc` fragment to an array's type and writes it, as far as the array reaches."""

    name = "sched.write"
    FORM: ClassVar[str] = "fai+::"
    USAGE: ClassVar[str] = "sched.write(%tile, %array[%i, %j])"


@irdl_op_definition
class LoadOp(StepOp):
    """Loads an operand fragment from a buffer's slot, starting at a row and a column of it."""

    name = "sched.load"
    FORM: ClassVar[str] = "ii:r:f"
    USAGE: ClassVar[str] = (
        "%tile = sched.load(%row, %col) reads @buffer[%at] : !sched.fragment<...>"
    )


@irdl_op_definition
class StoreOp(StepOp):
    """Fills a buffer's slot with a fragment, rounded to the buffer's type."""

    name = "sched.store"
    FORM: ClassVar[str] = "f:w:"
    USAGE: ClassVar[str] = "sched.store(%tile) writes @buffer[%at]"


@irdl_op_definition
class MmaOp(StepOp):
    """Adds lhs (M x K) times rhs (N x K) transposed to an accumulator.

    Each operand is a fragment, or else the first row to use in a buffer that the op reads.
    """

    name = "sched.mma"
    FORM: ClassVar[str] = "f(ff:|fi:r|ii:rr):f"
    USAGE: ClassVar[str] = "%sum = sched.mma(%acc, %lhs, %rhs) : !sched.fragment<...>"

    def verify_(self) -> None:
        super().verify_()
        if self.values[0].type != self.results[0].type or self.fragment.use != "acc":
            raise OpError(self, "sched.mma takes an `acc` fragment and gives one of the same type")


@irdl_op_definition
class ZeroOp(StepOp):
    """An accumulator of zeros."""

    name = "sched.zero"
    FORM: ClassVar[str] = "::f"
    USAGE: ClassVar[str] = "%acc = sched.zero : !sched.fragment<...>"

    traits = traits_def(Pure())


@irdl_op_definition
class SliceOp(StepOp):
    """The part of an `acc` fragment that starts at a constant row and column. It moves nothing."""

    name = "sched.slice"
    FORM: ClassVar[str] = "fii::f"
    USAGE: ClassVar[str] = "%part = sched.slice(%acc, %row, %col) : !sched.fragment<...>"

    traits = traits_def(Pure())


@irdl_op_definition
class MapOp(StepOp):
    """Applies its region of `arith` and `math` ops to each element of some `acc` fragments."""

    name = "sched.map"
    FORM: ClassVar[str] = "f+::f"
    USAGE: ClassVar[str] = (
        "%y = sched.map(%x) : !sched.fragment<...> {^bb0(%e: f32): ... sched.yield %r : f32}"
    )

    body = region_def("single_block")

    def verify_(self) -> None:
        super().verify_()
        if any(value.type != self.results[0].type for value in self.values):
            raise OpError(self, "the fragments of sched.map must all have its result's type")
        last = self.body.block.last_op
        yields_one = isinstance(last, YieldOp) and len(last.operands) == 1
        if len(self.body.block.args) != len(self.values) or not yields_one:
            raise OpError(self, "the region takes an element of each fragment, and yields one")


@irdl_op_definition
class YieldOp(AbstractYieldOperation[Attribute]):
    """Ends the region of `sched.map`."""

    name = "sched.yield"

    traits = traits_def(IsTerminator())


@irdl_op_definition
class ShareOp(StepOp):
    """Puts partial sums in a slot of the workspace, at a constant row and column of the tile."""

    name = "sched.share"
    FORM: ClassVar[str] = "fiii::"
    USAGE: ClassVar[str] = "sched.share(%acc, %slot, %row, %col)"


@irdl_op_definition
class GatherOp(StepOp):
    """Reads what the same warps of another block shared."""

    name = "sched.gather"
    FORM: ClassVar[str] = "iii::f"
    USAGE: ClassVar[str] = "%acc = sched.gather(%slot, %row, %col) : !sched.fragment<...>"


@irdl_op_definition
class SignalOp(StepOp):
    """Each warp adds one to its own word of a counter, publishing what it has shared.

    Its result, if asked for, is what the word held before.
    """

    name = "sched.signal"
    FORM: ClassVar[str] = "i::i?"
    USAGE: ClassVar[str] = "sched.signal(%counter)"


@irdl_op_definition
class AwaitSignalsOp(StepOp):
    """Each warp waits until its own word of a counter reaches a number.

    The kernel's `resident` counts the blocks that wait on each other; by default, its whole grid.
    """

    name = "sched.await_signals"
    FORM: ClassVar[str] = "ii::"
    USAGE: ClassVar[str] = "sched.await_signals(%counter, %count)"


@irdl_op_definition
class PollSignalsOp(StepOp):
    """Each warp waits a short time for its own word of a counter to reach a number.

    The result is 1 if it did. Otherwise the warp adds 2^30 to the word, once, and the result is 0
    for every warp that polls the word, then or later. So all agree, and none can wait for ever.
    """

    name = "sched.poll_signals"
    FORM: ClassVar[str] = "ii::i"
    USAGE: ClassVar[str] = "%in_time = sched.poll_signals(%counter, %count) : index"


@irdl_op_definition
class PollTeamSignalsOp(StepOp):
    """`sched.poll_signals` on the words of all the team's warps, which so get one result."""

    name = "sched.poll_team_signals"
    FORM: ClassVar[str] = "ii::i"
    USAGE: ClassVar[str] = "%in_time = sched.poll_team_signals(%counter, %count) : index"


@irdl_op_definition
class ClaimOp(StepOp):
    """Claims a cluster's worth of work for every block of this cluster, if any is left.

    The operands are the work's extent in clusters, along x and y.
    """

    name = "sched.claim"
    FORM: ClassVar[str] = "ii:w:"
    USAGE: ClassVar[str] = "sched.claim(%clusters_x, %clusters_y) writes @buffer[%at]"


@irdl_op_definition
class ClaimedOp(StepOp):
    """Reads a claim: the cluster's x and y, and 1 if it succeeded or 0 if no work was left."""

    name = "sched.claimed"
    FORM: ClassVar[str] = ":r:iii"
    USAGE: ClassVar[str] = "%x, %y, %got = sched.claimed reads @buffer[%at] : index, index, index"
