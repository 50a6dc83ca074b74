"""Launching and tuning, with stand-ins for the CUDA driver, for PyTorch and for the planner."""

import ctypes
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

import lowtools.language as ll
from fake_cuda import AgreeableDriver
from lowtools import Error
from lowtools.language import kernels
from lowtools.runtime import cache, planned, tuning

PLANNED = """
sched.kernel @k(%n: index, %x: memref<16x16xf32>, %out: memref<16x16xf32>) attributes
    {target = "sm_80", grid = [GRID, 1], axes = ["", "mn", "mn"], align = [1, 16, 16]} {
  sched.role @all {
    %tile = sched.zero : !sched.fragment<16x16xf32, acc>
    sched.write(%tile, %out[%n, %n])
  }
}
"""
SCRATCH = 1 << 20


def fill(n, x, out, *, value=0):
    for row, column in ll.grid(*out.shape):
        out[row, column] = n + value


class Driver(AgreeableDriver):
    def __init__(self):
        self.launches = []
        self.copies = []

    def cuMemAlloc(self, size):
        return 0, SCRATCH

    def cuMemcpyDtoD(self, *arguments):
        self.copies.append(arguments)
        return (0,)

    def cuLaunchKernelEx(self, config, function, parameters, extra):
        out, n = (ctypes.c_void_p * 2).from_address(parameters)
        out = ctypes.c_uint64.from_address(out).value
        n = ctypes.c_int32.from_address(n).value
        self.launches.append(SimpleNamespace(out=out, n=n, **vars(config)))
        return (0,)


class Tensor:
    """As much of a PyTorch tensor on a GPU as a launch looks at."""

    __torch_dispatch__ = None
    layout = "strided"
    dtype = "torch.float32"
    shape = (16, 16)
    is_cuda = True
    is_cpu = is_nested = requires_grad = False
    is_neg = is_conj = get_device = storage_offset = staticmethod(lambda: 0)
    stride = staticmethod(lambda: (16, 1))
    numel = staticmethod(lambda: 256)
    element_size = staticmethod(lambda: 4)
    untyped_storage = staticmethod(lambda: SimpleNamespace(nbytes=lambda: 1024))

    def __init__(self, address):
        self.data_ptr = lambda: address
        self.version = 0

    def increment_version(self):
        self.version += 1


@pytest.fixture
def torch(monkeypatch):
    fake = SimpleNamespace(Tensor=Tensor, strided="strided", is_grad_enabled=bool, stream=0)
    fake.version = SimpleNamespace(hip=None)
    fake.nn = SimpleNamespace(Parameter=None)
    fake.autograd = SimpleNamespace(graph=Tensor, forward_ad=SimpleNamespace(_current_level=-1))
    fake.compiler = SimpleNamespace(is_dynamo_compiling=bool)
    fake._C = SimpleNamespace(
        _len_torch_dispatch_stack=int, _cuda_getCurrentRawStream=lambda ordinal: fake.stream
    )
    monkeypatch.setitem(sys.modules, "torch", fake)
    return fake


@pytest.fixture
def cuda(torch, monkeypatch, tmp_path):
    """The plan of each rank has one block more than that of the rank before."""

    def plan(source, options):
        return PLANNED.replace("GRID", str(1 + dict(options).get("rank", 0)))

    monkeypatch.setenv(cache.FOLDER_VARIABLE, str(tmp_path))
    for module in (kernels, tuning):
        monkeypatch.setattr(module, "plan", plan)
    monkeypatch.setattr(planned, "warn_of_slowdowns", lambda *arguments: None)
    yield from Driver().installed(monkeypatch)
    planned.loaded_kernels.cache_clear()


def test_a_launch_is_prepared_once_for_its_arrays_stream_and_constants(cuda, torch):
    kernel = ll.kernel(fill)
    x = Tensor(4096)
    out = Tensor(8192)
    for n in (3, -4):
        kernel(n, x, out)
    kernel(5, x, out=out)
    kernel(6, x, out=out)
    assert [each.n for each in cuda.launches] == [3, -4, 5, 6]
    prepared = cuda.configs
    assert prepared <= 2
    kernel(0, out, x)
    kernel(0, x, out, value=1)
    torch.stream = 7
    kernel(0, x, out)
    assert cuda.configs == prepared + 3
    assert [(each.out, each.hStream) for each in cuda.launches[4:]] == [
        (4096, 0),
        (8192, 0),
        (8192, 7),
    ]


def test_each_launch_checks_and_marks_what_it_writes(cuda):
    kernel = ll.kernel(fill)
    x = Tensor(4096)
    out = Tensor(8192)
    kernel(0, x, out)
    kernel(0, x, out)
    assert (x.version, out.version) == (0, 2)
    with pytest.raises(Error, match="n is 2147483648"):
        kernel(2**31, x, out)
    with pytest.raises(Error, match="out overlaps x"):
        kernel(0, x, Tensor(4096 + 512))
    assert len(cuda.launches) == 2


def test_tuning_writes_only_copies_and_remembers_its_winner(cuda, monkeypatch):
    def time_launches(run, ordinal):
        run(0)
        return abs(cuda.launches[-1].gridDimX - 2)

    monkeypatch.setattr(tuning, "time_launches", time_launches)
    monkeypatch.setattr(tuning, "CANDIDATES", 3)
    with ThreadPoolExecutor(1) as pool:
        for _ in range(2):  # The second kernel finds the first one's result on disk.
            ll.kernel(fill).options(tune=pool)(9, Tensor(4096), Tensor(8192 + 16))
    assert cuda.copies == [(SCRATCH + 16, 8192 + 16, 1024)]
    *trials, first, second = cuda.launches
    assert {(each.out, each.n) for each in trials} == {(SCRATCH + 16, 9)}
    assert {(each.out, each.gridDimX) for each in (first, second)} == {(8192 + 16, 2)}


def test_a_kernel_that_stores_nothing_is_refused():
    @ll.kernel
    def copy(x, out):
        for m in ll.grid(x.shape[0]):
            out = x[m]  # noqa: F841

    with pytest.raises(Error, match=r"test_launch.py:\d+.*stores nothing"):
        copy(np.ones(4, "f4"), np.zeros(4, "f4"))
