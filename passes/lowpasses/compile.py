"""`low-compile`: every step from a matmul to a finished kernel."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import Literal

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from lowdialect.locking import serialized
from lowdialect.low import CallOp, FuncDefOp, KernelDefOp
from lowpasses.low.inline import InlinePass
from lowpasses.plan.plan_pass import PlanPass
from lowpasses.plan.planner import Options
from lowpasses.sched.annotate import AnnotatePass
from lowpasses.sched.derive_edges import DeriveEdgesPass
from lowpasses.sched.derive_rings import DeriveRingsPass
from lowpasses.sched.derive_waits import DeriveWaitsPass
from lowpasses.sched.order import OrderPass
from lowpasses.sched.pipeline import PipelinePass
from lowpasses.sched.stage_conversions import StageConversionsPass
from lowpasses.sched.stagger import StaggerPass
from lowpasses.sched.verify import VerifyPass
from lowpasses.select.to_low import ToLowPass
from lowpasses.tile.to_sched import ToSchedPass


@dataclass(frozen=True)
class CompilePass(Options, ModulePass):
    """Run the steps that the input still needs, from planning to finished `low` IR.

    `until` stops at the planned op or at the finished op schedule. The other options are those of
    `tile-plan`. Each step leaves alone what has already been through it.
    """

    name = "low-compile"

    until: Literal["tile", "sched", "low"] = "low"

    @serialized
    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for step in self.steps(op):
            step.apply(ctx, op)

    def steps(self, module: ModuleOp) -> Iterator[ModulePass]:
        """The passes, in order. Apply each before asking for the next."""
        yield PlanPass(**{field.name: getattr(self, field.name) for field in fields(Options)})
        if self.until == "tile":
            return
        yield from (ToSchedPass(), StageConversionsPass())
        yield from (AnnotatePass(), DeriveRingsPass(), DeriveEdgesPass())
        yield from (OrderPass(), PipelinePass(), StaggerPass(), DeriveWaitsPass(), VerifyPass())
        if self.until == "sched":
            return
        yield ToLowPass()
        functions = [op for op in module.ops if isinstance(op, KernelDefOp | FuncDefOp)]
        if any(isinstance(op, CallOp) for function in functions for op in function.walk()):
            yield InlinePass()
        if any(function.table.back_end == "amdgpu" for function in functions):
            # No later compiler allocates these registers, so our own back end does.
            from lowpasses.amdgpu.backend.pipeline import BACK_END

            yield from BACK_END
