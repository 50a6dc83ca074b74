"""Atoms that fill LDS: straight from global memory, or through registers with a transposition."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import gcd
from typing import TYPE_CHECKING

from lowdialect import sched
from lowdialect.algorithms.backend.swizzles import CHUNK, SwizzledLayout
from lowdialect.algorithms.integers import Index
from lowdialect.algorithms.layouts import Coordinate, CopyLayout
from lowpasses.amdgpu.selection.addresses import buffer_operands
from lowpasses.amdgpu.selection.floats import pack_halves
from lowpasses.amdgpu.selection.fragments import TURNED_LINES
from lowpasses.builder.integers import split
from lowpasses.select import atoms
from lowpasses.select.values import Registers, Step, Value, units_of

if TYPE_CHECKING:
    from lowpasses.amdgpu.selection.machine import AmdMachine

_LOADS_TO_LDS = {16: "buffer_load_lds_dwordx4", 4: "buffer_load_lds_dword"}
_WRITING_TOGETHER = 8
"""Lanes whose 16-byte writes LDS serves at once."""


def copy_to_lds(m: AmdMachine, step: Step) -> list[Value]:
    """A wave fills consecutive bytes of LDS, so each lane fetches what the swizzle puts there."""
    window, (slot,), warpgroup = step.window, step.slots, step.warpgroup
    facts, layout, lanes = window.array.facts, slot.layout, m.target.wave_size
    if facts.dtype != slot.dtype or window.contiguous != int(not layout.column_major):
        raise step.refuse(f"needs a buffer with the type and the contiguous axis of %{facts.name}")
    threads, total = warpgroup.config.team_warps * lanes, layout.lines * layout.line_bytes
    whole = gcd(facts.vector, layout.width, total // threads) if total % threads == 0 else 1
    sizes = (
        n for n, name in _LOADS_TO_LDS.items() if f"amdgpu.{name}" in m.rows and whole % n == 0
    )
    if (size := next(sizes, None)) is None:
        raise step.refuse(
            f"needs 4 bytes at a time for each of {threads} threads, but %{facts.name} gives "
            f"{facts.vector} and the slot has {total}; copy through registers"
        )
    assert isinstance(layout, SwizzledLayout)
    m.rely_on_whole_vectors(window.array, size)
    for first in range(0, total, threads * size):
        place = layout.place(warpgroup.thread * size + first)
        # An immediate offset would move the address in LDS too.
        suffix, operands, _ = buffer_operands(
            m, window, place, m.inside(window, place), immediate=False
        )
        base, offset = split(slot.address + warpgroup.warp * (lanes * size) + first)
        (m0,) = m.emit("s_add_u32_m0.lit", m.ssa(base), imm32=offset)
        m.emit(_LOADS_TO_LDS[size] + suffix, *operands, m0)
    return []


@dataclass(frozen=True)
class BlockCopy(CopyLayout):
    """Each thread takes the vectors of `lines` consecutive lines, and so can transpose them.

    Eight lanes lie along a line. The next ones take the lines below until 16 bytes of each turned
    line are full, so that the writes that LDS serves together fill whole chunks.
    """

    lines: int

    def blocks(self, thread: Index) -> Iterator[tuple[Coordinate, Index]]:
        """The line and the element at which each of a thread's blocks starts, if it exists."""
        tile = self.tile
        across, down = tile.line_bytes // self.vector, tile.lines // self.lines
        run, stack = gcd(across, _WRITING_TOGETHER), gcd(down, CHUNK // tile.unit // self.lines)
        for first in range(0, across * down, self.threads):
            number = thread + first
            along = number % run + number // (run * stack) % (across // run) * run
            below = number // run % stack + number // (across * stack) * stack
            yield (below * self.lines, along * (self.vector // tile.unit)), number < across * down

    def turns(self, thread: Index) -> Iterator[tuple[Coordinate, Index]]:
        for (line, element), exists in self.blocks(thread):
            yield from ((self.tile.oriented(line + n, element), exists) for n in range(self.lines))


def read(m: AmdMachine, step: Step) -> Sequence[Value]:
    """Where LDS cannot be read transposed, a tile with contiguous columns is read in blocks."""
    window, fragment, facts = step.window, step.op.fragment, step.window.array.facts
    is_copy = fragment.use == "copy" and fragment.dtype == facts.dtype and facts.element_bytes == 2
    if not is_copy or window.contiguous != 0 or m.unit.reads_transposed or fragment.cols % 2:
        return atoms.COMMON_ATOMS[sched.ReadOp]["direct"].emit(m, step)
    widest = min(facts.vector, TURNED_LINES * facts.element_bytes)
    plain = atoms.copy_layout(m, step, fragment.rows, fragment.cols, widest)
    share = fragment.rows * fragment.cols * facts.element_bytes // (plain.vector * plain.threads)
    lines = gcd(max(share & -share, 2), fragment.cols, CHUNK // facts.element_bytes)
    layout = BlockCopy(plain.tile, plain.vector, plain.threads, lines)
    m.rely_on_whole_vectors(window.array, layout.vector)
    vectors = [
        m.load_global(window, place, layout.vector, exists & m.inside(window, place))
        for place, exists in layout.turns(step.warpgroup.thread)
    ]
    return [Registers(fragment, units_of(*vectors), layout)]


def store(m: AmdMachine, step: Step) -> Sequence[Value]:
    (tile,), (slot,) = step.all_of(Registers), step.slots
    copy = tile.copy
    if (
        not isinstance(copy, BlockCopy)
        or slot.layout.column_major
        or tile.fragment.dtype != slot.dtype
    ):
        return atoms.store(m, step)
    atoms.check_fills_slot(step, tile.fragment)
    words, units = -(-copy.vector // 4), iter(tile.units)
    for (col, row), exists in copy.blocks(step.warpgroup.thread):
        lines = [[m.join([next(units)]) for _ in range(words)] for _ in range(copy.lines)]
        for element in range(copy.vector // 2):
            word, half = divmod(element, 2)
            pairs = zip(lines[::2], lines[1::2], strict=True)
            data = m.join(units_of(*(pack_halves(m, a[word], b[word], half) for a, b in pairs)))
            address = slot.address + slot.layout.address(row + element, col)
            m.store_shared(address, data, 2 * copy.lines, exists)
    return []
