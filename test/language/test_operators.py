"""Operators, functions, subscripts and conversions mean what they do in NumPy and Python."""

import math
import operator

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from xdsl.dialects import arith
from xdsl.dialects.builtin import f32
from xdsl.ir import Block

import lowpasses.builder.language as ll
from lowdialect.errors import SourceWarning
from lowdialect.tile import TileYieldOp
from tracing import bf16, random, run

INTEGERS = np.array([-9, -8, -5, -1, 0, 1, 2, 7, 8, 13], "i4")
DIVISORS = np.array([-4, -3, -1, 1, 2, 3, 4, 5], "i4")
COMPARISONS = [operator.lt, operator.le, operator.gt, operator.ge, operator.eq, operator.ne]
ARITHMETIC = [operator.add, operator.sub, operator.mul, operator.floordiv, operator.mod]
BITWISE = [operator.and_, operator.or_, operator.xor]


def whole(*arrays, f):
    """out = f(a, b, ...), with each array loaded as one tile."""
    *inputs, out = arrays
    for _ in ll.grid(1, size=1):
        out[...] = f(*[each[...] for each in inputs])


def pairwise_scalars(xs, ys, out, *, f):
    for i, j in ll.grid(len(xs), len(ys), size=(1, 1)):
        out[i, j] = f(xs[i], ys[j])


def check(f, *inputs, expected=None, **tolerance):
    expected = np.asarray(f(*inputs) if expected is None else expected)
    out = np.zeros(expected.shape, "i4" if expected.dtype.kind in "iub" else "f4")
    ir = run(whole, *inputs, out, f=f)
    assert_allclose(out, expected.astype("f8"), **{"rtol": 1e-6} | tolerance)
    return ir


@pytest.mark.parametrize("f", [*ARITHMETIC, *BITWISE, *COMPARISONS, operator.truediv])
def test_integer_operators_on_tiles_scalars_and_constants(f):
    expected = f(INTEGERS[:, None], DIVISORS)
    check(f, INTEGERS[:, None], DIVISORS)
    out = np.zeros(expected.shape, "f4")
    run(pairwise_scalars, INTEGERS, DIVISORS, out, f=f)
    assert_allclose(out, expected, rtol=1e-6)
    for constant in (-3, 4, 5):
        check(lambda x, c=constant: f(x, c), INTEGERS)
        check(lambda x, c=constant: f(c, x), DIVISORS)


@pytest.mark.parametrize("f", [*ARITHMETIC, *COMPARISONS, operator.truediv])
def test_float_operators(f):
    x = np.array([[-7.5], [-6], [-0.3], [0], [1], [2.25], [1000], [np.nan]], "f4")
    y = np.array([-2, -0.75, 0.1, 1, 3], "f4")
    with np.errstate(invalid="ignore"):
        check(f, x, y)
        check(lambda x: f(np.float32(2), x), y)
    out = np.zeros((7, 5), "f4")
    run(pairwise_scalars, x[:7, 0], y, out, f=f)
    assert_allclose(out, f(x[:7], y), rtol=1e-6)


@pytest.mark.parametrize(
    "f",
    [
        lambda x: x << 3,
        lambda x: x >> 2,
        lambda x: 1 << (x & 7),
        lambda x: ~x + -x + abs(x) + +x,
        lambda x: x**3 + x**0,
        lambda x: ~(x > 0) | (x == 7) & (x != 1) ^ (x < -5),
        lambda x: (x > 0) * 3 + x,
        lambda x: divmod(x, 3)[0] * 10 + divmod(x, 3)[1],
        lambda x: x * 2**27 * 8,
    ],
)
def test_other_integer_operators(f):
    check(f, INTEGERS)


@pytest.mark.parametrize("exponent", [2, 5, -2, 0.5, -0.5, 1.5, 2.0])
def test_powers(exponent):
    check(lambda x: x**exponent + 10000.0**-x, np.array([0.25, 1, 3.5], "f4"), rtol=1e-5)


@pytest.mark.parametrize(
    ("name", "meaning"),
    [
        *((name, getattr(np, name)) for name in ("abs", "exp", "exp2", "log", "log2", "sqrt")),
        ("tanh", np.tanh),
        ("rsqrt", lambda x: x**-0.5),
        ("erf", np.vectorize(math.erf)),
        ("sigmoid", lambda x: 1 / (1 + np.exp(-x))),
    ],
)
def test_functions_take_tiles_scalars_and_constants(name, meaning):
    f = getattr(ll, name)
    x = np.array([0.25, 1, 3.5], "f2")
    check(f, x, expected=meaning(x.astype("f8")))
    check(f, np.array(3, "i4"), expected=meaning(3))
    assert f(0.25) == pytest.approx(meaning(0.25))


def test_maximum_minimum_and_where():
    x = np.array([1, np.nan, -2], "f4")
    y = np.array([[0], [5]], "i4")
    check(ll.maximum, x, y, expected=np.maximum(x, y))
    check(lambda y: ll.minimum(y, 3), y, expected=np.minimum(y, 3))
    check(lambda x, y: ll.where(y, x, 0.5), x, y, expected=np.where(y, x, 0.5))
    check(lambda x, y: ll.where(x < 0, y > 1, y < 1), x, y, expected=np.where(x < 0, y > 1, y < 1))
    assert (ll.maximum(2, 3), ll.where(False, 1, 2)) == (3, 2)


def test_narrow_types_are_computed_in_f32_and_i32():
    check(lambda x: x * x, np.array([300], "f2"), expected=[90000.0])
    check(lambda x: x * x, np.array([100], "i1"), expected=[10000])
    check(lambda x: x + x, np.array([200], "u1"), expected=[400])


@pytest.mark.parametrize(
    "dtype", ["f2", bf16, ml_dtypes.float8_e4m3fn, "i1", "u1", "i2", "i4", "i8", "?"]
)
def test_astype_and_stores_convert_as_numpy_does(dtype):
    def scalars(x, out):
        for i in ll.grid(len(x), size=1):
            out[i] = x[i].astype(np.dtype(dtype))

    def store(x, out):
        for m in ll.grid(len(x)):
            out[m] = x[m]

    for x in (np.array([0, 1.7, 3.3, 100.6], "f4"), np.array([0, -3, 130, 300], "i4")):
        expected = x.astype(dtype)
        check(lambda x: x.astype(np.dtype(dtype)), x, expected=expected.astype("f8"))
        run(store, x, out := np.zeros(4, dtype))
        assert_array_equal(out, expected)
        run(scalars, x, out := np.zeros(4, "f4"))
        assert_array_equal(out, expected.astype("f4"))


def test_a_dtype_equals_each_of_its_spellings():
    def f(x):
        assert x.dtype == np.float16 and x.dtype == "f16" and x.dtype == np.dtype("f2")
        assert x.dtype != "bf16" and x.dtype in ("f32", "float16")
        return x * x.dtype.itemsize

    check(f, np.ones(2, "f2"), expected=[2.0, 2.0])


@pytest.mark.parametrize(
    "f",
    [
        lambda x: x.T,
        lambda x: x[1:3],
        lambda x: x[:, -2:],
        lambda x: x[1],
        lambda x: x[:, 2],
        lambda x: x[1:][-1, 3],
        lambda x: x[None, 2],
        lambda x: x[..., 1, None],
        lambda x: x[0][:, None] * x[1][None, :],
        lambda x: x[0, 0][None] + x[:, 1:100],
        lambda x: x[:, : x.shape[1] // 2] - x[:, x.shape[1] // 2 :],
    ],
)
def test_subscripts_of_tiles_and_of_arrays(f):
    def direct(x, out):
        for _ in ll.grid(1, size=1):
            out[...] = f(x)

    x = random(4, 6)
    check(f, x)
    if f(x).shape != (6, 4):  # An array has no `.T`.
        run(direct, x, out := np.zeros_like(f(x)))
        assert_allclose(out, f(x))


@pytest.mark.parametrize("name", ["sum", "max", "min"])
@pytest.mark.parametrize("axis", [0, 1, -1])
@pytest.mark.parametrize("keepdims", [False, True])
def test_reductions(name, axis, keepdims):
    ours = getattr(ll, name)
    for x in (random(3, 5, dtype="f2"), np.arange(15, dtype="i1").reshape(3, 5) * 8):
        expected = getattr(np, name)(x.astype("f8"), axis, keepdims=keepdims)
        check(lambda x: ours(x, axis, keepdims=keepdims), x, expected=expected)
        check(lambda x: ours(ours(x, axis), 0), x, expected=getattr(np, name)(x.astype("f8")))


@pytest.mark.parametrize(
    ("left", "right", "multiplied"),
    [
        ("f2", "f2", "f16"),
        ("i1", "i1", "i8"),
        ("f2", "i1", "f16"),
        ("u1", bf16, "bf16"),
        (ml_dtypes.float8_e4m3fn, bf16, "bf16"),
        (ml_dtypes.float8_e5m2, ml_dtypes.float8_e4m3fn, "f8E4M3FN"),
    ],
)
def test_products_of_unlike_types_lose_nothing(left, right, multiplied):
    x = (abs(random(3, 5)) * 20).astype(left)
    w = (random(5, 4) * 20).astype(right)
    ir = check(operator.matmul, x, w, expected=x.astype("f8") @ w.astype("f8"))
    assert f"5 x 4 x {multiplied}>" in ir and "5 x 4 x f32" not in ir


def test_a_product_that_falls_back_on_f32_warns():
    x = random(3, 5)
    w = random(5, 4, dtype="f2")
    with pytest.warns(SourceWarning, match="f32 @ f16 is computed in f32"):
        check(lambda x, w: x @ w, x, w, atol=1e-6)


@pytest.mark.parametrize("shapes", [((5,), (5, 4)), ((3, 5), (5,)), ((5,), (5,))])
def test_products_of_vectors(shapes):
    check(operator.matmul, *(random(*shape) for shape in shapes), atol=1e-6)


@pytest.mark.parametrize("dtype", ["u1", "i1", "i2", "i4"])
@pytest.mark.parametrize("bits", [2, 4])
def test_unpack(dtype, bits):
    packed = np.random.default_rng(0).integers(0, 256, (3, 8), "u1")
    fields = np.unpackbits(packed, axis=1, bitorder="little").reshape(3, -1, bits)
    weights = 2 ** np.arange(bits)
    weights[-1] *= 1 if dtype == "u1" else -1
    check(lambda x: ll.unpack(x, bits), packed.view(dtype), expected=fields @ weights)


def test_a_ready_made_region_is_applied_to_each_element():
    region = Block(arg_types=[f32, f32])
    region.add_op(difference := arith.SubfOp(*region.args))
    region.add_op(TileYieldOp(difference))
    x = random(3, 5, dtype="f2")
    y = random(5)
    check(lambda *tiles: ll.map_region(region, tiles), x, y, expected=x - y)
    assert len(region.ops) == 2
