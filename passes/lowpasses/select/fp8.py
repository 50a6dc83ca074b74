"""Conversions between f32 and the 8-bit floats, by `cvt` where the chip has it, or in software.

Rounding is to nearest even, and saturates: an infinity becomes the largest finite value.
"""

from collections.abc import Sequence
from typing import NamedTuple

from xdsl.ir import SSAValue

from lowdialect.dtypes import FNUZ_FLOATS
from lowpasses.select.floats import Float, float_constant
from lowpasses.select.machine import Machine

_MANTISSA_BITS = 23
_BIAS = 127
_EXPONENT = 0x7F800000
_SIGN = 0x80000000
_E4M3_NAN_AS_NUMBER = 480.0


class _Format(NamedTuple):
    mantissa_bits: int
    bias: int
    largest: float


FORMATS = {
    "f8E4M3FN": _Format(3, 7, 448.0),
    "f8E5M2": _Format(2, 15, 57344.0),
    "f8E4M3FNUZ": _Format(3, 8, 240.0),
    "f8E5M2FNUZ": _Format(2, 16, 57344.0),
}


def decode(m: Machine, word: SSAValue, byte: int, dtype: str) -> SSAValue:
    """One byte of a register, as an f32."""
    if (halves := m.widen_fp8(word, byte // 2, dtype)) is not None:
        return m.widen(halves, byte % 2, "f16")
    top = m.compute("shl", word, 24 - 8 * byte) if byte < 3 else word
    if dtype == "f8E5M2":  # It is the upper half of an f16.
        return m.widen(m.compute("and", top, 0xFF000000), 1, "f16")
    # With the fields moved to an f32's, only the bias is wrong, for subnormals too.
    mantissa_bits, bias, _ = FORMATS[dtype]
    kept = _SIGN | 0x7F << _MANTISSA_BITS - mantissa_bits
    fields = m.compute("and", m.compute("sar", top, mantissa_bits + 1), kept)
    value = Float(m, fields) * 2.0 ** (_BIAS - bias)
    nan = Float(m, float_constant(m, float("nan")))
    if dtype in FNUZ_FLOATS:
        return m.choose(m.compute("eq", fields, _SIGN), nan.ssa, value.ssa)
    return value.apply("math.absf").below(_E4M3_NAN_AS_NUMBER, value, nan).ssa


def encode_pair(m: Machine, values: Sequence[SSAValue], dtype: str) -> SSAValue:
    """One or two f32 values, in the low bytes of a register whose upper half is zero."""
    if (pair := m.narrow_fp8(values[0], values[-1], dtype)) is not None:
        return pair
    low, *high = (_encode(m, value, dtype) for value in values)
    return m.compute("or", low, m.compute("shl", high[0], 8)) if high else low


def round_to(m: Machine, value: SSAValue, dtype: str) -> SSAValue:
    """The nearest value of `dtype`, as an f32."""
    if (pair := m.narrow_fp8(value, value, dtype)) is not None:
        return decode(m, pair, 0, dtype)
    rounded = _rounded_magnitude(m, value, dtype).apply("math.copysign", Float(m, value))
    return (rounded + 0.0 if dtype in FNUZ_FLOATS else rounded).ssa  # -0 + 0 is 0.


def _rounded_magnitude(m: Machine, value: SSAValue, dtype: str) -> Float:
    """Adding a number whose last place is the format's makes the adder round."""
    mantissa_bits, bias, largest = FORMATS[dtype]
    size = Float(m, value).apply("math.absf").apply("arith.minimumf", largest)
    least_normal = _BIAS + 1 - bias << _MANTISSA_BITS
    power = m.compute("max", m.compute("and", size.ssa, _EXPONENT), least_normal)
    shifter = Float(m, m.compute("add", power, _MANTISSA_BITS - mantissa_bits << _MANTISSA_BITS))
    return (size + shifter).apply("arith.subf", shifter)


def _encode(m: Machine, value: SSAValue, dtype: str) -> SSAValue:
    mantissa_bits, bias, _ = FORMATS[dtype]
    rebiased = _rounded_magnitude(m, value, dtype) * 2.0 ** (bias - _BIAS)
    fields = m.compute("shr", rebiased.ssa, _MANTISSA_BITS - mantissa_bits)
    sign = m.compute("and", m.compute("shr", value, 24), 0x80)
    # Only a NaN's fields exceed 0x7F.
    if dtype in FNUZ_FLOATS:
        number = m.choose(m.compute("eq", fields, 0), 0, m.compute("or", fields, sign))
        return m.choose(m.compute("gt", fields, 0x7F), 0x80, number)
    return m.compute("or", m.compute("min", fields, 0x7F), sign)
