"""Which class of wave runs a kernel."""

from lowdialect.low import KernelDefOp
from lowdialect.sim.amdgpu.wave import Wavefront
from lowdialect.sim.nvptx.warp import Warp
from lowdialect.sim.wave import Wave
from lowdialect.targets.target import Target

_WAVES: dict[str | None, type[Wave]] = {"nvptx": Warp, "amdgpu": Wavefront, None: Wave}


def wave_class_of(kernel: KernelDefOp) -> type[Wave]:
    """The descriptor set's own, or else its vendor's. A set with neither gets the plain `Wave`."""
    if kernel.table.simulator:
        return kernel.table.simulator()
    processor = kernel.processor
    return _WAVES[processor.vendor if isinstance(processor, Target) else kernel.table.back_end]
