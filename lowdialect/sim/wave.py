"""A wave (a warp), its workgroup and its cluster: what an instruction's meaning works on.

A row's `meaning(wave, *operands, **immediates)` takes registers as `Lanes` and returns its result,
a tuple of results, or None. It computes all lanes; `load` and `store` skip the inactive ones. A
meaning that can block is a generator, which yields from `until` or `take_turn` and returns its
results.
"""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Callable, Generator, Hashable, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray
from xdsl.ir import Operation

from lowdialect.algorithms.integers import Triple, round_up
from lowdialect.sim.memory import AddressSpace, LocalMemory
from lowdialect.sim.ordering import NEVER, Clock, Fault, WaveEvent, label
from lowdialect.sim.registers import Lanes, VirtualRegisters

if TYPE_CHECKING:
    from lowdialect.sim.grid import Grid

Mask = NDArray[np.bool_]
_T = TypeVar("_T")
RANK_SHIFT = 24
"""From this bit up, a shared address holds its block's rank in the cluster, as on the hardware."""


class Until(NamedTuple):
    """What a blocked wave waits for."""

    ready: Callable[[], bool]
    subject: Callable[[], str]
    """Describes it, for the report of a deadlock."""
    times_out: bool = False
    """The wave also goes on when nothing else can, and now and then under a seed."""


Blocking = Generator[Until, None, _T]
TURN = Until(lambda: True, lambda: "its turn")
"""A wait for nothing, which only lets other waves run first."""


@dataclass(eq=False)
class HardwareBarrier:
    """A barrier such as `bar.sync` or `s_barrier`. A phase ends when enough waves have arrived."""

    name: str
    arrived: list[Wave] = field(default_factory=list)
    _phase: Clock = field(default_factory=Clock)
    """What the arrivals so far make known. It also serves as the phase's identity."""

    def arrive(self, wave: Wave, expected: int, only: Clock | None = None) -> Clock:
        """Returns the phase to pass to `wait`. With `only`, that is all the wave makes known."""
        self.arrived.append(wave)
        current = self._phase
        current.join(wave.release() if only is None else only)
        self._settle(expected)
        return current

    def leave(self, wave: Wave, expected: int) -> None:
        """Stop counting a wave that has ended."""
        if wave in self.arrived:
            self.arrived.remove(wave)
        self._settle(expected)

    def _settle(self, expected: int) -> None:
        if self.arrived and len(self.arrived) >= expected:
            self._phase = Clock()
            self.arrived = []

    def wait(self, wave: Wave, current: Clock) -> Blocking[None]:
        yield Until(lambda: self._phase is not current, self._describe)
        wave.clock.join(current)

    def _describe(self) -> str:
        return f"{self.name}, which only {len(self.arrived)} have reached"


@dataclass(eq=False)
class Cluster:
    """A thread block cluster. A kernel with no clusters has one block in each."""

    grid: Grid
    workgroups: list[Workgroup] = field(default_factory=list)
    barrier: HardwareBarrier = field(default_factory=lambda: HardwareBarrier("the cluster barrier"))

    @property
    def running(self) -> int:
        return sum(workgroup.running for workgroup in self.workgroups)


@dataclass(eq=False)
class Workgroup:
    """A thread block (CTA): its waves, shared memory and barriers."""

    cluster: Cluster
    id: Triple
    rank: int
    """Its index in the cluster, x fastest."""
    shared: LocalMemory
    waves: list[Wave] = field(default_factory=list)
    barriers: dict[int, HardwareBarrier] = field(default_factory=dict)
    state: dict[Hashable, Any] = field(default_factory=dict)
    """Whatever else the target's instructions keep for each workgroup."""

    @property
    def running(self) -> int:
        return sum(not wave.finished for wave in self.waves)

    def barrier(self, number: int = 0) -> HardwareBarrier:
        return self.barriers.setdefault(number, HardwareBarrier(f"barrier {number}"))

    def __str__(self) -> str:
        return f"block ({', '.join(map(str, self.id))})"


class Wave:
    """A simulated warp, or AMD wavefront: its lanes, registers, vector clock and queues.

    A vendor subclasses this to add state, and to check each instruction as it issues.
    """

    noun = "wave"

    def __init__(self, workgroup: Workgroup, index: int) -> None:
        self.workgroup = workgroup
        self.grid = workgroup.cluster.grid
        self.index = index
        self.size = self.grid.wave_size
        self.threads = np.arange(index * self.size, (index + 1) * self.size, dtype=np.uint32)
        """Each lane's flat index in the workgroup."""
        self.active: Mask = self.threads < self.grid.threads
        self.diverged = False
        """Structured control flow has switched some lanes off."""
        self.registers = VirtualRegisters(self)
        self.agent = self.grid.new_agent()
        self.clock = Clock({self.agent: 1})
        self.queues: defaultdict[str, deque[WaveEvent]] = defaultdict(deque)
        self.op: Operation = self.grid.kernel
        self.steps = 0
        """How many instructions it has issued."""
        self.spent = 0
        """The ops and blocks that it has entered, which the limits count."""
        self.finished = False
        self._event: WaveEvent | None = None
        self._private: dict[str, LocalMemory] = {}

    def __str__(self) -> str:
        return f"{self.noun} {self.index} of {self.workgroup}"

    def issue(self, op: Operation, counter: str | None) -> WaveEvent | None:
        """Start an instruction. Returns its event if it is asynchronous."""
        self.op = op
        self.steps += 1
        self._event = None
        if counter is not None:
            self._event = WaveEvent(op, self, self.agent, NEVER, counter)
            self.queues[counter].append(self._event)
        return self._event

    def keeps_order(self, old: WaveEvent, new: WaveEvent) -> bool:
        """Whether two of this wave's accesses take effect in issue order, with no wait between."""
        return False

    def hides(self, write: WaveEvent, read: WaveEvent) -> str:
        """Why this wave's `read` may miss a `write` that is ordered before it, if it may."""
        return ""

    def excuses(self, read: WaveEvent, race: Fault) -> bool:
        """Whether a race with one of this wave's reads can, so far, change no result."""
        return False

    def exit(self) -> None:
        """End the wave. The barriers of a whole workgroup or cluster no longer wait for it."""
        self.finished = True
        self.workgroup.barrier(0).leave(self, self.workgroup.running)
        self.workgroup.cluster.barrier.leave(self, self.workgroup.cluster.running)
        self.registers.contents.clear()  # Memory's histories keep the wave itself alive.

    @property
    def event(self) -> WaveEvent:
        """The instruction that is running, as memory will remember it."""
        if self._event is None:
            self._event = self.plain_event()
        return self._event

    def plain_event(self) -> WaveEvent:
        """An access that is over at once, even if the running instruction is asynchronous."""
        return WaveEvent(self.op, self, self.agent, self.clock[self.agent])

    def fault(self, problem: str, notes: Iterable[tuple[Operation, str]] = ()) -> Fault:
        return Fault(self.op, f"{label(self.op)} in {self} {problem}", notes)

    def retire(self, counter: str, keep: int) -> None:
        """Finish all but the newest `keep` entries of a queue."""
        queue = self.queues[counter]
        while len(queue) > keep:
            queue.popleft().time = self.clock[self.agent]

    def release(self) -> Clock:
        """Release order: a snapshot of what this wave has done and seen, for another to join."""
        snapshot = Clock(self.clock)
        self.clock[self.agent] += 1
        return snapshot

    def until(
        self, ready: Callable[[], bool], subject: Callable[[], str], *, times_out: bool = False
    ) -> Blocking[None]:
        """Block until `ready()` holds. See `Until`."""
        yield Until(ready, subject, times_out)

    def take_turn(self) -> Blocking[None]:
        """Let other waves run, where their order changes the outcome, so that seeds can vary it."""
        yield TURN

    def acquire(self, address: int) -> None:
        """Acquire order: follow all that has been released at the atomic variable at `address`."""
        self.clock.join(self.grid.memory.released.get(address, Clock()))

    def publish(self, addresses: Iterable[int]) -> None:
        """Release what this wave has done and seen at the atomic variables at `addresses`."""
        known = self.release()
        for address in addresses:
            self.grid.memory.released.setdefault(address, Clock()).join(known)

    def atomic_add(self, address: int, value: int) -> int:
        """Add to a 32-bit word of global memory, with acq_rel order. Returns its old value."""
        word = self.grid.memory.atomic(self.event, address)
        old = int(word[0])
        word += np.uint32(value % 2**32)
        self.acquire(address)
        self.publish([address])
        return old

    def thread_id(self, axis: int) -> Lanes:
        x, y, _ = self.grid.block
        return (self.threads % x, self.threads // x % y, self.threads // (x * y))[axis]

    def uniform(self, register: Lanes) -> int:
        """The one value that all active lanes hold."""
        values = register[self.active] if register.size > 1 else register
        if np.count_nonzero(values != values[0]):
            raise self.fault("needs an operand that is the same in all its active lanes")
        return int(values[0])

    def private(self, space: str) -> LocalMemory:
        """This wave's own storage: each lane's bytes, one lane after another."""
        if space not in self._private:
            size = self.grid.storage_bytes(space) * self.size
            self._private[space] = LocalMemory(space, size)
        return self._private[space]

    def load(
        self,
        memory: AddressSpace,
        addresses: Lanes,
        size: int,
        mask: Mask | None = None,
        align: int = 0,
    ) -> Lanes:
        """`size` bytes for each lane, as 32-bit registers. Other lanes and bits are zero."""
        lanes = self.active if mask is None else mask
        data = np.zeros((self.size, round_up(size, 4)), np.uint8)
        if (starts := addresses[lanes].astype(np.int64)).size:
            data[lanes, :size] = memory.read(self.event, starts, size, align)
        words = data.view(np.uint32).T
        return words if size > 4 else words[0]

    def store(
        self,
        memory: AddressSpace,
        addresses: Lanes,
        value: Lanes,
        size: int,
        mask: Mask | None = None,
        align: int = 0,
    ) -> None:
        """Write the first `size` bytes of each lane's registers."""
        lanes = self.active if mask is None else mask
        if (starts := addresses[lanes].astype(np.int64)).size:
            data = np.ascontiguousarray(np.atleast_2d(value).T).view(np.uint8)
            memory.write(self.event, starts, data[lanes, :size], align)
