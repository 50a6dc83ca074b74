"""Kernels on real hardware, against the same exact products that the simulator's tests use."""

import json
from pathlib import Path

import numpy as np
import pytest

import lowtools
import sweep
from lowtools.cli.run import run as low_run
from lowtools.runtime import tuning
from lowtools.runtime.arrays import DeviceArray
from products import check, compiled

pytestmark = pytest.mark.gpu

HOPPER, AMPERE = "target=sm_90a ", "target=sm_80 "
BY_COLUMN = ("km", "kn", "mn")


def on_gpu(kernel, launches=1):
    def run(*arrays):
        copies = [DeviceArray(array) for array in arrays]
        for _ in range(launches):
            kernel(*copies)
        copies[-1].copy_back()

    return run


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.mark.parametrize(
    ("shape", "options", "problem"),
    [
        ((512, 512, 512), HOPPER + "tile=128,256,64 cluster=2,1,1", {}),
        ((200, 264, 72), HOPPER + "tile=128,192,64 cluster=2,1,1", {"axes": BY_COLUMN}),
        ((65, 72, 40), HOPPER + "tile=64,64,32", {"out": "f32", "fill": None}),
        ((130, 200, 88), HOPPER + "tile=64,48,16", {"dtype": "f16", "out": "f16"}),
        ((136, 200, 88), HOPPER + "tile=64,96,32", {"axes": BY_COLUMN}),
        ((136, 200, 88), HOPPER + "tile=64,80,128", {"axes": BY_COLUMN}),
        ((320, 64, 64), HOPPER + "tile=64,64,32 cluster=2,2,1", {"axes": ("mk", "kn", "nm")}),
        ((300, 520, 200), HOPPER + "tile=256,128,64 cluster=1,2,1", {"fill": 2.0}),
        ((300, 520, 200), HOPPER + "tile=64,256,64 warps=4,2", {"axes": ("mk", "kn", "mn")}),
        ((70, 67, 61), HOPPER + "tile=64,64,64", {"pad": 0}),
        ((70, 69, 61), HOPPER + "tile=64,64,64", {"pad": 3}),
        ((128, 128, 0), HOPPER + "tile=64,64,16", {}),
        ((640, 384, 192), HOPPER + "tile=128,128,64 alternate=true grid=2,1", {}),
        ((130, 70, 100), AMPERE + "tile=64,64,32 stages=3", {"axes": BY_COLUMN}),
        ((128, 128, 192), AMPERE + "tile=64,64,32 structure=single_buffer", {}),
        ((256, 256, 192), AMPERE + "tile=128,128,32 structure=four_wave", {}),
        ((256, 256, 192), AMPERE + "tile=128,128,32 structure=ping_pong grid=1,1", {}),
        ((128, 128, 512), AMPERE + "tile=64,64,32 split_k=2", {}),
        ((300, 520, 200), "target=sm_86", {}),
        ((300, 520, 208), "target=sm_89", {"dtype": "f8E4M3FN", "out": "f32"}),
        ((512, 512, 1024), "target=sm_89 tile=128,128,128", {"dtype": "f8E5M2"}),
        ((144, 208, 88), "target=sm_89", {"dtype": "f8E5M2", "out": "f32", "axes": BY_COLUMN}),
    ],
)
def test_layouts_and_structures(shape, options, problem):
    kernel = compiled(shape, options, **problem)
    check(kernel, shape, on_gpu(kernel), **problem)


@pytest.mark.parametrize("stages", [2, 3, 4, 5])
@pytest.mark.parametrize("pad", [0, 1, 2])
def test_counted_waits_at_each_stage_count_and_stride(stages, pad):
    shape, options = (200, 136, 328), AMPERE + f"tile=64,64,32 stages={stages} grid=3,1"
    kernel = compiled(shape, options, pad=pad)
    check(kernel, shape, on_gpu(kernel), pad=pad)


@pytest.mark.parametrize(
    "options",
    [
        "schedule=none",
        "schedule=tile1d",
        "schedule=tile2d",
        "schedule=deepseek",
        "schedule=grouped cluster=2,1,1",
        "schedule=dynamic",
        "schedule=dynamic cluster=2,1,1 raster_dim=0 swizzle=2",
        "schedule=stream_k",
        "schedule=stream_k cluster=1,2,1",
        "split_k=4",
        "split_k=3 schedule=none",
    ],
)
def test_every_schedule_a_thousand_times(options):
    shape = (1100, 1224, 1096)
    kernel = compiled(shape, HOPPER + "tile=64,128,64 " + options)
    check(kernel, shape, on_gpu(kernel, launches=1000))


def test_one_kernel_serves_every_size():
    kernel = compiled((1, 264, 1), HOPPER + "tile=128,128,64 cluster=2,1,1", dynamic="mk")
    for m, k in [(1, 8), (300, 0), (0, 64), (129, 200), (4000, 1024)]:
        check(kernel, (m, 264, k), on_gpu(kernel))


@pytest.mark.parametrize("seed", range(200))
def test_a_random_call_is_right(seed):
    case = sweep.case(seed, largest=100 if seed < 48 else 700)
    arrays = {name: DeviceArray(array) for name, array in case.arrays.items()}
    lowtools.matmul(**arrays, **case.settings)
    arrays["out"].copy_back()
    case.check()


@pytest.mark.parametrize("kind", sweep.TYPES)
@pytest.mark.parametrize("seed", range(24))
def test_a_random_call_on_other_types_is_right(kind, seed):
    case = sweep.typed_case(kind, seed, 700, "sm_90a" if seed % 4 else "sm_80")
    arrays = {name: DeviceArray(array) for name, array in case.arrays.items()}
    lowtools.matmul(**arrays, **case.settings)
    arrays["out"].copy_back()
    case.check()


@pytest.mark.parametrize("target", ["sm_90a", "sm_80"])
def test_tf32_cuts_its_operands_as_the_simulator_does(target):
    a = np.random.default_rng(0).standard_normal((64, 32), "f4")
    b = np.eye(32, dtype="f4")
    out = lowtools.matmul(DeviceArray(a), DeviceArray(b), target=target, precision="tf32")
    assert np.array_equal(out.copy_back(), lowtools.matmul(a, b, target=target, precision="tf32"))


@pytest.mark.parametrize("options", [{"split_k": 3}, {"schedule": "stream_k"}, {"tune": True}])
def test_i8_is_exact_however_k_is_split(torch, options, tmp_path, monkeypatch):
    monkeypatch.setenv("LOWDIALECT_CACHE", str(tmp_path))
    a, b = torch.randint(-128, 128, (2, 304, 4096), device="cuda", dtype=torch.int8)
    assert torch.equal(lowtools.matmul(a, b.T, **options), (a.double() @ b.double().T).int())


def test_tuning_allows_for_the_rounding_of_tf32(torch, tmp_path, monkeypatch):
    monkeypatch.setenv("LOWDIALECT_CACHE", str(tmp_path))
    a, b = integers(torch, 2, 256, 256).float()
    assert torch.equal(lowtools.matmul(a, b, precision="tf32", tune=True), a @ b)


def integers(torch, *shape):
    return torch.randint(-3, 4, shape, device="cuda").bfloat16()


def exact(a, b):
    return (a.float() @ b.float()).bfloat16()


def test_the_callers_stream_is_used(torch):
    a, b, side = integers(torch, 256, 1024), integers(torch, 1024, 256), torch.cuda.Stream()
    late = torch.zeros_like(a)
    lowtools.matmul(late, b, split_k=4)
    torch.cuda.synchronize()
    with torch.cuda.stream(side):
        torch.cuda._sleep(200_000_000)
        late.copy_(a)
        product = lowtools.matmul(late, b, split_k=4)
    side.synchronize()
    assert torch.equal(product, exact(a, b))


@pytest.mark.parametrize("options", [{"split_k": 8}, {"schedule": "stream_k"}], ids=str)
def test_two_streams_at_once_share_no_workspace(torch, options):
    cases = [(integers(torch, 512, 8192), integers(torch, 8192, 512)) for _ in range(2)]
    streams, products = [torch.cuda.Stream() for _ in cases], []
    torch.cuda.synchronize()
    for _ in range(100):
        for stream, (a, b) in zip(streams, cases, strict=True):
            with torch.cuda.stream(stream):
                products.append(lowtools.matmul(a, b, tile=(128, 128, 64), **options))
    torch.cuda.synchronize()
    wanted = [exact(a, b) for a, b in cases]
    assert all(torch.equal(got, wanted[index % 2]) for index, got in enumerate(products))


@pytest.mark.parametrize("options", [{"split_k": 4}, {"schedule": "dynamic"}], ids=str)
def test_graph_replay_resets_a_dirty_workspace(torch, options):
    a, b, out = integers(torch, 16, 1024), integers(torch, 1024, 128), integers(torch, 16, 128)
    lowtools.matmul(a, b, out, **options)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        lowtools.matmul(a, b, out, **options)
        # These take over the workspace that the launch has just given back.
        dirt = [
            torch.full((size,), 255, dtype=torch.uint8, device="cuda") for size in (512, 1 << 17)
        ]
    for _ in range(3):
        a.copy_(integers(torch, 16, 1024))
        graph.replay()
        assert torch.equal(out, exact(a, b))
    assert all(bool((each == 255).all()) for each in dirt)


def test_split_k_gives_the_same_bits_on_every_run(torch):
    a, b = (torch.randn(*shape, device="cuda").bfloat16() for shape in [(512, 8192), (8192, 512)])
    out = torch.empty(512, 512, device="cuda")
    for options in ({"split_k": 8}, {"split_k": 5, "schedule": "none"}, {"schedule": "stream_k"}):
        runs = [lowtools.matmul(a, b, out, **options).clone() for _ in range(20)]
        assert all(torch.equal(run, runs[0]) for run in runs)


@pytest.mark.parametrize("target", ["sm_90a", "sm_80"])
def test_an_output_past_two_billion_elements(torch, target):
    a, b = integers(torch, 66000, 64), integers(torch, 64, 32768)
    out = torch.full((66000, 32768), torch.nan, device="cuda", dtype=torch.bfloat16)
    lowtools.matmul(a, b, out, target)
    for rows, accumulators in zip(a.split(6000), out.split(6000), strict=True):
        assert torch.equal(accumulators, exact(rows, b))


def test_more_batches_than_a_grid_has_rows(torch):
    a, b = integers(torch, 65536, 8, 8), integers(torch, 65536, 8, 8)
    assert torch.equal(lowtools.matmul(a, b), exact(a, b))


def test_tuning_remembers_its_winner(torch, tmp_path, monkeypatch):
    monkeypatch.setenv("LOWDIALECT_CACHE", str(tmp_path))
    a, b = integers(torch, 256, 512), integers(torch, 512, 384)
    assert torch.equal(lowtools.matmul(a, b, tune=True), exact(a, b))
    (result,) = tmp_path.glob("tuning/*.json")
    assert len(json.loads(result.read_text())["value"]["seconds"]) == tuning.CANDIDATES


@pytest.mark.parametrize("flag", ["--bench", "--tune"])
def test_a_chain_of_matmuls_through_low_run(flag, tmp_path, monkeypatch):
    monkeypatch.setenv("LOWDIALECT_CACHE", str(tmp_path))
    example = Path(__file__).parents[2] / "examples" / "mlp.mlir"
    assert low_run([str(example), "--device", "cuda", flag]) == 0


def test_cupy_arrays_need_no_copy():
    cupy = pytest.importorskip("cupy")
    a, b = (cupy.random.randint(-3, 4, shape).astype("f2") for shape in [(130, 512), (72, 512)])
    product = lowtools.matmul(a, b.T, split_k=2)
    np.testing.assert_array_equal(product.get(), (a.get().astype("f4") @ b.get().T).astype("f2"))


def test_mistakes_are_refused_before_launch(torch):
    a = integers(torch, 64, 64)
    with pytest.raises(lowtools.Error, match="overlaps"):
        lowtools.matmul(a, a.T, out=a)
    with pytest.raises(lowtools.Error, match="move them all"):
        lowtools.matmul(a, np.zeros((64, 64), "f2"))
    with pytest.raises(lowtools.Error, match="give both one type"):
        lowtools.matmul(a, a.half())
