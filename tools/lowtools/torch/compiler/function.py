"""Writes a function of `linalg` ops on tensors."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from math import prod
from typing import Any, NamedTuple

from xdsl.dialects import func, tensor
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    AffineMapAttr,
    ArrayAttr,
    IndexType,
    IntegerAttr,
    ModuleOp,
    StringAttr,
    TensorType,
    i8,
)
from xdsl.dialects.linalg.attrs import IteratorTypeAttr
from xdsl.dialects.linalg.ops import GenericOp, IndexOp, YieldOp
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.ir.affine import AffineExpr, AffineMap

from lowdialect.sched.annotations import LABEL
from lowpasses.frontend.sources import labelled_name
from lowtools.torch.compiler.scalars import Scalar, constant, emitted
from lowtools.torch.compiler.sizes import Shape, Size, evaluated, inverse

Axes = Sequence[int | None]
"""The loop that each axis of an operand follows. None is for an axis that is broadcast."""


class TensorValue(NamedTuple):
    value: SSAValue
    shape: Shape
    element: Attribute


def _tensor_type(shape: Shape, element: Attribute) -> TensorType[Attribute]:
    return TensorType(element, [size if isinstance(size, int) else DYNAMIC_INDEX for size in shape])


def position(body: Block, loop: int) -> Scalar:
    return emitted(body, IndexOp(loop))


class FunctionWriter:
    """With `symbols`, the first argument is a tensor of no elements that has them as its sizes."""

    def __init__(self, symbols: Sequence[Any]) -> None:
        self.label: str | None = None
        """That of the ops which are written next."""
        self._block = Block()
        self._index = partial(constant, self._block, type=IndexType())
        self._symbols: dict[Any, Scalar] = {}
        self._sizes: dict[Size, SSAValue] = {}
        if symbols:
            sizes = self._block.insert_arg(_tensor_type((*symbols, 0), i8), 0)
            sizes.name_hint = "sizes"
            for axis, symbol in enumerate(symbols):
                read = tensor.DimOp(sizes, self._index(axis).value)
                self._symbols[symbol] = emitted(self._block, read)

    def argument(self, shape: Shape, element: Attribute) -> TensorValue:
        argument = self._block.insert_arg(_tensor_type(shape, element), len(self._block.args))
        given = TensorValue(argument, shape, element)
        # A copy into a tensor whose sizes are computed says which symbols each `?` stands for.
        return self.copied(given, range(len(shape)), shape) if self._open(shape) else given

    def module(self, results: Sequence[TensorValue]) -> ModuleOp:
        values = [each.value for each in results]
        self._block.add_op(func.ReturnOp(*values))
        types = self._block.arg_types, [each.type for each in values]
        name = labelled_name(self._block.ops) or "region"
        return ModuleOp([func.FuncOp(name, types, Region(self._block))])

    def size(self, size: Size) -> SSAValue:
        if size not in self._sizes:
            self._sizes[size] = evaluated(size, self._symbols, self._index).value
        return self._sizes[size]

    def _mixed(self, sizes: Sequence[Size]) -> list[SSAValue | int]:
        return [size if isinstance(size, int) else self.size(size) for size in sizes]

    def _open(self, shape: Shape) -> list[SSAValue]:
        return [self.size(size) for size in shape if not isinstance(size, int)]

    def _add(self, op: Operation, shape: Shape, element: Attribute) -> TensorValue:
        return TensorValue(emitted(self._block, op).value, shape, element)

    def _generic(
        self,
        operands: Sequence[tuple[TensorValue, Axes]],
        compute: Callable[..., Scalar],
        reductions: int = 0,
    ) -> TensorValue:
        """The last operand is the output, and the last loops are the reductions."""
        *inputs, (out, out_axes) = operands
        parallel = sum(axis is not None for axis in out_axes)
        body = Block(arg_types=[each.element for each, _ in operands])
        result = compute(body, *(Scalar(body, argument) for argument in body.args))
        body.add_op(YieldOp(result.to(out.element).value))

        def indexing(axes: Axes) -> AffineMapAttr:
            zero = AffineExpr.constant(0)
            indices = (zero if axis is None else AffineExpr.dimension(axis) for axis in axes)
            return AffineMapAttr(AffineMap(parallel + reductions, 0, tuple(indices)))

        op = GenericOp(
            [each.value for each, _ in inputs],
            [out.value],
            Region(body),
            [indexing(axes) for _, axes in operands],
            [IteratorTypeAttr.parallel()] * parallel + [IteratorTypeAttr.reduction()] * reductions,
            [out.value.type],
        )
        if self.label is not None:
            op.attributes[LABEL] = StringAttr(self.label)
        return self._add(op, out.shape, out.element)

    def elementwise(
        self,
        inputs: Sequence[tuple[TensorValue, Axes]],
        shape: Shape,
        element: Attribute,
        compute: Callable[..., Scalar],
    ) -> TensorValue:
        """`compute` takes the body, and then an element of each input."""
        op = tensor.EmptyOp(self._open(shape), _tensor_type(shape, element))
        out = self._add(op, shape, element), range(len(shape))
        return self._generic([*inputs, out], lambda *given: compute(*given[:-1]))

    def mapped(self, compute: Callable[..., Scalar], *inputs: TensorValue) -> TensorValue:
        """With the shape and the type of the first input, to which the others broadcast."""
        _, shape, element = inputs[0]
        spread = [(each, broadcasting(each.shape, shape)) for each in inputs]
        return self.elementwise(spread, shape, element, lambda _, *given: compute(*given))

    def copied(
        self, source: TensorValue, axes: Axes, shape: Shape, element: Attribute | None = None
    ) -> TensorValue:
        return self.elementwise([(source, axes)], shape, element or source.element, lambda _, x: x)

    def converted(self, source: TensorValue, element: Attribute) -> TensorValue:
        if source.element == element:
            return source
        return self.copied(source, range(len(source.shape)), source.shape, element)

    def permuted(self, source: TensorValue, order: Sequence[int]) -> TensorValue:
        if list(order) == sorted(order):
            return source
        shape = tuple(source.shape[axis] for axis in order)
        return self.copied(source, inverse(order), shape)

    def reduced(
        self,
        inputs: Sequence[tuple[TensorValue, Axes]],
        shape: Shape,
        element: Attribute,
        first: float,
        step: Callable[..., Scalar],
    ) -> TensorValue:
        """Along the one loop that follows those of `shape`. `step` takes the total last."""
        start = self.elementwise([], shape, element, lambda body: constant(body, first, element))
        operands = [*inputs, (start, range(len(shape)))]
        return self._generic(operands, lambda _, *given: step(*(x.to(element) for x in given)), 1)

    def reshaped(self, source: TensorValue, shape: Shape) -> TensorValue:
        """By way of one axis, or of none if there is only one element."""
        if source.shape == shape:
            return source
        element = source.element
        flat = (prod(shape),) if source.shape and shape else ()

        def groups(rank: int) -> ArrayAttr[Any]:
            return ArrayAttr([ArrayAttr([IntegerAttr(n, 64) for n in range(rank)])] * len(flat))

        if len(source.shape) > len(flat):
            collapse = tensor.CollapseShapeOp(
                operands=[source.value],
                result_types=[_tensor_type(flat, element)],
                properties={"reassociation": groups(len(source.shape))},
            )
            source = self._add(collapse, flat, element)
        if len(shape) == len(flat):
            return source
        kind = _tensor_type(shape, element)
        sizes = self._open(shape)
        expand = tensor.ExpandShapeOp(
            source.value, sizes, groups(len(shape)), kind.get_shape(), kind
        )
        return self._add(expand, shape, element)

    def sliced(
        self, source: TensorValue, axis: int, start: Size, length: Size, step: int = 1
    ) -> TensorValue:
        def along(own: Size, others: Sequence[Size]) -> Shape:
            return *others[:axis], own, *others[axis + 1 :]

        rank = len(source.shape)
        shape = along(length, source.shape)
        window = map(self._mixed, (along(start, [0] * rank), shape, along(step, [1] * rank)))
        starts, sizes, steps = window
        kind = _tensor_type(shape, source.element)
        op = tensor.ExtractSliceOp(source.value, starts, sizes, steps, kind)
        return self._add(op, shape, source.element)

    def concatenated(self, parts: Sequence[TensorValue], axis: int, shape: Shape) -> TensorValue:
        element = parts[0].element
        op = tensor.ConcatOp([each.value for each in parts], axis, _tensor_type(shape, element))
        return self._add(op, shape, element)


def broadcasting(own: Shape, shape: Shape) -> Axes:
    """As in NumPy."""
    loops = range(len(shape) - len(own), len(shape))
    return [
        None if size == 1 != shape[loop] else loop for size, loop in zip(own, loops, strict=True)
    ]
