"""What a plan implies for a kernel: its warps, atoms, buffers and registers."""

from __future__ import annotations

from copy import copy
from dataclasses import replace
from functools import cached_property
from math import prod

from lowdialect.algorithms.integers import round_up
from lowdialect.algorithms.tiles.orders import MatmulSchedule
from lowdialect.sched.structure import RoleConfig
from lowdialect.targets.target import Target
from lowdialect.tile.compute import DotOp
from lowdialect.tile.control import SpanLoopOp
from lowdialect.tile.decisions import Plan
from lowdialect.tile.memory import TileLoadOp
from lowdialect.tile.types import SpanType, span_of
from lowpasses.plan.geometry import Geometry
from lowpasses.plan.legality import accumulating_loop
from lowpasses.plan.profile import Profile, held
from lowpasses.plan.registers import ADDRESS_REGISTERS, RegisterUse
from lowpasses.plan.shared_memory import SharedMemory
from lowpasses.plan.tensor_buffers import TensorBuffers
from lowpasses.plan.transfers import Transfers

_MOST_BLOCKS = 4
"""Of an SM."""


def tile_order(plan: Plan) -> MatmulSchedule:
    """`paired` is `grouped` in all but the order of its items."""
    return MatmulSchedule.parse("grouped" if plan.schedule == "paired" else plan.schedule)


class KernelConfig:
    """A plan applied to one kernel on one target. `checks.checked_config` makes one that fits."""

    def __init__(self, profile: Profile, plan: Plan, target: Target) -> None:
        self.profile = profile
        self.plan = plan
        self.target = target
        self.is_specialised = plan.structure == "warp_specialized"

    @cached_property
    def geometry(self) -> Geometry:
        return Geometry(self.profile, self.plan, self.target)

    @cached_property
    def transfers(self) -> Transfers:
        return Transfers(self.geometry)

    @cached_property
    def memory(self) -> SharedMemory:
        return SharedMemory(self.transfers, self.plan.stages)

    @cached_property
    def tensor(self) -> TensorBuffers:
        return TensorBuffers(self.transfers)

    @cached_property
    def registers(self) -> RegisterUse:
        return RegisterUse(self.transfers, self.tensor)

    def restaged(self, stages: int) -> KernelConfig:
        """The same with other stages, on which only its shared memory depends."""
        other = copy(self)
        other.plan = replace(self.plan, stages=stages)
        other.memory = SharedMemory(self.transfers, stages)
        return other

    @cached_property
    def consumer(self) -> RoleConfig:
        """The role whose warps compute."""
        geometry = self.geometry
        if not self.is_specialised:
            return RoleConfig(geometry.warps, staggered=self.plan.structure == "ping_pong")
        registers = self.registers
        return RoleConfig(
            geometry.warps, geometry.warpgroups, registers.loader_warps, registers.split[1]
        )

    @cached_property
    def split_loop(self) -> SpanLoopOp | None:
        """The loop that split-K or stream-K deals out, if the plan has either."""
        is_split = self.plan.split_k > 1 or self.plan.schedule == "stream_k"
        return accumulating_loop(self.profile) if is_split else None

    @property
    def early_products(self) -> list[DotOp]:
        return self.tensor.early(self.memory.slots)

    def multicast(self, op: TileLoadOp) -> int | None:
        """The side of the cluster, M (0) or N (1), whose blocks share a bulk copy."""
        sides = (side for side in self.profile.shared_by[op] if self.plan.cluster[side] > 1)
        return None if self.transfers.is_paired else next(sides, None)

    @property
    def product_tile(self) -> tuple[int, int, int]:
        """The main product's M, N and K in one block."""
        assert self.profile.main is not None
        tile_m, tile_n, tile_k = map(self.geometry.padded, self.profile.main.axes)
        return tile_m, tile_n, tile_k

    @property
    def blocks_per_sm(self) -> int:
        if self.is_specialised:
            return 1
        target = self.target
        # A compiler takes more registers than the least that would do, so allow for that.
        registers = min(round_up(self.registers.needed * 5 // 4, 8), target.max_registers)
        threads = round_up(self.registers.block_warps, target.schedulers) * target.wave_size
        by_registers = target.register_file // (registers * threads)
        most = target.threads_per_sm // threads
        if self.profile.products:
            most = min(most, _MOST_BLOCKS)
        return max(min(by_registers, target.shared_bytes // max(self.memory.bytes, 1), most), 1)

    @property
    def splits_wait(self) -> bool:
        """Whether all K splits of a tile can be resident at once, so that each reduces a part."""
        grid = self.plan.grid
        splits = self.plan.split_k
        if grid is None or not self.target.waits_across_blocks or self.plan.raster_dim == 0:
            return False
        fits = prod(grid) <= self.target.num_sms
        return splits > 1 and fits and grid[0] // self.plan.cluster[1] % splits == 0

    @property
    def evicts_first(self) -> bool:
        """Whether the cache should drop operands first. They would push out split-K's sums."""
        return self.plan.streaming or self.splits_wait

    @property
    def strips(self) -> tuple[int, int]:
        """The width of the column strips that split-K reduces, and how many fit in registers."""
        assert self.profile.main is not None
        width = self.geometry.acc_block[1]
        rows, _ = self.geometry.part_shape(held(self.profile.main.op.result))
        each = rows * width // self.geometry.threads
        # A small running total fits among the registers that are set aside for addresses.
        return width, max((self.registers.budget - max(ADDRESS_REGISTERS, each)) // each, 1)


def static_tiles(profile: Profile, plan: Plan) -> tuple[int | None, int | None]:
    """The tile order's tiles along M and N, where they are static.

    Batches lie one below another, each in whole clusters.
    """
    grid = profile.program.grid
    steps = profile.steps(plan.tile)
    counts: dict[object, int | None] = {None: 1}
    for argument, extent in zip(grid.body.block.args, grid.extents, strict=True):
        size = profile.indices.static(extent)
        axis = str(span_of(argument).axis) if isinstance(argument.type, SpanType) else ""
        counts[axis] = counts[argument] = size and -(-max(size, 0) // steps.get(axis, 1))
    rows, cols = (counts[axis] for axis in profile.grid_axes)
    for batch in profile.batches:
        count = counts[batch]
        rows = None if rows is None or count is None else round_up(rows, plan.cluster[0]) * count
    return rows, cols
