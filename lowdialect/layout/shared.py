"""Tiles in shared memory: panels, swizzles and bank conflicts.

Memory is a stack of *bank rows*, in each of which every bank occurs once. A swizzle permutes the
16-byte chunks within each row: every set bit of the row's number flips some bits of the chunk's.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, reduce
from math import gcd
from operator import xor

from lowdialect.algorithms.integers import Index
from lowdialect.layout.linear import COLUMN, ROW, Coordinate, Digits, Layout

CHUNK = 16
"""Bytes."""
_BANK = 4
_TMA_BANK_ROW = 128


@dataclass(frozen=True)
class SharedTile:
    """A tile's layout in shared memory, with its swizzle.

    Its `lines` are its rows, or its columns if it is column-major. They are cut into panels `width`
    bytes wide, which lie one after another, as TMA writes them and wgmma reads them.
    """

    rows: int
    cols: int
    element_bytes: int
    column_major: bool = False
    bank_row: int = _TMA_BANK_ROW
    flips: tuple[int, ...] = ()
    """For each bit of a bank row's number, the bits of an address that it flips."""

    @property
    def contiguous(self) -> int:
        return ROW if self.column_major else COLUMN

    @property
    def lines(self) -> int:
        return self.cols if self.column_major else self.rows

    @property
    def line_bytes(self) -> int:
        return (self.rows if self.column_major else self.cols) * self.element_bytes

    @property
    def width(self) -> int:
        return gcd(self.line_bytes, self.bank_row)

    @property
    def panel_bytes(self) -> int:
        return self.lines * self.width

    def oriented(self, first: Index, second: Index) -> Coordinate:
        """Turns (row, column) into (line, element of the line), and back."""
        return (second, first) if self.column_major else (first, second)

    @cached_property
    def layout(self) -> Layout:
        """From `byte` to the element that it is part of."""
        return _layout(self)

    def address(self, row: Index, column: Index) -> Index:
        (byte,) = self.layout.inverse(row=row, column=column) or (0,)
        return byte

    def unswizzled(self) -> SharedTile:
        return replace(self, flips=())

    def swizzled_as_tma(self) -> SharedTile:
        """With a width of 128, chunk c of line l is stored as chunk c xor (l mod 8)."""
        chunks = max(self.width // CHUNK, 1)
        return replace(self, flips=tuple(CHUNK << bit for bit in range(chunks.bit_length() - 1)))

    def bank_conflicts(self, fragment: Layout, size: int) -> int:
        """The extra passes of an access in which each lane of `fragment` moves `size` bytes."""
        together = min(self.bank_row // max(size, _BANK), fragment.size("lane"))
        starts = (self.address(*fragment.at(lane=lane)) for lane in range(together))
        words = {start // _BANK for start in starts if isinstance(start, int)}
        return max(Counter(word * _BANK % self.bank_row for word in words).values()) - 1


@lru_cache(maxsize=256)
def _layout(tile: SharedTile) -> Layout:
    panel = (
        Layout()
        .repeated("byte", None, tile.element_bytes)
        .repeated("byte", tile.contiguous, tile.width // tile.element_bytes)
        .repeated("byte", 1 - tile.contiguous, tile.lines)
    )
    # Only the bits of one panel can flip, so a swizzle stops short where the lines are too few.
    places = [1 << bit for bit in range(len(panel.digits("byte").bits))]
    swizzled = (panel.at(byte=at ^ flipped(at, tile.bank_row, tile.flips)) for at in places)
    panel = Layout.of({"byte": Digits(tuple(swizzled), panel.digits("byte").repeats)})
    return panel.repeated("byte", tile.contiguous, tile.line_bytes // tile.width)


def flipped(address: int, bank_row: int, flips: Sequence[int]) -> int:
    return reduce(xor, (f for bit, f in enumerate(flips) if address // bank_row >> bit & 1), 0)


def find_swizzle(
    bank_row: int, period: int, accesses: Sequence[Collection[int]]
) -> tuple[int, ...]:
    """Flips under which no access has a bank conflict. Where none serve all, the last are given up.

    An access is the addresses, below `period`, of the chunks that are served together.
    """
    choices = sorted(range(0, bank_row, CHUNK), key=int.bit_count)

    def spreads(flips: Sequence[int], access: Collection[int]) -> bool:
        settled = [at for at in access if at < bank_row << len(flips)]
        banks = {(at ^ flipped(at, bank_row, flips)) % bank_row for at in settled}
        return len(banks) == len(settled)

    def extend(flips: tuple[int, ...]) -> tuple[int, ...] | None:
        if not all(spreads(flips, access) for access in accesses):
            return None
        if bank_row << len(flips) >= period:
            return flips
        # Going on from the bit before costs no further instruction.
        onward = [2 * flip % bank_row for flip in flips[-1:]]
        longer = (extend((*flips, flip)) for flip in dict.fromkeys([0, *onward, *choices]))
        return next((found for found in longer if found is not None), None)

    found = extend(())
    return find_swizzle(bank_row, period, accesses[:-1]) if found is None else found
