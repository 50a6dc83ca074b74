"""How a plan spends shared memory: the slots of each buffer.

The copies of innermost loops get the plan's stages. What is left goes first to the staging slots
of stores, and then to a second slot for the loader's other tiles.
"""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from lowdialect.algorithms.tiles.dynamic import CLAIM_BYTES, CLAIM_SLOTS
from lowdialect.tile.memory import AccessOp, TileLoadOp, WritingOp
from lowpasses.plan.profile import Profile, held
from lowpasses.plan.transfers import Transfers
from lowpasses.plan.work import Amount
from lowpasses.tile.program import LOOPS

_BARRIER_BYTES = 512
_BARRIER_SLOTS = 16
"""`_BARRIER_BYTES` has room for the mbarriers of so many stages."""
_BYTES_PER_SLOT = 16
_MOST_TRIMMED_STAGES = 12
"""More gain nothing on an H100, and each has barriers to set up."""
_ALIGNMENT = 1024


def _is_pipelined(op: TileLoadOp, profile: Profile) -> bool:
    """Whether it stands right in a loop that a scheduler may pipeline, and so in no branch."""
    loop = op.parent_op()
    return isinstance(loop, LOOPS) and profile.is_schedulable(loop.body.block)


class SharedMemory:
    def __init__(self, transfers: Transfers, stages: int) -> None:
        self.transfers = transfers
        self.stages = stages
        most = transfers.target.shared_bytes
        limit = transfers.plan.shared_bytes
        self.capacity = most if limit is None else min(limit, most)
        profile = transfers.profile
        self.streamed = [
            op for op in profile.streamed if op in transfers.bulk or _is_pipelined(op, profile)
        ]
        """The copies that can run ahead of their products."""
        self.staged = [op for op, each in transfers.stores.items() if each.tile]
        self.stage_bytes = sum(map(self._slot_bytes, self.streamed))
        self.most_pieces = max(map(transfers.pieces, self.staged), default=1)

    @property
    def fills_room(self) -> bool:
        """Whether some buffers take what the stages leave, and so depend on the capacity."""
        return bool(self.staged or self.transfers.bulk)

    def _slot_bytes(self, op: TileLoadOp) -> int:
        return self.transfers.slot_bytes(self.transfers.copies[op])

    def _staging_slots(self, op: WritingOp, most: int) -> int:
        return op.placement.slots or min(most, self.transfers.pieces(op))

    def _staging_bytes(self, slots: int) -> int:
        transfers = self.transfers
        return sum(
            transfers.slot_bytes(transfers.stores[op]) * self._staging_slots(op, slots)
            for op in self.staged
        )

    @cached_property
    def _fixed_bytes(self) -> int:
        """Barriers, trips through shared memory, and one slot of each tile that is not streamed."""
        transfers = self.transfers
        stages = min(self.stages, self.capacity // max(self.stage_bytes, 1))
        rings = len(self.streamed) if transfers.profile.is_chain else 1
        barriers = _BARRIER_BYTES + _BYTES_PER_SLOT * max(stages * rings - _BARRIER_SLOTS, 0)
        single = (op for op in transfers.copies if op not in self.streamed)
        total = sum(map(self._slot_bytes, single)) + barriers * transfers.geometry.is_specialised
        if transfers.plan.schedule == "dynamic" and not transfers.geometry.is_specialised:
            total += CLAIM_SLOTS * CLAIM_BYTES
        return total + sum(map(transfers.slot_bytes, transfers.trips.values()))

    def stages_beside(self, slots: int) -> int:
        """How many stages fit beside so many staging slots for each store."""
        room = self.capacity - self._fixed_bytes - self._staging_bytes(slots)
        return room // max(self.stage_bytes, 1)

    @cached_property
    def slots(self) -> dict[AccessOp, int]:
        """For each copy and each staged store. Those that an op states are taken first."""
        transfers = self.transfers
        copies = {
            op: op.placement.slots or (self.stages if op in self.streamed else 1)
            for op in transfers.copies
        }
        room = self.capacity - self._bytes_with(copies)
        fitting = (n for n in range(self.most_pieces, 1, -1) if self._staging_bytes(n) <= room)
        staging = next(fitting, 1)
        outer = (op for op in transfers.bulk if op not in self.streamed)
        others = [op for op in outer if not op.placement.slots]
        if self._staging_bytes(self.most_pieces) + sum(map(self._slot_bytes, others)) <= room:
            copies |= dict.fromkeys(others, 2)
        stores = {op: self._staging_slots(op, staging) for op in self.staged}
        return dict([*copies.items(), *stores.items()])

    def _bytes_with(self, copies: Mapping[TileLoadOp, int]) -> int:
        """All but the staging slots, if each copy has so many slots."""
        more = {op: slots - (op not in self.streamed) for op, slots in copies.items()}
        return self._fixed_bytes + sum(n * self._slot_bytes(op) for op, n in more.items())

    @property
    def bytes(self) -> int:
        transfers = self.transfers
        staging = sum(
            transfers.slot_bytes(transfers.stores[op]) * self.slots[op] for op in self.staged
        )
        return self._bytes_with({op: self.slots[op] for op in transfers.copies}) + staging

    @cached_property
    def trimmed(self) -> TileLoadOp | None:
        """The copy of a balanced span, whose ring gains slots where all spans are narrow."""
        axis = self.transfers.geometry.balanced
        copies = [op for op in self.streamed if held(op.result).rows == axis]
        rings = {op.placement.ring for op in self.streamed}
        is_stated = any(self.slots[op] != self.stages for op in self.streamed)
        return copies[0] if len(copies) == len(rings) == 1 and not is_stated else None

    @cached_property
    def ring_bytes(self) -> int:
        """For a trimmed ring. It takes what is left, unless the plan leaves out whole stages."""
        spare = max(self.capacity - self.bytes, 0) // _ALIGNMENT * _ALIGNMENT
        return self.stages * self.stage_bytes + spare * (spare < self.stage_bytes)

    def stages_at(self, width: Amount) -> Amount:
        """Those that a launch has whose widest span is `width`."""
        if self.trimmed is None:
            return self.stages
        whole = self._slot_bytes(self.trimmed)
        lines = self.transfers.geometry.padded(held(self.trimmed.result).rows)
        fitting = self.ring_bytes // (self.stage_bytes - whole + whole // lines * width)
        return np.maximum(np.minimum(fitting, _MOST_TRIMMED_STAGES), self.stages)
