"""What one linalg op computes, judged by its indexing maps and body and never by its name."""

from xdsl.dialects import arith, math
from xdsl.dialects.linalg.abstract_ops import LinalgStructuredOperation
from xdsl.dialects.linalg.attrs import IteratorType
from xdsl.dialects.linalg.ops import YieldOp
from xdsl.ir import SSAValue
from xdsl.ir.affine import AffineConstantExpr, AffineDimExpr, AffineMap

from lowdialect.diagnostics import OpError
from lowpasses.frontend.buffers import element_of, name_of, shape_of

Axes = tuple[int | None, ...]
"""For each axis of an array, the axis of another that moves along it; None if it stays at 0."""

_ELEMENTS = ("f32", "f16", "bf16", "f8E4M3FN", "f8E5M2", "f8E4M3FNUZ", "f8E5M2FNUZ")
_MATMUL_BODY = "out + lhs * rhs, with arith.mulf, arith.addf and any arith.extf"


def summed_loops(op: LinalgStructuredOperation) -> list[int]:
    kinds = enumerate(op.get_iterator_types())
    return [loop for loop, kind in kinds if kind.data != IteratorType.PARALLEL]


def operand_axes(op: LinalgStructuredOperation, output: int) -> list[Axes]:
    """How each operand follows the axes of an output. A summed loop counts as one past its last."""
    maps = [each.data for each in op.get_indexing_maps()]
    loops = [_loops(op, *pair) for pair in zip(op.operands, maps, strict=True)]
    _check_sizes(op, loops)
    order = [*loops[len(op.inputs) + output], *summed_loops(op)]
    if len(order) != maps[0].num_dims or set(order) != set(range(len(order))):
        found = maps[len(op.inputs) + output]
        raise OpError(op, f"an output's map must name each parallel loop once, unlike {found}")
    unit_axes = [axis for axis, size in enumerate(shape_of(op.outputs[output])) if size == 1]

    def follow(own: Axes) -> Axes:
        axes = [None if loop is None else order.index(loop) for loop in own]
        # Index 0 is the only one that an axis of size 1 has, so that axis may stand for it.
        free = (axis for axis in unit_axes if axis not in axes)
        return tuple(next(free, None) if axis is None else axis for axis in axes)

    return [follow(own) for own in loops]


def _loops(op: LinalgStructuredOperation, operand: SSAValue, indexing: AffineMap) -> Axes:
    loops: list[int | None] = []
    for index, size in zip(indexing.results, shape_of(operand), strict=True):
        if isinstance(index, AffineDimExpr) and index.position not in loops:
            loops.append(index.position)
        elif index == AffineConstantExpr(0) and size == 1:
            loops.append(None)
        else:
            rule = "each index must be a loop of its own, or 0 along an axis of size 1"
            raise OpError(op, f"the map {indexing} is not supported; {rule}")
    return tuple(loops)


def _check_sizes(op: LinalgStructuredOperation, loops: list[Axes]) -> None:
    """Refuse operands whose sizes differ. xDSL's verifier checks none once any is `?`."""
    known: dict[int | None, tuple[int, str]] = {}
    for index, (operand, own) in enumerate(zip(op.operands, loops, strict=True)):
        name = f"%{hint}" if (hint := name_of(operand)) else f"operand {index}"
        for loop, size in zip(own, shape_of(operand), strict=True):
            if size >= 0 and (first := known.setdefault(loop, (size, name)))[0] != size:
                axis = "K" if loop in summed_loops(op) else f"loop d{loop}"
                sizes = f"{first[0]} in {first[1]} but {size} in {name}"
                raise OpError(op, f"{axis} is {sizes}; make them equal")


def check_multiply_add(op: LinalgStructuredOperation) -> None:
    """Refuse a body that is not `out + lhs * rhs`. It may widen, and round only its result."""
    if (len(op.inputs), len(op.outputs)) != (2, 1):
        found = f"{len(op.inputs)} and {len(op.outputs)}"
        raise OpError(op, f"a matmul has two inputs and one output, but this op has {found}")
    for operand in op.operands:  # For an integer matmul, the types say more than the body would.
        if str(element := element_of(operand)) not in _ELEMENTS:
            cause = f"%{name_of(operand, 'operand')} holds {element}"
            listed = f"{', '.join(_ELEMENTS[:-1])} or {_ELEMENTS[-1]}"
            raise OpError(op, f"{cause}, but a matmul's arrays hold {listed}")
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
