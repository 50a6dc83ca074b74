"""Judges plans over a range of the one size that is left to the launch, such as a layer's M."""

from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lowdialect.errors import Error
from lowdialect.targets.target import Target
from lowdialect.tile.decisions import Plan
from lowpasses.plan.checks import checked_config
from lowpasses.plan.cost_model import estimated_cycles, rough_cycles
from lowpasses.plan.legality import why_not_balanced
from lowpasses.plan.options import Options
from lowpasses.plan.planner import Candidate, Search, Subject, likely_searches
from lowpasses.plan.work import Work

Rows = NDArray[np.int64]

_DERIVED = ("target", "align", "shared_bytes")


class Curve(NamedTuple):
    """A plan, and the search that found it."""

    candidate: Candidate
    search: Search

    def cycles(self, rows: Rows) -> NDArray[np.float64]:
        """Its estimate at each number of rows."""
        search = self.search
        plan = self.candidate.plan
        config = checked_config(search.profile, plan, search.target)
        work = work_at(search, plan, rows)
        cycles = estimated_cycles(config, work, search.rates)
        if config.is_specialised and not plan.balance:
            axis = _row_axis(search)
            past_the_end = 1 - rows / (work.tiles(axis) * work.step(axis))
            cycles = cycles * (1 + search.rates.ragged_margin * past_the_end)
        return np.broadcast_to(cycles, rows.shape)

    @property
    def options(self) -> dict[str, Any]:
        """Those that give this very plan, whatever size is expected."""
        chosen = vars(self.candidate.plan) | {"swap": self.candidate.swapped}
        names = (field.name for field in fields(Plan) if field.name not in _DERIVED)
        return {name: chosen[name] for name in names}


def work_at(search: Search, plan: Plan, rows: Rows) -> Work:
    return Work(search.workload.resized(_row_axis(search), rows), plan)


def curves(
    subject: Subject, target: Target, options: Options, rows: Rows, keep: int
) -> list[Curve]:
    """For each of `rows`, so many usual plans as `keep`, which seem best there. None is risky."""
    options = replace(options, expect=(int(rows.min()),) * 3)
    found = (_best(each, rows, keep) for each in likely_searches(subject, target, options))
    return next(filter(None, found), [])


def _row_axis(search: Search) -> str:
    """Swapping moves it from the product's M to its N."""
    profile = search.profile
    return next(axis for axis in profile.free_axes if profile.indices.length(axis) is None)


def _best(searches: Sequence[Search], rows: Rows, keep: int) -> list[Curve]:
    drafts = [each for search in searches for each in _drafts(search, rows)]
    guesses = [_guess(search, draft, rows) for search, draft in drafts]
    tried: dict[int, Curve | None] = {}
    for order in np.reshape(guesses, (len(drafts), len(rows))).T.argsort(kind="stable"):
        wanted = keep
        for index in order:
            if index not in tried:
                tried[index] = _completed(*drafts[index])
            if not (wanted := wanted - (tried[index] is not None)):
                break
    return [each for each in tried.values() if each is not None]


def _drafts(search: Search, rows: Rows) -> list[tuple[Search, Plan]]:
    """Which are worth trying depends on the rows, so one size is taken from each octave."""
    if search.options.balance and why_not_balanced(search.profile):
        return []
    if search.drafts.can_balance and search.options.balance is None:
        # One balanced plan does as well as the best fixed tile for each size.
        search = search.with_options(balance=True)
    octaves = {(size - 1).bit_length(): size for size in sorted(rows.tolist())}
    searches = (search.resized(_row_axis(search), size) for size in octaves.values())
    found = {draft: each for each in searches for draft in each.drafts}
    return [(each, draft) for draft, each in found.items()]


def _guess(search: Search, draft: Plan, rows: Rows) -> NDArray[np.float64]:
    is_valid = min(*draft.tile, *draft.cluster, draft.split_k) > 0
    cycles = rough_cycles(work_at(search, draft, rows), search.rates) if is_valid else 0
    return np.broadcast_to(cycles, rows.shape)


def _completed(search: Search, draft: Plan) -> Curve | None:
    try:
        candidate = search.complete(draft)
    except Error:
        return None
    return None if candidate.is_risky else Curve(candidate, search)
