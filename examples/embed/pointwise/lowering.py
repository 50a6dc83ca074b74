"""`pointwise-to-low`: each function becomes a kernel with a thread for each element."""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, f32
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from lowdialect import OpError
from lowdialect.low import Argument, FunctionBuilder, KernelDefOp, Predicate, reg
from pointwise.dialect import AddOp, MulOp, SaturateOp
from pointwise.instructions import INSTRUCTIONS, SATURATE

THREADS = 128
_ROWS = {AddOp: "nvptx.add.rn.f32", MulOp: "nvptx.mul.rn.f32", SaturateOp: SATURATE.key}


@dataclass(frozen=True)
class ToLowPass(ModulePass):
    """The kernel takes an array for each argument and for each result, and then their length."""

    name = "pointwise-to-low"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        kernels = {each: _kernel(each) for each in op.ops if isinstance(each, FuncOp)}
        for function, kernel in kernels.items():
            Rewriter.replace_op(function, kernel)


def _kernel(function: FuncOp) -> KernelDefOp:
    types = [*function.function_type.inputs, *function.function_type.outputs]
    if len(function.body.blocks) != 1 or any(type != f32 for type in types):
        raise OpError(function, "a pointwise function is one block from f32 values to f32 values")
    b = FunctionBuilder.kernel(
        function.sym_name.data,
        INSTRUCTIONS.key,
        {"length": reg("nvptx.b32")},
        workgroup_size=(THREADS, 1, 1),
        where=[Predicate("range", (Argument(0), 0, 2**31 - THREADS))],
        asm=True,
    )
    b.location = function.location
    arrays = [b.resource(index, reg("nvptx.b64"), name="array") for index in range(len(types))]
    place = (b.live_in(f"nvptx.{name}.x", name=name) for name in ("ctaid", "ntid", "tid"))
    index = b.value("nvptx.mad.lo.s32", *place, name="index")
    with b.if_(b.value("nvptx.setp.lt.s32", index, b.arguments[0], name="inside")):
        offset = b.value("nvptx.mul.wide.s32.imm", index, imm=4, name="offset")
        _one_element(b, function, [b.value("nvptx.add.s64", each, offset) for each in arrays])
    b.return_()
    assert isinstance(b.function, KernelDefOp)
    return b.function


def _one_element(b: FunctionBuilder, function: FuncOp, addresses: Sequence[SSAValue]) -> None:
    registers: dict[SSAValue, SSAValue] = {
        argument: b.value("nvptx.ld.global.b32", address, name=argument.name_hint)
        for argument, address in zip(function.args, addresses, strict=False)
    }
    for op in function.body.block.ops:
        b.location = op.location  # So that a fault in the simulator points at this line.
        operands = [registers[operand] for operand in op.operands]
        if isinstance(op, ReturnOp):
            for address, value in zip(addresses[len(function.args) :], operands, strict=True):
                b.op("nvptx.st.global.b32", address, value)
        elif isinstance(op, AddOp | MulOp | SaturateOp):
            registers[op.result] = b.value(_ROWS[type(op)], *operands, name=op.result.name_hint)
        else:
            raise OpError(op, f"{op.name} has no lowering; use the ops of the pointwise dialect")
