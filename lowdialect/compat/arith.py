"""Ops of `arith` and `math` that xDSL lacks."""

from typing import Self

from xdsl.dialects.arith import FastMathFlagsAttr
from xdsl.dialects.builtin import TensorType, i1
from xdsl.ir import Attribute, Operation
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    opt_prop_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.parser import Parser
from xdsl.traits import Pure
from xdsl.utils.hints import isa

from lowdialect.diagnostics import OpError

_TESTS = ("math.isnan", "math.isinf", "math.isfinite")
_ARITIES = {
    **dict.fromkeys(("arith.index_castui", "math.erfc", *_TESTS), 1),
    "arith.remf": 2,
    "math.clampf": 3,
}


class _ScalarOp(IRDLOperation):
    """It reads MLIR's custom form, and prints in the generic one."""

    inputs = var_operand_def()
    result = result_def()
    fastmath = opt_prop_def(FastMathFlagsAttr)

    traits = traits_def(Pure())

    def verify_(self) -> None:
        arity = _ARITIES[self.name]
        if len(self.inputs) != arity or len(set(self.inputs.types)) > 1:
            raise OpError(self, f"{self.name} takes {arity} operands of one type")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        names = parser.parse_comma_separated_list(
            parser.Delimiter.NONE, parser.parse_unresolved_operand
        )
        if parser.parse_optional_keyword("to"):  # The bounds of `math.clampf`.
            square = parser.Delimiter.SQUARE
            names += parser.parse_comma_separated_list(square, parser.parse_unresolved_operand)
        properties: dict[str, Attribute] = {}
        if parser.parse_optional_keyword("fastmath"):
            properties["fastmath"] = FastMathFlagsAttr(FastMathFlagsAttr.parse_parameter(parser))
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        given = result = parser.parse_type()
        if parser.parse_optional_keyword("to"):
            result = parser.parse_type()
        elif cls.name in _TESTS:
            result = TensorType(i1, given.shape) if isa(given, TensorType) else i1
        return cls.create(
            operands=[parser.resolve_operand(name, given) for name in names],
            result_types=[result],
            properties=properties,
            attributes=attributes,
        )


def _defined(op_name: str) -> type[Operation]:
    @irdl_op_definition
    class MissingOp(_ScalarOp):
        name = op_name

    return MissingOp


MISSING_OPS = {name: _defined(name) for name in _ARITIES}
