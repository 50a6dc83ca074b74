"""Groups of nodes, each of which becomes the kernels that compute its nodes.

Nodes are taken in order. A reduction or a product starts a group, and any other node joins the
groups of its inputs if the result is still one kernel that pays. A node that depends on no group is
computed wherever it is used. What passes between groups goes through memory.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import combinations

from lowdialect.dtypes import size_of
from lowpasses.frontend.expressions import Expr, Fold, Load, Read, all_of, element_at, rewritten
from lowpasses.frontend.forms import form_of, gathered_loops
from lowpasses.frontend.graph import Home, Node, new_home
from lowpasses.frontend.indices import counters, extents, flattened, unflattened
from lowpasses.frontend.nests import Nest, Store
from lowpasses.frontend.sizes import guess
from lowpasses.frontend.worth import (
    is_short_map,
    pays,
    points,
    product_cost,
    repeats_work,
    siblings_pay,
)

_MOST_RECOMPUTED_LOADS = 16


class NoKernel(Exception):
    """These reductions cannot be computed as they are grouped."""

    def __init__(self, folds: Iterable[Node] = ()) -> None:
        self.folds = list(folds)


@dataclass
class Restraints:
    """What fusion must not do."""

    stored: set[Node] = field(default_factory=set)
    """These go through memory to any other group."""
    computes_operands: set[Node] = field(default_factory=set)
    """Any other product only loads its operands."""
    elementwise_only: set[Node] = field(default_factory=set)
    """A node joins the group of one of these only if it reads that element for element."""
    alone: set[Node] = field(default_factory=set)
    last: set[Node] = field(default_factory=set)
    """Outputs that are written after all else."""
    one_output: bool = False
    """A product with several outputs runs once for each."""


@dataclass(eq=False)
class _Group:
    members: list[Node]


class Partition:
    def __init__(self, nodes: Sequence[Node], restraints: Restraints) -> None:
        self._nodes = nodes
        self._restraints = restraints
        self._order = {node: place for place, node in enumerate(nodes)}
        self._needs = {node: node.needs for node in nodes}
        self._groups: dict[Node, _Group] = {}
        self._homes: dict[Node, Home] = {}
        self._recomputed: dict[Node, Expr] = {}
        self._cost_alone: dict[Node | None, float] = {}
        for node in nodes:
            if not node.is_given:
                self._place(node)
        self._stored = self._stored_nodes()
        self._store_in_outputs()

    def _home(self, node: Node) -> Home:
        if node not in self._homes:
            self._homes[node] = node.home or new_home(node.name, node.dtype, node.loops)
        return self._homes[node]

    def _expanded(self, node: Node, known: dict[Node, Expr]) -> Expr:
        """A node's value, which loads whatever is neither `known` nor recomputed everywhere."""

        def finish(part: Expr) -> Expr:
            if not isinstance(part, Read):
                return part
            places = dict(zip(part.node.loops, part.subscripts, strict=True))
            if (value := known.get(part.node) or self._recomputed.get(part.node)) is None:
                buffer, address = self._home(part.node)
                return Load(part.dtype, part.node, buffer, address.at(places))
            inner = {x for x, at in places.items() if any(y.kind != "parallel" for y in at.loops)}
            if inner and any(fold.loops & inner for fold in all_of(Fold, [value])):
                raise NoKernel  # A reduction would run in each step of another.
            return element_at(value, part.node.loops, part.subscripts)

        assert node.value is not None
        (value,) = rewritten([node.value], {}, finish)
        if node.fold is None:
            return value
        assert isinstance(value, Fold)
        return Fold(value.dtype, value.how, value.over, value.terms, node)

    def _inlined(self, nodes: Sequence[Node], is_inlined: Callable[[Node], bool]) -> list[Node]:
        """`nodes`, and all behind them that a kernel would compute, in order."""
        found = dict.fromkeys(nodes)
        for node in (pending := list(nodes)):
            new = [each for each in self._needs[node] if each not in found and is_inlined(each)]
            found |= dict.fromkeys(new)
            pending += new
        return sorted(found, key=self._order.__getitem__)

    def _lone_nests(self, nodes: Sequence[Node], is_inlined: Callable[[Node], bool]) -> list[Nest]:
        known: dict[Node, Expr] = {}
        for node in self._inlined(nodes, is_inlined):
            known[node] = self._expanded(node, known)
        return [Nest(x.loops, (Store(x, *self._home(x), known[x]),)).normalised() for x in nodes]

    def _is_kernel(self, nest: Nest) -> bool:
        products = (fold for fold in nest.folds if fold.how == "dot")
        plain = (fold for fold in products if fold.origin not in self._restraints.computes_operands)
        are_loaded = all(isinstance(factor, Load) for fold in plain for factor in fold.terms)
        return are_loaded and form_of(nest) is not None

    def _pays(self, nest: Nest) -> bool:
        form = form_of(nest) if self._is_kernel(nest) else None
        alone = self._cost_alone.get(nest.folds[-1].origin, 0) if nest.folds else 0
        return form is not None and not repeats_work([nest]) and pays(nest, form, alone)

    def _place(self, node: Node) -> None:
        restraints = self._restraints
        inputs = list(dict.fromkeys(filter(None, map(self._groups.get, self._needs[node]))))
        if not (inputs or node.fold or node.home or node in restraints.stored):
            value = self._expanded(node, {})
            if len(all_of(Load, [value])) <= _MOST_RECOMPUTED_LOADS:
                self._recomputed[node] = value
                return
            restraints.stored.add(node)
        own = self._groups[node] = _Group([node])
        if node.fold and node.fold.multiplies:
            (nest,) = self._lone_nests([node], lambda _: False)
            if (form := form_of(nest)) is None:
                raise NoKernel([node])
            self._cost_alone[node] = product_cost(nest, form)
            return
        # A product's epilogue costs least, and the latest group is the least likely to be needed.
        inputs.sort(key=lambda x: (_multiplies(x), self._order[x.members[-1]]), reverse=True)
        for other in inputs:
            if self._can_join(node, own, other):
                own = self._merge(own, other)

    def _can_join(self, node: Node, own: _Group, other: _Group) -> bool:
        if not self._may_merge(own, other):
            return False
        members = {*own.members, *other.members}
        inside = [read for read in node.reads if read.node in members]
        is_plain = (
            len(own.members) == 1
            and not node.fold
            and all(
                (read.node.loops, read.subscripts) == (node.loops, counters(node.loops))
                for read in inside
            )
        )
        if is_plain and len(inside) == len(node.reads) == 1 and not node.home:
            return True
        if not (is_plain or members.isdisjoint(self._restraints.elementwise_only)):
            return False
        try:
            return self._pays(*self._lone_nests([node], members.__contains__))
        except NoKernel:
            return False

    def _may_merge(self, first: _Group, second: _Group) -> bool:
        """Not if one needs the other by way of a third."""
        restraints = self._restraints
        members = [*first.members, *second.members]
        if any(x.parts or x in restraints.alone or x in restraints.last for x in members):
            return False
        behind = [x for x in self._inputs(first) + self._inputs(second) if x not in (first, second)]
        seen = set(behind)
        for group in behind:
            behind += (new := [each for each in self._inputs(group) if each not in seen])
            seen.update(new)
        return seen.isdisjoint((first, second))

    def _inputs(self, group: _Group) -> list[_Group]:
        needs = (self._groups.get(each) for node in group.members for each in self._needs[node])
        return [each for each in dict.fromkeys(needs) if each not in (None, group) and each]

    def _merge(self, first: _Group, second: _Group) -> _Group:
        both = _Group(sorted(first.members + second.members, key=self._order.__getitem__))
        self._groups |= dict.fromkeys(both.members, both)
        return both

    def _stored_nodes(self) -> set[Node]:
        """What other groups need; or what that follows from, where this moves no more bytes."""
        fixed = {x for x in self._groups if x.home or x in self._restraints.stored}
        stored = fixed | {
            need
            for node, group in self._groups.items()
            for need in self._needs[node]
            if self._groups.get(need, group) is not group
        }
        for node in reversed(self._nodes):
            if node in stored and node not in fixed and not node.fold:
                new = [x for x in self._needs[node] if x in self._groups and x not in stored]
                reads = (
                    size_of(x.dtype) * min(points(x.loops), points(node.loops))
                    for x in self._needs[node]
                )
                if sum(reads) + sum(map(_bytes, new)) <= 2 * _bytes(node):
                    stored.remove(node)
                    stored.update(new)
        return stored

    def _store_in_outputs(self) -> None:
        """A node that the caller sees anyway needs no temporary."""
        for output in self._nodes:
            if not (output.home and isinstance(read := output.value, Read)):
                continue
            node = read.node
            is_free = (
                node in self._stored and not node.home and self._home(node).buffer.stated is None
            )
            if not is_free or self._groups[node] is not self._groups[output]:
                continue
            place = flattened(read.subscripts, node.shape)
            order = sorted(output.loops, key=lambda loop: -guess(place.factor(loop)))
            is_whole = points(node.loops) == points(output.loops) and output.home.buffer.stated
            if is_whole and (place - flattened(counters(order), extents(order))).bounds() == (0, 0):
                inverse = unflattened(flattened(counters(node.loops), node.shape), extents(order))
                address = output.home.address.at(dict(zip(order, inverse, strict=True)))
                self._homes[node] = Home(output.home.buffer, address)
                self._stored.remove(output)

    def _is_computed_with(self, members: Collection[Node]) -> Callable[[Node], bool]:
        return lambda node: node in members or (node in self._groups and node not in self._stored)

    def _nests(self, members: Sequence[Node]) -> list[Nest]:
        """The kernels of a group: as few as its stores allow."""
        stored = [node for node in members if node in self._stored and not node.parts]
        try:
            lone = self._lone_nests(stored, self._is_computed_with(set(members)))
        except NoKernel:
            raise NoKernel(node for node in members if node.fold) from None
        nests: list[Nest] = []
        for nest in sorted(lone, key=lambda each: (-points(each.loops), not each.folds)):
            for place, earlier in enumerate(nests):
                if (both := earlier.joined_with(nest)) and self._gains(both, earlier, nest):
                    nests[place] = both
                    break
            else:
                nests.append(nest)
        is_wasteful = repeats_work(nests) and not self._restraints.one_output
        if is_wasteful or not all(map(self._is_kernel, nests)):
            raise NoKernel(node for node in members if node.fold)
        return nests

    def _gains(self, both: Nest, first: Nest, second: Nest) -> bool:
        if self._restraints.one_output and any(fold.multiplies for fold in both.folds):
            return False
        if _gathers(both) > _gathers(first) + _gathers(second) or not self._pays(both):
            return False
        if len(both.folds) < len(first.folds) + len(second.folds):
            return True
        is_even = (
            len({any(fold.multiplies for fold in each.folds) for each in (first, second)}) == 1
        )
        shares_loads = len(both.loads) < len(first.loads) + len(second.loads)
        return is_even and (shares_loads or is_short_map(both)) and siblings_pay(both)

    def nests(self) -> list[Nest]:
        """The function's kernels, in order."""
        found = {
            group: self._nests(group.members) for group in dict.fromkeys(self._groups.values())
        }
        while (pair := self._siblings(found)) is not None:
            first, second, nests = pair
            del found[first], found[second]
            found[self._merge(first, second)] = nests
        ordered: dict[_Group, None] = {}
        pending = sorted(found, key=self._rank, reverse=True)
        while pending:
            if missing := [each for each in self._inputs(pending[-1]) if each not in ordered]:
                pending += sorted(missing, key=self._rank, reverse=True)
            else:
                ordered[pending.pop()] = None
        return [nest for group in ordered for nest in found[group]]

    def _rank(self, group: _Group) -> tuple[bool, int]:
        return group.members[0] in self._restraints.last, self._order[group.members[0]]

    def _siblings(
        self, found: dict[_Group, list[Nest]]
    ) -> tuple[_Group, _Group, list[Nest]] | None:
        """Two groups that read one array, and that take fewer kernels together."""
        loaded = {x: {load.node for nest in found[x] for load in nest.loads} for x in found}
        for first, second in combinations(found, 2):
            members = sorted(first.members + second.members, key=self._order.__getitem__)
            if (
                loaded[first].isdisjoint(loaded[second])
                or not self._restraints.elementwise_only.isdisjoint(members)
                or first in self._inputs(second)
                or second in self._inputs(first)
                or not self._may_merge(first, second)
            ):
                continue
            try:
                nests = self._nests(members)
            except NoKernel:
                continue
            if len(nests) < len(found[first]) + len(found[second]):
                return first, second, nests
        return None

    def computed_by(self, nest: Nest) -> list[Node]:
        """The nodes whose values a kernel computes."""
        loaded = {load.node for load in nest.loads}
        return self._inlined([x.node for x in nest.stores], lambda node: node not in loaded)


def _multiplies(group: _Group) -> bool:
    return any(node.fold and node.fold.multiplies for node in group.members)


def _bytes(node: Node) -> int:
    return size_of(node.dtype, points(node.loops))


def _gathers(nest: Nest) -> int:
    return sum(bool(gathered_loops(address)) for address in nest.addresses)
