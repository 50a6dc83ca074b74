"""Element types, under the names that MLIR gives them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

from lowdialect.errors import Error, suggest

if TYPE_CHECKING:
    import numpy as np


class _Element(NamedTuple):
    size: int
    array_name: str
    """What NumPy, PyTorch and CuPy call it."""


_ELEMENTS = {
    "f64": _Element(8, "float64"),
    "f32": _Element(4, "float32"),
    "f16": _Element(2, "float16"),
    "bf16": _Element(2, "bfloat16"),
    "f8E4M3FN": _Element(1, "float8_e4m3fn"),
    "f8E4M3FNUZ": _Element(1, "float8_e4m3fnuz"),
    "f8E5M2": _Element(1, "float8_e5m2"),
    "i64": _Element(8, "int64"),
    "i32": _Element(4, "int32"),
    "i16": _Element(2, "int16"),
    "i8": _Element(1, "int8"),
}
_BY_ARRAY_NAME = {element.array_name: name for name, element in _ELEMENTS.items()}


def size_of(dtype: str) -> int:
    """Bytes per element."""
    if dtype not in _ELEMENTS:
        raise Error(f"unknown element type {dtype}{suggest(dtype, _ELEMENTS)}")
    return _ELEMENTS[dtype].size


def dtype_name(array_dtype: object) -> str:
    """Our name for an array library's dtype, or its own name where we have none."""
    name = str(array_dtype).removeprefix("torch.")
    return _BY_ARRAY_NAME.get(name, name)


def numpy_dtype(dtype: str) -> np.dtype[Any]:
    import ml_dtypes
    import numpy as np

    name = _ELEMENTS[dtype].array_name
    return np.dtype(getattr(ml_dtypes, name, name))
