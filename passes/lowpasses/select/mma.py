"""What all multiplies share, and the multiply of f32 operands by scalar fused multiply-adds."""

from lowdialect.dtypes import bit_width
from lowdialect.errors import Error
from lowdialect.layout.fragments import offsets
from lowdialect.layout.linear import Vector
from lowdialect.layout.mma import MmaLayouts
from lowdialect.sched.attributes import Fragment
from lowdialect.targets.atoms import MmaAtom
from lowpasses.select.elements import registers_of
from lowpasses.select.floats import Float, float_constant
from lowpasses.select.machine import Machine
from lowpasses.select.values import RegisterTile, Step, Value, units_of


def check_product(step: Step, acc: Fragment, lhs: Fragment, rhs: Fragment) -> None:
    are_operands = (lhs.use, rhs.use) == ("lhs", "rhs")
    if not are_operands or (lhs.rows, rhs.rows, lhs.cols) != (acc.rows, acc.cols, rhs.cols):
        raise step.refuse(
            f"into {acc} needs an `lhs` of {acc.rows}xK and an `rhs` of {acc.cols}xK, "
            f"not `{lhs.use}` {lhs} and `{rhs.use}` {rhs}"
        )


def matching_layouts(
    m: Machine, step: Step, *fragments: Fragment, atom: MmaAtom | None = None
) -> MmaLayouts:
    """Those in which an atom, by default the first, can multiply an `acc`, `lhs` and `rhs`."""
    check_product(step, *fragments)
    blocks = [m.block_of(fragment) for fragment in fragments]
    bits = bit_width(fragments[1].dtype)
    for layouts in (each.for_bits(bits) for each in (atom or m.target.mma_atoms[0]).layouts):
        try:
            if layouts.takes(*blocks):
                return layouts
        except Error:
            continue
    raise step.refuse(f"has layouts that {m.target.name} cannot multiply; use sched.convert")


def emit_fma(m: Machine, step: Step) -> list[Value]:
    """Exact to f32. A lane's operands hold the rows that its own accumulator needs."""
    if step.slots:
        raise step.refuse("by fma takes both operands as fragments; use sched.load")
    acc, lhs, rhs = step.all_of(RegisterTile)
    check_product(step, acc.fragment, lhs.fragment, rhs.fragment)
    if any(tile.fragment.dtype != "f32" or tile.fragment.layout for tile in (acc, lhs, rhs)):
        raise step.refuse("by fma needs f32 operands, with no layout stated")

    def elements(tile: RegisterTile) -> dict[Vector, Float]:
        values = (Float(m, m.join([unit])) for unit in registers_of(m, tile))
        return dict(zip(offsets(tile.layout), values, strict=True))

    lefts = elements(lhs)
    rights = elements(rhs)
    if acc.units:
        totals = elements(acc)
    else:
        totals = dict.fromkeys(offsets(acc.layout), Float(m, float_constant(m, 0)))
    for k in range(lhs.fragment.cols):
        for row, column in totals:
            totals[row, column] = lefts[row, k].fma(rights[column, k], totals[row, column])
    return [step.result(units_of(*(total.ssa for total in totals.values())))]
