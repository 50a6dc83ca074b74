"""The nodes of a sum, a maximum or a minimum. A sum of products may be one for a matrix unit."""

from collections.abc import Sequence
from itertools import pairwise
from math import inf

from xdsl.ir import Operation

from lowdialect.tile.types import FLOATS
from lowpasses.frontend.expressions import Apply, Combiner, Constant, Expr, Fold, Read, element_at
from lowpasses.frontend.graph import NodeMaker
from lowpasses.frontend.indices import Loops, Quotient, extents, flattened
from lowpasses.frontend.scalars import applied
from lowpasses.frontend.sizes import guessed_count

COMBINERS: dict[str, Combiner] = {
    **dict.fromkeys(("addf", "addi"), "add"),
    **dict.fromkeys(("maximumf", "maxnumf", "maxsi", "ori"), "max"),
    **dict.fromkeys(("minimumf", "minnumf", "minsi", "andi"), "min"),
}
"""The ops that a kernel may apply in any order. `ori` and `andi` are those of i1."""


def definition(value: Expr) -> Expr:
    """What a read's node computes there, unless that is a reduction."""
    while isinstance(value, Read) and value.node.value and not value.node.fold:
        value = element_at(value.node.value, value.node.loops, value.subscripts)
    return value


class Reducer:
    def __init__(
        self, maker: NodeMaker, op: Operation, name: str, own: Loops, loops: Loops
    ) -> None:
        """`own` are the result's loops, and `loops` all of the op's, in its order."""
        self._maker = maker
        self._op = op
        self._name = name
        self._own = own
        self._loops = loops
        self._over = tuple(loop for loop in loops if loop.kind == "reduced")

    def held(self, value: Expr, loops: Loops | None = None) -> Expr:
        if isinstance(value, Read | Constant):
            return value
        return self._maker.read_of(self._op, self._name, value, loops or self._loops)

    def reduced(self, combiner: str, start: Expr, terms: Sequence[Expr]) -> Expr:
        """`start`, combined with a term at each step. Two terms are the factors of one."""
        term = self.held(Apply(terms[0].dtype, "mulf", (*terms,))) if terms[1:] else terms[0]
        if combiner in ("maxnumf", "minnumf"):
            missing = Constant(term.dtype, -inf if combiner == "maxnumf" else inf)
            term = self.held(Apply(term.dtype, combiner, (term, missing)))
        how = COMBINERS[combiner]
        factors = self._factors(term) if how == "add" else None
        fold = Fold(start.dtype, "dot" if factors else how, self._over, factors or (term,))
        total = self.held(fold, self._own)
        return self.held(applied(start.dtype, combiner, total, start), self._own)

    def _factors(self, term: Expr) -> tuple[Expr, Expr] | None:
        """The left and the right operand, if the sum of `term` is a matmul.

        The left one is that which the first unshared loop moves through.
        """
        product = definition(_unwidened(term, ("extf",)))
        if not (isinstance(product, Apply) and product.name in ("mulf", "muli")):
            return None
        narrow = [_unwidened(each, ("extf", "extf.rounded", "extsi")) for each in product.operands]
        dtypes = {each.dtype for each in narrow}
        is_alike = len(dtypes) == 1 or all(each.startswith("f8") for each in dtypes)
        lhs, rhs = narrow if is_alike else product.operands
        if lhs.dtype not in FLOATS and (lhs.dtype != "i8" or not is_alike):
            return None
        unshared = (lhs.loops ^ rhs.loops).intersection(self._own)
        if unshared <= lhs.loops or unshared <= rhs.loops:
            return None
        if not (lhs.loops & rhs.loops).issuperset(self._over):
            return None
        first = next(loop for loop in self._loops if loop in unshared)
        lhs, rhs = (lhs, rhs) if first in lhs.loops else (rhs, lhs)
        return self._operand(lhs), self._operand(rhs)

    def _operand(self, factor: Expr) -> Expr:
        """A computed one that K does not walk evenly gets a copy in which it does.

        That copy usually fuses with its producer: attention stores its heads side by side.
        """
        if isinstance(factor, Read) and (factor.node.is_given or self._is_even(factor)):
            return factor
        return self._maker.read_of(self._op, self._name, factor, (*self._own, *self._over))

    def _is_even(self, factor: Read) -> bool:
        """Windows that overlap count as even, since a copy of them would be larger."""
        place = flattened(factor.subscripts, factor.node.shape)
        cut = (part.dividend.loops for part in place.walk() if isinstance(part, Quotient))
        if not all(loops.isdisjoint(self._over) for loops in cut):
            return False
        pairs = pairwise(loop for loop in self._over if loop.extent != 1)
        is_one_run = all(place.factor(a) == place.factor(b) * b.extent for a, b in pairs)
        return is_one_run or guessed_count(extents(factor.loops)) > guessed_count(factor.node.shape)


def _unwidened(value: Expr, casts: Sequence[str]) -> Expr:
    while isinstance(cast := definition(value), Apply) and cast.name in casts:
        value = cast.operands[0]
    return value


def softmax(reducer: Reducer, element: Expr, along: Expr) -> Expr:
    """`element` is one of a row, and `along` is the row as a function of the reduced loop."""

    def power(value: Expr, peak: Expr) -> Expr:
        shifted = reducer.held(Apply("f32", "subf", (value, peak)))
        return reducer.held(Apply("f32", "exp", (shifted,)))

    peak = reducer.reduced("maximumf", Constant("f32", -inf), [along])
    total = reducer.reduced("addf", Constant("f32", 0.0), [power(along, peak)])
    return reducer.held(Apply(element.dtype, "divf", (power(element, peak), total)))
