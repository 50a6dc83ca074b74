"""Sharing xDSL's names with other packages.

xDSL stops every tool at start-up if two packages offer one name. Installing this package must not
do that to anyone, so in a tool that is not ours, another package keeps each name that both have.
What can still go wrong ends in an exception, and then a note names the clash.
"""

import atexit
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial
from typing import Any

from xdsl.universe import Universe

HIDING_VARIABLE = "LOWDIALECT_HIDE"
_KINDS = {
    "all_dialects": "dialect",
    "all_passes": "pass",
    "all_targets": "output format",
    "all_frontends": "front end",
}


class YieldingUniverse(Universe):
    """Our names, less those that another package has or that `LOWDIALECT_HIDE` lists.

    They are worked out on first use, since xDSL is still loading packages when this is made.
    """

    def __init__(self, ours: Universe) -> None:
        self._ours = ours
        self._used = set[tuple[str, str]]()
        self._yielded: dict[tuple[str, str], str] = {}
        atexit.register(self._explain_failure)

    def __getattr__(self, field: str) -> dict[str, Callable[[], Any]]:
        if field not in _KINDS:
            raise AttributeError(field)
        hidden = os.environ.get(HIDING_VARIABLE, "").replace(",", " ").split()
        offered: dict[str, Callable[[], Any]] = {}
        for name, load in getattr(self._ours, field).items():
            owners = (
                package for package, other in _others().items() if name in getattr(other, field)
            )
            if owner := next(owners, None):
                self._yielded[field, name] = owner
            elif name not in hidden:
                offered[name] = partial(self._load, field, name, load)
        setattr(self, field, offered)
        return offered

    def _load(self, field: str, name: str, load: Callable[[], Any]) -> Any:
        self._used.add((field, name))
        return load()

    def _explain_failure(self) -> None:
        # Python keeps here the exception that has ended the program.
        if (failure := getattr(sys, "last_value", None)) is not None:
            for text in self._notes(str(failure)):
                print(f"note: {text}", file=sys.stderr)

    def _notes(self, failure: str) -> Iterator[str]:
        for (field, name), owner in self._yielded.items() if self._used else ():
            yield (
                f"both {owner} and lowdialect have a {_KINDS[field]} named {name}, and this tool "
                f"has the one from {owner}; low-opt has lowdialect's"
            )
        allows_unregistered = any(word.startswith("--allow-unreg") for word in sys.argv)
        for name in self._ours.all_dialects:
            is_read = allows_unregistered and ("all_dialects", name) in self._used
            if is_read or f"'{name}' dialect is already registered" in failure:
                yield (
                    f"the installed package lowdialect has a dialect named {name}; "
                    f"if you mean another, set {HIDING_VARIABLE}={name}"
                )


@cache
def _others() -> Mapping[str, Universe]:
    from importlib.metadata import entry_points

    loaded = {entry.name: entry.load() for entry in entry_points(group="xdsl.universe")}
    return {
        package: universe
        for package, universe in loaded.items()
        if isinstance(universe, Universe) and not isinstance(universe, YieldingUniverse)
    }
