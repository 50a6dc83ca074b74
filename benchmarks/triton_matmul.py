"""The Triton kernel whose cold compile `cold_compile.py` times."""

import torch
import triton
import triton.language as tl


@triton.jit
def _plain(x, w, out, m, n, k, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    rows = tl.program_id(0) * BM + tl.arange(0, BM)[:, None]
    cols = tl.program_id(1) * BN + tl.arange(0, BN)[None, :]
    acc = tl.zeros((BM, BN), tl.float32)
    for first in range(0, k, BK):
        inner = first + tl.arange(0, BK)
        a = tl.load(x + rows * k + inner[None, :], (rows < m) & (inner[None, :] < k), 0)
        b = tl.load(w + inner[:, None] * n + cols, (inner[:, None] < k) & (cols < n), 0)
        acc = tl.dot(a, b, acc)
    tl.store(out + rows * n + cols, acc.to(out.dtype.element_ty), (rows < m) & (cols < n))


def plain_matmul(x: torch.Tensor, w: torch.Tensor, out: torch.Tensor) -> None:
    """The usual first kernel, for row-major arrays: one plan, and a block for each tile."""
    m, n = out.shape
    grid = triton.cdiv(m, 128), triton.cdiv(n, 256)
    _plain[grid](x, w, out, m, n, x.shape[1], 128, 256, 64, num_warps=8, num_stages=3)
