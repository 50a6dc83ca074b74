"""An estimate of how long a kernel with no product takes. It is reasoned, and fitted to nothing.

Such a kernel is bound by memory if it keeps enough loads in flight. A block waits for its loads
once in each trip of a loop, so that takes large tiles or many blocks on an SM.
"""

from math import ceil, prod

from xdsl.ir import SSAValue

from lowdialect.targets.rates import Rates
from lowdialect.tile.memory import AccessOp, moved
from lowpasses.plan.config import KernelConfig
from lowpasses.plan.cost_model import LANES, Estimate, soft_maximum
from lowpasses.plan.profile import held, held_axes
from lowpasses.plan.work import Work, instructions

_KEPT_BYTES = 400 << 10
"""Where the blocks of an SM read so much twice, none of it is still in a cache."""
_CACHED = 0.02
"""The cost of a byte that all work items read, beside one from memory."""
_SECTOR = 32
"""The bytes that the cache fetches at least."""


def estimate_streaming(config: KernelConfig, work: Work, rates: Rates) -> Estimate:
    profile = config.profile
    geometry = config.geometry
    num_sms = work.workload.num_sms
    blocks = min(
        prod(config.plan.grid or (work.items,)), num_sms * config.blocks_per_sm, work.items
    )
    waves = ceil(work.items / blocks)
    accesses = [*profile.loads, *profile.writes]
    waits = (
        sum({op.parent: work.trips(op) for op in profile.loads}.values()) * rates.load_latency / 2
    )
    waits += sum(map(work.trips, config.transfers.trips)) * 2 * rates.barrier
    computed = [op for op in profile.program.ops if instructions(op)]
    issued = sum(
        work.trips(op)
        * instructions(op)
        * geometry.registers(held(op.operands[0] if op in profile.reshapings else op.results[0]))
        for op in computed
    )
    issued += sum(work.trips(op) * (geometry.registers(held(moved(op))) + 8) for op in accesses)
    totals = {
        "memory": work.items * _item_bytes(config, work, rates) / rates.memory_bandwidth,
        "latency": waves * waits,
        "instructions": waves * issued * geometry.threads / LANES * ceil(blocks / num_sms),
    }
    cycles = soft_maximum(totals.values(), rates.sharpness) + rates.start
    return Estimate(round(cycles), waves, max(totals, key=totals.__getitem__))


def _item_bytes(config: KernelConfig, work: Work, rates: Rates) -> float:
    """An array that is read again comes from the cache, the more so the less an SM has in hand."""
    firsts: dict[SSAValue, float] = {}
    again = 0.0
    for op in config.profile.loads:
        if op not in config.profile.varying_loads:
            firsts[op.array] = _bytes(op, config, work, rates) * _CACHED
        elif op.array in firsts:
            again += _bytes(op, config, work, rates)
        else:
            firsts[op.array] = _bytes(op, config, work, rates)
    missed = min(again * config.blocks_per_sm / _KEPT_BYTES, 1)
    written = sum(_bytes(op, config, work, rates) for op in config.profile.writes)
    return sum(firsts.values()) + again * missed + written


def _bytes(op: AccessOp, config: KernelConfig, work: Work, rates: Rates) -> float:
    """Those of one work item. Short runs waste parts of sectors, and open many pages."""
    facts = config.transfers.arrays[op.array]
    sides = [work.workload.extent(axis) / work.tiles(axis) for axis in held(moved(op)).shape]
    run = facts.element_bytes * prod(
        side for side, axis in zip(sides, held_axes(op), strict=True) if axis == facts.inner
    )
    waste = max(_SECTOR / run, 1) + rates.cache_line / max(run, rates.cache_line) / 8
    return float(work.trips(op) * prod(sides) * facts.element_bytes * waste)
