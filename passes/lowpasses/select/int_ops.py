"""The i32 and i1 arithmetic of a map's region, on constants and on registers.

`Int`'s own operators take an index never to overflow. Data may, so these functions wrap around.
Only `offset_sum` and `compare_sums`, which serve sums with a position in them, assume no overflow.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import NamedTuple

from lowdialect.algorithms.integers import Index, is_power_of_two, select, wrap_i32
from lowpasses.builder.integers import MIRRORED, Int, as_int, compare, operand, split
from lowpasses.select.machine import Machine

_LEAST = -(2**31)
_GREATEST = 2**31 - 1
_FOLDS: dict[str, Callable[[int, int], int]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "min": min,
    "max": max,
    "shl": lambda a, b: a << b % 32,
    "shr": lambda a, b: a % 2**32 >> b % 32,
    "sar": lambda a, b: a >> b % 32,
}
_ORDERED = ("sub", "shl", "shr", "sar")


def binary(m: Machine, name: str, a: Index, b: Index) -> Index:
    """One of `Machine.compute`'s operations on two numbers."""
    if isinstance(a, int) and isinstance(b, int):
        return wrap_i32(_FOLDS[name](a, b))
    if isinstance(a, int) and name not in _ORDERED:
        return binary(m, name, b, a)
    return Int(m, m.compute(name, m.ssa(a), operand(b)))


def sign_extended(m: Machine, value: Index, bits: int, first: int = 0) -> Index:
    """The field of `bits` bits that starts at bit `first`."""
    above = 32 - first - bits
    return binary(m, "sar", binary(m, "shl", value, above) if above else value, 32 - bits)


def floor_quotient(m: Machine, a: Index, b: Index) -> Index:
    """Python's `//`, from an unsigned division: for a < 0 < b, a // b is ~(~a // b)."""
    if isinstance(b, int):
        if isinstance(a, int) or not b:
            return wrap_i32(a // b) if isinstance(a, int) and b else 0
        if is_power_of_two(b):
            return binary(m, "sar", a, b.bit_length() - 1)
        if b > 0:
            sign = binary(m, "sar", a, 31)
            folded = Int(m, m.ssa(binary(m, "xor", a, sign)))
            return binary(m, "xor", m.divide(folded, b), sign)
    flips = compare_exactly(m, "lt", b, 0)
    is_negative = select(compare_exactly(m, "gt", a, 0), -1, 0)
    sign = select(flips, is_negative, binary(m, "sar", a, 31))
    dividend = binary(m, "xor", select(flips, binary(m, "sub", 0, a), a), sign)
    divisor = binary(m, "max", b, binary(m, "sub", 0, b))
    return binary(m, "xor", Int(m, m.compute("div", m.ssa(dividend), m.ssa(divisor))), sign)


def remainder(m: Machine, a: Index, b: Index) -> Index:
    """C's `%`, which has the sign of `a`."""
    floored = binary(m, "sub", a, binary(m, "mul", floor_quotient(m, a, b), b))
    signs_differ = compare_exactly(m, "lt", binary(m, "xor", a, b), 0)
    is_inexact = compare_exactly(m, "ne", floored, 0)
    return select(signs_differ & is_inexact, binary(m, "sub", floored, b), floored)


def compare_exactly(m: Machine, relation: str, a: Index, b: Index) -> Index:
    """`relation` is `lt` and the like, with a `u` in front if it is unsigned."""
    test = relation[-2:]
    if isinstance(a, int) and isinstance(b, int):
        return compare(test, a % 2**32, b % 2**32) if relation != test else compare(test, a, b)
    if isinstance(a, int):
        return compare_exactly(m, relation[:-2] + MIRRORED.get(test, test), b, a)
    return Int(m, m.compute(relation, m.ssa(a), operand(b)), is_truth=True)


def offset_sum(name: str, a: Index, b: Index) -> Index:
    """An `add` or a `sub` that keeps the constants apart, so that all elements share one base."""
    if name == "add":
        return a + b
    left, left_offset = split(a)
    right, right_offset = split(b)
    return left - right + (left_offset - right_offset)


def compare_sums(m: Machine, relation: str, a: Index, b: Index) -> Index:
    """A signed comparison, as one of the bases' difference with an immediate."""
    left, left_offset = split(a)
    right, right_offset = split(b)
    if not _LEAST < (threshold := right_offset - left_offset) < _GREATEST:
        return compare_exactly(m, relation, a, b)
    if isinstance(right, int):
        return compare(relation, left, threshold)
    if isinstance(left, int):
        return compare(relation, -threshold, right)
    return compare(relation, _saturated_difference(m, as_int(left), as_int(right)), threshold)


def _saturated_difference(m: Machine, a: Int, b: Int) -> Index:
    """A limit of 2^31 - 1 often stands for none, and must not wrap round."""
    difference = a - b
    if isinstance(difference, int) or (a.limit and b.limit):
        return difference
    is_less = compare_exactly(m, "lt", a, b)
    overflows = is_less ^ (difference < 0)
    return select(overflows, select(is_less, _LEAST, _GREATEST), difference)


class Truth(NamedTuple):
    """An i1. A negation is kept apart, since a select takes it for nothing."""

    holds: Index
    negated: bool = False

    @staticmethod
    def of(value: Index) -> Truth:
        if isinstance(value, int):
            return Truth(bool(value))
        return Truth(value if as_int(value).is_truth else compare("ne", value, 0))

    def inverted(self) -> Truth:
        return Truth(self.holds, not self.negated)

    def select(self, if_true: Index, if_false: Index) -> Index:
        ways = (if_false, if_true) if self.negated else (if_true, if_false)
        return select(self.holds, *ways)

    def both(self, other: Truth) -> Truth:
        for known, rest in ((self, other), (other, self)):
            if isinstance(known.holds, int):
                return rest if bool(known.holds) != known.negated else Truth(False)
        if self.negated and other.negated:
            return Truth(self.holds | other.holds, negated=True)
        if not self.negated and not other.negated:
            return Truth(self.holds & other.holds)
        kept, removed = (other, self) if self.negated else (self, other)
        return Truth(kept.holds ^ (kept.holds & removed.holds))

    def either(self, other: Truth) -> Truth:
        if not (self.negated or other.negated):
            return Truth(self.holds | other.holds)
        return self.inverted().both(other.inverted()).inverted()

    def differs(self, other: Truth) -> Truth:
        for known, rest in ((self, other), (other, self)):
            if isinstance(known.holds, int):
                return rest.inverted() if bool(known.holds) != known.negated else rest
        return Truth(self.holds ^ other.holds, self.negated != other.negated)
