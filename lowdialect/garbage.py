"""Fewer runs of Python's cycle collector while a kernel compiles or is simulated.

Both make millions of objects that live to the end. At the default threshold they age quickly, and
set off full collections, each of which walks all of the process: PyTorch too, if it is loaded.
"""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_YOUNG_OBJECTS = 200_000


@contextmanager
def rare_collections() -> Iterator[None]:
    """Only the entry that raised the threshold restores it, so calls may nest and overlap."""
    young = gc.get_threshold()[0]
    if not 0 < young < _YOUNG_OBJECTS:
        yield
        return
    gc.set_threshold(_YOUNG_OBJECTS)
    try:
        yield
    finally:
        gc.set_threshold(young)
