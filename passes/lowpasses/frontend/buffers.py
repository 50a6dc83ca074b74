"""The arrays that a function's kernels take, and static views of them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

from xdsl.dialects import memref, tensor
from xdsl.dialects.builtin import (
    AffineMapAttr,
    AnyFloat,
    IntegerAttr,
    MemRefType,
    NoneAttr,
    StridedLayoutAttr,
    TensorType,
)
from xdsl.ir import Attribute, BlockArgument, Operation, SSAValue
from xdsl.ir.affine import AffineMap
from xdsl.utils.hints import isa

from lowdialect.abi import ArrayView
from lowdialect.diagnostics import OpError
from lowdialect.dtypes import size_of
from lowdialect.errors import Error

SliceOp = memref.SubviewOp | tensor.ExtractSliceOp
ReshapeOp = memref.AlterShapeOperation | tensor.CollapseShapeOp | tensor.ExpandShapeOp


@dataclass(frozen=True)
class View:
    """A part of `base` that starts `offset` elements in."""

    base: SourceBuffer
    offset: int
    type: MemRefType


@dataclass(eq=False)
class SourceBuffer:
    """An argument, a result, a temporary, or a view of an argument."""

    name: str
    type: MemRefType
    view: View | None = None

    @property
    def root(self) -> SourceBuffer:
        return self.view.base if self.view else self

    @property
    def rank(self) -> int:
        return self.type.get_num_dims()

    def extent(self) -> ArrayView | None:
        """The bytes of its root buffer that it covers, if they are known before launch."""
        shape = self.type.get_shape()
        dtype = str(self.type.element_type)
        strides = tuple(-1 if step is None else step for step in self.type.get_strides() or ())
        if min((0, *shape, *strides)) < 0:
            return None
        address = self.view.offset * size_of(dtype) if self.view else 0
        return ArrayView(address, dtype, shape, strides)


def shape_of(value: SSAValue) -> tuple[int, ...]:
    """A value's shape. A scalar has rank 0, and `?` is negative."""
    return value.type.get_shape() if isa(value.type, MemRefType | TensorType) else ()


def element_of(value: SSAValue) -> Attribute:
    return value.type.get_element_type() if isa(value.type, MemRefType | TensorType) else value.type


def name_of(value: SSAValue, otherwise: str = "") -> str:
    if isinstance(value, BlockArgument):
        otherwise = f"arg{value.index}"
    return value.name_hint or otherwise


def dense_like(value: SSAValue, name: str) -> SourceBuffer:
    return SourceBuffer(name, MemRefType(element_of(value), shape_of(value)))


def argument_buffer(function: Operation, argument: BlockArgument) -> SourceBuffer:
    """The buffer of a function's argument. A tensor is dense, and a float has rank 0."""
    name = name_of(argument)
    given = argument.type
    if not isa(given, MemRefType | TensorType) and not isinstance(given, AnyFloat):
        hint = "a kernel takes ranked memrefs and tensors, and floats"
        raise OpError(function, f"%{name} is {given}, but {hint}; remove it")
    try:
        size_of(str(element_of(argument)))
    except Error:
        cause = f"%{name} holds {element_of(argument)}, which no kernel takes"
        raise OpError(function, f"{cause}; use f32, f16, bf16, f8E4M3FN or f8E5M2") from None
    if isa(given, TensorType) and not isinstance(given.encoding, NoneAttr):
        raise OpError(function, f"%{name} has the encoding {given.encoding}; use a dense tensor")
    if not isa(given, MemRefType):
        return dense_like(argument, name)
    if not _is_strided(given):
        hint = "use no layout, or strided<[...]> with one stride per dimension"
        raise OpError(function, f"%{name} has the layout {given.layout}; {hint}")
    if not _is_global(given.memory_space):
        hint = "a kernel's arguments are in global memory, so remove the memory space"
        raise OpError(function, f"%{name} is in memory space {given.memory_space}; {hint}")
    return SourceBuffer(name, given)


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


def is_view(op: Operation) -> bool:
    return isinstance(op, SliceOp | ReshapeOp) or op.name == "memref.transpose"


def view_of(op: Operation, source: SourceBuffer) -> View:
    """What a slice, transpose or reshape of `source` is. xDSL checks little, so this does."""
    whole = source.extent()
    shape = shape_of(op.results[0])
    if whole is None or len(op.operands) > 1 or min(shape, default=0) < 0:
        hint = "make the view outside the function, and pass it as a strided memref"
        raise OpError(op, f"{op.name} needs static sizes, strides and offsets; {hint}")
    if element_of(op.results[0]) != source.type.element_type:
        raise OpError(op, f"{op.name} must keep the element type {whole.dtype}")
    if isinstance(op, SliceOp):
        offset, strides = _sliced(op, whole)
    elif isinstance(permutation := op.properties.get("permutation"), AffineMapAttr):
        offset = 0
        strides = list(permutation.data.eval(whole.strides, ()))
    else:
        offset = 0
        strides = _reshaped(op, whole)
    sliced = MemRefType(source.type.element_type, shape, StridedLayoutAttr(strides))
    return View(source.root, offset + whole.address // size_of(whole.dtype), sliced)


def _sliced(op: SliceOp, whole: ArrayView) -> tuple[int, list[int]]:
    lists = [each.get_values() for each in (op.static_offsets, op.static_sizes, op.static_strides)]
    if any(len(each) != len(whole.shape) for each in lists) or not all(
        first >= 0 and min(size, step) > 0 and first + (size - 1) * step < bound
        for first, size, step, bound in zip(*lists, whole.shape, strict=True)
    ):
        raise OpError(op, f"this slice must be a non-empty part of the shape {list(whole.shape)}")
    wanted = list(shape_of(op.result))
    strides = []
    spare = len(whole.shape) - len(wanted)
    for size, step, stride in zip(lists[1], lists[2], whole.strides, strict=True):
        if wanted[:1] == [size]:
            wanted.pop(0)
            strides.append(step * stride)
        elif size == 1:
            spare -= 1
    if wanted or spare:
        raise OpError(op, f"a slice of sizes {list(lists[1])} cannot have type {op.result.type}")
    return sum(first * step for first, step in zip(lists[0], whole.strides, strict=True)), strides


def _reshaped(op: Operation, whole: ArrayView) -> list[int]:
    shape = shape_of(op.results[0])
    steps = zip(whole.shape, whole.strides, _dense_strides(whole.shape), strict=True)
    if prod(shape) != prod(whole.shape) or any(n > 1 and a != b for n, a, b in steps):
        found = f"shape {list(whole.shape)} with strides {list(whole.strides)}"
        raise OpError(op, f"{op.name} needs a dense array of {prod(shape)} elements, not {found}")
    return _dense_strides(shape)


def _dense_strides(shape: Sequence[int]) -> list[int]:
    return [prod(shape[axis + 1 :]) for axis in range(len(shape))]
