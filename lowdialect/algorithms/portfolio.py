"""Chooses a few plans that together serve a range of sizes nearly as well as all plans would.

This is the k-medians problem. Plans are added greedily, and exchanged while that helps.
"""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_STEEPNESS = 20
"""A loss of 1 / this counts double, since users remember their worst size."""
_LEAST_GAIN = 1e-3
"""A further plan is not worth compiling for less, on average."""


def portfolio(times: Floats, weights: Floats, most: int) -> list[int]:
    """At most `most` rows of `times`, which has a row for each plan and a column for each size."""
    losses = times / times.min(axis=0) - 1
    costs = losses * (1 + _STEEPNESS * losses) * weights / weights.sum()

    def best_beside(others: list[int]) -> tuple[float, int]:
        totals = np.minimum(costs, costs[others].min(axis=0, initial=np.inf)).sum(axis=1)
        return float(totals.min()), int(totals.argmin())

    chosen: list[int] = []
    cost = np.inf
    while len(chosen) < most and (found := best_beside(chosen))[0] < cost - _LEAST_GAIN:
        cost = found[0]
        chosen.append(found[1])
        while True:
            exchanges = [best_beside(chosen[:n] + chosen[n + 1 :]) for n in range(len(chosen))]
            if (best := min(exchanges))[0] >= cost:
                break
            cost, chosen[exchanges.index(best)] = best
    return chosen
