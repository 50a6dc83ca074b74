"""Cuts an ATen graph into regions, each of which becomes one `linalg` function.

A product's operands come from memory, so a cut before each product loses no fusion. It also keeps
regions small, so that they compile in parallel, and makes those of equal layers equal.

A product or a reduction starts a region, and what is computed from it joins it. A node's *level*
counts the cuts on the longest path to it. Only regions of one level merge, so no two ever need each
other. Views, and elementwise ops that follow no region, are computed in the regions that use them.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from heapq import heappop, heappush
from typing import Any

import torch

from lowtools.torch.compiler.lowering import AtenKind
from lowtools.torch.compiler.sizes import example_of

_MOST_SIBLINGS = 3


@dataclass(eq=False)
class GraphRegion:
    members: list[Any]
    """The nodes that only this region computes."""
    nodes: list[Any] = field(default_factory=list)
    """Those and all else that it computes, in order."""
    inputs: list[Any] = field(default_factory=list)
    outputs: list[Any] = field(default_factory=list)


def tensor_inputs(node: Any) -> list[Any]:
    kinds = torch.Tensor, tuple, list
    return [each for each in node.all_input_nodes if isinstance(each.meta.get("val"), kinds)]


def factors_of(product: Any) -> list[Any]:
    """A bias comes before them, and maybe a dtype after."""
    return [each for each in product.args if isinstance(each, torch.fx.Node)][-2:]


def find_regions(
    nodes: Sequence[Any], kinds: Mapping[Any, AtenKind], free: set[Any]
) -> list[GraphRegion]:
    """`kinds` has the nodes that can be lowered, and `free` those of them that read no tensor."""
    order = {node: place for place, node in enumerate(nodes)}
    homes = _homes(nodes, kinds)
    regions = list(dict.fromkeys(homes.values()))
    for region in regions:
        _complete(region, order, kinds, free, homes)
    return [region for region in regions if region.inputs and region.outputs]


def _homes(nodes: Sequence[Any], kinds: Mapping[Any, AtenKind]) -> dict[Any, GraphRegion]:
    homes: dict[Any, GraphRegion] = {}
    levels: dict[Any, int] = {}
    bases: dict[Any, Any] = {}
    siblings: dict[tuple[Any, int], list[Any]] = {}
    for node in nodes:
        kind = kinds.get(node)
        inputs = [bases[each] for each in node.all_input_nodes]
        bases[node] = bases[tensor_inputs(node)[0]] if kind is AtenKind.VIEW else node
        is_cut = kind in (None, AtenKind.PRODUCT)
        level = levels[node] = max((levels[x] + (is_cut and x in homes) for x in inputs), default=0)
        if kind in (None, AtenKind.VIEW):
            continue
        joined = [homes[each] for each in inputs if each in homes and levels[each] == level]
        if kind is AtenKind.PRODUCT and not isinstance(node.meta["val"], tuple | list):
            earlier = siblings.setdefault((bases[factors_of(node)[0]], level), [])
            joined = [homes[each] for each in earlier if len(earlier) < _MOST_SIBLINGS]
            earlier.append(node)
        if not joined and kind is AtenKind.POINTWISE:
            continue
        region, *others = dict.fromkeys(joined or [GraphRegion([])])
        new = [node, *(member for other in others for member in other.members)]
        region.members += new
        homes |= dict.fromkeys(new, region)
    return homes


def _complete(
    region: GraphRegion,
    order: Mapping[Any, int],
    kinds: Mapping[Any, AtenKind],
    free: set[Any],
    homes: Mapping[Any, GraphRegion],
) -> None:
    """Walk back from the members, taking in what costs nothing more here than elsewhere."""
    inside: dict[Any, None] = {}
    shared: set[Any] = set()
    """What is needed outside the region too."""
    spread: set[Any] = set()
    """What the region reads several times for each element."""
    pending = sorted((-order[node], node) for node in region.members)
    seen = set(region.members)
    while pending:
        _, node = heappop(pending)
        users = [user for user in node.users if user in inside]
        if any(user not in inside or user in shared for user in node.users):
            shared.add(node)
        if any(user in spread or _repeats(user, node, kinds) for user in users):
            spread.add(node)
        if homes.get(node) is region:
            region.outputs += [node] * (node in shared)
            shared.discard(node)
            spread.discard(node)
        elif kinds.get(node) is not AtenKind.VIEW and node not in free:
            is_stored = node in homes or node in shared or node in spread
            if is_stored or node not in kinds:
                continue
        inside[node] = None
        for each in tensor_inputs(node):
            if each not in seen:
                seen.add(each)
                heappush(pending, (-order[each], each))
    region.nodes = list(inside)[::-1]
    region.outputs.reverse()
    # In the order of use, which equal layers share.
    used = (each for node in region.nodes for each in tensor_inputs(node))
    region.inputs = [each for each in dict.fromkeys(used) if each not in inside]


def _repeats(user: Any, node: Any, kinds: Mapping[Any, AtenKind]) -> bool:
    values = user.meta["val"], node.meta["val"]
    if kinds[user] is AtenKind.PRODUCT or not all(map(torch.is_tensor, values)):
        return False
    return example_of(values[0].numel()) > example_of(values[1].numel())
