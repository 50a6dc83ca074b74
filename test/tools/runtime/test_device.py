"""What the tools conclude about a GPU, with a stand-in for the driver's answers."""

import pytest

from lowdialect.errors import Error
from lowtools.cli.run import devices
from lowtools.runtime.cuda.driver import CudaDevice


class DescribedDevice(CudaDevice):
    def __init__(self, capability):
        self.name = "a GPU"
        self.capability = capability
        self.num_sms = 114
        self.shared_bytes = 100_000


@pytest.mark.parametrize(
    ("capability", "target"),
    [
        ((8, 0), "sm_80"),
        ((8, 6), "sm_86"),
        ((8, 7), "sm_80"),
        ((8, 9), "sm_89"),
        ((9, 0), "sm_90a"),
        ((10, 0), "sm_100a"),
        ((12, 0), "sm_120a"),
        ((12, 1), "sm_80"),
    ],
)
def test_a_gpu_gets_its_own_target_or_else_the_oldest(capability, target):
    assert DescribedDevice(capability).target == target


def test_a_gpu_runs_the_portable_targets_up_to_its_own():
    targets = ("sm_80", "sm_86", "sm_89", "sm_90a", "sm_120a")
    assert list(filter(DescribedDevice((8, 6)).runs, targets)) == ["sm_80", "sm_86"]
    assert list(filter(DescribedDevice((9, 0)).runs, targets)) == [*targets[:4]]


def test_a_gpu_older_than_every_target_is_refused():
    with pytest.raises(Error, match="older than sm_80"):
        _ = DescribedDevice((7, 5)).target


def test_low_run_plans_for_the_limits_of_the_gpu(monkeypatch):
    monkeypatch.setattr(devices, "device", lambda ordinal: DescribedDevice((9, 0)))
    expected = {"target": "sm_90a", "compute_units": 114, "shared_bytes": 100_000}
    assert devices.Gpu().options == expected
