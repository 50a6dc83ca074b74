"""`linalg.softmax`, which xDSL lacks."""

from typing import Self

from xdsl.dialects.builtin import I64, AnyFloat, IntegerAttr, MemRefType, TensorType, i64
from xdsl.irdl import IRDLOperation, irdl_op_definition, operand_def, prop_def, var_result_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.hints import isa

from lowdialect.compat.linalg_syntax import parse_operands, parse_results, print_operands
from lowdialect.diagnostics import OpError


@irdl_op_definition
class SoftmaxOp(IRDLOperation):
    """`linalg.softmax dimension(1) ins(%x : !t) outs(%y : !t) -> !t`"""

    name = "linalg.softmax"

    input = operand_def()
    output = operand_def()
    result = var_result_def(TensorType)
    dimension = prop_def(IntegerAttr[I64])

    def verify_(self) -> None:
        kind = self.output.type
        if not isa(kind, MemRefType | TensorType) or not isinstance(kind.element_type, AnyFloat):
            raise OpError(self, f"linalg.softmax takes arrays of floats, not {kind}")
        if not 0 <= self.dimension.value.data < kind.get_num_dims():
            raise OpError(self, f"{kind} has no axis {self.dimension.value.data}")
        if list(self.result_types) != [kind] * isinstance(kind, TensorType):
            raise OpError(
                self, "linalg.softmax has its output's type as a result if that is a tensor"
            )

    def print(self, printer: Printer) -> None:
        printer.print_op_attributes(self.attributes)
        printer.print_string(f" dimension({self.dimension.value.data})")
        print_operands(printer, [self.input], [self.output], self.result_types)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        attributes = parser.parse_optional_attr_dict()
        parser.parse_keyword("dimension")
        with parser.in_parens():
            dimension = IntegerAttr(parser.parse_integer(), i64)
        operands = [*parse_operands("ins", parser), *parse_operands("outs", parser)]
        return cls.create(
            operands=operands,
            result_types=parse_results(parser),
            properties={"dimension": dimension},
            attributes=attributes,
        )
