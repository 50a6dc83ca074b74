"""ATen's ops, as Inductor's decompositions leave them, written as `linalg`."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping
from enum import Enum, auto
from math import inf
from typing import Any

import torch
from torch.fx.node import map_arg
from xdsl.dialects.builtin import AnyFloat, bf16, f16, f32, i1, i8, i32
from xdsl.ir import Attribute, Block

from lowtools.torch.compiler.attention import ATTENTIONS, lower_attention
from lowtools.torch.compiler.function import FunctionWriter, TensorValue, broadcasting, position
from lowtools.torch.compiler.pointwise import OPERANDS, POINTWISE
from lowtools.torch.compiler.scalars import Scalar, constant
from lowtools.torch.compiler.sizes import NoLowering, Shape, Size, shape_of_tensor, size_of_value

_ELEMENTS = {
    torch.float32: f32,
    torch.float16: f16,
    torch.bfloat16: bf16,
    torch.bool: i1,
    torch.int8: i8,
    torch.int32: i32,
    torch.int64: i32,  # Only positions, which `support` sees to.
}
_LARGEST_F32 = torch.finfo(torch.float32).max
_LONGEST_ROW = 16384
"""Inductor splits a longer reduction among blocks; we do so only for a few rows."""


class AtenKind(Enum):
    VIEW = auto()
    POINTWISE = auto()
    REDUCTION = auto()
    PRODUCT = auto()


def name_of_op(node: Any) -> str:
    """Without namespace or overload, if it is one of PyTorch's own."""
    if getattr(node.target, "namespace", None) in ("aten", "prims"):
        return str(node.target.overloadpacket.__name__)
    return "getitem" if node.target is operator.getitem else str(node.target)


def element_of_tensor(tensor: Any) -> Attribute:
    if tensor.dtype not in _ELEMENTS:
        raise NoLowering(f"it works on {tensor.dtype}")
    return _ELEMENTS[tensor.dtype]


def kind_of(node: Any) -> AtenKind:
    name = name_of_op(node)
    if name == "getitem":
        return AtenKind.VIEW if kind_of(node.args[0]) is AtenKind.VIEW else AtenKind.POINTWISE
    if name == "clone" and any(step == 0 for step in map(size_of_value, _strides(node.args[0]))):
        return AtenKind.VIEW  # Heads that are repeated need no memory.
    if name in ATTENTIONS:
        return AtenKind.PRODUCT
    if name in POINTWISE:
        return AtenKind.POINTWISE
    if name not in _LOWERINGS:
        raise NoLowering("it has no lowering")
    return _LOWERINGS[name][0]


def _strides(node: Any) -> tuple[Any, ...]:
    return tuple(node.meta["val"].stride())


def lower(code: FunctionWriter, node: Any, values: Mapping[Any, Any]) -> Any:
    """A tensor, or a list of them. `values` has those of its inputs."""
    name = name_of_op(node)
    if name == "getitem":
        return values[node.args[0]][node.args[1]]

    def given(each: Any) -> Any:
        if isinstance(value := each.meta.get("val"), torch.SymInt | int):
            return size_of_value(value)
        if each not in values:
            raise NoLowering("it takes a number that is known only at run time")
        return values[each]

    parameters = node.target._schema.arguments
    arguments = {each.name: each.default_value for each in parameters}
    arguments |= dict(zip(arguments, map_arg(node.args, given), strict=False))
    arguments |= map_arg(node.kwargs, given)
    result = node.meta["val"]
    if name in ATTENTIONS:
        return [lower_attention(code, **arguments)]
    if name in POINTWISE:
        return _pointwise(code, result, POINTWISE[name], arguments)
    return _LOWERINGS[name][1](code, result, *arguments.values())


def _scalar(code: FunctionWriter, body: Block, number: Any, element: Attribute) -> Scalar:
    if not isinstance(number, int | float):
        if isinstance(number, complex):
            raise NoLowering("it works on complex numbers")
        return Scalar(body, code.size(number)).to(element)
    if (_LARGEST_F32 if element == f32 else 2**31 - 1) < abs(number) < inf:
        raise NoLowering(f"{number} does not fit in 32 bits")
    return constant(body, number, element)


def _pointwise(
    code: FunctionWriter, result: Any, compute: Callable[..., Scalar], arguments: dict[str, Any]
) -> TensorValue:
    shape = shape_of_tensor(result)
    element = element_of_tensor(result)
    operands = {key: x for key, x in arguments.items() if key in OPERANDS and x is not None}
    tensors = {key: each for key, each in operands.items() if isinstance(each, TensorValue)}
    kinds = [element, *(each.element for each in tensors.values())]
    has_floats = any(isinstance(each, AnyFloat | float) for each in (*kinds, *operands.values()))
    wide = f32 if has_floats else i32
    # A comparison converts a number to its tensor's type, and arithmetic does not.
    compared = kinds[-1] if element == i1 and isinstance(kinds[-1], AnyFloat) else wide

    def body_of(body: Block, *elements: Scalar) -> Scalar:
        scalars = {
            key: each.to(i1 if key == "condition" else wide)
            for key, each in zip(tensors, elements, strict=True)
        }
        for key in (key for key in operands if key not in tensors):
            scalars[key] = _scalar(code, body, operands[key], wide).to(compared).to(wide)
        first = next(key for key in OPERANDS if key in scalars)
        others = {key: scalars.get(key, each) for key, each in arguments.items() if key != first}
        return compute(scalars[first], **others)

    inputs = [(each, broadcasting(each.shape, shape)) for each in tensors.values()]
    return code.elementwise(inputs, shape, element, body_of)


def _iota(code: FunctionWriter, result: Any, length: Size, start: Size, step: Size, *_: Any) -> Any:
    def compute(body: Block) -> Scalar:
        first, stride = (_scalar(code, body, each, i32) for each in (start, step))
        return position(body, 0).to(i32) * stride + first

    return code.elementwise([], shape_of_tensor(result), element_of_tensor(result), compute)


def _reshape(code: FunctionWriter, result: Any, source: TensorValue, *others: Any) -> Any:
    if any(isinstance(each, torch.dtype) for each in others):
        raise NoLowering("it reads bits as another type")
    return code.reshaped(source, shape_of_tensor(result))


def _expand(code: FunctionWriter, result: Any, source: TensorValue, *_: Any) -> Any:
    shape = shape_of_tensor(result)
    if shape == source.shape:
        return source
    return code.copied(source, broadcasting(source.shape, shape), shape)


def _permute(code: FunctionWriter, result: Any, source: TensorValue, order: list[int]) -> Any:
    return code.permuted(source, [axis % len(order) for axis in order])


def _from_start(index: Size, length: Size) -> Size:
    if not isinstance(index, int) and not (index.is_nonnegative or index.is_negative):
        raise NoLowering(f"the index {index} may count from either end")
    return index + length if index < 0 else index


def _slice(code: FunctionWriter, result: Any, source: TensorValue, axis: int, *bounds: Any) -> Any:
    start, _, step = bounds
    axis %= result.ndim
    length = shape_of_tensor(result)[axis]
    if length == source.shape[axis]:
        return source
    first = _from_start(start or 0, source.shape[axis])
    return code.sliced(
        source, axis, max(first, 0) if isinstance(first, int) else first, length, step
    )


def _select(code: FunctionWriter, result: Any, source: TensorValue, axis: int, index: Size) -> Any:
    axis %= len(source.shape)
    part = code.sliced(source, axis, _from_start(index, source.shape[axis]), 1)
    return code.reshaped(part, shape_of_tensor(result))


def _split(code: FunctionWriter, result: Any, source: TensorValue, _: Any, axis: int) -> Any:
    axis %= len(source.shape)
    lengths = [shape_of_tensor(each)[axis] for each in result]
    return [code.sliced(source, axis, sum(lengths[:n]), x) for n, x in enumerate(lengths)]


def _concatenate(code: FunctionWriter, result: Any, parts: list[TensorValue], axis: int) -> Any:
    alike = [code.converted(each, element_of_tensor(result)) for each in parts]
    return code.concatenated(alike, axis % result.ndim, shape_of_tensor(result))


def _along_rows(
    code: FunctionWriter, source: TensorValue, axes: Any, first: float, step: Callable[..., Scalar]
) -> TensorValue:
    """In f32, with the last axis kept."""
    rank = len(source.shape)
    if rank < 2 or not isinstance(axes, list) or [axis % rank for axis in axes] != [rank - 1]:
        raise NoLowering("it does not reduce rows")
    if not isinstance(source.element, AnyFloat):
        raise NoLowering("it reduces integers")
    if isinstance(source.shape[-1], int) and source.shape[-1] > _LONGEST_ROW:
        raise NoLowering(f"its rows are longer than {_LONGEST_ROW}")
    total = code.reduced([(source, range(rank))], source.shape[:-1], f32, first, step)
    return code.reshaped(total, (*total.shape, 1))


def _finished(code: FunctionWriter, total: TensorValue, result: Any) -> TensorValue:
    return code.converted(code.reshaped(total, shape_of_tensor(result)), element_of_tensor(result))


def _reduction(first: float, step: Callable[..., Scalar]) -> Callable[..., TensorValue]:
    def reduce(code: FunctionWriter, result: Any, source: TensorValue, *others: Any) -> TensorValue:
        return _finished(code, _along_rows(code, source, others[0], first, step), result)

    return reduce


def _average(code: FunctionWriter, source: TensorValue, axes: Any, fewer: Any = 0) -> TensorValue:
    total = _along_rows(code, source, axes, 0, Scalar.__add__)
    return code.mapped(lambda x: x / _scalar(code, x.block, source.shape[-1] - fewer, f32), total)


def _mean(code: FunctionWriter, result: Any, source: TensorValue, *others: Any) -> Any:
    return _finished(code, _average(code, source, others[0]), result)


def _var_mean(code: FunctionWriter, result: Any, source: TensorValue, *others: Any) -> Any:
    axes, correction, *_ = (*others, None)
    if not isinstance(correction, int | None):
        raise NoLowering("its correction is no integer")
    mean = _average(code, source, axes)
    centred = code.mapped(Scalar.__sub__, code.converted(source, f32), mean)
    squares = code.mapped(lambda x: x * x, centred)
    variance = _average(code, squares, axes, 1 if correction is None else correction)
    if not isinstance(result, tuple | list):
        return _finished(code, variance, result)
    return [_finished(code, *pair) for pair in zip((variance, mean), result, strict=True)]


def _product(code: FunctionWriter, shape: Shape, lhs: TensorValue, rhs: TensorValue) -> TensorValue:
    if lhs.element not in (f16, bf16):
        raise NoLowering("its operands are not f16 or bf16")
    *batch, m, n, k = range(len(shape) + 1)
    operands = [(lhs, [*batch, m, k]), (rhs, [*batch, k, n])]
    return code.reduced(operands, shape, f32, 0, lambda a, b, total: total + a * b)


def _matmul(code: FunctionWriter, result: Any, lhs: TensorValue, rhs: TensorValue, *_: Any) -> Any:
    return _finished(code, _product(code, shape_of_tensor(result), lhs, rhs), result)


def _add_matmul(code: FunctionWriter, result: Any, bias: TensorValue, *others: Any) -> Any:
    lhs, rhs, *_, beta, alpha = others

    def compute(total: Scalar, addend: Scalar) -> Scalar:
        scaled = total * _scalar(code, total.block, alpha, f32)
        return (
            scaled if beta == 0 else scaled + addend.to(f32) * _scalar(code, total.block, beta, f32)
        )

    total = _product(code, shape_of_tensor(result), lhs, rhs)
    return _finished(code, code.mapped(compute, total, bias), result)


_RESHAPES = ("view", "reshape", "_unsafe_view", "squeeze", "unsqueeze", "alias")
_LOWERINGS: dict[str, tuple[AtenKind, Callable[..., Any]]] = {
    **dict.fromkeys(_RESHAPES, (AtenKind.VIEW, _reshape)),
    **dict.fromkeys(("split", "split_with_sizes"), (AtenKind.VIEW, _split)),
    "expand": (AtenKind.VIEW, _expand),
    "permute": (AtenKind.VIEW, _permute),
    "slice": (AtenKind.VIEW, _slice),
    "select": (AtenKind.VIEW, _select),
    "clone": (AtenKind.POINTWISE, lambda code, result, source, *_: source),
    "iota": (AtenKind.POINTWISE, _iota),
    "cat": (AtenKind.POINTWISE, _concatenate),
    "sum": (AtenKind.REDUCTION, _reduction(0, Scalar.__add__)),
    "amax": (AtenKind.REDUCTION, _reduction(-inf, Scalar.maximum)),
    "amin": (AtenKind.REDUCTION, _reduction(inf, Scalar.minimum)),
    "mean": (AtenKind.REDUCTION, _mean),
    **dict.fromkeys(("var", "var_mean"), (AtenKind.REDUCTION, _var_mean)),
    **dict.fromkeys(("mm", "bmm"), (AtenKind.PRODUCT, _matmul)),
    **dict.fromkeys(("addmm", "baddbmm"), (AtenKind.PRODUCT, _add_matmul)),
}
