"""The frame of the kernel: its buffers, its rings, and a walk of the program for each role."""

from dataclasses import replace

from xdsl.ir import SSAValue

from lowdialect import sched
from lowdialect.diagnostics import OpError
from lowdialect.sched.structure import RingConfig, RoleConfig, Storage
from lowdialect.targets.atoms import MemorySpace
from lowpasses.builder.kernel import KernelBuilder
from lowpasses.plan.config import KernelConfig
from lowpasses.roles.lowering.consumer import TURN, Consumer
from lowpasses.roles.lowering.copies import buffers_of
from lowpasses.roles.lowering.finisher import Finisher
from lowpasses.roles.lowering.launch import launch_of
from lowpasses.roles.lowering.loader import Loader, Scheduler
from lowpasses.roles.lowering.product_issuer import ProductIssuer
from lowpasses.roles.lowering.tensor_rings import BufferNames, ring_name
from lowpasses.roles.lowering.walker import RoleBuilder
from lowpasses.roles.lowering.work import declare_claims
from lowpasses.tile.program import fresh_name, hint_of


def build_kernel(config: KernelConfig, source: str) -> sched.KernelOp:
    program = config.profile.program
    bulk = config.transfers.bulk
    b = KernelBuilder(program.body.args, program.grid.location, unsigned_division=True)
    if config.plan.schedule == "dynamic":
        declare_claims(b, config)
    _declare_buffers(b, config)
    _declare_rings(b, config)
    names = _declare_tensor_buffers(b, config)
    loader_registers = config.registers.split[0]
    if bulk:
        with b.role("loader", RoleConfig(registers=loader_registers)):
            (loader := Loader(RoleBuilder(b, config), bulk)).run()
        if trim := loader.trim():
            b.add(trim)
    if config.plan.schedule == "dynamic" and config.is_specialised:
        with b.role(
            "scheduler", RoleConfig(first_warp=1, registers=loader_registers, first_block=True)
        ):
            Scheduler(RoleBuilder(b, config)).block(program.body)
    if config.plan.tensor_memory:
        is_paired = config.transfers.is_paired
        issuing = RoleConfig(first_warp=2, registers=loader_registers, first_block=is_paired)
        with b.role("multiplier", issuing):
            ProductIssuer(RoleBuilder(b, config), names).run()
        with b.role("finisher", config.consumer):
            Finisher(RoleBuilder(b, config), names).run()
    else:
        with b.role("multiplier" if bulk else "all", config.consumer):
            Consumer(RoleBuilder(b, config)).run()
    return b.finish(program.function.sym_name.data, launch_of(config, source))


def _declare_buffers(b: KernelBuilder, config: KernelConfig) -> None:
    transfers = config.transfers
    taken: set[str] = set()
    for op, transfer in transfers.buffered.items():
        assert transfer.tile is not None
        is_private = transfers.is_private(transfer) and op not in transfers.handed_over
        scope = "team" if is_private else "block"
        storage = Storage(op.placement.slots or 1, scope, transfer.column_major)  # type: ignore[arg-type]
        for name in buffers_of(op, transfer.parts):
            if name in taken:
                raise OpError(op, f"another tile has the buffer {name}; give each its own")
            taken.add(name)
            b.buffer(name, transfer.tile, storage)


def _declare_rings(b: KernelBuilder, config: KernelConfig) -> None:
    plan = config.plan
    for name in dict.fromkeys(op.placement.ring for op in config.transfers.bulk):
        loads = [op for op in config.transfers.bulk if op.placement.ring == name]
        is_multicast = any(config.multicast(op) is not None for op in loads)
        buffers = tuple(op.placement.buffer for op in loads)
        ring = RingConfig(
            buffers, reach="cluster" if is_multicast else "block", exclusive=plan.alternate
        )
        b.ring(name, replace(ring, reach="pair") if config.transfers.is_paired else ring)
    for buffer in (op.placement.buffer for op in config.transfers.handed_over):
        b.ring(ring_name(buffer), RingConfig((buffer,)))
    if plan.alternate:
        b.ring(TURN, RingConfig(slots=2, exclusive=True))


def _declare_tensor_buffers(b: KernelBuilder, config: KernelConfig) -> BufferNames:
    """Each has a ring of its own."""
    taken = {op.placement.buffer for op in config.transfers.buffered} | {"claim"}
    names = {}
    for occupant, tile in config.tensor.tiles.items():
        stem = (hint_of(occupant) or "acc") if isinstance(occupant, SSAValue) else "lhs"
        name = names[occupant] = fresh_name(stem, taken)
        b.buffer(name, tile, Storage(config.tensor.slots[occupant], memory=str(MemorySpace.TENSOR)))
        is_paired = config.transfers.is_paired
        b.ring(ring_name(name), RingConfig((name,), reach="broadcast" if is_paired else "block"))
    return names
