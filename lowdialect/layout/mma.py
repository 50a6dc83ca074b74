"""The layouts that a matrix instruction gives one warp's block of each operand."""

from __future__ import annotations

from typing import NamedTuple

from lowdialect.layout.linear import COLUMN, ROW, Layout, Vector


def rows(*steps: int) -> list[Vector]:
    """Bits that step down the rows."""
    return [(step, 0) for step in steps]


def columns(*steps: int) -> list[Vector]:
    return [(0, step) for step in steps]


class MmaLayouts(NamedTuple):
    """The fragment layouts of one MMA instruction. An `lhs` is M x K, and an `rhs` is N x K."""

    acc: Layout
    lhs: Layout
    rhs: Layout
    swapped: bool = False
    """The instruction takes the `rhs` as its A, and so computes the transposed product."""

    def chained(self) -> MmaLayouts:
        """With K reordered, if that lets an accumulator become an `lhs` without leaving its lanes.

        A product does not notice the order of K, so long as both operands have the same.
        """
        lanes = list(zip(self.lhs.digits("lane").bits, self.acc.digits("lane").bits, strict=True))
        if any(a[ROW] != b[ROW] or bool(a[COLUMN]) != bool(b[COLUMN]) for a, b in lanes):
            return self
        moved = {lhs[COLUMN]: acc[COLUMN] for lhs, acc in lanes}
        along_m, along_k = map(_powers_below, self.lhs.shape)
        free = (step for step in along_k if step not in moved.values())
        reorder = Layout.from_bits(
            row=rows(*along_m), column=columns(*(moved.get(step) or next(free) for step in along_k))
        )
        return self._replace(lhs=reorder.compose(self.lhs), rhs=reorder.compose(self.rhs))

    def for_bits(self, bits: int) -> MmaLayouts:
        """For operands of so many bits. Two bytes along K lie where one 16-bit element does."""
        return (
            self._replace(lhs=_in_bytes(self.lhs), rhs=_in_bytes(self.rhs)) if bits == 8 else self
        )

    def takes(self, acc: Layout, lhs: Layout, rhs: Layout) -> bool:
        """Whether these are its own layouts, but for one reordering of K in both operands."""
        if acc != self.acc or lhs.shape != self.lhs.shape:
            return False
        reorder = lhs.compose(self.lhs.inverse)
        keeps_rows = list(reorder.digits("row").bits) == rows(*_powers_below(lhs.shape[ROW]))
        return keeps_rows and (lhs, rhs) == (reorder.compose(self.lhs), reorder.compose(self.rhs))


def _in_bytes(operand: Layout) -> Layout:
    def doubled(name: str) -> list[Vector]:
        return [(row, 2 * column) for row, column in operand.digits(name).bits]

    return Layout.from_bits(register=[*columns(1), *doubled("register")], lane=doubled("lane"))


def _powers_below(extent: int) -> list[int]:
    return [1 << bit for bit in range(extent.bit_length() - 1)]
