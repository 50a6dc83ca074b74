"""Runs a source function in NumPy, to say what its kernel should compute.

This is the independent check on lowering, so it shares no code with it. A contraction is summed
in float64 and rounded once, whatever the type of the add in its body. Any other op is rounded to
its own result type.
"""

from collections.abc import Sequence
from math import prod

import numpy as np
from numpy.typing import ArrayLike
from xdsl.dialects import bufferization, memref, tensor
from xdsl.dialects.builtin import DYNAMIC_INDEX, AffineMapAttr, MemRefType, TensorType
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.dialects.linalg.abstract_ops import LinalgStructuredOperation
from xdsl.dialects.linalg.ops import BroadcastOp, IndexOp
from xdsl.ir import BlockArgument, Operation, SSAValue
from xdsl.ir.affine import AffineConstantExpr, AffineDimExpr, AffineMap
from xdsl.utils.hints import isa

from lowdialect.diagnostics import OpError
from lowdialect.sim.evaluator.arguments import checked_arguments
from lowdialect.sim.evaluator.attention import attend
from lowdialect.sim.evaluator.matmul import multiply
from lowdialect.sim.evaluator.scalars import Array, apply_scalar_op, dtype_of, rounded, widened
from lowdialect.tile import AttentionOp, MatmulOp

_Values = dict[SSAValue, Array]
_VIEWS = (
    *(f"memref.{x}" for x in ("cast", "subview", "transpose", "collapse_shape", "expand_shape")),
    *(f"tensor.{x}" for x in ("cast", "extract_slice", "collapse_shape", "expand_shape")),
    "memref.assume_alignment",
)
_WIDENING = ("arith.extf", "arith.extsi")


def evaluate(func: FuncOp, arrays: Sequence[ArrayLike]) -> list[Array]:
    """Run the verified `func` on one array or scalar per argument, and return what it returns.

    Memrefs are updated in place, but only once the whole function has been evaluated.
    """
    given = checked_arguments(func, arrays)
    block = func.body.block
    targets = {_root(target) for op in block.ops for target in _memrefs_written(op)}
    written = [arg for arg in block.args if arg in targets]
    values: _Values = {arg: x.copy() if arg in written else x for arg, x in given.items()}
    with np.errstate(all="ignore"):
        for op in block.ops:
            if not isinstance(op, ReturnOp):
                _run(op, values)
    for arg in written:
        if not given[arg].flags.writeable:
            raise OpError(func, f"argument {arg.index} is an output, but its array is read-only")
    for arg in written:
        given[arg][...] = values[arg]
    return [values[value] for value in block.last_op.operands] if block.last_op else []


def _memrefs_written(op: Operation) -> list[SSAValue]:
    targets: Sequence[SSAValue] = op.outputs if isinstance(op, LinalgStructuredOperation) else ()
    if isinstance(op, BroadcastOp | AttentionOp | memref.CopyOp):
        targets = op.operands[-1:]
    elif isinstance(op, MatmulOp):
        targets = op.arrays[2:3]
    return [target for target in targets if isinstance(target.type, MemRefType)]


def _root(value: SSAValue) -> SSAValue:
    while isinstance(value.owner, Operation) and value.owner.name in _VIEWS:
        value = value.owner.operands[0]
    return value


def _view(op: Operation, whole: Array) -> Array:
    """The same memory, so that a write through a memref's view reaches the memref."""
    result = op.results[0].type
    if op.name.endswith((".cast", ".assume_alignment")):
        return whole
    if isinstance(permutation := op.properties.get("permutation"), AffineMapAttr):
        return whole.transpose(permutation.data.eval(range(whole.ndim), ()))
    assert isa(result, MemRefType | TensorType)
    if len(op.operands) > 1 or DYNAMIC_INDEX in result.get_shape():
        raise OpError(op, f"the reference evaluates {op.name} only with static sizes and offsets")
    if isinstance(op, memref.SubviewOp | tensor.ExtractSliceOp):
        lists = (op.static_offsets, op.static_sizes, op.static_strides)
        spans = zip(*(each.get_values() for each in lists), strict=True)
        whole = whole[*(slice(first, first + size * step, step) for first, size, step in spans)]
    if whole.size != prod(result.get_shape()):
        raise OpError(op, f"this {op.name} has {whole.size} elements, which is not {result}")
    part = whole.reshape(result.get_shape())
    if isinstance(result, MemRefType) and part.size and not np.may_share_memory(part, whole):
        raise OpError(op, f"the reference evaluates {op.name} only on contiguous axes")
    return part


def _run(op: Operation, values: _Values) -> None:
    operands = [values[operand] for operand in op.operands]
    match op:
        case LinalgStructuredOperation():
            _bind(op.outputs, op.results, _run_linalg(op, values), values)
        case AttentionOp(options=how):
            q, k, v, out = operands
            out[...] = rounded(attend(q, k, v, how.causal, how.scale), out.dtype)
        case MatmulOp():
            multiply(op, operands)
        case BroadcastOp():
            spread = np.expand_dims(operands[0], op.dimensions.get_values())
            _bind(
                [op.init], op.results, [np.broadcast_to(spread, operands[1].shape).copy()], values
            )
        case memref.CopyOp():
            operands[1][...] = operands[0]
        case tensor.ExtractOp() | memref.LoadOp() | bufferization.CloneOp() if len(operands) == 1:
            values[op.results[0]] = operands[0].copy()
        case _ if op.name in _VIEWS:
            values[op.results[0]] = _view(op, operands[0])
        case _ if op.name in ("tensor.empty", "memref.alloc", "memref.alloca"):
            values[op.results[0]] = _allocate(op, operands)
        case _ if op.name in ("tensor.dim", "memref.dim") and 0 <= operands[1] < operands[0].ndim:
            values[op.results[0]] = np.asarray(operands[0].shape[operands[1]], np.int64)
        case _ if op.name != "memref.dealloc":
            result = apply_scalar_op(op, operands)
            values[op.results[0]] = result


def _bind(
    outputs: Sequence[SSAValue], results: Sequence[SSAValue], new: Sequence[Array], values: _Values
) -> None:
    """An op on tensors has results; one on memrefs changes its outputs."""
    tensors = iter(results)
    for output, array in zip(outputs, new, strict=True):
        if isinstance(output.type, MemRefType):
            values[output][...] = array
        elif (result := next(tensors, None)) is not None:
            values[result] = array


def _allocate(op: Operation, operands: Sequence[Array]) -> Array:
    buffer = op.results[0].type
    assert isa(buffer, MemRefType | TensorType)
    sizes = iter(operands)
    shape = [int(next(sizes)) if size == DYNAMIC_INDEX else size for size in buffer.get_shape()]
    return np.zeros(shape, dtype_of(buffer.get_element_type(), op))


def _run_linalg(op: LinalgStructuredOperation, values: _Values) -> list[Array]:
    """The new contents of each output."""
    indexed = [
        _indexed(op, values[operand], each.data)
        for operand, each in zip(op.operands, op.get_indexing_maps(), strict=True)
    ]
    arrays = [array for array, _ in indexed]
    subscripts = [loops for _, loops in indexed]
    if any(
        x.ndim != values[out].ndim
        for x, out in zip(arrays[::-1], list(op.outputs)[::-1], strict=False)
    ):
        raise OpError(op, "the reference cannot index an output by a constant")
    sizes = _loop_sizes(op, arrays, subscripts)
    if len(_yielded(op)) != len(op.outputs):
        raise OpError(op, f"the body must yield {len(op.outputs)} values, one per output")
    if any(len(loops) < len(sizes) for loops in subscripts[len(op.inputs) :]):
        return [_contract(op, arrays, subscripts)]
    return _map_elements(op, arrays, subscripts, sizes, values)


def _yielded(op: LinalgStructuredOperation) -> Sequence[SSAValue]:
    terminator = op.body.block.last_op
    return terminator.operands if terminator else ()


def _indexed(op: Operation, array: Array, indexing: AffineMap) -> tuple[Array, list[int]]:
    """`array` at 0 wherever its index is 0, and the loop that moves along each other dimension."""
    fixed = [index == AffineConstantExpr(0) for index in indexing.results]
    loops = [index.position for index in indexing.results if isinstance(index, AffineDimExpr)]
    if len(set(loops)) != fixed.count(False):
        rule = "each result must be a different loop, or 0"
        raise OpError(op, f"the reference cannot index by {indexing}: {rule}")
    return array[*(0 if is_fixed else slice(None) for is_fixed in fixed), ...], loops


def _loop_sizes(
    op: Operation, arrays: Sequence[Array], subscripts: Sequence[list[int]]
) -> list[int]:
    sizes: dict[int, int] = {}
    for index, (array, loops) in enumerate(zip(arrays, subscripts, strict=True)):
        for loop, size in zip(loops, array.shape, strict=True):
            if sizes.setdefault(loop, size) != size:
                found = f"{size} in operand {index}, but {sizes[loop]} in an earlier one"
                raise OpError(op, f"the size of loop d{loop} is {found}")
    return [sizes[loop] for loop in sorted(sizes)]


def _map_elements(
    op: LinalgStructuredOperation,
    arrays: Sequence[Array],
    subscripts: Sequence[list[int]],
    sizes: Sequence[int],
    outer: _Values,
) -> list[Array]:
    """Run the body once, on arrays that have one axis per loop."""

    def along_loops(array: Array, loops: Sequence[int]) -> Array:
        absent = tuple(loop for loop in range(len(sizes)) if loop not in loops)
        return np.expand_dims(
            array.transpose(sorted(range(len(loops)), key=loops.__getitem__)), absent
        )

    block = op.body.block
    values = outer.copy()
    values.update(zip(block.args, map(along_loops, arrays, subscripts), strict=True))
    for inner in list(block.ops)[:-1]:
        if isinstance(inner, IndexOp) and 0 <= (loop := inner.dim.value.data) < len(sizes):
            result = along_loops(np.arange(sizes[loop]), [loop])
        else:
            result = apply_scalar_op(inner, [values[operand] for operand in inner.operands])
        values[inner.results[0]] = result
    return [
        np.broadcast_to(values[value], sizes).transpose(loops).copy()
        for value, loops in zip(_yielded(op), subscripts[len(op.inputs) :], strict=True)
    ]


def _contract(
    op: LinalgStructuredOperation, arrays: Sequence[Array], subscripts: Sequence[list[int]]
) -> Array:
    factors = _factors(op)
    terms: list[Array | list[int]] = []
    for factor in factors:
        index, array = _cast_input(op, factor, arrays)
        terms += [widened(array, factor.type), subscripts[index]]
    used = {loop for loops in terms[1::2] for loop in loops}
    if not {loop for loops in subscripts for loop in loops} <= {*used, *subscripts[-1]}:
        raise _not_a_contraction(op)
    old = arrays[-1]
    products = np.einsum(*terms, [loop for loop in subscripts[-1] if loop in used], optimize=True)
    repeated = [axis for axis, loop in enumerate(subscripts[-1]) if loop not in used]
    products = np.expand_dims(products, repeated)
    return rounded(np.asarray(widened(old, op.body.block.args[-1].type) + products), old.dtype)


def _factors(op: LinalgStructuredOperation) -> Sequence[SSAValue]:
    """The a and b of a body that yields `out + a * b`."""
    if len(op.outputs) == 1:
        out = op.body.block.args[-1]
        total = _skip(_yielded(op)[0], ("arith.truncf",)).owner
        if isinstance(total, Operation):
            terms = [_skip(term, _WIDENING) for term in total.operands]
            if total.name == "math.fma" and terms[2] is out:
                return total.operands[:2]
            if total.name in ("arith.addf", "arith.addi") and terms.count(out) == 1:
                product = terms[1 - terms.index(out)].owner
                if isinstance(product, Operation) and product.name in ("arith.mulf", "arith.muli"):
                    return product.operands
    raise _not_a_contraction(op)


def _skip(value: SSAValue, casts: Sequence[str]) -> SSAValue:
    while isinstance(value.owner, Operation) and value.owner.name in casts:
        value = value.owner.operands[0]
    return value


def _cast_input(
    op: LinalgStructuredOperation, value: SSAValue, arrays: Sequence[Array]
) -> tuple[int, Array]:
    """Which input `value` comes from, and that whole input after the casts on the way."""
    if isinstance(value, BlockArgument):
        if value.block is op.body.block and value.index < len(op.inputs):
            return value.index, arrays[value.index]
    elif isinstance(cast := value.owner, Operation) and len(cast.operands) == 1:
        index, array = _cast_input(op, cast.operands[0], arrays)
        return index, apply_scalar_op(cast, [array])
    raise _not_a_contraction(op)


def _not_a_contraction(op: Operation) -> OpError:
    return OpError(op, "the reference evaluates a reduction only if it is `out + lhs * rhs`")
