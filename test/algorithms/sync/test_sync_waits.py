"""The wait planner against the checker, on random straight-line traces."""

import random
from dataclasses import replace

from lowdialect.algorithms.checker import model
from lowdialect.algorithms.checker.linear import Linear
from lowdialect.algorithms.checker.search import check
from lowdialect.algorithms.op_desc import Engine, Queue
from lowdialect.algorithms.sync.trace import OpKind, SlotAccess, TracedBuffer, TraceEvent, TraceSite
from lowdialect.algorithms.sync.waits import plan_waits

STORES = [TracedBuffer("x", 2), TracedBuffer("y", 1), TracedBuffer("own", 1, "wave")]
BUFFERS = {
    name: model.CheckedBuffer(name, slots, scope, None, frozenset({0}), 0, True, False)
    for name, slots, scope, *_ in STORES
}


def random_trace(rng):
    """Everything is written first, so that any read is of something."""
    filled = [
        SlotAccess(buffer, slot, None, True) for buffer in STORES for slot in range(buffer.slots)
    ]
    steps = [TraceEvent(TraceSite("fill"), tuple(filled))]
    for number in range(rng.randint(2, 12)):
        buffer = rng.choice(STORES)
        writes = rng.random() < 0.5
        access = SlotAccess(buffer, rng.randrange(buffer.slots), rng.choice([None, 0, 1]), writes)
        increments = rng.choice([{}, {Queue.VM: 1}, {Queue.VM: 3}, {Queue.LGKM: 2}, {"own": 1}])
        site = TraceSite(
            f"op{number}", increments=increments, scoreboard=bool(increments) and rng.random() < 0.3
        )
        if not writes and rng.random() < 0.3:
            site = TraceSite(site.name, increments={Queue.MMA: 1}, engine=Engine.MMA)
        late = [at for at, step in enumerate(steps) if step.site.increments]
        # A multiply takes another's result with no wait.
        late = [at for at in late if not site.engine is steps[at].site.engine is Engine.MMA]
        steps.append(
            TraceEvent(site, (access,), (rng.choice(late),) if late and rng.random() < 0.3 else ())
        )
    return steps


def additions(plan):
    """(the site that it precedes, the added site), in order."""
    waits = plan.waits.items()
    return [
        *((at, TraceSite("wait", OpKind.WAIT, queue=queue, pending=n)) for (at, queue), n in waits),
        *((at, TraceSite("fence", OpKind.FENCE)) for at in plan.fences),
        *((at, TraceSite("barrier", OpKind.BARRIER)) for at in plan.barriers.elements()),
    ]


def instruction(step, number):
    """The checker's form of a step. A step's number is also the variable for its result."""
    site = step.site
    where = model.Site(site.name, None)
    if site.kind is OpKind.WAIT:
        return model.Wait(where, site.queue, site.pending)
    if site.kind is not OpKind.WORK:
        return model.Fence(where) if site.kind is OpKind.FENCE else model.Barrier(where, site.group)
    accesses = [
        model.CheckedAccess(BUFFERS[buffer.name], Linear(position), part, writes)
        for buffer, position, part, writes in step.accesses
    ]
    how = site.increments, site.engine, site.scoreboard
    return model.WorkCommand(where, accesses, *how, needs=step.needs, results=[number])


def is_safe(trace, added, barriers):
    """No barrier is for one wave, and two are for a staggered role."""
    staggered = barriers == 2
    code = [instruction(TraceEvent(TraceSite("lag", OpKind.BARRIER, group=1)), None)] * staggered
    for number, step in enumerate(trace):
        code += [instruction(TraceEvent(site), None) for at, site in added if at is step.site]
        code.append(instruction(step, number))
    try:
        check([model.Role("all", code, range(1), barriers == 0)], [], steps=10_000)
    except model.Unsafe:
        return False
    return True


def test_a_plan_is_safe_and_nothing_in_it_is_needless():
    for seed in range(300):
        trace = random_trace(random.Random(seed))
        barriers = seed % 3
        added = additions(plan_waits([trace], barriers, {}))
        assert is_safe(trace, added, barriers), seed
        for place, (at, site) in enumerate(added):
            weaker = [(at, replace(site, pending=site.pending + 1))] * (site.kind is OpKind.WAIT)
            mutant = [*added[:place], *weaker, *added[place + 1 :]]
            assert not is_safe(trace, mutant, barriers), (seed, at.name, site.name)
