"""What the schedulers take and give. An op is named by its index in the loop body."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple


class EdgeKind(StrEnum):
    """The kind of a data dependence."""

    FLOW = "FLOW"
    """Read after write."""
    ANTI = "ANTI"
    """Write after read."""
    OUTPUT = "OUTPUT"
    """Write after write."""


class Edge(NamedTuple):
    """A dependence between two ops of a loop body.

    `consumer`, `distance` iterations later, starts `latency` cycles or more after `producer`.
    """

    producer: int
    consumer: int
    kind: EdgeKind | str
    distance: int
    latency: int | None = None
    """None stands for the producer's own latency."""
    registers: int = 0
    """How many registers a FLOW edge carries.

    An op's result takes the most that any of its edges carries, or its `vgpr_def` if that is more.
    If none of its edges names a count, all its FLOW edges carry `vgpr_def`.
    """


class Buffer(NamedTuple):
    """A multi-buffered tile: each iteration fills the next of `depth` slots.

    The FLOW edges from writers to readers are the caller's to give. A depth implies the ANTI edges
    back: at distance `depth`, less the distance at which the reader lags behind the writer. With a
    depth of None, the modulo scheduler derives one.
    """

    name: str
    slot_bytes: int
    depth: int | None
    writers: Sequence[int]
    readers: Sequence[int]
    memory: str | None = None
    """One of the machine's. None is shared memory, or the only one that it has."""


@dataclass(frozen=True, kw_only=True)
class Schedule:
    """An order of a loop body, and how good it is under the ops' costs."""

    order: list[int]
    """The ops as they are issued; with an interval, in one pass through the steady-state kernel."""
    start: list[int]
    """Each op's cycle. Iteration i runs it `i * initiation_interval` later."""
    stage: list[int]
    """How many passes through the kernel each op runs after its iteration's first op."""
    makespan: int
    """Cycles from the start of one iteration to its end."""
    lower_bound: int
    """No schedule has a smaller makespan."""
    peak_vgpr: int
    optimal: bool
    """The interval, or else the makespan, is proved to be the least possible."""
    exhausted: bool
    """The search ran out of budget, and this is the best that it had found."""
    depths: dict[str, int] = field(default_factory=dict)
    """Each buffer's slots, given or derived."""
    unit_load: dict[str, int] = field(default_factory=dict)
    """Cycles for which one iteration holds each unit in use, and `ISSUE_PORT`."""
    initiation_interval: int | None = None
    """Cycles between two iterations' starts. Only `modulo` and `rotated` give this and the rest."""
    res_mii: int | None = None
    """The bound on the interval that the busiest unit sets: its load over its capacity."""
    rec_mii: int | None = None
    """The bound on the interval that the slowest cycle of edges sets."""

    @property
    def stages(self) -> int:
        return max(self.stage, default=0) + 1
