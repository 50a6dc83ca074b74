"""What xDSL lacks of `memref`: one op, and the custom syntax of two others."""

from typing import Any, Self

from xdsl.dialects import memref
from xdsl.dialects.builtin import AffineMapAttr, MemRefType
from xdsl.ir import Operation
from xdsl.ir.affine import AffineDimExpr
from xdsl.irdl import IRDLOperation, irdl_op_definition, operand_def, prop_def, result_def
from xdsl.parser import Parser
from xdsl.printer import Printer

from lowdialect.diagnostics import OpError


@irdl_op_definition
class MemRefTransposeOp(IRDLOperation):
    """The same memory with its axes rearranged.

    `memref.transpose %a (i, j) -> (j, i) : memref<2x3xf32> to memref<3x2xf32, strided<[1, 3]>>`
    """

    name = "memref.transpose"

    source = operand_def(MemRefType)
    permutation = prop_def(AffineMapAttr)
    result = result_def(MemRefType)

    def verify_(self) -> None:
        assert isinstance(self.source.type, MemRefType)
        shape = self.source.type.get_shape()
        indices = self.permutation.data.results
        order = [index.position if isinstance(index, AffineDimExpr) else -1 for index in indices]
        if sorted(order) != list(range(len(shape))):
            raise OpError(self, f"{self.permutation.data} must name each of {len(shape)} axes once")
        if (wanted := [shape[axis] for axis in order]) != list(self.result.type.get_shape()):
            raise OpError(self, f"the result must have the shape {wanted}")

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_operand(self.source)
        printer.print_string(f" {self.permutation.data}")
        printer.print_op_attributes(self.attributes)
        printer.print_string(" : ")
        printer.print_list((self.source.type, self.result.type), printer.print_attribute, " to ")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        source = parser.parse_unresolved_operand()
        permutation = AffineMapAttr(parser.parse_affine_map())
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        operand = parser.resolve_operand(source, parser.parse_type())
        parser.parse_keyword("to")
        return cls.create(
            operands=[operand],
            result_types=[parser.parse_type()],
            properties={"permutation": permutation},
            attributes=attributes,
        )


def _with_syntax(kind: type[Operation], operands: int) -> type[Operation]:
    """A stand-in for `kind` that reads `%a : type to type`, or `%a, %b : type to type`."""

    class ConversionReader(Operation):
        name = kind.name

        @classmethod
        def parse(cls, parser: Parser) -> Any:
            start = parser.pos
            bare = parser.Delimiter.NONE
            names = parser.parse_comma_separated_list(bare, parser.parse_unresolved_operand)
            attributes = parser.parse_optional_attr_dict()
            parser.parse_punctuation(":")
            types = [parser.parse_type()]
            parser.parse_keyword("to")
            types.append(parser.parse_type())
            values = parser.resolve_operands(names, types[:operands], start)
            return kind.create(
                operands=values, result_types=types[operands:], attributes=attributes
            )

        @classmethod
        def create(cls, **parts: Any) -> Any:
            return kind.create(**parts)

    return ConversionReader


READERS: dict[str, type[Operation]] = {
    MemRefTransposeOp.name: MemRefTransposeOp,
    memref.CastOp.name: _with_syntax(memref.CastOp, operands=1),
    memref.CopyOp.name: _with_syntax(memref.CopyOp, operands=2),
}
