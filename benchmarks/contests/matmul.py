"""`lowtools.matmul` against cuBLAS, and PyTorch's other products."""

import random
from functools import partial
from typing import Any

import torch
from timing import Arguments
from torch import Tensor

import lowtools
from contests import Contest, Entry, each, into_last, normal

# Hidden size, feed-forward size, and the width of the fused query, key and value projection.
MODELS = {
    "Llama 3.2 1B": (2048, 8192, 3072),
    "Llama 3.2 3B": (3072, 8192, 5120),
    "Llama 3.1 8B": (4096, 14336, 6144),
    "Llama 3.3 70B": (8192, 28672, 10240),
    "Qwen2.5 7B": (3584, 18944, 4608),
    "Qwen3 1.7B": (2048, 6144, 4096),
    "Qwen3 4B": (2560, 9728, 6144),
    "Qwen3 14B": (5120, 17408, 7168),
    "Qwen3 32B": (5120, 25600, 10240),
    "Mistral Small 24B": (5120, 32768, 6144),
    "Gemma 3 4B": (2560, 10240, 4096),
    "Gemma 3 27B": (5376, 21504, 8192),
    "Phi-4": (5120, 17920, 7680),
    "gpt-oss": (2880, 2880, 5120),
}
_SIDE = 4096


def cublas(a: Tensor, b: Tensor, out: Tensor) -> None:
    torch.matmul(a, b, out=out)


def product(a: Tensor, b: Tensor) -> Tensor:
    return a.float() @ b.float()


def plain(m: int, n: int, k: int, layout: str = "nk", **options: Any) -> Contest:
    def arguments() -> Arguments:
        return normal(m, k), normal(n, k).T if layout == "nk" else normal(k, n), normal(m, n)

    words = [f"{m}x{n}x{k}", *["B is K by N"] * (layout == "kn")]
    words += [f"{key}={value}" for key, value in options.items()]
    ours = into_last(lowtools.matmul, **options)
    return Contest(", ".join(words), arguments, ours, "cuBLAS", cublas, product, not options)


def layers(seed: int, count: int = 60) -> list[Entry]:
    """Each octave of M, from 1 to 8192, is as likely as any other."""
    weights = {
        shape
        for hidden, wide, fused in MODELS.values()
        for shape in ((fused, hidden), (hidden, hidden), (wide, hidden), (hidden, wide))
    }
    choose = random.Random(seed)
    drawn = choose.choices(sorted(weights), k=count)
    return each(plain, *sorted((round(8192 ** choose.random()), n, k) for n, k in drawn))


def typed(dtype: torch.dtype, layout: str, precision: str = "f32") -> Contest:
    """4096 on each side, of i8 or f32."""

    def values() -> Tensor:
        if dtype == torch.int8:
            return torch.randint(-128, 128, (_SIDE, _SIDE), device="cuda", dtype=dtype)
        return torch.randn(_SIDE, _SIDE, device="cuda")

    def arguments() -> Arguments:
        out = values().int() if dtype == torch.int8 else values()
        return values(), values().T if layout == "nk" else values(), out

    def peer(a: Tensor, b: Tensor, out: Tensor) -> None:
        torch.set_float32_matmul_precision("high" if precision == "tf32" else "highest")
        (torch._int_mm if dtype == torch.int8 else torch.matmul)(a, b, out=out)
        torch.set_float32_matmul_precision("highest")

    return Contest(
        f"{'i8' if dtype == torch.int8 else precision}, {layout}",
        arguments,
        into_last(lowtools.matmul, precision=precision),
        "torch._int_mm" if dtype == torch.int8 else "cuBLAS",
        peer,
        lambda a, b: (a.double() @ b.double()).float(),
    )


def single_rows(batch: int) -> Contest:
    def arguments() -> Arguments:
        return normal(batch, 1, _SIDE), normal(_SIDE, _SIDE).T, normal(batch, 1, _SIDE)

    label = f"[{batch}, 1, {_SIDE}]"
    return Contest(label, arguments, into_last(lowtools.matmul), "cuBLAS", cublas, product)


def bias_and_gelu(m: int, n: int, k: int, activation: str) -> Contest:
    def ours(a: Tensor, b: Tensor, bias: Tensor, out: Tensor, **options: Any) -> None:
        lowtools.matmul(a, b, out, bias=bias, activation=activation, **options)

    return Contest(
        f"bias and {activation}, {m}x{n}x{k}",
        lambda: (normal(m, k), normal(n, k, spread=k**-0.5).T, normal(n), normal(m, n)),
        ours,
        "cuBLASLt, in the tanh form",
        lambda a, b, bias, out: torch._addmm_activation(bias, a, b, use_gelu=True, out=out),
        lambda a, b, bias: torch.nn.functional.gelu(product(a, b) + bias),
    )


def fp8(promote: bool) -> Contest:
    def arguments() -> Arguments:
        a, b = (normal(_SIDE, _SIDE).to(torch.float8_e4m3fn) for _ in range(2))
        scales = (torch.full((), value, device="cuda") for value in (0.5, 0.25))
        return a, b.T, *scales, normal(_SIDE, _SIDE)

    def ours(a: Tensor, b: Tensor, *rest: Tensor, **options: Any) -> None:
        lowtools.matmul(a, b, rest[-1], scale=rest[:2], promote=promote, **options)

    def peer(*arrays: Tensor) -> None:
        *inputs, out = arrays
        torch._scaled_mm(*inputs, out_dtype=out.dtype, use_fast_accum=not promote, out=out)

    def reference(a: Tensor, b: Tensor, a_scale: Tensor, b_scale: Tensor) -> Tensor:
        return product(a, b) * a_scale * b_scale

    return Contest(f"fp8, {promote=}", arguments, ours, "torch._scaled_mm", peer, reference)


_ORDERS = ("none", "tile1d", "tile2d", "deepseek", "grouped", "dynamic", "stream_k")

SUITES: dict[str, list[Entry]] = {
    "shapes": each(
        plain,
        *([side] * 3 for side in (1024, 2048, 3072, 4096, 8192)),
        (4096, 4096, 4096, "kn"),
        (4096, 28672, 4096),
        (8192, 8192, 512),
        (5000, 3000, 2008),
        (896, 5120, 2880),
        (144, 10240, 5120),
        (512, 512, 32768),
        (16, 4096, 4096),
    ),
    "types": [
        *each(bias_and_gelu, *((8192, 3072, 768, name) for name in ("gelu_tanh", "gelu"))),
        *each(fp8, [True], [False]),
        *each(typed, (torch.int8, "nk"), (torch.int8, "kn")),
        *each(typed, (torch.float32, "nk", "tf32"), (torch.float32, "nk")),
        partial(single_rows, 64),
        partial(plain, _SIDE, _SIDE, _SIDE, target="sm_80"),
        partial(plain, _SIDE, _SIDE, _SIDE - 2),
    ],
    "orders": [
        partial(plain, *shape, schedule=order)
        for shape in ((_SIDE, _SIDE, _SIDE), (1280, 3584, 4096))
        for order in _ORDERS
    ],
}
