"""Ops of `arith` and `math` that xDSL lacks, or has only on scalars or without their flags."""

from typing import Any, Self

from xdsl.dialects import arith
from xdsl.dialects.arith import (
    CMPF_COMPARISON_OPERATIONS,
    CMPI_COMPARISON_OPERATIONS,
    CmpfOp,
    CmpiOp,
    FastMathFlagsAttr,
    IntegerOverflowAttr,
    SelectOp,
)
from xdsl.dialects.builtin import IntegerAttr, TensorType, VectorType, i1, i32
from xdsl.ir import Attribute, Operation
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    opt_prop_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.parser import Parser
from xdsl.traits import Pure
from xdsl.utils.hints import isa

from lowdialect.compat.stand_ins import stand_in
from lowdialect.diagnostics import OpError

_TESTS = ("math.isnan", "math.isinf", "math.isfinite", "math.isnormal")
_SCALING = ("arith.scaling_extf", "arith.scaling_truncf")
_ARITIES = {
    **dict.fromkeys(("arith.index_castui", "math.erfc", "math.sincos", *_TESTS), 1),
    **dict.fromkeys(("arith.remf", *_SCALING), 2),
    "math.clampf": 3,
}
_WITH_TRUTHS: dict[type[Operation], int] = {CmpfOp: 2, CmpiOp: 2, SelectOp: 3}
_FLOAT_CASTS = (arith.ExtFOp, arith.TruncFOp)
_SCALAR_CASTS = (
    *(arith.ExtSIOp, arith.ExtUIOp, arith.TruncIOp, arith.IndexCastOp),
    *(arith.SIToFPOp, arith.UIToFPOp, arith.FPToSIOp, arith.FPToUIOp),
)
_MAYBE_EXACT = (arith.DivSIOp, arith.DivUIOp, arith.ShRSIOp, arith.ShRUIOp)
_ROUNDINGS = ("to_nearest_even", "downward", "upward", "toward_zero", "to_nearest_away")
_ALL_ARITIES = {
    **_ARITIES,
    **{kind.name: count for kind, count in _WITH_TRUTHS.items()},
    **{kind.name: 1 for kind in (*_FLOAT_CASTS, *_SCALAR_CASTS)},
}


class _ScalarOp(IRDLOperation):
    """An `arith` or `math` op of ours. It reads MLIR's custom form, and prints the generic one."""

    inputs = var_operand_def()
    outputs = var_result_def()
    fastmath = opt_prop_def(FastMathFlagsAttr)
    predicate = opt_prop_def(IntegerAttr)
    roundingmode = opt_prop_def(IntegerAttr)

    traits = traits_def(Pure())

    def verify_(self) -> None:
        arity = _ALL_ARITIES[self.name]
        alike = set(self.inputs.types[self.name in (SelectOp.name, *_SCALING) :])
        if len(self.inputs) != arity or len(alike) > 1:
            raise OpError(self, f"{self.name} takes {arity} operands of one type")
        if len(self.outputs) != (count := _result_count(self.name)):
            raise OpError(self, f"{self.name} has {count} results, not {len(self.outputs)}")
        if self.roundingmode and self.roundingmode.value.data not in range(len(_ROUNDINGS)):
            raise OpError(self, f"the rounding mode must be one of {', '.join(_ROUNDINGS)}")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        return cls.create(**_parse_parts(cls.name, parser))


def _result_count(name: str) -> int:
    return 2 if name == "math.sincos" else 1


def _parse_parts(name: str, parser: Parser) -> dict[str, Any]:
    """`%a, %b FLAGS {attributes} : type`, or with a type for each operand, or `to` a result's."""
    bare = parser.Delimiter.NONE
    start = parser.pos
    names = parser.parse_comma_separated_list(bare, parser.parse_unresolved_operand)
    if parser.parse_optional_keyword("to"):  # The bounds of `math.clampf`.
        square = parser.Delimiter.SQUARE
        names += parser.parse_comma_separated_list(square, parser.parse_unresolved_operand)
    properties: dict[str, Attribute] = {}
    if rounding := parser.parse_optional_keyword_in(_ROUNDINGS):
        properties["roundingmode"] = IntegerAttr(_ROUNDINGS.index(rounding), i32)
    if parser.parse_optional_keyword("fastmath"):
        properties["fastmath"] = FastMathFlagsAttr(FastMathFlagsAttr.parse_parameter(parser))
    elif parser.parse_optional_keyword("overflow"):
        IntegerOverflowAttr.parse_parameter(parser)
    else:
        parser.parse_optional_keyword("exact")
    attributes = parser.parse_optional_attr_dict()
    parser.parse_punctuation(":")
    given = parser.parse_comma_separated_list(bare, parser.parse_type)
    result = _truths(given[0]) if name in _TESTS else given[0]
    if parser.parse_optional_keyword("to"):
        result = parser.parse_type()
    return {
        "operands": parser.resolve_operands(
            names, given if given[1:] else given * len(names), start
        ),
        "result_types": [result] * _result_count(name),
        "properties": properties,
        "attributes": attributes,
    }


def _defined(op_name: str) -> type[Operation]:
    @irdl_op_definition
    class MissingOp(_ScalarOp):
        name = op_name

    return MissingOp


def _truth_reader(kind: type[Operation]) -> type[Operation]:
    """A stand-in for a comparison or a select. It gives an op of ours on tensors of `i1`."""
    on_tensors = _defined(kind.name)

    def parse(parser: Parser) -> Operation:
        if kind is SelectOp:
            return create(**_parse_select(parser))
        op = kind.parse(parser)
        if not isa(given := op.operands[0].type, TensorType):
            return op
        new = create(
            operands=op.operands,
            result_types=[TensorType(i1, given.shape)],
            properties=op.properties,
            attributes=op.attributes,
        )
        op.drop_all_references()
        return new

    def create(**parts: Any) -> Operation:
        conditions = [each.type for each in parts["operands"][:1]]
        truths = conditions if kind is SelectOp else parts["result_types"]
        is_shaped = any(isinstance(each, TensorType) for each in truths)
        return (on_tensors if is_shaped else kind).create(**parts)

    return stand_in(kind.name, parse, create)


def _flag_reader(kind: type[Operation]) -> type[Operation]:
    """A stand-in for xDSL's op that drops the flags which only permit optimisations.

    It gives an op of ours for a rounding other than the default, and for a cast of an array that
    xDSL has only on scalars.
    """
    ours = _defined(kind.name)

    def parse(parser: Parser) -> Operation:
        return create(**_parse_parts(kind.name, parser))

    def create(**parts: Any) -> Operation:
        properties = parts.get("properties", {})
        for flag in ("fastmath", "overflowFlags", "isExact"):
            properties.pop(flag, None)
        if properties.get("roundingmode") == IntegerAttr(0, i32):
            del properties["roundingmode"]
        is_shaped = any(isinstance(x, TensorType | VectorType) for x in parts["result_types"])
        lacks = "roundingmode" in properties or (is_shaped and kind in _SCALAR_CASTS)
        return (ours if lacks and kind not in _MAYBE_EXACT else kind).create(**parts)

    return stand_in(kind.name, parse, create)


def check_rounding(op: Operation) -> None:
    """Refuse any rounding but to nearest even, which is all that kernels and the evaluator do."""
    if isinstance(op, _ScalarOp) and op.roundingmode and (mode := op.roundingmode.value.data):
        message = f"{op.name} rounds {_ROUNDINGS[mode]} here, but only {_ROUNDINGS[0]} is supported"
        raise OpError(op, message)


def predicate_of(op: Operation) -> str:
    """The predicate of a comparison, on scalars or on tensors, such as `olt`."""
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


READERS = {name: _defined(name) for name in _ARITIES}
READERS |= {kind.name: _truth_reader(kind) for kind in _WITH_TRUTHS}
READERS |= {x.name: _flag_reader(x) for x in (*_FLOAT_CASTS, *_SCALAR_CASTS, *_MAYBE_EXACT)}
