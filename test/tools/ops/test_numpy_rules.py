"""`lowtools.matmul` takes what `np.matmul` takes: numbers, vectors, and odd strides and sizes."""

from functools import partial

import ml_dtypes
import numpy as np
import pytest

import lowtools
from lowtools.ops import matmul as products
from lowtools.ops.matmul_source import Term, layer_source
from lowtools.reference.expectation import expected_arrays
from sampling import slow

F8, BF16 = ml_dtypes.float8_e4m3fn, ml_dtypes.bfloat16
matmul = partial(lowtools.matmul, compute_units=2)  # Idle blocks take long to simulate.


@pytest.fixture
def integers():
    """Arrays of small integers, whose products are exact in every type."""
    rng = np.random.default_rng(0)
    return lambda *shape, dtype="f2": rng.integers(-2, 3, shape).astype(dtype)


def product(a, b):
    return a.astype("f4") @ b.astype("f4")


def assert_equal(found, wanted):
    np.testing.assert_array_equal(found.astype("f4"), np.asarray(wanted, "f4"), strict=True)


def test_numbers_scale_and_shift_and_a_new_one_compiles_nothing(integers):
    a, b = integers(8, 32), integers(32, 16)
    before = products._simulated.cache_info().misses
    for scale, bias in [(0.5, 1), (np.float64(-2), np.int8(3)), (BF16(4), np.float16(0)), (0, 7)]:
        found = matmul(a, b, scale=scale, bias=bias)
        assert found.dtype == a.dtype
        assert_equal(found, product(a, b) * float(scale) + float(bias))
    assert products._simulated.cache_info().misses <= before + 1


def test_a_tuple_of_scales_mixes_numbers_and_arrays(integers):
    a, b, rows = integers(8, 32), integers(32, 16), integers(8, 1)
    assert_equal(matmul(a, b, scale=(rows, 0.25)), product(a, b) * rows * 0.25)


@pytest.mark.parametrize(
    ("lhs", "rhs"),
    [
        slow((32,), (32, 16)),
        slow((8, 32), (32,)),
        ((32,), (32,)),
        ((32,), (3, 32, 8)),
        ((3, 8, 32), (32,)),
    ],
)
def test_an_operand_with_one_axis_is_a_vector(integers, lhs, rhs):
    a, b = integers(*lhs), integers(*rhs)
    bias = integers(*product(a, b).shape[-1:])
    assert_equal(matmul(a, b, bias=bias), product(a, b) + bias)


def test_vectors_may_have_strides(integers):
    a, b, out = integers(8, 32), integers(32, 3)[:, 1], np.zeros((8, 2), "f4")
    matmul(a, b, out=out[:, 1])
    assert_equal(out, np.stack([np.zeros(8), product(a, b)], axis=1))


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((8, 16), {}),
        ((1, 16), {}),
        ((2, 70, 24), {"target": "gfx942"}),
        ((40, 64), {"split_k": 2, "tile": (64, 64, 64)}),
    ],
)
def test_the_output_may_be_the_bias(integers, shape, options):
    a, b, c = integers(*shape[:-1], 128), integers(128, shape[-1]), integers(*shape)
    wanted = c + product(a, b)
    assert matmul(a, b, out=c, bias=c, **options) is c
    assert_equal(c, wanted)


def test_the_output_may_be_a_scale_as_well(integers):
    a, b, c = integers(8, 32), integers(32, 16), integers(16, 8, dtype="f4").T
    wanted = np.maximum(product(a, b) * c * 2 + c, 0)
    matmul(a, b, out=c, scale=(c, 2), bias=c[:], activation="relu")
    assert_equal(c, wanted)


def test_a_sum_into_the_output_is_rounded_once():
    a, b, c = np.array([[2048, 1]], "f2"), np.ones((2, 8), "f2"), np.full((1, 8), -2048, "f2")
    assert_equal(matmul(a, b, out=c, bias=c), np.ones((1, 8)))


@pytest.mark.parametrize("part", [np.transpose, lambda c: c[0], lambda c: c[:, :1]])
def test_any_other_overlap_with_the_output_is_refused(integers, part):
    c = integers(16, 16)
    with pytest.raises(lowtools.Error, match="bias overlaps out"):
        matmul(integers(16, 16), integers(16, 16), out=c, bias=part(c))


@pytest.mark.parametrize("target", ["sm_90a", "gfx942"])
def test_a_batch_axis_that_neither_operand_varies_along(integers, target):
    a, b, bias = np.broadcast_to(integers(8, 32), (3, 8, 32)), integers(32, 16), integers(3, 1, 1)
    assert_equal(matmul(a, b, target=target), product(a, b))
    assert_equal(matmul(a, b, target=target, bias=bias), product(a, b) + bias)


def test_the_reference_repeats_a_product_along_such_an_axis(integers):
    terms = [
        Term("a", "f32", "mk", (2, 4), None),
        Term("b", "f32", "kn", (4, 5), None),
        Term("out", "f32", "bmn", (3, 2, 5), None),
    ]
    (function,) = layer_source(terms, None).ops
    a, b, out = (integers(*term.shape, dtype="f4") for term in terms)
    assert_equal(expected_arrays(function, [a, b, out], ())[2], np.broadcast_to(a @ b, out.shape))


@pytest.mark.parametrize(("lhs", "rhs"), [((8, 32), (32, 1)), ((20,), (20,)), ((1, 1), (1, 1))])
def test_fp8_ignores_the_stride_of_an_axis_of_size_one(integers, lhs, rhs):
    a, b = integers(*lhs, dtype=F8), integers(*rhs, dtype=F8)
    assert_equal(matmul(a, b), product(a, b))


def test_fp8_with_no_k_gives_zeros_or_the_bias(integers):
    a, b, bias = integers(2, 8, 0, dtype=F8), integers(0, 16, dtype=F8), integers(16)
    assert_equal(matmul(a, b, out=np.ones((2, 8, 16), "f4")), np.zeros((2, 8, 16)))
    assert_equal(matmul(a, b, bias=bias), np.broadcast_to(bias, (2, 8, 16)))


@pytest.mark.parametrize("target", ["gfx942", "gfx950", "gfx1100"])
def test_an_outer_product(integers, target):
    a, b = integers(32, 1), integers(8, 1).T
    assert_equal(matmul(a, b, target=target), product(a, b))


def test_a_compiled_outer_product_whose_operand_has_two_strides_of_one(integers):
    a, b, out = integers(32, 1), integers(8, 1).T, np.zeros((32, 8), "f4")
    terms = [
        Term("a", "f16", "mk", a.shape, (1, 1)),
        Term("b", "f16", "kn", b.shape, (1, 1)),
        Term("out", "f32", "mn", out.shape, None),
    ]
    lowtools.compile(layer_source(terms, None), target="gfx942")(a, b, out)
    assert_equal(out, product(a, b))
