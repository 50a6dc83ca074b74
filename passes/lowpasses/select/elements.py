"""A fragment's elements: where each lies, and its value in a register or as memory holds it.

A fragment of f32 or i32 has an element in each register, and narrower elements are packed.
"""

from collections.abc import Sequence

from xdsl.ir import SSAValue

from lowdialect.dtypes import size_of
from lowdialect.layout.fragments import offsets, origin
from lowdialect.layout.linear import Coordinate, Layout
from lowpasses.builder.integers import Int
from lowpasses.select import fp8
from lowpasses.select.int_ops import sign_extended
from lowpasses.select.machine import Machine
from lowpasses.select.values import RegisterTile, Step, Unit, units_of

_FLOATS = ("f32", "f16", "bf16", *fp8.FORMATS)
_INTEGERS = ("i32", "i64", "i16", "i8", "ui8", "i1")


def coordinates(m: Machine, step: Step, layout: Layout) -> list[Coordinate]:
    """Of each of this thread's elements, in the tile."""
    top, left = origin(layout, m.lane, step.warpgroup.warp)
    return [(top + row, left + column) for row, column in offsets(layout)]


def registers_of(m: Machine, tile: RegisterTile) -> Sequence[Unit]:
    """Its registers, made now if it is only known to be zero."""
    return tile.units or units_of(m.zeros(1)) * tile.count


def check_converts(step: Step, held: str, stored: str) -> None:
    """Refuse to move between a fragment of `held` and memory of `stored`, unless they are alike."""
    choices = _INTEGERS if held in _INTEGERS else _FLOATS
    if stored not in choices:
        raise step.refuse(f"converts {held} to and from {', '.join(choices)}, not {stored}")


def _is_word(dtype: str) -> bool:
    return size_of(dtype) == 4


def widened(m: Machine, units: Sequence[Unit], number: int, dtype: str) -> Unit:
    """An element of some registers of `dtype`, as an f32 or an i32."""
    word, byte = divmod(number * size_of(dtype), 4)
    if size_of(dtype) >= 4:
        return units[word]
    register = m.join([units[word]])
    if dtype in ("f16", "bf16"):
        return Unit(m.widen(register, byte // 2, dtype), 0)
    with m.counting():
        if dtype in fp8.FORMATS:
            return Unit(fp8.decode(m, register, byte, dtype), 0)
        if dtype in ("i16", "i8"):
            return Unit(m.ssa(sign_extended(m, Int(m, register), 8 * size_of(dtype), 8 * byte)), 0)
        return Unit(m.ssa(Int(m, register) >> 8 * byte & 0xFF), 0)


def rounded(m: Machine, units: Sequence[Unit], dtype: str) -> Sequence[Unit]:
    """Registers of f32 or i32, as packed elements of `dtype`."""
    if _is_word(dtype):
        return units
    values = [m.join([unit]) for unit in units]
    if dtype in ("f16", "bf16"):
        pairs = zip(values[::2], values[1::2] or values, strict=True)
        return units_of(*(m.narrow(low, high, dtype) for low, high in pairs))
    with m.counting():
        if dtype == "i64":
            return units_of(*(word for low in values for word in (low, m.compute("sar", low, 31))))
        if dtype in fp8.FORMATS:
            starts = range(0, len(values), 2)
            return _words(m, [fp8.encode_pair(m, values[at : at + 2], dtype) for at in starts], 16)
        if dtype == "i1":
            return _words(m, [m.choose(m.compute("ne", each, 0), 1, 0) for each in values], 8)
        bits = 8 * size_of(dtype)
        return _words(m, [m.compute("and", each, (1 << bits) - 1) for each in values], bits)


def _words(m: Machine, fields: Sequence[SSAValue], bits: int) -> Sequence[Unit]:
    """Zero-extended fields of so many bits, side by side in registers."""
    words: list[SSAValue] = []
    for number, field in enumerate(fields):
        shift = number * bits % 32
        words.append(
            m.compute("or", words.pop(), m.compute("shl", field, shift)) if shift else field
        )
    return units_of(*words)


def packed(m: Machine, units: Sequence[Unit], held: str, run: range, dtype: str) -> SSAValue:
    """A run of the elements in registers of the type `held`, as an array of `dtype` has them."""
    word, byte = divmod(size_of(held, run.start), 4)
    if held == dtype and (size := size_of(held, len(run))) >= 4:
        return m.join(units[word : word + size // 4])
    if held == dtype and size_of(held) == 1:
        with m.counting():
            return m.ssa(Int(m, m.join([units[word]])) >> 8 * byte)
    return m.join(rounded(m, [widened(m, units, number, held) for number in run], dtype))


def unpacked(
    m: Machine, loaded: Sequence[SSAValue], length: int, dtype: str, wanted: str
) -> Sequence[Unit]:
    """Loads of `length` elements of `dtype` each, as the registers of a fragment of `wanted`."""
    if dtype == wanted and size_of(dtype, length) >= 4:
        return units_of(*loaded)
    if dtype == wanted and size_of(dtype) == 1:
        with m.counting():
            return _words(m, loaded, 8 * length)
    if dtype == wanted:
        return units_of(*map(m.pack, loaded[::2], loaded[1::2]))
    wide = {
        data: [widened(m, units_of(data), number, dtype) for number in range(length)]
        for data in dict.fromkeys(loaded)
    }
    return rounded(m, [unit for data in loaded for unit in wide[data]], wanted)
