"""Sums of products whose partial results nothing else reads, so that they need no registers."""

from collections.abc import Iterator
from dataclasses import dataclass

from xdsl.dialects import scf
from xdsl.ir import Block, BlockArgument, Operation, SSAValue

from lowdialect.tile.compute import DotOp, FullOp
from lowdialect.tile.control import SpanLoopOp
from lowpasses.tile.program import LOOPS, TileProgram, controls, loops_around
from lowpasses.tile.sources import Sources

_ACC = 2
"""The position of a product's accumulator among its operands."""


@dataclass(frozen=True)
class Accumulation:
    """Products, and loops of them, that follow each other in one block and add to one tile."""

    first: Operation
    position: int
    """The operand of `first` that the sum starts from. A product may lack it."""
    dots: tuple[DotOp, ...]
    values: tuple[SSAValue, ...]
    """The partial sums, and last the total."""

    @property
    def start(self) -> SSAValue | None:
        return (
            self.first.operands[self.position] if self.position < len(self.first.operands) else None
        )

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

    @property
    def block(self) -> Block:
        assert self.first.parent is not None
        return self.first.parent

    def loops(self, dot: DotOp) -> list[SpanLoopOp | scf.ForOp]:
        """Those that carry the sum around one of its products."""
        return loops_around(dot)[len(loops_around(self.first)) :]


def accumulations(program: TileProgram) -> list[Accumulation]:
    """Each product is in just one, which is as long as can be."""
    sources = Sources(program)
    found: list[Accumulation] = []
    for op, position in _starts(program):
        run = _run(op, position, sources)
        if run and not any(run.dots[0] in each.dots for each in found):
            found.append(run)
    return found


def _starts(program: TileProgram) -> Iterator[tuple[Operation, int]]:
    for op in program.ops:
        if isinstance(op, DotOp):
            yield op, _ACC
        elif isinstance(op, LOOPS):
            yield from ((op, n) for n in range(len(controls(op)), len(op.operands)))


def _run(op: Operation, position: int, sources: Sources) -> Accumulation | None:
    """All that follows from one operand of an op on."""
    if (run := _step(op, position, sources)) is None:
        return None
    rest = _continued(run.total, run.block, sources)
    return (
        Accumulation(op, position, run.dots + rest.dots, run.values + rest.values) if rest else run
    )


def _continued(value: SSAValue, block: Block, sources: Sources) -> Accumulation | None:
    use = value.get_unique_use()
    return (
        _run(use.operation, use.index, sources) if use and use.operation.parent is block else None
    )


def _step(op: Operation, position: int, sources: Sources) -> Accumulation | None:
    if isinstance(op, DotOp) and position == _ACC:
        return Accumulation(op, position, (op,), (op.result,))
    if not isinstance(op, LOOPS):
        return None
    number = position - len(controls(op))
    body = op.body.block
    carried = body.args[number + 1]
    inner = _continued(carried, body, sources)
    use = inner and inner.total.get_unique_use()
    if not inner or not use or (use.operation, use.index) != (body.last_op, number):
        return None
    # Whoever reads the total must know, without running the loops, whether any product ran.
    bounds = (each for dot in inner.dots for loop in inner.loops(dot) for each in controls(loop))
    if any(_varies_in(op, value) for value in sources.behind(bounds)):
        return None
    return Accumulation(op, position, inner.dots, (carried, *inner.values, op.results[number]))


def _varies_in(loop: Operation, value: SSAValue) -> bool:
    is_carried = isinstance(value, BlockArgument) or (
        isinstance(value.owner, Operation) and bool(value.owner.regions)
    )
    return is_carried and loop.is_ancestor(value.owner)
