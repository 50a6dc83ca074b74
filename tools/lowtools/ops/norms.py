"""`lowtools.rms_norm`, `layer_norm` and `softmax`, each along the last axis."""

from collections.abc import Mapping
from typing import Any

from lowdialect.errors import Error
from lowpasses.kernels import norms
from lowtools.ops.library import (
    FLOATS,
    LibraryKernel,
    as_rows,
    checked,
    result,
    size_class,
    written_rows,
)
from lowtools.ops.replay import replayed
from lowtools.runtime.keywords import as_number

_RMS_NORM = LibraryKernel(norms.rms_norm)
_LAYER_NORM = LibraryKernel(norms.layer_norm)
_SOFTMAX = LibraryKernel(norms.softmax)
_LENGTH_CLASSES = (128, 512, 1024, 2048, 4096, 8192)
_EXPECTED_ELEMENTS = 1 << 25


@replayed
def rms_norm(
    x: Any,
    weight: Any,
    eps: float = 1e-6,
    residual: Any = None,
    *,
    out: Any = None,
    residual_out: Any = None,
    target: str | None = None,
    **options: Any,
) -> Any:
    """`y / sqrt(mean(y * y) + eps) * weight`, where `y` is `x`, or `x + residual`.

    `residual_out` takes that sum.
    """
    x = checked(x, "x", FLOATS, (..., "length"))
    weight = checked(weight, "weight", FLOATS, x.shape[-1:])
    eps = _checked_eps(eps)
    more = [] if residual is None else [as_rows(checked(residual, "residual", FLOATS, x.shape))]
    if residual_out is not None:
        if residual is None:
            raise Error("residual_out takes x + residual, so it needs a residual")
        checked(residual_out, "residual_out", FLOATS, x.shape)
        more.append(written_rows(residual_out, "residual_out"))
    out = result(out, x, x.shape)
    if 0 not in x.shape:
        arguments = as_rows(x), weight, written_rows(out, "out"), eps, *more
        names = "x", "weight", "out", "eps", "residual", "residual_out"
        _RMS_NORM(arguments, {}, target, _expecting(x, options), names)
    return out


@replayed
def layer_norm(
    x: Any,
    weight: Any = None,
    bias: Any = None,
    eps: float = 1e-5,
    *,
    out: Any = None,
    target: str | None = None,
    **options: Any,
) -> Any:
    """`(x - mean(x)) / sqrt(var(x) + eps) * weight + bias`."""
    x = checked(x, "x", FLOATS, (..., "length"))
    given = {
        name: checked(array, name, FLOATS, x.shape[-1:])
        for name, array in (("weight", weight), ("bias", bias))
        if array is not None
    }
    eps = _checked_eps(eps)
    out = result(out, x, x.shape)
    if 0 not in x.shape:
        arguments = as_rows(x), written_rows(out, "out"), eps, *given.values()
        names = "x", "out", "eps", *given
        _LAYER_NORM(arguments, {"names": tuple(given)}, target, _expecting(x, options), names)
    return out


@replayed
def softmax(x: Any, *, out: Any = None, target: str | None = None, **options: Any) -> Any:
    """`exp(x) / sum(exp(x))`."""
    x = checked(x, "x", FLOATS, (..., "length"))
    out = result(out, x, x.shape)
    if 0 not in x.shape:
        _SOFTMAX((as_rows(x), written_rows(out, "out")), {}, target, _expecting(x, options))
    return out


def _checked_eps(eps: Any) -> float:
    if not (number := as_number("eps", eps, "a number")) >= 0:
        raise Error(f"eps is {eps!r}, but must not be negative")
    return number


def _expecting(x: Any, options: Mapping[str, Any]) -> dict[str, Any]:
    """Any number of rows, and all lengths of one class, share a kernel."""
    length = size_class(x.shape[-1], _LENGTH_CLASSES)
    return {"expect": (_EXPECTED_ELEMENTS // length, length, length), **options}
