"""Ops that compute on fragments in any layout: zeros, slices, maps, masks and reductions."""

from collections import defaultdict
from collections.abc import Sequence
from functools import reduce

from xdsl.ir import Block, Region, SSAValue

from lowdialect import low
from lowdialect.layout import fragments
from lowdialect.layout.fragments import offsets, origin, same_threads
from lowdialect.layout.linear import Vector
from lowdialect.sched.attributes import Fragment
from lowdialect.sched.fragment_layouts import unreduced_layout_of
from lowdialect.sched.fragment_steps import MaskOp, ReduceOp
from lowpasses.select.convert import NEEDS_STAGING
from lowpasses.select.elements import registers_of
from lowpasses.select.elementwise import Float, apply_region, check_region, float_constant
from lowpasses.select.machine import Machine
from lowpasses.select.values import RegisterTile, Step, Value, units_of

_COMBINERS = {"add": "arith.addf", "max": "arith.maxnumf", "min": "arith.minnumf"}
_CHAINS = 2
"""A line is reduced in so many independent chains, so that one hides the other's latency."""


def _check_f32(step: Step, *fragments: Fragment) -> None:
    for fragment in fragments:
        if fragment.dtype != "f32" or fragment.use == "copy":
            raise step.refuse(f"computes on f32, not `{fragment.use}` {fragment}; convert it first")


def zero(m: Machine, step: Step) -> list[Value]:
    fragment = step.op.fragment
    if fragment.dtype == "f32":
        return [step.result(())]
    is_operand = fragment.use in ("lhs", "rhs")
    size = (m.block_of(fragment) if is_operand else step.layout).size("register")
    blocks = step.layout.size("register") // size
    return [step.result(units_of(*(m.zeros(size // 2) for _ in range(blocks))))]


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
    together = 1 if part.dtype == "f32" else 2
    words = [number // together for number in taken[::together]]
    are_whole = taken == [word * together + each for word in words for each in range(together)]
    if -1 in taken or not are_whole or not same_threads(whole.layout, step.layout):
        raise step.refuse(f"at ({top}, {left}) takes no whole blocks of {whole.fragment}")
    return [step.result(whole.units and [whole.units[word] for word in words])]


def map_(m: Machine, step: Step) -> list[Value]:
    body = step.op.regions[0].block
    _check_f32(step, step.op.fragment)
    check_region(body)
    elements = zip(*(registers_of(m, tile) for tile in step.all_of(RegisterTile)), strict=True)
    results = [apply_region(m, body, units) for units in elements]
    return [step.result(units_of(*map(m.vector, results)))]


def _projected(offset: Vector, axis: int) -> Vector:
    return tuple(at * (each != axis) for each, at in enumerate(offset))


def reduce_(m: Machine, step: Step) -> list[Value]:
    """First within each lane, and then between the lanes that share a line, as a butterfly."""
    assert isinstance(step.op, ReduceOp)
    (tile,) = step.all_of(RegisterTile)
    axis = step.op.reducing.axis
    name = _COMBINERS[step.op.reducing.kind]
    _check_f32(step, tile.fragment, step.op.fragment)
    source = unreduced_layout_of(tile.fragment, m.mma, step.warpgroup.config.warps)
    crosses_lanes = step.op.fragment.use != "shares"
    if crosses_lanes and step.layout.shape[axis] != fragments.warps_along(source, axis):
        raise step.refuse(NEEDS_STAGING)
    reduced = (fragments.partial_results if crosses_lanes else fragments.collapsed)(source, axis)
    if not same_threads(reduced, step.layout):
        raise step.refuse(f"gives the layout<{reduced}>; give its result that, and convert it")

    def combined(values: Sequence[Float]) -> Float:
        return reduce(lambda total, value: total.apply(name, value), values)

    lines = defaultdict(list)
    for offset, unit in zip(offsets(tile.layout), registers_of(m, tile), strict=True):
        lines[_projected(offset, axis)].append(unit)
    totals = []
    for offset in offsets(step.layout):
        own = [Float(m, m.join([unit])) for unit in lines[offset]]
        totals.append(combined([combined(own[at::_CHAINS]) for at in range(_CHAINS)[: len(own)]]))
    for bit, stride in enumerate(source.digits("lane").bits):
        if crosses_lanes and stride[axis]:
            totals = [each.apply(name, Float(m, m.exchange(each.ssa, 1 << bit))) for each in totals]
    return [step.result(units_of(*(total.ssa for total in totals)))]


def broadcast(m: Machine, step: Step) -> list[Value]:
    (tile,) = step.all_of(RegisterTile)
    _check_f32(step, tile.fragment, step.op.fragment)
    wanted = step.layout
    wanted_offsets = offsets(wanted)
    for axis in (axis for axis, extent in enumerate(tile.layout.shape) if extent == 1):
        wanted = fragments.collapsed(wanted, axis)
        wanted_offsets = tuple(_projected(offset, axis) for offset in wanted_offsets)
    if not same_threads(tile.layout, wanted):
        raise step.refuse(f"moves nothing, so its operand needs the layout<{wanted}>; convert it")
    units = dict(zip(offsets(tile.layout), registers_of(m, tile), strict=True))
    return [step.result([units[offset] for offset in wanted_offsets])]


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

    if isinstance(hides, int):
        return [step.result(units_of(*masked()))]
    with m.scopes.inside(Block(), hoisting=False) as then:
        m.scopes.add(low.YieldOp(*masked()))
    otherwise = Block([low.YieldOp(*elements)])
    types = [each.type for each in elements]
    branch = low.IfOp(m.ssa(hides), types, Region(then), Region(otherwise))
    return [step.result(units_of(*m.scopes.add(branch).results))]
