"""The library's kernels against float64 in the simulator, which also faults on any race.

`LIBRARY_SEEDS=20` adds a sweep of so many drawn calls of each kernel, over all targets.
"""

import os
import re

import numpy as np
import pytest

import library_calls as calls
import lowtools
from library_calls import drawn, held, normal
from lowtools.language import kernels
from sampling import slow

FEW_SMS = {"compute_units": 8}
TARGETS = ("sm_90a", "gfx942", "sm_80", "gfx1201", "sm_100a", "gfx950", "gfx1100")
DECODE = {"queries": 1, "keys": 600, "dims": (32, 32), "heads": (3, 1)}
PREFILL = {"queries": 40, "keys": 150, "heads": (1, 1)}
CASES = {
    "gated": (calls.gated, {"m": 37, "n": 40, "k": 72}),
    "grouped": (calls.grouped, {"counts": [3, 0, 70, 1], "spare": 5, "n": 40, "k": 72}),
    "4 bits": (calls.quantized, {"m": 3, "n": 100, "groups": 3, "group": 128, "bits": 4}),
    "rms_norm": (calls.rms_norm, {"rows": (3,), "length": 100, "residual": True}),
    "layer_norm": (calls.layer_norm, {"rows": (2,), "length": 8200}),
    "softmax": (calls.softmax, {"rows": (2, 2), "length": 77}),
    "split keys": (calls.attention, DECODE | {"extras": ["key_lengths", "return_lse"]}),
    "window": (calls.attention, PREFILL | {"dims": (40, 24), "extras": ["window", "softcap"]}),
}
SMALL_PLANS = {"window": {"tile": (32, 32)}, "grouped": {"tile": (32, 32, 32)}}
"""AMD's back end takes many seconds for the large tiles that these would get."""
QUICK_ON_AMD = ("gated", "rms_norm")
ONE_VENDOR = {
    "whole tiles": (calls.grouped, {"counts": [140], "spare": 0, "n": 64, "k": 64}),
    "zeros": (calls.quantized, {"m": 20, "n": 64, "groups": 3, "group": 32, "zeros": True}),
    "8 bits": (calls.quantized, {"m": 1, "n": 64, "groups": 2, "group": 64, "bits": 8}),
    "bias": (calls.attention, PREFILL | {"dims": (16, 16), "extras": ["bias", "return_lse"]}),
    "pages": (
        calls.attention,
        DECODE | {"queries": 3, "keys": 70, "page": 16, "extras": ["causal", "page_table"]},
    ),
}


@pytest.mark.parametrize(
    ("case", "target"),
    [(case, "sm_90a") for case in CASES | ONE_VENDOR]
    + [(case, "gfx942") if case in QUICK_ON_AMD else slow(case, "gfx942") for case in CASES],
)
def test_a_kernel_is_right_at_ragged_sizes(case, target):
    maker, sizes = (CASES | ONE_VENDOR)[case]
    small = SMALL_PLANS.get(case, {}) if target == "gfx942" else {}
    drawn(maker, 0, **sizes).check(target=target, **FEW_SMS, **small)


@pytest.mark.parametrize(("target", "dtype"), [("sm_90a", "f8E4M3FN"), ("gfx942", "f8E4M3FNUZ")])
def test_blocks_are_scaled(target, dtype):
    sizes = {"m": 20, "n": 136, "k": 272, "layout": "nk", "dtype": dtype}
    drawn(calls.block_scaled, 0, **sizes).check(target=target, **FEW_SMS)


def test_each_split_reads_its_own_scales_ahead():
    drawn(calls.block_scaled, 0, m=5, n=16, k=520, layout="nk").check(split_k=3, **FEW_SMS)


def test_many_rows_take_two_blocks_of_columns_at_once():
    drawn(calls.block_scaled, 0, m=513, n=264, k=144, layout="nk").check(**FEW_SMS)


@pytest.mark.slow
def test_many_rows_take_one_block_where_two_widened_ones_overfill_shared_memory(monkeypatch):
    monkeypatch.setattr("lowtools.ops.block_scaled._FEW_ROWS", 0)
    drawn(calls.block_scaled, 0, m=3, n=256, k=128, layout="nk").check(target="gfx1100", **FEW_SMS)


if SEEDS := range(int(os.environ.get("LIBRARY_SEEDS", "0"))):

    @pytest.mark.parametrize("seed", SEEDS)
    @pytest.mark.parametrize("maker", calls.MAKERS)
    def test_a_drawn_call_is_right(maker, seed):
        target = TARGETS[seed % len(TARGETS)]
        is_fnuz = maker is calls.block_scaled and target == "gfx942"
        sizes = {"dtype": "f8E4M3FNUZ"} if is_fnuz else {}
        drawn(maker, seed, **sizes).check(target=target, **FEW_SMS)


@pytest.mark.parametrize(
    ("maker", "sizes"),
    [
        (calls.gated, {"m": 0}),
        (calls.gated, {"m": 3, "n": 16, "k": 0}),
        (calls.grouped, {"counts": [0, 0], "spare": 0}),
        (calls.grouped, {"counts": [2, 1], "spare": 0, "n": 16, "k": 0}),
        (calls.block_scaled, {"m": 0}),
        (calls.block_scaled, {"m": 3, "n": 16, "k": 0}),
        (calls.quantized, {"m": 0}),
        (calls.quantized, {"m": 3, "n": 16, "groups": 0}),
        (calls.rms_norm, {"rows": (0,)}),
        (calls.rms_norm, {"length": 0}),
        (calls.attention, DECODE | {"keys": 0, "extras": ["return_lse"]}),
        (calls.attention, DECODE | {"queries": 0, "extras": ["return_lse"]}),
    ],
)
@pytest.mark.every_other
def test_an_empty_axis(maker, sizes):
    drawn(maker, 0, **sizes).check(**FEW_SMS)


@pytest.mark.parametrize("queries", [1, 20])
@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.each_value_once
def test_huge_scores_give_the_mean_of_the_values(queries, sign):
    q = held(np.full((1, 1, queries, 64), sign * 90112.0), "bf16")
    k = held(np.full((1, 1, 650, 64), 90112.0), "bf16")
    v = held(np.arange(650)[:, None] // 8 * np.ones((1, 1, 650, 64)), "bf16")
    out = lowtools.attention(q, k, v, scale=0.11, **FEW_SMS)
    np.testing.assert_allclose(calls.wide(out), calls.wide(v).mean(), rtol=2**-7)


@pytest.mark.parametrize(("queries", "keys"), [(4, 40), (4, 600)], ids=["whole", "split"])
def test_a_bias_may_be_any_finite_f32(queries, keys):
    """A row that is masked with the lowest f32 weighs all keys alike; only -inf hides them."""
    most = np.finfo("f4").max
    q = held(np.zeros((1, 1, queries, 16)), "f16")
    v = normal(np.random.default_rng(0), (1, 1, keys, 16), "f16")
    bias = held(np.array([-most, 0, -most, -np.inf])[:, None] * np.ones(keys), "f32")
    bias[1, 7] = most
    bias[2, 9] = 0
    out, lse = lowtools.attention(q, v, v, bias=bias, return_lse=True, **FEW_SMS)
    values = calls.wide(v[0, 0])
    np.testing.assert_allclose(out[0, 0], [values.mean(0), *values[[7, 9]], [0] * 16], atol=1e-3)
    np.testing.assert_allclose(lse[0, 0], [-most, most, 0, -np.inf], atol=1e-5)


WILD = np.array([2**31 - 1, -(2**31), -1, 1000], np.int32)


def test_bad_lengths_and_pages_stay_inside_the_arrays():
    """A length is clipped to the table, and a page that does not exist reads as zeros."""
    random = np.random.default_rng(0)
    q = normal(random, (4, 1, 1, 16), "f16")
    k = normal(random, (2, 1, 16, 16), "f16")
    table = held(np.tile(WILD, (4, 1)), "i32")
    out = lowtools.attention(q, k, k, key_lengths=WILD, page_table=table, **FEW_SMS)
    assert not out.any()


@pytest.mark.parametrize("ends", [[-5, -(2**31), 3, 2**31 - 1], [0, 1000, 9, 2**31 - 1]])
def test_bad_ends_are_clipped_to_the_rows(ends):
    x = held(np.ones((9, 16)), "f16")
    w = held(np.ones((4, 16, 16)), "f16")
    assert (lowtools.grouped_matmul(x, w, held(ends, "i32"), **FEW_SMS) == 16).all()


def test_all_batches_and_lengths_share_a_kernel(monkeypatch):
    plans = set()
    monkeypatch.setattr(kernels._KernelCall, "simulate", lambda call: plans.add(call.planned()))
    for batch, length in ((2, 40), (3, 90), (7, 5000)):
        q = held(np.zeros((batch, 4, length, 64)), "f16")
        lowtools.attention(q, q, q, window=length // 2)
        lowtools.softmax(q)
        table = held(np.zeros((batch, length)), "i32")
        pages = held(np.zeros((batch, 4, 16, 64)), "f16")
        lowtools.attention(q, pages, pages, page_table=table, key_lengths=table[:, 0].copy())
    assert len(plans) == 3


def test_packed_weights_keep_their_format():
    q = np.arange(32 * 2).reshape(32, 2) % 13
    packed = lowtools.pack_weights(q, np.ones((2, 2), "f2"))
    assert (packed.version, packed.group, packed.zeros) == (1, 16, 8)
    np.testing.assert_array_equal(packed.words, [(q[:16] | q[16:] << 4).T])
    with pytest.raises(lowtools.Error, match="packed in format 2, but this release reads format 1"):
        lowtools.quantized_matmul(np.ones((1, 32), "f2"), packed._replace(version=2))


X = np.ones((4, 32), "f2")
Q = np.ones((1, 2, 4, 16), "f2")
ENDS = np.ones(1, "i4")


def multiply_with(**parts):
    packed = lowtools.pack_weights(np.ones((32, 4), "u1"), X.T[:2])
    return lowtools.quantized_matmul(X, packed._replace(**parts))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: lowtools.gated_matmul(X, X, X), "w_gate has shape [4, 32], but must be [32, N]"),
        (lambda: lowtools.gated_matmul(X, X.T, X.T, "sily"), "unknown activation 'sily'"),
        (
            lambda: lowtools.grouped_matmul(X, X.T[None], np.ones(1, "i8")),
            "ends holds i64; use i32",
        ),
        (lambda: lowtools.pack_weights(np.full((32, 4), 16), X.T[:1]), "q holds 16, but 4 bits"),
        (lambda: lowtools.pack_weights(np.ones((32, 4), "u1"), X.T[:3]), "do not cut K = 32"),
        (lambda: lowtools.quantized_matmul(X, X), "packed must be what pack_weights gives"),
        (lambda: multiply_with(bits=3), "bits must be 4 or 8, not 3"),
        (lambda: multiply_with(scales=X.T[:1]), "packed.group is 16, but packed.scales has"),
        (lambda: multiply_with(words=np.ones((1, 2, 16), "i2")), "but must be [1, 4, 16]"),
        (lambda: multiply_with(zeros=X.T[:1]), "packed.zeros has shape [1, 4]"),
        (lambda: lowtools.grouped_matmul(X, X.T[None], ENDS, tile=(0, 8, 8)), "tile has 0 rows"),
        (lambda: lowtools.grouped_matmul(X, X.T[None], ENDS, tile=(8.0, 8, 8)), "option tile"),
        (lambda: lowtools.attention(Q, Q, Q, tile=[1, [2]]), "option tile"),
        (lambda: lowtools.attention(Q, Q, Q, compute_units="all"), "option compute_units"),
        (lambda: lowtools.attention(Q, Q, Q, softcap=1e-40), "scale / softcap is too large"),
        (lambda: lowtools.attention(Q, Q[:, ::-1], Q), "k has negative strides"),
        (lambda: lowtools.rms_norm(X, X[0], residual=X[::-1]), "residual has negative strides"),
        (lambda: lowtools.rms_norm(X, X[0], residual_out=X), "so it needs a residual"),
        (lambda: lowtools.layer_norm(X, eps=-1), "eps is -1"),
        (lambda: lowtools.softmax(X, out=X[:2]), "out has shape [2, 32], but must be [4, 32]"),
        (lambda: lowtools.softmax([1.0]), "x must be a NumPy, PyTorch or CuPy array"),
        (lambda: lowtools.attention(Q, Q, Q, window=0), "window is 0"),
        (lambda: lowtools.attention(Q, Q, Q, softcap=0), "softcap is 0"),
        (lambda: lowtools.attention(Q, Q, Q, bias=X), "does not broadcast to [1, 2, 4, 4]"),
        (lambda: lowtools.attention(Q, Q, Q[..., :12]), "head_dim is 12"),
    ],
)
def test_a_mistake_is_named(call, message):
    with pytest.raises(lowtools.Error, match=re.escape(message)):
        call()


@pytest.mark.parametrize(
    ("name", "keyword", "hint"),
    [
        ("matmul", "activaton", "did you mean activation"),
        ("attention", "is_causal", "did you mean causal"),
        ("softmax", "stagse", "did you mean stages"),
        ("softmax", "qqq", "low-opt --help low-compile lists the options"),
    ],
)
def test_a_misspelt_keyword_gets_the_nearest_argument_or_option(name, keyword, hint):
    count = {"softmax": 1, "matmul": 2, "attention": 3}[name]
    arrays = [np.ones((1, 1, 32, 32), "f2")] * count
    with pytest.raises(lowtools.Error, match=f"{name} has no argument or option {keyword}; {hint}"):
        getattr(lowtools, name)(*arrays, **{keyword: 1})
