"""The role that computes. With no loader beside it, it also makes every copy."""

from collections.abc import Sequence
from functools import partial
from itertools import product

from xdsl.dialects import scf
from xdsl.ir import Block, Operation, SSAValue

from lowdialect import sched
from lowdialect.algorithms.integers import Index
from lowdialect.algorithms.tiles.orders import WorkItem
from lowdialect.sched.indices import INDEX
from lowdialect.tile.compute import DotOp, TileExtractOp, TileMapOp, TileReduceOp
from lowdialect.tile.control import SpanLoopOp
from lowdialect.tile.memory import AccessOp, TileLoadOp, WritingOp
from lowdialect.tile.types import is_tile
from lowpasses.plan.geometry import Rect
from lowpasses.plan.profile import held
from lowpasses.roles.lowering import reshaping
from lowpasses.roles.lowering.copies import copy_by_threads, slots_of
from lowpasses.roles.lowering.products import DotLowering
from lowpasses.roles.lowering.read_ahead import ReadAhead
from lowpasses.roles.lowering.reduction import Piece, SplitKReduction, Strips
from lowpasses.roles.lowering.stores import StoreLowering
from lowpasses.roles.lowering.tiles import InBuffer, Tiles
from lowpasses.roles.lowering.walker import RoleBuilder, Walker
from lowpasses.roles.lowering.work import each_item, tile_walk
from lowpasses.tile.program import loops_around

TURN = "turn"
"""The ring by which alternating warpgroups take turns."""


class Consumer(Walker):
    def __init__(self, role: RoleBuilder) -> None:
        super().__init__(role)
        self.tiles = Tiles(role)
        self.stores = StoreLowering(self.tiles)
        self.transfers = self.config.transfers
        self.products = {each.op: each for each in self.profile.products}
        self._ahead: dict[Block, ReadAhead] = {}
        self._done: set[Operation] = set()

    def wants(self, op: Operation) -> bool:
        if isinstance(op, WritingOp):
            return self.config.split_loop is None
        is_scalar = not op.regions and not any(map(is_tile, (*op.operands, *op.results)))
        return op not in self.profile.lazy and op not in self._done and not is_scalar

    def keeps(self, value: SSAValue) -> bool:
        return True

    def export(self, value: SSAValue) -> list[SSAValue]:
        if not is_tile(value):
            return super().export(value)
        return [self.tiles.piece(value, rect) for rect in self.tiles.parts(value)]

    def placeholder(self, value: SSAValue) -> list[SSAValue]:
        if not is_tile(value):
            return super().placeholder(value)
        return [self.tiles.zero(value, rect) for rect in self.tiles.parts(value)]

    def bind(self, value: SSAValue, exported: Sequence[SSAValue]) -> None:
        if not is_tile(value):
            return super().bind(value, exported)
        self.tiles.held[value] = dict(zip(self.tiles.parts(value), exported, strict=True))

    def strategy(self, body: Block) -> str:
        return self.config.plan.strategy * self.profile.is_schedulable(body)

    def loop(self, op: SpanLoopOp | scf.ForOp) -> None:
        """Buffers that no ring guards start afresh with each run of their loop."""
        body = op.body.block
        if body not in self.role.cursors and any(
            each.parent is body for each in self.config.memory.streamed
        ):
            self.role.cursors[body] = self.b.cursor()
        self._ahead[body] = ReadAhead(self.tiles, op, *self.share(op))
        super().loop(op)

    def block(self, block: Block) -> None:
        if (ahead := self._ahead.get(block)) is not None:
            self._done.update(ahead.start_trip(self.counters[ahead.loop]))
        super().block(block)

    def lower(self, op: Operation) -> None:
        tiles = self.tiles
        if isinstance(op, AccessOp) and op.array in self.profile.ordered:
            self.b.add(sched.BarrierOp(orders_global=True))
        match op:
            case TileLoadOp() if op in self.transfers.copies:
                self._copy(op)
            case TileLoadOp() | TileMapOp():
                tiles.hold(op.result)
            case DotOp():
                DotLowering(tiles, self.products[op]).run()
            case TileReduceOp():
                reshaping.reduce(tiles, op)
            case WritingOp():
                self.stores.store(op, tiles.parts(op.value))
            case TileExtractOp():
                (number,) = self.role.step(
                    sched.ExtractOp, "extract", tiles.whole(op.source), gives=[INDEX]
                )
                self.scalars.bind(op.result, self.b.index(number))
            case _ if isinstance(op, reshaping.Reshaping):
                reshaping.reshape(tiles, op)

    def _copy(self, op: TileLoadOp) -> None:
        """Quadrants need the first halves of both operands first, so those are copied together."""
        transfer = self.transfers.copies[op]
        share = self.tiles.share(held(op.result).rows)
        self.tiles.in_buffers[op.result] = InBuffer(
            slots_of(self.role, op), share * transfer.is_bulk
        )
        if transfer.is_bulk:
            return
        together = (
            [each for each in self.profile.copies if each.parent is op.parent]
            if transfer.parts > 1
            else [op]
        )
        for part, each in product(range(transfer.parts), together) if op is together[-1] else ():
            copy_by_threads(self.role, each, part, share)

    def grid(self) -> None:
        if self.config.plan.alternate:
            return self._alternate()
        each_item(self.items, self.item, loads=not self.transfers.bulk)

    def item(self, item: WorkItem) -> None:
        super().item(item)
        if (loop := self.config.split_loop) is not None:
            self._reduce_splits(item, loop.results[0])

    def _alternate(self) -> None:
        """Pingpong: two warpgroups take every other item, so an epilogue overlaps a main loop."""
        b = self.b
        warpgroup = b.team_id()
        body = self.profile.program.grid.body.block
        positions = {cursor: self._positions(block) for block, cursor in self.role.cursors.items()}
        turn = b.cursor(TURN)
        for cursor, count in positions.items():
            b.advance(cursor, warpgroup * count)
        b.advance(turn, warpgroup)
        taken = b.variable(warpgroup, "taken")
        last = body.find_ancestor_op_in_block(self.profile.products[-1].op)

        def wait_for_turn() -> None:
            b.add(sched.AwaitOp(TURN, turn.value, -1))
            b.add(sched.ReleaseOp(TURN, turn.value, -1))

        def one_item(item: WorkItem) -> None:
            b.branch(b.index(taken.value) > 0, wait_for_turn)
            for op in filter(self.wants, body.ops):
                self.visit(op)
                if op is last:
                    b.add(sched.AcquireOp(TURN, turn.value))
                    b.add(sched.CommitOp(TURN, turn.value))
            for cursor, count in positions.items():
                b.advance(cursor, count + (cursor is self.role.cursors.get(body)))
            b.advance(turn, 2)
            taken.value = b.ssa(1)

        each_item(self.items, one_item, loads=False, first=warpgroup, stride=2)

    def _positions(self, block: Block) -> Index:
        """How often one work item runs a block."""
        assert block.first_op is not None
        total: Index = 1
        for loop in loops_around(block.first_op):
            total = total * self.scalars.trips(loop)
        return total

    def _reduce_splits(self, item: WorkItem, total: SSAValue) -> None:
        config = self.config
        tiles = self.tiles
        whole = [Piece(acc, rect.row, rect.col) for rect, acc in tiles.held[total].items()]
        origin = tiles.offsets(total, Rect(0, 0, 0, 0))
        finish = partial(self._finish, total)
        walk = tile_walk(config.plan, self.items.tiles())
        width = self.role.width(held(total).cols)
        reduction = SplitKReduction(self.b, walk, item, origin, finish, width)
        strips = Strips(*config.strips)
        late = partial(finish, from_registers=True)
        if config.plan.schedule == "stream_k" and not config.target.waits_across_blocks:
            reduction.without_waiting(whole, strips, late)
        elif config.plan.schedule == "stream_k":
            rects = self.stores.pieces(self.profile.writes[0], tiles.parts(total))
            pieces = [Piece(tiles.piece(total, rect), rect.row, rect.col) for rect in rects]
            reduction.into_last_piece(whole, pieces, strips, late)
        elif config.splits_wait:
            reduction.in_shares(whole, strips)
        else:
            reduction.by_last_to_arrive(whole, strips)

    def _finish(
        self, total: SSAValue, pieces: Sequence[Piece], *, from_registers: bool = False
    ) -> None:
        """Run the epilogue on pieces of the sum. They lie at constant distances from the first."""
        tiles = self.tiles
        shifts = [0 if isinstance(at, int) else at for at in pieces[0][1:]]
        tiles.shifts = dict(zip(held(total).shape, shifts, strict=True))
        tiles.held[total] = {}
        for each in pieces:
            row, col = (at if isinstance(at, int) else 0 for at in each[1:])
            tiles.held[total][Rect(row, col, each.shape.rows, each.shape.cols)] = each.acc
        for op in self.profile.writes:
            with self.b.located(op.location):
                self.stores.store(op, list(tiles.held[total]), from_registers=from_registers)
        tiles.shifts = {}
