"""Affine formulas, and the ops of `affine` that apply them to indices."""

from collections.abc import Sequence
from functools import partial, reduce

from xdsl.dialects.affine import MinOp
from xdsl.ir import Operation
from xdsl.ir.affine import (
    AffineBinaryOpExpr,
    AffineBinaryOpKind,
    AffineConstantExpr,
    AffineDimExpr,
    AffineExpr,
    AffineSymExpr,
)

from lowdialect.compat.affine import IndexingOp, MaxOp, map_of
from lowdialect.diagnostics import OpError
from lowpasses.frontend.expressions import Expr
from lowpasses.frontend.indices import AffineIndex, Subscripts, fixed
from lowpasses.frontend.scalars import applied, as_index, index_value


def affine_results(op: IndexingOp, operands: Sequence[Expr]) -> list[Expr]:
    indexing = map_of(op)
    given = tuple(map(as_index, operands))
    symbols = given[indexing.num_dims :]
    results = [index_value("i32", affine_index(op, x, given, symbols)) for x in indexing.results]
    if isinstance(op, MinOp | MaxOp):
        extreme = "minsi" if isinstance(op, MinOp) else "maxsi"
        return [reduce(partial(applied, "i32", extreme), results)]
    return results


def affine_index(
    op: Operation, formula: AffineExpr, dims: Subscripts, symbols: Subscripts = ()
) -> AffineIndex:
    match formula:
        case AffineConstantExpr():
            return fixed(formula.value)
        case AffineDimExpr():
            return dims[formula.position]
        case AffineSymExpr():
            return symbols[formula.position]
    assert isinstance(formula, AffineBinaryOpExpr)
    left = affine_index(op, formula.lhs, dims, symbols)
    right = affine_index(op, formula.rhs, dims, symbols)
    if formula.kind is AffineBinaryOpKind.Add:
        return left + right
    if formula.kind is AffineBinaryOpKind.Mul and not (left.parts and right.parts):
        return right * left.offset if right.parts else left * right.offset
    if right.parts or (isinstance(right.offset, int) and right.offset < 1):
        raise OpError(op, f"{formula} is not affine; multiply and divide by positive sizes only")
    if formula.kind is AffineBinaryOpKind.Mod:
        return left % right.offset
    is_ceiling = formula.kind is AffineBinaryOpKind.CeilDiv
    return (left + (right.offset - 1) * is_ceiling) // right.offset
