"""A tile program as a reference. Its sizes and integers are chosen by what they index."""

from collections.abc import Iterator, Mapping, Sequence
from math import prod
from typing import Any

import ml_dtypes
import numpy as np
from xdsl.dialects import arith
from xdsl.dialects.func import FuncOp
from xdsl.ir import BlockArgument, Operation, SSAValue

from lowdialect.abi import Abi, ArrayArgument
from lowdialect.algorithms.integers import ceil_div
from lowdialect.diagnostics import OpError
from lowdialect.dtypes import numpy_dtype
from lowdialect.signature import Signature
from lowdialect.sim.evaluator.scalars import Array, dtype_of
from lowdialect.sim.evaluator.tiles import DEFAULT_STEP, evaluate_kernel
from lowdialect.tile.compute import DotOp
from lowdialect.tile.control import GridOp, SpanQuery, grid_of
from lowdialect.tile.memory import AccessOp, PagesOp, TileLoadOp, TileStoreOp, axis_of
from lowdialect.tile.types import Axis, SpanType, is_tile, span_of, tile_of
from lowtools.reference import arrays
from lowtools.reference.expectation import F32_EPS, FP8_SUM_EPS
from lowtools.reference.sizes import Walk
from lowtools.reference.source import Plan, Reference
from lowtools.reference.subscripts import IndexUse, index_uses

_finfo: Any = ml_dtypes.finfo
_RAGGED_SIZES = (208, 176, 144, 112, 80)
"""For each span in turn. All keep rows aligned, and none is a multiple of 32."""
_FEW = 3
"""The size of an axis that is taken one index at a time, as heads and experts are."""
_PAGES = 13
"""The same, where the index comes from a span or from memory: a page for every 16 of 208 rows."""


def reference_of(source: FuncOp, signature: Signature) -> Reference:
    grid = grid_of(source)
    return TileReference(grid, signature) if grid else Reference(source, signature)


class TileReference(Reference):
    is_product = False

    def __init__(self, grid: GridOp, signature: Signature) -> None:
        super().__init__(grid.function, signature)
        self._grid = grid
        ranks = [len(getattr(each.type, "shape", ())) for each in self.source.args]
        if ranks != [len(each.axes) for each in signature.arguments]:
            message = f"the arguments of @{self.source.sym_name.data} are not its kernel's"
            raise OpError(self.source, f"{message}; compile it again")
        self._subscripts = [
            (signature.arguments[op.array.index].axes[axis], subscript)
            for op in self.source.walk()
            if isinstance(op, AccessOp) and isinstance(op.array, BlockArgument)
            for axis, subscript in enumerate(op.subscripts)
        ]
        """Each subscript of the program, after the letter of its array's axis."""

    def default_sizes(self, *, timed: bool) -> dict[str, int]:
        """Axes that one span walks get one size, even if their letters differ."""
        spans: list[Axis | None] = [span.axis for span in self._grid.spans]
        sizes = {letter: _FEW for each in self.signature.arguments for letter in each.axes}
        by_kind = sorted(self._subscripts, key=lambda pair: not is_tile(pair[1]))
        for letter, subscript in by_kind:
            axis = axis_of(subscript)
            if isinstance(axis, int) and not is_tile(subscript):
                sizes[letter] = max(sizes[letter], axis)
            elif axis is not None:
                turn = spans.index(axis) % len(_RAGGED_SIZES) if axis in spans else 0
                sizes[letter] = arrays.TIMED_SIZE if timed else _RAGGED_SIZES[turn]
            elif _is_page(subscript):
                sizes[letter] = max(sizes[letter], _PAGES)
        return sizes

    def make_arrays(
        self, sizes: Mapping[str, int], given: Mapping[int, Array], seed: int
    ) -> list[Array]:
        """Outputs start as random numbers, since a program may leave part of them alone."""
        arguments = self.signature.arguments
        indices = {}
        for index, argument in enumerate(arguments):
            if index not in given and (uses := index_uses(self.source.args[index])):
                random = np.random.default_rng([seed, index])
                shape = [sizes[letter] for letter in argument.axes]
                values = _indices(random, shape, uses, self._room(uses, sizes))
                indices[index] = _fitted(values, numpy_dtype(argument.dtype))
        return arrays.make_arrays(arguments, sizes, indices | dict(given), (), seed)

    def _room(self, uses: Sequence[IndexUse], sizes: Mapping[str, int]) -> int:
        """How many values keep the nearest of the subscripts inside its array."""
        nearest = uses[0]
        letter = self.signature.arguments[nearest.argument].axes[nearest.axis]
        return ceil_div(sizes[letter], nearest.scale)

    @property
    def has_factors(self) -> bool:
        return False

    def further_arrays(
        self, sizes: Mapping[str, int], given: Mapping[int, Array], seed: int, *, on_gpu: bool
    ) -> tuple[list[Array], list[bool]]:
        """What was given stays, since the program may rely on more than can be inferred."""
        return self.make_arrays(sizes, given, seed), [False]

    def expected(self, inputs: Sequence[Array], plan: Plan) -> list[Array]:
        """A program can see the steps of its spans, so it runs with those of the plan."""
        copies = [array.copy() for array in inputs]
        evaluate_kernel(self.source, copies, self._steps(plan))
        return copies

    def _steps(self, plan: Plan) -> dict[str, int]:
        free = sum(span.size is None for span in self._grid.spans)
        tile = plan.get("tile")
        tile = tile if isinstance(tile, tuple) else ()
        is_sound = len(tile) == free and all(type(side) is int and side > 0 for side in tile)
        return self._grid.sizes(tile if is_sound else (DEFAULT_STEP,) * free)

    def noise(
        self,
        arguments: Sequence[ArrayArgument],
        sizes: Mapping[str, int],
        *,
        has_exact_sums: bool = False,
    ) -> float:
        """Any axis may be summed. A value near a tie may round the other way than in NumPy."""
        factors = (tile_of(op.lhs).dtype for op in self.source.walk() if isinstance(op, DotOp))
        eps = FP8_SUM_EPS if any(dtype.startswith("f8") for dtype in factors) else F32_EPS
        return eps * (64 + sum(sizes.values()) / 8) + 2 * max(self._roundings(), default=0.0)

    def _roundings(self) -> Iterator[float]:
        """The eps of each narrow float that is computed, but for those that are only stored."""
        for op in self.source.walk():
            if isinstance(op, arith.TruncFOp) and (tile_map := op.parent_op()):
                is_last = all(use.operation.next_op is None for use in op.result.uses)
                users = (use.operation for use in tile_map.results[0].uses)
                if not (is_last and all(isinstance(user, TileStoreOp) for user in users)):
                    yield float(_finfo(dtype_of(op.result.type, op)).eps)

    def walk(self, step: Abi, plan: Plan) -> Walk:
        steps = self._steps(plan)
        sides: dict[str, int] = {}
        in_loops: dict[str, None] = {}
        in_grid: dict[str, None] = {}
        for letter, subscript in self._subscripts:
            if name := _loop_axis(subscript):
                sides[letter] = max(sides.get(letter, 1), steps[name])
            if subscript.owner is self._grid.body.block:
                in_grid[letter] = None
            elif name:
                in_loops[letter] = None
        return Walk(sides, list(in_loops), list(in_grid))


def _is_page(index: SSAValue) -> bool:
    values = [index]
    for value in values:
        if isinstance(op := value.owner, Operation) and op.dialect_name() == "arith":
            values += (operand for operand in op.operands if operand not in values)
    return any(isinstance(value.owner, SpanQuery | TileLoadOp | PagesOp) for value in values)


def _loop_axis(subscript: SSAValue) -> str:
    """The name of the span, if the subscript is a loop's own."""
    is_own = isinstance(subscript, BlockArgument) and isinstance(subscript.type, SpanType)
    return str(span_of(subscript).axis) if is_own else ""


def _indices(
    random: np.random.Generator, shape: Sequence[int], uses: Sequence[IndexUse], room: int
) -> Array:
    """Values for an argument that goes into subscripts, along an axis of `room` elements."""
    roles = {use.role for use in uses}
    count = prod(shape)
    if not shape:
        return np.asarray(room - room // 8 if "stop" in roles else room // 3)
    if uses[0].role == "index":  # No two alike while they last, so that a scatter has no race.
        return np.resize(random.permutation(max(room, 1)), count).reshape(shape)
    bounds = random.integers(room > 0, room + 1, count)
    if "start" in roles and count > 1:  # The offsets of consecutive groups.
        bounds = np.array([0, *sorted(bounds[2:]), room])
    return bounds.reshape(shape)


def _fitted(values: Array, dtype: np.dtype[Any]) -> Array:
    most = 1 if dtype.kind == "b" else np.iinfo(dtype).max
    return np.asarray(np.minimum(values, most), dtype)
