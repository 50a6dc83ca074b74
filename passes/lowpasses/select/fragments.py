"""Atoms that work along rows and between layouts. They are derived from the machine's layouts.

Nothing here knows a chip. Which lanes share a row, and which lane has an element that another
needs, is found by evaluating the layouts for every lane.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache, reduce
from math import gcd

from xdsl.ir import Block, Region, SSAValue

from lowdialect import low
from lowdialect.algorithms.integers import Index
from lowdialect.algorithms.layouts import Coordinate
from lowdialect.algorithms.op_desc import OpRole, ResourceKind
from lowdialect.algorithms.register_buffer import OperandLayout, RegisterBuffer
from lowdialect.sched import fragment_steps as steps
from lowdialect.sched.attributes import Fragment
from lowdialect.sched.compute_steps import SliceFragmentOp, ZeroOp
from lowpasses.select.atoms import COMMON_ATOMS, places_of, registers_of, rounded, warp_origin
from lowpasses.select.elementwise import Float, float_constant
from lowpasses.select.machine import Lowering, Lowerings, Machine
from lowpasses.select.values import Array, Registers, Step, Unit, Value, Window, units_of

_COMBINERS = {"add": "arith.addf", "max": "arith.maxnumf", "min": "arith.minnumf"}
_CHAINS = 2
"""A row is reduced in so many independent chains, so that one hides the other's latency."""
_HALF = 2
"""The bytes of an operand's element."""


def _by_row(m: Machine, step: Step, tile: Registers) -> dict[int, list[Unit]]:
    rows = defaultdict[int, list[Unit]](list)
    for (row, _), unit in zip(
        places_of(m, step, tile.fragment), registers_of(m, step, tile), strict=True
    ):
        rows[row].append(unit)
    return rows


def _lanes_of_a_row(m: Machine) -> list[int]:
    """The bits of a lane's number that do not change its rows."""
    bits = (1 << bit for bit in range(m.target.wave_size.bit_length() - 1))
    return [bit for bit in bits if not m.accumulator.origin(bit)[0]]


def _check_rows_are_whole(step: Step) -> None:
    if step.warpgroup.config.warps[1] > 1:
        raise step.refuse("needs each row in one warp; give its role one warp along N")


def _reduce(m: Machine, step: Step) -> list[Value]:
    assert isinstance(step.op, steps.ReduceOp)
    (tile,), name, result = step.all_of(Registers), _COMBINERS[step.op.kind], step.op.fragment
    _check_rows_are_whole(step)

    def combined(values: Sequence[Float]) -> Float:
        return reduce(lambda total, value: total.apply(name, value), values)

    rows, totals = _by_row(m, step, tile), []
    for row, _ in places_of(m, step, result):
        own = [Float(m, m.join([unit])) for unit in rows[row]]
        totals.append(combined([combined(own[at::_CHAINS]) for at in range(_CHAINS)[: len(own)]]))
    for bit in _lanes_of_a_row(m) if result.use == "row" else ():
        totals = [total.apply(name, Float(m, m.exchange(total.ssa, bit))) for total in totals]
    return [Registers(result, units_of(*(total.ssa for total in totals)))]


def _broadcast(m: Machine, step: Step) -> list[Value]:
    rows, wide = _by_row(m, step, *step.all_of(Registers)), step.op.fragment
    return [Registers(wide, tuple(rows[row][0] for row, _ in places_of(m, step, wide)))]


def _mask(m: Machine, step: Step) -> list[Value]:
    assert isinstance(step.op, steps.MaskOp)
    (tile,), (count,), masking = step.all_of(Registers), step.indices, step.op.masking
    if isinstance(hides := count < tile.fragment.cols, int) and not hides:
        return [tile]
    elements = [m.join([unit]) for unit in registers_of(m, step, tile)]

    def masked() -> list[SSAValue]:
        (top, left), (row, col) = warp_origin(m, step.warpgroup), m.accumulator.origin(m.lane)
        kept = count + ((top + row) * int(masking.causal) - (left + col))
        fill, places = float_constant(m, masking.fill), places_of(m, step, tile.fragment)
        return [
            m.choose(m.truth(kept > across - down * masking.causal), element, fill)
            for (down, across), element in zip(places, elements, strict=True)
        ]

    if isinstance(hides, int):
        return [Registers(tile.fragment, units_of(*masked()))]
    with m.scopes.inside(Block(), hoisting=False) as then:
        m.scopes.add(low.YieldOp(*masked()))
    otherwise, types = Block([low.YieldOp(*elements)]), [each.type for each in elements]
    branch = low.IfOp(m.ssa(hides), types, Region(then), Region(otherwise))
    return [Registers(tile.fragment, units_of(*m.scopes.add(branch).results))]


def _buffer_of(m: Machine, step: Step, fragment: Fragment) -> RegisterBuffer:
    if (layout := m.target.mma_atoms[0].operand) is None:
        raise step.refuse(f"needs a register buffer, which {m.target.name} does not offer")
    warps, (down, across) = step.warpgroup.config.warps[0], layout.block
    if (fragment.use, fragment.dtype) not in (("lhs", "f16"), ("lhs", "bf16")):
        raise step.refuse(f"needs an `lhs` of f16 or bf16, not `{fragment.use}` {fragment}")
    if fragment.rows % (down * warps) or fragment.cols % across:
        raise step.refuse(f"needs an `lhs` in multiples of {down * warps}x{across} here")
    return RegisterBuffer(layout, fragment.rows, fragment.cols, warps)


def _source(m: Machine, step: Step, layout: OperandLayout, slot: int) -> tuple[int, int, int]:
    """Where two slots of an operand block lie in an accumulator block: from which register on, and
    in the lane whose number is the reader's with one bit, if any, set to some value."""
    lanes, accumulators = range(m.target.wave_size), m.accumulator

    def places(origin: Coordinate, steps: Sequence[tuple[int, int]]) -> list[Coordinate]:
        return [(origin[0] + down, origin[1] + across) for down, across in steps]

    wanted = [places(layout.origin(lane), layout.slots[slot : slot + 2]) for lane in lanes]
    for bit, value in ((0, 0), *((each, v) for each in _lanes_of_a_row(m) for v in (0, each))):
        for first in range(0, len(accumulators.items), 2):
            pair = accumulators.items[first : first + 2]
            if wanted == [places(accumulators.origin(lane & ~bit | value), pair) for lane in lanes]:
                return first, bit, value
    raise step.refuse(f"cannot turn sums into operands within the registers of {m.target.name}")


def _convert(m: Machine, step: Step) -> list[Value]:
    """Pairs are rounded first, so that half as many registers cross between lanes."""
    (tile,), result = step.all_of(Registers), step.op.fragment
    layout, origins = (buffer := _buffer_of(m, step, result)).layout, buffer.origins
    _check_rows_are_whole(step)
    units = dict(zip(places_of(m, step, tile.fragment), registers_of(m, step, tile), strict=True))
    sources = [_source(m, step, layout, slot) for slot in range(0, len(layout.slots), 2)]
    exchanged = cache(m.exchange)

    @cache
    def own_pair(top: int, left: int, first: int) -> SSAValue:
        pair = m.accumulator.items[first : first + 2]
        return rounded(m, [units[top + row, left + col] for row, col in pair], result.dtype)

    def fetched(mine: SSAValue, bit: int, value: int) -> SSAValue:
        if not bit:
            return mine
        ways = exchanged(mine, bit), mine
        return m.choose(m.ssa((m.lane & bit) > 0), *(ways[::-1] if value else ways))

    pairs = [fetched(own_pair(*at, first), *lane) for at in origins for first, *lane in sources]
    return [Registers(result, units_of(*pairs))]


def _vector(window: Window, slots: Sequence[tuple[int, int]]) -> int:
    """How many of a lane's slots one access can move."""
    if window.contiguous != 1:
        return 1
    along = next((n for n, slot in enumerate(slots) if slot != (0, n)), len(slots))
    return gcd(along, window.array.facts.vector // _HALF)


def _read_operand(m: Machine, step: Step) -> list[Value]:
    (array,), (rows, *origin), fragment = step.all_of(Array), step.indices, step.op.fragment
    buffer, dtype = _buffer_of(m, step, fragment), array.facts.dtype
    if fragment.dtype != dtype:
        raise step.refuse(f"keeps the array's type, {dtype}")
    axes = step.op.options.axes or (len(origin) - 2, len(origin) - 1)
    window = Window(array, origin, axes, (True, True), step.signed)
    count = _vector(window, buffer.layout.slots)
    m.rely_on_whole_vectors(array, count * _HALF)

    def is_read(place: Coordinate) -> Index:
        return (place[0] < rows) & m.past_start(window, place, 0)

    data = [
        m.load_global(window, place, count * _HALF, is_read(place))
        for register_row in buffer.places(m.lane, step.warpgroup.warp_place[0])
        for place in register_row[::count]
    ]
    if count == 1:
        wide = [m.widen(half, 0, dtype) for half in data]
        data = [m.narrow(*pair, dtype) for pair in zip(wide[::2], wide[1::2], strict=True)]
    return [Registers(fragment, units_of(*data))]


def _write_registers(m: Machine, step: Step) -> list[Value]:
    (tile,), (array,), (warp, *rest) = step.all_of(Registers), step.all_of(Array), step.indices
    buffer, facts = _buffer_of(m, step, tile.fragment), array.facts
    shape = m.target.wave_size, len(buffer.origins), len(buffer.layout.slots)
    if (facts.dtype, facts.shape[1:], facts.inner) != (tile.fragment.dtype, shape, 3) or (
        facts.align < 2 * _HALF
    ):
        wanted = "x".join(map(str, ("?", *shape, tile.fragment.dtype)))
        raise step.refuse(f"needs a memref<{wanted}> with aligned, contiguous slots")
    for number, unit in enumerate(tile.units):
        row, slot = divmod(2 * number, shape[2])
        origin = warp + step.warpgroup.warp, rest[0], rest[1] + row, rest[2]
        window = Window(array, origin, (1, 3), (True, True))
        m.store_global(window, (m.lane, slot), m.join([unit]), 2 * _HALF, True)
    return []


def _slice(m: Machine, step: Step) -> list[Value]:
    (whole,), (top, left), part = step.all_of(Registers), step.indices, step.op.fragment
    if whole.fragment.use != "lhs":
        return list(COMMON_ATOMS[SliceFragmentOp][""].emit(m, step))
    buffer, _ = _buffer_of(m, step, whole.fragment), _buffer_of(m, step, part)
    starts = range(0, buffer.depth - part.cols + 1, buffer.layout.block[1])
    if not (isinstance(top, int) and isinstance(left, int) and left in starts) or (
        (top, part.rows, part.dtype) != (0, buffer.rows, whole.fragment.dtype)
    ):
        raise step.refuse(f"of an `lhs` takes all rows, and whole blocks, of {whole.fragment}")
    rows, size = buffer.register_rows(left, part.cols), len(buffer.layout.slots) // 2
    return [Registers(part, whole.units[rows.start * size : rows.stop * size])]


def _zero(m: Machine, step: Step) -> list[Value]:
    if (fragment := step.op.fragment).use != "lhs":
        return list(COMMON_ATOMS[ZeroOp][""].emit(m, step))
    buffer = _buffer_of(m, step, fragment)
    rows = (m.zeros(len(buffer.layout.slots) // 2) for _ in buffer.origins)
    return [Registers(fragment, units_of(*rows))]


_VALU, _COMPUTES = ResourceKind.VALU, OpRole.VALU_COMPUTE

FRAGMENT_ATOMS: Lowerings = {
    steps.ReduceOp: {"": Lowering(_reduce, _VALU, _COMPUTES)},
    steps.BroadcastOp: {"": Lowering(_broadcast, ResourceKind.NONE, OpRole.NONE)},
    steps.MaskOp: {"": Lowering(_mask, _VALU, _COMPUTES)},
    steps.ConvertOp: {"": Lowering(_convert, _VALU, _COMPUTES)},
    steps.ReadOperandOp: {"": Lowering(_read_operand, ResourceKind.GLOBAL_MEM, OpRole.GLOBAL_LOAD)},
    steps.WriteRegistersOp: {"": Lowering(_write_registers, ResourceKind.GLOBAL_MEM, OpRole.NONE)},
    SliceFragmentOp: {"": Lowering(_slice, ResourceKind.NONE, OpRole.NONE)},
    ZeroOp: {"": Lowering(_zero, ResourceKind.NONE, OpRole.NONE)},
}
