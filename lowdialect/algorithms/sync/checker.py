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
    copied: frozenset[str] = frozenset()
    """The buffers that bulk copies fill. A commit promises the bytes of them all."""


@dataclass(eq=False)
class _Deed:
    """One step as one wave ran it."""

    wave: _Wave
    index: int
    site: Site
    unfinished: dict[Queue, int]
    """For each queue that it is still in, how many ticks had entered once it had."""
    time: int
    lands_on: _Gate | None = None
    """For a bulk copy: it is over for whoever knows that this gate has opened."""


@dataclass(eq=False)
class _Gate:
    """One round of a barrier, or one position of one side of a ring."""

    needed: int
    bit: int
    known: int = 0
    """The bits of the gates that those who pass it know to have opened."""
    arrived: list[_Wave] = field(default_factory=list)
    clock: Clock = field(default_factory=dict)

    def is_open(self) -> bool:
        return len(self.arrived) >= self.needed


class _Wave:
    def __init__(self, team: Team, half: int) -> None:
        self.team, self.half = team, half
        self.clock: Clock = {self: 1}
        self.known = 0
        self.deeds: dict[int, _Deed] = {}
        self.entered: defaultdict[Queue, int] = defaultdict(int)
        self.in_flight: defaultdict[Queue, list[_Deed]] = defaultdict(list)
        self.held: dict[tuple[str, int, bool], Site] = {}
        """The (ring, position, as producer) that it may touch."""
        self.committed: dict[str, tuple[int, Site]] = {}
        self.barriers: list[tuple[int, Site]] = []
        """The steps at which it met the others."""
        self.site = team.trace[0].site

    def finish(self, queue: Queue, upto: int) -> None:
        flight = self.in_flight[queue]
        while flight and flight[0].unfinished[queue] <= upto:
            deed = flight.pop(0)
            del deed.unfinished[queue]
            deed.time = self.clock[self]

    def arrive(self, gate: _Gate) -> None:
        gate.arrived.append(self)
        gate.known |= self.known
        _join(gate.clock, self.clock)
        self.clock[self] += 1

    def go_through(self, gate: _Gate) -> None:
        self.known |= gate.known | gate.bit
        _join(self.clock, gate.clock)

    def knows(self, gate: _Gate) -> bool:
        return bool(self.known & gate.bit)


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
        self.copies: dict[tuple[str, int], dict[str, Site]] = {}
        """For each position of a ring, the buffers that bulk copies fill."""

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
        self._check_copies_landed(waves)

    def _check_copies_landed(self, waves: Sequence[_Wave]) -> None:
        for (name, position), copies in self.copies.items():
            if not any(wave.knows(self._ring_gate(name, position, full=True)) for wave in waves):
                site = next(iter(copies.values()))
                raise Unsafe(
                    site,
                    f"early exit: the block can end while {site.name} is in flight; "
                    f"some role needs a sched.await of position {position} of @{name}",
                )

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
                    wave.barriers.append((index, site))
                    gate = self._gate((wave.team.name, len(wave.barriers)), len(wave.team.halves))
                    wave.arrive(gate)
                    yield gate.is_open
                    wave.go_through(gate)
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
            self.gates[key] = _Gate(needed, bit=1 << len(self.gates))
        return self.gates[key]

    def _ring_gate(self, name: str, position: int, *, full: bool) -> _Gate:
        ring = self.rings[name]
        return self._gate((name, position, full), (ring.commits if full else ring.releases) or 1)

    def _pass(self, wave: _Wave, name: str, position: int, *, full: bool) -> Blocked:
        if position < 0 and not full:
            return
        gate = self._ring_gate(name, position, full=full)
        if not gate.is_open():
            yield gate.is_open
        lap_before = position - self.rings[name].slots
        if lap_before >= 0 and not wave.knows(self._ring_gate(name, lap_before, full=full)):
            raise Unsafe(
                wave.site,
                f"{wave.site.name} can run a lap ahead: it knows nothing of position {lap_before} "
                f"of @{name}, and would mistake that for position {position}",
            )
        wave.go_through(gate)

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
        if gate.is_open() or wave in gate.arrived:
            raise Unsafe(site, f"{site.name} is one arrival too many at position {position}")
        wave.arrive(gate)
        if producing:
            wave.committed[site.ring] = position, site
            filled = self.copies.get((site.ring, position), {})
            for buffer in sorted(self.rings[site.ring].copied.difference(filled)):
                message = f"{site.name} promises a bulk copy to @{buffer} at position {position}"
                raise Unsafe(site, f"deadlock: {message}, but none was started")

    def _work(self, wave: _Wave, index: int, step: Step) -> None:
        site = step.site
        for needed in map(wave.deeds.__getitem__, step.needs):
            for queue, upto in list(needed.unfinished.items()):
                if not needed.site.scoreboard:
                    raise _unfinished("use before landing", needed, site, "uses its result", queue)
                wave.finish(queue, upto)
        deed = wave.deeds[index] = _Deed(wave, index, site, {}, wave.clock[wave])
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
            deed.lands_on = self._ring_gate(store.ring, touch.position, full=True)
            self.copies.setdefault((store.ring, touch.position), {})[store.name] = deed.site
        owner = {"block": None, "team": wave.team.name, "wave": wave}[store.scope]
        log = self.slots[store.name, owner, touch.position % store.slots]
        overlapping = [
            (old, other)
            for old, other in log
            if None in (touch.part, other.part) or touch.part == other.part
            if old.index != deed.index or old.wave.team is not wave.team
        ]
        for old, other in overlapping:
            if touch.writes or other.writes:
                _check_order(old, other, deed, touch)
        if touch.writes:
            gone = {pair for pair in overlapping if touch.part in (None, pair[1].part)}
            log[:] = [pair for pair in log if pair not in gone]
        else:
            if store.scope != "wave":
                _check_content([pair for pair in overlapping if pair[1].writes], deed, touch)
            # A wave's reads at one site end in order, so the last stands for them all.
            log[:] = [
                (old, other)
                for old, other in log
                if not (old.site is deed.site and old.wave is wave and other == touch)
            ]
        log.append((deed, touch))

    def _exit(self, wave: _Wave) -> None:
        for deed in wave.in_flight[Queue.STORE][-1:]:
            raise _unfinished("early exit", deed, wave.site, "frees shared memory", Queue.STORE)
        for (name, position, producing), site in wave.held.items():
            mend = "sched.commit" if producing else "sched.release"
            raise Unsafe(site, f"position {position} of @{name} is never given up; add a {mend}")
        for name, (last, site) in wave.committed.items():
            recent = range(max(last + 1 - self.rings[name].slots, 0), last + 1)
            releases = (self._ring_gate(name, position, full=False) for position in recent)
            if self.rings[name].drained and not all(map(wave.knows, releases)):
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
    clock = new.wave.clock
    is_known = new.wave.knows(old.lands_on) if old.lands_on else clock.get(old.wave, 0) >= old.time
    if old.unfinished or not is_known:
        if old.wave.team is new.wave.team and old.index > new.index:
            # This wave lags. Tell it as the text has it, with the later op at fault.
            raise _race(new, touch, old, other)
        raise _race(old, other, new, touch)
    plain_store = other.writes and old.site.engine is Engine.NONE
    needs_fence = plain_store and not touch.writes and new.site.engine is not Engine.NONE
    if needs_fence and clock.get((old.wave, "fence"), 0) < old.time:
        raise Unsafe(
            new.site,
            f"read before landing: the engine of {new.site.name} may not see what {old.site.name} "
            f"stored in @{touch.store.name}; it needs a sched.proxy_fence after the store, and "
            "before the barrier or commit",
            (old.site, f"{old.site.name} is here"),
        )


def _race(old: _Deed, other: Touch, new: _Deed, touch: Touch) -> Unsafe:
    problem = "overwrite before the last read" if touch.writes else "read before landing"
    problem = "writes out of order" if touch.writes and other.writes else problem
    does = f"{'overwrites' if touch.writes else 'reads'} @{touch.store.name}"
    missing, notes = _mend(old, new, touch)
    return Unsafe(
        new.site,
        f"{problem}: {new.site.name} {does} while {old.site.name} may be unfinished; "
        f"it needs {missing}",
        (old.site, f"{old.site.name} is here"),
        *notes,
    )


def _mend(old: _Deed, new: _Deed, touch: Touch) -> tuple[str, list[tuple[Site, str]]]:
    """What would order two deeds: a wait for the first, then a barrier, or two if staggered."""
    team = new.wave.team
    if old.wave.team is not team or old.site.engine is Engine.BULK_LOAD:
        return "a ring between them", []

    def waits(before: int) -> str:
        return " and ".join(_wait_for(old, before, queue) for queue in old.site.ticks)

    if touch.store.scope == "wave":
        return f"{waits(new.index)} first", []
    passed = [pair for pair in new.wave.barriers if pair[0] > old.index and pair[1].group is None]
    lacking = len(team.halves) // 2 - len(passed)
    if lacking <= 0 and old.site.ticks:
        index, barrier = passed[-lacking]
        return f"{waits(index)} before the barrier", [(barrier, "the barrier is here")]
    barrier_count = "another sched.barrier" if passed else "a sched.barrier"
    if not old.site.ticks:
        return f"{barrier_count} between them", []
    if not (passed or new.wave.deeds.get(old.index, old).unfinished):
        return f"{barrier_count} after the wait", []
    return f"{waits(passed[0][0] if passed else new.index)} and then {barrier_count}", []


def _wait_for(deed: _Deed, before: int, queue: Queue) -> str:
    """The weakest wait that would finish `deed`, if it stood before the step `before`."""
    later = deed.wave.team.trace[deed.index + 1 : before]
    return f"sched.wait {queue.value} {sum(step.site.ticks.get(queue, 0) for step in later)}"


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
