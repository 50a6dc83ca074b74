"""What a kernel takes: its parameters, and their values in one launch."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum

from lowdialect.abi.arguments import ArrayArgument, ArrayView
from lowdialect.algorithms.integers import round_up
from lowdialect.dtypes import size_of

TIMED_OUT = 1 << 30
"""The bit that a warp sets in a workspace counter when it stops waiting for other blocks."""


class Kind(StrEnum):
    """What a parameter holds."""

    POINTER = "pointer"
    TENSOR_MAP = "tensor_map"
    COUNTERS = "counters"
    """A pointer to workspace that is zero when the kernel starts."""
    SCRATCH = "scratch"
    """A pointer to workspace that holds anything."""
    SIZE = "size"
    STRIDE = "stride"
    NUMBER = "number"
    """The bits of an argument that is a number."""


@dataclass(frozen=True)
class Parameter:
    """One parameter of the kernel, and how a launch derives it from the arguments."""

    kind: Kind
    argument: int = 0
    axis: int = 0
    box: tuple[int, ...] = ()
    """For a tensor map: the elements of one transfer, along the argument's axes."""
    swizzle: int = 0
    """For a tensor map: the bytes of a swizzled row in shared memory."""
    size: int = 0
    """For workspace: its bytes; with `axes`, for each `per` elements of the axes so lettered."""
    axes: str = ""
    per: tuple[int, ...] = ()

    @property
    def is_scalar(self) -> bool:
        return self.kind in (Kind.SIZE, Kind.STRIDE, Kind.NUMBER)


@dataclass(frozen=True)
class TensorMap:
    """A TMA descriptor (`CUtensorMap`) for one launch.

    Axes run innermost first, and strides count bytes. `box` is the tile that one copy moves.
    """

    address: int
    dtype: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    box: tuple[int, ...]
    swizzle: int


@dataclass(frozen=True)
class Workspace:
    """Memory that the launcher provides."""

    size: int
    zeroed: bool


Value = int | TensorMap | Workspace


def tensor_map(parameter: Parameter, argument: ArrayArgument, view: ArrayView) -> TensorMap:
    element_bytes = size_of(view.dtype)
    inner = argument.contiguous_axis
    order = [inner, *(axis for axis in reversed(range(len(view.shape))) if axis != inner)]
    # An axis of one element has no meaningful stride, yet the hardware wants a legal one.
    legal = round_up(max(view.shape[inner], 1) * element_bytes, 16)
    strides = [
        view.strides[axis] * element_bytes if view.shape[axis] > 1 else legal for axis in order[1:]
    ]
    return TensorMap(
        view.address,
        view.dtype,
        tuple(view.shape[axis] for axis in order),
        (element_bytes, *strides),
        tuple(parameter.box[axis] for axis in order),
        parameter.swizzle,
    )
