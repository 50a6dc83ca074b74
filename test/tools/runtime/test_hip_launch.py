"""Launching by HIP: on a stand-in library that simulates, and under `-m gpu` on an AMD GPU."""

import gc
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from ctypes.util import find_library
from types import SimpleNamespace

import numpy as np
import pytest

import attentions
import lowtools
import lowtools.language as ll
import products
from lowdialect.abi import BoundLaunch
from lowdialect.targets.chips import target_named
from lowpasses.amdgpu.emit import assembly
from lowtools import Error
from lowtools.cli.run import run as low_run
from lowtools.ops import matmul, replay
from lowtools.runtime import arrays, cache, gpus, planned, tuning
from lowtools.runtime.arrays import DeviceArray
from lowtools.runtime.device import FIRST_HIP
from lowtools.runtime.hip import driver
from lowtools.runtime.hip.library import LIBRARY_VARIABLE
from lowtools.runtime.image import Image
from targets.amdgpu.snippets import needs_llvm
from tools.runtime import hip_stand_in

pytestmark = needs_llvm

SMALL = {"tile": (32, 32, 32), "warps": (1, 1), "stages": 1}

# The kernarg segment holds the number first, and the pointer after it.
STORE = """
low.kernel.def target<SET>
    abi_layout({resource_offsets = [8], direct_arg_offsets = [0], direct_arg_sizes = [4]})
    workgroup_size(1, 1, 1) @store(%value: reg<amdgpu.sgpr>) asm {
  %out = resource<hal_binding> {index = 0, source_type = hal.buffer} : reg<amdgpu.sgpr x2>
  %zero = v_mov_b32 0
  %word = v_mov_b32_copy %value
  %m0 = s_mov_b32_m0_imm 0
  STORE
  return
}
"""


def forget_gpus():
    matmul._launches.clear()
    arrays._plain_tensor_types.clear()
    for cached in (driver.runtime, gpus.device, planned.loaded_kernels, tuning.tuned_plan):
        cached.cache_clear()
    replay._recordings.clear()
    gc.collect(0)


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    path = hip_stand_in.build(tmp_path_factory.mktemp("hip"))
    return path, hip_stand_in.StandIn(path)


@pytest.fixture
def stand_in(library, monkeypatch, tmp_path):
    path, stand_in = library
    assemble = assembly.code_object

    def code_object(kernel):
        stand_in.sources[code := assemble(kernel)] = kernel
        return code

    monkeypatch.setattr(assembly, "code_object", code_object)
    monkeypatch.setenv(LIBRARY_VARIABLE, str(path))
    monkeypatch.setenv(cache.FOLDER_VARIABLE, str(tmp_path))
    stand_in.reset("gfx942:sramecc+:xnack-")
    forget_gpus()
    yield stand_in
    forget_gpus()
    for failure in stand_in.failures:
        raise failure


@pytest.fixture(params=["stand-in", pytest.param("real", marks=[pytest.mark.gpu, pytest.mark.amd])])
def gpu(request, monkeypatch, tmp_path):
    if request.param == "stand-in":
        request.getfixturevalue("stand_in")
    monkeypatch.setenv(cache.FOLDER_VARIABLE, str(tmp_path))
    return gpus.device(FIRST_HIP)


def uploaded(*host, ordinal=FIRST_HIP):
    return [DeviceArray(each, ordinal) for each in host]


def product(shape, ordinal=FIRST_HIP, **problem):
    """A, B and the output on the GPU, and what the output should become."""
    *host, expected = products.operands(shape, axes=("mk", "kn", "mn"), **problem)
    return *uploaded(*host, ordinal=ordinal), expected


def new_stream(gpu):
    with gpu.current():
        return gpu.checked(gpu.calls.create_stream(), "making a stream")


def storing_kernel(gpu):
    chip = target_named(gpu.target)
    operands = "saddr %zero, %word, %out"
    store = f"global_store_dword_{operands}, %m0" if chip.cdna else f"global_store_b32_{operands}"
    return lowtools.compile(STORE.replace("SET", chip.descriptor_set).replace("STORE", store))


@ll.kernel
def scale_rows(x, out, factor, shift):
    for m, n in ll.grid(*x.shape):
        out[m, n] = x[m, n] * factor + shift


def test_matmul_is_exact_at_each_call(gpu):
    for m in (40, 33):
        a, b, out, expected = product((m, 24, 128), seed=m)
        for _ in range(2):  # The second launch is cached, and must clear its counters again.
            lowtools.matmul(a, b, out, split_k=2, **SMALL)
        np.testing.assert_array_equal(out.copy_back(), expected)


def test_attention_is_close(gpu):
    q, k, v, out = attentions.operands(20, 24)
    *inputs, result = uploaded(q, k, v, out)
    lowtools.attention(*inputs, causal=True, out=result, tile=(16, 32, 64), warps=(1, 1))
    attentions.assert_close(result.copy_back(), q, k, v, causal=True)


def test_a_tile_kernel_takes_new_numbers_at_each_launch(gpu):
    x = np.arange(48, dtype="f4").reshape(6, 8)
    source, out = uploaded(x, np.zeros_like(x))
    for factor, shift in [(0.5, 3), (-2.0, -7)]:
        scale_rows.options(tile=(8, 8))(source, out, factor, shift)
        np.testing.assert_array_equal(out.copy_back(), x * factor + shift)


def test_a_repeated_call_skips_to_its_launches(gpu, monkeypatch):
    x = np.arange(48, dtype="f4").reshape(6, 8)
    source, out, spare, other = uploaded(x, *np.zeros((3, *x.shape), "f4"))
    handed_out = [spare]
    monkeypatch.setattr(replay, "empty_like", lambda *arguments: handed_out[0])
    kernel = scale_rows.options(tile=(8, 8))
    runs = []

    @replay.replayed
    def twice(source, factor, *, out, copies=False):
        runs.append(factor)
        middle = other if copies else replay.allocate(source, x.shape)
        replay.launch(kernel, (source, middle, factor, 0), {})
        replay.launch(kernel, (middle, out, factor, 1), {})
        return out, middle

    for factor in (2.0, 3.0, 2.0, 3.0):
        assert twice(source, factor, out=out) == (out, spare)
        np.testing.assert_array_equal(out.copy_back(), x * factor**2 + 1)
    assert runs == [2, 3]

    handed_out[0] = other
    assert twice(source, 2.0, out=out) == (out, other)
    np.testing.assert_array_equal(other.copy_back(), x * 2)
    assert runs == [2, 3]
    with pytest.raises(Error, match="overlaps"):
        twice(other, 2.0, out=out)
    for _ in range(2):  # An array from elsewhere may be gone by the next call.
        twice(source, 4.0, out=out, copies=True)
    assert runs == [2, 3, 2, 4, 4]


def test_parameters_go_in_the_order_of_their_offsets(gpu):
    (out,) = uploaded(np.zeros(1, "i4"))
    storing_kernel(gpu)(out, -5, grid=[1])
    assert out.copy_back() == -5


def test_a_kernel_and_its_workspace_are_on_the_stream_that_is_given(gpu):
    source = products.source((32, 32, 128), axes=("mk", "kn", "mn"))
    kernel = lowtools.compile(source, target=gpu.target, split_k=2, **SMALL)
    cases = [(new_stream(gpu), *product((32, 32, 128), seed=seed)) for seed in range(2)]
    for stream, *operands, _ in cases:
        kernel(*operands, stream=stream)
    for stream, _, _, out, expected in cases:
        found = np.empty(expected.shape, expected.dtype)
        gpu.checked(gpu.calls.synchronize_stream(stream), "waiting for one stream")
        outcome = gpu.calls.download(found.ctypes.data, out.placement.address, found.nbytes)
        gpu.checked(outcome, "copying")
        np.testing.assert_array_equal(found, expected)


def test_low_run_checks_and_times(gpu, tmp_path, capsys):
    (path := tmp_path / "in.mlir").write_text(products.source((32, 32, 64)))
    assert low_run([str(path), "--device", "hip", "--bench"]) == 0
    printed = capsys.readouterr().out
    assert f"for {gpu.target}" in printed and f"ran on {gpu.name}" in printed
    assert ": ok" in printed and "FLOP/s" in printed


def test_tuning_checks_times_and_remembers(gpu, tmp_path, monkeypatch):
    monkeypatch.setattr(tuning, "CANDIDATES", 2)
    source = products.source((32, 32, 64))
    with ThreadPoolExecutor(1) as pool:
        kernel = lowtools.compile(source, target=gpu.target, tune=pool)
    products.check(kernel, (32, 32, 64))
    (entry,) = tmp_path.glob("tuning/*.json")
    seconds = json.loads(entry.read_text())["value"]["seconds"]
    assert len(seconds) == 2 and min(seconds) > 0


def test_tuning_a_tile_kernel_writes_only_copies(gpu, monkeypatch):
    @ll.kernel
    def increment(x):
        for m, n in ll.grid(*x.shape):
            x[m, n] = x[m, n] + 1

    monkeypatch.setattr(tuning, "CANDIDATES", 1)
    (x,) = uploaded(np.zeros((8, 8), "f4"))
    with ThreadPoolExecutor(1) as pool:
        increment.options(tune=pool)(x)
    assert (x.copy_back() == 1).all()


def test_mistakes_are_refused_before_a_launch(gpu):
    a, b, out, _ = product((32, 32, 32))
    other = "gfx950" if gpu.target == "gfx942" else "gfx942"
    for target in (other, "sm_80"):
        with pytest.raises(Error, match=f"cannot run a kernel for {target}; use target="):
            lowtools.matmul(a, b, out, target, **SMALL)
    with pytest.raises(Error, match="on the host and AMD GPU 0; move them"):
        lowtools.matmul(a, np.zeros((32, 32), a.placement.dtype), out)
    with pytest.raises(Error, match="65536 blocks along y, but HIP stops at 65535"):
        storing_kernel(gpu)(out, 0, grid=[1, 65536])


class Tensor:
    """As much of a tensor of PyTorch's ROCm build as a launch looks at. It says it is `cuda`."""

    __torch_dispatch__ = None
    layout = "strided"
    is_cuda = True
    is_cpu = is_nested = requires_grad = False
    is_neg = is_conj = storage_offset = staticmethod(lambda: 0)

    def __init__(self, host, index=0):
        self._array = DeviceArray(host, FIRST_HIP + index)
        _, address, dtype, self.shape, strides = self._array.placement
        self.dtype = f"torch.{dtype}"
        self.get_device = lambda: index
        self.data_ptr = lambda: address
        self.stride = lambda: strides
        self.numel = lambda: host.size
        self.element_size = lambda: host.itemsize
        self.untyped_storage = lambda: SimpleNamespace(nbytes=lambda: host.nbytes)
        self._version = 0

    def new_empty(self, shape, dtype=None):
        return Tensor(np.full(shape, 77, dtype or self._array.placement.dtype), self.get_device())

    def increment_version(self):
        self._version += 1

    def cpu(self):
        return self._array.copy_back()


@pytest.fixture
def torch(gpu, request, monkeypatch):
    """`torch.on_gpu(array)` makes a tensor, and `torch.use_new_stream()` changes the stream."""
    if "real" in request.node.callspec.id:
        real = pytest.importorskip("torch")
        yield SimpleNamespace(
            on_gpu=lambda host: real.from_numpy(host).cuda(),
            use_new_stream=lambda: real.cuda.set_stream(real.cuda.Stream()),
        )
        real.cuda.set_stream(real.cuda.default_stream())
        return
    streams = {0: 0}
    fake = SimpleNamespace(Tensor=Tensor, on_gpu=Tensor, strided="strided", uint8=np.uint8)
    fake.version = SimpleNamespace(hip="6.3")
    fake.nn = SimpleNamespace(Parameter=None)
    fake.autograd = SimpleNamespace(graph=Tensor, forward_ad=SimpleNamespace(_current_level=-1))
    fake.is_grad_enabled = bool
    fake.compiler = SimpleNamespace(is_dynamo_compiling=bool)
    fake._C = SimpleNamespace(
        _len_torch_dispatch_stack=int, _cuda_getCurrentRawStream=streams.__getitem__
    )
    fake.use_new_stream = lambda: streams.update({0: new_stream(gpu)})
    monkeypatch.setitem(sys.modules, "torch", fake)
    yield fake
    stand_in = request.getfixturevalue("stand_in")
    assert [each.stream for each in stand_in.launches] == [0, 0, streams[0]]
    assert not stand_in.borrowed, "the workspace comes from PyTorch's allocator"


def test_rocm_tensors_run_on_their_stream(gpu, torch):
    problem = {"axes": ("mk", "kn", "mn"), "dtype": "f16", "out": "f16"}
    *host, expected = products.operands((32, 32, 128), **problem)
    a, b, out = map(torch.on_gpu, host)
    for _ in range(2):
        lowtools.matmul(a, b, out, split_k=2, **SMALL)
    np.testing.assert_array_equal(out.cpu(), expected)
    assert (a._version, out._version) == (0, 2)
    torch.use_new_stream()
    np.testing.assert_array_equal(lowtools.matmul(a, b, split_k=2, **SMALL).cpu(), expected)


def test_a_launch_goes_to_the_gpu_of_its_arrays_and_leaves_the_current_one(stand_in):
    a, b, out, expected = product((32, 32, 32), ordinal=FIRST_HIP + 1)
    for _ in range(2):
        lowtools.matmul(a, b, out, **SMALL)
    np.testing.assert_array_equal(out.copy_back(), expected)
    assert [each.device for each in stand_in.launches] == [1, 1]
    assert driver.runtime().get_device() == (0, 0) and stand_in.loads == 1


def test_a_kernel_from_the_disk_cache_needs_no_assembler(stand_in, monkeypatch):
    lowtools.matmul(*product((32, 32, 32))[:3], **SMALL)
    forget_gpus()
    monkeypatch.delattr(assembly, "code_object")
    a, b, out, expected = product((32, 32, 32), seed=1)
    np.testing.assert_array_equal(lowtools.matmul(a, b, out, **SMALL).copy_back(), expected)
    assert stand_in.loads == 2


@pytest.mark.parametrize(
    ("architecture", "target", "version"),
    [("gfx950:sramecc+", "gfx950", 5), ("gfx1100", "gfx1100", 5), ("gfx1103", "gfx11-generic", 6)],
)
def test_a_gpu_gets_its_own_target_or_a_generic_one(stand_in, architecture, target, version):
    stand_in.reset(architecture)
    gpu = gpus.device(FIRST_HIP)
    assert gpu.target == target
    assert gpu.options == {"compute_units": 4, "shared_bytes": target_named(target).shared_bytes}
    source = products.source((16, 16, 32), axes=("mk", "kn", "mn"))
    kernel = lowtools.compile(source, target=target)
    a, b, out, expected = product((16, 16, 32))
    kernel(a, b, out)
    np.testing.assert_array_equal(out.copy_back(), expected)
    assert kernel.binary[8] == version - 2  # ELF's ABI version.


def test_a_gpu_with_no_target_is_refused(stand_in):
    stand_in.reset("gfx90a:sramecc+")
    with pytest.raises(Error, match="a stand-in is a gfx90a, but the AMD targets are gfx942"):
        lowtools.matmul(*product((32, 32, 32))[:3])


def test_a_failed_launch_says_so_and_leaves_no_error_for_pytorch(stand_in):
    (kernel,) = storing_kernel(gpus.device(FIRST_HIP))._ops
    loaded = gpus.load_kernel(Image.of(kernel), FIRST_HIP)
    no_stream = 12345
    with pytest.raises(Error, match=r"launching the kernel failed: invalid argument \(hipError"):
        loaded.prepare(BoundLaunch((1, 1, 1), (0, 0)), no_stream)(None)
    assert isinstance(stand_in.failures.pop(), KeyError)
    assert stand_in._library.hipGetLastError() == 0


@pytest.mark.parametrize(
    ("name", "message"),
    [("no-such-library.so", "does not load"), (find_library("m"), "has no hipGetDeviceCount")],
)
def test_a_wrong_library_is_named(monkeypatch, name, message):
    monkeypatch.setenv(LIBRARY_VARIABLE, name)
    with pytest.raises(Error, match=message):
        driver.runtime.__wrapped__()


def test_the_real_runtime_with_no_gpu_gives_a_clear_error(tmp_path):
    if not find_library("amdhip64") or os.path.exists("/dev/kfd"):
        pytest.skip("needs the HIP runtime (Debian: libamdhip64-5), and no AMD GPU")
    (path := tmp_path / "in.mlir").write_text(products.source((32, 32, 32)))
    command = [sys.executable, "-m", "lowtools.run", path, "--device", "hip"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stderr.endswith("here (hipErrorNoDevice); run in the simulator\n")
