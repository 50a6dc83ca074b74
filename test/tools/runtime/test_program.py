"""A source function on a stand-in for the CUDA driver."""

from itertools import count

import numpy as np
import pytest

from fake_cuda import AgreeableDriver
from linalg_programs import Code, Open
from lowtools.runtime import cache, program, workers
from lowtools.runtime.arrays import DeviceArray


class CountingDriver(AgreeableDriver):
    def __init__(self):
        self.grids = []
        self._addresses = count(1 << 20, 1 << 20)

    def cuMemAlloc(self, size):
        return 0, next(self._addresses)

    def cuLaunchKernelEx(self, config, *others):
        self.grids.append(config.gridDimX)
        return (0,)


@pytest.fixture
def cuda(monkeypatch, tmp_path):
    monkeypatch.setenv(cache.FOLDER_VARIABLE, str(tmp_path))
    monkeypatch.setattr(program, "warn_of_slowdowns", lambda image: None)
    yield from CountingDriver().installed(monkeypatch)


def test_it_compiles_once_in_another_process_and_takes_any_size(cuda, monkeypatch):
    code = Code()
    x = code.argument((Open(2), 8), "f32")
    y = code.argument((4,), "f32")
    request = code.finished(x + 1, y * 2), (("target", "sm_80"),), 0
    program.LoadedProgram(*request)
    monkeypatch.delattr(workers, "subprocess")
    run = program.LoadedProgram(*request)
    for rows in (3, 5):
        results = run([DeviceArray(np.ones(shape, "f4")) for shape in ((rows, 8), (4,))])
        assert [each.placement.shape for each in results] == [(rows, 8), (4,)]
    assert len(cuda.grids) == 4 and all(cuda.grids)
