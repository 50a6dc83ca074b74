"""The option `expect`: how long each loop of a traced kernel is likely to be, for the planner."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod

from xdsl.dialects import scf
from xdsl.dialects.func import FuncOp
from xdsl.ir import BlockArgument, SSAValue

from lowdialect.abi import Given
from lowdialect.algorithms.integers import ceil_div
from lowdialect.tile.control import RangeOp, StartOp, StopOp
from lowdialect.tile.types import SpanType, span_of
from lowpasses.builder.language.sizes import ArrayAxis, axes_under, evaluate, span_loops
from lowtools.language.arguments import shape_of
from lowtools.runtime.planned import size_bucket

_UNKNOWN_EXTENT = 1024
_EXACT_COUNTS = 16


class Extents:
    """The loops of one kernel."""

    def __init__(self, function: FuncOp) -> None:
        self._body = function.body.block
        self._loops = {
            subscript: (start, stop) for subscript, start, stop in span_loops(self._body)
        }

    def expected(self, given: Sequence[Given]) -> tuple[int, ...]:
        """The extent of each span that is left to the compiler, then the other work items' count.

        They are rounded up, so that similar calls share a plan.
        """
        others = prod(
            ceil_div(self._extent(subscript, given, 1), step)
            for subscript, (start, _) in self._loops.items()
            if start is None and (step := _step(subscript))
        )
        free = [self._extent(each, given, others) for each in self._loops if not _step(each)]
        return *map(size_bucket, free), others if others <= _EXACT_COUNTS else size_bucket(others)

    def _extent(self, subscript: SSAValue, given: Sequence[Given], others: int) -> int:
        start, stop = self._bounds(subscript, given)
        if start is not None and stop is not None:
            return max(stop - start, 1)
        # A bound comes from data. If both do, the work items are taken to share the axis.
        sizes = (shape_of(given[argument])[axis] for argument, axis in axes_under(subscript))
        return max(max(sizes, default=_UNKNOWN_EXTENT) // (others if start is None else 1), 1)

    def _bounds(self, subscript: SSAValue, given: Sequence[Given]) -> tuple[int | None, int | None]:
        start, stop = self._loops[subscript]
        return 0 if start is None else self._typical(start, given), self._typical(stop, given)

    def _typical(self, value: SSAValue, given: Sequence[Given]) -> int | None:
        """A value that changes from one work item or step to the next counts as its mean."""

        def leaf(source: SSAValue) -> int | None:
            if (axis := ArrayAxis.of(source)) is not None:
                return shape_of(given[axis.argument])[axis.axis]
            if isinstance(op := source.owner, StartOp | StopOp | RangeOp):
                return self._typical(op.operands[0], given)
            if not isinstance(source, BlockArgument):
                return None
            if source.block is self._body:
                return int(number) if not isinstance(number := given[source.index], tuple) else None
            if source in self._loops:
                return _middle(*self._bounds(source, given))
            if isinstance(loop := source.block.parent_op(), scf.ForOp) and not source.index:
                return _middle(self._typical(loop.lb, given), self._typical(loop.ub, given))
            return None

        return evaluate(value, leaf)


def _step(subscript: SSAValue) -> int | None:
    return span_of(subscript).size if isinstance(subscript.type, SpanType) else 1


def _middle(start: int | None, stop: int | None) -> int | None:
    return None if start is None or stop is None else (start + stop) // 2
