"""Loads through a page table, whose tiles may span several pages."""

import numpy as np
import pytest

import lowtools.language as ll
import tracing
from lowtools import Error

TABLE = np.array([[4, 0, 9, 2, -1, 1], [3, 1, 0, 2, 4, 3]], "i4")
"""Two of its pages do not exist."""


def weighted_sums(x, cache, table, lengths, out):
    for b, m in ll.grid(*x.shape[:2], size=(1, None)):
        acc = ll.zeros((m, cache.shape[2]))
        for k in ll.tiles(lengths[b]):
            acc += x[b, m, k] @ cache[ll.pages(table, b), k, :]
        out[b, m, :] = acc


def joined(cache):
    pages = np.concatenate([cache, np.zeros_like(cache)])[TABLE]
    return pages.reshape(len(TABLE), -1, cache.shape[2])


def check(run, page):
    """One sequence ends inside a page, and one where a page does. NaN follows each."""
    random = np.random.default_rng(page)
    lengths = np.array([5 * page + 1, page], "i4")
    x = random.integers(-3, 4, (2, 3, 8 * page)).astype("f2")
    cache = random.integers(-3, 4, (5, page, 16)).astype("f2")
    cache[1, 1:] = np.nan
    out = np.zeros((2, 3, 16), "f4")
    run(x, cache, TABLE, lengths, out)
    for b, length in enumerate(lengths):
        np.testing.assert_array_equal(out[b], x[b, :, :length] @ joined(cache)[b, :length])


def test_the_evaluator_joins_pages():
    check(lambda *arguments: tracing.run(weighted_sums, *arguments), 3)


@pytest.mark.parametrize(
    ("page", "options"),
    [
        (8, {"structure": "warp_specialized", "tile": (64, 32), "stages": 1}),
        (24, {"target": "sm_80", "tile": (16, 16), "warps": (1, 1)}),
        (4, {"target": "gfx942", "tile": (16, 4), "warps": (1, 1)}),
    ],
)
def test_a_tile_comes_from_pages(page, options):
    check(ll.kernel(weighted_sums).options(compute_units=2, **options), page)


@pytest.mark.slow
def test_a_step_stays_in_one_page_where_no_copy_can_leave_it():
    @ll.kernel
    def join(cache, table, out):
        for b, m in ll.grid(*out.shape[:2], size=(1, None)):
            out[b, m, :] = cache[ll.pages(table, b), m, :]

    cache = tracing.random(5, 6, 8)
    join(cache, TABLE, out := np.zeros((2, 36, 8), "f4"))
    np.testing.assert_array_equal(out, joined(cache))
    with pytest.raises(Error, match=r"several pages of %cache.* a size that divides 2"):
        join.options(tile=(4,))(cache, TABLE, out)


def stores(cache, table, out):
    for m in ll.grid(out.shape[0]):
        cache[ll.pages(table, 0), m] = out[m]


def misplaces(cache, table, out):
    for m in ll.grid(out.shape[0]):
        out[m] = cache[m, ll.pages(table, 0)]


def has_no_span(cache, table, out):
    for m in ll.grid(out.shape[0]):
        out[m] = cache[ll.pages(table, 0), 0]


def has_no_row(cache, table, out):
    for m in ll.grid(out.shape[0]):
        out[m] = cache[ll.pages(table), m]


def lists_floats(cache, table, out):
    for m in ll.grid(out.shape[0]):
        out[m] = cache[ll.pages(cache, 0), m]


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (stores, "writes this array, so it cannot be read in pages"),
        (misplaces, "pages lie along an array's first axis"),
        (has_no_span, "takes a span to join them along"),
        (has_no_row, "an index for each axis but its last"),
        (lists_floats, "a page table holds integers, not f32"),
    ],
)
def test_misuse_is_refused_at_its_line(function, message):
    with pytest.raises(Error, match=rf"test_pages.py:\d+.*{message}"):
        ll.kernel(function)(tracing.random(5, 4), TABLE, np.zeros(9, "f4"))
