"""A fragment's elements: where each lies, and its value as an f32 or as memory holds it.

A fragment of f32 has an element in each register, and one of a 16-bit type has two.
"""

from collections.abc import Sequence

from xdsl.ir import SSAValue

from lowdialect.layout.fragments import offsets, origin
from lowdialect.layout.linear import Coordinate, Layout
from lowpasses.select.machine import Machine
from lowpasses.select.values import RegisterTile, Step, Unit, units_of

_FLOATS = ("f32", "f16", "bf16")


def coordinates(m: Machine, step: Step, layout: Layout) -> list[Coordinate]:
    """Of each of this thread's elements, in the tile."""
    top, left = origin(layout, m.lane, step.warpgroup.warp)
    return [(top + row, left + column) for row, column in offsets(layout)]


def registers_of(m: Machine, tile: RegisterTile) -> Sequence[Unit]:
    """Its registers, made now if it is only known to be zero."""
    return tile.units or units_of(m.zeros(1)) * tile.count


def check_float(step: Step, *dtypes: str) -> None:
    for dtype in dtypes:
        if dtype not in _FLOATS:
            raise step.refuse(f"converts between f32, f16 and bf16, not {dtype}")


def widened(m: Machine, units: Sequence[Unit], number: int, dtype: str) -> Unit:
    """An element of some registers of `dtype`, as an f32."""
    if dtype == "f32":
        return units[number]
    return Unit(m.widen(m.join([units[number // 2]]), number % 2, dtype), 0)


def rounded(m: Machine, units: Sequence[Unit], dtype: str) -> Sequence[Unit]:
    """Registers of f32 as packed elements of `dtype`."""
    if dtype == "f32":
        return units
    values = [m.join([unit]) for unit in units]
    pairs = zip(values[::2], values[1::2] or values, strict=True)
    return units_of(*(m.narrow(low, high, dtype) for low, high in pairs))


def packed(m: Machine, units: Sequence[Unit], held: str, run: range, dtype: str) -> SSAValue:
    """A run of the elements in registers of the type `held`, as an array of `dtype` has them."""
    if held == dtype != "f32" and len(run) > 1:
        return m.join(units[run.start // 2 : run.stop // 2])
    return m.join(rounded(m, [widened(m, units, number, held) for number in run], dtype))


def unpacked(
    m: Machine, loaded: Sequence[SSAValue], length: int, dtype: str, wanted: str
) -> Sequence[Unit]:
    """Loads of `length` elements of `dtype` each, as the registers of a fragment of `wanted`."""
    if dtype == wanted and (dtype == "f32" or length > 1):
        return units_of(*loaded)
    if dtype == wanted:
        return units_of(*map(m.pack, loaded[::2], loaded[1::2]))
    floats = {
        data: [widened(m, units_of(data), number, dtype) for number in range(length)]
        for data in dict.fromkeys(loaded)
    }
    return rounded(m, [unit for data in loaded for unit in floats[data]], wanted)
