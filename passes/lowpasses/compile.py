"""`low-compile`: every step from a source function to a finished kernel."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import Literal

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from lowdialect.locking import serialized
from lowpasses.pipeline import after_planning
from lowpasses.plan.options import Options
from lowpasses.plan.plan_pass import PlanPass


@dataclass(frozen=True)
class CompilePass(Options, ModulePass):
    """Run the steps that the input still needs, from planning to finished `low` IR.

    `until` stops after `tile-plan`, after `tile-infer`, after `tile-to-sched`, or at the finished
    op schedule. The other options are those of `tile-plan`. Each step leaves alone what has already
    been through it.
    """

    name = "low-compile"

    until: Literal["tile", "inferred", "logical", "sched", "low"] = "low"

    @serialized
    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for step in self.steps(op):
            step.apply(ctx, op)

    def steps(self, module: ModuleOp) -> Iterator[ModulePass]:
        """The passes, in order. Apply each before asking for the next."""
        yield PlanPass(**{field.name: getattr(self, field.name) for field in fields(Options)})
        yield from after_planning(module, self.until)
