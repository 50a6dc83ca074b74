"""What `@ll.kernel` makes of a call's arguments: a trace, and the options for the planner."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

import lowtools.language as ll
import tracing
from lowtools import Error, text
from lowtools.language import kernels, traces
from tracing import bf16

matmul = ll.kernel(tracing.matmul)
attention = ll.kernel(tracing.attention)
grouped = ll.kernel(tracing.grouped)


def aligned(*shape, dtype="f2"):
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    memory = np.zeros(size + 16, "u1")
    return memory[-memory.ctypes.data % 16 :][:size].view(dtype).reshape(shape)


def options_of(kernel, *arguments, **constants):
    return dict(kernels._KernelCall(kernel, arguments, constants).options)


@ll.kernel
def scaled(x, out, factor=2, *, f=None, shift=0):
    for m in ll.grid(len(out)):
        out[m] = (f or abs)(x[m]) * factor + shift


@pytest.fixture
def traced(monkeypatch):
    """The names of the functions that are traced."""
    names = []
    trace = traces.trace
    monkeypatch.setattr(
        traces, "trace", lambda f, *rest: names.append(f.__name__) or trace(f, *rest)
    )
    return names


def test_the_ir_reads_back_and_has_the_layouts_of_the_arrays():
    ir = matmul.ir(aligned(5, 8), aligned(7, 8).T, aligned(5, 14, dtype="f4")[:, ::2])
    text.verify(text.parse(ir, "<ir>"))
    assert "%x: memref<?x?xf16, strided<[?, 1]>>, %w: memref<?x?xf16, strided<[1, ?]>>" in ir
    assert "%out: memref<?x?xf32, strided<[?, ?]>>" in ir


def test_an_axis_of_one_element_or_of_no_stride():
    ir = matmul.ir(aligned(1, 8), np.broadcast_to(aligned(7), (8, 7)), aligned(1, 7))
    assert "%x: memref<?x?xf16, strided<[?, 1]>>, %w: memref<?x?xf16, strided<[0, 1]>>" in ir


def test_numbers_defaults_and_keywords():
    x = aligned(4)
    assert "%factor: index" in scaled.ir(x, out=x)
    assert "%factor: f32" in scaled.ir(x, x, np.float16(2))


def test_a_trace_serves_all_sizes_but_those_that_it_needs(traced):
    kernel = ll.kernel(tracing.attention)
    for length, head_dim, count in [(20, 8, 1), (33, 8, 1), (33, 16, 2), (21, 8, 2)]:
        q = aligned(2, length, head_dim)
        assert f"%q: memref<?x?x{head_dim}xf16" in kernel.ir(q, q, q, q, 1.0, causal=True)
        assert len(traced) == count


def test_sizes_that_were_equal_need_not_stay_so():
    assert '["m", "m", ""]' in scaled.ir(aligned(4), aligned(4))
    assert '["a", "m", ""]' in scaled.ir(aligned(3), aligned(4))


def test_constants_that_are_equal_but_unlike_get_their_own_traces():
    x = aligned(4, dtype="i4")
    irs = [scaled.ir(x, x, shift=shift) for shift in (0, 0.0, -0.0)]
    assert len(set(irs)) == 3
    assert "math.exp" in scaled.ir(x, x, f=ll.exp)


LIMIT = 5


def clipped(tile):
    return ll.minimum(tile, LIMIT)


def test_a_kernel_is_traced_again_once_what_it_captured_is_assigned(traced, monkeypatch):
    @ll.kernel
    def kernel(x):
        for m in ll.grid(len(x)):
            x[m] = clipped(x[m]) + shift

    x = aligned(4, dtype="i4")
    shift = 70
    assert kernel.ir(x) == kernel.ir(x) and len(traced) == 1
    shift = 71
    assert "constant 71 " in kernel.ir(x)
    monkeypatch.setitem(globals(), "LIMIT", 6)
    assert "constant 6 " in kernel.ir(x)


def test_align_divides_the_address_the_pitch_and_a_row():
    arrays = aligned(9, 16)[:, 4:12], aligned(8, 20)[:, :16], aligned(9, 16)[:, :3]
    assert options_of(matmul, *arrays)["align"] == (8, 8, 2)
    q = aligned(2, 5, 8)[:, :, :3]  # Its rows have a static length, which the compiler sees.
    assert options_of(attention, q, q, q, q, 1.0, causal=False)["align"] == (16, 16, 16, 16, 1)


def test_expect_has_each_free_span_and_then_the_other_work_items():
    arrays = aligned(300, 20), aligned(20, 7), aligned(300, 7)
    assert options_of(matmul, *arrays)["expect"] == (320, 16, 32, 1)
    q = aligned(3, 1024, 8, dtype=bf16)
    assert options_of(attention, q, q, q, q, 1.0, causal=False)["expect"] == (1024, 1024, 3)
    assert options_of(attention, q, q, q, q, 1.0, causal=True)["expect"] == (1024, 512, 3)
    arrays = aligned(512, 32), aligned(8, 32, 48), aligned(9, dtype="i4"), aligned(512, 48)
    assert options_of(grouped, *arrays)["expect"] == (48, 64, 32, 8)


def test_options_add_to_those_that_a_kernel_has():
    x = aligned(4)
    kernel = scaled.options(target="sm_80", stages=2)
    assert kernel is scaled.options(target="sm_80", stages=2)
    assert options_of(kernel.options(stages=3), x, x, 1).items() >= {
        ("target", "sm_80"),
        ("stages", 3),
    }
    assert options_of(kernel.options(target=None), x, x, 1)["target"] == "sm_90a"
    assert "stages" not in options_of(scaled, x, x, 1)


X = aligned(4)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: scaled(X), "missing a required argument: 'out'"),
        (lambda: scaled(X, X, 1, 2), "too many positional arguments"),
        (lambda: scaled(X, X, 1, shfit=2), "unexpected keyword argument 'shfit'"),
        (lambda: scaled(X, X, "2"), "factor must be an array, an int or a float, not str"),
        (lambda: scaled([1], X, 1), "x must be an array, an int or a float, not list"),
        (lambda: scaled(X, X, 1, shift=[1]), "shift is a constant, so it must be hashable"),
        (lambda: scaled(np.zeros(4), X), "x holds f64"),
        (lambda: scaled(X[::-1], X), "x has negative strides"),
        (lambda: scaled(X, as_strided(X, (4,), (0,))), r"out is written, but its strides \[0\]"),
        (lambda: matmul(*[as_strided(X, (2, 2), (2, 2))] * 3), "out is written, but its strides"),
        (lambda: scaled.options(stagse=2), "no option stagse; did you mean stages"),
        (lambda: scaled.options(tune=True)(X, X.copy()), "tuning times kernels on a GPU"),
        (lambda: ll.kernel(lambda x: None), "defined by def, not a lambda"),
    ],
)
def test_a_bad_call_is_refused(call, message):
    with pytest.raises(Error, match=message):
        call()
