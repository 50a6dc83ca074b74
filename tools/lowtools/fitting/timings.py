"""Timings of matmul kernels, and their file: a line of CSV for each kernel."""

import csv
from collections.abc import Iterable
from dataclasses import fields
from pathlib import Path
from typing import Any, NamedTuple

from lowdialect.algorithms.integers import fits_i32
from lowdialect.errors import Error, Position
from lowdialect.tile.decisions import Plan
from lowtools.runtime.keywords import compile_pass
from lowtools.text.source import read_source

_COLUMNS = ["n", "k", "options", "m:nanoseconds"]
_REQUIRED = ("tile", "warps", "stages", "schedule")
_DEFAULTS = {"cluster": (1, 1, 1), "split_k": 1} | dict.fromkeys(
    ("alternate", "swap", "balance", "streaming", "tensor_memory"), False
)


class Timed(NamedTuple):
    """A kernel for bf16 weights that are stored N by K."""

    n: int
    k: int
    options: str
    """Its whole plan, as typed in `low-compile{...}`."""
    nanoseconds: dict[int, int]
    """By M. Before it is timed, these are zeros."""


def plan_options(text: str) -> dict[str, Any]:
    """The options of a `Timed`, with those that it leaves at their defaults."""
    return _DEFAULTS | dict(word.partition("=")[::2] for word in text.split())


def write(path: Path, timings: Iterable[Timed]) -> None:
    with path.open("w", newline="") as stream:
        lines = csv.writer(stream, delimiter=";", lineterminator="\n")
        lines.writerow(_COLUMNS)
        for n, k, options, times in timings:
            lines.writerow([n, k, options, " ".join(f"{m}:{each}" for m, each in times.items())])


def read(path: Path) -> list[Timed]:
    rows = csv.reader(read_source(path).splitlines(), delimiter=";")
    try:
        if next(rows, None) != _COLUMNS:
            raise Error(f"expected the header {';'.join(_COLUMNS)}")
        # Files that are joined end to end repeat the header.
        timings = [_parsed(cells) for cells in rows if any(cells) and cells != _COLUMNS]
    except (Error, csv.Error) as error:
        raise Error(str(error), Position(str(path), max(rows.line_num, 1), 1)) from None
    if not timings:
        raise Error(f"{path} holds no timings")
    return timings


def _parsed(cells: list[str]) -> Timed:
    try:
        n, k, options, times = cells
        pairs = [(int(m), int(time)) for m, time in (each.split(":") for each in times.split())]
        timed = Timed(int(n), int(k), " ".join(options.split()), dict(pairs))
        if not pairs or min(timed.n, timed.k, *map(min, pairs)) < 1:
            raise ValueError
    except ValueError:
        raise Error(f"expected {';'.join(_COLUMNS)} ..., in positive whole numbers") from None
    if not fits_i32(most := max(timed.n, timed.k, *map(max, pairs))):
        raise Error(f"{most} is too large; sizes and nanoseconds must be under 2**31")
    if len(timed.nanoseconds) < len(pairs):
        raise Error("an M is timed twice; give the second time a line of its own")
    given = plan_options(timed.options)
    tile = compile_pass(given).tile
    if unknown := sorted(given.keys() - {each.name for each in fields(Plan)}):
        raise Error(f"{unknown[0]} is no part of a plan; drop it")
    if missing := [name for name in _REQUIRED if name not in given]:
        raise Error(f"the options must state the whole plan, but lack {', '.join(missing)}")
    if len(tile or ()) != 3:
        raise Error("tile takes a size for each of M, N and K")
    return timed
