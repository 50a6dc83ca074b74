"""What `tile.matmul` computes, by NumPy's own product, sharing no code with lowering."""

from collections.abc import Sequence

import numpy as np
from xdsl.ir import SSAValue

from lowdialect.sim.evaluator.scalars import Array, apply_scalar_op, dtype_of, rounded, saturated
from lowdialect.tile import MatmulOp


def multiply(op: MatmulOp, arrays: Sequence[Array]) -> None:
    """Writes the output. The sums are made in float64, and rounded once to f32 or i32."""
    batches = op.axes[2].replace("m", "").replace("n", "")
    wanted = [batches + "mk", batches + "kn", *[batches + "mn"] * (len(arrays) - 2)]
    lhs, rhs, out, *extras = map(_arranged, arrays, op.axes, wanted)
    acc = lhs.astype(np.float64) @ rhs.astype(np.float64)
    is_whole = lhs.dtype.kind == "i"
    result = acc.astype(np.int64).astype(np.int32) if is_whole else acc.astype(np.float32)
    for block in op.epilogue.blocks:
        values: dict[SSAValue, Array] = {
            argument: rounded(given, dtype_of(argument.type, op))
            for argument, given in zip(block.args, (result, *extras), strict=True)
        }
        *ops, last = block.ops
        for inner in ops:
            values[inner.results[0]] = apply_scalar_op(inner, [values[x] for x in inner.operands])
        result = values[last.operands[0]]
    out[...] = rounded(saturated(result, out.dtype), out.dtype)


def _arranged(array: Array, axes: str, wanted: str) -> Array:
    """A view with the axes `wanted`. Those that the array lacks have a size of 1."""
    kept = array[(*(slice(None) if x in wanted else 0 for x in axes), ...)]
    own = [x for x in axes if x in wanted]
    ordered = kept.transpose([own.index(x) for x in wanted if x in own])
    return np.expand_dims(ordered, [n for n, x in enumerate(wanted) if x not in own])
