"""The loops of a tile program, and the ops that give its sizes and spans.

`scf.for`, `scf.if` and `arith` on `index` values do the rest. Indices have 32 bits.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

from xdsl.dialects.builtin import IndexType, MemRefType
from xdsl.dialects.func import FuncOp
from xdsl.dialects.utils import AbstractYieldOperation
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    region_def,
    result_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import HasParent, IsTerminator, NoTerminator, Pure

from lowdialect.compat.nominal import NominalMeta
from lowdialect.diagnostics import OpError
from lowdialect.operands import parse_value
from lowdialect.records import print_attributes, read_record
from lowdialect.spelling import field_names
from lowdialect.tile.base import ValueOp, check_attributes, check_axes_are_in_scope
from lowdialect.tile.decisions import Budget, Plan
from lowdialect.tile.kernel import check_axis_letters, check_kernel
from lowdialect.tile.types import LARGEST_SIDE, SpanAxis, SpanType, span_of

AXES = "tile.axes"
"""On a function: a letter for each axis of each argument. Those that share one have one size."""


@irdl_op_definition
class TileYieldOp(AbstractYieldOperation[Attribute]):
    """Ends a loop with what it carries, or an elementwise region with one element."""

    name = "tile.yield"

    traits = traits_def(IsTerminator())


def _print_body(op: Operation, printer: Printer) -> None:
    printer.print_string(" attributes" * bool(op.attributes))
    print_attributes(printer, op.attributes)
    printer.print_string(" ")
    printer.print_region(op.regions[0], print_entry_block_args=False, print_empty_block=False)


def _parse_body(
    parser: Parser, arguments: Sequence[Parser.Argument]
) -> tuple[dict[str, Attribute], Region]:
    attributes = (
        parser.parse_optional_attr_dict() if parser.parse_optional_keyword("attributes") else {}
    )
    return attributes, parser.parse_region(arguments)


@irdl_op_definition
class GridOp(IRDLOperation, metaclass=NominalMeta):
    """The loop over a kernel's work items, which are independent. It holds the kernel's plan.

    `tile.grid %h: index to %heads, %m: !tile.span<m> to %rows {...}`

    A function with one is a kernel. Its arguments are arrays, indices and f32 numbers.
    """

    name = "tile.grid"

    extents = var_operand_def(IndexType)
    body = region_def("single_block")

    traits = traits_def(NoTerminator(), HasParent(FuncOp))

    def __init__(self, extents: Sequence[SSAValue], body: Block) -> None:
        super().__init__(operands=[extents], regions=[Region(body)])

    @property
    def plan(self) -> Plan | None:
        is_planned = any(name in self.attributes for name in field_names(Plan))
        return read_record(Plan, self) if is_planned else None

    @property
    def budget(self) -> Budget:
        return read_record(Budget, self)

    @property
    def function(self) -> FuncOp:
        function = self.parent_op()
        assert isinstance(function, FuncOp)
        return function

    @property
    def spans(self) -> list[SpanAxis]:
        """Of all the function's loops, in order of appearance."""
        loops = (op for op in self.function.walk() if isinstance(op, GridOp | SpanLoopOp))
        types = (each for loop in loops for each in loop.body.block.arg_types)
        return [each.data for each in types if isinstance(each, SpanType)]

    def sizes(self, tile: Sequence[int]) -> dict[str, int]:
        """The step of each span, given those that are not stated."""
        chosen = iter(tile)
        return {str(span.axis): span.size or next(chosen) for span in self.spans}

    def verify_(self) -> None:
        check_attributes(self, Plan, Budget)
        types = self.body.block.arg_types
        if not self.extents or len(types) != len(self.extents):
            raise OpError(self, "tile.grid needs one or more extents, and an argument for each")
        if not all(isinstance(each, IndexType | SpanType) for each in types):
            raise OpError(self, "each argument of tile.grid is an index or a span")
        if sum(isinstance(op, GridOp) for op in self.function.walk()) > 1:
            raise OpError(self, "a kernel has one tile.grid; give each its own function")
        check_kernel(self.function, self)
        if (axes := self.function.attributes.get(AXES)) is not None:
            check_axis_letters(self.function, axes)
        names = [span.axis for span in self.spans]
        for name in names:
            if isinstance(name, int) or names.count(name) > 1:
                raise OpError(self, f"each loop's span needs a name of its own, not {name}")
        free = [str(span.axis) for span in self.spans if span.size is None]
        _ = self.budget
        if (plan := self.plan) and len(plan.tile) != len(free):
            wanted = f"a size for each of {', '.join(free)}" if free else "no sizes"
            raise OpError(self, f"tile needs {wanted}, not {list(plan.tile)}")
        for size in plan.tile if plan else ():
            if not 1 <= size <= LARGEST_SIDE:
                raise OpError(self, f"a tile's side is from 1 to {LARGEST_SIDE}, not {size}")

    def print(self, printer: Printer) -> None:
        def print_axis(axis: int) -> None:
            printer.print_block_argument(self.body.block.args[axis])
            printer.print_string(" to ")
            printer.print_operand(self.extents[axis])

        printer.print_string(" ")
        printer.print_list(range(len(self.extents)), print_axis)
        _print_body(self, printer)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        def parse_axis() -> tuple[Parser.Argument, SSAValue]:
            argument = parser.parse_argument()
            parser.parse_keyword("to")
            return argument, parse_value(parser)

        axes = parser.parse_comma_separated_list(parser.Delimiter.NONE, parse_axis)
        attributes, body = _parse_body(parser, [argument for argument, _ in axes])
        extents = [extent for _, extent in axes]
        return cls.create(operands=extents, attributes=attributes, regions=[body])


def grid_of(function: Operation) -> GridOp | None:
    """The grid of a function that is a tile program."""
    ops = (op for region in function.regions for block in region.blocks for op in block.ops)
    return next((op for op in ops if isinstance(op, GridOp)), None)


@irdl_op_definition
class SpanLoopOp(IRDLOperation, metaclass=NominalMeta):
    """A sequential loop over spans. The last is cut short at `stop`.

    `%sum = tile.for %k: !tile.span<k> = %start to %stop carry(%acc = %zero) {... tile.yield ...}`
    """

    name = "tile.for"

    start = operand_def(IndexType)
    stop = operand_def(IndexType)
    firsts = var_operand_def()
    lasts = var_result_def()
    body = region_def("single_block")

    def __init__(
        self, start: SSAValue, stop: SSAValue, firsts: Sequence[SSAValue], body: Block
    ) -> None:
        """`body` takes the span, and then what it carries."""
        types = [value.type for value in firsts]
        super().__init__(
            operands=[start, stop, firsts], result_types=[types], regions=[Region(body)]
        )

    @property
    def span(self) -> SpanAxis:
        return span_of(self.body.block.args[0])

    def verify(self, verify_nested_ops: bool = True) -> None:
        """First the yield, for whose absence xDSL blames the body's last op."""
        if not all(isinstance(block.last_op, TileYieldOp) for block in self.body.blocks):
            raise OpError(self, "tile.for ends with a tile.yield of what it carries")
        super().verify(verify_nested_ops)

    def verify_(self) -> None:
        check_attributes(self)
        check_axes_are_in_scope(self)
        types = self.body.block.arg_types
        if not types or not isinstance(types[0], SpanType):
            raise OpError(self, "the first argument of tile.for is a span")
        last = self.body.block.ops.last or self
        for carried in (types[1:], last.operand_types, self.operand_types[2:]):
            if tuple(carried) != tuple(self.result_types):
                wanted, found = (", ".join(map(str, each)) for each in (self.result_types, carried))
                raise OpError(last, f"tile.for carries ({wanted}), not ({found})")

    def print(self, printer: Printer) -> None:
        def print_carried(index: int) -> None:
            printer.print_operand(self.body.block.args[index + 1])
            printer.print_string(" = ")
            printer.print_operand(self.firsts[index])

        printer.print_string(" ")
        printer.print_block_argument(self.body.block.args[0])
        printer.print_string(" = ")
        printer.print_list((self.start, self.stop), printer.print_operand, " to ")
        if self.firsts:
            printer.print_string(" carry")
            with printer.in_parens():
                printer.print_list(range(len(self.firsts)), print_carried)
        _print_body(self, printer)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        arguments = [parser.parse_argument()]
        parser.parse_punctuation("=")
        operands = [parse_value(parser)]
        parser.parse_keyword("to")
        operands.append(parse_value(parser))

        def parse_carried() -> None:
            name = parser.parse_argument(expect_type=False)
            parser.parse_punctuation("=")
            operands.append(parse_value(parser))
            arguments.append(name.resolve(operands[-1].type))

        if parser.parse_optional_keyword("carry"):
            parser.parse_comma_separated_list(parser.Delimiter.PAREN, parse_carried)
        attributes, body = _parse_body(parser, arguments)
        types = [value.type for value in operands[2:]]
        return cls.create(
            operands=operands, result_types=types, attributes=attributes, regions=[body]
        )


@dataclass(frozen=True)
class AlongAxis:
    axis: int


@irdl_op_definition
class DimOp(ValueOp):
    """A size of an array."""

    name = "tile.dim"
    USAGE: ClassVar[str] = "%rows = tile.dim %array {axis = 0} : index"
    RECORDS: ClassVar[tuple[type, ...]] = (AlongAxis,)

    array = operand_def(MemRefType)
    result = result_def(IndexType)

    traits = traits_def(Pure())

    @property
    def axis(self) -> int:
        return read_record(AlongAxis, self).axis

    def verify_(self) -> None:
        super().verify_()
        assert isinstance(self.array.type, MemRefType)
        if not 0 <= self.axis < len(self.array.type.shape):
            raise OpError(self, f"{self.array.type} has no axis {self.axis}")


@irdl_op_definition
class RangeOp(ValueOp):
    """A span that starts anywhere. Its axis is a constant, or that of an enclosing loop."""

    name = "tile.range"
    USAGE: ClassVar[str] = "%all = tile.range %c0 : !tile.span<64>"

    start = operand_def(IndexType)
    result = result_def(SpanType)

    traits = traits_def(Pure())

    def verify_(self) -> None:
        super().verify_()
        if span_of(self.result).size is not None:
            raise self.misuse("only a loop states the size of an axis")


class SpanQuery(ValueOp):
    span = operand_def(SpanType)
    result = result_def(IndexType)

    traits = traits_def(Pure())


@irdl_op_definition
class StartOp(SpanQuery):
    """A span's first index."""

    name = "tile.start"
    USAGE: ClassVar[str] = "%first = tile.start %m : index"


@irdl_op_definition
class StopOp(SpanQuery):
    """The index after a span's last."""

    name = "tile.stop"
    USAGE: ClassVar[str] = "%end = tile.stop %m : index"


@irdl_op_definition
class StepSizeOp(SpanQuery):
    """How many indices a span has, unless it is cut short. It is a constant once planned."""

    name = "tile.size"
    USAGE: ClassVar[str] = "%size = tile.size %m : index"


@irdl_op_definition
class NumberOp(SpanQuery):
    """How many spans come before this one, in the loop that declares its axis."""

    name = "tile.number"
    USAGE: ClassVar[str] = "%number = tile.number %m : index"

    def verify_(self) -> None:
        super().verify_()
        if isinstance(span_of(self.span).axis, int):
            raise self.misuse("a span of constant size belongs to no loop")


CONTROL_OPS = (
    GridOp,
    SpanLoopOp,
    TileYieldOp,
    DimOp,
    RangeOp,
    StartOp,
    StopOp,
    StepSizeOp,
    NumberOp,
)
