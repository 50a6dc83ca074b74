"""The pass that Inductor runs on each forward and backward graph: it puts calls for regions."""

from __future__ import annotations

import hashlib
import operator
import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch
from torch._inductor.custom_graph_pass import CustomGraphPass
from torch._inductor.pattern_matcher import stable_topological_sort
from torch.fx.node import map_arg

from lowdialect.errors import Error
from lowtools.torch.compiler.explain import PlacedRegion, explain
from lowtools.torch.compiler.launch import REGIONS, CompiledRegion
from lowtools.torch.compiler.regions import find_regions
from lowtools.torch.compiler.sizes import example_of, inverse, memory_order
from lowtools.torch.compiler.source import source_of_region
from lowtools.torch.compiler.support import GraphSupport

_ATEN = torch.ops.aten


class ReplaceRegions(CustomGraphPass):  # type: ignore[misc]
    def __init__(self, earlier: Callable[[Any], None] | None = None) -> None:
        """`earlier` is the user's own pass in the same place."""
        self._earlier = earlier

    def uuid(self) -> None:
        """Inductor must not cache the graph, whose calls name what only this process holds."""

    def __call__(self, graph: Any) -> None:
        if self._earlier is not None:
            self._earlier(graph)
        replace_regions(graph)


def replace_regions(graph: Any) -> list[PlacedRegion]:
    """Gives the regions that now run in our kernels."""
    nodes = list(graph.nodes)
    symbols = _symbols(graph)
    support = GraphSupport(nodes, symbols)
    placed = []
    for region in find_regions(nodes, support.kinds, support.free):
        source = source_of_region(region, symbols)
        device = region.outputs[0].meta["val"].device
        name = hashlib.sha256(repr((source, device)).encode()).hexdigest()[:12]
        compiled = REGIONS.setdefault(name, CompiledRegion(source, device))
        sizes = tuple(example_of(symbols[each].meta["val"]) for each in source.symbols)
        placed.append(PlacedRegion(name, region, compiled, sizes))
    failures = _compile_all(placed)
    replaced: dict[Any, Any] = {}
    for each in placed:
        if each.name not in failures:
            _insert_call(graph, each, symbols, replaced)
    for old, new in replaced.items():
        old.replace_all_uses_with(new)
    stable_topological_sort(graph)
    for node in reversed(nodes):  # `eliminate_dead_code` keeps attention, which may draw numbers.
        if node in support.kinds and not node.users:
            graph.erase_node(node)
    graph.eliminate_dead_code()
    left = set(graph.nodes)
    explain([node for node in nodes if node in left], placed, support, failures)
    return [each for each in placed if each.name not in failures]


def _symbols(graph: Any) -> dict[Any, Any]:
    """A node for each symbol that is an input, or the size of one."""
    found: dict[Any, Any] = {}
    inputs = graph.find_nodes(op="placeholder")

    def is_new(size: Any) -> bool:
        is_backed = isinstance(size, torch.SymInt) and size.node.hint is not None
        # The symbols are passed as sizes, which cannot be negative.
        is_size = is_backed and size.node.expr.is_Symbol and size.node.expr.is_nonnegative
        return bool(is_size and size.node.expr not in found)

    for node in inputs:
        if is_new(value := node.meta.get("val")):
            found[value.node.expr] = node
    for node in inputs:
        for axis, size in enumerate(getattr(node.meta.get("val"), "shape", ())):
            if is_new(size):
                with graph.inserting_after(inputs[-1]):
                    found[size.node.expr] = _call(graph, _ATEN.sym_size.int, node, axis)
    return found


def _compile_all(placed: Sequence[PlacedRegion]) -> dict[str, str]:
    """Each thread waits for a process. Gives the errors, by the names of their regions."""

    def failure(each: PlacedRegion) -> str | None:
        try:
            each.compiled.compiled(each.sizes)
        except Error as error:
            return error.message
        return None

    distinct = {each.name: each for each in placed}
    with ThreadPoolExecutor(os.cpu_count()) as threads:
        outcomes = dict(zip(distinct, threads.map(failure, distinct.values()), strict=True))
    failures = {name: message for name, message in outcomes.items() if message}
    for name, message in failures.items():
        warnings.warn(f"lowdialect leaves the region {name} to Inductor: {message}", stacklevel=2)
    return failures


def _call(graph: Any, target: Any, *arguments: Any, **keywords: Any) -> Any:
    node = graph.call_function(target, arguments, keywords)
    values = map_arg(arguments, lambda each: each.meta["val"])
    node.meta["val"] = target(*values, **keywords)
    return node


def _insert_call(
    graph: Any, placed: PlacedRegion, symbols: Mapping[Any, Any], replaced: dict[Any, Any]
) -> None:
    def permuted(node: Any, order: list[int]) -> Any:
        return node if order == sorted(order) else _call(graph, _ATEN.permute.default, node, order)

    region = placed.region
    example = region.outputs[0].meta["val"]
    with graph.inserting_before(region.nodes[-1]), example.fake_mode:
        inputs = [permuted(node, memory_order(node.meta["val"])) for node in region.inputs]
        if own := placed.compiled.source.symbols:
            kind = {"dtype": torch.int8, "device": example.device}
            shape = [*(symbols[each] for each in own), 0]
            inputs.insert(0, _call(graph, _ATEN.empty.memory_format, shape, **kind))
        call = _call(graph, torch.ops.lowdialect.region.default, placed.name, inputs)
        for number, node in enumerate(region.outputs):
            result = _call(graph, operator.getitem, call, number)
            replaced[node] = permuted(result, inverse(memory_order(node.meta["val"])))
