"""A `tile.grid` as the tile orders see it: rows and columns of work items.

The spans along the main product's M and N are the rows and columns. All other extents are batches,
which lie one below another.
"""

from collections.abc import Sequence
from math import prod

from xdsl.ir import BlockArgument

from lowdialect.algorithms.integers import Index, ceil_div, maximum, minimum
from lowdialect.algorithms.tiles.balanced import (
    BalancedSpan,
    balancing_workers,
    span_at,
    span_count,
)
from lowdialect.algorithms.tiles.orders import WorkItem
from lowdialect.tile.types import SpanType, span_of
from lowpasses.plan.config import KernelConfig, static_tiles
from lowpasses.plan.work import grid_tile, span_widths
from lowpasses.roles.lowering.scalars import Scalars, SpanPosition


class WorkItems:
    def __init__(self, scalars: Scalars, config: KernelConfig) -> None:
        self.scalars = scalars
        self.config = config
        self.b = scalars.b
        self.grid = config.profile.program.grid
        self.batches = config.profile.batches
        self.rows, self.cols = config.profile.grid_arguments

    def _count(self, argument: BlockArgument | None) -> Index:
        if argument is None:
            return 1
        extent = self.grid.extents[argument.index]
        if not isinstance(argument.type, SpanType):
            return self.scalars.count(extent, 1)
        axis = span_of(argument).axis
        step = self.scalars.indices.step(axis)
        return self.b.named(f"tiles_{axis}", self.scalars.count(extent, step))

    def rows_per_batch(self) -> Index:
        """Rounded up, so that no cluster straddles two batches."""
        blocks = self.config.plan.cluster[0] if self.batches else 1
        return ceil_div(self._count(self.rows), blocks) * blocks

    def batch_count(self) -> Index:
        return prod(map(self._count, self.batches))

    def tiles(self) -> Sequence[Index]:
        """Along M, N and K."""
        loop = self.config.split_loop
        steps = 1 if loop is None else self.scalars.trips(loop)
        plan = self.config.plan
        # Balancing makes a block's start longer, and known rows spare the order a division.
        known, _ = static_tiles(self.config.profile, plan) if plan.balance else (None, None)
        return known or self.rows_per_batch() * self.batch_count(), self._columns(), steps

    def _columns(self) -> Index:
        plan = self.config.plan
        if not plan.balance:
            return self._count(self.cols)
        assert plan.grid is not None and self.cols is not None
        axis = span_of(self.cols).axis
        items = ceil_div(self.rows_per_batch() * self.batch_count(), plan.cluster[0]) * plan.split_k
        tile = grid_tile(self.config.profile, plan)
        workers = balancing_workers(plan.schedule, plan.cluster, prod(plan.grid))
        size = self.scalars.count(self.grid.extents[self.cols.index], 1)
        return self.b.named(
            f"tiles_{axis}", span_count(size, tile, plan.cluster[1], items, workers)
        )

    def widest_span(self) -> Index:
        """Of a balanced axis, in this launch."""
        return self._span(0).width

    def _span(self, number: Index) -> BalancedSpan:
        assert self.cols is not None
        size = self.scalars.count(self.grid.extents[self.cols.index], 1)
        widths = span_widths(self.config.profile, self.config.plan)
        return span_at(number, size, self._columns(), widths)

    def enter(self, item: WorkItem, batch: Index | None) -> None:
        """Give the grid's arguments their values. With no `batch`, rows count through all."""
        row = self.b.nonnegative(item.row)
        if self.batches and batch is None:
            rows = maximum(self.rows_per_batch(), 1)
            batch = row // rows
            row = row % rows
        if self.batches and batch is not None:
            for argument in self.batches[:0:-1]:
                count = maximum(self._count(argument), 1)
                self._bind(argument, batch % count)
                batch = batch // count
            self._bind(self.batches[0], self.b.named("batch", batch))
        self._bind(self.rows, row, "row")
        self._bind(self.cols, self.b.nonnegative(item.col), "col")

    def _bind(self, argument: BlockArgument | None, number: Index, name: str = "") -> None:
        if argument is None:
            return
        if not isinstance(argument.type, SpanType):
            return self.scalars.bind(argument, number)
        axis = str(span_of(argument).axis)
        extent = self.grid.extents[argument.index]
        if axis == self.config.geometry.balanced:
            size = self.scalars.count(extent, 1)
            start, width = map(self.b.named, (name, "width"), self._span(number))
            stop = minimum(start + width, size)
            self.scalars.positions[axis] = SpanPosition(start, stop, number, width)
            return
        start = self.b.named(name or axis, number * self.scalars.indices.step(axis))
        stop = self.scalars[extent]
        self.scalars.positions[axis] = SpanPosition(start, stop, number)
