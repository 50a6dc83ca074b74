"""Sets of integer vectors, which stand for all the values that a state's variables may have.

A hull is a lattice cut by inequalities. At the head of a loop over `n` tiles, a cursor, the
trips that remain and `n` go through

    (0, n, n), (1, n - 1, n), (2, n - 2, n), ...

Widening the first with the second gives (s, t, s + t) for s >= 0 and t >= 1. That holds the third
and all the rest, so the search need go round no more.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from lowdialect.algorithms.checker.linear import Facts, Linear

_Column = list[int]
_GENTLE_WIDENINGS = 2
"""So many may loosen a bound, where later ones must drop it for the search to end."""


class Hull(NamedTuple):
    """The vectors that `values` can be, for integer symbols that obey `facts`."""

    values: tuple[Linear, ...]
    """Over the symbols 0, 1, ..., in Hermite normal form."""
    pivots: tuple[int, ...]
    """For each symbol, the first value that has it. That value has no later symbol."""
    facts: Facts
    widenings: int = 0
    """How many it took to make it."""

    @staticmethod
    def of(values: Sequence[Linear], facts: Facts) -> Hull:
        """The hull of `values`, which forgets whatever else `facts` speaks of."""
        rows = [*values, *facts]
        by_symbol: defaultdict[int, _Column] = defaultdict(lambda: [0] * len(rows))
        for index, row in enumerate(rows):
            for symbol, coefficient in row.terms:
                by_symbol[symbol][index] = coefficient
        constants = [row.constant for row in rows]
        columns, pivots = _normalise(list(by_symbol.values()), constants, len(values))
        rows = [
            Linear(constant, tuple((s, column[i]) for s, column in enumerate(columns) if column[i]))
            for i, constant in enumerate(constants)
        ]
        forgotten = set(range(len(pivots), len(columns)))
        kept = Facts(rows[len(values) :]).without(forgotten)
        return Hull(tuple(rows[: len(values)]), tuple(pivots), kept)

    def contains(self, values: Sequence[Linear], facts: Facts) -> bool:
        """Whether it holds every vector that `values` can be where `facts` hold."""
        pairs = list(zip(self.values, values, strict=True))
        if any(own != value for own, value in pairs if not own.terms):
            return False
        symbols = dict.fromkeys(range(len(self.pivots)), Linear())
        for symbol, pivot in enumerate(self.pivots):
            own = self.values[pivot]
            rest = values[pivot].minus(own.substituted(symbols))
            symbols[symbol] = rest.divided(own.coefficient(symbol))
        if any(own.substituted(symbols) != value for own, value in dict.fromkeys(pairs)):
            return False
        return all(facts.implies(fact.substituted(symbols)) for fact in self.facts)

    def widened(self, later: Hull) -> Hull:
        """A hull of both, with those of its own inequalities that `later` keeps."""
        step = len(self.pivots)
        renamed = {symbol: Linear.symbol(step + 1 + symbol) for symbol in range(len(later.pivots))}
        spanning = [
            old.plus(Linear.symbol(step), new.constant - old.constant).plus(
                Linear(0, new.terms).substituted(renamed)
            )
            for old, new in zip(self.values, later.values, strict=True)
        ]
        lattice = Hull.of(spanning, Facts())
        bounds = [*self._bounds(), *self._moving_bounds(later)]
        if self.widenings < _GENTLE_WIDENINGS:
            bounds += later._ranges()
        candidates = {lattice._in_symbols(bound): bound for bound in bounds}
        kept = (
            fact
            for fact, bound in candidates.items()
            if fact.terms and later._obeys(bound) and self._obeys(bound)
        )
        return lattice._replace(facts=Facts(kept), widenings=self.widenings + 1)

    def _bounds(self) -> Iterator[Linear]:
        """Inequalities that may outlast a loop. Symbol `~i` stands for value `i`."""
        yield from map(self._in_values, self.facts)
        for index, value in enumerate(self.values):
            own = Linear.symbol(~index)
            yield own
            yield own.shifted(-1)
            equation = self._in_values(value.minus(own))
            yield equation
            yield equation.times(-1)
        yield from self._ranges()

    def _ranges(self) -> Iterator[Linear]:
        for index, value in enumerate(self.values):
            if value.terms and value not in self.values[:index]:
                yield from self.facts.range_of(value, Linear.symbol(~index))

    def _moving_bounds(self, later: Hull) -> Iterator[Linear]:
        """Those that move with a counter: `i = 0, n >= 1` then `i = 1, n >= 2` gives `n > i`."""
        equations = (self._in_values(v.minus(Linear.symbol(~i))) for i, v in enumerate(self.values))
        moved = ((equation, later._in_symbols(equation)) for equation in equations)
        counters = [
            (own, there.constant) for own, there in moved if there.constant and not there.terms
        ]
        for counter, distance in counters[:1]:
            for bound in map(self._in_values, self.facts):
                there = later._in_symbols(bound)
                for fact in later.facts:
                    if fact.terms == there.terms:
                        gain = there.constant - fact.constant
                        yield bound.times(distance**2).plus(counter, -gain * distance)

    def _in_values(self, condition: Linear) -> Linear:
        for symbol, pivot in reversed(list(enumerate(self.pivots))):
            if coefficient := condition.coefficient(symbol):
                zero = self.values[pivot].minus(Linear.symbol(~pivot))
                condition = condition.times(zero.coefficient(symbol)).plus(zero, -coefficient)
        return condition

    def _in_symbols(self, bound: Linear) -> Linear:
        return bound.substituted({symbol: self.values[~symbol] for symbol in bound.symbols})

    def _obeys(self, bound: Linear) -> bool:
        return self.facts.implies(self._in_symbols(bound))


def _normalise(
    columns: list[_Column], constants: _Column, rows: int
) -> tuple[list[_Column], list[int]]:
    """Change symbols, losing no integer point, until the first `rows` rows are in normal form.

    Returns the columns, those with a pivot first, and the pivots' rows.
    """
    basis: list[_Column] = []
    pivots: list[int] = []
    for row in range(rows):
        if (pivot := _lone_column(columns, row)) is not None:
            columns.remove(pivot)
            if pivot[row] < 0:
                pivot = [-entry for entry in pivot]
            for column in (*basis, constants):
                _reduce(column, pivot, row)
            basis.append(pivot)
            pivots.append(row)
    return basis + columns, pivots


def _lone_column(columns: Sequence[_Column], row: int) -> _Column | None:
    """Euclid's algorithm, until only one column has an entry in `row`."""
    while len(active := [column for column in columns if column[row]]) > 1:
        least, *others = sorted(active, key=lambda column: abs(column[row]))
        for column in others:
            _reduce(column, least, row)
    return active[0] if active else None


def _reduce(column: _Column, by: _Column, row: int) -> None:
    if times := column[row] // by[row]:
        column[:] = [own - times * other for own, other in zip(column, by, strict=True)]
