"""Atoms that fill LDS: straight from global memory, or through registers with a transposition."""

from __future__ import annotations

from collections.abc import Sequence
from math import gcd
from typing import TYPE_CHECKING

from lowdialect.layout.copies import TiledCopy
from lowdialect.layout.linear import ROW
from lowdialect.layout.shared import CHUNK
from lowpasses.amdgpu.selection.addresses import buffer_operands
from lowpasses.amdgpu.selection.floats import pack_halves
from lowpasses.amdgpu.selection.swizzles import TRANSPOSED_LINES
from lowpasses.builder.integers import split
from lowpasses.select import memory
from lowpasses.select.values import RegisterTile, Step, Value, units_of

if TYPE_CHECKING:
    from lowpasses.amdgpu.selection.machine import AmdMachine

_LOADS_TO_LDS = {16: "buffer_load_lds_dwordx4", 4: "buffer_load_lds_dword"}


def copy_to_lds(m: AmdMachine, step: Step) -> list[Value]:
    """A wave fills consecutive bytes of LDS, so each lane fetches what the swizzle puts there."""
    window, (slot,), warpgroup = step.window, step.slots, step.warpgroup
    facts, layout, lanes = window.array.facts, slot.tile, m.target.wave_size
    if facts.dtype != slot.dtype or window.contiguous != layout.contiguous:
        raise step.refuse(f"needs a buffer with the type and the contiguous axis of %{facts.name}")
    threads, total = warpgroup.config.warpgroup_warps * lanes, layout.lines * layout.line_bytes
    whole = gcd(facts.vector, layout.width, total // threads) if total % threads == 0 else 1
    sizes = (
        n for n, name in _LOADS_TO_LDS.items() if f"amdgpu.{name}" in m.rows and whole % n == 0
    )
    if (size := next(sizes, None)) is None:
        raise step.refuse(
            f"needs 4 bytes at a time for each of {threads} threads, but %{facts.name} gives "
            f"{facts.vector} and the slot has {total}; copy through registers"
        )
    m.rely_on_whole_vectors(window.array, size)
    for first in range(0, total, threads * size):
        row, column = layout.layout(byte=warpgroup.thread * size + first)
        place = (row, column)
        # An immediate offset would move the address in LDS too.
        suffix, operands, _ = buffer_operands(
            m, window, place, m.inside(window, place), immediate=False
        )
        base, offset = split(slot.address + warpgroup.warp * (lanes * size) + first)
        (m0,) = m.emit("s_add_u32_m0.lit", m.ssa(base), imm32=offset)
        m.emit(_LOADS_TO_LDS[size] + suffix, *operands, m0)
    return []


def read(m: AmdMachine, step: Step) -> Sequence[Value]:
    """Where LDS cannot be read transposed, each thread reads a few columns of a tile whose columns
    are contiguous, and so can transpose them."""
    fragment = step.op.fragment
    facts = step.window.array.facts
    is_copy = fragment.use == "copy" and fragment.dtype == facts.dtype and facts.element_bytes == 2
    must_transpose = step.window.contiguous == ROW and not m.target.mma_atoms[0].reads_transposed
    if not is_copy or not must_transpose or fragment.cols % 2:
        return memory.read(m, step)
    widest = min(facts.vector, TRANSPOSED_LINES * facts.element_bytes)
    plain = memory.tiled_copy(m, step, fragment.rows, fragment.cols, widest)
    share = fragment.bytes // (plain.vector * plain.threads)
    lines = gcd(max(share & -share, 2), fragment.cols, CHUNK // facts.element_bytes)
    copy = TiledCopy.of(plain.tile, plain.vector, plain.threads, lines)
    return [memory.read_for_copy(m, step, copy)]


def store(m: AmdMachine, step: Step) -> Sequence[Value]:
    (tile,) = step.all_of(RegisterTile)
    (slot,) = step.slots
    copy = tile.copy
    if not copy or copy.lines == 1 or slot.tile.column_major or tile.fragment.dtype != slot.dtype:
        return memory.store(m, step)
    memory.check_fills_slot(step, tile.fragment)
    words = -(-copy.vector // 4)
    units = iter(tile.units)
    for (row, column), exists in copy.blocks(step.warpgroup.thread):
        lines = [[m.join([next(units)]) for _ in range(words)] for _ in range(copy.lines)]
        for element in range(copy.vector // 2):
            word, half = divmod(element, 2)
            pairs = zip(lines[::2], lines[1::2], strict=True)
            data = m.join(units_of(*(pack_halves(m, a[word], b[word], half) for a, b in pairs)))
            address = slot.address + slot.tile.address(row + element, column)
            m.store_shared(address, data, 2 * copy.lines, exists)
    return []
