"""`lowtools.matmul` on i8 and tf32, into fp8, and on batches that share `b`."""

from functools import partial

import ml_dtypes
import numpy as np
import pytest

import lowtools
import sweep
from lowtools.ops.matmul_source import Term, layer_source
from lowtools.ops.operands import describe
from lowtools.reference.expectation import expected_arrays
from lowtools.runtime.arrays import placement_of
from lowtools.runtime.planned import plan

RANDOM = np.random.default_rng(0)
matmul = partial(lowtools.matmul, compute_units=2)  # Idle blocks take long to simulate.


def integers(*shape, dtype="f2"):
    return RANDOM.integers(-4, 5, shape).astype(dtype)


@pytest.mark.parametrize(
    ("kind", "seed", "target"),
    [
        *((kind, 0, "sm_90a") for kind in sweep.TYPES),
        ("i8", 2, "gfx942"),
        ("fp8 out", 2, "gfx1100"),
    ],
)
@pytest.mark.every_other
def test_a_random_call_is_right(kind, seed, target):
    case = sweep.typed_case(kind, seed, 60, target)
    matmul(**case.arrays, **case.settings)
    case.check()


def test_i8_gives_i32_or_with_a_scale_bf16():
    a = np.full((2, 1104), -128, "i1")
    a[:, 0] = 1
    found = matmul(a, a.T)
    assert found.dtype == np.int32 and (found == 1103 * 2**14 + 1).all()  # Too long for f32.
    scaled = matmul(a, a.T, scale=2.0**-14)
    assert scaled.dtype == ml_dtypes.bfloat16 and (scaled == 1104).all()


@pytest.mark.parametrize("target", ["sm_90a", "gfx942"])
def test_empty_products_of_i8(target):
    assert matmul(np.ones((3, 0, 8), "i1"), np.ones((8, 5), "i1")).shape == (3, 0, 5)
    out = np.ones((2, 3, 5), "i4")
    matmul(np.ones((2, 3, 0), "i1"), np.ones((0, 5), "i1"), out, target)
    assert not out.any()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"bias": 0.5}, "out holds i32, but the scale, bias or activation gives floats"),
        ({"activation": "gelu"}, "out holds i32, but"),
        ({"out": np.ones((16, 16), "i1")}, "out holds i8"),
        ({"b": np.ones((16, 16), "u1")}, "a holds i8 but b holds ui8"),
        ({"precision": "tf32"}, "it has no product of f32"),
        ({"precision": "tf23"}, "did you mean tf32"),
    ],
)
def test_a_mistake_is_refused(arguments, message):
    square = np.ones((16, 16), "i1")
    with pytest.raises(lowtools.Error, match=message):
        matmul(**{"a": square, "b": square} | arguments)


def by_position(array):
    """The same shape, stored with its first two axes exchanged."""
    return np.ascontiguousarray(array.swapaxes(0, 1)).swapaxes(0, 1)


@pytest.mark.parametrize(
    ("arrays", "rows"),
    [
        ({}, 12),
        ({"a": integers(4, 1, 16)}, 4),
        ({"a": integers(4, 5, 16)[:, -1:], "bias": integers(4, 1, 8)}, 4),
        ({"a": integers(2, 4, 3, 16), "bias": integers(8), "scale": integers(2, 4, 3, 1)}, 24),
        ({"a": integers(2, 4, 3, 16), "b": integers(2, 1, 16, 8)}, 12),
        ({"a": by_position(integers(4, 3, 16)), "out": by_position(integers(4, 3, 8))}, 12),
        ({"a": integers(4, 5, 16)[:, :3]}, 3),
        ({"b": integers(4, 16, 8)}, 3),
        ({"out": integers(4, 5, 8)[:, :3]}, 3),
        ({"bias": integers(3, 8)}, 3),
        ({"scale": integers(4, 1, 1)}, 3),
    ],
)
def test_batches_become_rows_where_every_array_allows(arrays, rows):
    """The reference runs the source function, so that nothing needs compiling."""
    arrays = {"a": integers(4, 3, 16), "b": integers(16, 8)} | arrays
    wanted = arrays["a"] @ arrays["b"] * arrays.get("scale", 1) + arrays.get("bias", 0)
    arrays = {"out": np.zeros_like(wanted)} | arrays
    names = [name for name in ("a", "b", "out", "scale", "bias") if name in arrays]
    operands, sizes = describe({name: placement_of(arrays[name], name) for name in names})
    assert sizes["m"] == rows
    (function,) = layer_source([each.term for each in operands], None).ops
    views = [each.view_of(arrays[each.term.name]) for each in operands]
    views[2][...] = expected_arrays(function, views, ())[2]
    assert np.array_equal(arrays["out"], wanted)


def test_a_new_batch_size_needs_no_new_source():
    def source(batch):
        arrays = {"a": integers(batch, 1, 16), "b": integers(16, 8), "out": integers(batch, 1, 8)}
        operands, _ = describe({name: placement_of(each, name) for name, each in arrays.items()})
        return layer_source([each.term for each in operands], None)

    assert source(1) is source(5) is source(64)


def test_the_reference_saturates_an_fp8_out():
    shapes = [("a", "f32", "mk"), ("b", "f32", "kn"), ("out", "f8E4M3FN", "mn")]
    (function,) = layer_source([Term(*each, (1, 1), None) for each in shapes], "relu").ops
    a = np.full((1, 1), 30, "f4")
    out = np.zeros((1, 1), ml_dtypes.float8_e4m3fn)
    assert expected_arrays(function, [a, a, out], ())[2].item() == 448


def test_the_planner_swaps_i8_to_keep_it_native():
    shapes = [("a", "i8", "mk"), ("b", "i8", "kn"), ("out", "i32", "mn")]
    source = layer_source([Term(*each, (1024, 1024), None) for each in shapes], None)
    assert 'axes = ["km", "nk", "nm"]' in plan(source, (("target", "sm_90a"),))
