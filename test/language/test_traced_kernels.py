"""Whole kernels, traced and then run in the evaluator, against NumPy."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from xdsl.dialects.builtin import DYNAMIC_INDEX

import lowpasses.builder.language as ll
from lowdialect.diagnostics import position_of
from lowdialect.errors import Error, SourceWarning
from lowdialect.records import to_value
from lowdialect.tile.control import AXES
from tracing import (
    attention,
    bf16,
    grouped,
    matmul,
    random,
    run,
    softmax_attention,
    traced,
    type_of,
)


def test_matmul():
    x = random(37, 50, dtype="f2")
    w = random(50, 21, dtype="f2")
    out = np.zeros((37, 21), "f4")
    ir = run(matmul, x, w, out)
    assert_allclose(out, x.astype("f8") @ w.astype("f8"), atol=1e-5)
    assert "tile.for %k: !tile.span<k>" in ir and "carry(%acc" in ir


@pytest.mark.parametrize("causal", [False, True])
def test_attention(causal):
    q, k, v = (random(2, 37, 24, dtype=bf16, seed=seed) for seed in range(3))
    out = np.zeros(q.shape, "f4")
    run(attention, q, k, v, out, 0.3, causal=causal)
    assert_allclose(out, softmax_attention(q, k, v, 0.3, causal), atol=1e-2)


def test_grouped():
    x = random(60, 20)
    w = random(4, 20, 18)
    starts = np.array([0, 5, 5, 41, 57])
    out = np.full((60, 18), 7, "f4")
    run(grouped, x, w, starts, out)
    parts = [x[a:b] @ each for a, b, each in zip(starts, starts[1:], w, strict=False)]
    assert_allclose(out[:57], np.concatenate(parts), atol=1e-5)
    assert (out[57:] == 7).all()


def test_a_running_maximum_with_one_axis():
    def kernel(x, out):
        for (m,) in ll.grid(*out.shape):
            peak = ll.full(m, -math.inf)
            for k in ll.tiles(stop=x.shape[1], size=8):
                peak = ll.maximum(peak, ll.max(x[m, k], axis=1))
            out[m] = peak

    x = random(20, 19) - 10
    run(kernel, x, out := np.zeros(20, "f4"))
    assert (out == x.max(1)).all()


def test_a_span_says_where_it_is():
    def kernel(out, first, last):
        for _ in ll.grid(1, size=1):
            for k in ll.tiles(first, last):
                facts = k.start, k.stop, k.size, ll.sum(k.ids, 0)
                for column, fact in enumerate(facts):
                    out[k.index, column] = fact

    run(kernel, out := np.zeros((3, 4), "i4"), -3, 20)
    assert out.tolist() == [[-3, 13, 16, 72], [13, 20, 16, 112], [0, 0, 0, 0]]


def test_what_lies_outside_an_array_reads_as_zero():
    def kernel(x, out):
        for m in ll.grid(len(out)):
            out[m] = x[m.ids - 1] + x[m] + x[-1]

    with pytest.warns(SourceWarning, match=r"to count from the end, write x.shape\[0\] - 1"):
        run(kernel, np.array([1, 2, 3], "f4"), out := np.ones(5, "f4"))
    assert out.tolist() == [1, 3, 5, 3, 0]


def test_gather_scatter_and_atomic_add():
    def kernel(x, sources, places, out, sums):
        for m in ll.grid(len(sources)):
            rows = x[sources[m], :]
            out[places[m]] = rows
            ll.atomic_add(sums, (sources[m], slice(None)), 1)

    x = random(5, 3)
    sources = np.arange(40, dtype="i1") % 5
    places = np.random.default_rng(0).permutation(40)
    out = np.zeros((40, 3), "f4")
    run(kernel, x, sources, places, out, sums := np.zeros((5, 3), "f4"))
    assert (out[places] == x[sources]).all() and (sums == 8).all()


def test_a_constant_axis_meets_a_span_of_that_size():
    def kernel(x, packed, out):
        for m, n in ll.grid(*out.shape):
            acc = ll.zeros((m, n))
            for k in ll.tiles(x.shape[1], size=2 * packed.shape[2]):
                acc += x[m, k] @ ll.unpack(packed[n, k.index, :], 4).T
            out[m, n] = acc

    x = random(5, 20, dtype="f2")
    w = np.random.default_rng(0).integers(0, 16, (7, 24), "u1")
    packed = (w[:, ::2] | w[:, 1::2] << 4).reshape(7, 3, 4)
    run(kernel, x, packed, out := np.zeros((5, 7), "f4"))
    assert_allclose(out, x.astype("f8") @ w[:, :20].T, atol=1e-4)


def test_a_span_may_start_anywhere():
    def kernel(x, out, start):
        for m in ll.grid(len(out)):
            out[m, :] = x[ll.span_at(m.start + 1, m), ll.span_at(start, out.shape[1])]

    x = random(21, 9)
    run(kernel, x, out := np.zeros((20, 4), "f4"), 3)
    assert (out == x[1:, 3:7]).all()


def shapes_and_letters(kernel):
    shapes = [getattr(each.type, "get_shape", tuple)() for each in kernel.args]
    shown = [tuple("?" if size == DYNAMIC_INDEX else size for size in each) for each in shapes]
    return shown, to_value(kernel.attributes[AXES])


def test_only_sizes_that_are_needed_as_constants_are_compiled_in():
    def kernel(x, y, out):
        for m in ll.grid(x.shape[0]):
            out[m] = ll.sum(x[m, :] + ll.zeros((m, y.shape[1] // 2)), 1) / math.sqrt(y.shape[0])

    shapes, _ = shapes_and_letters(traced(kernel, random(9, 4), random(3, 8), random(9)))
    assert shapes == [("?", 4), (3, 8), ("?",)]


@pytest.mark.parametrize(("rows_of_w", "letters"), [(8, "kn"), (5, "an")])
def test_axes_share_a_letter_if_one_loop_walks_them_and_they_are_equal(rows_of_w, letters):
    kernel = traced(matmul, random(8, 8), random(rows_of_w, 8), random(8, 8))
    assert shapes_and_letters(kernel) == ([("?", "?")] * 3, ("mk", letters, "mn"))


def test_with_no_shapes_only_asserted_sizes_are_equal():
    def kernel(x, y, out):
        assert x.ndim == 1 and x.shape == out.shape
        for m in ll.grid(len(out)):
            out[m] = x[m] + y[m]

    traced = ll.trace(kernel, [type_of(random(3))] * 3)
    assert shapes_and_letters(traced) == ([("?",)] * 3, ("m", "a", "m"))


def test_each_op_knows_its_line():
    def twice(tile):
        return tile * 2

    def kernel(x):
        for m in ll.grid(len(x)):
            x[m] = twice(
                x[m],
            )

    first = twice.__code__.co_firstlineno
    positions = {op.name: position_of(op) for op in traced(kernel, random(3)).walk()}
    assert {position.file for position in positions.values()} == {__file__}
    lines = {name: position.line - first for name, position in positions.items()}
    expected = {"arith.mulf": 1, "func.func": 3, "tile.grid": 4, "tile.store": 5, "tile.load": 6}
    assert lines.items() >= expected.items()
    assert positions["tile.load"].column == 17


def test_a_race_is_reported_at_the_users_line():
    def kernel(x):
        for m in ll.grid(len(x)):
            x[0] = ll.sum(x[m], 0)

    with pytest.raises(Error) as caught:
        run(kernel, random(40))
    assert caught.value.position[:2] == (__file__, kernel.__code__.co_firstlineno + 2)
