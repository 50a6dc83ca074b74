"""`tile-to-sched`: builds the kernel that a plan describes."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from lowdialect.abi import Call
from lowdialect.records import attributes_of, read_record
from lowdialect.sched import KernelOp
from lowdialect.sched.annotations import PLAN, REASONS, SOURCE, SOURCE_OPS, WHY, note, set_note
from lowpasses.plan.checks import config_of
from lowpasses.plan.why import plan_note_after_edits, reasons_in
from lowpasses.roles.infer import InferPass
from lowpasses.roles.lowering.kernel import build_kernel
from lowpasses.tile.program import TileProgram, planned_grids
from lowpasses.tile.q_buffer import q_buffer_kernel, uses_q_buffer


@dataclass(frozen=True)
class ToSchedPass(ModulePass):
    """Turn each planned kernel into roles of tile-sized ops, with no waits yet.

    It first runs `tile-infer`, for the decisions that are still open.
    """

    name = "tile-to-sched"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        InferPass().apply(ctx, op)
        kernels = [(grid.function, _kernel(TileProgram(grid))) for grid in planned_grids(op)]
        for function in (inner for inner in op.walk() if isinstance(inner, func.FuncOp)):
            if uses_q_buffer(function):
                kernels.append((function, q_buffer_kernel(function)))
        for function, kernel in kernels:
            Rewriter.replace_op(function, kernel)


def _kernel(program: TileProgram) -> KernelOp:
    function = program.function
    config = config_of(program)
    kernel = build_kernel(config, note(function, SOURCE, str) or "")
    set_note(kernel, PLAN, plan_note_after_edits(note(function, PLAN, dict), program.plan))
    kernel.attributes |= attributes_of(read_record(Call, function))
    kernel.attributes |= {k: v for k, v in function.attributes.items() if k in (WHY, SOURCE_OPS)}
    if reasons := reasons_in(config):
        set_note(kernel, REASONS, reasons)
    return kernel
