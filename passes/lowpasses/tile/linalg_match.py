"""What one linalg op computes, judged by its indexing maps and body and never by its name."""

from typing import NamedTuple

from xdsl.dialects import arith, math
from xdsl.dialects.builtin import AnyFloat, FloatAttr
from xdsl.dialects.linalg.abstract_ops import LinalgStructuredOperation
from xdsl.dialects.linalg.attrs import IteratorType
from xdsl.dialects.linalg.ops import YieldOp
from xdsl.ir import SSAValue
from xdsl.ir.affine import AffineDimExpr

from lowdialect.diagnostics import OpError

_MATMUL_BODY = "out + lhs * rhs, with arith.mulf, arith.addf and any arith.extf"


class Matrix(NamedTuple):
    """An operand, and the loops that move along its dimensions: "km" is stored K x M."""

    value: SSAValue
    loops: str


def sums(op: LinalgStructuredOperation) -> bool:
    """Whether `op` has a reduction loop."""
    return any(kind.data != IteratorType.PARALLEL for kind in op.get_iterator_types())


def match_matmul(op: LinalgStructuredOperation) -> tuple[Matrix, Matrix, Matrix]:
    """The left operand, right operand and output of `op`; an `OpError` if it is no matmul.

    The reduction loop is K, the first parallel loop M and the second N. The left operand is the
    input that M moves through, wherever it stands in `ins`.
    """
    if (len(op.inputs), len(op.outputs)) != (2, 1):
        found = f"{len(op.inputs)} and {len(op.outputs)}"
        raise OpError(op, f"a matmul has two inputs and one output, but this op has {found}")
    names = _loop_names(op)
    first, second, out = (
        Matrix(operand, "".join(names[loop] if loop is not None else "*" for loop in loops))
        for operand, loops in zip(op.operands, _subscripts(op), strict=True)
    )
    lhs, rhs = (first, second) if "m" in first.loops else (second, first)
    if ["".join(sorted(matrix.loops)) for matrix in (lhs, rhs, out)] != ["km", "kn", "mn"]:
        found = "({}) x ({}) -> ({})".format(*(", ".join(m.loops) for m in (first, second, out)))
        wanted = "(m, k) x (k, n) -> (m, n), with each pair in either order"
        raise OpError(op, f"these indexing maps are {found}, but a matmul's are {wanted}")
    _check_multiply_add(op)
    return lhs, rhs, out


def filled_value(op: LinalgStructuredOperation) -> SSAValue | None:
    """The scalar that `op` writes to every element of its one output, if that is all it does."""
    if sums(op) or len(op.outputs) != 1:
        return None
    loops = _subscripts(op)[-1]
    *others, last = op.body.block.ops
    if (
        None in loops
        or len(set(loops)) != len(loops)
        or not isinstance(last, YieldOp)
        or len(last.operands) != 1
        or not all(isinstance(other, arith.ConstantOp) for other in others)
    ):
        return None
    operands = dict[SSAValue, SSAValue](zip(op.body.block.args, op.operands, strict=True))
    value = operands.get(last.operands[0], last.operands[0])
    return value if isinstance(value.type, AnyFloat) else None


def float_constant(value: SSAValue) -> float | None:
    if isinstance(value.owner, arith.ConstantOp) and isinstance(value.owner.value, FloatAttr):
        return value.owner.value.value.data
    return None


def _subscripts(op: LinalgStructuredOperation) -> list[list[int | None]]:
    """For each operand, the loop that indexes each dimension, or None for any other expression."""
    return [
        [expr.position if isinstance(expr, AffineDimExpr) else None for expr in each.data.results]
        for each in op.get_indexing_maps()
    ]


def _loop_names(op: LinalgStructuredOperation) -> list[str]:
    kinds = [kind.data for kind in op.get_iterator_types()]
    parallel, reductions = kinds.count(IteratorType.PARALLEL), kinds.count(IteratorType.REDUCTION)
    if (parallel, reductions, len(kinds)) != (2, 1, 3):
        raise OpError(
            op,
            f"this op has {parallel} parallel and {reductions} reduction loops; only a matmul of "
            "two matrices is supported, which has 2 and 1",
        )
    unused = iter("mn")
    return ["k" if kind == IteratorType.REDUCTION else next(unused) for kind in kinds]


def _check_multiply_add(op: LinalgStructuredOperation) -> None:
    """The body may widen anything, but may round only the finished sum."""
    block = op.body.block
    allowed = arith.AddfOp | arith.MulfOp | arith.ExtFOp | arith.TruncFOp | math.FmaOp | YieldOp
    for inner in block.ops:
        if not isinstance(inner, allowed):
            raise OpError(inner, f"{inner.name} is not supported in a matmul: use {_MATMUL_BODY}")
    first, second, total = block.args
    if (terms := _sum_of_product(op)) is None or terms != (total, {first, second}):
        narrows = any(isinstance(inner, arith.TruncFOp) for inner in block.ops)
        cause = "rounds an input or a product" if narrows and terms else "computes something else"
        raise OpError(op, f"a matmul's body is {_MATMUL_BODY}; this one {cause}")


def _sum_of_product(op: LinalgStructuredOperation) -> tuple[SSAValue, set[SSAValue]] | None:
    """(c, {a, b}) if the body yields c + a * b."""
    last = op.body.block.last_op
    if not isinstance(last, YieldOp) or len(last.operands) != 1:
        return None
    rounded = last.operands[0].owner
    match rounded.input.owner if isinstance(rounded, arith.TruncFOp) else rounded:
        case math.FmaOp(operands=(a, b, c)):
            return _unwidened(c), {_unwidened(a), _unwidened(b)}
        case arith.AddfOp(lhs=left, rhs=right):
            for total, product in ((left, right), (right, left)):
                if isinstance(multiply := _unwidened(product).owner, arith.MulfOp):
                    return _unwidened(total), {_unwidened(each) for each in multiply.operands}
    return None


def _unwidened(value: SSAValue) -> SSAValue:
    while isinstance(value.owner, arith.ExtFOp):
        value = value.owner.input
    return value
