"""How a plan spends shared memory: the slots of each buffer.

The copies of innermost loops get the plan's stages. What is left goes first to the staging slots
of stores, and then to a second slot for the loader's other tiles.
"""

from functools import cached_property

from xdsl.ir import Operation

from lowdialect.tile.memory import AccessOp, TileLoadOp
from lowpasses.plan.transfers import Transfers

_BARRIER_BYTES = 512
_BARRIER_SLOTS = 16
"""`_BARRIER_BYTES` has room for the mbarriers of so many stages."""
_BYTES_PER_SLOT = 16


def _stated(op: Operation) -> int | None:
    return op.placement.slots if isinstance(op, AccessOp) else None


class SharedMemory:
    def __init__(self, transfers: Transfers, stages: int) -> None:
        self.transfers = transfers
        self.stages = stages
        self.capacity = transfers.target.shared_bytes
        profile = transfers.profile
        self.streamed = [
            op
            for op in profile.streamed
            if op in transfers.bulk or (op.parent and profile.is_schedulable(op.parent))
        ]
        """The copies that can run ahead of their products."""
        self.staged = [op for op, each in transfers.stores.items() if each.tile]
        self.stage_bytes = sum(map(self._slot_bytes, self.streamed))
        self.most_pieces = max(map(transfers.pieces, self.staged), default=1)

    def _slot_bytes(self, op: TileLoadOp) -> int:
        return self.transfers.slot_bytes(self.transfers.copies[op])

    def _staging_bytes(self, slots: int) -> int:
        transfers = self.transfers
        return sum(
            transfers.slot_bytes(transfers.stores[op]) * min(slots, transfers.pieces(op))
            for op in self.staged
        )

    @cached_property
    def _fixed_bytes(self) -> int:
        """Barriers, trips through shared memory, and one slot of each tile that is not streamed."""
        transfers = self.transfers
        stages = min(self.stages, self.capacity // max(self.stage_bytes, 1))
        barriers = _BARRIER_BYTES + _BYTES_PER_SLOT * max(stages - _BARRIER_SLOTS, 0)
        single = (op for op in transfers.copies if op not in self.streamed)
        total = sum(map(self._slot_bytes, single)) + barriers * transfers.geometry.is_specialised
        return total + sum(map(transfers.slot_bytes, transfers.trips.values()))

    def stages_beside(self, slots: int) -> int:
        """How many stages fit beside so many staging slots for each store."""
        room = self.capacity - self._fixed_bytes - self._staging_bytes(slots)
        return room // max(self.stage_bytes, 1)

    @cached_property
    def slots(self) -> dict[Operation, int]:
        """For each copy and each staged store."""
        transfers = self.transfers
        found: dict[Operation, int] = {
            op: _stated(op) or (self.stages if op in self.streamed else 1)
            for op in transfers.copies
        }
        room = self.capacity - self._fixed_bytes - self.stages * self.stage_bytes
        fitting = (n for n in range(self.most_pieces, 1, -1) if self._staging_bytes(n) <= room)
        staging = next(fitting, 1)
        found |= {op: _stated(op) or min(staging, transfers.pieces(op)) for op in self.staged}
        others = [op for op in transfers.bulk if op not in self.streamed and not _stated(op)]
        if self._staging_bytes(self.most_pieces) + sum(map(self._slot_bytes, others)) <= room:
            found |= dict.fromkeys(others, 2)
        return found

    @property
    def bytes(self) -> int:
        transfers = self.transfers
        more = (self.slots[op] - (op not in self.streamed) for op in transfers.copies)
        copies = sum(n * self._slot_bytes(op) for n, op in zip(more, transfers.copies, strict=True))
        staging = sum(
            transfers.slot_bytes(transfers.stores[op]) * self.slots[op] for op in self.staged
        )
        return self._fixed_bytes + copies + staging
