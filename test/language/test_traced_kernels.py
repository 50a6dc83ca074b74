"""Whole kernels, traced and then run in the evaluator, against NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tracing import attention, bf16, grouped, matmul, random, run, softmax_attention


def test_matmul():
    x = random(37, 50, dtype="f2")
    w = random(50, 21, dtype="f2")
    out = np.zeros((37, 21), "f4")
    ir = run(matmul, x, w, out)
    assert_allclose(out, x.astype("f8") @ w.astype("f8"), atol=1e-5)
    assert "tile.for %k: !tile.span<k>" in ir and "carry(%acc" in ir


@pytest.mark.parametrize("causal", [False, True])
def test_attention(causal):
    q, k, v = (random(2, 37, 24, dtype=bf16, seed=seed) for seed in range(3))
    out = np.zeros(q.shape, "f4")
    run(attention, q, k, v, out, 0.3, causal=causal)
    assert_allclose(out, softmax_attention(q, k, v, 0.3, causal), atol=1e-2)


def test_grouped():
    x = random(60, 20)
    w = random(4, 20, 18)
    starts = np.array([0, 5, 5, 41, 57])
    out = np.full((60, 18), 7, "f4")
    run(grouped, x, w, starts, out)
    parts = [x[a:b] @ each for a, b, each in zip(starts, starts[1:], w, strict=False)]
    assert_allclose(out[:57], np.concatenate(parts), atol=1e-5)
    assert (out[57:] == 7).all()
