"""Rematerialisation of kernel arguments, for a kernel that has too many to keep in SGPRs.

The kernarg segment never changes, so an argument can be loaded again wherever it is used.
"""

from collections.abc import Iterable

from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from lowdialect import low
from lowdialect.low.amdgpu.inputs import KERNARG_POINTER


def argument_loads(values: Iterable[SSAValue]) -> list[Operation]:
    """The loads from the kernarg segment that `values` are, or are slices of."""
    makers = (_source(value).owner for value in values)
    return list(dict.fromkeys(op for op in makers if isinstance(op, low.RowOp) and _is_load(op)))


def _source(value: SSAValue) -> SSAValue:
    return _source(value.owner.operands[0]) if isinstance(value.owner, low.SliceOp) else value


def _is_load(op: low.RowOp) -> bool:
    base = op.operands[0].owner if len(op.operands) == 1 else None
    is_kernarg = isinstance(base, low.LiveInOp) and base.key == KERNARG_POINTER
    return is_kernarg and op.key.startswith("amdgpu.s_load")


def reload_at_uses(op: Operation) -> list[Operation]:
    """Replace a load, or a slice of one, by a copy before each user. Returns the copies."""
    (value,) = op.results
    for user in {use.operation: None for use in value.uses}:
        if isinstance(user, low.SliceOp):
            reload_at_uses(user)
    copies = []
    for user in {use.operation: None for use in value.uses}:
        copy = op.clone()
        copy.location = user.location
        Rewriter.insert_op(copy, InsertPoint.before(user))
        user.operands = [copy.results[0] if each is value else each for each in user.operands]
        copies.append(copy)
    Rewriter.erase_op(op)
    return copies
