"""What is known at compile time about an array argument."""

from __future__ import annotations

from dataclasses import dataclass
from math import gcd

from xdsl.dialects.builtin import MemRefType
from xdsl.ir import SSAValue

from lowdialect.algorithms.integers import fits_i32
from lowdialect.dtypes import size_of
from lowdialect.errors import Error

WIDEST_ACCESS = 16


@dataclass(frozen=True)
class ArrayFacts:
    """An array argument's type, layout and alignment.

    None stands for a size or stride that is known only at launch. `axes` has a letter for each
    axis, as in `"mk"`.
    """

    name: str
    dtype: str
    axes: str
    shape: tuple[int | None, ...]
    strides: tuple[int | None, ...]
    align: int
    """The bytes that divide the address and every stride but the contiguous one."""

    @staticmethod
    def of(value: SSAValue, axes: str, promised: int = WIDEST_ACCESS) -> ArrayFacts:
        """The facts of a memref. Its alignment is `promised`, or less if its strides demand."""
        memref = value.type
        assert isinstance(memref, MemRefType)
        dtype = str(memref.element_type)
        strides = memref.get_strides()
        name = value.name_hint or f"arg{getattr(value, 'index', 0)}"
        if strides is None or any(stride is not None and stride < 0 for stride in strides):
            raise Error(f"%{name} needs a layout of strides that are not negative")
        element_bytes = size_of(dtype)
        shape = tuple(size if size >= 0 else None for size in memref.get_shape())
        byte_strides = [element_bytes * (stride or 0) for stride in strides]
        if not all(fits_i32(size or 0) for size in (*shape, *byte_strides)):
            raise Error(f"%{name} is too large: each size, and each stride in bytes, is below 2^31")
        inner = _contiguous_axis(tuple(strides))
        pitches = (step for n, step in enumerate(byte_strides) if n != inner and shape[n] != 1)
        align = max(gcd(promised, *pitches), element_bytes) if inner is not None else element_bytes
        return ArrayFacts(name, dtype, axes, shape, tuple(strides), align)

    @property
    def element_bytes(self) -> int:
        return size_of(self.dtype)

    @property
    def inner(self) -> int | None:
        """The contiguous axis, if there is one."""
        return _contiguous_axis(self.strides)

    @property
    def vector(self) -> int:
        """The bytes of the widest access that never runs over the end of a row."""
        length = 0 if self.inner is None else self.shape[self.inner] or 0
        return gcd(self.align, length * self.element_bytes)


def _contiguous_axis(strides: tuple[int | None, ...]) -> int | None:
    return max((axis for axis, stride in enumerate(strides) if stride == 1), default=None)
