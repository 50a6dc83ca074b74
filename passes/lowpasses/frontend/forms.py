"""Which loops of a nest a kernel's tiles lie along, if any kernel can run it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from lowpasses.frontend.expressions import Expr, Fold, Load, all_of
from lowpasses.frontend.indices import AffineIndex, Dimension, Loops
from lowpasses.frontend.nests import Nest
from lowpasses.frontend.sizes import guess, is_natural

_MOST_ACCUMULATORS = 3
_WIDEST_HEAD = 256

UNIT_M = Dimension("parallel", "m", 1)
UNIT_N = Dimension("parallel", "n", 1)
UNIT_K = Dimension("reduced", "k", 1)
"""A product's tiles have all three axes, even where it has no such loop."""


@dataclass(frozen=True)
class Form:
    """A tile's rows follow `row` and its columns `column`. Other loops give one index at a time."""

    kind: Literal["map", "reduce", "product", "attention"]
    row: Dimension | None
    column: Dimension | None
    inner: Mapping[Loops, Dimension]
    """For the loops of each fold: the one that its tiles follow."""


def form_of(nest: Nest) -> Form | None:
    hows = {fold.how for fold in nest.folds}
    if any(fold.multiplies for fold in nest.folds):
        if any(not store.address.loops.issuperset(nest.loops) for store in nest.stores):
            return None
        return _product_form(nest) if hows == {"dot"} else _attention_form(nest)
    return _reduction_form(nest) if hows else _map_form(nest)


def factors_of(nest: Nest, form: Form) -> list[tuple[Expr, Dimension, Dimension]]:
    """Each operand of a product, with the loops along its rows and its columns.

    They come in pairs. Attention has three: its queries, keys and values.
    """
    if form.kind not in ("product", "attention"):
        return []
    m, n = form.row, form.column
    assert m and n
    first, last = nest.folds[0], nest.folds[-1]
    k = form.inner[first.over]
    if form.kind == "product":
        return [x for fold in nest.folds for x in ((fold.terms[0], m, k), (fold.terms[1], k, n))]
    (j,) = last.over
    queries, keys = sorted(first.terms, key=lambda factor: j in factor.loops)
    return [(queries, m, k), (keys, k, j), (last.terms[1], j, n)]


def gathered_loops(address: AffineIndex) -> frozenset[Dimension]:
    """The loops that no stride can follow, so that their share of the address is computed."""
    parts = tuple(
        x for x in address.parts if not (isinstance(x[0], Dimension) and is_natural(x[1]))
    )
    return AffineIndex(parts).loops


def _can_tile(addresses: Iterable[AffineIndex], *loops: Dimension | None) -> bool:
    """A gather's indices have one axis."""
    return all(len(gathered_loops(each).intersection(loops)) < 2 for each in addresses)


def _longest(loops: Iterable[Dimension]) -> Dimension | None:
    """The last of equals. Any `?` is taken to be long."""
    ordered = sorted(loops, key=lambda x: (not isinstance(x.extent, int), guess(x.extent)))
    return ordered[-1] if ordered else None


def _densest(loops: Sequence[Dimension], addresses: Iterable[AffineIndex]) -> Dimension | None:
    """The loop along which the first of `addresses` that has one is contiguous."""
    dense = (loop for each in addresses for loop in loops if each.factor(loop) == 1)
    return next(dense, None) or _longest(loops)


def _map_form(nest: Nest) -> Form:
    column = _densest(nest.loops, nest.addresses)
    rows = [x for x in nest.loops if x != column and _can_tile(nest.addresses, x, column)]
    wide = [each for each in nest.addresses if column in each.loops]
    return Form("map", _densest(rows, wide), column, {})


def _reduction_form(nest: Nest) -> Form | None:
    rows = nest.rows
    if any(store.address.loops not in ({*rows}, {*nest.loops}) for store in nest.stores):
        return None
    column = _densest([loop for loop in nest.loops if loop not in rows], nest.addresses)
    inner = {
        fold.over: loop
        for fold in nest.folds
        if fold.how != "scan" and (loop := _densest(fold.over, nest.addresses))
    }
    columns = column, *inner.values()
    fit = [x for x in rows if all(_can_tile(nest.addresses, x, each) for each in columns)]
    wide = [each for each in nest.addresses if not each.loops.issubset(rows)]
    return Form("reduce", _densest(fit, wide), column, inner)


def _own_loops(nest: Nest, side: Expr, *others: Expr) -> list[Dimension]:
    return [x for x in nest.loops if x in side.loops and all(x not in y.loops for y in others)]


def _product_form(nest: Nest) -> Form | None:
    first, *siblings = nest.folds
    lhs, rhs = first.terms
    for fold in siblings:
        is_alike = [(x.loops, x.dtype) for x in fold.terms] == [
            (x.loops, x.dtype) for x in first.terms
        ]
        if not (is_alike and fold.over == first.over and {lhs, rhs} & {*fold.terms}):
            return None
    if len(nest.folds) > _MOST_ACCUMULATORS or any(all_of(Fold, x.terms) for x in nest.folds):
        return None
    m = _longest(_own_loops(nest, lhs, rhs)) or UNIT_M
    n = _longest(_own_loops(nest, rhs, lhs)) or UNIT_N
    k = _longest(first.over) or UNIT_K
    fits = _can_tile(nest.addresses, m, n, k)
    return Form("product", m, n, {first.over: k}) if fits else None


def _attention_form(nest: Nest) -> Form | None:
    if [fold.how for fold in nest.folds] != ["dot", "attend"]:
        return None
    product, fold = nest.folds
    if len(fold.over) != 1 or len(product.over) != 1:
        return None
    (j,), (k,) = fold.over, product.over
    score, values = fold.terms
    queries, keys = sorted(product.terms, key=lambda factor: j in factor.loops)
    widths = _own_loops(nest, values, score)
    if len(widths) != 1 or j in queries.loops or j not in keys.loops & values.loops:
        return None
    (d,) = widths
    m = _longest(_own_loops(nest, queries, keys, values)) or UNIT_M
    is_narrow = all(isinstance(x.extent, int) and 0 < x.extent <= _WIDEST_HEAD for x in (k, d))
    is_plain = all(
        isinstance(each, Load) and gathered_loops(each.address).isdisjoint((m, j, k, d))
        for each in (queries, keys, values)
    )
    fits = is_narrow and is_plain and _can_tile(nest.addresses, m, j, d)
    return Form("attention", m, d, {fold.over: j, product.over: k}) if fits else None
