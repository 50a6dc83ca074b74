"""The library's kernels for language models, untuned, each against one peer.

python benchmarks/library.py
python benchmarks/library.py gated decode --variant stages=3
"""

import argparse
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import torch
from matmul import add_variant_flag
from timing import Arguments, Launch, argument_sets, race
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.attention.flex_attention import create_block_mask, flex_attention

import lowtools


class Contest(NamedTuple):
    kind: str
    label: str
    arguments: Callable[[], Arguments]
    ours: Launch
    peer_name: str
    peer: Launch
    reference: Callable[..., Tensor]


def normal(*shape: int, spread: float = 1.0) -> Tensor:
    return torch.randn(shape, device="cuda", dtype=torch.bfloat16) * spread


def into_last(function: Callable[..., object], **fixed: Any) -> Launch:
    return lambda *arrays, **options: function(*arrays[:-1], out=arrays[-1], **fixed, **options)


def gated(m: int, n: int, k: int) -> Contest:
    def arguments() -> Arguments:
        gate, up = (normal(n, k, spread=k**-0.5).T for _ in range(2))
        return normal(m, k), gate, up, normal(m, n)

    def gating(gate: Tensor, up: Tensor) -> Tensor:
        return functional.silu(gate) * up

    fast = torch.compile(gating, dynamic=False)
    return Contest(
        "gated",
        f"{m}x{n}x{k}",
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
        "grouped",
        f"{rows} on {groups} of {n}x{k}",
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

    label = f"{m}x{n}x{k}"
    return Contest("block_scaled", label, arguments, ours, "torch._scaled_mm", peer, reference)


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

    return Contest("quantized", f"{m}x{n}x{k}", arguments, ours, "cuBLAS on bf16", peer, reference)


def norm(name: str, rows: int, length: int) -> Contest:
    functions = {
        "rms_norm": lambda x, weight: functional.rms_norm(x, (length,), weight, 1e-6),
        "layer_norm": lambda x, weight: functional.layer_norm(x, (length,), weight),
        "softmax": lambda x: x.softmax(-1),
    }
    shapes = [(rows, length), *[(length,)] * (name != "softmax"), (rows, length)]
    fast = torch.compile(functions[name], dynamic=False)
    return Contest(
        name,
        f"{rows}x{length}",
        lambda: tuple(normal(*shape) for shape in shapes),
        into_last(getattr(lowtools, name)),
        "torch.compile",
        lambda *arrays: fast(*arrays[:-1]),
        lambda *inputs: functions[name](*(each.float() for each in inputs)),
    )


def attended(q: Tensor, k: Tensor, v: Tensor, window: int = 0, softcap: float = 0) -> Tensor:
    """Causal, in f32, a key head at a time."""
    own = torch.arange(k.shape[2] - q.shape[2], k.shape[2], device="cuda")[:, None]
    key = torch.arange(k.shape[2], device="cuda")
    is_seen = (key <= own) & (key > own - (window or k.shape[2]))
    results = []
    for head, queries in enumerate(q.chunk(k.shape[1], 1)):
        scores = queries.float() @ k[:, head, None].float().mT * q.shape[3] ** -0.5
        scores = softcap * (scores / softcap).tanh() if softcap else scores
        results.append(scores.where(is_seen, -torch.inf).softmax(-1) @ v[:, head, None].float())
    return torch.cat(results, 1)


def cudnn(q: Tensor, k: Tensor, v: Tensor, _: Tensor) -> Tensor:
    with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
        return functional.scaled_dot_product_attention(
            q, k, v, is_causal=q.shape[2] > 1, enable_gqa=True
        )


def _attention_arguments(query_shape: tuple[int, ...], key_shape: tuple[int, ...]) -> Arguments:
    return tuple(normal(*shape) for shape in (query_shape, key_shape, key_shape, query_shape))


def decode(batch: int, keys: int) -> Contest:
    arguments = partial(_attention_arguments, (batch, 32, 1, 128), (batch, 8, keys, 128))
    ours = into_last(lowtools.attention)
    return Contest("decode", f"{batch}x{keys}", arguments, ours, "cuDNN", cudnn, attended)


def paged(batch: int, keys: int, page: int) -> Contest:
    def arguments() -> Arguments:
        q, k, v, out = _attention_arguments((batch, 32, 1, 128), (batch, 8, keys, 128))
        order = torch.randperm(batch * keys // page, device="cuda")
        pages = [
            each.unflatten(2, (-1, page)).transpose(1, 2).flatten(0, 1)[order] for each in (k, v)
        ]
        table = order.argsort().int().view(batch, -1)
        lengths = torch.full((batch,), keys, device="cuda", dtype=torch.int32)
        return q, k, v, *(each.contiguous() for each in pages), table, lengths, out

    def ours(q: Tensor, *arrays: Tensor, **options: Any) -> None:
        k, v, table, lengths, out = arrays[2:]
        lowtools.attention(q, k, v, out=out, page_table=table, key_lengths=lengths, **options)

    return Contest(
        "paged",
        f"{batch}x{keys}, pages of {page}",
        arguments,
        ours,
        "ours, unpaged",
        lambda *arrays: lowtools.attention(*arrays[:3], out=arrays[-1]),
        lambda *arrays: attended(*arrays[:3]),
    )


def causal(head_dim: int, length: int = 4096) -> Contest:
    shape = (4, 16, length, head_dim)
    arguments = partial(_attention_arguments, shape, shape)
    ours = into_last(lowtools.attention, causal=True)
    return Contest("causal", f"head {head_dim}", arguments, ours, "cuDNN", cudnn, attended)


def windowed(length: int, window: int, softcap: float = 50.0) -> Contest:
    def is_seen(b: Tensor, h: Tensor, query: Tensor, key: Tensor) -> Tensor:
        return (key <= query) & (key > query - window)

    def capped(score: Tensor, *_: Tensor) -> Tensor:
        return softcap * torch.tanh(score / softcap)

    shape = (4, 16, length, 128)
    mask = create_block_mask(is_seen, None, None, length, length)
    flex = torch.compile(flex_attention, dynamic=False)
    return Contest(
        "window",
        f"{window} of {length}, capped",
        partial(_attention_arguments, shape, shape),
        into_last(lowtools.attention, window=window, softcap=softcap),
        "FlexAttention",
        lambda q, k, v, _: flex(q, k, v, capped, mask),
        partial(attended, window=window, softcap=softcap),
    )


def contests() -> Iterator[Contest]:
    yield from (
        gated(*each) for each in ((4096, 14336, 4096), (8192, 2816, 1024), (16, 8192, 2048))
    )
    yield grouped(8192, 8, 14336, 4096)
    yield from (grouped(rows, 64, 1536, 2048) for rows in (16384, 512))
    yield from (block_scaled(*each) for each in ((4096, 4096, 7168), (2048, 7168, 2048)))
    yield from (quantized(m, 14336, 4096) for m in (1, 16, 32))
    yield quantized(8, 4096, 14336)
    yield from (norm(name, 8192, 4096) for name in ("rms_norm", "layer_norm", "softmax"))
    yield norm("rms_norm", 16384, 1536)
    yield from (decode(*each) for each in ((1, 8192), (16, 4096), (64, 1024)))
    yield from (paged(*each) for each in ((1, 8192, 16), (16, 4096, 16), (16, 4096, 256)))
    yield from map(causal, (96, 256))
    yield windowed(4096, 1024)


def measure(contest: Contest, options: dict[str, Any]) -> str:
    torch.manual_seed(0)
    contenders = {"ours": partial(contest.ours, **options), "peer": contest.peer}
    sets = argument_sets(contest.arguments)
    ours, peer = race(contenders, sets, contest.reference, {"peer": 3}).values()
    if isinstance(ours, Exception):
        return f"failed: {ours}"
    if isinstance(peer, Exception):
        return f"{ours.seconds * 1e6:8.1f} us  {contest.peer_name} failed: {peer}"
    return f"{ours.seconds * 1e6:8.1f} us  {peer.seconds / ours.seconds:5.3f}x {contest.peer_name}"


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("kinds", nargs="*", help="left out, all of them")
    add_variant_flag(parser)
    flags = parser.parse_args()
    torch.set_float32_matmul_precision("highest")  # The reference must not use TF32.
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}")
    lines = []
    for contest in contests():
        for options in [{}, *flags.variant] * (not flags.kinds or contest.kind in flags.kinds):
            lines.append(measure(contest, options))
            print(f"{contest.kind:12} {contest.label:26} {lines[-1]} {options or ''}", flush=True)
    return any("failed" in line for line in lines)


if __name__ == "__main__":
    sys.exit(main())
