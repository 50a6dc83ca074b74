"""Every strategy on a machine of one's own: units with capacities, and several memories."""

import random
from dataclasses import replace
from itertools import permutations, product

import pytest

from lowdialect import (
    Buffer,
    MachineDesc,
    OpCost,
    OpDesc,
    ResourceKind,
    TargetCostModel,
    annotate_ops,
    schedule_ops,
)
from lowdialect.algorithms.op_desc import Engine
from lowdialect.algorithms.scheduling.checker import check_schedule
from lowdialect.algorithms.scheduling.strategies import STRATEGIES
from lowdialect.errors import Error


def op(unit, latency, occupancy=0, **fields):
    return OpDesc(tag=0, resource=unit, latency=latency, occupancy=occupancy, **fields)


def schedule(ops, edges, strategy, machine, **limits):
    result = schedule_ops(ops, edges, strategy, machine=machine, **limits)
    assert check_schedule(ops, edges, result, machine=machine, **limits) == []
    return result


def random_body(rng, size, longest=30):
    units = {"dma": rng.randint(1, 3), "mxu": rng.randint(1, 2), "lds": 2}
    names = ["dma", "dma", "dma", "mxu", "lds"]
    ops = [
        op(rng.choice(names), rng.randint(1, longest), rng.randint(1, longest)) for _ in range(size)
    ]
    ops = [replace(desc, queue=rng.choice(["", "in", "in", "out"])) for desc in ops]
    hidden = rng.sample(range(size), size)
    edges = []
    for _ in range(rng.randint(0, size)):
        first, second = (hidden[index] for index in sorted(rng.sample(range(size), 2)))
        edges.append((first, second, "FLOW", 0))
        if rng.random() < 0.3:
            edges.append((second, first, "ANTI", rng.randint(1, 3)))
    return ops, edges, MachineDesc(units=units, queues=["in", "out"])


def makespans(ops, edges, machine):
    """Of every legal order, with every way to give its ops a copy of their unit."""
    before = [[a for a, b, _, d in edges if b == v and d == 0] for v in range(len(ops))]
    choices = [range(machine.units[desc.unit.lower()]) for desc in ops]
    for order in permutations(range(len(ops))):
        if any(order.index(a) > order.index(v) for v in order for a in before[v]):
            continue
        for copies in product(*choices):
            start = {}
            done = {}
            free = {}
            for v in order:
                copy = ops[v].unit, copies[v]
                start[v] = max([free.get(copy, 0), *(done[a] for a in before[v])])
                free[copy] = start[v] + ops[v].occupancy
                ahead = [done[a] for a in done if ops[v].queue and ops[a].queue == ops[v].queue]
                done[v] = max([start[v] + ops[v].latency, *ahead])
            yield max(start[v] + max(ops[v].latency, ops[v].occupancy) for v in order)


def test_exact_equals_enumeration():
    rng = random.Random(0)
    beats_greedy = 0
    for _ in range(120):
        ops, edges, machine = random_body(rng, rng.randint(3, 5))
        s = schedule(ops, edges, "exact", machine)
        assert s.lower_bound <= s.makespan == min(makespans(ops, edges, machine)) and s.optimal
        beats_greedy += s.makespan < schedule(ops, edges, "greedy", machine).makespan
    assert beats_greedy > 15


def test_modulo_passes_the_checker_and_mostly_meets_its_bound():
    rng = random.Random(1)
    optimal = 0
    for _ in range(150):
        ops, edges, machine = random_body(rng, rng.randint(2, 12))
        ops = [replace(desc, issue=rng.choice([0, 0, 2])) for desc in ops]
        s = schedule(ops, edges, "modulo", machine, max_stages=rng.choice([None, None, 3]))
        assert s.initiation_interval >= max(s.res_mii, s.rec_mii)
        assert s.makespan >= s.lower_bound
        optimal += s.optimal
    assert optimal > 120


@pytest.mark.parametrize(("capacity", "interval"), [(1, 100), (2, 50), (3, 34), (10**9, 10)])
def test_an_op_may_hold_a_unit_for_longer_than_the_interval(capacity, interval):
    machine = MachineDesc(units={"dma": capacity, "mxu": 1})
    s = schedule([op("dma", 200, 100), op("mxu", 10)], [(0, 1, "FLOW", 0)], "modulo", machine)
    assert s.initiation_interval == s.res_mii == interval
    assert s.unit_load == {"dma": 100, "mxu": 10}


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_the_checker_sees_a_unit_over_its_capacity(strategy):
    ops = [op("dma", 10)] * 3
    s = schedule(ops, [], strategy, MachineDesc(units={"dma": 3}))
    faults = check_schedule(ops, [], s, machine=MachineDesc(units={"dma": 2}))
    assert faults and all("3 ops overlap on dma" in fault for fault in faults)


def test_a_quick_op_behind_a_slow_one_in_its_queue_is_slow_too():
    machine = MachineDesc(units={"dma": 2, "mxu": 1}, queues=["in", "other"])
    edges = [(1, 2, "FLOW", 0)]
    ops = [op("dma", 500, 10, queue="in"), op("dma", 20, 10, queue="in"), op("mxu", 50)]
    assert [schedule(ops, edges, s, machine).makespan for s in ("identity", "exact")] == [550, 500]
    s = schedule(ops, edges, "modulo", machine)
    assert s.initiation_interval == 50 and s.start[2] - s.start[1] >= 450
    apart = schedule([replace(ops[0], queue="other"), *ops[1:]], edges, "modulo", machine)
    assert apart.start[2] - apart.start[1] == 20
    assert "the times break" in check_schedule(ops, edges, apart, machine=machine)[0]


class TestMemories:
    OPS = (op("dma", 90, 10), op("dma", 90, 10), op("mxu", 20))
    EDGES = ((0, 2, "FLOW", 0), (1, 2, "FLOW", 0))
    BUFFERS = (Buffer("a", 100, None, [0], [2], "sram"), Buffer("b", 10, None, [1], [2], "cache"))

    def machine(self, **memories):
        return MachineDesc(units={"dma": 2, "mxu": 1}, memories=memories)

    def test_only_the_buffers_of_a_full_memory_shrink(self):
        machine = self.machine(sram=200, cache=1000)
        s = schedule(self.OPS, self.EDGES, "modulo", machine, buffers=self.BUFFERS)
        assert (s.depths["a"], s.initiation_interval) == (2, 55)
        small = self.machine(sram=199, cache=1000)
        faults = check_schedule(self.OPS, self.EDGES, s, machine=small, buffers=self.BUFFERS)
        assert faults == ["200 bytes of sram are more than 199"]

    @pytest.mark.parametrize("strategy", STRATEGIES)
    def test_each_has_its_own_budget(self, strategy):
        for sram, cache, message in [(99, 999, "100 bytes of sram"), (999, 9, "10 bytes of cache")]:
            machine = self.machine(sram=sram, cache=cache)
            with pytest.raises(Error, match=message):
                schedule_ops(self.OPS, self.EDGES, strategy, machine=machine, buffers=self.BUFFERS)


def test_a_cost_model_gives_a_unit_and_a_queue():
    model = TargetCostModel({0: OpCost("dma", 200, occupancy=100, queue="dma_in")})
    (desc,) = annotate_ops([OpDesc.logical(0)], model)
    assert (desc.resource, desc.increments) == ("dma", {"dma_in": 1})
    assert replace(desc, engine=Engine.MMA).increments == {"dma_in": 1}
    assert op("lds", 1).resource is ResourceKind.LDS


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: schedule_ops([op("dma", 1)], []), "op 0 has the unknown resource dma"),
        (lambda: schedule_ops([op("lds", 1, queue="in")], []), "op 0 has the unknown queue in"),
        (lambda: schedule_ops([], [], buffers=[Buffer("a", 1, 1, [], [], "x")]), "memory x"),
        (lambda: schedule_ops([], [], machine={"units": {}}), "machine is a dict"),
        (lambda: op("two words", 1), "cannot name a unit"),
        (lambda: MachineDesc(units={"dma": 0}), "unit dma is given 0"),
        (lambda: MachineDesc(units={"lds": 1, "LDS": 2}), "named twice"),
        (lambda: MachineDesc(queues="dma_in"), "queues must be a list"),
    ],
)
def test_bad_arguments_are_refused(make, message):
    with pytest.raises(Error, match=message):
        make()
