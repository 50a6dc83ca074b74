"""Loop nests: stores at each point of some parallel loops. One nest is one kernel.

A nest's loops are split until no address needs a division, which makes a reshape a matter of
strides, and then joined wherever every address allows it.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, permutations
from typing import NamedTuple

from lowpasses.frontend.buffers import SourceBuffer
from lowpasses.frontend.expressions import Expr, Fold, Load, postorder, rewritten
from lowpasses.frontend.graph import Node
from lowpasses.frontend.indices import (
    AffineIndex,
    Dimension,
    Loops,
    Places,
    Quotient,
    counters,
    extents,
    fixed,
    flattened,
    unflattened,
)
from lowpasses.frontend.sizes import exact_quotient, guess, is_natural, product

_LONGEST_LOOP = 2**31 - 1


class Store(NamedTuple):
    node: Node
    buffer: SourceBuffer
    address: AffineIndex
    value: Expr


@dataclass(frozen=True)
class Nest:
    loops: Loops
    stores: tuple[Store, ...]

    @cached_property
    def parts(self) -> list[Expr]:
        return postorder(store.value for store in self.stores)

    @cached_property
    def loads(self) -> list[Load]:
        return [each for each in self.parts if isinstance(each, Load)]

    @cached_property
    def folds(self) -> list[Fold]:
        return [each for each in self.parts if isinstance(each, Fold)]

    @property
    def addresses(self) -> list[AffineIndex]:
        return [each.address for each in self.stores] + [each.address for each in self.loads]

    @property
    def buffers(self) -> list[SourceBuffer]:
        return [each.buffer for each in self.loads] + [each.buffer for each in self.stores]

    @cached_property
    def indices(self) -> list[AffineIndex]:
        """Every index, with the dividends of its quotients."""
        found = [store.address for store in self.stores]
        found += (index for part in self.parts for index in part.indices)
        inner = [x.dividend for index in found for x in index.walk() if isinstance(x, Quotient)]
        return list(dict.fromkeys(found + inner))

    @property
    def rows(self) -> Loops:
        """The loops that its reductions depend on."""
        return tuple(x for x in self.loops if any(x in fold.loops for fold in self.folds))

    def at(self, places: Places, loops: Mapping[Dimension, Loops]) -> Nest:
        """`loops` gives those that take an old one's place, and `places` its counter."""

        def replaced(old: Loops) -> Loops:
            return tuple(new for loop in old for new in loops.get(loop, (loop,)))

        values = rewritten([store.value for store in self.stores], places, bound=replaced)
        stores = (
            store._replace(address=store.address.at(places), value=value)
            for store, value in zip(self.stores, values, strict=True)
        )
        return Nest(replaced(self.loops), tuple(stores))

    def normalised(self) -> Nest:
        every = [*self.loops, *(loop for fold in self.folds for loop in fold.over)]
        units = [loop for loop in every if loop.extent == 1]
        nest = self.at(dict.fromkeys(units, fixed(0)), dict.fromkeys(units, ())) if units else self
        for steps in (Nest._splits, Nest._joins):
            while (better := next(steps(nest), None)) is not None:
                nest = better
        return nest

    def _splits(self) -> Iterator[Nest]:
        quotients = (x for index in self.indices for x, _ in index.parts if isinstance(x, Quotient))
        for quotient in quotients:
            for loop, factor in quotient.dividend.parts:
                inner = exact_quotient(quotient.divisor, factor)
                if not isinstance(loop, Dimension) or inner is None or not is_natural(inner):
                    continue
                outer = exact_quotient(loop.extent, inner)
                if outer is not None and 1 not in (inner, outer) and outer != 0:
                    high = Dimension(loop.kind, f"{loop.name}h", outer)
                    low = Dimension(loop.kind, f"{loop.name}l", inner)
                    yield self.at({loop: high.index * inner + low.index}, {loop: (high, low)})

    def _joins(self) -> Iterator[Nest]:
        orders = [fold.over for fold in self.folds]
        neighbours = dict.fromkeys(pair for over in orders for pair in pairwise(over))
        everywhere = [
            pair
            for pair in neighbours
            if all(pair in pairwise(over) or not set(pair) & set(over) for over in orders)
        ]
        for outer, inner in (*permutations(self.loops, 2), *everywhere):
            extent = outer.extent * inner.extent
            is_short = not isinstance(extent, int) or 0 < extent <= _LONGEST_LOOP
            steps = ((index.factor(outer), index.factor(inner)) for index in self.indices)
            if is_short and all(long == short * inner.extent for long, short in steps):
                both = Dimension(inner.kind, f"{outer.name}+{inner.name}", extent)
                yield self.at({outer: fixed(0), inner: both.index}, {outer: (), inner: (both,)})

    def joined_with(self, other: Nest) -> Nest | None:
        """One nest with the stores of both, which walks the arrays that they share in step.

        Any pairing of their points would be right. `other` may have only this one's rows.
        """
        by_reach = sorted(self.loads, key=lambda load: -len(load.loops.intersection(self.loops)))
        theirs = {load.node for load in other.loads}
        shared = list(dict.fromkeys(load.node for load in by_reach if load.node in theirs))
        size = product(extents(other.loops))
        fitting = [x for x in (self.loops, self.rows) if product(extents(x)) == size]
        if not (shared and fitting):
            return None
        own = self._outermost_first(fitting[0], shared)
        order = other._outermost_first(other.loops, shared)
        subscripts = unflattened(flattened(counters(own), extents(own)), extents(order))
        moved = other.at(dict(zip(order, subscripts, strict=True)), {})
        return Nest(self.loops, self.stores + moved.stores).normalised()

    def _outermost_first(self, loops: Loops, nodes: Sequence[Node]) -> list[Dimension]:
        addresses = [
            max(
                (load.address for load in self.loads if load.node is node),
                key=lambda address: len(address.loops.intersection(self.loops)),
            )
            for node in nodes
        ]
        addresses.append(self.stores[0].address)
        return sorted(loops, key=lambda x: [-abs(guess(each.factor(x))) for each in addresses])
