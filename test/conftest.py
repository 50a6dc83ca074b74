"""Which of the tests marked `gpu` this machine can run."""

import os

import pytest


def pytest_runtest_setup(item):
    """With no GPU at all, those for NVIDIA still run, so that `make test-gpu` fails."""
    has_amd = os.path.exists("/dev/kfd")
    if item.get_closest_marker("amd"):
        if not has_amd:
            pytest.skip("needs an AMD GPU")
    elif item.get_closest_marker("gpu") and has_amd and not os.path.exists("/dev/nvidiactl"):
        pytest.skip("needs an NVIDIA GPU")
