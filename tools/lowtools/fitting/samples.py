"""What is timed: seeded weights, and for each the planner's favourites and some of their rivals."""

import random
from itertools import pairwise
from math import exp, log
from typing import Any

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from lowdialect.algorithms.integers import round_up
from lowdialect.targets.chips import target_named
from lowpasses.plan.by_rows import Curve, curves
from lowpasses.plan.planner import Subject
from lowpasses.plan.why import options_of
from lowtools.fitting.timings import Timed
from lowtools.ops.matmul_source import Term, layer_source, subject_of
from lowtools.runtime.keywords import compile_pass

_ROW_COUNTS = 24
_MOST_ROWS = 8192
_MOST_WEIGHTS = 150_000_000
_MOST_MULTIPLIES = 300_000_000_000
_SHORTLIST = 100
"""The plans that get an estimate, for each number of rows."""
_RIVALS = 30
"""So many of the best may be drawn to be timed beside the favourite."""
_RARE_KINDS: list[dict[str, Any]] = [
    {"schedule": "stream_k"},
    {"split_k": 2},
    {"balance": False},
    {"cluster": (1, 1, 1), "swap": True},
    {"cluster": (1, 1, 1), "swap": True, "alternate": False},
    {"cluster": (1, 2, 1), "swap": True},
    {"tile": (64, 32, 256), "swap": True, "balance": True, "streaming": True},
]
"""These seldom win, so the fit would learn nothing of them."""
_WORTH_TIMING = 1.25
"""A kernel is timed wherever its estimate is within this factor of the best."""


def source_for(n: int, k: int) -> ModuleOp:
    terms = [
        Term("a", "bf16", "mk", (None, k), (k, 1)),
        Term("b", "bf16", "kn", (k, n), (1, k)),
        Term("out", "bf16", "mn", (None, n), (n, 1)),
    ]
    return layer_source(terms, None)


def subject_for(n: int, k: int) -> Subject:
    return subject_of(source_for(n, k), None)


def weights(count: int, seed: int) -> list[tuple[int, int]]:
    """N and K. Some have rows that straddle cache lines."""
    choose = random.Random(seed)
    found: list[tuple[int, int]] = []
    while len(found) < count:
        step = choose.choice([1024, 1024, 1024, 512, 512, 256, 256, 128, 64, 8])
        n, k = (round_up(_spread(choose, 900, most), step) for most in (30000, 20000))
        found += [(n, k)] * (n * k <= _MOST_WEIGHTS)
    return found


def kernels_for(n: int, k: int, device: dict[str, Any]) -> list[Timed]:
    choose = random.Random(f"{n} {k}")
    most = min(_MOST_ROWS, _MOST_MULTIPLIES // (n * k))
    bounds = np.geomspace(8, most, _ROW_COUNTS)
    rows = np.unique([_spread(choose, *each) for each in pairwise([1, *bounds])])
    target = target_named(device["target"])

    def ranked(kind: dict[str, Any], keep: int) -> list[list[Curve]]:
        """For each number of rows."""
        found = curves(subject_for(n, k), target, compile_pass(device | kind), rows, keep)
        cycles = np.reshape([each.cycles(rows) for each in found], (len(found), len(rows)))
        return [[found[each] for each in order[:_RIVALS]] for order in cycles.T.argsort()]

    chosen = [x for order in ranked({}, _SHORTLIST) for x in (order[0], choose.choice(order))]
    for kind in _RARE_KINDS:
        chosen += [x for order in ranked(kind, 3)[choose.randrange(4) :: 4] for x in order[:1]]
    cycles = {
        options_of(vars(x.candidate.plan), x.candidate.swapped): x.cycles(rows) for x in chosen
    }
    limits = np.min(list(cycles.values()), axis=0) * _WORTH_TIMING
    near = {options: rows[each <= limits].tolist() for options, each in cycles.items()}
    return [Timed(n, k, options, dict.fromkeys(ms, 0)) for options, ms in near.items() if ms]


def _spread(choose: random.Random, least: float, most: float) -> int:
    """Each octave is as likely as any other."""
    return round(exp(choose.uniform(log(least), log(most))))
