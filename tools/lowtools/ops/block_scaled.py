"""`lowtools.block_scaled_matmul`."""

from functools import cache
from typing import Any

from lowdialect.targets.chips import target_named
from lowpasses.kernels import block_scaled
from lowtools.ops.library import LibraryKernel, checked, dtype_of, result, row_class
from lowtools.runtime.arguments import check_type
from lowtools.runtime.arrays import fingerprint
from lowtools.runtime.planned import device_options

_KERNEL = LibraryKernel(block_scaled.block_scaled_matmul, {1: (0, 1)})
_FP8 = ("f8E4M3FN", "f8E5M2", "f8E4M3FNUZ", "f8E5M2FNUZ")
_WIDENED_BYTES = 2 * block_scaled.STEP * (64 + block_scaled.BLOCK)
"""What a step's operands take in 16 bits, for a tile of 64 rows."""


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
        check_type("target", target, str | None, "a str or None")
        constants = _constants_for(fingerprint(a, "a")[0], dtype_of(a), target)
        _KERNEL(
            (a, b, a_scale, b_scale, out), constants, target, {"expect": (row_class(m),)} | options
        )
    return out


@cache
def _constants_for(ordinal: int, dtype: str, target: str | None) -> dict[str, int]:
    """Where fp8 is widened to 16 bits, a small shared memory holds only one block of K."""
    chip = target_named(target or str(device_options(ordinal)["target"]))
    is_native = any(dtype in atom.dtypes for atom in chip.mma_atoms)
    return (
        {} if is_native or chip.shared_bytes >= _WIDENED_BYTES else {"length": block_scaled.BLOCK}
    )
