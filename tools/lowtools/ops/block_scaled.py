"""`lowtools.block_scaled_matmul`."""

from typing import Any

from lowdialect.targets import target_named
from lowpasses.kernels import block_scaled
from lowtools.ops.library import LibraryKernel, checked, result, row_class
from lowtools.runtime.arguments import check_type
from lowtools.runtime.arrays import fingerprint
from lowtools.runtime.planned import device_options

_KERNEL = LibraryKernel(block_scaled.block_scaled_matmul, {1: (0, 1)})
_FEW_ROWS = 512
"""Up to so many, narrow work items are needed to fill the chip."""
_FP8 = ("f8E4M3FN", "f8E5M2", "f8E4M3FNUZ", "f8E5M2FNUZ")


def block_scaled_matmul(
    a: Any,
    b: Any,
    a_scale: Any,
    b_scale: Any,
    *,
    out: Any = None,
    target: str | None = None,
    **options: Any,
) -> Any:
    """The product of fp8 `a` [M, K] and `b` [K, N], whose blocks are scaled first.

    The scales are f32, [M, K / 128] and [K / 128, N / 128], each quotient rounded up. Without
    `out`, the result is bf16.
    """
    a = checked(a, "a", _FP8, ("M", "K"))
    m, k = a.shape
    b = checked(b, "b", _FP8, (k, "N"))
    n = b.shape[1]
    blocks_k, blocks_n = (-(-size // block_scaled.BLOCK) for size in (k, n))
    a_scale = checked(a_scale, "a_scale", ["f32"], (m, blocks_k))
    b_scale = checked(b_scale, "b_scale", ["f32"], (blocks_k, blocks_n))
    out = result(out, a, (m, n), "bf16")
    if m and n:
        parts = 2 if m > _FEW_ROWS and blocks_n > 1 and not _has_tensor_memory(a, target) else 1
        options = {"expect": (row_class(m),)} | options
        _KERNEL((a, b, a_scale, b_scale, out), {"parts": parts}, target, options)
    return out


def _has_tensor_memory(a: Any, target: str | None) -> bool:
    """One warpgroup then holds the sums, and it has registers for those of only one part."""
    if target is not None:
        check_type("target", target, str, "a str or None")
    own = device_options(fingerprint(a, "a")[0])["target"]
    return bool(target_named(target or str(own)).tensor_atoms)
