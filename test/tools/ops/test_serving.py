"""One weight at every M: few kernels, which can be built ahead."""

import numpy as np
import pytest

import lowtools
from lowdialect.targets.chips import target_named
from lowpasses.plan.by_rows import curves
from lowpasses.plan.options import Options
from lowtools.fitting.samples import source_for, subject_for
from lowtools.ops import matmul as products
from lowtools.ops.matmul_plans import _SHORTLIST, options_for, options_up_to
from lowtools.runtime.keywords import compile_pass
from sampling import slow

HOPPER = (("target", "sm_90a"),)


def test_eight_kernels_are_on_average_as_fast_as_a_fixed_tile_for_each_m():
    source, subject = source_for(6144, 4096), subject_for(6144, 4096)
    target = target_named("sm_90a")
    plans = options_up_to(source, HOPPER, 10**6)
    assert 3 < len(plans) <= 8
    rows = np.unique(np.geomspace(1, 8192, 40).astype(int))
    served = {x: curves(subject, target, compile_pass(dict(x)), rows, 1)[0] for x in plans}
    cycles = [served[options_for(source, HOPPER, m)].cycles(rows)[at] for at, m in enumerate(rows)]
    fixed = curves(subject, target, Options(balance=False), rows, 3)
    assert np.mean(cycles / np.min([each.cycles(rows) for each in fixed], axis=0)) < 1.01


@pytest.mark.parametrize(("n", "k"), [(5120, 5120), slow(28672, 8192), slow(2048, 6144)])
def test_the_quick_guess_keeps_the_plans_that_the_estimate_prefers(n, k):
    subject, target, rows = subject_for(n, k), target_named("sm_90a"), np.array([16])
    kept, best = (
        min(each.cycles(rows) for each in curves(subject, target, Options(), rows, keep))
        for keep in (_SHORTLIST, 10**6)
    )
    assert kept < 1.02 * best


def test_after_precompiling_no_m_compiles():
    weights = np.ones((48, 24), "f2").T
    options = {"bias": 1.0, "compute_units": 2}
    count = lowtools.precompile_matmul(np.ones((3, 24), "f2"), weights, max_rows=100, **options)
    assert 1 <= count <= 3
    before = products._simulated.cache_info().misses
    for m in (1, 17, 40, 100):
        assert (lowtools.matmul(np.ones((m, 24), "f2"), weights, **options) == 25).all()
    assert products._simulated.cache_info().misses == before


def test_precompiling_takes_tensors_on_the_cpu():
    torch = pytest.importorskip("torch")
    a, b = torch.ones(8, 40).half(), torch.ones(40, 24).half()
    extras = {"scale": (torch.full((), 2.0),), "bias": b[0], "compute_units": 2}
    assert lowtools.precompile_matmul(a, b, max_rows=8, **extras) == 1
    before = products._simulated.cache_info().misses
    assert (lowtools.matmul(a[:5], b, **extras) == 81).all()
    assert products._simulated.cache_info().misses == before


@pytest.mark.parametrize("kind", ["a scale for each row", "a residual", "padded rows", "in place"])
@pytest.mark.every_other
def test_precompiling_covers_arrays_whose_layout_seems_to_vary_with_m(kind):
    def arguments(m):
        a = np.ones((m, 64 if kind == "padded rows" else 32), "f2")[:, :32]
        out = np.ones((m, 16), "f2")
        extras = {
            "a scale for each row": {"scale": np.full((m, 1), 2, "f4")},
            "a residual": {"bias": np.full((m, 16), 32, "f2")},
            "padded rows": {"scale": 2.0},
            "in place": {"scale": 63 / 32, "bias": out},
        }
        return {"a": a, "b": np.ones((16, 32), "f2").T, "out": out, **extras[kind]}

    assert lowtools.precompile_matmul(**arguments(4), max_rows=np.int64(16), compute_units=2) <= 2
    before = products._simulated.cache_info().misses
    for m in (1, 2, 3, 8):
        assert (lowtools.matmul(**arguments(m), compute_units=2) == 64).all()
    assert products._simulated.cache_info().misses == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"max_rows": 0}, "max_rows=0 must be positive"),
        ({"executor": 4}, "executor .* an Executor or None"),
        ({"a": np.ones((0, 8), "f2")}, "pass arrays with some rows"),
        ({"tune": True}, "takes no tune; call matmul"),
        ({"target": "h900"}, "unknown target h900; choose from .*sm_90a"),
        ({"stages": 999}, "stages=999"),
    ],
)
def test_a_mistake_is_refused(arguments, message):
    square = np.ones((8, 8), "f2")
    with pytest.raises(lowtools.Error, match=message):
        lowtools.precompile_matmul(**{"a": square, "b": square, "max_rows": 16} | arguments)


@pytest.mark.filterwarnings("error")
def test_a_device_with_no_sms_is_refused_before_any_estimate():
    with pytest.raises(lowtools.Error, match="compute_units=-1 must be positive"):
        lowtools.matmul(*np.ones((2, 64, 64), "f2"), compute_units=-1)
