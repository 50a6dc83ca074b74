"""`lowtools.attention`: writes the source that its arrays describe, and runs its kernel."""

from collections.abc import Hashable, Sequence
from functools import lru_cache
from math import gcd, isfinite
from typing import Any

from lowdialect.abi import ArrayView
from lowdialect.dtypes import size_of
from lowdialect.errors import Error
from lowdialect.tile.attention import OPERANDS, check_shapes
from lowtools.runtime.arguments import check_type
from lowtools.runtime.arrays import HOST, Placement, common_device, empty_like, fingerprint
from lowtools.runtime.gpus import device
from lowtools.runtime.kernel import Kernel, compile
from lowtools.runtime.keywords import Options, as_flag, as_number, frozen
from lowtools.runtime.tensors import resolved

_DEFAULT_TARGET = "sm_90a"
_ALIGNMENT = 16


def attention(
    q: Any,
    k: Any,
    v: Any,
    causal: bool = False,
    scale: float | None = None,
    target: str | None = None,
    *,
    out: Any = None,
    **options: Any,
) -> Any:
    """softmax(scale * q @ k^T) @ v on [batch, heads, length, head_dim], into `out` if given.

    `k` and `v` may have fewer heads; consecutive query heads then share one. With `causal`, the
    last query sees every key, and each query before it one key fewer. NumPy arrays run in the
    simulator; PyTorch and CuPy arrays run on their GPU. `options` are those of `low-compile`.
    """
    if scale is not None and not isfinite(scale := as_number("scale", scale, "a number or None")):
        raise Error(f"scale is {scale!r}; give a finite number, or None")
    causal = as_flag("causal", causal)
    if target is not None:
        check_type("target", target, str, "a str or None")
    q = resolved(q)
    k = resolved(k)
    v = resolved(v)
    inputs = _kind(q, "q"), _kind(k, "k"), _kind(v, "v")
    if out is None:
        out = empty_like(q, tuple(inputs[0].shape))
    _kernel_for((*inputs, _kind(out, "out")), causal, scale, target, frozen(options))(q, k, v, out)
    return out


def _kind(array: Any, name: str) -> Placement:
    """What the kernel depends on: of the address, only its alignment."""
    ordinal, address, dtype, shape, strides = fingerprint(array, name)
    return Placement(ordinal, address % _ALIGNMENT, dtype, shape, strides)


@lru_cache(maxsize=4096)
def _kernel_for(
    arrays: tuple[Placement, ...],
    causal: bool,
    scale: float | None,
    target: str | None,
    options: Options,
) -> Kernel:
    views = [array.view() for array in arrays]
    check_shapes([view.shape for view in views])
    known: dict[str, Hashable] = {"target": target or _DEFAULT_TARGET}
    known["align"] = tuple(gcd(view.address, _ALIGNMENT) for view in views)
    if (ordinal := common_device(arrays)) != HOST:
        gpu = device(ordinal)
        known["target"] = target or gpu.target
        known |= gpu.options
    return _compiled(_source(views, causal, scale), tuple((known | dict(options)).items()))


@lru_cache(maxsize=256)
def _compiled(source: str, options: Options) -> Kernel:
    given: dict[str, Any] = dict(options)
    try:
        return compile(source, **given)
    except Error as error:
        raise Error(error.message) from None  # The user never saw the source that it points into.


def _is_plain(view: ArrayView) -> bool:
    """Whether it has elements, in contiguous and aligned rows."""
    steps = zip(view.shape[:-1], view.strides, strict=False)
    pitches = (stride * size_of(view.dtype) for size, stride in steps if size > 1)
    is_aligned = gcd(view.address, *pitches) % _ALIGNMENT == 0
    return view.strides[-1] == 1 and is_aligned and 0 not in view.shape


def _memref(name: str, view: ArrayView, *, is_general: bool) -> str:
    size_of(view.dtype)
    if min(view.strides) < 0:
        raise Error(f"{name} has negative strides; copy it")
    steps = zip(view.shape, view.strides, strict=True)
    if name == "out" and all(view.shape) and any(size > 1 and not step for size, step in steps):
        raise Error("out has a stride of 0, so its elements overlap; give it its own memory")
    if is_general:
        return f"memref<?x{view.shape[1]}x?x{view.shape[3]}x{view.dtype}, strided<[?, ?, ?, 1]>>"
    return f"memref<{'x'.join(map(str, view.shape))}x{view.dtype}, strided<{list(view.strides)}>>"


def _source(views: Sequence[ArrayView], causal: bool, scale: float | None) -> str:
    """Plain arrays share one kernel for all batches, lengths and strides."""
    is_general = all(map(_is_plain, views))
    arguments = ", ".join(
        f"%{name}: {_memref(name, view, is_general=is_general)}"
        for name, view in zip(OPERANDS, views, strict=True)
    )
    scaled = "" if scale is None else f", scale = {float(scale):.17e}"
    return f"""
    func.func @attention({arguments}) {{
      tile.attention %q, %k, %v, %out {{causal = {str(causal).lower()}{scaled}}}
      return
    }}"""
