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


@pytest.mark.parametrize(
    "options",
    [
        {"tile": (24, 32, 256), "cluster": (1, 1, 1)},
        {"tile": (88, 96, 128), "cluster": (1, 2, 1)},
        {"tile": (128, 256, 64), "cluster": (2, 2, 1)},
        {"tile": (128, 192, 32), "cluster": (1, 1, 1), "alternate": True},
        {"tile": (64, 160, 64), "cluster": (2, 1, 1), "schedule": "stream_k"},
        {"tile": (40, 128, 64), "cluster": (1, 1, 1), "split_k": 3},
    ],
)
def test_short_tiles_and_trimmed_rings_are_exact(options):
    torch.manual_seed(0)
    x, w = (torch.randint(-2, 3, (rows, 2112), device="cuda").half() for rows in (2500, 1000))
    expected = (x.double() @ w.double().T).half()
    for m in np.unique(np.geomspace(1, 2500, 60).astype(int)).tolist():
        found = lowtools.matmul(x[:m], w.T, swap=True, balance=True, **options)
        assert torch.equal(found, expected[:m])


def test_low_fit_stores_rates_for_this_gpu(tmp_path, monkeypatch):
    pytest.importorskip("scipy")
    monkeypatch.setenv(FOLDER_VARIABLE, str(tmp_path))
    main(["--weights", "1", "--save", str(tmp_path / "timings.csv")])
    assert len(timings.read(tmp_path / "timings.csv")) > 10
    assert stored_rates(device(0).name)
