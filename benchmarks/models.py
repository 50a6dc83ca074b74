"""Times blocks of plain PyTorch under `backend="lowdialect"` against default `torch.compile`.

Each block has a process, and all compile at once, with empty caches. Then they are timed one at a
time: the two back ends take turns in CUDA graphs, as in `timing`.
"""

import argparse
import multiprocessing
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from threading import Barrier, Lock

import timing
import torch
from torch import nn
from torch.nn import functional

from lowtools.torch import backend

BACKENDS = {"inductor": "inductor", "lowdialect": backend}
Tensor = torch.Tensor


class RmsNorm(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.rand(width) + 0.5)

    def forward(self, x: Tensor) -> Tensor:
        wide = x.float()
        normed = wide * torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + 1e-5)
        return self.weight * normed.to(x.dtype)


def rotated(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    first, second = x.chunk(2, dim=-1)
    return x * cos + torch.cat((-second, first), dim=-1) * sin


class LlamaBlock(nn.Module):
    """Given a cache, it takes one token, whose key and value go in the cache's last place."""

    def __init__(self, heads: int, key_heads: int, head_dim: int, hidden: int) -> None:
        super().__init__()
        width = heads * head_dim
        linear = partial(nn.Linear, bias=False)
        self.head_dim = head_dim
        self.norms = nn.ModuleList(RmsNorm(width) for _ in range(2))
        self.qkv = nn.ModuleList(linear(width, n * head_dim) for n in (heads, key_heads, key_heads))
        self.out = linear(width, width)
        self.gate = linear(width, hidden)
        self.up = linear(width, hidden)
        self.down = linear(hidden, width)

    def forward(self, x: Tensor, cos: Tensor, sin: Tensor, *cache: Tensor) -> Tensor:
        normed = self.norms[0](x)
        q, k, v = (f(normed).unflatten(2, (-1, self.head_dim)).transpose(1, 2) for f in self.qkv)
        q = rotated(q, cos, sin)
        k = rotated(k, cos, sin)
        if cache:
            last = torch.full((1,), cache[0].shape[2] - 1, device=x.device)
            k = cache[0].index_copy_(2, last, k)
            v = cache[1].index_copy_(2, last, v)
        mixed = functional.scaled_dot_product_attention(
            q, k, v, is_causal=len(cache) == 0, enable_gqa=True
        )
        x = x + self.out(mixed.transpose(1, 2).flatten(2))
        normed = self.norms[1](x)
        return x + self.down(functional.silu(self.gate(normed)) * self.up(normed))


class VitBlock(nn.Module):
    def __init__(self, heads: int, head_dim: int, hidden: int) -> None:
        super().__init__()
        width = heads * head_dim
        self.heads = heads
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(2))
        self.qkv = nn.Linear(width, 3 * width)
        self.out = nn.Linear(width, width)
        self.mlp = nn.Sequential(nn.Linear(width, hidden), nn.GELU(), nn.Linear(hidden, width))

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = (
            self.qkv(self.norms[0](x)).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        )
        mixed = functional.scaled_dot_product_attention(q, k, v)
        x = x + self.out(mixed.transpose(1, 2).flatten(2))
        return x + self.mlp(self.norms[1](x))


Block = tuple[nn.Module, list[Tensor]]


def llama(sizes: tuple[int, int, int, int], batch: int, length: int, cached: int = 0) -> Block:
    heads, key_heads, head_dim, _ = sizes
    angles = torch.randn(length, head_dim // 2).repeat(1, 2)
    cache = [torch.randn(batch, key_heads, cached, head_dim) for _ in range(2 if cached else 0)]
    x = torch.randn(batch, length, heads * head_dim)
    return LlamaBlock(*sizes), [x, angles.cos(), angles.sin(), *cache]


def vit(heads: int, head_dim: int, hidden: int, batch: int, length: int) -> Block:
    return VitBlock(heads, head_dim, hidden), [torch.randn(batch, length, heads * head_dim)]


BLOCKS: dict[str, Callable[[], Block]] = {
    "llama-8b": partial(llama, (32, 8, 128, 14336), 1, 4096),
    "llama-1b": partial(llama, (32, 8, 64, 8192), 4, 1024),
    "llama-8b-decode": partial(llama, (32, 8, 128, 14336), 16, 1, 2048),
    "vit-b": partial(vit, 12, 64, 3072, 64, 197),
}


def made(name: str) -> Block:
    torch.manual_seed(0)
    with torch.device("cuda"):
        block, inputs = BLOCKS[name]()
    return block.bfloat16(), [each.bfloat16() for each in inputs]


def compiled_block(block: nn.Module, inputs: list[Tensor], by: str) -> Callable[..., Tensor]:
    compiled = torch.compile(block, backend=BACKENDS[by], fullgraph=True)
    compiled(*inputs)
    torch.cuda.synchronize()
    return compiled


def share(barrier: Barrier, lock: Lock) -> None:
    """Each process waits at `compiled_all` once, and has `turn` while it times."""
    global compiled_all, turn
    compiled_all, turn = barrier, lock
    torch.set_grad_enabled(False)


def warm_inductor(name: str) -> None:
    """Fills Inductor's cache while another process times our compile."""
    try:
        compiled_block(*made(name), "inductor")
    finally:
        compiled_all.wait()


def measure(name: str, profile: bool) -> tuple[float, float, float]:
    """Inductor's microseconds and ours, and the seconds of our first call."""
    try:
        block, inputs = made(name)
        expected = block.float()(*(each.float() for each in inputs))
        block.bfloat16()
        start = time.perf_counter()
        ours = compiled_block(block, inputs, "lowdialect")
        cold = time.perf_counter() - start
    finally:
        compiled_all.wait()
    compiled = {"inductor": compiled_block(block, inputs, "inductor"), "lowdialect": ours}
    contenders = {by: partial(lambda f, *given: f(*given[:-1]), f) for by, f in compiled.items()}
    # One set of inputs will do: a block's own weights and activations flush the cache.
    sets = [(*inputs, torch.empty_like(inputs[0]))]
    with turn:
        results = timing.race(contenders, sets, lambda *_: expected, dict.fromkeys(BACKENDS, 4))
        for by in compiled if profile else ():
            print_kernels(by, partial(compiled[by], *inputs))
    for result in results.values():
        if isinstance(result, Exception):
            raise result
    print(f"{name}: {results}; compiled in {cold:.1f} s", file=sys.stderr)
    return results["inductor"].seconds * 1e6, results["lowdialect"].seconds * 1e6, cold


def print_kernels(by: str, call: Callable[[], object]) -> None:
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        call()
        torch.cuda.synchronize()
    kernels = (each for each in profile.events() if each.device_type.name == "CUDA")
    for kernel in sorted(kernels, key=lambda each: each.time_range.start):
        print(f"  {by:<11}{kernel.device_time:8.1f} µs  {kernel.name[:70]}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--blocks", nargs="+", choices=BLOCKS, default=list(BLOCKS))
    parser.add_argument("--profile", action="store_true", help="list each kernel's time too")
    arguments = parser.parse_args()
    names = arguments.blocks
    context = multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as caches:
        for variable in ("LOWDIALECT_CACHE", "TORCHINDUCTOR_CACHE_DIR", "CUDA_CACHE_PATH"):
            os.environ[variable] = os.path.join(caches, variable)
        shared = context.Barrier(2 * len(names)), context.Lock()
        with ProcessPoolExecutor(2 * len(names), context, share, shared) as pool:
            jobs = [pool.submit(measure, name, arguments.profile) for name in names]
            for name in names:
                pool.submit(warm_inductor, name)
    print("| Block | Inductor's µs | Our µs | Ratio | Our cold compile, s |")
    print("|---|---:|---:|---:|---:|")
    ratios = []
    for name, job in zip(names, jobs, strict=True):
        theirs, ours, cold = job.result()
        ratios.append(theirs / ours)
        print(f"| {name} | {theirs:.0f} | {ours:.0f} | {ratios[-1]:.3f} | {cold:.1f} |")
    print(f"| **Geometric mean** | | | **{statistics.geometric_mean(ratios):.3f}** | |")


if __name__ == "__main__":
    main()
