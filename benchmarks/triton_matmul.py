"""The Triton contender: a persistent TMA matmul, autotuned for each shape and layout."""

import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

# Tile M, N and K, stages and warps. Each fits an H100's 227 KB of shared memory.
PLANS = (
    (128, 256, 64, 4, 8),
    (128, 256, 64, 3, 8),
    (128, 128, 64, 5, 4),
    (64, 128, 128, 4, 4),
    (64, 64, 128, 6, 4),
)


def _set_boxes(arguments):
    """A descriptor's box is the tile, which is known only once the tuner has picked a plan."""
    bm = arguments["BM"]
    bn = arguments["BN"]
    bk = arguments["BK"]
    arguments["a"].block_shape = [bm, bk]
    arguments["b"].block_shape = [bn, bk] if arguments["B_IS_NK"] else [bk, bn]
    arguments["c"].block_shape = [bm, bn // 2]


@triton.jit
def _origin(tile, tiles_m, tiles_n, BM: tl.constexpr, BN: tl.constexpr):
    """Where a tile starts. Tiles go down bands of eight rows, so neighbours share B in L2."""
    band_top = tile // (8 * tiles_n) * 8
    band_rows = tl.minimum(tiles_m - band_top, 8)
    in_band = tile % (8 * tiles_n)
    return (band_top + in_band % band_rows) * BM, in_band // band_rows * BN


@triton.autotune(
    configs=[
        triton.Config(
            {"BM": bm, "BN": bn, "BK": bk}, num_stages=stages, num_warps=warps, pre_hook=_set_boxes
        )
        for bm, bn, bk, stages, warps in PLANS
    ],
    key=["M", "N", "K", "B_IS_NK"],
)
@triton.jit
def _kernel(
    a,
    b,
    c,
    M,
    N,
    K,
    B_IS_NK: tl.constexpr,
    SMS: tl.constexpr,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
):
    tiles_m = tl.cdiv(M, BM)
    tiles_n = tl.cdiv(N, BN)
    steps = tl.cdiv(K, BK)
    # The two loops are fused, so the next tile's loads overlap this tile's stores. That works
    # only if the stores do not depend on the loads' tile counter, so they keep their own.
    stored = tl.program_id(0) - SMS
    for tile in tl.range(tl.program_id(0), tiles_m * tiles_n, SMS, flatten=True):
        row, column = _origin(tile, tiles_m, tiles_n, BM, BN)
        total = tl.zeros((BM, BN), tl.float32)
        for step in range(steps):
            lhs = a.load([row, step * BK])
            rhs = b.load([column, step * BK]).T if B_IS_NK else b.load([step * BK, column])
            total = tl.dot(lhs, rhs, total)
        stored += SMS
        top, left = _origin(stored, tiles_m, tiles_n, BM, BN)
        # Storing half a tile at a time leaves shared memory for one more stage.
        first, second = tl.split(total.reshape(BM, 2, BN // 2).permute(0, 2, 1))
        c.store([top, left], first.to(c.dtype))
        c.store([top, left + BN // 2], second.to(c.dtype))


def matmul(a: torch.Tensor, b: torch.Tensor, c: torch.Tensor) -> None:
    """c = a @ b, where b is row-major or the transpose of a row-major matrix."""
    m, k = a.shape
    n = b.shape[1]
    b_is_nk = b.stride(1) != 1
    stored = (a, b.T if b_is_nk else b, c)
    descriptors = [TensorDescriptor.from_tensor(matrix, [1, 1]) for matrix in stored]
    sms = torch.cuda.get_device_properties(a.device).multi_processor_count

    def grid(plan):
        return (min(sms, triton.cdiv(m, plan["BM"]) * triton.cdiv(n, plan["BN"])),)

    _kernel[grid](*descriptors, m, n, k, B_IS_NK=b_is_nk, SMS=sms)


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
