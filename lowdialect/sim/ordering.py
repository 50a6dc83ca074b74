"""Happens-before, by vector clocks.

Each agent (a wave, or a barrier that completes transfers) counts its own time. A clock says how
far its holder knows each agent to have come. An event is over at some time of one agent, so it
precedes whoever knows that time. Asynchronous work is over "never" until a wait covers it.

The simulator moves data the moment an instruction issues. That is faithful because any access
that could tell the difference is unordered with the event, and is reported as a race. So races
are found whatever the interleaving.
"""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from math import inf
from typing import TYPE_CHECKING

from xdsl.ir import Operation

from lowdialect.diagnostics import OpError

if TYPE_CHECKING:
    from lowdialect.sim.wave import Wave

NEVER = inf
FENCED = "fenced"
"""A clock's entry `(agent, FENCED)` says how much of that agent's work a proxy fence follows."""


class Fault(OpError):
    """Something that a kernel did wrong while it ran."""


class Clock(dict[Hashable, float]):
    """A vector clock: how far its holder knows each agent to have come."""

    def join(self, other: Clock) -> None:
        for agent, time in other.items():
            if time > self.get(agent, 0):
                self[agent] = time

    def knows(self, agent: Hashable, time: float) -> bool:
        return self.get(agent, 0) >= time


@dataclass(eq=False, slots=True)
class WaveEvent:
    """One execution of one instruction by one wave."""

    op: Operation
    wave: Wave
    agent: Hashable
    time: float
    counter: str | None = None
    """The queue that it waits in."""
    bulk: bool = False
    """It is in the async proxy, as TMA and `wgmma` are, which sees stores only after a fence."""
    closes_group: bool = False
    atomic: bool = False
    """It updates memory in one indivisible step."""

    @property
    def unfinished(self) -> bool:
        return self.time == NEVER

    def __str__(self) -> str:
        return f"{label(self.op)} in {self.wave}"


def label(op: Operation) -> str:
    """What a report calls an op: its instruction, where it has one."""
    return str(getattr(op, "key", op.name))
