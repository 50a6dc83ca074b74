"""Completion: how a wave learns that an asynchronous instruction has finished.

There are three ways: a counter, as AMD's `vmcnt` or the groups of `cp.async`; a barrier in shared
memory, as for TMA loads and tcgen05; and the scoreboard, where using a result is all the waiting
there is.
"""

from dataclasses import dataclass

from lowdialect.algorithms.op_desc import Engine, Queue
from lowdialect.targets.rows import Instruction

_ENGINES = {Queue.MMA: Engine.MMA, Queue.STORE: Engine.BULK_STORE}


class Completion:
    """One way in which an instruction finishes."""

    @property
    def engine(self) -> Engine:
        """The asynchronous unit that a descriptor names for work that finishes this way."""
        return Engine.NONE


@dataclass(frozen=True)
class Scoreboard(Completion):
    """The hardware holds back whatever uses a result, so the code needs no wait."""


@dataclass(frozen=True)
class MemoryBarrier(Completion):
    """The instruction itself arrives on an mbarrier: that of the ring whose buffer it fills."""

    @property
    def engine(self) -> Engine:
        return Engine.BULK_LOAD


@dataclass(frozen=True)
class CommittedBarrier(Completion):
    """A later `tcgen05.commit` of the same thread arrives on an mbarrier once it is over."""

    @property
    def engine(self) -> Engine:
        return Engine.TENSOR_MMA


@dataclass(frozen=True, kw_only=True)
class Counter(Completion):
    """An in-order count of a wave's unfinished work. A wait for `n` leaves the newest `n`."""

    name: str
    """What its rows give as `Instruction.counter`, and so what the simulator calls it."""
    queue: Queue | None
    """What `sched.wait` calls it. None where only the back end waits on it."""
    limit: int
    """The largest count that a wait can ask for."""
    wait_row: str
    wait_immediate: str
    """The key of the row that waits on it, and the immediate that holds the count."""
    commit_row: str = ""
    """Where it counts groups of instructions: the key of the row that closes a group."""

    @property
    def engine(self) -> Engine:
        return _ENGINES.get(self.queue, Engine.NONE) if self.queue else Engine.NONE

    def counts(self, row: Instruction) -> bool:
        """Whether issuing `row` adds one to it."""
        return row.key == self.commit_row if self.commit_row else row.counter == self.name


SCOREBOARD = Scoreboard()
MBARRIER = MemoryBarrier()
COMMITTED_MBARRIER = CommittedBarrier()
