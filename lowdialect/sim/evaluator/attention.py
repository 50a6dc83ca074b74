"""What `tile.attention` computes, in float64 by the textbook, sharing no code with lowering."""

import numpy as np

from lowdialect.sim.evaluator.scalars import Array


def attend(q: Array, k: Array, v: Array, causal: bool = False, scale: float | None = None) -> Array:
    """Attention on [batch, heads, length, head_dim]. It goes head by head, to save memory."""
    _, heads, queries, head_dim = q.shape
    _, key_heads, keys, _ = k.shape
    factor = head_dim**-0.5 if scale is None else scale
    mask = np.tri(queries, keys, keys - queries if causal else keys, dtype=bool)
    has_keys = mask.any(axis=1)
    out = np.zeros(q.shape, np.float64)
    for batch, head in np.ndindex(*q.shape[:2]) if keys else ():
        kv_head = batch, head * key_heads // heads
        scores = q[batch, head].astype(np.float64) @ k[kv_head].astype(np.float64).T * factor
        scores = np.where(mask, scores, -np.inf)[has_keys]
        weights = np.exp(scores - scores.max(axis=1, keepdims=True))
        weights /= weights.sum(axis=1, keepdims=True)
        out[batch, head, has_keys] = weights @ v[kv_head].astype(np.float64)
    return out
