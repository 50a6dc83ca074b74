"""Modulo schedules are sound on any body, and good on the bodies of real kernels."""

import random
import re
from dataclasses import replace
from itertools import product

import pytest

from lowdialect import Buffer, Edge, OpDesc, ResourceKind, schedule_ops
from lowdialect.algorithms.scheduling.checker import check_schedule
from lowdialect.errors import Error

GLOBAL, LDS, MMA, SCALAR, VALU, NO_UNIT = ResourceKind


def op(resource, latency, **fields):
    return OpDesc(tag=0, resource=resource, latency=latency, **fields)


def modulo(ops, edges, budget=None, **limits):
    result = schedule_ops(ops, edges, "modulo", budget=budget, **limits)
    assert check_schedule(ops, edges, result, **limits) == []
    assert result.initiation_interval >= max(result.res_mii, result.rec_mii)
    assert result.makespan >= result.lower_bound
    return result


class Matmul:
    """Loads GA and GB, then for each K slice the fragments and multiplies of side x side tiles."""

    def __init__(self, slices, side=1, depth=None, load=24, fragment=(90, 32), multiply=256):
        self.names = []
        self.ops = []
        self.edges = []
        latency, issue = fragment
        for operand in "AB":
            self.add(f"G{operand}", op(GLOBAL, 800, issue=load))
        tiles = ["".join(tile) for tile in product("01"[:side], repeat=2)]
        for k in range(slices):
            for operand, part in product("AB", range(side)):
                name = f"F{operand}{part}.{k}"
                self.add(name, op(LDS, latency, issue=issue, occupancy=issue, vgpr_def=16))
                self.link(f"G{operand}", name)
            for tile in tiles:
                self.add(f"M{tile}.{k}", op(MMA, multiply, issue=multiply))
                for operand, part in zip("AB", tile, strict=True):
                    self.link(f"F{operand}{part}.{k}", f"M{tile}.{k}", registers=16)
        for tile, k in product(tiles, range(slices)):
            wraps, following = divmod(k + 1, slices)
            self.link(f"M{tile}.{k}", f"M{tile}.{following}", wraps, registers=128 // len(tiles))
        self.buffers = [
            Buffer(x, 1000, depth, self.named(f"G{x}"), self.named(f"F{x}")) for x in "AB"
        ]

    def add(self, name, desc):
        self.names.append(name)
        self.ops.append(desc)

    def link(self, producer, consumer, distance=0, registers=0):
        ends = self.names.index(producer), self.names.index(consumer)
        self.edges.append(Edge(*ends, "FLOW", distance, registers=registers))

    def named(self, prefix):
        return [index for index, name in enumerate(self.names) if name.startswith(prefix)]

    def schedule(self, **limits):
        return modulo(self.ops, self.edges, buffers=self.buffers, **limits)

    def kernel(self, s):
        return " ".join(f"{self.names[v]}@{s.stage[v]}" for v in s.order)

    def multiplies_ahead(self, s, fragment):
        """How many multiplies start between a fragment's load and its first use."""
        born = s.start[fragment]
        interval = s.initiation_interval
        used = min(s.start[edge.consumer] for edge in self.edges if edge.producer == fragment)
        starts = (born + (s.start[m] - born) % interval for m in self.named("M"))
        return sum(len(range(start, used, interval)) for start in starts)


def test_a_multistage_kernel_prefetches_all_its_depth_allows():
    body = Matmul(slices=2, depth=5)
    s = body.schedule()
    assert body.kernel(s) == "GA@0 GB@0 FA0.0@4 FB0.0@4 M00.1@5 FA0.1@4 FB0.1@4 M00.0@4"
    assert s.unit_load == {"ISSUE": 688, "GLOBAL_MEM": 2, "LDS": 128, "MMA_UNIT": 512}
    assert (s.initiation_interval, s.optimal, s.peak_vgpr) == (688, True, 128 + 2 * 32)


@pytest.mark.parametrize(("slices", "side"), [(1, 1), (2, 1), (3, 1), (4, 1), (1, 2), (2, 2)])
@pytest.mark.parametrize("depth", [None, 7])
def test_a_full_issue_port_is_met_with_fragments_one_multiply_ahead(slices, side, depth):
    costs = product((16, 40), ((60, 16), (130, 16), (70, 64), (130, 64)), (128, 512))
    for load, fragment, multiply in costs:
        body = Matmul(slices, side, depth, load, fragment, multiply)
        s = body.schedule()
        assert s.initiation_interval == s.res_mii == s.unit_load["ISSUE"]
        assert max(body.multiplies_ahead(s, f) for f in body.named("F")) <= 1, body.kernel(s)
        multiplies = body.named("M")
        assert sorted(multiplies, key=s.start.__getitem__) == multiplies
        if depth and slices > 1:
            assert s.stage[body.named("F")[0]] == depth - 1, body.kernel(s)


def test_a_depth_is_derived_from_the_lifetime():
    ops = [op(GLOBAL, 600), op(LDS, 100), op(MMA, 256)]
    buffers = [Buffer("A", 10, None, [0], [1])]
    s = modulo(ops, [(0, 1, "FLOW", 0), (1, 2, "FLOW", 0)], buffers=buffers)
    assert (s.initiation_interval, s.start, s.depths) == (256, [0, 600, 700], {"A": 3})


def test_less_shared_memory_costs_cycles():
    body = Matmul(slices=2, multiply=128)
    results = [body.schedule(shared_bytes=limit) for limit in (None, 4000, 2000)]
    assert [s.depths["A"] for s in results] == [3, 2, 1]
    assert [s.optimal for s in results] == [True, False, False]
    assert results[1].initiation_interval < 600 < results[2].initiation_interval < 1100


def test_fewer_registers_put_fragments_right_before_their_use():
    body = Matmul(slices=4, depth=3)
    s = body.schedule(max_vgpr=128 + 32)
    assert [body.multiplies_ahead(s, f) for f in body.named("F")] == [0] * 8
    assert s.initiation_interval <= s.res_mii + 4 * (90 - 32)


def test_registers_can_be_saved_where_issue_is_free():
    ops = [op(LDS, 20, vgpr_def=8), op(MMA, 64)] * 2
    edges = [(0, 1, "FLOW", 0), (2, 3, "FLOW", 0)]
    results = [modulo(ops, edges, max_vgpr=limit) for limit in (None, 8)]
    assert [(s.initiation_interval, s.peak_vgpr) for s in results] == [(128, 16), (168, 8)]


def test_a_limit_on_stages_bounds_the_prefetch_and_then_the_interval():
    body = Matmul(slices=2, depth=8)
    results = [body.schedule(max_stages=limit) for limit in (4, 1)]
    assert [s.stages for s in results] == [4, 1]
    assert results[0].optimal and results[1].initiation_interval > 800 + 90 + 256


def test_a_ring_slot_is_released_after_the_next_multiply_is_issued():
    ops = [op(NO_UNIT, 0), op(MMA, 600, occupancy=512, issue=16), op(NO_UNIT, 0)]
    s = modulo(ops, [(0, 1, "FLOW", 0), (1, 1, "FLOW", 1, 512), (1, 2, "FLOW", 0)])
    assert (s.initiation_interval, s.order, s.stage) == (512, [0, 1, 2], [0, 0, 1])


def test_a_load_through_registers_moves_with_its_store():
    body = Matmul(slices=2, depth=3)
    for operand in "AB":
        body.ops[body.names.index(f"G{operand}")] = op(LDS, 40, issue=24)
        body.add(f"L{operand}", op(GLOBAL, 500, issue=24))
        body.link(f"L{operand}", f"G{operand}", registers=16)
    s = body.schedule()
    load, _ = body.named("L")
    store, _ = body.named("G")
    fragment = body.named("F")[0]
    assert s.optimal and s.start[store] - s.start[load] <= s.initiation_interval
    assert s.start[fragment] - s.start[store] > 2 * s.initiation_interval


def test_softmax_overlaps_the_multiplies_of_another_iteration():
    multiply = op(MMA, 560, occupancy=512, issue=16)
    ops = [multiply, op(VALU, 450, issue=450), multiply]
    s = modulo(ops, [(0, 1, "FLOW", 0), (1, 2, "FLOW", 0), (2, 2, "FLOW", 1, 512)])
    assert (s.initiation_interval, s.stage) == (1024, [0, 0, 1])


def test_ops_that_gain_nothing_by_moving_keep_their_order():
    ops = [op(LDS, 9, issue=4), op(MMA, 8, issue=8), OpDesc.set_prio(1), op(VALU, 2, issue=2)] * 2
    s = modulo(ops, [])
    assert (s.order, s.stages, s.optimal) == (list(range(8)), 1, True)


def test_a_tie_in_the_kernel_follows_the_edges():
    s = modulo([op(MMA, 10), op(NO_UNIT, 0)], [(0, 1, "FLOW", 0), (1, 0, "ANTI", 2)])
    assert s.stage == [0, 1]
    s = modulo([op(MMA, 10), op(NO_UNIT, 0)], [(0, 1, "FLOW", 0), (1, 0, "ANTI", 1)])
    assert (s.order, s.stage) == ([1, 0], [0, 1])


def test_without_budget_the_body_runs_in_its_own_order():
    s = Matmul(slices=2).schedule(budget=0)
    assert s.exhausted and not s.optimal and s.order == list(range(8))


def random_problem(rng):
    size = rng.randint(1, 14)

    def some(top):
        return rng.choice([0, rng.randint(1, top)])

    ops = [
        op(rng.choice(list(ResourceKind)), some(60), occupancy=some(20), issue=some(9))
        for _ in range(size)
    ]
    ops = [replace(desc, vgpr_def=some(8)) for desc in ops]
    hidden = rng.sample(range(size), size)
    edges = []
    for _ in range(rng.randint(0, 2 * size)):
        a = rng.randrange(size)
        b = rng.randrange(size)
        distance = rng.choice([0, 0, 0, 1]) if a < b else rng.randint(1, 3)
        kind = rng.choice(["FLOW", "FLOW", "ANTI", "OUTPUT"])
        latency = some(30) or None
        edges.append(Edge(hidden[a], hidden[b], kind, distance, latency, some(8)))
    flows = [edge for edge in edges if edge.kind == "FLOW" and edge.distance <= 1]
    buffers = [
        Buffer(f"b{index}", 10, rng.choice([None, 4, 5]), [edge.producer], [edge.consumer])
        for index, edge in enumerate(flows[: rng.randint(0, 2)])
    ]
    limits = {
        "max_stages": rng.choice([None, None, 1, 2]),
        "max_vgpr": rng.choice([None, None, rng.randint(20, 60)]),
        "shared_bytes": rng.choice([None, sum(10 * (b.depth or 4) for b in buffers)]),
    }
    return ops, edges, {"buffers": buffers, **limits}


def test_every_result_passes_the_checker():
    rng = random.Random(0)
    results = []
    for _ in range(400):
        ops, edges, limits = random_problem(rng)
        try:
            results.append(modulo(ops, edges, **limits))
        except Error as error:
            assert "no schedule within" in str(error)
    assert len(results) > 350
    assert sum(s.optimal for s in results) > 0.8 * len(results)


def moved(s, index, cycles):
    start = [time + cycles * (v == index) for v, time in enumerate(s.start)]
    return replace(s, start=start, stage=[time // s.initiation_interval for time in start])


@pytest.mark.parametrize(
    ("mutate", "limits", "fault"),
    [
        (lambda s: replace(s, order=s.order[1:]), {}, "each op once"),
        (lambda s: replace(s, order=s.order[::-1]), {}, "the order breaks"),
        (lambda s: replace(s, order=s.order[::-1]), {}, "order does not match"),
        (lambda s: replace(s, stage=[0] * 8), {}, "stages do not match"),
        (lambda s: moved(s, 0, 1), {}, "does not start at 0"),
        (lambda s: moved(s, 2, 1), {}, "overlap on the issue port"),
        (lambda s: moved(s, 2, 1), {}, "overlap on LDS"),
        (lambda s: moved(s, 2, 688), {}, "the times break the FLOW"),
        (lambda s: moved(s, 1, -688), {}, "the times break the ANTI"),
        (lambda s: replace(s, initiation_interval=200), {}, "meets itself"),
        (lambda s: replace(s, depths={"A": 4, "B": 3}), {}, "lost its depth"),
        (lambda s: replace(s, peak_vgpr=1), {}, "registers are live"),
        (lambda s: s, {"max_vgpr": 191}, "192 registers"),
        (lambda s: s, {"shared_bytes": 5999}, "6000 bytes"),
        (lambda s: s, {"max_stages": 3}, "4 stages"),
    ],
)
def test_the_checker_finds(mutate, limits, fault):
    body = Matmul(slices=2, depth=3)
    mutant = mutate(body.schedule())
    faults = check_schedule(body.ops, body.edges, mutant, buffers=body.buffers, **limits)
    assert any(fault in found for found in faults), faults


def test_operands_that_cannot_fit_are_refused_without_a_search():
    body = Matmul(slices=2)
    with pytest.raises(Error, match=r"exists: the results of FA0.0, FB0.0 must .* allow 32"):
        schedule_ops(body.ops, body.edges, "modulo", names=body.names, max_vgpr=31)


def test_the_registers_that_a_refusal_asks_for_are_enough():
    """Each sum needs only its own two terms, but the first is held while the second is made."""
    ops = [OpDesc(tag=0, latency=1, vgpr_def=8)] * 7
    edges = [(term, 4 + term // 2, "FLOW", 0) for term in range(6)]
    with pytest.raises(Error, match="live together") as refusal:
        schedule_ops(ops, edges, "modulo", max_vgpr=4)
    (allowed,) = re.findall(r"(\d+) are sure to do", refusal.value.message)
    assert schedule_ops(ops, edges, "modulo", max_vgpr=int(allowed)).initiation_interval
