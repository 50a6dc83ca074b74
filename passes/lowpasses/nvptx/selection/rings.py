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
    reach: str
    by_lanes: bool
    """Ordinary loads or stores access the slots."""

    def offset(self, slot: Index, *, full: bool) -> Index:
        return (slot + self.slots * (not full)) * _BARRIER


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
                    for slot in range(ring.slots):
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
        address = self.m.reserve(op.symbol, 2 * slots * _BARRIER, _BARRIER)
        return _Ring(address, slots, ring_config.reach if self.blocks > 1 else "block", by_lanes)

    def _arrivals(self, op: sched.RingOp, *, producing: bool) -> int:
        from_all = not producing and op.config.reach in ("cluster", "broadcast")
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

    def step(self, op: RingStepOp, cursor: Cursor) -> None:
        ring = self._rings[op.ring.data]
        with self.m.when(ring.reach != "first_block" or self.m.is_first_block):
            match op:
                case sched.AcquireOp():
                    self._wait(ring, cursor.advanced(-ring.slots), full=False)
                case sched.AwaitOp():
                    self._wait(ring, cursor, full=True)
                case sched.DrainOp():
                    for back in range(ring.slots, 0, -1):
                        self._wait(ring, cursor.advanced(-back), full=False)
                case _:
                    self._arrive(ring, cursor.slot(ring.slots), op)

    def _wait(self, ring: _Ring, cursor: Cursor, *, full: bool) -> None:
        """Positions before 0 are in an odd phase, and a fresh barrier lets an odd parity pass."""
        base, offset = split(ring.address + ring.offset(cursor.slot(ring.slots), full=full))
        scope = ".acquire" * (ring.reach == "broadcast")
        self.m.emit(f"mbarrier.wait{scope}", base, cursor.phase(ring.slots), offset=offset)

    def _arrive(self, ring: _Ring, slot: Index, op: RingStepOp) -> None:
        full = op.PRODUCES
        names = self.m.program.bulk_copied(op) if isinstance(op, sched.CommitOp) else []
        copied = sum(self.m.program.buffers[name].tile.bytes for name in names)
        m = self.m
        address = ring.address
        lanes = self.m.elected
        scope = ""
        if ring.by_lanes:
            m.emit("bar.warp.sync")
        if ring.reach == "broadcast" or (ring.reach == "cluster" and not full):
            to_all = full or ring.reach == "cluster"
            rank, lanes = (m.lane % self.blocks, m.lane < self.blocks) if to_all else (0, lanes)
            address = Int(m, m.pure("nvptx.mapa", m.ssa(address), m.ssa(rank)))
            scope = ".publish" if ring.reach == "broadcast" else ".cluster"
        base, offset = split(address + ring.offset(slot, full=full))
        with m.when(lanes):
            if copied:
                m.emit(f"mbarrier.arrive.expect_tx{scope}", base, bytes=copied, offset=offset)
            else:
                m.emit(f"mbarrier.arrive{scope}", base, offset=offset)
