"""The arrays that a kernel runs on, laid out as its `abi_layout` demands."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from lowdialect.abi import DYNAMIC, ArrayArgument
from lowdialect.algorithms.integers import round_up
from lowdialect.dtypes import numpy_dtype, size_of
from lowdialect.errors import Error
from lowdialect.sim.evaluator.scalars import Array

# Unequal, and a multiple of no tile, so that mixed-up axes and ragged edges are both tested.
_SMALL_SIZES = {"m": 208, "n": 176, "k": 144}
TIMED_SIZE = 4096
_BATCH_SIZE = 2
_NUMBERS = {"i32": 5, "f32": 0.375}
"""Neither 0 nor 1, so that a kernel that ignores one fails."""
_ALLOCATION_ALIGNMENT = 256


def choose_sizes(
    arguments: Sequence[ArrayArgument],
    given: Mapping[int, Array],
    asked: Mapping[str, int],
    *,
    timed: bool,
    defaults: Mapping[str, int] | None = None,
) -> dict[str, int]:
    """Each axis' size: from the types, or else from `--size`, the given arrays, or a default."""
    sizes = {axis: n for axis, n in asked.items() if any(axis in each.axes for each in arguments)}
    for argument in arguments:
        pairs = zip(argument.axes, argument.shape, strict=True)
        sizes |= {axis: size for axis, size in pairs if size != DYNAMIC}
    for index, array in given.items():
        axes = arguments[index].axes
        wanted = [sizes.get(axis, "?") for axis in axes]
        agree = (sizes.setdefault(axis, n) == n for axis, n in zip(axes, array.shape, strict=True))
        if array.ndim != len(axes) or not all(agree):
            raise Error(
                f"the input for {arguments[index].name} has shape {list(array.shape)}, but the "
                f"kernel takes [{', '.join(map(str, wanted))}]"
            )
    for argument in arguments:
        for axis in argument.axes:
            size = (defaults or {}).get(axis) or _default_size(arguments, axis, timed)
            sizes.setdefault(axis, capped_size(arguments, axis, size))
    return sizes


def _default_size(arguments: Sequence[ArrayArgument], axis: str, timed: bool) -> int:
    if any(axis in argument.axes[:-2] for argument in arguments):
        return _BATCH_SIZE
    return TIMED_SIZE if timed else _SMALL_SIZES.get(axis, _SMALL_SIZES["m"])


def capped_size(arguments: Sequence[ArrayArgument], axis: str, size: int) -> int:
    """`size` or less, since a row must end before a static pitch begins the next."""
    for argument in arguments:
        if axis in argument.axes and (step := argument.strides[argument.axes.index(axis)]) > 0:
            size = min([size, *(pitch // step for pitch in argument.strides if pitch > step)])
    return size


def make_arrays(
    arguments: Sequence[ArrayArgument],
    sizes: Mapping[str, int],
    given: Mapping[int, Array],
    overwritten: Collection[int],
    seed: int,
) -> list[Array]:
    """Seeded random arrays, but for the given ones. What no kernel may read holds NaN.

    An argument that is a number gets a NumPy scalar.
    """
    arrays: list[Any] = []
    for index, argument in enumerate(arguments):
        if argument.is_number:
            number = given.get(index, _NUMBERS[argument.dtype])
            arrays.append(np.asarray(number, numpy_dtype(argument.dtype))[()])
            continue
        array = _allocate(argument, [sizes[axis] for axis in argument.axes])
        if (index in given or argument.written) and _overlaps_itself(array):
            strides = [stride // array.itemsize for stride in array.strides]
            raise Error(
                f"with shape {list(array.shape)} and strides {strides}, elements of "
                f"{argument.name} overlap; use smaller sizes"
            )
        if index in given:
            array[...] = given[index]
        elif index not in overwritten:
            array[...] = _random(np.random.default_rng([seed, index]), array)
        arrays.append(array)
    return arrays


def aligned_copy(array: Array) -> Array:
    """A dense copy that is aligned as a GPU's allocations are."""
    copy = _bytes(array.nbytes, 0).view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def _random(generator: np.random.Generator, like: Array) -> Array:
    if like.dtype.kind == "i":
        return generator.integers(-4, 5, like.shape)
    if like.dtype.kind in "ub":
        return generator.integers(0, 2 if like.dtype.kind == "b" else 256, like.shape)
    return np.asarray(generator.random(like.shape, np.float32) * 2 - 1)


def _allocate(argument: ArrayArgument, shape: Sequence[int]) -> Array:
    """An array with no better alignment than the kernel asks for."""
    element_bytes = size_of(argument.dtype)
    strides = list(argument.strides)
    span = 1 + sum(max(n - 1, 0) * max(step, 0) for n, step in zip(shape, strides, strict=True))
    for axis in reversed(range(len(shape))):
        if strides[axis] == DYNAMIC:
            strides[axis] = round_up(span, max(argument.alignment // element_bytes, 1))
            span += max(shape[axis] - 1, 0) * strides[axis]
    storage = _bytes(span * element_bytes, argument.alignment).view(numpy_dtype(argument.dtype))
    storage[...] = {"i": -1, "u": 255, "b": True}.get(storage.dtype.kind, np.nan)
    return np.ndarray(
        shape, storage.dtype, storage, strides=[step * element_bytes for step in strides]
    )


def _bytes(count: int, offset: int) -> Array:
    """Memory that starts `offset` bytes past an aligned address."""
    try:
        raw = np.empty(count + _ALLOCATION_ALIGNMENT, np.uint8)
    except (MemoryError, ValueError):
        raise Error(
            f"an array of {count} bytes does not fit in memory; use smaller sizes"
        ) from None
    return raw[(offset - raw.ctypes.data) % _ALLOCATION_ALIGNMENT :][:count]


def _overlaps_itself(array: Array) -> bool:
    span = array.itemsize
    for step, size in sorted(zip(array.strides, array.shape, strict=True)):
        if size > 1 and step < span:
            return bool(array.size)
        span += (size - 1) * step
    return False
