"""Op descriptors, cost models, and the strategies that order one iteration."""

import random
from dataclasses import replace
from itertools import permutations

import pytest

from lowdialect import (
    Buffer,
    KOffsetKind,
    OpCost,
    OpDesc,
    OpRole,
    ResourceKind,
    TargetCostModel,
    annotate_ops,
    schedule_ops,
)
from lowdialect.algorithms.scheduling.checker import check_schedule
from lowdialect.algorithms.scheduling.strategies import STRATEGIES
from lowdialect.errors import Error

GLOBAL, LDS, MMA, SCALAR, VALU, NO_UNIT = ResourceKind


def schedule(ops, edges, strategy, **options):
    result = schedule_ops(ops, edges, strategy, **options)
    limits = {name: options[name] for name in ("max_vgpr", "buffers") if name in options}
    assert check_schedule(ops, edges, result, **limits) == []
    return result


def op(resource, latency, **fields):
    return OpDesc(tag=0, resource=resource, latency=latency, **fields)


def test_reserved_constructors():
    made = [
        OpDesc.barrier(),
        OpDesc.wait_vm(3),
        OpDesc.wait_lgkm(4),
        OpDesc.set_prio(1),
        OpDesc.schedule_barrier(),
        OpDesc.sched_group_barrier(2, 5),
    ]
    assert [(d.tag, d.role.name, d.wait_value, d.subtile) for d in made] == [
        (128, "SYNC", 0, 0),
        (129, "SYNC", 3, 0),
        (130, "SYNC", 4, 0),
        (131, "FENCE", 1, 0),
        (132, "FENCE", 0, 0),
        (133, "FENCE", 5, 2),
    ]
    assert {(d.resource, d.latency, d.is_present()) for d in made} == {(SCALAR, 0, True)}
    assert [OpDesc.wait_vm_n(3), OpDesc.wait_lgkm_n(4)] == made[1:3]
    assert OpDesc.none() == OpDesc(tag=255) and not OpDesc.none().is_present()


def test_annotation_sets_costs_and_nothing_else():
    where = {"channel": 1, "stage": 1, "subtile": 2, "k_offset": KOffsetKind.K1}
    model = TargetCostModel({3: OpCost(LDS, 20, OpRole.FRAGMENT_LOAD, vgpr_def=8, issue=4)})
    logical = replace(OpDesc.logical(3, **where), lgkm_cost=2, vgpr_kill=9)
    assert annotate_ops([logical, OpDesc.barrier()], model) == [
        OpDesc.op(3, LDS, 20, OpRole.FRAGMENT_LOAD, vgpr_def=8, issue=4, lgkm_cost=2, **where),
        OpDesc.barrier(),
    ]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: OpDesc.logical(128), "use 0 to 127"),
        (lambda: OpDesc(tag=256), "out of range"),
        (lambda: OpDesc.wait_vm(-1), "wait_value=-1"),
        (lambda: TargetCostModel({128: OpCost(LDS, 1, OpRole.SYNC)}), "takes no cost"),
        (lambda: annotate_ops([OpDesc.logical(7)], TargetCostModel()), "tag 7 has no cost"),
    ],
)
def test_bad_descriptors_are_refused(make, message):
    with pytest.raises(Error, match=message):
        make()


# The next two bodies, their costs and their figures restate the output of Modular's loop scheduler
# for AMD matmuls (modular/modular, release 26.7).


def single_buffer():
    fragment = op(LDS, 20, vgpr_def=4)
    compute = op(MMA, 64, vgpr_def=16)
    bar = OpDesc.barrier()
    ops = [fragment, compute, bar, op(LDS, 20), op(GLOBAL, 200), compute, bar, fragment]
    edges = [(a, b, "FLOW", 0) for a, b in [(0, 5), (2, 3), (3, 6), (6, 7)]]
    edges += [(0, 2, "ANTI", 0), (7, 1, "FLOW", 1), (4, 3, "FLOW", 1), (7, 3, "ANTI", 1)]
    return ops, edges


def ping_pong():
    names = (
        "FB00 FA00 GA11- M00 FB01 GA00 M01 FA01 GB00 M10 GB01 M11 "
        "FB10 FA10 GA01 M00 FB11 GA10 M01 FA11 GB10 M10 GB11 M11"
    )
    body = list(enumerate(names.split()))
    costs = {"F": op(LDS, 20, vgpr_def=8), "G": op(GLOBAL, 200), "M": op(MMA, 16, vgpr_def=4)}
    edges = []
    for (i, a), (j, b) in permutations(body, 2):
        kinds = a[0] + b[0]
        same_half = i // 12 == j // 12
        if kinds == "FM" and same_half and a[3] == b[1 if a[1] == "A" else 2]:
            edges.append((i, j, "FLOW", 0))
        elif kinds == "MM" and a == b:
            edges.append((i, j, "FLOW", i // 12))
        elif kinds == "GF" and a[1:3] == b[1:3]:
            edges.append((i, j, "FLOW", int("-" not in a)))
        elif kinds == "FG" and a[1:3] == b[1:3] and "-" not in b:
            edges.append((i, j, "ANTI", 0))
    return [costs[name[0]] for _, name in body], edges


@pytest.mark.parametrize(
    ("body", "figures"), [(single_buffer, (8, 200, 200, 40)), (ping_pong, (54, 420, 420, 96))]
)
@pytest.mark.parametrize("strategy", ["greedy", "exact"])
def test_figures_match_the_reference(body, figures, strategy):
    ops, edges = body()
    s = schedule(ops, edges, strategy)
    assert (len(edges), s.makespan, s.lower_bound, s.peak_vgpr) == figures
    assert s.optimal and not s.exhausted


def test_modulo_bounds_of_the_references_ping_pong():
    s = schedule(*ping_pong(), "modulo")
    assert (s.res_mii, s.rec_mii) == (128, 220)
    assert s.initiation_interval <= 224


def test_identity_keeps_a_legal_order_and_refuses_another():
    assert schedule(*single_buffer(), "identity").order == list(range(8))
    with pytest.raises(Error, match="op 5 comes before op 7, against their ANTI edge"):
        schedule_ops(*ping_pong(), "identity")


def enumerate_orders(ops, edges, penalty):
    """(makespan, register peak) of every legal order, by the definitions."""
    before = [[a for a, b, _, d in edges if b == v and d == 0] for v in range(len(ops))]
    for order in permutations(range(len(ops))):
        finish = {}
        clocks = {}
        live = 0
        peak = 0
        for v in order:
            if any(u not in finish for u in before[v]):
                break
            unit = LDS if ops[v].resource is GLOBAL else ops[v].resource
            start = max([clocks.get(unit, 0), *(finish[u] for u in before[v])])
            finish[v] = start + ops[v].latency
            if unit in (MMA, VALU) or (unit is LDS and penalty):
                clocks[unit] = start + penalty if unit is LDS else finish[v]
            peak = max(peak, live + ops[v].vgpr_def)
            live += ops[v].vgpr_def - ops[v].vgpr_kill
        else:
            yield max(finish.values()), peak


def random_body(rng, size):
    units = [GLOBAL, LDS, MMA, MMA, VALU, VALU, SCALAR]
    ops = [
        op(rng.choice(units), rng.randint(0, 30), vgpr_def=rng.randint(0, 8)) for _ in range(size)
    ]
    ops = [replace(desc, vgpr_kill=rng.randint(0, 6)) for desc in ops]
    hidden = rng.sample(range(size), size)
    pairs = [sorted(rng.sample(range(size), 2)) for _ in range(size)]
    return ops, [(hidden[a], hidden[b], "FLOW", rng.choice([0, 0, 0, 1])) for a, b in pairs]


def test_exact_equals_enumeration():
    rng = random.Random(0)
    searched = 0
    for _ in range(250):
        ops, edges = random_body(rng, rng.randint(2, 6))
        limit = rng.choice([None, rng.randint(4, 20)])
        penalty = rng.choice([0, 0, 8])
        options = {"max_vgpr": limit, "contention_penalty": penalty}
        found = [f for f in enumerate_orders(ops, edges, penalty) if not limit or f[1] <= limit]
        if not found:
            with pytest.raises(Error, match="no order fits"):
                schedule_ops(ops, edges, "exact", **options)
            continue
        s = schedule(ops, edges, "exact", **options)
        assert s.lower_bound <= s.makespan == min(found)[0] and s.optimal
        if s.order != schedule(ops, edges, "greedy").order:
            searched += 1
            assert s.peak_vgpr == min(found)[1]
    assert searched > 30


def test_a_search_that_runs_out_returns_its_best_and_says_so():
    ops, edges = random_body(random.Random(3), 40)
    s = schedule(ops, edges, "exact", budget=3000)
    assert s.exhausted and s.makespan < schedule(ops, edges, "greedy").makespan
    s = schedule(ops, edges, "exact", budget=1)
    assert s.exhausted and not s.optimal


def test_a_reader_of_the_last_iterations_slot_needs_a_second_one_if_it_comes_after_the_write():
    ops = [op(LDS, 5)] * 2
    for writer, reader, depth in [(0, 1, 2), (1, 0, 1)]:
        buffers = [Buffer("A", 64, None, [writer], [reader])]
        s = schedule(ops, [(writer, reader, "FLOW", 1)], "identity", buffers=buffers)
        assert s.depths == {"A": depth}


@pytest.mark.parametrize("strategy", STRATEGIES)
class TestEveryStrategy:
    NAMES = ("load", "scale", "multiply")
    OPS = (op(LDS, 20, vgpr_def=8), op(VALU, 4), op(MMA, 16, vgpr_def=16))

    def test_an_empty_body(self, strategy):
        assert schedule([], [], strategy).order == []

    def test_a_cycle_of_distance_zero_names_its_ops(self, strategy):
        edges = [(0, 1, "FLOW", 0), (1, 2, "FLOW", 0), (2, 1, "ANTI", 0)]
        with pytest.raises(Error, match="scale -> multiply -> scale form a cycle of distance 0"):
            schedule_ops(self.OPS, edges, strategy, names=self.NAMES)

    def test_too_few_registers_names_who_holds_them(self, strategy):
        edges = [(0, 2, "FLOW", 0), (2, 2, "FLOW", 1)]
        live = 32 if strategy == "rotated" else 24  # It loads again while it multiplies.
        with pytest.raises(Error, match=f"20 registers(?=.*load)(?=.*multiply).*allow {live}"):
            schedule_ops(self.OPS, edges, strategy, names=self.NAMES, max_vgpr=20)

    def test_too_little_shared_memory_names_the_writers(self, strategy):
        options = {"buffers": [Buffer("A", 100, 3, [0], [2])], "shared_bytes": 256}
        with pytest.raises(Error, match=r"need 300 bytes.*A has 3 x 100 for load"):
            schedule_ops(self.OPS, [], strategy, names=self.NAMES, **options)

    def test_a_body_past_the_limit(self, strategy, monkeypatch):
        monkeypatch.setenv("LOWDIALECT_MAX_SCHEDULE_OPS", "2")
        with pytest.raises(Error, match="3 ops, from load to multiply, is past the limit of 2"):
            schedule_ops(self.OPS, [], strategy, names=self.NAMES)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"strategy": "modulus"}, "did you mean modulo"),
        ({"ops": [3]}, "op 0 is a int"),
        ({"names": []}, "0 names for 2 ops"),
        ({"max_stages": 0}, "max_stages is 0"),
        ({"edges": [(0, 1)]}, "is no edge"),
        ({"edges": [(0, 2, "FLOW", 0)]}, "names op 2"),
        ({"edges": [(-1, 1, "FLOW", 0)]}, "names op -1"),
        ({"edges": [(0, 0, "FLOW", 0)]}, "op 0 -> op 0"),
        ({"edges": [(0, 1, "flow", 0)]}, "did you mean FLOW"),
        ({"edges": [(0, 1, "FLOW", -1)]}, "has distance -1"),
        ({"buffers": [Buffer("A", 1, 0, [0], [1])]}, "has depth 0"),
        ({"buffers": [Buffer("A", -1, 1, [0], [1])]}, "slots of -1 bytes"),
        ({"buffers": [Buffer("A", 1, 1, [0], [1])] * 2}, "2 buffers are named A"),
    ],
)
def test_bad_arguments_are_refused(arguments, message):
    with pytest.raises(Error, match=message):
        schedule_ops(**{"ops": [op(LDS, 1)] * 2, "edges": []} | arguments)


def test_a_strategy_is_named_in_any_letter_case():
    ops = [OpDesc.op(0, ResourceKind.VALU, 4, OpRole.VALU_COMPUTE)]
    assert schedule_ops(ops, [], "Exact") == schedule_ops(ops, [], "exact")
