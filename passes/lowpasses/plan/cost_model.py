"""An estimate of how long a plan takes, by which the planner ranks plans. It is no measurement.

Three things can set the time, and the estimate is a soft maximum of them: the slowest block's own
work, step by step and wave by wave; the traffic to memory; and, since a busy chip runs at its power
limit, the energy that all blocks spend on multiplying and on moving operands.

A *step* is one trip of the loop around the main product.
"""

from collections.abc import Iterable
from math import ceil, inf, prod
from typing import NamedTuple

from lowdialect.layout.linear import COLUMN
from lowdialect.targets.rates import Rates
from lowdialect.tile.compute import FullOp, TileMapOp
from lowdialect.tile.memory import AccessOp, WritingOp
from lowpasses.arrays import ArrayFacts
from lowpasses.plan.config import KernelConfig
from lowpasses.plan.profile import Mma, family_of, held, held_axes, moved
from lowpasses.plan.work import Work, instructions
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


class Estimate(NamedTuple):
    cycles: int
    waves: float
    """Work items for each block."""
    bound: str
    """What limits the plan most."""


class _Operand(NamedTuple):
    """A tile that each step loads."""

    facts: ArrayFacts
    lines: int
    real_lines: int
    line_bytes: int
    sharers: int
    """The blocks of a cluster that want the same tile."""
    is_k_major: bool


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
                facts, work.step(tile.rows), work.real(tile.rows), line_bytes, sharers, is_k_major
            )
        )
    return found


def _multiplies(work: Work, steps: float) -> float:
    """The cycles of all products, for each step."""
    return sum(
        2
        * prod(map(work.step, each.axes))
        / each.atom.flops_per_cycle
        * work.trips(each.op)
        / steps
        for each in work.profile.products
    )


def rough_cycles(work: Work, rates: Rates) -> float:
    """A quick guess, by which the planner picks the plans that are worth an `estimate`."""
    plan = work.plan
    main = work.profile.main
    assert main is not None
    num_sms = work.workload.num_sms
    room = usable_sms(num_sms, plan.cluster)
    is_streamed = plan.schedule == "stream_k"
    waves = work.items * plan.split_k / max(room, 1)
    results = work.step(main.axes[0]) * work.step(main.axes[1])
    k = main.axes[2]
    steps = work.trips(main.op)
    multiplies = _multiplies(work, steps)
    steps *= work.workload.extent(k) / work.step(k) / work.tiles(k) / plan.split_k
    operands = _operands(work)
    loads = sum(each.lines for each in operands) * 2 * work.step(k) / rates.sm_load
    fetched = sum(each.real_lines / each.sharers for each in operands) * 2 * work.step(k)
    fetched *= 1 + rates.odd_rows * any(_straddles(each.facts, rates) for each in operands)
    limits = multiplies, loads, fetched * room / rates.cache_bandwidth
    item = soft_maximum(limits, rates.step_sharpness) * steps
    item += results / rates.store / plan.split_k * (not plan.alternate)
    shared = (is_streamed or plan.split_k > 1) * (rates.split + 8 * results / rates.split_store)
    own = (waves if is_streamed else ceil(waves)) * item + shared
    own += rates.cluster_start * (prod(plan.cluster) > 1)
    energy = multiplies * rates.multiply_energy + fetched * rates.cache_energy
    return soft_maximum((own, energy * steps * waves * room / num_sms), rates.power_sharpness)


def usable_sms(num_sms: int, cluster: tuple[int, int, int]) -> int:
    """The SMs that such clusters can fill: each stays in one GPC, and some GPCs have SMs over."""
    return num_sms * 10 // 11 if prod(cluster) > 2 else num_sms


def soft_maximum(times: Iterable[float], sharpness: float) -> float:
    times = tuple(times)
    top = max(times) or 1
    return top * float(sum((time / top) ** sharpness for time in times) ** (1 / sharpness))


def _straddles(array: ArrayFacts, rates: Rates) -> bool:
    pitches = (stride * array.element_bytes for stride in array.strides if stride and stride > 1)
    return any(pitch % rates.cache_line for pitch in pitches)


def estimate(config: KernelConfig, work: Work, rates: Rates) -> Estimate:
    """For a kernel that has a product."""
    return _Model(config, work, rates).estimate()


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
        self.tile = config.product_tile
        self.operands = _operands(work)
        self.stage_bytes = sum(each.lines * each.line_bytes for each in self.operands)
        if config.transfers.is_paired:
            self.stage_bytes = config.memory.stage_bytes
        is_streamed = plan.schedule == "stream_k"
        self.items = work.items * plan.split_k
        blocks = min(prod(plan.grid or (self.items,)), self.num_sms * config.blocks_per_sm)
        self.busy = blocks if is_streamed else min(self.items, blocks)
        self.waves = self.items / blocks if is_streamed else ceil(self.items / blocks)
        self.sharing = ceil(self.busy / self.num_sms)
        self.steps = ceil(work.trips(self.main.op) / plan.split_k)
        self.multiplies = _multiplies(work, work.trips(self.main.op))
        self.is_interrupted = self.main.atom.stalls_on_issue and not config.is_specialised

    def estimate(self) -> Estimate:
        plan = self.plan
        rates = self.rates
        limits = self._step_limits()
        is_clustered = prod(plan.cluster) > 1
        stalls = rates.shallow / max(self._depth(), 1) ** 2 + rates.coupling * is_clustered
        step = soft_maximum(limits.values(), rates.step_sharpness) * (1 + stalls)
        loop = (
            self.steps * (step + rates.step + self._interruptions())
            + self._between_products()
            + self._cut_tiles()
        )
        epilogue = self._epilogue()
        # Another warpgroup, role, or block on the same SM multiplies during an epilogue.
        is_hidden = plan.alternate or self.sharing > 1 or self.config.tensor.is_double_buffered
        item = (
            soft_maximum((loop, epilogue), rates.step_sharpness) if is_hidden else loop + epilogue
        )
        own = self.waves * item + epilogue * is_hidden + self.steps * self._edge_delay(step)
        traffic = self._memory_bytes()
        spread = rates.few_clusters if is_clustered else rates.few_blocks
        drawn = traffic * (self.num_sms / min(self.busy, self.num_sms)) ** spread
        totals = {
            max(limits, key=limits.__getitem__): own,
            "memory": drawn / rates.memory_bandwidth * (1 + rates.apart * self._apart()),
            "power": self._energy(traffic),
        }
        fixed = rates.start + rates.cluster_start * is_clustered + self._reduction()
        fixed += rates.fill * self.stage_bytes / rates.sm_load
        *flowing, power = totals.values()
        unlimited = soft_maximum(flowing, rates.sharpness)
        cycles = soft_maximum((unlimited + fixed, power), rates.power_sharpness)
        return Estimate(round(cycles), self.waves, max(totals, key=totals.__getitem__))

    def _depth(self) -> int:
        """The slots that can fill while one is read. Each product of a chain has its own."""
        in_step = sum(each.op.parent is self.main.op.parent for each in self.profile.products)
        return self.plan.stages * (in_step if self.profile.is_chain else 1) - 1

    def _step_limits(self) -> dict[str, float]:
        """The cycles that each resource needs for one step."""
        rates = self.rates
        warps = prod(self.plan.warps) * self.sharing
        ports = min(warps / self.config.target.schedulers, 1)
        is_alone = warps <= self.config.target.schedulers
        shared_rate = rates.shared_bandwidth if self.main.atom.reads_shared else rates.register_load
        narrowest = min((each.facts.align for each in self.operands), default=16)
        asked = sum(each.lines / each.sharers * self._line_cost(each) for each in self.operands)
        return {
            "multiplies": self.multiplies
            * self.sharing
            / ports
            * (1 + rates.one_warpgroup * is_alone),
            "shared memory": self._shared_bytes() / shared_rate * self.sharing,
            "loads": self.stage_bytes * self.sharing / min(rates.sm_load, 4 * narrowest),
            "requests": asked * self.sharing / rates.sm_request,
            "cache": self._cache_bytes() * self.busy / rates.cache_bandwidth,
            "operands": max(self._computed_operands(), self._turned_operand()),
            "latency": max(rates.load_latency / max(self._depth(), 0.5), rates.least_step),
        }

    def _computed_operands(self) -> float:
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

    def _turned_operand(self) -> float:
        """The cycles of a step whose lhs is loaded element by element, and then multiplied."""
        if not self.config.transfers.loads_lhs(self.main):
            return 0
        tile_m, _, tile_k = self.tile
        warpgroups = prod(self.config.geometry.groups)
        loads = tile_m * tile_k / _TURNED
        return self.multiplies + loads * (_SHARED_PORT if warpgroups > 1 else 1)

    def _between_products(self) -> float:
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
        groups = max(warps // self.config.target.schedulers, 1)
        takes_turns = self.plan.tensor_memory and not self.config.early_products
        exposed = 1 if takes_turns and profile.is_chain else _EXPOSED
        return issued / LANES * exposed * self.sharing / groups + waits * self.sharing

    def _cut_tiles(self) -> float:
        """Where a loop ends inside a tile, the loader's one warp copies that tile by itself."""
        rows = self.work.step(self.profile.grid_axes[0] or 1)
        total = 0.0
        for op in self.config.transfers.bulk:
            axis = held(op.result).cols
            if self.config.geometry.is_cut(op, COLUMN) and rows % self.work.step(axis):
                total += (
                    self.config.transfers.slot_bytes(self.config.transfers.copies[op]) * _CUT_COST
                )
        return total

    def _interruptions(self) -> float:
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

    def _edge_delay(self, step: float) -> float:
        """What tiles on an edge add to the slowest block, for each step.

        TMA fills a row outside the array several times more slowly than it loads one inside.
        """
        if not self.config.is_specialised or None in self.profile.grid_axes:
            return 0
        rates = self.rates
        outside = 0
        on_edge = 0.0
        for axis, side, blocks in zip(
            self.main.axes[:2], self.tile, self.plan.cluster, strict=False
        ):
            size = self.work.workload.extent(axis)
            outside += (rows := min(-size % (side * blocks), side))
            on_edge += bool(rows) / ceil(size / (side * blocks))
        inside = self.tile[0] + self.tile[1] - outside
        line_bytes = self.tile[2] * self.main.atom.element_bits // 8
        slow = (outside / rates.outside_load + inside / rates.inside_load) * line_bytes
        delay = soft_maximum((step, slow * bool(outside)), rates.step_sharpness) - step
        return delay * max(self.waves * min(on_edge, 1), min(self.waves, 1))

    def _shared_bytes(self) -> float:
        """Shared-memory traffic for one step: one write, and a read by each warp or warpgroup."""
        in_step = (each for each in self.profile.products if each.op.parent is self.main.op.parent)
        return sum(map(self._operand_reads, in_step)) + self.stage_bytes

    def _operand_reads(self, product: Mma) -> float:
        atom = product.atom
        rows, cols, tile_k = map(self.config.geometry.padded, product.axes)
        warps_m, warps_n = self.plan.warps
        if atom.reads_shared:
            warps_m = rows // (atom.warps * atom.shape[0])
        rows *= family_of(product.operands[0]) == "shared"
        return (rows * warps_n + cols * warps_m) * tile_k * atom.element_bits // 8

    def _cache_bytes(self) -> float:
        """L2 traffic for one step of one block. A cluster fetches what it shares only once."""
        return sum(each.real_lines / each.sharers * self._line_cost(each) for each in self.operands)

    def _line_cost(self, operand: _Operand) -> float:
        """In bytes. Each row straddles one more cache line, so short rows waste the most."""
        rates = self.rates
        shortness = max(rates.cache_line / operand.line_bytes, 1) if operand.is_k_major else 1
        return operand.line_bytes * (
            1 + rates.odd_rows * shortness * _straddles(operand.facts, rates)
        )

    def _real_elements(self, op: AccessOp) -> float:
        tile = held(moved(op))
        return prod(map(self.work.real, tile.shape)) * self.work.trips(op)

    def _epilogue(self) -> float:
        """A branch that only fills with a constant is taken to be rare."""
        usual = (op for op in self.profile.writes if not isinstance(op.value.owner, FullOp))
        return sum(map(self._store, usual)) + self.rates.tile

    def _store(self, op: WritingOp) -> float:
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
            rate /= 4
        elif self.is_interrupted:
            rate /= max(rates.narrow_store / out.vector, 1)
        if is_staged:
            rate *= 1 + rates.staged * self.config.memory.slots[op] / pieces
        arithmetic = sum(map(instructions, self.profile.lazy_ops(op.value))) * results / LANES
        storing = touched / rate * (1 + rates.odd_results * _straddles(out, rates))
        return (storing + arithmetic) / self.plan.split_k + rates.piece * pieces

    def _memory_bytes(self) -> float:
        """A wave reads a band of the lhs and a strip of the rhs; the cache may keep either."""
        workload = self.work.workload
        rates = self.rates
        arrays = self.config.transfers.arrays
        m, n, k = map(workload.extent, self.main.axes)
        row = k * self.main.atom.element_bits // 8
        batches = workload.batches
        is_plain = len(self.operands) <= 2 and self.profile.grid_axes[0] is not None
        if not is_plain and not self.profile.is_chain:
            return self._each_once()
        once: float = sum(
            prod(map(workload.extent, held(op.value).shape)) * arrays[op.array].element_bytes
            for op in self.profile.writes
        )
        once *= batches / 2
        if None in self.profile.grid_axes:
            return (m + n) * row * batches + once
        if (m + n) * row <= rates.cache_bytes or self.waves <= 1:
            return (m * self._crossings(1) + n * self._crossings(0)) * row * batches + once
        band = min(max(self.plan.swizzle, 1) * self.plan.cluster[0] * self.tile[0], m)
        strip = min(self.busy * prod(self.tile[:2]) / band, n)
        lhs = m if (band + strip) * row <= rates.cache_bytes else m * n / strip
        streamed = self.busy * (1 + self.waves % 1) * (self.plan.schedule == "stream_k")
        missed = streamed * self._cache_bytes() * self.steps * rates.unshared
        return (lhs + n * m / band) * row * batches + once + missed

    def _each_once(self) -> float:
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
            total += min(elements, prod(size or inf for size in facts.shape)) * facts.element_bytes
        return total

    def _apart(self) -> float:
        """The share of the operands that each block of a cluster fetches for itself."""
        m, n = map(self.work.workload.extent, self.main.axes[:2])
        cm, cn, _ = self.plan.cluster
        return (m * (cn == 1) + n * (cm == 1)) / (m + n) if cm * cn > 1 else 0

    def _crossings(self, side: int) -> float:
        """Fresh data that several clusters ask for must reach both halves of the cache."""
        blocks = self.plan.cluster[side]
        askers = self.work.tiles(self.main.axes[side], blocks) // blocks
        return 1 + self.rates.crossing * (1 - 1 / askers)

    def _energy(self, traffic: float) -> float:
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
        step += self._cache_bytes() * rates.cache_energy
        straddling = sum(map(self._straddling_results, self.profile.writes))
        carried = traffic * rates.memory_energy + straddling * rates.cache_energy
        return (step * self.steps * self.items + carried) / self.num_sms

    def _straddling_results(self, op: WritingOp) -> float:
        """The extra bytes of cache traffic. As with loads, narrow pieces waste the most."""
        transfers = self.config.transfers
        workload = self.work.workload
        out = transfers.arrays[op.array]
        if transfers.stores[op].tile is None or not _straddles(out, self.rates):
            return 0
        results = prod(map(workload.extent, held(op.value).shape)) * workload.batches
        rows = results / transfers.piece(op)[held_axes(op)[COLUMN] == out.inner]
        return rows * self.rates.cache_line * self.rates.odd_rows

    def _reduction(self) -> float:
        plan = self.plan
        rates = self.rates
        shared = prod(self.tile[:2]) * self.main.atom.accumulator_bits // 8 / rates.split_store
        if plan.schedule == "stream_k":
            return rates.stream + shared * (1 + ceil(1 / self.waves))
        if plan.split_k == 1:
            return 0
        return rates.split + shared * (2 if self.config.splits_wait else 1 + plan.split_k)
