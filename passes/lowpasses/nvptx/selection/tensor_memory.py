"""Blackwell's tensor memory: its allocation, its addresses, and its loads and stores."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from lowdialect.algorithms.integers import Index, equal
from lowdialect.diagnostics import OpError
from lowdialect.dtypes import size_of
from lowdialect.layout.fragments import offsets
from lowdialect.sched.attributes import TENSOR_ROWS, Fragment
from lowdialect.targets.nvptx.tensor_layouts import (
    ALLOCATIONS,
    LANE_SHIFT,
    SHAPES,
    register_cells,
)
from lowpasses.builder.integers import split
from lowpasses.select.elements import registers_of
from lowpasses.select.memory import check_fills_slot
from lowpasses.select.values import RegisterTile, SharedSlot, Step, Unit, Value, units_of

if TYPE_CHECKING:
    from lowpasses.nvptx.selection.machine import NvptxMachine

_WARP_LANES = 32
_MOVED_LANES = 16
"""One `tcgen05.ld` or `tcgen05.st` moves half of a warp's lanes of tensor memory."""
_MOVED_COLUMNS = 8
"""The elements along a row that `.x1` moves."""
_MOST_REPEATS = 16
_SHAPE_BY_BYTES = {4: "16x256b", 2: "16x128b"}
"""The shape whose registers lie as those of an `acc` and of a 16-bit `lhs` do."""


class TensorAllocation:
    """One allocation holds all buffers. The block's first warp makes it and frees it."""

    def __init__(self, machine: NvptxMachine) -> None:
        self.m = machine
        rings = machine.program.rings.values()
        self.blocks = 1 + any(ring.config.reach == "pair" for ring in rings)
        self.suffix = ".pair" * (self.blocks > 1)
        self._first_columns: dict[str, int] = {}
        self._columns = 0
        self._base: Index = 0

    def allocate(self) -> None:
        m = self.m
        program = m.program
        used = 0
        for name in program.tensor_buffers:
            buffer = program.buffers[name]
            if buffer.tile.rows % TENSOR_ROWS or buffer.storage.scope != "block":
                rule = f"a multiple of {TENSOR_ROWS} rows, and no scope"
                raise OpError(buffer, f"a buffer in tensor memory has {rule}")
            self._first_columns[name] = used
            used += buffer.tile.tensor_columns * program.slots(name)
        if not used:
            return
        self._columns = next((size for size in ALLOCATIONS if size >= used), ALLOCATIONS[-1])
        word = m.reserve("tensor_address", 4, 4)
        with m.when(equal(m.wave, 0)):
            m.emit(f"tcgen05.alloc{self.suffix}", word, columns=self._columns)
            m.emit(f"tcgen05.relinquish_alloc_permit{self.suffix}")
        self._meet()
        self._base = m.from_first_lane(m.load_shared(word, 4))
        m.ssa(self._base).name_hint = "tensor_memory"

    def free(self) -> None:
        m = self.m
        if self._columns:
            self._meet()
            with m.when(equal(m.wave, 0)):
                m.emit(f"tcgen05.dealloc{self.suffix}", self._base, columns=self._columns)

    def _meet(self) -> None:
        """All warps of the block, or of the pair."""
        across_pair = ("barrier.cluster.arrive", "barrier.cluster.wait")
        barrier = across_pair if self.blocks > 1 else ("bar.sync",)
        for name in ("tcgen05.fence.before_thread_sync", *barrier):
            self.m.emit(name)
        self.m.emit("tcgen05.fence.after_thread_sync")

    def address(self, buffer: str, slot: Index) -> Index:
        width = self.m.program.buffers[buffer].tile.tensor_columns
        return self._base + slot * width + self._first_columns[buffer]


def column_of(slot: SharedSlot, row: int, column: int) -> int:
    """Of an element, counted from the slot's first. Blocks of 128 rows lie side by side."""
    return size_of(slot.dtype, row // TENSOR_ROWS * slot.tile.cols + column) // 4


def _moves(
    step: Step, fragment: Fragment
) -> Iterator[tuple[str, Index, int, list[tuple[int, int]]]]:
    """For each instruction: its form, its address, and the first element of each register."""
    (slot,) = step.slots
    role = step.warpgroup.config
    size = size_of(slot.dtype)
    if role.warps != (4, 1) or role.first_warp % 4:
        raise step.refuse("in tensor memory needs warps = [4, 1], from a multiple of 4 on")
    is_usual = (fragment.use, size) in (("acc", 4), ("lhs", 2)) and fragment.layout is None
    if not is_usual or fragment.dtype != slot.dtype:
        wanted = "an `acc` or a 16-bit `lhs`, of its buffer's type and with no layout stated"
        raise step.refuse(f"in tensor memory moves {wanted}, not `{fragment.use}` {fragment}")
    top, left = step.indices or (0, 0)
    if not (isinstance(top, int) and isinstance(left, int)) or top % TENSOR_ROWS or left % 2:
        origin = f"a multiple of {TENSOR_ROWS} and an even column"
        raise step.refuse(f"in tensor memory starts at constants: {origin}")
    shape = _SHAPE_BY_BYTES[size]
    own_lanes = slot.address + step.warpgroup.warp * (_WARP_LANES << LANE_SHIFT)
    for block in range(0, fragment.rows, TENSOR_ROWS):
        column = 0
        while column < fragment.cols:
            left_over = (fragment.cols - column) // _MOVED_COLUMNS
            repeats = min(1 << left_over.bit_length() - 1, _MOST_REPEATS)
            lanes, words = (each[:, 0] for each in register_cells(shape, SHAPES[shape] * repeats))
            for half in range(0, _WARP_LANES, _MOVED_LANES):
                at = (half << LANE_SHIFT) + column_of(slot, top + block, left + column)
                elements = zip(lanes + block + half, words * 4 // size + column, strict=True)
                yield f"{shape}.x{repeats}", *split(own_lanes + at), list(elements)
            column += repeats * _MOVED_COLUMNS


def emit_load(m: NvptxMachine, step: Step) -> list[Value]:
    fragment = step.op.fragment
    units: dict[tuple[int, ...], Unit] = {}
    for form, base, offset, elements in _moves(step, fragment):
        loaded = m.emit(f"tcgen05.ld.{form}", base, offset=offset)
        units |= zip(elements, units_of(*loaded), strict=True)
    m.emit("tcgen05.wait.ld")
    return [
        step.result([units[at] for at in offsets(step.layout)[:: 4 // size_of(fragment.dtype)]])
    ]


def emit_store(m: NvptxMachine, step: Step) -> list[Value]:
    (tile,) = step.all_of(RegisterTile)
    if not step.indices:
        check_fills_slot(step, tile.fragment)
    moves = list(_moves(step, tile.fragment))
    firsts = offsets(tile.layout)[:: 4 // size_of(tile.fragment.dtype)]
    units = dict(zip(firsts, registers_of(m, tile), strict=True))
    for form, base, offset, elements in moves:
        m.emit(f"tcgen05.st.{form}", base, m.join([units[at] for at in elements]), offset=offset)
    m.emit("tcgen05.wait.st")
    return []
