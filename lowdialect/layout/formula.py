"""One output of a layout as a few shifts, masks, adds and xors, for numbers and run-time values.

Neighbouring bits that move together are one field. Adding is preferred to xor, since a constant
that is added can end up in an instruction's immediate offset.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from operator import add, xor
from typing import NamedTuple

from lowdialect.algorithms.integers import Index


class Field(NamedTuple):
    """The term `input // place % radix * step`."""

    input: str
    place: int
    radix: int
    step: int
    is_top: bool
    """The input has no higher digit, so it needs no remainder."""

    def of(self, inputs: Mapping[str, Index]) -> Index:
        value = inputs.get(self.input, 0) // self.place
        return (value if self.is_top else value % self.radix) * self.step


class Formula:
    def __init__(self, bits: Sequence[Field], repeats: Sequence[Field]) -> None:
        """Each bit adds one place of its step that no other has taken, and flips the rest."""
        added = list(repeats)
        flips: list[Field] = []
        taken = 0
        for bit in sorted(bits, key=lambda bit: bit.step.bit_count()):
            places = [1 << at for at in range(bit.step.bit_length()) if bit.step >> at & 1]
            own = max((place for place in places if not place & taken), default=0)
            taken |= own
            for place in places:
                (added if place == own else flips).append(bit._replace(step=place))
        highest = max((flip.step for flip in flips), default=0)
        self._flips = _joined(flips)
        self._flipped = _joined(f for f in added if f.step <= highest and f not in repeats)
        self._added = _joined(f for f in added if f.step > highest or f in repeats)

    def __call__(self, inputs: Mapping[str, Index]) -> Index:
        def total(fields: Sequence[Field]) -> Index:
            return reduce(add, (field.of(inputs) for field in fields), 0)

        flips: Index = reduce(xor, (flip.of(inputs) for flip in self._flips), 0)
        return total(self._added) + (total(self._flipped) ^ flips)


def _joined(fields: Iterable[Field]) -> list[Field]:
    joined: list[Field] = []
    for field in sorted(fields):
        for index, low in enumerate(joined):
            ends = (low.input, low.place * low.radix, low.step * low.radix)
            if ends == (field.input, field.place, field.step):
                joined[index] = low._replace(radix=low.radix * field.radix, is_top=field.is_top)
                break
        else:
            joined.append(field)
    return joined
