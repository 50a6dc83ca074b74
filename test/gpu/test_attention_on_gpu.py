"""Attention on real hardware, against the same float64 reference as in the simulator."""

import pytest

import lowtools
from attentions import assert_close, check, operands
from lowtools.runtime.arrays import DeviceArray

pytestmark = pytest.mark.gpu


def on_gpu(kernel):
    def run(*arrays):
        copies = [DeviceArray(array) for array in arrays]
        kernel(*copies)
        copies[-1].copy_back()

    return run


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ("target=sm_90a", {"depth": 128, "heads": (6, 2), "batch": 2}),
        ("target=sm_90a grid=4,1", {"dtype": "f16", "heads": (3, 3)}),
        ("target=sm_90a tile=128,176,128", {"depth": 128, "out": "f32"}),
        ("target=sm_90a strategy=identity", {"depth": 128}),
        ("target=sm_90a tile=128,64,64 stages=3", {"depth": 128}),
        ("target=sm_80", {"depth": 128, "heads": (2, 1)}),
    ],
)
def test_plans(options, problem, causal):
    check(operands(700, 555, **problem), options, run=on_gpu, causal=causal)


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("depth", [64, 128])
def test_pytorch_tensors_of_any_length_and_layout(depth, causal):
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    for queries, keys in ((100, 100), (64, 192), (96, 32), (1, 1500), (2100, 1030)):
        q, k, v = (
            torch.randn(3, length, heads, depth, device="cuda", dtype=torch.float16).transpose(1, 2)
            for length, heads in ((queries, 4), (keys, 2), (keys, 2))
        )
        v = v[:1].expand(v.shape)
        out = lowtools.attention(q, k, v, causal)
        assert_close(*(each.cpu().numpy() for each in (out, q, k, v)), causal=causal)
