"""Subscripts and addresses: sums of loop counters, of quotients, and of integers from data.

A remainder is written `x - n * (x // n)`. So reshaping an array and reshaping it back cancels,
and once a loop is split at `n`, the quotient is one of the new loops and the remainder the other.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import gcd
from typing import TYPE_CHECKING, Literal, TypeAlias

from lowpasses.frontend.sizes import (
    Shape,
    Size,
    dense_strides,
    exact_quotient,
    floor_quotient,
    is_natural,
)

if TYPE_CHECKING:
    from lowpasses.frontend.expressions import Expr

LoopKind = Literal["parallel", "reduced", "keys"]
"""Attention's loop over keys has a kind of its own, since it encloses a reduction."""


@dataclass(frozen=True)
class Dimension:
    """A loop's counter, from 0 to `extent`. Loops are named by position, so equal code is equal."""

    kind: LoopKind
    name: str
    extent: Size

    @property
    def index(self) -> AffineIndex:
        return AffineIndex(((self, 1),))


Loops = tuple[Dimension, ...]


@dataclass(frozen=True)
class Quotient:
    """Rounded down, by a positive divisor."""

    dividend: AffineIndex
    divisor: Size


@dataclass(frozen=True)
class Lookup:
    """An integer that is computed from data."""

    value: Expr


Part: TypeAlias = Dimension | Quotient | Lookup


@dataclass(frozen=True, eq=False)
class AffineIndex:
    """`offset`, plus each part times its factor."""

    parts: tuple[tuple[Part, Size], ...] = ()
    offset: Size = 0

    @cached_property
    def _key(self) -> Hashable:
        return frozenset(self.parts), self.offset

    def __eq__(self, other: object) -> bool:
        return isinstance(other, AffineIndex) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    def __add__(self, other: AffineIndex | Size) -> AffineIndex:
        return index_sum([self, other if isinstance(other, AffineIndex) else fixed(other)])

    def __sub__(self, other: AffineIndex | Size) -> AffineIndex:
        return self + other * -1

    def __mul__(self, by: Size) -> AffineIndex:
        parts = tuple((part, factor * by) for part, factor in self.parts)
        return AffineIndex(parts * (by != 0), self.offset * by)

    def __floordiv__(self, divisor: Size) -> AffineIndex:
        whole = []
        rest = []
        for part, factor in self.parts:
            if (share := exact_quotient(factor, divisor)) is None:
                rest.append((part, factor))
            else:
                whole.append((part, share))
        if isinstance(self.offset, int) and isinstance(divisor, int) and divisor:
            first: Size = self.offset // divisor
        else:
            first = exact_quotient(self.offset, divisor) or 0
        left = AffineIndex(tuple(rest), self.offset - first * divisor)
        return AffineIndex(tuple(whole), first) + left._quotient(divisor)

    def __mod__(self, divisor: Size) -> AffineIndex:
        return self - self // divisor * divisor

    def _quotient(self, divisor: Size) -> AffineIndex:
        """No factor of `self` is a multiple of `divisor`."""
        if not self.parts:
            return fixed(floor_quotient(self.offset, divisor))
        if self.is_within(divisor):
            return fixed(0)
        for part, factor in self.parts:
            if isinstance(part, Quotient) and factor == 1:  # (x // a + y) // b
                rest = self - AffineIndex(((part, 1),))
                if not rest.parts:
                    return (part.dividend + rest * part.divisor) // (part.divisor * divisor)
            step = _common_factor(factor, divisor)
            if step != 1 and all(isinstance(each, Dimension) for each, _ in self.parts):
                coarse = self // step  # (64 * h + d) // 256 is h // 4, if d is below 64.
                if all(isinstance(each, Dimension) for each, _ in coarse.parts):
                    return coarse // floor_quotient(divisor, step)
        return AffineIndex(((Quotient(self, divisor), 1),))

    def factor(self, loop: Dimension) -> Size:
        return next((factor for part, factor in self.parts if part == loop), 0)

    @property
    def is_linear(self) -> bool:
        """Whether it has only counters, and grows with each."""
        return all(isinstance(part, Dimension) and is_natural(by) for part, by in self.parts)

    def bounds(self) -> tuple[Size, Size] | None:
        """A least and a greatest value, if any are known."""
        least = most = self.offset
        for part, factor in self.parts:
            ends = _bounds(part)
            if ends is None or not (is_natural(factor) or is_natural(-factor)):
                return None
            low, high = ends if is_natural(factor) else ends[::-1]
            least = least + low * factor
            most = most + high * factor
        return least, most

    def is_within(self, extent: Size) -> bool:
        ends = self.bounds()
        return ends is not None and is_natural(ends[0]) and is_natural(extent - 1 - ends[1])

    def walk(self) -> Iterator[Part]:
        """Its parts, and those of its quotients."""
        for part, _ in self.parts:
            yield part
            if isinstance(part, Quotient):
                yield from part.dividend.walk()

    @cached_property
    def loops(self) -> frozenset[Dimension]:
        found = {part for part in self.walk() if isinstance(part, Dimension)}
        return frozenset(found).union(*(value.loops for value in self.lookups))

    @cached_property
    def lookups(self) -> list[Expr]:
        return [part.value for part in self.walk() if isinstance(part, Lookup)]

    def at(
        self, places: Places, lookup: Callable[[Expr], Expr] = lambda value: value
    ) -> AffineIndex:
        """With an index in place of each counter in `places`, all at once."""

        def replaced(part: Part) -> AffineIndex:
            if isinstance(part, Quotient):
                return part.dividend.at(places, lookup) // part.divisor
            if isinstance(part, Lookup):
                return AffineIndex(((Lookup(lookup(part.value)), 1),))
            return places.get(part, part.index)

        terms = (replaced(part) * factor for part, factor in self.parts)
        return index_sum([*terms, fixed(self.offset)])


Subscripts = tuple[AffineIndex, ...]
Places = Mapping[Dimension, AffineIndex]


def _common_factor(factor: Size, divisor: Size) -> Size:
    if isinstance(factor, int) and isinstance(divisor, int):
        return gcd(factor, divisor)
    return factor if is_natural(factor) and exact_quotient(divisor, factor) is not None else 1


def _bounds(part: Part) -> tuple[Size, Size] | None:
    if isinstance(part, Dimension):
        return 0, part.extent - 1
    if isinstance(part, Lookup) or (ends := part.dividend.bounds()) is None:
        return None
    least, most = ends
    if isinstance(least, int) and isinstance(most, int) and isinstance(part.divisor, int):
        return (least // part.divisor, most // part.divisor) if part.divisor else None
    count = exact_quotient(most + 1, part.divisor)
    return None if count is None or not is_natural(least) else (0, count - 1)


def fixed(size: Size) -> AffineIndex:
    return AffineIndex((), size)


def index_sum(indices: Iterable[AffineIndex]) -> AffineIndex:
    factors: dict[Part, Size] = {}
    offset: Size = 0
    for index in indices:
        offset = offset + index.offset
        for part, factor in index.parts:
            factors[part] = factors.get(part, 0) + factor
    return AffineIndex(tuple(pair for pair in factors.items() if pair[1] != 0), offset)


def loops_over(shape: Iterable[Size], kind: LoopKind = "parallel") -> Loops:
    return tuple(Dimension(kind, str(axis), extent) for axis, extent in enumerate(shape))


def counters(loops: Iterable[Dimension]) -> Subscripts:
    return tuple(loop.index for loop in loops)


def extents(loops: Iterable[Dimension]) -> Shape:
    return tuple(loop.extent for loop in loops)


def strided(subscripts: Sequence[AffineIndex], strides: Shape) -> AffineIndex:
    return index_sum(index * step for index, step in zip(subscripts, strides, strict=True))


def flattened(subscripts: Sequence[AffineIndex], shape: Shape) -> AffineIndex:
    """The place in row-major order."""
    return strided(subscripts, dense_strides(shape))


def unflattened(place: AffineIndex, shape: Shape) -> Subscripts:
    """The inverse of `flattened`."""
    found = []
    outer = fixed(0)
    for size, stride in zip(shape, dense_strides(shape), strict=True):
        inner = outer if size == 1 or stride == 0 else place // stride
        found.append(inner - outer * size)
        outer = inner
    return tuple(found)
