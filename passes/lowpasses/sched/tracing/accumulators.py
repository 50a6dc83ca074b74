"""Where `ptxas` loses track of an accumulator in flight, and so serialises every wgmma.

It counts groups only forwards. If a wgmma crosses a loop's back edge, and the loop reads its
result, then the wait that finishes it must be for all groups (warning C7514). And it takes the two
arms of a branch to run one after the other: what one arm writes to an accumulator meets a wgmma
that the other has left in flight (C7515).
"""

from collections.abc import Sequence

from xdsl.dialects import scf
from xdsl.ir import Operation, SSAValue

from lowdialect import sched
from lowdialect.sched.control import LOOPS, STRUCTURED, flows, reached

_PASSING = (sched.MmaOp, *STRUCTURED, scf.YieldOp, scf.ConditionOp)
"""The ops that take an accumulator while it is in flight."""


def read_in_next_trip(ops: Sequence[Operation]) -> set[SSAValue]:
    """The arguments of loops which an op in the loop reads, before any multiply adds to them."""
    found: set[SSAValue] = set()
    for loop in (op for op in ops if isinstance(op, LOOPS)):
        inside = [op for region in loop.regions for op in region.walk()]
        read = (value for op in inside if not isinstance(op, _PASSING) for value in op.operands)
        links = (link for op in inside for link in flows(op))
        found |= reached(read, links).intersection(loop.regions[-1].block.args)
    return found


def written_in_an_arm(end: scf.YieldOp, branch: scf.IfOp) -> list[SSAValue]:
    """The products that an arm yields for an accumulator which either arm starts anew."""
    inside = list(branch.walk())
    links = [link for op in inside for link in flows(op)]
    links += [(op.result, op.acc) for op in inside if isinstance(op, sched.MmaOp)]

    def is_written(value: SSAValue) -> bool:
        op = value.owner
        # A `sched.zero` has no registers until it is used.
        is_own = branch.is_ancestor(op) or isinstance(op, sched.ZeroOp)
        return is_own and isinstance(op, Operation) and not isinstance(op, _PASSING)

    return [
        value
        for value, result in zip(end.operands, branch.results, strict=True)
        if any(isinstance(each.owner, sched.MmaOp) for each in reached([value], links))
        if any(map(is_written, reached([result], links)))
    ]
