"""Element types, under the names that MLIR gives them."""

from __future__ import annotations

from functools import cache
from math import inf
from typing import TYPE_CHECKING, Any, NamedTuple

from lowdialect.errors import Error, suggest

if TYPE_CHECKING:
    import numpy as np


class _Element(NamedTuple):
    bits: int
    array_name: str
    """What NumPy, PyTorch and CuPy call it."""


_ELEMENTS = {
    "f64": _Element(64, "float64"),
    "f32": _Element(32, "float32"),
    "f16": _Element(16, "float16"),
    "bf16": _Element(16, "bfloat16"),
    "f8E4M3FN": _Element(8, "float8_e4m3fn"),
    "f8E4M3FNUZ": _Element(8, "float8_e4m3fnuz"),
    "f8E5M2": _Element(8, "float8_e5m2"),
    "f8E5M2FNUZ": _Element(8, "float8_e5m2fnuz"),
    "i64": _Element(64, "int64"),
    "i32": _Element(32, "int32"),
    "i16": _Element(16, "int16"),
    "i8": _Element(8, "int8"),
    "ui8": _Element(8, "uint8"),
    "i1": _Element(8, "bool"),
}
OCP_FLOATS = ("f8E4M3FN", "f8E5M2")
FNUZ_FLOATS = ("f8E4M3FNUZ", "f8E5M2FNUZ")
"""CDNA3's encoding of fp8: a bias one greater, no infinity, and NaN in the place of -0."""
EIGHT_BIT_FLOATS = (*OCP_FLOATS, *FNUZ_FLOATS)
_F32_OVERFLOW = 2.0**128 - 2.0**103
"""Halfway from the largest f32 to the next power of two."""
_BY_ARRAY_NAME = {element.array_name: name for name, element in _ELEMENTS.items()}


def bit_width(dtype: str) -> int:
    """Bits per element in memory, where an i1 takes a byte."""
    if dtype not in _ELEMENTS:
        raise Error(f"unknown element type {dtype}{suggest(dtype, _ELEMENTS)}")
    return _ELEMENTS[dtype].bits


def size_of(dtype: str, count: int = 1) -> int:
    """The bytes that `count` packed elements take."""
    return -(-count * bit_width(dtype) // 8)


def within_f32(number: float) -> float:
    """`number`, or an infinity if it is beyond the range of f32."""
    if abs(number) >= _F32_OVERFLOW:
        return inf if number > 0 else -inf
    return float(number)


def multiply_together(lhs: str, rhs: str) -> bool:
    """Whether a product takes these as they are: one type, or the two fp8 of one encoding."""
    return lhs == rhs or {lhs, rhs} in ({*OCP_FLOATS}, {*FNUZ_FLOATS})


def dtype_name(array_dtype: object) -> str:
    """Our name for an array library's dtype, or its own name where we have none."""
    name = str(array_dtype).removeprefix("torch.")
    return _BY_ARRAY_NAME.get(name, name)


def is_narrow_float(kind: type) -> bool:
    """Whether a scalar type is one of ml_dtypes, which takes half a second to import."""
    return kind.__module__ == "ml_dtypes"


@cache
def numpy_dtype(dtype: str) -> np.dtype[Any]:
    import ml_dtypes
    import numpy as np

    name = _ELEMENTS[dtype].array_name
    return np.dtype(getattr(ml_dtypes, name, name))
