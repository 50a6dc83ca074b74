"""The few plans that serve one weight at every M.

M is cut into two bands, and each gets a portfolio of plans when it is first needed. The planner's
estimate alone says which plan takes which M, so a call's bits never depend on earlier calls.
"""

from bisect import bisect_left
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from lowdialect.algorithms.portfolio import Floats, portfolio
from lowdialect.errors import Error
from lowdialect.locking import serialized
from lowdialect.targets.chips import target_named
from lowpasses.plan.by_rows import Rows, curves
from lowtools import text
from lowtools.ops.matmul_source import subject_of
from lowtools.runtime import cache
from lowtools.runtime.keywords import Options, compile_pass, frozen


class Band(NamedTuple):
    first: int
    last: int
    kernels: int


_UNIT = 8
"""Sizes that round up to the same multiple of this take the same plan."""
_BANDS = (Band(_UNIT, 128, 3), Band(128 + _UNIT, 8192, 5))
_SAMPLES = 120
"""The sizes of a band at which plans are compared."""
_SHORTLIST = 14
"""The plans that get an estimate, for each of those sizes."""


class Share(NamedTuple):
    """A run of sizes that one plan takes."""

    last: int
    options: Options


def options_for(source: ModuleOp, options: Options, rows: int) -> Options:
    """`options`, completed to the plan for so many rows."""
    band = next((each for each in _BANDS if rows <= each.last), _BANDS[-1])
    shares = _shares(source, options, band)
    return shares[min(bisect_left(shares, rows, key=lambda x: x.last), len(shares) - 1)].options


def options_up_to(source: ModuleOp, options: Options, rows: int) -> list[Options]:
    """Each that `options_for` gives for so many rows or fewer."""
    sizes = range(_UNIT, min(rows, _BANDS[-1].last) + _UNIT, _UNIT)
    return list(dict.fromkeys(options_for(source, options, each) for each in sizes))


@lru_cache(maxsize=1024)
def _shares(source: ModuleOp, options: Options, band: Band) -> list[Share]:
    key = [text.print_ir(source), sorted(map(repr, options)), band]
    found = cache.remembered("portfolios", key, lambda: _planned(source, dict(options), band))
    return [Share(last, frozen(dict(options) | chosen)) for last, chosen in found]


@serialized
def _planned(
    source: ModuleOp, given: dict[str, Any], band: Band
) -> list[tuple[int, dict[str, Any]]]:
    sizes = np.arange(band.first, band.last + 1, _UNIT)
    steps = np.geomspace(band.first, band.last, _SAMPLES) / _UNIT
    samples = np.unique(steps.round().astype(int) * _UNIT)
    options = compile_pass(given)
    try:
        target = target_named(given["target"])
        found = curves(subject_of(source, options.align), target, options, samples, _SHORTLIST)
    except Error:
        found = []
    if not found:  # The planner's wider searches find a plan, or say why there is none.
        ends = np.geomspace(band.first, band.last, band.kernels + 1)[1:].round().astype(int)
        return [(end, {"expect": (end,) * 3}) for end in ends.tolist()]
    times = np.array([each.cycles(samples) for each in found])
    chosen = [found[each] for each in portfolio(times, _octaves(samples), band.kernels)]
    best = np.argmin([each.cycles(sizes) for each in chosen], axis=0)
    ends = np.flatnonzero(np.diff(best, append=-1))
    return [(int(sizes[end]), chosen[best[end]].options) for end in ends]


def _octaves(samples: Rows) -> Floats:
    """What each sample stands for, if each octave of M is as common as any other."""
    return np.diff(np.log2(samples), prepend=np.log2(max(samples[0] - _UNIT, 1)))
