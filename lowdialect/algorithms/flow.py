"""Graph walks and dataflow analyses.

Blocks are numbered from the entry, 0. `loops` and `plan_forward` need them in reverse post-order.
"""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypeVar

Successors = Sequence[Sequence[int]]
"""For each block, the blocks that it may jump to."""

_Node = TypeVar("_Node", bound=Hashable)
_Register = TypeVar("_Register", bound=Hashable)
_State = TypeVar("_State")
_Plan = TypeVar("_Plan")

_EXACT_ROUNDS = 8


def reachable(roots: Iterable[int], neighbours: Sequence[Iterable[int]]) -> set[int]:
    """The roots and all that they lead to."""
    seen = set(roots)
    pending = list(seen)
    while pending:
        fresh = set(neighbours[pending.pop()]) - seen
        seen |= fresh
        pending += fresh
    return seen


def reverse_post_order(entry: _Node, successors: Callable[[_Node], Iterable[_Node]]) -> list[_Node]:
    """The reachable nodes, each after all that lead to it other than by a back edge.

    Where that leaves a choice, a node's successors keep their order.
    """
    finished: list[_Node] = []
    seen = {entry}
    stack = [(entry, list(successors(entry)))]
    while stack:
        _, waiting = stack[-1]
        if not waiting:
            finished.append(stack.pop()[0])
        elif (following := waiting.pop()) not in seen:
            seen.add(following)
            stack.append((following, list(successors(following))))
    return finished[::-1]


def predecessors(successors: Successors) -> list[list[int]]:
    found: list[list[int]] = [[] for _ in successors]
    for block, targets in enumerate(successors):
        for target in targets:
            found[target].append(block)
    return found


def loops(successors: Successors) -> dict[int, set[int]]:
    """The blocks of each loop, by its first block. A loop comes before those nested in it."""
    before = predecessors(successors)
    found: dict[int, set[int]] = {}
    for head, sources in enumerate(before):
        if waiting := [source for source in sources if source >= head]:
            body = found[head] = {head}
            while waiting:
                if (block := waiting.pop()) > head and block not in body:
                    body.add(block)
                    waiting += before[block]
    return found


def live_outs(
    successors: Successors,
    exposed: Sequence[set[_Register]],
    defined: Sequence[set[_Register]],
) -> list[set[_Register]]:
    """Liveness analysis: for each block, the registers that a later block may read.

    `exposed` are those that a block reads before it writes them, and `defined` those it writes.
    """
    ins: list[set[_Register]] = [set() for _ in exposed]
    outs: list[set[_Register]] = [set() for _ in exposed]
    changed = True
    while changed:
        changed = False
        for block in reversed(range(len(exposed))):
            outs[block].update(*(ins[target] for target in successors[block]))
            entering = exposed[block] | (outs[block] - defined[block])
            changed |= len(entering) != len(ins[block])
            ins[block] = entering
    return outs


def plan_forward(
    successors: Successors,
    join: Callable[[list[_State]], _State],
    plan: Callable[[int, _State], tuple[_Plan, _State]],
) -> list[_Plan]:
    """Plan each block from the state that its predecessors leave, until nothing changes.

    `plan(block, entry)` gives the block's plan and its state at exit. A new wait in one block can
    make an older one needless, so entries are joined afresh in each round. That might go round in
    circles, so after some rounds they only grow, which is safe and must end.
    """
    before = predecessors(successors)
    entries: dict[int, _State] = {}
    exits: dict[int, _State] = {}
    plans: dict[int, _Plan] = {}
    rounds = 0
    changed = True
    while changed:
        rounds += 1
        changed = False
        for block, sources in enumerate(before):
            arriving = [exits[source] for source in sources if source in exits]
            entry = join([*arriving, entries[block]] if rounds > _EXACT_ROUNDS else arriving)
            if block not in entries or entry != entries[block]:
                entries[block] = entry
                changed = True
                plans[block], exits[block] = plan(block, entry)
    return list(plans.values())
