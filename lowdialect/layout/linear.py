"""`Layout`: a map from hardware indices to tile coordinates, linear over GF(2).

Each *input* (a register's number, a lane's, a warp's, a byte's address) is read as bits. Each bit
has a *step*, and the coordinate is the xor of the steps of the bits that are set. This is the
accumulator of `mma.m16n8k16`:

    register = [(0, 1), (8, 0)], lane = [(0, 2), (0, 4), (1, 0), (2, 0), (4, 0)]

Register 2 of lane 5 holds (8, 0) ^ (0, 2) ^ (1, 0), which is row 9, column 2. A step of zero means
that two lanes hold the same element. A step along both axes is a swizzle.

Bits alone cannot make 192 columns or three warps. So above its bits an input may have *repeats*:
digits of any radix, whose steps are added. They move the whole power-of-two tile that bits span.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from math import prod
from operator import xor
from typing import NamedTuple

from lowdialect.algorithms.integers import Index
from lowdialect.errors import Error
from lowdialect.layout.formula import Field, Formula

Vector = tuple[int, ...]
Coordinate = tuple[Index, Index]
"""A row and a column."""

ROW = 0
COLUMN = 1


class Repeat(NamedTuple):
    """A digit of radix `times`, each unit of which adds `step`: a mode of a CuTe layout."""

    times: int
    step: Vector


class Digits(NamedTuple):
    """One input, from its least significant digit up."""

    bits: tuple[Vector, ...] = ()
    repeats: tuple[Repeat, ...] = ()

    @property
    def size(self) -> int:
        return prod(repeat.times for repeat in self.repeats) << len(self.bits)

    def placed(self) -> Iterator[tuple[int, Repeat]]:
        """Each digit with its place value. A bit is given as a repeat of two."""
        place = 1
        for digit in (*(Repeat(2, step) for step in self.bits), *self.repeats):
            yield place, digit
            place *= digit.times

    def __str__(self) -> str:
        repeats = (f"{times} * {list(step)}" for times, step in self.repeats)
        return f"[{', '.join((*(str(list(step)) for step in self.bits), *repeats))}]"


@dataclass(frozen=True)
class Layout:
    """A linear layout: for each named input, the step of each of its bits, and then its repeats."""

    inputs: tuple[tuple[str, Digits], ...] = ()
    outputs: tuple[str, ...] = ("row", "column")

    @staticmethod
    def of(inputs: Mapping[str, Digits], outputs: Sequence[str] = ("row", "column")) -> Layout:
        """A layout in normal form, so that layouts which are one map are equal."""
        digits = {name: _merged(inputs[name]) for name in inputs}
        while promoted := _promoted(digits, len(outputs)):
            digits |= promoted
        named = sorted(pair for pair in digits.items() if pair[1].size > 1)
        return Layout(tuple(named), tuple(outputs))

    @staticmethod
    def from_bits(**inputs: Iterable[Vector]) -> Layout:
        return Layout.of({name: Digits(tuple(bits)) for name, bits in inputs.items()})

    def __str__(self) -> str:
        order = sorted(self.inputs, key=lambda pair: pair[0] != "register")
        return ", ".join(f"{name} = {digits}" for name, digits in order)

    def digits(self, name: str) -> Digits:
        return dict(self.inputs).get(name, Digits())

    def size(self, name: str) -> int:
        return self.digits(name).size

    @cached_property
    def bit_shape(self) -> Vector:
        """The power-of-two extents within which the bits move."""
        return _bit_shape(dict(self.inputs).values(), len(self.outputs))

    @cached_property
    def shape(self) -> Vector:
        repeats = [repeat for _, digits in self.inputs for repeat in digits.repeats]
        return tuple(
            max([extent, *(times * step[axis] for times, step in repeats)])
            for axis, extent in enumerate(self.bit_shape)
        )

    def __call__(self, **inputs: Index) -> tuple[Index, ...]:
        """The outputs; an input that is left out is 0. Run-time values make it emit code."""
        return tuple(formula(inputs) for formula in self._formulas)

    def at(self, **inputs: int) -> Vector:
        """The outputs for inputs that are known now."""
        return tuple(value for value in self(**inputs) if isinstance(value, int))

    @cached_property
    def _formulas(self) -> list[Formula]:
        def fields(axis: int, *, of_bits: bool) -> list[Field]:
            return [
                Field(name, place, times, step[axis], is_top=place * times == digits.size)
                for name, digits in self.inputs
                for place, (times, step) in digits.placed()
                if step[axis] and (place < 1 << len(digits.bits)) == of_bits
            ]

        axes = range(len(self.outputs))
        return [Formula(fields(a, of_bits=True), fields(a, of_bits=False)) for a in axes]

    def only(self, *names: str) -> Layout:
        """This layout with the other inputs held at 0."""
        return Layout(tuple(pair for pair in self.inputs if pair[0] in names), self.outputs)

    def repeated(self, name: str, axis: int | None, times: int) -> Layout:
        """With a new top digit of `name`, which lays copies along `axis`, or all in one place."""
        step = tuple(extent * (each == axis) for each, extent in enumerate(self.shape))
        bits, repeats = self.digits(name)
        inputs = {**dict(self.inputs), name: Digits(bits, (*repeats, Repeat(times, step)))}
        return Layout.of(inputs, self.outputs)

    def compose(self, inner: Layout) -> Layout:
        """The map `self(inner(x))`. It is refused where a digit would carry into another."""
        return Layout.of(
            {name: self._image(digits, inner.outputs) for name, digits in inner.inputs},
            self.outputs,
        )

    def _image(self, digits: Digits, names: Sequence[str]) -> Digits:
        def image(step: Vector) -> Vector:
            return self.at(**dict(zip(names, step, strict=True)))

        def is_linear(step: Vector) -> bool:
            widths = (len(self.digits(name).bits) for name in names)
            return all(at < 1 << width for at, width in zip(step, widths, strict=True))

        if not all(map(is_linear, digits.bits)):
            raise Error(f"the bits of {digits} reach into the repeats of {self}")
        pieces = [piece for repeat in digits.repeats for piece in self._cut(repeat, names)]
        repeats = tuple(Repeat(times, image(step)) for times, step in pieces)
        return Digits(tuple(map(image, digits.bits)), repeats)

    def _cut(self, repeat: Repeat, names: Sequence[str]) -> Iterator[Repeat]:
        """`repeat` in pieces, each of which stays within one of this layout's digits."""
        times, step = repeat
        moved = [(name, at) for name, at in zip(names, step, strict=True) if at]
        if not moved:
            yield repeat
            return
        (name, at), *others = moved
        for place, digit in self.digits(name).placed() if not others else ():
            room, rest = divmod(place * digit.times, at)
            if at % place or rest or room < 2 or not self._adds(name, place):
                continue
            if room % times == 0:
                yield repeat
                return
            if times % room == 0:
                yield Repeat(room, step)
                yield from self._cut(Repeat(times // room, _scaled(step, room)), names)
                return
        raise Error(f"the repeat {times} * {list(step)} straddles the digits of {self}")

    def _adds(self, name: str, place: int) -> bool:
        """Whether that digit's step may be added, since no other bit flips what it sets."""
        digits = self.digits(name)
        if place >= 1 << len(digits.bits):
            return True
        own = digits.bits[place.bit_length() - 1]
        steps = (step for _, each in self.inputs for step in each.bits)
        return sum(any(a & b for a, b in zip(own, step, strict=True)) for step in steps) <= 1

    @cached_property
    def inverse(self) -> Layout:
        """From coordinates to inputs. Where several hold an element, it gives the least."""
        names = [name for name, _ in self.inputs]
        bits: list[tuple[Vector, Vector]] = []
        repeats: list[tuple[Repeat, Vector]] = []
        for name, digits in self.inputs:
            for place, digit in digits.placed():
                origin = tuple(place * (each == name) for each in names)
                if place < 1 << len(digits.bits):
                    bits.append((digit.step, origin))
                else:
                    repeats.append((digit, origin))
        solved = _solved(bits)
        inverted = {}
        for axis, (name, extent) in enumerate(zip(self.outputs, self.bit_shape, strict=True)):
            units = [
                _unit(axis, 1 << bit, self.bit_shape) for bit in range(extent.bit_length() - 1)
            ]
            for unit in (unit for unit in units if unit not in solved):
                raise Error(f"nothing in the layout {self} holds the element {list(unit)}")
            outside = self._inverse_repeats(axis, repeats)
            inverted[name] = Digits(tuple(solved[unit] for unit in units), tuple(outside))
        return Layout.of(inverted, names)

    def _inverse_repeats(
        self, axis: int, repeats: Sequence[tuple[Repeat, Vector]]
    ) -> Iterator[Repeat]:
        extent = self.bit_shape[axis]
        along = (pair for pair in repeats if pair[0].step[axis])
        for (times, step), origin in sorted(along, key=lambda pair: pair[0].step[axis]):
            if step != (wanted := _unit(axis, extent, self.bit_shape)):
                raise Error(f"a repeat of {self} steps by {list(step)}, not by {list(wanted)}")
            yield Repeat(times, origin)
            extent *= times


def _unit(axis: int, length: int, like: Vector) -> Vector:
    return tuple(length * (each == axis) for each in range(len(like)))


def _scaled(step: Vector, factor: int) -> Vector:
    return tuple(at * factor for at in step)


def _xor(a: Vector, b: Vector) -> Vector:
    return tuple(map(xor, a, b))


def _bit_shape(inputs: Iterable[Digits], rank: int) -> Vector:
    steps = [step for digits in inputs for step in digits.bits]
    return tuple(1 << max((s[a] for s in steps), default=0).bit_length() for a in range(rank))


def _merged(digits: Digits) -> Digits:
    """Repeats that go on from each other become one."""
    repeats: list[Repeat] = []
    for repeat in (repeat for repeat in digits.repeats if repeat.times > 1):
        if repeats and repeat.step == _scaled(repeats[-1].step, repeats[-1].times):
            repeat = Repeat(repeats[-1].times * repeat.times, repeats.pop().step)
        repeats.append(repeat)
    return Digits(digits.bits, tuple(repeats))


def _promoted(inputs: Mapping[str, Digits], rank: int) -> dict[str, Digits]:
    """An input whose lowest repeat can give up a bit, which doubles `bit_shape` or stays put."""
    bit_shape = _bit_shape(inputs.values(), rank)
    steps = [
        (0,) * rank,
        *(_unit(axis, extent, bit_shape) for axis, extent in enumerate(bit_shape)),
    ]
    for name, (bits, repeats) in inputs.items():
        if repeats and repeats[0].times % 2 == 0 and repeats[0].step in steps:
            times, step = repeats[0]
            rest = Repeat(times // 2, _scaled(step, 2))
            return {name: _merged(Digits((*bits, step), (rest, *repeats[1:])))}
    return {}


def _solved(bits: Sequence[tuple[Vector, Vector]]) -> dict[Vector, Vector]:
    """Gauss-Jordan elimination over GF(2) on (step, input) pairs. Gives the reduced pairs."""

    def eliminated(row: tuple[Vector, Vector], by: tuple[Vector, Vector]) -> tuple[Vector, Vector]:
        step = _xor(row[0], by[0])
        return (step, _xor(row[1], by[1])) if step < row[0] else row

    rows: list[tuple[Vector, Vector]] = []
    for row in bits:
        row = reduce(eliminated, rows, row)
        if any(row[0]):
            rows = [*(eliminated(other, row) for other in rows), row]
    return dict(rows)
