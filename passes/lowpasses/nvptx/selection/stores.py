"""Writing 16-bit results straight from registers, sixteen bytes a lane."""

from __future__ import annotations

from typing import TYPE_CHECKING

from xdsl.ir import SSAValue

from lowdialect.layout.fragments import offsets
from lowdialect.layout.linear import COLUMN, Layout
from lowdialect.layout.mma import columns, rows
from lowpasses.arrays import WIDEST_ACCESS
from lowpasses.select import memory, parts
from lowpasses.select.elements import packed, registers_of
from lowpasses.select.values import RegisterTile, Step, Value, Window, units_of

if TYPE_CHECKING:
    from lowpasses.nvptx.selection.machine import NvptxMachine

_TRADED = Layout.from_bits(register=columns(1, 2, 4), lane=[*rows(8), *columns(8), *rows(1, 2, 4)])


def write(m: NvptxMachine, step: Step) -> list[Value]:
    (tile,) = step.all_of(RegisterTile)
    if not _can_trade(tile, step.window):
        return memory.write(m, step)
    return _write_traded(m, step, tile, step.window)


def write_part(m: NvptxMachine, step: Step) -> list[Value]:
    tile = step.all_of(RegisterTile)[0]
    if not _can_trade(tile, parts.unbounded_window(step)):
        return parts.write_part(m, step)
    return _write_traded(m, step, tile, parts.window_of(m, step, tile.layout.shape))


def _can_trade(tile: RegisterTile, window: Window) -> bool:
    fragment = tile.fragment
    is_plain = (fragment.use, fragment.dtype, fragment.layout) == ("acc", "f32", None)
    has_wide_rows = window.contiguous == COLUMN and window.widest == WIDEST_ACCESS
    is_narrow = window.array.facts.dtype in ("f16", "bf16")
    return is_plain and has_wide_rows and is_narrow and not window.gathered


def _write_traded(m: NvptxMachine, step: Step, tile: RegisterTile, window: Window) -> list[Value]:
    """A lane holds two elements of each 8 x 8 quarter of a block, and stores of so little would
    each fill half a sector. So four lanes trade until each has a whole row of one quarter."""
    facts = window.array.facts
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
