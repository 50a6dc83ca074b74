"""What a caller passes to a kernel, and what the kernel requires of it."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from numbers import Integral, Real
from typing import NamedTuple

from lowdialect.dtypes import size_of
from lowdialect.errors import Error

DYNAMIC = -1
"""A size or stride that is known only at launch."""
BATCH_LETTERS = "bcdefghij"
"""Those of a matmul's axes besides m, n and k, from the outermost in."""
UNIT_AXIS = "1"
"""In place of a letter: an axis of size 1 that follows no other."""

_LARGEST_INDEX = 2**31 - 1
_WORD = 2**32


class ArrayView(NamedTuple):
    """Where an array lies in memory. Strides count elements."""

    address: int
    dtype: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    @property
    def end(self) -> int:
        """The address after the last byte."""
        last = sum((n - 1) * step for n, step in zip(self.shape, self.strides, strict=True))
        return self.address + (last + 1) * size_of(self.dtype) * bool(prod(self.shape))

    def overlaps(self, other: ArrayView) -> bool:
        """Whether the two may share a byte. Column slices of one matrix are told apart."""
        if max(self.address, other.address) >= min(self.end, other.end):
            return False
        if not (self.shape and other.shape):
            return True
        pitch, row = self._rows()
        other_pitch, other_row = other._rows()
        start = (other.address - self.address) % pitch
        return pitch != other_pitch or not row <= start <= pitch - other_row

    def _rows(self) -> tuple[int, int]:
        """The largest stride in bytes, and the bytes that each step of it spans."""
        outer = self.strides.index(max(self.strides))
        row = self._replace(shape=(*self.shape[:outer], 1, *self.shape[outer + 1 :]))
        return max(self.strides[outer], 1) * size_of(self.dtype), row.end - row.address


Given = ArrayView | float
"""What a launch is given for an argument: an array's place, or a Python or NumPy number."""


@dataclass(frozen=True)
class ArrayArgument:
    """An array that the caller passes, or a number."""

    name: str
    dtype: str
    axes: str
    """A letter for each axis. Axes that share a letter must have one size at launch."""
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    alignment: int
    """Bytes that divide the address, and each stride but the innermost."""
    written: bool = False
    multiple: int = 1
    """Elements that divide the size of the contiguous axis."""
    largest_stride: int = 0
    """If not 0: no stride that is known only at launch may have more elements."""
    is_number: bool = False
    """It is one i32 or f32 that is passed by value. It has no axes."""

    @property
    def contiguous_axis(self) -> int:
        """The last with a stride of 1. Beside an axis of size 1, two may have that stride."""
        return len(self.strides) - 1 - self.strides[::-1].index(1)

    def bits(self, number: object) -> int:
        """The 32 bits that the kernel gets for a number. A float is rounded to f32."""
        if self.dtype == "f32":
            if not isinstance(number, (float, Real)):
                raise self._wrong_kind("a float", number)
            try:
                return int.from_bytes(struct.pack("<f", float(number)), "little")
            except OverflowError:
                raise Error(f"{self.name} is too large for the kernel's f32") from None
        if not isinstance(number, (int, Integral)):
            raise self._wrong_kind("an integer", number)
        if not -_LARGEST_INDEX - 1 <= (value := int(number)) <= _LARGEST_INDEX:
            shown = value if value.bit_length() <= 128 else f"of {value.bit_length()} bits"
            raise Error(f"{self.name} is {shown}, but the kernel takes -2^31 to 2^31 - 1")
        return value % _WORD

    def _wrong_kind(self, wanted: str, given: object) -> Error:
        is_array = isinstance(given, ArrayView) or hasattr(given, "__len__")
        found = "an array" if is_array and not isinstance(given, str) else type(given).__name__
        return Error(f"{self.name} must be {wanted}, not {found}")

    def check(self, view: Given) -> None:
        self.check_type(view)
        if isinstance(view, ArrayView) and 0 not in view.shape:
            self._check_strides(view)
            self._check_alignment(view)

    def check_type(self, view: Given) -> None:
        if self.is_number:
            self.bits(view)
            return
        if not isinstance(view, ArrayView):
            raise self._wrong_kind("an array", view)
        if view.dtype != self.dtype:
            raise Error(f"{self.name} has dtype {view.dtype}, but the kernel takes {self.dtype}")
        if not _matches(self.shape, view.shape):
            raise Error(
                f"{self.name} has shape {_show(view.shape)}, "
                f"but the kernel takes {_show(self.shape)}"
            )

    def _check_strides(self, view: ArrayView) -> None:
        for wanted, size, stride in zip(self.strides, view.shape, view.strides, strict=True):
            least = int(self.written)
            most = _LARGEST_INDEX // size_of(self.dtype)
            fits = least <= stride <= most if wanted == DYNAMIC else stride == wanted
            if size > 1 and not fits:
                raise Error(
                    f"{self.name} has strides {_show(view.strides)}, but the kernel takes "
                    f"{_show(self.strides)}; copy it into that layout"
                )
            if size > 1 and wanted == DYNAMIC and 0 < self.largest_stride < stride:
                raise Error(
                    f"{self.name} has a stride of {stride} elements, but the kernel's 32-bit "
                    f"offsets allow {self.largest_stride}; copy it, or compile with a smaller tile"
                )
        if max(view.shape, default=0) > _LARGEST_INDEX:
            raise Error(f"{self.name} has shape {_show(view.shape)}; a size must be below 2^31")

    def _check_alignment(self, view: ArrayView) -> None:
        found = {"address": view.address}
        for wanted, size, stride in zip(self.strides, view.shape, view.strides, strict=True):
            if wanted == DYNAMIC and size > 1:
                found["row pitch"] = stride * size_of(self.dtype)
        if 1 in self.strides and (length := view.shape[self.contiguous_axis]) % self.multiple:
            found["row length"] = length * size_of(self.dtype)
        for what, value in found.items():
            if value % self.alignment:
                shown = f"{value:#x}" if what == "address" else f"{value} bytes"
                raise Error(
                    f"the {what} of {self.name}, {shown}, breaks the kernel's "
                    f"{self.alignment}-byte alignment rule; align the array, or compile with "
                    f"align={value & -value}"
                )


def sizes_of(arguments: Sequence[ArrayArgument], views: Sequence[Given]) -> dict[str, int]:
    """Each axis' size by its letter, if the arrays agree."""
    first: dict[str, tuple[int, str]] = {}
    for argument, view in zip(arguments, views, strict=True):
        shape = view.shape if isinstance(view, ArrayView) else ()
        for letter, size in zip(argument.axes, shape, strict=True):
            wanted, owner = first.setdefault(letter, (size, argument.name))
            if size != wanted:
                raise Error(
                    f"{letter.upper()} is {wanted} in {owner} but {size} in {argument.name}"
                )
    return {letter: size for letter, (size, _) in first.items()}


def _matches(wanted: Sequence[int], found: Sequence[int]) -> bool:
    return len(wanted) == len(found) and all(
        want in (DYNAMIC, size) for want, size in zip(wanted, found, strict=True)
    )


def _show(numbers: Sequence[int]) -> str:
    return f"[{', '.join('?' if n == DYNAMIC else str(n) for n in numbers)}]"
