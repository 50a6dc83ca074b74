"""Which uses of a value end its life.

A tie or a `low.move` *consumes* its operand: the registers pass to the result, and the operand
may not be used again. So two equal values are not interchangeable if either is consumed, and a
rewrite that puts one value in the place of another must ask here first.
"""

from collections.abc import Collection, Iterator

from xdsl.ir import Operation, OpResult, SSAValue, Use

from lowdialect.low.control import CallOp
from lowdialect.low.instructions import InstructionOp
from lowdialect.low.registers import AssumeOp, MoveOp


def consumed_operands(op: Operation) -> Collection[int]:
    """The indices of the operands that `op` consumes."""
    if type(op) is InstructionOp:
        return op.ties.values() if op.results else ()
    if type(op) is CallOp:
        return op.function.ties.values()
    return (0,) if type(op) is MoveOp else ()


def original(value: SSAValue) -> SSAValue:
    """The value of which this one is an alias, through any number of `low.assume`s."""
    while isinstance(value, OpResult) and type(value.op) is AssumeOp:
        value = value.op.operands[value.index]
    return value


def uses_of_aliases(value: SSAValue) -> Iterator[Use]:
    """The uses of `value` and of every other name for it."""
    names = [original(value)]
    for name in names:
        for use in name.uses:
            yield use
            if type(use.operation) is AssumeOp:
                names.append(use.operation.results[use.index])


def is_consumed(value: SSAValue) -> bool:
    return any(use.index in consumed_operands(use.operation) for use in uses_of_aliases(value))
