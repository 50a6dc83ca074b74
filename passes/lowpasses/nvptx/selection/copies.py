"""Atoms that copy between global and shared memory: TMA and `cp.async`."""

from __future__ import annotations

from collections.abc import Iterator
from math import gcd
from typing import TYPE_CHECKING

from xdsl.ir import SSAValue

from lowdialect.abi import Kind, Parameter
from lowdialect.algorithms.integers import Index, equal, maximum, minimum, select
from lowpasses.arrays import WIDEST_ACCESS
from lowpasses.builder.integers import Int, is_static, split
from lowpasses.select import parts
from lowpasses.select.memory import tiled_copy
from lowpasses.select.parts import CopiedVector
from lowpasses.select.values import SharedSlot, Step, Value, Window

if TYPE_CHECKING:
    from lowpasses.nvptx.selection.machine import NvptxMachine

_LONGEST_BOX = 256
_BOX_ALIGNMENT = 128
"""Bytes, of the shared address of a box with no swizzle."""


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


def _boxes(
    m: NvptxMachine, step: Step, share: Index = 0, shares: int = 1
) -> Iterator[tuple[Index, SSAValue, list[Index]]]:
    """The shared address, tensor map and coordinates of each transfer in one share of a slot."""
    _check_copy(step, WIDEST_ACCESS)
    window = step.window
    (slot,) = step.slots
    facts = step.window.array.facts
    layout = slot.tile
    inner = facts.inner
    panels = layout.line_bytes // layout.width
    lines = layout.lines
    box_width = layout.width // layout.element_bytes
    first_panel: Index = 0
    first_line: Index = 0
    if panels % shares == 0:
        panels //= shares
        first_panel = share * panels
    else:
        lines //= shares
        first_line = share * lines
    is_vector = layout.lines == 1 and layout.width == _BOX_ALIGNMENT
    if (lines % 8 and not is_vector) or (
        panels * lines * shares * layout.width
    ) != layout.lines * layout.line_bytes:
        raise step.refuse(f"cannot cut {layout.lines} lines into {shares} shares of eights")
    box_lines = max(
        (size for size in range(8, _LONGEST_BOX + 1, 8) if lines % size == 0), default=1
    )
    box = tuple(
        size or 1
        for size in window.offsets(layout.oriented(box_lines, box_width))
        if isinstance(size, int)
    )
    swizzle = layout.width if layout.width > WIDEST_ACCESS and not is_vector else 0
    config = Parameter(Kind.TENSOR_MAP, window.array.argument or 0, box=box, swizzle=swizzle)
    tensor = m.tensor_map(config, f"{facts.name}_map")
    order = sorted(range(len(box)), key=lambda axis: (axis != inner, -axis))
    for panel in range(panels):
        for line in range(0, lines, box_lines):
            at = layout.oriented(first_line + line, (first_panel + panel) * box_width)
            offsets = window.offsets(at)
            address = (
                slot.address
                + (first_panel + panel) * layout.panel_bytes
                + (first_line + line) * layout.width
            )
            yield address, tensor, [window.origin[axis] + offsets[axis] for axis in order]


def emit_tma_load(m: NvptxMachine, step: Step) -> list[Value]:
    (slot,) = step.slots
    along = step.op.options.multicast
    if slot.ring is None:
        raise step.refuse("by TMA lands on a ring; put its buffer in one")
    share: Index = 0
    shares = 1
    mask = list[Index]()
    if along:
        axis = "xy".index(along)
        cluster_x, cluster_y = m.launch.cluster
        share = m.cluster_coordinate(axis)
        shares = m.launch.cluster[axis]
        if axis == 0:
            mask = [_shifted(m, (1 << cluster_x) - 1, m.cluster_coordinate(1) * cluster_x)]
        else:
            mask = [
                _shifted(
                    m,
                    sum(1 << row * cluster_x for row in range(cluster_y)),
                    m.cluster_coordinate(0),
                )
            ]
    barrier = m.rings.full_barrier(slot.ring, slot.number)
    policy = [m.pure("nvptx.createpolicy.evict_first")] if step.op.options.streaming else []
    form = ".multicast" * bool(along) + ".hinted" * bool(policy)
    if m.program.rings[slot.ring].config.reach == "pair":
        barrier = m.rings.in_block(barrier, 0)
        form += ".pair"
    with m.when(m.elected):
        for address, tensor, origin in _boxes(m, step, share, shares):
            m.emit(
                f"tma.load.{len(origin)}d{form}", address, tensor, barrier, *origin, *mask, *policy
            )
    return []


def _shifted(m: NvptxMachine, bits: int, by: Index) -> Index:
    return bits << by if isinstance(by, int) else Int(m, m.constant(bits)) << by


def emit_tma_store(m: NvptxMachine, step: Step) -> list[Value]:
    # The engine clips a row only to a multiple of 16 bytes.
    if step.window.array.facts.vector < WIDEST_ACCESS:
        raise step.refuse("by TMA needs rows that are multiples of 16 bytes long; use sched.write")
    if any(isinstance(index, int) and index < 0 for index in step.window.origin):
        raise step.refuse("by TMA cannot start at a negative index; use sched.write")
    m.rely_on_whole_vectors(step.window.array, WIDEST_ACCESS)
    with m.when(equal(step.warpgroup.warp, 0) & m.elected):
        for address, tensor, origin in _boxes(m, step):
            m.emit(f"tma.store.{len(origin)}d", tensor, address, *origin)
        m.emit("tma.store.commit_group")
    return []


def emit_cp_async(m: NvptxMachine, step: Step) -> list[Value]:
    return _copy_ragged(m, step, step.window)


def _copy_ragged(m: NvptxMachine, step: Step, window: Window) -> list[Value]:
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
        _copy_vector(m, window, slot, CopiedVector(at, at, exists), size, valid)
    m.emit("cp.async.commit_group")
    return []


def emit_cp_async_part(m: NvptxMachine, step: Step) -> list[Value]:
    (slot,) = step.slots
    window = parts.window_of(m, step, (slot.tile.rows, slot.tile.cols))
    if step.op.options.ragged:
        return _copy_ragged(m, step, window)
    size = parts.copied_bytes(step)
    for vector in parts.copied_vectors(m, step, window, size):
        valid = select(m.inside(window, vector.source), size, 0)
        _copy_vector(m, window, slot, vector, size, valid)
    m.emit("cp.async.commit_group")
    return []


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
