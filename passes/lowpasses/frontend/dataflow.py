"""A function as a graph of whole arrays, in which memrefs and tensors look the same.

Reading runs the function on symbols. A tensor stands for a node, and a memref for whichever node
was last written to it. Ops that only move elements (fill, copy, broadcast, transpose) make no
node: they give another `Use` of the same one, with its axes rearranged. So `x @ w.T + bias` is
three `InitialValue`s, a `Product` and an `Elementwise`, however many ops and buffers spell it.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from xdsl.dialects import bufferization, func, memref, tensor
from xdsl.dialects.builtin import MemRefType, TensorType
from xdsl.dialects.linalg.abstract_ops import LinalgStructuredOperation
from xdsl.dialects.linalg.ops import BroadcastOp, IndexOp, YieldOp
from xdsl.ir import Operation, SSAValue
from xdsl.utils.hints import isa

from lowdialect.diagnostics import OpError
from lowpasses.frontend.buffers import (
    SourceBuffer,
    View,
    argument_buffer,
    dense_like,
    element_of,
    is_view,
    name_of,
    shape_of,
    view_of,
)
from lowpasses.frontend.linalg_match import Axes, check_multiply_add, operand_axes, summed_loops

SUPPORTED = (
    "a function may hold matmuls, elementwise ops on their results, fills, copies, broadcasts, "
    "transposes, allocations and static views of its arguments"
)
_SCALAR_DIALECTS = ("arith", "math")


class Use(NamedTuple):
    """A node as an op reads it: perhaps transposed or broadcast."""

    node: Node
    axes: Axes
    """For each axis of the node, the user's."""

    def through(self, outer: Axes) -> Use:
        """The same use, as seen by whatever uses the user along `outer`."""
        return Use(self.node, tuple(None if axis is None else outer[axis] for axis in self.axes))


@dataclass(eq=False)
class Node:
    """A whole array's value in the graph."""

    op: Operation
    value: SSAValue
    """Has the node's name, shape and element type."""
    order: int
    """A node comes after all that it uses."""

    @property
    def whole(self) -> Use:
        return Use(self, tuple(range(len(shape_of(self.value)))))

    @property
    def last_product(self) -> Product | None:
        """The latest of the matmuls that this depends on."""
        return None


@dataclass(eq=False)
class InitialValue(Node):
    """The contents of a buffer when the function is called."""

    buffer: SourceBuffer


@dataclass(eq=False)
class Unwritten(Node):
    """The undefined contents of a new or a freed buffer."""


@dataclass(eq=False)
class Elementwise(Node):
    """An elementwise op: `body` computes `result` from one element of each input."""

    body: Sequence[Operation]
    result: SSAValue
    inputs: Mapping[SSAValue, Use]

    def __post_init__(self) -> None:
        products = filter(None, (use.node.last_product for use in self.inputs.values()))
        self._last_product = max(products, key=lambda product: product.order, default=None)

    @property
    def last_product(self) -> Product | None:
        return self._last_product


@dataclass(eq=False)
class Product(Node):
    """A matmul: `start` plus the product of `factors`. K is the axis one past its last."""

    factors: tuple[Use, Use]
    start: Use

    @property
    def last_product(self) -> Product:
        return self


class Output(NamedTuple):
    """A buffer that the caller sees, its final contents, and the op that wrote them."""

    buffer: SourceBuffer
    contents: Use
    op: Operation


class ArrayGraph:
    """The graph of a verified function. An op that it cannot follow is an `OpError`."""

    def __init__(self, function: func.FuncOp) -> None:
        if len(function.body.blocks) != 1:
            raise OpError(function, f"a branch is not supported; {SUPPORTED}")
        block = function.body.block
        self.arguments = [argument_buffer(function, argument) for argument in block.args]
        self.returned: list[SourceBuffer] = []
        self._nodes = 0
        self._values: dict[SSAValue, Use] = {}
        self._buffers: dict[SSAValue, SourceBuffer] = {}
        self._contents: dict[SourceBuffer, Use] = {}
        self._writers: dict[SourceBuffer, Operation] = {}
        self._views: dict[View, SourceBuffer] = {}
        self._accessed: dict[SourceBuffer, Operation] = {}
        for argument, buffer in zip(block.args, self.arguments, strict=True):
            self._give(function, argument, buffer)
        for op in block.ops:
            self._read(op)
        self._check_views()

    @property
    def outputs(self) -> list[Output]:
        return [
            Output(buffer, contents, op)
            for buffer, op in self._writers.items()
            if buffer.root in self.arguments or buffer in self.returned
            if _given_whole(contents := self._contents[buffer]) is not buffer
        ]

    def _next_order(self) -> int:
        self._nodes += 1
        return self._nodes

    def _give(self, op: Operation, value: SSAValue, buffer: SourceBuffer) -> None:
        given = InitialValue(op, value, self._next_order(), buffer)
        contents = self._contents.setdefault(buffer, given.whole)
        if isinstance(value.type, MemRefType):
            self._buffers[value] = buffer
        else:
            self._values[value] = contents

    def _get(self, op: Operation, value: SSAValue) -> Use:
        if value in self._buffers:
            self._accessed.setdefault(self._buffers[value], op)
            return self._contents[self._buffers[value]]
        if value not in self._values:
            raise OpError(op, f"{op.name} uses a value that is not defined before it")
        return self._values[value]

    def _set(self, op: Operation, value: SSAValue, contents: Use) -> None:
        """Write a memref, or define anything else."""
        if (buffer := self._buffers.get(value)) is None:
            self._values[value] = contents
        else:
            self._contents[buffer] = contents
            self._writers[buffer] = op
            self._accessed.setdefault(buffer, op)

    def _read(self, op: Operation) -> None:
        match op:
            case LinalgStructuredOperation():
                self._structured(op)
            case BroadcastOp():
                added = op.dimensions.get_values()
                kept = tuple(axis for axis in range(len(shape_of(op.init))) if axis not in added)
                self._set(op, (*op.results, op.init)[0], self._get(op, op.input).through(kept))
            case memref.CopyOp():
                self._set(op, op.destination, self._get(op, op.source))
            case tensor.EmptyOp() | memref.AllocOp() | memref.AllocaOp():
                self._allocate(op, op.results[0])
            case bufferization.CloneOp():
                self._allocate(op, op.output)
                self._set(op, op.output, self._get(op, op.input))
            case memref.DeallocOp() if self._is_local(op.memref):
                self._set(op, op.memref, Unwritten(op, op.memref, self._next_order()).whole)
            case memref.CastOp() | memref.AssumeAlignmentOp() if _keeps_elements(op):
                self._buffers[op.results[0]] = self._buffer(op, op.operands[0])
            case tensor.CastOp() if _keeps_elements(op):
                self._set(op, op.dest, self._get(op, op.source))
            case tensor.ExtractOp() | memref.LoadOp() if len(op.operands) == 1:
                self._set(op, op.results[0], self._get(op, op.operands[0]))
            case tensor.DimOp() | memref.DimOp():
                # Sizes only shape new arrays, which the ops that write them pin down anyway.
                self._set(op, op.result, self._elementwise(op, op.result, [op], op.result, {}))
            case func.ReturnOp():
                self._return(op)
            case _ if is_view(op):
                self._view(op)
            case _ if _is_elementwise(op):
                inputs = {operand: self._get(op, operand) for operand in op.operands}
                for result in op.results:
                    self._set(op, result, self._elementwise(op, result, [op], result, inputs))
            case _:
                raise OpError(op, f"this {op.name} is not supported; {SUPPORTED}")

    def _buffer(self, op: Operation, value: SSAValue) -> SourceBuffer:
        if value not in self._buffers:
            raise OpError(op, f"{op.name} needs an argument or an allocation, or a view of one")
        return self._buffers[value]

    def _is_local(self, value: SSAValue) -> bool:
        return value in self._buffers and self._buffers[value].root not in self.arguments

    def _allocate(self, op: Operation, value: SSAValue) -> None:
        if isinstance(value.type, MemRefType):
            self._buffers[value] = dense_like(value, name_of(value, "result"))
        self._set(op, value, Unwritten(op, value, self._next_order()).whole)

    def _view(self, op: Operation) -> None:
        source = op.operands[0]
        result = op.results[0]
        whole = self._buffers.get(source) or _given_whole(self._get(op, source))
        if whole is None or whole.root not in self.arguments:
            hint = "reshape or slice the array outside the function"
            raise OpError(op, f"{op.name} is supported only on an argument; {hint}")
        view = view_of(op, whole)
        name = name_of(result, f"{whole.name}_view")
        self._give(op, result, self._views.setdefault(view, SourceBuffer(name, view.type, view)))

    def _structured(self, op: LinalgStructuredOperation) -> None:
        if summed := summed_loops(op):
            if len(summed) > 1:
                hint = "a matmul has one, so collapse them first"
                raise OpError(op, f"this op has {len(summed)} reduction loops; {hint}")
            check_multiply_add(op)
        results = iter(op.results)
        targets = [out if out in self._buffers else next(results, out) for out in op.outputs]
        if len(op.results) != sum(isinstance(out.type, TensorType) for out in op.outputs):
            raise OpError(op, f"{op.name} must have a result for each tensor in its outs")
        written = [self._output(op, number, target) for number, target in enumerate(targets)]
        for target, contents in zip(targets, written, strict=True):
            self._set(op, target, contents)

    def _output(self, op: LinalgStructuredOperation, number: int, target: SSAValue) -> Use:
        axes = operand_axes(op, number)
        out = self._buffers.get(target)
        own = axes[len(op.inputs) + number]
        for operand, other in zip(op.inputs, axes, strict=False):
            if out and self._buffers.get(operand) is out and other != own:
                cause = f"%{out.name} is both an input and the output"
                raise OpError(op, f"{cause}; write to another buffer")
        uses = [self._get(op, v).through(a) for v, a in zip(op.operands, axes, strict=True)]
        if summed_loops(op):
            return Product(op, target, self._next_order(), (uses[0], uses[1]), uses[2]).whole
        result, body = _slice(op, number)
        elements = dict[SSAValue, Use](zip(op.body.block.args, uses, strict=True))
        own_ops = set(body)
        inputs = {
            value: elements.get(value) or self._get(op, value)
            for value in (result, *(operand for inner in body for operand in inner.operands))
            if value.owner not in own_ops
        }
        return self._elementwise(op, target, body, result, inputs) if body else inputs[result]

    def _elementwise(
        self,
        op: Operation,
        value: SSAValue,
        body: Sequence[Operation],
        result: SSAValue,
        inputs: Mapping[SSAValue, Use],
    ) -> Use:
        return Elementwise(op, value, self._next_order(), body, result, inputs).whole

    def _return(self, op: func.ReturnOp) -> None:
        made: dict[SSAValue, SourceBuffer] = {}
        for value in op.operands:
            buffer = made.get(value) or self._buffers.get(value)
            if buffer is None:
                contents = self._get(op, value)
                buffer = _given_whole(contents)
                if buffer is None or buffer in self._writers:
                    buffer = made[value] = dense_like(value, name_of(value, "result"))
                    self._contents[buffer] = contents
                    self._writers[buffer] = value.owner if isa(value.owner, Operation) else op
            if buffer.view:
                raise OpError(op, "a view cannot be returned; return the whole argument")
            self.returned.append(buffer)

    def _check_views(self) -> None:
        """Each view is followed on its own, which is right only if no write reaches another."""
        for written in self._writers:
            for other, op in self._accessed.items():
                if other is not written and other.root is written.root:
                    mine = written.extent()
                    theirs = other.extent()
                    if mine is None or theirs is None or mine.overlaps(theirs):
                        cause = f"%{other.name} may overlap %{written.name}, which is written"
                        raise OpError(op, f"{cause}; use one view, or views that lie apart")


def _keeps_elements(cast: Operation) -> bool:
    source = cast.operands[0]
    result = cast.results[0]
    shapes = shape_of(source), shape_of(result)
    return (
        element_of(source) == element_of(result)
        and len(shapes[0]) == len(shapes[1])
        and all(a == b or min(a, b) < 0 for a, b in zip(*shapes, strict=True))
    )


def _is_elementwise(op: Operation) -> bool:
    """Whether `op` is `arith` or `math`, on scalars or on tensors of one shape.

    xDSL gives a comparison of tensors a scalar type.
    """
    shapes = {shape_of(value) for value in (*op.operands, *op.results)} - {()}
    is_even = all(shapes <= {shape_of(result)} for result in op.results)
    return op.dialect_name() in _SCALAR_DIALECTS and is_even


def _given_whole(use: Use) -> SourceBuffer | None:
    return use.node.buffer if isinstance(use.node, InitialValue) and use == use.node.whole else None


def _slice(op: LinalgStructuredOperation, output: int) -> tuple[SSAValue, list[Operation]]:
    """What the body yields for an output, and the ops that this depends on."""
    *ops, last = op.body.block.ops
    if not isinstance(last, YieldOp) or len(last.operands) != len(op.outputs):
        raise OpError(op, f"the body must yield {len(op.outputs)} values, one per output")
    _check_scalar(ops)
    needed = {last.operands[output]}
    body = []
    for inner in reversed(ops):
        if needed.intersection(inner.results):
            needed.update(inner.operands)
            body.append(inner)
    return last.operands[output], body[::-1]


def _check_scalar(ops: Iterable[Operation]) -> None:
    for op in ops:
        if op.dialect_name() not in _SCALAR_DIALECTS and not isinstance(op, IndexOp):
            raise OpError(op, f"{op.name} cannot be applied to each element; use arith and math")
