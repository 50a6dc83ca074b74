"""How a plan spends tensor memory: a buffer for each sum of products, and for each computed lhs."""

from functools import cached_property

from xdsl.ir import Operation, SSAValue

from lowdialect.sched.attributes import Tile
from lowdialect.tile.compute import DotOp
from lowpasses.plan.profile import family_of, held
from lowpasses.plan.transfers import Transfers

Occupant = SSAValue | DotOp
"""The total of a sum, or a product that takes its lhs from tensor memory."""


class TensorBuffers:
    def __init__(self, transfers: Transfers) -> None:
        self.geometry = transfers.geometry
        self.profile = transfers.profile
        self.plan = transfers.plan
        self.capacity = transfers.target.tensor_columns
        self.tiles: dict[Occupant, Tile] = {
            each.total: self._tile(each.total) for each in self.profile.accumulations
        }
        for product in self.profile.products if self.plan.tensor_memory else ():
            if family_of(product.operands[0]) == "lhs":
                self.tiles[product.op] = self._tile(product.operands[0])

    def _tile(self, value: SSAValue) -> Tile:
        tile = held(value)
        return Tile(self.geometry.padded(tile.rows), self.geometry.padded(tile.cols), tile.dtype)

    @cached_property
    def slots(self) -> dict[Occupant, int]:
        """Two while the columns last, so that a product runs while the one before it is read."""
        room = self.capacity - sum(tile.tensor_columns for tile in self.tiles.values())
        slots = {}
        for occupant, tile in self.tiles.items():
            is_doubled = tile.tensor_columns <= room
            room -= tile.tensor_columns * is_doubled
            slots[occupant] = 1 + is_doubled
        return slots

    @property
    def columns(self) -> int:
        return sum(tile.tensor_columns * self.slots[each] for each, tile in self.tiles.items())

    @property
    def is_double_buffered(self) -> bool:
        return set(self.slots.values()) == {2}

    @cached_property
    def readers(self) -> dict[SSAValue, Operation]:
        """For each total that one op reads a piece at a time. The others are loaded whole."""
        if self.plan.split_k > 1 or self.plan.schedule == "stream_k":
            return {}
        totals = (each.total for each in self.profile.accumulations)
        return {total: op for total in totals if (op := self.profile.only_reader(total))}
