"""The kernels of `examples/kernels.py`, as a user writes them."""

import runpy
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
from timing import Launch
from torch import Tensor

from contests import Contest, Entry, each, normal
from contests.attention import attended, cudnn
from contests.matmul import cublas, product

KERNELS = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "kernels.py"))


def _called(name: str, *numbers: float, **constants: Any) -> Launch:
    def launch(*arrays: Tensor, **options: Any) -> None:
        KERNELS[name].options(**options)(*arrays, *numbers, **constants)

    return launch


def matmul(side: int) -> Contest:
    def arguments() -> tuple[Tensor, ...]:
        return tuple(normal(side, side) for _ in range(3))

    return Contest(
        f"matmul, {side} on each side", arguments, _called("matmul"), "cuBLAS", cublas, product
    )


def attention(length: int, causal: bool) -> Contest:
    return Contest(
        f"attention, length {length}{', causal' * causal}",
        lambda: tuple(normal(64, length, 128) for _ in range(4)),
        _called("attention", 128**-0.5, causal=causal),
        "cuDNN",
        lambda *arrays: cudnn(*(x[None] for x in arrays), causal=causal)[0],
        lambda *inputs: attended(*(x[None] for x in inputs), causal=causal)[0],
    )


def _against_compiled(
    name: str, function: Callable[..., Tensor], arguments: Callable[[], Any], *numbers: float
) -> Contest:
    fast = torch.compile(function)
    return Contest(
        name,
        arguments,
        _called(name, *numbers),
        "torch.compile",
        lambda *arrays: fast(*arrays[:-1]),
        lambda *inputs: function(*(x.float() for x in inputs)),
    )


def log_sum_exp(m: int, n: int, k: int) -> Contest:
    return _against_compiled(
        "log_sum_exp",
        lambda x, w: (x @ w.T).float().logsumexp(1),
        lambda: (normal(m, k), normal(n, k), normal(m).float()),
    )


def rms_norm(rows: int, length: int) -> Contest:
    return _against_compiled(
        "rms_norm",
        lambda x, weight: torch.nn.functional.rms_norm(x, weight.shape, weight, 1e-6),
        lambda: (normal(rows, length), normal(length), normal(rows, length)),
        1e-6,
    )


def column_sums(rows: int, length: int) -> Contest:
    return _against_compiled(
        "column_sums", lambda x: x.sum(0), lambda: (normal(rows, length), normal(length))
    )


SUITES: dict[str, list[Entry]] = {
    "language": [
        partial(matmul, 4096),
        *each(attention, (4096, False), (4096, True)),
        partial(log_sum_exp, 16384, 32768, 2048),
        partial(rms_norm, 16384, 4096),
        partial(column_sums, 8192, 16384),
    ]
}
