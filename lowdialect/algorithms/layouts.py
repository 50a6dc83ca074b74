"""Where a tile's elements lie: in shared memory, in a team's registers, and during a copy.

Each function takes numbers or run-time values alike, so one formula serves code and tests.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product
from math import gcd

from lowdialect.algorithms.integers import Index

Coordinate = tuple[Index, Index]
"""A row and a column."""

_CHUNK = 16
_BANK_ROW = 128


@dataclass(frozen=True)
class SharedLayout:
    """A tile in shared memory, as TMA writes it and wgmma reads it.

    The tile is `lines` runs of contiguous elements. They are cut into panels `width` bytes wide,
    which lie one after another. Within a panel each line's 16-byte chunks are permuted, so that
    eight lines of one chunk fall in different banks. With a width of 128, chunk c of line l is
    stored as chunk c xor (l mod 8).
    """

    rows: int
    cols: int
    unit: int
    """Bytes per element."""
    column_major: bool = False

    @property
    def lines(self) -> int:
        return self.cols if self.column_major else self.rows

    @property
    def line_bytes(self) -> int:
        return (self.rows if self.column_major else self.cols) * self.unit

    @property
    def width(self) -> int:
        return gcd(self.line_bytes, _BANK_ROW)

    @property
    def panel_bytes(self) -> int:
        return self.lines * self.width

    @property
    def alignment(self) -> int:
        """The swizzle repeats after so many bytes."""
        return 8 * self.width

    def oriented(self, first: Index, second: Index) -> Coordinate:
        """Turns (row, column) into (line, element of the line), and back."""
        return (second, first) if self.column_major else (first, second)

    def swizzle(self, line: Index) -> Index:
        """The bits that are flipped in the offsets of a line's bytes."""
        return line // (_BANK_ROW // self.width) % max(self.width // _CHUNK, 1) * _CHUNK

    def address(self, row: Index, col: Index, *, swizzled: bool = True) -> Index:
        line, element = self.oriented(row, col)
        byte = element * self.unit
        within = byte % self.width ^ self.swizzle(line) if swizzled else byte % self.width
        return line * self.width + byte // self.width * self.panel_bytes + within


@dataclass(frozen=True)
class AccumulatorLayout:
    """A team's sums. Its warps take the tile's blocks in turn, along both axes.

    Dealing them out, rather than giving each warp one corner, means that any strip of the tile is
    a whole fragment again.
    """

    block: tuple[int, int]
    items: tuple[tuple[int, int], ...]
    """The place of each of a lane's registers in a block, from the lane's origin."""
    origin: Callable[[Index], Coordinate]
    """A lane's origin in a block."""

    def blocks(self, rows: int, cols: int, warps: tuple[int, int]) -> list[tuple[int, int]]:
        """The corners of the first warp's blocks, in the order of their registers."""
        down, across = self.block[0] * warps[0], self.block[1] * warps[1]
        return list(product(range(0, rows, down), range(0, cols, across)))

    def places(self, rows: int, cols: int, warps: tuple[int, int]) -> list[tuple[int, int]]:
        """The place of each register, from the origin of its lane and warp."""
        blocks = self.blocks(rows, cols, warps)
        return [(top + row, left + col) for top, left in blocks for row, col in self.items]


@dataclass(frozen=True)
class CopyLayout:
    """A team's threads take a tile's vectors in turn, along each line and then down the lines."""

    tile: SharedLayout
    vector: int
    """Bytes."""
    threads: int

    def turns(self, thread: Index) -> Iterator[tuple[Coordinate, Index]]:
        """Where each of a thread's vectors starts, and whether the tile reaches that far."""
        tile, per_line = self.tile, self.tile.line_bytes // self.vector
        for first in range(0, total := tile.lines * per_line, self.threads):
            number = thread + first
            element = number % per_line * (self.vector // tile.unit)
            yield tile.oriented(number // per_line, element), number < total
