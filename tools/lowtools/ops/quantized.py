"""`lowtools.pack_weights` and `lowtools.quantized_matmul`."""

from collections.abc import Sequence
from math import gcd
from typing import Any, NamedTuple

from lowdialect.algorithms.integers import round_up
from lowdialect.errors import Error
from lowpasses.kernels import quantized
from lowtools.arguments import check_type
from lowtools.ops.library import (
    FLOATS,
    HALVES,
    LibraryKernel,
    as_rows,
    broadcast,
    checked,
    dtype_of,
    result,
    row_class,
    written_rows,
)
from lowtools.ops.replay import replayed
from lowtools.runtime.arrays import empty_like, is_array
from lowtools.runtime.keywords import as_number

_KERNEL = LibraryKernel(quantized.quantized_matmul, {0: (1,), 1: (0, 1, 2), 3: (1,)})
VERSION = 1
_INTEGERS = ("ui8", "i8", "i16", "i32", "i64")
_LEAST_GROUP = 16
_WIDEST_PLANE = 64
ROW_PITCH = 8
"""Elements. Rows of scales start on multiples of 16 bytes, so that bulk copies take them."""


class PackedWeights(NamedTuple):
    """Quantized [K, N] weights for `quantized_matmul`. `docs/library.md` has the format."""

    version: int
    bits: int
    shape: tuple[int, int]
    group: int
    words: Any
    scales: Any
    zeros: Any
    """An array like `scales`, or one number for all groups."""


def pack_weights(q: Any, scales: Any, zeros: Any = None, bits: int = 4) -> PackedWeights:
    """Pack `(q - zeros) * scales`, for unsigned `q` [K, N] and `scales` [K / group, N].

    `zeros` is a number, or broadcasts to the scales. Left out, it is half the range.
    """
    q = checked(q, "q", _INTEGERS, ("K", "N"))
    k, n = q.shape
    scales = checked(scales, "scales", FLOATS, ("K / group", n))
    group = checked_group(q.shape, scales.shape, bits)
    if k and n and not 0 <= (least := int(q.min())) <= (most := int(q.max())) < 1 << bits:
        found = least if least < 0 else most
        raise Error(f"q holds {found}, but {bits} bits hold 0 to {(1 << bits) - 1}")
    words = _words(q, bits, group)
    own_scales = _aligned(scales, dtype_of(scales))
    return PackedWeights(
        VERSION, bits, (k, n), group, words, own_scales, _zeros(zeros, scales, bits)
    )


def checked_group(shape: Sequence[int], scales_shape: Sequence[int], bits: int) -> int:
    """How many rows of weights share a row of scales."""
    if type(bits) is not int or bits not in (4, 8):
        raise Error(f"bits must be 4 or 8, not {bits!r}")
    if not len(shape) == len(scales_shape) == 2:
        raise Error(f"q and scales have shapes {[*shape]} and {[*scales_shape]}; pass matrices")
    k = shape[0]
    count = scales_shape[0]
    group = k // count if count else _WIDEST_PLANE
    if group * count != k or group % _LEAST_GROUP or not group:
        wanted = f"equal groups of a multiple of {_LEAST_GROUP}"
        raise Error(f"{count} rows of scales do not cut K = {k} into {wanted}")
    return group


def words_shape(shape: Sequence[int], bits: int, group: int) -> tuple[int, int, int]:
    k, n = shape
    width = gcd(group, _WIDEST_PLANE)
    return -(-k // (quantized.WORD_BITS // bits * width)), n, width


def _words(q: Any, bits: int, group: int) -> Any:
    k = q.shape[0]
    steps, n, width = words_shape(q.shape, bits, group)
    planes = quantized.WORD_BITS // bits
    levels = empty_like(q, (steps * planes * width, n), "i16")
    levels[:k] = q
    levels[k:] = 0
    levels = levels.reshape(steps, planes, width, n)
    words = empty_like(q, (steps, n, width), "i16")
    words[...] = 0
    for plane in range(planes):
        words |= levels[:, plane].swapaxes(1, 2) << bits * plane
    return words


def _aligned(array: Any, dtype: str) -> Any:
    rows, n = array.shape
    copy = empty_like(array, (rows, round_up(n, ROW_PITCH)), dtype)[:, :n]
    copy[...] = array.detach() if hasattr(array, "detach") else array
    return copy


def shared_zero(zeros: Any, bits: int) -> float:
    if zeros is None:
        return 1 << bits - 1
    number = as_number("zeros", zeros, "a number, an array or None")
    return int(number) if number.is_integer() and 0 <= number < 1 << bits else number


def _zeros(zeros: Any, scales: Any, bits: int) -> Any:
    if not is_array(zeros):
        return shared_zero(zeros, bits)
    zeros = broadcast(checked(zeros, "zeros", (*_INTEGERS, *FLOATS)), "zeros", scales.shape)
    return _aligned(zeros, dtype_of(zeros if dtype_of(zeros) in FLOATS else scales))


@replayed
def quantized_matmul(
    x: Any, packed: PackedWeights, *, out: Any = None, target: str | None = None, **options: Any
) -> Any:
    """`x` [..., K] times the weights from `pack_weights`, which are rounded to `x`'s type."""
    check_type("packed", packed, PackedWeights, "what pack_weights gives")
    if packed.version != VERSION:
        found = f"these weights are packed in format {packed.version}"
        raise Error(f"{found}, but this release reads format {VERSION}; pack them again")
    k, n = packed.shape
    _check_parts(packed)
    x = checked(x, "x", HALVES, (..., k))
    out = result(out, x, (*x.shape[:-1], n))
    rows = written_rows(out, "out")
    if 0 in rows.shape:
        return out
    zeros = [packed.zeros] * is_array(packed.zeros)
    constants = {"bits": packed.bits, "group": packed.group, "zero": 0 if zeros else packed.zeros}
    options = {"expect": (row_class(rows.shape[0]), n)} | options
    _KERNEL((as_rows(x), packed.words, packed.scales, rows, *zeros), constants, target, options)
    return out


def _check_parts(packed: PackedWeights) -> None:
    """They may have been stored or replaced, and a kernel reads zeros past an array's end."""
    scales = checked(packed.scales, "packed.scales", FLOATS, ("K / group", packed.shape[1]))
    if (group := checked_group(packed.shape, scales.shape, packed.bits)) != packed.group:
        raise Error(f"packed.group is {packed.group}, but packed.scales has groups of {group}")
    checked(packed.words, "packed.words", ["i16"], words_shape(packed.shape, packed.bits, group))
    if is_array(packed.zeros):
        checked(packed.zeros, "packed.zeros", FLOATS, scales.shape)
    else:
        as_number("packed.zeros", packed.zeros, "a number or an array")
