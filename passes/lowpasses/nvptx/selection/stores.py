"""Writing 16-bit results straight from registers, sixteen bytes a lane."""

from __future__ import annotations

from typing import TYPE_CHECKING

from xdsl.ir import SSAValue

from lowdialect.layout.fragments import offsets
from lowdialect.layout.linear import Layout
from lowdialect.layout.mma import columns, rows
from lowpasses.arrays import WIDEST_ACCESS
from lowpasses.select import memory
from lowpasses.select.elements import packed, registers_of
from lowpasses.select.values import RegisterTile, Step, Value, units_of

if TYPE_CHECKING:
    from lowpasses.nvptx.selection.machine import NvptxMachine

_TRADED = Layout.from_bits(register=columns(1, 2, 4), lane=[*rows(8), *columns(8), *rows(1, 2, 4)])


def write_accumulator(m: NvptxMachine, step: Step) -> list[Value]:
    """A lane holds two elements of each 8 x 8 quarter of a block, and stores of so little would
    each fill half a sector. So four lanes trade until each has a whole row of one quarter."""
    (tile,) = step.all_of(RegisterTile)
    window = step.window
    facts = window.array.facts
    has_wide_rows = window.contiguous == 1 and facts.vector == WIDEST_ACCESS
    is_plain = tile.fragment.use == "acc" and tile.fragment.layout is None
    if facts.dtype not in ("f16", "bf16") or not has_wide_rows or not is_plain:
        return memory.write(m, step)
    m.rely_on_whole_vectors(window.array, WIDEST_ACCESS)
    units = registers_of(m, tile)
    warp_row, warp_column = tile.layout(warp=step.warpgroup.warp)
    lane_row, lane_column = _TRADED(lane=m.lane)
    top = warp_row + lane_row
    left = warp_column + lane_column
    size = _TRADED.size("register")
    for first in range(0, len(units), size):
        pairs = (range(at, at + 2) for at in range(first, first + size, 2))
        words = _transposed(m, [packed(m, units, "f32", pair, facts.dtype) for pair in pairs])
        row, column = offsets(tile.layout)[first]
        at = (top + row, left + column)
        m.store_global(window, at, m.join(units_of(*words)), WIDEST_ACCESS, m.inside(window, at))
    return []


def _transposed(m: NvptxMachine, words: list[SSAValue]) -> list[SSAValue]:
    """Among each four lanes, word i of lane j becomes word j of lane i."""
    for bit in (1, 2):
        is_upper = m.ssa((m.lane & bit) > 0)
        for low, high in ((each, each | bit) for each in range(4) if not each & bit):
            (got,) = m.emit("shfl.bfly.b32", m.choose(is_upper, words[low], words[high]), lane=bit)
            words[low] = m.choose(is_upper, got, words[low])
            words[high] = m.choose(is_upper, words[high], got)
    return words
