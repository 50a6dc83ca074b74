"""An estimate of how long a plan takes, by which the planner ranks plans. It is no measurement.

Three things can set the time, and the estimate is a soft maximum of them: the slowest block's own
work, step by step and wave by wave; the traffic to memory; and, since a busy chip runs at its power
limit, the energy that all blocks spend on multiplying and on moving operands.

A *step* is one trip of the loop around the main product.
"""

from collections.abc import Iterable, Sequence
from functools import reduce
from math import inf, prod
from typing import NamedTuple

import numpy as np

from lowdialect.algorithms.tiles.balanced import has_bands_of_columns
from lowdialect.dtypes import size_of
from lowdialect.layout.linear import COLUMN
from lowdialect.targets.rates import Rates
from lowdialect.tile.compute import FullOp, TileMapOp
from lowdialect.tile.memory import AccessOp, WritingOp, moved
from lowdialect.tile.types import Axis
from lowpasses.arrays import ArrayFacts
from lowpasses.plan.config import KernelConfig
from lowpasses.plan.profile import Mma, family_of, held, held_axes
from lowpasses.plan.work import Amount, Work, instructions, span_widths, usable_sms
from lowpasses.tile.fuse_maps import is_edge

LANES = 128
"""The elementwise instructions of an SM in one cycle."""

# These three rank attention's tiles as an H100 does. They are no part of the fit.
_EXPOSED = 0.1
"""The share of a lone warpgroup's elementwise instructions that delays its next product."""
_RESHAPING_LATENCY = 300
_PAIRED = 3
"""The instructions for each element of a map that computes in pairs, with its share of the rest."""
_UNHIDDEN = 0.6
"""The stalls between those instructions, for a lone warpgroup."""
_CUT_COST = 1
"""The cycles that the pipeline loses for each byte of a tile that the loader's one warp copies."""
_TURNED = 16
"""The elements that plain loads take from a tile's columns in a cycle: two lanes share a bank."""
_SHARED_PORT = 0.7
"""The share of those loads that another warpgroup's products do not hide, as timed for i8."""
_LONG_RUN = 3
"""The waves after the first from which all of `Rates.lone_margin` applies."""


class Estimate(NamedTuple):
    cycles: int
    waves: float
    """Work items for each block."""
    bound: str
    """What limits the plan most."""


class _Operand(NamedTuple):
    """A tile that each step loads."""

    facts: ArrayFacts
    lines: Amount
    real_lines: Amount
    line_bytes: int
    sharers: int
    """The blocks of a cluster that want the same tile."""
    is_k_major: bool
    side: int


def _operands(work: Work) -> list[_Operand]:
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
            _Operand(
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


def _multiplies(work: Work, steps: float) -> Amount:
    """The cycles of all products, for each step."""
    return sum(
        2
        * prod(map(work.multiplied, each.axes))
        / each.atom.flops_per_cycle
        * work.trips(each.op)
        / steps
        for each in work.profile.products
    )


def rough_cycles(work: Work, rates: Rates) -> Amount:
    """A quick guess, by which the planner picks the plans that are worth an `estimate`."""
    plan = work.plan
    main = work.profile.main
    assert main is not None
    num_sms = work.workload.num_sms
    room = max(usable_sms(num_sms, plan.cluster), 1)
    is_streamed = plan.schedule == "stream_k"
    is_clustered = prod(plan.cluster) > 1
    waves = work.items * plan.split_k / room
    results = work.step(main.axes[0]) * work.step(main.axes[1])
    k = main.axes[2]
    trips = work.trips(main.op)
    multiplies = _multiplies(work, trips)
    trips = trips * work.workload.extent(k) / work.step(k) / work.tiles(k)
    steps = trips / plan.split_k
    operands = _operands(work)
    stage = sum(each.lines * each.line_bytes for each in operands)
    asked = _requested_bytes(operands, rates)
    limits = multiplies, stage / rates.sm_load, asked / rates.sm_request, rates.least_step
    step = soft_maximum(limits, rates.step_sharpness)
    item = step * steps * (1 + rates.coupling * is_clustered)
    item = item + 2 * results / rates.store / plan.split_k / (1 + plan.alternate) / (
        1 + rates.staged
    )
    own = (waves if is_streamed else np.ceil(waves)) * item
    sides = (work.workload.extent(main.axes[each.side]) * each.line_bytes for each in operands)
    dropped = plan.streaming * np.maximum(work.items - room, 0) * asked * rates.dropped
    waste = _memory_waste(work, operands, rates, evicts=plan.streaming)
    traffic = (sum(sides) + dropped) * trips * waste
    unlimited = soft_maximum((own, traffic / rates.memory_bandwidth), rates.sharpness)
    shared = 8 * results / rates.split_store
    fixed = rates.start + rates.fill * stage / rates.sm_load
    fixed = fixed + is_streamed * (rates.stream + shared)
    fixed = fixed + (plan.split_k > 1) * (rates.split + shared) * np.ceil(waves)
    energy = multiplies * rates.multiply_energy + asked * rates.cache_energy
    power = (energy * steps * waves * room + traffic * rates.memory_energy) / num_sms
    return soft_maximum((unlimited + fixed, power), rates.power_sharpness)


def _memory_waste(
    work: Work, operands: Sequence[_Operand], rates: Rates, *, evicts: bool
) -> Amount:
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


def _requested_bytes(operands: Iterable[_Operand], rates: Rates) -> Amount:
    """What one block asks the cache for in a step."""
    return sum(each.lines / each.sharers * _line_cost(each, rates) for each in operands)


def _line_cost(operand: _Operand, rates: Rates) -> Amount:
    """In bytes. A request has its cost however short it is, and may straddle a cache line."""
    shortness = max(rates.cache_line / operand.line_bytes, 1) if operand.is_k_major else 1
    straddling = 1 + rates.odd_rows * shortness * _straddles(operand.facts, rates)
    return operand.line_bytes * straddling * (1 + rates.half_lines * (shortness - 1))


def soft_maximum(times: Iterable[Amount], sharpness: Amount) -> Amount:
    times = tuple(times)
    top = reduce(np.maximum, times, 1e-9)
    return top * sum((time / top) ** sharpness for time in times) ** (1 / sharpness)


def _straddles(array: ArrayFacts, rates: Rates) -> bool:
    pitches = (stride * array.element_bytes for stride in array.strides if stride and stride > 1)
    return any(pitch % rates.cache_line for pitch in pitches)


def estimate(config: KernelConfig, work: Work, rates: Rates) -> Estimate:
    """For a kernel that has a product."""
    model = _Model(config, work, rates)
    cycles, limits, totals = model.times()
    bound = max(totals, key=totals.__getitem__)
    bound = max(limits, key=limits.__getitem__) if bound == "steps" else bound
    return Estimate(round(cycles), float(model.waves), bound)


def estimated_cycles(config: KernelConfig, work: Work, rates: Rates) -> Amount:
    """Those of `estimate`. The work's extents and the rates may be arrays, which broadcast."""
    return _Model(config, work, rates).times()[0]


class _Model:
    def __init__(self, config: KernelConfig, work: Work, rates: Rates) -> None:
        assert config.profile.main is not None
        self.config = config
        self.work = work
        self.rates = rates
        self.plan = plan = config.plan
        self.profile = config.profile
        self.main = config.profile.main
        self.num_sms = work.workload.num_sms
        self.tile = tuple(map(work.step if plan.balance else self._padded, self.main.axes))
        self.banded = int(plan.balance and has_bands_of_columns(plan.cluster))
        """The side that the tile order cuts into bands, and along which its blocks follow on."""
        self.operands = _operands(work)
        self.stage_bytes = sum(each.lines * each.line_bytes for each in self.operands)
        if config.transfers.is_paired:
            self.stage_bytes = config.memory.stage_bytes
        is_streamed = plan.schedule == "stream_k"
        self.items = work.items * plan.split_k
        blocks = np.minimum(prod(plan.grid or (self.items,)), self.num_sms * config.blocks_per_sm)
        self.busy = blocks if is_streamed else np.minimum(self.items, blocks)
        self.waves = self.items / blocks if is_streamed else np.ceil(self.items / blocks)
        self.sharing = np.ceil(self.busy / self.num_sms)
        self.steps = np.ceil(work.trips(self.main.op) / plan.split_k)
        self.multiplies = _multiplies(work, work.trips(self.main.op))
        self.is_interrupted = self.main.atom.stalls_on_issue and not config.is_specialised

    def _padded(self, axis: Axis) -> Amount:
        is_balanced = axis == self.work.balanced
        return self.work.step(axis) if is_balanced else self.config.geometry.padded(axis)

    def times(self) -> tuple[Amount, dict[str, Amount], dict[str, Amount]]:
        """The cycles, what limits a step, and what limits the whole."""
        plan = self.plan
        rates = self.rates
        limits = self._step_limits()
        is_clustered = prod(plan.cluster) > 1
        stalls = rates.shallow / np.maximum(self._depth(), 1) ** 2 + rates.coupling * is_clustered
        limits["multiplies"] = limits["multiplies"] / (1 + stalls * np.minimum(rates.covered, 1))
        step = soft_maximum(limits.values(), rates.step_sharpness) * (1 + stalls)
        loop = (
            self.steps * (step + self._interruptions())
            + self._between_products()
            + self._cut_tiles()
        )
        epilogue = self._epilogue()
        # Another warpgroup, role, or block on the same SM multiplies during an epilogue.
        is_hidden = (self.sharing > 1) | plan.alternate | self.config.tensor.is_double_buffered
        item = np.where(
            is_hidden, soft_maximum((loop, epilogue), rates.step_sharpness), loop + epilogue
        )
        own = (
            self.waves * item * self._evenness()
            + epilogue * is_hidden
            + self.steps * self._edge_delay(step)
        )
        waste = _memory_waste(self.work, self.operands, rates, evicts=self.config.evicts_first)
        traffic = (self._memory_bytes() + self._dropped_bytes()) * waste
        spread = rates.few_blocks * (not is_clustered)
        drawn = traffic * (self.num_sms / np.minimum(self.busy, self.num_sms)) ** spread
        tail = epilogue * np.minimum(rates.last_epilogue, 1)
        totals = {
            "steps": np.maximum(own - tail, 0),
            "memory": drawn / rates.memory_bandwidth,
            "power": self._energy(traffic),
        }
        fixed = rates.start + rates.cluster_start * is_clustered + self._reduction()
        fixed = fixed + rates.fill * self.stage_bytes / rates.sm_load + tail
        *flowing, power = totals.values()
        drift = rates.drift * (not is_clustered) * (1 - 1 / np.maximum(self.waves, 1))
        unlimited = soft_maximum(flowing, rates.sharpness) * (1 + drift)
        cycles = soft_maximum((unlimited + fixed, power), rates.power_sharpness)
        is_long = np.clip((self.waves - 1) / _LONG_RUN, 0, 1)
        could_cluster = not is_clustered and None not in self.profile.grid_axes
        return cycles * (1 + rates.lone_margin * is_long * could_cluster), limits, totals

    def _evenness(self) -> Amount:
        """Over several waves, a block takes some of the narrower balanced spans too."""
        if (axis := self.work.balanced) is None:
            return 1
        mean = self.work.workload.extent(axis) / self.work.tiles(axis) / self.work.step(axis)
        return 1 - self.rates.narrower * (1 - mean) * (self.waves > 1)

    def _depth(self) -> Amount:
        """The slots that can fill while one is read. Each product of a chain has its own."""
        in_step = sum(each.op.parent is self.main.op.parent for each in self.profile.products)
        stages = self.config.memory.stages_at(self.tile[1])
        return stages * (in_step if self.profile.is_chain else 1) - 1

    def _step_limits(self) -> dict[str, Amount]:
        """The cycles that each resource needs for one step."""
        rates = self.rates
        warps = prod(self.plan.warps) * self.sharing
        ports = np.minimum(warps / self.config.target.schedulers, 1)
        is_alone = warps <= self.config.target.schedulers
        shared_rate = rates.shared_bandwidth if self.main.atom.reads_shared else rates.register_load
        latency = rates.load_latency + rates.cluster_latency * (prod(self.plan.cluster) > 1)
        narrowest = min((each.facts.align for each in self.operands), default=16)
        load_rate = np.minimum(rates.sm_load, rates.accesses * narrowest)
        asked = _requested_bytes(self.operands, self.rates)
        return {
            "multiplies": self.multiplies
            * self.sharing
            / ports
            * (1 + rates.one_warpgroup * is_alone),
            "shared memory": self._shared_bytes() / shared_rate * self.sharing,
            "loads": self.stage_bytes * self.sharing / load_rate,
            "requests": asked * self.sharing / rates.sm_request,
            "cache": self._cache_bytes() * self.busy / rates.cache_bandwidth,
            "operands": np.maximum(self._computed_operands(), self._turned_operand()),
            "latency": np.maximum(latency / np.maximum(self._depth(), 0.5), rates.least_step),
        }

    def _computed_operands(self) -> Amount:
        """The cycles of a step's instructions that make operands in registers."""
        profile = self.profile
        if not profile.streams_operands:
            return 0
        paired = set(map(profile.paired_source, profile.reshapings))
        maps = (op for op in profile.program.all_of(TileMapOp) if op.parent is self.main.op.parent)
        issued = sum(
            self.work.elements(op) * (_PAIRED if op in paired else instructions(op))
            for op in maps
            if not is_edge(op)
        )
        warpgroups = max(prod(self.plan.warps) // self.config.target.schedulers, 1)
        return issued / LANES * (1 + _UNHIDDEN / warpgroups)

    def _turned_operand(self) -> Amount:
        """The cycles of a step whose lhs is loaded element by element, and then multiplied."""
        if not self.config.transfers.loads_lhs(self.main):
            return 0
        tile_m, _, tile_k = self.tile
        warpgroups = prod(self.config.geometry.groups)
        loads = tile_m * tile_k / _TURNED
        return self.multiplies + loads * (_SHARED_PORT if warpgroups > 1 else 1)

    def _between_products(self) -> Amount:
        """The cycles of a work item's maps and reductions that no other warps' products hide."""
        profile = self.profile
        if profile.only_accumulates or (profile.streams_operands and not profile.is_chain):
            return 0
        work = self.work
        eager = (op for op in profile.program.ops if op not in profile.lazy)
        issued = sum(
            work.trips(op) * instructions(op) * work.elements(op)
            for op in eager
            if instructions(op)
        )
        waits = sum(map(work.trips, profile.reshapings)) * _RESHAPING_LATENCY
        waits += sum(map(work.trips, self.config.transfers.trips)) * 2 * self.rates.barrier
        warps = prod(self.plan.warps) * (1 + self.plan.alternate) * self.sharing
        groups = np.maximum(warps // self.config.target.schedulers, 1)
        takes_turns = self.plan.tensor_memory and not self.config.early_products
        exposed = 1 if takes_turns and profile.is_chain else _EXPOSED
        return issued / LANES * exposed * self.sharing / groups + waits * self.sharing

    def _cut_tiles(self) -> Amount:
        """Where a loop ends inside a tile, the loader's one warp copies that tile by itself.

        Only on a diagonal does the plan decide whether it ends there.
        """
        if not self.work.workload.triangular:
            return 0
        rows = self.work.step(self.profile.grid_axes[0] or 1)
        total = 0.0
        for op in self.config.transfers.bulk:
            axis = held(op.result).cols
            if self.config.geometry.is_cut(op, COLUMN) and rows % self.work.step(axis):
                total += (
                    self.config.transfers.slot_bytes(self.config.transfers.copies[op]) * _CUT_COST
                )
        return total

    def _interruptions(self) -> Amount:
        """The cycles of a step in which the warps of a one-role kernel do other work."""
        if not self.is_interrupted:
            return 0
        rates = self.rates
        copies = sum(
            each.lines
            * each.line_bytes
            * (1 + rates.short_rows * max(rates.cache_line / each.line_bytes - 1, 0))
            for each in self.operands
        )
        loads = (self._shared_bytes() - self.stage_bytes) / rates.load_issue
        return (copies / rates.copy_issue + loads) * self.sharing + rates.barrier

    def _edge_delay(self, step: Amount) -> Amount:
        """What tiles on an edge add to the slowest block, for each step.

        TMA fills a row outside the array several times more slowly than it loads one inside.
        """
        if not self.config.is_specialised or None in self.profile.grid_axes:
            return 0
        rates = self.rates
        outside = 0
        on_edge = 0.0
        for side, axis in enumerate(self.main.axes[:2]):
            size = self.work.workload.extent(axis)
            count = self.work.tiles(axis, self.plan.cluster[side])
            rows = np.minimum(count * self.tile[side] - size, self.tile[side])
            if axis == self.work.balanced:
                widths = span_widths(self.profile, self.plan)
                rows = np.clip(count * widths.start - size, -size % widths.step, self.tile[side])
            # The block that has the last share of a multicast fills it for all.
            sharers = self.plan.cluster[1 - side]
            outside = outside + np.minimum(rows * sharers, self.tile[side])
            on_edge = on_edge + (rows > 0) * self.plan.cluster[side] / count
        inside = self.tile[0] + self.tile[1] - outside
        line_bytes = self.tile[2] * self.main.atom.element_bits // 8
        slow = (outside / rates.outside_load + inside / rates.inside_load) * line_bytes
        delay = soft_maximum((step, slow * (outside > 0)), rates.step_sharpness) - step
        return delay * np.maximum(self.waves * np.minimum(on_edge, 1), np.minimum(self.waves, 1))

    def _shared_bytes(self) -> Amount:
        """Shared-memory traffic for one step: one write, and a read by each warp or warpgroup."""
        in_step = (each for each in self.profile.products if each.op.parent is self.main.op.parent)
        return sum(map(self._operand_reads, in_step)) + self.stage_bytes

    def _operand_reads(self, product: Mma) -> Amount:
        atom = product.atom
        rows, cols, tile_k = map(self._padded, product.axes)
        warps_m, warps_n = self.plan.warps
        if atom.reads_shared:
            warps_m = rows // (atom.warps * atom.shape[0])
        rows *= family_of(product.operands[0]) == "shared"
        return (rows * warps_n + cols * warps_m) * tile_k * atom.element_bits // 8

    def _cache_bytes(self, *, merging: bool = True) -> Amount:
        """L2 traffic for one step of one block. A cluster fetches what it shares only once."""
        return sum(
            each.real_lines
            / each.sharers
            * _line_cost(each, self.rates)
            / (self._merged(each) if merging else 1)
            for each in self.operands
        )

    def _merged(self, operand: _Operand) -> Amount:
        """Clusters that ask for one tile in step have some of their requests merged."""
        if self.plan.schedule == "stream_k" or None in self.profile.grid_axes:
            return 1
        if _straddles(operand.facts, self.rates) and self.config.is_specialised:
            return 1
        # On an H100, the loads of several products merge no better than multicasts do.
        merges_well = operand.sharers == 1 and len(self.profile.products) == 1
        rate = self.rates.merging if merges_well else self.rates.cluster_merging
        nearby = self.rates.neighbour_merging * self._are_neighbours(1 - operand.side)
        return (1 + (self._askers(operand) - 1) / rate) * (1 + nearby)

    def _are_neighbours(self, side: int) -> bool:
        """Whether the tiles along a side go to consecutive lone blocks, and so mostly one GPC."""
        return side == self.banded and prod(self.plan.cluster) * self.plan.split_k == 1

    def _askers(self, operand: _Operand) -> Amount:
        """The clusters of a wave that want the same tiles of an operand."""
        pairs = zip(self.work.grid_tiles, self.plan.cluster, strict=False)
        counts = [tiles / blocks for tiles, blocks in pairs]
        most_across, most_along = counts[self.banded], counts[1 - self.banded]
        clusters = self.busy / (prod(self.plan.cluster) * self.plan.split_k)
        band = np.maximum(self.plan.swizzle, clusters / most_along)
        across = np.maximum(np.minimum(np.minimum(most_across, clusters), band), 1)
        return np.clip(clusters / across, 1, most_along) if operand.side == self.banded else across

    def _real_elements(self, op: AccessOp) -> Amount:
        tile = held(moved(op))
        return prod(map(self.work.real, tile.shape)) * self.work.trips(op)

    def _epilogue(self) -> Amount:
        """A branch that only fills with a constant is taken to be rare."""
        usual = (op for op in self.profile.writes if not isinstance(op.value.owner, FullOp))
        return sum(map(self._store, usual)) + self.rates.tile

    def _store(self, op: WritingOp) -> Amount:
        rates = self.rates
        transfers = self.config.transfers
        out = transfers.arrays[op.array]
        inputs = [each for each in self.profile.lazy_loads(op.value) if 1 not in each.tile.shape]
        results = self._real_elements(op)
        touched = (
            sum(transfers.arrays[each.array].element_bytes for each in (op, *inputs)) * results
        )
        is_staged = transfers.stores[op].tile is not None
        pieces = transfers.pieces(op) if is_staged else 1
        rate = rates.store
        if not is_staged and held_axes(op)[COLUMN] != out.inner:
            rate = rate / rates.scattered
        elif self.is_interrupted:
            rate = rate / max(rates.narrow_store / out.vector, 1)
        if is_staged:
            rate = rate * (1 + rates.staged * self.config.memory.slots[op] / pieces)
        arithmetic = sum(map(instructions, self.profile.lazy_ops(op.value))) * results / LANES
        storing = touched / rate * (1 + rates.odd_results * _straddles(out, rates))
        staging = rates.piece * pieces * (1 + rates.narrow_pieces * self._narrowness(op))
        return (storing + arithmetic) / self.plan.split_k + staging

    def _narrowness(self, op: WritingOp) -> float:
        """By how much the lines of a staged piece fall short of a cache line, as a multiple."""
        transfer = self.config.transfers.stores[op]
        if transfer.tile is None:
            return 0
        line = transfer.tile.rows if transfer.column_major else transfer.tile.cols
        return max(self.rates.cache_line / size_of(transfer.tile.dtype, line) - 1, 0)

    def _memory_bytes(self) -> Amount:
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
        return later * self._cache_bytes() * self.rates.dropped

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
            elements = self._real_elements(op) * tiles * work.workload.batches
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

    def _energy(self, traffic: Amount) -> Amount:
        rates = self.rates
        work = self.work
        sides = zip(self.main.axes[:2], self.plan.cluster, strict=False)
        real = prod(
            work.workload.extent(axis) / (work.tiles(axis, n) * work.step(axis))
            for axis, n in sides
        )
        step = real * (
            self.multiplies * rates.multiply_energy + self._shared_bytes() * rates.shared_energy
        )
        step = step + self._cache_bytes(merging=False) * rates.cache_energy
        straddling = sum(map(self._straddling_results, self.profile.writes))
        carried = traffic * rates.memory_energy + straddling * rates.cache_energy
        return (step * self.steps * self.items + carried) / self.num_sms

    def _straddling_results(self, op: WritingOp) -> Amount:
        """The extra bytes of cache traffic. As with loads, narrow pieces waste the most."""
        transfers = self.config.transfers
        workload = self.work.workload
        out = transfers.arrays[op.array]
        if transfers.stores[op].tile is None or not _straddles(out, self.rates):
            return 0
        results = prod(map(workload.extent, held(op.value).shape)) * workload.batches
        rows = results / transfers.piece(op)[held_axes(op)[COLUMN] == out.inner]
        return rows * self.rates.cache_line * self.rates.odd_rows

    def _reduction(self) -> Amount:
        plan = self.plan
        rates = self.rates
        shared = prod(self.tile[:2]) * self.main.atom.accumulator_bits // 8 / rates.split_store
        if plan.schedule == "stream_k":
            return rates.stream + shared * (1 + np.ceil(1 / self.waves))
        if plan.split_k == 1:
            return 0
        passes = 2 if self.config.splits_wait else 1 + plan.split_k
        return rates.split + shared * passes * self.waves + rates.split_wave * (self.waves - 1)
