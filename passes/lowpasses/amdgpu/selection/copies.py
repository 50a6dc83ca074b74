"""Atoms that fill LDS: straight from global memory, or through registers with a transposition."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import gcd
from typing import TYPE_CHECKING

from xdsl.ir import SSAValue

from lowdialect.algorithms.integers import ceil_div
from lowdialect.layout.copies import TiledCopy
from lowdialect.layout.linear import ROW
from lowdialect.layout.shared import CHUNK
from lowpasses.amdgpu.selection.addresses import buffer_operands
from lowpasses.amdgpu.selection.floats import pack_halves
from lowpasses.amdgpu.selection.swizzles import TRANSPOSED_LINES
from lowpasses.builder.integers import split
from lowpasses.select import memory, parts
from lowpasses.select.values import RegisterTile, Step, Value, Window, units_of

if TYPE_CHECKING:
    from lowpasses.amdgpu.selection.machine import AmdMachine

_LOADS_TO_LDS = {16: "buffer_load_lds_dwordx4", 4: "buffer_load_lds_dword"}
_INTERLEAVINGS = (0x05010400, 0x07030602)
"""Selectors of `v_perm_b32` that alternate two registers' bytes: the lower two, and the upper."""


def _lds_access(m: AmdMachine, step: Step, window: Window) -> int:
    """The most bytes that each lane can load to LDS at a time, or 0."""
    tile = step.slots[0].tile
    share, rest = divmod(tile.lines * tile.line_bytes, step.warpgroup.threads)
    whole = 1 if rest else gcd(window.widest, tile.width, share)
    sizes = (size for size, name in _LOADS_TO_LDS.items() if f"amdgpu.{name}" in m.rows)
    return next((size for size in sizes if whole % size == 0), 0)


def _obstacle(m: AmdMachine, step: Step, window: Window) -> str:
    (slot,) = step.slots
    facts = window.array.facts
    if facts.dtype != slot.dtype or window.contiguous != slot.tile.contiguous:
        return f"needs a buffer with the type and the contiguous axis of %{facts.name}"
    if window.gathered:
        return "cannot gather straight to LDS; copy through registers"
    if not _lds_access(m, step, window):
        threads = step.warpgroup.threads
        return (
            f"needs 4 bytes at a time for each of {threads} threads, but %{facts.name} gives "
            f"{window.widest} and the slot has {slot.tile.lines * slot.tile.line_bytes}; "
            "copy through registers"
        )
    return ""


def obstacle_to_copy(m: AmdMachine, step: Step) -> str:
    return _obstacle(m, step, step.window)


def obstacle_to_copy_part(m: AmdMachine, step: Step) -> str:
    return _obstacle(m, step, parts.unbounded_window(step))


def copy_to_lds(m: AmdMachine, step: Step) -> list[Value]:
    return _load_to_lds(m, step, step.window)


def copy_part_to_lds(m: AmdMachine, step: Step) -> list[Value]:
    tile = step.slots[0].tile
    return _load_to_lds(m, step, parts.window_of(m, step, (tile.rows, tile.cols)))


def _load_to_lds(m: AmdMachine, step: Step, window: Window) -> list[Value]:
    """A wave fills consecutive bytes of LDS, so each lane fetches what the swizzle puts there."""
    (slot,) = step.slots
    warpgroup = step.warpgroup
    lanes = m.target.wave_size
    size = _lds_access(m, step, window)
    m.rely_on_whole_vectors(window.array, size)
    stride = warpgroup.threads * size
    for first in range(0, slot.tile.lines * slot.tile.line_bytes, stride):
        row, column = slot.tile.layout(byte=warpgroup.thread * size + first)
        at = (row, column)
        # An immediate offset would move the address in LDS too.
        suffix, operands, _ = buffer_operands(m, window, at, m.inside(window, at), immediate=False)
        base, offset = split(slot.address + warpgroup.warp * (lanes * size) + first)
        (m0,) = m.emit("s_add_u32_m0.lit", m.ssa(base), imm32=offset)
        m.emit(_LOADS_TO_LDS[size] + suffix, *operands, m0)
    return []


def read(m: AmdMachine, step: Step) -> Sequence[Value]:
    """Where LDS cannot be read transposed, each thread reads a few columns of a tile whose columns
    are contiguous, and so can transpose them."""
    fragment = step.op.fragment
    facts = step.window.array.facts
    is_copy = fragment.use == "copy" and fragment.dtype == facts.dtype and facts.element_bytes <= 2
    is_column_major = step.window.contiguous == ROW
    must_transpose = is_column_major and not m.chip.reads_transposed(facts.element_bytes)
    in_a_word = max(4 // facts.element_bytes, 1)
    if not is_copy or not must_transpose or fragment.cols % in_a_word:
        return memory.read(m, step)
    widest = min(step.window.widest, TRANSPOSED_LINES * facts.element_bytes)
    plain = memory.tiled_copy(m, step, fragment.rows, fragment.cols, widest)
    share = fragment.bytes // (plain.vector * plain.threads)
    lines = gcd(max(share & -share, in_a_word), fragment.cols, CHUNK // facts.element_bytes)
    copy = TiledCopy.of(plain.tile, plain.vector, plain.threads, lines)
    order = m.k_orders.get(step.op)
    fetched = copy._replace(layout=order.fetched(copy.layout)) if order else copy
    return [replace(memory.read_for_copy(m, step, fetched), layout=copy.layout, copy=copy)]


def read_part(m: AmdMachine, step: Step) -> Sequence[Value]:
    if (order := m.k_orders.get(step.op)) is None:
        return parts.read_part(m, step)
    (fetched,) = parts.read_part(m, replace(step, layout=order.fetched(step.layout)))
    assert isinstance(fetched, RegisterTile)
    return [step.result(fetched.units)]


def store(m: AmdMachine, step: Step) -> Sequence[Value]:
    (tile,) = step.all_of(RegisterTile)
    (slot,) = step.slots
    copy = tile.copy
    if not copy or copy.lines == 1 or slot.tile.column_major or tile.fragment.dtype != slot.dtype:
        return memory.store(m, step)
    memory.check_fills_slot(step, tile.fragment)
    words = ceil_div(copy.vector, 4)
    units = iter(tile.units)
    for (row, column), exists in copy.blocks(step.warpgroup.thread):
        lines = [[m.join([next(units)]) for _ in range(words)] for _ in range(copy.lines)]
        for element, data in enumerate(_transposed(m, lines, copy)):
            address = slot.address + slot.tile.address(row + element, column)
            m.store_shared(address, data, copy.tile.element_bytes * copy.lines, exists)
    return []


def _transposed(
    m: AmdMachine, lines: Sequence[Sequence[SSAValue]], copy: TiledCopy
) -> Iterator[SSAValue]:
    """For each element of a vector, the registers that hold it from all `lines`."""
    elements = copy.vector // copy.tile.element_bytes
    if copy.tile.element_bytes == 1:
        # Two lines of bytes, interleaved, are one line of 16-bit elements.
        selectors = _INTERLEAVINGS[: ceil_div(elements, 2)]
        lines = [
            [m.value("v_perm_b32", b, a, m.constant(selector)) for selector in selectors]
            for (a,), (b,) in zip(lines[::2], lines[1::2], strict=True)
        ]
    for element in range(elements):
        word, half = divmod(element, 2)
        pairs = zip(lines[::2], lines[1::2], strict=True)
        yield m.join(units_of(*(pack_halves(m, a[word], b[word], half) for a, b in pairs)))
