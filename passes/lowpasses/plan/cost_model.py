"""An estimate of how long a plan takes, by which the planner ranks plans. It is no measurement.

Three things can set the time, and the estimate is a soft maximum of them: the slowest block's own
work, step by step and wave by wave; the traffic to memory; and, since a busy chip runs at its power
limit, the energy that all blocks spend on multiplying and on moving operands.
"""

from collections.abc import Iterable
from math import ceil, prod
from typing import NamedTuple

from lowdialect.targets.atoms import MmaAtom
from lowdialect.targets.rates import Rates
from lowdialect.tile import Plan
from lowpasses.arrays import ArrayFacts
from lowpasses.plan.matmul_config import MatmulConfig


class Estimate(NamedTuple):
    cycles: int
    waves: float
    """Work items for each block."""
    bound: str
    """What limits the plan most."""


class Work(NamedTuple):
    """The sizes that a plan is judged at."""

    m: int
    n: int
    k: int
    batches: int
    num_sms: int

    def items(self, tile: tuple[int, ...], cluster: tuple[int, int, int]) -> int:
        """The number of output tiles, with those that only pad a cluster."""
        clusters_m = -(-self.m // (tile[0] * cluster[0]))
        clusters_n = -(-self.n // (tile[1] * cluster[1]))
        return self.batches * clusters_m * clusters_n * cluster[0] * cluster[1]


def rough_cycles(
    plan: Plan, mma_atom: MmaAtom, operands: Iterable[ArrayFacts], work: Work, rates: Rates
) -> float:
    """A quick guess, by which the planner picks the plans that are worth an `estimate`."""
    (rows, cols, _), (cm, cn, _), splits = plan.tile, plan.cluster, plan.split_k
    room, is_streamed = usable_sms(work.num_sms, plan.cluster), plan.schedule == "stream_k"
    waves = work.items(plan.tile, plan.cluster) * splits / max(room, 1)
    multiplies = 2 * rows * cols / mma_atom.flops_per_cycle
    loads = (rows + cols) * 2 / rates.sm_load
    fetched = (min(rows, work.m) / cn + min(cols, work.n) / cm) * 2
    fetched *= 1 + rates.odd_rows * any(_straddles(array, rates) for array in operands)
    limits = multiplies, loads, fetched * room / rates.cache_bandwidth
    tile = _soft_maximum(limits, rates.step_sharpness) * work.k / splits
    tile += rows * cols / rates.store / splits * (not plan.alternate)
    shared = (is_streamed or splits > 1) * (rates.split + 8 * rows * cols / rates.split_store)
    own = (waves if is_streamed else ceil(waves)) * tile + shared
    energy = multiplies * rates.multiply_energy + fetched * rates.cache_energy
    power = energy * work.k / splits * waves * room / work.num_sms
    return _soft_maximum((own + rates.cluster_start * (cm * cn > 1), power), rates.power_sharpness)


def usable_sms(num_sms: int, cluster: tuple[int, int, int]) -> int:
    """The SMs that such clusters can fill: each stays in one GPC, and some GPCs have SMs over."""
    return num_sms * 10 // 11 if prod(cluster) > 2 else num_sms


def _soft_maximum(times: Iterable[float], sharpness: float) -> float:
    times = tuple(times)
    top = max(times) or 1
    return top * float(sum((time / top) ** sharpness for time in times) ** (1 / sharpness))


def _straddles(array: ArrayFacts, rates: Rates) -> bool:
    pitches = (stride * array.element_bytes for stride in array.strides if stride and stride > 1)
    return any(pitch % rates.cache_line for pitch in pitches)


def estimate(config: MatmulConfig, work: Work, rates: Rates) -> Estimate:
    return _Model(config, work, rates).estimate()


class _Model:
    def __init__(self, config: MatmulConfig, work: Work, rates: Rates) -> None:
        self.config, self.plan, self.work, self.rates = config, config.plan, work, rates
        plan, is_streamed = config.plan, config.plan.schedule == "stream_k"
        self.items = work.items(plan.tile, plan.cluster) * plan.split_k
        blocks = min(prod(plan.grid or (self.items,)), work.num_sms * config.blocks_per_sm)
        self.busy = blocks if is_streamed else min(self.items, blocks)
        self.waves = self.items / blocks if is_streamed else ceil(self.items / blocks)
        self.sharing = ceil(self.busy / work.num_sms)
        self.steps = ceil(work.k / plan.tile[2] / plan.split_k)
        self.row_bytes = plan.tile[2] * config.mma_atom.element_bits // 8
        self.rows, self.cols = min(plan.tile[0], work.m), min(plan.tile[1], work.n)
        self.multiplies = 2 * prod(plan.tile) / config.mma_atom.flops_per_cycle
        self.is_interrupted = config.mma_atom.stalls_on_issue and not config.is_specialised

    def estimate(self) -> Estimate:
        plan, rates, limits = self.plan, self.rates, self._step_limits()
        clustered = prod(plan.cluster) - 1
        stalls = rates.shallow / max(plan.stages - 1, 1) ** 2 + rates.coupling * bool(clustered)
        step = _soft_maximum(limits.values(), rates.step_sharpness) * (1 + stalls)
        loop = self.steps * (step + rates.step + self._interruptions())
        epilogue = self._epilogue()
        # Another warpgroup, or another block on the same SM, multiplies during an epilogue.
        is_hidden = plan.alternate or self.sharing > 1
        own = self.waves * (
            _soft_maximum((loop, epilogue), rates.step_sharpness) if is_hidden else loop + epilogue
        )
        own += epilogue * is_hidden + self.steps * self._edge_delay(step)
        traffic = self._memory_bytes()
        spread = rates.few_clusters if clustered else rates.few_blocks
        drawn = traffic * (self.work.num_sms / min(self.busy, self.work.num_sms)) ** spread
        totals = {
            max(limits, key=limits.__getitem__): own,
            "memory": drawn / rates.memory_bandwidth * (1 + rates.apart * self._apart()),
            "power": self._energy(traffic),
        }
        fixed = rates.start + rates.cluster_start * bool(clustered) + self._reduction()
        fixed += rates.fill * self.config.stage_bytes / rates.sm_load
        *flowing, power = totals.values()
        unlimited = _soft_maximum(flowing, rates.sharpness)
        cycles = _soft_maximum((unlimited + fixed, power), rates.power_sharpness)
        return Estimate(round(cycles), self.waves, max(totals, key=totals.__getitem__))

    def _step_limits(self) -> dict[str, float]:
        """The cycles that each resource needs for one K step."""
        plan, rates, config = self.plan, self.rates, self.config
        ports = min(prod(plan.warps) * self.sharing / config.target.schedulers, 1)
        is_alone = prod(plan.warps) * self.sharing <= config.target.schedulers
        shared_rate = (
            rates.shared_bandwidth if config.mma_atom.reads_shared else rates.register_load
        )
        narrowest = min(array.align for array in config.problem.operands)
        (lhs, rhs), (rows, cols, _), (cm, cn, _) = config.problem.operands, plan.tile, plan.cluster
        asked = (rows / cn * self._waste(lhs) + cols / cm * self._waste(rhs)) * self.row_bytes
        return {
            "multiplies": self.multiplies
            * self.sharing
            / ports
            * (1 + rates.one_warpgroup * is_alone),
            "shared memory": self._shared_bytes() / shared_rate * self.sharing,
            "loads": config.stage_bytes * self.sharing / min(rates.sm_load, 4 * narrowest),
            "requests": asked * self.sharing / rates.sm_request,
            "cache": self._cache_bytes() * self.busy / rates.cache_bandwidth,
            "latency": max(rates.load_latency / max(plan.stages - 1, 0.5), rates.least_step),
        }

    def _interruptions(self) -> float:
        """The cycles of a step in which the warps of a one-role kernel do other work."""
        if not self.is_interrupted:
            return 0
        slowness = 1 + self.rates.short_rows * max(self.rates.cache_line / self.row_bytes - 1, 0)
        copies = self.config.stage_bytes * slowness / self.rates.copy_issue
        loads = (self._shared_bytes() - self.config.stage_bytes) / self.rates.load_issue
        return (copies + loads) * self.sharing + self.rates.barrier

    def _edge_delay(self, step: float) -> float:
        """What tiles on an edge add to the slowest block, for each step.

        TMA fills a row outside the array several times more slowly than it loads one inside.
        """
        if not self.config.is_specialised:
            return 0
        rates, outside, on_edge = self.rates, 0, 0.0
        for size, side, blocks in zip(
            self.work[:2], self.plan.tile, self.plan.cluster, strict=False
        ):
            outside += (rows := min(-size % (side * blocks), side))
            on_edge += bool(rows) / ceil(size / (side * blocks))
        inside = self.plan.tile[0] + self.plan.tile[1] - outside
        slow = (outside / rates.outside_load + inside / rates.inside_load) * self.row_bytes
        delay = _soft_maximum((step, slow * bool(outside)), rates.step_sharpness) - step
        return delay * max(self.waves * min(on_edge, 1), min(self.waves, 1))

    def _shared_bytes(self) -> float:
        """Shared-memory traffic for one K step: one write, and a read by each warp or warpgroup."""
        plan, mma_atom = self.plan, self.config.mma_atom
        warps_m, warps_n = plan.warps
        if mma_atom.reads_shared:
            warps_m = plan.tile[0] // (mma_atom.warps * mma_atom.shape[0])
        read = (plan.tile[0] * warps_n + plan.tile[1] * warps_m) * self.row_bytes
        return read + self.config.stage_bytes

    def _cache_bytes(self) -> float:
        """L2 traffic for one K step of one block. A cluster fetches what it shares only once."""
        (lhs, rhs), (cm, cn, _) = self.config.problem.operands, self.plan.cluster
        lines = self.rows / cn * self._waste(lhs) + self.cols / cm * self._waste(rhs)
        return lines * self.row_bytes

    def _waste(self, operand: ArrayFacts) -> float:
        """Each row that is asked for straddles one more line, so short rows waste the most."""
        shortness = (
            max(self.rates.cache_line / self.row_bytes, 1) if operand.inner_letter == "k" else 1
        )
        return 1 + self.rates.odd_rows * shortness * _straddles(operand, self.rates)

    def _epilogue(self) -> float:
        problem, results = self.config.problem, self.rows * self.cols
        moved = (
            sum(a.element_bytes for a in problem.arrays[2:] if {"m", "n"} <= set(a.axes)) * results
        )
        rate = self.rates.store
        if self.config.staging is None and problem.out.inner_letter != "n":
            rate /= 4
        elif self.is_interrupted:
            rate /= max(self.rates.narrow_store / problem.out.vector, 1)
        if self.config.staging is not None:
            rate *= 1 + self.rates.staged * self.config.staging_slots / self.config.pieces
        arithmetic = problem.epilogue_ops * results / 128
        return (
            (
                moved / rate * (1 + self.rates.odd_results * _straddles(problem.out, self.rates))
                + arithmetic
            )
            / self.plan.split_k
            + self.rates.tile
            + self.rates.piece * self.config.pieces
        )

    def _memory_bytes(self) -> float:
        """A wave reads a band of the lhs and a strip of the rhs; the cache may keep either."""
        (m, n, k, batches, _), problem = self.work, self.config.problem
        row, once = (
            k * problem.arrays[0].element_bytes,
            m * n * problem.out.element_bytes * batches / 2,
        )
        if (m + n) * row <= self.rates.cache_bytes or self.waves <= 1:
            return (m * self._crossings(1) + n * self._crossings(0)) * row * batches + once
        band = min(max(self.plan.swizzle, 1) * self.plan.cluster[0] * self.plan.tile[0], m)
        strip = min(self.busy * prod(self.plan.tile[:2]) / band, n)
        lhs = m if (band + strip) * row <= self.rates.cache_bytes else m * n / strip
        streamed = self.busy * (1 + self.waves % 1) * (self.plan.schedule == "stream_k")
        missed = streamed * self._cache_bytes() * self.steps * self.rates.unshared
        return (lhs + n * m / band) * row * batches + once + missed

    def _apart(self) -> float:
        """The share of the operands that each block of a cluster fetches for itself."""
        (m, n), (cm, cn, _) = self.work[:2], self.plan.cluster
        return (m * (cn == 1) + n * (cm == 1)) / (m + n) if cm * cn > 1 else 0

    def _crossings(self, axis: int) -> float:
        """Fresh data that several clusters ask for must reach both halves of the cache."""
        askers = ceil(self.work[axis] / (self.plan.tile[axis] * self.plan.cluster[axis]))
        return 1 + self.rates.crossing * (1 - 1 / askers)

    def _energy(self, traffic: float) -> float:
        rates = self.rates
        padded = self.items // self.plan.split_k * prod(self.plan.tile[:2])
        real = self.work.m * self.work.n * self.work.batches / padded
        step = real * (
            self.multiplies * rates.multiply_energy + self._shared_bytes() * rates.shared_energy
        )
        step += self._cache_bytes() * rates.cache_energy
        moved = traffic * rates.memory_energy + self._straddling_results() * rates.cache_energy
        return (step * self.steps * self.items + moved) / self.work.num_sms

    def _straddling_results(self) -> float:
        """The extra bytes of cache traffic. As with loads, narrow pieces waste the most."""
        out, staging = self.config.problem.out, self.config.staging
        if staging is None or not _straddles(out, self.rates):
            return 0
        rows = (
            self.work.m
            * self.work.n
            * self.work.batches
            / self.config.piece[out.inner_letter == "n"]
        )
        return rows * self.rates.cache_line * self.rates.odd_rows

    def _reduction(self) -> float:
        plan, rates = self.plan, self.rates
        shared = (
            prod(plan.tile[:2]) * self.config.mma_atom.accumulator_bits // 8 / rates.split_store
        )
        if plan.schedule == "stream_k":
            return rates.stream + shared * (1 + ceil(1 / self.waves))
        if plan.split_k == 1:
            return 0
        return rates.split + shared * (2 if self.config.splits_wait else 1 + plan.split_k)
