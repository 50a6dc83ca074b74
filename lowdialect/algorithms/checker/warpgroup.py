"""One warpgroup as it runs: its queues, its barriers, and what it knows to be over.

All its warps run the same ops, so one record serves for them all. Each warp writes a share of a
slot and reads all of it. A wait tells a warp of its own share; a barrier or a ring tells it of the
others'. Even a GPU's lone warp needs those, since its lanes hand data to each other. The one wave
of a `sched.machine` does not.
"""

from __future__ import annotations

from collections.abc import Mapping
from copy import copy
from typing import NamedTuple

from lowdialect.algorithms.checker.linear import Linear
from lowdialect.algorithms.checker.model import (
    WARPGROUP_ID,
    Barrier,
    Command,
    Give,
    Ring,
    Role,
    Site,
    Unsafe,
    WorkCommand,
)
from lowdialect.algorithms.op_desc import Engine

Counts = Mapping[str, int]
"""For each queue, a count of entries; 0 where it is left out."""

_MOST_LAG = 4
"""How many barriers apart the two halves of a warpgroup may run."""


class Event(NamedTuple):
    """One run of a `WorkCommand`."""

    work: WorkCommand
    warpgroup: int
    time: int
    counts: Counts
    """For each of its queues, the counter once it had entered."""


class Progress(NamedTuple):
    """How far a warp had come at some time."""

    time: int
    finished: Counts
    fence: Progress | None = None
    """Its progress at its last proxy fence."""

    def has_finished(self, event: Event) -> bool:
        if event.time > self.time or event.work.engine.completes_on_rings:
            return False  # It lands on a ring's barrier, unseen by the warp that began it.
        return not self.queues_holding(event)

    def has_fenced(self, event: Event) -> bool:
        if event.work.self_fencing:
            return self.has_finished(event)
        return self.fence is not None and self.fence.has_finished(event)

    def queues_holding(self, event: Event) -> list[str]:
        finished = self.finished
        return [queue for queue, count in event.counts.items() if count > finished.get(queue, 0)]


START = Progress(0, {})


class PhaseKey(NamedTuple):
    """One barrier of a ring."""

    ring: Ring
    slot: int
    full: bool


class Knowledge(NamedTuple):
    """A vector clock, which rings carry from one warpgroup to another."""

    progress: Mapping[int, Progress] = {}
    """Of all the warps of each warpgroup."""
    phases: Mapping[PhaseKey, int] = {}
    """For a barrier of a ring, the last position that is known to have passed it."""

    def joined(self, other: Knowledge) -> Knowledge:
        progress = dict(self.progress)
        for warpgroup, theirs in other.progress.items():
            if theirs.time > progress.get(warpgroup, START).time:
                progress[warpgroup] = theirs
        phases = {key: max(at, self.phases.get(key, at)) for key, at in other.phases.items()}
        return Knowledge(progress, {**self.phases, **phases})

    def of(self, event: Event) -> Progress:
        return self.progress.get(event.warpgroup, START)


class Arrival(NamedTuple):
    """A commit's or a release's arrival at a ring's barrier, and what it makes known."""

    step: Give
    position: int
    knowledge: Knowledge


class Lag(NamedTuple):
    """A barrier that one half of the warps has passed, and the other has yet to."""

    barrier: Barrier
    progress: Progress
    arrivals: tuple[Arrival, ...] = ()
    """Those that follow it. The lagging half makes them only once it has passed."""


class Meeting(NamedTuple):
    """A barrier that was passed, for hints."""

    site: Site
    time: int
    issued: Counts


class WarpgroupState:
    """One warpgroup's program counter, its variables, its queues and its knowledge.

    Every field holds an immutable value, or a dict that is replaced and never changed.
    """

    def __init__(self, role: Role, index: int) -> None:
        self.role = role
        self.index = index
        self.pc = 0
        self.is_paused = False
        self.values: Mapping[int, Linear] = {WARPGROUP_ID: Linear(index - role.warpgroups.start)}
        self.results: Mapping[int, Event] = {}
        """The op that delivers each result that may be in flight."""
        self.issued: Counts = START.finished
        self.progress = START
        """What each warp knows of itself."""
        self.met = START
        """What barriers have told each warp of the others."""
        self.knowledge = Knowledge()
        self.lag: tuple[Lag, ...] = ()
        self.meetings: tuple[Meeting, ...] = ()
        self.held: Mapping[tuple[Ring, int, bool], Site] = {}
        """Where it took each (ring, position, as producer) that it has not given up."""
        self.undrained: Mapping[Ring, Site] = {}

    def copy(self) -> WarpgroupState:
        return copy(self)

    @property
    def title(self) -> str:
        return f"warpgroup {self.index - self.role.warpgroups.start} of {self.role.title}"

    @property
    def command(self) -> Command:
        return self.role.code[self.pc]

    @property
    def has_ended(self) -> bool:
        return self.pc == len(self.role.code)

    def issue(self, work: WorkCommand) -> Event:
        for variable in work.needs:
            if (maker := self.results.get(variable)) is not None:
                self._use(maker, work)
        counts = {queue: self.issued.get(queue, 0) + count for queue, count in work.counts.items()}
        self.issued = {**self.issued, **counts}
        self._advance()
        event = Event(work, self.index, self.progress.time, counts)
        if work.results:
            self.results = {**self.results, **dict.fromkeys(work.results, event)}
        return event

    def _use(self, maker: Event, user: WorkCommand) -> None:
        # The engine runs its multiplies in order, so one may take another's accumulator.
        if maker.work.engine is user.engine is Engine.MMA:
            return
        if not maker.work.scoreboard:
            self.require_finished(maker, "use before landing", user.site, "uses its result")
        for queue, count in maker.counts.items():
            self.finish(queue, count)

    def finish(self, queue: str, count: int) -> None:
        """A queue completes in order, up to `count`."""
        if count > self.progress.finished.get(queue, 0):
            self._advance({**self.progress.finished, queue: count})

    def _advance(self, finished: Counts | None = None) -> None:
        time, before, fence = self.progress
        self.progress = Progress(time + 1, finished or before, fence)

    def fence(self) -> None:
        time, finished, _ = self.progress
        self.progress = Progress(time + 1, finished, Progress(time, finished))

    def meet(self, barrier: Barrier) -> tuple[Arrival, ...]:
        """Pass a barrier. Returns the arrivals at rings that this lets the lagging half make."""
        half = barrier.half
        if half is None:
            meeting = Meeting(barrier.site, self.progress.time, self.issued)
            self.meetings = (*self.meetings[-_MOST_LAG:], meeting)
            cause = self.lag[-1].barrier if self.lag else barrier
            self.lag += (Lag(cause, self.progress),)
        elif not self.lag or half == self.lag[-1].barrier.half:
            self.lag += (Lag(barrier, self.progress),)
            if len(self.lag) > _MOST_LAG:
                raise self.mismatch()
            return ()
        oldest = self.lag[0]
        self.lag = self.lag[1:]
        self.met = oldest.progress
        return oldest.arrivals

    def mismatch(self) -> Unsafe:
        site = self.lag[-1].barrier.site
        return Unsafe(site, "mismatched barriers: some waves never reach this one")

    def require_finished(self, event: Event, problem: str, site: Site, does: str) -> None:
        for queue in self.progress.queues_holding(event):
            other = event.work.site
            age = self.issued[queue] - event.counts[queue]
            raise Unsafe(
                site,
                f"{problem}: {site.name} {does} while {other.name} may be in flight; "
                f"it needs sched.wait {queue} {age} first",
                (other, f"{other.name} is here"),
            )
