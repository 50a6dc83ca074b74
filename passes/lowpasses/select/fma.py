"""Multiplying f32 operands at full precision, with one fused multiply-add for each product.

The sums keep the machine's own accumulator layout, so every other atom works unchanged. A lane
loads the operand rows that its own sums need.
"""

from collections.abc import Sequence
from math import gcd

from xdsl.ir import SSAValue

from lowdialect import sched
from lowdialect.algorithms.op_desc import OpRole, ResourceKind
from lowdialect.sched.attributes import Fragment
from lowdialect.targets.atoms import FMA
from lowpasses.select import atoms
from lowpasses.select.elementwise import Float, float_constant
from lowpasses.select.machine import Lowering, Lowerings, Machine
from lowpasses.select.values import Registers, Step, Value, units_of


def _own_rows(m: Machine, step: Step, fragment: Fragment) -> Sequence[int]:
    """The operand's rows that a lane multiplies, from the lane's origin."""
    side = int(fragment.use == "rhs")
    stride = m.accumulator.block[side] * step.warpgroup.config.warps[side]
    if fragment.use not in ("lhs", "rhs") or fragment.dtype != "f32" or fragment.rows % stride:
        raise step.refuse(f"by fma needs f32 operands whose rows are a multiple of {stride}")
    within = sorted({item[side] for item in m.accumulator.items})
    return [first + row for first in range(0, fragment.rows, stride) for row in within]


def load(m: Machine, step: Step) -> list[Value]:
    (top, left), (slot,), fragment = step.indices, step.slots, step.op.fragment
    if slot.dtype != "f32":
        raise step.refuse(f"by fma reads a buffer of f32, not {slot.dtype}")
    side = int(fragment.use == "rhs")
    origin = top + atoms.warp_origin(m, step.warpgroup)[side] + m.accumulator.origin(m.lane)[side]
    count = 1
    if isinstance(left, int) and not slot.layout.column_major:
        count = gcd(fragment.cols, slot.layout.cols, left, 4)
    data = [
        m.load_shared(slot.address + slot.layout.address(origin + row, left + k), 4 * count)
        for row in _own_rows(m, step, fragment)
        for k in range(0, fragment.cols, count)
    ]
    return [Registers(fragment, units_of(*data))]


def multiply(m: Machine, step: Step) -> list[Value]:
    if step.slots:
        raise step.refuse("by fma takes both operands as fragments; use sched.load")
    acc, lhs, rhs = step.all_of(Registers)
    atoms.check_product(m, step, acc.fragment, lhs.fragment, rhs.fragment)
    depth = lhs.fragment.cols

    def rows_of(operand: Registers) -> dict[int, list[Float]]:
        values = [Float(m, m.join([unit])) for unit in operand.units]
        rows = _own_rows(m, step, operand.fragment)
        return {row: values[n * depth : (n + 1) * depth] for n, row in enumerate(rows)}

    lefts, rights, places = rows_of(lhs), rows_of(rhs), atoms.places_of(m, step, acc.fragment)
    accumulators: list[SSAValue] = [m.join([u]) for u in acc.units] or [float_constant(m, 0)] * len(
        places
    )
    for k in range(depth):
        for n, (row, col) in enumerate(places):
            accumulators[n] = lefts[row][k].fma(rights[col][k], Float(m, accumulators[n])).ssa
    return [Registers(acc.fragment, units_of(*accumulators))]


FMA_ATOMS: Lowerings = {
    sched.LoadOp: {FMA.load_atom: Lowering(load, ResourceKind.LDS, OpRole.FRAGMENT_LOAD)},
    sched.MmaOp: {FMA.name: Lowering.of_mma(FMA, multiply)},
}
