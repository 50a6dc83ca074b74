"""What lies past a span never reaches a result, and rewrites keep what the kernel states."""

import numpy as np
import pytest

import lowtools.language as ll
from example_kernels import array, normal
from sampling import slow


@ll.kernel
def leading_product(x, w, out, count):
    for m, n in ll.grid(*out.shape):
        acc = ll.zeros((m, n))
        for k in ll.tiles(count):
            acc += x[m, k] @ w[n, k].T
        out[m, n] = acc


@pytest.mark.parametrize("target", [slow("sm_90a"), "sm_80", "gfx942"])
def test_a_loop_may_end_inside_a_vector_of_its_operands(target):
    x, w = normal(20, 96), normal(24, 96)
    x[:, 69:] = w[:, 69:] = np.nan
    out = array(np.zeros((20, 24)), "f4")
    leading_product.options(target=target, tile=(64, 32, 32), grid=(2, 1))(x, w, out, 69)
    np.testing.assert_allclose(out, x[:, :69].astype("f8") @ w[:, :69].astype("f8").T, atol=1e-4)


def test_an_infinite_factor_does_not_turn_padding_into_nan():
    @ll.kernel
    def saturated(x, scales, out):
        for m in ll.grid(x.shape[0]):
            out[m] = ll.sum(ll.tanh(x[m, :] * scales[m][:, None]), axis=1)

    saturated(np.ones((3, 5), "f4"), np.full(3, np.inf, "f4"), out := np.zeros(3, "f4"))
    np.testing.assert_allclose(out, 5, rtol=1e-6)


@pytest.mark.parametrize("offset", [1e6, 2.0**25])
def test_a_softmax_of_large_exact_inputs_is_exact(offset):
    @ll.kernel
    def odds(x, out):
        for m in ll.grid(x.shape[0]):
            out[m, :] = ll.exp(x[m, :] - ll.max(x[m, :], axis=1, keepdims=True))

    steps = np.array([[0, -4, -8]], "f4")
    odds(steps + np.float32(offset), out := np.zeros((1, 3), "f4"))
    np.testing.assert_allclose(out, np.exp(steps), rtol=1e-5)


def test_stores_to_two_planes_need_no_order():
    @ll.kernel
    def both(x, w, out):
        for m in ll.grid(x.shape[0]):
            product = x[m, :] @ w[:, :]
            out[0, m, :] = product
            out[1, m, :] = -product

    x, w = normal(70, 64), normal(64, 32)
    out = array(np.zeros((2, 70, 32)), "f4")
    kernel = both.options(target="sm_90a", tile=(128,), warps=(8, 1), grid=(1, 1)).compile(
        x, w, out
    )
    kernel(x, w, out)
    expected = x.astype("f8") @ w.astype("f8")
    np.testing.assert_allclose(out, [expected, -expected], atol=1e-4)
    assert "cp.async.bulk.tensor.3d.global" in kernel.assembly
