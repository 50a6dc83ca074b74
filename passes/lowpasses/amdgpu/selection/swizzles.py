"""The layouts of LDS in which a multiply's operands are read without bank conflicts."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from lowdialect.layout.fragments import transposed
from lowdialect.layout.linear import Layout
from lowdialect.layout.mma import MmaLayouts, columns, rows
from lowdialect.layout.shared import CHUNK, SharedTile, find_swizzle
from lowdialect.targets.amdgpu.chips import Chip

TRANSPOSED_LINES = 4
"""How many lines of LDS each lane fills when it transposes a tile on the way in."""
TRANSPOSED_ITEMS = 4
"""How many neighbours along K a lane gets from one `ds_read_b64_tr_b16`."""
_ELEMENT = 2
"""Accesses are stated for 16-bit operands. Those of 8-bit ones reach the same bytes."""
_LINES_OF_A_PERIOD = 32


class _LdsAccess(NamedTuple):
    size: int
    lanes: Layout
    """Each lane's line, and its element in that line."""
    write: bool = False


def transposing_lanes(operand: Layout) -> Layout:
    """What each lane fetches in `ds_read_b64_tr_b16`, so that all get their items of `operand`."""
    return Layout.from_bits(lane=[*rows(4, 8), *columns(1, 2), *operand.digits("lane").bits[4:]])


@cache
def swizzled(chip: Chip, mma: MmaLayouts, tile: SharedTile) -> SharedTile:
    tile = replace(tile, bank_row=4 * chip.banks)
    if tile.panel_bytes % tile.bank_row or tile.width < CHUNK:
        return tile

    def chunks(access: _LdsAccess) -> set[int]:
        group = chip.bank_groups(access.size, write=access.write)[0]
        starts = (access.lanes.at(lane=lane) for lane in group)
        offsets = (line * tile.width + at * _ELEMENT % tile.width for line, at in starts)
        return {offset // CHUNK * CHUNK for offset in offsets}

    accesses = [chunks(access) for access in _accesses(chip, mma, tile)]
    flips = find_swizzle(tile.bank_row, _LINES_OF_A_PERIOD * tile.width, accesses)
    return replace(tile, flips=flips)


def _accesses(chip: Chip, mma: MmaLayouts, tile: SharedTile) -> Iterator[_LdsAccess]:
    """Those that a swizzle must spread, the most frequent first. A plain copy needs none."""
    reads_transposed = chip.reads_transposed(tile.element_bytes)
    if not tile.column_major:
        yield _LdsAccess(CHUNK, mma.lhs)
        yield _LdsAccess(CHUNK, mma.rhs)
        if not reads_transposed:
            steps = (TRANSPOSED_LINES << bit for bit, _ in enumerate(mma.lhs.digits("lane").bits))
            yield _LdsAccess(CHUNK, Layout.from_bits(lane=rows(*steps)), write=True)
    elif reads_transposed:
        yield _LdsAccess(TRANSPOSED_ITEMS * _ELEMENT, transposed(transposing_lanes(mma.lhs)))
    else:
        yield _LdsAccess(_ELEMENT, transposed(mma.lhs))
