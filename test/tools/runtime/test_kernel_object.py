"""A `Kernel` away from a GPU: its grid, pickling, what it writes, and building in processes."""

import os
import pickle
import subprocess
import sys
from concurrent.futures import BrokenExecutor, Executor
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import lowtools
import products
from lowpasses.nvptx.emit.written_resources import written_resources
from lowtools.ops.matmul_source import Term, layer_source
from lowtools.runtime import cache
from lowtools.runtime.arrays import using_stream
from lowtools.runtime.planned import plan
from lowtools.runtime.workers import build_all

SAXPY = Path(__file__).parents[3] / "examples" / "saxpy.loom"


def source(m):
    shapes = [("a", "mk", (m, 64)), ("b", "kn", (64, 192)), ("out", "mn", (m, 192))]
    return layer_source([Term(name, "f16", x, shape, None) for name, x, shape in shapes], None)


@pytest.mark.parametrize(("m", "grid"), [(100, (3, 2, 1)), (None, None)])
def test_the_grid_is_known_if_the_sizes_are(m, grid):
    kernel = lowtools.compile(source(m), target="gfx942", tile=(64, 64, 32), schedule="none")
    assert kernel.grid == grid


@pytest.mark.parametrize("target", ["sm_90a", "gfx942"])
def test_a_pickled_kernel_has_the_same_code_and_runs(target):
    kernel = lowtools.compile(products.source((16, 16, 32)), target=target)
    copy = pickle.loads(pickle.dumps(kernel))
    assert (copy.name, copy.grid, copy.assembly) == (kernel.name, kernel.grid, kernel.assembly)
    products.check(copy, (16, 16, 32), copy)


def test_a_pickled_kernel_keeps_its_choice_and_its_locations():
    both = SAXPY.read_text() + SAXPY.read_text().replace("@saxpy", "@second")
    kernel = lowtools.compile(both, name="second")
    x, errors = np.zeros(8, "f4"), []
    for each in (kernel, pickle.loads(pickle.dumps(kernel))):
        with pytest.raises(lowtools.Error, match="breaks `where range") as caught:
            each(x, x, -1, 0, grid=[1])
        errors.append((each.name, str(caught.value)))
    assert errors[0] == errors[1]


@pytest.mark.parametrize(
    ("store", "written"),
    [
        ("st_global_b32 %y_at, %sum", {1}),
        ("st_global_b32 %x_at, %sum", {0}),
        ("red_add_u32 %y_at, %sum", {1}),
        ("%at = add_s64 %x_at, %y_at\n st_global_b32 %at, %sum", {0, 1}),
        ("", set()),
    ],
)
def test_what_a_hand_written_kernel_writes(store, written):
    kernel = lowtools.compile(SAXPY.read_text().replace("st_global_b32 %y_at, %sum", store))
    assert written_resources(*kernel.module.ops) == written


@pytest.mark.parametrize("options", [{"target": "sm_80", "grid": (1, 1)}, {"target": "sm_90a"}])
def test_pointers_are_followed_through_loops_and_tensor_maps(options):
    kernel = lowtools.compile(source(128), split_k=1, **options)
    resources = [each for each in kernel._abi.parameters if not each.is_scalar]
    written = {resources[index].argument for index in written_resources(kernel._first_kernel)}
    assert 2 in written and (options["target"] == "sm_90a" or written == {2})


def test_a_cupy_stream_is_entered_on_the_array_s_device(monkeypatch):
    """With a stand-in for CuPy, which has a current stream for each device."""
    devices, streams = [0], {}

    @contextmanager
    def device(ordinal):
        devices.append(ordinal)
        yield
        devices.pop()

    @contextmanager
    def external_stream(handle):
        streams[devices[-1]] = handle
        yield
        del streams[devices[-1]]

    cuda = SimpleNamespace(ExternalStream=external_stream)
    monkeypatch.setitem(sys.modules, "cupy", SimpleNamespace(ndarray=SimpleNamespace, cuda=cuda))
    with using_stream(SimpleNamespace(device=device(1)), 7):
        assert streams == {1: 7}
    assert (devices, streams) == ([0], {})


UNGUARDED = """
import multiprocessing, sys
from lowtools.runtime.workers import build_all

multiprocessing.set_start_method("forkserver")
print("started")
(images,) = build_all([sys.argv[1]], True)
print(images[0]["processor"])
"""


@pytest.mark.slow
def test_tuning_builds_under_forkserver_with_no_main_guard(tmp_path):
    (script := tmp_path / "script.py").write_text(UNGUARDED)
    command = [sys.executable, script, plan(source(16), (("target", "sm_80"),))]
    environment = os.environ | {cache.FOLDER_VARIABLE: str(tmp_path)}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("started\nsm_80\n", "")


def test_a_worker_s_error_arrives_whole():
    with pytest.raises(lowtools.Error, match=r"^<plan>:1:1: error"):
        list(build_all(["nonsense"], True))


def test_an_executor_that_breaks_gets_a_hint():
    class Broken(Executor):
        def submit(self, *_):
            raise BrokenExecutor

    with pytest.raises(lowtools.Error, match="if __name__ =="):
        list(build_all([""], Broken()))
