"""The timer, against a stand-in for the driver whose clock runs as graphs are replayed."""

from types import SimpleNamespace

import pytest

from fake_cuda import AgreeableDriver
from lowdialect.errors import Error
from lowtools.runtime import timer

OK = (0,)


class Driver(AgreeableDriver):
    CUstream_flags = SimpleNamespace(CU_STREAM_NON_BLOCKING=1)
    CUstreamCaptureMode = SimpleNamespace(CU_STREAM_CAPTURE_MODE_RELAXED=2)

    def __init__(self):
        self.milliseconds, self.captured, self.live, self.handles = 0.0, None, {}, 0

    def launch(self, stream):
        assert stream in self.live
        if self.captured is not None:
            self.captured += 1

    def _create(self, value=None):
        self.handles += 1
        self.live[self.handles] = value
        return 0, self.handles

    def _destroy(self, handle):
        del self.live[handle]

    cuStreamCreate = cuEventCreate = _create
    cuStreamDestroy = cuEventDestroy = cuGraphDestroy = cuGraphExecDestroy = _destroy

    def cuCtxSynchronize(self, stream=None):
        return OK

    cuStreamSynchronize = cuCtxSynchronize

    def cuStreamBeginCapture(self, stream, mode):
        self.captured = 0
        return OK

    def cuStreamEndCapture(self, stream):
        launches, self.captured = self.captured, None
        return self._create(launches)

    def cuGraphInstantiate(self, graph, flags):
        return self._create(self.live[graph])

    def cuGraphLaunch(self, graph, stream):
        self.milliseconds += 0.01 + 0.05 * self.live[graph]
        return OK

    def cuEventRecord(self, event, stream):
        self.live[event] = self.milliseconds
        return OK

    def cuEventElapsedTime(self, start, end):
        return 0, self.live[end] - self.live[start]


@pytest.fixture
def driver(monkeypatch):
    yield from Driver().installed(monkeypatch)


def test_a_replay_s_own_cost_is_spread_over_many_launches(driver):
    assert timer.time_launches(driver.launch, 0) == pytest.approx(50e-6, rel=0.01)
    assert not driver.live


def test_a_failed_launch_ends_the_capture(driver):
    def launch(stream):
        if driver.captured is not None:
            raise Error("no")

    with pytest.raises(Error):
        timer.time_launches(launch, 0)
    assert driver.captured is None
