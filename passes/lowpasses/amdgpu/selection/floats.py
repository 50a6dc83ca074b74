"""Arithmetic on f32, and rounding to 16 bits."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from xdsl.ir import SSAValue

from lowdialect.low import RowOp
from lowpasses.amdgpu.selection.arithmetic import WaveArithmetic, is_uniform
from lowpasses.select.floats import float_constant

_SIGN = 0x80000000
_MAGNITUDE = 0x7FFFFFFF
_NAN = 0x7FFF0000
_HALVES = (0x05040100, 0x07060302)
"""Selectors of `v_perm_b32` that take the low halves of two registers, and the high halves."""


def _two_sources(name: str, swapped: str, m: WaveArithmetic, a: SSAValue, b: SSAValue) -> SSAValue:
    if is_uniform(b):
        return m.binary(swapped, b, m.vector(a))
    return m.binary(name, a, b)


def _commuting(name: str) -> Callable[..., SSAValue]:
    return partial(_two_sources, name, name)


def _unary(name: str) -> Callable[..., SSAValue]:
    return lambda m, a: m.value(name, a)


def _three_sources(name: str, m: WaveArithmetic, *operands: SSAValue) -> SSAValue:
    """CDNA reads only one scalar in an instruction."""
    scalar = next(filter(is_uniform, operands), None)
    return m.value(name, *(each if each is scalar else m.vector(each) for each in operands))


_multiply = _commuting("v_mul_f32")
_fma = partial(_three_sources, "v_fma_f32")


def _negate(m: WaveArithmetic, a: SSAValue) -> SSAValue:
    return m.binary("v_xor_b32", _SIGN, m.vector(a))


def _magnitude(m: WaveArithmetic, a: SSAValue) -> SSAValue:
    return m.binary("v_and_b32", _MAGNITUDE, m.vector(a))


def _keeping_nan(name: str, m: WaveArithmetic, a: SSAValue, b: SSAValue) -> SSAValue:
    """`name` is `max` or `min`."""
    if f"amdgpu.v_{name}imum3_f32" in m.rows:
        return _three_sources(f"v_{name}imum3_f32", m, a, b, b)
    return m.choose(m.compare_lanes("uno_f32", a, b), _NAN, _commuting(f"v_{name}_f32")(m, a, b))


def _in_threes(name: str, m: WaveArithmetic, values: Sequence[SSAValue]) -> SSAValue:
    waiting = list(values)
    while len(waiting) > 1:
        taken = [*waiting[:3], waiting[1]][:3]
        waiting = [*waiting[3:], _three_sources(name, m, *taken)]
    return waiting[0]


def extremum(m: WaveArithmetic, kind: str, values: Sequence[SSAValue]) -> SSAValue | None:
    """The `max`, `min`, `maximum` or `minimum` of a lane's values, where threes save work."""
    if f"amdgpu.v_{kind}3_f32" in m.rows:
        return _in_threes(f"v_{kind}3_f32", m, values)
    if kind not in ("maximum", "minimum") or len(values) < 3:
        return None
    # `v_max3_f32` drops a NaN. A sum of squares keeps one, and never makes one.
    sums = [_multiply(m, each, each) for each in values[:2]]
    for index, each in enumerate(values[2:]):
        sums[index % 2] = _fma(m, each, each, sums[index % 2])
    found = _in_threes(f"v_{kind[:3]}3_f32", m, values)
    return m.choose(m.compare_lanes("uno_f32", sums[0], sums[1]), _NAN, found)


def _divide(m: WaveArithmetic, a: SSAValue, b: SSAValue) -> SSAValue:
    """A reciprocal and one correction, which is within one unit in the last place.

    The reciprocal neither takes nor gives a denormal, so an extreme divisor is scaled first.
    """
    size = _magnitude(m, b)
    scale = float_constant(m, 1.0)
    for test, bound, factor in (("ogt_f32", 2.0**96, 2.0**-32), ("olt_f32", 2.0**-96, 2.0**32)):
        is_extreme = m.compare_lanes(test, size, float_constant(m, bound))
        scale = m.choose(is_extreme, float_constant(m, factor), scale)
    a = _multiply(m, a, scale)
    b = _multiply(m, b, scale)
    reciprocal = m.value("v_rcp_f32", b)
    rough = _multiply(m, a, reciprocal)
    rest = _fma(m, _negate(m, b), rough, a)
    # With an infinity or a zero the rest is NaN or zero, and the first answer is right.
    is_rough = m.compare_lanes("one_f32", _multiply(m, rest, reciprocal), 0)
    is_finite = m.compare_lanes("olt_f32", _magnitude(m, rough), float_constant(m, float("inf")))
    return m.choose(m.combine("and", is_rough, is_finite), _fma(m, rest, reciprocal, rough), rough)


FLOAT_OPS: dict[str, Callable[..., SSAValue]] = {
    "arith.addf": _commuting("v_add_f32"),
    "arith.subf": partial(_two_sources, "v_sub_f32", "v_subrev_f32"),
    "arith.mulf": _multiply,
    "arith.divf": _divide,
    "arith.negf": _negate,
    "arith.maximumf": partial(_keeping_nan, "max"),
    "arith.minimumf": partial(_keeping_nan, "min"),
    "arith.maxnumf": _commuting("v_max_f32"),
    "arith.minnumf": _commuting("v_min_f32"),
    "math.fma": _fma,
    "math.exp2": _unary("v_exp_f32"),
    "math.log2": _unary("v_log_f32"),
    "math.sqrt": _unary("v_sqrt_f32"),
    "math.rsqrt": _unary("v_rsq_f32"),
    "math.absf": _magnitude,
    "math.copysign": lambda m, a, b: _three_sources("v_bfi_b32", m, m.constant(_MAGNITUDE), a, b),
    "arith.sitofp": _unary("v_cvt_f32_i32"),
    "arith.fptosi": _unary("v_cvt_i32_f32"),
    "reciprocal": _unary("v_rcp_f32"),
}


def pack_halves(m: WaveArithmetic, low: SSAValue, high: SSAValue, half: int) -> SSAValue:
    """The low (0) or the high (1) halves of two registers, in one."""
    return m.value("v_perm_b32", high, low, m.constant(_HALVES[half]))


def _round_high_half(m: WaveArithmetic, value: SSAValue) -> SSAValue:
    """To the nearest bf16, and on a tie to the even one."""
    # A power is never negative, and quiet if it is NaN. So one unsigned minimum gives every NaN a
    # payload that the rounding cannot carry out of.
    is_power = isinstance(value.owner, RowOp) and value.owner.key == "amdgpu.v_exp_f32"
    if is_power:
        value = m.binary("v_min_u32", _NAN, value)
    is_odd = m.value("v_bfe_u32.offset_width_inline", value, offset=16, width=1)
    rounded = m.value("v_add3_u32", value, is_odd, m.constant(0x7FFF))
    if is_power:
        return rounded
    return m.choose(m.compare_lanes("uno_f32", value, value), _NAN, rounded)


def narrow(m: WaveArithmetic, low: SSAValue, high: SSAValue, dtype: str) -> SSAValue:
    values = [m.vector(each) for each in dict.fromkeys((low, high))]
    if dtype == "f16":
        halves = [m.value("v_cvt_f16_f32", each) for each in values]
        return m.value("v_pack_b32_f16", halves[0], halves[-1])
    if "amdgpu.v_cvt_pk_bf16_f32" in m.rows:
        return m.value("v_cvt_pk_bf16_f32", values[0], values[-1])
    halves = [_round_high_half(m, each) for each in values]
    return pack_halves(m, halves[0], halves[-1], 1)


def widen(m: WaveArithmetic, pair: SSAValue, half: int, dtype: str) -> SSAValue:
    if dtype == "f16":
        return m.value("v_cvt_f32_f16", m.compute("shr", pair, 16) if half else pair)
    return m.compute("and", pair, 0xFFFF0000) if half else m.compute("shl", pair, 16)
