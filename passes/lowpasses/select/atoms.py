"""Atoms that every target has, written over the machine's primitives."""

from collections.abc import Iterator, Sequence
from math import gcd
from typing import NamedTuple

from xdsl.ir import SSAValue

from lowdialect import sched
from lowdialect.algorithms.integers import Index
from lowdialect.algorithms.layouts import Coordinate, CopyLayout
from lowdialect.algorithms.op_desc import OpRole, ResourceKind
from lowdialect.dtypes import size_of
from lowdialect.sched.attributes import Fragment
from lowpasses.arrays import WIDEST_ACCESS, ArrayFacts
from lowpasses.select.elementwise import apply_region, check_region
from lowpasses.select.machine import Lowering, Lowerings, Machine
from lowpasses.select.values import Array, Registers, Step, Unit, Value, Warpgroup, Window, units_of


class Run(NamedTuple):
    """Registers of an accumulator whose elements are neighbours in memory."""

    first: int
    length: int
    place: Coordinate


def places_of(m: Machine, step: Step, fragment: Fragment) -> list[tuple[int, int]]:
    warps, block = step.warpgroup.config.warps, m.accumulator.block
    down, across = warps[0] * block[0], warps[1] * block[1]
    if fragment.use in ("row", "shares"):
        if fragment.cols != 1:
            raise step.refuse(f"needs a `{fragment.use}` fragment of one column, not {fragment}")
        wide = places_of(m, step, Fragment(fragment.rows, across, fragment.dtype, "acc"))
        return list(dict.fromkeys((row, 0) for row, _ in wide))
    if (
        fragment.use != "acc"
        or fragment.dtype != "f32"
        or fragment.rows % down
        or fragment.cols % across
    ):
        raise step.refuse(f"needs an f32 `acc` fragment in multiples of {down}x{across} here")
    return m.accumulator.places(fragment.rows, fragment.cols, warps)


def warp_origin(m: Machine, warpgroup: Warpgroup) -> Coordinate:
    (row, col), (down, across) = warpgroup.warp_place, m.accumulator.block
    return row * down, col * across


def registers_of(m: Machine, step: Step, tile: Registers) -> Sequence[Unit]:
    """An accumulator's registers, made now if it is only known to be zero."""
    count = len(places_of(m, step, tile.fragment))
    return tile.units or units_of(m.zeros(1)) * count


def _runs(m: Machine, step: Step, fragment: Fragment, axis: int | None, most: int) -> Iterator[Run]:
    if fragment.use in ("row", "shares"):
        raise step.refuse(f"takes no `{fragment.use}` fragment; broadcast it to an `acc` first")
    places, (top, left) = places_of(m, step, fragment), warp_origin(m, step.warpgroup)
    row, col = m.accumulator.origin(m.lane)
    length = 1
    while axis is not None and 2 * length <= most and _are_neighbours(places, axis, 2 * length):
        length *= 2
    for first in range(0, len(places), length):
        yield Run(first, length, (top + row + places[first][0], left + col + places[first][1]))


def _are_neighbours(places: Sequence[tuple[int, int]], axis: int, length: int) -> bool:
    wanted = [(step * (1 - axis), step * axis) for step in range(length)]
    return list(places[:length]) == wanted


def _global_runs(m: Machine, step: Step, fragment: Fragment) -> list[Run]:
    window, facts = step.window, step.window.array.facts
    runs = list(_runs(m, step, fragment, window.contiguous, facts.vector // facts.element_bytes))
    m.rely_on_whole_vectors(window.array, runs[0].length * facts.element_bytes)
    return runs


def rounded(m: Machine, units: Sequence[Unit], dtype: str) -> SSAValue:
    """f32 registers as packed elements of `dtype`."""
    if dtype == "f32":
        return m.join(units)
    values = [m.join([unit]) for unit in units]
    pairs = zip(values[::2], values[1::2] or values, strict=True)
    return m.join(units_of(*(m.narrow(low, high, dtype) for low, high in pairs)))


def _widened(m: Machine, data: SSAValue, count: int, dtype: str) -> Sequence[Unit]:
    units = units_of(data)
    if dtype == "f32":
        return units
    words = [m.join([unit]) for unit in units]
    return units_of(*(m.widen(words[each // 2], each % 2, dtype) for each in range(count)))


def _check_float(step: Step, dtype: str) -> None:
    if dtype not in ("f32", "f16", "bf16"):
        raise step.refuse(f"converts between f32 and f32, f16 or bf16, not {dtype}")


def _read(m: Machine, step: Step) -> list[Value]:
    window, fragment, facts = step.window, step.op.fragment, step.window.array.facts
    if fragment.use == "copy":
        return [_read_for_copy(m, step)]
    _check_float(step, facts.dtype)
    runs, loaded = _global_runs(m, step, fragment), {}
    # Along an axis on which the array does not vary, all runs want the same elements.
    varies = [axis >= 0 for axis in window.axes]
    places = places_of(m, step, fragment)
    keys = [(places[run.first][0] * varies[0], places[run.first][1] * varies[1]) for run in runs]
    for key, run in zip(keys, runs, strict=True):
        if key not in loaded:
            mask = m.inside(window, run.place)
            loaded[key] = m.load_global(window, run.place, run.length * facts.element_bytes, mask)
    accumulators = {
        key: _widened(m, data, runs[0].length, facts.dtype) for key, data in loaded.items()
    }
    return [Registers(fragment, tuple(unit for key in keys for unit in accumulators[key]))]


def copy_layout(m: Machine, step: Step, rows: int, cols: int, widest: int) -> CopyLayout:
    """Vectors of at most `widest` bytes along the array's contiguous axis."""
    window, unit = step.window, step.window.array.facts.element_bytes
    tile = m.shared_layout(rows, cols, unit, window.contiguous == 0)
    threads = step.warpgroup.config.team_warps * m.target.wave_size
    vector = gcd(widest, tile.line_bytes) if window.contiguous is not None else unit
    return CopyLayout(tile, vector, threads)


def _read_for_copy(m: Machine, step: Step) -> Registers:
    window, fragment, facts = step.window, step.op.fragment, step.window.array.facts
    if fragment.dtype != facts.dtype:
        raise step.refuse(f"of a `copy` fragment keeps the array's type, {facts.dtype}")
    layout = copy_layout(m, step, fragment.rows, fragment.cols, facts.vector)
    m.rely_on_whole_vectors(window.array, layout.vector)
    vectors = [
        m.load_global(window, place, layout.vector, exists & m.inside(window, place))
        for place, exists in layout.turns(step.warpgroup.thread)
    ]
    return Registers(fragment, units_of(*vectors), layout)


def write(m: Machine, step: Step) -> list[Value]:
    (tile,), window, facts = step.all_of(Registers), step.window, step.window.array.facts
    _check_float(step, facts.dtype)
    units = registers_of(m, step, tile)
    for first, count, place in _global_runs(m, step, tile.fragment):
        data = rounded(m, units[first : first + count], facts.dtype)
        m.store_global(window, place, data, count * facts.element_bytes, m.inside(window, place))
    return []


def check_fills_slot(step: Step, fragment: Fragment) -> None:
    layout = step.slots[0].layout
    if (fragment.rows, fragment.cols) != (layout.rows, layout.cols):
        raise step.refuse(
            f"fills a whole slot, which is {layout.rows}x{layout.cols}, not {fragment}"
        )


def check_product(m: Machine, step: Step, acc: Fragment, lhs: Fragment, rhs: Fragment) -> None:
    places_of(m, step, acc)
    if (lhs.use, rhs.use, lhs.rows, rhs.rows, lhs.cols) != (
        "lhs",
        "rhs",
        acc.rows,
        acc.cols,
        rhs.cols,
    ):
        raise step.refuse(
            f"into {acc} needs an `lhs` of {acc.rows}xK and an `rhs` of {acc.cols}xK, "
            f"not `{lhs.use}` {lhs} and `{rhs.use}` {rhs}"
        )


def store(m: Machine, step: Step) -> list[Value]:
    (tile,), (slot,) = step.all_of(Registers), step.slots
    check_fills_slot(step, tile.fragment)
    if tile.copy is None:
        _check_float(step, slot.dtype)
        units, unit = registers_of(m, step, tile), size_of(slot.dtype)
        axis = int(not slot.layout.column_major)
        for first, count, place in _runs(m, step, tile.fragment, axis, WIDEST_ACCESS // unit):
            data = rounded(m, units[first : first + count], slot.dtype)
            m.store_shared(slot.address + slot.layout.address(*place), data, count * unit, True)
        return []
    size, turned = tile.copy.vector, tile.copy.tile.column_major != slot.layout.column_major
    if tile.fragment.dtype != slot.dtype or (turned and size > slot.layout.unit):
        raise step.refuse("needs a buffer with the type and the contiguous axis of the array read")
    count = -(-size // 4)
    for turn, (place, exists) in enumerate(tile.copy.turns(step.warpgroup.thread)):
        data = m.join(tile.units[turn * count : (turn + 1) * count])
        m.store_shared(slot.address + slot.layout.address(*place), data, size, exists)
    return []


def _zero(m: Machine, step: Step) -> list[Value]:
    places_of(m, step, step.op.fragment)
    return [Registers(step.op.fragment, ())]


def _slice(m: Machine, step: Step) -> list[Value]:
    (whole,), (top, left), part = step.all_of(Registers), step.indices, step.op.fragment
    if not (isinstance(top, int) and isinstance(left, int)):
        raise step.refuse("needs a constant row and column")
    numbers = {place: number for number, place in enumerate(places_of(m, step, whole.fragment))}
    wanted = [(top + row, left + col) for row, col in places_of(m, step, part)]
    if not all(place in numbers for place in wanted):
        raise step.refuse(f"at ({top}, {left}) takes no whole blocks of {whole.fragment}")
    return [Registers(part, whole.units and tuple(whole.units[numbers[p]] for p in wanted))]


def _map(m: Machine, step: Step) -> list[Value]:
    check_region(step.op.regions[0].block)
    elements = zip(*(registers_of(m, step, tile) for tile in step.all_of(Registers)), strict=True)
    results = [apply_region(m, step.op.regions[0].block, units) for units in elements]
    return [Registers(step.op.fragment, units_of(*map(m.vector, results)))]


def _partials(
    m: Machine, step: Step, fragment: Fragment
) -> Iterator[tuple[Window, Coordinate, int]]:
    """Where each four registers go. A wave's accesses are contiguous, since only it reads them."""
    (slot, top, left), (rows, cols) = step.indices, m.launch.partial_tile
    if not m.launch.partials:
        raise step.refuse("needs workspace; give the kernel `partials` and a `partial_tile`")
    layout, lanes = m.accumulator, m.target.wave_size
    facts = ArrayFacts(
        "partials", "f32", "se", (None, rows * cols), (rows * cols, 1), WIDEST_ACCESS
    )
    row, col = warp_origin(m, step.warpgroup)
    (down, _), places = layout.block, places_of(m, step, fragment)
    window = Window(
        Array(facts, None), (slot, (top + row) * cols + (left + col) * down), (0, 1), (True, True)
    )
    for first in range(0, len(places), 4):
        item = first % len(layout.items)
        block_row, block_col = places[first - item]
        yield window, (0, m.lane * 4 + (block_row * cols + block_col * down + item * lanes)), first


def _share(m: Machine, step: Step) -> list[Value]:
    (tile,) = step.all_of(Registers)
    units = registers_of(m, step, tile)
    for window, place, first in _partials(m, step, tile.fragment):
        m.store_global(window, place, m.join(units[first : first + 4]), WIDEST_ACCESS, True)
    return []


def _gather(m: Machine, step: Step) -> list[Value]:
    pieces = _partials(m, step, step.op.fragment)
    data = [m.load_global(window, place, WIDEST_ACCESS, True) for window, place, _ in pieces]
    return [Registers(step.op.fragment, units_of(*data))]


def counter_word(m: Machine, step: Step, counter: Index, wave: Index) -> Window:
    if not m.launch.counters:
        raise step.refuse("needs workspace; give the kernel `counters`")
    facts = ArrayFacts("counters", "i32", "cw", (None, m.program.warps), (m.program.warps, 1), 4)
    return Window(Array(facts, None), (counter, wave), (0, 1), (True, True))


def _signal(m: Machine, step: Step) -> list[Value]:
    word = counter_word(m, step, step.indices[0], m.wave)
    earlier = m.signal(word, returning=bool(step.op.results))
    return [earlier] if step.op.results else []


_GLOBAL, _NO_ROLE = ResourceKind.GLOBAL_MEM, OpRole.NONE

COMMON_ATOMS: Lowerings = {
    sched.ReadOp: {"direct": Lowering(_read, _GLOBAL, OpRole.GLOBAL_LOAD)},
    sched.WriteOp: {"direct": Lowering(write, _GLOBAL, _NO_ROLE)},
    sched.StoreOp: {"direct": Lowering(store, ResourceKind.LDS, OpRole.SHARED_STORE)},
    sched.ZeroOp: {"": Lowering(_zero, ResourceKind.NONE, _NO_ROLE)},
    sched.SliceFragmentOp: {"": Lowering(_slice, ResourceKind.NONE, _NO_ROLE)},
    sched.MapOp: {"": Lowering(_map, ResourceKind.VALU, OpRole.VALU_COMPUTE)},
    sched.ShareOp: {"": Lowering(_share, _GLOBAL, _NO_ROLE)},
    sched.GatherOp: {"": Lowering(_gather, _GLOBAL, OpRole.GLOBAL_LOAD)},
    sched.SignalOp: {"": Lowering(_signal, _GLOBAL, OpRole.SYNC)},
}
