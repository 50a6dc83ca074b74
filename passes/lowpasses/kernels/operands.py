"""A matmul's arrays as its kernel sees them: how many tiles they have, and where each tile lies."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from itertools import count
from math import prod
from typing import Any, NamedTuple

from xdsl.dialects.builtin import MemRefType

from lowdialect.abi import UNIT_AXIS
from lowdialect.algorithms.integers import Index, ceil_div, maximum
from lowdialect.algorithms.tiles.orders import WorkItem
from lowdialect.sched.structure import Launch
from lowdialect.tile import MatmulOp
from lowpasses.builder.kernel import KernelBuilder, Value
from lowpasses.plan.matmul_config import MatmulConfig

LHS, RHS, OUT = range(3)
Origin = Mapping[str, Index]
"""An index along each axis, by its letter."""


class TileAccess(NamedTuple):
    """A tile of a global array, as the operands and options of the op that reads or writes it."""

    operands: list[Value]
    options: dict[str, Any]


class Operands:
    def __init__(self, b: KernelBuilder, op: MatmulOp, config: MatmulConfig) -> None:
        assert op.parent is not None
        self.b, self.plan, self.problem = b, config.plan, config.problem
        self._positions = [op.parent.args.index(array) for array in op.arrays]

    def _size(self, letter: str) -> Index:
        facts = self.problem.arrays
        which = next(number for number, array in enumerate(facts) if letter in array.axes)
        array = self.b.arguments[self._positions[which]]
        return self.b.size(array, facts[which].axes.index(letter), letter)

    def _count(self, axis: int) -> Index:
        letter = "mnk"[axis]
        return self.b.named(f"tiles_{letter}", ceil_div(self._size(letter), self.plan.tile[axis]))

    def _rows_per_batch(self) -> Index:
        """The tiles along M in one batch, rounded up so that no cluster straddles two batches."""
        blocks = self.plan.cluster[0] if self.problem.batch_axes else 1
        return ceil_div(self._count(0), blocks) * blocks

    def tiles(self) -> list[Index]:
        """Along M, N and K. Batches lie one below another along M."""
        batches = prod(map(self._size, self.problem.batch_axes))
        return [self._rows_per_batch() * batches, self._count(1), self._count(2)]

    def origin(self, item: WorkItem) -> dict[str, Index]:
        b, origin = self.b, dict[str, Index]()
        row = b.nonnegative(item.row)
        if letters := self.problem.batch_axes:
            rows = maximum(self._rows_per_batch(), 1)
            rest, row = row // rows, row % rows
            for letter in letters[:0:-1]:
                size = maximum(self._size(letter), 1)
                rest, origin[letter] = rest // size, rest % size
            origin[letters[0]] = b.named("batch", rest)
        origin["m"] = b.named("row", row * self.plan.tile[0])
        return origin | {"n": b.named("col", b.nonnegative(item.col) * self.plan.tile[1])}

    def window(self, which: int, origin: Origin) -> TileAccess:
        axes, letters = self.problem.arrays[which].axes, ("mk", "nk", "mn")[min(which, OUT)]
        spans = zip("mnk", self.problem.sizes, self.plan.tile, self.plan.cluster, strict=True)
        even = {x for x, size, side, n in spans if size is not None and size % (side * n) == 0}
        options: dict[str, Any] = {"in_bounds": tuple(letter in even for letter in letters)}
        if not axes.endswith(letters):
            options["axes"] = tuple(map(axes.find, letters))
        array = self.b.arguments[self._positions[which]]
        return TileAccess([array, *({UNIT_AXIS: 0, **origin}[letter] for letter in axes)], options)

    def describe(self, launch: Launch) -> Launch:
        """Add each argument's axes and alignment.

        An array that is used twice, as in A times A transposed, makes two letters one.
        """
        facts: dict[int, Any] = {}
        same = {letter: letter for array in self.problem.arrays for letter in array.axes}
        for position, array in zip(self._positions, self.problem.arrays, strict=True):
            for first, second in zip(
                facts.setdefault(position, array).axes, array.axes, strict=True
            ):
                same = {k: same[first] if v == same[second] else v for k, v in same.items()}
        unified, spare = str.maketrans(same), (c for c in map(chr, count(65)) if c.isupper())
        axes, align = [], []
        for position, argument in enumerate(self.b.arguments):
            assert isinstance(argument.type, MemRefType)
            unused = "".join(next(spare) for _ in argument.type.shape if position not in facts)
            axes.append(facts[position].axes.translate(unified) if position in facts else unused)
            align.append(facts[position].align if position in facts else 1)
        batches = self.problem.batch_axes * bool(launch.workspace_axes)
        return replace(
            launch,
            axes=tuple(axes),
            align=tuple(align),
            grid_axes=(
                launch.grid_axes[0].translate(unified),
                launch.grid_axes[1].translate(unified),
            ),
            workspace_axes=(launch.workspace_axes + batches).translate(unified),
            workspace_per=launch.workspace_per + (1,) * len(batches),
        )
