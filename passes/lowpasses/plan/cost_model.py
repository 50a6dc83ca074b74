"""An estimate of how long a plan takes, by which the planner ranks plans. It is no measurement.

Three things can set the time, and the estimate is a soft maximum of them: the slowest block's own
work, step by step and wave by wave; the traffic to memory; and, since a busy chip runs at its power
limit, the energy that all blocks spend on multiplying and on moving operands.

A *step* is one trip of the loop around the main product.
"""

from collections.abc import Iterable
from functools import reduce
from math import prod
from typing import NamedTuple

import numpy as np

from lowdialect.dtypes import size_of
from lowdialect.layout.linear import COLUMN
from lowdialect.targets.rates import Rates
from lowdialect.tile.compute import FullOp, TileMapOp
from lowdialect.tile.memory import WritingOp
from lowpasses.plan.config import KernelConfig
from lowpasses.plan.profile import Mma, family_of, held, held_axes
from lowpasses.plan.traffic import Traffic, memory_waste, operands_of, requested_bytes, straddles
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
    operands = operands_of(work)
    stage = sum(each.lines * each.line_bytes for each in operands)
    asked = requested_bytes(operands, rates)
    limits = multiplies, stage / rates.sm_load, asked / rates.sm_request, rates.least_step
    step = soft_maximum(limits, rates.step_sharpness)
    item = step * steps * (1 + rates.coupling * is_clustered)
    item = item + 2 * results / rates.store / plan.split_k / (1 + plan.alternate) / (
        1 + rates.staged
    )
    own = (waves if is_streamed else np.ceil(waves)) * item
    sides = (work.workload.extent(main.axes[each.side]) * each.line_bytes for each in operands)
    dropped = plan.streaming * np.maximum(work.items - room, 0) * asked * rates.dropped
    waste = memory_waste(work, operands, rates, evicts=plan.streaming)
    traffic = (sum(sides) + dropped) * trips * waste
    unlimited = soft_maximum((own, traffic / rates.memory_bandwidth), rates.sharpness)
    shared = 8 * results / rates.split_store
    fixed = rates.start + rates.fill * stage / rates.sm_load
    fixed = fixed + is_streamed * (rates.stream + shared)
    fixed = fixed + (plan.split_k > 1) * (rates.split + shared) * np.ceil(waves)
    energy = multiplies * rates.multiply_energy + asked * rates.cache_energy
    power = (energy * steps * waves * room + traffic * rates.memory_energy) / num_sms
    return soft_maximum((unlimited + fixed, power), rates.power_sharpness)


def soft_maximum(times: Iterable[Amount], sharpness: Amount) -> Amount:
    times = tuple(times)
    top = reduce(np.maximum, times, 1e-9)
    return top * sum((time / top) ** sharpness for time in times) ** (1 / sharpness)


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


class _Model(Traffic):
    """Adds to a launch's traffic the time that its blocks take."""

    def __init__(self, config: KernelConfig, work: Work, rates: Rates) -> None:
        super().__init__(config, work, rates)
        self.stage_bytes = sum(each.lines * each.line_bytes for each in self.operands)
        if config.transfers.is_paired:
            self.stage_bytes = config.memory.stage_bytes
        self.sharing = np.ceil(self.busy / self.num_sms)
        self.multiplies = _multiplies(work, work.trips(self.main.op))
        self.is_interrupted = self.main.atom.stalls_on_issue and not config.is_specialised

    def times(self) -> tuple[Amount, dict[str, Amount], dict[str, Amount]]:
        """The cycles, what limits a step, and what limits the whole."""
        plan = self.plan
        rates = self.rates
        limits = self._step_limits()
        is_clustered = prod(plan.cluster) > 1
        stalls = self._stalls()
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
        traffic = self.memory_bytes()
        spread = rates.few_clusters if is_clustered else rates.few_blocks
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

    def _stalls(self) -> Amount:
        """The share of time that a step loses to waiting."""
        rates = self.rates
        blocks = prod(self.plan.cluster)
        first_wave = 1 / np.maximum(self.waves, 1)
        depth = np.maximum(self._depth(), 1)
        shallow = (rates.shallow + rates.cold_shallow * first_wave / depth) / depth**2
        if blocks > 1:
            return shallow + rates.coupling + rates.wide_coupling * (blocks > 2) * (1 - first_wave)
        is_short = any(x.is_k_major and x.line_bytes < rates.cache_line for x in self.operands)
        return shallow + rates.lone_half_lines * is_short * first_wave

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
        asked = requested_bytes(self.operands, self.rates)
        return {
            "multiplies": self.multiplies
            * self.sharing
            / ports
            * (1 + rates.one_warpgroup * is_alone),
            "shared memory": self._shared_bytes() / shared_rate * self.sharing,
            "loads": self.stage_bytes * self.sharing / load_rate,
            "requests": asked * self.sharing / rates.sm_request,
            "cache": self.cache_bytes() * self.busy / rates.cache_bandwidth,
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
        rows, cols, tile_k = map(self.padded, product.axes)
        warps_m, warps_n = self.plan.warps
        if atom.reads_shared:
            warps_m = rows // (atom.warps * atom.shape[0])
        rows *= family_of(product.operands[0]) == "shared"
        return (rows * warps_n + cols * warps_m) * tile_k * atom.element_bits // 8

    def _epilogue(self) -> Amount:
        """A branch that only fills with a constant is taken to be rare."""
        usual = (op for op in self.profile.writes if not isinstance(op.value.owner, FullOp))
        return sum(map(self._store, usual)) + self.rates.tile

    def _store(self, op: WritingOp) -> Amount:
        rates = self.rates
        transfers = self.config.transfers
        out = transfers.arrays[op.array]
        inputs = [each for each in self.profile.lazy_loads(op.value) if 1 not in each.tile.shape]
        results = self.real_elements(op)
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
        storing = touched / rate * (1 + rates.odd_results * straddles(out, rates))
        staging = rates.piece * pieces * (1 + rates.narrow_pieces * self._narrowness(op))
        return (storing + arithmetic) / self.plan.split_k + staging

    def _narrowness(self, op: WritingOp) -> float:
        """By how much the lines of a staged piece fall short of a cache line, as a multiple."""
        transfer = self.config.transfers.stores[op]
        if transfer.tile is None:
            return 0
        line = transfer.tile.rows if transfer.column_major else transfer.tile.cols
        return max(self.rates.cache_line / size_of(transfer.tile.dtype, line) - 1, 0)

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
        step = step + self.cache_bytes(merging=False) * rates.cache_energy
        straddling = sum(map(self.straddling_results, self.profile.writes))
        carried = traffic * rates.memory_energy + straddling * rates.cache_energy
        return (step * self.steps * self.items + carried) / self.num_sms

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
