"""Reading register bits as numbers, for the meanings of instructions."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from lowdialect.dtypes import numpy_dtype

Array = NDArray[Any]

_SIGNED = {size: np.dtype(f"i{size}") for size in (1, 2, 4, 8)}


def signed(bits: Array) -> Array:
    return bits.view(_SIGNED[bits.itemsize])


def floats(bits: Array) -> Array:
    return bits.view(np.float32)


def bits_of(values: Array) -> Array:
    return values.astype(np.float32, copy=False).view(np.uint32)


def unpack(registers: Array, dtype: str) -> Array:
    """The narrow floats in [units, lanes] registers, as f32 [lanes, items], low bits first."""
    by_lane = np.ascontiguousarray(np.atleast_2d(registers).T)
    return by_lane.view(numpy_dtype(dtype)).astype(np.float32)


def pack_pair(low: Array, high: Array, dtype: str) -> Array:
    """Two f32 registers, rounded to nearest even into the halves of one."""
    pair = np.empty((*low.shape, 2), numpy_dtype(dtype))
    pair[..., 0] = floats(low)
    pair[..., 1] = floats(high)
    return pair.view(np.uint32)[..., 0]
