"""Sums of products whose partial results nothing else reads, so that they need no registers."""

from collections.abc import Iterator
from dataclasses import dataclass

from xdsl.dialects import arith, scf
from xdsl.ir import Block, BlockArgument, Operation, SSAValue

from lowdialect.tile.compute import DotOp, FullOp, TileMapOp
from lowdialect.tile.control import SpanLoopOp
from lowdialect.tile.types import is_tile, tile_of
from lowpasses.tile.program import LOOPS, TileProgram, controls, loops_around
from lowpasses.tile.sources import Sources

_ACC = 2
"""The position of a product's accumulator among its operands."""


@dataclass(frozen=True)
class Accumulation:
    """Products, and loops of them, that follow each other in one block and add to one tile.

    Just before a product, a map may scale the partial sum by a vector, as an online softmax does.
    """

    first: Operation
    position: int
    """The operand of `first` that the sum starts from. A product may lack it."""
    values: tuple[SSAValue, ...]
    """The partial sums in program order, and last the total."""

    @property
    def dots(self) -> list[DotOp]:
        return [each.owner for each in self.values if isinstance(each.owner, DotOp)]

    @property
    def scalings(self) -> list[TileMapOp]:
        return [each.owner for each in self.values if isinstance(each.owner, TileMapOp)]

    @property
    def start(self) -> SSAValue | None:
        operands = self.first.operands
        return operands[self.position] if self.position < len(operands) else None

    @property
    def starts_from_zero(self) -> bool:
        start = self.start
        return start is None or (isinstance(start.owner, FullOp) and start.owner.value == 0)

    @property
    def total(self) -> SSAValue:
        return self.values[-1]

    @property
    def last(self) -> Operation:
        assert isinstance(self.total.owner, Operation)
        return self.total.owner

    def loops(self, op: Operation) -> list[SpanLoopOp | scf.ForOp]:
        """Those that carry the sum around one of its products or scalings."""
        return loops_around(op)[len(loops_around(self.first)) :]


def accumulations(program: TileProgram) -> list[Accumulation]:
    """Each product is in just one, which is as long as can be."""
    sources = Sources(program)
    found: list[Accumulation] = []
    for op, position in _starts(program):
        run = _Follower(sources, scales=True).run(op, position)
        if run and not run.starts_from_zero:  # The start is added later, so nothing may scale it.
            run = _Follower(sources, scales=False).run(op, position)
        if run and not any(run.dots[0] in each.dots for each in found):
            found.append(run)
    return found


def _starts(program: TileProgram) -> Iterator[tuple[Operation, int]]:
    for op in program.ops:
        if isinstance(op, DotOp):
            yield op, _ACC
        elif isinstance(op, LOOPS):
            yield from ((op, n) for n in range(len(controls(op)), len(op.operands)))


@dataclass(frozen=True)
class _Follower:
    """Follows a partial sum from use to use."""

    sources: Sources
    scales: bool

    def run(self, op: Operation, position: int) -> Accumulation | None:
        """All that follows from one operand of an op on. It ends with a product, or a loop."""
        if not (values := self._step(op, position)):
            return None
        rest = self._continued(values[-1], op.parent)
        # After a scaling the sum takes a new position of its ring, which a product must then write.
        # A loop might have no trips.
        if isinstance(op, TileMapOp) and not (rest and isinstance(rest.first, DotOp)):
            return None
        return Accumulation(op, position, values + (rest.values if rest else ()))

    def _continued(self, value: SSAValue, block: Block | None) -> Accumulation | None:
        use = value.get_unique_use()
        return self.run(use.operation, use.index) if use and use.operation.parent is block else None

    def _step(self, op: Operation, position: int) -> tuple[SSAValue, ...]:
        if isinstance(op, DotOp):
            return (op.result,) * (position == _ACC)
        if isinstance(op, TileMapOp):
            return (op.result,) * (self.scales and _scales(op, position))
        return self._loop(op, position - len(controls(op))) if isinstance(op, LOOPS) else ()

    def _loop(self, op: SpanLoopOp | scf.ForOp, number: int) -> tuple[SSAValue, ...]:
        body = op.body.block
        carried = body.args[number + 1]
        inner = self._continued(carried, body)
        use = inner and inner.total.get_unique_use()
        if not inner or not use or (use.operation, use.index) != (body.last_op, number):
            return ()
        # Whoever reads the sum must know, without running inner loops, whether any product ran.
        bounds = (x for dot in inner.dots for loop in inner.loops(dot) for x in controls(loop))
        is_unknown = any(_varies_in(op, value) for value in self.sources.behind(bounds))
        if is_unknown or any(map(inner.loops, inner.scalings)):
            return ()
        return carried, *inner.values, op.results[number]


def _scales(op: TileMapOp, position: int) -> bool:
    """Whether a map only multiplies one input by what it makes of vectors and numbers."""
    use = op.body.block.args[position].get_unique_use()
    last = op.yielded.owner
    others = (each for n, each in enumerate(op.inputs) if n != position and is_tile(each))
    is_product = use is not None and use.operation is last and isinstance(last, arith.MulfOp)
    is_alike = tile_of(op.inputs[position]) == op.tile
    return is_product and is_alike and all(1 in tile_of(each).shape for each in others)


def _varies_in(loop: Operation, value: SSAValue) -> bool:
    is_carried = isinstance(value, BlockArgument) or (
        isinstance(value.owner, Operation) and bool(value.owner.regions)
    )
    return is_carried and loop.is_ancestor(value.owner)
