"""`StepOp`, the base of the tile-sized ops that a schedule orders.

They share one syntax:

    %r = sched.x "name"(%value, %array[%i, %j]) reads @a[%at] writes @b[%at + 1] part 0
         {options} <descriptor> : type

An array's indices are the origin of the tile. A buffer's position is a cursor with an offset, or a
slot number. The cursors are the op's last operands.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal, Self

from xdsl.dialects.builtin import IndexType, MemRefType, StringAttr
from xdsl.ir import Attribute, Operation, Region, SSAValue
from xdsl.irdl import IRDLOperation, irdl_op_definition, var_operand_def, var_result_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from lowdialect.algorithms.op_desc import KERNEL_TAGS
from lowdialect.compat.nominal import NominalMeta
from lowdialect.compat.private import resume_from
from lowdialect.diagnostics import OpError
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
from lowdialect.sched.attributes import Access, CursorType, DescAttr, Fragment, FragmentType
from lowdialect.sched.machine import check_on_machine
from lowdialect.sched.syntax import parse_accesses, parse_operands, print_position
from lowdialect.spelling import check_own_names, field_names

RESERVED_HINT = (
    "write sched.barrier, sched.wait, sched.set_prio, sched.schedule_barrier or sched.group_barrier"
)


@dataclass(frozen=True)
class StepOptions:
    """The attributes that any tile-sized op may have."""

    atom: str = ""
    """Which of the target's copy or MMA atoms to use; left out, its first."""
    axes: tuple[int, int] | None = None
    """The array's axes that the tile's rows and columns run along; left out, the last two."""
    in_bounds: tuple[bool, bool] = (False, False)
    """Promises that no row, or no column, of the tile lies outside the array."""
    vector: int = 0
    """Promises that along the array's contiguous axis the origin, any limit and the array's size
    are multiples of so many elements; no access is then wider. Left out, it is 1 for a `_part` op,
    and any other op takes a run-time origin to suit its widest access."""
    streaming: bool = False
    """A hint that the tile is wanted only just now, so caches should drop it first."""
    multicast: Literal["", "x", "y"] = ""
    """The cluster's blocks along this axis want the same tile, so each copies a share for all."""
    ragged: bool = False
    """On a copy by `cp.async`: `vector` speaks of the origin alone."""
    pieces: int = 1
    """On a copy to a buffer: the slot's lines are cut into so many runs. The origins of all are
    listed, one after another. A limit counts from the first run."""

    def tile_axes(self, rank: int) -> tuple[int, int]:
        return self.axes or (rank - 2, rank - 1)


class StepOp(IRDLOperation, metaclass=NominalMeta):
    """An op on whole tiles, which every warp of a warpgroup runs together."""

    USAGE: ClassVar[str]
    """An example, for errors and the reference."""
    TAG: ClassVar[int | None] = None
    """The `tag` of its descriptor. Stored IR and cost models hold it, so it never changes.

    An op with none is free, and is not scheduled.
    """
    READS: ClassVar[int] = 0
    """How many buffer slots it reads."""
    WRITES: ClassVar[int] = 0
    """How many buffer slots it writes."""
    WRITES_ARRAY: ClassVar[bool] = False
    """It writes the array among its operands."""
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
        """`operands` and `result_types` are flat lists, which the verifier matches to the op's."""
        Operation.__init__(
            self,
            operands=operands,
            result_types=result_types,
            attributes=attributes,
            regions=regions,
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

    def verify(self, verify_nested_ops: bool = True) -> None:
        """xDSL's check of the declared operands and results, with the op's usage in the error."""
        try:
            super().verify(verify_nested_ops=False)
        except VerifyException as error:
            raise self.misuse(" ".join(str(error).split())) from error
        if verify_nested_ops:
            for region in self.regions:
                region.verify()

    def misuse(self, cause: str) -> OpError:
        return OpError(self, f"{self.name} is written `{self.USAGE}`; {cause}")

    def verify_(self) -> None:
        check_own_names(self, (*field_names(*self.RECORDS), ACCESS, DESC, ORDER, STAGE))
        self.options, name_of(self)  # Each refuses an attribute of the wrong type.
        if desc := desc_of(self):
            check_on_machine(self, desc)
        writes = sum(access.writes for access in self.accesses)
        self.verify_accesses(len(self.accesses) - writes, writes)

    def verify_accesses(self, reads: int, writes: int) -> None:
        if reads != self.READS:
            raise self.misuse(f"expected {self.READS} buffers after `reads`, but got {reads}")
        if writes != self.WRITES:
            raise self.misuse(f"expected {self.WRITES} buffers after `writes`, but got {writes}")

    def verify_origin(self, array: SSAValue, origin: Sequence[SSAValue], min_rank: int = 1) -> None:
        """Check that there is an index for each axis of `array`, and that `axes` are among them."""
        assert isinstance(array.type, MemRefType)
        rank = len(array.type.shape)
        indices = sum(isinstance(value.type, IndexType) for value in origin)
        if rank < min_rank:
            raise self.misuse(f"expected an array of rank {min_rank} or more, but got {array.type}")
        if (pieces := self.options.pieces) != 1 and (pieces < 1 or not self.WRITES):
            raise OpError(self, f"pieces is {pieces}, but only a copy to a buffer has more than 1")
        if indices != rank * pieces:
            wanted = f"{rank} indices{f' for each of {pieces} pieces' * (pieces > 1)}"
            raise OpError(self, f"an array of rank {rank} takes {wanted}, not {indices}")
        if (vector := self.options.vector) < 0:
            raise OpError(self, f"vector is a number of elements, not {vector}")
        axes = self.options.tile_axes(rank)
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
            accesses = self.accesses
            cursors = cursors_of(self)
        except OpError:
            return ()
        is_sorted = list(accesses) == sorted(accesses, key=lambda access: access.writes)
        named = (access.cursor for access in accesses if access.cursor is not None)
        return accesses if is_sorted and all(cursors.index(cursors[n]) == n for n in named) else ()

    def _print_operands(self, printer: Printer, inline: Sequence[Access]) -> None:
        """In parentheses, since a bare list could not be told from the next op's results."""
        cursors = cursors_of(self)
        values = list(self.operands)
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
        operands = parse_operands(parser)
        cursors = [value for value in operands if isinstance(value.type, CursorType)]
        listed = len(cursors)
        accesses = [*parse_accesses(parser, "reads", cursors)]
        accesses += parse_accesses(parser, "writes", cursors)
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
        operands += cursors[listed:]
        if cls.TAG is not None:
            operands.sort(key=lambda value: isinstance(value.type, CursorType))
        return cls(operands, types, accesses, attributes | extra, regions)


def array_writers(schedule: Operation) -> dict[SSAValue, StepOp]:
    """Each array that a schedule writes, with the last op that does so."""
    writers = (op for op in schedule.walk() if isinstance(op, StepOp) and op.WRITES_ARRAY)
    return {v: op for op in writers for v in op.operands if isinstance(v.type, MemRefType)}


@irdl_op_definition
class BareOp(StepOp):
    """An op that is nothing but its descriptor, for studying a schedule with no kernel behind it.

    Unless it declares accesses, its role, channel, stage, subtile and K offset imply them.
    """

    name = "sched.op"
    USAGE: ClassVar[str] = 'sched.op "name" <tag = 0, channel = 1>'

    inputs = var_operand_def()
    outputs = var_result_def()

    def verify_accesses(self, reads: int, writes: int) -> None:
        """It may access any number of buffers."""

    def verify_(self) -> None:
        super().verify_()
        if (desc := desc_of(self)) is None:
            raise OpError(self, f"sched.op needs a descriptor, as in `{self.USAGE}`")
        if desc.tag not in KERNEL_TAGS:
            raise OpError(self, f"tag {desc.tag} is reserved; {RESERVED_HINT}")
