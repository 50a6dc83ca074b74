"""`lowtools.grouped_matmul`."""

from typing import Any

from lowdialect.errors import Error
from lowpasses.kernels import grouped
from lowtools.ops.library import (
    FLOATS,
    LibraryKernel,
    checked,
    dtype_of,
    for_helper,
    parsed_options,
    result,
)
from lowtools.ops.replay import allocate, replayed

_LIST = LibraryKernel(grouped.list_tiles)
_KERNEL = LibraryKernel(grouped.grouped_matmul, {1: (0, 1, 2)})
_WEIGHT_GRADIENT = LibraryKernel(grouped.weight_gradient, {3: (0, 1, 2)})
_EXPECTED_GROUP = 512
_FEW_ROWS = 16
"""Up to so many rows for each group, the time goes to reading the weights."""
_HEIGHTS = (64, 128)
_LISTED = 64


@replayed
def grouped_matmul(
    x: Any, w: Any, ends: Any, *, out: Any = None, target: str | None = None, **options: Any
) -> Any:
    """Rows `ends[e - 1]:ends[e]` of `x` [M, K] times `w[e]`, for `w` [E, K, N] in either layout.

    `ends` is read only on the device. Rows after the last group give zeros.
    """
    x = checked(x, "x", FLOATS, ("M", "K"))
    w = checked(w, "w", [dtype_of(x)], ("E", x.shape[1], "N"))
    groups, k, n = w.shape
    ends = checked(ends, "ends", ["i32"], (groups,))
    if not groups:
        raise Error("w has no groups; give it at least one")
    out = result(out, x, (x.shape[0], n))
    if 0 in out.shape:
        return out
    has_many = x.shape[0] > _FEW_ROWS * groups and dtype_of(x) != "f32"
    height = _HEIGHTS[has_many]
    if len(tile := parsed_options(options).tile or ()) == 3:
        if (height := tile[0]) < 1:
            raise Error(f"tile has {height} rows, but must have at least one")
        options["tile"] = tile[1:]
    options = {"expect": (n, k, groups * 8 if has_many else groups)} | options
    table = allocate(ends, (x.shape[0] // height + groups + 1, 3))
    count = allocate(ends, (1,))
    _LIST(
        (ends, table, count, x.shape[0]), {"height": height}, target, for_helper(options, _LISTED)
    )
    _KERNEL((x, w, table, count, out), {"height": height}, target, options)
    return out


def grouped_weight_gradient(
    x: Any, grad: Any, ends: Any, *, out: Any, target: str | None = None, **options: Any
) -> None:
    """The gradient of `w` in a `grouped_matmul`, from that of its result."""
    if 0 not in out.shape:
        options = {"expect": (*out.shape[1:], _EXPECTED_GROUP, out.shape[0])} | options
        _WEIGHT_GRADIENT((x, grad, ends, out), {}, target, options)
