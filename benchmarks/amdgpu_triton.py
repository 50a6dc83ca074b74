"""Triton's plain matmul, compiled ahead of time for an AMD GPU. `amdgpu_loop.py` runs this.

Takes a target, the size, the tile's M, N and K, and the waves. Prints one line of JSON.
"""

import json
import sys

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource


@triton.jit
def matmul(a, b, c, SIZE: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    rows = tl.program_id(1) * BM + tl.arange(0, BM)
    cols = tl.program_id(0) * BN + tl.arange(0, BN)
    depths = tl.arange(0, BK)
    lhs = a + rows[:, None] * SIZE + depths[None, :]
    rhs = b + depths[:, None] * SIZE + cols[None, :]
    total = tl.zeros((BM, BN), tl.float32)
    for _ in range(SIZE // BK):
        total = tl.dot(tl.load(lhs), tl.load(rhs), total)
        lhs += BK
        rhs += BK * SIZE
    tl.store(c + rows[:, None] * SIZE + cols[None, :], total.to(tl.bfloat16))


def main(target: str, *numbers: str) -> None:
    *sizes, waves = map(int, numbers)
    constants = dict(zip(("SIZE", "BM", "BN", "BK"), sizes, strict=True))
    signature = dict.fromkeys("abc", "*bf16") | dict.fromkeys(constants, "constexpr")
    # What Triton's launcher would find out about aligned arrays of less than 2 GiB.
    facts = {(n,): [["tt.divisibility", 16], ["tt.pointer_range", 32]] for n in range(3)}
    kernel = triton.compile(
        ASTSource(matmul, signature, constants, facts),
        target=GPUTarget("hip", target, 32 if target.startswith("gfx1") else 64),
        options={"num_warps": waves},
    )
    found = {"assembly": kernel.asm["amdgcn"], "lds": kernel.metadata.shared}
    print(json.dumps({**found, "version": triton.__version__}))


if __name__ == "__main__":
    main(*sys.argv[1:])
