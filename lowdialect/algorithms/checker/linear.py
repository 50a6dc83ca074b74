"""Linear expressions over integer symbols, and what a set of inequalities between them implies."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Set
from functools import lru_cache
from math import gcd
from operator import itemgetter
from typing import NamedTuple

Terms = tuple[tuple[int, int], ...]
"""(symbol, coefficient), sorted by symbol. No coefficient is zero."""

_SYMBOL = itemgetter(0)
_COEFFICIENT = itemgetter(1)
_MOST_INEQUALITIES = 64
"""Elimination can square their number. Forgetting some only makes the checker stricter."""


class Linear(NamedTuple):
    """A constant plus whole multiples of symbols. As a condition, it means "at least zero"."""

    constant: int = 0
    terms: Terms = ()

    @staticmethod
    def symbol(number: int) -> Linear:
        return Linear(0, ((number, 1),))

    @staticmethod
    def of(constant: int, coefficients: Mapping[int, int]) -> Linear:
        return Linear(constant, tuple(sorted(filter(_COEFFICIENT, coefficients.items()))))

    @property
    def symbols(self) -> list[int]:
        return [symbol for symbol, _ in self.terms]

    def coefficient(self, symbol: int) -> int:
        return dict(self.terms).get(symbol, 0)

    def shifted(self, amount: int) -> Linear:
        return Linear(self.constant + amount, self.terms)

    def times(self, factor: int) -> Linear:
        terms = tuple((symbol, own * factor) for symbol, own in self.terms) if factor else ()
        return Linear(self.constant * factor, terms)

    def plus(self, other: Linear, factor: int = 1) -> Linear:
        """`self + factor * other`."""
        constant = self.constant + factor * other.constant
        if not other.terms:
            return Linear(constant, self.terms)
        coefficients = dict(self.terms)
        for symbol, coefficient in other.terms:
            coefficients[symbol] = coefficients.get(symbol, 0) + factor * coefficient
        return Linear.of(constant, coefficients)

    def minus(self, other: Linear) -> Linear:
        return self.plus(other, -1)

    def divided(self, divisor: int) -> Linear:
        """Each part rounded down."""
        coefficients = {symbol: own // divisor for symbol, own in self.terms}
        return Linear.of(self.constant // divisor, coefficients)

    def substituted(self, values: Mapping[int, Linear]) -> Linear:
        """Symbols that `values` lacks stay as they are."""
        for symbol, _ in self.terms:
            if symbol in values:
                break
        else:
            return self
        if len(self.terms) == 1:  # As most are.
            ((symbol, factor),) = self.terms
            value = values[symbol] if factor == 1 else values[symbol].times(factor)
            return value.shifted(self.constant) if self.constant else value
        constant = self.constant
        coefficients: dict[int, int] = {}
        for symbol, factor in self.terms:
            value = values.get(symbol) or Linear.symbol(symbol)
            constant += factor * value.constant
            for inner, coefficient in value.terms:
                coefficients[inner] = coefficients.get(inner, 0) + factor * coefficient
        return Linear.of(constant, coefficients)

    def negated(self) -> Linear:
        """The condition "below zero"."""
        return self.times(-1).shifted(-1)

    def tightened(self) -> Linear:
        """The same condition on integers, in lowest terms: `2x - 1` becomes `x - 1`."""
        divisor = gcd(*map(_COEFFICIENT, self.terms))
        return self.divided(divisor) if divisor > 1 else self


class Facts:
    """Conditions that all hold. Immutable.

    Reasoning is by Fourier-Motzkin elimination. It can miss an implication that holds only for
    integers, but it never claims a false one.
    """

    def __init__(self, conditions: Iterable[Linear] = ()) -> None:
        self._constants: dict[Terms, int] = {}
        self.is_contradictory = False
        for condition in conditions:
            constant, terms = condition.tightened()
            if terms:
                self._constants[terms] = min(constant, self._constants.get(terms, constant))
            elif constant < 0:
                self.is_contradictory = True

    def __iter__(self) -> Iterator[Linear]:
        return (Linear(constant, terms) for terms, constant in self._constants.items())

    @property
    def count(self) -> int:
        return len(self._constants)

    def adding(self, *conditions: Linear) -> Facts:
        return Facts((*self, *conditions))

    def implies(self, condition: Linear) -> bool:
        constant, terms = condition.tightened()
        if not terms:
            return constant >= 0
        if self._constants.get(terms, constant + 1) <= constant:
            return True
        symbols, related = self._related_to(condition)
        return _without((*related, condition.negated()), symbols).is_contradictory

    def range_of(self, value: Linear, name: Linear) -> Facts:
        """The least and the most that `value` can be, as facts about the new symbol `name`."""
        symbols, related = self._related_to(value)
        return _without((*related, value.minus(name), name.minus(value)), symbols)

    def _related_to(self, condition: Linear) -> tuple[frozenset[int], list[Linear]]:
        """The symbols and facts that a chain of shared symbols links to `condition`."""
        symbols = set(condition.symbols)
        related: dict[Terms, int] = {}
        size = -1
        while size < len(symbols):
            size = len(symbols)
            for terms, constant in self._constants.items():
                if terms not in related and not symbols.isdisjoint(map(_SYMBOL, terms)):
                    related[terms] = constant
                    symbols.update(map(_SYMBOL, terms))
        return frozenset(symbols), [Linear(constant, terms) for terms, constant in related.items()]

    def without(self, symbols: Set[int]) -> Facts:
        """What follows for the other symbols."""
        facts = self
        while not facts.is_contradictory and (symbol := facts._cheapest(symbols)) is not None:
            facts = facts._eliminating(symbol)
        return facts

    def _cheapest(self, symbols: Set[int]) -> int | None:
        """The symbol whose elimination makes the fewest new facts."""
        signs: defaultdict[int, list[int]] = defaultdict(lambda: [0, 0])
        for terms in self._constants:
            for symbol, coefficient in terms:
                if symbol in symbols:
                    signs[symbol][coefficient > 0] += 1
        return min(signs, key=lambda symbol: signs[symbol][0] * signs[symbol][1], default=None)

    def _eliminating(self, symbol: int) -> Facts:
        pairs = [(fact, fact.coefficient(symbol)) for fact in self]
        kept = [fact for fact, coefficient in pairs if not coefficient]
        lower = [pair for pair in pairs if pair[1] > 0]
        upper = [pair for pair in pairs if pair[1] < 0]
        kept += (low.times(-b).plus(high, a) for low, a in lower for high, b in upper)
        kept.sort(key=lambda fact: len(fact.terms))
        return Facts(kept[:_MOST_INEQUALITIES])

    def solution(self) -> dict[int, Linear]:
        """A substitution that removes a symbol, if the facts imply an equation; else nothing."""
        signs = {(symbol, factor > 0) for terms in self._constants for symbol, factor in terms}
        # Only a fact whose symbols are all bounded from the other side too can be an equation.
        two_sided = (f for f in self if all((s, factor < 0) in signs for s, factor in f.terms))
        equations = (fact for fact in two_sided if self.implies(fact.times(-1)))
        return next(map(_solved, equations), {})


@lru_cache(maxsize=4096)
def _without(conditions: tuple[Linear, ...], symbols: frozenset[int]) -> Facts:
    """The paths of a search share most of their facts, and so ask the same questions."""
    return Facts(conditions).without(symbols)


def _solved(zero: Linear) -> dict[int, Linear]:
    """All the integer roots of an expression in lowest terms, in one symbol fewer.

    Euclid's algorithm changes symbols until one has a coefficient of 1: with `a - b` for `a`,
    `3a + 4b` becomes `3a + b`.
    """
    symbol, least = min(reversed(zero.terms), key=lambda term: abs(term[1]))
    if abs(least) == 1:
        return {symbol: Linear.symbol(symbol).plus(zero, -least)}
    change = {symbol: Linear.symbol(symbol).times(2).minus(Linear(0, zero.terms).divided(least))}
    rest = _solved(zero.substituted(change))
    return {**rest, symbol: change[symbol].substituted(rest)}
