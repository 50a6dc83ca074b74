"""The simulator's NVIDIA warp."""

import numpy as np

from lowdialect.low.nvptx.checks import check_kernel
from lowdialect.sim.nvptx.mbarrier import MBarrier
from lowdialect.sim.ordering import Clock, WaveEvent
from lowdialect.sim.wave import Wave, Workgroup

_RANK_SHIFT = 24


class Warp(Wave):
    """An NVIDIA warp, with its commit groups, `wgmma` fence and view of the cluster."""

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
        self.cluster_phase: Clock | None = None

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

    def bulk_write(self) -> WaveEvent:
        """The event of a TMA store's write. A wait covers only its read, so this never ends."""
        return WaveEvent(self.op, self, self.agent, self.event.time, bulk=True)

    def initialise_mbarrier(self, address: int, arrivals: int) -> None:
        workgroup = self.workgroup
        workgroup.shared.write(self.event, np.array([address]), np.zeros((1, 8), np.uint8))
        workgroup.state[address] = MBarrier(workgroup, address, arrivals, self.grid.new_agent())

    def mbarrier(self, address: int, workgroup: Workgroup | None = None) -> MBarrier:
        """The mbarrier at a cluster address, or at the same offset in `workgroup`."""
        home, offset = self.resolve(address)
        workgroup = workgroup or home
        if not isinstance(barrier := workgroup.state.get(offset), MBarrier):
            workgroup.shared.read(self.event, np.array([offset]), 8)  # This finds a late init.
            raise self.fault(f"uses shared address {offset:#x}, where no mbarrier is initialised")
        return barrier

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
