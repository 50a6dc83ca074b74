"""Rings as `mbarrier`s: for each slot, one that says it is full and one that says it is empty."""

from __future__ import annotations

from math import prod
from typing import TYPE_CHECKING, NamedTuple

from xdsl.ir import Block

from lowdialect import sched
from lowdialect.algorithms.integers import Index, equal
from lowdialect.algorithms.op_desc import Engine
from lowdialect.diagnostics import OpError
from lowdialect.sched.steps import StepOp
from lowdialect.sched.sync import RingStepOp
from lowpasses.builder.integers import Int, split
from lowpasses.select.values import Cursor

if TYPE_CHECKING:
    from lowpasses.nvptx.selection.machine import NvptxMachine

_BARRIER = 8


class _Ring(NamedTuple):
    address: Index
    slots: int
    most_slots: int
    """Those that have barriers. Under a `sched.trim` it may use more than `slots`."""
    reach: str
    by_lanes: bool
    """Ordinary loads or stores access the slots."""
    orders_tensor_memory: bool
    """Multiplies into tensor memory access the slots, or they lie there."""

    @property
    def publishes(self) -> bool:
        """Whether it orders ordinary accesses between blocks, which takes the cluster's scope."""
        return self.reach == "broadcast" and not self.orders_tensor_memory

    def offset(self, slot: Index, *, full: bool) -> Index:
        return (slot + self.most_slots * (not full)) * _BARRIER


class Rings:
    """Each warp arrives for itself, through one lane, so a ring needs no block barrier."""

    def __init__(self, machine: NvptxMachine) -> None:
        self.m = machine
        self.blocks = prod(machine.launch.cluster)
        self._rings: dict[str, _Ring] = {}
        self.setup: Block | None = None
        """What one thread runs before any role starts."""

    def initialise(self) -> None:
        m = self.m
        self._rings = {name: self._reserve(op) for name, op in m.program.rings.items()}
        if not self._rings:
            return
        with m.when(equal(m.wave, 0) & m.elected):
            self.setup = m.scopes.block
            for name, ring in self._rings.items():
                for full in (True, False):
                    count = self._arrivals(m.program.rings[name], producing=full)
                    for slot in range(ring.most_slots):
                        base, offset = split(ring.address + ring.offset(slot, full=full))
                        m.emit("mbarrier.init", base, count=count, offset=offset)
            m.emit("fence.mbarrier_init")
        # A releasing arrival would wait for all earlier stores, which takes a microsecond.
        across_cluster = ("barrier.cluster.arrive.relaxed", "barrier.cluster.wait")
        for name in across_cluster if self.blocks > 1 else ("bar.sync",):
            m.emit(name)

    def _reserve(self, op: sched.RingOp) -> _Ring:
        program = self.m.program
        ring_config = op.config
        slots = program.ring_slots(op)
        by_lanes = False
        for role in program.roles:
            for step in (step for step in role.body.walk() if isinstance(step, StepOp)):
                names = {access.buffer for access in step.accesses} & set(ring_config.buffers)
                engine = self.m.atom(step).engine
                if names and engine is Engine.BULK_LOAD and len(role.config.all_warps) > 1:
                    raise OpError(step, "a role that starts bulk copies must have one warp")
                if names and step.options.multicast and ring_config.reach != "cluster":
                    raise OpError(step, f'a multicast needs @{op.symbol} to have reach = "cluster"')
                by_lanes |= bool(names) and engine is Engine.NONE
        most = program.most_slots(op)
        address = self.m.reserve(op.symbol, 2 * most * _BARRIER, _BARRIER)
        reach = ring_config.reach if self.blocks > 1 else "block"
        is_tensor = any(name in program.tensor_buffers for name in ring_config.buffers)
        is_tensor |= bool(program.multipliers(op.symbol, producing=False))
        return _Ring(address, slots, most, reach, by_lanes, is_tensor)

    def _arrivals(self, op: sched.RingOp, *, producing: bool) -> int:
        from_all = op.config.reach in (("pair",) if producing else ("cluster", "broadcast"))
        return max(
            1,
            sum(
                role_config.warpgroup_warps
                * op.warpgroups_of(role_config)
                * (self.blocks if from_all and not role_config.first_block else 1)
                for _, _, role_config in self.m.program.parties(op, producing=producing)
            ),
        )

    def full_barrier(self, name: str, slot: Index) -> Index:
        return self._rings[name].address + self._rings[name].offset(slot, full=True)

    def in_block(self, address: Index, rank: Index) -> Index:
        """The same shared address in another block of the cluster."""
        m = self.m
        return Int(m, m.pure("nvptx.mapa", m.ssa(address), m.ssa(rank)))

    def step(self, op: RingStepOp, cursor: Cursor) -> None:
        ring = self._rings[op.ring.data]
        with self.m.when(ring.reach != "first_block" or self.m.is_first_block):
            match op:
                case sched.AcquireOp():
                    self._take(ring, *cursor.previous_use(ring.slots), full=False)
                case sched.AwaitOp():
                    self._take(ring, cursor.slot(ring.slots), cursor.phase(ring.slots), full=True)
                case sched.DrainOp():
                    for slot, phase in cursor.previous_uses(ring.slots):
                        self._wait(ring, slot, phase, full=False)
                case _ if self._follows_multiplies(op):
                    self._arrive_after_multiplies(ring, cursor.slot(ring.slots), full=op.PRODUCES)
                case _:
                    self._arrive(ring, cursor.slot(ring.slots), op)

    def _take(self, ring: _Ring, slot: Index, phase: Index, *, full: bool) -> None:
        self._wait(ring, slot, phase, full=full)
        if ring.orders_tensor_memory:
            self.m.emit("tcgen05.fence.after_thread_sync")

    def _follows_multiplies(self, op: RingStepOp) -> bool:
        roles = self.m.program.multipliers(op.ring.data, producing=op.PRODUCES)
        return any(role.is_ancestor(op) for role in roles)

    def _arrive_after_multiplies(self, ring: _Ring, slot: Index, *, full: bool) -> None:
        """`tcgen05.commit` follows the multiplies of its own thread, the elected one."""
        m = self.m
        base, offset = split(ring.address + ring.offset(slot, full=full))
        blocks = [(1 << self.blocks) - 1] * (ring.reach in ("cluster", "broadcast", "pair"))
        name = f"tcgen05.commit{'.multicast' * len(blocks)}{m.tensor_memory.suffix}"
        if ring.by_lanes:
            m.emit("bar.warp.sync")
        with m.when(m.elected):
            m.emit(name, base, *blocks, offset=offset)

    def _wait(self, ring: _Ring, slot: Index, phase: Index, *, full: bool) -> None:
        """Positions before 0 are in an odd phase, and a fresh barrier lets an odd parity pass."""
        base, offset = split(ring.address + ring.offset(slot, full=full))
        scope = ".acquire" * ring.publishes
        self.m.emit(f"mbarrier.wait{scope}", base, phase, offset=offset)

    def _arrive(self, ring: _Ring, slot: Index, op: RingStepOp) -> None:
        full = op.PRODUCES
        names = self.m.program.bulk_copied(op) if isinstance(op, sched.CommitOp) else []
        copied = sum(self.m.program.buffers[name].tile.bytes for name in names)
        m = self.m
        address = ring.address
        lanes = self.m.elected
        scope = ""
        if ring.orders_tensor_memory and ring.by_lanes:
            m.emit("tcgen05.fence.before_thread_sync")
        if ring.by_lanes:
            m.emit("bar.warp.sync")
        if ring.reach in ("broadcast", "pair") or (ring.reach == "cluster" and not full):
            to_all = ring.reach == ("broadcast" if full else "cluster")
            rank, lanes = (m.lane % self.blocks, m.lane < self.blocks) if to_all else (0, lanes)
            address = self.in_block(address, rank)
            scope = ".publish" if ring.publishes else ".cluster"
        base, offset = split(address + ring.offset(slot, full=full))
        with m.when(lanes):
            if copied:
                m.emit(f"mbarrier.arrive.expect_tx{scope}", base, bytes=copied, offset=offset)
            else:
                m.emit(f"mbarrier.arrive{scope}", base, offset=offset)
