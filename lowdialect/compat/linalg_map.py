"""`linalg.map` and `linalg.reduce`, each read as the `linalg.generic` that it stands for.

xDSL lacks the first, and its `linalg.reduce` has one input and no short form.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from xdsl.dialects.builtin import UNKNOWN_LOC, AffineMapAttr, DenseArrayBase, MemRefType, TensorType
from xdsl.dialects.linalg.attrs import IteratorTypeAttr
from xdsl.dialects.linalg.ops import GenericOp, YieldOp
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.ir.affine import AffineMap
from xdsl.parser import Parser
from xdsl.utils.hints import isa

from lowdialect.compat.linalg_syntax import parse_operands
from lowdialect.compat.stand_ins import stand_in
from lowdialect.errors import Error


def _parse_map(parser: Parser) -> Operation:
    payload = _parse_payload(parser)
    attributes = parser.parse_optional_attr_dict()
    inputs = parse_operands("ins", parser, optional=True)
    operands = [*inputs, *parse_operands("outs", parser)]
    attributes |= parser.parse_optional_attr_dict()
    if len(operands) != len(inputs) + 1:
        raise Error(f"linalg.map takes one output, but has {len(operands) - len(inputs)}")
    if payload is not None:
        return _generic(operands, _short_body(parser, *payload, operands, slice(-1)), attributes)
    arguments = parser.parse_comma_separated_list(parser.Delimiter.PAREN, parser.parse_argument)
    return _generic(operands, parser.parse_region(arguments), attributes)


def _create_map(**parts: Any) -> Operation:
    if len(parts["regions"]) != 1 or not parts["operands"] or parts["successors"]:
        raise Error("linalg.map takes its inputs, one output and one region")
    op = _generic(parts["operands"], parts["regions"][0], parts["attributes"])
    if list(op.result_types) != list(parts["result_types"]):
        raise Error("linalg.map has its output's type as a result if that is a tensor")
    op.location = parts["location"] or UNKNOWN_LOC
    return op


def _parse_reduce(parser: Parser) -> Operation:
    payload = _parse_payload(parser)
    attributes = parser.parse_optional_attr_dict()
    operands = [*parse_operands("ins", parser), *parse_operands("outs", parser)]
    parser.parse_keyword("dimensions")
    parser.parse_punctuation("=")
    axes = parser.parse_comma_separated_list(parser.Delimiter.SQUARE, parser.parse_integer)
    attributes |= parser.parse_optional_attr_dict()
    if payload is not None:  # Its op takes the total first.
        body = _short_body(parser, *payload, operands, slice(None, None, -1))
        return _reduction(operands, axes, body, attributes)
    arguments = parser.parse_comma_separated_list(parser.Delimiter.PAREN, parser.parse_argument)
    return _reduction(operands, axes, parser.parse_region(arguments), attributes)


def _create_reduce(**parts: Any) -> Operation:
    given = {**parts["properties"], **parts["attributes"]}
    axes = given.pop("dimensions", None)
    if len(parts["regions"]) != 1 or not isinstance(axes, DenseArrayBase):
        raise Error("linalg.reduce takes one region, and dimensions = array<i64: ...>")
    op = _reduction(parts["operands"], axes.get_values(), parts["regions"][0], given)
    op.location = parts["location"] or UNKNOWN_LOC
    return op


def _parse_payload(parser: Parser) -> tuple[str, dict[str, Attribute]] | None:
    if not parser.parse_optional_punctuation("{"):
        return None
    payload = parser.parse_identifier(), parser.parse_optional_attr_dict()
    parser.parse_punctuation("}")
    return payload


def _reduction(
    operands: Sequence[SSAValue],
    axes: Sequence[float],
    body: Region,
    attributes: Mapping[str, Attribute],
) -> Operation:
    count, odd = divmod(len(operands), 2)
    if odd or not count:
        raise Error("linalg.reduce takes an output for each input")
    rank = _shaped(operands[0]).get_num_dims()
    if list(axes) != [axis for axis in range(rank) if axis in axes]:
        raise Error(f"dimensions must be axes below {rank}, in ascending order")
    whole = AffineMap.identity(rank)
    kept = AffineMap(rank, 0, tuple(x for n, x in enumerate(whole.results) if n not in axes))
    kinds = IteratorTypeAttr.parallel(), IteratorTypeAttr.reduction()
    generic = GenericOp(
        operands[:count],
        operands[count:],
        body,
        [AffineMapAttr(whole)] * count + [AffineMapAttr(kept)] * count,
        [kinds[axis in axes] for axis in range(rank)],
        [each.type for each in operands[count:] if isinstance(each.type, TensorType)],
    )
    generic.attributes.update(attributes)
    return generic


def _shaped(operand: SSAValue) -> MemRefType | TensorType[Attribute]:
    if not isa(operand.type, MemRefType | TensorType):
        raise Error(f"this op takes ranked memrefs or tensors, not {operand.type}")
    return operand.type


def _short_body(
    parser: Parser,
    name: str,
    properties: Mapping[str, Attribute],
    operands: Sequence[SSAValue],
    taken: slice,
) -> Region:
    """`{ arith.addf }` is a body of that one op, on an element of each `taken` operand."""
    block = Block(arg_types=[_shaped(operand).get_element_type() for operand in operands])
    if (kind := parser.ctx.get_optional_op(name)) is None:
        raise Error(f"unknown op {name}")
    op = kind.create(
        operands=block.args[taken], result_types=block.arg_types[-1:], properties=properties
    )
    block.add_ops([op, YieldOp(*op.results)])
    return Region(block)


def _generic(
    operands: Sequence[SSAValue], body: Region, attributes: Mapping[str, Attribute]
) -> Operation:
    *inputs, output = operands
    shaped = _shaped(output)
    if len(body.block.args) == len(inputs):  # Before MLIR 22, the output's element was left out.
        body.block.insert_arg(shaped.get_element_type(), len(inputs))
    rank = shaped.get_num_dims()
    maps = [AffineMapAttr(AffineMap.identity(rank))] * len(operands)
    results = [shaped] if isinstance(shaped, TensorType) else []
    generic = GenericOp(inputs, [output], body, maps, [IteratorTypeAttr.parallel()] * rank, results)
    generic.attributes.update(attributes)
    return generic


MAP_READER = stand_in("linalg.map", _parse_map, _create_map)
REDUCE_READER = stand_in("linalg.reduce", _parse_reduce, _create_reduce)
