"""How values pass through the `scf` ops of a schedule."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import IntegerAttr
from xdsl.ir import Operation, SSAValue

LOOPS = (scf.ForOp, scf.WhileOp)
STRUCTURED = (*LOOPS, scf.IfOp)
"""The ops whose regions a schedule may run through."""


def constant_of(value: SSAValue) -> int | None:
    op = value.owner
    if isinstance(op, arith.ConstantOp) and isinstance(op.value, IntegerAttr):
        return op.value.value.data
    return None


def is_innermost(loop: Operation) -> bool:
    nested = (inner for op in loop.regions[-1].ops for inner in op.walk())
    return not any(isinstance(op, LOOPS) for op in nested)


def count_loops_around(op: Operation) -> int:
    outer = op.parent_op()
    return 0 if outer is None else count_loops_around(outer) + isinstance(outer, LOOPS)


def controls_of(op: Operation) -> Sequence[SSAValue]:
    """The bounds of a loop, or the condition of a branch."""
    if isinstance(op, scf.ForOp):
        return op.operands[:3]
    return op.operands[:1] if isinstance(op, scf.IfOp | scf.ConditionOp) else ()


def flows(op: Operation) -> Iterator[tuple[SSAValue, SSAValue]]:
    """(target, source) for each value that an `scf` op passes on."""
    if not isinstance(op, (*LOOPS, scf.ConditionOp, scf.YieldOp)):
        return
    parent = op.parent_op()
    targets: list[Sequence[SSAValue]] = []
    sources = op.operands[:]
    if isinstance(op, scf.ForOp):
        targets = [op.body.block.args[1:], op.results]
        sources = op.operands[3:]
    elif isinstance(op, scf.WhileOp):
        targets = [op.before_region.block.args]
    elif isinstance(op, scf.ConditionOp) and isinstance(parent, scf.WhileOp):
        targets = [parent.after_region.block.args, parent.results]
        sources = op.operands[1:]
    elif isinstance(parent, scf.WhileOp):
        targets = [parent.before_region.block.args]
    elif isinstance(parent, scf.ForOp):
        targets = [parent.body.block.args[1:], parent.results]
    elif parent is not None:
        targets = [parent.results]
    for values in targets:
        yield from zip(values, sources, strict=False)


def computations(op: Operation) -> Iterator[tuple[SSAValue, SSAValue]]:
    """(target, source) for each value that `op` passes on or computes from another."""
    if not op.regions:
        yield from ((result, operand) for result in op.results for operand in op.operands)
    yield from flows(op)


def reached(roots: Iterable[SSAValue], links: Iterable[tuple[SSAValue, SSAValue]]) -> set[SSAValue]:
    """The roots, and all that (from, to) links lead to from them."""
    onward = defaultdict[SSAValue, list[SSAValue]](list)
    for start, end in links:
        onward[start].append(end)
    found = set[SSAValue]()
    pending = list(roots)
    while pending:
        if (value := pending.pop()) not in found:
            found.add(value)
            pending += onward[value]
    return found
