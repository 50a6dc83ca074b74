"""The activations that the library's products take by name. The compiler knows none of them."""

from collections.abc import Callable
from math import e, log2, pi, sqrt
from typing import Any

from lowpasses.builder import language as ll


def relu(x: Any) -> Any:
    return ll.maximum(x, 0)


def gelu(x: Any) -> Any:
    half = x * 0.5
    return half * ll.erf(x * sqrt(0.5)) + half


def gelu_tanh(x: Any) -> Any:
    """(1 + tanh(v)) / 2 is the sigmoid of 2v. The constants take in the change to base two."""
    slope = -2 * sqrt(2 / pi) * log2(e)
    return ll.quick_divide(x, ll.exp2(x * (x * x * (0.044715 * slope) + slope)) + 1)


def silu(x: Any) -> Any:
    return ll.quick_divide(x, ll.exp2(x * -log2(e)) + 1)


ACTIVATIONS: dict[str, Callable[[Any], Any]] = {
    each.__name__: each for each in (relu, gelu, gelu_tanh, silu)
}
