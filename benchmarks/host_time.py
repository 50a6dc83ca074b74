"""The host's time for a call whose kernel is already loaded, beside PyTorch's. Needs a GPU."""

import statistics
import time
from collections.abc import Callable, Mapping
from functools import partial

import torch
from contests import normal
from contests.language import KERNELS
from torch.nn import functional

import lowtools

_CALLS = 500
_ROUNDS = 15


def microseconds(calls: Mapping[str, Callable[[], object]]) -> dict[str, float]:
    """They take turns. Their arrays are so small that the GPU never holds the host up."""
    rounds: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(_ROUNDS):
        for name, call in calls.items():
            call()
            torch.cuda.synchronize()
            start = time.perf_counter()
            for _ in range(_CALLS):
                call()
            rounds[name].append((time.perf_counter() - start) / _CALLS * 1e6)
    return {name: statistics.median(each) for name, each in rounds.items()}


def main() -> None:
    x, w, out = (normal(64, 64) for _ in range(3))
    q = normal(1, 2, 64, 64)
    calls = {
        "torch.matmul": partial(torch.matmul, x, w),
        "lowtools.matmul": partial(lowtools.matmul, x, w),
        "the language's matmul, into out": partial(KERNELS["matmul"], x, w, out),
        "torch's rms_norm": partial(functional.rms_norm, x, (64,), w[0]),
        "lowtools.rms_norm": partial(lowtools.rms_norm, x, w[0]),
        "torch's attention": partial(functional.scaled_dot_product_attention, q, q, q),
        "lowtools.attention": partial(lowtools.attention, q, q, q),
    }
    for name, each in microseconds(calls).items():
        print(f"{name:32} {each:5.1f} us")


if __name__ == "__main__":
    main()
