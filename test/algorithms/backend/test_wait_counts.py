import random

from lowdialect.algorithms.backend.waits import QueueUse, plan_waits

LARGEST = {"vm": 62, "lgkm": 14}
JUMP = QueueUse()


def load(key, queue="vm", ordered=True):
    return QueueUse(overwrites=(key,), queue=queue, delivers=(key,), ordered=ordered)


def use(*keys):
    return QueueUse(needs=keys)


def straight(*accesses):
    plan = plan_waits([[*accesses, JUMP]], [[]], LARGEST)
    return {index: counts for (_, index), counts in plan.items()}


def test_younger_loads_stay_in_flight():
    assert straight(load("a"), load("b"), load("c"), use("b"), use("a")) == {3: {"vm": 1}}


def test_counts_are_clamped():
    loads = [load(number, "lgkm") for number in range(20)]
    assert straight(*loads, use(0), use(5)) == {20: {"lgkm": 14}}


def test_only_a_load_of_the_same_queue_may_overwrite_without_waiting():
    assert straight(load("a"), load("a")) == {}
    assert straight(load("a"), load("a", "lgkm")) == {1: {"vm": 0}}


def test_an_unordered_load_spoils_counting():
    loads = load("a", "lgkm"), load("s", "lgkm", ordered=False), load("b", "lgkm")
    assert straight(*loads, use("a")) == {3: {"lgkm": 0}}
    assert straight(*loads, QueueUse(waits={"lgkm": 1})) == {3: {"lgkm": 0}}


def test_a_wait_that_is_there_counts():
    assert straight(load("a"), load("b"), QueueUse(waits={"vm": 1}), use("a")) == {}


def test_a_load_from_before_a_loop_is_awaited_before_it():
    blocks = [[load("q"), JUMP], [load("k"), use("q"), use("k"), JUMP], [JUMP]]
    assert plan_waits(blocks, [[1], [1, 2], []], LARGEST) == {(0, 1): {"vm": 0}, (1, 2): {"vm": 0}}


def faults(blocks, successors, plan):
    """Whether some path accesses a key in flight: a search over real queues, kept short."""
    waiting = [(0, ())]
    seen = set()
    while waiting:
        number, flying = state = waiting.pop()
        if state in seen:
            continue
        seen.add(state)
        for index, access in enumerate(blocks[number]):
            if (counts := plan.get((number, index))) is not None:
                flying = flying[max(0, len(flying) - counts["vm"]) :]
            if set(flying) & set(access.needs):
                return True
            for key in access.delivers:
                flying = (*(None if old == key else old for old in flying), key)
                flying = flying[next(k for k, old in enumerate(flying) if old is not None) :][-7:]
        waiting += ((target, flying) for target in successors[number])
    return False


def test_waits_suffice_on_every_path_and_none_can_be_weaker():
    successors = [[1], [2, 3], [4], [4], [1, 5], []]
    for seed in range(150):
        rng = random.Random(seed)
        blocks = [
            [*(rng.choice((load, use))(rng.randrange(4)) for _ in range(rng.randint(0, 3))), JUMP]
            for _ in successors
        ]
        plan = plan_waits(blocks, successors, LARGEST)
        assert not faults(blocks, successors, plan), seed
        for place, counts in plan.items():
            assert faults(blocks, successors, plan | {place: {"vm": counts["vm"] + 1}}), seed
