"""The simulator's `mbarrier`."""

from dataclasses import dataclass, field, replace

import numpy as np

from lowdialect.sim.ordering import Clock, WaveEvent
from lowdialect.sim.wave import Blocking, Until, Wave, Workgroup


@dataclass(eq=False)
class MBarrier:
    """An `mbarrier` object in shared memory.

    A phase ends when all its arrivals have come and all its expected bytes have landed.
    """

    workgroup: Workgroup
    address: int
    arrivals: int
    agent: int
    arrived: int = 0
    owed_bytes: int = 0
    phases: list[Clock] = field(default_factory=list)
    """What each ended phase makes known."""
    _gathering: Clock = field(default_factory=Clock)

    def _access(self, event: WaveEvent) -> None:
        """Count as a read, which must follow the initialisation and precede the block's exit."""
        self.workgroup.shared.read(event, np.array([self.address]), 8)

    def invalidate(self, warp: Wave) -> None:
        self.workgroup.shared.write(
            warp.event, np.array([self.address]), np.zeros((1, 8), np.uint8)
        )
        del self.workgroup.state[self.address]

    def arrive(self, warp: Wave, expected_bytes: int = 0, count: int = 1) -> None:
        self._access(warp.plain_event())
        self._count(warp, count)
        self.landed(-expected_bytes)

    def complete(self, warp: Wave, size: int) -> None:
        """Count bytes as landed that no copy brings."""
        self._access(warp.plain_event())
        self.landed(size)

    def arrive_after(self, work: WaveEvent) -> None:
        """The arrival that the hardware makes once `work` is over, as for `tcgen05.commit`."""
        self._access(work)
        self._count(work.wave, 1)
        self._gathering.join(Clock({work.agent: work.time}))
        self.landed(0)

    def _count(self, warp: Wave, arrivals: int) -> None:
        if self.arrived + arrivals > self.arrivals:
            raise warp.fault(f"is one arrival too many at {self}")
        self.arrived += arrivals
        self._gathering.join(warp.release())

    def transfer(self, warp: Wave) -> WaveEvent:
        """The event of a bulk copy that completes in the current phase.

        Only its data moves in the async proxy, so `mbarrier.init` needs no proxy fence.
        """
        event = WaveEvent(warp.op, warp, self.agent, len(self.phases) + 1)
        self._access(event)
        return replace(event, bulk=True)

    def landed(self, size: int) -> None:
        self.owed_bytes -= size
        if self.arrived == self.arrivals and not self.owed_bytes:
            self._gathering[self.agent] = len(self.phases) + 1
            self.phases.append(self._gathering)
            self.arrived = 0
            self._gathering = Clock()

    def wait(self, warp: Wave, parity: int) -> Blocking[None]:
        self._access(warp.event)
        yield Until(lambda: len(self.phases) % 2 != parity, self.__str__)
        # A parity names no one phase. Credit the warp only with the earliest that could have
        # let it through, so that running a phase ahead shows up as a race.
        known = int(warp.clock.get(self.agent, 0))
        if known % 2 == parity:
            warp.clock.join(self.phases[known])

    def __str__(self) -> str:
        return (
            f"the mbarrier at {self.address:#x} (phase {len(self.phases)}, {self.arrived} of "
            f"{self.arrivals} arrivals, {self.owed_bytes} bytes owed)"
        )
