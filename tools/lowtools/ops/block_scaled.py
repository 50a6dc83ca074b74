"""`lowtools.block_scaled_matmul`."""

from typing import Any

from lowdialect.algorithms.integers import ceil_div
from lowdialect.targets.target import Target
from lowpasses.kernels import block_scaled
from lowtools.ops.library import LibraryKernel, checked, dtype_of, result, row_class, target_for
from lowtools.ops.replay import replayed

_KERNEL = LibraryKernel(block_scaled.block_scaled_matmul, {1: (0, 1), 2: (1,), 3: (0, 1)})
_FEW_ROWS = 512
"""Up to so many, narrow work items may be needed to fill the chip."""
_TILE_ROWS = 128
_STEP_ELEMENTS = block_scaled.BLOCK * (64 + 2 * block_scaled.BLOCK)
"""Of a step's operands, for 64 rows and two blocks of columns."""
_FP8 = ("f8E4M3FN", "f8E5M2", "f8E4M3FNUZ", "f8E5M2FNUZ")


@replayed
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
    blocks_k, blocks_n = (ceil_div(size, block_scaled.BLOCK) for size in (k, n))
    a_scale = checked(a_scale, "a_scale", ["f32"], (m, blocks_k))
    b_scale = checked(b_scale, "b_scale", ["f32"], (blocks_k, blocks_n))
    out = result(out, a, (m, n), "bf16")
    if m and n:
        chip = target_for(a, target)
        parts = 2 if _two_blocks_pay(m, blocks_n, chip) and _two_blocks_fit(a, chip) else 1
        options = {"expect": (row_class(m),)} | options
        _KERNEL((a, b, a_scale, b_scale, out), {"parts": parts}, target, options)
    return out


def _two_blocks_pay(m: int, blocks_n: int, chip: Target) -> bool:
    """For few rows, only if narrow work items would take more than one wave."""
    items = ceil_div(m, _TILE_ROWS) * blocks_n
    return blocks_n > 1 and (m > _FEW_ROWS or (m > _TILE_ROWS and items > chip.num_sms))


def _two_blocks_fit(a: Any, chip: Target) -> bool:
    if chip.tensor_atoms:  # One warpgroup holds the sums, and has registers for only one part's.
        return False
    # Shared memory holds f16 where the chip cannot multiply this fp8.
    is_native = any(dtype_of(a) in atom.dtypes for atom in chip.mma_atoms)
    return _STEP_ELEMENTS * (1 if is_native else 2) <= chip.shared_bytes
