"""Sizes, strides and offsets: integers, or polynomials in what is known only at launch."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from math import gcd, prod
from typing import NamedTuple, TypeAlias

_GUESS = 1024
"""Stands for a `?` where a choice needs a number."""


class Symbol(NamedTuple):
    """A number that a launch computes."""

    formula: str
    is_natural: bool = True
    """It is never negative."""


Monomial = tuple[Symbol, ...]


@dataclass(frozen=True)
class Polynomial:
    """Has at least one symbol; arithmetic gives a plain `int` where they all cancel."""

    terms: tuple[tuple[Monomial, int], ...]

    def __add__(self, other: Size) -> Size:
        if not isinstance(other, int | Polynomial):
            return NotImplemented
        return _from_terms((*self.terms, *terms_of(other)))

    def __mul__(self, other: Size) -> Size:
        if not isinstance(other, int | Polynomial):
            return NotImplemented
        pairs = ((left, right) for left in self.terms for right in terms_of(other))
        return _from_terms((tuple(sorted(a + b)), x * y) for (a, x), (b, y) in pairs)

    def __neg__(self) -> Size:
        return self * -1

    def __sub__(self, other: Size) -> Size:
        return self + -other

    def __rsub__(self, other: Size) -> Size:
        return -self + other

    __radd__ = __add__
    __rmul__ = __mul__

    def __str__(self) -> str:
        def spell(monomial: Monomial, factor: int) -> str:
            number = [str(factor)] * (factor != 1 or not monomial)
            return " * ".join([*(symbol.formula for symbol in monomial), *number])

        return " + ".join(spell(*term) for term in reversed(self.terms)).replace("+ -", "- ")


Size: TypeAlias = int | Polynomial
Shape = tuple[Size, ...]


def symbolic(formula: str, *, is_natural: bool = True) -> Polynomial:
    return Polynomial((((Symbol(formula, is_natural),), 1),))


def terms_of(size: Size) -> tuple[tuple[Monomial, int], ...]:
    return size.terms if isinstance(size, Polynomial) else (((), size),) * bool(size)


def _from_terms(terms: Iterable[tuple[Monomial, int]]) -> Size:
    factors = Counter[Monomial]()
    for monomial, factor in terms:
        factors[monomial] += factor
    kept = sorted(term for term in factors.items() if term[1])
    return Polynomial(tuple(kept)) if kept and kept[-1][0] else factors[()]


def product(sizes: Iterable[Size]) -> Size:
    total: Size = 1
    for size in sizes:
        total = total * size
    return total


def dense_strides(shape: Shape) -> Shape:
    return tuple(product(shape[axis + 1 :]) for axis in range(len(shape)))


def guess(size: Size) -> int:
    if isinstance(size, int):
        return size
    return sum(factor * int(_GUESS ** len(monomial)) for monomial, factor in size.terms)


def is_natural(size: Size) -> bool:
    """Whether it is surely not negative."""
    return all(
        factor > 0 and all(symbol.is_natural for symbol in monomial)
        for monomial, factor in terms_of(size)
    )


def known_divisor(*sizes: Size) -> int:
    """The largest number that surely divides them all. It is 0 if all are 0."""
    return gcd(*(factor for size in sizes for _, factor in terms_of(size)))


def exact_quotient(size: Size, divisor: Size) -> Size | None:
    """None unless the division surely leaves nothing."""
    if divisor == 0:
        return None
    if isinstance(size, int) and isinstance(divisor, int):
        return None if size % divisor else size // divisor

    def leading(size: Size) -> tuple[Monomial, int]:
        return max(terms_of(size), key=lambda term: (len(term[0]), term[0]))

    below, by = leading(divisor)
    quotient: Size = 0
    while size != 0:
        above, factor = leading(size)
        if factor % by or Counter(below) - Counter(above):
            return None
        left = tuple(sorted((Counter(above) - Counter(below)).elements()))
        step = _from_terms([(left, factor // by)])
        quotient = quotient + step
        size = size - step * divisor
    return quotient


def floor_quotient(size: Size, divisor: Size) -> Size:
    if (exact := exact_quotient(size, divisor)) is not None:
        return exact
    if isinstance(size, int) and isinstance(divisor, int) and divisor:
        return size // divisor
    natural = is_natural(size) and is_natural(divisor)
    return symbolic(f"({enclosed(size)} // {enclosed(divisor)})", is_natural=natural)


def enclosed(size: Size) -> str:
    """Its formula, as an operand of any operator."""
    is_single = lone_symbol(size) or (isinstance(size, int) and size >= 0)
    return str(size) if is_single else f"({size})"


def lone_symbol(size: Size) -> Symbol | None:
    match terms_of(size):
        case [([symbol], 1)]:
            return symbol
    return None


def symbols_in(size: Size) -> set[Symbol]:
    return {symbol for monomial, _ in terms_of(size) for symbol in monomial}


def with_symbols(size: Size, values: Mapping[Symbol, Size]) -> Size:
    def value(symbol: Symbol) -> Size:
        return values.get(symbol, Polynomial((((symbol,), 1),)))

    total: Size = 0
    for monomial, factor in terms_of(size):
        total = total + product(map(value, monomial)) * factor
    return total


def guessed_count(sizes: Iterable[Size]) -> int:
    return prod(map(guess, sizes))
