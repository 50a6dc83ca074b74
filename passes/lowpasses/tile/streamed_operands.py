"""Left operands that are computed from loads, such as dequantised weights.

Their loads become bulk copies into a ring, the arithmetic is done in the layout of an accumulator,
and the product takes the result from registers. So nothing is stored to shared memory twice.
"""

from collections.abc import Callable

from xdsl.ir import Operation, SSAValue

from lowdialect.tile.compute import DotOp, RelayoutOp, TileMapOp, TransposeOp
from lowdialect.tile.memory import TileLoadOp
from lowdialect.tile.types import TileLayout, is_tile, tile_of
from lowpasses.tile.bulk import plain_load, ring_atom, why_array_is_unfit, why_loader_cannot
from lowpasses.tile.indices import Indices
from lowpasses.tile.program import TileProgram, loops_around
from lowpasses.tile.rewriting import insert_after, retype
from lowpasses.tile.sources import Sources


class OperandStreamer:
    def __init__(
        self, program: TileProgram, laid_out: Callable[[SSAValue, TileLayout], SSAValue]
    ) -> None:
        """`laid_out` gives a tile in another layout, in the usual way."""
        self.program = program
        self.laid_out = laid_out
        self.sources = Sources(program)
        self.indices = Indices(program)
        self.copies: dict[tuple[SSAValue, TileLayout], SSAValue] = {}

    def can_stream(self, operand: SSAValue, dot: DotOp) -> bool:
        """Whether each step of a loop computes it anew, from a whole tile that TMA can load."""
        if self.program.plan.structure != "warp_specialized" or not loops_around(dot):
            return False
        return not plain_load(operand, self.program) and self._has_bulk_load(operand, dot)

    def _has_bulk_load(self, value: SSAValue, dot: DotOp) -> bool:
        op = value.owner
        if not is_tile(value) or 1 in tile_of(value).shape or op.parent is not dot.parent:
            return False
        if isinstance(op, TileMapOp | TransposeOp):
            return any(self._has_bulk_load(each, dot) for each in op.operands)
        return isinstance(op, TileLoadOp) and self._is_bulk(op)

    def _is_bulk(self, op: TileLoadOp) -> bool:
        atom = ring_atom(self.program.target)
        if atom is None or not plain_load(op.result, self.program):
            return False
        is_narrow = self.program.arrays[op.array].element_bytes <= 4 and op.tile.dtype != "i1"
        reason = why_array_is_unfit(op, atom, self.indices) or why_loader_cannot(op, self.sources)
        return is_narrow and not reason

    def streamed(self, operand: SSAValue, layout: TileLayout, dot: DotOp) -> SSAValue:
        """The operand as an `lhs`."""
        source = self._computed(operand, layout._replace(family="acc"), dot)
        if (operand, layout) not in self.copies:
            assert isinstance(source.owner, Operation)
            convert = RelayoutOp([source], tile_of(source))
            self.copies[operand, layout] = _placed(convert, layout, after=source.owner)
        return self.copies[operand, layout]

    def _computed(self, value: SSAValue, layout: TileLayout, dot: DotOp) -> SSAValue:
        if not is_tile(value) or tile_of(value).shape == (1, 1):
            return value
        if (value, layout) not in self.copies:
            self.copies[value, layout] = self._copy(value, layout, dot)
        return self.copies[value, layout]

    def _copy(self, value: SSAValue, layout: TileLayout, dot: DotOp) -> SSAValue:
        op = value.owner
        if isinstance(op, TileMapOp | TransposeOp) and op.parent is dot.parent:
            inner = layout.T if isinstance(op, TransposeOp) else layout
            inputs = [self._computed(each, inner, dot) for each in op.operands]
            copy = op.clone()
            copy.operands = inputs
            return _placed(copy, layout, after=op)
        if isinstance(op, TileLoadOp) and op.parent is dot.parent and self._is_bulk(op):
            shared = _placed(op.clone(), layout._replace(family="shared"), after=op)
            assert isinstance(shared.owner, Operation)
            return _placed(RelayoutOp([shared], op.tile), layout, after=shared.owner)
        return self.laid_out(value, layout)


def _placed(op: Operation, layout: TileLayout, *, after: Operation) -> SSAValue:
    result = retype(insert_after(op, after).results[0], layout)
    result.name_hint = after.results[0].name_hint
    return result
