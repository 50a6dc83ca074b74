"""Which indices of a schedule cannot be negative.

A negative index costs instructions: a division must round down, and a tile needs a mask at its near
edge too. So each index gets a lower bound from the ops that compute it. As everywhere in a kernel,
arithmetic is taken not to overflow.
"""

from collections.abc import Sequence
from math import inf

from xdsl.dialects import arith, scf
from xdsl.ir import BlockArgument, SSAValue

from lowdialect import sched
from lowdialect.sched.control import constant_of


class Signs:
    """Lower bounds of `index` values, found on demand and remembered."""

    def __init__(self) -> None:
        self._least: dict[SSAValue, float] = {}

    def may_be_negative(self, value: SSAValue) -> bool:
        return self._bound(value) < 0

    def count_from(self, counter: SSAValue, start: SSAValue) -> None:
        """Declare the counter of a loop whose op is not built yet."""
        self._least[counter] = self._bound(start)

    def _bound(self, value: SSAValue) -> float:
        pending = [value]  # An unrolled loop makes chains that are too long for recursion.
        while value not in self._least:
            sources = _sources(pending[-1])
            if unknown := [source for source in sources if source not in self._least]:
                pending.append(unknown[0])
            else:
                top = pending.pop()
                self._least[top] = _least(top, [self._least[source] for source in sources])
        return self._least[value]


def _sources(value: SSAValue) -> Sequence[SSAValue]:
    """The values that the bound of `value` follows from."""
    if isinstance(value, BlockArgument):
        loop = value.block.parent_op()
        return [loop.lb] if isinstance(loop, scf.ForOp) and value.index == 0 else []
    if isinstance(value.owner, arith.SelectOp):
        return value.owner.operands[1:]
    is_binary = isinstance(value.owner, arith.SignlessIntegerBinaryOperation)
    return value.owner.operands if is_binary else []  # type: ignore[union-attr]


def _least(value: SSAValue, bounds: Sequence[float]) -> float:
    if (constant := constant_of(value)) is not None:
        return constant
    if isinstance(value, BlockArgument):
        return min(bounds, default=-inf)
    match value.owner:
        case sched.SizeOp() | sched.BlockIdOp() | sched.TeamIdOp():
            return 0
        case sched.LookupOp(is_signed=False):
            return 0
        case arith.AddiOp():
            return sum(bounds)
        case arith.SubiOp() as op if (amount := constant_of(op.rhs)) is not None:
            return bounds[0] - amount
        case arith.MuliOp() if min(bounds) >= 0:
            return bounds[0] * bounds[1]
        case arith.MuliOp() as op if (factor := constant_of(op.rhs) or 0) > 0:
            return bounds[0] * factor
        case arith.MaxSIOp():
            return max(bounds)
        case arith.MinSIOp() | arith.SelectOp():
            return min(bounds)
        case arith.AndIOp() if max(bounds) >= 0:
            return 0
        case arith.DivUIOp() | arith.RemUIOp() | arith.ShRUIOp() | arith.ShLIOp() if bounds[0] >= 0:
            return 0
        case arith.OrIOp() | arith.XOrIOp() if min(bounds) >= 0:
            return 0
    return -inf
