"""The `pointwise` dialect: arithmetic on one element of each array."""

from xdsl.dialects.builtin import f32
from xdsl.ir import Dialect
from xdsl.irdl import IRDLOperation, irdl_op_definition, operand_def, result_def


class BinaryOp(IRDLOperation):
    lhs = operand_def(f32)
    rhs = operand_def(f32)
    result = result_def(f32)

    assembly_format = "$lhs `,` $rhs attr-dict"


@irdl_op_definition
class AddOp(BinaryOp):
    """`%sum = pointwise.add %a, %b`"""

    name = "pointwise.add"


@irdl_op_definition
class MulOp(BinaryOp):
    """`%product = pointwise.mul %a, %b`"""

    name = "pointwise.mul"


@irdl_op_definition
class SaturateOp(IRDLOperation):
    """`%unit = pointwise.saturate %a` clamps to 0 .. 1, and turns NaN into 0."""

    name = "pointwise.saturate"

    value = operand_def(f32)
    result = result_def(f32)

    assembly_format = "$value attr-dict"


Pointwise = Dialect("pointwise", [AddOp, MulOp, SaturateOp])
