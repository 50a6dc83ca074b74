"""The library's products and norms for language models."""

from typing import Any

import torch
from timing import Arguments
from torch import Tensor
from torch.nn import functional

import lowtools
from contests import Contest, Entry, each, into_last, normal


def gated(m: int, n: int, k: int) -> Contest:
    def arguments() -> Arguments:
        gate, up = (normal(n, k, spread=k**-0.5).T for _ in range(2))
        return normal(m, k), gate, up, normal(m, n)

    def gating(gate: Tensor, up: Tensor) -> Tensor:
        return functional.silu(gate) * up

    fast = torch.compile(gating, dynamic=False)
    return Contest(
        f"gated, {m}x{n}x{k}",
        arguments,
        into_last(lowtools.gated_matmul),
        "cuBLAS, then a compiled activation",
        lambda x, gate, up, _: fast(x @ gate, x @ up),
        lambda x, gate, up: gating(x.float() @ gate.float(), x.float() @ up.float()),
    )


def grouped(rows: int, groups: int, n: int, k: int) -> Contest:
    """Each row goes to a group at random."""

    def arguments() -> Arguments:
        counts = torch.randint(groups, (rows,), device="cuda").bincount(minlength=groups)
        w = normal(groups, n, k, spread=k**-0.5).transpose(1, 2)
        return normal(rows, k), w, counts.cumsum(0).int(), normal(rows, n)

    def reference(x: Tensor, w: Tensor, ends: Tensor) -> Tensor:
        parts = x.float().tensor_split(ends[:-1].tolist())
        return torch.cat([part @ each.float() for part, each in zip(parts, w, strict=True)])

    return Contest(
        f"grouped, {rows} on {groups} of {n}x{k}",
        arguments,
        into_last(lowtools.grouped_matmul),
        "torch._grouped_mm",
        lambda x, w, ends, _: torch._grouped_mm(x, w, ends),
        reference,
    )


def block_scaled(m: int, n: int, k: int) -> Contest:
    """Each contender has the scales in the layout that it asks for."""

    def arguments() -> Arguments:
        a, b = (normal(rows, k).to(torch.float8_e4m3fn) for rows in (m, n))
        scales = [
            torch.rand(shape, device="cuda") + 0.5
            for shape in ((m, k // 128), (k // 128, n // 128))
        ]
        return a, b.T, *scales, *(each.T.contiguous().T for each in scales), normal(m, n)

    def ours(*arrays: Tensor, **options: Any) -> None:
        lowtools.block_scaled_matmul(*arrays[:4], out=arrays[-1], **options)

    def peer(*arrays: Tensor) -> None:
        torch._scaled_mm(*arrays[:2], *arrays[4:6], out_dtype=torch.bfloat16, out=arrays[-1])

    def reference(a: Tensor, b: Tensor, a_scale: Tensor, b_scale: Tensor, *_: Tensor) -> Tensor:
        right = b.float() * b_scale.repeat_interleave(128, 0).repeat_interleave(128, 1)
        return (a.float() * a_scale.repeat_interleave(128, 1)) @ right

    label = f"block-scaled, {m}x{n}x{k}"
    return Contest(label, arguments, ours, "torch._scaled_mm", peer, reference)


def quantized(m: int, n: int, k: int, group: int = 128) -> Contest:
    """The bf16 copies stand beside the sets, so that ours alone overflow the cache."""
    shared: dict[str, Any] = {}

    def arguments() -> Arguments:
        if not shared:
            q = torch.randint(16, (k, n), device="cuda", dtype=torch.uint8)
            scales = normal(k // group, n, spread=0.01)
            dense = ((q.float() - 8) * scales.repeat_interleave(group, 0)).bfloat16()
            shared.update(packed=lowtools.pack_weights(q, scales), dense=dense.T.contiguous().T)
        words, scales = (each.clone() for each in (shared["packed"].words, shared["packed"].scales))
        shared[str(words.data_ptr())] = shared["dense"].clone()
        return normal(m, k), words, scales, normal(m, n)

    def ours(x: Tensor, words: Tensor, scales: Tensor, out: Tensor, **options: Any) -> None:
        packed = shared["packed"]._replace(words=words, scales=scales)
        lowtools.quantized_matmul(x, packed, out=out, **options)

    def peer(x: Tensor, words: Tensor, _: Tensor, out: Tensor) -> None:
        torch.matmul(x, shared[str(words.data_ptr())], out=out)

    def reference(x: Tensor, *_: Tensor) -> Tensor:
        return x.float() @ shared["dense"].float()

    return Contest(f"quantized, {m}x{n}x{k}", arguments, ours, "cuBLAS on bf16", peer, reference)


def norm(name: str, rows: int, length: int) -> Contest:
    functions = {
        "rms_norm": lambda x, weight: functional.rms_norm(x, (length,), weight, 1e-6),
        "layer_norm": lambda x, weight: functional.layer_norm(x, (length,), weight),
        "softmax": lambda x: x.softmax(-1),
    }
    shapes = [(rows, length), *[(length,)] * (name != "softmax"), (rows, length)]
    fast = torch.compile(functions[name], dynamic=False)
    return Contest(
        f"{name}, {rows}x{length}",
        lambda: tuple(normal(*shape) for shape in shapes),
        into_last(getattr(lowtools, name)),
        "torch.compile",
        lambda *arrays: fast(*arrays[:-1]),
        lambda *inputs: functions[name](*(each.float() for each in inputs)),
    )


SUITES: dict[str, list[Entry]] = {
    "gated": each(gated, (4096, 14336, 4096), (8192, 2816, 1024), (16, 8192, 2048)),
    "grouped": each(
        grouped, (8192, 8, 14336, 4096), (16384, 64, 1536, 2048), (512, 64, 1536, 2048)
    ),
    "block_scaled": each(block_scaled, (4096, 4096, 7168), (2048, 7168, 2048)),
    "quantized": each(quantized, *((m, 14336, 4096) for m in (1, 16, 32, 512)), (8, 4096, 14336)),
    "norms": each(
        norm,
        *((name, 8192, 4096) for name in ("rms_norm", "layer_norm", "softmax")),
        ("rms_norm", 16384, 1536),
    ),
}
