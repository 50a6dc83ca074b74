"""A trace: what one warpgroup does in one run of a schedule, with all control flow decided."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from lowdialect.algorithms.op_desc import Engine, Queue


class OpKind(Enum):
    """What an op does for synchronisation. `WORK` is any op that orders nothing."""

    WORK = auto()
    WAIT = auto()
    BARRIER = auto()
    FENCE = auto()
    ACQUIRE = auto()
    COMMIT = auto()
    AWAIT = auto()
    RELEASE = auto()
    DRAIN = auto()
    EXIT = auto()


@dataclass(frozen=True, eq=False)
class TraceSite:
    """An op in the text. A loop runs one site many times."""

    name: str
    kind: OpKind = OpKind.WORK
    increments: Mapping[str, int] = field(default_factory=dict)
    """What it adds to the counter of each queue."""
    engine: Engine = Engine.NONE
    scoreboard: bool = False
    """Using a result waits for the op, with no wait in the text."""
    self_fencing: bool = False
    """A proxy fence is part of its code, or its machine needs none."""
    queue: str = Queue.VM
    pending: int = 0
    """With `queue`: what a wait leaves unfinished."""
    group: int | None = None
    """The only half of the waves that runs a barrier."""
    ring: str = ""
    loop_depth: int = 0
    """How many loops are around it."""


class TracedBuffer(NamedTuple):
    """A shared-memory buffer, with all that decides how its accesses are ordered."""

    name: str
    slots: int
    scope: str = "block"
    ring: str | None = None
    engine_reads: bool = False
    engine_writes: bool = False
    """Whether TMA or wgmma does, in any role. They follow plain accesses only across a fence."""


class SlotAccess(NamedTuple):
    """A read or a write of one position of a buffer."""

    buffer: TracedBuffer
    position: int
    part: int | None
    writes: bool


class TraceEvent(NamedTuple):
    """One execution of a site."""

    site: TraceSite
    accesses: Sequence[SlotAccess] = ()
    needs: Sequence[int] = ()
    """The earlier events, by index, whose asynchronous results this one uses."""
    position: int = 0
    """In the ring, for a ring's ops."""
    drains: Sequence[int] = ()
    """Earlier events that must have finished. A wait for them here leaves nothing pending."""


Trace = Sequence[TraceEvent]
