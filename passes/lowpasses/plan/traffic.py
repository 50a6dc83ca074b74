"""What a plan's blocks ask of the L2 cache and of memory, for the cost model."""

from collections.abc import Iterable, Sequence
from math import inf, prod
from typing import NamedTuple

import numpy as np

from lowdialect.algorithms.tiles.balanced import has_bands_of_columns
from lowdialect.layout.linear import COLUMN
from lowdialect.targets.rates import Rates
from lowdialect.tile.memory import AccessOp, WritingOp, moved
from lowdialect.tile.types import Axis
from lowpasses.arrays import ArrayFacts
from lowpasses.plan.config import KernelConfig
from lowpasses.plan.profile import held, held_axes
from lowpasses.plan.work import Amount, Work


class Operand(NamedTuple):
    """A tile that each step loads."""

    facts: ArrayFacts
    lines: Amount
    real_lines: Amount
    line_bytes: int
    sharers: int
    """The blocks of a cluster that want the same tile."""
    is_k_major: bool
    side: int


def operands_of(work: Work) -> list[Operand]:
    profile = work.profile
    assert profile.main is not None
    found = []
    for op in (op for op in profile.loads if op.parent is profile.main.op.parent):
        facts = profile.program.arrays[op.array]
        tile = held(op.result)
        sharers = max(
            (work.plan.cluster[side] for side in profile.shared_by.get(op, ())), default=1
        )
        line_bytes = work.step(tile.cols) * facts.element_bytes
        is_k_major = held_axes(op)[COLUMN] == facts.inner
        found.append(
            Operand(
                facts,
                work.step(tile.rows),
                work.real(tile.rows),
                line_bytes,
                sharers,
                is_k_major,
                profile.side_of(op.result),
            )
        )
    return found


def memory_waste(work: Work, operands: Sequence[Operand], rates: Rates, *, evicts: bool) -> Amount:
    """The factor by which the order of its reads slows the memory."""
    assert work.profile.main is not None
    m, n, _ = work.profile.main.axes
    is_lhs_larger = work.workload.extent(m) >= work.workload.extent(n)
    rows: Amount = np.where(is_lhs_larger, work.step(m), work.step(n))
    run = min((each.line_bytes for each in operands if each.is_k_major), default=inf)
    waste = (1 + rates.open_rows * rows / 256) * (1 + rates.each_run * rates.cache_line / run)
    if not evicts:
        return waste
    has_short_runs = any(each.line_bytes <= rates.cache_line for each in operands)
    return waste * (1 + rates.short_runs) if has_short_runs else waste / (1 + rates.streaming)


def requested_bytes(operands: Iterable[Operand], rates: Rates) -> Amount:
    """What one block asks the cache for in a step."""
    return sum(each.lines / each.sharers * _line_cost(each, rates) for each in operands)


def _line_cost(operand: Operand, rates: Rates) -> Amount:
    """In bytes. A request has its cost however short it is, and may straddle a cache line."""
    shortness = max(rates.cache_line / operand.line_bytes, 1) if operand.is_k_major else 1
    straddling = 1 + rates.odd_rows * shortness * straddles(operand.facts, rates)
    return operand.line_bytes * straddling * (1 + rates.half_lines * (shortness - 1))


def straddles(array: ArrayFacts, rates: Rates) -> bool:
    pitches = (stride * array.element_bytes for stride in array.strides if stride and stride > 1)
    return any(pitch % rates.cache_line for pitch in pitches)


class Traffic:
    """Of one launch of a kernel that has a product."""

    def __init__(self, config: KernelConfig, work: Work, rates: Rates) -> None:
        assert config.profile.main is not None
        self.config = config
        self.work = work
        self.rates = rates
        self.plan = plan = config.plan
        self.profile = config.profile
        self.main = config.profile.main
        self.num_sms = work.workload.num_sms
        self.tile = tuple(map(work.step if plan.balance else self.padded, self.main.axes))
        self.banded = int(plan.balance and has_bands_of_columns(plan.cluster))
        """The side that the tile order cuts into bands, and along which its blocks follow on."""
        self.operands = operands_of(work)
        is_streamed = plan.schedule == "stream_k"
        self.items = work.items * plan.split_k
        blocks = np.minimum(prod(plan.grid or (self.items,)), self.num_sms * config.blocks_per_sm)
        self.busy = blocks if is_streamed else np.minimum(self.items, blocks)
        self.waves = self.items / blocks if is_streamed else np.ceil(self.items / blocks)
        self.steps = np.ceil(work.trips(self.main.op) / plan.split_k)

    def padded(self, axis: Axis) -> Amount:
        is_balanced = axis == self.work.balanced
        return self.work.step(axis) if is_balanced else self.config.geometry.padded(axis)

    def cache_bytes(self, *, merging: bool = True) -> Amount:
        """L2 traffic for one step of one block. A cluster fetches what it shares only once."""
        return sum(
            each.real_lines
            / each.sharers
            * _line_cost(each, self.rates)
            / (self._merged(each) if merging else 1)
            for each in self.operands
        )

    def _merged(self, operand: Operand) -> Amount:
        """Clusters that ask for one tile in step have some of their requests merged."""
        if self.plan.schedule == "stream_k" or None in self.profile.grid_axes:
            return 1
        if straddles(operand.facts, self.rates) and self.config.is_specialised:
            return 1
        # On an H100, the loads of several products merge no better than multicasts do.
        merges_well = operand.sharers == 1 and len(self.profile.products) == 1
        rate = self.rates.merging if merges_well else self.rates.cluster_merging
        nearby = self.rates.neighbour_merging * self._are_neighbours(1 - operand.side)
        return (1 + (self._askers(operand) - 1) / rate) * (1 + nearby)

    def _are_neighbours(self, side: int) -> bool:
        """Whether the tiles along a side go to consecutive lone blocks, and so mostly one GPC."""
        return side == self.banded and prod(self.plan.cluster) * self.plan.split_k == 1

    def _askers(self, operand: Operand) -> Amount:
        """The clusters of a wave that want the same tiles of an operand."""
        pairs = zip(self.work.grid_tiles, self.plan.cluster, strict=False)
        counts = [tiles / blocks for tiles, blocks in pairs]
        most_across, most_along = counts[self.banded], counts[1 - self.banded]
        clusters = self.busy / (prod(self.plan.cluster) * self.plan.split_k)
        band = np.maximum(self.plan.swizzle, clusters / most_along)
        across = np.maximum(np.minimum(np.minimum(most_across, clusters), band), 1)
        return np.clip(clusters / across, 1, most_along) if operand.side == self.banded else across

    def real_elements(self, op: AccessOp) -> Amount:
        tile = held(moved(op))
        return prod(map(self.work.real, tile.shape)) * self.work.trips(op)

    def memory_bytes(self) -> Amount:
        """With what the order of the reads wastes."""
        waste = memory_waste(self.work, self.operands, self.rates, evicts=self.config.evicts_first)
        return (self._wanted_bytes() + self._dropped_bytes()) * waste

    def _wanted_bytes(self) -> Amount:
        """A wave reads a band of one operand and a strip of the other. The cache may keep both."""
        workload = self.work.workload
        rates = self.rates
        arrays = self.config.transfers.arrays
        m, n, k = map(workload.extent, self.main.axes)
        row = k * self.main.atom.element_bits // 8
        batches = workload.batches
        is_plain = len(self.operands) <= 2 and self.profile.grid_axes[0] is not None
        if not is_plain and not self.profile.is_chain:
            return self._each_once()
        once: Amount = sum(
            prod(map(workload.extent, held(op.value).shape)) * arrays[op.array].element_bytes
            for op in self.profile.writes
        )
        once = once * batches / 2
        if None in self.profile.grid_axes:
            return (m + n) * row * batches + once
        cached = (m * self._crossings(1) + n * self._crossings(0)) * row * batches
        across, along = (n, m) if self.banded else (m, n)
        blocks = max(self.plan.swizzle, 1) * self.plan.cluster[self.banded]
        band = np.minimum(blocks * self.tile[self.banded], across)
        strip = np.minimum(self.busy * prod(self.tile[:2]) / band, along)
        bands = np.where((band + strip) * row <= rates.cache_bytes, across, m * n / strip)
        banded = (bands + n * m / band) * row * batches
        fits = ((m + n) * row <= rates.cache_bytes) | (self.waves <= 1)
        return np.where(fits, cached, banded) + once + self._unshared_bytes()

    def _unshared_bytes(self) -> Amount:
        """Stream-K's blocks are at different K, and each that is too far behind fetches anew."""
        if self.plan.schedule != "stream_k":
            return 0
        blocks = prod(self.plan.cluster)
        workers = np.maximum(self.busy // blocks, 1)
        offsets = workers // np.gcd(self.items // blocks, workers)
        loads = [each.real_lines * each.line_bytes / each.sharers for each in self.operands]
        apart = np.clip(self.steps * self.busy * sum(loads) / self.rates.cache_bytes, 1, offsets)
        askers = (np.maximum(self._askers(each), 1) for each in self.operands)
        again = sum(x * (np.minimum(apart, n) - 1) / n for x, n in zip(loads, askers, strict=True))
        streamed = self.busy * np.minimum(1 + self.waves % 1, self.waves)
        return streamed * self.steps * again * self.rates.unshared

    def _dropped_bytes(self) -> Amount:
        """What later waves fetch again, since the cache dropped it first."""
        if not self.config.evicts_first:
            return 0
        later = (self.items - np.minimum(self.items, self.busy)) * self.steps
        return later * self.cache_bytes() * self.rates.dropped

    def _each_once(self) -> Amount:
        """The bytes of the loop's arrays, where the blocks that share a tile run together."""
        work = self.work
        loads = (op for op in self.profile.loads if op.parent is self.main.op.parent)
        total = 0.0
        for op in (*loads, *self.profile.writes):
            shape = held(moved(op)).shape
            tiles = prod(
                work.tiles(axis) for axis in self.profile.grid_axes if axis and axis in shape
            )
            facts = self.config.transfers.arrays[op.array]
            elements = self.real_elements(op) * tiles * work.workload.batches
            total = (
                total
                + np.minimum(elements, prod(size or inf for size in facts.shape))
                * facts.element_bytes
            )
        return total

    def _crossings(self, side: int) -> Amount:
        """Fresh data that several clusters ask for must reach both halves of the cache."""
        blocks = self.plan.cluster[side]
        askers = self.work.tiles(self.main.axes[side], blocks) // blocks
        share = self.rates.neighbours if self._are_neighbours(side) else 1
        return 1 + self.rates.crossing * share * (1 - 1 / askers)

    def straddling_results(self, op: WritingOp) -> Amount:
        """The extra bytes of cache traffic. As with loads, narrow pieces waste the most."""
        transfers = self.config.transfers
        workload = self.work.workload
        out = transfers.arrays[op.array]
        if transfers.stores[op].tile is None or not straddles(out, self.rates):
            return 0
        results = prod(map(workload.extent, held(op.value).shape)) * workload.batches
        rows = results / transfers.piece(op)[held_axes(op)[COLUMN] == out.inner]
        return rows * self.rates.cache_line * self.rates.odd_rows
