"""An estimate of how long a plan takes, by which the planner ranks plans. It is no measurement."""

from math import ceil, prod
from typing import NamedTuple

from lowdialect.targets.chips import Multiplier
from lowdialect.tile import Plan
from lowpasses.tile.recipe import Recipe

# Bytes a cycle, and cycles, fitted to an H100.
_UNIT_BANDWIDTH = 56
_CACHE_BANDWIDTH = 4400
_MEMORY_BANDWIDTH = 1650
_SHARED_BANDWIDTH = 128
_STORE_BANDWIDTH = 40
_LOAD_LATENCY = 1100
_STEP_OVERHEAD = 8
_TILE_OVERHEAD = 300
_CLUSTER_START = 500
_REDUCTION_START = 5000


class Estimate(NamedTuple):
    cycles: int
    waves: float
    """Work items for each block."""
    bound: str
    """What limits the steady loop."""


class Work(NamedTuple):
    """The sizes that a plan is judged at."""

    m: int
    n: int
    k: int
    batches: int
    units: int

    def items(self, tile: tuple[int, int, int], cluster: tuple[int, int, int]) -> int:
        """Tiles, with those that only fill up a cluster."""
        down, across = -(-self.m // (tile[0] * cluster[0])), -(-self.n // (tile[1] * cluster[1]))
        return self.batches * down * across * cluster[0] * cluster[1]


def least_cycles(plan: Plan, multiplier: Multiplier, work: Work) -> float:
    """A quick bound below `estimate`, which spares the planner most candidates."""
    waves = work.items(plan.tile, plan.cluster) * plan.split_k / work.units
    waves = waves if plan.schedule == "stream_k" else ceil(waves)
    return (
        waves * 2 * plan.tile[0] * plan.tile[1] * work.k / plan.split_k / multiplier.flops_per_cycle
    )


def estimate(recipe: Recipe, work: Work) -> Estimate:
    plan, problem = recipe.plan, recipe.problem
    (rows, cols, depth), (cm, cn, _) = plan.tile, plan.cluster
    m, n, k, _, units = work
    items = work.items(plan.tile, plan.cluster) * plan.split_k
    blocks = min(prod(plan.grid) if plan.grid else items, units * recipe.blocks_per_unit)
    waves = items / blocks if plan.schedule == "stream_k" else -(-items // blocks)
    busy = blocks if plan.schedule == "stream_k" else min(items, blocks)
    sharing = -(-busy // units)
    limits = _step_limits(recipe, busy, sharing, min(rows, m), min(cols, n))
    bound = max(limits, key=limits.__getitem__)
    loop = -(-k // (depth * plan.split_k)) * (limits[bound] + _STEP_OVERHEAD)
    results = min(rows, m) * min(cols, n)
    epilogue = results * problem.out.unit / _STORE_BANDWIDTH + _TILE_OVERHEAD
    cycles = waves * loop + epilogue * (1 if plan.alternate and loop > epilogue else waves)
    traffic = (m + n) * k * problem.arrays[0].unit + m * n * problem.out.unit
    if (streaming := traffic / _MEMORY_BANDWIDTH + epilogue) > cycles:
        cycles, bound = streaming + cycles / 16, "memory"
    if plan.split_k > 1 or plan.schedule == "stream_k":
        cycles += _REDUCTION_START + 2 * 4 * rows * cols / _STORE_BANDWIDTH
    return Estimate(round(cycles + _CLUSTER_START * (cm * cn > 1)), waves, bound)


def _step_limits(recipe: Recipe, busy: int, sharing: int, rows: int, cols: int) -> dict[str, float]:
    """The cycles that each resource needs for one K step. `rows` and `cols` hold real data."""
    plan, multiplier = recipe.plan, recipe.multiplier
    (down, across), (cm, cn, _) = plan.warps, plan.cluster
    row_bytes = plan.tile[2] * recipe.problem.arrays[0].unit
    readers = recipe.team_grid if multiplier.team_warps else plan.warps
    passes = plan.tile[0] // (down * multiplier.shape[0]) if multiplier.team_warps else 1
    fragments = (plan.tile[0] * readers[1] + plan.tile[1] * readers[0] * passes) * row_bytes
    ports = min(down * across * sharing / recipe.target.schedulers, 1)
    narrowest = min(array.align for array in recipe.problem.operands)
    return {
        "multiplies": 2 * prod(plan.tile) / multiplier.flops_per_cycle * sharing / ports,
        "shared memory": (fragments + recipe.stage_bytes) / _SHARED_BANDWIDTH * sharing,
        "loads": (rows + cols) * row_bytes / min(_UNIT_BANDWIDTH, 4 * narrowest) * sharing,
        "cache": (rows / cn + cols / cm) * row_bytes * busy / _CACHE_BANDWIDTH,
        "latency": _LOAD_LATENCY / max(plan.stages - 1, 1),
    }
