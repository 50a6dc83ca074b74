"""A trace: what one team does in one run of a schedule, with all control flow decided."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from lowdialect.algorithms.op_desc import Engine, Queue


class Act(Enum):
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
class Site:
    """An op in the text. A loop runs one site many times."""

    name: str
    act: Act = Act.WORK
    ticks: Mapping[Queue, int] = field(default_factory=dict)
    engine: Engine = Engine.NONE
    scoreboard: bool = False
    """Using a result waits for the op, with no wait in the text."""
    self_fencing: bool = False
    """A proxy fence is part of its code."""
    queue: Queue = Queue.VM
    pending: int = 0
    """With `queue`: what a wait leaves unfinished."""
    group: int | None = None
    """The only half of the waves that runs a barrier."""
    ring: str = ""
    depth: int = 0
    """How many loops are around it."""


class Store(NamedTuple):
    """A buffer."""

    name: str
    slots: int
    scope: str = "block"
    ring: str | None = None
    engine_reads: bool = False
    engine_writes: bool = False
    """Whether some role's engine does. An engine follows plain accesses only across a fence."""


class Touch(NamedTuple):
    store: Store
    position: int
    part: int | None
    writes: bool


class Step(NamedTuple):
    site: Site
    touches: Sequence[Touch] = ()
    needs: Sequence[int] = ()
    """The earlier steps, by index, whose asynchronous results this one uses."""
    position: int = 0
    """In the ring, for a ring's ops."""


Trace = Sequence[Step]
