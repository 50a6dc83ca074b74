"""What a source function says that its kernel computes, and how near the kernel must come.

An element passes if `|got - expected| <= eps * |expected| + noise * max|expected|`. The first term
is one unit in the last place of the output's type. The second covers what the two sides do
differently on the way: the kernel accumulates in f32 and keeps f32 until it stores, while the
reference accumulates in f64 and rounds each later op to its own type.
"""

from collections.abc import Iterator, Mapping, Sequence
from math import prod
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np
from xdsl.dialects.builtin import AnyFloat, TensorType
from xdsl.dialects.func import FuncOp
from xdsl.dialects.linalg.abstract_ops import LinalgStructuredOperation
from xdsl.dialects.linalg.ops import BroadcastOp
from xdsl.ir import BlockArgument, Operation
from xdsl.utils.hints import isa

from lowdialect.abi import ArrayArgument
from lowdialect.diagnostics import OpError
from lowdialect.dtypes import numpy_dtype
from lowdialect.sim.evaluator.function import evaluate
from lowdialect.sim.evaluator.scalars import Array, dtype_of
from lowdialect.tile import AttentionOp, MatmulOp

_finfo: Any = ml_dtypes.finfo
F32_EPS = 2.0**-23
FP8_SUM_EPS = 2.0**-15
"""Matrix units keep fewer bits when they add products of fp8."""
_TF32_NOISE = 2.0**-8
"""Each factor loses up to 2^-10 of itself, always towards zero, and terms may cancel."""


class Comparison(NamedTuple):
    """How an array differs from its reference."""

    error: float
    """The largest difference."""
    scale: float
    """The largest expected magnitude."""
    wrong: int
    """Elements that are past their tolerance."""
    worst: tuple[int, ...]
    """The element that is furthest past its tolerance, or nearest to it."""
    allowed: float
    """That element's tolerance."""


def overwritten_arguments(source: FuncOp, count: int) -> set[int]:
    """Those of a kernel's `count` arguments whose old contents do not matter."""
    block = source.body.blocks[0]
    found = set(range(len(block.args), count))
    for argument in block.args:
        users = (op for op in block.ops if argument in op.operands and not op.name.endswith(".dim"))
        if (first := next(users, None)) is not None and _only_writes(first, argument):
            found.add(argument.index)
    return found


def _only_writes(op: Operation, array: BlockArgument) -> bool:
    if isinstance(op, AttentionOp):
        return array not in op.operands[:3]
    if isinstance(op, MatmulOp):
        return array not in (*op.arrays[:2], *op.arrays[3:])
    if isinstance(op, BroadcastOp):
        return op.input is not array
    if not isinstance(op, LinalgStructuredOperation):
        return False
    pairs = zip(op.operands, op.body.block.args, strict=True)
    is_read = any(element.first_use for operand, element in pairs if operand is array)
    return array in op.outputs and not is_read


def expected_arrays(
    source: FuncOp, arrays: Sequence[Array], returns: Sequence[int] | None = None
) -> list[Array]:
    """What the source's arguments hold after the run, and then its results.

    `returns` says which of the arrays each result is; by default they follow the arguments.
    """
    copies = [array.copy() for array in arrays[: len(source.body.blocks[0].args)]]
    results = evaluate(source, copies)
    places = range(len(copies), len(arrays)) if returns is None else returns
    found = dict(enumerate(copies)) | dict(zip(places, results, strict=False))
    expected = [array for _, array in sorted(found.items())]
    shapes = [array.shape for array in arrays[: len(expected)]]
    if [each.shape for each in expected] != shapes or len(places) > len(results):
        message = f"the arguments and results of @{source.sym_name.data} are not its kernel's"
        raise OpError(source, f"{message}; compile it again")
    return expected


def noise_of(
    source: FuncOp,
    arguments: Sequence[ArrayArgument],
    sizes: Mapping[str, int],
    *,
    has_exact_sums: bool = False,
) -> float:
    """The `noise` of this module's formula."""
    kept = {axis for argument in arguments if argument.written for axis in argument.axes}
    terms = prod(size for axis, size in sizes.items() if axis.islower() and axis not in kept)
    has_fp8 = any(each.dtype.startswith("f8") and not each.written for each in arguments)
    # Matrix units truncate after every few terms, so the error can grow with the sum's length.
    summing = (FP8_SUM_EPS if has_fp8 else F32_EPS) * (16 + terms / 8)
    if has_exact_sums:
        summing = 16 * F32_EPS  # An epilogue's functions are still approximate.
    for op in source.body.blocks[0].ops:
        if isinstance(op, AttentionOp):  # The kernel rounds its weights to the inputs' type.
            values = arguments[source.args.index(op.operands[2])]
            return float(_finfo(numpy_dtype(values.dtype)).eps)
    return summing + 2 * max(list(_roundings(source))[:-1], default=0.0)


def precision_noise(plan: Mapping[str, Any]) -> float:
    """What a plan adds to the `noise` by cutting the operands of its products short."""
    return _TF32_NOISE if plan.get("precision") == "tf32" else 0.0


def _roundings(source: FuncOp) -> Iterator[float]:
    """The eps of each float that the reference rounds, in order."""
    for op in source.body.blocks[0].ops:
        if isinstance(op, LinalgStructuredOperation):
            is_sum = any(kind.data.value == "reduction" for kind in op.get_iterator_types())
            results = (result for inner in op.body.ops for result in inner.results)
            for value in op.body.block.args[-1:] if is_sum else results:
                if isinstance(value.type, AnyFloat):
                    yield float(_finfo(dtype_of(value.type, op)).eps)
        elif op.dialect_name() in ("arith", "math") and op.operands:
            for given in op.result_types:
                element = given.get_element_type() if isa(given, TensorType) else given
                if isinstance(element, AnyFloat):
                    yield float(_finfo(dtype_of(element, op)).eps)


def compare(got: Array, expected: Array, noise: float) -> Comparison:
    """Compare an array with its reference. NaNs and infinities must be in the same places."""
    if not got.size:
        return Comparison(0.0, 0.0, 0, (), 0.0)
    with np.errstate(all="ignore"):
        ours = got.astype(np.float64)
        theirs = expected.astype(np.float64)
        magnitude = np.where(np.isfinite(theirs), np.abs(theirs), 0.0)
        agree = (ours == theirs) | (np.isnan(ours) & np.isnan(theirs))
        error = np.where(agree, 0.0, np.abs(ours - theirs))
        error[np.isnan(error)] = np.inf
    scale = float(magnitude.max())
    allowed = np.zeros_like(error)
    if got.dtype.kind not in "iub":
        limits = _finfo(got.dtype)
        allowed += float(limits.eps) * magnitude + noise * scale + float(limits.smallest_subnormal)
    worst = tuple(map(int, np.unravel_index(np.argmax(error - allowed), error.shape)))
    wrong = int(np.count_nonzero(error > allowed))
    return Comparison(float(error.max()), scale, wrong, worst, float(allowed[worst]))
