"""Small loads that each trip of a loop makes for the next one.

`ptxas` moves an instruction up to its operands, wherever the schedule had it. So the first use of a
load lands in front of the wgmmas that should have hidden its latency, and they wait for it. It
moves nothing past a ring's wait, though. A trip therefore uses up the last trip's vectors and
reads the next ones before that wait, and each read has a whole trip to arrive in.
"""

from xdsl.dialects import scf
from xdsl.ir import Block, Operation, SSAValue

from lowdialect.algorithms.integers import Index, minimum
from lowdialect.tile.compute import TileMapOp
from lowdialect.tile.control import SpanLoopOp
from lowdialect.tile.types import is_tile
from lowpasses.plan.geometry import Rect
from lowpasses.plan.profile import held
from lowpasses.roles.lowering.tiles import Tiles
from lowpasses.tile.program import hint_of


class ReadAhead:
    def __init__(
        self, tiles: Tiles, loop: SpanLoopOp | scf.ForOp, skipped: Index, trips: Index
    ) -> None:
        """Reads for the first trip. The block makes `trips`, after the `skipped` of others."""
        self.tiles = tiles
        self.b = tiles.b
        self.loop = loop
        self.skipped = skipped
        self.trips = trips
        self.loads = [op for op in tiles.role.config.registers.read_ahead if op.parent_op() is loop]
        self.carried = {
            op: self.b.variable(
                tiles.zero(op.result, self._whole(op)), hint_of(op.result) or "next"
            )
            for op in self.loads
        }
        if self.loads:
            self.b.branch(trips > 0, lambda: self._read(0))

    def start_trip(self, counter: Index) -> list[Operation]:
        """Gives the ops of the body that it has dealt with."""
        if not self.loads:
            return []
        for op, variable in self.carried.items():
            self.tiles.held[op.result] = {self._whole(op): variable.value}
        # With the old vectors dead, the new ones take their registers, and no move waits for them.
        maps = self._vector_maps(self.loop.body.block)
        for each in maps:
            self.tiles.hold(each.result)
        self._read(minimum(counter + 1, self.b.nonnegative(self.trips - 1)))
        return [*self.loads, *maps]

    def _whole(self, op: Operation) -> Rect:
        return self.tiles.geometry.whole(held(op.results[0]))

    def _read(self, counter: Index) -> None:
        with self.tiles.role.scalars.in_trip(self.loop, self.skipped + counter):
            for op, variable in self.carried.items():
                variable.value = self.tiles.compute(op.result, self._whole(op))

    def _vector_maps(self, body: Block) -> list[TileMapOp]:
        """Those that make vectors, and need nothing of this trip but what was read ahead."""
        lazy = self.tiles.role.profile.lazy
        found: list[TileMapOp] = []

        def is_ready(value: SSAValue) -> bool:
            op = value.owner
            if not is_tile(value) or not isinstance(op, Operation) or op.parent is not body:
                return True
            return op in (*self.loads, *found) or (op in lazy and all(map(is_ready, op.operands)))

        for op in body.ops:
            is_vector = isinstance(op, TileMapOp) and op not in lazy and 1 in op.tile.shape
            if is_vector and all(map(is_ready, op.operands)):
                assert isinstance(op, TileMapOp)
                found.append(op)
        return found
