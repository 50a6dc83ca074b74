"""The matmul kernel: a loop over work items around a loop over K, and an epilogue.

Structures differ only in settings. One role may both load and multiply, or two roles may run the
same loops with a ring between them. What overlaps with what is left to the scheduler.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from itertools import product
from math import prod
from typing import Any

from xdsl.dialects import arith
from xdsl.dialects.builtin import FloatAttr, f32
from xdsl.ir import Operation, SSAValue

from lowdialect import sched
from lowdialect.algorithms.integers import Index, ceil_div
from lowdialect.algorithms.tiles.orders import WorkItem
from lowdialect.sched.attributes import Fragment, Tile
from lowdialect.sched.structure import Crew, HandOver, Launch, Storage
from lowdialect.tile import MatmulOp
from lowpasses.kernels.builder import KernelBuilder, Slot, Value, Variable
from lowpasses.kernels.reduction import Piece, Reduction, add
from lowpasses.kernels.work import ClaimedWork, StaticWork
from lowpasses.tile.recipe import Recipe

_LHS, _RHS, _OUT = range(3)
_TILE_AXES = ("mk", "nk", "mn")


def build_matmul(op: MatmulOp, recipe: Recipe, name: str, source: str) -> sched.KernelOp:
    return _Matmul(op, recipe).build(name, source)


class _Matmul:
    def __init__(self, op: MatmulOp, recipe: Recipe) -> None:
        assert op.parent is not None
        self.recipe, self.plan, self.facts = recipe, recipe.plan, recipe.problem.arrays
        self.b = KernelBuilder(op.parent.args, op.location)
        self.places = [op.parent.args.index(array) for array in op.arrays]
        self.arrays = [self.b.arguments[place] for place in self.places]
        kind = ClaimedWork if self.plan.schedule == "dynamic" else StaticWork
        self.work = kind(self.b, recipe, self.tiles)
        self.staged = 0

    def build(self, name: str, source: str) -> sched.KernelOp:
        b, recipe = self.b, self.recipe
        self.declare_buffers()
        if not recipe.is_specialised:
            with b.role("all", recipe.crew):
                self.work.each(lambda item: self.compute(item, b.cursor(), loads=True), loads=True)
            return b.finish(name, self.launch(source))
        with b.role("loader", Crew(registers=recipe.loader_registers)):
            self.work.each(partial(self.load_only, at=b.cursor()), loads=True)
        self.work.add_roles()
        with b.role("multiplier", recipe.crew):
            if self.plan.alternate:
                self.take_turns()
            else:
                self.work.each(partial(self.compute, at=b.cursor(), loads=False), loads=False)
        return b.finish(name, self.launch(source))

    def declare_buffers(self) -> None:
        b, plan, recipe = self.b, self.plan, self.recipe
        names = []
        for side, part in product((_LHS, _RHS), range(recipe.parts)):
            names.append(self.buffer(side, part))
            by_column = self.facts[side].inner_letter == _TILE_AXES[side][0]
            b.buffer(names[-1], self.slot_tile(side), Storage(plan.stages, column_major=by_column))
        if recipe.staging is not None:
            by_column = self.facts[_OUT].inner_letter == "m"
            b.buffer("results", recipe.staging, Storage(recipe.staging_slots, "team", by_column))
        if recipe.is_specialised:
            reach: Any = "cluster" if prod(plan.cluster) > 1 else "block"
            b.ring("operands", HandOver(tuple(names), reach=reach, exclusive=plan.alternate))
        if plan.alternate:
            b.ring("turn", HandOver(slots=2, exclusive=True))

    def load_only(self, item: WorkItem, at: Variable) -> None:
        with self.b.loop("k", 0, item.k_count) as k:
            self.load(item, k, at)
            self.b.advance(at)

    def compute(self, item: WorkItem, at: Variable, *, loads: bool) -> None:
        self.finish(item, self.accumulate(item, at, loads=loads))

    def take_turns(self) -> None:
        """Two teams take every other item, so that one's epilogue hides under the other's loop."""
        b, team, steps = self.b, self.b.team_id(), self.tiles()[2]
        at, turn = b.cursor(), b.cursor("turn")
        b.advance(at, team * steps)
        b.advance(turn, team)
        taken = b.variable(team, "taken")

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

        self.work.each(one_item, loads=False, first=team, stride=2)

    def accumulate(self, item: WorkItem, at: Variable, *, loads: bool) -> list[Piece]:
        b, parts = self.b, self.recipe.parts
        rows, cols = (side // parts for side in self.recipe.team_tile)
        # Consecutive quadrants share an operand.
        quadrants = [(0, 0), (0, 1), (1, 1), (1, 0)][: parts * parts]
        sums = {place: b.variable(b.zero(rows, cols), "acc") for place in quadrants}
        with b.loop("k", 0, item.k_count, strategy=self.plan.strategy) as k:
            if loads:
                self.load(item, k, at)
            self.multiply(sums, at)
            b.advance(at)
        top, left = self.team_corner()
        return [Piece(acc.value, top + i * rows, left + j * cols) for (i, j), acc in sums.items()]

    def load(self, item: WorkItem, k: Index, at: Variable) -> None:
        b, depth = self.b, (item.k_first + k) * self.plan.tile[2]
        for part, side in product(range(self.recipe.parts), (_LHS, _RHS)):
            name, tile = self.buffer(side, part), self.slot_tile(side)
            row = self.corner(item)[side] + part * tile.rows
            where, how = self.window(side, row, depth)
            how |= {"channel": side, "subtile": part}
            slot = [Slot(name, at.value)]
            if (copier := self.recipe.copiers[side]) is None:
                staged = Fragment(tile.rows, tile.cols, tile.dtype, "copy")
                (data,) = b.step(sched.ReadOp, f"read_{name}", *where, gives=[staged], **how)
                b.step(
                    sched.StoreOp, f"store_{name}", data, writes=slot, channel=side, subtile=part
                )
                continue
            # Blocks that differ only along N want the same lhs, and the other way round.
            if self.plan.cluster[1 - side] > 1:
                how["multicast"] = self.work.axis_along["nm"[side]]
            b.step(sched.CopyOp, f"copy_{name}", *where, writes=slot, atom=copier.atom, **how)

    def multiply(self, sums: dict[tuple[int, int], Variable], at: Variable) -> None:
        b, recipe, depth = self.b, self.recipe, self.plan.tile[2]
        mma = partial(b.step, sched.MmaOp, atom=recipe.multiplier.atom)
        if recipe.multiplier.team_warps:
            acc, slots = sums[0, 0], [Slot(self.buffer(side), at.value) for side in (_LHS, _RHS)]
            (acc.value,) = mma(
                "mma", acc.value, *self.team_corner(), reads=slots, gives=[acc.value.type]
            )
            return
        span = recipe.multiplier.shape[2] if recipe.parts == 1 else depth
        for first in range(0, depth, span):
            loaded: dict[tuple[int, int], SSAValue] = {}
            for place, acc in sums.items():
                for side, part in enumerate(place):
                    if (side, part) not in loaded:
                        loaded[side, part] = self.fragment(side, part, first, span, at)
                name = f"mma{first // span}" if recipe.parts == 1 else f"mma{place[0]}{place[1]}"
                operands = (loaded[side, part] for side, part in enumerate(place))
                (acc.value,) = mma(name, acc.value, *operands, gives=[acc.value.type])

    def fragment(self, side: int, part: int, first: int, span: int, at: Variable) -> SSAValue:
        tile, buffer = self.slot_tile(side), self.buffer(side, part)
        shape = Fragment(tile.rows, span, tile.dtype, "rhs" if side else "lhs")
        name = f"load_{buffer}{first // span if span < tile.cols else ''}"
        reads, subtile = [Slot(buffer, at.value)], part + first // span
        return self.b.step(
            sched.LoadOp, name, 0, first, reads=reads, gives=[shape], channel=side, subtile=subtile
        )[0]

    def finish(self, item: WorkItem, pieces: Sequence[Piece]) -> None:
        recipe, store = self.recipe, partial(self.store, item)
        if self.plan.schedule == "stream_k":
            Reduction(self.b, self.work.walk(), item, store).into_last_piece(pieces)
        elif self.plan.split_k > 1:
            reduction = Reduction(self.b, self.work.walk(), item, store)
            reduce = reduction.in_shares if recipe.splits_wait else reduction.by_last_to_arrive
            reduce(pieces, recipe.crew.warps[1] * recipe.multiplier.shape[1])
        else:
            for piece in pieces:
                store(piece)

    def store(self, item: WorkItem, piece: Piece) -> None:
        """A little at a time, so that few registers are needed beside the accumulator."""
        b, recipe, whole = self.b, self.recipe, piece.shape
        size = recipe.staging or Tile(
            recipe.crew.warps[0] * recipe.multiplier.shape[0], whole.cols, ""
        )
        top, left = self.corner(item)
        for row, col in product(range(0, whole.rows, size.rows), range(0, whole.cols, size.cols)):
            where, how = self.window(_OUT, top + piece.row + row, left + piece.col + col)
            values = self.epilogue(b.slice(piece.sums, row, col, size.rows, size.cols), where, how)
            number, self.staged = self.staged, self.staged + 1
            if recipe.staging is None:
                b.step(sched.WriteOp, f"write{number}", values, *where, **how)
                continue
            slot = [Slot("results", number % recipe.staging_slots)]
            b.step(sched.StoreOp, f"stage{number}", values, writes=slot)
            b.step(sched.CopyOutOp, f"copy_out{number}", *where, reads=slot, **how)

    def epilogue(self, sums: SSAValue, where: Sequence[Value], how: dict[str, Any]) -> SSAValue:
        b, fill = self.b, self.recipe.problem.fill

        def add_fill(element: SSAValue) -> Sequence[Operation]:
            constant = arith.ConstantOp(FloatAttr(fill or 0.0, f32))
            return [constant, *add(element, constant.result)]

        if fill is None:
            (old,) = b.step(sched.ReadOp, "old", *where, gives=[sums.type], **how)
            return b.map("add_old", add, sums, old)
        return b.map("add_fill", add_fill, sums) if fill else sums

    def buffer(self, side: int, part: int = 0) -> str:
        return "ab"[side] + str(part) * (self.recipe.parts > 1)

    def slot_tile(self, side: int) -> Tile:
        return Tile(
            self.plan.tile[side] // self.recipe.parts, self.plan.tile[2], self.facts[side].dtype
        )

    def tiles(self) -> list[Index]:
        counts = []
        for letter, side in zip("mnk", self.plan.tile, strict=True):
            which = _RHS if letter == "n" else _LHS
            size = self.b.size(self.arrays[which], self.facts[which].axes.index(letter), letter)
            counts.append(self.b.named(f"tiles_{letter}", ceil_div(size, side)))
        return counts

    def corner(self, item: WorkItem) -> tuple[Index, Index]:
        rows, cols, _ = self.plan.tile
        return self.b.named("row", item.row * rows), self.b.named("col", item.col * cols)

    def team_corner(self) -> tuple[Index, Index]:
        (down, across), (rows, cols) = self.recipe.team_grid, self.recipe.team_tile
        team = self.b.team_id()
        return team // across * rows if down > 1 else 0, team % across * cols

    def window(self, which: int, row: Index, col: Index) -> tuple[list[Value], dict[str, Any]]:
        """The operands and options of an op on the tile of an array that starts at (row, col)."""
        letters, axes = _TILE_AXES[which], self.facts[which].axes
        corner = dict(zip(letters, (row, col), strict=True))
        spans = zip(
            "mnk", self.recipe.problem.sizes, self.plan.tile, self.plan.cluster, strict=True
        )
        even = {
            x for x, size, side, blocks in spans if size is not None and size % (side * blocks) == 0
        }
        how: dict[str, Any] = {"in_bounds": tuple(letter in even for letter in letters)}
        if axes != letters:
            how["axes"] = tuple(map(axes.index, letters))
        return [self.arrays[which], *(corner[letter] for letter in axes)], how

    def launch(self, source: str) -> Launch:
        """An argument that the matmul does not use gets letters of its own."""
        spare = (chr(code) for code in range(ord("A"), 0x2000) if chr(code) not in "kmn")
        facts = dict(zip(self.places, self.facts, strict=True))
        axes, align = [], []
        for place, argument in enumerate(self.b.arguments):
            rank = len(argument.type.get_shape())  # type: ignore[attr-defined]
            known = facts.get(place)
            axes.append(known.axes if known else "".join(next(spare) for _ in range(rank)))
            align.append(known.align if known else 1)
        return self.work.launch(
            Launch(self.plan.target, (1, 1), tuple(axes), tuple(align), source=source)
        )
