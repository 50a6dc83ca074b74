"""What ATen's elementwise ops compute, by their names and the names of their arguments.

Each takes its operands as f32, or as i32 if none of them nor the result is a float.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from xdsl.dialects.builtin import i1

from lowtools.torch.compiler.scalars import Scalar
from lowtools.torch.compiler.sizes import NoLowering

OPERANDS = ("self", "input", "a", "other", "condition", "min", "max", "fill_value", "s")
"""The names of the arguments that become scalars, whether they are tensors or numbers."""
_MATH = ("exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "sqrt", "rsqrt", "tanh", "erf")


def _same(x: Scalar, **_: Any) -> Scalar:
    return x


def _math(name: str, x: Scalar) -> Scalar:
    return x.apply(name) if x.is_float else x


def _compare(relation: str, x: Scalar, other: Scalar) -> Scalar:
    return x.compare(relation, other)


def _logical(name: str, x: Scalar, other: Scalar) -> Scalar:
    return x.to(i1).apply(name, other.to(i1))


def _scaled(x: Scalar, alpha: Any) -> Scalar:
    if not isinstance(alpha, int | float):
        raise NoLowering("alpha is not a constant")
    return x if alpha == 1 else x * alpha


def _divide(x: Scalar, other: Scalar, rounding_mode: str | None = None) -> Scalar:
    if rounding_mode is not None:
        raise NoLowering("it rounds its quotient")
    return x / other


def _power(x: Scalar, exponent: Any) -> Scalar:
    if not x.is_float or not isinstance(exponent, int | float):
        raise NoLowering("it is no constant power of floats")
    if exponent in (2, 3):
        return x * x if exponent == 2 else x * x * x
    if exponent in (0.5, -0.5):
        return x.apply("sqrt" if exponent > 0 else "rsqrt")
    return x if exponent == 1 else x.apply("powf", exponent)


def _sigmoid(x: Scalar) -> Scalar:
    return x.like(1) / ((-x).apply("exp") + 1)


def _clamp(x: Scalar, min: Scalar | None = None, max: Scalar | None = None) -> Scalar:
    x = x if min is None else x.maximum(min)
    return x if max is None else x.minimum(max)


POINTWISE: dict[str, Callable[..., Scalar]] = {
    **dict.fromkeys(("convert_element_type", "full", "scalar_tensor"), _same),
    **{name: partial(_math, name) for name in (*_MATH, "sin", "cos", "floor", "ceil", "trunc")},
    **{name: partial(_compare, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")},
    **{f"logical_{name}": partial(_logical, f"{name}i") for name in ("and", "or", "xor")},
    "bitwise_and": lambda x, other: x.apply("andi", other),
    "bitwise_or": lambda x, other: x.apply("ori", other),
    "logical_not": lambda x: x.compare("eq", 0),
    "add": lambda x, other, alpha: x + _scaled(other, alpha),
    "sub": lambda x, other, alpha: x - _scaled(other, alpha),
    "mul": lambda x, other: x * other,
    "div": _divide,
    "neg": lambda x: -x,
    "abs": lambda x: x.apply("absf" if x.is_float else "absi"),
    "reciprocal": lambda x: x.like(1) / x,
    "pow": _power,
    "sigmoid": _sigmoid,
    "relu": lambda x: x.maximum(0),
    "maximum": Scalar.maximum,
    "minimum": Scalar.minimum,
    **dict.fromkeys(("clamp", "clamp_min", "clamp_max"), _clamp),
    "where": lambda x, condition, other: condition.select(x, other),
}
