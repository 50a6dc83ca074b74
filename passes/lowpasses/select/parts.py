"""Global accesses with run-time limits, gathers and scatters: the `_part` ops.

Limits, the array's edges and its other indices all fold into one end for each axis of the tile, so
a mask costs what it does in a plain access. An access's width follows from the op alone, never from
an index's value, since an op is costed before its indices are folded.
"""

from collections.abc import Iterator, Sequence
from math import gcd
from typing import NamedTuple

from lowdialect import sched
from lowdialect.algorithms.integers import Index, minimum, select
from lowdialect.layout import fragments
from lowdialect.layout.copies import TiledCopy
from lowdialect.layout.linear import COLUMN, ROW, Coordinate, Layout, Vector
from lowpasses.builder.integers import Int, is_static
from lowpasses.select import memory
from lowpasses.select.elements import coordinates, registers_of, rounded, widened
from lowpasses.select.machine import Machine
from lowpasses.select.values import GlobalArray, RegisterTile, Step, Value, Window, units_of

_AXES = (ROW, COLUMN)
_LOADS_IN_FLIGHT = 8
"""A copy through registers stores after so many loads, which bounds the registers that it takes."""


def _lines(step: Step) -> Sequence[Value]:
    """The operands `%rows` and `%cols`."""
    array = next(at for at, value in enumerate(step.values) if isinstance(value, GlobalArray))
    return step.values[array - 2 : array]


def unbounded_window(step: Step) -> Window:
    """What the op's types and options say. It emits nothing."""
    gathered = [axis for axis, lines in enumerate(_lines(step)) if isinstance(lines, RegisterTile)]
    return step.window._replace(vector=step.op.options.vector or 1, gathered=gathered)


def window_of(m: Machine, step: Step, shape: Vector) -> Window:
    """The part of a tile of `shape` that the op accesses."""
    window = unbounded_window(step)
    options = step.op.options
    atoms = (atom for atom in m.target.load_atoms if atom.partial_vectors)
    if options.ragged and (window.gathered or options.atom not in (atom.name for atom in atoms)):
        raise step.refuse("is ragged only with no gather, and an atom that can end inside a vector")
    _check_promise(step, window, shape)
    ends = [_end(m, window, axis, lines, shape[axis]) for axis, lines in enumerate(_lines(step))]
    origin = list(window.origin)
    signed = set(window.signed)
    for axis in _AXES:
        if axis in window.gathered:
            origin[window.axes[axis]] = 0
        if axis in window.gathered or window.in_bounds[axis]:
            signed.discard(window.axes[axis])
    for axis in set(range(len(origin))).difference(window.axes):
        index = origin[axis]
        exists = (index < m.size(window.array, axis)) & (axis not in signed or index >= 0)
        ends[ROW] = select(exists, ends[ROW], 0)
        origin[axis] = select(exists, index, 0)  # AMD's descriptors hold only 48 bits of address.
    return window._replace(
        origin=origin, in_bounds=(False, False), signed=signed, ends=(ends[ROW], ends[COLUMN])
    )


def _end(m: Machine, window: Window, axis: int, lines: Value, extent: int) -> Index:
    if isinstance(lines, RegisterTile):
        return m.size(window.array, window.axes[axis])
    assert isinstance(lines, int | Int)
    if window.in_bounds[axis] or window.axes[axis] < 0:
        return lines
    room = m.room(window, axis)
    return room if isinstance(lines, int) and lines >= extent else minimum(lines, room)


def _check_promise(step: Step, window: Window, shape: Vector) -> None:
    """Refuse a `vector` that a constant contradicts."""
    if (axis := window.contiguous) is None or axis in window.gathered:
        return
    limit = _lines(step)[axis]
    cuts = isinstance(limit, int) and 0 < limit < shape[axis] and not step.op.options.ragged
    for name, value in (("origin", window.origin[window.axes[axis]]), ("limit", cuts and limit)):
        if isinstance(value, int) and value % window.vector:
            raise step.refuse(f"has vector = {window.vector}, but its {name} is {value}")


def _gathered_indices(m: Machine, step: Step, axis: int) -> dict[int, Index]:
    """For each line that this thread holds, by its offset: the index in the array."""
    gather = _lines(step)[axis]
    assert isinstance(gather, RegisterTile)
    window = step.window
    start = window.origin[window.axes[axis]]
    held = zip(fragments.offsets(gather.layout), registers_of(m, gather), strict=True)
    # The sum is made at once, in 32 bits: an offset may be negative where the index is not.
    return {
        offset[axis]: m.as_index(m.ssa(m.as_index(m.join([unit])) + start)) for offset, unit in held
    }


def _coordinates(m: Machine, step: Step, window: Window, layout: Layout) -> list[Coordinate]:
    """Of each of this thread's elements, in the window."""
    along = [list(each) for each in zip(*coordinates(m, step, layout), strict=True)]
    for axis in window.gathered:
        gather = _lines(step)[axis]
        assert isinstance(gather, RegisterTile)
        wanted = fragments.collapsed(layout, 1 - axis)
        if not fragments.same_threads(gather.layout, wanted):
            name = ("rows", "columns")[axis]
            raise step.refuse(f"needs the offsets of its {name} in the layout<{wanted}>")
        indices = _gathered_indices(m, step, axis)
        along[axis] = [indices[offset[axis]] for offset in fragments.offsets(layout)]
    return list(zip(*along, strict=True))


def _varying(window: Window, at: Coordinate) -> Coordinate:
    """The coordinate of the first line, along an axis on which the array does not vary."""
    row, column = (at[axis] if window.axes[axis] >= 0 else 0 for axis in _AXES)
    return row, column


def read_part(m: Machine, step: Step) -> list[Value]:
    window = window_of(m, step, step.layout.shape)
    where = _coordinates(m, step, window, step.layout)
    tile = memory.read_runs(
        m, step, window, where, lambda at: m.inside(window, _varying(window, at))
    )
    repeated = [axis for axis in _AXES if window.axes[axis] < 0 and step.layout.shape[axis] > 1]
    kept = [m.inside(window, at, repeated) for at in where]
    if all(is_static(each, True) for each in kept):
        return [tile]
    # The lines along such an axis shared their loads, so those past the limit are cleared now.
    dtype = tile.fragment.dtype
    elements = (m.join([widened(m, tile.units, number, dtype)]) for number in range(len(kept)))
    cleared = (m.choose(m.truth(keep), each, 0) for keep, each in zip(kept, elements, strict=True))
    return [step.result(rounded(m, units_of(*cleared), dtype))]


def write_part(m: Machine, step: Step) -> list[Value]:
    assert isinstance(step.op, sched.WritePartOp)
    layout = step.all_of(RegisterTile)[0].layout
    window = window_of(m, step, layout.shape)
    write = memory.add_elements if step.op.writing.atomic else memory.write_runs
    write(m, step, window, _coordinates(m, step, window, layout))
    return []


class CopiedVector(NamedTuple):
    """One of a thread's accesses in a copy to shared memory."""

    source: Coordinate
    """In the window."""
    target: Coordinate
    """In the slot."""
    exists: Index
    """False for the threads that are left over."""


def copied_bytes(step: Step) -> int:
    """How many bytes each access of a `sched.copy_part` can move."""
    window = unbounded_window(step)
    tile = step.slots[0].tile
    if window.contiguous != tile.contiguous:
        return tile.element_bytes
    return gcd(window.widest, tile.width)


def copied_vectors(m: Machine, step: Step, window: Window, size: int) -> Iterator[CopiedVector]:
    """This thread's share of a slot, in accesses of `size` bytes."""
    m.rely_on_whole_vectors(window.array, size)
    if window.gathered:
        (axis,) = window.gathered
        yield from _gathered_vectors(m, step, axis, size)
        return
    copy = TiledCopy.of(step.slots[0].tile, size, step.warpgroup.threads)
    for at, exists in copy.vectors(step.warpgroup.thread):
        yield CopiedVector(at, at, exists)


def _gathered_vectors(m: Machine, step: Step, axis: int, size: int) -> Iterator[CopiedVector]:
    """The threads that hold the same line's offset take its vectors in turn."""
    (gather,) = step.all_of(RegisterTile)
    tile = step.slots[0].tile
    shape = (tile.rows, tile.cols)
    if (count := gather.layout.shape[axis]) != shape[axis]:
        raise step.refuse(f"fills a slot of {tile.rows}x{tile.cols}, but gathers {count} lines")
    warp = step.warpgroup.warp
    rank, sharers = fragments.copy_number(gather.layout, lane=m.lane, warp=warp)
    first_line = fragments.origin(gather.layout, m.lane, warp)[axis]
    length = size // tile.element_bytes
    vectors = shape[1 - axis] // length

    def oriented(line: Index, element: Index) -> Coordinate:
        return (line, element) if axis == ROW else (element, line)

    for offset, index in _gathered_indices(m, step, axis).items():
        for first in range(0, vectors, sharers):
            element = (rank + first) * length
            target = oriented(first_line + offset, element)
            yield CopiedVector(oriented(index, element), target, rank + first < vectors)


def type_obstacle(m: Machine, step: Step) -> str:
    facts = step.window.array.facts
    if facts.dtype != (dtype := step.slots[0].dtype):
        return f"needs a buffer of {facts.dtype}, like %{facts.name}, not {dtype}"
    return ""


def async_obstacle(m: Machine, step: Step) -> str:
    """What keeps a `sched.copy_part` from moving whole words, as asynchronous copies do."""
    if (size := copied_bytes(step)) < 4 and not step.op.options.ragged:
        return (
            f"moves 4 bytes or more at a time with this atom, but its `vector`, alignment and "
            f'contiguous axes allow {size}; use the atom "direct"'
        )
    return type_obstacle(m, step)


def copy_through_registers(m: Machine, step: Step) -> list[Value]:
    (slot,) = step.slots
    window = window_of(m, step, (slot.tile.rows, slot.tile.cols))
    size = copied_bytes(step)
    vectors = list(copied_vectors(m, step, window, size))
    for first in range(0, len(vectors), _LOADS_IN_FLIGHT):
        batch = vectors[first : first + _LOADS_IN_FLIGHT]
        accesses = ((each.source, each.exists & m.inside(window, each.source)) for each in batch)
        for each, data in zip(batch, m.load_all(window, accesses, size), strict=True):
            m.store_shared(slot.address + slot.tile.address(*each.target), data, size, each.exists)
    return []
