"""The three instructions around a correctly rounded division of f32.

`v_div_scale_f32` scales the denominator or the numerator so that Newton steps meet no denormal and
no overflow, and marks the lanes whose quotient that changes. `v_div_fmas_f32` is the last step, and
undoes the scale in those lanes. `v_div_fixup_f32` gives the sign and the special values.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from lowdialect.targets.amdgpu.chips import Chip
from lowdialect.targets.amdgpu.schema import S2, SV, V, through_vcc, vector_row
from lowdialect.targets.amdgpu.vector import pure_row
from lowdialect.targets.numbers import Array, bits_of, floats
from lowdialect.targets.rows import Instruction

if TYPE_CHECKING:
    from lowdialect.sim.amdgpu.wave import Wavefront

_SCALE = 2.0**64
_BIAS = 127
_LEAST_NORMAL = 2.0**-126


def _exponent(bits: Array) -> Array:
    return (bits >> 23 & 0xFF).astype(np.int32)


def _scale(
    wave: Wavefront, value: Array, denominator: Array, numerator: Array
) -> tuple[Array, int]:
    x, d, n = (floats(each).astype(np.float64) for each in (value, denominator, numerator))
    is_huge = abs(1 / d) < _LEAST_NORMAL
    underflows = abs(n / d) < _LEAST_NORMAL
    # The first case that holds gives the factor, and whether the quotient changes.
    cases, factors, marks = zip(
        ((n == 0) | (d == 0), np.nan, False),
        (_exponent(numerator) - _exponent(denominator) >= 96, np.where(x == d, _SCALE, 1), True),
        (abs(d) < _LEAST_NORMAL, _SCALE, False),
        (is_huge & underflows, np.where(x == d, 1 / _SCALE, 1), True),
        (is_huge, 1 / _SCALE, False),
        (underflows, np.where(x == n, _SCALE, 1), True),
        (_exponent(numerator) <= 23, _SCALE, False),
        strict=True,
    )
    marked = np.select(cases, marks, False)
    return bits_of(x * np.select(cases, factors, 1)), wave.mask_of(marked & wave.active)


def _last_step(wave: Wavefront, a: Array, b: Array, c: Array, mask: Array) -> Array:
    """`c` is the scaled quotient so far, whose size tells which way it was scaled."""
    factor = np.where(_exponent(c) > _BIAS, _SCALE, 1 / _SCALE)
    exact = floats(a).astype(np.float64) * floats(b) + floats(c)
    return bits_of(np.where(wave.lanes_of(mask), exact * factor, exact))


def _fix_up(quotient: Array, denominator: Array, numerator: Array) -> Any:
    q, d, n = map(floats, (quotient, denominator, numerator))
    is_special = ~np.isfinite(n) | ~np.isfinite(d) | (n == 0) | (d == 0)
    underflows = _exponent(numerator) - _exponent(denominator) < -150
    size = np.select([is_special, underflows, np.isfinite(q)], [n / d, 0, q], np.inf)
    return bits_of(abs(size)) | (denominator ^ numerator) & 0x80000000


def rows(chip: Chip) -> Iterator[Instruction]:
    parts = {"denominator": SV, "numerator": SV}
    yield vector_row(
        chip,
        "v_div_scale_f32",
        "v_div_scale_f32 {d}, {scaled:mask}, {value}, {denominator}, {numerator}",
        _scale,
        results={"d": V, "scaled": S2},
        operands={"value": SV, **parts},
    )
    # The hardware takes the mask only from vcc.
    asm = through_vcc(
        chip, "s_mov_b{lanes} {vcc}, {mask:mask}", "v_div_fmas_f32 {d}, {a}, {b}, {c}"
    )
    operands = {"a": V, "b": V, "c": V, "mask": S2}
    yield vector_row(chip, "v_div_fmas_f32", asm, _last_step, operands=operands)
    yield pure_row(chip, "v_div_fixup_f32", _fix_up, {"quotient": SV, **parts})
