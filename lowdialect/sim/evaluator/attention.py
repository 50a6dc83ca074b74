"""What `tile.attention` computes, in float64 by the textbook, sharing no code with lowering."""

import numpy as np

from lowdialect.sim.evaluator.scalars import Array


def attend(q: Array, k: Array, v: Array, causal: bool = False, scale: float | None = None) -> Array:
    """Attention on [batch, heads, length, head_dim]. It goes head by head, to save memory."""
    _, heads, queries, head_dim = q.shape
    _, key_heads, keys, _ = k.shape
    factor = head_dim**-0.5 if scale is None else scale
    seen = np.tri(queries, keys, keys - queries if causal else keys, dtype=bool)
    sighted = seen.any(axis=1)
    out = np.zeros(q.shape, np.float64)
    for batch, head in np.ndindex(*q.shape[:2]) if keys else ():
        shared = batch, head * key_heads // heads
        scores = q[batch, head].astype(np.float64) @ k[shared].astype(np.float64).T * factor
        scores = np.where(seen, scores, -np.inf)[sighted]
        weights = np.exp(scores - scores.max(axis=1, keepdims=True))
        weights /= weights.sum(axis=1, keepdims=True)
        out[batch, head, sighted] = weights @ v[shared].astype(np.float64)
    return out
