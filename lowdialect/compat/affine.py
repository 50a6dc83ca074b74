"""The ops of `affine` that compute indices. xDSL has only `apply` and `min`."""

from functools import reduce
from typing import Self

from xdsl.dialects.affine import ApplyOp, MinOp
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    I64,
    AffineMapAttr,
    DenseArrayBase,
    IndexType,
    UnitAttr,
)
from xdsl.ir import Operation
from xdsl.ir.affine import AffineBinaryOpExpr, AffineBinaryOpKind, AffineExpr, AffineMap
from xdsl.irdl import (
    AttrSizedOperandSegments,
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.parser import Parser
from xdsl.traits import Pure

from lowdialect.compat.index import parse_indices, parse_mixed_indices
from lowdialect.diagnostics import OpError


@irdl_op_definition
class MaxOp(IRDLOperation):
    """The largest of a map's results. It prints in generic form."""

    name = "affine.max"

    arguments = var_operand_def(IndexType)
    map = prop_def(AffineMapAttr)
    result = result_def(IndexType)

    traits = traits_def(Pure())

    def verify_(self) -> None:
        if len(self.arguments) != (count := self.map.data.num_dims + self.map.data.num_symbols):
            raise OpError(self, f"the map takes {count} operands, not {len(self.arguments)}")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        twin = MinOp.parse(parser)
        op = cls.create(
            operands=twin.operands, properties=twin.properties, result_types=twin.result_types
        )
        twin.drop_all_references()
        return op


@irdl_op_definition
class LinearizeIndexOp(IRDLOperation):
    """`affine.linearize_index [%i, %j] by (4, %n) : index` is `i * n + j`."""

    name = "affine.linearize_index"

    coordinates = var_operand_def(IndexType)
    dynamic_basis = var_operand_def(IndexType)
    static_basis = prop_def(DenseArrayBase[I64])
    disjoint = opt_prop_def(UnitAttr)
    result = result_def(IndexType)

    irdl_options = (AttrSizedOperandSegments(as_property=True),)
    traits = traits_def(Pure())

    def verify_(self) -> None:
        _inner_sizes(self, len(self.coordinates))

    def formulas(self) -> list[AffineExpr]:
        linear = AffineExpr.dimension(0)
        for axis, size in enumerate(_inner_sizes(self, len(self.coordinates)), 1):
            scaled = AffineBinaryOpExpr(AffineBinaryOpKind.Mul, linear, size)
            linear = scaled + AffineExpr.dimension(axis)
        return [linear]

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        disjoint = UnitAttr() if parser.parse_optional_keyword("disjoint") else None
        coordinates = parse_indices(parser, parser.Delimiter.SQUARE)
        parser.parse_keyword("by")
        dynamic, static = parse_mixed_indices(parser)
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        return cls.build(
            operands=[coordinates, dynamic],
            properties={"static_basis": static, "disjoint": disjoint},
            attributes=attributes,
            result_types=[parser.parse_type()],
        )


@irdl_op_definition
class DelinearizeIndexOp(IRDLOperation):
    """`affine.delinearize_index %x into (4, %n) : index, index` is `x // n` and `x % n`."""

    name = "affine.delinearize_index"

    linear = operand_def(IndexType)
    dynamic_basis = var_operand_def(IndexType)
    static_basis = prop_def(DenseArrayBase[I64])
    coordinates = var_result_def(IndexType)

    traits = traits_def(Pure())

    def verify_(self) -> None:
        _inner_sizes(self, len(self.coordinates))

    def formulas(self) -> list[AffineExpr]:
        sizes = _inner_sizes(self, len(self.coordinates))
        quotients = [
            reduce(_floor_div, sizes[axis:], AffineExpr.dimension(0))
            for axis in range(len(self.coordinates))
        ]
        inner = zip(quotients[1:], sizes, strict=True)
        return [quotients[0], *(AffineBinaryOpExpr(AffineBinaryOpKind.Mod, *x) for x in inner)]

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        linear = parser.parse_operand(IndexType())
        parser.parse_keyword("into")
        dynamic, static = parse_mixed_indices(parser)
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        types = parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_type)
        return cls.build(
            operands=[linear, dynamic],
            properties={"static_basis": static},
            attributes=attributes,
            result_types=[types],
        )


def _floor_div(dividend: AffineExpr, divisor: AffineExpr) -> AffineExpr:
    """xDSL's own operators refuse a symbol on the right."""
    return AffineBinaryOpExpr(AffineBinaryOpKind.FloorDiv, dividend, divisor)


def _inner_sizes(op: LinearizeIndexOp | DelinearizeIndexOp, rank: int) -> list[AffineExpr]:
    """Of all axes but the first, whose size is optional and changes no result."""
    basis = op.static_basis.get_values()
    if not rank or len(basis) not in (rank - 1, rank):
        raise OpError(op, f"{op.name} has {rank} coordinates, but a basis of {len(basis)} sizes")
    if (count := basis.count(DYNAMIC_INDEX)) != len(op.dynamic_basis):
        raise OpError(op, f"the basis takes {count} operands, not {len(op.dynamic_basis)}")
    if any(size < 1 and size != DYNAMIC_INDEX for size in basis):
        raise OpError(op, "each size of the basis must be positive")
    symbols = map(AffineExpr.symbol, range(count))
    sizes = [next(symbols) if x == DYNAMIC_INDEX else AffineExpr.constant(x) for x in basis]
    return sizes[len(basis) - rank + 1 :]


IndexingOp = ApplyOp | MinOp | MaxOp | LinearizeIndexOp | DelinearizeIndexOp


def map_of(op: IndexingOp) -> AffineMap:
    """From its operands to its results, or to those of which it takes the least or the largest."""
    if isinstance(op, ApplyOp | MinOp | MaxOp):
        if not op.map.data.results:
            raise OpError(op, f"the map of {op.name} has no result")
        return op.map.data
    symbols = len(op.dynamic_basis)
    return AffineMap(len(op.operands) - symbols, symbols, tuple(op.formulas()))


READERS: dict[str, type[Operation]] = {
    kind.name: kind for kind in (MaxOp, LinearizeIndexOp, DelinearizeIndexOp)
}
