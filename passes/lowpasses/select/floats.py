"""Arithmetic on f32 registers.

Functions that a machine lacks are built from `exp2`, `log2` and a reciprocal, and are right to
about 1e-6 of their result or of 1.
"""

from __future__ import annotations

import math
import struct
from collections.abc import Callable
from dataclasses import dataclass

from xdsl.ir import SSAValue

from lowdialect.dtypes import within_f32
from lowpasses.select.machine import Machine

_LOG2_E = math.log2(math.e)


def float_constant(m: Machine, value: float) -> SSAValue:
    return m.constant(struct.unpack("<i", struct.pack("<f", within_f32(value)))[0])


@dataclass(frozen=True)
class Float:
    """An f32 register whose operators emit instructions."""

    m: Machine
    ssa: SSAValue

    def _of(self, other: Float | float) -> SSAValue:
        return other.ssa if isinstance(other, Float) else float_constant(self.m, other)

    def apply(self, name: str, *others: Float | float) -> Float:
        result = self.m.float_op(name, self.ssa, *map(self._of, others))
        assert result is not None, f"every machine has {name}"
        return Float(self.m, result)

    def __add__(self, other: Float | float) -> Float:
        return self.apply("arith.addf", other)

    def __mul__(self, other: Float | float) -> Float:
        return self.apply("arith.mulf", other)

    def fma(self, factor: Float | float, addend: Float | float) -> Float:
        return self.apply("math.fma", factor, addend)

    def polynomial(self, *coefficients: float) -> Float:
        """Highest power first."""
        total = self.fma(coefficients[0], coefficients[1])
        for coefficient in coefficients[2:]:
            total = total.fma(self, coefficient)
        return total

    def below(self, bound: float, if_so: Float, otherwise: Float) -> Float:
        truth = self.m.float_compare("lt", self.ssa, self._of(bound))
        return Float(self.m, self.m.choose(truth, if_so.ssa, otherwise.ssa))


def _tanh(x: Float) -> Float:
    far = ((x * (2 * _LOG2_E)).apply("math.exp2") + 1).apply("reciprocal").fma(-2, 1)
    # That form cancels near zero, where the series needs few terms.
    near = (x * x).polynomial(2 / 15, -1 / 3, 1) * x
    return x.apply("math.absf").below(0.125, near, far)


def _erf(x: Float) -> Float:
    """Abramowitz and Stegun, formula 7.1.26."""
    t = x.apply("math.absf").fma(0.3275911, 1).apply("reciprocal")
    tail = t.polynomial(-1.061405429, 1.453152027, -1.421413741, 0.284496736, -0.254829592) * t
    return tail.fma((x * -_LOG2_E * x).apply("math.exp2"), 1).apply("math.copysign", x)


COMPOSED: dict[str, Callable[..., Float]] = {
    "math.exp": lambda x: (x * _LOG2_E).apply("math.exp2"),
    "math.log": lambda x: x.apply("math.log2") * math.log(2),
    "math.tanh": _tanh,
    "math.erf": _erf,
}
