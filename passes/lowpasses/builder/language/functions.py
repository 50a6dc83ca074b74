"""The functions of the language. On constants alone, the elementwise ones give a constant."""

from __future__ import annotations

import builtins
import math
from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np
from xdsl.ir import Block, SSAValue

from lowdialect.errors import Error
from lowdialect.records import attributes_of
from lowdialect.tile.compute import IotaOp, Reduction, RepeatOp, TileReduceOp
from lowdialect.tile.types import FLOATS, TileValue, tile_of
from lowpasses.builder.language.dtypes import BITS, arithmetic_type, checked_dtype
from lowpasses.builder.language.elements import Element, Elements
from lowpasses.builder.language.emitter import emitter
from lowpasses.builder.language.spans import Span, checked_side
from lowpasses.builder.language.values import (
    Axes,
    Value,
    apply,
    as_tile,
    computed,
    constant_of,
    dtype_of,
    elementwise,
    operand_of,
    tile_type,
    with_new_axes,
)


def _axes(shape: Any) -> Axes:
    sizes = shape if isinstance(shape, tuple | list) else [shape]
    if len(sizes) > 2:
        raise Error(f"a tile has one or two axes, not {len(sizes)}")
    return tuple(x.axis if isinstance(x, Span) else checked_side(x, "a tile's size") for x in sizes)


def full(shape: Any, value: Any, dtype: Any = "f32") -> Any:
    """A tile of one value. A shape holds spans and constant sizes."""
    return as_tile(operand_of(value), _axes(shape), checked_dtype(dtype))


def zeros(shape: Any, dtype: Any = "f32") -> Any:
    """A tile of zeros. A shape holds spans and constant sizes."""
    return full(shape, 0, dtype)


def where(condition: Any, if_true: Any, if_false: Any) -> Any:
    """Each element from `if_true` where `condition` holds, and else from `if_false`."""
    operands = [operand_of(each) for each in (condition, if_true, if_false)]
    if not any(isinstance(operand, Value) for operand in operands):
        return np.where(condition, if_true, if_false).item()
    dtypes = {dtype_of(operand) for operand in operands[1:]}
    dtype = "i1" if dtypes == {"i1"} else arithmetic_type(*dtypes)

    def choose(code: Elements, elements: list[Element]) -> SSAValue:
        truth, first, second = elements
        return code.where(truth, first, second, dtype)

    result = computed(operands, dtype, choose)
    # Choosing computes nothing, so a choice of two f16 is an f16.
    return result.astype(*dtypes) if len(dtypes) == 1 else result


def _elementwise(name: str, on_constants: Callable[..., Any], *given: Any) -> Any:
    operands = list(map(operand_of, given))
    if any(isinstance(operand, Value) for operand in operands):
        return apply(name, *operands)
    with np.errstate(all="ignore"):
        return np.asarray(on_constants(*operands)).item()


def maximum(x: Any, y: Any) -> Any:
    """As in NumPy, a NaN wins."""
    return _elementwise("maximum", np.maximum, x, y)


def minimum(x: Any, y: Any) -> Any:
    """As in NumPy, a NaN wins."""
    return _elementwise("minimum", np.minimum, x, y)


def abs(x: Any) -> Any:
    return _elementwise("abs", builtins.abs, x)


def exp(x: Any) -> Any:
    return _elementwise("exp", np.exp, x)


def exp2(x: Any) -> Any:
    return _elementwise("exp2", np.exp2, x)


def log(x: Any) -> Any:
    return _elementwise("log", np.log, x)


def log2(x: Any) -> Any:
    return _elementwise("log2", np.log2, x)


def sqrt(x: Any) -> Any:
    return _elementwise("sqrt", np.sqrt, x)


def rsqrt(x: Any) -> Any:
    return _elementwise("rsqrt", lambda x: 1 / np.sqrt(x), x)


def tanh(x: Any) -> Any:
    return _elementwise("tanh", np.tanh, x)


def erf(x: Any) -> Any:
    return _elementwise("erf", math.erf, x)


def sigmoid(x: Any) -> Any:
    return _elementwise("sigmoid", lambda x: 1 / (1 + np.exp(-x)), x)


def quick_divide(x: Any, y: Any) -> Any:
    """`x` times the hardware's reciprocal of `y`: within 2 ulp, but 0 for a `y` past 2^126."""
    return _elementwise("quick_divide", np.divide, x, y)


def _tile(given: Any, user: str) -> Value:
    if not isinstance(value := operand_of(given), Value) or not value.axes:
        raise Error(f"{user} takes a tile, not {value}")
    return value


def _reduced(kind: Literal["add", "max", "min"], x: Any, axis: Any, keepdims: bool) -> Value:
    value = _tile(x, "a reduction")
    rank = len(value.axes)
    if axis is None or isinstance(axis, tuple):
        raise Error("a reduction takes one axis, 0 or 1; for both, reduce twice")
    if not -rank <= (place := constant_of(axis, "axis")) < rank:
        raise Error(f"{value} has no axis {place}")
    place %= rank
    dtype = arithmetic_type(value.element)
    kept = (*value.axes[:place], 1, *value.axes[place + 1 :])
    reduction = attributes_of(Reduction(kind, 1 if place == rank - 1 else 0))
    source = as_tile(value, value.axes, dtype).ssa
    tile = emitter().value(TileReduceOp([source], tile_type(kept, dtype), reduction))
    result = with_new_axes(tile, kept if keepdims else kept[:place] + kept[place + 1 :], dtype)
    return result.astype("i1") if value.element == "i1" and kind != "add" else result


def sum(x: Any, axis: Any, keepdims: bool = False) -> Any:
    """In f32 or i32. What lies outside a span adds nothing."""
    return _reduced("add", x, axis, keepdims)


def max(x: Any, axis: Any, keepdims: bool = False) -> Any:
    """What lies outside a span is ignored. As in NumPy, a NaN wins."""
    return _reduced("max", x, axis, keepdims)


def min(x: Any, axis: Any, keepdims: bool = False) -> Any:
    """What lies outside a span is ignored. As in NumPy, a NaN wins."""
    return _reduced("min", x, axis, keepdims)


def unpack(x: Any, bits: Any) -> Any:
    """The `bits`-bit integers that are packed in `x`, lowest first, along its last axis, as i8.

    They are unsigned if `x` holds uint8, and else signed. That axis needs a constant size.
    """
    value = _tile(x, "unpack")
    if (width := constant_of(bits, "bits")) not in (2, 4):
        raise Error(f"unpack takes 4 or 2 bits, not {width}")
    if value.element in (*FLOATS, "i1", "i64"):
        raise Error(f"unpack takes integers of 8, 16 or 32 bits, not {value.element}")
    if isinstance(packed := value.axes[-1], str):
        raise Error(
            f"unpack needs a last axis of constant size, not the span {packed}; give the array "
            "an axis for the words of one step, and load it as in w[n, k.index, :]"
        )
    count = BITS[value.element] // width
    axes = (*value.axes[:-1], checked_side(packed * count, "a tile's size"))
    kind = TileValue(tile_of(value.ssa).rows, axes[-1], tile_of(value.ssa).dtype)
    words = Value(emitter().value(RepeatOp([value.ssa], kind)), axes)
    columns = Value(emitter().value(IotaOp([], tile_type(axes[-1:], "i32"))), axes[-1:])
    lowest_bit = columns % count * width
    if value.element == "ui8":
        fields = words >> lowest_bit & (1 << width) - 1
    else:
        fields = words << 32 - width - lowest_bit >> 32 - width
    return Value(fields.ssa, axes, "i8")


def map_region(region: Block, inputs: Sequence[Any]) -> Any:
    """A ready-made block of `arith` and `math` ops, applied to each element of `inputs`.

    The inputs broadcast, and are converted to the types of the block's arguments. The result is the
    operand of its last op, whichever terminator that is. The block is left as it was.
    """
    *ops, terminator = region.ops

    def compute(code: Elements, elements: list[Element]) -> SSAValue:
        pairs = zip(region.args, elements, strict=True)
        known: dict[SSAValue, SSAValue] = {x: code.cast(given, str(x.type)) for x, given in pairs}
        for op in ops:
            code.insert(op.clone(known))
        return known[terminator.operands[0]]

    dtype = checked_dtype(str(terminator.operands[0].type))
    return elementwise([operand_of(each) for each in inputs], dtype, compute)
