"""`lowtools.matmul`: writes the source that its arrays describe, and runs the compiled kernel."""

from collections.abc import Hashable
from functools import lru_cache
from math import gcd
from typing import Any

from lowdialect.abi import ArrayView
from lowdialect.dtypes import size_of
from lowdialect.errors import Error
from lowtools.cuda.arrays import HOST, Placement, common_device, empty_like, placement_of
from lowtools.cuda.driver import device
from lowtools.kernel import Kernel, compile

_DEFAULT_TARGET = "sm_90a"
_ALIGNMENT = 16


def matmul(a: Any, b: Any, out: Any = None, target: str | None = None, **options: Any) -> Any:
    """`a @ b`, summed in f32 and rounded once, into `out` or a new array of `a`'s type.

    The strides give the layout, so pass `w.T` for weights stored N x K. NumPy arrays run in the
    simulator; PyTorch and CuPy arrays run on their GPU. `options` are those of `low-compile`.
    """
    lhs, rhs = placement_of(a), placement_of(b)
    if len(lhs.shape) != 2 or len(rhs.shape) != 2 or lhs.shape[1] != rhs.shape[0]:
        raise Error(f"cannot multiply shapes {list(lhs.shape)} and {list(rhs.shape)}")
    if out is None:
        out = empty_like(a, (lhs.shape[0], rhs.shape[1]))
    kinds = tuple(
        each._replace(address=each.address % _ALIGNMENT) for each in (lhs, rhs, placement_of(out))
    )
    frozen = tuple((k, tuple(v) if isinstance(v, list) else v) for k, v in options.items())
    kernel_for(kinds, target, frozen)(a, b, out)
    return out


@lru_cache(maxsize=256)
def kernel_for(
    arrays: tuple[Placement, ...], target: str | None, options: tuple[tuple[str, Hashable], ...]
) -> Kernel:
    lhs, rhs, out = views = [array.view() for array in arrays]
    if out.shape != (wanted := (lhs.shape[0], rhs.shape[1])):
        raise Error(f"out has shape {list(out.shape)}, but the product has {list(wanted)}")
    if lhs.dtype != rhs.dtype:
        raise Error(f"a holds {lhs.dtype} but b holds {rhs.dtype}; give both one type")
    known: dict[str, Any] = {"target": target or _DEFAULT_TARGET}
    known["align"] = tuple(gcd(view.address, _ALIGNMENT) for view in views)
    if (ordinal := common_device(arrays)) != HOST:
        gpu = device(ordinal)
        known["target"] = target or gpu.target
        known |= {"compute_units": gpu.compute_units, "shared_bytes": gpu.shared_bytes}
    try:
        return compile(_source(lhs, rhs, out), **{**known, **dict(options)})
    except Error as error:
        raise Error(error.message) from None  # The user never saw the source that it points into.


def _memref(name: str, view: ArrayView) -> str:
    size_of(view.dtype)
    if min(view.strides) < 0:
        raise Error(f"{name} has negative strides; copy it")
    if name == "out" and any(
        n > 1 and not s for n, s in zip(view.shape, view.strides, strict=True)
    ):
        raise Error("out has a stride of 0, so its elements overlap; give it its own memory")
    return f"memref<{view.shape[0]}x{view.shape[1]}x{view.dtype}, strided<{list(view.strides)}>>"


def _source(lhs: ArrayView, rhs: ArrayView, out: ArrayView) -> str:
    a, b, c = _memref("a", lhs), _memref("b", rhs), _memref("out", out)
    if out.dtype not in ("f32", "f16", "bf16"):
        raise Error(f"out holds {out.dtype}, but a product is f32, f16 or bf16")
    return f"""
    func.func @matmul(%a: {a}, %b: {b}, %out: {c}) {{
      %zero = arith.constant 0.0 : {out.dtype}
      linalg.fill ins(%zero : {out.dtype}) outs(%out : {c})
      linalg.matmul ins(%a, %b : {a}, {b}) outs(%out : {c})
      return
    }}"""
