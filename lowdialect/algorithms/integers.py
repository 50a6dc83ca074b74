"""Integer helpers that work alike on Python ints and on values of a program being built.

A function written with these and with Python's operators computes a number when given numbers,
and emits code when given run-time values. It must not branch on such a value; it uses `select`.
Run-time integers are signed and 32 bits wide, and only non-negative ones may be divided.
"""

from __future__ import annotations

from typing import Protocol, TypeAlias, overload

Triple = tuple[int, int, int]
"""Sizes or coordinates along x, y and z, or along M, N and K."""


class Runtime(Protocol):
    """An integer, or the truth of a comparison, that is known only when the kernel runs."""

    def __add__(self, other: Index, /) -> Index: ...
    def __radd__(self, other: Index, /) -> Index: ...
    def __sub__(self, other: Index, /) -> Index: ...
    def __rsub__(self, other: Index, /) -> Index: ...
    def __mul__(self, other: Index, /) -> Index: ...
    def __rmul__(self, other: Index, /) -> Index: ...
    def __floordiv__(self, other: Index, /) -> Index: ...
    def __rfloordiv__(self, other: Index, /) -> Index: ...
    def __mod__(self, other: Index, /) -> Index: ...
    def __rmod__(self, other: Index, /) -> Index: ...
    def __and__(self, other: Index, /) -> Index: ...
    def __rand__(self, other: Index, /) -> Index: ...
    def __or__(self, other: Index, /) -> Index: ...
    def __ror__(self, other: Index, /) -> Index: ...
    def __xor__(self, other: Index, /) -> Index: ...
    def __rxor__(self, other: Index, /) -> Index: ...
    def __lshift__(self, other: Index, /) -> Index: ...
    def __rshift__(self, other: Index, /) -> Index: ...
    def __lt__(self, other: Index, /) -> Index: ...
    def __le__(self, other: Index, /) -> Index: ...
    def __gt__(self, other: Index, /) -> Index: ...
    def __ge__(self, other: Index, /) -> Index: ...
    def equals(self, other: Index, /) -> Index: ...
    def minimum(self, other: Index, /) -> Index: ...
    def maximum(self, other: Index, /) -> Index: ...
    def multiply_high(self, other: Index, /) -> Index: ...
    def select(self, if_true: Index, if_false: Index, /) -> Index: ...


Index: TypeAlias = int | Runtime


def select(condition: Index, if_true: Index, if_false: Index) -> Index:
    if isinstance(condition, int):
        return if_true if condition else if_false
    return condition.select(if_true, if_false)


def equal(a: Index, b: Index) -> Index:
    if not isinstance(a, int):
        return a.equals(b)
    return a == b if isinstance(b, int) else b.equals(a)


def minimum(a: Index, b: Index) -> Index:
    if not isinstance(a, int):
        return a.minimum(b)
    return min(a, b) if isinstance(b, int) else b.minimum(a)


def maximum(a: Index, b: Index) -> Index:
    if not isinstance(a, int):
        return a.maximum(b)
    return max(a, b) if isinstance(b, int) else b.maximum(a)


def multiply_high(a: Index, b: int) -> Index:
    """The upper 32 bits of an unsigned 32 x 32 bit product."""
    return a * b >> 32 if isinstance(a, int) else a.multiply_high(b)


@overload
def ceil_div(a: int, b: int) -> int: ...
@overload
def ceil_div(a: Index, b: Index) -> Index: ...
def ceil_div(a: Index, b: Index) -> Index:
    """For a positive `b`."""
    return (a + (b - 1)) // b


def round_up(value: int, multiple: int) -> int:
    return ceil_div(value, multiple) * multiple


def is_power_of_two(value: int) -> bool:
    return value > 0 and value.bit_count() == 1


def fits_i32(value: int) -> bool:
    return -(2**31) <= value < 2**31


def wrap_i32(value: int) -> int:
    """The i32 that has the same low 32 bits."""
    return (value + 2**31) % 2**32 - 2**31
