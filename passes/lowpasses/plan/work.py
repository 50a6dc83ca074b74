"""How much a kernel has to do at the sizes that a plan is judged at."""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy
from functools import cached_property
from math import ceil, prod
from typing import Any, TypeAlias

import numpy as np
from xdsl.dialects import arith, scf
from xdsl.ir import Operation

from lowdialect.algorithms.integers import ceil_div, round_up
from lowdialect.algorithms.tiles.balanced import allowed_widths, balancing_workers, span_count
from lowdialect.errors import Error
from lowdialect.tile.compute import RelayoutOp, TileMapOp, TileReduceOp
from lowdialect.tile.control import SpanLoopOp
from lowdialect.tile.decisions import Plan
from lowdialect.tile.types import Axis, SpanType, is_tile, span_of, tile_of
from lowpasses.plan.profile import Profile
from lowpasses.tile.program import loops_around

Amount: TypeAlias = Any
"""A number, or a NumPy array of them where one plan is judged at many sizes at once."""

ASSUMED_SIZE = 4096
"""Stands in for a size that is known only at launch, unless `expect` gives a better guess."""
_ASSUMED_TRIPS = 16
_LIBRARY_CALL = 12
"""The instructions that a `math` op stands for."""


def instructions(op: Operation) -> int:
    """For each element of an op that is no product."""
    if not isinstance(op, TileMapOp):
        return int(isinstance(op, TileReduceOp | RelayoutOp))
    inner = [each for each in op.body.block.ops if each.operands]
    return sum(
        _LIBRARY_CALL if each.dialect_name() == "math" and each.name != "math.fma" else 1
        for each in inner
    )


def _guess(profile: Profile, axis: str) -> int:
    """A loop from `start` to `min(start + c, ...)` is taken to cover all `c`."""
    _, _, start, stop = profile.program.spans[axis]
    for end in stop.owner.operands if isinstance(stop.owner, arith.MinSIOp) else ():
        if isinstance(end.owner, arith.AddiOp) and end.owner.lhs is start:
            return profile.indices.static(end.owner.rhs) or ASSUMED_SIZE
    return ASSUMED_SIZE


def usable_sms(num_sms: int, cluster: tuple[int, int, int]) -> int:
    """The SMs that such clusters can fill: each stays in one GPC, and some GPCs have SMs over."""
    return num_sms * 10 // 11 if prod(cluster) > 2 else num_sms


def grid_tile(profile: Profile, plan: Plan) -> tuple[int, int]:
    """The rows and columns of a work item."""
    steps = profile.steps(plan.tile)
    rows, cols = (steps.get(str(axis), 1) for axis in profile.grid_axes)
    return rows, cols


def span_widths(profile: Profile, plan: Plan) -> range:
    """Those that a balanced span may have."""
    unit = max(each.atom.step_n for each in profile.products)
    return allowed_widths(grid_tile(profile, plan), unit)


class Workload:
    """The extents of a kernel's loops: static, expected or assumed."""

    def __init__(self, profile: Profile, expect: Sequence[int] | None, num_sms: int) -> None:
        self.profile = profile
        self.num_sms = num_sms
        free = profile.free_axes
        if expect is not None and len(expect) not in (len(free), len(free) + 1):
            wanted = (
                f"a number for each of {', '.join(free).upper()}, and maybe one for the batches"
            )
            raise Error(f"expect takes {wanted}, not {len(expect)} numbers")
        guesses = dict(zip(free, expect or (), strict=False))
        lengths = {axis: profile.indices.length(axis) for axis in profile.program.spans}
        self.is_guess = expect is None and None in map(lengths.get, free)
        self.extents: dict[str, Amount] = {
            axis: max(guesses.get(axis, _guess(profile, axis)) if length is None else length, 1)
            for axis, length in lengths.items()
        }
        grid = profile.program.grid
        plain = [
            extent
            for each, extent in zip(grid.body.block.args, grid.extents, strict=True)
            if not isinstance(each.type, SpanType)
        ]
        known = list(map(profile.indices.static, plain))
        is_expected = None in known and expect is not None and len(expect) > len(free)
        self.batches = max(expect[-1] if expect and is_expected else prod(filter(None, known)), 1)

    def extent(self, axis: Axis) -> Amount:
        return axis if isinstance(axis, int) else self.extents[axis]

    def resized(self, axis: str, extent: Amount) -> Workload:
        other = copy(self)
        other.extents = self.extents | {axis: extent}
        return other

    @cached_property
    def triangular(self) -> set[Operation]:
        """The loops whose length grows with the grid's row, as under a causal mask."""
        rows = self.profile.grid_arguments[0]
        loops = self.profile.program.all_of(SpanLoopOp)
        return {loop for loop in loops if rows in self.profile.sources.behind([loop.stop])}


class Work:
    """A workload in the tiles of one plan."""

    def __init__(self, workload: Workload, plan: Plan) -> None:
        self.workload = workload
        self.profile = workload.profile
        self.plan = plan
        self.steps: dict[str, Amount] = dict(self.profile.steps(plan.tile))
        self.balanced = self.profile.grid_axes[1] if plan.balance else None
        if self.balanced:
            self._balance(self.balanced)

    def _balance(self, axis: str) -> None:
        """Its widest span stands for all."""
        plan = self.plan
        size = self.workload.extent(axis)
        blocks = prod(plan.grid or [usable_sms(self.workload.num_sms, plan.cluster)])
        items = self._items_beside_columns() // plan.cluster[0] * plan.split_k
        workers = balancing_workers(plan.schedule, plan.cluster, blocks)
        tile = grid_tile(self.profile, plan)

        def count(size: Amount, items: Amount) -> Amount:
            return span_count(size, tile, plan.cluster[1], items, workers)

        is_one = np.ndim(size + items) == 0
        self._spans = (count if is_one else np.vectorize(count, otypes=[int]))(size, items)
        widths = span_widths(self.profile, plan)
        # The width of `span_at(0, ...)`, for all sizes at once.
        even = ceil_div(size, self._spans * widths.step) * widths.step
        self.steps[axis] = np.maximum(even, widths.start)

    def step(self, axis: Axis) -> Amount:
        return axis if isinstance(axis, int) else self.steps[axis]

    def multiplied(self, axis: Axis) -> Amount:
        """A short tile takes as long to multiply as one that fills its warps."""
        if not self.balanced or axis != self.profile.grid_axes[0]:
            return self.step(axis)
        assert self.profile.main is not None
        return round_up(self.step(axis), self.profile.main.atom.shape[0] * self.plan.warps[0])

    def real(self, axis: Axis) -> Amount:
        """The lines of a tile that are no padding."""
        return np.minimum(self.step(axis), self.workload.extent(axis))

    def tiles(self, axis: Axis, blocks: int = 1) -> Amount:
        """With those that only pad a cluster."""
        if axis == self.balanced:
            return self._spans
        return ceil_div(self.workload.extent(axis), self.step(axis) * blocks) * blocks

    @cached_property
    def items(self) -> Amount:
        return prod(self.grid_tiles)

    @property
    def grid_tiles(self) -> tuple[Amount, Amount]:
        """The rows and the columns of the tile order."""
        return self._items_beside_columns(), self._grid_tiles(1)

    def _grid_tiles(self, side: int) -> Amount:
        axis = self.profile.grid_axes[side]
        return self.tiles(axis, self.plan.cluster[side]) if axis else 1

    def _items_beside_columns(self) -> Amount:
        batches = self.profile.batches
        spans = (span_of(each).axis for each in batches if isinstance(each.type, SpanType))
        return self.workload.batches * self._grid_tiles(0) * prod(map(self.tiles, spans))

    def elements(self, op: Operation) -> Amount:
        """Of an op's largest tile."""
        tiles = (tile_of(value) for value in (*op.operands, *op.results) if is_tile(value))
        return max(self.step(tile.rows) * self.step(tile.cols) for tile in tiles)

    def trips(self, op: Operation) -> Amount:
        """How often a work item runs an op, on average."""
        return prod(map(self._trips, loops_around(op)))

    def _trips(self, loop: Operation) -> Amount:
        if isinstance(loop, scf.ForOp):
            first, stop, step = map(self.profile.indices.static, loop.operands[:3])
            return (
                _ASSUMED_TRIPS
                if first is None or stop is None or not step
                else max(ceil((stop - first) / step), 1)
            )
        assert isinstance(loop, SpanLoopOp)
        axis = loop.span.axis
        if loop not in self.workload.triangular:
            return self.tiles(axis)
        rows = self.profile.grid_axes[0] or 1
        reach = self.workload.extent(rows) + max(self.step(rows), self.step(axis))
        return np.maximum(reach / 2 / self.step(axis), 1)
