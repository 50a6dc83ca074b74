"""Atoms that copy between global and shared memory: TMA and `cp.async`."""

from __future__ import annotations

from collections.abc import Iterator
from math import gcd
from typing import TYPE_CHECKING

from lowdialect import sched
from lowdialect.algorithms.integers import (
    Index,
    equal,
    maximum,
    minimum,
    select,
)
from lowdialect.layout.linear import COLUMN, ROW
from lowpasses.arrays import WIDEST_ACCESS
from lowpasses.builder.integers import Int, is_static, split
from lowpasses.nvptx.selection.boxes import transfers, wanted_lines
from lowpasses.select import parts
from lowpasses.select.memory import tiled_copy
from lowpasses.select.parts import CopiedVector
from lowpasses.select.pieces import pieces_of
from lowpasses.select.values import SharedSlot, Step, Value, Window

if TYPE_CHECKING:
    from lowpasses.nvptx.selection.machine import NvptxMachine


_Accesses = Iterator[tuple[CopiedVector, int, Index]]
"""Each with its bytes, and how many of them it reads."""


def _check_copy(step: Step, alignment: int) -> None:
    window = step.window
    (slot,) = step.slots
    facts = step.window.array.facts
    if facts.dtype != slot.dtype or window.contiguous != slot.tile.contiguous:
        raise step.refuse(f"needs a buffer with the type and the contiguous axis of %{facts.name}")
    if (promised := window.vector * facts.element_bytes) % alignment:
        raise step.refuse(
            f"needs an origin on a multiple of {alignment} bytes, but its `vector` promises "
            f"{promised}; copy through registers"
        )
    if facts.align % alignment or slot.tile.width % alignment:
        raise step.refuse(
            f"needs rows on multiples of {alignment} bytes, but %{facts.name} is aligned to "
            f"{facts.align} and the buffer's rows to {slot.tile.width}; copy through registers"
        )


def emit_tma_load(m: NvptxMachine, step: Step) -> list[Value]:
    (slot,) = step.slots
    along = step.op.options.multicast
    if slot.ring is None:
        raise step.refuse("by TMA lands on a ring; put its buffer in one")
    _check_copy(step, WIDEST_ACCESS)
    mask = [_multicast_mask(m, along)] if along else []
    barrier = m.rings.full_barrier(slot.ring, slot.number)
    policy = [m.pure("nvptx.createpolicy.evict_first")] if step.op.options.streaming else []
    form = ".multicast" * bool(along) + ".hinted" * bool(policy)
    lines = wanted_lines(step)
    if m.program.rings[slot.ring].config.reach == "pair":
        if lines is not None:
            raise step.refuse('cannot land on a ring with reach = "pair"; use sched.copy')
        barrier = m.rings.in_block(barrier, 0)
        form += ".pair"
    for address, tensor, origin in transfers(m, step, m.elected, *_share(m, along)):
        m.emit(f"tma.load.{len(origin)}d{form}", address, tensor, barrier, *origin, *mask, *policy)
    if lines is not None:  # The ring expects the whole slot.
        missing = (slot.tile.lines - lines) * slot.tile.line_bytes
        with m.when(m.elected):
            m.emit("mbarrier.complete_tx", barrier, missing)
    if isinstance(lines, int) and lines < slot.tile.lines and slot.trimmed is None:
        _mark_padding(m, slot, lines)
    return []


def _mark_padding(m: NvptxMachine, slot: SharedSlot, lines: int) -> None:
    """A wgmma reads 64 rows of its lhs, however few are wanted. The simulator must allow that."""
    tile = slot.tile
    for panel in range(tile.line_bytes // tile.width):
        base, offset = split(slot.address + panel * tile.panel_bytes + lines * tile.width)
        m.emit("padding.shared", base, bytes=(tile.lines - lines) * tile.width, offset=offset)


def _share(m: NvptxMachine, along: str) -> tuple[Index, int]:
    """Which share of a slot this block loads, and of how many, in a multicast along x or y."""
    if not along:
        return 0, 1
    axis = "xy".index(along)
    return m.cluster_coordinate(axis), m.launch.cluster[axis]


def _multicast_mask(m: NvptxMachine, along: str) -> Index:
    """A bit for each block of the cluster's row or column."""
    cluster_x, cluster_y = m.launch.cluster
    if along == "x":
        return _shifted(m, (1 << cluster_x) - 1, m.cluster_coordinate(1) * cluster_x)
    column = sum(1 << row * cluster_x for row in range(cluster_y))
    return _shifted(m, column, m.cluster_coordinate(0))


def _shifted(m: NvptxMachine, bits: int, by: Index) -> Index:
    return bits << by if isinstance(by, int) else Int(m, m.constant(bits)) << by


def emit_tma_store(m: NvptxMachine, step: Step) -> list[Value]:
    # The engine clips a row only to a multiple of 16 bytes.
    if step.window.array.facts.vector < WIDEST_ACCESS:
        raise step.refuse("by TMA needs rows that are multiples of 16 bytes long; use sched.write")
    if any(isinstance(index, int) and index < 0 for index in step.window.origin):
        raise step.refuse("by TMA cannot start at a negative index; use sched.write")
    m.rely_on_whole_vectors(step.window.array, WIDEST_ACCESS)
    _check_copy(step, WIDEST_ACCESS)
    with m.when(equal(step.warpgroup.warp, 0) & m.elected):
        for address, tensor, origin in transfers(m, step, True):
            m.emit(f"tma.store.{len(origin)}d", tensor, address, *origin)
        m.emit("tma.store.commit_group")
    return []


def emit_cp_async(m: NvptxMachine, step: Step) -> list[Value]:
    """For a `sched.copy` or a `sched.copy_part`."""
    (slot,) = step.slots
    is_part = isinstance(step.op, sched.CopyPartOp)
    accesses = _whole_vectors if is_part and not step.op.options.ragged else _ragged_vectors
    for first_line, piece in pieces_of(step):
        tile = piece.slots[0].tile
        window = parts.window_of(m, piece, (tile.rows, tile.cols)) if is_part else piece.window
        rows, cols = tile.oriented(first_line, 0)
        for vector, size, valid in accesses(m, piece, window):
            target = vector.target[ROW] + rows, vector.target[COLUMN] + cols
            _copy_vector(m, window, slot, vector._replace(target=target), size, valid)
    m.emit("cp.async.commit_group")
    return []


def _ragged_vectors(m: NvptxMachine, step: Step, window: Window) -> _Accesses:
    """The window may end inside a vector, whose rest `cp.async` fills with zeros."""
    _check_copy(step, 4)
    (slot,) = step.slots
    facts = window.array.facts
    widest = gcd(facts.align, window.vector * facts.element_bytes)
    copy = tiled_copy(m, step, slot.tile.rows, slot.tile.cols, widest)
    along = slot.tile.contiguous
    size = copy.vector
    for at, exists in copy.vectors(step.warpgroup.thread):
        valid: Index = size
        if not window.in_bounds[along]:
            left = m.room(window, along) - at[along]
            valid = maximum(minimum(left, size // facts.element_bytes), 0) * facts.element_bytes
            valid = select(m.past_start(window, at, along), valid, 0)
        valid = select(m.inside(window, at, [1 - along]), valid, 0)
        yield CopiedVector(at, at, exists), size, valid


def _whole_vectors(m: NvptxMachine, step: Step, window: Window) -> _Accesses:
    size = parts.copied_bytes(step)
    for vector in parts.copied_vectors(m, step, window, size):
        yield vector, size, select(m.inside(window, vector.source), size, 0)


def _copy_vector(
    m: NvptxMachine, window: Window, slot: SharedSlot, vector: CopiedVector, size: int, valid: Index
) -> None:
    """One `cp.async` of `size` bytes, which reads the first `valid` and fills in zeros."""
    to, offset = split(slot.address + slot.tile.address(*vector.target))
    source, source_offset = m.global_address(window, vector.source)
    fill = [] if is_static(valid, size) else [valid]
    with m.when(vector.exists):
        name = f"cp.async.b{8 * size}{'.fill' * bool(fill)}"
        m.emit(name, to, source, *fill, offset=offset, source_offset=source_offset)
