"""The strategy `rotated` is sound on any body, and hides a head under the last multiply."""

import random

import pytest

from lowdialect import Buffer, Edge, MachineDesc, OpDesc, ResourceKind, schedule_ops
from lowdialect.algorithms.scheduling.checker import check_schedule
from lowdialect.errors import Error

AWAIT = OpDesc(tag=0)
MULTIPLY = OpDesc(tag=0, resource=ResourceKind.MMA_UNIT, latency=100)
ADD = OpDesc(tag=0, resource=ResourceKind.VALU, latency=30)
RELEASE = OpDesc(tag=0)


def rotated(ops, edges, **limits):
    result = schedule_ops(ops, edges, "rotated", **limits)
    assert check_schedule(ops, edges, result, **limits) == []
    assert result.initiation_interval >= max(result.res_mii, result.rec_mii)
    return result


def ring_edges(slots):
    return [
        (0, 1, "FLOW", 0),
        (1, 2, "ANTI", 0),
        (1, 3, "FLOW", 0),
        (3, 1, "ANTI", 1),
        (2, 0, "OUTPUT", slots),
    ]


@pytest.mark.parametrize(
    ("slots", "order", "stage"), [(2, [0, 2, 3, 1], [0, 0, 1, 1]), (1, [0, 1, 2, 3], [0] * 4)]
)
def test_the_next_slot_is_awaited_before_the_release_if_there_is_one(slots, order, stage):
    found = rotated([AWAIT, MULTIPLY, RELEASE, ADD], ring_edges(slots))
    assert (found.order, found.stage) == (order, stage)
    assert found.initiation_interval == 130 and found.optimal


def test_one_stage_is_refused():
    with pytest.raises(Error, match="the rotated order has two stages; allow 2"):
        rotated([AWAIT, MULTIPLY, RELEASE, ADD], ring_edges(2), max_stages=1)


def random_op(rng):
    def some(top):
        return rng.choice([0, rng.randint(1, top)])

    unit = rng.choice([*ResourceKind, ResourceKind.MMA_UNIT, "dma"])
    costs = {"latency": some(60), "occupancy": some(20), "issue": some(9), "vgpr_def": some(8)}
    return OpDesc(tag=0, resource=unit, queue=rng.choice(["", "", "in"]), **costs)


def test_every_result_passes_the_checker():
    rng = random.Random(0)
    machine = MachineDesc(units={"dma": 2}, queues=["in"])
    staged = 0
    for _ in range(300):
        ops = [random_op(rng) for _ in range(rng.randint(1, 12))]
        pairs = ([rng.randrange(len(ops)) for _ in range(2)] for _ in range(len(ops)))
        edges = [Edge(a, b, "FLOW", rng.randint(int(a >= b), 2)) for a, b in pairs]
        flows = [edge for edge in edges if not edge.distance][:1]
        buffers = [Buffer("b", 8, rng.choice([None, 3]), [a], [b]) for a, b, *_ in flows]
        staged += rotated(ops, edges, buffers=buffers, machine=machine).stages > 1
    assert staged > 50
