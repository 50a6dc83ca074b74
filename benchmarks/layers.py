"""Time fused bias and GELU, fp8, and the host's cost of a call, against PyTorch. Needs a GPU.

python benchmarks/layers.py
"""

import statistics
import time
from collections.abc import Callable, Mapping
from functools import partial

import torch
from timing import Arguments, Launch, Timing, argument_sets, race

import lowtools

normal = partial(torch.randn, device="cuda", dtype=torch.bfloat16)


def compare(
    title: str,
    operations: int,
    contenders: Mapping[str, Launch],
    operands: Callable[[], Arguments],
    reference: Callable[..., torch.Tensor],
) -> None:
    """Ratios are to the first contender."""
    print(title)
    outcomes = race(contenders, argument_sets(operands), reference)
    baseline = next(iter(outcomes.values()))
    for name, outcome in outcomes.items():
        if not (isinstance(outcome, Timing) and isinstance(baseline, Timing)):
            print(f"  {name:34} {outcome}")
            continue
        seconds = outcome.seconds
        ratio = baseline.seconds / outcome.seconds
        speed = f"{seconds * 1e6:7.1f} us {operations / seconds / 1e12:7.1f} TFLOP/s {ratio:6.3f}x"
        print(f"  {name:34} {speed}  error {outcome.relative_error:.1e}")


def bias_and_gelu(m: int, n: int, k: int) -> None:
    def ours(activation: str, a, b, bias, out) -> None:
        lowtools.matmul(a, b, out, bias=bias, activation=activation)

    def cublaslt(a, b, bias, out) -> None:
        torch._addmm_activation(bias, a, b, use_gelu=True, out=out)

    compare(
        f"bias and GELU, {m}x{n}x{k}, bf16",
        2 * m * n * k,
        {
            "cuBLASLt (tanh form)": cublaslt,
            "ours, gelu_tanh": partial(ours, "gelu_tanh"),
            "ours, gelu": partial(ours, "gelu"),
        },
        lambda: (normal(m, k), normal(n, k).T / k**0.5, normal(n), normal(m, n)),
        lambda a, b, bias: torch.nn.functional.gelu(a.float() @ b.float() + bias),
    )


def fp8(m: int, n: int, k: int) -> None:
    def theirs(a, b, scale_a, scale_b, out, **options) -> None:
        torch._scaled_mm(a, b, scale_a, scale_b, out_dtype=out.dtype, out=out, **options)

    def ours(a, b, scale_a, scale_b, out, **options) -> None:
        lowtools.matmul(a, b, out, scale=(scale_a, scale_b), **options)

    def operands() -> Arguments:
        a, b = (normal(rows, k).to(torch.float8_e4m3fn) for rows in (m, n))
        scales = (torch.full((), value, device="cuda") for value in (0.5, 0.25))
        return a, b.T, *scales, normal(m, n)

    compare(
        f"fp8 e4m3 with scales, {m}x{n}x{k}",
        2 * m * n * k,
        {
            "torch._scaled_mm": theirs,
            "ours": ours,
            "torch._scaled_mm, use_fast_accum": partial(theirs, use_fast_accum=True),
            "ours, promote=False": partial(ours, promote=False),
        },
        operands,
        lambda a, b, scale_a, scale_b: a.float() @ b.float() * scale_a * scale_b,
    )


def host_time(calls: int = 500, rounds: int = 15) -> None:
    """The product is so small that the GPU never holds the host up."""
    a = normal(64, 64)
    b = normal(64, 64)
    seconds = {torch.matmul: [], lowtools.matmul: []}
    for _ in range(rounds):
        for function, times in seconds.items():
            function(a, b)
            torch.cuda.synchronize()
            start = time.perf_counter()
            for _ in range(calls):
                function(a, b)
            times.append((time.perf_counter() - start) / calls)
    theirs, ours = (statistics.median(times) * 1e6 for times in seconds.values())
    print(f"host time of a cached call: torch.matmul {theirs:.1f} us, ours {ours:.1f} us")


if __name__ == "__main__":
    torch.set_float32_matmul_precision("highest")
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}")
    bias_and_gelu(8192, 3072, 768)
    fp8(4096, 4096, 4096)
    host_time()
