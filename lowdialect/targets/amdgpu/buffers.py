"""Buffer descriptors: four SGPRs that hold a base, a length and flags, and the check they imply."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from lowdialect.targets.amdgpu.chips import Chip
from lowdialect.targets.amdgpu.schema import S2, WORD_MASK, S, integer, row, sgpr
from lowdialect.targets.numbers import Array
from lowdialect.targets.rows import Immediate, Instruction

if TYPE_CHECKING:
    from lowdialect.sim.amdgpu.wave import Wavefront

BASE_BITS = 48
MASKED_OFFSET = 0x80000000
"""The `vaddr` that switches a lane off, in any buffer of less than 2 GiB."""

_CACHE_SWIZZLE = 1 << 14
_FORMAT_BITS = 0x7F000
_RANGE_CHECK_BITS = 0x30000000


def stride_field(chip: Chip, cache_swizzle_stride: int) -> int:
    """The upper half of word 1. The stride only spreads accesses over the cache, and on CDNA."""
    return cache_swizzle_stride | _CACHE_SWIZZLE if cache_swizzle_stride and chip.cdna else 0


def descriptor(chip: Chip, base: int, extent: int, cache_swizzle_stride: int = 0) -> int:
    """All four words, as one number."""
    address = base % (1 << BASE_BITS) | stride_field(chip, cache_swizzle_stride) << BASE_BITS
    return address | extent << 64 | chip.buffer_flags << 96


def base_and_extent(wave: Wavefront, resource: Array) -> tuple[int, int]:
    low, high, extent, flags = resource.ravel().tolist()
    wanted = wave.chip.buffer_flags
    if not flags & _FORMAT_BITS or (flags ^ wanted) & _RANGE_CHECK_BITS:
        raise wave.fault(
            f"has {flags:#x} in word 3 of its descriptor; a raw buffer has {wanted:#x}"
        )
    stride = high >> 16
    if stride != stride_field(wave.chip, stride % _CACHE_SWIZZLE):
        raise wave.fault(f"has {stride:#x} above the 48 bits of its buffer's base; clear them")
    return (high & 0xFFFF) << 32 | low, extent


def locate(
    wave: Wavefront, size: int, offset: int, resource: Array, *offsets: Array
) -> tuple[Array, Array]:
    """Each lane's address, and the active lanes that are in range.

    Chips disagree on whether `soffset` counts in the range check, and on what an access that is
    partly in range does. So an access whose outcome depends on either is a fault.
    """
    base, extent = base_and_extent(wave, resource)
    checked = (offsets[0].astype(np.int64) if offsets else 0 * wave.lane) + offset
    whole = checked + (integer(offsets[1]) if len(offsets) > 1 else 0)
    inside = wave.active & (checked < extent)
    if (unsure := inside & (whole + size > extent) | wave.active & (checked > WORD_MASK)).any():
        lane = unsure.argmax()
        raise wave.fault(
            f"accesses {size} bytes at offset {whole[lane]} of a buffer of {extent} in lane "
            f"{lane}, which chips treat differently; keep the access wholly in range, or put it "
            f"out of range by a vaddr such as {MASKED_OFFSET:#x}"
        )
    return base + whole, inside


def _make(wave: Wavefront, base: Array, *length: Array, **immediates: int) -> int:
    extent = integer(length[0]) if length else immediates["extent"]
    return descriptor(wave.chip, integer(base), extent, immediates["cache_swizzle_stride"])


def rows(_: Chip) -> Iterator[Instruction]:
    stride = {"cache_swizzle_stride": Immediate(0, _CACHE_SWIZZLE - 1, default=0)}
    make = partial(row, asm="", meaning=_make, results={"d": sgpr(4)}, pseudo=True, mnemonic="")
    yield make(
        "hal.buffer_descriptor",
        operands={"base": S2},
        immediates={**stride, "extent": Immediate(0, WORD_MASK, default=WORD_MASK)},
    )
    yield make(
        "hal.buffer_descriptor.extent", operands={"base": S2, "extent": S}, immediates=stride
    )
