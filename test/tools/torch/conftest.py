"""These tests run on the CPU, in the simulator, and under the `gpu` marker on a GPU."""

import pytest


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    torch.compiler.reset()
    with torch.device(request.param):
        yield request.param
