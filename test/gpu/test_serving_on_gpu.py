"""One weight at many M on a GPU, and fitting the planner to it."""

import numpy as np
import pytest

import lowtools
from lowtools.cli.fit import main
from lowtools.fitting import timings
from lowtools.runtime import planned
from lowtools.runtime.cache import FOLDER_VARIABLE
from lowtools.runtime.gpus import device
from lowtools.runtime.rates import stored_rates

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.gpu


@pytest.mark.parametrize(("n", "k"), [(6144, 4096), (1000, 5120)])
def test_a_precompiled_weight_is_right_and_repeatable_at_any_m(n, k):
    torch.manual_seed(0)
    x, w = (torch.randn(rows, k, device="cuda", dtype=torch.bfloat16) for rows in (8192, n))
    assert lowtools.precompile_matmul(x[:4], w.T) <= 8
    expected = x.float() @ w.float().T
    before = planned.loaded_kernels.cache_info().misses
    for m in np.unique(np.geomspace(1, 8192, 200).astype(int)).tolist():
        found = lowtools.matmul(x[:m], w.T)
        torch.testing.assert_close(found.float(), expected[:m], rtol=2**-7, atol=0.05)
        assert torch.equal(found, lowtools.matmul(x[:m], w.T))
    assert planned.loaded_kernels.cache_info().misses == before


def test_low_fit_stores_rates_for_this_gpu(tmp_path, monkeypatch):
    pytest.importorskip("scipy")
    monkeypatch.setenv(FOLDER_VARIABLE, str(tmp_path))
    main(["--weights", "1", "--save", str(tmp_path / "timings.csv")])
    assert len(timings.read(tmp_path / "timings.csv")) > 10
    assert stored_rates(device(0).name)
