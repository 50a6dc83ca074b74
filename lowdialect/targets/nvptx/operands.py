"""How the operands of matrix instructions lie: their element types and matrix descriptors."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from lowdialect.dtypes import numpy_dtype
from lowdialect.targets.numbers import Array, floats

BYTE_FLOATS = {"f8E4M3FN": "e4m3", "f8E5M2": "e5m2"}
"""PTX's name for each."""
K_MAJOR_TYPES = {**BYTE_FLOATS, "i8": "s8", "tf32": "tf32"}
"""PTX's names for the types that `wgmma` cannot transpose."""
ELEMENT_BYTES = {"f16": 2, "bf16": 2, "e4m3": 1, "e5m2": 1, "s8": 1, "tf32": 4}
"""By the name that PTX gives an operand's type."""
K_BYTES = 32
"""How far every matrix instruction goes along K."""
CHUNK = 16
"""The bytes that a swizzle keeps together."""
SWIZZLE_MODES = {0: 0, 128: 1, 64: 2, 32: 3}
"""A descriptor's top two bits, by the bytes of a swizzled row."""

_DTYPES = {kind: dtype for dtype, kind in K_MAJOR_TYPES.items()}
_TF32_BITS = np.uint32(0xFFFFE000)
_FIELD = 0x3FFF


def elements(data: Array, kind: str) -> Array:
    """The rows of `data`, read as elements of a PTX type, in f32 or i32."""
    data = np.ascontiguousarray(data)
    if kind == "tf32":  # The tensor core ignores the low 13 bits, and so rounds towards zero.
        return floats(data.view(np.uint32) & _TF32_BITS)
    return data.view(numpy_dtype(_DTYPES.get(kind, kind))).astype(
        np.int32 if kind == "s8" else np.float32
    )


def swizzled(addresses: Array, width: int) -> Array:
    """Where bytes go under a swizzle of `width`-byte rows: bits 7 and up flip bits 4 and up."""
    flips: Array = addresses >> 7 & max(width // CHUNK - 1, 0)
    return np.asarray(addresses ^ flips << 4)


class MatrixDescriptor(NamedTuple):
    """The 64 bits by which `wgmma` and `tcgen05.mma` find an operand in shared memory.

    Memory holds *lines* of contiguous elements, eight lines to a group. All fields count bytes.
    """

    start: int
    leading: int
    """PTX's LBO: from one swizzled row of a line to the next."""
    stride: int
    """PTX's SBO: from one group of lines to the next."""
    swizzle: int

    @staticmethod
    def decode(bits: int) -> "MatrixDescriptor":
        start, leading, stride = ((bits >> shift & _FIELD) << 4 for shift in (0, 16, 32))
        swizzle = next(width for width, mode in SWIZZLE_MODES.items() if mode == bits >> 62)
        return MatrixDescriptor(start, leading, stride, swizzle)

    @property
    def bits(self) -> int:
        """As `wgmma` takes it."""
        offsets = self.start >> 4 | self.leading >> 4 << 16 | self.stride >> 4 << 32
        return offsets | SWIZZLE_MODES[self.swizzle] << 62


@lru_cache(maxsize=4096)
def operand_chunks(bits: int, rows: range, element_bytes: int, transposed: bool) -> Array:
    """The address of each 16 bytes of an operand's `rows` (along M or N), line by line.

    A line runs along K, or in a `transposed` operand along the rows.
    """
    start, leading, stride, swizzle = MatrixDescriptor.decode(bits)
    if transposed:
        line = np.arange(K_BYTES // element_bytes)[:, None]
        byte = np.arange(rows.start * element_bytes, rows.stop * element_bytes, CHUNK)
    else:
        line = np.array(rows)[:, None]
        byte = np.arange(0, K_BYTES, CHUNK)
    if transposed and not swizzle:
        leading, stride = stride, leading
    pitch = swizzle or CHUNK
    at = start + line // 8 * stride + line % 8 * pitch + byte // pitch * leading + byte % pitch
    return swizzled(at, swizzle)
