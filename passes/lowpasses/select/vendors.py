"""Each vendor's `Machine`."""

from pkgutil import resolve_name

from lowdialect.sched.program import SchedProgram
from lowdialect.targets.target import Target
from lowpasses.select.machine import Machine

# By name, so that a compile imports only its own vendor's code.
_MACHINES = {
    "nvptx": "lowpasses.nvptx.selection.machine:NvptxMachine",
    "amdgpu": "lowpasses.amdgpu.selection.machine:AmdMachine",
}


def machine_for(program: SchedProgram, target: Target) -> Machine:
    kind: type[Machine] = resolve_name(_MACHINES[target.vendor])
    return kind(program, target)
