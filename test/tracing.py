"""Tracing a kernel in the tile language, and running its IR in the NumPy evaluator."""

import ml_dtypes
import numpy as np
from xdsl.dialects.builtin import DYNAMIC_INDEX, IndexType, MemRefType, ModuleOp, f32

import lowpasses.builder.language as ll
from lowdialect.sim.evaluator.tiles import evaluate_kernel
from lowdialect.tile.elements import TYPES
from lowpasses.builder.language.dtypes import spelling_of
from lowtools import text

bf16 = ml_dtypes.bfloat16


def type_of(argument):
    if isinstance(argument, np.ndarray):
        return MemRefType(TYPES[spelling_of(argument.dtype)], [DYNAMIC_INDEX] * argument.ndim)
    return f32 if isinstance(argument, float) else IndexType()


def traced(function, *arguments, **constants):
    """The verified function. Its text must read back."""
    types = list(map(type_of, arguments))
    kernel = ll.trace(function, types, constants, list(map(np.shape, arguments)))
    text.verify(module := ModuleOp([kernel]))
    printed = text.print_ir(module)
    assert text.print_ir(text.parse(printed, "<traced>")) == printed
    return kernel


def run(function, *arguments, **constants):
    """Spans that are left to the compiler have 16 indices. Gives the function's text."""
    kernel = traced(function, *arguments, **constants)
    axes = (str(span.axis) for span in kernel.body.block.last_op.prev_op.spans)
    evaluate_kernel(kernel, arguments, dict.fromkeys(axes, 16))
    return text.print_ir(kernel)


def random(*shape, dtype="f4", seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(dtype)


def matmul(x, w, out):
    for m, n in ll.grid(*out.shape):
        acc = ll.zeros((m, n))
        for k in ll.tiles(x.shape[1]):
            acc += x[m, k] @ w[k, n]
        out[m, n] = acc


def attention(q, k, v, out, scale, *, causal):
    for h, m in ll.grid(q.shape[0], q.shape[1], size=(1, None)):
        queries, acc = q[h, m, :], ll.zeros((m, v.shape[2]))
        peak, total = ll.full((m, 1), -1e30), ll.zeros((m, 1))
        for n in ll.tiles(m.stop if causal else k.shape[1]):
            scores = queries @ k[h, n, :].T * scale
            if causal:
                scores = ll.where(n.ids[None, :] <= m.ids[:, None], scores, -float("inf"))
            new_peak = ll.maximum(peak, ll.max(scores, axis=1, keepdims=True))
            decay, weights = ll.exp(peak - new_peak), ll.exp(scores - new_peak)
            total = total * decay + ll.sum(weights, axis=1, keepdims=True)
            acc = acc * decay + weights.astype(v.dtype) @ v[h, n, :]
            peak = new_peak
        out[h, m, :] = acc / total


def grouped(x, w, starts, out):
    for expert, n in ll.grid(w.shape[0], w.shape[2], size=(1, None)):
        for m in ll.tiles(starts[expert], starts[expert + 1]):
            acc = ll.zeros((m, n))
            for k in ll.tiles(x.shape[1]):
                acc += x[m, k] @ w[expert, k, n]
            out[m, n] = acc


def softmax_attention(q, k, v, scale, causal):
    scores = q.astype("f8") @ k.astype("f8").swapaxes(1, 2) * scale
    if causal:
        scores = np.where(np.tri(*scores.shape[1:], dtype=bool), scores, -np.inf)
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True) @ v.astype("f8")
