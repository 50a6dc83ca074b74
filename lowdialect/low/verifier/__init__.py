"""The rules of `low`. Each failure is an `OpError` at the op that breaks the rule.

A function is checked as a whole, in stages that each rely on the ones before: the shape of its
ops and blocks, dominance, the rules of each op, and then the rules that follow values along
paths. Every stage takes time in proportion to the function, which xDSL's own walk does not.
"""

from xdsl.ir import Operation

from lowdialect.diagnostics import OpError
from lowdialect.low.base import LowOp
from lowdialect.low.control import CallOp, ForOp, ReturnOp
from lowdialect.low.functions import Definition, LowFunction, enclosing_function
from lowdialect.low.instructions import RowOp, table_around
from lowdialect.low.registers import LiveInOp, ResourceOp
from lowdialect.low.target import TargetOp
from lowdialect.low.verifier import descriptors, headers, structure
from lowdialect.low.verifier.consumption import check_consumption
from lowdialect.low.verifier.dominance import check_dominance
from lowdialect.low.verifier.halves import check_halves
from lowdialect.low.verifier.older_forms import update_operand_order
from lowdialect.low.verifier.shape import check_blocks, check_shape, shaped_ops

__all__ = ["verify_op"]


def verify_op(op: LowOp, nested: bool) -> None:
    """Check an op that xDSL's walk has come to. That walk does not enter a low function."""
    check_shape(op)
    if isinstance(op, TargetOp):
        headers.check_record(op)
    elif isinstance(op, LowFunction):
        _verify_function(op, nested)
    elif op.parent is not None:
        _verify_lone_op(op, nested)


def _verify_function(function: LowFunction, nested: bool) -> None:
    target = headers.check_header(function)
    if not nested or not isinstance(function, Definition):
        return
    ops = shaped_ops(function)
    check_dominance(function)
    for op in ops:
        structure.check_op(op)
        descriptors.check_op(op, target)
    for op in ops:
        if type(op) is ForOp:
            structure.check_step(op)
    headers.check_contents(function, ops, target)
    update_operand_order(ops, target.table)
    descriptors.check_placement(function, ops, target)
    check_consumption(function, ops)
    check_halves(ops, target.table)


def _verify_lone_op(op: Operation, nested: bool) -> None:
    """An op of higher-level code, or one that is checked apart from its function."""
    needs_function = isinstance(op, CallOp | ReturnOp | LiveInOp | ResourceOp)
    if needs_function and enclosing_function(op) is None:
        hint = "use low.invoke there" if isinstance(op, CallOp) else "move it into one"
        raise OpError(op, f"{op.name} stands outside any low function; {hint}")
    for region in op.regions:
        check_blocks(op, region)
        if nested:
            region.verify()
    structure.check_op(op)
    if isinstance(op, RowOp):
        descriptors.check_row(op, table_around(op))
