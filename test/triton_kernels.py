"""Triton kernels for the importer's tests. They compile ahead of time, with no GPU."""

import triton
import triton.language as tl
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia import blackwell
from triton.experimental.gluon.language.nvidia.blackwell import mbarrier, tma
from triton.language.extra import libdevice


@triton.jit
def plain_matmul(a, b, c, m, n, k, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    rows = tl.program_id(0) * BM + tl.arange(0, BM)[:, None]
    cols = tl.program_id(1) * BN + tl.arange(0, BN)[None, :]
    acc = tl.zeros((BM, BN), tl.int32 if a.dtype.element_ty == tl.int8 else tl.float32)
    for start in range(0, k, BK):
        ks = start + tl.arange(0, BK)
        lhs = tl.load(a + rows * k + ks[None, :], (rows < m) & (ks[None, :] < k), 0.0)
        rhs = tl.load(b + ks[:, None] * n + cols, (ks[:, None] < k) & (cols < n), 0.0)
        acc = tl.dot(lhs, rhs, acc, out_dtype=acc.dtype)
    tl.store(c + rows * n + cols, acc, (rows < m) & (cols < n))


@triton.jit
def tma_matmul(a, b, c, k, SPECIALIZE: tl.constexpr):
    """B is given as N x K."""
    BM: tl.constexpr = c.block_shape[0]
    BN: tl.constexpr = c.block_shape[1]
    BK: tl.constexpr = a.block_shape[1]
    row = tl.program_id(0) * BM
    col = tl.program_id(1) * BN
    acc = tl.zeros((BM, BN), tl.float32)
    for step in tl.range(tl.cdiv(k, BK), warp_specialize=SPECIALIZE):
        acc = tl.dot(a.load([row, step * BK]), b.load([col, step * BK]).T, acc)
    c.store([row, col], acc.to(c.dtype))


@triton.jit
def attention(q, k, v, out, length, scale, BM: tl.constexpr, BN: tl.constexpr, D: tl.constexpr):
    rows = tl.program_id(0) * BM + tl.arange(0, BM)[:, None]
    head = tl.arange(0, D)[None, :]
    queries = tl.load(q + rows * D + head)
    peak = tl.full((BM,), float("-inf"), tl.float32)
    total = tl.zeros((BM,), tl.float32)
    acc = tl.zeros((BM, D), tl.float32)
    for start in range(0, length, BN):
        at = (start + tl.arange(0, BN)[:, None]) * D + head
        scores = tl.dot(queries, tl.load(k + at).T) * scale
        higher = tl.maximum(peak, tl.max(scores, 1))
        weights = tl.exp2(scores - higher[:, None])
        decay = tl.exp2(peak - higher)
        total = total * decay + tl.sum(weights, 1)
        acc = tl.dot(weights.to(queries.dtype), tl.load(v + at), acc * decay[:, None])
        peak = higher
    tl.store(out + rows * D + head, acc / total[:, None])


@gluon.jit
def pair_matmul(a, b, c, k):
    """A pair of blocks shares each multiply. B is given as K x N, and each block has half of N."""
    BM: gl.constexpr = c.block_shape[0]
    BN: gl.constexpr = c.block_shape[1]
    lhs = gl.allocate_shared_memory(a.dtype, a.block_shape, a.layout)
    rhs = gl.allocate_shared_memory(b.dtype, b.block_shape, b.layout)
    layout: gl.constexpr = blackwell.TensorMemoryLayout(
        (BM // 2, BN), col_stride=1, cga_layout=((1, 0),), two_ctas=True
    )
    acc = blackwell.allocate_tensor_memory(gl.float32, [BM, BN], layout)
    loaded = mbarrier.allocate_mbarrier(two_ctas=True)
    multiplied = mbarrier.allocate_mbarrier()
    mbarrier.init(loaded, count=1)
    mbarrier.init(multiplied, count=1)
    for step in range(gl.cdiv(k, a.block_shape[1])):
        start = step * a.block_shape[1]
        mbarrier.expect(loaded, a.nbytes_per_cta + b.nbytes_per_cta)
        tma.async_load(a, [0, start], loaded, lhs)
        tma.async_load(b, [start, 0], loaded, rhs)
        mbarrier.wait(loaded, step & 1)
        blackwell.tcgen05_mma(lhs, rhs, acc, use_acc=step > 0, mbarriers=[multiplied])
        mbarrier.wait(multiplied, step & 1)
    result = gl.allocate_shared_memory(c.dtype, c.block_shape, c.layout, acc.load().to(c.dtype))
    blackwell.fence_async_shared()
    tma.async_store(c, [0, 0], result)
    tma.store_wait(0)


@triton.jit
def tma_attention(q, k, v, out, length, scale, SPECIALIZE: tl.constexpr):
    BM: tl.constexpr = q.block_shape[0]
    row = tl.program_id(0) * BM
    queries = q.load([row, 0])
    peak = tl.full((BM,), float("-inf"), tl.float32)
    total = tl.zeros((BM,), tl.float32)
    acc = tl.zeros(queries.shape, tl.float32)
    for start in tl.range(0, length, k.block_shape[0], warp_specialize=SPECIALIZE):
        scores = tl.dot(queries, k.load([start, 0]).T) * scale
        higher = tl.maximum(peak, tl.max(scores, 1))
        weights = tl.exp2(scores - higher[:, None])
        decay = tl.exp2(peak - higher)
        acc = tl.dot(weights.to(queries.dtype), v.load([start, 0]), acc * decay[:, None])
        total = total * decay + tl.sum(weights, 1)
        peak = higher
    out.store([row, 0], (acc / total[:, None]).to(out.dtype))


@triton.jit
def own_maps_matmul(a, b, c, m, n, k):
    """It builds its tensor maps on the device. A is given as K x M."""
    lhs = tl.make_tensor_descriptor(a, [k, m], [m, 1], [32, 128])
    rhs = tl.make_tensor_descriptor(b, [k, n], [n, 1], [32, 32])
    result = tl.make_tensor_descriptor(c, [m, n], [n, 1], [128, 32])
    col = tl.program_id(0) * 32
    acc = tl.zeros((128, 32), tl.float32)
    for start in range(0, k, 32):
        acc = tl.dot(lhs.load([start, 0]).T, rhs.load([start, col]), acc)
    result.store([0, col], acc)


@triton.jit
def row_function(x, y, n, eps, BLOCK: tl.constexpr):
    """Reductions, and a good share of libdevice."""
    inside = tl.arange(0, BLOCK) < n
    at = tl.program_id(0).to(tl.int64) * n + tl.arange(0, BLOCK)
    values = tl.load(x + at, inside, 0.0, eviction_policy="evict_last")
    wide = tl.where(values > 0, values + values, -values).to(tl.float32)
    scaled = wide * tl.rsqrt(tl.sum(wide * wide, 0) / n + eps)
    curved = tl.erf(scaled) + tl.log(scaled + 1) + libdevice.tanh(scaled) + libdevice.exp(-scaled)
    tl.store(y + at, curved + tl.sigmoid(scaled) * tl.max(wide, 0), inside)


@triton.jit
def integer_scan(x, y, n, BLOCK: tl.constexpr):
    at = tl.arange(0, BLOCK)
    values = tl.load(x + at)
    terms = values // 3 + values % n + tl.abs(values) + (values >> 2) + tl.minimum(values, 3)
    tl.store(y + at, tl.cumsum(terms + tl.argmax(values, 0), 0))


@triton.jit
def locked_sum(x, total, count, lock, LOCKED: tl.constexpr):
    """Each program adds a row to `total` under a lock, and counts its positive elements."""
    at = tl.arange(0, 128)
    values = tl.load(x + tl.program_id(0) * 128 + at)
    tl.atomic_add(count + at, (values > 0).to(tl.int32), sem="relaxed")
    if LOCKED:
        while tl.atomic_cas(lock, 0, 1) == 1:
            pass
    tl.store(total + at, tl.load(total + at) + values)
    tl.debug_barrier()
    tl.atomic_xchg(lock, 0)


@triton.jit
def unmasked_copy(x, y):
    at = tl.program_id(0) * 128 + tl.arange(0, 128)
    tl.store(y + at, tl.load(x + at))
