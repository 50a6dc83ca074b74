"""The CPU time of a matmul's first call, in the tile language and in Triton. Needs a GPU.

python benchmarks/cold_compile.py

Each runs in a fresh process with empty caches, after PyTorch has started the GPU. The time is that
of the process and its children, from importing the compiler to the end of the first call. Triton
compiles one plan, and tunes nothing.
"""

import compileall
import os
import runpy
import statistics
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from torch import Tensor

ROOT = Path(__file__).parents[1]
RUNS = 3
SIZE = 4096


def ours(x: Tensor, w: Tensor, out: Tensor) -> None:
    runpy.run_path(str(ROOT / "examples" / "kernels.py"))["matmul"](x, w, out)


def triton(x: Tensor, w: Tensor, out: Tensor) -> None:
    import triton_matmul

    triton_matmul.plain_matmul(x, w, out)


def first_call(name: str) -> float:
    x, w, out = (torch.randn(SIZE, SIZE, device="cuda", dtype=torch.bfloat16) for _ in range(3))
    expected = x @ w
    torch.cuda.synchronize()
    before = sum(os.times()[:4])
    {"ours": ours, "triton": triton}[name](x, w, out)
    torch.cuda.synchronize()
    seconds = sum(os.times()[:4]) - before
    torch.testing.assert_close(out, expected, atol=1.0, rtol=2**-6)
    return seconds


def in_fresh_process(name: str) -> float:
    with TemporaryDirectory() as folder:
        caches = dict.fromkeys(("LOWDIALECT_CACHE", "TRITON_CACHE_DIR", "CUDA_CACHE_PATH"), folder)
        return float(
            subprocess.check_output([sys.executable, __file__, name], env=os.environ | caches)
        )


def main() -> None:
    if len(sys.argv) > 1:
        return print(first_call(sys.argv[1]))
    for package in ("lowdialect", "passes", "tools"):
        compileall.compile_dir(ROOT / package, quiet=1)  # As an installation does.
    for name in ("ours", "triton"):
        print(f"{name:8} {statistics.median(in_fresh_process(name) for _ in range(RUNS)):5.2f} s")


if __name__ == "__main__":
    main()
