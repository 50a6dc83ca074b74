"""How many vector registers a wave may have, VGPRs and AGPRs together."""

from lowdialect import low
from lowdialect.low.amdgpu.placed import chip_of
from lowpasses.amdgpu.backend.functions import Function


class VectorBudget:
    """The vector registers that a function may use, and what they cost in occupancy."""

    def __init__(self, function: Function) -> None:
        self.chip = chip_of(function)
        self.wave_size = function.wave_size
        size = function.workgroup_size if isinstance(function, low.KernelDefOp) else None
        self.threads = size[0] * size[1] * size[2] if size else 1
        self.shared_bytes = low.storage_layout(function).totals.get("workgroup", 0)
        self.most = self._most_for(waves=1)
        """With more, the waves of one workgroup would not fit on a compute unit together."""

    def _waves(self, registers: int, shared_bytes: int = 0) -> int:
        return self.chip.occupancy(
            vgprs=registers,
            shared_bytes=shared_bytes,
            workgroup_size=self.threads,
            wave_size=self.wave_size,
        )

    def _most_for(self, waves: int) -> int:
        counts = range(self.chip.vgprs + self.chip.agprs, 0, -1)
        return next(count for count in counts if self._waves(count) >= waves)

    def affordable(self, needed: int) -> int:
        """The most that leave as many waves on a SIMD as `needed` and the kernel's LDS do."""
        return self._most_for(max(self._waves(needed, self.shared_bytes), 1))
