"""Block arguments, checked by walking random graphs with and without them."""

import random

import pytest

from lowdialect.algorithms.ssa import FlowNode, plan_ssa

REGISTERS = "abcd"


def random_graph(generator):
    def some():
        return set(generator.sample(REGISTERS, generator.randrange(3)))

    count = generator.randrange(2, 10)
    targets = [
        generator.choices(range(1, count), k=generator.randrange(1, 3)) for _ in range(count)
    ]
    return [FlowNode(successors, some(), some()) for successors in targets]


@pytest.mark.parametrize("seed", range(4))
def test_each_use_sees_the_latest_definition(seed):
    generator = random.Random(seed)
    for _ in range(50):
        nodes = random_graph(generator)
        plans = {plan.number: plan for plan in plan_ssa(nodes)}
        order = list(plans)
        assert all(order.index(plans[x].dominator) < order.index(x) for x in order[1:])
        latest, ends, passed, block = {}, {0: {}}, {}, 0
        for step in range(60):
            plan = plans[block]
            seen = {name: ends[plan.dominator].get(name) for name in plan.inherited}
            seen |= {name: passed.get(name) for name in plan.arguments}
            assert all(seen[name] == latest.get(name) for name in nodes[block].uses)
            written = dict.fromkeys(nodes[block].defs, step)
            latest |= written
            passed = ends[block] = seen | written
            block = generator.choice(nodes[block].successors)


def test_a_loop_carries_only_what_it_changes_and_comes_before_its_exit():
    nodes = [
        FlowNode([2], set(), {"i", "n", "dead"}),
        FlowNode([], {"i"}, set()),
        FlowNode([3, 1], {"i", "n"}, set()),
        FlowNode([2], {"i"}, {"i", "dead"}),
        FlowNode([1], set(), {"i"}),
    ]
    found = [(plan.number, plan.arguments) for plan in plan_ssa(nodes)]
    assert found == [(0, []), (2, ["i"]), (3, []), (1, [])]
