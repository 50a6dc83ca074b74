"""Ops of `arith` and `math` that xDSL lacks, or has only for a truth that is a scalar."""

from typing import Any, Self

from xdsl.dialects.arith import (
    CMPF_COMPARISON_OPERATIONS,
    CMPI_COMPARISON_OPERATIONS,
    CmpfOp,
    CmpiOp,
    FastMathFlagsAttr,
    SelectOp,
)
from xdsl.dialects.builtin import IntegerAttr, TensorType, i1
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
_WITH_TRUTHS: dict[type[Operation], int] = {CmpfOp: 2, CmpiOp: 2, SelectOp: 3}


class _ScalarOp(IRDLOperation):
    """It reads MLIR's custom form, and prints in the generic one."""

    inputs = var_operand_def()
    result = result_def()
    fastmath = opt_prop_def(FastMathFlagsAttr)
    predicate = opt_prop_def(IntegerAttr)

    traits = traits_def(Pure())

    def verify_(self) -> None:
        arity = ({kind.name: n for kind, n in _WITH_TRUTHS.items()} | _ARITIES)[self.name]
        alike = set(self.inputs.types[self.name == SelectOp.name :])
        if len(self.inputs) != arity or len(alike) > 1:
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
        given = parser.parse_type()
        result: Attribute = given
        if parser.parse_optional_keyword("to"):
            result = parser.parse_type()
        elif cls.name in _TESTS:
            result = _truths(given)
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


def _reader(kind: type[Operation]) -> type[Operation]:
    """A stand-in for xDSL's op, which gives one of ours where the truths are a tensor."""
    on_tensors = _defined(kind.name)

    class TruthReader(Operation):
        name = kind.name

        @classmethod
        def parse(cls, parser: Parser) -> Any:
            if kind is SelectOp:
                return cls.create(**_parse_select(parser))
            op = kind.parse(parser)
            if not isa(given := op.operands[0].type, TensorType):
                return op
            parts = {"properties": op.properties, "attributes": op.attributes}
            truths = [TensorType(i1, given.shape)]
            new = cls.create(operands=op.operands, result_types=truths, **parts)
            op.drop_all_references()
            return new

        @classmethod
        def create(cls, **parts: Any) -> Any:
            conditions = [each.type for each in parts["operands"][:1]]
            truths = conditions if kind is SelectOp else parts["result_types"]
            is_shaped = any(isinstance(each, TensorType) for each in truths)
            return (on_tensors if is_shaped else kind).create(**parts)

    return TruthReader


def predicate_of(op: Operation) -> str:
    """That of a comparison, on scalars or on tensors."""
    names = CMPF_COMPARISON_OPERATIONS if op.name == CmpfOp.name else CMPI_COMPARISON_OPERATIONS
    number = op.properties.get("predicate")
    if not (isinstance(number, IntegerAttr) and 0 <= number.value.data < len(names)):
        raise OpError(op, f"{op.name} needs a predicate from 0 to {len(names) - 1}")
    return names[number.value.data]


def _truths(like: Attribute) -> Attribute:
    return TensorType(i1, like.shape) if isa(like, TensorType) else i1


def _parse_select(parser: Parser) -> dict[str, Any]:
    bare = parser.Delimiter.NONE
    start = parser.pos
    names = parser.parse_comma_separated_list(bare, parser.parse_unresolved_operand)
    attributes = parser.parse_optional_attr_dict()
    parser.parse_punctuation(":")
    *stated, result = parser.parse_comma_separated_list(bare, parser.parse_type)
    # xDSL leaves the condition's type out, even after a comparison of tensors.
    known = (each.type for each in parser.ssa_values.get(names[0].operand_name, ()))
    condition = next(iter(stated), None) or next((x for x in known if x == _truths(result)), i1)
    operands = parser.resolve_operands(names, [condition, result, result], start)
    return {"operands": operands, "result_types": [result], "attributes": attributes}


MISSING_OPS = {name: _defined(name) for name in _ARITIES}
MISSING_OPS |= {kind.name: _reader(kind) for kind in _WITH_TRUTHS}
