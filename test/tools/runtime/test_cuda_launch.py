"""Loading and launching, with a stand-in for the CUDA driver that records what it is given."""

import ctypes

import numpy as np
import pytest

import lowtools
from fake_cuda import AgreeableDriver
from lowdialect.errors import Error, SourceWarning
from lowpasses.nvptx.emit import cubin
from lowtools.runtime import cache, planned
from lowtools.runtime.arrays import DeviceArray, Placement
from sim.small_kernels import SPILLING, needs_ptxas

SOURCE = """
sched.kernel @k(%n: index, %out: memref<16x16xf32>, %scale: f32)
    attributes {target = "sm_80", grid = [1, 1], axes = ["", "mn", ""], align = [1, 16, 1]} {
  sched.role @all {
    %tile = sched.zero : !sched.fragment<16x16xf32, acc>
    sched.write(%tile, %out[%n, %n])
  }
}
"""


class FakeDriver(AgreeableDriver):
    def __init__(self):
        self.launched = []

    def cuLaunchKernelEx(self, config, function, parameters, extra):
        _, n, scale = (ctypes.c_void_p * 3).from_address(parameters)
        numbers = ctypes.c_int32.from_address(n), ctypes.c_float.from_address(scale)
        self.launched.append(tuple(number.value for number in numbers))
        return (0,)


class FakeArray(DeviceArray):
    def __init__(self):
        self.placement = Placement(0, 4096, np.dtype("f4"), (16, 16), (16, 1))


@pytest.fixture
def cuda(monkeypatch, tmp_path):
    monkeypatch.setenv(cache.FOLDER_VARIABLE, str(tmp_path))
    yield from FakeDriver().installed(monkeypatch)


def test_new_numbers_are_patched_into_one_prepared_launch(cuda):
    kernel = lowtools.compile(SOURCE)
    calls = [(3, 0.5), (np.int64(-4), np.float32(2)), (2**31 - 1, 7)]
    for n, scale in calls:
        kernel(n, FakeArray(), scale)
    assert cuda.launched == calls
    assert cuda.configs == 1


def test_a_cached_launch_still_checks_its_numbers(cuda):
    kernel = lowtools.compile(SOURCE)
    kernel(0, FakeArray(), 1.0)
    with pytest.raises(Error, match="n must be an integer, not float"):
        kernel(0.0, FakeArray(), 1.0)
    with pytest.raises(Error, match="takes 3 arguments"):
        kernel(0, FakeArray())
    assert len(cuda.launched) == 1


@needs_ptxas
def test_loading_warns_of_spills_even_from_the_disk_cache(cuda, monkeypatch):
    kernel = lowtools.compile(SPILLING)
    with pytest.warns(SourceWarning, match=r"<source>:2:1: warning: ptxas spills \d+ bytes"):
        kernel(0, FakeArray(), 1.0)
    monkeypatch.delattr(cubin, "assemble")
    with pytest.warns(SourceWarning, match=r"ptxas spills \d+ bytes"):
        planned.loaded_kernels.__wrapped__(SPILLING, 0)
