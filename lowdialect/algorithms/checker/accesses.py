"""The rules for accesses to shared memory: two that conflict must be ordered."""

from __future__ import annotations

from collections.abc import Sequence

from lowdialect.algorithms.checker.linear import Linear
from lowdialect.algorithms.checker.model import CheckedAccess, CheckedBuffer, Site, Unsafe
from lowdialect.algorithms.checker.state import Memory, Record, State
from lowdialect.algorithms.checker.warpgroup import START, Counts, Event, Progress, WarpgroupState
from lowdialect.algorithms.op_desc import Engine


def memory_of(buffer: CheckedBuffer, warpgroup: WarpgroupState) -> Memory:
    return Memory(buffer, None if buffer.scope == "block" else warpgroup.index)


def locate(state: State, memory: Memory, position: Linear) -> int:
    """A position of a buffer that is in no ring, counted from the buffer's origin.

    If its distance from earlier ones is unknown, those may from now on be in any slot.
    """
    if not memory.buffer.reach:
        return position.constant
    origin = state.origins.get(memory)
    if origin is None or position.terms != origin.terms:
        origin = Linear(0, position.terms)
        state.origins = {**state.origins, memory: origin}
        records = state.records.get(memory, ())
        state.set_records(memory, [record._replace(position=None) for record in records])
    return position.constant - origin.constant


def travels(buffer: CheckedBuffer) -> bool:
    """Whether news of an access to it is followed through rings."""
    return buffer.scope == "block" and (buffer.ring is None or len(buffer.rivals) > 1)


def needs_fence(record: Record, buffer: CheckedBuffer) -> bool:
    """Whether it is a plain access with which one by an engine may conflict."""
    by_engine = buffer.engine_writes or (buffer.engine_reads and record.writes)
    return by_engine and record.event.work.engine is Engine.NONE


def _is_private(warpgroup: WarpgroupState, buffer: CheckedBuffer) -> bool:
    """Whether no other wave accesses a wave's copy of the buffer."""
    return buffer.scope == "wave" or warpgroup.role.is_one_wave


def view_of(warpgroup: WarpgroupState, event: Event, buffer: CheckedBuffer) -> Progress:
    """What a warp knows of those that made `event` in its copy of the buffer."""
    if _is_private(warpgroup, buffer):
        return warpgroup.progress
    views = [warpgroup.knowledge.of(event)] if travels(buffer) else [START]
    if event.warpgroup == warpgroup.index:
        views.append(warpgroup.met)
    return max(views, key=lambda view: view.time)


def record_access(state: State, event: Event, access: CheckedAccess, position: int) -> None:
    buffer = access.buffer
    memory = memory_of(buffer, state.warpgroups[event.warpgroup])
    new = Record(event, position, access.part, access.writes)
    records = state.records.get(memory, ())
    overlapping = [old for old in records if _overlap(old, new, buffer)]
    # A ring's protocol orders its reads after its writes, and the next writes after those.
    if buffer.ring is None or new.writes:
        for old in overlapping:
            if (old.writes or new.writes) and not old.is_settled:
                _check_order(state, old, new, buffer)
    if not new.writes and buffer.scope != "wave":
        _check_content([old for old in overlapping if old.writes], new, buffer)
    covered = [old for old in overlapping if new.writes and _covers(new, old)]
    state.set_records(memory, [*(old for old in records if old not in covered), new])


def _overlap(old: Record, new: Record, buffer: CheckedBuffer) -> bool:
    if old.event is new.event or (None not in (old.part, new.part) and old.part != new.part):
        return False
    return not (old.position is not None and ((new.position or 0) - old.position) % buffer.slots)


def _covers(new: Record, old: Record) -> bool:
    return old.position is not None and new.part in (None, old.part)


def _check_order(state: State, old: Record, new: Record, buffer: CheckedBuffer) -> None:
    warpgroup = state.warpgroups[new.event.warpgroup]
    view = view_of(warpgroup, old.event, buffer)
    first = old.event.work
    second = new.event.work
    note = (first.site, f"{first.site.name} is here")
    is_pipelined = first.engine is second.engine is Engine.TENSOR_MMA and old.writes and new.writes
    if is_pipelined and old.event.warpgroup == warpgroup.index:
        return  # One thread's multiplies into one accumulator run in order.
    if not view.has_finished(old.event):
        does = f"{'overwrites' if new.writes else 'reads'} @{buffer.name}"
        hint, notes = _hint(state, old.event, buffer, new.event)
        raise Unsafe(
            second.site,
            f"{_problem(old, new)}: {second.site.name} {does} while {first.site.name} may be "
            f"unfinished; it needs {hint}",
            note,
            *notes,
        )
    crosses_proxies = first.engine is Engine.NONE and second.engine is not Engine.NONE
    if crosses_proxies and not view.has_fenced(old.event):
        raise missing_fence(old, buffer, second.site, f"the engine of {second.site.name}")


def _problem(old: Record, new: Record) -> str:
    if not new.writes:
        return "read before landing"
    return "writes out of order" if old.writes else "overwrite before the last read"


def missing_fence(old: Record, buffer: CheckedBuffer, site: Site, engine: str) -> Unsafe:
    other = old.event.work.site
    if old.writes:
        message = (
            f"read before landing: {engine} may not see what {other.name} stored in "
            f"@{buffer.name}; it needs a sched.proxy_fence after the store, and before the "
            "barrier or commit"
        )
    else:
        message = (
            f"overwrite before the last read: {engine} may overwrite @{buffer.name} before "
            f"{other.name} has read it; it needs a sched.proxy_fence after the read, and before "
            "the barrier or release"
        )
    return Unsafe(site, message, (other, f"{other.name} is here"))


def _hint(
    state: State, old: Event, buffer: CheckedBuffer, new: Event
) -> tuple[str, list[tuple[Site, str]]]:
    """What would order two events: a wait for the first, then a barrier, or two if staggered."""
    warpgroup = state.warpgroups[new.warpgroup]
    if old.warpgroup != warpgroup.index or old.work.engine.completes_on_rings:
        is_skipped = any(ring.skipped_by for ring, _ in state.phases)
        return "a ring between them" + " that every block of the cluster runs" * is_skipped, []

    def waits(issued: Counts) -> str:
        return " and ".join(f"sched.wait {q} {issued[q] - n}" for q, n in old.counts.items())

    before_new = {q: count - new.work.counts.get(q, 0) for q, count in warpgroup.issued.items()}
    if _is_private(warpgroup, buffer):
        return f"{waits(before_new)} first", []
    passed = [meeting for meeting in warpgroup.meetings if meeting.time >= old.time]
    needed = 1 + len(warpgroup.lag)
    if len(passed) >= needed and old.counts:
        last = passed[-needed]
        return f"{waits(last.issued)} before the barrier", [(last.site, "the barrier is here")]
    barrier = "another sched.barrier" if passed else "a sched.barrier"
    if not old.counts:
        return f"{barrier} between them", []
    if not passed and warpgroup.progress.has_finished(old):
        return f"{barrier} after the wait", []
    return f"{waits(passed[0].issued if passed else before_new)} and then {barrier}", []


def _check_content(writes: Sequence[Record], read: Record, buffer: CheckedBuffer) -> None:
    """The slot must hold the position that is read."""
    site = read.event.work.site
    reads = f"{site.name} reads position {read.position} of @{buffer.name}"
    located = [write for write in writes if write.position is not None]
    if not located:
        raise Unsafe(site, f"read before landing: {reads}, which nothing has written")
    for write in located:
        if write.position != read.position:
            other = write.event.work.site
            message = f"{reads}, but its slot holds position {write.position} from {other.name}"
            raise Unsafe(site, f"wrong tile: {message}", (other, f"{other.name} is here"))
