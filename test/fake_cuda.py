"""A base for stand-ins of the CUDA driver, which records nothing and never fails."""

from types import SimpleNamespace

import pytest

from lowtools.runtime import gpus
from lowtools.runtime.cuda import driver, launch


class AgreeableDriver:
    """It has one GPU, of compute capability 8.8, whose other attributes are 8 too."""

    configs = 0

    def __getattr__(self, name):
        if name.startswith("CU"):
            return getattr(pytest.importorskip("cuda.bindings.driver"), name)
        return lambda *arguments: (0, 1)

    def cuDeviceGetName(self, size, device):
        return 0, b"a GPU"

    def cuDeviceGetAttribute(self, attribute, device):
        return 0, 8

    def CUlaunchConfig(self):
        self.configs += 1
        return SimpleNamespace()

    def installed(self, monkeypatch):
        """The body of a fixture."""
        for module in (driver, launch):
            monkeypatch.setattr(module, "driver", lambda: self)
        gpus.device.cache_clear()
        yield self
        gpus.device.cache_clear()
