"""Triton's plain matmul and attention, compiled ahead of time for AMD. `amdgpu_loop.py` runs this.

Takes a kernel (`bf16`, `fp8` or `attention`), a target, the size, the tile's three sizes, and the
waves. Prints one line of JSON.
"""

import json
import sys

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource


@triton.jit
def matmul(a, b, c, SIZE: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    """B is K x N in bf16, and N x K in fp8, as weights of that type are stored."""
    rows = tl.program_id(1) * BM + tl.arange(0, BM)
    cols = tl.program_id(0) * BN + tl.arange(0, BN)
    depths = tl.arange(0, BK)
    IS_NARROW: tl.constexpr = b.dtype.element_ty.primitive_bitwidth == 8
    K_STRIDE: tl.constexpr = 1 if IS_NARROW else SIZE
    N_STRIDE: tl.constexpr = SIZE if IS_NARROW else 1
    lhs = a + rows[:, None] * SIZE + depths[None, :]
    rhs = b + depths[:, None] * K_STRIDE + cols[None, :] * N_STRIDE
    total = tl.zeros((BM, BN), tl.float32)
    for _ in range(SIZE // BK):
        total = tl.dot(tl.load(lhs), tl.load(rhs), total)
        lhs += BK
        rhs += BK * K_STRIDE
    tl.store(c + rows[:, None] * SIZE + cols[None, :], total.to(tl.bfloat16))


@triton.jit
def attention(
    q, k, v, out, SIZE: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr, D: tl.constexpr
):
    """An online softmax in base 2, with no mask."""
    head = tl.program_id(1) * SIZE * D
    dims = tl.arange(0, D)
    rows = head + (tl.program_id(0) * BM + tl.arange(0, BM))[:, None] * D + dims[None, :]
    keys = k + head + tl.arange(0, BN)[None, :] * D + dims[:, None]
    values = v + head + tl.arange(0, BN)[:, None] * D + dims[None, :]
    SCALE: tl.constexpr = 1.44269504 / D**0.5
    queries = tl.load(q + rows)
    peak = tl.full((BM,), float("-inf"), tl.float32)
    total = tl.zeros((BM,), tl.float32)
    acc = tl.zeros((BM, D), tl.float32)
    for _ in range(SIZE // BN):
        scores = tl.dot(queries, tl.load(keys))
        new_peak = tl.maximum(peak, tl.max(scores, 1) * SCALE)
        weights = tl.exp2(scores * SCALE - new_peak[:, None])
        decay = tl.exp2(peak - new_peak)
        total = total * decay + tl.sum(weights, 1)
        acc = tl.dot(weights.to(tl.bfloat16), tl.load(values), acc * decay[:, None])
        peak = new_peak
        keys += BN * D
        values += BN * D
    tl.store(out + rows, (acc / total[:, None]).to(tl.bfloat16))


def main(name: str, target: str, *numbers: str) -> None:
    *sizes, waves = map(int, numbers)
    function = attention if name == "attention" else matmul
    arrays = function.arg_names[: -len(sizes)]
    constants = dict(zip(function.arg_names[-len(sizes) :], sizes, strict=True))
    signature = dict.fromkeys(arrays, "*bf16") | dict.fromkeys(constants, "constexpr")
    if name == "fp8":
        signature |= dict.fromkeys("ab", "*fp8e4b8" if target == "gfx942" else "*fp8e4nv")
    # What Triton's launcher would find out about aligned arrays of less than 2 GiB.
    known = [["tt.divisibility", 16], ["tt.pointer_range", 32]]
    kernel = triton.compile(
        ASTSource(function, signature, constants, {(n,): known for n in range(len(arrays))}),
        target=GPUTarget("hip", target, 32 if target.startswith("gfx1") else 64),
        options={"num_warps": waves},
    )
    found = {"assembly": kernel.asm["amdgcn"], "lds": kernel.metadata.shared}
    print(json.dumps({**found, "version": triton.__version__}))


if __name__ == "__main__":
    main(*sys.argv[1:])
