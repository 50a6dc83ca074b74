"""Reading register bits as numbers, for the meanings of instructions."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from lowdialect.dtypes import numpy_dtype

Array = NDArray[Any]


def signed(bits: Array) -> Array:
    return bits.view(f"i{bits.itemsize}")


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
    pair = np.stack([floats(low), floats(high)], axis=-1).astype(numpy_dtype(dtype))
    return pair.view(np.uint32)[..., 0]
