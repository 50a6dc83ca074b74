"""The passes from a planned kernel to a finished one, in order."""

from collections.abc import Iterator
from typing import Literal

from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from lowdialect.low import CallOp, FuncDefOp, KernelDefOp
from lowpasses.low.inline import InlinePass
from lowpasses.roles.infer import InferPass
from lowpasses.roles.to_sched import ToSchedPass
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

Level = Literal["tile", "inferred", "logical", "sched", "low"]


def after_planning(module: ModuleOp, until: Level = "low") -> Iterator[ModulePass]:
    """Apply each pass before asking for the next."""
    if until == "tile":
        return
    yield InferPass() if until == "inferred" else ToSchedPass()
    if until in ("inferred", "logical"):
        return
    yield StageConversionsPass()
    yield from (AnnotatePass(), DeriveRingsPass(), DeriveEdgesPass())
    yield from (OrderPass(), PipelinePass(), StaggerPass(), DeriveWaitsPass(), VerifyPass())
    if until != "sched":
        yield from after_scheduling(module)


def after_scheduling(module: ModuleOp) -> Iterator[ModulePass]:
    """From finished op schedules to finished kernels."""
    yield ToLowPass()
    functions = [op for op in module.ops if isinstance(op, KernelDefOp | FuncDefOp)]
    if any(isinstance(op, CallOp) for function in functions for op in function.walk()):
        yield InlinePass()
    if any(function.table.back_end == "amdgpu" for function in functions):
        # No later compiler allocates these registers, so our own back end does.
        from lowpasses.amdgpu.backend.pipeline import BACK_END

        yield from BACK_END
