"""Cuts a graph into kernels. A fusion that leads nowhere is forbidden, and the cut is redone."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from lowdialect.abi import ArrayView
from lowdialect.diagnostics import OpError
from lowdialect.dtypes import size_of
from lowpasses.frontend.attention import AttentionFinder, absorbed_by
from lowpasses.frontend.dataflow import ArrayGraph
from lowpasses.frontend.elements import held_type
from lowpasses.frontend.expressions import Expr, Fold, Load, Read, all_of, rewritten
from lowpasses.frontend.graph import Node, NodeMaker, live_nodes
from lowpasses.frontend.groups import NoKernel, Partition, Restraints
from lowpasses.frontend.indices import AffineIndex, Dimension, Loops, counters, loops_over
from lowpasses.frontend.nests import Nest, Store
from lowpasses.frontend.parts import distributed
from lowpasses.frontend.sizes import floor_quotient, is_natural
from lowpasses.frontend.worth import is_used_once, shares_of


class FusedNest(NamedTuple):
    nest: Nest
    nodes: list[Node]
    """All that it computes."""


def cut_into_kernels(graph: ArrayGraph, *, modest: bool) -> list[FusedNest]:
    """With `modest`, a kernel has one reduction at most, or one product with one output."""
    return _Cutter(graph, modest=modest).kernels()


class _Cutter:
    def __init__(self, graph: ArrayGraph, *, modest: bool) -> None:
        nodes = list(distributed(live_nodes(graph.maker.nodes, graph.outputs)))
        self._outputs = [part for output in graph.outputs for part in output.parts or [output]]
        self._nodes = live_nodes(nodes, self._outputs)
        self._restraints = Restraints(one_output=modest)
        self._plain_products: dict[Node, Fold] = {}
        """What each attention was before it was found."""
        self._copies: dict[tuple[Expr, Loops], Node] = {}
        if modest:
            self._restraints.elementwise_only.update(node for node in self._nodes if node.fold)
            return
        finder = AttentionFinder(self._nodes)
        for node in self._nodes:
            if node.fold and (attention := finder.attention(node)):
                self._plain_products[node] = node.fold
                node.absorbed = absorbed_by(node, attention)
                node.value = attention
        for node in live_nodes(self._nodes, self._outputs):
            if node.fold and (count := shares_of(node.fold, node.loops)) > 1:
                self._share_out(node, node.fold, count)

    def _share_out(self, node: Node, fold: Fold, count: int) -> None:
        """Reduce `count` parts of the first loop side by side, and then their results."""
        first, *others = fold.over
        share = Dimension("parallel", "share", count)
        (inner,) = loops_over([floor_quotient(first.extent, count)], "reduced")
        terms = rewritten(fold.terms, {first: share.index * inner.extent + inner.index})
        partial = Fold(held_type(fold.dtype), fold.how, (inner, *others), tuple(terms))
        partials = self._copy(partial, (*node.loops, share), node)
        (outer,) = loops_over([count], "reduced")
        node.value = Fold(
            fold.dtype, fold.how, (outer,), (*rewritten([partials], {share: outer.index}),)
        )

    def kernels(self) -> list[FusedNest]:
        while True:
            self._settle_operands()
            try:
                partition = Partition(live_nodes(self._nodes, self._outputs), self._restraints)
                nests = partition.nests()
            except NoKernel as failure:
                self._restrain(failure.folds)
                continue
            hasty = dict.fromkeys(store.buffer for store in _hasty_stores(nests))
            if not hasty:
                return [FusedNest(nest, partition.computed_by(nest)) for nest in nests]
            for output in self._outputs:
                if output.home and output.home.buffer in hasty:
                    self._write_last(output)

    def _copy(self, value: Expr, loops: Loops, user: Node) -> Read:
        """A read of `value` from memory, in which it lies in the order of `loops`."""
        read = NodeMaker().read_of(user.op, user.name, value, loops)
        if isinstance(value, Read):
            read.node.op, read.node.name = value.node.op, value.node.name
        assert read.node.value is not None
        node = self._copies.setdefault((read.node.value, read.node.loops), read.node)
        if node in self._nodes[self._nodes.index(user) :]:
            self._nodes.remove(node)
        if node not in self._nodes:
            self._nodes.insert(self._nodes.index(user), node)
        self._restraints.stored.add(node)
        return Read(read.dtype, node, read.subscripts)

    def _settle_operands(self) -> None:
        """An operand is loaded, unless it is cheap and no two tiles would compute it."""
        restraints = self._restraints
        is_cheap: dict[Node, bool] = {}
        for node in live_nodes(self._nodes, self._outputs):
            is_cheap[node] = not (node.fold or node.parts or node in restraints.stored) and all(
                is_cheap.get(each, False) for each in node.needs
            )
            if node.fold is None or not node.fold.multiplies:
                continue
            may_compute = node.fold.how == "dot" and node not in restraints.elementwise_only
            for factor in _operands(node.fold):
                source = factor.node
                if source.value is None:
                    continue
                if not is_cheap.get(source):
                    restraints.stored.add(source)
                elif may_compute and is_used_once(factor, node):
                    restraints.computes_operands.add(node)
                else:
                    whole = Read(source.dtype, source, counters(source.loops))
                    copy = self._copy(whole, source.loops, node).node
                    _replace(node, factor, Read(factor.dtype, copy, factor.subscripts))

    def _restrain(self, folds: Sequence[Node]) -> None:
        """One step towards a kernel for each of `folds` alone, with operands laid out to suit."""
        restraints = self._restraints
        if free := [node for node in folds if node not in restraints.elementwise_only]:
            restraints.elementwise_only.update(free)
            return
        if empty := next((node for node in folds if 0 in node.shape), None):
            raise OpError(empty.op, f"the result of {empty.op.name} has no elements; remove the op")
        assert not restraints.alone.issuperset(folds), "a lone reduction always has a kernel"
        for node in folds:
            assert node.fold is not None
            if node in self._plain_products:
                node.value = self._plain_products.pop(node)
                node.absorbed = []
                restraints.elementwise_only.remove(node)
                continue
            restraints.alone.add(node)
            for factor in _operands(node.fold) if node.fold.multiplies else ():
                if not all(index.is_linear for index in factor.subscripts):
                    _replace(node, factor, self._copy(factor, node.loops + node.fold.over, node))

    def _write_last(self, output: Node) -> None:
        assert output.value is not None and output not in self._restraints.last
        output.value = self._copy(output.value, output.loops, output)
        self._restraints.last.add(output)


def _operands(fold: Fold) -> list[Read]:
    factors = [term for each in all_of(Fold, [fold]) if each.how == "dot" for term in each.terms]
    return [each for each in (*factors, fold.terms[1]) if isinstance(each, Read)]


def _replace(node: Node, old: Expr, new: Expr) -> None:
    assert node.value is not None
    (node.value,) = rewritten([node.value], {}, lambda part: new if part is old else part)


def _hasty_stores(nests: Sequence[Nest]) -> Iterator[Store]:
    """Those that overwrite what the caller passed while it is still needed."""
    for place, nest in enumerate(nests):
        folded = all_of(Load, [term for fold in nest.folds for term in fold.terms])
        for store in nest.stores:
            for reader in nests[place:]:
                for load in reader.loads:
                    if load.buffer is not store.buffer or not load.node.is_given:
                        continue
                    in_place = reader is nest and load.address == store.address
                    if not (in_place and load not in folded) and _may_meet(load, store):
                        yield store


def _may_meet(load: Load, store: Store) -> bool:
    first = load.address.bounds()
    second = store.address.bounds()
    if (
        first
        and second
        and (is_natural(first[0] - second[1] - 1) or is_natural(second[0] - first[1] - 1))
    ):
        return False
    views = [_static_view(each, load.dtype) for each in (load.address, store.address)]
    return views[0] is None or views[1] is None or views[0].overlaps(views[1])


def _static_view(address: AffineIndex, dtype: str) -> ArrayView | None:
    axes = [(loop.extent, step) for loop, step in address.parts if isinstance(loop, Dimension)]
    static = [
        (size, step) for size, step in axes if isinstance(size, int) and isinstance(step, int)
    ]
    if not address.is_linear or static != axes or not isinstance(address.offset, int):
        return None
    shape = tuple(size for size, _ in static)
    return ArrayView(address.offset * size_of(dtype), dtype, shape, tuple(x for _, x in static))
