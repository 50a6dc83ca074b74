"""The memory that a function's kernels take: arguments, results, temporaries and constants."""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    AffineMapAttr,
    AnyFloat,
    IntegerAttr,
    IntegerType,
    MemRefType,
    NoneAttr,
    StridedLayoutAttr,
    TensorType,
)
from xdsl.ir import Attribute, BlockArgument, Operation, SSAValue
from xdsl.ir.affine import AffineMap
from xdsl.utils.hints import isa

from lowdialect.diagnostics import OpError
from lowdialect.tile.elements import TYPES
from lowpasses.frontend.sizes import Shape, Size, dense_strides

_COMPUTED_AS = {"f64": "f32", "index": "i32"}


@dataclass(eq=False)
class SourceBuffer:
    """An array in memory. Strides and the offset count elements."""

    name: str
    dtype: str
    shape: Shape
    strides: Shape
    stated: MemRefType | None = None
    """The type that the source gives it. That may have a `?` for a size that we know."""
    data: Attribute | None = None
    """The elements of a constant."""
    base: SourceBuffer | None = None
    """What it is a view of."""
    offset: Size = 0

    @property
    def type(self) -> MemRefType:
        if self.stated is not None:
            return self.stated
        shape = [size if isinstance(size, int) else DYNAMIC_INDEX for size in self.shape]
        if self.base is None:
            return MemRefType(TYPES[self.dtype], shape)
        strides = [step if isinstance(step, int) else None for step in self.strides]
        return MemRefType(TYPES[self.dtype], shape, StridedLayoutAttr(strides))

    @property
    def span(self) -> Size:
        """The elements from its first to its last."""
        total: Size = 1
        for size, step in zip(self.shape, self.strides, strict=True):
            total = total + (size - 1) * step
        return total


def dense_buffer(name: str, dtype: str, shape: Shape) -> SourceBuffer:
    return SourceBuffer(name, dtype, shape, dense_strides(shape))


def shape_of(value: SSAValue) -> tuple[int, ...]:
    """A value's shape. A scalar has rank 0, and `?` is negative."""
    return value.type.get_shape() if isa(value.type, MemRefType | TensorType) else ()


def element_of(value: SSAValue) -> Attribute:
    return value.type.get_element_type() if isa(value.type, MemRefType | TensorType) else value.type


def dtype_of(op: Operation, value: SSAValue) -> str:
    """The type that kernels have for a value's elements."""
    name = str(element_of(value))
    if (dtype := _COMPUTED_AS.get(name, name)) not in TYPES:
        raise OpError(op, f"{op.name} works on {name} here; use {', '.join(TYPES)}")
    return dtype


def name_of(value: SSAValue, otherwise: str = "") -> str:
    if isinstance(value, BlockArgument):
        otherwise = f"arg{value.index}"
    return value.name_hint or otherwise


def passed_type(op: Operation, value: SSAValue, name: str) -> MemRefType:
    """The memref that stands for an argument or a result. A number has rank 0."""
    given = value.type
    if not isa(given, MemRefType | TensorType) and not isinstance(given, AnyFloat | IntegerType):
        hint = "a kernel takes ranked memrefs and tensors, floats and integers"
        raise OpError(op, f"%{name} is {given}, but {hint}; remove it")
    if str(element := element_of(value)) not in TYPES:
        cause = f"%{name} holds {element}, which no kernel takes"
        raise OpError(op, f"{cause}; use {', '.join(TYPES)}")
    if isa(given, TensorType) and not isinstance(given.encoding, NoneAttr):
        raise OpError(op, f"%{name} has the encoding {given.encoding}; use a dense tensor")
    if not isa(given, MemRefType):
        return MemRefType(element, shape_of(value))
    if not _is_strided(given):
        hint = "use no layout, or strided<[...]> with one stride per dimension"
        raise OpError(op, f"%{name} has the layout {given.layout}; {hint}")
    if not _is_global(given.memory_space):
        hint = "a kernel's arguments are in global memory, so remove the memory space"
        raise OpError(op, f"%{name} is in memory space {given.memory_space}; {hint}")
    return given


def _is_strided(given: MemRefType) -> bool:
    layout = given.layout
    rank = given.get_num_dims()
    if isinstance(layout, StridedLayoutAttr):
        return len(layout.strides) == rank
    return layout in (NoneAttr(), AffineMapAttr(AffineMap.identity(rank)))


def _is_global(space: Attribute) -> bool:
    if isa(space, IntegerAttr):
        return space.value.data in (0, 1)  # Generic and global, for both NVPTX and AMDGPU.
    return isinstance(space, NoneAttr) or str(space) == "#gpu.address_space<global>"
