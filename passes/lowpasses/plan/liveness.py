"""Which tiles are in registers at once."""

from collections.abc import Iterator

from xdsl.ir import Block, Operation, SSAValue

from lowdialect.tile.compute import DotOp, RelayoutOp, TileMapOp
from lowdialect.tile.types import is_tile
from lowpasses.tile.program import LOOPS, walk


class Liveness:
    def __init__(self, body: Block, lazy: set[Operation]) -> None:
        """A `lazy` op holds nothing, and keeps its operands alive until it is used."""
        self.lazy = lazy
        self.at: dict[Operation, list[set[SSAValue]]] = {}
        """What is alive before, during and after each op."""
        self._walk_back(body, set())

    def _held(self, value: SSAValue) -> Iterator[SSAValue]:
        if value.owner in self.lazy and isinstance(value.owner, Operation):
            for operand in value.owner.operands:
                yield from self._held(operand)
        elif is_tile(value):
            yield value

    def _needed(self, op: Operation) -> set[SSAValue]:
        return {each for operand in op.operands for each in self._held(operand)}

    def _walk_back(self, block: Block, live: set[SSAValue]) -> None:
        for op in reversed(block.ops):
            if op in self.lazy:
                continue
            after = live
            live = after - set(op.results)
            blocks = [] if isinstance(op, TileMapOp) else [b for r in op.regions for b in r.blocks]
            used = {each for inner in blocks for user in walk(inner) for each in self._needed(user)}
            outer = {each for each in used if not op.is_ancestor(each.owner)}
            for inner in blocks:
                self._walk_back(inner, live | outer if isinstance(op, LOOPS) else live)
            live = live | outer | self._needed(op)
            # Other ops overwrite their operands, element by element.
            is_fresh = isinstance(op, RelayoutOp) or (isinstance(op, DotOp) and not op.acc)
            self.at[op] = [live, live | after if is_fresh else live, after]
