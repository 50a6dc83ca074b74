"""Element types: how a kernel may name them, and which one an operation works in."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from lowdialect.dtypes import bit_width, dtype_name, multiply_together
from lowdialect.errors import Error, suggest
from lowdialect.tile.elements import TYPES
from lowdialect.tile.memory import loaded_type
from lowdialect.tile.types import ARRAY_ELEMENTS, FLOATS

BITS = {dtype: bit_width(dtype) for dtype in TYPES}

_PYTHON_TYPES: dict[object, str] = {float: "f32", int: "i32", bool: "i1"}


@dataclass(frozen=True, eq=False)
class DType:
    """What `.dtype` gives. It equals its name, and NumPy's and PyTorch's dtypes of that kind."""

    name: str

    @property
    def itemsize(self) -> int:
        return BITS[self.name] // 8

    def __eq__(self, other: object) -> bool:
        return self.name == spelling_of(other)

    def __hash__(self) -> int:
        return hash(self.name)

    def __repr__(self) -> str:
        return self.name


def spelling_of(dtype: object) -> str:
    """Our name for a dtype, however it is given; or its own name where we have none."""
    if isinstance(dtype, type):
        dtype = _PYTHON_TYPES.get(dtype) or np.dtype(dtype)
    return dtype_name(dtype)


def checked_dtype(dtype: object) -> str:
    if (name := spelling_of(dtype)) not in ARRAY_ELEMENTS:
        raise Error(f"a kernel has no dtype {name}{suggest(name, ARRAY_ELEMENTS)}")
    return name


def held_as(dtype: str) -> str:
    """The element type of a tile that holds `dtype`."""
    held = loaded_type(dtype)
    assert held is not None
    return held


def arithmetic_type(*dtypes: str) -> str:
    return "f32" if any(dtype in FLOATS for dtype in dtypes) else "i32"


def product_types(lhs: str, rhs: str) -> tuple[str, str]:
    """The types that `@` multiplies in. As in NumPy, unlike types go to one that holds both."""
    floats = {dtype for dtype in (lhs, rhs) if dtype in FLOATS}
    if not floats:
        if not {lhs, rhs} <= {"i8", "i1"}:
            hint = 'convert with .astype("i8") or .astype("f32")'
            raise Error(f"@ takes floats or i8, not {lhs} and {rhs}; {hint}")
        return "i8", "i8"
    if multiply_together(lhs, rhs):
        return lhs, rhs
    narrow, wide = sorted((lhs, rhs), key=BITS.__getitem__)
    if BITS[wide] <= 8:
        return "f16", "f16"
    common = wide if BITS[narrow] <= 8 and wide in FLOATS else "f32"
    return common, common
