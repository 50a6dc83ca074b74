"""Kernels on a few of the GPU's SMs, beside each other, and on grids past CUDA's limits."""

from pathlib import Path

import pytest

import lowtools
from lowtools.runtime.cuda.driver import checked, driver
from lowtools.runtime.gpus import device
from products import source

pytestmark = pytest.mark.gpu

STORED = Path(__file__).parents[1] / "released" / "Inputs"


@pytest.fixture(scope="module")
def torch():
    return pytest.importorskip("torch")


@pytest.fixture(scope="module")
def green(torch):
    """A stream that owns 16 SMs."""
    cu = driver()
    with device(0).current():
        gpu = checked(cu.cuDeviceGet(0), "opening the GPU")
        kind = cu.CUdevResourceType.CU_DEV_RESOURCE_TYPE_SM
        sms = checked(cu.cuDeviceGetDevResource(gpu, kind), "listing the SMs")
        groups = checked(cu.cuDevSmResourceSplitByCount(1, sms, 0, 16), "splitting the SMs")
        wanted = checked(cu.cuDevResourceGenerateDesc(groups[:1], 1), "describing the SMs")
        flags = int(cu.CUgreenCtxCreate_flags.CU_GREEN_CTX_DEFAULT_STREAM)
        context = checked(cu.cuGreenCtxCreate(wanted, gpu, flags), "making a green context")
        flags = int(cu.CUstream_flags.CU_STREAM_NON_BLOCKING)
        stream = int(checked(cu.cuGreenCtxStreamCreate(context, flags, 0), "making a stream"))
        assert device(0).sms_of(stream) == 16
    return torch.cuda.ExternalStream(stream)


def integers(torch, *shape):
    return torch.randint(-2, 3, shape, device="cuda").bfloat16()


def on_stream(torch, stream, call):
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        result = call()
    stream.synchronize()  # Synchronising the device can miss a graph in a green context.
    return result


SHARED_TILES = [
    ((16, 256, 7168), {}),
    ((512, 512, 32768), {}),
    ((256, 256, 8192), {"target": "sm_80"}),
    ((128, 256, 16384), {"schedule": "stream_k"}),
    ((1280, 3584, 1024), {"schedule": "stream_k", "tile": (128, 256, 64), "cluster": (2, 1, 1)}),
]


@pytest.mark.parametrize(("shape", "options"), SHARED_TILES, ids=str)
def test_few_sms_and_busy_sms_give_the_same_bits(torch, green, shape, options):
    m, n, k = shape
    a, b = (torch.randn(rows, k, device="cuda", dtype=torch.bfloat16) for rows in (m, n))

    def product():
        out = torch.full((m, n), torch.nan, device="cuda")
        return lowtools.matmul(a, b.T, out=out, **options)

    alone = product()
    torch.testing.assert_close(alone.double(), a.double() @ b.double().T, atol=0.05, rtol=1e-4)
    assert torch.equal(on_stream(torch, green, product), alone)

    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=green):
        replayed = product()
    on_stream(torch, green, graph.replay)
    assert torch.equal(replayed, alone)

    results = []
    streams = [green, *(torch.cuda.Stream(priority=-n) for n in range(3))]
    for stream in streams:
        with torch.cuda.stream(stream):
            torch.cuda._sleep(50_000_000)  # So that all four have launches queued at once.
    for stream in streams * 25:
        with torch.cuda.stream(stream):
            results.append(product())
    for stream in streams:
        stream.synchronize()
    assert all(torch.equal(result, alone) for result in results)


@pytest.mark.parametrize(
    "options",
    [{}, {"schedule": "dynamic"}, {"cluster": (4, 2, 1), "tile": (128, 128, 64)}],
    ids=str,
)
def test_a_compiled_kernel_runs_on_few_sms(torch, green, options):
    kernel = lowtools.compile(source((512, 256, 7168), out="f32"), target="sm_90a", **options)
    a, b = integers(torch, 512, 7168), integers(torch, 256, 7168)
    c = torch.full((512, 256), torch.nan, device="cuda")
    torch.cuda.synchronize()
    kernel(a, b, c, stream=green.cuda_stream)
    green.synchronize()
    assert torch.equal(c.double(), a.double() @ b.double().T)


def test_tuning_on_few_sms(torch, green):
    a, b = integers(torch, 16, 7168), integers(torch, 256, 7168)
    c = torch.full((16, 256), torch.nan, device="cuda")
    on_stream(torch, green, lambda: lowtools.matmul(a, b.T, out=c, tune=True))
    assert torch.equal(c.double(), a.double() @ b.double().T)


def test_a_stored_kernel_that_waits_is_refused_where_it_does_not_fit(torch, green):
    stored = (STORED / "sm_90a-stream-k.low.mlir").read_text()
    a, b = integers(torch, 64, 320), integers(torch, 48, 320)
    c = torch.full((64, 48), torch.nan, device="cuda", dtype=torch.bfloat16)
    expected = (a.float() @ b.float().T).bfloat16()
    kernel = lowtools.compile(stored)
    on_stream(torch, green, lambda: kernel(a, b, c))
    assert torch.equal(c, expected)

    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=green):
        kernel(a, b, c.fill_(torch.nan))
    on_stream(torch, green, graph.replay)
    assert torch.equal(c, expected)

    larger = lowtools.compile(stored.replace("resident = 2", "resident = 132"))
    larger(a, b, c.fill_(torch.nan))
    assert torch.equal(c, expected)
    with pytest.raises(lowtools.Error, match=r"132 blocks .* the stream's 16 SMs"):
        larger(a, b, c, stream=green.cuda_stream)


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((8_400_000, 36, 36), {}),
        ((36, 8_400_000, 36), {}),
        ((8_400_000, 32, 32), {"schedule": "none", "tile": (64, 32, 32), "cluster": (2, 1, 1)}),
    ],
    ids=str,
)
def test_millions_of_rows_or_columns(torch, shape, options):
    m, n, k = shape
    a, b = integers(torch, m, k), integers(torch, n, k)
    c = torch.full((m, n), torch.nan, device="cuda", dtype=torch.bfloat16)
    assert torch.equal(lowtools.matmul(a, b.T, out=c, **options), a @ b.T)


def test_more_batches_than_a_grid_has_rows(torch):
    a, b = integers(torch, 70_000, 8, 36), integers(torch, 70_000, 36, 12)
    assert torch.equal(lowtools.matmul(a, b), (a.float() @ b.float()).bfloat16())


@pytest.mark.parametrize("shape", [(70_000, 1, 4), (1, 70_000, 4), (1, 1, 13_000_000)], ids=str)
def test_attention_with_more_tiles_than_a_grid_has_rows(torch, shape):
    q = integers(torch, *shape, 64)
    k, v = (integers(torch, *shape[:2], 4, 64) for _ in range(2))
    expected = torch.softmax(q.float() @ k.float().mT / 8, -1) @ v.float()
    torch.testing.assert_close(lowtools.attention(q, k, v).float(), expected, atol=0.03, rtol=0.02)


@pytest.mark.parametrize("level", ["sched", "low"])
def test_a_stored_split_k_kernel_runs_on_few_sms(torch, green, level):
    kernel = lowtools.compile(STORED / f"sm_80-split-k.{level}.mlir")
    a, b = integers(torch, 24, 256).half(), integers(torch, 256, 24).half()
    c = torch.full((24, 24), torch.nan, device="cuda")
    on_stream(torch, green, lambda: kernel(a, b, c))
    assert torch.equal(c, a.float() @ b.float())
