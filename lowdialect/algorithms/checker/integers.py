"""The unknown integers of one path: what is assumed of them, and what `arith` makes of them."""

from __future__ import annotations

import operator
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace

from lowdialect.algorithms.checker.linear import Facts, Linear
from lowdialect.algorithms.checker.model import Choice, Condition, substituted

Call = tuple[Hashable, tuple[Condition, ...]]

_QUOTIENTS = ("arith.divui", "arith.divsi", "arith.floordivsi")
_REMAINDERS = ("arith.remui", "arith.remsi")
_BITWISE: dict[Hashable, Callable[[int, int], int]] = {
    "arith.andi": operator.and_,
    "arith.ori": operator.or_,
    "arith.xori": operator.xor,
}


class Undecided(Exception):
    """The path splits here: `condition` may hold or not."""

    def __init__(self, condition: Linear) -> None:
        self.condition = condition


@dataclass
class Integers:
    """The symbols of one path, and the facts that it has assumed of them."""

    is_exact: bool
    """Whether `select`, `min`, `max` and division are followed, at the cost of more paths."""
    facts: Facts = field(default_factory=Facts)
    symbols: int = 0
    calls: Mapping[Call, Linear] = field(default_factory=dict)
    """The results since the last pause, so that roles that compute one thing agree on it."""

    def copy(self) -> Integers:
        return replace(self)

    def unknown(self) -> Linear:
        self.symbols += 1
        return Linear.symbol(self.symbols - 1)

    def holds(self, condition: Condition) -> bool:
        if isinstance(condition, Choice):
            return self.holds(condition.then if self.holds(condition.test) else condition.otherwise)
        if self.facts.implies(condition):
            return True
        if self.facts.implies(condition.negated()):
            return False
        raise Undecided(condition)

    def equals(self, value: Linear, number: int) -> bool:
        if not value.terms:
            return value.constant == number
        difference = value.shifted(-number)
        return self.holds(difference) and self.holds(difference.times(-1))

    def substitute(self, values: Mapping[int, Linear]) -> None:
        self.facts = Facts(fact.substituted(values) for fact in self.facts)
        self.calls = {
            (function, tuple(substituted(each, values) for each in operands)): (
                result.substituted(values)
            )
            for (function, operands), result in self.calls.items()
        }

    def call(self, function: Hashable, operands: tuple[Condition, ...]) -> Linear:
        if (result := self.calls.get((function, operands))) is None:
            try:
                result = self._follow(function, operands)
            except Undecided:
                if self.is_exact:
                    raise
            result = result or self.unknown()
            self.calls = {**self.calls, (function, operands): result}
        return result

    def _follow(self, function: Hashable, operands: tuple[Condition, ...]) -> Linear | None:
        match function, operands:
            case ("natural", _), _:
                return self._natural()
            case "arith.select", (test, Linear() as a, Linear() as b):
                return a if self.holds(test) else b
            case "arith.minsi" | "arith.maxsi", (Linear() as a, Linear() as b):
                return a if self.holds(a.minus(b)) == (function == "arith.maxsi") else b
            case "arith.muli", (Linear() as a, Linear() as b) if not (a.terms and b.terms):
                return a.times(b.constant) if a.terms else b.times(a.constant)
            case "arith.muli", (Linear() as a, Linear() as b):
                return self._natural() if all(map(self.facts.implies, (a, b))) else None
            case "arith.divui" | "arith.remui", (Linear() as a, Linear(_, [_, *_])):
                return self._natural() if self.facts.implies(a) else None
            case _, (Linear() as a, Linear(constant, ())):
                return self._with_constant(function, a, constant)
        return None

    def _with_constant(self, function: Hashable, value: Linear, constant: int) -> Linear | None:
        if function in _BITWISE and not value.terms:
            return Linear(_BITWISE[function](value.constant, constant))
        if function == "arith.andi" and constant > 0 and constant & (constant + 1) == 0:
            return value.plus(self._quotient(value, constant + 1), -constant - 1)
        if function not in (*_QUOTIENTS, *_REMAINDERS) or constant < 1:
            return None
        # The kinds of division agree only on what is not negative.
        if function != "arith.floordivsi" and not self.holds(value):
            return None
        quotient = self._quotient(value, constant)
        return quotient if function in _QUOTIENTS else value.plus(quotient, -constant)

    def _quotient(self, value: Linear, divisor: int) -> Linear:
        """`value / divisor`, rounded down."""
        if all(coefficient % divisor == 0 for _, coefficient in value.terms):
            return value.divided(divisor)
        quotient = self.call("quotient", (value, Linear(divisor)))
        if self.is_exact:
            rest = value.plus(quotient, -divisor)
            self.facts = self.facts.adding(rest, Linear(divisor - 1).minus(rest))
        elif self.facts.implies(value):
            self.facts = self.facts.adding(quotient)
        return quotient

    def _natural(self) -> Linear:
        value = self.unknown()
        self.facts = self.facts.adding(value)
        return value
