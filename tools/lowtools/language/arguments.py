"""What a kernel is compiled for, of the arrays and numbers that it is called with."""

from __future__ import annotations

from collections.abc import Mapping
from math import gcd
from typing import Any, NamedTuple

import numpy as np
from xdsl.dialects.builtin import DYNAMIC_INDEX, IndexType, MemRefType, StridedLayoutAttr, f32
from xdsl.ir import Attribute

from lowdialect.abi import ArrayView, Given
from lowdialect.dtypes import size_of
from lowdialect.errors import Error
from lowdialect.tile.elements import TYPES
from lowpasses.arrays import WIDEST_ACCESS
from lowtools.arguments import wrong_type
from lowtools.runtime.arrays import is_array, placement_of

NUMBERS: dict[type, str] = {bool: "index", int: "index", float: "f32"}
NUMBERS |= {np.dtype(code).type: "index" for code in np.typecodes["AllInteger"]}
NUMBERS |= {np.dtype(code).type: "f32" for code in np.typecodes["Float"]}


class ArgumentKind(NamedTuple):
    """An argument's type, without its sizes."""

    dtype: str
    strides: tuple[int | None, ...] | None = None
    """1 for the contiguous axis, 0 for one that is broadcast, and else None. A number has none."""

    @staticmethod
    def of(given: Given) -> ArgumentKind:
        if not isinstance(given, ArrayView):
            return ArgumentKind(NUMBERS[type(given)])
        strides: list[int | None] = [None] * len(given.shape)
        for axis, stride in _strides_that_matter(given).items():
            strides[axis] = 0 if stride == 0 else None
        if (inner := _contiguous_axis(given)) is not None:
            strides[inner] = 1
        return ArgumentKind(given.dtype, tuple(strides))

    def type(self, sizes: Mapping[int, int]) -> Attribute:
        """`sizes` has those that are static, by axis."""
        if self.strides is None:
            return f32 if self.dtype == "f32" else IndexType()
        shape = [sizes.get(axis, DYNAMIC_INDEX) for axis in range(len(self.strides))]
        if self.strides in ((), (1,)):
            return MemRefType(TYPES[self.dtype], shape)
        return MemRefType(TYPES[self.dtype], shape, StridedLayoutAttr(self.strides))


def _strides_that_matter(view: ArrayView) -> dict[int, int]:
    axes = enumerate(zip(view.shape, view.strides, strict=True))
    return {} if 0 in view.shape else {axis: stride for axis, (size, stride) in axes if size > 1}


def _contiguous_axis(view: ArrayView) -> int | None:
    """The last with a stride of 1; or else the last whose stride does not matter."""
    strides = _strides_that_matter(view)
    free = [axis for axis in range(len(view.shape)) if axis not in strides]
    return max([axis for axis, stride in strides.items() if stride == 1] or free, default=None)


def shape_of(given: Given) -> tuple[int, ...]:
    return given.shape if isinstance(given, ArrayView) else ()


def placed(argument: Any, name: str) -> tuple[Given, int | None]:
    """A number; or where an array lies, and on which device."""
    if type(argument) in NUMBERS:
        return argument, None
    if not is_array(argument):
        error = wrong_type(name, argument, "an array, an int or a float")
        raise Error(f"{error.message}; constants are keyword-only parameters")
    placement = placement_of(argument, name)
    view = placement.view()
    check_dtype(view, name)
    if min(_strides_that_matter(view).values(), default=0) < 0:
        raise Error(f"{name} has negative strides; copy it")
    return view, placement.ordinal


def check_dtype(view: ArrayView, name: str) -> None:
    if view.dtype not in TYPES:
        raise Error(f"{name} holds {view.dtype}, but a kernel's arrays hold {', '.join(TYPES)}")


def check_own_elements(view: ArrayView, name: str) -> None:
    """In an array that is written, each step along an axis must clear all of the shorter ones."""
    reach = 0
    for axis, stride in sorted(_strides_that_matter(view).items(), key=lambda pair: pair[1]):
        if stride <= reach:
            strides = list(view.strides)
            raise Error(f"{name} is written, but its strides {strides} overlap; copy it")
        reach += stride * (view.shape[axis] - 1)


def alignment(given: Given, kind: Attribute) -> int:
    """The bytes that divide an array's address, its pitches, and a row's length if that varies."""
    if not isinstance(given, ArrayView) or not isinstance(kind, MemRefType):
        return 1
    inner = _contiguous_axis(given)
    lengths = [stride for axis, stride in _strides_that_matter(given).items() if axis != inner]
    if inner is not None and kind.get_shape()[inner] == DYNAMIC_INDEX:
        lengths.append(given.shape[inner])
    return gcd(WIDEST_ACCESS, given.address, size_of(given.dtype) * gcd(*lengths))


def constant_key(value: Any) -> tuple[object, ...]:
    """1, 1.0 and True are equal, as are 0.0 and -0.0, yet each gives another kernel."""
    if isinstance(value, tuple):
        return type(value), *map(constant_key, value)
    return type(value), repr(value) if isinstance(value, float) else value
