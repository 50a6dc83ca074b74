"""Ops that compute on fragments in any layout: zeros, slices, maps, masks and reductions."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache, reduce

from xdsl.dialects.builtin import i1
from xdsl.ir import Block, Region, SSAValue

from lowdialect import low
from lowdialect.algorithms.integers import Index
from lowdialect.dtypes import size_of
from lowdialect.layout import fragments
from lowdialect.layout.fragments import offsets, origin, same_threads
from lowdialect.layout.linear import COLUMN, ROW, Coordinate, Vector
from lowdialect.sched.attributes import Fragment
from lowdialect.sched.fragment_layouts import unreduced_layout_of
from lowdialect.sched.fragment_steps import MaskOp, ReduceOp
from lowpasses.builder.integers import Int
from lowpasses.select.convert import NEEDS_STAGING
from lowpasses.select.elements import coordinates, registers_of
from lowpasses.select.elementwise import RegionSelector, Scalar, check_region
from lowpasses.select.floats import Float, float_constant
from lowpasses.select.int_ops import Truth
from lowpasses.select.machine import Machine
from lowpasses.select.pairs import map_to_operand
from lowpasses.select.values import RegisterTile, Step, Unit, Value, units_of

_COMBINERS = {
    "add": "arith.addf",
    "max": "arith.maxnumf",
    "min": "arith.minnumf",
    "maximum": "arith.maximumf",
    "minimum": "arith.minimumf",
}
_CHAINS = 2
"""A line is reduced in so many independent chains, so that one hides the other's latency."""


def _check_words(step: Step, *fragments: Fragment) -> None:
    for fragment in fragments:
        if fragment.dtype not in ("f32", "i32") or fragment.use == "copy":
            raise step.refuse(
                f"computes on f32 and i32, not `{fragment.use}` {fragment}; convert it first"
            )


def zero(m: Machine, step: Step) -> list[Value]:
    fragment = step.op.fragment
    if fragment.dtype in ("f32", "i32"):
        return [step.result(())]
    is_operand = fragment.use in ("lhs", "rhs")
    size = (m.block_of(fragment) if is_operand else step.layout).size("register")
    blocks = step.layout.size("register") // size
    words = size_of(fragment.dtype, size) // 4
    return [step.result(units_of(*(m.zeros(words) for _ in range(blocks))))]


def slice_(m: Machine, step: Step) -> list[Value]:
    (whole,) = step.all_of(RegisterTile)
    top, left = step.indices
    part = step.op.fragment
    if not (isinstance(top, int) and isinstance(left, int)):
        raise step.refuse("needs a constant row and column")
    if part.dtype != whole.fragment.dtype or whole.copy is not None:
        raise step.refuse(f"of `{whole.fragment.use}` {whole.fragment} cannot give {part}")
    numbers = {offset: number for number, offset in enumerate(offsets(whole.layout))}
    taken = [numbers.get((top + row, left + column), -1) for row, column in offsets(step.layout)]
    together = 4 // size_of(part.dtype)
    words = [number // together for number in taken[::together]]
    are_whole = taken == [word * together + each for word in words for each in range(together)]
    if -1 in taken or not are_whole or not same_threads(whole.layout, step.layout):
        raise step.refuse(f"at ({top}, {left}) takes no whole blocks of {whole.fragment}")
    return [step.result(whole.units and [whole.units[word] for word in words])]


def _mapped(
    m: Machine, step: Step, inputs: Sequence[Value], register: Callable[[Unit], SSAValue]
) -> list[SSAValue]:
    """The op's region, applied to each element of `inputs`."""
    body = step.op.regions[0].block
    tiles = step.all_of(RegisterTile)
    scalars: list[Scalar] = []
    for value, argument in zip(inputs[len(tiles) :], body.args[len(tiles) :], strict=True):
        assert isinstance(value, int | Int)
        scalars.append(Truth.of(value) if argument.type == i1 else value)
    region = RegionSelector(m, body, len(tiles))
    positions: Sequence[Coordinate] = [(0, 0)] * step.layout.size("register")
    if region.uses_position:
        positions = coordinates(m, step, step.layout)
    results = [
        region.apply([*(Int(m, register(unit)) for unit in units), *scalars], position)
        for position, *units in zip(positions, *(registers_of(m, t) for t in tiles), strict=True)
    ]
    return list(map(cache(m.vector), results))


def _check_map(step: Step) -> None:
    _check_words(step, step.op.fragment, *(tile.fragment for tile in step.all_of(RegisterTile)))
    check_region(step.op.regions[0].block)


def map_(m: Machine, step: Step) -> list[Value]:
    if step.op.fragment.use == "lhs" and size_of(step.op.fragment.dtype) == 2:
        return map_to_operand(m, step)
    _check_map(step)
    register = cache(lambda unit: m.join([unit]))
    return [step.result(units_of(*_mapped(m, step, step.values, register)))]


def map_if(m: Machine, step: Step) -> list[Value]:
    _check_map(step)
    tile, *_ = step.all_of(RegisterTile)
    condition = Truth.of(step.indices[0]).holds
    if isinstance(condition, int) and not condition:
        return [tile]
    register = cache(lambda unit: m.join([unit]))
    elements = [register(unit) for unit in registers_of(m, tile)]
    changed = _only_if(m, condition, elements, lambda: _mapped(m, step, step.values[1:], register))
    return [step.result(units_of(*changed))]


def _only_if(
    m: Machine, condition: Index, elements: Sequence[SSAValue], change: Callable[[], list[SSAValue]]
) -> Sequence[SSAValue]:
    """What `change` emits where a uniform condition holds, and else `elements`."""
    if isinstance(condition, int):
        return change() if condition else elements
    with m.scopes.inside(Block(), hoisting=False) as then:
        m.scopes.add(low.YieldOp(*change()))
    otherwise = Block([low.YieldOp(*elements)])
    types = [each.type for each in elements]
    return m.scopes.add(low.IfOp(m.ssa(condition), types, Region(then), Region(otherwise))).results


def _projected(offset: Vector, axis: int) -> Vector:
    return tuple(at * (each != axis) for each, at in enumerate(offset))


def reduce_(m: Machine, step: Step) -> list[Value]:
    """First within each lane, and then between the lanes that share a line, as a butterfly."""
    assert isinstance(step.op, ReduceOp)
    (tile,) = step.all_of(RegisterTile)
    axis = step.op.reducing.axis
    kind = step.op.reducing.kind
    _check_words(step, tile.fragment, step.op.fragment)
    source = unreduced_layout_of(tile.fragment, m.mma, step.warpgroup.config.warps)
    crosses_lanes = step.op.fragment.use != "shares"
    if crosses_lanes and step.layout.shape[axis] != fragments.warps_along(source, axis):
        raise step.refuse(NEEDS_STAGING)
    reduced = (fragments.partial_results if crosses_lanes else fragments.collapsed)(source, axis)
    if not same_threads(reduced, step.layout):
        raise step.refuse(f"gives the layout<{reduced}>; give its result that, and convert it")

    def combine(a: SSAValue, b: SSAValue) -> SSAValue:
        if tile.fragment.dtype == "f32":
            return Float(m, a).apply(_COMBINERS[kind], Float(m, b)).ssa
        with m.counting():
            return m.compute(kind, a, b)

    lines = defaultdict(list)
    for offset, unit in zip(offsets(tile.layout), registers_of(m, tile), strict=True):
        lines[_projected(offset, axis)].append(unit)
    totals = []
    for offset in offsets(step.layout):
        own = [m.join([unit]) for unit in lines[offset]]
        if tile.fragment.dtype == "f32" and (total := m.reduce_floats(kind, own)) is not None:
            totals.append(total)
            continue
        chains = [reduce(combine, own[at::_CHAINS]) for at in range(_CHAINS)[: len(own)]]
        totals.append(reduce(combine, chains))
    for bit, stride in enumerate(source.digits("lane").bits):
        if crosses_lanes and stride[axis]:
            totals = [combine(total, m.exchange(total, 1 << bit)) for total in totals]
    return [step.result(units_of(*totals))]


def broadcast(m: Machine, step: Step) -> list[Value]:
    (tile,) = step.all_of(RegisterTile)
    _check_words(step, tile.fragment, step.op.fragment)
    row_times = step.op.fragment.rows // tile.fragment.rows
    column_times = step.op.fragment.cols // tile.fragment.cols

    def source_of(at: Vector) -> Vector:
        return at[ROW] // row_times, at[COLUMN] // column_times

    strides = (each.step[COLUMN] for _, digits in step.layout.inputs for each in digits.repeats)
    if tile.fragment.cols > 1 and any(stride % column_times for stride in strides):
        raise step.refuse(
            f"needs a layout whose repeats step by multiples of {column_times} columns"
        )
    wanted = fragments.mapped(step.layout, source_of)
    if not same_threads(tile.layout, wanted):
        raise step.refuse(f"moves nothing, so its operand needs the layout<{wanted}>; convert it")
    units = dict(zip(offsets(tile.layout), registers_of(m, tile), strict=True))
    return [step.result([units[source_of(offset)] for offset in offsets(step.layout)])]


def transpose(m: Machine, step: Step) -> list[Value]:
    (tile,) = step.all_of(RegisterTile)
    _check_words(step, tile.fragment, step.op.fragment)
    if not same_threads(wanted := fragments.transposed(tile.layout), step.layout):
        raise step.refuse(f"moves nothing, so its result needs the layout<{wanted}>")
    units = dict(zip(offsets(wanted), registers_of(m, tile), strict=True))
    return [step.result([units[offset] for offset in offsets(step.layout)])]


def mask(m: Machine, step: Step) -> list[Value]:
    assert isinstance(step.op, MaskOp)
    (tile,) = step.all_of(RegisterTile)
    (count,) = step.indices
    masking = step.op.masking
    if isinstance(hides := count < tile.fragment.cols, int) and not hides:
        return [tile]
    elements = [m.join([unit]) for unit in registers_of(m, tile)]

    def masked() -> list[SSAValue]:
        top, left = origin(tile.layout, m.lane, step.warpgroup.warp)
        kept = count + (top * int(masking.causal) - left)
        fill = float_constant(m, masking.fill)
        return [
            m.choose(m.truth(kept > column - row * masking.causal), element, fill)
            for (row, column), element in zip(offsets(tile.layout), elements, strict=True)
        ]

    return [step.result(units_of(*_only_if(m, hides, elements, masked)))]
