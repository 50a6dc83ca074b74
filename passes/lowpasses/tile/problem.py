"""A matmul as the planner sees it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from xdsl.ir import SSAValue

from lowdialect.errors import Error
from lowdialect.tile.matmul import Computation
from lowpasses.arrays import ArrayFacts


@dataclass(frozen=True)
class Problem:
    arrays: tuple[ArrayFacts, ...]
    """lhs, rhs and out."""
    fill: float | None

    @staticmethod
    def of(arrays: Sequence[SSAValue], computation: Computation, align: Sequence[int]) -> Problem:
        if any(bytes not in (1, 2, 4, 8, 16) for bytes in align):
            raise Error(f"align is {','.join(map(str, align))}; each must be 1, 2, 4, 8 or 16")
        facts = map(ArrayFacts.of, arrays, computation.axes, align)
        return Problem(tuple(facts), computation.fill)

    @property
    def operands(self) -> tuple[ArrayFacts, ArrayFacts]:
        return self.arrays[0], self.arrays[1]

    @property
    def out(self) -> ArrayFacts:
        return self.arrays[2]

    @cached_property
    def sizes(self) -> tuple[int | None, int | None, int | None]:
        """M, N and K; None where only the launch knows."""
        known = {
            letter: size
            for array in self.arrays
            for letter, size in zip(array.axes, array.shape, strict=True)
            if size is not None
        }
        return known.get("m"), known.get("n"), known.get("k")

    def tiles(self, tile: Sequence[int]) -> list[int | None]:
        return [size and -(-size // side) for size, side in zip(self.sizes, tile, strict=True)]
