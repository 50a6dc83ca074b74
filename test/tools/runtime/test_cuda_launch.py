"""What a launch asks of the CUDA driver, which is a mock here."""

from unittest.mock import MagicMock

import pytest

from lowdialect.abi import ArrayView, TensorMap
from lowtools.fitting.samples import source_for
from lowtools.runtime.cuda import launch
from lowtools.runtime.image import Image
from lowtools.runtime.launch import Scratch
from lowtools.runtime.planned import build, plan

M, N, K = 16, 128, 1024


@pytest.fixture
def cu(monkeypatch):
    """Each call succeeds, and a function's handle is its name."""
    cu = MagicMock()
    for name in ("cuModuleLoadData", "cuFuncSetAttribute", "cuLaunchKernelEx", "cuCtxGetCurrent"):
        getattr(cu, name).return_value = 0, 1
    cu.cuTensorMapEncodeTiled.return_value = 0, MagicMock()
    cu.cuModuleGetFunction.side_effect = lambda _, name: (0, name.decode())
    monkeypatch.setattr(launch, "driver", lambda: cu)
    return cu


@pytest.mark.parametrize(("split_k", "before"), [(1, []), (2, ["clear"])])
def test_all_that_a_launch_needs_is_loaded_with_the_kernel(cu, split_k, before):
    options = ("target", "sm_90a"), ("expect", (M, N, K)), ("split_k", split_k)
    (image,) = (Image(**each) for each in build(plan(source_for(N, K), options)))
    kernel = launch.CudaKernel(image, MagicMock(target="sm_90a", shared_bytes=1 << 20))
    assert cu.cuModuleLoadData.call_count == 1 + len(before)
    cu.reset_mock()
    views = [
        ArrayView(1 << 20, "bf16", (M, K), (K, 1)),
        ArrayView(2 << 20, "bf16", (K, N), (1, K)),
        ArrayView(3 << 20, "bf16", (M, N), (N, 1)),
    ]
    kernel.prepare(image.abi.bind(views), 0)(Scratch(4 << 20, 1 << 24))
    assert not cu.cuModuleLoadData.called
    assert [call.args[1] for call in cu.cuLaunchKernelEx.call_args_list] == [*before, image.name]


@pytest.mark.parametrize(
    ("shape", "strides", "swizzle", "fetched"),
    [
        ((1024, 8), (2, 2048), 128, 256),
        ((1024, 8, 4), (2, 2048, 16384), 128, 256),
        ((960, 8), (2, 1920), 128, 128),
        ((1024, 8), (2, 2048), 64, 128),
        ((64, 8, 16, 2), (2, 2048, 128, 16384), 128, 128),
    ],
)
def test_the_cache_fetches_ahead_only_along_the_aligned_rows_of_matrices(
    cu, shape, strides, swizzle, fetched
):
    box = (swizzle // 2, 8, 1, 1)[: len(shape)]
    launch._encode_tensor_map(TensorMap(1 << 20, "bf16", shape, strides, box, swizzle))
    wanted = getattr(cu.CUtensorMapL2promotion, f"CU_TENSOR_MAP_L2_PROMOTION_L2_{fetched}B")
    assert cu.cuTensorMapEncodeTiled.call_args.args[-2] is wanted
