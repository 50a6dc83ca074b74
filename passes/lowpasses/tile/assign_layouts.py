"""`tile-assign-layouts`: decides where each tile lies.

First layouts propagate. A product's result is an `acc`. That spreads through maps, reductions,
transposes and carried values; a group with no product is `coalesced`. Then each use that needs
another layout gets a copy of its operand. That is rematerialised if it only depends on arrays that
the kernel never writes, and is else a `tile.convert`.
"""

from collections import defaultdict
from dataclasses import dataclass
from heapq import heappop, heappush
from itertools import count

from xdsl.dialects import scf
from xdsl.ir import Block, Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from lowdialect.diagnostics import OpError
from lowdialect.dtypes import bit_width
from lowdialect.targets.atoms import MemorySpace, MmaAtom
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
from lowdialect.tile.memory import AccessOp, TileLoadOp, moved
from lowdialect.tile.types import TileLayout, TileValue, is_tile, tile_of
from lowpasses.tile.bulk import plain_load
from lowpasses.tile.choose_atoms import mma_atom_of
from lowpasses.tile.fuse_maps import is_positional
from lowpasses.tile.program import (
    LOOPS,
    KernelPass,
    TileProgram,
    carried,
    loop_depth,
    loops_around,
    untransposed,
)
from lowpasses.tile.rewriting import convert_back, remove_unused, retype
from lowpasses.tile.stated_layouts import check_stated_layouts
from lowpasses.tile.streamed_operands import OperandStreamer

_LARGEST_HELD_K = 256
"""An lhs with a longer K takes too many registers to stay in them through a loop."""


@dataclass(frozen=True)
class AssignLayoutsPass(KernelPass):
    """Give each tile a layout, and convert or load again where a use needs another.

    Layouts that the IR already states are kept, and the others follow from them.
    """

    name = "tile-assign-layouts"

    def rewrite(self, program: TileProgram) -> None:
        check_stated_layouts(program)
        stated = {op for op in program.all_of(TileLoadOp) if is_tile(op.result) and op.tile.layout}
        for value, layout in _Propagation(program).find().items():
            retype(value, layout)
        program = TileProgram(program.grid)
        converter = _UseConverter(program, stated)
        for op in reversed(program.ops):
            converter.convert_operands(op)
        remove_unused(program.body)


def fitted(layout: TileLayout | None, tile: TileValue) -> TileLayout | None:
    """`layout` as it applies to a tile of another shape. One element needs none."""
    if layout is None or tile.shape == (1, 1):
        return None
    if layout.parent is None:
        return layout
    shape = tile.T.shape if layout.transposed else tile.shape
    rows, cols = (old if new == 1 else new for old, new in zip(layout.parent, shape, strict=True))
    return layout._replace(parent=(rows, cols))


def _coalesced(tile: TileValue, *, transposed: bool) -> TileLayout:
    return TileLayout("coalesced", transposed, tile.T.shape if transposed else tile.shape)


def _rank(value: SSAValue) -> int:
    return 2 - tile_of(value).shape.count(1)


def _gather_layout(op: AccessOp, subscript: SSAValue) -> TileLayout | None:
    """A row of indices lies as the axis of the tile that it gathers."""
    layout = tile_of(moved(op)).layout
    is_rows = op.axes[0] == list(op.subscripts).index(subscript)
    return layout.T if layout and is_rows else layout


class _Propagation:
    """Finds the layout in which each tile is made."""

    def __init__(self, program: TileProgram) -> None:
        self.program = program
        self.layouts: dict[SSAValue, TileLayout] = {}
        self.neighbours = defaultdict[SSAValue, list[tuple[SSAValue, bool]]](list)
        """With whether the layout is transposed on the way."""
        self.twins: dict[SSAValue, list[SSAValue]] = {}
        """A loop's result and its argument have one type."""
        for op in program.ops:
            self._join_around(op)

    def _join(self, a: SSAValue, b: SSAValue, *, transposed: bool = False) -> None:
        if is_tile(a) and is_tile(b) and _rank(a) and _rank(b):
            self.neighbours[a].append((b, transposed))
            self.neighbours[b].append((a, transposed))

    def _join_around(self, op: Operation) -> None:
        if isinstance(op, TileMapOp | TileReduceOp | TileSliceOp | TransposeOp):
            for operand in op.operands:
                self._join(operand, op.result, transposed=isinstance(op, TransposeOp))
        elif isinstance(op, DotOp) and op.acc is not None:
            self._join(op.acc, op.result)
        elif isinstance(op, AccessOp):
            for axis, subscript in enumerate(op.subscripts):
                self._join(subscript, moved(op), transposed=axis == op.axes[0])
        elif isinstance(op, (*LOOPS, scf.IfOp)):
            for values, setters in carried(op):
                self.twins |= dict.fromkeys(values, values)
                for value in values:
                    for setter, position in setters:
                        self._join(value, setter.operands[position])

    def find(self) -> dict[SSAValue, TileLayout]:
        tiles = [value for value in self.program.tiles if _rank(value)]
        stated = [(value, layout) for value in tiles if (layout := tile_of(value).layout)]
        product = TileLayout("acc", self.program.plan.swap)
        dots = [(op.result, product) for op in self.program.all_of(DotOp)]
        repeats = [
            (op.result, _coalesced(op.tile, transposed=False))
            for op in self.program.all_of(RepeatOp)
        ]
        self._spread([*stated, *dots, *repeats])
        accessed = {moved(op): op for op in reversed(self.program.all_of(AccessOp))}
        for value in sorted(tiles, key=lambda each: (-_rank(each), each not in accessed)):
            if value not in self.layouts:
                self._spread([(value, self._own_layout(value, accessed.get(value)))])
        return self.layouts

    def _own_layout(self, value: SSAValue, access: AccessOp | None) -> TileLayout:
        """Neighbouring lanes lie along the array's contiguous axis."""
        tile = tile_of(value)
        inner = self.program.arrays[access.array].inner if access else None
        is_column_major = access is not None and inner == access.axes[0]
        return _coalesced(tile, transposed=tile.cols == 1 or (tile.rows != 1 and is_column_major))

    def _spread(self, seeds: list[tuple[SSAValue, TileLayout]]) -> None:
        """A vector decides for a whole tile only when nothing of the tile's own rank does."""
        order = count()
        pending = [(0, next(order), value, layout) for value, layout in seeds]
        while pending:
            delay, _, value, given = heappop(pending)
            layout = fitted(given, tile_of(value))
            if value in self.layouts or layout is None:
                continue
            for twin in self.twins.get(value, [value]):
                self.layouts[twin] = layout
                if layout.family == "shares" or (delay and _is_free(twin)):
                    continue
                for other, transposed in self.neighbours[twin]:
                    later = 1 + (_rank(other) > _rank(twin))
                    passed_on = layout.T if transposed else layout
                    heappush(pending, (later, next(order), other, passed_on))


def _is_free(value: SSAValue) -> bool:
    """Whether it is made in any layout for next to nothing, and so ties no users together."""
    return is_positional(value) or isinstance(value.owner, FullOp)


class _UseConverter:
    """Gives each use of a tile the layout that it needs."""

    def __init__(self, program: TileProgram, stated: set[TileLoadOp]) -> None:
        """The loads in `stated` were given their layouts, so they are never made again."""
        self.program = program
        self.copies: dict[tuple[SSAValue, TileLayout], SSAValue] = {}
        self.streamer = OperandStreamer(program, self._in_layout)
        self.rematerialisable: set[SSAValue] = set()
        """The values that can be made again, in any layout."""
        for op in program.ops:
            is_read = isinstance(op, TileLoadOp) and op.array not in program.written
            is_read &= op not in stated
            is_pure = isinstance(op, TileMapOp | TransposeOp | FullOp | IotaOp | InsideOp)
            inputs = filter(is_tile, op.operands)
            if (is_read or is_pure) and self.rematerialisable.issuperset(inputs):
                self.rematerialisable.update(op.results)

    def convert_operands(self, op: Operation) -> None:
        if isinstance(op, TileReduceOp):
            self._convert_result(op)
        if isinstance(op, DotOp):
            self._stream(op)
        for user, position, layout in self._needs(op):
            value = user.operands[position]
            wanted = fitted(layout, tile_of(value)) if is_tile(value) else None
            if wanted and wanted.family != "shares":
                user.operands[position] = self._in_layout(value, wanted)

    def _stream(self, dot: DotOp) -> None:
        assert dot.tile.layout is not None
        is_swapped = dot.tile.layout.transposed
        operand = dot.operands[is_swapped]
        is_half = bit_width(tile_of(operand).dtype) == 16
        if is_half and operand in self.rematerialisable and self.streamer.can_stream(operand, dot):
            layout = TileLayout("lhs", is_swapped)
            dot.operands[is_swapped] = self.streamer.streamed(operand, layout, dot)

    def _convert_result(self, op: TileReduceOp) -> None:
        """A coalesced vector lies as its parent does, and a reduction's parent is its source."""
        wanted = op.tile
        layout = fitted(fitted(wanted.layout, tile_of(op.source)), wanted)
        if layout is not None and layout != wanted.layout:
            convert_back(op.result, layout)

    def _needs(self, op: Operation) -> list[tuple[Operation, int, TileLayout | None]]:
        if isinstance(op, (*LOOPS, scf.IfOp)):
            return [
                (setter, position, tile_of(values[0]).layout)
                for values, setters in carried(op)
                for setter, position in setters
                if is_tile(values[0])
            ]
        if isinstance(op, AccessOp):
            first = len(op.operands) - len(op.subscripts)
            gathers = [(first + n, each) for n, each in enumerate(op.subscripts) if is_tile(each)]
            return [(op, position, _gather_layout(op, each)) for position, each in gathers]
        if isinstance(op, DotOp):
            layouts = [*self._operand_layouts(op), op.tile.layout]
        elif isinstance(op, TransposeOp):
            layouts = [op.tile.T.layout]
        elif isinstance(op, TileMapOp | TileReduceOp):
            layouts = [op.tile.layout] * len(op.operands)
        else:
            layouts = []
        return [(op, n, layout) for n, layout in enumerate(layouts[: len(op.operands)])]

    def _operand_layouts(self, dot: DotOp) -> list[TileLayout | None]:
        """The instruction takes an M x K and an N x K operand."""
        assert dot.tile.layout is not None
        is_swapped = dot.tile.layout.transposed
        in_registers = self._stays_in_registers(dot.operands[is_swapped], dot)
        first = TileLayout("lhs" if in_registers else "shared", is_swapped)
        second = TileLayout("shared", not is_swapped)
        return [second, first] if is_swapped else [first, second]

    def _stays_in_registers(self, operand: SSAValue, dot: DotOp) -> bool:
        tile = tile_of(operand)
        assert tile.layout is not None and dot.tile.layout is not None
        if tile.layout.family in ("lhs", "shared"):
            return tile.layout.family == "lhs"
        outlives_loop = loop_depth(untransposed(operand)) < len(loops_around(dot))
        atom = mma_atom_of(dot, self.program.target)
        can_be_shared = MemorySpace.SHARED in atom.lhs_memories
        # `ptxas` gives away the registers of a wgmma operand that is kept through a loop.
        if bit_width(tile.dtype) != 16 or (outlives_loop and can_be_shared):
            return False
        if plain_load(operand, self.program):
            tile_k = tile_of(dot.lhs).cols
            return outlives_loop and (isinstance(tile_k, str) or self._has_room(tile_k, atom))
        return tile.layout == dot.tile.layout

    def _has_room(self, tile_k: int, atom: MmaAtom) -> bool:
        """Whether an lhs of 16 bits can stay in registers through a loop.

        Where nothing can spill, it and the widest accumulator may take half of them, at the fewest
        rows that a warp can have.
        """
        target = self.program.target
        if target.spills or tile_k > _LARGEST_HELD_K:
            return tile_k <= _LARGEST_HELD_K
        rows, least_cols, _ = atom.shape
        sides = (side for dot in self.program.all_of(DotOp) for side in dot.tile.shape)
        cols = max([least_cols, *(side for side in sides if isinstance(side, int))])
        words = rows * (tile_k * atom.operand_copies // 2 + cols)
        ordinary = target.max_registers - target.accumulator_registers
        return words // target.wave_size <= ordinary // 2

    def _in_layout(self, value: SSAValue, layout: TileLayout) -> SSAValue:
        if tile_of(value).layout == layout:
            return value
        if (value, layout) not in self.copies:
            self.copies[value, layout] = self._copy(value, layout)
        return self.copies[value, layout]

    def _copy(self, value: SSAValue, layout: TileLayout) -> SSAValue:
        """It stands where the value is made, and so outside any loop that only uses it."""
        maker = value.owner
        is_operand = layout.family not in ("acc", "coalesced")
        repeats = value in self.rematerialisable
        repeats &= not is_operand or plain_load(value, self.program) is not None
        if isinstance(maker, Block):
            point = InsertPoint.at_start(maker)
            origin = maker.parent_op()
        else:
            point = InsertPoint.after(maker)
            origin = maker
        assert origin is not None
        if not repeats and (old := tile_of(value).layout) and old.family in ("lhs", "shared"):
            raise OpError(origin, f"a product needs this tile as `{layout}`, not as `{old}`")
        op = origin.clone() if repeats else RelayoutOp([value], tile_of(value))
        op.location = origin.location
        Rewriter.insert_op(op, point)
        copy = retype(op.results[0], layout)
        copy.name_hint = value.name_hint
        self.convert_operands(op)
        return copy
