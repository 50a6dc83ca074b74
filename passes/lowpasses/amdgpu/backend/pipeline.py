"""`amdgpu-finish`: the whole back end."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from lowpasses.amdgpu.backend.allocate import AllocatePass
from lowpasses.amdgpu.backend.insert_waits import InsertWaitsPass
from lowpasses.amdgpu.backend.lock import LockPass
from lowpasses.amdgpu.backend.lower_abi import LowerAbiPass
from lowpasses.amdgpu.backend.pad_hazards import PadHazardsPass
from lowpasses.amdgpu.backend.schedule import SchedulePass

BACK_END: tuple[ModulePass, ...] = (
    LowerAbiPass(),
    SchedulePass(),
    AllocatePass(),
    InsertWaitsPass(),
    PadHazardsPass(),
    LockPass(),
)
"""Each pass skips what is already done, so all may run on the output of any."""


@dataclass(frozen=True)
class FinishPass(ModulePass):
    """Take each AMD function from virtual registers to finished code."""

    name = "amdgpu-finish"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for each in BACK_END:
            each.apply(ctx, op)
