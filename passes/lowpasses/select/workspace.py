"""The workspace through which blocks that split K add up their accumulators."""

from collections.abc import Iterator

from lowdialect.algorithms.integers import Index
from lowdialect.layout.fragments import offsets
from lowdialect.layout.linear import Coordinate, Layout
from lowdialect.sched.attributes import Fragment
from lowpasses.arrays import WIDEST_ACCESS, ArrayFacts
from lowpasses.select.elements import registers_of
from lowpasses.select.machine import Machine
from lowpasses.select.values import GlobalArray, RegisterTile, Step, Value, Window, units_of

_RUN = WIDEST_ACCESS // 4


def _partials(
    m: Machine, step: Step, fragment: Fragment, layout: Layout
) -> Iterator[tuple[Window, Coordinate, int]]:
    """Where each four registers go. A warp's accesses are contiguous, since only it reads them."""
    if not m.launch.partials:
        raise step.refuse("needs workspace; give the kernel `partials` and a `partial_tile`")
    if fragment.use != "acc" or fragment.layout is not None:
        raise step.refuse(f"needs a plain `acc` fragment, not `{fragment.use}` {fragment}")
    slot, top, left = step.indices
    rows, cols = m.launch.partial_tile
    size = rows * cols
    facts = ArrayFacts("partials", "f32", "se", (None, size), (size, 1), WIDEST_ACCESS)
    array = GlobalArray(facts, None)
    block_rows, _ = m.mma.acc.shape
    warp_row, warp_column = layout(warp=step.warpgroup.warp)
    start = (top + warp_row) * cols + (left + warp_column) * block_rows
    window = Window(array, (slot, start), (0, 1), (True, True))
    for first in range(0, layout.size("register"), _RUN):
        in_block = first % m.mma.acc.size("register")
        row, column = offsets(layout)[first - in_block]
        offset = row * cols + column * block_rows + in_block * m.target.wave_size
        yield window, (0, m.lane * _RUN + offset), first


def share(m: Machine, step: Step) -> list[Value]:
    (tile,) = step.all_of(RegisterTile)
    units = registers_of(m, tile)
    for window, at, first in _partials(m, step, tile.fragment, tile.layout):
        m.store_global(window, at, m.join(units[first : first + _RUN]), WIDEST_ACCESS, True)
    return []


def gather(m: Machine, step: Step) -> list[Value]:
    pieces = _partials(m, step, step.op.fragment, step.layout)
    data = [m.load_global(window, at, WIDEST_ACCESS, True) for window, at, _ in pieces]
    return [step.result(units_of(*data))]


def counter_word(m: Machine, step: Step, counter: Index, wave: Index) -> Window:
    if not m.launch.counters:
        raise step.refuse("needs workspace; give the kernel `counters`")
    facts = ArrayFacts("counters", "i32", "cw", (None, m.program.warps), (m.program.warps, 1), 4)
    return Window(GlobalArray(facts, None), (counter, wave), (0, 1), (True, True))


def signal(m: Machine, step: Step) -> list[Value]:
    word = counter_word(m, step, step.indices[0], m.wave)
    earlier = m.signal(word, returning=bool(step.op.results))
    return [earlier] if step.op.results else []
