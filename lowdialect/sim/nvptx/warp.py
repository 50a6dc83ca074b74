"""The simulator's NVIDIA warp."""

from collections import Counter
from collections.abc import Hashable

import numpy as np

from lowdialect.low.nvptx.checks import check_kernel
from lowdialect.sim.memory import AddressSpace
from lowdialect.sim.nvptx.mbarrier import MBarrier
from lowdialect.sim.nvptx.tensor_memory import MultiplyEvent, TensorMemory
from lowdialect.sim.nvptx.unused_loads import UnusedLoads
from lowdialect.sim.ordering import FENCED, NEVER, Clock, Fault, WaveEvent
from lowdialect.sim.registers import Lanes
from lowdialect.sim.wave import RANK_SHIFT, Mask, Wave, Workgroup
from lowdialect.spelling import IMPORTED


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
        self._commits = Counter[int]()
        """How often each lane has run `tcgen05.commit`."""
        self._unused_loads = UnusedLoads(self)

    def excuses(self, read: WaveEvent, race: Fault) -> bool:
        is_imported = IMPORTED in self.grid.kernel.attributes
        return is_imported and self._unused_loads.excuses(read.op, race)

    def store(
        self,
        memory: AddressSpace,
        addresses: Lanes,
        value: Lanes,
        size: int,
        mask: Mask | None = None,
        align: int = 0,
    ) -> None:
        self._unused_loads.store(self.op)
        super().store(memory, addresses, value, size, mask, align)

    def exit(self) -> None:
        super().exit()
        self._unused_loads.exit()
        if not self.workgroup.running and TensorMemory in self.workgroup.state:
            self.tensor_memory().check_exit()

    def lanes(self) -> list[int]:
        """The active lanes, for instructions that each thread performs on its own."""
        return [int(lane) for lane in np.flatnonzero(self.active)]

    def require_all_lanes(self) -> None:
        if np.count_nonzero(self.active) < self.size:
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
        ends = [index + 1 for index, event in enumerate(queue) if event.closes_group]
        if len(ends) > pending:
            self.retire(counter, len(queue) - ends[-1 - pending])

    def enqueue(self, queue: str) -> WaveEvent:
        """An access of this instruction that lasts until a wait retires it from `queue`."""
        self.queues[queue].append(event := WaveEvent(self.op, self, self.agent, NEVER, queue))
        return event

    def fence(self) -> None:
        """A proxy fence: it shows TMA and the tensor cores all that is ordered before it."""
        for workgroup in self.workgroup.cluster.workgroups:
            for wave in workgroup.waves:
                if wave.agent in self.clock:
                    self.clock[wave.agent, FENCED] = self.clock[wave.agent]
        self.clock[self.agent] += 1

    def tensor_memory(self, workgroup: Workgroup | None = None) -> TensorMemory:
        workgroup = workgroup or self.workgroup
        if TensorMemory not in workgroup.state:
            workgroup.state[TensorMemory] = TensorMemory(workgroup)
        memory: TensorMemory = workgroup.state[TensorMemory]
        return memory

    def cta_group(self, size: int) -> list[Workgroup]:
        """The blocks that a tcgen05 instruction spans: this one, or its pair in rank order."""
        if (usual := self.grid.state.setdefault("cta_group", size)) != size:
            raise self.fault(f"has cta_group::{size}, but the kernel also has cta_group::{usual}")
        first = self.workgroup.rank // size * size
        return [self.peer(rank) for rank in range(first, first + size)]

    def multiply_events(self, lane: int, chain: Hashable) -> tuple[WaveEvent, WaveEvent]:
        """A `tcgen05.mma`'s accesses to shared and to tensor memory.

        Each thread's multiplies are an agent, whose time counts that thread's commits.
        """
        pipeline = self.agent, lane
        time = self._commits[lane] + 1
        on_shared = WaveEvent(self.op, self, pipeline, time, bulk=True)
        return on_shared, MultiplyEvent(self.op, self, pipeline, time, chain=chain)

    def commit_multiplies(self, lane: int) -> WaveEvent:
        """The event that is over when all of a thread's multiplies so far are."""
        self._commits[lane] += 1
        return WaveEvent(self.op, self, (self.agent, lane), self._commits[lane])

    def keeps_order(self, old: WaveEvent, new: WaveEvent) -> bool:
        if not (isinstance(old, MultiplyEvent) and isinstance(new, MultiplyEvent)):
            return False
        return old.agent == new.agent and old.chain == new.chain

    def initialise_mbarrier(self, address: int, arrivals: int) -> None:
        workgroup = self.workgroup
        address = self.own_offset(address)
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
        if not 0 <= rank < len(workgroups):
            raise self.fault(f"names block {rank} of a cluster of {len(workgroups)}")
        return workgroups[rank]

    def peers(self, mask: int) -> list[Workgroup]:
        """The blocks of a multicast."""
        return [self.peer(rank) for rank in range(16) if mask >> rank & 1]

    def resolve(self, address: int) -> tuple[Workgroup, int]:
        """The block that a shared address lies in, and the offset within that block."""
        rank, offset = divmod(address, 1 << RANK_SHIFT)
        return self.peer(rank), offset

    def own_offset(self, address: int) -> int:
        """For an instruction that reaches only this block's shared memory."""
        home, offset = self.resolve(address)
        if home is not self.workgroup:
            raise self.fault(f"names shared memory of block {home.rank}, but reaches only its own")
        return offset

    def address_in(self, rank: int, address: int) -> int:
        return (rank << RANK_SHIFT) + address % (1 << RANK_SHIFT)
