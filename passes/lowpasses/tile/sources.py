"""What each value of a tile program depends on, by data and by control."""

from collections import defaultdict
from collections.abc import Iterable

from xdsl.dialects import scf
from xdsl.ir import Operation, SSAValue

from lowdialect.tile.compute import TileExtractOp
from lowdialect.tile.control import GridOp, RangeOp
from lowdialect.tile.memory import AccessOp, TileLoadOp
from lowdialect.tile.types import is_tile, span_of
from lowpasses.tile.program import LOOPS, TileProgram, carried, controls, enclosing


class Sources:
    def __init__(self, program: TileProgram) -> None:
        self.program = program
        self._direct = defaultdict[SSAValue, list[SSAValue]](list)
        for op in program.ops:
            self._note(op)

    def _note(self, op: Operation) -> None:
        if isinstance(op, GridOp):
            for argument, extent in zip(op.body.block.args, op.extents, strict=True):
                self._direct[argument].append(extent)
        elif isinstance(op, (*LOOPS, scf.IfOp)):
            for values, setters in carried(op):
                for value in values:
                    self._direct[value] += [*controls(op), *(at.operands[n] for at, n in setters)]
            if isinstance(op, LOOPS):
                self._direct[op.body.block.args[0]] += controls(op)
        else:
            for result in op.results:
                self._direct[result] += op.operands
            if isinstance(op, RangeOp) and isinstance(axis := span_of(op.result).axis, str):
                self._direct[op.result].append(self.program.spans[axis].span)

    def behind(self, values: Iterable[SSAValue]) -> set[SSAValue]:
        """`values`, and all that they depend on."""
        pending = list(values)
        found = set(pending)
        while pending:
            new = set(self._direct.get(pending.pop(), ())) - found
            found |= new
            pending += new
        return found

    def steering(self, op: Operation) -> set[SSAValue]:
        """All that decides whether an op runs within a work item, and how often."""
        return self.behind(value for outer in enclosing(op) for value in controls(outer))

    def addressing(self, op: AccessOp) -> set[SSAValue]:
        """All that decides which elements an access takes, and when."""
        return self.behind([*op.subscripts, *self.program.grid.extents]) | self.steering(op)

    def is_computed_data(self, value: SSAValue) -> bool:
        """Whether only the warps that compute can know it."""
        op = value.owner
        is_fresh = isinstance(op, TileLoadOp) and op.array in self.program.written
        return is_tile(value) or isinstance(op, TileExtractOp) or is_fresh
