"""The arrays that one kernel takes. Each has an axis for each loop that walks it.

So a kernel computes no address but a gather's, and a slice, a reshape, a transpose or the windows
of a convolution are only the strides of a view, which TMA can follow.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from lowpasses.frontend.attention import last_key
from lowpasses.frontend.buffers import SourceBuffer
from lowpasses.frontend.expressions import Expr, Fold, IndexValue, Load, inputs_of, postorder
from lowpasses.frontend.forms import UNIT_K, UNIT_M, UNIT_N, Form, factors_of, gathered_loops
from lowpasses.frontend.indices import AffineIndex, Dimension, Quotient, fixed
from lowpasses.frontend.nests import Nest, Store
from lowpasses.frontend.sizes import (
    Shape,
    Size,
    Symbol,
    floor_quotient,
    guess,
    known_divisor,
    symbolic,
    symbols_in,
)

Subscript = Dimension | AffineIndex
"""A loop that walks the whole axis, or an index that the kernel computes."""


class IndexedBuffer(NamedTuple):
    buffer: SourceBuffer
    subscripts: tuple[Subscript, ...]


class Views:
    """Those of a function. Equal ones are one array."""

    def __init__(self, named: Sequence[SourceBuffer]) -> None:
        """`named` are the source's own, which serve wherever they fit."""
        self._named = named
        self.made: dict[tuple[SourceBuffer, Size, Shape, Shape], SourceBuffer] = {}

    def of(self, base: SourceBuffer, offset: Size, shape: Shape, strides: Shape) -> SourceBuffer:
        view = SourceBuffer(
            f"{base.name}_view", base.dtype, shape, strides, base=base, offset=offset
        )
        return self.made.setdefault((base, offset, shape, strides), view)

    def indexed(
        self, buffer: SourceBuffer, address: AffineIndex, units: Sequence[Dimension] = ()
    ) -> IndexedBuffer:
        """It also has an axis for each of `units`, which are loops of one step."""
        if (subscripts := _as_whole(buffer, address, units)) is not None:
            return IndexedBuffer(buffer, subscripts)
        for view in (each for each in self._named if each.base is buffer):
            if (subscripts := _as_whole(view, address - view.offset, units)) is not None:
                key = buffer, view.offset, view.shape, view.strides
                return IndexedBuffer(self.made.setdefault(key, view), subscripts)
        gathered = gathered_loops(address)
        walked = [
            (x, by) for x, by in address.parts if isinstance(x, Dimension) and x not in gathered
        ]
        rest = address - AffineIndex(tuple(walked))
        axes: list[tuple[Subscript, Size, Size]] = [(x, x.extent, by) for x, by in walked]
        if rest.parts:
            step = known_divisor(rest.offset, *(by for _, by in rest.parts))
            room = buffer.span - 1
            for loop, by in walked:
                room = room - (loop.extent - 1) * by
            axes.append((rest // step, floor_quotient(room, step) + 1, step))
        axes.sort(key=lambda axis: (-guess(axis[2]), guess(axis[1])))
        axes[:0] = [(loop, 1, 0) for loop in units]
        shape = tuple(size for _, size, _ in axes)
        strides = tuple(stride for _, _, stride in axes)
        view = self.of(buffer, 0 if rest.parts else rest.offset, shape, strides)
        return IndexedBuffer(view, tuple(subscript for subscript, _, _ in axes))


def _as_whole(
    buffer: SourceBuffer, address: AffineIndex, units: Sequence[Dimension]
) -> tuple[Subscript, ...] | None:
    """The subscripts of the buffer's own axes, if the loops walk just those."""
    if address.offset != 0 or not address.is_linear:
        return None
    loops = {(x.extent, by): x for x, by in address.parts if isinstance(x, Dimension)}
    if len(loops) != len(address.parts):
        return None
    spare = list(units)
    found: list[Subscript] = []
    for size, stride in reversed([*zip(buffer.shape, buffer.strides, strict=True)]):
        if size == 1:
            found.append(spare.pop() if spare else fixed(0))
        elif (loop := loops.pop((size, stride), None)) is not None:
            found.append(loop)
        else:
            return None
    return None if loops or spare else tuple(found[::-1])


def signed_parts(symbol: Symbol) -> list[Size]:
    """The sizes that give it: itself, or else one that is added and one that is taken away."""
    if symbol.is_natural:
        return [symbolic(symbol.formula)]
    return [symbolic(f"max({sign}{symbol.formula}, 0)") for sign in ("", "-")]


class KernelOperands:
    def __init__(self, nest: Nest, form: Form, views: Views) -> None:
        def indexed(access: Load | Store, *axes: Dimension | None) -> IndexedBuffer:
            units = [loop for loop in (UNIT_M, UNIT_K, UNIT_N) if loop in axes]
            return views.indexed(access.buffer, access.address, units)

        self.factors: dict[tuple[Expr, Dimension, Dimension], IndexedBuffer] = {}
        """The operands of products that are loaded, with the loops along their tiles."""
        for factor, row, column in factors_of(nest, form):
            if isinstance(factor, Load):
                self.factors[factor, row, column] = indexed(factor, row, column)
        places = {(store.buffer, store.address) for store in nest.stores}
        self.loads = {
            load: indexed(load, *(form.row, form.column) * ((load.buffer, load.address) in places))
            for load in postorder((store.value for store in nest.stores), _without_factors)
            if isinstance(load, Load)
        }
        self.stores = {store: indexed(store, form.row, form.column) for store in nest.stores}
        every = *self.factors.values(), *self.loads.values(), *self.stores.values()
        self.arrays = list(dict.fromkeys(every))
        self._add_measures(nest, views)

    def _add_measures(self, nest: Nest, views: Views) -> None:
        """A kernel learns a size from an array. Where none has it, a view of one element does."""
        walked = {each for array in self.arrays for each in array.subscripts}
        loops = [*nest.loops, *(loop for fold in nest.folds for loop in fold.over)]
        indices = [each for each in walked if isinstance(each, AffineIndex)]
        indices += (each.index for each in nest.parts if isinstance(each, IndexValue))
        indices += filter(None, (last_key(x) for x in nest.folds if x.how == "attend"))
        sizes = [loop.extent for loop in loops if loop not in walked]
        sizes += (size for index in indices for size in _sizes_in(index))
        for symbol in sorted({symbol for size in sizes for symbol in symbols_in(size)}):
            for size in signed_parts(symbol):
                if not any(size in array.buffer.shape for array in self.arrays):
                    view = views.of(nest.stores[0].buffer, 0, (size,), (0,))
                    self.arrays.append(IndexedBuffer(view, (fixed(0),)))


def _without_factors(value: Expr) -> list[Expr]:
    if not (isinstance(value, Fold) and value.multiplies):
        return inputs_of(value)
    loads = [each for each in value.terms if isinstance(each, Load)]
    computed = [each for each in value.terms if each not in loads]
    return computed + [each for load in loads for each in inputs_of(load)]


def _sizes_in(index: AffineIndex) -> Iterable[Size]:
    yield index.offset
    for part, factor in index.parts:
        yield factor
        if isinstance(part, Quotient):
            yield part.divisor
            yield from _sizes_in(part.dividend)
