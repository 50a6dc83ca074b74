"""`lowtools.attention` against cuDNN and FlexAttention."""

from functools import partial
from itertools import product
from typing import Any

import torch
from timing import Arguments
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.attention.flex_attention import create_block_mask, flex_attention

import lowtools
from contests import Contest, Entry, each, into_last, normal


def attended(
    q: Tensor, k: Tensor, v: Tensor, causal: bool = True, window: int = 0, softcap: float = 0
) -> Tensor:
    """In f32, a key head at a time."""
    own = torch.arange(k.shape[2] - q.shape[2], k.shape[2], device="cuda")[:, None]
    key = torch.arange(k.shape[2], device="cuda")
    is_seen = (key <= own) & (key > own - (window or k.shape[2])) | (not causal)
    results = []
    for head, queries in enumerate(q.chunk(k.shape[1], 1)):
        scores = queries.float() @ k[:, head, None].float().mT * q.shape[3] ** -0.5
        scores = softcap * (scores / softcap).tanh() if softcap else scores
        results.append(scores.where(is_seen, -torch.inf).softmax(-1) @ v[:, head, None].float())
    return torch.cat(results, 1)


def cudnn(q: Tensor, k: Tensor, v: Tensor, _: Tensor, causal: bool = False) -> Tensor:
    with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
        return functional.scaled_dot_product_attention(q, k, v, is_causal=causal, enable_gqa=True)


def _attention_arguments(query_shape: tuple[int, ...], key_shape: tuple[int, ...]) -> Arguments:
    return tuple(normal(*shape) for shape in (query_shape, key_shape, key_shape, query_shape))


def decode(batch: int, keys: int) -> Contest:
    arguments = partial(_attention_arguments, (batch, 32, 1, 128), (batch, 8, keys, 128))
    ours = into_last(lowtools.attention)
    return Contest(f"decode, {batch}x{keys}", arguments, ours, "cuDNN", cudnn, attended)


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
        f"paged, {batch}x{keys}, pages of {page}",
        arguments,
        ours,
        "ours, unpaged",
        lambda *arrays: lowtools.attention(*arrays[:3], out=arrays[-1]),
        lambda *arrays: attended(*arrays[:3]),
    )


def prefill(length: int, causal: bool, head_dim: int = 128) -> Contest:
    shape = (4, 16, length, head_dim)
    return Contest(
        f"length {length}, heads of {head_dim}{', causal' * causal}",
        partial(_attention_arguments, shape, shape),
        into_last(lowtools.attention, causal=causal),
        "cuDNN",
        partial(cudnn, causal=causal),
        partial(attended, causal=causal),
    )


def windowed(length: int, window: int, softcap: float = 50.0) -> Contest:
    def is_seen(b: Tensor, h: Tensor, query: Tensor, key: Tensor) -> Tensor:
        return (key <= query) & (key > query - window)

    def capped(score: Tensor, *_: Tensor) -> Tensor:
        return softcap * torch.tanh(score / softcap)

    shape = (4, 16, length, 128)
    mask = create_block_mask(is_seen, None, None, length, length)
    flex = torch.compile(flex_attention, dynamic=False)
    return Contest(
        f"window, {window} of {length}, capped",
        partial(_attention_arguments, shape, shape),
        into_last(lowtools.attention, window=window, softcap=softcap),
        "FlexAttention",
        lambda q, k, v, _: flex(q, k, v, capped, mask),
        partial(attended, window=window, softcap=softcap),
    )


SUITES: dict[str, list[Entry]] = {
    "prefill": [
        *each(prefill, *product((1024, 4096, 8192), (False, True))),
        *each(prefill, *((4096, True, head_dim) for head_dim in (64, 96, 256))),
        partial(windowed, 4096, 1024),
    ],
    "decode": each(decode, (1, 8192), (4, 2048), (10, 4096), (16, 4096), (64, 1024)),
    "paged": each(paged, (1, 8192, 16), *((16, 4096, page) for page in (16, 64, 256))),
}
