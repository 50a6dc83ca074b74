"""Finds attention: a product of a softmax of some function of a product.

The function may scale, cap, bias and mask the scores in any way. A softmax does not change when a
row is shifted, so it does not matter what the source subtracts before it takes powers.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import inf

from lowpasses.frontend.expressions import (
    Apply,
    Constant,
    Expr,
    Fold,
    IndexValue,
    Read,
    all_of,
    element_at,
    postorder,
    rewritten,
)
from lowpasses.frontend.graph import Node
from lowpasses.frontend.indices import AffineIndex, Dimension, fixed
from lowpasses.frontend.sizes import is_natural

_HALVES = ("f16", "bf16")
_DIVISIONS = ("divf", "divf.arcp")
_HIDING = -(2.0**15)
"""A score this far down counts for nothing beside an ordinary one: it is half of f16's least."""


class AttentionFinder:
    def __init__(self, nodes: Sequence[Node]) -> None:
        self._whole: dict[Node, Expr] = {}
        """Each elementwise node in terms of reductions and given arrays, without float casts."""
        for node in nodes:
            if node.value is not None and node.fold is None:
                self._whole[node] = self._inlined(node.value)

    def _inlined(self, value: Expr) -> Expr:
        def finish(part: Expr) -> Expr:
            if isinstance(part, Read) and part.node in self._whole:
                return element_at(self._whole[part.node], part.node.loops, part.subscripts)
            is_cast = isinstance(part, Apply) and part.name.startswith(("extf", "truncf"))
            if is_cast and not any(x.dtype.startswith("f8") for x in (part, *part.operands)):
                return part.operands[0]
            return _as_mask(part)

        return rewritten([value], {}, finish)[0]

    def attention(self, node: Node) -> Fold | None:
        """What a product computes, if it is attention's second."""
        fold = node.fold
        if fold is None or fold.how != "dot" or len(fold.over) != 1:
            return None
        for weights, values in (fold.terms, fold.terms[::-1]):
            if values.dtype in _HALVES and (score := self._score(weights, fold.over[0])):
                keys = Dimension("keys", "0", fold.over[0].extent)
                score, values = rewritten([score, values], {fold.over[0]: keys.index})
                if (score := _with_product(score, keys)) is not None:
                    return Fold(fold.dtype, "attend", (keys,), (score, values))
        return None

    def _score(self, weights: Expr, key: Dimension) -> Expr | None:
        match self._inlined(weights):
            case Apply(name=name, arguments=(power, Read() as total)) if name in _DIVISIONS:
                pass
            case Apply(name="mulf", arguments=(first, second)):
                power, inverse = (second, first) if key in second.loops else (first, second)
                if (found := _inverted(inverse)) is None:
                    return None
                total = found
            case _:
                return None
        fold = total.node.fold
        if fold is None or (fold.how, fold.over) != ("add", (key,)) or key in total.loops:
            return None
        summed = element_at(fold.terms[0], total.node.loops, total.subscripts)
        if not (isinstance(power, Apply) and power.name == "exp"):
            return None
        if not _are_equal(self._inlined(summed), power):
            return None
        match power.operands[0]:
            case Apply(name="subf", arguments=(score, peak)) if key not in peak.loops:
                return score
        return power.operands[0]


def _are_equal(first: Expr, second: Expr) -> bool:
    """A reshape leaves 0 for a loop of one step, where an elementwise op leaves its counter."""
    units = {loop: fixed(0) for loop in first.loops | second.loops if loop.extent == 1}
    return len(set(rewritten([first, second], units))) == 1


def _inverted(value: Expr) -> Read | None:
    match value:
        case Apply(name=name, arguments=(Constant(value=1), Read() as total)) if name in _DIVISIONS:
            return total
    return None


def _with_product(score: Expr, keys: Dimension) -> Expr | None:
    """With the one product that varies along the keys computed in place."""
    reads = [each for each in all_of(Read, [score]) if each.node.fold and keys in each.loops]
    if len(reads) != 1 or (fold := (read := reads[0]).node.fold) is None or fold.how != "dot":
        return None
    if fold.terms[0].dtype not in _HALVES:
        return None
    product = element_at(fold, read.node.loops, read.subscripts)
    return rewritten([score], {}, lambda part: product if part is read else part)[0]


def _as_mask(value: Expr) -> Expr:
    """Adding 0 or -inf chooses between a score and -inf."""
    if isinstance(value, Apply) and value.name == "addf":
        for score, bias in (value.operands, value.operands[::-1]):
            match bias:
                case Apply(name="select", arguments=(test, Constant() as a, Constant() as b)):
                    if {a.value, b.value} == {0, -inf}:
                        sides = (score if each.value == 0 else each for each in (a, b))
                        return Apply(value.dtype, "select", (test, *sides))
    return value


def last_key(fold: Fold) -> AffineIndex | None:
    """An index after which the mask hides every key, if it states one."""
    (keys,) = fold.over
    score = fold.terms[0]
    masks = (
        [score, *score.operands] if isinstance(score, Apply) and score.name == "addf" else [score]
    )
    for mask in masks:
        if not (isinstance(mask, Apply) and mask.name == "select"):
            continue
        test, *sides = mask.operands
        for fill, is_kept_if in zip(sides, (False, True), strict=True):
            if isinstance(fill, Constant) and fill.value <= _HIDING:
                room = _room(test, holds=is_kept_if)
                if room is None or room.factor(keys) != -1:
                    continue
                last = room + keys.index
                # Under a finite fill, a row that sees no key is the mean of all values.
                if last.is_linear and (fill.value == -inf or is_natural(last.offset)):
                    return last
    return None


def _room(test: Expr, *, holds: bool) -> AffineIndex | None:
    """An index that is not negative just where a comparison of indices holds, or does not."""
    if not (isinstance(test, Apply) and test.name.startswith("cmpi.")):
        return None
    sides = [
        each.index if isinstance(each, IndexValue) else fixed(int(each.value))
        for each in test.operands
        if isinstance(each, IndexValue | Constant)
    ]
    is_signed = test.name[5] == "s" or all(x.is_linear and is_natural(x.offset) for x in sides)
    if len(sides) != 2 or not is_signed or (relation := test.name[-2:]) in ("eq", "ne"):
        return None
    low, high = sides if relation[0] == "l" else sides[::-1]
    room = high - low - int(relation[1] == "t")
    return room if holds else room * -1 - 1


def absorbed_by(node: Node, attention: Fold) -> list[Node]:
    """The nodes between a product and what its attention reads."""
    kept = {each.node for each in postorder([attention]) if isinstance(each, Read)}
    found = [node]
    for each in found:
        found += (x for x in each.needs if x not in kept and x not in found and not x.is_given)
    return found[1:]
