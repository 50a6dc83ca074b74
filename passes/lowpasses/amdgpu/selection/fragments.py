"""Which lane holds what for a multiply, and the LDS layouts that serve that without conflicts."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from lowdialect.algorithms.backend.swizzles import CHUNK, Swizzle, SwizzledLayout, find_swizzle
from lowdialect.algorithms.integers import Index
from lowdialect.algorithms.layouts import AccumulatorLayout, Coordinate
from lowdialect.targets.amdgpu import mma
from lowdialect.targets.amdgpu.chips import Chip, Feature

SIDE = 16
"""Of the blocks that one instruction multiplies."""
TURNED_LINES = 4
"""How many lines of LDS each lane fills when it transposes a tile on the way in."""
_ELEMENT = 2
_LINES_OF_A_PERIOD = 32


class _Access(NamedTuple):
    size: int
    place: Callable[[int], Coordinate]
    """A lane's line, and its element in that line."""
    write: bool = False


@dataclass(frozen=True)
class MatrixUnit:
    """An instruction computes D = A B, and gives each lane elements of one *column* of D.

    So for results that are stored by rows, the rhs is passed as A and the lhs as B. A lane then
    holds neighbours in a row of the product, which one wide store writes. A WMMA gives a lane every
    other element; reading A's rows in the order 0, 8, 1, 9, ... makes neighbours of those too.
    """

    chip: Chip
    by_column: bool = False

    @property
    def shape(self) -> mma.Shape:
        if not self.chip.cdna:
            return mma.WMMA_16x16x16
        return mma.MFMA_16x16x32 if self.chip.has(Feature.CDNA4) else mma.MFMA_16x16x16

    @property
    def items(self) -> int:
        """Of an operand's block, a lane holds so many neighbours along K.

        On CDNA they fill 16 bytes. Where that is two MFMAs' worth, each takes half: both operands
        then have K in the same wrong order, which a sum does not notice.
        """
        return max(self.shape.operand_items, CHUNK // _ELEMENT)

    @property
    def depth(self) -> int:
        """Of an operand's block, along K."""
        return self.shape.depth * self.items // self.shape.operand_items

    @property
    def reads_transposed(self) -> bool:
        return self.chip.has(Feature.CDNA4)

    @property
    def first_operand(self) -> str:
        """The use of the fragment that is passed as A."""
        return "lhs" if self.by_column else "rhs"

    @property
    def accumulator(self) -> AccumulatorLayout:
        run, turn = self.shape.result_items, -1 if self.by_column else 1
        return AccumulatorLayout(
            block=(SIDE, SIDE),
            items=tuple((item, 0) if self.by_column else (0, item) for item in range(run)),
            origin=lambda lane: (lane % SIDE, lane // SIDE * run)[::turn],  # type: ignore[arg-type, return-value]
        )

    def origin(self, use: str, lane: Index) -> Coordinate:
        """The row and the first k of a lane's items in a block of an operand."""
        if self.chip.cdna:
            return lane % SIDE, lane // SIDE * self.items
        return lane % 2 * 8 + lane % SIDE // 2 if use == self.first_operand else lane % SIDE, 0

    def transposing_origin(self, lane: Index) -> Coordinate:
        """What a lane fetches in a transposing read, so that each gets four items from `origin`."""
        return lane % 4 * 4, lane // SIDE * self.items + lane % SIDE // 4

    def shared_layout(self, rows: int, cols: int, unit: int, column_major: bool) -> SwizzledLayout:
        plain = SwizzledLayout(rows, cols, unit, column_major, Swizzle(4 * self.chip.banks))
        if plain.panel_bytes % plain.banks.bank_row or plain.width < CHUNK:
            return plain
        swizzle = _swizzle(self, plain.width, column_major)
        return SwizzledLayout(rows, cols, unit, column_major, swizzle)

    def _accesses(self, column_major: bool) -> Iterator[_Access]:
        """Those that a swizzle must spread, the most frequent first. A plain copy needs none."""
        if not column_major:
            yield _Access(CHUNK, lambda lane: self.origin("lhs", lane))
            yield _Access(CHUNK, lambda lane: self.origin("rhs", lane))
            if not self.reads_transposed:
                yield _Access(CHUNK, lambda lane: (lane * TURNED_LINES, 0), write=True)
        elif self.reads_transposed:
            yield _Access(8, lambda lane: self.transposing_origin(lane)[::-1])
        else:
            yield _Access(_ELEMENT, lambda lane: self.origin("lhs", lane)[::-1])


@cache
def _swizzle(unit: MatrixUnit, width: int, column_major: bool) -> Swizzle:
    def chunks(access: _Access) -> set[int]:
        group = unit.chip.bank_groups(access.size, write=access.write)[0]
        offsets = (line * width + at * _ELEMENT % width for line, at in map(access.place, group))
        return {offset // CHUNK * CHUNK for offset in offsets}  # type: ignore[misc]

    accesses = [chunks(access) for access in unit._accesses(column_major)]
    swizzle = find_swizzle(4 * unit.chip.banks, _LINES_OF_A_PERIOD * width, accesses)
    flips = list(swizzle.flips)
    while flips and not flips[-1]:
        flips.pop()
    return Swizzle(swizzle.bank_row, tuple(flips))
