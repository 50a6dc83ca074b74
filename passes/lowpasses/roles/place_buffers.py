"""`tile-place-buffers`: decides how each tile moves, and names the shared memory that it takes."""

from dataclasses import dataclass

from xdsl.ir import Operation

from lowdialect.tile.memory import AccessOp, TileLoadOp, WritingOp
from lowpasses.plan.checks import config_of
from lowpasses.plan.config import KernelConfig
from lowpasses.plan.overrides import check_overrides
from lowpasses.plan.transfers import Placed
from lowpasses.tile.bulk import REGISTERS
from lowpasses.tile.program import KernelPass, TileProgram, fresh_name, hint_of
from lowpasses.tile.rewriting import decide


@dataclass(frozen=True)
class PlaceBuffersPass(KernelPass):
    """Give each load of an operand and each store a copy atom, and a buffer to what needs one.

    Each that misses the target's fastest way gets the reason, as does each trip through shared
    memory. A stated atom, buffer, ring or count that would have no effect is refused.
    """

    name = "tile-place-buffers"

    def rewrite(self, program: TileProgram) -> None:
        config = config_of(program)
        check_overrides(config)
        transfers = config.transfers
        taken = {op.placement.buffer for op in transfers.buffered} | {"claim"}
        moves = (*transfers.copies.items(), *transfers.trips.items(), *transfers.stores.items())
        for op, transfer in moves:
            if isinstance(op, AccessOp) and not op.placement.atom:
                decide(op, atom=transfer.atom.name if transfer.atom else REGISTERS)
            if transfer.reason and "reason" not in op.attributes:
                decide(op, reason=transfer.reason)
            if isinstance(op, Placed) and op in transfers.buffered and not op.placement.buffer:
                decide(op, buffer=fresh_name(_stem(op, config), taken))


def _stem(op: Operation, config: KernelConfig) -> str:
    if isinstance(op, TileLoadOp):
        return hint_of(op.result) or config.transfers.arrays[op.array].name
    return "results" if isinstance(op, WritingOp) else hint_of(op.results[0]) or "converted"
