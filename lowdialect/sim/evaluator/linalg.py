"""What a linalg op with indexing maps computes. Its body runs once, for all points together."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np
from xdsl.dialects import memref, tensor
from xdsl.dialects.affine import MinOp
from xdsl.dialects.linalg.abstract_ops import LinalgStructuredOperation
from xdsl.dialects.linalg.ops import IndexOp
from xdsl.ir import Operation, SSAValue
from xdsl.ir.affine import AffineConstantExpr, AffineDimExpr, AffineMap

from lowdialect.compat.affine import IndexingOp, MaxOp, map_of
from lowdialect.diagnostics import OpError
from lowdialect.sim.evaluator.scalars import Array, apply_scalar_op, rounded, widened

Values = dict[SSAValue, Array]


def run_element_op(op: Operation, values: Values) -> None:
    """Run an op that may stand in a body: a scalar op, a read, a size or an index."""
    operands = [values[operand] for operand in op.operands]
    if isinstance(op, IndexingOp):
        values.update(zip(op.results, _computed_indices(op, operands), strict=True))
    else:
        values[op.results[0]] = _element_result(op, operands)


def _computed_indices(op: IndexingOp, operands: Sequence[Array]) -> list[Array]:
    indexing = map_of(op)
    results = _indices(indexing, operands[: indexing.num_dims], operands[indexing.num_dims :])
    if isinstance(op, MinOp | MaxOp):
        return [np.asarray(reduce(np.minimum if isinstance(op, MinOp) else np.maximum, results))]
    return results


def _element_result(op: Operation, operands: Sequence[Array]) -> Array:
    match op:
        case tensor.ExtractOp() | memref.LoadOp():
            array, *indices = operands
            for index, size in zip(indices, array.shape, strict=True):
                if ((index < 0) | (index >= size)).any():
                    raise OpError(op, f"an index lies outside an axis of {size}")
            return np.array(array[tuple(indices)])
        case tensor.DimOp() | memref.DimOp() if 0 <= operands[1] < operands[0].ndim:
            return np.asarray(operands[0].shape[operands[1]], np.int64)
    return apply_scalar_op(op, operands)


def _indices(indexing: AffineMap, loops: Sequence[Any], symbols: Sequence[Any] = ()) -> list[Array]:
    return [np.asarray(each.eval(loops, symbols), np.int64) for each in indexing.results]


def run_body(
    op: Operation,
    elements: Sequence[Array],
    outer: Values,
    loops: Sequence[Array] = (),
    wanted: Sequence[SSAValue] | None = None,
) -> list[Array]:
    """What the body yields, or the `wanted` values in it."""
    block = op.regions[0].block
    *ops, last = block.ops
    wanted = last.operands if wanted is None else wanted
    needed = _backward_slice(wanted, op)
    values = outer | dict(zip(block.args, elements, strict=True))
    for inner in (each for each in ops if needed.intersection(each.results)):
        if isinstance(inner, IndexOp) and 0 <= inner.dim.value.data < len(loops):
            values[inner.result] = loops[inner.dim.value.data]
        else:
            run_element_op(inner, values)
    return [values[value] for value in wanted]


def _backward_slice(values: Sequence[SSAValue], op: Operation) -> set[SSAValue]:
    needed = set(values)
    for inner in reversed(op.regions[0].block.ops):
        if needed.intersection(inner.results):
            needed.update(inner.operands)
    return needed


def run_linalg(op: LinalgStructuredOperation, values: Values) -> list[Array]:
    """The new contents of each output."""
    maps = [each.data for each in op.get_indexing_maps()]
    arrays = [values[operand] for operand in op.operands]
    sizes = _loop_sizes(op, arrays, maps)
    loops = np.indices(sizes, sparse=True)
    elements = [_spread(op, *pair, loops) for pair in zip(arrays, maps, strict=True)]
    last = op.body.block.last_op
    if last is None or len(last.operands) != len(op.outputs):
        raise OpError(op, f"the body must yield {len(op.outputs)} values, one per output")
    first = len(op.inputs)
    reduced = [loop for loop in range(len(sizes)) if loop not in maps[-1].used_dims()]
    if not reduced:
        new = run_body(op, elements, values, loops)
    elif (terms := _summed_terms(op)) is not None:
        factors = run_body(op, elements, values, loops, terms)
        wide = [widened(array, term.type) for array, term in zip(factors, terms, strict=True)]
        total = widened(elements[-1], op.body.block.args[-1].type) + _sum(wide, sizes, reduced)
        new = [rounded(total, arrays[-1].dtype)]
    else:
        new = elements[first:]
        for point in np.ndindex(*(sizes[loop] for loop in reduced)):
            at = dict(zip(reduced, point, strict=True))
            step = [_at(each, at) for each in elements[:first]]
            new = run_body(op, [*step, *new], values, [_at(each, at) for each in loops])
    kept = [1 if loop in reduced else size for loop, size in enumerate(sizes)]
    outputs = zip(new, arrays[first:], maps[first:], strict=True)
    return [_as_output(op, np.broadcast_to(x, kept), old, indexing) for x, old, indexing in outputs]


def _loop_sizes(op: Operation, arrays: Sequence[Array], maps: Sequence[AffineMap]) -> list[int]:
    sizes: dict[int, int] = {}
    for index, (array, indexing) in enumerate(zip(arrays, maps, strict=True)):
        for each, size in zip(indexing.results, array.shape, strict=True):
            if isinstance(each, AffineDimExpr) and sizes.setdefault(each.position, size) != size:
                found = f"{size} in operand {index}, but {sizes[each.position]} in an earlier one"
                raise OpError(op, f"the size of loop d{each.position} is {found}")
    return [sizes[loop] for loop in sorted(sizes)]


def _spread(op: Operation, array: Array, indexing: AffineMap, loops: Sequence[Array]) -> Array:
    """`array` with an axis for each loop, of size 1 if the loop does not move through it."""
    own = [each.position for each in indexing.results if isinstance(each, AffineDimExpr)]
    if len(set(own)) == array.ndim:
        absent = tuple(loop for loop in range(len(loops)) if loop not in own)
        return np.expand_dims(array.transpose(sorted(range(len(own)), key=own.__getitem__)), absent)
    indices = _indices(indexing, loops)
    if any(((x < 0) | (x >= size)).any() for x, size in zip(indices, array.shape, strict=True)):
        raise OpError(op, f"{indexing} runs out of an array of shape {list(array.shape)}")
    return np.array(array[tuple(indices)], ndmin=len(loops))


def _at(array: Array, indices: dict[int, int]) -> Array:
    """The slice of `array` at these indices of some loops. Their axes stay, with a size of 1."""
    subscripts = [slice(None)] * array.ndim
    for loop, index in indices.items():
        if array.shape[loop] > 1:
            subscripts[loop] = slice(index, index + 1)
    return array[*subscripts]


def _sum(factors: Sequence[Array], sizes: Sequence[int], reduced: Sequence[int]) -> Array:
    """The sum of the product of `factors` over the `reduced` axes, which stay with a size of 1."""
    terms: list[Any] = []
    for factor in (np.array(each, ndmin=len(sizes), copy=None) for each in factors):
        axes = [loop for loop, size in enumerate(factor.shape) if size != 1]
        terms += [factor.reshape([sizes[loop] for loop in axes]), axes]
    used = {loop for axes in terms[1::2] for loop in axes}
    kept = sorted(used.difference(reduced))
    repeats = np.prod([sizes[loop] for loop in reduced if loop not in used], dtype=np.int64)
    total = np.einsum(*terms, kept, optimize=True) * repeats
    return np.reshape(total, [size if loop in kept else 1 for loop, size in enumerate(sizes)])


def _as_output(op: Operation, new: Array, old: Array, indexing: AffineMap) -> Array:
    own = [each.position for each in indexing.results if isinstance(each, AffineDimExpr)]
    fixed = indexing.results.count(AffineConstantExpr(0))
    if len(set(own)) + fixed != old.ndim or new.size != old.size:
        rule = "each result must be a different loop, or 0 along an axis of size 1"
        raise OpError(op, f"the reference cannot write by {indexing}: {rule}")
    others = [loop for loop in range(new.ndim) if loop not in own]
    return new.transpose(own + others).reshape(old.shape).copy()


def _summed_terms(op: LinalgStructuredOperation) -> Sequence[SSAValue] | None:
    """The x, or the a and b, of a body that yields `out + x` or `out + a * b`."""
    assert op.body.block.last_op is not None
    out = op.body.block.args[-1]
    total = _skip(op.body.block.last_op.operands[0], ("arith.truncf",)).owner
    if len(op.outputs) != 1 or not isinstance(total, Operation):
        return None
    terms = [_skip(term, ("arith.extf",)) for term in total.operands]
    found: Sequence[SSAValue] = ()
    if total.name == "math.fma" and terms[2] is out:
        found = total.operands[:2]
    elif total.name in ("arith.addf", "arith.addi") and terms.count(out) == 1:
        found = [term := terms[1 - terms.index(out)]]
        if isinstance(product := term.owner, Operation) and op.is_ancestor(product):
            found = product.operands if product.name in ("arith.mulf", "arith.muli") else found
    return found if found and out not in _backward_slice(found, op) else None


def _skip(value: SSAValue, casts: Sequence[str]) -> SSAValue:
    while isinstance(value.owner, Operation) and value.owner.name in casts:
        value = value.owner.operands[0]
    return value
