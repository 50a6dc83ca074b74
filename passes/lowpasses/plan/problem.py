"""A matmul as the planner sees it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod

from xdsl.ir import Region, SSAValue

from lowdialect.errors import Error
from lowpasses.arrays import ArrayFacts

SWAP_M_AND_N = str.maketrans("mn", "nm")


@dataclass(frozen=True)
class Problem:
    arrays: tuple[ArrayFacts, ...]
    """lhs, rhs, out, and then what the epilogue reads."""
    epilogue_ops: int = 0

    @staticmethod
    def of(
        arrays: Sequence[SSAValue], axes: Sequence[str], align: Sequence[int], epilogue: Region
    ) -> Problem:
        if any(bytes not in (1, 2, 4, 8, 16) for bytes in align):
            raise Error(f"align is {','.join(map(str, align))}; each must be 1, 2, 4, 8 or 16")
        # A library function stands for about a dozen instructions.
        ops = sum(12 if op.dialect_name() == "math" else 1 for op in epilogue.walk() if op.operands)
        return Problem(tuple(map(ArrayFacts.of, arrays, axes, align)), ops)

    def swapped(self) -> Problem:
        """The same product, seen as out transposed = rhs transposed x lhs transposed."""
        lhs, rhs, *rest = (replace(a, axes=a.axes.translate(SWAP_M_AND_N)) for a in self.arrays)
        return replace(self, arrays=(rhs, lhs, *rest))

    @property
    def operands(self) -> tuple[ArrayFacts, ArrayFacts]:
        return self.arrays[0], self.arrays[1]

    @property
    def out(self) -> ArrayFacts:
        return self.arrays[2]

    @property
    def extras(self) -> tuple[ArrayFacts, ...]:
        return self.arrays[3:]

    @cached_property
    def batch_axes(self) -> str:
        return "".join(letter for letter in self.out.axes if letter not in "mn")

    @cached_property
    def _known(self) -> dict[str, int]:
        pairs = (pair for a in self.arrays for pair in zip(a.axes, a.shape, strict=True))
        return {letter: size for letter, size in pairs if size is not None}

    @cached_property
    def sizes(self) -> tuple[int | None, int | None, int | None]:
        """M, N and K; None where only the launch knows."""
        return self._known.get("m"), self._known.get("n"), self._known.get("k")

    @property
    def batches(self) -> int | None:
        sizes = [self._known[letter] for letter in self.batch_axes if letter in self._known]
        return prod(sizes) if len(sizes) == len(self.batch_axes) else None

    def tiles(self, tile: Sequence[int], cluster_rows: int = 1) -> list[int | None]:
        """Along M, N and K. Batches lie one below another, each in whole clusters."""
        m, n, k = (size and -(-size // side) for size, side in zip(self.sizes, tile, strict=True))
        if self.batch_axes:
            batches = self.batches
            m = (
                None
                if m is None or batches is None
                else -(-m // cluster_rows) * cluster_rows * batches
            )
        return [m, n, k]
