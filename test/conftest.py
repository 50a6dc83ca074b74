"""Which of the tests marked `gpu` this machine can run, which are `slow`, and how they are run."""

import gc
import os
from collections import defaultdict

import pytest

from lowdialect.errors import Error
from sampling import covering


def pytest_runtest_setup(item):
    """With no GPU at all, those for NVIDIA still run, so that `make test-gpu` fails."""
    has_amd = os.path.exists("/dev/kfd")
    if item.get_closest_marker("amd"):
        if not has_amd:
            pytest.skip("needs an AMD GPU")
    elif item.get_closest_marker("gpu") and has_amd and not os.path.exists("/dev/nvidiactl"):
        pytest.skip("needs an NVIDIA GPU")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """Only Hopper runs `sm_90a`. Any other refusal of a target is a failure."""
    try:
        return (yield)
    except Error as error:
        if item.get_closest_marker("gpu") and "cannot run a kernel for sm_90a" in error.message:
            pytest.skip("needs a Hopper GPU")
        raise


@pytest.fixture(scope="session", autouse=True)
def _no_user_cache(tmp_path_factory):
    """Rates that `low-fit` left in the user's own cache would change the plans."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.hookimpl(tryfirst=True)  # Before `-m` selects.
def pytest_collection_modifyitems(items):
    sweeps = defaultdict(list)
    for item in items:
        is_quick = not (item.get_closest_marker("gpu") or item.get_closest_marker("slow"))
        if is_quick and any(map(item.get_closest_marker, ("each_value_once", "every_other"))):
            sweeps[item.function].append(item)
    for sweep in sweeps.values():
        if sweep[0].get_closest_marker("every_other"):
            kept = range(0, len(sweep), 2)
        else:
            kept = covering([{*map(repr, item.callspec.params.items())} for item in sweep])
        for index, item in enumerate(sweep):
            if index not in kept:
                item.add_marker("slow")


def pytest_configure():
    """Compiles make long-lived objects, which frequent collections would only walk again."""
    gc.set_threshold(200_000, 50)


def pytest_collection_finish():
    """What the imports made, PyTorch's among them, lasts to the end."""
    gc.freeze()


def pytest_sessionfinish():
    """Or Triton's bindings would report their objects as leaked."""
    gc.unfreeze()
