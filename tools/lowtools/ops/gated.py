"""`lowtools.gated_matmul`."""

from typing import Any

from lowdialect.errors import Error, suggest
from lowpasses.kernels import gated
from lowpasses.kernels.activations import ACTIVATIONS
from lowtools.arguments import check_type
from lowtools.ops.library import (
    FLOATS,
    LibraryKernel,
    as_rows,
    checked,
    dtype_of,
    result,
    row_class,
    written_rows,
)
from lowtools.ops.replay import replayed

_KERNEL = LibraryKernel(gated.gated_matmul, {1: (0, 1)})


@replayed
def gated_matmul(
    x: Any,
    w_gate: Any,
    w_up: Any,
    activation: str = "silu",
    *,
    out: Any = None,
    target: str | None = None,
    **options: Any,
) -> Any:
    """`activation(x @ w_gate) * (x @ w_up)`, for `x` [..., K] and weights [K, N]."""
    check_type("activation", activation, str, "a str")
    if activation not in ACTIVATIONS:
        raise Error(f"unknown activation {activation!r}{suggest(activation, ACTIVATIONS)}")
    x = checked(x, "x", FLOATS, (..., "K"))
    w_gate = checked(w_gate, "w_gate", [dtype_of(x)], (x.shape[-1], "N"))
    w_up = checked(w_up, "w_up", [dtype_of(x)], w_gate.shape)
    k, n = w_gate.shape
    out = result(out, x, (*x.shape[:-1], n))
    rows = written_rows(out, "out")
    if 0 not in rows.shape:
        options = {"expect": (row_class(rows.shape[0]), n, k)} | options
        _KERNEL((as_rows(x), w_gate, w_up, rows), {"activation": activation}, target, options)
    return out
