"""The simulator's NVIDIA warp."""

import numpy as np

from lowdialect.sim.ordering import Clock
from lowdialect.sim.wave import Wave, Workgroup
from lowdialect.targets.nvptx.checks import check_kernel

_RANK_SHIFT = 24


class Warp(Wave):
    noun = "warp"

    def __init__(self, workgroup: Workgroup, index: int) -> None:
        super().__init__(workgroup, index)
        if check_kernel not in self.grid.state:
            check_kernel(self.grid.kernel)
            self.grid.state[check_kernel] = True
        self.mma_fenced_at: int | None = None
        """The step of the `wgmma.fence` that stands; handing accumulators back ends it."""
        self.initialised = Clock()
        """What this warp knew at its last `fence.mbarrier_init`."""
        self.cluster_round: Clock | None = None

    def lanes(self) -> list[int]:
        """The active lanes, for instructions that each thread performs on its own."""
        return [int(lane) for lane in np.flatnonzero(self.active)]

    def require_all_lanes(self) -> None:
        if not self.active.all():
            raise self.fault("must be run by all 32 lanes")

    def require_converged(self) -> None:
        """Unlike `require_all_lanes`, this admits a block's last warp where that is not full."""
        if self.diverged:
            raise self.fault("must be run by the whole warp, but its lanes have branched apart")

    def commit_group(self) -> None:
        self.event.closes_group = True

    def wait_groups(self, counter: str, pending: int) -> None:
        """Finish all committed groups but the newest `pending`."""
        queue = self.queues[counter]
        ends = [place + 1 for place, event in enumerate(queue) if event.closes_group]
        if len(ends) > pending:
            self.retire(counter, len(queue) - ends[-1 - pending])

    def peer(self, rank: int) -> Workgroup:
        workgroups = self.workgroup.cluster.workgroups
        if rank >= len(workgroups):
            raise self.fault(f"names block {rank} of a cluster of {len(workgroups)}")
        return workgroups[rank]

    def resolve(self, address: int) -> tuple[Workgroup, int]:
        """The block that a cluster address lies in, and the address within that block."""
        rank, offset = divmod(address, 1 << _RANK_SHIFT)
        return self.peer(rank - 1) if rank else self.workgroup, offset

    def address_in(self, rank: int, address: int) -> int:
        return (rank + 1 << _RANK_SHIFT) + address % (1 << _RANK_SHIFT)
