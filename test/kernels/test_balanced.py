"""`balance=true`: each launch sizes its own spans, and multiplies no more than their width."""

import numpy as np
import pytest
from ml_dtypes import float8_e4m3fn

import lowtools
import lowtools.language as ll

CASES = {
    "multicast": ((200, 256, 128), {"tile": (128, 256, 64), "cluster": (2, 1, 1)}),
    "a span that only pads": ((9, 100, 64), {"tile": (64, 32, 64), "cluster": (2, 2, 1)}),
    "uneven shares": ((400, 256, 64), {"tile": (64, 96, 64), "cluster": (4, 1, 1)}),
    "two blocks of rows": ((150, 256, 64), {"tile": (256, 64, 64), "alternate": False}),
    "less than the least span": ((20, 128, 64), {"tile": (128, 192, 64), "cluster": (1, 2, 1)}),
    "five stages": ((400, 128, 448), {"tile": (128, 192, 64), "compute_units": 2}),
    "short rows": ((12, 200, 256), {"tile": (24, 16, 128)}),
    "short rows, shared": ((50, 180, 128), {"tile": (88, 32, 64), "cluster": (1, 2, 1)}),
    "short rows, split": ((20, 72, 256), {"tile": (40, 32, 64), "split_k": 2}),
    "several bands": ((170, 128, 64), {"tile": (64, 32, 64), "swizzle": 4, "alternate": False}),
    "alternate": ((330, 64, 128), {"tile": (64, 64, 64), "alternate": True}),
    "split-K": ((90, 64, 384), {"tile": (64, 128, 64), "split_k": 3}),
    "stream-K": ((140, 64, 768), {"tile": (64, 96, 32), "schedule": "stream_k"}),
}
_FIXED = {"swap": True, "balance": True, "cluster": (1, 1, 1), "split_k": 1, "compute_units": 7}


def operands(m, n, k):
    numbers = np.random.default_rng(0)
    return (numbers.integers(-3, 4, shape).astype("f2") for shape in ((m, k), (n, k), (n,)))


@pytest.mark.parametrize("case", CASES)
@pytest.mark.every_other
def test_a_balanced_product_is_exact_and_stays_in_its_array(case):
    (m, n, k), options = CASES[case]
    a, w, bias = operands(m, n, k)
    guarded = np.full((m + 16, n + -n % 8), np.nan, "f2")
    lowtools.matmul(a, w.T, guarded[:m, :n], bias=bias, **_FIXED | options)
    np.testing.assert_array_equal(guarded[:m, :n], a.astype("f4") @ w.T + bias)
    assert np.isnan(guarded[m:]).all()


TRIMMED = {
    "one block": {"tile": (64, 128, 32)},
    "two panels, drained": {"tile": (64, 64, 128), "cluster": (2, 1, 1)},
    "alternate": {"tile": (64, 64, 32), "alternate": True, "compute_units": 1},
    "stream-K": {"tile": (64, 96, 32), "schedule": "stream_k", "compute_units": 3},
}


@pytest.mark.parametrize("case", TRIMMED)
@pytest.mark.every_other
def test_a_trimmed_ring_wraps_around_at_each_number_of_slots(case):
    options = _FIXED | {"stages": 3} | TRIMMED[case]
    for m in (5, 70, 250):
        a, w, _ = operands(m, 128, 896)
        found = lowtools.matmul(a, w.T, np.empty((m, 128), "f4"), **options)
        np.testing.assert_array_equal(found, a.astype("f4") @ w.T)


def test_both_products_of_a_gated_matmul_are_narrowed():
    a, w, _ = operands(70, 64, 64)
    options = _FIXED | {"tile": (64, 64, 64)}
    found = lowtools.gated_matmul(a, w.T, w[::-1].copy().T, "relu", **options)
    expected = np.maximum(a.astype("f4") @ w.T, 0) * (a.astype("f4") @ w[::-1].T)
    np.testing.assert_array_equal(found, expected.astype("f2"))


@ll.kernel
def numbered(x, w, out):
    for m, n in ll.grid(*out.shape):
        acc = ll.zeros((m, n))
        for k in ll.tiles(x.shape[1]):
            acc += x[m, k] @ w[n, k].T
        out[m, n] = acc + m.index


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"swap": False}, "%out is contiguous along n"),
        ({"target": "sm_80"}, "not every product is a wgmma"),
        ({"schedule": "dynamic"}, "balance=true needs schedule=grouped, tile1d or stream_k"),
    ],
)
def test_what_cannot_be_balanced_is_refused(options, reason):
    a, w, _ = operands(64, 64, 64)
    with pytest.raises(lowtools.Error, match=reason):
        lowtools.matmul(a, w.T, balance=True, **options)


def test_fp8_is_balanced_only_without_promotion():
    a = np.ones((48, 256), float8_e4m3fn)
    with pytest.raises(lowtools.Error, match="balance=true needs promote=false"):
        lowtools.matmul(a, a.T, balance=True)
    assert (lowtools.matmul(a, a.T, balance=True, promote=False) == 256).all()


def test_bytes_that_cannot_be_balanced_are_refused():
    with pytest.raises(lowtools.Error, match="balance=true does not apply"):
        lowtools.matmul(np.ones((24, 144), "i1", order="F"), np.ones((144, 24), "i1"), balance=True)


def test_a_short_tile_must_start_on_16_bytes():
    a, b = np.ones((24, 144), "i1"), np.ones((144, 64), "i1")
    with pytest.raises(lowtools.Error, match=r"16 bytes in %b, .* use a multiple of 16"):
        lowtools.matmul(a, b, tile=(8, 32, 128), **_FIXED)
    assert (lowtools.matmul(a, b, tile=(16, 32, 128), **_FIXED) == 144).all()


def test_a_thin_product_of_bytes_stored_k_by_n_is_right():
    assert (lowtools.matmul(np.ones((109, 528), "i1"), np.ones((528, 64), "i1")) == 528).all()


def test_a_kernel_that_sees_its_spans_is_not_balanced():
    a, w, _ = operands(64, 64, 64)
    with pytest.raises(lowtools.Error, match="the kernel computes with the span m"):
        numbered.options(balance=True, swap=True)(a, w, np.empty((64, 64), "f2"))
