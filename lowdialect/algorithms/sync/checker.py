"""Replays a schedule's traces on several waves, and orders their accesses by synchronisation alone.

It shares nothing with the modules that derive waits. Each team is played by two waves (four if
half are staggered). A wave writes a share of a slot and reads all of it. Vector clocks say what
each wave knows to be over; no latency is consulted, so a schedule that passes is safe at any speed.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from lowdialect.algorithms.op_desc import Engine, Queue
from lowdialect.algorithms.sync.trace import Act, Site, Step, Touch, Trace

Clock = dict[Hashable, int]
Blocked = Iterator[Callable[[], bool] | None]


class Unsafe(Exception):
    def __init__(self, site: Site, message: str, *others: tuple[Site, str]) -> None:
        super().__init__(message)
        self.site, self.message, self.others = site, message, others


class Team(NamedTuple):
    name: str
    trace: Trace
    halves: tuple[int, ...]
    """For each wave that plays it, the half of the team that it stands for."""


class Ring(NamedTuple):
    slots: int
    commits: int
    releases: int
    """Waves that must commit, and release, each position."""
    drained: bool
    """Other blocks release it too, so the producer must see every release before it exits."""


@dataclass(eq=False)
class _Deed:
    """One step as one wave ran it."""

    wave: _Wave
    index: int
    site: Site
    unfinished: dict[Queue, int]
    """For each queue that it is still in, how many ticks had entered once it had."""
    agent: Hashable
    time: int


@dataclass(eq=False)
class _Gate:
    """One round of a barrier, or one position of one side of a ring."""

    needed: int
    arrived: list[tuple[_Wave, Site]] = field(default_factory=list)
    clock: Clock = field(default_factory=dict)

    def is_open(self) -> bool:
        return len(self.arrived) >= self.needed


class _Wave:
    def __init__(self, team: Team, half: int) -> None:
        self.team, self.half = team, half
        self.clock: Clock = {self: 1}
        self.deeds: dict[int, _Deed] = {}
        self.entered: defaultdict[Queue, int] = defaultdict(int)
        self.in_flight: defaultdict[Queue, list[_Deed]] = defaultdict(list)
        self.held: dict[tuple[str, int, bool], Site] = {}
        """The (ring, position, as producer) that it may touch."""
        self.committed: dict[str, tuple[int, Site]] = {}
        self.rounds = 0
        self.site = team.trace[0].site

    def finish(self, queue: Queue, upto: int) -> None:
        flight = self.in_flight[queue]
        while flight and flight[0].unfinished[queue] <= upto:
            deed = flight.pop(0)
            del deed.unfinished[queue]
            deed.time = self.clock[self]

    def arrive(self, gate: _Gate) -> None:
        gate.arrived.append((self, self.site))
        _join(gate.clock, self.clock)
        self.clock[self] += 1


def _join(clock: Clock, other: Clock) -> None:
    for agent, time in other.items():
        if clock.get(agent, 0) < time:
            clock[agent] = time


def check(teams: Sequence[Team], rings: Mapping[str, Ring]) -> None:
    """Raise `Unsafe` for the first fault of these traces."""
    _Replay(rings).run([_Wave(team, half) for team in teams for half in team.halves])


class _Replay:
    def __init__(self, rings: Mapping[str, Ring]) -> None:
        self.rings = rings
        self.gates: dict[Hashable, _Gate] = {}
        self.slots: defaultdict[Hashable, list[tuple[_Deed, Touch]]] = defaultdict(list)

    def run(self, waves: Sequence[_Wave]) -> None:
        running = {wave: self._play(wave) for wave in waves}
        blocked: dict[_Wave, Callable[[], bool] | None] = dict.fromkeys(waves)
        while running:
            ready = [wave for wave in running if (until := blocked[wave]) is None or until()]
            if not ready:
                raise self._deadlock(list(running))
            for wave in ready:
                try:
                    blocked[wave] = next(running[wave])
                except StopIteration:
                    del running[wave]

    def _play(self, wave: _Wave) -> Blocked:
        for index, step in enumerate(wave.team.trace):
            site = wave.site = step.site
            match site.act:
                case Act.WORK:
                    self._work(wave, index, step)
                    yield None
                case Act.WAIT:
                    wave.finish(site.queue, wave.entered[site.queue] - site.pending)
                case Act.FENCE:
                    wave.clock[wave, "fence"] = wave.clock[wave]
                    wave.clock[wave] += 1
                case Act.BARRIER if site.group in (None, wave.half):
                    wave.rounds += 1
                    gate = self._gate((wave.team.name, wave.rounds), len(wave.team.halves))
                    wave.arrive(gate)
                    yield gate.is_open
                    _join(wave.clock, gate.clock)
                case Act.ACQUIRE | Act.AWAIT:
                    yield from self._take(wave, step, producing=site.act is Act.ACQUIRE)
                case Act.COMMIT | Act.RELEASE:
                    self._give(wave, step, producing=site.act is Act.COMMIT)
                case Act.DRAIN:
                    for position in range(
                        step.position - self.rings[site.ring].slots, step.position
                    ):
                        yield from self._pass(wave, site.ring, position, full=False)
                case Act.EXIT:
                    self._exit(wave)

    def _gate(self, key: Hashable, needed: int) -> _Gate:
        if key not in self.gates:
            self.gates[key] = _Gate(needed, clock={key: 1})
        return self.gates[key]

    def _ring_gate(self, name: str, position: int, *, full: bool) -> _Gate:
        ring = self.rings[name]
        return self._gate((name, position, full), (ring.commits if full else ring.releases) or 1)

    def _pass(self, wave: _Wave, name: str, position: int, *, full: bool) -> Blocked:
        if position < 0 and not full:
            return
        gate = self._ring_gate(name, position, full=full)
        yield gate.is_open
        lap_before = position - self.rings[name].slots
        if lap_before >= 0 and (name, lap_before, full) not in wave.clock:
            raise Unsafe(
                wave.site,
                f"{wave.site.name} can run a lap ahead: it knows nothing of position {lap_before} "
                f"of @{name}, and would mistake that for position {position}",
            )
        _join(wave.clock, gate.clock)

    def _take(self, wave: _Wave, step: Step, *, producing: bool) -> Blocked:
        name = step.site.ring
        position = step.position - producing * self.rings[name].slots
        yield from self._pass(wave, name, position, full=not producing)
        wave.held[name, step.position, producing] = step.site

    def _give(self, wave: _Wave, step: Step, *, producing: bool) -> None:
        site, position = step.site, step.position
        if wave.held.pop((site.ring, position, producing), None) is None:
            raise _not_held(site, site.ring, position, producing)
        for queue, flight in wave.in_flight.items():
            for deed in flight:
                for touch in wave.team.trace[deed.index].touches:
                    if (touch.store.ring, touch.position) == (site.ring, position):
                        problem = "hand-over before landing" if producing else "early release"
                        raise _unfinished(
                            problem, deed, site, f"gives up @{touch.store.name}", queue
                        )
        gate = self._ring_gate(site.ring, position, full=producing)
        if gate.is_open():
            raise Unsafe(site, f"{site.name} is one arrival too many at position {position}")
        wave.arrive(gate)
        if producing:
            wave.committed[site.ring] = position, site

    def _work(self, wave: _Wave, index: int, step: Step) -> None:
        site = step.site
        for needed in map(wave.deeds.__getitem__, step.needs):
            for queue, upto in list(needed.unfinished.items()):
                if not needed.site.scoreboard:
                    raise _unfinished("use before landing", needed, site, "uses its result", queue)
                wave.finish(queue, upto)
        deed = wave.deeds[index] = _Deed(wave, index, site, {}, wave, wave.clock[wave])
        for queue, ticks in site.ticks.items():
            wave.entered[queue] += ticks
            deed.unfinished[queue] = wave.entered[queue]
            wave.in_flight[queue].append(deed)
        for touch in step.touches:
            self._touch(deed, touch)

    def _touch(self, deed: _Deed, touch: Touch) -> None:
        wave, store = deed.wave, touch.store
        if store.ring is not None and (store.ring, touch.position, touch.writes) not in wave.held:
            raise _not_held(deed.site, store.ring, touch.position, touch.writes)
        if deed.site.engine is Engine.BULK_LOAD:
            if store.ring is None:
                raise Unsafe(deed.site, f"a bulk copy lands on a ring; put @{store.name} in one")
            deed.agent, deed.time = (store.ring, touch.position, True), 1
        owner = {"block": None, "team": wave.team.name, "wave": wave}[store.scope]
        log = self.slots[store.name, owner, touch.position % store.slots]
        overlapping = [
            (old, other)
            for old, other in log
            if None in (touch.part, other.part) or touch.part == other.part
            if (old.wave.team.name, old.index) != (wave.team.name, deed.index)
        ]
        for old, other in overlapping:
            if touch.writes or other.writes:
                _check_order(old, other, deed, touch)
        if touch.writes:
            gone = [pair for pair in overlapping if touch.part in (None, pair[1].part)]
            log[:] = [pair for pair in log if pair not in gone]
        elif store.scope != "wave":
            _check_content([pair for pair in overlapping if pair[1].writes], deed, touch)
        log.append((deed, touch))

    def _exit(self, wave: _Wave) -> None:
        for deed in wave.in_flight[Queue.STORE][-1:]:
            raise _unfinished("early exit", deed, wave.site, "frees shared memory", Queue.STORE)
        for (name, position, producing), site in wave.held.items():
            mend = "sched.commit" if producing else "sched.release"
            raise Unsafe(site, f"position {position} of @{name} is never given up; add a {mend}")
        for name, (last, site) in wave.committed.items():
            recent = range(max(last + 1 - self.rings[name].slots, 0), last + 1)
            if self.rings[name].drained and any((name, p, False) not in wave.clock for p in recent):
                raise Unsafe(
                    site,
                    f"early exit: another block can still release what {site.name} hands over; "
                    f"end the role with sched.drain @{name}",
                )

    def _deadlock(self, stuck: Sequence[_Wave]) -> Unsafe:
        places = {wave.site: wave.team.name for wave in stuck}
        notes = [(site, f"{team} waits for ever at {site.name}") for site, team in places.items()]
        first = stuck[0].site
        if all(site.act is Act.BARRIER for site in places):
            return Unsafe(first, "mismatched barriers: some waves never reach this one", *notes)
        missing = {Act.AWAIT: "sched.commit"}.get(first.act, "sched.release")
        cause = f"; look for a missing or late {missing} @{first.ring}" * bool(first.ring)
        return Unsafe(first, f"deadlock: nothing can let {first.name} go on{cause}", *notes)


def _not_held(site: Site, ring: str, position: int, producing: bool) -> Unsafe:
    take, give = ("acquire", "commit") if producing else ("await", "release")
    return Unsafe(
        site,
        f"{site.name} needs position {position} of @{ring}, which its role does not hold; "
        f"it must come after sched.{take} and before sched.{give}",
    )


def _unfinished(problem: str, old: _Deed, site: Site, does: str, queue: Queue) -> Unsafe:
    count = old.wave.entered[queue] - old.unfinished[queue]
    return Unsafe(
        site,
        f"{problem}: {site.name} {does} while {old.site.name} may be in flight; "
        f"it needs sched.wait {queue.value} {count} first",
        (old.site, f"{old.site.name} is here"),
    )


def _check_order(old: _Deed, other: Touch, new: _Deed, touch: Touch) -> None:
    problem = "read before landing" if not touch.writes else "overwrite before the last read"
    problem = "writes out of order" if touch.writes and other.writes else problem
    does = f"{'overwrites' if touch.writes else 'reads'} @{touch.store.name}"
    for queue in old.unfinished:
        raise _unfinished(problem, old, new.site, does, queue)
    clock = new.wave.clock
    plain_store = other.writes and old.site.engine is Engine.NONE
    needs_fence = plain_store and not touch.writes and new.site.engine is not Engine.NONE
    if clock.get(old.agent, 0) < old.time:
        missing = "a sched.barrier between them, after any wait"
        if old.wave.team.name != new.wave.team.name:
            missing = "a ring between their roles"
    elif needs_fence and clock.get((old.wave, "fence"), 0) < old.time:
        missing = "a sched.proxy_fence after the store and before the barrier"
    else:
        return
    raise Unsafe(
        new.site,
        f"{problem}: {new.site.name} {does} unordered with {old.site.name}; it needs {missing}",
        (old.site, f"{old.site.name} is here"),
    )


def _check_content(writes: Sequence[tuple[_Deed, Touch]], deed: _Deed, touch: Touch) -> None:
    """Every wave's share must be there, and must be of the position that is read."""
    reads = f"{deed.site.name} reads position {touch.position} of @{touch.store.name}"
    if not writes:
        raise Unsafe(deed.site, f"read before landing: {reads}, which nothing has written")
    for old, other in writes:
        note = (old.site, f"{old.site.name} is here")
        if other.position != touch.position:
            message = f"{reads}, but its slot holds position {other.position} from {old.site.name}"
            raise Unsafe(deed.site, f"wrong tile: {message}", note)
        if sum(share.index == old.index for share, _ in writes) < len(old.wave.team.halves):
            message = f"{reads} before every wave has run {old.site.name}"
            raise Unsafe(
                deed.site, f"read before landing: {message}; it needs a sched.barrier", note
            )
