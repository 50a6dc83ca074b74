"""tcgen05's encodings, and where its accumulators and registers lie in tensor memory.

Tensor memory has 128 lanes of 512 columns, and each *cell* holds 32 bits. An address is
`lane << 16 | column`.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from lowdialect.targets.numbers import Array
from lowdialect.targets.nvptx.operands import ELEMENT_BYTES

LANES = 128
COLUMNS = 512
LANE_SHIFT = 16
ALLOCATIONS = (32, 64, 128, 256, 512)
"""The numbers of columns that `tcgen05.alloc` takes."""

DESCRIPTOR_VERSION = 1 << 46
"""What `tcgen05.mma` wants set in a `MatrixDescriptor`, and `wgmma` does not."""

KINDS = {
    "f16": {0: "f16", 1: "bf16"},
    "f8f6f4": {0: "e4m3", 1: "e5m2"},
    "tf32": {2: "tf32"},
    "i8": {1: "s8"},
}
"""For each `.kind`, the operand types by their codes in an instruction descriptor."""
SHAPES = {"32x32b": 1, "16x32bx2": 1, "16x64b": 1, "16x128b": 2, "16x256b": 4}
"""The shapes of `tcgen05.ld` and `tcgen05.st`, and the registers that `.x1` of each moves."""

_ACCUMULATORS = {"f32": 1, "s32": 2}
_FIELDS = {
    "accumulator": (4, 2),
    "a": (7, 3),
    "b": (10, 3),
    "negate_a": (13, 1),
    "negate_b": (14, 1),
    "transpose_a": (15, 1),
    "transpose_b": (16, 1),
    "n": (17, 6),
    "m": (24, 5),
}
"""The first bit and the width of each field of an instruction descriptor."""


class InstructionDescriptor(NamedTuple):
    """The `idesc` of a dense `tcgen05.mma` into f32 or s32. `m` counts both blocks of a pair."""

    a: str
    b: str
    m: int
    n: int
    transpose_a: bool = False
    """A has M contiguous."""
    transpose_b: bool = False
    """B has N contiguous."""
    negate_a: bool = False
    negate_b: bool = False

    @property
    def bits(self) -> int:
        codes = {name: code for types in KINDS.values() for code, name in types.items()}
        fields = self._asdict() | {
            "accumulator": _ACCUMULATORS["s32" if self.a == "s8" else "f32"],
            "a": codes[self.a],
            "b": codes[self.b],
            "m": self.m >> 4,
            "n": self.n >> 3,
        }
        return sum(int(fields[name]) << first for name, (first, _) in _FIELDS.items())

    @staticmethod
    @cache
    def decode(bits: int, kind: str, blocks: int) -> "InstructionDescriptor":
        """Raises a `ValueError` that says why, if `blocks` blocks cannot do what it describes."""
        fields = {name: bits >> first & (1 << size) - 1 for name, (first, size) in _FIELDS.items()}
        if stray := bits ^ sum(fields[name] << first for name, (first, _) in _FIELDS.items()):
            raise ValueError(f"its bits {stray:#x} must be 0 for a dense multiply")
        wanted = "s32" if kind == "i8" else "f32"
        if (code := fields.pop("accumulator")) != _ACCUMULATORS[wanted]:
            raise ValueError(f"its accumulator has type {code}, but only {wanted} is simulated")
        types = KINDS[kind]
        codes = fields.pop("a"), fields.pop("b")
        if not types.keys() >= set(codes):
            known = ", ".join(f"{name} ({code})" for code, name in types.items())
            raise ValueError(f"its operands have types {codes}, but kind::{kind} has {known} here")
        m = fields.pop("m") << 4
        n = fields.pop("n") << 3
        flags = {name: bool(flag) for name, flag in fields.items()}
        descriptor = InstructionDescriptor(types[codes[0]], types[codes[1]], m, n, **flags)
        descriptor._check(blocks)
        return descriptor

    def _check(self, blocks: int) -> None:
        if self.m not in (64 * blocks, 128 * blocks):
            raise ValueError(f"M is {self.m}, not {64 * blocks} or {128 * blocks}")
        is_doubled = self.transpose_b and ELEMENT_BYTES[self.b] == 1
        # One block takes i8 in steps of 8 up to 32 columns.
        is_doubled |= self.b == "s8" and (blocks > 1 or self.n > 32)
        step = (16 if is_doubled else 8) * blocks
        if self.n % step or not 0 < self.n <= 256:
            raise ValueError(f"N is {self.n}, not a multiple of {step} up to 256")
        if ELEMENT_BYTES[self.a] == 2 and self.a != self.b:
            raise ValueError(f"it multiplies {self.a} by {self.b}")


@cache
def accumulator_cells(blocks: int, m: int, n: int) -> tuple[Array, Array]:
    """The lane and the column of each [row, column] of one block's share of an accumulator."""
    row, column = np.indices((m // blocks, n))
    if m // blocks == LANES:
        return row, column
    if blocks == 1:  # Each warp's quarter of the lanes is half used.
        return row // 16 * 32 + row % 16, column
    return row + column // (n // 2) * 64, column % (n // 2)


@cache
def register_cells(shape: str, registers: int, half: int = 0) -> tuple[Array, Array]:
    """The lane and the column of each [register, thread] of a load or store, from its address.

    `half` is the immediate of `16x32bx2`: the columns between the two halves of the warp.
    """
    r, t = np.indices((registers, 32))
    return {
        "32x32b": (t, r),
        "16x32bx2": (t % 16, r + t // 16 * half),
        "16x64b": (t // 4 + 8 * (t % 2), 2 * r + t // 2 % 2),
        "16x128b": (t // 4 + 8 * (r % 2), 4 * (r // 2) + t % 4),
        "16x256b": (t // 4 + 8 * (r // 2 % 2), 8 * (r // 4) + 2 * (t % 4) + r % 2),
    }[shape]
