"""`tile-infer`: every decision between a plan and a schedule."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from lowpasses.roles.budget_registers import BudgetRegistersPass
from lowpasses.roles.expand import ExpandPass
from lowpasses.roles.place_buffers import PlaceBuffersPass
from lowpasses.roles.size_rings import SizeRingsPass
from lowpasses.roles.split_roles import SplitRolesPass
from lowpasses.tile.rewrites import UP_TO_LAYOUTS


@dataclass(frozen=True)
class InferPass(ModulePass):
    """Run `tile-expand` and the passes after it, up to `tile-size-rings`.

    Each keeps what the IR already states, so an edited decision stands.
    """

    name = "tile-infer"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        placing = (PlaceBuffersPass(), SplitRolesPass(), BudgetRegistersPass(), SizeRingsPass())
        for step in (ExpandPass(), *UP_TO_LAYOUTS, *placing):
            step.apply(ctx, op)
