"""The matmul kernel: a loop over work items around a loop over K, and an epilogue.

In a multistage kernel every warp both loads and multiplies. In a warp-specialised one, a producer
role and a consumer role run the same loops, with a ring of mbarriers between them. The ops are
written in their natural order, and the scheduling passes pipeline them.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from itertools import product
from math import prod
from typing import Any

from xdsl.ir import SSAValue

from lowdialect import sched
from lowdialect.algorithms.integers import Index
from lowdialect.algorithms.tiles.orders import WorkItem
from lowdialect.sched.attributes import Fragment, Tile
from lowdialect.sched.structure import Launch, RingConfig, RoleConfig, Storage
from lowdialect.tile import MatmulOp
from lowpasses.builder.kernel import KernelBuilder, Slot, Variable
from lowpasses.kernels.epilogue import Epilogue
from lowpasses.kernels.operands import LHS, OUT, RHS, Operands
from lowpasses.kernels.reduction import Piece, SplitKReduction, Strips, add
from lowpasses.kernels.work import ClaimedWork, StaticWork
from lowpasses.plan.matmul_config import MatmulConfig


def build_matmul(op: MatmulOp, config: MatmulConfig, name: str, source: str) -> sched.KernelOp:
    return _Matmul(op, config).build(name, source)


class _Matmul:
    def __init__(self, op: MatmulOp, config: MatmulConfig) -> None:
        assert op.parent is not None
        self.config, self.plan, self.facts = config, config.plan, config.problem.arrays
        self.b = KernelBuilder(op.parent.args, op.location, unsigned_division=True)
        self.operands = Operands(self.b, op, config)
        self.epilogue = Epilogue(self.b, op, config, self.operands)
        kind = ClaimedWork if self.plan.schedule == "dynamic" else StaticWork
        self.work = kind(self.b, config, self.operands.tiles)

    def build(self, name: str, source: str) -> sched.KernelOp:
        b, config = self.b, self.config
        self.declare_buffers()
        if not config.is_specialised:
            with b.role("all", config.consumer):
                self.work.each(lambda item: self.compute(item, b.cursor(), loads=True), loads=True)
            return b.finish(name, self.launch(source))
        with b.role("loader", RoleConfig(registers=config.loader_registers)):
            self.work.each(partial(self.load_only, at=b.cursor()), loads=True)
        self.work.add_roles()
        with b.role("multiplier", config.consumer):
            if self.plan.alternate:
                self.pingpong()
            else:
                self.work.each(partial(self.compute, at=b.cursor(), loads=False), loads=False)
        return b.finish(name, self.launch(source))

    def declare_buffers(self) -> None:
        b, plan, config = self.b, self.plan, self.config
        names = []
        for side, part in product((LHS, RHS), range(config.parts)):
            names.append(self.buffer(side, part))
            column_major = self.facts[side].inner_letter == "mn"[side]
            column_major &= config.mma_atom.reads_transposed
            b.buffer(
                names[-1], self.slot_tile(side), Storage(plan.stages, column_major=column_major)
            )
        if config.staging is not None:
            column_major = self.facts[OUT].inner_letter == "m"
            b.buffer("results", config.staging, Storage(config.staging_slots, "team", column_major))
        if config.is_specialised:
            reach: Any = "cluster" if prod(plan.cluster) > 1 else "block"
            b.ring("operands", RingConfig(tuple(names), reach=reach, exclusive=plan.alternate))
        if plan.alternate:
            b.ring("turn", RingConfig(slots=2, exclusive=True))

    def load_only(self, item: WorkItem, at: Variable) -> None:
        with self.b.loop("k", 0, item.k_count) as k:
            self.load(item, k, at)
            self.b.advance(at)

    def compute(self, item: WorkItem, at: Variable, *, loads: bool) -> None:
        self.finish(item, self.accumulate(item, at, loads=loads))

    def pingpong(self) -> None:
        """Pingpong: two warpgroups take every other tile, so an epilogue overlaps a main loop."""
        b, warpgroup, steps = self.b, self.b.team_id(), self.operands.tiles()[2]
        at, turn = b.cursor(), b.cursor("turn")
        b.advance(at, warpgroup * steps)
        b.advance(turn, warpgroup)
        taken = b.variable(warpgroup, "taken")

        def wait_for_turn() -> None:
            b.add(sched.AwaitOp("turn", turn.value, -1))
            b.add(sched.ReleaseOp("turn", turn.value, -1))

        def one_item(item: WorkItem) -> None:
            b.branch(b.index(taken.value) > 0, wait_for_turn)
            pieces = self.accumulate(item, at, loads=False)
            b.add(sched.AcquireOp("turn", turn.value))
            b.add(sched.CommitOp("turn", turn.value))
            self.finish(item, pieces)
            b.advance(at, steps)
            b.advance(turn, 2)
            taken.value = b.ssa(1)

        self.work.each(one_item, loads=False, first=warpgroup, stride=2)

    def accumulate(self, item: WorkItem, at: Variable, *, loads: bool) -> list[Piece]:
        b, parts = self.b, self.config.parts
        rows, cols = (side // parts for side in self.config.warpgroup_tile)
        # Consecutive quadrants share an operand.
        quadrants = [(0, 0), (0, 1), (1, 1), (1, 0)][: parts * parts]
        accumulators = {quadrant: b.variable(b.zero(rows, cols), "acc") for quadrant in quadrants}
        with b.loop("k", 0, item.k_count, strategy=self.plan.strategy) as k:
            if loads:
                self.load(item, k, at)
            self.multiply(accumulators, at)
            b.advance(at)
        top, left = self.warpgroup_origin()
        return [
            Piece(acc.value, top + i * rows, left + j * cols)
            for (i, j), acc in accumulators.items()
        ]

    def load(self, item: WorkItem, k: Index, at: Variable) -> None:
        b, origin = self.b, self.operands.origin(item)
        origin["k"] = (b.nonnegative(item.k_first) + k) * self.plan.tile[2]
        for part, side in product(range(self.config.parts), (LHS, RHS)):
            name, tile = self.buffer(side, part), self.slot_tile(side)
            own = {"mn"[side]: origin["mn"[side]] + part * tile.rows}
            where, how = self.operands.window(side, origin | own)
            how |= {"channel": side, "subtile": part}
            slot = [Slot(name, at.value)]
            if (copy_atom := self.config.copy_atoms[side]) is None:
                staged = Fragment(tile.rows, tile.cols, tile.dtype, "copy")
                (data,) = b.step(sched.ReadOp, f"read_{name}", *where, gives=[staged], **how)
                b.step(
                    sched.StoreOp, f"store_{name}", data, writes=slot, channel=side, subtile=part
                )
                continue
            # Blocks that differ only along N want the same lhs, and the other way round.
            if self.plan.cluster[1 - side] > 1:
                how["multicast"] = self.work.axis_along["nm"[side]]
            # Operands that pass through once would push the partial sums out of the cache.
            how["streaming"] = self.config.splits_wait
            b.step(sched.CopyInOp, f"copy_{name}", *where, writes=slot, atom=copy_atom.name, **how)

    def multiply(self, accumulators: dict[tuple[int, int], Variable], at: Variable) -> None:
        b, config = self.b, self.config
        tile_k = self.plan.tile[2]
        mma = partial(b.step, sched.MmaOp, atom=config.mma_atom.name)
        if config.mma_atom.reads_shared:
            acc = accumulators[0, 0]
            slots = [Slot(self.buffer(side), at.value) for side in (LHS, RHS)]
            start = b.zero(*config.warpgroup_tile) if self.plan.promote else acc.value
            (total,) = mma("mma", start, *self.warpgroup_origin(), reads=slots, gives=[start.type])
            acc.value = b.map("promote", add, acc.value, total) if self.plan.promote else total
            return
        span = config.mma_atom.shape[2] if config.parts == 1 else tile_k
        for first in range(0, tile_k, span):
            loaded: dict[tuple[int, int], SSAValue] = {}
            for quadrant, acc in accumulators.items():
                for side, part in enumerate(quadrant):
                    if (side, part) not in loaded:
                        loaded[side, part] = self.fragment(side, part, first, span, at)
                name = (
                    f"mma{first // span}" if config.parts == 1 else f"mma{quadrant[0]}{quadrant[1]}"
                )
                operands = (loaded[side, part] for side, part in enumerate(quadrant))
                (acc.value,) = mma(name, acc.value, *operands, gives=[acc.value.type])

    def fragment(self, side: int, part: int, first: int, span: int, at: Variable) -> SSAValue:
        tile, buffer = self.slot_tile(side), self.buffer(side, part)
        shape = Fragment(tile.rows, span, tile.dtype, "rhs" if side else "lhs")
        name = f"load_{buffer}{first // span if span < tile.cols else ''}"
        reads, subtile = [Slot(buffer, at.value)], part + first // span
        how: dict[str, Any] = {"channel": side, "subtile": subtile}
        how["atom"] = self.config.mma_atom.load_atom
        return self.b.step(sched.LoadOp, name, 0, first, reads=reads, gives=[shape], **how)[0]

    def finish(self, item: WorkItem, pieces: Sequence[Piece]) -> None:
        config, store = self.config, partial(self.epilogue.store, item)
        if self.plan.schedule == "stream_k":
            parts = [part for piece in pieces for part in self.epilogue.cut(piece)]
            reduction = SplitKReduction(self.b, self.work.walk(), item, store)
            late = partial(store, from_registers=True)
            reduction.into_last_piece(pieces, parts, Strips(*config.strips), late)
        elif self.plan.split_k > 1:
            reduction = SplitKReduction(self.b, self.work.walk(), item, store)
            reduce = reduction.in_shares if config.splits_wait else reduction.by_last_to_arrive
            reduce(pieces, Strips(*config.strips))
        else:
            store(pieces)

    def buffer(self, side: int, part: int = 0) -> str:
        return "ab"[side] + str(part) * (self.config.parts > 1)

    def slot_tile(self, side: int) -> Tile:
        rows = self.plan.tile[side] // self.config.parts
        return Tile(rows, self.plan.tile[2], self.facts[side].dtype)

    def warpgroup_origin(self) -> tuple[Index, Index]:
        groups_m, groups_n = self.config.warpgroup_grid
        rows, cols = self.config.warpgroup_tile
        warpgroup = self.b.team_id()
        return warpgroup // groups_n * rows if groups_m > 1 else 0, warpgroup % groups_n * cols

    def launch(self, source: str) -> Launch:
        blank = Launch(self.plan.target, (1, 1), (), (), source=source)
        return self.operands.describe(self.work.launch(blank))
