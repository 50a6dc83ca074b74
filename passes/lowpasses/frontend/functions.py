"""The float functions of `arith` and `math`. Those that no machine has are built from the rest."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from math import factorial, inf, log, nan, pi

from xdsl.dialects import arith, math
from xdsl.dialects.utils import FastMathFlag
from xdsl.ir import Operation, SSAValue

from lowpasses.builder.language.elements import RELATIONS, Element, Elements

_WHOLE = 2.0**23
"""From here on, every f32 is an integer."""
_HALF_PI_IN_PARTS = (1.5707963705062866, -4.371138828673793e-08, -1.7151245100058819e-15)
"""Three f32 that add up to pi / 2, so that taking away a multiple of it loses nothing."""
_LARGEST_UNROLLED_POWER = 64


@dataclass(frozen=True, eq=False)
class Operand32:
    """An f32, an i32 or a truth, whose operators emit ops."""

    code: Elements
    element: Element
    dtype: str

    def _like(self, other: Operand32 | float) -> Element:
        return other.element if isinstance(other, Operand32) else other

    def _ssa(self, other: Operand32 | float) -> SSAValue:
        return self.code.cast(self._like(other), self.dtype)

    def apply(self, name: str, *others: Operand32 | float) -> Operand32:
        """An operator or a function of the tile language."""
        result = self.code.apply(name, self.dtype, [self.element, *map(self._like, others)])
        return Operand32(self.code, result, "i1" if name in RELATIONS else self.dtype)

    def op(self, kind: Callable[..., Operation], *others: Operand32 | float) -> Operand32:
        result = self.code.insert(kind(*map(self._ssa, (self, *others))))
        return Operand32(self.code, result, str(result.type))

    def compare(self, predicate: str, other: Operand32 | float) -> Operand32:
        kind = arith.CmpfOp if self.dtype == "f32" else arith.CmpiOp
        return self.op(lambda left, right: kind(left, right, predicate), other)

    def choose(self, if_true: Operand32 | float, if_false: Operand32 | float) -> Operand32:
        dtype = next((x.dtype for x in (if_true, if_false) if isinstance(x, Operand32)), "f32")
        result = self.code.where(self.element, self._like(if_true), self._like(if_false), dtype)
        return Operand32(self.code, result, dtype)

    def converted(self, dtype: str) -> Operand32:
        return Operand32(self.code, self.code.cast(self._ssa(self), dtype), dtype)

    def constant(self, number: float) -> Operand32:
        return Operand32(self.code, number, self.dtype)

    def __add__(self, other: Operand32 | float) -> Operand32:
        return self.apply("+", other)

    def __sub__(self, other: Operand32 | float) -> Operand32:
        return self.apply("-", other)

    def __mul__(self, other: Operand32 | float) -> Operand32:
        return self.apply("*", other)

    def __truediv__(self, other: Operand32 | float) -> Operand32:
        return self.apply("/", other)

    def __lt__(self, other: Operand32 | float) -> Operand32:
        return self.apply("<", other)

    def __neg__(self) -> Operand32:
        return self.apply("negative")

    def __abs__(self) -> Operand32:
        return self.apply("abs")

    def signed_like(self, other: Operand32) -> Operand32:
        return self.op(math.CopySignOp, other)

    def series(self, coefficients: list[float]) -> Operand32:
        """A polynomial, lowest power first."""
        total = self.constant(coefficients[-1])
        for coefficient in coefficients[-2::-1]:
            total = total.apply("fma", self, coefficient)
        return total


def _trunc(x: Operand32) -> Operand32:
    return (abs(x) < _WHOLE).choose(x.converted("i32").converted("f32").signed_like(x), x)


def _floor(x: Operand32) -> Operand32:
    whole = _trunc(x)
    return (x < whole).choose(whole - 1, whole)


def _round(x: Operand32) -> Operand32:
    whole = _trunc(x)
    return (abs(x - whole) < 0.5).choose(whole, (abs(whole) + 1).signed_like(x))


def _round_even(x: Operand32) -> Operand32:
    return (abs(x) < _WHOLE).choose((abs(x) + _WHOLE - _WHOLE).signed_like(x), x)


def _log1p(x: Operand32) -> Operand32:
    """Near 0, it is 2 atanh(x / (x + 2))."""
    ratio = x / (x + 2)
    near = ratio * (ratio * ratio).series([2 / n for n in range(1, 13, 2)])
    return (abs(x) < 0.4).choose(near, (x + 1).apply("log"))


def _expm1(x: Operand32) -> Operand32:
    near = x * x.series([1 / factorial(n) for n in range(1, 9)])
    return (abs(x) < 0.5).choose(near, x.apply("exp") - 1)


def _sine(x: Operand32, quarters: int = 0) -> Operand32:
    """Of `x` and so many quarter turns."""
    turns = _round_even(x * (2 / pi))
    rest = x
    for part in _HALF_PI_IN_PARTS:
        rest = turns.apply("fma", -part, rest)
    square = rest * rest
    sine = rest * square.series([(-1) ** n / factorial(2 * n + 1) for n in range(5)])
    cosine = square.series([(-1) ** n / factorial(2 * n) for n in range(6)])
    quadrant = turns.converted("i32") + quarters
    size = quadrant.apply("&", 1).apply("==", 0).choose(sine, cosine)
    return quadrant.apply("&", 2).apply("==", 0).choose(size, -size)


def _atan2(y: Operand32, x: Operand32) -> Operand32:
    """The angle is folded to within pi / 8 of 0, where the series is short."""
    small = abs(x).apply("minimum", abs(y))
    large = abs(x).apply("maximum", abs(y))
    ratio = small.apply("==", large).choose(small.apply("==", 0).choose(0, 1), small / large)
    is_near = ratio < 2**0.5 - 1
    ratio = is_near.choose(ratio, (ratio - 1) / (ratio + 1))
    angle = ratio * (ratio * ratio).series([(-1) ** n / (2 * n + 1) for n in range(9)])
    angle = is_near.choose(angle, angle + pi / 4)
    angle = (abs(x) < abs(y)).choose(-angle + pi / 2, angle)
    return (x.constant(1).signed_like(x) < 0).choose(-angle + pi, angle).signed_like(y)


def _other_leg(x: Operand32) -> Operand32:
    return ((-x + 1) * (x + 1)).apply("sqrt")


def _asinh(x: Operand32) -> Operand32:
    size = abs(x)
    near = _log1p(size + size * size / ((size * size + 1).apply("sqrt") + 1))
    return (size < _WHOLE).choose(near, size.apply("log") + log(2)).signed_like(x)


def _power(x: Operand32, y: Operand32) -> Operand32:
    if not isinstance(exponent := y.element, SSAValue):
        is_small = float(exponent).is_integer() and abs(exponent) <= _LARGEST_UNROLLED_POWER
        if is_small or abs(exponent) == 0.5:
            return x.apply("**", exponent)
    y = y.converted("f32")
    size = (abs(x).apply("log2") * y).apply("exp2")
    is_whole = _trunc(y).apply("==", y)
    is_odd = is_whole.apply("&", _trunc(y * 0.5).apply("!=", y * 0.5))
    power = is_odd.choose(size.signed_like(x), is_whole.choose(size, (x < 0).choose(nan, size)))
    return y.apply("==", 0).apply("|", x.apply("==", 1)).choose(1, power)


def _quick_division(x: SSAValue, y: SSAValue) -> Operation:
    return arith.DivfOp(x, y, arith.FastMathFlagsAttr([FastMathFlag.ALLOW_RECIP]))


def _of_language(name: str) -> Callable[..., Operand32]:
    return lambda x, *others: x.apply(name, *others)


FUNCTIONS: dict[str, Callable[..., Operand32]] = {
    **{x: _of_language(x) for x in ("exp", "exp2", "log", "log2", "sqrt", "rsqrt", "tanh", "erf")},
    "fma": _of_language("fma"),
    "addf": _of_language("+"),
    "subf": _of_language("-"),
    "mulf": _of_language("*"),
    "divf": _of_language("/"),
    "negf": _of_language("negative"),
    "absf": _of_language("abs"),
    "maximumf": _of_language("maximum"),
    "minimumf": _of_language("minimum"),
    "divf.arcp": lambda x, y: x.op(_quick_division, y),
    "maxnumf": lambda x, y: x.op(arith.MaxnumfOp, y),
    "minnumf": lambda x, y: x.op(arith.MinnumfOp, y),
    "clampf": lambda x, low, high: x.apply("minimum", high).apply("maximum", low),
    "copysign": Operand32.signed_like,
    "remf": lambda x, y: (abs(x) < abs(y)).choose(x, abs(x).apply("%", abs(y)).signed_like(x)),
    "trunc": _trunc,
    "floor": _floor,
    "ceil": lambda x: -_floor(-x),
    "round": _round,
    "roundeven": _round_even,
    "log10": lambda x: x.apply("log2") * log(2, 10),
    "log1p": _log1p,
    "expm1": _expm1,
    "erfc": lambda x: -x.apply("erf") + 1,
    "powf": _power,
    "fpowi": _power,
    "cbrt": lambda x: (abs(x).apply("log2") * (1 / 3)).apply("exp2").signed_like(x),
    "sin": _sine,
    "cos": lambda x: _sine(x, 1),
    "tan": lambda x: _sine(x) / _sine(x, 1),
    "atan2": _atan2,
    "atan": lambda x: _atan2(x, x.constant(1)),
    "asin": lambda x: _atan2(x, _other_leg(x)),
    "acos": lambda x: _atan2(_other_leg(x), x),
    "sinh": lambda x: (_expm1(x) - _expm1(-x)) * 0.5,
    "cosh": lambda x: (x.apply("exp") + (-x).apply("exp")) * 0.5,
    "asinh": _asinh,
    "acosh": lambda x: _log1p(x - 1 + (x - 1).apply("sqrt") * (x + 1).apply("sqrt")),
    "atanh": lambda x: (_log1p(x) - _log1p(-x)) * 0.5,
    "isnan": lambda x: x.apply("!=", x),
    "isinf": lambda x: abs(x).apply("==", inf),
    "isfinite": lambda x: abs(x) < inf,
}
