"""The library's attention, which `tile.attention` expands to: an online softmax over tiles of keys.

For each query it keeps the largest scaled score so far, its `peak`, and two sums that are both
weighted by 2^(score - peak): the `total` of the weights, and the weighted values. When the peak
rises, both decay by the same factor, so their quotient at the end is the softmax.
"""

from math import e, inf, log2
from typing import Any

from lowpasses.builder import language as ll

_HUGE = 2.0**100
"""Stands for infinity, so that a query that sees no key never computes inf - inf or 0 / 0."""


def attention(
    queries: Any, keys: Any, values: Any, out: Any, *, scale: float, causal: bool, group: int
) -> None:
    """The arrays are [batch, heads, length, head_dim]. `group` query heads share a key head."""
    ahead = keys.shape[2] - queries.shape[2]
    for b, h, m in ll.grid(*queries.shape[:3], size=(1, 1, None)):
        q = queries[b, h, m, :]
        acc = ll.zeros((m, values.shape[3]))
        peak = ll.full((m, 1), -_HUGE)
        total = ll.zeros((m, 1))
        for j in ll.tiles(m.stop + ahead if causal else keys.shape[2]):
            k = keys[b, h // group, j, :]
            v = values[b, h // group, j, :]
            qk = q @ k.T
            scores = qk * (scale * log2(e))
            if causal:
                scores = ll.where(j.ids[None, :] <= m.ids[:, None] + ahead, scores, -inf)
            new_peak = ll.maximum(peak, ll.max(scores, axis=1, keepdims=True))
            decay = ll.exp2(peak - new_peak)
            exp = ll.exp2(scores - new_peak)
            total = total * decay + ll.sum(exp, axis=1, keepdims=True)
            rescale = acc * decay
            pv = rescale + exp.astype(v.dtype) @ v
            acc = pv
            peak = new_peak
        out[b, h, m, :] = acc / ll.maximum(total, 1 / _HUGE)
