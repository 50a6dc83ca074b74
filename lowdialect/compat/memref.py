"""What xDSL lacks of `memref`: one op, and the custom syntax of three others."""

from typing import Any, Self

from xdsl.dialect_interfaces.op_asm import OpAsmDialectInterface
from xdsl.dialects import memref
from xdsl.dialects.builtin import (
    AffineMapAttr,
    Builtin,
    DenseResourceAttr,
    IntegerAttr,
    MemRefType,
    StringAttr,
    TensorType,
    UnitAttr,
)
from xdsl.ir import Attribute, Operation
from xdsl.ir.affine import AffineDimExpr
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import SymbolOpInterface
from xdsl.utils.hints import isa

from lowdialect.compat.sparse import parse_sparse
from lowdialect.compat.stand_ins import stand_in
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


@irdl_op_definition
class MemRefGlobalOp(IRDLOperation):
    """As xDSL's, but its value may be a resource. It is read in MLIR's custom form too.

    `memref.global "private" constant @w : memref<2xf32> = dense<[1.0, 2.0]>`
    """

    name = "memref.global"

    sym_name = prop_def(StringAttr)
    sym_visibility = opt_prop_def(StringAttr)
    type = prop_def(MemRefType)
    initial_value = opt_prop_def()
    constant = opt_prop_def(UnitAttr)
    alignment = opt_prop_def(IntegerAttr)

    traits = traits_def(SymbolOpInterface())

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        properties: dict[str, Attribute] = {}
        if (visibility := parser.parse_optional_str_literal()) is not None:
            properties["sym_visibility"] = StringAttr(visibility)
        if parser.parse_optional_keyword("constant"):
            properties["constant"] = UnitAttr()
        properties["sym_name"] = parser.parse_symbol_name()
        parser.parse_punctuation(":")
        kind = properties["type"] = parser.parse_type()
        if isa(kind, MemRefType) and parser.parse_optional_punctuation("="):
            properties["initial_value"] = _parse_elements(parser, kind)
        attributes = parser.parse_optional_attr_dict()
        properties |= {key: attributes.pop(key) for key in ["alignment"] if key in attributes}
        return cls.create(properties=properties, attributes=attributes)


def _parse_elements(parser: Parser, like: MemRefType) -> Attribute:
    """A constant array without its type."""
    kind: Any = TensorType(like.element_type, like.shape)
    if parser.parse_optional_keyword("uninitialized"):
        return UnitAttr()
    if parser.parse_optional_keyword("dense_resource"):
        table = Builtin.get_interface(OpAsmDialectInterface)
        assert table is not None
        with parser.in_angle_brackets():
            handle = parser._parse_dialect_resource_handle("builtin", table)
        return DenseResourceAttr.from_params(handle, kind)
    if parser.parse_optional_keyword("sparse"):
        return parse_sparse(parser, kind)
    parser.parse_keyword("dense")
    return parser.parse_dense_int_or_fp_elements_attr(kind)


def _with_syntax(kind: type[Operation], operands: int) -> type[Operation]:
    """A stand-in for `kind` that reads `%a : type to type`, or `%a, %b : type to type`."""

    def parse(parser: Parser) -> Operation:
        start = parser.pos
        bare = parser.Delimiter.NONE
        names = parser.parse_comma_separated_list(bare, parser.parse_unresolved_operand)
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        types = [parser.parse_type()]
        parser.parse_keyword("to")
        types.append(parser.parse_type())
        values = parser.resolve_operands(names, types[:operands], start)
        return kind.create(operands=values, result_types=types[operands:], attributes=attributes)

    return stand_in(kind.name, parse, kind.create)


READERS: dict[str, type[Operation]] = {
    MemRefGlobalOp.name: MemRefGlobalOp,
    MemRefTransposeOp.name: MemRefTransposeOp,
    memref.CastOp.name: _with_syntax(memref.CastOp, operands=1),
    memref.CopyOp.name: _with_syntax(memref.CopyOp, operands=2),
}
