"""The disk cache's size limit. The entries that were used longest ago go first.

A hit sets its entry's modification time. Listing the folder is slow, so a write only appends to
the tally, a file with one byte for each disk block of the entries. Appends are atomic, so
processes need no lock. When the tally passes the limit, the folder is listed and trimmed.
What another process writes meanwhile may go uncounted until the next time.
"""

import os
import re
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from lowdialect.algorithms.integers import ceil_div

_TALLY = ".lowdialect-tally"
_BLOCK_BYTES = 4096
_SHARE_KEPT = 0.9
"""Trimming to less than the limit leaves room for many writes before the next listing."""
_MEASURED_KINDS = ("tuning", "rates")
"""These cost time on a GPU, so they go last."""
_ENTRY_NAME = re.compile(r"[0-9a-f]{64}\.json")
_ENTRY_START = re.compile(rb'\{"format": \d+, "digest": "[0-9a-f]{64}"')


class _Entry(NamedTuple):
    """Entries sort in the order of their eviction."""

    is_measured: bool
    last_used: int
    blocks: int
    path: Path


def note_use(entry: Path) -> None:
    with suppress(OSError):  # The folder may be read-only.
        os.utime(entry)


def note_write(folder: Path, entry_bytes: int, limit_bytes: int) -> None:
    """Count a new entry, and trim `folder` if it may now be past the limit."""
    limit = limit_bytes // _BLOCK_BYTES
    with open(folder / _TALLY, "ab", buffering=0) as tally:
        is_counted = tally.tell() > 0  # An older release keeps no tally.
        tally.write(bytes(ceil_div(entry_bytes, _BLOCK_BYTES)))
        if not is_counted or tally.tell() > limit:
            tally.truncate(_trim(folder, limit))


def _trim(folder: Path, limit: int) -> int:
    """Evict if the entries have more than `limit` blocks. Returns how many blocks are left."""
    entries = sorted(_entries_in(folder))
    total = sum(entry.blocks for entry in entries)
    if total <= limit:
        return total
    for entry in entries:
        if total <= limit * _SHARE_KEPT:
            break
        total -= entry.blocks
        with suppress(OSError):  # Another process may be trimming too.
            if _is_ours(entry.path):
                entry.path.unlink()
    return total


def _entries_in(folder: Path) -> Iterator[_Entry]:
    for path in folder.glob("*/*.json"):
        with suppress(OSError):
            status = path.lstat()
            if _ENTRY_NAME.fullmatch(path.name) and stat.S_ISREG(status.st_mode):
                is_measured = path.parent.name in _MEASURED_KINDS
                blocks = ceil_div(status.st_size, _BLOCK_BYTES)
                yield _Entry(is_measured, status.st_mtime_ns, blocks, path)


def _is_ours(path: Path) -> bool:
    """The folder may be shared with other programs, which also name files by a hash."""
    with open(path, "rb") as stream:
        return bool(_ENTRY_START.match(stream.read(128)))
