"""`ValueOp`, the base of a tile program's ops: `%r = tile.x operands {attributes} : type`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import ClassVar, Self

from xdsl.ir import Attribute, Operation, Region, SSAValue
from xdsl.irdl import IRDLOperation
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from lowdialect.compat.nominal import NominalMeta
from lowdialect.diagnostics import OpError
from lowdialect.errors import suggest
from lowdialect.operands import parse_optional_value, parse_value
from lowdialect.records import print_attributes, read_record
from lowdialect.spelling import check_namespaced_names, field_names
from lowdialect.tile.decisions import OpDecisions
from lowdialect.tile.types import SpanAxis, SpanType, TileValue, TileValueType, tile_of


def spans_around(op: Operation) -> Iterator[SpanAxis]:
    """Those of the loops that enclose `op`, innermost first."""
    while (block := op.parent) is not None and (outer := block.parent_op()) is not None:
        yield from (each.data for each in block.arg_types if isinstance(each, SpanType))
        op = outer


def check_axes_are_in_scope(op: Operation) -> None:
    types = op.result_types
    named = {axis for each in types if isinstance(each, TileValueType) for axis in each.data.shape}
    named |= {each.data.axis for each in types if isinstance(each, SpanType)}
    known = [str(span.axis) for span in spans_around(op)]
    for axis in named:
        if isinstance(axis, str) and axis not in known:
            raise OpError(op, f"no enclosing loop has the span {axis}{suggest(axis, known)}")


def check_attributes(op: Operation, *records: type) -> None:
    """Its attributes are the fields of these dataclasses, and those of other dialects."""
    known = field_names(*records)
    for name in op.attributes:
        if name not in known and "." not in name:
            raise OpError(op, f"{op.name} has no attribute {name}{suggest(name, known)}")
    check_namespaced_names(op)


class ValueOp(IRDLOperation, metaclass=NominalMeta):
    """Operands are written without their types, so each is defined before it is used."""

    USAGE: ClassVar[str]
    """An example, for errors and the reference."""
    RECORDS: ClassVar[tuple[type, ...]] = ()
    """The dataclasses that its attributes hold."""

    def __init__(
        self,
        operands: Sequence[SSAValue] = (),
        result: TileValue | Attribute | None = None,
        attributes: Mapping[str, Attribute] = {},
        regions: Sequence[Region] = (),
    ) -> None:
        """`operands` is a flat list, which the verifier matches to the op's."""
        result = TileValueType(result) if isinstance(result, TileValue) else result
        Operation.__init__(
            self,
            operands=operands,
            result_types=[] if result is None else [result],
            attributes=attributes,
            regions=regions,
        )

    @property
    def tile(self) -> TileValue:
        """The type of the result."""
        return tile_of(self.results[0])

    @property
    def placement(self) -> OpDecisions:
        return read_record(OpDecisions, self)

    def misuse(self, cause: str) -> OpError:
        return OpError(self, f"{self.name} is written `{self.USAGE}`; {cause}")

    def verify(self, verify_nested_ops: bool = True) -> None:
        """xDSL's check of the declared operands and results, with the op's usage in the error."""
        try:
            super().verify(verify_nested_ops=False)
        except VerifyException as error:
            raise self.misuse(" ".join(str(error).split())) from error
        for region in self.regions if verify_nested_ops else ():
            region.verify()

    def verify_(self) -> None:
        check_attributes(self, *self.RECORDS)
        for record in self.RECORDS:
            read_record(record, self)
        check_axes_are_in_scope(self)

    def require(self, expected: TileValue) -> None:
        """The result has this shape and element type."""
        if self.tile.laid_out(None) != (plain := expected.laid_out(None)):
            raise OpError(self, f"{self.name} gives {plain} here, not {self.tile}")

    def print_operands(self, printer: Printer) -> None:
        if self.operands:
            printer.print_string(" ")
            printer.print_list(self.operands, printer.print_operand)

    @classmethod
    def parse_operands(cls, parser: Parser) -> list[SSAValue]:
        values = [first] if (first := parse_optional_value(parser)) else []
        while values and parser.parse_optional_punctuation(","):
            values.append(parse_value(parser))
        return values

    def print(self, printer: Printer) -> None:
        self.print_operands(printer)
        print_attributes(printer, self.attributes)
        if self.results:
            printer.print_string(" : ")
            printer.print_attribute(self.result_types[0])
        for region in self.regions:
            printer.print_string(" ")
            printer.print_region(region)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        operands = cls.parse_operands(parser)
        attributes = parser.parse_optional_attr_dict()
        result = parser.parse_type() if parser.parse_optional_punctuation(":") else None
        regions = [parser.parse_region() for _ in cls.get_irdl_definition().regions]
        return cls(operands, result, attributes, regions)
