"""Loading what other packages register: targets, descriptor sets and cost models.

A package names a function in the entry-point group `lowdialect.plugins`. Those functions run once,
when a name is first not found, so a compile that needs none of them imports none.
"""

import warnings
from collections import deque
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, TypeVar

from lowdialect.errors import SourceWarning
from lowdialect.locking import serialized

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

GROUP = "lowdialect.plugins"

_Found = TypeVar("_Found")


@cache
def _unloaded() -> "deque[EntryPoint]":
    from importlib.metadata import entry_points

    return deque(sorted(entry_points(group=GROUP), key=lambda entry: entry.name))


@serialized
def load_plugins() -> None:
    """A plugin that asks for a later one's name comes back here, and so loads the rest first."""
    unloaded = _unloaded()
    while unloaded:
        entry = unloaded.popleft()
        try:
            entry.load()()
        except Exception as error:  # One package's fault must not take the others away.
            cause = f"{type(error).__name__}: {error}"
            message = f"the plugin {entry.name} = {entry.value} failed to load ({cause})"
            warnings.warn(SourceWarning(message), stacklevel=2)


def find_with_plugins(find: Callable[[], _Found | None]) -> _Found | None:
    """What `find` gives; if nothing, what it gives once the plugins are loaded."""
    if (found := find()) is not None:
        return found
    load_plugins()
    return find()
