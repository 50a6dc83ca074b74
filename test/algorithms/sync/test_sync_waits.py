"""The wait planner against the checker, on random straight-line traces."""

import random
from dataclasses import replace

from lowdialect.algorithms.checker import model
from lowdialect.algorithms.checker.linear import Linear
from lowdialect.algorithms.checker.search import check
from lowdialect.algorithms.op_desc import Engine, Queue
from lowdialect.algorithms.sync.trace import Act, Site, Step, Store, Touch
from lowdialect.algorithms.sync.waits import plan_waits

STORES = [Store("x", 2), Store("y", 1), Store("own", 1, "wave")]
BUFFERS = {
    name: model.Buffer(name, slots, scope, None, frozenset({0}), 0, True, False)
    for name, slots, scope, *_ in STORES
}


def random_trace(rng):
    """Everything is written first, so that any read is of something."""
    filled = [Touch(store, slot, None, True) for store in STORES for slot in range(store.slots)]
    steps = [Step(Site("fill"), tuple(filled))]
    for number in range(rng.randint(2, 12)):
        store, writes = rng.choice(STORES), rng.random() < 0.5
        touch = Touch(store, rng.randrange(store.slots), rng.choice([None, 0, 1]), writes)
        ticks = rng.choice([{}, {Queue.VM: 1}, {Queue.VM: 3}, {Queue.LGKM: 2}])
        site = Site(f"op{number}", ticks=ticks, scoreboard=bool(ticks) and rng.random() < 0.3)
        if not writes and rng.random() < 0.3:
            site = Site(site.name, ticks={Queue.MMA: 1}, engine=Engine.MMA)
        late = [at for at, step in enumerate(steps) if step.site.ticks]
        # A multiply takes another's result with no wait.
        late = [at for at in late if not site.engine is steps[at].site.engine is Engine.MMA]
        steps.append(
            Step(site, (touch,), (rng.choice(late),) if late and rng.random() < 0.3 else ())
        )
    return steps


def additions(plan):
    """(the site that it precedes, the added site), in order."""
    waits = plan.waits.items()
    return [
        *((at, Site("wait", Act.WAIT, queue=queue, pending=n)) for (at, queue), n in waits),
        *((at, Site("fence", Act.FENCE)) for at in plan.fences),
        *((at, Site("barrier", Act.BARRIER)) for at in plan.barriers.elements()),
    ]


def instruction(step, number):
    """The checker's form of a step. A step's number is also the variable for its result."""
    site = step.site
    where = model.Site(site.name, None)
    if site.act is Act.WAIT:
        return model.Wait(where, site.queue, site.pending)
    if site.act is not Act.WORK:
        return model.Fence(where) if site.act is Act.FENCE else model.Barrier(where, site.group)
    accesses = [
        model.Access(BUFFERS[store.name], Linear(position), part, writes)
        for store, position, part, writes in step.touches
    ]
    how = site.ticks, site.engine, site.scoreboard
    return model.Work(where, accesses, *how, needs=step.needs, results=[number])


def is_safe(trace, added, staggered):
    code = [instruction(Step(Site("lag", Act.BARRIER, group=1)), None)] * staggered
    for number, step in enumerate(trace):
        code += [instruction(Step(site), None) for at, site in added if at is step.site]
        code.append(instruction(step, number))
    try:
        check([model.Role("all", code, range(1))], [], steps=10_000)
    except model.Unsafe:
        return False
    return True


def test_a_plan_is_safe_and_nothing_in_it_is_needless():
    for seed in range(300):
        trace, staggered = random_trace(random.Random(seed)), seed % 3 == 0
        added = additions(plan_waits([trace], 1 + staggered, {}))
        assert is_safe(trace, added, staggered), seed
        for place, (at, site) in enumerate(added):
            weaker = [(at, replace(site, pending=site.pending + 1))] * (site.act is Act.WAIT)
            mutant = [*added[:place], *weaker, *added[place + 1 :]]
            assert not is_safe(trace, mutant, staggered), (seed, at.name, site.name)
