"""Calls of the kernels in examples/kernels.py at ragged sizes, with what NumPy gives."""

import runpy
from typing import NamedTuple

import ml_dtypes
import numpy as np
from xdsl.context import Context

from lowpasses.compile import CompilePass
from lowtools import text
from manual import ROOT
from products import aligned
from tracing import softmax_attention

KERNELS = runpy.run_path(str(ROOT / "examples/kernels.py"))
bf16 = ml_dtypes.bfloat16


class Call(NamedTuple):
    kernel: str
    arguments: list
    """The output is None among them."""
    expected: np.ndarray
    tolerance: float = 1e-4
    """As a share of the largest expected element."""
    constants: dict = {}  # noqa: RUF012

    def _with(self, out):
        return [out if each is None else each for each in self.arguments]

    def ir(self):
        out = array(self.expected, "f4")
        return KERNELS[self.kernel].ir(*self._with(out), **self.constants)

    def check(self, run=lambda kernel, *given, **named: kernel(*given, **named), **options):
        out = array(np.full(self.expected.shape, np.nan), "f4")
        run(KERNELS[self.kernel].options(**options), *self._with(out), **self.constants)
        atol = self.tolerance * np.abs(self.expected).max()
        np.testing.assert_allclose(out, self.expected, 0, atol)


def printed(ir, **options):
    """IR text after `low-compile` with these options."""
    module = text.parse(ir, "<source>")
    CompilePass(**options).apply(Context(), module)
    return text.print_ir(module)


def array(values, dtype):
    copy = aligned(np.shape(values), np.dtype(dtype))
    copy[...] = values
    return copy


def normal(*shape, dtype=bf16):
    return array(np.random.default_rng(shape).standard_normal(shape), dtype)


def wide(*arrays):
    return [each.astype("f8") for each in arrays]


def matmul():
    x, w = normal(70, 88), normal(88, 40)
    return Call("matmul", [x, w, None], np.matmul(*wide(x, w)))


def attention(causal=False):
    q, k, v = normal(2, 75, 64), normal(2, 150, 64), normal(2, 150, 48)
    if causal:  # No query sees these, so they must not reach a sum even as 0 * NaN.
        expected = softmax_attention(q, k[:, :75], v[:, :75], 0.125, causal)
        k[:, 75:] = v[:, 75:] = np.nan
    else:
        expected = softmax_attention(q, k, v, 0.125, causal)
    return Call("attention", [q, k, v, None, 0.125], expected, 1e-2, {"causal": causal})


def causal_attention():
    return attention(causal=True)


def grouped():
    starts = [0, 5, 5, 83]
    x, w = normal(83, 72), normal(3, 72, 40)
    groups = [np.matmul(*wide(x[starts[e] : starts[e + 1]], w[e])) for e in range(3)]
    return Call("grouped", [x, w, array(starts, "i4"), None], np.concatenate(groups))


def log_sum_exp():
    x, w = normal(70, 72), normal(150, 72)
    return Call("log_sum_exp", [x, w, None], np.log(np.exp(np.matmul(*wide(x, w.T))).sum(1)))


def rms_norm():
    x, weight = normal(13, 200), normal(200, dtype="f4")
    (rows,) = wide(x)
    expected = rows / np.sqrt((rows**2).mean(1, keepdims=True) + 0.25) * weight
    return Call("rms_norm", [x, weight, None, 0.25], expected)


def column_sums():
    x = normal(301, 77, dtype="f2")
    return Call("column_sums", [x, None], x.astype("f8").sum(0))


def embed():
    table = normal(50, 72)
    ids = array(np.random.default_rng(0).integers(-3, 53, 37), "i8")
    is_known = (ids >= 0) & (ids < 50)
    return Call("embed", [table, ids, None], table[ids % 50].astype("f8") * is_known[:, None], 0)


def dequantised_matmul():
    x, scales = normal(70, 88), normal(88, dtype="f4")
    w = array(np.random.default_rng(0).integers(-128, 128, (88, 48)), "i1")
    expected = np.matmul(*wide(x, (w * scales[:, None]).astype(bf16)))
    return Call("dequantised_matmul", [x, w, scales, None], expected)


def two_layers():
    x, up, down = normal(70, 40), normal(40, 152), normal(152, 24)
    hidden = np.maximum(np.matmul(*wide(x, up)), 0)
    return Call("two_layers", [x, up, down, None], hidden @ down.astype("f8"), 1e-2)


def linear_attention():
    q, k, v = normal(2, 150, 32), normal(2, 150, 32)[::-1].copy(), normal(2, 150, 40)
    scores = np.tril(np.matmul(*wide(q, k.swapaxes(1, 2))))
    return Call("linear_attention", [q, k, v, None], scores @ v.astype("f8"), 1e-2)


CALLS = (
    *(matmul, attention, causal_attention, grouped, log_sum_exp, rms_norm, column_sums, embed),
    *(dequantised_matmul, two_layers, linear_attention),
)
