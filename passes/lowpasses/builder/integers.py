"""Run-time integers whose operators emit code, and fold what they can."""

from __future__ import annotations

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Number

from xdsl.ir import SSAValue

from lowdialect.algorithms.integers import (
    Index,
    Runtime,
    ceil_div,
    is_power_of_two,
    maximum,
    select,
)
from lowdialect.errors import Error

Operand = SSAValue | int

RELATIONS = ("eq", "ne", "lt", "le", "gt", "ge")
UNSIGNED_RELATIONS = ("ult", "ule", "ugt", "uge")
MIRRORED = {"lt": "gt", "le": "ge", "gt": "lt", "ge": "le"}
"""The relation that holds once the operands are exchanged."""


class Arithmetic(ABC):
    """Where an `Int`'s operators put their code: `arith` ops, or a machine's instructions."""

    @abstractmethod
    def constant(self, value: int) -> SSAValue: ...

    @abstractmethod
    def compute(self, name: str, a: SSAValue, b: Operand) -> SSAValue:
        """add, sub, mul, mulhi, div, rem, min, max, and, or, xor, shl, shr, or a relation.

        A machine also has `sar`, the signed `shr`, and the `UNSIGNED_RELATIONS`.
        """

    @abstractmethod
    def combine(self, name: str, a: SSAValue, b: SSAValue) -> SSAValue:
        """The `and`, `or` or `xor` of two truths."""

    @abstractmethod
    def choose(self, truth: SSAValue, if_true: Operand, if_false: Operand) -> SSAValue: ...

    def rounds_down(self, value: Index) -> bool:
        """Whether a division or a shift must allow for `value` being negative. By default the
        caller promises that it is not, and they are unsigned."""
        return False

    def divide(self, value: Int, divisor: int) -> Index:
        return Int(self, self.compute("div", value.ssa, divisor))

    def remainder(self, value: Int, divisor: int) -> Index:
        return Int(self, self.compute("rem", value.ssa, divisor))

    def ssa(self, value: Index) -> SSAValue:
        return self.constant(value) if isinstance(value, int) else as_int(value).ssa


def as_int(value: Runtime) -> Int:
    assert isinstance(value, Int)
    return value


def operand(value: Index) -> Operand:
    return value if isinstance(value, int) else as_int(value).ssa


def split(value: Index) -> tuple[Index, int]:
    """A run-time part and a constant, for an instruction that can add the constant itself."""
    if isinstance(value, int):
        return 0, value
    return value - as_int(value).offset, as_int(value).offset


def bounded(value: Index, limit: int | None) -> Index:
    """`value`, which the caller knows to be at least 0 and below `limit`."""
    if isinstance(value, int) or limit is None:
        return value
    return 0 if limit == 1 else Int(as_int(value).code, as_int(value).ssa, limit=limit)


@dataclass(frozen=True, eq=False, slots=True)
class Int:
    """A run-time integer, `base + offset`.

    The constant stays apart for as long as it can, to end up an immediate.
    """

    code: Arithmetic
    base: SSAValue
    offset: int = 0
    limit: int | None = None
    """If known, 0 <= `base` < `limit`."""
    is_truth: bool = False

    @property
    def ssa(self) -> SSAValue:
        return self.code.compute("add", self.base, self.offset) if self.offset else self.base

    @property
    def _ceiling(self) -> int | None:
        """If known, 0 <= the whole value < this."""
        return None if self.limit is None or self.offset < 0 else self.limit + self.offset

    def __bool__(self) -> bool:
        raise TypeError("this value is known only at run time; use select() or a branch()")

    def _plain(self, name: str, other: Index, limit: int | None = None) -> Index:
        return bounded(Int(self.code, self.code.compute(name, self.ssa, operand(other))), limit)

    def _reversed(self, name: str, other: Index) -> Index:
        return Int(self.code, self.code.compute(name, self.code.ssa(other), self.ssa))

    def __add__(self, other: Index) -> Index:
        if isinstance(other, int):
            return Int(self.code, self.base, self.offset + other, self.limit)
        other = as_int(other)
        limit = self.limit + other.limit - 1 if self.limit and other.limit else None
        base = self.code.compute("add", self.base, other.base)
        return Int(self.code, base, self.offset + other.offset, limit)

    def __sub__(self, other: Index) -> Index:
        if isinstance(other, int):
            return self + -other
        other = as_int(other)
        if other.base is self.base:
            return self.offset - other.offset
        base = self.code.compute("sub", self.base, other.base)
        return Int(self.code, base, self.offset - other.offset)

    def __rsub__(self, other: Index) -> Index:
        return self._reversed("sub", other)

    def __neg__(self) -> Index:
        return 0 - self

    def __mul__(self, other: Index) -> Index:
        if not isinstance(other, int):
            return self._plain("mul", other)
        if other in (0, 1):
            return self if other else 0
        limit = (self.limit - 1) * other + 1 if self.limit and other > 0 else None
        return Int(
            self.code, self.code.compute("mul", self.base, other), self.offset * other, limit
        )

    def _is_signed_division(self, other: Index) -> bool:
        return self.code.rounds_down(self) or self.code.rounds_down(other)

    def __floordiv__(self, other: Index) -> Index:
        if is_static(other, 1):
            return self
        if self._is_signed_division(other):
            return _floor_quotient(self.code, self, other)
        if not isinstance(other, int):
            return self._plain("div", other)
        whole, rest = self._peel(other)
        ceiling = rest._ceiling
        if ceiling is not None and ceiling <= other:
            return whole
        return bounded(self.code.divide(rest, other), ceiling and ceil_div(ceiling, other)) + whole

    def __mod__(self, other: Index) -> Index:
        if self._is_signed_division(other):
            if isinstance(other, int) and is_power_of_two(other):
                return self & other - 1
            return self - self // other * other
        if not isinstance(other, int):
            return self._plain("rem", other)
        _, rest = self._peel(other)
        if rest._ceiling is not None and rest._ceiling <= other:
            return rest
        return 0 if other == 1 else bounded(self.code.remainder(rest, other), other)

    def _peel(self, divisor: int) -> tuple[int, Int]:
        """Take the divisor's multiples out of the constant, where what stays cannot be negative."""
        if not divisor:
            raise Error("an index is divided by zero")
        whole = self.offset // divisor if self._ceiling is not None else 0
        return whole, Int(self.code, self.base, self.offset - whole * divisor, self.limit)

    def __rfloordiv__(self, other: Index) -> Index:
        if self._is_signed_division(other):
            return _floor_quotient(self.code, other, self)
        return self._reversed("div", other)

    def __rmod__(self, other: Index) -> Index:
        if self._is_signed_division(other):
            return other - other // self * self
        return self._reversed("rem", other)

    def _bitwise(self, name: str, other: Index, limit: int | None = None) -> Index:
        if not self.is_truth:
            return self._plain(name, other, limit)
        if isinstance(other, int):
            return self.select(0, 1) > 0 if name == "xor" else self if name == "and" else True
        return Int(self.code, self.code.combine(name, self.base, as_int(other).base), is_truth=True)

    def __and__(self, other: Index) -> Index:
        if not isinstance(other, int):
            return self._bitwise("and", other)
        return other and self._bitwise("and", other, other + 1 if other > 0 else None)

    def __or__(self, other: Index) -> Index:
        return self if isinstance(other, int) and not other else self._bitwise("or", other)

    def __xor__(self, other: Index) -> Index:
        if isinstance(other, int) and not other:
            return self
        ceiling = max(other + 1, 0) if isinstance(other, int) else as_int(other)._ceiling
        widest = self._ceiling and ceiling and 1 << (max(self._ceiling, ceiling) - 1).bit_length()
        return self._bitwise("xor", other, widest or None)

    __radd__ = __add__
    __rmul__ = __mul__
    __rand__ = __and__
    __ror__ = __or__
    __rxor__ = __xor__

    def __lshift__(self, other: Index) -> Index:
        return self * (1 << other) if isinstance(other, int) else self._plain("shl", other)

    def __rshift__(self, other: Index) -> Index:
        if is_static(other, 0):
            return self
        if not self.code.rounds_down(self):
            return self._plain("shr", other)
        sign = select(self < 0, -1, 0)
        shifted = self.code.compute("shr", self.code.ssa(self ^ sign), operand(other))
        return Int(self.code, shifted) ^ sign

    def compare(self, relation: str, other: Index) -> Index:
        if isinstance(other, int) and self.limit is not None and relation in MIRRORED:
            holds: Callable[[int, int], bool] = getattr(operator, relation)
            ends = {holds(end + self.offset, other) for end in (0, self.limit - 1)}
            if len(ends) == 1:
                return ends.pop()
        truth = self.code.compute(relation, self.base, operand(other - self.offset))
        return Int(self.code, truth, is_truth=True)

    def __lt__(self, other: Index) -> Index:
        return self.compare("lt", other)

    def __le__(self, other: Index) -> Index:
        return self.compare("le", other)

    def __gt__(self, other: Index) -> Index:
        return self.compare("gt", other)

    def __ge__(self, other: Index) -> Index:
        return self.compare("ge", other)

    def __eq__(self, other: object) -> Index:  # type: ignore[override]
        return self._equality("eq", other)

    def __ne__(self, other: object) -> Index:  # type: ignore[override]
        return self._equality("ne", other)

    __hash__ = object.__hash__

    def _equality(self, relation: str, other: object) -> Index:
        """Python would fall back on identity, and so decide now what only the run can."""
        if isinstance(other, int | Int):
            return compare(relation, _as_number(self), _as_number(other))
        if isinstance(other, Number | SSAValue):
            raise TypeError(f"an index compares with an index or an int, not with {other!r}")
        return NotImplemented  # type: ignore[no-any-return]

    def equals(self, other: Index) -> Index:
        return self.compare("eq", other)

    def minimum(self, other: Index) -> Index:
        return self._plain("min", other)

    def maximum(self, other: Index) -> Index:
        return self._plain("max", other)

    def multiply_high(self, other: Index) -> Index:
        return self._plain("mulhi", other)

    def select(self, if_true: Index, if_false: Index) -> Index:
        truth = self.base if self.is_truth else self.code.compute("ne", self.ssa, 0)
        return Int(self.code, self.code.choose(truth, operand(if_true), operand(if_false)))


def _as_number(value: Index) -> Index:
    """A truth as 1 or 0."""
    return value.select(1, 0) if isinstance(value, Int) and value.is_truth else value


def _floor_quotient(code: Arithmetic, dividend: Index, divisor: Index) -> Index:
    """Python's `//`, from an unsigned division: for a < 0 < d, a // d is ~(~a // d)."""
    if is_static(divisor, 0):
        raise Error("an index is divided by zero")
    if code.rounds_down(divisor):
        dividend = select(divisor < 0, 0 - dividend, dividend)
        divisor = maximum(divisor, 0 - divisor)
    sign = select(dividend < 0, -1, 0)
    return Int(code, code.compute("div", code.ssa(dividend ^ sign), operand(divisor))) ^ sign


def compare(relation: str, a: Index, b: Index) -> Index:
    if not isinstance(a, int):
        return as_int(a).compare(relation, b)
    if isinstance(b, int):
        return bool(getattr(operator, relation)(a, b))
    return as_int(b).compare(MIRRORED.get(relation, relation), a)


def is_static(value: Index, wanted: int) -> bool:
    """Whether `value` is known now, and is `wanted`."""
    return isinstance(value, int) and value == wanted
