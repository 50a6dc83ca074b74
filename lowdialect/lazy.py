"""Package exports that load on first use, so that a tool pays only for what it uses."""

import sys
from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any


def lazy_exports(
    package: str, homes: Mapping[str, str], wrap: Callable[[Any], object] = lambda value: value
) -> Callable[[str], object]:
    """Make a module-level `__getattr__` from a map of exported name to defining module."""

    def load(name: str) -> object:
        from lowdialect.locking import serialized

        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        value = wrap(getattr(serialized(import_module)(homes[name]), name))
        setattr(sys.modules[package], name, value)  # So that later uses wait for no lock.
        return value

    return load
