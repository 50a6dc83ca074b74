"""No compiled kernel counts on its blocks being resident together."""

from functools import cache
from pathlib import Path

import numpy as np
import pytest

import lowtools
from kernels.watching import running, small
from lowdialect.abi import TIMED_OUT
from products import check, operands
from sampling import sampled

STORED = Path(__file__).parents[1] / "released" / "Inputs"
SHAPE = (72, 32, 288)
AMPERE = {"target": "sm_80", "tile": (64, 32, 32), "warps": (2, 1)}
PLANS = {
    "split-K": {"split_k": 3, "grid": (6, 1)},
    "split-K in two steps": {"split_k": 3, "grid": (3, 1)},
    "split-K in clusters": {"split_k": 3, "grid": (3, 2), "cluster": (2, 1, 1)},
    "split-K in one role": {"split_k": 3, "grid": (6, 1), **AMPERE},
    "stream-K": {"schedule": "stream_k", "grid": (4, 1)},
    "stream-K in clusters": {"schedule": "stream_k", "grid": (2, 2), "cluster": (2, 1, 1)},
    "stream-K in two teams": {
        "schedule": "stream_k",
        "grid": (2, 1),
        "tile": (128, 32, 16),
        "warps": (8, 1),
    },
}


@cache
def kernel_for(name):
    """It adds to its output, so a tile that is finished twice is wrong."""
    return small(SHAPE, problem={"fill": None, "out": "f32"}, **PLANS[name])


def result_of(name, **settings):
    """The output's bits, and whether any wait timed out."""
    a, b, c, _ = operands(SHAPE, fill=None, out="f32")
    random = np.random.default_rng(0)
    a[...], b[...] = random.standard_normal(a.shape), random.standard_normal(b.shape)
    expected = c + a.astype("f8") @ b.astype("f8").T
    timeouts = []

    def watch(wave, op, values):
        if op.key == "nvptx.shfl.idx.b32":  # Every counter that a warp reads passes through one.
            timeouts.append(values[0][0] >= TIMED_OUT)

    running(kernel_for(name), on_instruction=watch, **settings)(a, b, c)
    np.testing.assert_allclose(c, expected, atol=1e-4)
    return c.tobytes(), any(timeouts)


@pytest.mark.parametrize("name", sampled(PLANS, quick=("split-K in clusters", "stream-K")))
def test_a_wait_that_times_out_changes_no_bit(name):
    together, timed_out = result_of(name)
    assert not timed_out
    one_cluster = np.prod(PLANS[name].get("cluster", 1))
    runs = [result_of(name, resident_blocks=int(one_cluster))]
    runs += [result_of(name, seed=seed) for seed in range(3)]
    assert {bits for bits, _ in runs} == {together}
    assert any(timed_out for _, timed_out in runs)


def test_a_stream_k_grid_may_exceed_the_device():
    shape = (64, 32, 256)
    kernel = small(shape, schedule="stream_k", grid=(140, 1))
    check(kernel, shape, running(kernel, resident_blocks=4))


@pytest.mark.parametrize("level", ["sched", "low"])
def test_a_stored_kernel_that_waits_without_limit_is_refused(level):
    kernel = lowtools.compile(STORED / f"sm_90a-stream-k.{level}.mlir")
    with pytest.raises(lowtools.Error, match=r"2 blocks .* must run together, but .* is 1"):
        check(kernel, (64, 48, 320), running(kernel, resident_blocks=1))


def test_a_schedule_that_waits_and_gives_no_count_needs_its_whole_grid():
    stored = (STORED / "sm_90a-stream-k.sched.mlir").read_text()
    assert ", resident = 2" in stored
    kernel = lowtools.compile(stored.replace(", resident = 2", ""))
    with pytest.raises(lowtools.Error, match=r"2 blocks .* must run together, but .* is 1"):
        check(kernel, (64, 48, 320), running(kernel, resident_blocks=1))


def test_a_schedule_cannot_wait_without_limit_in_a_grid_of_unknown_size():
    stored = (STORED / "sm_90a-stream-k.sched.mlir").read_text()
    with pytest.raises(lowtools.Error, match=r"waits without a limit.* use sched.poll_signals"):
        lowtools.compile(stored.replace("resident = 2", 'grid_axes = ["n", "m"]'))
