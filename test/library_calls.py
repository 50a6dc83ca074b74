"""Seeded calls of the library's kernels, each with its float64 result and the error it may have.

A maker takes a random generator and sizes, and draws whichever sizes are left out.
"""

from math import erf, inf
from typing import NamedTuple

import numpy as np

import lowtools
from lowdialect.dtypes import numpy_dtype
from products import aligned

HALF_ULP = {"bf16": 2.0**-8, "f16": 2.0**-11, "f32": 2.0**-20}
ACTIVATIONS = {
    "relu": lambda x: np.maximum(x, 0),
    "silu": lambda x: x / (1 + np.exp(-x)),
    "gelu": lambda x: x * (1 + np.vectorize(erf, otypes=[float])(x / 2**0.5)) / 2,
    "gelu_tanh": lambda x: x * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x**3))) / 2,
}


class LibraryCall(NamedTuple):
    function: object
    arguments: tuple
    keywords: dict
    expected: list
    """For each result: its value, and the error that each element may have."""

    def check(self, to_device=lambda x: x, to_host=lambda x: x, **options):
        def moved(value):
            return to_device(value) if isinstance(value, np.ndarray) else value

        keywords = {name: moved(value) for name, value in self.keywords.items()}
        results = self.function(*map(moved, self.arguments), **keywords, **options)
        results = results if isinstance(results, tuple) else (results,)
        for result, (value, allowed) in zip(results, self.expected, strict=True):
            found = wide(to_host(result))
            assert found.shape == value.shape
            with np.errstate(invalid="ignore"):
                is_right = (found == value) | (np.abs(found - value) <= allowed)
            assert is_right.all(), f"{(~is_right).sum()} wrong, from {np.argwhere(~is_right)[0]}"


def wide(array):
    return array.astype(np.float64)


def held(values, dtype):
    array = aligned(np.shape(values), numpy_dtype(dtype))
    array[...] = values
    return array


def normal(random, shape, dtype, spread=1.0):
    return held(random.normal(0, spread, shape), dtype)


def pick(random, given, *choices):
    """It draws either way, so that stating one size changes no other."""
    drawn = choices[random.integers(len(choices))]
    return drawn if given is None else given


def weights(random, shape, dtype, layout):
    spread = max(shape[-2], 1) ** -0.5
    if layout == "kn":
        return normal(random, shape, dtype, spread)
    return normal(random, (*shape[:-2], shape[-1], shape[-2]), dtype, spread).swapaxes(-1, -2)


def gated(random, m=None, n=None, k=None, activation=None, layout=None):
    dtype = pick(random, None, "bf16", "f16")
    x = normal(random, (pick(random, m, 1, 37, 300), k := pick(random, k, 72, 100, 512)), dtype)
    shape = k, pick(random, n, 40, 131, 264)
    layout = pick(random, layout, "kn", "nk")
    gate, up = (weights(random, shape, dtype, layout) for _ in range(2))
    activation = pick(random, activation, *ACTIVATIONS)
    value = ACTIVATIONS[activation](wide(x) @ wide(gate)) * (wide(x) @ wide(up))
    expected = [(value, np.abs(value) * HALF_ULP[dtype] + 1e-4)]
    return LibraryCall(lowtools.gated_matmul, (x, gate, up, activation), {}, expected)


def grouped(random, counts=None, spare=None, n=None, k=None, layout=None):
    dtype = pick(random, None, "bf16", "f16")
    counts = pick(random, counts, [3, 0, 9, 1, 0], [0, 700, 0, 1, 128, 129], [256, 256], [0, 0])
    ends = held(np.cumsum(counts), "i32")
    rows = ends[-1] + pick(random, spare, 0, 0, 5)
    x = normal(random, (rows, k := pick(random, k, 72, 100, 256)), dtype)
    shape = len(counts), k, pick(random, n, 40, 131, 264)
    w = weights(random, shape, dtype, pick(random, layout, "kn", "nk"))
    value = np.zeros((rows, shape[2]))
    for group, (count, end) in enumerate(zip(counts, ends, strict=True)):
        value[end - count : end] = wide(x[end - count : end]) @ wide(w[group])
    out = held(np.full(value.shape, np.nan), dtype)
    expected = [(value, np.abs(value) * HALF_ULP[dtype] + 1e-4)]
    return LibraryCall(lowtools.grouped_matmul, (x, w, ends), {"out": out}, expected)


def block_scaled(random, m=None, n=None, k=None, layout=None, dtype="f8E4M3FN"):
    m, n, k = pick(random, m, 1, 70, 600), pick(random, n, 128, 328), pick(random, k, 272, 1024)
    a = normal(random, (m, k), dtype)
    is_nk = pick(random, layout, "nk", "nk", "kn") == "nk"
    b = normal(random, (n, k), dtype).T if is_nk else normal(random, (k, n), dtype)
    a_scale = held(random.uniform(0.1, 2, (m, -(-k // 128))), "f32")
    b_scale = held(random.uniform(0.1, 2, (-(-k // 128), -(-n // 128))), "f32")
    left = wide(a) * a_scale.repeat(128, 1)[:, :k]
    right = wide(b) * b_scale.repeat(128, 0).repeat(128, 1)[:k, :n]
    value = left @ right
    # An H100 adds the products of one block in about 14 bits.
    allowed = np.abs(value) * HALF_ULP["bf16"] + np.abs(left) @ np.abs(right) * 2.0**-11
    arguments = a, b, a_scale, b_scale
    return LibraryCall(lowtools.block_scaled_matmul, arguments, {}, [(value, allowed)])


def pack_and_multiply(x, q, scales, zeros, bits, **options):
    return lowtools.quantized_matmul(x, lowtools.pack_weights(q, scales, zeros, bits), **options)


def quantized(random, m=None, n=None, groups=None, group=None, bits=None, zeros=None, dtype=None):
    dtype = pick(random, dtype, "bf16", "f16")
    bits = pick(random, bits, 4, 4, 8)
    group = pick(random, group, 128, 128, 64, 32, 96)
    shape = pick(random, groups, 1, 3, 16), pick(random, n, 64, 100, 264)
    x = normal(random, (pick(random, m, 1, 16, 33, 200), shape[0] * group), dtype)
    q = held(random.integers(0, 1 << bits, (shape[0] * group, shape[1])), "ui8")
    scales = held(random.uniform(0.5, 2, shape) / 2**bits, pick(random, None, dtype, dtype, "f32"))
    has_zeros = pick(random, zeros, False, True)
    zeros = held(random.integers(0, 1 << bits, shape), "ui8") if has_zeros else None
    middle = wide(zeros).repeat(group, 0) if has_zeros else 1 << bits - 1
    w = (wide(q) - middle) * wide(scales).repeat(group, 0)
    value = wide(x) @ wide(w.astype(np.float32).astype(x.dtype))
    expected = [(value, np.abs(value) * HALF_ULP[dtype] + 1e-3)]
    return LibraryCall(pack_and_multiply, (x, q, scales, zeros, bits), {}, expected)


def _rows(random, rows, length):
    dtype = pick(random, None, "bf16", "f16", "f32")
    shape = *pick(random, rows, (1,), (3, 5), (70,)), pick(random, length, 1, 77, 1000, 9001)
    return shape, dtype


def _near(value, dtype):
    return value, np.abs(value) * HALF_ULP[dtype] * 1.01 + 2e-5


def rms_norm_with_sum(x, weight, residual, total, **options):
    return lowtools.rms_norm(x, weight, 1e-5, residual, residual_out=total, **options), total


def rms_norm(random, rows=None, length=None, residual=None):
    shape, dtype = _rows(random, rows, length)
    x, other, total = (normal(random, shape, dtype) for _ in range(3))
    weight = normal(random, shape[-1], dtype)
    has_residual = pick(random, residual, False, True)
    y = wide(x) + wide(other) * has_residual
    value = y / np.sqrt((y * y).sum(-1, keepdims=True) / max(shape[-1], 1) + 1e-5) * wide(weight)
    if not has_residual:
        return LibraryCall(lowtools.rms_norm, (x, weight), {"eps": 1e-5}, [_near(value, dtype)])
    expected = [_near(value, dtype), _near(y, dtype)]
    return LibraryCall(rms_norm_with_sum, (x, weight, other, total), {}, expected)


def layer_norm(random, rows=None, length=None):
    shape, dtype = _rows(random, rows, length)
    x = held(random.normal(30, 1, shape), dtype)
    names = pick(random, None, (), ("weight",), ("bias",), ("weight", "bias"))
    given = {name: normal(random, shape[-1], dtype) for name in names}
    value = (wide(x) - wide(x).mean(-1, keepdims=True)) / np.sqrt(wide(x).var(-1)[..., None] + 1e-5)
    value = value * wide(given.get("weight", np.ones(1))) + wide(given.get("bias", np.zeros(1)))
    return LibraryCall(lowtools.layer_norm, (x,), given, [(value, _near(value, dtype)[1] + 1e-4)])


def softmax(random, rows=None, length=None):
    shape, dtype = _rows(random, rows, length)
    x = normal(random, shape, dtype, 3)
    x[..., : shape[-1] // 2] = -inf
    powers = np.exp(wide(x) - wide(x).max(-1, keepdims=True))
    value = powers / powers.sum(-1, keepdims=True)
    allowed = value * (HALF_ULP[dtype] + 1e-5) + 1e-7
    return LibraryCall(lowtools.softmax, (x,), {}, [(value, allowed)])


def attention(random, queries=None, keys=None, dims=None, heads=None, extras=None, page=None):
    """`extras` names the arguments to give. Keys past a sequence's length hold NaN."""
    dtype = pick(random, None, "bf16", "f16")
    queries = pick(random, queries, 1, 1, 3, 70, 200)
    keys = pick(random, keys, 5, 130, 700)
    head_dim, value_dim = pick(random, dims, (64, 64), (128, 128), (40, 72), (96, 96), (256, 256))
    heads, key_heads = pick(random, heads, (1, 1), (4, 2), (5, 1))
    names = "causal", "window", "softcap", "bias", "key_lengths", "page_table", "return_lse"
    extras = pick(random, extras, [name for name in names if random.random() < 0.4])
    page = pick(random, page, 16, 24, 64, 256)
    keys = -(-keys // page) * page if "page_table" in extras else keys
    q = normal(random, (2, heads, queries, head_dim), dtype, 1.5)
    k, v = (normal(random, (2, key_heads, keys, each), dtype) for each in (head_dim, value_dim))
    choices = {
        "causal": True,
        "window": int(random.integers(1, keys + 2)),
        "softcap": 3.0,
        "bias": normal(random, (heads, pick(random, None, 1, queries), keys), dtype),
        "key_lengths": held([random.integers(keys + 1), pick(random, None, 0, keys)], "i32"),
        "return_lse": True,
    }
    given = {name: choices[name] for name in extras if name in choices}
    expected = _attended(q, k, v, dtype, **given)
    for sequence, length in enumerate(given.get("key_lengths", ())):
        k[sequence, :, length:] = v[sequence, :, length:] = np.nan
    if "page_table" in extras:
        table = random.permutation(2 * keys // page)
        k, v = (held(_pages(each, page)[np.argsort(table)], dtype) for each in (k, v))
        given["page_table"] = held(table.reshape(2, keys // page), "i32")
    return LibraryCall(lowtools.attention, (q, k, v), given, expected)


def _pages(array, page):
    batch, heads, keys, head_dim = array.shape
    pages = array.reshape(batch, heads, keys // page, page, head_dim).swapaxes(1, 2)
    return pages.reshape(batch * keys // page, heads, page, head_dim)


def _attended(
    q, k, v, dtype, causal=False, window=0, softcap=0, bias=None, key_lengths=None, return_lse=False
):
    k, v = (wide(each).repeat(q.shape[1] // each.shape[1], 1) for each in (k, v))
    scores = wide(q) @ k.swapaxes(2, 3) * q.shape[3] ** -0.5
    scores = softcap * np.tanh(scores / softcap) if softcap else scores
    scores = scores if bias is None else scores + wide(bias)
    lengths = k.shape[2] if key_lengths is None else key_lengths[:, None, None, None]
    key = np.arange(k.shape[2])
    own = np.arange(q.shape[2])[:, None] + lengths - q.shape[2]
    is_seen = (key < lengths) & (key <= own if causal or window else True)
    powers = np.exp(scores) * (is_seen & (key > own - window if window else True))
    total = powers.sum(3, keepdims=True)
    chances = powers / np.maximum(total, 1e-300)
    expected = [(chances @ v, 2.1 * HALF_ULP[dtype] * (chances @ np.abs(v)) + 1e-6)]
    with np.errstate(divide="ignore"):
        return expected + [(np.log(total[..., 0]), 1e-4)] * return_lse


MAKERS = (gated, grouped, block_scaled, quantized, rms_norm, layer_norm, softmax, attention)


def drawn(maker, seed, **sizes):
    return maker(np.random.default_rng(seed), **sizes)
