"""Small kernels at the corners of inference and lowering, each right in the simulator."""

import numpy as np
import pytest

import lowtools
import lowtools.language as ll
from example_kernels import array, normal, wide


def run(kernel, inputs, expected, tolerance=1e-4, **options):
    out = array(np.zeros(expected.shape), "f4")
    kernel.options(**{"compute_units": 2} | options)(*inputs, out)  # Idle blocks take time.
    np.testing.assert_allclose(out, expected, 0, tolerance * np.abs(expected).max())


@ll.kernel
def first_columns(x, w, count, out):
    for m, n in ll.grid(*out.shape):
        acc = ll.zeros((m, n))
        for k in ll.tiles(count):
            acc += x[m, k] @ w[k, n]
        out[m, n] = acc


@pytest.mark.parametrize("target", ["sm_80", "sm_90a", "gfx950"])
@pytest.mark.slow
def test_a_loop_may_end_inside_a_vector_of_an_operand(target):
    x, w = normal(40, 96), normal(96, 32)
    x[:, 67:] = w[67:] = np.nan
    run(first_columns, [x, w, 67], np.matmul(*wide(x[:, :67], w[:67])), target=target)


@ll.kernel
def from_third_column(x, w, out):
    for m, n in ll.grid(*out.shape):
        out[m, n] = x[m, :][:, 2:34] @ w[:, n]


def test_a_copy_is_as_wide_as_its_start_allows_in_rows_of_odd_length():
    x, w = normal(40, 48)[:, :41], normal(32, 32)
    run(from_third_column, [x, w], np.matmul(*wide(x[:, 2:34], w)), target="sm_80")


@ll.kernel
def plus_row_minima(x, y, out):
    for m, n in ll.grid(*out.shape):
        out[m, n] = x[m, n] + ll.min(y[m, :], axis=1, keepdims=True)


def test_a_reduction_of_one_tile_is_broadcast_over_another():
    x, y = normal(40, 128, dtype="f4"), normal(40, 32, dtype="f4")
    run(plus_row_minima, [x, y], x + y.min(1, keepdims=True), target="sm_80", tile=(32, 64))


@ll.kernel
def every_other_step(x, w, out):
    for m, n in ll.grid(*out.shape):
        acc = ll.zeros((m, n))
        for k in ll.tiles(x.shape[1], size=32):
            if k.index % 2 == 0:
                acc += x[m, k] @ w[k, n]
        out[m, n] = acc


@pytest.mark.parametrize("target", ["sm_80", "sm_90a", "gfx942"])
def test_operands_may_be_loaded_in_a_branch_of_a_loop(target):
    x, w = normal(40, 96), normal(96, 32)
    taken = np.r_[:32, 64:96]
    run(every_other_step, [x, w], np.matmul(*wide(x[:, taken], w[taken])), target=target)


@ll.kernel
def minus_column_maxima(x, w, out):
    for m, n in ll.grid(*out.shape, size=(64, None)):
        product = x[m, :] @ w[:, n]
        out[m, n] = product - ll.max(product, axis=0, keepdims=True)


def test_a_plan_leaves_registers_for_a_reduction_across_warps():
    x, w = normal(64, 32), normal(32, 256)
    product = np.matmul(*wide(x, w))
    run(minus_column_maxima, [x, w], product - product.max(0), target="sm_90a", compute_units=1)


@ll.kernel
def three_loops(x, w, counts, out):
    for m, n in ll.grid(*out.shape):
        acc = ll.zeros((m, n))
        for k in ll.tiles(counts[0]):
            acc += x[m, k] @ w[k, n]
        for k in ll.tiles(counts[1]):
            acc += x[m, k] @ w[k, n]
        for k in ll.tiles(counts[2]):
            acc += x[m, k] @ w[k, n]
        out[m, n] = acc


@pytest.mark.parametrize("target", ["sm_80", "gfx950"])
@pytest.mark.every_other
def test_no_wait_relies_on_a_loop_that_may_be_empty(target):
    x, w = normal(64, 32), normal(32, 32)
    inputs = [x, w, np.array([32, 0, 0], "i4")]
    options = {"tile": (32,) * 5, "grid": (1, 1), "stages": 2}
    run(three_loops, inputs, np.matmul(*wide(x, w)), target=target, **options)


@pytest.mark.slow
def test_a_kernel_may_have_more_arguments_than_fit_in_sgprs():
    count = 56
    arguments = ", ".join(f"%x{n}: memref<64xf32>" for n in range(count))
    adds = "\n".join(
        f"%v{n} = tile.load %x{n}[%m] : !tile.tile<1 x m x f32>\ntile.atomic_add %v{n}, %out[%m]"
        for n in range(count)
    )
    text = f"""func.func @total({arguments}, %out: memref<64xf32>) {{
      %size = tile.dim %out {{axis = 0}} : index
      tile.grid %m: !tile.span<m = 32> to %size {{
        {adds}
      }}
      return
    }}"""
    kernel = lowtools.compile(text, target="gfx942", grid=(1, 1), warps=(1, 1))
    inputs = [array(np.arange(64) * n, "f4") for n in range(count)]
    out = array(np.zeros(64), "f4")
    kernel(*inputs, out)
    np.testing.assert_array_equal(out, sum(inputs))


@ll.kernel
def whole_rows(x, w, out):
    for m in ll.grid(out.shape[0]):
        for n in ll.tiles(out.shape[1]):
            acc = ll.zeros((m, n))
            for k in ll.tiles(x.shape[1]):
                acc += x[m, k] @ w[k, n]
            out[m, n] = acc


def test_warpgroups_do_not_alternate_over_a_nest_of_loops():
    arguments = [normal(64, 64), normal(64, 64), normal(64, 64, dtype="f4")]
    with pytest.raises(lowtools.Error, match=r"alternate=true does not apply .* nest of loops"):
        whole_rows.options(target="sm_90a", alternate=True).compile(*arguments)


@ll.kernel
def chained(x, w, v, out):
    for m, n in ll.grid(*out.shape):
        acc = ll.zeros((m, n))
        for j in ll.tiles(w.shape[1]):
            hidden = ll.zeros((m, j))
            for k in ll.tiles(x.shape[1]):
                hidden += ll.tanh(x[m, k]).astype("bf16") @ w[k, j]
            acc += ll.tanh(hidden).astype("bf16") @ v[j, n]
        out[m, n] = acc


def test_an_inner_pipeline_leaves_room_for_the_outer_accumulator():
    x, w, v = normal(32, 128), normal(128, 64), normal(64, 64)
    rounded = np.tanh(*wide(x)).astype(x.dtype)
    expected = np.tanh(np.matmul(*wide(rounded, w))) @ v.astype("f8")
    options = {"target": "sm_80", "tile": (256, 64, 64, 32), "warps": (8, 1)}
    run(chained, [x, w, v], expected, 2e-2, **options)
