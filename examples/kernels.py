"""Kernels in the tile language. `docs/writing-a-kernel.md` explains how to write such."""

import lowtools.language as ll


@ll.kernel
def matmul(x, w, out):
    for m, n in ll.grid(*out.shape):
        acc = ll.zeros((m, n))
        for k in ll.tiles(x.shape[1]):
            acc += x[m, k] @ w[k, n]
        out[m, n] = acc


@ll.kernel
def attention(q, k, v, out, scale, *, causal):
    """The arrays are [heads, length, head_dim]."""
    for h, m in ll.grid(q.shape[0], q.shape[1], size=(1, None)):
        queries = q[h, m, :]
        acc = ll.zeros((m, v.shape[2]))
        peak = ll.full((m, 1), -1e30)
        total = ll.zeros((m, 1))
        for n in ll.tiles(m.stop if causal else k.shape[1]):
            scores = queries @ k[h, n, :].T * scale
            if causal:
                scores = ll.where(n.ids[None, :] <= m.ids[:, None], scores, -float("inf"))
            new_peak = ll.maximum(peak, ll.max(scores, axis=1, keepdims=True))
            decay = ll.exp(peak - new_peak)
            weights = ll.exp(scores - new_peak)
            total = total * decay + ll.sum(weights, axis=1, keepdims=True)
            acc = acc * decay + weights.astype(v.dtype) @ v[h, n, :]
            peak = new_peak
        out[h, m, :] = acc / total


@ll.kernel
def grouped(x, w, starts, out):
    """Each expert multiplies its own rows of `x`, from one entry of `starts` to the next."""
    for expert, n in ll.grid(w.shape[0], w.shape[2], size=(1, None)):
        for m in ll.tiles(starts[expert], starts[expert + 1]):
            acc = ll.zeros((m, n))
            for k in ll.tiles(x.shape[1]):
                acc += x[m, k] @ w[expert, k, n]
            out[m, n] = acc


@ll.kernel
def log_sum_exp(x, w, out):
    """Of each row of `x @ w.T`, which is never stored."""
    for m in ll.grid(x.shape[0]):
        peak = ll.full(m, -1e30)
        total = ll.zeros(m)
        for n in ll.tiles(w.shape[0]):
            scores = ll.zeros((m, n))
            for k in ll.tiles(x.shape[1]):
                scores += x[m, k] @ w[n, k].T
            new_peak = ll.maximum(peak, ll.max(scores, axis=1))
            weights = ll.exp(scores - new_peak[:, None])
            total = total * ll.exp(peak - new_peak) + ll.sum(weights, axis=1)
            peak = new_peak
        out[m] = peak + ll.log(total)


@ll.kernel
def rms_norm(x, weight, out, eps):
    for m in ll.grid(x.shape[0]):
        rows = x[m, :]
        mean_square = ll.sum(rows * rows, axis=1, keepdims=True) / x.shape[1]
        out[m, :] = rows * ll.rsqrt(mean_square + eps) * weight[None, :]


@ll.kernel
def column_sums(x, out):
    for n in ll.grid(x.shape[1]):
        total = ll.zeros(n)
        for m in ll.tiles(x.shape[0]):
            total += ll.sum(x[m, n], axis=0)
        out[n] = total


@ll.kernel
def embed(table, ids, out):
    for m, n in ll.grid(*out.shape):
        out[m, n] = table[ids[m], n]


@ll.kernel
def dequantised_matmul(x, w, scales, out):
    """`w` holds i8, with a scale for each row."""
    for m, n in ll.grid(*out.shape):
        acc = ll.zeros((m, n))
        for k in ll.tiles(x.shape[1]):
            acc += x[m, k] @ (w[k, n] * scales[k, None]).astype(x.dtype)
        out[m, n] = acc


@ll.kernel
def two_layers(x, up, down, out):
    """relu(x @ up) @ down, with a hidden layer that never leaves the registers."""
    for m in ll.grid(x.shape[0]):
        rows = x[m, :]
        acc = ll.zeros((m, down.shape[1]))
        for n in ll.tiles(up.shape[1]):
            hidden = ll.maximum(rows @ up[:, n], 0)
            acc += hidden.astype(down.dtype) @ down[n, :]
        out[m, :] = acc


@ll.kernel
def linear_attention(q, k, v, out):
    """Causal attention with no softmax. The sum of k.T @ v so far is an operand too."""
    for h in ll.grid(q.shape[0], size=(1,)):
        state = ll.zeros((k.shape[2], v.shape[2]))
        for t in ll.tiles(q.shape[1]):
            queries = q[h, t, :]
            keys = k[h, t, :]
            values = v[h, t, :]
            scores = ll.where(t.ids[None, :] <= t.ids[:, None], queries @ keys.T, 0)
            out[h, t, :] = queries @ state.astype(q.dtype) + scores.astype(v.dtype) @ values
            state += keys.T @ values
