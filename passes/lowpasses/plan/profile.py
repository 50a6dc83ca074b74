"""What the planner needs to know of a tile program whose layouts are assigned.

Nothing here depends on tile sizes or warps, so one profile serves all of a search's candidates.
Shapes are *as held*: a transposed tile's axes are exchanged, as in its registers or its buffer.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from xdsl.dialects import scf
from xdsl.ir import Block, BlockArgument, Operation, SSAValue

from lowdialect.targets.atoms import Issuer, MmaAtom
from lowdialect.tile.compute import (
    DotOp,
    FullOp,
    InsideOp,
    IotaOp,
    RelayoutOp,
    RepeatOp,
    TileMapOp,
    TileReduceOp,
    TileSliceOp,
    TransposeOp,
)
from lowdialect.tile.memory import AccessOp, TileLoadOp, WritingOp, moved
from lowdialect.tile.types import Axis, Shape, SpanType, TileValue, is_tile, span_of, tile_of
from lowpasses.plan.liveness import Liveness
from lowpasses.select.pairs import paired_form
from lowpasses.tile.accumulations import Accumulation, accumulations
from lowpasses.tile.aliasing import revisited_arrays
from lowpasses.tile.bulk import ring_atom, unfit_operands, why_array_is_unfit, why_loader_cannot
from lowpasses.tile.choose_atoms import mma_atom_of
from lowpasses.tile.fuse_maps import is_edge, masked_input
from lowpasses.tile.indices import Indices
from lowpasses.tile.program import (
    LOOPS,
    TileProgram,
    controls,
    loops_around,
    readers,
    untransposed,
)
from lowpasses.tile.sources import Sources


def is_transposed(tile: TileValue) -> bool:
    return tile.layout is not None and tile.layout.transposed


def held(value: SSAValue) -> TileValue:
    tile = tile_of(value)
    return tile.T if is_transposed(tile) else tile


def family_of(value: SSAValue) -> str:
    layout = tile_of(value).layout if is_tile(value) else None
    return layout.family if layout else ""


def held_axes(op: AccessOp) -> tuple[int, int]:
    """The array's axes along the rows and the columns of the tile as it is held."""
    rows, cols = op.axes
    return (cols, rows) if is_transposed(tile_of(moved(op))) else (rows, cols)


def is_sum(op: TileMapOp) -> bool:
    """Whether a map only adds two tiles."""
    return len(op.inputs) == 2 and [each.name for each in op.body.block.ops][:-1] == ["arith.addf"]


class Mma(NamedTuple):
    """A `tile.dot` as its atom sees it, which is its transpose if it is swapped."""

    op: DotOp
    atom: MmaAtom
    operands: tuple[SSAValue, SSAValue]
    """M x K and N x K, without their transposes."""
    axes: tuple[Axis, Axis, Axis]
    """M, N and K."""


class Profile:
    def __init__(self, program: TileProgram) -> None:
        self.program = program
        self.sources = Sources(program)
        self.indices = Indices(program)
        self.products = [self._product(dot) for dot in program.all_of(DotOp)]
        self.main = max(self.products, key=lambda each: len(loops_around(each.op)), default=None)
        """The first of the most deeply nested products. The plan's warps lie along its axes."""
        self.loads = [op for op in program.all_of(TileLoadOp) if is_tile(op.result)]
        self.writes = program.all_of(WritingOp)
        self.copies = [op for op in self.loads if family_of(op.result) == "shared"]
        """The loads that go to shared memory."""

    def _product(self, dot: DotOp) -> Mma:
        lhs, rhs = map(untransposed, dot.operands[:2])
        operands = (rhs, lhs) if is_transposed(dot.tile) else (lhs, rhs)
        axes = (*held(dot.result).shape, tile_of(dot.lhs).cols)
        return Mma(dot, mma_atom_of(dot, self.program.target), operands, axes)

    @cached_property
    def accumulations(self) -> list[Accumulation]:
        """Those in tensor memory, under a plan that has it."""
        return accumulations(self.program) if self.program.plan.tensor_memory else []

    def only_reader(self, total: SSAValue) -> Operation | None:
        """The one op that needs a sum, itself or through lazy ones, if it stands beside it."""
        found = readers(total)
        while len(found) == 1 and found[0] in self.lazy:
            found = readers(found[0].results[0])
        is_simple = len(found) == 1 and isinstance(found[0], WritingOp | TileMapOp)
        beside = {each.parent for each in (*found, *readers(total))} == {total.owner.parent}
        return found[0] if is_simple and beside else None

    def side_of(self, value: SSAValue) -> int:
        """0 for the M x K operand of a product, and 1 for the N x K one."""
        return int(any(value is each.operands[1] for each in self.products))

    def atoms_reading(self, value: SSAValue) -> list[MmaAtom]:
        return [each.atom for each in self.products if value in each.operands]

    @cached_property
    def shapes(self) -> list[TileValue]:
        """Each type of tile, as held."""
        return list(dict.fromkeys(map(held, self.program.tiles)))

    @cached_property
    def free_axes(self) -> list[str]:
        """The spans whose sizes the plan gives."""
        return [str(span.axis) for span in self.program.grid.spans if span.size is None]

    def steps(self, tile: Sequence[int]) -> dict[str, int]:
        """The step of each span, under a plan's `tile`."""
        return self._stated_steps | dict(zip(self.free_axes, tile, strict=True))

    @cached_property
    def _stated_steps(self) -> dict[str, int]:
        return {str(span.axis): span.size for span in self.program.grid.spans if span.size}

    @cached_property
    def only_accumulates(self) -> bool:
        """Whether all its arithmetic is adding up products, and an epilogue."""
        eager = (op for op in self.program.all_of(TileMapOp) if op not in self.lazy)
        return not self.reshapings and all(is_sum(op) for op in eager)

    @cached_property
    def is_chain(self) -> bool:
        """Whether an operand of one product comes from the result of another."""
        operands = (operand for each in self.products for operand in each.operands)
        return any(isinstance(each.owner, DotOp) for each in self.sources.behind(operands))

    @cached_property
    def scales_products(self) -> bool:
        """Whether its warpgroups wait for each step's products, to map them with loaded vectors."""
        is_fresh = (x.atom.issuer is Issuer.WARPGROUP and x.op.acc is None for x in self.products)
        return all(is_fresh) and not self.reshapings and bool(self.foreseeable_vectors)

    @cached_property
    def streams_operands(self) -> bool:
        """Whether some are computed in registers, from tiles in shared memory."""
        return any(family_of(op.operands[0]) == "shared" for op in self.reshapings)

    @cached_property
    def main_shape(self) -> Shape:
        """That of the main product's result, or else of the tile that is moved most often."""
        if self.main is not None:
            return self.main.axes[:2]
        accesses = sorted(
            (*self.loads, *self.writes),
            key=lambda op: (tile_of(moved(op)).shape.count(1), -len(loops_around(op))),
        )
        return held(moved(accesses[0])).shape if accesses else (1, 1)

    @cached_property
    def grid_axes(self) -> tuple[str | None, str | None]:
        """The grid's spans along M and N of the tile order. Its other extents are batches."""
        types = self.program.grid.body.block.arg_types
        own = [each.data.axis for each in types if isinstance(each, SpanType)]
        rows, cols = (str(axis) if axis in own else None for axis in self.main_shape)
        return rows, None if cols == rows else cols

    @cached_property
    def grid_arguments(self) -> list[BlockArgument | None]:
        """The spans of `grid_axes`."""
        arguments = self.program.grid.body.block.args
        spans = {span_of(each).axis: each for each in arguments if isinstance(each.type, SpanType)}
        return [spans[axis] if axis else None for axis in self.grid_axes]

    @cached_property
    def batches(self) -> list[BlockArgument]:
        arguments = self.program.grid.body.block.args
        return [argument for argument in arguments if argument not in self.grid_arguments]

    @cached_property
    def varies_with(self) -> set[SSAValue]:
        """All that the bounds of loops and the conditions of branches depend on."""
        nested = (op for op in self.program.ops if isinstance(op, (*LOOPS, scf.IfOp)))
        return self.sources.behind(value for op in nested for value in controls(op))

    @cached_property
    def varying_loads(self) -> set[TileLoadOp]:
        """Those that take other elements in each work item."""
        arguments = set(self.program.grid.body.block.args)
        return {op for op in self.loads if arguments & self.sources.addressing(op)}

    @cached_property
    def keeps_rows(self) -> bool:
        """Whether it matters that each row of an accumulator lies in one warp."""
        ops = (op for op in self.program.ops if isinstance(op, TileReduceOp | RelayoutOp))
        return any(family_of(op.source) == "acc" for op in ops)

    @cached_property
    def strip_axes(self) -> set[Axis]:
        """The widths of accumulators that can be held in strips of columns.

        Only constant ones, unless the strips are loaded from tensor memory.
        """
        takes_spans = self.program.plan.tensor_memory
        widths: set[Axis] = {
            each.axes[1] for each in self.products if takes_spans or isinstance(each.axes[1], int)
        }
        for op in self.program.ops:
            if isinstance(op, RelayoutOp | TileReduceOp | TileSliceOp | RepeatOp):
                widths -= {
                    held(each).cols for each in (op.source, op.result) if family_of(each) == "acc"
                }
        return widths

    @cached_property
    def reshapings(self) -> list[Operation]:
        """The ops whose elements may leave their lanes."""
        kinds = RelayoutOp | TileReduceOp | TileSliceOp | RepeatOp
        return [op for op in self.program.ops if isinstance(op, kinds)]

    @cached_property
    def liveness(self) -> Liveness:
        return Liveness(self.program.body, self.lazy)

    @cached_property
    def live_sets(self) -> set[frozenset[SSAValue]]:
        return {frozenset(group) for groups in self.liveness.at.values() for group in groups}

    @cached_property
    def streamed(self) -> list[TileLoadOp]:
        """The copies of innermost loops, which get the plan's stages."""
        outer = {loop for op in self.copies for loop in loops_around(op)[:-1]}
        looped = (op for op in self.copies if loops_around(op))
        return [op for op in looped if loops_around(op)[-1] not in outer]

    @cached_property
    def foreseeable_vectors(self) -> list[TileLoadOp]:
        """The loads of vectors, in loops of products, whose addresses are known for any trip."""
        return [op for op in self.loads if 1 in op.tile.shape and self._is_foreseeable(op)]

    def _is_foreseeable(self, op: TileLoadOp) -> bool:
        loop = op.parent_op()
        if not isinstance(loop, LOOPS) or not self.is_schedulable(loop.body.block):
            return False
        if op in self.lazy or op in self.copies or op.array in self.program.written:
            return False
        carried = loop.body.block.args[1:]
        return not any(is_tile(x) or x in carried for x in self.sources.behind(op.subscripts))

    @cached_property
    def unfit_operands(self) -> list[str]:
        return unfit_operands(self.program)

    @cached_property
    def why_not_bulk(self) -> dict[TileLoadOp, str]:
        """For each copy: nothing if a loader could make it by TMA."""
        if (atom := ring_atom(self.program.target)) is None:
            return dict.fromkeys(self.copies, f"{self.program.target.name} has no bulk copies")
        return {
            op: why_array_is_unfit(op, atom, self.indices) or why_loader_cannot(op, self.sources)
            for op in self.copies
        }

    @cached_property
    def shared_by(self) -> dict[TileLoadOp, list[int]]:
        """For each copy: along which of `grid_axes` neighbouring blocks want the same tile."""
        spans = self.grid_arguments
        depends = {op: self.sources.addressing(op) for op in self.copies}
        return {
            op: [n for n, span in enumerate(spans) if span and span not in depends[op]]
            for op in self.copies
        } | {op: [] for op in self.copies if op.pages}  # A page may be too small to share out.

    @cached_property
    def ordered(self) -> set[SSAValue]:
        """The arrays of which one work item may access an element twice, and once by writing."""
        return revisited_arrays(self.indices)

    @cached_property
    def lazy(self) -> set[Operation]:
        """Ops that are not computed where they stand, but piece by piece where they are used."""
        found: set[Operation] = set()
        for op in reversed(self.program.ops):
            is_read = (
                isinstance(op, TileLoadOp) and op in self.loads and op.array not in self.ordered
            )
            if isinstance(op, FullOp | IotaOp | InsideOp | TransposeOp):
                found.add(op)
            elif is_read or isinstance(op, TileMapOp):
                first, *others = readers(op.results[0]) or [op]
                feeds = first in found or _stores(first, op.results[0])
                feeds |= self.paired_source(first) is not None
                if feeds and not others and first.parent is op.parent:
                    found.add(op)
        return found

    def paired_source(self, op: Operation) -> TileMapOp | None:
        """For a conversion to an `lhs`: the map behind any edge's mask, if pairs can compute it."""
        if not isinstance(op, RelayoutOp) or family_of(op.result) != "lhs":
            return None
        source = untransposed(op.source).owner
        if isinstance(source, TileMapOp) and is_edge(source):
            source = untransposed(source.inputs[masked_input(source) or 0]).owner
        is_offered = op.tile.dtype in self.program.target.paired_dtypes
        if not (is_offered and isinstance(source, TileMapOp) and paired_form(source.body.block)):
            return None
        return source if all(is_tile(each) and family_of(each) for each in source.inputs) else None

    def lazy_ops(self, value: SSAValue) -> list[Operation]:
        """Those that a use of `value` runs."""
        op = value.owner
        if op not in self.lazy or not isinstance(op, Operation):
            return []
        return list(dict.fromkeys([*(each for x in op.operands for each in self.lazy_ops(x)), op]))

    def lazy_loads(self, value: SSAValue) -> list[TileLoadOp]:
        return [op for op in self.lazy_ops(value) if isinstance(op, TileLoadOp)]

    def is_schedulable(self, body: Block) -> bool:
        """Whether a loop's body is straight code that a scheduler may reorder and pipeline."""
        for op in body.ops:
            is_ordered = isinstance(op, AccessOp) and op.array in self.ordered
            if is_ordered or isinstance(op, (*LOOPS, scf.IfOp)):
                return False
            if any(self.sources.is_computed_data(r) and not is_tile(r) for r in op.results):
                return False
        return any(isinstance(op, DotOp) for op in body.ops)


def _stores(op: Operation, value: SSAValue) -> bool:
    return isinstance(op, WritingOp) and untransposed(op.value) is value
