"""How a plan spends tensor memory: a buffer for each sum of products, and for each computed lhs."""

from collections.abc import Mapping
from functools import cached_property
from math import gcd

from xdsl.ir import Operation, SSAValue

from lowdialect.sched.attributes import TENSOR_ROWS, Tile
from lowdialect.tile.compute import DotOp, TileMapOp
from lowdialect.tile.memory import AccessOp
from lowpasses.plan.profile import family_of, held
from lowpasses.plan.transfers import Transfers
from lowpasses.tile.program import LOOPS

_SCALED_COLUMNS = 32
Occupant = SSAValue | DotOp
"""The total of a sum, or a product that takes its lhs from tensor memory."""


class TensorBuffers:
    def __init__(self, transfers: Transfers) -> None:
        self.geometry = transfers.geometry
        self.profile = transfers.profile
        self.plan = transfers.plan
        self.transfers = transfers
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
        scaled = [each.total for each in self.profile.accumulations if each.scalings]
        slots = {}
        for occupant, tile in self.tiles.items():
            is_doubled = tile.tensor_columns <= room and occupant not in scaled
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

    def scaled_piece(self, scaling: TileMapOp) -> tuple[int, int]:
        """The rows and columns of a partial sum that pass through registers at a time."""
        return TENSOR_ROWS, gcd(self.geometry.padded(held(scaling.result).cols), _SCALED_COLUMNS)

    def early(self, slots: Mapping[AccessOp, int]) -> list[DotOp]:
        """The products that are issued a step ahead of those whose operands are computed.

        They then run while the step before them is in its maps. `slots` has those of the copies,
        which need two each, as the product's result does.
        """
        profile = self.profile
        bulk = self.transfers.bulk
        loaded = {x.op for x in profile.products if all(y.owner in bulk for y in x.operands)}
        waiting = {x.op.parent for x in profile.products if x.op not in loaded}
        shallow = {op.parent for op in bulk if slots[op] < 2}
        able = [
            op
            for each in profile.accumulations
            if isinstance(op := each.first, DotOp) and op is each.last and op in loaded
            if op.parent in waiting - shallow and self.slots[each.total] > 1
            if isinstance(loop := op.parent_op(), LOOPS) and profile.is_schedulable(loop.body.block)
        ]
        early = []
        awaited_late = set[str]()
        for product in profile.products:
            # A ring is awaited where it is first read, so later readers can be no earlier.
            rings = {op.placement.ring for op in bulk if op.result in product.operands} - {""}
            if product.op in able and not rings & awaited_late:
                early.append(product.op)
            else:
                awaited_late |= rings
        return early
