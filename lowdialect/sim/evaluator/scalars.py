"""The meaning of scalar `arith` and `math` ops, applied to whole NumPy arrays."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray
from xdsl.dialects import arith
from xdsl.dialects.builtin import (
    AnyFloat,
    DenseIntOrFPElementsAttr,
    DenseResourceAttr,
    FloatAttr,
    IndexType,
    IntegerAttr,
    IntegerType,
    TensorType,
)
from xdsl.ir import Attribute, Operation
from xdsl.utils.hints import isa

from lowdialect.compat.arith import check_rounding, predicate_of
from lowdialect.compat.constants import elements_of
from lowdialect.diagnostics import OpError
from lowdialect.dtypes import EIGHT_BIT_FLOATS, dtype_name, is_narrow_float

Array = NDArray[Any]

_finfo: Any = ml_dtypes.finfo
_DTYPES: dict[str, type[np.generic]] = {
    "f64": np.float64,
    "f32": np.float32,
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f8E4M3FN": ml_dtypes.float8_e4m3fn,
    "f8E5M2": ml_dtypes.float8_e5m2,
    "f8E4M3FNUZ": ml_dtypes.float8_e4m3fnuz,
    "f8E5M2FNUZ": ml_dtypes.float8_e5m2fnuz,
    "index": np.int64,
    "i64": np.int64,
    "i32": np.int32,
    "i16": np.int16,
    "i8": np.int8,
    "ui8": np.uint8,
    "i1": np.bool_,
}


def _unchanged(x: Array) -> Array:
    return x


def _round_half_away(x: Array) -> Array:
    whole = np.trunc(x)
    return np.where(np.abs(x - whole) >= 0.5, whole + np.sign(x), whole)


# Operands arrive as float64 or int64, and the result is rounded to its type afterwards.
_MEANINGS: dict[str, Callable[..., Any]] = {
    "arith.addf": np.add,
    "arith.subf": np.subtract,
    "arith.mulf": np.multiply,
    "arith.divf": np.divide,
    "arith.remf": np.fmod,
    "arith.negf": np.negative,
    "arith.maximumf": np.maximum,
    "arith.minimumf": np.minimum,
    "arith.maxnumf": np.fmax,
    "arith.minnumf": np.fmin,
    "arith.addi": np.add,
    "arith.subi": np.subtract,
    "arith.muli": np.multiply,
    "arith.divsi": lambda x, y: (x - np.fmod(x, y)) // y,
    "arith.floordivsi": np.floor_divide,
    "arith.ceildivsi": lambda x, y: -(-x // y),
    "arith.remsi": np.fmod,
    "arith.shli": np.left_shift,
    "arith.shrsi": np.right_shift,
    "arith.maxsi": np.maximum,
    "arith.minsi": np.minimum,
    "arith.andi": np.bitwise_and,
    "arith.ori": np.bitwise_or,
    "arith.xori": np.bitwise_xor,
    "arith.select": np.where,
    **dict.fromkeys(("arith.extf", "arith.truncf", "arith.sitofp"), _unchanged),
    **dict.fromkeys(("arith.extsi", "arith.trunci", "arith.index_cast"), _unchanged),
    "math.absf": np.abs,
    "math.absi": np.abs,
    "math.erf": np.vectorize(math.erf, otypes=[np.float64]),
    "math.erfc": np.vectorize(math.erfc, otypes=[np.float64]),
    "math.clampf": lambda x, low, high: np.maximum(np.minimum(x, high), low),
    "math.fma": lambda x, y, z: x * y + z,
    "math.powf": np.power,
    "math.fpowi": np.power,
    "math.round": _round_half_away,
    "math.roundeven": np.rint,
    "math.rsqrt": lambda x: 1 / np.sqrt(x),
    **{
        f"math.{name}": getattr(np, name)
        for names in (
            ("ceil", "floor", "trunc", "copysign", "sqrt", "cbrt"),
            ("exp", "exp2", "expm1", "log", "log2", "log10", "log1p"),
            ("isnan", "isinf", "isfinite"),
            ("sin", "cos", "tan", "asin", "acos", "atan", "atan2"),
            ("sinh", "cosh", "tanh", "asinh", "acosh", "atanh"),
        )
        for name in names
    },
}
_UNSIGNED_MEANINGS: dict[str, Callable[..., Any]] = {
    "arith.divui": np.floor_divide,
    "arith.remui": np.remainder,
    "arith.maxui": np.maximum,
    "arith.minui": np.minimum,
    "arith.shrui": np.right_shift,
    **dict.fromkeys(("arith.extui", "arith.uitofp", "arith.index_castui"), _unchanged),
}
_RELATIONS = {name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}


def dtype_of(element: Attribute | str, op: Operation) -> np.dtype[Any]:
    if str(element) not in _DTYPES:
        raise OpError(op, f"the reference has no {element}; it has {', '.join(_DTYPES)}")
    return np.dtype(_DTYPES[str(element)])


def widened(value: Array, element: Attribute) -> Array:
    """`value` as float64 or int64, which hold every narrower number exactly."""
    if isinstance(element, AnyFloat):
        return value.astype(np.float64)
    # As a signed integer, a true `i1` is -1.
    return np.asarray(
        -value.astype(np.int64) if value.dtype.kind == "b" else value.astype(np.int64)
    )


def rounded(value: Array, dtype: np.dtype[Any]) -> Array:
    """`value` in `dtype`: floats are rounded once, to nearest even, and integers wrap."""
    if dtype.kind == "b":
        return np.asarray(value.astype(np.int64) & 1, dtype)
    if value.dtype == np.float64 and is_narrow_float(dtype.type):
        # ml_dtypes goes through float32, which can land on a tie that the exact value is not on.
        # Making an inexact float32 odd keeps it off every tie of the narrower type.
        single = value.astype(np.float32)
        toward = np.where(value > single, np.float32(np.inf), np.float32(-np.inf))
        misleading = (single != value) & (single.view(np.uint32) % 2 == 0)
        value = np.where(misleading, np.nextafter(single, toward), single)
    return value.astype(dtype)


def saturated(value: Array, dtype: np.dtype[Any]) -> Array:
    """`value`, clipped to the finite numbers of `dtype` if that is an 8-bit float."""
    if dtype_name(dtype) not in EIGHT_BIT_FLOATS or value.dtype == dtype or value.dtype.kind == "b":
        return value
    largest = int(_finfo(dtype).max)
    wide = value.astype(np.int64 if value.dtype.kind == "i" else np.float64)
    return np.asarray(np.clip(wide, -largest, largest))


def apply_scalar_op(op: Operation, operands: Sequence[Array]) -> Array:
    """The result of `op` at every element of `operands`, which broadcast against each other."""
    scalars = [_element(each) for each in (*op.operand_types, *op.result_types)]
    are_numbers = all(isinstance(each, AnyFloat | IntegerType | IndexType) for each in scalars)
    if len(op.results) != 1 or not are_numbers:
        raise _unknown(op)
    check_rounding(op)
    wide = [widened(*pair) for pair in zip(operands, scalars[:-1], strict=True)]
    result: object
    match op:
        case arith.ConstantOp(value=FloatAttr() | IntegerAttr() as constant):
            result = constant.value.data
        case arith.ConstantOp(value=DenseIntOrFPElementsAttr() as dense):
            result = np.reshape(dense.get_values(), dense.get_shape())
        case arith.ConstantOp(value=DenseResourceAttr() as resource):
            return elements_of(op, resource)
        case _ if op.name == "arith.cmpf":
            result = _compare_floats(predicate_of(op), *wide)
        case _ if op.name == "arith.cmpi":
            predicate = predicate_of(op)
            compared = map(_unsigned, operands) if predicate.startswith("u") else wide
            result = _RELATIONS[predicate[-2:]](*compared)
        case _ if op.name == "arith.fptosi":
            result = _truncated(wide[0], dtype_of(scalars[-1], op))
        case _ if op.name == "arith.fptoui":
            result = np.trunc(np.nan_to_num(wide[0])).clip(0, 2.0**62).astype(np.int64)
        case arith.BitcastOp():
            return np.asarray(operands[0]).view(dtype_of(scalars[-1], op))
        case _ if op.name in _UNSIGNED_MEANINGS:
            result = _UNSIGNED_MEANINGS[op.name](*map(_unsigned, operands))
        case _ if op.name in _MEANINGS:
            result = _MEANINGS[op.name](*wide)
        case _:
            raise _unknown(op)
    return rounded(np.asarray(result), dtype_of(scalars[-1], op))


def _element(given: Attribute) -> Attribute:
    """`arith` and `math` also apply to each element of a tensor."""
    return given.get_element_type() if isa(given, TensorType) else given


def _unsigned(value: Array) -> Array:
    return value.astype(f"uint{8 * value.itemsize}")


def _truncated(value: Array, dtype: np.dtype[Any]) -> Array:
    """Towards zero, as a GPU's conversion goes: it saturates, and gives 0 for a NaN."""
    whole = np.trunc(np.where(np.isnan(value), 0.0, value))
    if dtype.kind == "b":
        return np.asarray(whole)
    limits = np.iinfo(dtype)
    return np.asarray(np.clip(whole, limits.min, np.nextafter(limits.max + 1.0, 0)))


def _compare_floats(predicate: str, left: Array, right: Array) -> object:
    """An "o" predicate is false where either side is NaN, and a "u" predicate is true there."""
    unordered = np.isnan(left) | np.isnan(right)
    fixed = {"false": False, "true": True, "ord": ~unordered, "uno": unordered}
    if predicate in fixed:
        return fixed[predicate]
    return np.where(unordered, predicate[0] == "u", _RELATIONS[predicate[1:]](left, right))


def _unknown(op: Operation) -> OpError:
    known = "it knows linalg ops with scalar arith and math inside, and views"
    return OpError(op, f"the reference cannot evaluate {op.name}; {known}")
