"""Selecting the scalar region of a `sched.map` for one element."""

import struct
from collections.abc import Sequence

from xdsl.dialects import arith
from xdsl.dialects.builtin import FloatAttr
from xdsl.ir import Block, SSAValue

from lowdialect.diagnostics import OpError
from lowpasses.select.machine import Machine
from lowpasses.select.values import Unit


def float_constant(m: Machine, value: float) -> SSAValue:
    return m.constant(struct.unpack("<i", struct.pack("<f", value))[0])


def apply_region(m: Machine, body: Block, elements: Sequence[Unit]) -> SSAValue:
    values = {arg: m.join([unit]) for arg, unit in zip(body.args, elements, strict=True)}
    known: dict[SSAValue, SSAValue] = dict(values.items())
    *ops, last = body.ops
    for op in ops:
        if isinstance(op, arith.ConstantOp) and isinstance(op.value, FloatAttr):
            result: SSAValue | None = float_constant(m, op.value.value.data)
        elif all(operand in known for operand in op.operands):
            result = m.float_op(op.name, *(known[operand] for operand in op.operands))
        else:
            raise OpError(op, "an op in sched.map may use only values of its own region")
        if result is None:
            raise OpError(op, f"{op.name} cannot be applied to each element on {m.target.name}")
        known[op.results[0]] = result
    return known[last.operands[0]]
