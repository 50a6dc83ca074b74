"""Kernels that use tcgen05, on a Blackwell GPU. No other can run them."""

import pytest

import attentions
from lowtools.runtime.arrays import DeviceArray
from lowtools.runtime.gpus import device
from products import check, compiled

pytestmark = pytest.mark.gpu

TARGET = "target=sm_100a tensor_memory=true "
BY_COLUMN = {"axes": ("km", "kn", "mn")}


@pytest.fixture(autouse=True)
def _blackwell():
    if not device(0).runs("sm_100a"):
        pytest.skip("needs a GPU that runs sm_100a")


def on_gpu(kernel):
    def run(*arrays):
        copies = [DeviceArray(array) for array in arrays]
        kernel(*copies)
        copies[-1].copy_back()

    return run


@pytest.mark.parametrize(
    ("shape", "options", "problem"),
    [
        ((4200, 4104, 520), "", {}),
        ((300, 520, 200), "cluster=1,1,1 schedule=dynamic", {"dtype": "f16", "out": "f16"}),
        ((304, 520, 200), "cluster=2,1,1", BY_COLUMN),
        ((300, 520, 200), "cluster=2,2,1", {"fill": None}),
        ((304, 528, 208), "cluster=2,1,1", {"dtype": "f8E4M3FN"}),
        ((304, 528, 208), "cluster=1,1,1", {"dtype": "f8E5M2", **BY_COLUMN}),
        ((300, 520, 200), "precision=tf32", {"dtype": "f32", "out": "f32"}),
        ((16, 520, 4096), "split_k=4", {}),
    ],
)
def test_a_product_is_exact(shape, options, problem):
    kernel = compiled(shape, TARGET + options, **problem)
    check(kernel, shape, on_gpu(kernel), **problem)


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("depth", [64, 128])
def test_attention_is_right(depth, causal):
    arrays = attentions.operands(700, 900, depth, heads=(4, 2))
    attentions.check(arrays, TARGET, on_gpu, causal=causal)
