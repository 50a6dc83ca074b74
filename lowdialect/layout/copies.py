"""How a warpgroup's threads share the copying of a tile between global and shared memory."""

from __future__ import annotations

from collections.abc import Iterator
from math import gcd
from typing import NamedTuple

from lowdialect.algorithms.integers import Index
from lowdialect.layout.linear import Coordinate, Layout
from lowdialect.layout.shared import CHUNK, SharedTile

_WRITING_TOGETHER = 8
"""Lanes whose 16-byte writes shared memory serves at once."""


class TiledCopy(NamedTuple):
    """Which thread copies which vectors of a tile, as in CuTe's `TiledCopy`.

    Threads take the tile's blocks in turn. A block is one vector from each of a few lines.
    The threads need not divide the blocks of a line, so `layout` numbers blocks and not threads.
    """

    layout: Layout
    """From `block`, `line` and `element`."""
    tile: SharedTile
    vector: int
    """Bytes."""
    threads: int

    @staticmethod
    def of(tile: SharedTile, vector: int, threads: int, lines: int = 1) -> TiledCopy:
        """With several `lines` a thread can transpose its block. Eight lanes then lie along a line,
        and the next ones below them, so that writes which are served together fill whole chunks."""
        along = tile.contiguous
        in_a_line = tile.line_bytes // vector
        in_a_column = tile.lines // lines
        run = gcd(in_a_line, _WRITING_TOGETHER) if lines > 1 else in_a_line
        stack = gcd(in_a_column, CHUNK // tile.element_bytes // lines)
        layout = (
            Layout()
            .repeated("element", along, vector // tile.element_bytes)
            .repeated("line", 1 - along, lines)
            .repeated("block", along, run)
            .repeated("block", 1 - along, stack)
            .repeated("block", along, in_a_line // run)
            .repeated("block", 1 - along, in_a_column // stack)
        )
        return TiledCopy(layout, tile, vector, threads)

    @property
    def lines(self) -> int:
        return self.layout.size("line")

    def blocks(self, thread: Index) -> Iterator[tuple[Coordinate, Index]]:
        """Where each of a thread's blocks starts, and whether the tile reaches that far."""
        total = self.layout.size("block")
        for first in range(0, total, self.threads):
            row, column = self.layout(block=thread + first)
            yield (row, column), thread + first < total

    def vectors(self, thread: Index) -> Iterator[tuple[Coordinate, Index]]:
        """The same for each of its vectors."""
        for (row, column), exists in self.blocks(thread):
            for line in range(self.lines):
                rows, columns = self.layout.at(line=line)
                yield (row + rows, column + columns), exists
