"""Swizzles that keep given accesses to shared memory free of bank conflicts.

Memory is a stack of *bank rows*, in each of which every bank occurs once. A swizzle permutes the
16-byte chunks within each row: every set bit of the row's number flips some bits of the chunk's.
That is linear over GF(2) and its own inverse, so it serves a copy straight to LDS too, where the
hardware fixes the address and the code must find the element.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import reduce
from math import gcd
from operator import xor

from lowdialect.algorithms.integers import Index
from lowdialect.algorithms.layouts import Coordinate, SharedLayout

CHUNK = 16


@dataclass(frozen=True)
class Swizzle:
    bank_row: int
    """Bytes."""
    flips: tuple[int, ...] = ()
    """For each bit of a bank row's number, the bits of an offset that it flips."""

    @property
    def period(self) -> int:
        return self.bank_row << len(self.flips)

    def flipped(self, offset: Index) -> Index:
        """The bits that are flipped at `offset`. Those that move equally far move together."""
        masks: defaultdict[int, int] = defaultdict(int)
        for bit, flip in enumerate(self.flips, self.bank_row.bit_length() - 1):
            for target in range(flip.bit_length()):
                masks[bit - target] |= flip & 1 << target
        parts = [offset >> distance & mask for distance, mask in masks.items() if mask]
        return reduce(xor, parts) if parts else 0

    def spreads(self, offsets: Collection[int]) -> bool:
        """Whether no two of these chunks share banks."""
        banks = {(offset ^ self.flipped(offset)) % self.bank_row for offset in offsets}
        return len(banks) == len(offsets)


def find_swizzle(bank_row: int, period: int, accesses: Sequence[Collection[int]]) -> Swizzle:
    """An access is the offsets, below `period`, of the chunks that are served together.

    Where no swizzle spreads them all, the last are given up.
    """
    choices = sorted(range(0, bank_row, CHUNK), key=int.bit_count)

    def extend(swizzle: Swizzle) -> Swizzle | None:
        settled = ({at for at in access if at < swizzle.period} for access in accesses)
        if not all(map(swizzle.spreads, settled)):
            return None
        if swizzle.period >= period:
            return swizzle
        # Going on from the bit before costs no further instruction.
        onward = [2 * flip % bank_row for flip in swizzle.flips[-1:]]
        tried = (
            Swizzle(bank_row, (*swizzle.flips, f)) for f in dict.fromkeys([0, *onward, *choices])
        )
        return next(filter(None, map(extend, tried)), None)

    return extend(Swizzle(bank_row)) or find_swizzle(bank_row, period, accesses[:-1])


@dataclass(frozen=True)
class SwizzledLayout(SharedLayout):
    """Panels as in `SharedLayout`, each under a swizzle of one's choice.

    Whole periods are split off before the swizzle, so that a constant among them stays one.
    """

    banks: Swizzle = Swizzle(128)

    @property
    def width(self) -> int:
        return gcd(self.line_bytes, self.banks.bank_row)

    @property
    def alignment(self) -> int:
        return self.banks.bank_row

    def address(self, row: Index, col: Index, *, swizzled: bool = True) -> Index:
        (line, element), lines = self.oriented(row, col), self.banks.period // self.width
        byte, start = element * self.unit, line % lines * self.width
        within = (start + byte % self.width) ^ (self.banks.flipped(start) if swizzled else 0)
        return line // lines * self.banks.period + byte // self.width * self.panel_bytes + within

    def place(self, address: Index) -> Coordinate:
        """The inverse of `address`."""
        period, in_panel = self.banks.period, address % self.panel_bytes
        within = in_panel % period ^ self.banks.flipped(in_panel % period)
        line = in_panel // period * (period // self.width) + within // self.width
        panel = address // self.panel_bytes * (self.width // self.unit)
        return self.oriented(line, panel + within % self.width // self.unit)
