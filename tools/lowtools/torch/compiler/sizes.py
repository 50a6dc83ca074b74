"""The sizes of a graph: integers, or SymPy's expressions in the symbols of its dynamic shapes."""

from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from operator import add, floordiv, mul
from typing import Any

import torch
from torch.utils._sympy.functions import FloorDiv

Size = Any
Shape = tuple[Size, ...]


class NoLowering(Exception):
    """Why an op stays with Inductor."""


def size_of_value(value: Any) -> Size:
    if not isinstance(value, torch.SymInt):
        return value
    if value.node.hint is None:
        raise NoLowering("a size depends on data")
    expression = value.node.expr
    return int(expression) if expression.is_Integer else expression


def shape_of_tensor(tensor: Any) -> Shape:
    return tuple(map(size_of_value, tensor.shape))


def example_of(value: Any) -> int:
    """What it is for the inputs that were traced. This adds no guard."""
    return int(value.node.hint or 0) if isinstance(value, torch.SymInt) else int(value)


def memory_order(tensor: Any) -> list[int]:
    """Its axes from the outermost in. One of size 1 stays where it is."""
    long = [axis for axis, size in enumerate(tensor.shape) if example_of(size) != 1]
    ordered = iter(sorted(long, key=lambda axis: -example_of(tensor.stride(axis))))
    return [next(ordered) if axis in long else axis for axis in range(tensor.ndim)]


def inverse(order: Sequence[int]) -> list[int]:
    """Of a permutation."""
    return list(map(order.index, sorted(order)))


def evaluated(size: Size, symbols: Mapping[Any, Any], number: Callable[[int], Any] = int) -> Any:
    """In any values that have Python's operators. `number` makes one of an integer."""
    if isinstance(size, int) or size.is_Integer:
        return number(int(size))
    if size.is_Symbol and size in symbols:
        return symbols[size]
    parts = [evaluated(each, symbols, number) for each in size.args]
    if size.is_Pow and size.exp.is_Integer and size.exp > 0:
        return reduce(mul, parts[:1] * int(size.exp))
    if size.is_Add or size.is_Mul or isinstance(size, FloorDiv):
        return reduce(add if size.is_Add else mul if size.is_Mul else floordiv, parts)
    raise NoLowering(f"the size {size} is no polynomial in the graph's own sizes")
