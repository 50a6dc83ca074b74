"""Runs a tile program in NumPy, to say what its kernel should compute.

This is the independent check on lowering, so it shares no code with it. A tile is an array cut to
the true extent of its spans, so nothing is padded or masked, and layouts mean nothing. A product
or a sum is computed in float64 and rounded once. Any other op is rounded to its own result type.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import ArrayLike
from xdsl.dialects import func, scf
from xdsl.dialects.builtin import IndexType, MemRefType
from xdsl.ir import Block, Operation, SSAValue
from xdsl.traits import IsTerminator

from lowdialect.diagnostics import OpError
from lowdialect.sim.evaluator.arguments import checked_arguments
from lowdialect.sim.evaluator.scalars import Array, apply_scalar_op, dtype_of, rounded, saturated
from lowdialect.sim.evaluator.sharing import Elements, SharingCheck
from lowdialect.tile import compute, control, memory
from lowdialect.tile.base import ValueOp
from lowdialect.tile.types import Axis, SpanType, is_tile, span_of

DEFAULT_STEP = 64

_REDUCTIONS = {"add": np.add, "max": np.maximum, "min": np.minimum}


class _Span(NamedTuple):
    start: int
    extent: int
    """The indices that it has: `step`, or fewer at the end of a loop."""
    step: int
    number: int = 0


class _Window(NamedTuple):
    """The part of an access that lies inside its array. It has all of the array's axes."""

    shape: tuple[int, ...]
    in_tile: Elements
    in_array: Elements


def evaluate_kernel(
    function: func.FuncOp, arguments: Sequence[ArrayLike], sizes: Mapping[str, int] | None = None
) -> None:
    """Run the verified `function`, which holds a `tile.grid`, on arrays and numbers, in place.

    `sizes` has the steps of the spans that state none; those that it lacks are `DEFAULT_STEP`.
    Work items that are not independent raise an error.
    """
    values = checked_arguments(function, arguments)
    written = {op.array for op in function.walk() if isinstance(op, memory.WritingOp)}
    for argument in function.args:
        if argument in written and not values[argument].flags.writeable:
            message = f"argument {argument.index} is an output, but its array is read-only"
            raise OpError(function, message)
    arrays = {key: array for key, array in values.items() if isinstance(key.type, MemRefType)}
    evaluator = _Evaluator(sizes or {}, SharingCheck(arrays, written))
    with np.errstate(all="ignore"):
        given = [_index(x) if isinstance(key.type, IndexType) else x for key, x in values.items()]
        evaluator.run(function.body.block, given)


class _Evaluator:
    def __init__(self, sizes: Mapping[str, int], sharing: SharingCheck) -> None:
        self._sizes = sizes
        self._sharing = sharing
        self._values: dict[SSAValue, Any] = {}
        """A `_Span` for a span, and an array for anything else. An index is an int32."""
        self._loops: dict[Axis, _Span] = {}
        """The span that each loop is at."""

    def run(self, block: Block, arguments: Sequence[Any]) -> list[Any]:
        """What the block yields."""
        self._values.update(zip(block.args, arguments, strict=True))
        for op in block.ops:
            operands = [self._values[operand] for operand in op.operands]
            if op.next_op is None and op.has_trait(IsTerminator):
                return operands
            self._values.update(zip(op.results, self._results(op, operands), strict=True))
        return []

    def _results(self, op: Operation, operands: list[Any]) -> list[Any]:
        match op:
            case control.GridOp():
                self._run_grid(op, operands)
                return []
            case control.SpanLoopOp():
                start, stop, *carried = operands
                for span in self._spans(op.body.block.args[0], int(start), int(stop)):
                    self._loops[op.span.axis] = span
                    carried = self.run(op.body.block, [span, *carried])
                return carried
            case scf.ForOp():
                start, stop, step, *carried = operands
                if step <= 0:
                    raise OpError(op, f"the step of scf.for must be positive, not {step}")
                for counter in range(start, stop, step):
                    carried = self.run(op.body.block, [_index(counter), *carried])
                return carried
            case scf.IfOp():
                taken = op.true_region if operands[0] else op.false_region
                return self.run(taken.block, []) if taken.blocks else []
            case memory.WritingOp():
                self._write(op, operands[0], operands[1], operands[2:])
                return []
            case memory.TileLoadOp():
                return [self._load(op, operands[0], operands[1:])]
            case memory.PagesOp():
                table, *row = operands
                return [_read(table, [*row, _Span(0, table.shape[-1], 1)]).ravel()]
            case compute.TileResultOp():
                return [self._compute(op, operands)]
            case control.RangeOp():
                return [self._span_along(span_of(op.result).axis)._replace(start=int(operands[0]))]
            case ValueOp():
                return [_index(_query(op, operands[0]))]
        return [_apply(op, operands)]

    def _run_grid(self, grid: control.GridOp, extents: Sequence[Array]) -> None:
        arguments = grid.body.block.args
        axes = [
            list(self._spans(argument, 0, int(extent)))
            for argument, extent in zip(arguments, extents, strict=True)
        ]
        for item in product(*axes):
            values: list[_Span | Array] = []
            for argument, span in zip(arguments, item, strict=True):
                if isinstance(argument.type, SpanType):
                    self._loops[span_of(argument).axis] = span
                    values.append(span)
                else:
                    values.append(_index(span.start))
            self._sharing.begin(f"work item ({', '.join(str(span.number) for span in item)})")
            self.run(grid.body.block, values)

    def _spans(self, argument: SSAValue, start: int, stop: int) -> Iterator[_Span]:
        step = 1
        if isinstance(argument.type, SpanType):
            axis, stated = span_of(argument)
            step = stated or self._sizes.get(str(axis), DEFAULT_STEP)
        for number, first in enumerate(range(start, stop, step)):
            yield _Span(first, min(step, stop - first), step, number)

    def _span_along(self, axis: Axis) -> _Span:
        return _Span(0, axis, axis) if isinstance(axis, int) else self._loops[axis]

    def _shape(self, op: ValueOp) -> tuple[int, int]:
        return self._span_along(op.tile.rows).extent, self._span_along(op.tile.cols).extent

    def _compute(self, op: compute.TileResultOp, operands: list[Array]) -> Array:
        rows, cols = self._shape(op)
        dtype = dtype_of(op.tile.dtype, op)
        match op:
            case compute.DotOp():
                lhs, rhs, *acc = (each.astype(np.float64) for each in operands)
                total = sum(acc, lhs @ rhs)
                return rounded(total.astype(np.int64) if dtype.kind == "i" else total, dtype)
            case compute.TileMapOp():
                return np.broadcast_to(self.run(op.body.block, operands)[0], (rows, cols))
            case compute.TileReduceOp(reduction=reduction):
                wide = operands[0].astype(np.int64 if dtype.kind == "i" else np.float64)
                return rounded(
                    _REDUCTIONS[reduction.kind].reduce(wide, reduction.axis, keepdims=True), dtype
                )
            case compute.FullOp():
                return np.full((rows, cols), rounded(np.asarray(op.value), dtype))
            case compute.IotaOp():
                return np.arange(cols, dtype=dtype)[None, :]
            case compute.InsideOp():
                return np.ones((1, cols), dtype)
            case compute.TransposeOp():
                return operands[0].T
            case compute.TileSliceOp(origin=(row, col)):
                return operands[0][row : row + rows, col : col + cols]
            case compute.RepeatOp():
                return np.repeat(operands[0], cols // operands[0].shape[1], axis=1)
            case compute.RelayoutOp():
                return operands[0]
        raise _unknown(op)

    def _load(self, op: memory.TileLoadOp, array: Array, subscripts: Sequence[Any]) -> Array:
        if op.paged_axis is None:
            self._sharing.note(op, "reads", op.array, _window(array, subscripts).in_array)
            tile = _read(array, subscripts)
        else:
            tile = _read_pages(array, subscripts, op.paged_axis)
        if not is_tile(op.result):
            return tile.astype(np.int32).reshape(())
        return tile.astype(dtype_of(op.tile.dtype, op), copy=False).reshape(self._shape(op))

    def _write(
        self, op: memory.WritingOp, tile: Array, array: Array, subscripts: Sequence[Any]
    ) -> None:
        window = _window(array, subscripts)
        inside = tile.reshape(window.shape)[*window.in_tile, ...]
        new = rounded(saturated(inside, array.dtype), array.dtype)
        if isinstance(op, memory.AtomicAddOp):
            self._sharing.note(op, "adds to", op.array, window.in_array)
            np.add.at(array, cast(Any, window.in_array), new)
            return
        self._sharing.note(op, "writes", op.array, window.in_array)
        array[*window.in_array, ...] = new
        is_scatter = any(map(is_tile, op.subscripts))
        if is_scatter and array[*window.in_array, ...].tobytes() != new.tobytes():
            raise OpError(op, "race: this scatter repeats an index, with different values")


def _read(array: Array, subscripts: Sequence[_Span | Array]) -> Array:
    window = _window(array, subscripts)
    tile = np.zeros(window.shape, array.dtype)
    tile[*window.in_tile, ...] = array[*window.in_array, ...]
    return tile


def _read_pages(array: Array, subscripts: Sequence[Any], axis: int) -> Array:
    """A load through a page table, whose `axis` runs over the lines of one page after another."""
    pages, *inner = subscripts
    span = subscripts[axis]
    lines = []
    for index in range(span.start, span.start + span.extent):
        page, line = divmod(index, array.shape[axis])
        inner[axis - 1] = _index(line)
        lines.append(_read(array, [_index(_read(pages, [_index(page)]).item()), *inner]))
    return np.concatenate(lines, axis)


def _window(array: Array, subscripts: Sequence[_Span | Array]) -> _Window:
    shape: list[int] = []
    in_tile: list[slice | Array] = []
    in_array: list[slice | Array] = []
    for size, subscript in zip(array.shape, subscripts, strict=True):
        if not isinstance(subscript, _Span) and subscript.ndim:
            ids = subscript[0]
            is_inside = (ids >= 0) & (ids < size)
            shape.append(len(ids))
            in_tile.append(is_inside)
            in_array.append(ids[is_inside])
            continue
        span = subscript if isinstance(subscript, _Span) else _Span(int(subscript), 1, 1)
        first = max(span.start, 0)
        last = max(min(span.start + span.extent, size), first)
        shape.append(span.extent)
        in_tile.append(slice(first - span.start, last - span.start))
        in_array.append(slice(first, last))
    return _Window(tuple(shape), tuple(in_tile), tuple(in_array))


def _query(op: ValueOp, operand: Any) -> int:
    """The index that an op finds in an array, a span or a tile."""
    match op:
        case control.DimOp():
            return int(operand.shape[op.axis])
        case control.StartOp():
            return int(operand.start)
        case control.StopOp():
            return int(operand.start + operand.extent)
        case control.StepSizeOp():
            return int(operand.step)
        case control.NumberOp():
            return int(operand.number)
        case compute.TileExtractOp():
            return int(operand.item())
    raise _unknown(op)


def _apply(op: Operation, operands: Sequence[Array]) -> Array:
    """An `arith` or `math` op, on scalars or on each element."""
    if op.dialect_name() not in ("arith", "math"):
        raise _unknown(op)
    if op.name in ("arith.truncf", "arith.sitofp", "arith.uitofp"):
        operands = [saturated(operands[0], dtype_of(op.result_types[0], op))]
    result = apply_scalar_op(op, operands)
    return _index(result) if isinstance(op.result_types[0], IndexType) else result


def _index(value: int | Array) -> Array:
    return np.asarray(value).astype(np.int32)


def _unknown(op: Operation) -> OpError:
    return OpError(op, f"the reference cannot evaluate {op.name} in a tile program")
