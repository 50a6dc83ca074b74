"""Runs the warpgroups of a state, a command at a time."""

from __future__ import annotations

from collections.abc import Sequence

from lowdialect.algorithms.checker import rings
from lowdialect.algorithms.checker.accesses import locate, memory_of, record_access
from lowdialect.algorithms.checker.linear import Linear
from lowdialect.algorithms.checker.model import (
    Assign,
    Barrier,
    CheckIndex,
    CheckStep,
    Compute,
    Drain,
    Exit,
    Fence,
    Give,
    Jump,
    Pause,
    RingStep,
    Take,
    Unsafe,
    Wait,
    WorkCommand,
    substituted,
)
from lowdialect.algorithms.checker.state import State
from lowdialect.algorithms.checker.warpgroup import WarpgroupState
from lowdialect.algorithms.op_desc import Engine


def step(state: State, warpgroup: WarpgroupState, on_unfenced_read: rings.OnUnfencedRead) -> bool:
    """Run one command, and say whether it could be run.

    If the path splits, this raises `Undecided` and leaves the warpgroup where it was.
    """
    values = warpgroup.values
    match command := warpgroup.command:
        case WorkCommand():
            _work(state, warpgroup, command)
        case Assign():
            _assign(warpgroup, command)
        case Compute():
            operands = tuple(substituted(each, values) for each in command.operands)
            result = state.integers.call(command.function, operands)
            warpgroup.values = {**values, command.target: result}
        case Jump() if not state.integers.holds(substituted(command.unless, values)):
            warpgroup.pc = command.target
            return True
        case Pause():
            warpgroup.is_paused = True
            return False
        case Wait():
            queue = command.queue
            warpgroup.finish(queue, warpgroup.issued.get(queue, 0) - command.pending)
        case Fence():
            warpgroup.fence()
        case Barrier():
            for arrival in warpgroup.meet(command):
                rings.arrive(state, warpgroup, arrival)
        case Take() if not rings.take(state, warpgroup, command):
            return False
        case Drain() if not rings.drain(state, warpgroup, command):
            return False
        case Give():
            rings.give(state, warpgroup, command, on_unfenced_read)
        case CheckIndex():
            _check_index(state, warpgroup, command)
        case CheckStep():
            _check_step(warpgroup, command)
        case Exit():
            _exit(warpgroup, command)
    warpgroup.pc += 1
    return True


def _assign(warpgroup: WarpgroupState, assign: Assign) -> None:
    values = warpgroup.values
    warpgroup.values = {**values, **{to: v.substituted(values) for to, v in assign.values.items()}}
    if assign.results:
        results = warpgroup.results
        kept = {key: event for key, event in results.items() if key not in assign.results}
        moved = {to: results[source] for to, source in assign.results.items() if source in results}
        warpgroup.results = kept | moved


def _check_index(state: State, warpgroup: WarpgroupState, check: CheckIndex) -> None:
    index = check.index.substituted(warpgroup.values)
    if not all(map(state.integers.holds, (index, Linear(check.most).minus(index)))):
        fault = Unsafe(check.site, check.refusal)
        fault.values = (check.operand,)
        raise fault


def _check_step(warpgroup: WarpgroupState, check: CheckStep) -> None:
    stride = check.step.substituted(warpgroup.values)
    if not stride.terms and stride.constant < 1:
        raise Unsafe(check.site, f"a loop's step must be positive, not {stride.constant}")


def _work(state: State, warpgroup: WarpgroupState, work: WorkCommand) -> None:
    held = {
        access: rings.held_position(
            state, warpgroup, work.site, ring, access.position, access.writes
        )
        for access in work.accesses
        if (ring := access.buffer.ring)
    }
    event = warpgroup.issue(work)
    for access in work.accesses:
        buffer = access.buffer
        if buffer.ring is not None:
            position = held[access]
        elif work.engine.completes_on_rings:
            what = "a bulk copy lands" if work.engine is Engine.BULK_LOAD else "this multiply ends"
            raise Unsafe(work.site, f"{what} on a ring; put @{buffer.name} in one")
        else:
            own = access.position.substituted(warpgroup.values)
            position = locate(state, memory_of(buffer, warpgroup), own)
        record_access(state, event, access, position)
    if work.unknowns:
        given = {each: _value(state, work, list(held.values()), each) for each in work.unknowns}
        warpgroup.values = {**warpgroup.values, **given}


def _value(state: State, work: WorkCommand, positions: Sequence[int], variable: int) -> Linear:
    if not work.reads_message or (buffer := work.accesses[0].buffer).ring is None:
        return state.integers.unknown()
    key = (buffer.ring, positions[0], (buffer.name, work.unknowns[variable]))
    if key not in state.messages:
        state.messages = {**state.messages, key: state.integers.unknown()}
    return state.messages[key]


def _exit(warpgroup: WarpgroupState, end: Exit) -> None:
    for store in filter(None, map(warpgroup.results.get, end.last_stores)):
        warpgroup.require_finished(store, "early exit", end.site, "frees shared memory")
    if warpgroup.lag:
        raise warpgroup.mismatch()
    for (ring, position, producing), site in warpgroup.held.items():
        raise rings.never_given_up(site, ring, position, producing)
    for ring, site in warpgroup.undrained.items():
        other = "another block" if ring.spans_blocks else "a multiply"
        raise Unsafe(
            site,
            f"early exit: {other} can still release what {site.name} commits; "
            f"end the role with sched.drain @{ring.name}",
        )


def check_end(state: State) -> None:
    """No warpgroup can go on: they must all have ended, with no copy under way."""
    if stuck := [warpgroup for warpgroup in state.warpgroups if not warpgroup.has_ended]:
        first = stuck[0].command
        assert isinstance(first, RingStep)
        missing = "sched.release" if first.producing else "sched.commit"
        places = {warpgroup.command.site: warpgroup.title for warpgroup in stuck}
        raise Unsafe(
            first.site,
            f"deadlock: nothing can let {first.site.name} go on; "
            f"look for a missing or late {missing} @{first.ring.name}",
            *((site, f"{who} waits for ever at {site.name}") for site, who in places.items()),
        )
    for (ring, _), phases in state.phases.items():
        for phase in phases:
            if (site := phase.unawaited_copy) is not None:
                position = phase.position + ring.slots * bool(phase.arrived)
                raise Unsafe(
                    site,
                    f"early exit: the block can end while {site.name} is in flight; "
                    f"some role needs a sched.await of position {position} of @{ring.name}",
                )
