"""Kernels in the tile language, as a user writes them and with no options, each against one rival.

python benchmarks/language.py
python benchmarks/language.py matmul --variant tile=128,128,64
"""

import argparse
import runpy
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import torch
from attention import reference as attention_reference
from matmul import add_variant_flag
from timing import Launch, argument_sets, race
from torch import Tensor

import lowtools

KERNELS = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "kernels.py"))
_HOST_CALLS = 2000


class Duel(NamedTuple):
    label: str
    kernel: str
    shapes: list[tuple[int, ...]]
    """Of the inputs, and then of the output."""
    rival_name: str
    rival: Launch
    reference: Callable[..., Tensor]
    numbers: tuple[float, ...] = ()
    constants: tuple[tuple[str, Any], ...] = ()
    out_dtype: torch.dtype = torch.bfloat16


def matmuls() -> Iterator[Duel]:
    def cublas(x: Tensor, w: Tensor, out: Tensor) -> None:
        torch.matmul(x, w, out=out)

    yield Duel(
        "4096^3", "matmul", [(4096, 4096)] * 3, "cuBLAS", cublas, lambda x, w: x.float() @ w.float()
    )


def attentions() -> Iterator[Duel]:
    def library(q: Tensor, k: Tensor, v: Tensor, out: Tensor, causal: bool) -> None:
        lowtools.attention(q[None], k[None], v[None], causal, out=out[None])

    def reference(q: Tensor, k: Tensor, v: Tensor, causal: bool) -> Tensor:
        return attention_reference(q[None], k[None], v[None], causal)[0]

    for head_dim, length in ((128, 2048), (128, 8192), (64, 4096)):
        for causal in (False, True):
            yield Duel(
                f"64x{length}x{head_dim}{', causal' * causal}",
                "attention",
                [(64, length, head_dim)] * 4,
                "the library",
                partial(library, causal=causal),
                partial(reference, causal=causal),
                (head_dim**-0.5,),
                (("causal", causal),),
            )


def compiled(
    label: str, kernel: str, shapes: list[tuple[int, ...]], function: Callable[..., Tensor]
) -> Duel:
    """Against `torch.compile` of `function`, which is also the reference."""
    fast = torch.compile(function)

    def reference(*inputs: Tensor) -> Tensor:
        return function(*(each.float() for each in inputs))

    return Duel(
        label, kernel, shapes, "torch.compile", lambda *arrays: fast(*arrays[:-1]), reference
    )


def reductions() -> Iterator[Duel]:
    def log_sum_exp(x: Tensor, w: Tensor) -> Tensor:
        return (x @ w.T).float().logsumexp(1)

    def rms_norm(x: Tensor, weight: Tensor) -> Tensor:
        return torch.nn.functional.rms_norm(x, weight.shape, weight, 1e-6)

    shapes: list[tuple[int, ...]] = [(16384, 2048), (32768, 2048), (16384,)]
    yield compiled("16384x32768x2048", "log_sum_exp", shapes, log_sum_exp)._replace(
        out_dtype=torch.float32
    )
    shapes = [(16384, 4096), (4096,), (16384, 4096)]
    yield compiled("16384x4096", "rms_norm", shapes, rms_norm)._replace(numbers=(1e-6,))
    yield compiled("8192x16384", "column_sums", [(8192, 16384), (16384,)], lambda x: x.sum(0))


def measure(duel: Duel, options: dict[str, Any]) -> str:
    def arrays() -> tuple[Tensor, ...]:
        *inputs, out = (
            torch.randn(shape, device="cuda", dtype=torch.bfloat16) for shape in duel.shapes
        )
        return *inputs, out.to(duel.out_dtype)

    def ours(*arguments: Tensor) -> None:
        kernel(*arguments, *duel.numbers, **dict(duel.constants))

    kernel = KERNELS[duel.kernel].options(**options)
    torch.manual_seed(0)
    mine, theirs = race(
        {"ours": ours, "rival": duel.rival}, argument_sets(arrays), duel.reference
    ).values()
    if isinstance(mine, Exception) or isinstance(theirs, Exception):
        return f"failed: {mine if isinstance(mine, Exception) else theirs}"
    ratio = theirs.seconds / mine.seconds
    return f"{mine.seconds * 1e6:9.1f} us  {ratio:5.3f}x {duel.rival_name}"


def host_microseconds(launch: Callable[[], object]) -> float:
    """The least of several rounds. The arrays are so small that the GPU keeps up."""
    rounds = []
    for _ in range(7):
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(_HOST_CALLS):
            launch()
        rounds.append((time.perf_counter() - start) / _HOST_CALLS * 1e6)
    return min(rounds)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("kernels", nargs="*", help="left out, all of them and the host's time")
    add_variant_flag(parser)
    flags = parser.parse_args()
    torch.set_float32_matmul_precision("highest")  # The reference must not use TF32.
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}, bf16")
    lines = []
    for duel in (*matmuls(), *attentions(), *reductions()):
        for options in [{}, *flags.variant] * (duel.kernel in (flags.kernels or KERNELS)):
            lines.append(measure(duel, options))
            print(f"{duel.kernel:12} {duel.label:22} {lines[-1]} {options or ''}", flush=True)
    if not flags.kernels:
        x, w, out = (torch.randn(64, 64, device="cuda", dtype=torch.bfloat16) for _ in range(3))
        ours = host_microseconds(partial(KERNELS["matmul"], x, w, out))
        theirs = host_microseconds(partial(torch.matmul, x, w, out=out))
        print(f"a cached launch takes {ours:.1f} us on the host, and torch.matmul {theirs:.1f}")
    return any(line.startswith("failed") for line in lines)


if __name__ == "__main__":
    sys.exit(main())
