"""`tile-to-sched`: builds the kernel that a plan describes."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import MemRefType, ModuleOp
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from lowdialect.abi import Call
from lowdialect.diagnostics import OpError
from lowdialect.errors import Error
from lowdialect.records import attributes_of, read_record
from lowdialect.sched import KernelOp
from lowdialect.sched.annotations import note, set_note
from lowdialect.targets.chips import target_named
from lowdialect.tile import MatmulOp
from lowpasses.kernels.matmul import build_matmul
from lowpasses.plan.matmul_config import MatmulConfig
from lowpasses.plan.plan_pass import SOURCE
from lowpasses.plan.problem import Problem
from lowpasses.plan.why import PLAN, WHY
from lowpasses.select.elementwise import check_region
from lowpasses.tile.attention import attention_in, attention_kernel
from lowpasses.tile.q_buffer import q_buffer_kernel, uses_q_buffer


@dataclass(frozen=True)
class ToSchedPass(ModulePass):
    """Turn each planned matmul into a kernel of tile-sized ops, with no waits yet."""

    name = "tile-to-sched"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        matmuls = [inner for inner in op.walk() if isinstance(inner, MatmulOp)]
        kernels = [_kernel(matmul) for matmul in matmuls]
        for function in (inner for inner in op.walk() if isinstance(inner, func.FuncOp)):
            if uses_q_buffer(function):
                kernels.append((function, q_buffer_kernel(function)))
            elif attention := attention_in(function, planned=True):
                name, source = function.sym_name.data, note(function, SOURCE, str) or ""
                kernels.append((function, attention_kernel(attention, name, source)))
        for function, kernel in kernels:
            Rewriter.replace_op(function, kernel)


def config_of(op: MatmulOp) -> MatmulConfig:
    """Raises an error at `op` if its plan, which may have been edited, does not fit."""
    plan = op.plan
    try:
        problem = Problem.of(op.arrays, op.axes, plan.align, op.epilogue)
        return MatmulConfig(problem, plan, target_named(plan.target))
    except Error as error:
        raise OpError(op, error.message) from None


def _kernel(op: MatmulOp) -> tuple[func.FuncOp, KernelOp]:
    function = op.parent_op()
    if (
        not isinstance(function, func.FuncOp)
        or op.prev_op
        or not isinstance(op.next_op, func.ReturnOp)
    ):
        raise OpError(op, "tile.matmul must be the only op of a func.func; give it its own")
    for argument in function.body.block.args:
        if not isinstance(argument.type, MemRefType):
            raise OpError(op, f"a kernel takes only memrefs, not {argument.type}; remove it")
    for block in op.epilogue.blocks:
        check_region(block)
    source = note(function, SOURCE, str) or ""
    kernel = build_matmul(op, config_of(op), function.sym_name.data, source)
    set_note(kernel, PLAN, {k: v for k, v in vars(op.plan).items() if v is not None})
    kernel.attributes |= attributes_of(read_record(Call, function))
    if WHY in function.attributes:
        kernel.attributes[WHY] = function.attributes[WHY]
    return function, kernel
