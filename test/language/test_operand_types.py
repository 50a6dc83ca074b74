"""Products of i8, and of f32 as tf32, in kernels of a user's."""

import numpy as np
import pytest

import lowtools.language as ll
from lowtools import Error
from sampling import slow

RANDOM = np.random.default_rng(0)


@ll.kernel
def product(x, w, out):
    for m, n in ll.grid(*out.shape):
        acc = ll.zeros((m, n), out.dtype)
        for k in ll.tiles(x.shape[1]):
            acc += x[m, k] @ w[k, n]
        out[m, n] = acc


@ll.kernel
def chain(x, w, out):
    for m in ll.grid(x.shape[0]):
        out[m, :] = ll.maximum(x[m, :] @ w[:, :], 0) @ w[:, :].T


def as_tf32(array):
    return (array.astype("f4").view("u4") & 0xFFFFE000).view("f4").astype("f8")


@pytest.mark.parametrize(
    ("order", "options", "instruction"),
    [
        ("F", {"tile": (64, 48, 64)}, ".s32.s8.s8"),
        ("F", {"tile": (64, 32, 32), "split_k": 2}, ".s32.s8.s8"),
        slow("F", {"tile": (64, 32, 32), "schedule": "stream_k"}, ".s32.s8.s8"),
        ("C", {"tile": (48, 64, 32), "swap": True}, ".s32.s8.s8"),
        ("C", {"tile": (64, 48, 32)}, ".f32.f16.f16"),
    ],
)
def test_i8_is_exact_and_native_unless_the_rhs_lies_the_wrong_way(order, options, instruction):
    x = RANDOM.integers(-128, 128, (70, 176), "i1")
    w = np.asarray(RANDOM.integers(-128, 128, (176, 48), "i1"), order=order)
    out = np.zeros((70, 48), "i4")
    kernel = product.options(compute_units=3, **options).compile(x, w, out)
    kernel(x, w, out)
    assert np.array_equal(out, x.astype("i8") @ w)
    assert instruction in kernel.assembly


@pytest.mark.parametrize(
    ("orders", "options", "instruction"),
    [
        ("CF", {}, "wgmma"),
        ("CC", {"swap": True}, "wgmma"),
        slow("FF", {}, "wgmma"),
        ("FC", {}, "mma.sync"),
        ("CF", {"target": "sm_80"}, "mma.sync"),
    ],
)
def test_tf32_takes_operands_in_any_layout(orders, options, instruction):
    x = np.asarray(RANDOM.standard_normal((72, 100), "f4"), order=orders[0])
    w = np.asarray(RANDOM.standard_normal((100, 44), "f4"), order=orders[1])
    out = np.zeros((72, 44), "f4")
    kernel = product.options(precision="tf32", tile=(64, 64, 16), compute_units=2, **options)
    kernel = kernel.compile(x, w, out)
    kernel(x, w, out)
    assert np.abs(out - as_tf32(x) @ as_tf32(w)).max() < 1e-4
    lines = kernel.assembly.splitlines()
    assert any(instruction in line and "tf32" in line for line in lines)


def test_tf32_takes_a_computed_operand():
    x = RANDOM.integers(-4, 5, (70, 32)).astype("f4")
    w = RANDOM.integers(-4, 5, (32, 32)).astype("f4")
    out = np.zeros((70, 32), "f4")
    chain.options(precision="tf32", compute_units=2)(x, w, out)
    assert np.array_equal(out, np.maximum(x @ w, 0) @ w.T)


@pytest.mark.parametrize(
    ("dtype", "target", "message"),
    [
        ("f4", "gfx1100", "gfx1100 has no atom for tf32; drop precision=tf32"),
        (
            "f2",
            "sm_90a",
            "precision=tf32 does not apply to this kernel, since it has no product of",
        ),
    ],
)
def test_tf32_is_refused_where_it_would_change_nothing(dtype, target, message):
    x = np.ones((16, 16), dtype)
    with pytest.raises(Error, match=message):
        product.options(precision="tf32", target=target)(x, x, np.zeros((16, 16), "f4"))
