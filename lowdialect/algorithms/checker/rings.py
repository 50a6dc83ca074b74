"""The rules of a ring, which is modelled as it is built: two barriers for each slot.

Whoever takes or gives a position first finds out which it is. That may split the path, so it comes
before any change to the state.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable

from lowdialect.algorithms.checker.accesses import missing_fence, needs_fence
from lowdialect.algorithms.checker.linear import Linear
from lowdialect.algorithms.checker.model import Drain, Give, Ring, Site, Take, Unsafe
from lowdialect.algorithms.checker.state import Phase, Record, State
from lowdialect.algorithms.checker.warpgroup import Arrival, Knowledge, PhaseKey, WarpgroupState
from lowdialect.algorithms.op_desc import Engine

OnUnfencedRead = Callable[[Unsafe], None]


def _among(
    state: State, warpgroup: WarpgroupState, ring: Ring, position: Linear, candidates: Iterable[int]
) -> int | None:
    own = position.substituted(warpgroup.values).minus(state.origins[ring])
    return next((each for each in sorted(candidates) if state.integers.equals(own, each)), None)


def held_position(
    state: State,
    warpgroup: WarpgroupState,
    site: Site,
    ring: Ring,
    position: Linear,
    producing: bool,
) -> int:
    held = (at for other, at, side in warpgroup.held if other is ring and side == producing)
    if (found := _among(state, warpgroup, ring, position, held)) is not None:
        return found
    own = position.substituted(warpgroup.values).minus(state.origins[ring])
    which = "a position" if own.terms else f"position {own.constant}"
    take, give = ("acquire", "commit") if producing else ("await", "release")
    raise Unsafe(
        site,
        f"{site.name} needs {which} of @{ring.name}, which its role does not hold; "
        f"it must come after sched.{take} and before sched.{give}",
    )


def take(state: State, warpgroup: WarpgroupState, step: Take) -> bool:
    """Acquire or await. Returns whether it could."""
    ring = step.ring
    full = not step.producing
    back = ring.slots * step.producing
    ready = (phase.position + back for phase in state.phases[ring, full])
    if (position := _among(state, warpgroup, ring, step.position, ready)) is None:
        if not state.integers.is_exact:
            _end_turn(warpgroup, ring)
        return False
    if (earlier := warpgroup.held.get((ring, position - ring.slots, step.producing))) is not None:
        raise never_given_up(earlier, ring, position - ring.slots, step.producing)
    _pass(state, warpgroup, step.site, ring, position - back, full=full)
    warpgroup.held = {**warpgroup.held, (ring, position, step.producing): step.site}
    return True


def never_given_up(site: Site, ring: Ring, position: int, producing: bool) -> Unsafe:
    hint = "add a sched.commit" if producing else "add a sched.release"
    return Unsafe(site, f"position {position} of @{ring.name} is never given up; {hint}")


def drain(state: State, warpgroup: WarpgroupState, step: Drain) -> bool:
    """Returns whether every position before this one is released, and no later one is."""
    ring = step.ring
    released = sorted(phase.position for phase in state.phases[ring, False])
    end = _among(state, warpgroup, ring, step.position, [released[0] + ring.slots])
    if end is None or released[-1] != end - 1:
        return False
    for position in released:
        _pass(state, warpgroup, step.site, ring, position, full=False)
    if all(phase.position < end and not phase.arrived for phase in state.phases[ring, True]):
        warpgroup.undrained = {r: at for r, at in warpgroup.undrained.items() if r is not ring}
    return True


def _pass(
    state: State, warpgroup: WarpgroupState, site: Site, ring: Ring, position: int, *, full: bool
) -> None:
    phase = state.phase(ring, position, full=full)
    news = phase.knowledge
    left = news if state.integers.is_exact else Knowledge(news.progress)
    state.set_phase(ring, phase._replace(knowledge=left, unawaited_copy=None), full=full)
    news = _in_every_block(news, warpgroup, ring)
    if ring.is_shared_out(producing=not full):
        # The hardware waits on a parity. Whoever takes every position cannot mistake the phase.
        key = PhaseKey(ring, position % ring.slots, full)
        before = position - ring.slots
        if warpgroup.knowledge.phases.get(key, before - 1) < before:
            raise Unsafe(
                site,
                f"{site.name} can run a phase ahead: it knows nothing of position {before} "
                f"of @{ring.name}, and would mistake that for position {position}",
            )
        news = news.joined(Knowledge({}, {key: position}))
    warpgroup.knowledge = warpgroup.knowledge.joined(news)


def _in_every_block(news: Knowledge, warpgroup: WarpgroupState, ring: Ring) -> Knowledge:
    """What passes between a warpgroup and a ring in the blocks that may skip the ring's ops.

    That is nothing, but for the phases of such rings, which matter only in the first block.
    """
    if warpgroup.index not in ring.skipped_by:
        return news
    return Knowledge({}, {key: at for key, at in news.phases.items() if key.ring.skipped_by})


def give(
    state: State, warpgroup: WarpgroupState, step: Give, on_unfenced_read: OnUnfencedRead
) -> None:
    """Commit or release."""
    ring = step.ring
    position = held_position(state, warpgroup, step.site, ring, step.position, step.producing)
    key = (ring, position, step.producing)
    warpgroup.held = {other: at for other, at in warpgroup.held.items() if other != key}
    _require_turn(state, warpgroup, step, position)
    _finish_accesses(state, warpgroup, step, position, on_unfenced_read)
    if step.producing and (ring.spans_blocks or ring.released_by_engine):
        warpgroup.undrained = {**warpgroup.undrained, ring: step.site}
    own = Knowledge({warpgroup.index: warpgroup.progress})
    news = warpgroup.knowledge
    if not state.integers.is_exact:
        news = _end_turn(warpgroup, ring) if step.producing else Knowledge(news.progress)
    arrival = Arrival(step, position, _in_every_block(news.joined(own), warpgroup, ring))
    if warpgroup.lag:
        *earlier, last = warpgroup.lag
        warpgroup.lag = (*earlier, last._replace(arrivals=(*last.arrivals, arrival)))
    else:
        arrive(state, warpgroup, arrival)


def _end_turn(warpgroup: WarpgroupState, ring: Ring) -> Knowledge:
    """If warpgroups take turns by `ring`, only one needs to know the other rings' phases.

    Forgetting is safe, and makes far fewer shapes. Returns what is to be passed on.
    """
    progress, phases = warpgroup.knowledge
    if not ring.is_shared_out(producing=True):
        return Knowledge(progress)
    kept = {key: at for key, at in phases.items() if key.ring is ring}
    warpgroup.knowledge = Knowledge(progress, kept)
    return Knowledge(progress, {key: at for key, at in phases.items() if key not in kept})


def _party(warpgroup: WarpgroupState, ring: Ring) -> int:
    return warpgroup.role.warpgroups.start if ring.exclusive else warpgroup.index


def _require_turn(state: State, warpgroup: WarpgroupState, step: Give, position: int) -> Phase:
    phase = state.phase(step.ring, position, full=step.producing)
    if phase.position >= position or _party(warpgroup, step.ring) in phase.arrived:
        raise Unsafe(step.site, f"{step.site.name} is one arrival too many at position {position}")
    return phase


def _finish_accesses(
    state: State,
    warpgroup: WarpgroupState,
    step: Give,
    position: int,
    on_unfenced_read: OnUnfencedRead,
) -> None:
    """The warpgroup's accesses to the position must be over."""

    def is_own(record: Record) -> bool:
        where = (record.event.warpgroup, record.position, record.writes)
        return where == (warpgroup.index, position, step.producing)

    problem = "commit before landing" if step.producing else "early release"
    for memory, records in state.records_in(step.ring):
        buffer = memory.buffer
        for record in filter(is_own, records):
            warpgroup.require_finished(record.event, problem, step.site, f"gives up @{buffer.name}")
            if needs_fence(record, buffer) and not warpgroup.progress.has_fenced(record.event):
                fault = missing_fence(record, buffer, step.site, "an engine")
                if record.writes:
                    raise fault
                on_unfenced_read(fault)
        if not step.producing:
            state.set_records(memory, [record for record in records if not is_own(record)])
        elif len(buffer.rivals) == 1:
            settled = [r._replace(is_settled=True) if is_own(r) else r for r in records]
            state.set_records(memory, settled)


def arrive(state: State, warpgroup: WarpgroupState, arrival: Arrival) -> None:
    step, position, knowledge = arrival
    ring = step.ring
    phase = _require_turn(state, warpgroup, step, position)
    copy = None
    if step.producing:
        copy = _promised_copy(state, warpgroup, step, position) or _multiply(state, ring, position)
    phase = Phase(
        phase.position,
        phase.arrived | {_party(warpgroup, ring)},
        phase.knowledge.joined(knowledge),
        copy or phase.unawaited_copy,
    )
    if phase.arrived == ring.parties(producing=step.producing):
        phase = phase._replace(position=position, arrived=frozenset())
        if not step.producing:
            _forget(state, ring, position)
    state.set_phase(ring, phase, full=step.producing)


def _promised_copy(
    state: State, warpgroup: WarpgroupState, step: Give, position: int
) -> Site | None:
    """A commit must expect the bytes of just the bulk copies that were started. Returns one."""
    copies = {
        memory.buffer: record.event.work.site
        for memory, records in state.records_in(step.ring)
        for record in records
        if record.position == position and record.event.warpgroup == warpgroup.index
        if record.event.work.engine is Engine.BULK_LOAD
    }
    hint = "put the commit beside the copies; each arm of a branch needs its own"
    for buffer in step.promised:
        if buffer not in copies:
            promise = f"promises a bulk copy to @{buffer.name} at position {position}"
            message = f"deadlock: {step.site.name} {promise}, but none was started"
            raise Unsafe(step.site, f"{message}; {hint}")
    for buffer, copy in copies.items():
        if buffer not in step.promised:
            problem = f"does not expect the bytes that {copy.name} copies to @{buffer.name}"
            message = f"commit before landing: {step.site.name} {problem}"
            raise Unsafe(step.site, f"{message}; {hint}", (copy, f"{copy.name} is here"))
    return copies[step.promised[0]] if step.promised else None


def _multiply(state: State, ring: Ring, position: int) -> Site | None:
    """A tcgen05 multiply that writes the position, and so is in flight until that is awaited."""
    records = (record for _, records in state.records_in(ring) for record in records)
    works = (each.event.work for each in records if each.position == position and each.writes)
    return next((work.site for work in works if work.engine is Engine.TENSOR_MMA), None)


def _forget(state: State, ring: Ring, position: int) -> None:
    for memory, records in state.records_in(ring):
        state.set_records(memory, [record for record in records if record.position != position])
    state.messages = {
        key: value for key, value in state.messages.items() if key[:2] != (ring, position)
    }
