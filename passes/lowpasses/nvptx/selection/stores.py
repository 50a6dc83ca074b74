"""Writing 16-bit results straight from registers, sixteen bytes a lane."""

from __future__ import annotations

from typing import TYPE_CHECKING

from xdsl.ir import SSAValue

from lowpasses.arrays import WIDEST_ACCESS
from lowpasses.select import atoms
from lowpasses.select.values import Registers, Step, Value, units_of

if TYPE_CHECKING:
    from lowpasses.nvptx.selection.machine import NvptxMachine


def write_accumulator(m: NvptxMachine, step: Step) -> list[Value]:
    """A lane holds two elements of each 8 x 8 quarter of a block, and stores of so little would
    each fill half a sector. So four lanes trade until each has a whole row of one quarter."""
    (tile,), window, facts = step.all_of(Registers), step.window, step.window.array.facts
    if facts.dtype not in ("f16", "bf16") or window.contiguous != 1 or facts.vector < WIDEST_ACCESS:
        return atoms.write(m, step)
    m.rely_on_whole_vectors(window.array, WIDEST_ACCESS)
    units, (top, left) = atoms.registers_of(m, step, tile), atoms.warp_origin(m, step.warpgroup)
    top, left = top + m.lane // 4 + m.lane % 2 * 8, left + m.lane % 4 // 2 * 8
    blocks = m.accumulator.blocks(
        tile.fragment.rows, tile.fragment.cols, step.warpgroup.config.warps
    )
    for number, (row, col) in enumerate(blocks):
        pairs = (units[at : at + 2] for at in range(8 * number, 8 * number + 8, 2))
        words = _transposed(m, [atoms.rounded(m, pair, facts.dtype) for pair in pairs])
        place, data = (top + row, left + col), m.join(units_of(*words))
        m.store_global(window, place, data, WIDEST_ACCESS, m.inside(window, place))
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
