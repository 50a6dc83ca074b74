"""Each option of the planner on kernels of a user's: right at ragged sizes, or refused."""

import inspect
import re

import numpy as np
import pytest

import lowtools.language as ll
from example_kernels import array, normal, wide
from lowtools import Error
from sampling import sampled, slow

M, N, K = 150, 104, 88


@ll.kernel
def biased(x, w, out):
    """Each element depends on its position, so a tile that is misplaced shows."""
    for m, n in ll.grid(*out.shape):
        acc = ll.zeros((m, n))
        for k in ll.tiles(x.shape[1]):
            acc += x[m, k] @ w[n, k].T
        out[m, n] = ll.abs(acc) + (m.ids[:, None] - 2 * n.ids[None, :])


@ll.kernel
def symmetric(x, w, out):
    """Two products into one accumulator, which is then added to the output."""
    for m, n in ll.grid(*out.shape):
        acc = ll.zeros((m, n))
        for k in ll.tiles(x.shape[1]):
            acc += x[m, k] @ w[n, k].T
            acc += w[m, k] @ x[n, k].T
        out[m, n] += acc


@ll.kernel
def lower_triangle(x, w, out):
    """tril(x @ x.T) @ w: later rows take more steps."""
    for m in ll.grid(x.shape[0]):
        acc = ll.zeros((m, w.shape[1]))
        for n in ll.tiles(m.stop):
            scores = ll.where(n.ids[None, :] <= m.ids[:, None], x[m, :] @ x[n, :].T, 0)
            acc += scores.astype(w.dtype) @ w[n, :]
        out[m, :] = acc


@ll.kernel
def add_scaled(x, w, out):
    for m, n in ll.grid(*out.shape):
        out[m, n] += x[m, n] * w[None, n, 0]


def integers(*shape):
    """So small that each product and sum is exact."""
    return array(np.round(normal(*shape, dtype="f4")), "f2")


def case_of(kernel, width=24):
    """The arguments, and what the last one must become."""
    x = integers(M, K)
    w = integers(N, K)
    rows, cols = wide(x, w)
    if kernel is biased:
        expected = abs(rows @ cols.T) + np.arange(M)[:, None] - 2 * np.arange(N)
    elif kernel is symmetric:
        cols = np.pad(cols, ((0, M - N), (0, 0)))
        expected = (1 + rows @ cols.T + cols @ rows.T)[:, :N]
    elif kernel is lower_triangle:
        w = integers(M, width)
        expected = np.tril(rows @ rows.T) @ w.astype("f8")
    else:
        expected = 1 + rows * cols[:K, 0]
    return (x, w, array(np.ones(expected.shape), "f4")), expected


def check(kernel, width=24, **options):
    """Gives the assembly."""
    arguments, expected = case_of(kernel, width)
    compiled = kernel.options(**options).compile(*arguments)
    compiled.simulate(*arguments)
    np.testing.assert_array_equal(arguments[-1], expected)
    return compiled.assembly


HOPPER = {
    "target": "sm_90a",
    "tile": (64, 32, 32),
    "warps": (4, 1),
    "stages": 2,
    "cluster": (1, 1, 1),
    "schedule": "grouped",
    "split_k": 1,
    "compute_units": 5,
}
AMPERE = HOPPER | {"target": "sm_80"}
STATIC_ORDERS = ("none", "tile1d", "tile2d", "deepseek", "grouped")


@pytest.mark.parametrize("schedule", sampled(STATIC_ORDERS, quick=("tile1d", "tile2d", "grouped")))
def test_a_tile_order_takes_each_item_once(schedule):
    check(add_scaled, target="gfx942", tile=(32, 32), compute_units=1, schedule=schedule)


@pytest.mark.parametrize("schedule", sampled(STATIC_ORDERS, quick=("none", "deepseek")))
def test_a_loader_follows_a_tile_order(schedule):
    check(biased, **HOPPER | {"schedule": schedule, "raster_dim": 0})


@pytest.mark.parametrize("target, claim", [("sm_90a", "atom."), ("sm_100a", "try_cancel")])
def test_blocks_claim_items(target, claim):
    assert claim in check(symmetric, **HOPPER | {"target": target, "schedule": "dynamic"})


@pytest.mark.parametrize(
    "cluster, multicasts", [((1, 1, 1), 0), slow((2, 1, 1), 2), ((2, 2, 1), 4)]
)
def test_a_cluster_multicasts_the_loads_that_its_blocks_share(cluster, multicasts):
    assembly = check(symmetric, **HOPPER | {"cluster": cluster})
    assert assembly.count("multicast") == multicasts


@pytest.mark.each_value_once
@pytest.mark.parametrize("kernel", [biased, symmetric])
@pytest.mark.parametrize(
    "options",
    [HOPPER | {"split_k": 2}, AMPERE | {"split_k": 3}, HOPPER | {"schedule": "stream_k"}],
    ids=["split_k", "split_k_in_one_role", "stream_k"],
)
def test_the_epilogue_of_a_split_loop_runs_once_on_the_whole_sum(kernel, options):
    assert re.search(r"\b(atom|red)\.", check(kernel, **options))


def test_warpgroups_alternate():
    """A loader's warpgroup, and two that multiply."""
    assert re.search(r"ntid 384\b", check(symmetric, **HOPPER, alternate=True))


@pytest.mark.parametrize("swap, shape", [(False, "m64n128k16"), (True, "m64n64k16")])
def test_swap_computes_the_transposed_product(swap, shape):
    assert shape in check(biased, **HOPPER | {"tile": (64, 128, 32)}, swap=swap)


@pytest.mark.parametrize("target", ["sm_80", slow("gfx942"), slow("gfx1100")])
def test_a_chain_of_products_can_be_swapped(target):
    check(lower_triangle, target=target, tile=(32, 32), warps=(2, 2), swap=True)


@pytest.mark.parametrize("align, is_staged", [(16, True), ((16, 16, 4), False)])
def test_a_store_is_staged_if_tma_takes_its_array(align, is_staged):
    assembly = check(biased, **HOPPER, align=align)
    assert ("global.shared::cta" in assembly) == is_staged


@pytest.mark.each_value_once
@pytest.mark.parametrize("target", ["sm_80", "gfx942"])
@pytest.mark.parametrize("structure", ["four_wave", "ping_pong"])
def test_quadrants(structure, target):
    check(biased, target=target, structure=structure, tile=(64, 128, 32))


def test_a_wide_accumulator_is_multiplied_in_strips():
    assembly = check(lower_triangle, 128, target="sm_90a", tile=(64, 32), strip=64, grid=(2, 1))
    assert set(re.findall(r"m64n(\d+)k16", assembly)) == {"32", "64"}


@pytest.mark.parametrize("target", ["sm_90a", "gfx942"])
@pytest.mark.slow
def test_long_and_short_items_are_paired(target):
    check(lower_triangle, target=target, tile=(64, 32), schedule="paired", grid=(2, 1))


@ll.kernel
def decaying(x, w, out):
    for m, n in ll.grid(*out.shape):
        acc = ll.zeros((m, n))
        for k in ll.tiles(x.shape[1]):
            acc = acc * 0.5 + x[m, k] @ w[n, k].T
        out[m, n] = acc


@ll.kernel
def banded(x, w, out):
    for m, n in ll.grid(*out.shape):
        acc = ll.zeros((m, n))
        for k in ll.tiles(m.stop):
            acc += x[m, k] @ w[n, k].T
        out[m, n] = acc


@ll.kernel
def block_diagonal(x, w, out):
    for m, n in ll.grid(*out.shape):
        acc = ll.zeros((m, n))
        for k in ll.tiles(x.shape[1]):
            acc += x[m, k] @ w[n.ids + m.start, k].T
        out[m, n] = acc


@ll.kernel
def narrow(x, w, out):
    for m in ll.grid(x.shape[0]):
        acc = ll.zeros((m, w.shape[0]))
        for k in ll.tiles(x.shape[1]):
            acc += x[m, k] @ w[:, k].T
        out[m, :] = acc


@ll.kernel
def centred(x, w, out):
    for m, n in ll.grid(*out.shape):
        acc = ll.zeros((m, n))
        for k in ll.tiles(x.shape[1]):
            acc += x[m, k] @ w[n, k].T
        out[m, n] = acc - ll.max(acc, axis=0, keepdims=True)


@ll.kernel
def upper_half(x, w, out):
    for m, n in ll.grid(out.shape[0] // 2, out.shape[1]):
        acc = ll.zeros((m, n))
        for k in ll.tiles(x.shape[1]):
            acc += x[m, k] @ w[n, k].T
        out[m, n] = acc


@ll.kernel
def shared_weights(x, w, out):
    weights = w[:, :]
    for m in ll.grid(x.shape[0]):
        out[m, :] = x[m, :] @ weights.T


@ll.kernel
def kept_rows(x, w, out):
    for m in ll.grid(x.shape[0]):
        rows = x[m, :]
        for n in ll.tiles(w.shape[0]):
            out[m, n] = rows @ w[n, :].T


@ll.kernel
def row_totals(x, w, out):
    for m, n in ll.grid(*out.shape):
        out[m, n] = x[m, :] @ w[n, :].T
        ll.atomic_add(out, (0, n), w[n, 0])


@ll.kernel
def longer_each_time(x, w, out):
    for copy, m, n in ll.grid(2, *out.shape, size=(1, None, None)):
        acc = ll.zeros((m, n))
        for k in ll.tiles(copy * 64):
            acc += x[m, k] @ w[n, k].T
        ll.atomic_add(out, (m, n), acc)


ROLES = {"structure": "warp_specialized"}
REFUSALS = [
    (decaying, {"split_k": 2}, "a work item is not one loop that only accumulates products"),
    (banded, {"schedule": "stream_k"}, "the loop's bounds differ between work items"),
    (narrow, {"split_k": 2}, "the accumulator's axes are not two spans of the grid"),
    (centred, {"split_k": 2}, "what stands around the loop is more than an elementwise epilogue"),
    (upper_half, {"split_k": 2}, "the grid's extent along m is not the size of an array"),
    (upper_half, {"schedule": "none"}, "the grid's extent along m is not the size of an array"),
    (narrow, {"cluster": (1, 2, 1)}, "the grid has no span along the product's N"),
    (banded, {"cluster": (2, 1, 1)}, "a loop or a branch depends on m"),
    (longer_each_time, {"cluster": (2, 1, 1)}, "a loop or a branch depends on copy"),
    (
        block_diagonal,
        {"cluster": (2, 1, 1)},
        "each copied operand depends on m, so there is nothing",
    ),
    (row_totals, {"cluster": (2, 1, 1)}, "a store to %out has no axis m"),
    (add_scaled, {"schedule": "dynamic"}, "no load can move to a loader"),
    (banded, {"alternate": True}, "not every work item takes the same steps"),
    (shared_weights, {"alternate": True}, "an operand is loaded outside the grid"),
    (add_scaled, {"swap": True}, "it has no product"),
    (symmetric, {"structure": "four_wave"}, "the kernel has 2 products, not one"),
    (centred, {"structure": "ping_pong"}, "a tile is reduced, sliced or converted"),
    (kept_rows, {"structure": "four_wave"}, "an operand stays in registers"),
    (biased, {"strip": 64}, "no accumulator has a constant width"),
    (biased, {"schedule": "paired"}, "its grid has not exactly one span of rows"),
    (centred, {"warps": (8, 1)} | ROLES, "a reduction runs along m"),
    (narrow, {"warps": (4, 2)} | ROLES, "the product's axis of 104 is no span"),
    (row_totals, {"warps": (8, 1)} | ROLES, "accesses an array again that it has written"),
]


@pytest.mark.parametrize("kernel, option, reason", REFUSALS)
@pytest.mark.every_other
def test_an_option_that_does_not_apply_is_refused_at_the_grid(kernel, option, reason):
    arguments, _ = case_of(biased)
    with pytest.raises(Error) as caught:
        kernel.options(target="sm_90a", **option).compile(*arguments)
    name = next(iter(option))
    assert re.match(rf"{name}=\S+ does not apply to this kernel, since ", caught.value.message)
    assert reason in caught.value.message
    lines, first = inspect.getsourcelines(kernel)
    assert caught.value.position.file == __file__
    assert "ll.grid" in lines[caught.value.position.line - first]
