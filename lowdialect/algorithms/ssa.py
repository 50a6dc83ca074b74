"""SSA construction: the block arguments that rewritable registers need, and the blocks' order."""

from collections.abc import Sequence
from typing import NamedTuple

from lowdialect.algorithms.flow import live_outs, reverse_post_order


class FlowNode(NamedTuple):
    """A basic block. The first one is the entry, and nothing jumps to it."""

    successors: Sequence[int]
    uses: set[str]
    """The registers that it reads before it writes them."""
    defs: set[str]


class SsaBlock(NamedTuple):
    """What a block takes from its immediate dominator, and what from each predecessor."""

    number: int
    dominator: int
    inherited: set[str]
    arguments: list[str]


def plan_ssa(nodes: Sequence[FlowNode]) -> list[SsaBlock]:
    """The reachable blocks, each after its dominator, and each loop whole before its exits.

    A register is an argument where it is live and different definitions of it meet: the pruned
    form of Cytron's construction.
    """
    order = reverse_post_order(0, lambda block: reversed(nodes[block].successors))
    predecessors: dict[int, list[int]] = {block: [] for block in order}
    for block in order:
        for successor in nodes[block].successors:
            predecessors[successor].append(block)
    dominators = _dominators(order, predecessors)
    live = _live_in(nodes)
    # The blocks whose dominance frontier holds each block.
    sources = {
        block: {x for before in predecessors[block] for x in dominators[before]}
        - (dominators[block] - {block})
        for block in order
    }
    arguments: dict[int, set[str]] = {block: set() for block in order}
    changed = True
    while changed:
        changed = False
        for block in order:
            written = set[str]().union(*(nodes[x].defs | arguments[x] for x in sources[block]))
            changed |= arguments[block] != written & live[block]
            arguments[block] = written & live[block]
    return [
        SsaBlock(
            block,
            max(dominators[block] - {block}, key=lambda x: len(dominators[x]), default=block),
            live[block] - arguments[block],
            sorted(arguments[block], key=lambda name: (len(name), name)),
        )
        for block in _loops_together(order, predecessors, dominators)
    ]


def _dominators(order: Sequence[int], predecessors: dict[int, list[int]]) -> dict[int, set[int]]:
    dominators = {0: {0}}
    changed = True
    while changed:
        changed = False
        for block in order[1:]:
            known = [dominators[other] for other in predecessors[block] if other in dominators]
            found = set.intersection(*known) | {block}
            changed |= dominators.get(block) != found
            dominators[block] = found
    return dominators


def _live_in(nodes: Sequence[FlowNode]) -> list[set[str]]:
    successors = [node.successors for node in nodes]
    outs = live_outs(successors, [node.uses for node in nodes], [node.defs for node in nodes])
    return [node.uses | (out - node.defs) for node, out in zip(nodes, outs, strict=True)]


def _loops_together(
    order: Sequence[int], predecessors: dict[int, list[int]], dominators: dict[int, set[int]]
) -> list[int]:
    """Sorts by the headers of the loops around each block, outermost first."""
    keys: dict[int, list[int]] = {block: [] for block in order}
    for position, header in enumerate(order):
        body = {header}
        waiting = [latch for latch in predecessors[header] if header in dominators[latch]]
        while waiting:
            if (block := waiting.pop()) not in body:
                body.add(block)
                waiting += predecessors[block]
        for block in body:
            keys[block].append(position)
    return sorted(order, key=keys.__getitem__)
