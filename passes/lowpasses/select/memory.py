"""Plain loads and stores of a fragment in any layout, to global and to shared memory.

A lane moves its elements in *runs*: registers that are neighbours in memory, up to 16 bytes.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from math import gcd

from xdsl.ir import SSAValue

from lowdialect.algorithms.integers import Index, ceil_div
from lowdialect.dtypes import size_of
from lowdialect.layout.copies import TiledCopy
from lowdialect.layout.fragments import contiguous_registers, is_first_copy, offsets
from lowdialect.layout.linear import ROW, Coordinate, Layout, Vector
from lowdialect.sched.attributes import Fragment
from lowpasses.arrays import WIDEST_ACCESS
from lowpasses.select.elements import check_converts, coordinates, packed, registers_of, unpacked
from lowpasses.select.machine import Machine
from lowpasses.select.values import (
    GlobalArray,
    RegisterTile,
    SharedSlot,
    Step,
    Value,
    Window,
    units_of,
)


def _global_run(m: Machine, window: Window, layout: Layout) -> int:
    facts = window.array.facts
    widest = window.widest // facts.element_bytes
    length = gcd(contiguous_registers(layout, window.contiguous), widest)
    has_no_promise = not window.vector and facts.inner is not None
    if has_no_promise and isinstance(start := window.origin[facts.inner or 0], int):
        length = gcd(length, start)
    m.rely_on_whole_vectors(window.array, length * facts.element_bytes)
    return length


def _shared_run(slot: SharedSlot, layout: Layout) -> int:
    widest = min(slot.tile.width, WIDEST_ACCESS) // slot.tile.element_bytes
    return gcd(contiguous_registers(layout, slot.tile.contiguous), widest)


def _check_is_whole(step: Step, fragment: Fragment) -> None:
    if fragment.use in ("shares", "copy"):
        raise step.refuse(f"takes no `{fragment.use}` fragment")


def read_runs(
    m: Machine,
    step: Step,
    window: Window,
    where: Sequence[Coordinate],
    is_read: Callable[[Coordinate], Index],
) -> RegisterTile:
    """The op's result. `where` has each register's coordinate in the window."""
    facts = window.array.facts
    _check_is_whole(step, step.op.fragment)
    check_converts(step, step.op.fragment.dtype, facts.dtype)
    length = _global_run(m, window, step.layout)
    # Along an axis on which the array does not vary, all runs want the same elements.
    keys = [
        tuple(at * (axis >= 0) for at, axis in zip(offset, window.axes, strict=True))
        for offset in offsets(step.layout)[::length]
    ]
    distinct: dict[Vector, Coordinate] = {}
    for key, at in zip(keys, where[::length], strict=True):
        distinct.setdefault(key, at)
    accesses = ((at, is_read(at)) for at in distinct.values())
    data = m.load_all(window, accesses, length * facts.element_bytes)
    loaded = dict(zip(distinct, data, strict=True))
    runs = [loaded[key] for key in keys]
    return step.result(unpacked(m, runs, length, facts.dtype, step.op.fragment.dtype))


def read(m: Machine, step: Step) -> list[Value]:
    window = step.window
    if (fragment := step.op.fragment).use == "copy":
        copy = tiled_copy(m, step, fragment.rows, fragment.cols, window.widest)
        return [read_for_copy(m, step, copy)]
    where = coordinates(m, step, step.layout)
    return [read_runs(m, step, window, where, partial(m.inside, window))]


def read_operand(m: Machine, step: Step) -> list[Value]:
    (array,) = step.all_of(GlobalArray)
    rows, *origin = step.indices
    if step.op.fragment.dtype != array.facts.dtype:
        raise step.refuse(f"keeps the array's type, {array.facts.dtype}")
    axes = step.op.options.tile_axes(len(origin))
    window = Window(array, origin, axes, (True, True), step.signed, step.op.options.vector)

    def is_read(at: Coordinate) -> Index:
        return (at[ROW] < rows) & m.past_start(window, at, ROW)

    return [read_runs(m, step, window, coordinates(m, step, step.layout), is_read)]


def _stored_runs(
    m: Machine, step: Step, where: Sequence[Coordinate], length: int, dtype: str
) -> Iterator[tuple[Coordinate, SSAValue, Index]]:
    """Where each run goes, its data, and whether this thread is the one that stores it."""
    tile = step.all_of(RegisterTile)[0]
    _check_is_whole(step, tile.fragment)
    check_converts(step, tile.fragment.dtype, dtype)
    units = registers_of(m, tile)
    is_first = is_first_copy(tile.layout, lane=m.lane, warp=step.warpgroup.warp)
    for number, at in enumerate(where[::length]):
        run = range(number * length, (number + 1) * length)
        yield at, packed(m, units, tile.fragment.dtype, run, dtype), is_first


def write_runs(m: Machine, step: Step, window: Window, where: Sequence[Coordinate]) -> None:
    """Store the op's first fragment. `where` has each register's coordinate in the window."""
    facts = window.array.facts
    length = _global_run(m, window, step.all_of(RegisterTile)[0].layout)
    for at, data, is_first in _stored_runs(m, step, where, length, facts.dtype):
        mask = is_first & m.inside(window, at)
        m.store_global(window, at, data, length * facts.element_bytes, mask)


def add_elements(m: Machine, step: Step, window: Window, where: Sequence[Coordinate]) -> None:
    """`write_runs`, with an atomic add for each element."""
    for at, data, is_first in _stored_runs(m, step, where, 1, window.array.facts.dtype):
        m.add_global(window, at, data, is_first & m.inside(window, at))


def write(m: Machine, step: Step) -> list[Value]:
    (tile,) = step.all_of(RegisterTile)
    write_runs(m, step, step.window, coordinates(m, step, tile.layout))
    return []


def load(m: Machine, step: Step) -> list[Value]:
    top, left = step.indices
    (slot,) = step.slots
    fragment = step.op.fragment
    _check_is_whole(step, fragment)
    check_converts(step, fragment.dtype, slot.dtype)
    length = _shared_run(slot, step.layout)
    if isinstance(start := step.indices[slot.tile.contiguous], int):
        length = gcd(length, start)
    elif size_of(fragment.dtype) == 4:
        length = 1  # Only a narrow operand is promised to start at a whole run.
    addresses = [
        slot.address + slot.tile.address(top + row, left + column)
        for row, column in coordinates(m, step, step.layout)[::length]
    ]
    if length == 1 and slot.dtype == fragment.dtype in ("f16", "bf16"):
        return [step.result(units_of(*map(m.load_shared_pair, addresses[::2], addresses[1::2])))]
    data = [m.load_shared(address, size_of(slot.dtype) * length) for address in addresses]
    return [step.result(unpacked(m, data, length, slot.dtype, fragment.dtype))]


def check_fills_slot(step: Step, fragment: Fragment) -> None:
    slot = step.slots[0].tile
    if (fragment.rows, fragment.cols) != (slot.rows, slot.cols):
        raise step.refuse(f"fills a whole slot, which is {slot.rows}x{slot.cols}, not {fragment}")


def store(m: Machine, step: Step) -> list[Value]:
    (tile,) = step.all_of(RegisterTile)
    (slot,) = step.slots
    check_fills_slot(step, tile.fragment)
    if tile.copy is not None:
        return _store_copy(m, step, tile, tile.copy)
    length = _shared_run(slot, tile.layout)
    where = coordinates(m, step, tile.layout)
    for at, data, is_first in _stored_runs(m, step, where, length, slot.dtype):
        address = slot.address + slot.tile.address(*at)
        m.store_shared(address, data, size_of(slot.dtype) * length, is_first)
    return []


def tiled_copy(m: Machine, step: Step, rows: int, cols: int, widest: int) -> TiledCopy:
    """Vectors along the array's contiguous axis, of at most `widest` bytes."""
    window = step.window
    facts = window.array.facts
    shared = m.shared_tile(rows, cols, facts.element_bytes, window.contiguous == ROW)
    vector = facts.element_bytes if window.contiguous is None else gcd(widest, shared.line_bytes)
    return TiledCopy.of(shared, vector, step.warpgroup.threads)


def read_for_copy(m: Machine, step: Step, copy: TiledCopy) -> RegisterTile:
    window = step.window
    if step.op.fragment.dtype != (dtype := window.array.facts.dtype):
        raise step.refuse(f"of a `copy` fragment keeps the array's type, {dtype}")
    m.rely_on_whole_vectors(window.array, copy.vector)
    vectors = [
        m.load_global(window, at, copy.vector, exists & m.inside(window, at))
        for at, exists in copy.vectors(step.warpgroup.thread)
    ]
    return RegisterTile(step.op.fragment, copy.layout, units_of(*vectors), copy)


def _store_copy(m: Machine, step: Step, tile: RegisterTile, copy: TiledCopy) -> list[Value]:
    (slot,) = step.slots
    is_transposed = copy.tile.column_major != slot.tile.column_major
    if tile.fragment.dtype != slot.dtype or (is_transposed and copy.vector > size_of(slot.dtype)):
        raise step.refuse("needs a buffer with the type and the contiguous axis of the array read")
    words = ceil_div(copy.vector, 4)
    for number, (at, exists) in enumerate(copy.vectors(step.warpgroup.thread)):
        data = m.join(tile.units[number * words : (number + 1) * words])
        m.store_shared(slot.address + slot.tile.address(*at), data, copy.vector, exists)
    return []


def write_registers(m: Machine, step: Step) -> list[Value]:
    (tile,) = step.all_of(RegisterTile)
    (array,) = step.all_of(GlobalArray)
    first_warp, first_lane, first_row, first_slot = step.indices
    fragment = tile.fragment
    facts = array.facts
    if fragment.use != "lhs" or fragment.dtype not in ("f16", "bf16"):
        raise step.refuse(f"needs an `lhs` of f16 or bf16, not `{fragment.use}` {fragment}")
    slots = m.block_of(fragment).size("register")
    shape = (m.target.wave_size, tile.layout.size("register") // slots, slots)
    if (facts.dtype, facts.shape[1:], facts.inner) != (fragment.dtype, shape, 3) or facts.align < 4:
        wanted = "x".join(map(str, ("?", *shape, fragment.dtype)))
        raise step.refuse(f"needs a memref<{wanted}> with aligned, contiguous slots")
    for number, unit in enumerate(tile.units):
        row, slot = divmod(2 * number, slots)
        origin = (first_warp + step.warpgroup.warp, first_lane, first_row + row, first_slot)
        window = Window(array, origin, (1, 3), (True, True))
        m.store_global(window, (m.lane, slot), m.join([unit]), 4, True)
    return []
