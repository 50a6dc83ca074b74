"""Fits the cost model's rates to timings, by least squares.

Only the ranking among the plans of one shape matters, and mostly that among its faster ones. So
each shape has an offset of its own, and a plan counts for less the slower it is.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from importlib.util import find_spec
from typing import NamedTuple

import numpy as np

from lowdialect.algorithms.portfolio import Floats
from lowdialect.errors import Error
from lowdialect.targets.rates import FITTED, H100_RATES, Rates
from lowdialect.targets.target import Target
from lowpasses.plan.by_rows import work_at
from lowpasses.plan.checks import checked_config
from lowpasses.plan.config import KernelConfig
from lowpasses.plan.cost_model import estimated_cycles
from lowpasses.plan.options import Options
from lowpasses.plan.planner import Search
from lowpasses.plan.work import Work
from lowtools.fitting.samples import subject_for
from lowtools.fitting.timings import Timed, plan_options
from lowtools.runtime.keywords import compile_pass

_CYCLES_PER_NANOSECOND = 1.75
_FOCUS = 3
"""How quickly a plan's weight falls with the logarithm of its slowdown."""
_OFFSET_WEIGHT = 0.3
_PRIOR_WEIGHT = 1.7
"""Holds a rate that the timings say little about near its start."""
_NOISE = 0.03
_STEP = 0.02
_MOST_ROUNDS = 15
_SEED_SHARE = 0.1
"""No factor moves a rate of zero, so that starts at this share of an H100's."""


class Loss(NamedTuple):
    """How much slower the planner's first choice is than the best kernel that was timed."""

    mean: float
    worst: float


def check_installed() -> None:
    if find_spec("scipy") is None:
        raise Error("fitting needs SciPy; install lowdialect's `fit` extra")


class Problem:
    def __init__(self, timings: Sequence[Timed], target: Target, num_sms: int) -> None:
        zeros = (name for name in FITTED if not getattr(target.rates, name))
        seeds = {name: getattr(H100_RATES, name) * _SEED_SHARE for name in zeros}
        self._start = target.rates._replace(**seeds)
        self._cases = list(_cases(timings, target, num_sms))
        shapes = [(m, each.n, each.k) for each in timings for m in each.nanoseconds]
        _, self._shape = np.unique(shapes, axis=0, return_inverse=True)
        nanoseconds = [time for each in timings for time in each.nanoseconds.values()]
        self._timed = np.log(np.array(nanoseconds) * _CYCLES_PER_NANOSECOND)

    def fitted(self) -> Rates:
        from scipy.optimize import least_squares

        def jacobian(logs: Floats) -> Floats:
            steps = np.eye(len(logs)) * _STEP
            ahead, behind = np.split(self._residuals(np.vstack([logs + steps, logs - steps])), 2)
            return np.transpose(ahead - behind) / (2 * _STEP)

        found = least_squares(
            lambda logs: self._residuals(logs[None])[0],
            np.zeros(len(FITTED)),
            jacobian,
            loss="soft_l1",
            f_scale=_NOISE,
            max_nfev=_MOST_ROUNDS,
        )
        rates = self._scaled(found.x[None])
        return self._start._replace(**{x: float(f"{getattr(rates, x).item():.3g}") for x in FITTED})

    def loss(self, rates: Rates) -> Loss:
        (estimated,) = self._estimated(rates, 1)
        by_shape = np.lexsort((estimated, self._shape))
        firsts = by_shape[np.unique(self._shape[by_shape], return_index=True)[1]]
        slowdowns = np.exp(self._above_best(self._timed[None])[0, firsts]) - 1
        return Loss(float(slowdowns.mean()), float(slowdowns.max()))

    def _scaled(self, logs: Floats) -> Rates:
        """Each fitted rate becomes a column, with a row for each row of `logs`."""
        factors = zip(FITTED, np.exp(logs).T[..., None], strict=True)
        scaled = {name: getattr(self._start, name) * x for name, x in factors}
        # Saving more than the whole would make a time negative.
        scaled["narrower"] = np.minimum(scaled["narrower"], 1)
        # Below 1, a soft maximum is more than the sum of its terms.
        scaled["power_sharpness"] = np.maximum(scaled["power_sharpness"], 1)
        return self._start._replace(**scaled)

    def _estimated(self, rates: Rates, rows: int) -> Floats:
        rates = rates._replace(lone_margin=0)  # It stands for what these timings do not show.
        cycles = (estimated_cycles(*each, rates) for each in self._cases)
        return np.asarray(np.log(np.hstack([np.reshape(each, (rows, -1)) for each in cycles])))

    def _above_best(self, logs: Floats) -> Floats:
        best = np.full((self._shape.max() + 1, len(logs)), np.inf)
        np.minimum.at(best, self._shape, logs.T)
        return np.asarray(logs - best[self._shape].T)

    def _residuals(self, logs: Floats) -> Floats:
        estimated = self._estimated(self._scaled(logs), len(logs))
        slowdowns = np.minimum(self._above_best(self._timed[None]), self._above_best(estimated))
        weights = np.exp(-_FOCUS * slowdowns)
        errors = estimated - self._timed
        pairs = zip(weights, errors, strict=True)
        offsets = np.array(
            [np.bincount(self._shape, w * e) / np.bincount(self._shape, w) for w, e in pairs]
        )
        within = weights * (errors - offsets[:, self._shape])
        return np.hstack([within, _OFFSET_WEIGHT * offsets, _PRIOR_WEIGHT * logs])


def _cases(
    timings: Sequence[Timed], target: Target, num_sms: int
) -> Iterator[tuple[KernelConfig, Work]]:
    @cache
    def search_for(n: int, k: int, swapped: bool, tensor_memory: bool) -> Search:
        options = Options(compute_units=num_sms, tensor_memory=tensor_memory)
        return Search(subject_for(n, k), target, options, swapped=swapped)

    def case(n: int, k: int, text: str, nanoseconds: dict[int, int]) -> tuple[KernelConfig, Work]:
        typed = plan_options(text)
        given = vars(compile_pass(typed))
        search = search_for(n, k, given["swap"], given["tensor_memory"])
        choices = {key: given[key] for key in typed if key != "swap"}
        draft = replace(search.drafts.base, promote=False, **choices)
        plan = replace(search.complete(draft).plan, stages=draft.stages)
        config = checked_config(search.profile, plan, target)
        return config, work_at(search, plan, np.array(list(nanoseconds)))

    for each in timings:
        try:
            yield case(*each)
        except Error as error:
            kernel = f"{each.n};{each.k};{each.options}"
            raise Error(f"`{kernel}` is no kernel for {target.name}: {error.message}") from None
