"""Each vendor's `Machine`."""

from pkgutil import resolve_name

from lowdialect.diagnostics import OpError
from lowdialect.sched.program import SchedProgram
from lowdialect.targets.target import Target
from lowpasses.select.machine import Machine

# By name, so that a compile imports only its own vendor's code.
_MACHINES = {
    "nvptx": "lowpasses.nvptx.selection.machine:NvptxMachine",
    "amdgpu": "lowpasses.amdgpu.selection.machine:AmdMachine",
}


def machine_for(program: SchedProgram, target: Target) -> Machine:
    if target.vendor is None:
        raise OpError(
            program.op,
            f"{target.descriptor_set} has no back end here, so no instructions can be selected for "
            f"{target.name}; stop at until=logical, and lower that yourself",
        )
    kind: type[Machine] = resolve_name(_MACHINES[target.vendor])
    return kind(program, target)
