"""What a linalg op computes, judged by its indexing maps and body and never by its name."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from xdsl.dialects import arith, math
from xdsl.dialects.linalg.abstract_ops import LinalgStructuredOperation
from xdsl.dialects.linalg.attrs import IteratorType
from xdsl.ir import Block, Operation, SSAValue
from xdsl.ir.affine import (
    AffineBinaryOpExpr,
    AffineBinaryOpKind,
    AffineConstantExpr,
    AffineDimExpr,
    AffineExpr,
)

from lowdialect.diagnostics import OpError
from lowpasses.frontend.affine import affine_index
from lowpasses.frontend.bodies import ElementReader, slice_of, yielded
from lowpasses.frontend.buffers import name_of
from lowpasses.frontend.contents import Contents
from lowpasses.frontend.expressions import Carried, Expr, Fold
from lowpasses.frontend.graph import NodeMaker
from lowpasses.frontend.indices import (
    Loops,
    Subscripts,
    counters,
    loops_over,
)
from lowpasses.frontend.preconditions import Preconditions
from lowpasses.frontend.reductions import COMBINERS, Reducer
from lowpasses.frontend.sizes import Shape, Size


class StructuredReader:
    """Reads one op with indexing maps."""

    def __init__(
        self,
        op: LinalgStructuredOperation,
        maker: NodeMaker,
        outer: Callable[[Operation, SSAValue], Contents],
        preconditions: Preconditions,
    ) -> None:
        self._op = op
        self._maker = maker
        self._outer = outer
        self._block: Block = op.body.block
        self._maps = [each.data.results for each in op.get_indexing_maps()]
        kinds = enumerate(op.get_iterator_types())
        self._reduced = [loop for loop, kind in kinds if kind.data != IteratorType.PARALLEL]
        self._arrays = [outer(op, operand) for operand in op.operands]
        self._yielded = yielded(op, len(op.outputs))
        self._extents = self._loop_extents(preconditions)

    def _loop_extents(self, preconditions: Preconditions) -> Shape:
        op = self._op
        known: dict[int, tuple[Size, str]] = {}
        others = []
        for index, (formulas, array) in enumerate(zip(self._maps, self._arrays, strict=True)):
            name = f"%{hint}" if (hint := name_of(op.operands[index])) else f"operand {index}"
            for formula, size in zip(formulas, array.shape, strict=True):
                if not isinstance(formula, AffineDimExpr):
                    others.append((formula, size, name))
                    continue
                loop = formula.position
                first, owner = known.setdefault(loop, (size, name))
                axis = "K" if self._reduced == [loop] else f"loop d{loop}"
                complaint = f"{axis} is {{}} in {owner} but {{}} in {name}; make them equal"
                preconditions.equal(op, first, size, complaint)
        shape = tuple(known[loop][0] for loop in sorted(known))
        for formula, size, name in others:
            ends = affine_index(op, formula, counters(loops_over(shape))).bounds()
            if ends and not _divisions(formula):
                preconditions.at_most(op, ends[1] + 1, size, f"{formula} runs out of {name}")
        return shape

    def _check_output(self, place: int) -> None:
        pairs = zip(self._maps[place], self._arrays[place].shape, strict=True)
        named = [x for x, size in pairs if (x, size) != (AffineConstantExpr(0), 1)]
        parallel = set(range(len(self._extents))).difference(self._reduced)
        if len(named) != len(parallel) or set(named) != set(map(AffineDimExpr, parallel)):
            found = self._op.get_indexing_maps().data[place].data
            rule = "an output's map must name each parallel loop once"
            raise OpError(self._op, f"{rule}, unlike {found}")

    def output(self, number: int, name: str) -> Contents:
        """The new contents of one of the op's outputs."""
        place = len(self._op.inputs) + number
        self._check_output(place)
        own = self._arrays[place].loops
        over = loops_over((self._extents[loop] for loop in self._reduced), "reduced")
        by_loop = {
            formula.position: loop
            for formula, loop in zip(self._maps[place], own, strict=True)
            if isinstance(formula, AffineDimExpr)
        }
        by_loop.update(zip(self._reduced, over, strict=True))
        loops = tuple(by_loop[each] for each in sorted(by_loop))
        indices = counters(loops)
        elements: dict[SSAValue, Expr] = {
            argument: array.at(tuple(affine_index(self._op, x, indices) for x in formulas))
            for argument, formulas, array in zip(
                self._block.args, self._maps, self._arrays, strict=True
            )
            if argument.first_use or over
        }
        if not over:
            return Contents(own, self._reader(name, own, indices, elements)[self._yielded[number]])
        if (step := self._combination(number)) is None:
            return Contents(own, self._scanned(number, name, own, over, indices, elements))
        combiner, terms = step
        reader = self._reader(name, loops, indices, elements)
        reducer = Reducer(self._maker, self._op, name, own, loops)
        start = elements[self._block.args[place]]
        return Contents(own, reducer.reduced(combiner, start, [reader[each] for each in terms]))

    def _reader(
        self, name: str, loops: Loops | None, indices: Subscripts, known: Mapping[SSAValue, Expr]
    ) -> ElementReader:
        reader = ElementReader(self._maker, self._outer, self._op, name, loops)
        reader.known |= known
        reader.indices = indices
        return reader

    @property
    def _totals(self) -> Sequence[SSAValue]:
        return self._block.args[len(self._op.inputs) :]

    def _totals_behind(self, value: SSAValue) -> list[int]:
        used = {value, *(each for op in slice_of(value, self._op) for each in op.operands)}
        return [number for number, total in enumerate(self._totals) if total in used]

    def _combination(self, number: int) -> tuple[str, Sequence[SSAValue]] | None:
        """If a step is `total + x`, `max(total, x)` or the like: the op, and x or its factors."""
        total = self._totals[number]
        op = self._yielded[number].owner
        op = op.input.owner if isinstance(op, arith.TruncFOp) else op
        if not isinstance(op, Operation):
            return None
        name = "addf" if isinstance(op, math.FmaOp) else op.name.partition(".")[2]
        choices = op.operands[2:] if isinstance(op, math.FmaOp) else op.operands
        own = [each for each in choices if _unwidened(each) is total]
        terms = [each for each in op.operands if each not in own]
        is_logic = name in ("andi", "ori")
        if name not in COMBINERS or len(own) != 1 or is_logic != (str(total.type) == "i1"):
            return None
        is_whole = len(terms) == len(op.operands) - 1
        return (name, terms) if is_whole and not any(map(self._totals_behind, terms)) else None

    def _scanned(
        self,
        number: int,
        name: str,
        own: Loops,
        over: Loops,
        indices: Subscripts,
        elements: Mapping[SSAValue, Expr],
    ) -> Expr:
        """Any other body runs once for each element, in order."""
        carried = [number]
        for each in carried:
            carried += (x for x in self._totals_behind(self._yielded[each]) if x not in carried)
        firsts = [elements[self._totals[each]] for each in carried]
        places = enumerate(zip(carried, firsts, strict=True))
        totals = {self._totals[each]: Carried(first.dtype, n) for n, (each, first) in places}
        reader = self._reader(name, None, indices, {**elements, **totals})
        terms = (*firsts, *(reader[self._yielded[each]] for each in carried))
        return self._maker.read_of(self._op, name, Fold(firsts[0].dtype, "scan", over, terms), own)


def _divisions(formula: AffineExpr) -> list[AffineExpr]:
    linear = AffineBinaryOpKind.Add, AffineBinaryOpKind.Mul
    return [x for x in formula.dfs() if isinstance(x, AffineBinaryOpExpr) and x.kind not in linear]


def _unwidened(value: SSAValue) -> SSAValue:
    while isinstance(value.owner, arith.ExtFOp):
        value = value.owner.input
    return value
