"""`tile-size-rings`: spends the shared memory on slots."""

from dataclasses import dataclass

from lowdialect.diagnostics import OpError
from lowpasses.plan.checks import config_of
from lowpasses.tile.program import KernelPass, TileProgram
from lowpasses.tile.rewriting import decide


@dataclass(frozen=True)
class SizeRingsPass(KernelPass):
    """Give the buffers of innermost loops the plan's stages, and the others what memory is left."""

    name = "tile-size-rings"

    def rewrite(self, program: TileProgram) -> None:
        config = config_of(program)
        slots = config.memory.slots
        for op, count in slots.items():
            decide(op, slots=count)
        by_ring = {op.placement.ring: slots[op] for op in config.transfers.bulk}
        for op in config.transfers.bulk:
            if slots[op] != (count := by_ring[op.placement.ring]):
                found = f"{slots[op]} and {count}"
                raise OpError(
                    op, f"the buffers of the ring {op.placement.ring} need equal slots, not {found}"
                )
