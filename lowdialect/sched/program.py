"""A view of one schedule: a `sched.kernel`, or a function of any ops that carry descriptors."""

from __future__ import annotations

from collections.abc import Iterator
from copy import copy
from functools import cached_property
from typing import NamedTuple, TypeVar

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation

from lowdialect.algorithms.machine_desc import DEFAULT_MACHINE, PROXY_FENCE, SHARED, MachineDesc
from lowdialect.algorithms.op_desc import Engine, KOffsetKind, OpDesc, OpRole
from lowdialect.diagnostics import OpError, errors_at
from lowdialect.errors import suggest
from lowdialect.sched.annotations import cursors_of, declared_accesses, desc_of, note
from lowdialect.sched.attributes import Access
from lowdialect.sched.compute_steps import MmaIntoOp, MmaOp
from lowdialect.sched.grid_steps import ClaimedOp
from lowdialect.sched.machine import machine_of
from lowdialect.sched.memory_steps import CopyLinesOp
from lowdialect.sched.placement import check_placement, is_scheduled
from lowdialect.sched.steps import BareOp
from lowdialect.sched.structure import (
    BufferOp,
    KernelOp,
    NamedOp,
    RingOp,
    RoleConfig,
    RoleOp,
    Storage,
)
from lowdialect.sched.sync import CommitOp, RingStepOp, SyncOp
from lowdialect.sched.trim import TrimOp
from lowdialect.targets.atoms import MemorySpace
from lowdialect.targets.chips import target_named
from lowdialect.targets.target import Target

_Named = TypeVar("_Named", bound=NamedOp)
_K_OFFSETS = {KOffsetKind.K1: 1, KOffsetKind.K_NEXT: 2, KOffsetKind.K_PREV: -1}
_IMPLIED_SLOTS = 1 << 30
"""An implied buffer has as many slots as its ops name."""


class RoleView(NamedTuple):
    """The op, the body and the warps of one role."""

    op: Operation
    body: Block
    config: RoleConfig

    @property
    def title(self) -> str:
        return f"@{self.op.symbol}" if isinstance(self.op, RoleOp) else "the function"


def programs(module: Operation) -> Iterator[SchedProgram]:
    """Each schedule in `module`. Ops outside any function are one schedule together."""
    for op in module.regions[0].ops:
        if isinstance(op, ModuleOp):
            yield from programs(op)
        elif not ("sym_name" in op.properties and op.regions):
            if _is_scheduled(op):
                yield SchedProgram(module)
                return
        elif isinstance(op, KernelOp) or (not op.name.startswith("low.") and _is_scheduled(op)):
            yield SchedProgram(op)


def _is_scheduled(op: Operation) -> bool:
    return any(map(is_scheduled, op.walk()))


def schedulable(op: Operation) -> OpDesc | None:
    """The descriptor of an op that is scheduled; None for any other."""
    return op.desc if isinstance(op, SyncOp) else desc_of(op)


class SchedProgram:
    """One schedule, with its roles, buffers, rings and budgets looked up."""

    def __init__(self, op: Operation) -> None:
        if len(op.regions[0].blocks) != 1:
            raise OpError(op, "a schedule needs structured control flow, in one block")
        check_placement(op)
        self.op = op
        self.body = op.regions[0].block
        self.buffers = self._declared(BufferOp)
        self.rings = self._declared(RingOp)
        self._ring_of: dict[str, str] = {}
        for name, ring in self.rings.items():
            for buffer in ring.config.buffers:
                if (first := self._ring_of.setdefault(buffer, name)) != name:
                    raise OpError(ring, f"@{buffer} is already in the ring @{first}; choose one")
        self._channels = {op.storage.channel: name for name, op in self.buffers.items()}
        self._stated_machine = machine_of(op)
        self._check_memories()
        self.trims: dict[str, TrimOp] = {}
        """By the name of its ring."""
        self._grown: dict[str, int] = {}
        for trim in (each for each in self.body.ops if isinstance(each, TrimOp)):
            self._add_trim(trim)

    def _add_trim(self, op: TrimOp) -> None:
        name = op.buffer.data
        if (ring := self.ring_of(name)) is None or ring in self.trims:
            raise OpError(op, f"sched.trim needs @{name} to be in a ring that has no other")
        self.trims[ring] = op
        if op.room.slots < (least := self.ring_slots(self.rings[ring])):
            raise OpError(op, f"slots is {op.room.slots}, but @{name} has {least} untrimmed")
        names = self.rings[ring].config.buffers
        is_plain = not self.storage(name).column_major and all(
            self.storage(x).scope == "block" and self.memory_of(x) == SHARED for x in names
        )
        if not is_plain:
            wanted = f"@{name} in rows, and its ring's buffers in the block's shared memory"
            raise OpError(op, f"sched.trim needs {wanted}")
        for step in self.body.walk():
            accessed = [each.buffer for each in self.accesses(step)]
            is_rhs = isinstance(step, MmaOp) and name not in accessed[:-1]
            if name in accessed and not (is_rhs or isinstance(step, CopyLinesOp)):
                hint = "only sched.copy_lines and the rhs of a sched.mma can take that"
                raise OpError(step, f"@{name} is trimmed; {hint}", [(op, "by this op")])

    def grown(self) -> SchedProgram:
        """The same, as if each trimmed ring had its most slots."""
        other = copy(self)
        other._grown = {
            name: op.room.slots
            for ring, op in self.trims.items()
            for name in self.rings[ring].config.buffers
        }
        return other

    def _check_memories(self) -> None:
        for name, buffer in self.buffers.items():
            if (memory := self.memory_of(name)) == MemorySpace.SHARED or self.has_own_machine:
                continue
            offered = self.target.buffer_memories if self.target else (MemorySpace.SHARED,)
            if memory not in offered:
                owner = self.target.name if self.target else "a schedule with no target"
                raise OpError(
                    buffer,
                    f'{owner} cannot keep @{name} in memory = "{memory}"; '
                    f"use {' or '.join(offered)}",
                )

    def _declared(self, kind: type[_Named]) -> dict[str, _Named]:
        found: dict[str, _Named] = {}
        for op in self.body.ops:
            if isinstance(op, kind) and found.setdefault(op.symbol, op) is not op:
                raise OpError(op, f"@{op.symbol} is declared twice; rename one")
        return found

    @cached_property
    def target(self) -> Target | None:
        name = self.op.launch.target if isinstance(self.op, KernelOp) else None
        with errors_at(self.op):
            return target_named(name) if name is not None else None

    @property
    def has_own_machine(self) -> bool:
        return self._stated_machine is not DEFAULT_MACHINE

    @cached_property
    def machine(self) -> MachineDesc:
        """The `sched.machine` or the default one, with any budget for shared memory."""
        size = note(self.op, "sched.shared_bytes", int)
        if size is None and self.target:
            size = self.target.shared_bytes
        with errors_at(self.op):
            machine = self._stated_machine
            return machine if size is None else machine.with_shared_bytes(size)

    @property
    def is_one_wave(self) -> bool:
        """Whether a wait is all that orders its accesses, so that it needs no barrier."""
        return self._stated_machine.waves == 1

    @property
    def needs_proxy_fences(self) -> bool:
        return PROXY_FENCE in self._stated_machine.fences

    def memory_of(self, name: str) -> str:
        buffer = self.buffers[name]
        if not self.has_own_machine:
            return buffer.storage.memory
        machine = self.machine
        named = buffer.storage.memory if "memory" in buffer.attributes else None
        with errors_at(buffer):
            return machine.memory_for(f"@{name}", named)

    @cached_property
    def roles(self) -> list[RoleView]:
        """The warp-specialised roles of a kernel. A function is one role of all the waves."""
        if isinstance(self.op, KernelOp):
            return [
                RoleView(op, op.body.block, op.config) for op in self._declared(RoleOp).values()
            ]
        staggered = bool(note(self.op, "sched.staggered", bool))
        waves = self._stated_machine.waves
        if staggered and waves % 2:
            raise OpError(self.op, f"waves = {waves} has no two halves; drop sched.staggered")
        return [RoleView(self.op, self.body, RoleConfig(warps=(waves, 1), staggered=staggered))]

    @property
    def shared_budget(self) -> int | None:
        return self.machine.memories.get(SHARED)

    def register_budget(self, role: RoleView) -> int | None:
        if (stated := note(self.op, "sched.registers", int)) is not None or not self.target:
            return stated
        return role.config.registers or self.target.registers_for(self.warps)

    @property
    def warps(self) -> int:
        """How many warps a block has."""
        return max((role.config.all_warps.stop for role in self.roles), default=1)

    def storage(self, buffer: str) -> Storage:
        if buffer in self.buffers:
            return self.buffers[buffer].storage
        return Storage(_IMPLIED_SLOTS, "block" if buffer.startswith("shared") else "wave")

    def copies(self, buffer: str) -> int:
        """How many of a buffer a block has."""
        scope = self.storage(buffer).scope
        role_configs = [role.config for role in self.users(buffer)] if scope != "block" else []
        if not role_configs:
            return 1
        return max(
            role_config.teams if scope == "team" else len(role_config.all_warps)
            for role_config in role_configs
        )

    def users(self, buffer: str) -> list[RoleView]:
        return [role for role in self.roles if buffer in self._accessed[role.op]]

    @cached_property
    def _accessed(self) -> dict[Operation, set[str]]:
        return {
            role.op: {access.buffer for op in role.body.walk() for access in self.accesses(op)}
            for role in self.roles
        }

    def bytes_in(self, memory: str) -> int:
        """What the buffers whose slot counts are known take of a memory."""
        trimmed = sum(op.room.bytes for op in self.trims.values()) * (memory == SHARED)
        return trimmed + sum(
            op.slot_bytes * (op.storage.slots or 0) * self.copies(name)
            for name, op in self.buffers.items()
            if self.memory_of(name) == memory and self.ring_of(name) not in self.trims
        )

    def slots(self, buffer: str) -> int:
        if (slots := self.storage(buffer).slots) is None:
            message = f"@{buffer} has no number of slots; give one, or order its loop by modulo"
            raise OpError(self.buffers[buffer], message)
        return self._grown.get(buffer, slots)

    def most_slots(self, ring: RingOp) -> int:
        trim = self.trims.get(ring.symbol)
        return trim.room.slots if trim else self.ring_slots(ring)

    def ring(self, op: RingStepOp) -> RingOp:
        if (name := op.ring.data) not in self.rings:
            raise OpError(op, f"no sched.ring is named @{name}{suggest(name, self.rings)}")
        return self.rings[name]

    def ring_of(self, buffer: str) -> str | None:
        return self._ring_of.get(buffer)

    def ring_slots(self, ring: RingOp) -> int:
        ring_config = ring.config
        for name in ring_config.buffers:
            if name not in self.buffers:
                raise OpError(
                    ring, f"no sched.buffer is named @{name}{suggest(name, self.buffers)}"
                )
        counts = {self.slots(name) for name in ring_config.buffers} or {ring_config.slots or 1}
        if len(counts) > 1:
            raise OpError(ring, f"a ring's buffers need one number of slots, not {sorted(counts)}")
        return counts.pop()

    def parties(self, ring: RingOp, *, producing: bool) -> list[RoleView]:
        """The roles on one side of a ring."""
        return [role for role in self.roles if (ring.symbol, producing) in self._sides[role.op]]

    @cached_property
    def _sides(self) -> dict[Operation, set[tuple[str, bool]]]:
        return {
            role.op: {
                (op.ring.data, op.PRODUCES) for op in role.body.walk() if isinstance(op, RingStepOp)
            }
            for role in self.roles
        }

    @cached_property
    def tensor_buffers(self) -> list[str]:
        """Those in a target's tensor memory."""
        names = self.buffers if self.target else ()
        return [name for name in names if self.memory_of(name) == MemorySpace.TENSOR]

    def is_self_fencing(self, op: Operation) -> bool:
        """Whether the engines see its accesses with no proxy fence."""
        in_tensor_memory = any(each.buffer in self.tensor_buffers for each in self.accesses(op))
        return not self.needs_proxy_fences or isinstance(op, ClaimedOp) or in_tensor_memory

    @cached_property
    def _multiplied(self) -> dict[tuple[str, bool], list[Operation]]:
        found: dict[tuple[str, bool], list[Operation]] = {}
        for role in self.roles:
            for op in role.body.walk():
                is_multiply = (desc := desc_of(op)) and desc.engine is Engine.TENSOR_MMA
                for access in self.accesses(op) if is_multiply or isinstance(op, MmaIntoOp) else ():
                    side = self.ring_of(access.buffer) or "", access.writes
                    found.setdefault(side, []).append(role.op)
        return found

    def multipliers(self, ring: str, *, producing: bool) -> list[Operation]:
        """The roles on one side of a ring whose arrivals wait for their multiplies."""
        return self._multiplied.get((ring, producing), [])

    def needs_drain(self, ring: RingOp) -> bool:
        """Whether a release can still arrive when the block's roles have ended."""
        return ring.config.spans_blocks or bool(self.multipliers(ring.symbol, producing=False))

    def bulk_copied(self, commit: CommitOp) -> list[str]:
        """The buffers whose bytes a commit expects (`mbarrier.arrive.expect_tx`).

        For each buffer, the innermost region around the commit that writes it decides. So one arm
        of a branch may fill a slot by TMA and the other by `cp.async`, each with its own commit.
        """
        expected: dict[str, bool] = {}
        block = commit.parent
        role = next(role for role in self.roles if role.body.is_ancestor(commit))
        while block is not None and role.body.is_ancestor(block):
            expected = self._writes_in(block) | expected
            block = block.parent_block()
        return [name for name in self.ring(commit).config.buffers if expected.get(name)]

    def _writes_in(self, block: Block) -> dict[str, bool]:
        """Each buffer that a block writes, and whether a bulk copy is among those writes."""
        is_bulk: dict[str, bool] = {}
        for op in block.walk():
            for name in (access.buffer for access in self.accesses(op) if access.writes):
                engine = desc.engine if (desc := desc_of(op)) else Engine.NONE
                is_bulk[name] = is_bulk.get(name, False) or engine is Engine.BULK_LOAD
        return is_bulk

    def accesses(self, op: Operation) -> tuple[Access, ...]:
        declared = declared_accesses(op)
        for access in declared:
            if (name := access.buffer) not in self.buffers:
                raise OpError(op, f"no sched.buffer is named @{name}{suggest(name, self.buffers)}")
        if declared or not isinstance(op, BareOp) or (desc := desc_of(op)) is None:
            return declared
        return self._implied_accesses(desc, has_cursor=bool(cursors_of(op)))

    @cached_property
    def _stored_channels(self) -> set[int]:
        descs = (desc_of(op) for op in self.body.walk())
        return {desc.channel for desc in descs if desc and desc.role is OpRole.SHARED_STORE}

    @cached_property
    def _loaded_channels(self) -> set[int]:
        descs = (desc_of(op) for op in self.body.walk())
        return {desc.channel for desc in descs if desc and desc.role is OpRole.FRAGMENT_LOAD}

    def _implied_accesses(self, desc: OpDesc, *, has_cursor: bool) -> tuple[Access, ...]:
        """The accesses that a bare op's descriptor implies.

        A channel's data flows through registers (if it has a store), shared memory and fragments.

        The stage is the slot; with a cursor, the slot lies the stage and the K offset further on.
        """
        channel = desc.channel
        ahead = _K_OFFSETS.get(desc.k_offset, 0)
        staged = channel in self._stored_channels
        declared = self._channels.get(channel) if channel >= 0 else None

        def shared(writes: bool) -> Access:
            cursor, offset = (0, desc.stage + ahead) if has_cursor else (None, desc.stage)
            part = None if staged else desc.subtile
            return Access(declared or f"shared{channel}", writes, cursor, offset, part)

        def fragment(channel: int, part: int, writes: bool = False) -> Access:
            return Access(f"fragments{channel}", writes, part=part)

        match desc.role:
            case OpRole.GLOBAL_LOAD:
                return (Access(f"staged{channel}", True) if staged else shared(True),)
            case OpRole.SHARED_STORE:
                return Access(f"staged{channel}"), shared(True)
            case OpRole.FRAGMENT_LOAD:
                return shared(False), fragment(channel, desc.subtile, True)
            case OpRole.COMPUTE if {0, 1} <= self._loaded_channels:
                accumulators = (
                    Access("sums", w, None, desc.stage, desc.subtile) for w in (False, True)
                )
                return fragment(0, desc.stage), fragment(1, desc.subtile), *accumulators
            case OpRole.COMPUTE:
                slices = (fragment(each, desc.subtile) for each in sorted(self._loaded_channels))
                return *slices, Access("sums"), Access("sums", True)
        return ()
