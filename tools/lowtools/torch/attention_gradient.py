"""Attention's backward pass, from the log-sum-exp that our kernel stored."""

from collections.abc import Sequence
from math import inf
from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import statically_known_true

from lowpasses.kernels.attention import LEAST_TOTAL


def attention_gradients(
    needs: Any, grad: Any, of_lse: Any, q: Any, k: Any, v: Any, *others: Any
) -> Sequence[Any]:
    """Those of `q`, `k`, `v` and the bias. Paged keys have none."""
    *given, with_lse, dtype, options, out, lse = others
    bias, lengths, pages, causal, scale, window, softcap = given
    if pages is not None:
        return ()
    if not with_lse:  # The graph was traced without gradients.
        _, lse = torch.ops.lowdialect.attention(q, k, v, *given, True, dtype, options)
    scale = q.shape[3] ** -0.5 if scale is None else scale
    is_plain = bias is None and lengths is None and window is None and softcap is None
    # PyTorch's kernel takes no gradient of the log-sum-exp, and no query that sees no key.
    sees_keys = not causal or statically_known_true(q.shape[2] <= k.shape[2])
    if is_plain and sees_keys and of_lse is None and _has_flash(q, v):
        return _by_flash(grad, q, k, v, out, lse, causal, scale)

    def by_head(x: Any) -> Any:
        return x.float().repeat_interleave(q.shape[1] // k.shape[1], 1)

    def by_key_head(x: Any) -> Any:
        return x.unflatten(1, (k.shape[1], -1)).sum(2)

    grad = torch.zeros_like(out, dtype=torch.float32) if grad is None else grad.float()
    scores = q.float() @ by_head(k).mT * scale
    if softcap is not None:
        scores = (capped := (scores / softcap).tanh()) * softcap
    if bias is not None:
        scores = scores + bias
    is_seen = _visible(q, k, lengths, causal, window) & (lse > -inf)[..., None]
    weights = torch.where(is_seen, (scores - lse[..., None]).exp(), 0)
    # Beside a huge bias, `lse` has rounded away the logarithm of the total.
    weights = weights / weights.sum(-1, keepdim=True).clamp(min=LEAST_TOTAL)
    shift = (grad * out).sum(-1) if of_lse is None else (grad * out).sum(-1) - of_lse
    of_scores = torch.where(is_seen, weights * (grad @ by_head(v).mT - shift[..., None]), 0)
    of_products = of_scores * scale if softcap is None else of_scores * scale * (1 - capped**2)
    return (
        of_products @ by_head(k),
        by_key_head(of_products.mT @ q.float()),
        by_key_head(weights.mT @ grad),
        of_scores.sum_to_size(bias.shape) if needs[3] else None,
    )


def _has_flash(q: Any, v: Any) -> bool:
    is_nvidia = q.is_cuda and not torch.version.hip
    fits = q.shape[3] == v.shape[3] and q.shape[3] % 8 == 0 and q.numel() and v.numel()
    return bool(is_nvidia and fits and torch.backends.cuda.is_flash_attention_available())


def _by_flash(
    grad: Any, q: Any, k: Any, v: Any, out: Any, lse: Any, causal: bool, scale: float
) -> Sequence[Any]:
    """Unlike `scaled_dot_product_attention`, this kernel aligns its mask as we do."""
    dense = [each.to(q.dtype).contiguous() for each in (grad, q, k, v, out)]
    no_dropout = q.new_empty(2, dtype=torch.uint64), q.new_empty((), dtype=torch.uint64)
    lengths = None, None, q.shape[2], k.shape[2]
    backward = torch.ops.aten._scaled_dot_product_flash_attention_backward
    return list(backward(*dense, lse, *lengths, 0.0, causal, *no_dropout, scale=scale))


def _visible(q: Any, k: Any, lengths: Any, causal: bool, window: int | None) -> Any:
    """Which keys each query sees."""
    keys = torch.arange(k.shape[2], device=q.device)
    length = k.shape[2] if lengths is None else lengths.clamp(0, k.shape[2])[:, None, None, None]
    own = torch.arange(-q.shape[2], 0, device=q.device)[:, None] + length
    is_seen = keys <= own if causal or window is not None else keys < length
    return is_seen if window is None else is_seen & (keys > own - window)
