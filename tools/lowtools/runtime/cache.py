"""Compiled kernels and tuning results on disk.

An entry is one JSON file, named by a hash of all that it depends on. It is written under another
name and then renamed, so other processes see all of it or none. One that is damaged is rebuilt.
"""

import hashlib
import json
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import lowdialect
import lowpasses
from lowdialect import limits
from lowdialect.entry_points import load_plugins
from lowdialect.errors import Error
from lowdialect.targets.chips import registered_targets
from lowdialect.targets.sets import descriptor_set
from lowtools.runtime import eviction
from lowtools.text.output import write_output

FORMAT = 1
FOLDER_VARIABLE = "LOWDIALECT_CACHE"


def folder() -> Path:
    if chosen := os.environ.get(FOLDER_VARIABLE):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "lowdialect")


def remembered(kind: str, key: Sequence[object], make: Callable[[], Any]) -> Any:
    """What `make` gave for this key, with this compiler. Its result must be plain JSON."""
    key = [_compiler_version(), *key, *_outside_targets(key)]
    with suppress(KeyError):
        return stored(kind, key)
    limit = limits.CACHE_BYTES.value
    value = make()
    with suppress(OSError, Error):  # A cache that cannot be written costs only time.
        store(kind, key, value, limit)
    return value


def stored(kind: str, key: Sequence[object]) -> Any:
    """What `store` was given, by any version of the compiler. `KeyError` if it is not there."""
    path = _path(kind, key)
    with suppress(OSError, ValueError, KeyError, TypeError):
        entry = json.loads(path.read_bytes())
        if entry["digest"] == _digest([path.stem, entry["value"]]):
            eviction.note_use(path)
            return entry["value"]
    raise KeyError(path)


def store(kind: str, key: Sequence[object], value: Any, limit_bytes: int) -> None:
    path = _path(kind, key)
    entry = {"format": FORMAT, "digest": _digest([path.stem, value]), "value": value}
    data = json.dumps(entry).encode()
    path.parent.mkdir(parents=True, exist_ok=True)
    write_output(path, data)
    eviction.note_write(folder(), len(data), limit_bytes)


def _path(kind: str, key: Sequence[object]) -> Path:
    return folder() / kind / f"{_digest([FORMAT, *key])}.json"


def _outside_targets(key: Sequence[object]) -> Iterator[str]:
    """The registered targets that `key` names. Their records may change under the same name."""
    load_plugins()
    for target in registered_targets():
        if target.name.lower() in json.dumps(key).lower():
            yield repr(target)
            rows = descriptor_set(target.descriptor_set).rows.values()
            yield from (repr((row.key, row.asm, row.cost, row.effects)) for row in rows)


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


@cache
def _compiler_version() -> str:
    """A hash of the code itself, since a checkout changes without a new version number."""
    digest = hashlib.sha256()
    for package in (lowdialect.__path__[0], lowpasses.__path__[0], Path(__file__).parents[1]):
        for path in sorted(Path(package).rglob("*.py")):
            digest.update(path.read_bytes())
    return digest.hexdigest()
