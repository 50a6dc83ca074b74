"""Finding and opening `libamdhip64`.

A process must use one copy of it, since a stream or an address means nothing to another copy.
"""

import ctypes
import os
from collections.abc import Iterator
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from lowdialect.errors import Error

LIBRARY_VARIABLE = "LOWDIALECT_HIP_LIBRARY"
_NAME = "libamdhip64.so"
_VERSIONS = ("", ".7", ".6", ".5")


def open_library() -> ctypes.CDLL:
    if chosen := os.environ.get(LIBRARY_VARIABLE):
        try:
            return ctypes.CDLL(chosen)
        except OSError as cause:
            raise Error(f"the library in {LIBRARY_VARIABLE} does not load: {cause}") from None
    damaged = ""
    for candidate in _candidates():
        try:
            return ctypes.CDLL(candidate)
        except OSError as cause:
            if os.path.isabs(candidate) and os.path.exists(candidate):
                damaged = damaged or f" ({candidate} does not load: {cause})"
    raise Error(
        f"running on an AMD GPU needs {_NAME}{damaged}; install ROCm or PyTorch's ROCm build, "
        f"name the library in {LIBRARY_VARIABLE}, or run in the simulator"
    )


def _candidates() -> Iterator[str]:
    """The copy that is loaded already, then PyTorch's, then ROCm's, and then the system's."""
    with suppress(OSError):
        mapped = Path("/proc/self/maps").read_text(errors="surrogateescape").splitlines()
        yield from {line.split(maxsplit=5)[-1] for line in mapped if f"/{_NAME}" in line}
    folders = [Path(os.environ.get("ROCM_PATH", "/opt/rocm"), "lib")]
    with suppress(ValueError):  # A module that was not imported from a file has no spec.
        if (torch := find_spec("torch")) and torch.origin:
            folders.insert(0, Path(torch.origin).with_name("lib"))
    names = [_NAME + version for version in _VERSIONS]
    yield from (str(folder / name) for folder in folders for name in names)
    yield from names
