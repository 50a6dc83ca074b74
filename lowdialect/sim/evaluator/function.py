"""Runs a source function in NumPy, to say what its kernel should compute.

This is the independent check on lowering, so it shares no code with it. A sum is made
in float64 and rounded once, whatever the type of the add in its body. Any other op is rounded to
its own result type.
"""

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from xdsl.dialects import bufferization, cf, memref, tensor
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    AffineMapAttr,
    DenseArrayBase,
    MemRefType,
    TensorType,
)
from xdsl.dialects.func import CallOp, FuncOp, ReturnOp
from xdsl.dialects.linalg.abstract_ops import LinalgStructuredOperation
from xdsl.dialects.linalg.ops import BroadcastOp
from xdsl.ir import Operation, SSAValue
from xdsl.traits import SymbolTable
from xdsl.utils.hints import isa

from lowdialect.compat.constants import global_elements
from lowdialect.compat.linalg_packing import PackingOp, PackOp, UnpackOp
from lowdialect.compat.linalg_softmax import SoftmaxOp
from lowdialect.compat.tensor import GenerateOp
from lowdialect.diagnostics import OpError
from lowdialect.sim.evaluator.arguments import checked_arguments
from lowdialect.sim.evaluator.attention import attend
from lowdialect.sim.evaluator.linalg import Values, run_body, run_element_op, run_linalg
from lowdialect.sim.evaluator.matmul import multiply
from lowdialect.sim.evaluator.scalars import Array, dtype_of, rounded
from lowdialect.tile import AttentionOp, MatmulOp

_VIEWS = (
    *(f"memref.{x}" for x in ("cast", "subview", "transpose", "collapse_shape", "expand_shape")),
    *(f"tensor.{x}" for x in ("cast", "extract_slice", "collapse_shape", "expand_shape")),
    "memref.assume_alignment",
    "tensor.reshape",
)


def evaluate(func: FuncOp, arrays: Sequence[ArrayLike]) -> list[Array]:
    """Run the verified `func` on one array or scalar per argument, and return what it returns.

    Memrefs are updated in place, but only once the whole function has been evaluated.
    """
    given = checked_arguments(func, arrays)
    block = func.body.block
    targets = {_root(target) for op in block.ops for target in _memrefs_written(op)}
    written = [arg for arg in block.args if arg in targets]
    values: Values = {arg: x.copy() if arg in written else x for arg, x in given.items()}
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
    if isinstance(op, BroadcastOp | SoftmaxOp | AttentionOp | memref.CopyOp):
        targets = op.operands[-1:]
    elif isinstance(op, CallOp):
        targets = op.operands
    elif isinstance(op, MatmulOp):
        targets = op.arrays[2:3]
    return [target for target in targets if isinstance(target.type, MemRefType)]


def _root(value: SSAValue) -> SSAValue:
    while isinstance(value.owner, Operation) and value.owner.name in _VIEWS:
        value = value.owner.operands[0]
    return value


def _mixed_values(
    static: DenseArrayBase[Any], values: Sequence[SSAValue], known: Values
) -> list[int]:
    """A list in which each `?` is the next of `values`."""
    given = iter(values)
    return [int(known[next(given)] if n == DYNAMIC_INDEX else n) for n in static.get_values()]


def _window(
    op: memref.SubviewOp | tensor.ExtractSliceOp | tensor.InsertSliceOp, whole: Array, known: Values
) -> Array:
    sizes = _mixed_values(op.static_sizes, op.sizes, known)
    firsts = _mixed_values(op.static_offsets, op.offsets, known)
    spans = zip(firsts, sizes, _mixed_values(op.static_strides, op.strides, known), strict=True)
    subscripts: Any = (
        *(slice(first, first + size * step, step) for first, size, step in spans),
        ...,
    )
    part: Array = whole[subscripts]
    if list(part.shape) != sizes or min(firsts, default=0) < 0:
        raise OpError(op, f"this slice does not lie in an array of shape {list(whole.shape)}")
    return part


def _view(op: Operation, whole: Array, known: Values) -> Array:
    """The result of one of the `_VIEWS`. It is no copy, so a write to it reaches `whole`."""
    result = op.results[0].type
    if op.name.endswith((".cast", ".assume_alignment")):
        return whole
    if isinstance(permutation := op.properties.get("permutation"), AffineMapAttr):
        return whole.transpose(permutation.data.eval(range(whole.ndim), ()))
    assert isa(result, MemRefType | TensorType)
    shape = list(result.get_shape())
    match op:
        case memref.SubviewOp() | tensor.ExtractSliceOp():
            whole = _window(op, whole, known)
            stated = zip(op.static_sizes.get_values(), whole.shape, strict=True)
            sizes = iter([size for number, size in stated if number == DYNAMIC_INDEX])
            shape = [next(sizes) if size == DYNAMIC_INDEX else size for size in shape]
        case memref.ExpandShapeOp() | tensor.ExpandShapeOp():
            shape = _mixed_values(op.static_output_shape, op.operands[1:], known)
        case memref.CollapseShapeOp() | tensor.CollapseShapeOp():
            shape = [prod(whole.shape[x.value.data] for x in group) for group in op.reassociation]
        case tensor.ReshapeOp():
            shape = known[op.shape].tolist()
    if whole.size != prod(shape):
        raise OpError(op, f"this {op.name} has {whole.size} elements, which is not {result}")
    part = whole.reshape(shape)
    if isinstance(result, MemRefType) and part.size and not np.may_share_memory(part, whole):
        raise OpError(op, f"the reference evaluates {op.name} only on contiguous axes")
    return part


def _padded(op: tensor.PadOp, values: Values) -> Array:
    source = values[op.source]
    low = _mixed_values(op.static_low, op.low, values)
    high = _mixed_values(op.static_high, op.high, values)
    shape = [sum(each) for each in zip(low, source.shape, high, strict=True)]
    (padding,) = run_body(op, np.indices(shape, sparse=True), values)
    result = np.broadcast_to(padding, shape).copy()
    result[*(slice(n, n + size) for n, size in zip(low, source.shape, strict=True))] = source
    return result


def _plain_indices(op: PackingOp, tiled_shape: Sequence[int]) -> list[Array]:
    """For each element of the tiled array, its index along each axis of the plain one."""
    tiled = np.indices(tiled_shape)
    rank = len(op.outer_order)
    plain = dict(zip(op.outer_order, tiled[:rank], strict=True))
    for inner, axis in enumerate(op.tiled_axes, rank):
        plain[axis] = plain[axis] * tiled_shape[inner] + tiled[inner]
    return [plain[axis] for axis in range(rank)]


def _repacked(op: PackOp | UnpackOp, values: Values) -> Array:
    source = values[op.source]
    result = values[op.dest].copy()
    plain, tiled = (source, result) if isinstance(op, PackOp) else (result, source)
    indices = _plain_indices(op, tiled.shape)
    is_inside = np.all([x < size for x, size in zip(indices, plain.shape, strict=True)], axis=0)
    coordinates = tuple(index[is_inside] for index in indices)
    if isinstance(op, UnpackOp):
        result[coordinates] = source[is_inside]
        return result
    if op.padding_value is not None:
        result[...] = values[op.padding_value]
    result[is_inside] = source[coordinates]
    return result


def _softmax(array: Array, axis: int) -> Array:
    wide = array.astype(np.float64)
    powers = np.exp(wide - wide.max(axis, keepdims=True, initial=-np.inf))
    return rounded(powers / powers.sum(axis, keepdims=True), array.dtype)


def _call(op: CallOp, operands: Sequence[Array]) -> list[Array]:
    callee = SymbolTable.lookup_symbol(op, op.callee)
    if not isinstance(callee, FuncOp):
        raise OpError(op, f"the reference finds no function {op.callee}")
    return evaluate(callee, operands)


def _run(op: Operation, values: Values) -> None:
    operands = [values[operand] for operand in op.operands]
    match op:
        case LinalgStructuredOperation():
            _bind(op.outputs, op.results, run_linalg(op, values), values)
        case AttentionOp(options=options):
            q, k, v, out = operands
            out[...] = rounded(attend(q, k, v, options.causal, options.scale), out.dtype)
        case MatmulOp():
            multiply(op, operands)
        case BroadcastOp():
            spread = np.expand_dims(operands[0], op.dimensions.get_values())
            _bind(
                [op.init], op.results, [np.broadcast_to(spread, operands[1].shape).copy()], values
            )
        case memref.CopyOp():
            operands[1][...] = operands[0]
        case SoftmaxOp():
            _bind([op.output], op.results, [_softmax(operands[0], op.dimension.value.data)], values)
        case bufferization.CloneOp():
            values[op.output] = operands[0].copy()
        case tensor.ConcatOp():
            values[op.result] = np.concatenate(operands, op.dim.value.data)
        case tensor.PadOp():
            values[op.result] = _padded(op, values)
        case PackOp() | UnpackOp():
            values[op.result] = _repacked(op, values)
        case tensor.InsertSliceOp():
            values[op.result] = operands[1].copy()
            part = _window(op, values[op.result], values)
            part[...] = operands[0].reshape(part.shape)
        case GenerateOp():
            result = values[op.result] = _allocate(op, operands)
            (result[...],) = run_body(op, np.indices(result.shape, sparse=True), values)
        case tensor.FromElementsOp():
            values[op.result] = np.reshape(operands, op.result.type.get_shape())
        case tensor.SplatOp():
            values[op.result] = np.full_like(_allocate(op, operands[1:]), operands[0])
        case memref.GetGlobalOp():
            values[op.memref] = global_elements(op, op.name_.root_reference.data)
        case cf.AssertOp():
            if not operands[0]:
                raise OpError(op, f"this cf.assert fails: {op.msg.data}")
        case CallOp():
            values.update(zip(op.results, _call(op, operands), strict=True))
        case _ if op.name in _VIEWS:
            values[op.results[0]] = _view(op, operands[0], values)
        case _ if op.name in ("tensor.empty", "memref.alloc", "memref.alloca"):
            values[op.results[0]] = _allocate(op, operands)
        case _ if op.name != "memref.dealloc":
            run_element_op(op, values)


def _bind(
    outputs: Sequence[SSAValue], results: Sequence[SSAValue], new: Sequence[Array], values: Values
) -> None:
    """Deliver an op's `new` arrays: as its results on tensors, and into its outputs on memrefs."""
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
