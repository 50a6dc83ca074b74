"""Any kernel as a tile program, written through the tile language."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import count
from math import inf
from operator import matmul
from typing import Any

from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, SSAValue

from lowpasses.builder import language as ll
from lowpasses.builder.language.arrays import Array
from lowpasses.builder.language.control import run_loop
from lowpasses.builder.language.spans import Range
from lowpasses.builder.language.values import Value, as_tile
from lowpasses.frontend.attention import last_key
from lowpasses.frontend.elements import held_type
from lowpasses.frontend.expressions import Carried, Expr, Fold, postorder
from lowpasses.frontend.forms import factors_of
from lowpasses.frontend.indices import Dimension, Loops, fixed
from lowpasses.frontend.layer import Layer, LayerKernel
from lowpasses.frontend.nests import Store
from lowpasses.frontend.scopes import KernelArrays, TileScope
from lowpasses.frontend.sizes import is_natural
from lowpasses.tile.library import traced

_LONGEST_HELD_ROW = 8192
"""A row of up to so many elements stays in registers, and so is read once."""
_SHORT_ROW = 32
_LEAST_SCORE = -3.4028234663852886e38
_IDENTITIES: dict[str, dict[str, float]] = {
    "f32": {"add": 0.0, "max": -inf, "min": inf},
    "i32": {"add": 0, "max": -(2**31), "min": 2**31 - 1},
}
_ALONG_ROWS = {"add": ll.sum, "max": ll.max, "min": ll.min}
_BETWEEN_STEPS: dict[str, Callable[[Any, Any], Any]] = {
    "add": lambda total, part: total + part,
    "max": ll.maximum,
    "min": ll.minimum,
}

_Step = Callable[[TileScope, Sequence[Value]], Sequence[Any]]
"""The body of a loop: from what it carries, what it carries next."""


def tile_program(layer: Layer, kernel: LayerKernel, arguments: Block) -> FuncOp:
    """A function with the `arguments`, which are the layer's buffers."""
    indexed = kernel.operands.arrays
    arrays: list[SSAValue] = [arguments.args[layer.buffers.index(x.buffer)] for x in indexed]
    spare = (x for x in map(chr, count(ord("a"))) if x.islower() and x not in "kmn")
    letters: dict[object, str] = {kernel.form.row: "m", kernel.form.column: "n"}
    if (reduced := _plain_k(kernel)) is not None:
        letters[reduced] = "k"
    for each in (x for array in indexed for x in array.subscripts if isinstance(x, Dimension)):
        letters[each] = letters.get(each) or next(spare)
    axes = ["".join(letters.get(x) or next(spare) for x in array.subscripts) for array in indexed]
    constants = {"kernel": kernel, "modest": layer.modest}
    return traced(fused, kernel.main, arrays, [x.type for x in arrays], axes, constants)


def _plain_k(kernel: LayerKernel) -> Dimension | None:
    """The letter k tells tools that the arrays along it are multiplied as they are."""
    nest, form, operands, *_ = kernel
    if form.kind != "product" or len(nest.folds[0].over) > 1:
        return None
    k = form.inner[nest.folds[0].over]
    factors = {operands.factors.get(each) for each in factors_of(nest, form)}
    return k if factors == {array for array in operands.arrays if k in array.subscripts} else None


def fused(*arrays: Array, kernel: LayerKernel, modest: bool) -> None:
    _ProgramWriter(kernel, KernelArrays(kernel.operands, arrays), modest=modest).write()


class _ProgramWriter:
    def __init__(self, kernel: LayerKernel, arrays: KernelArrays, *, modest: bool) -> None:
        self._nest = kernel.nest
        self._form = kernel.form
        self._arrays = arrays
        self._modest = modest

    def write(self) -> None:
        form = self._form
        tiled = [form.row] + [form.column] * (form.kind in ("map", "product"))
        spans = [loop for loop in tiled if loop is not None]
        outer = self._nest.rows if form.kind == "reduce" else self._nest.loops
        batches = [loop for loop in outer if loop not in (form.row, form.column)]
        loops = [*batches, *spans]
        names = [f"b{n}" for n in range(len(batches))] + [
            "n" if x == form.column else "m" for x in spans
        ]
        sizes = [1] * len(batches) + [None] * len(spans)
        grid = (
            ll.grid(*map(self._arrays.extent, loops), size=sizes) if loops else ll.grid(1, size=1)
        )
        bodies = {
            "map": self._finish,
            "reduce": self._reduce,
            "product": self._multiply,
            "attention": self._attend,
        }

        def item(counters: Any, _: object) -> list[Value]:
            places = dict(zip(loops, counters, strict=False))
            bodies[form.kind](TileScope(self._arrays, places, form.row, form.column))
            return []

        run_loop(grid, names or ["item"], [], item)

    def _finish(self, scope: TileScope, stores: Sequence[Store] | None = None) -> None:
        """All values come before any store, since one may overwrite what another reads."""
        stores = self._nest.stores if stores is None else stores
        for store, value in [(store, scope[store.value]) for store in stores]:
            scope.store(store, value)

    def _loops(
        self,
        scope: TileScope,
        loops: Loops,
        tiled: Dimension | None,
        firsts: Sequence[Value],
        step: _Step,
    ) -> Sequence[Value]:
        """Run `step` at each point. Innermost, `tiled` gives the columns of a tile at a time."""
        loop = next((each for each in loops if each != tiled), tiled)
        if loop is None:
            return _carried_like(firsts, step(scope, firsts))
        rest = tuple(each for each in loops if each != loop)
        extent = self._arrays.extent(loop)

        def body(counter: Any, carried: Sequence[Value]) -> Sequence[Value]:
            inside = scope.inside({loop: counter}, column=tiled)
            return self._loops(inside, rest, None if loop == tiled else tiled, carried, step)

        name = "k" if loop.kind == "reduced" else "n"
        iterator = ll.tiles(extent) if loop == tiled else Range(extent)
        return run_loop(iterator, name if loop == tiled else "i", firsts, body)

    def _hoist(self, scope: TileScope, values: Sequence[Expr], loops: Loops) -> None:
        """Compute now what would be the same in each step of `loops`."""
        varying: set[Expr] = set()
        for part in postorder(values, scope.missing_inputs):
            if (
                isinstance(part, Carried)
                or not part.loops.isdisjoint(loops)
                or varying.intersection(scope.missing_inputs(part))
            ):
                varying.add(part)
            else:
                scope.compute(part)

    def _reduce(self, scope: TileScope) -> None:
        nest = self._nest
        columns = tuple(loop for loop in nest.loops if loop not in nest.rows)
        if (held := self._held_row(columns)) is not None:
            whole = ll.span_at(0, held.extent)
            scope = scope.inside(dict.fromkeys((held, *columns), whole), column=held)
        for fold in nest.folds:
            if held is not None:
                scope.set_total(fold, self._row_total(fold, scope, held))
            else:
                self._hoist(scope, fold.terms, fold.over)
                scope.set_total(
                    fold, (self._scan if fold.how == "scan" else self._total)(fold, scope)
                )
        if held is not None or not columns:
            self._finish(scope)
            return
        wide = [store for store in nest.stores if not store.address.loops.isdisjoint(columns)]
        self._hoist(scope, [store.value for store in nest.stores], columns)

        def step(inside: TileScope, _: object) -> list[Value]:
            self._finish(inside, wide)
            return []

        self._loops(scope, columns, self._form.column, [], step)
        self._finish(scope, [store for store in nest.stores if store not in wide])

    def _held_row(self, columns: Loops) -> Dimension | None:
        """The one loop of all the reductions, if a tile can hold it whole."""
        over, *others = {fold.over for fold in self._nest.folds}
        if others or len(over) != 1 or any(fold.how == "scan" for fold in self._nest.folds):
            return None
        (loop,) = over
        is_dense = any(address.factor(loop) == 1 for address in self._nest.addresses)
        longest = _LONGEST_HELD_ROW if is_dense and not self._modest else _SHORT_ROW
        fits = isinstance(loop.extent, int) and 0 < loop.extent <= longest
        return loop if fits and [x.extent for x in columns] in ([], [loop.extent]) else None

    def _row_total(self, fold: Fold, scope: TileScope, along: Dimension | None) -> Any:
        dtype = _total_type(fold)
        rows = scope.rows_of(fold)
        if along is None:
            return as_tile(scope[fold.terms[0]], rows, dtype)
        terms = as_tile(scope[fold.terms[0]], (*rows[:1], scope.places[along].axis), dtype)
        return _ALONG_ROWS[fold.how](terms, axis=-1, keepdims=bool(rows))

    def _total(self, fold: Fold, scope: TileScope) -> Value:
        dtype = _total_type(fold)
        along = self._form.inner.get(fold.over)
        identity = int(fold.how == "min") if fold.dtype == "i1" else _IDENTITIES[dtype][fold.how]

        def step(inside: TileScope, totals: Sequence[Value]) -> list[Value]:
            return [_BETWEEN_STEPS[fold.how](totals[0], self._row_total(fold, inside, along))]

        first = as_tile(identity, scope.rows_of(fold), dtype)
        return self._loops(scope, fold.over, along, [first], step)[0]

    def _scan(self, fold: Fold, scope: TileScope) -> Value:
        starts = fold.terms[: len(fold.terms) // 2]
        firsts = [as_tile(scope[x], scope.rows_of(fold), held_type(x.dtype)) for x in starts]

        def step(outer: TileScope, carried: Sequence[Value]) -> list[Any]:
            inside = outer.inside({})
            for number, (start, value) in enumerate(zip(starts, carried, strict=True)):
                inside.known[Carried(start.dtype, number)] = value
            return [inside[each] for each in fold.terms[len(starts) :]]

        return self._loops(scope, fold.over, None, firsts, step)[0]

    def _multiply(self, scope: TileScope) -> None:
        folds = self._nest.folds
        m, n = self._form.row, self._form.column
        k = self._form.inner[folds[0].over]
        assert m and n

        def step(inside: TileScope, totals: Sequence[Value]) -> list[Value]:
            tiles = [inside.operand(*each) for each in factors_of(self._nest, self._form)]
            products = map(matmul, tiles[::2], tiles[1::2])
            return [total + product for total, product in zip(totals, products, strict=True)]

        shape = scope.places[m], scope.places[n]
        zeros = [ll.zeros(shape, held_type(fold.dtype)) for fold in folds]
        for fold, total in zip(
            folds, self._loops(scope, folds[0].over, k, zeros, step), strict=True
        ):
            scope.set_total(fold, total)
        self._finish(scope)

    def _attend(self, outer: TileScope) -> None:
        """An online softmax, as in the library's attention, of any function of the scores."""
        product, fold = self._nest.folds
        m, d = self._form.row, self._form.column
        (j,), (k,) = fold.over, product.over
        assert m and d
        scope = outer.inside({x: ll.span_at(0, x.extent) for x in (k, d)})
        queries, keys, values = factors_of(self._nest, self._form)
        q = scope.operand(*queries)
        rows = scope.places[m]

        def step(span: Any, carried: Sequence[Value]) -> Sequence[Value]:
            acc, peak, total = carried
            inside = scope.inside({j: span}, column=j)
            transposed = inside.operand(*keys)
            v = inside.operand(*values)
            inside.known[product] = q @ transposed
            scores = inside[fold.terms[0]]
            new_peak = ll.maximum(peak, ll.max(scores, axis=1, keepdims=True))
            decay = ll.exp(peak - new_peak)
            weights = ll.exp(scores - new_peak)
            total = total * decay + ll.sum(weights, axis=1, keepdims=True)
            return acc * decay + weights.astype(v.dtype) @ v, new_peak, total

        firsts = ll.zeros((rows, d.extent)), ll.full((rows, 1), _LEAST_SCORE), ll.zeros((rows, 1))
        acc, _, total = run_loop(ll.tiles(self._key_count(fold, scope)), "j", firsts, step)
        scope.set_total(fold, acc / total)
        self._finish(scope)

    def _key_count(self, fold: Fold, scope: TileScope) -> Any:
        """How many keys some query of the tile sees."""
        m = self._form.row
        assert m is not None
        every = self._arrays.extent(fold.over[0])
        if (last := last_key(fold)) is None or not isinstance(slope := last.factor(m), int):
            return every
        rest = last.at({m: fixed(0)}) + (1 - slope)
        stop = scope.places[m].stop
        seen = stop if slope == 1 else stop * slope
        seen = seen if rest == fixed(0) else seen + scope.index(rest)
        ends = last.bounds()
        is_inside = ends is not None and is_natural(fold.over[0].extent - 1 - ends[1])
        return seen if is_inside else ll.minimum(seen, every)


def _total_type(fold: Fold) -> str:
    """Truths are combined as integers."""
    return "f32" if held_type(fold.dtype) == "f32" else "i32"


def _carried_like(firsts: Sequence[Value], lasts: Sequence[Any]) -> list[Value]:
    pairs = zip(firsts, lasts, strict=True)
    return [as_tile(last, first.axes, first.element) for first, last in pairs]
