"""The value of a tensor, or what a memref holds for now; and the views of either.

A view makes no node, and only changes the subscripts with which nodes are read. A concatenation is
a node with parts, each of which is computed straight into its place.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from xdsl.ir import Operation

from lowpasses.frontend.expressions import Constant, Expr, Read, Undefined, element_at
from lowpasses.frontend.graph import Home, Node, NodeMaker, new_home
from lowpasses.frontend.indices import (
    AffineIndex,
    Loops,
    Subscripts,
    counters,
    extents,
    fixed,
    flattened,
    loops_over,
    unflattened,
)
from lowpasses.frontend.scalars import applied, as_index, index_value
from lowpasses.frontend.sizes import Shape, Size


class Box(NamedTuple):
    """A part of an array."""

    origin: Shape
    contents: Contents


@dataclass(frozen=True, eq=False)
class Contents:
    """`value` at each point of `loops`."""

    loops: Loops
    value: Expr
    boxes: tuple[Box, ...] = ()
    """If there are any, they cover it, and give its elements without going through memory."""
    rearranges: tuple[Contents, Subscripts] | None = None
    """An array of boxes with the same elements, and where each of those lies here."""

    @staticmethod
    def of(shape: Shape, element: Callable[[Subscripts], Expr]) -> Contents:
        loops = loops_over(shape)
        return Contents(loops, element(counters(loops)))

    @property
    def shape(self) -> Shape:
        return extents(self.loops)

    @property
    def dtype(self) -> str:
        return self.value.dtype

    def at(self, subscripts: Subscripts) -> Expr:
        for origin, part in self.boxes:
            inside = tuple(index - first for index, first in zip(subscripts, origin, strict=True))
            if all(map(AffineIndex.is_within, inside, part.shape)):
                return part.at(inside)
        return element_at(self.value, self.loops, subscripts)

    def pieces(self, address: AffineIndex) -> list[tuple[Contents, AffineIndex]]:
        """What to store, and where, to put each element at `address`.

        Undefined parts are left out, unless all are, which is an error later.
        """
        every = list(self._leaves(address))
        return [each for each in every if not isinstance(each[0].value, Undefined)] or every

    def _leaves(self, address: AffineIndex) -> Iterator[tuple[Contents, AffineIndex]]:
        inner = [self.rearranges] if self.rearranges else []
        for origin, part in self.boxes:
            inner.append((part, tuple(map(AffineIndex.__add__, counters(part.loops), origin))))
        for part, subscripts in inner:
            yield from part._leaves(address.at(dict(zip(self.loops, subscripts, strict=True))))
        if not inner:
            yield self, address


def joined(maker: NodeMaker, op: Operation, shape: Shape, boxes: Sequence[Box]) -> Contents:
    """The array that `boxes` cover."""
    boxes = [box for box in boxes if 0 not in box.contents.shape] or boxes[:1]
    if len(boxes) == 1 and boxes[0].contents.shape == shape:
        return boxes[0].contents
    name = next((each.name_hint for each in op.results if each.name_hint), "joined")
    dtype = boxes[0].contents.dtype
    loops = loops_over(shape)
    home = new_home(name, dtype, loops)
    whole = Node(op, name, dtype, loops, None, home)
    contents = Contents(loops, Read(dtype, whole, counters(loops)), tuple(boxes))
    for part, address in contents.pieces(home.address):
        node = Node(op, name, dtype, part.loops, part.value, Home(home.buffer, address))
        whole.parts.append(maker.add(node))
    maker.add(whole)
    return contents


def _rearranged(
    source: Contents,
    shape: Shape,
    there: Callable[[Subscripts], Subscripts],
    here: Callable[[Subscripts], Subscripts],
) -> Contents:
    plain = Contents.of(shape, lambda subscripts: source.at(there(subscripts)))
    if not (source.boxes or source.rearranges):
        return plain
    return Contents(plain.loops, plain.value, (), (source, here(counters(source.loops))))


@dataclass(frozen=True)
class Reshaping:
    """The same elements in row-major order."""

    shape: Shape

    def of(self, source: Contents) -> Contents:
        return _rearranged(
            source,
            self.shape,
            lambda here: unflattened(flattened(here, self.shape), source.shape),
            lambda there: unflattened(flattened(there, source.shape), self.shape),
        )

    def into(self, source: Contents, new: Contents) -> Contents:
        """`source`, once `new` is written to this view of it."""
        return Reshaping(source.shape).of(new)


@dataclass(frozen=True)
class Transposing:
    order: tuple[int, ...]
    """The source's axis for each of the view's."""

    @property
    def inverse(self) -> Transposing:
        return Transposing(tuple(map(self.order.index, range(len(self.order)))))

    def of(self, source: Contents) -> Contents:
        return _rearranged(
            source,
            tuple(source.shape[axis] for axis in self.order),
            lambda here: tuple(here[axis] for axis in self.inverse.order),
            lambda there: tuple(there[axis] for axis in self.order),
        )

    def into(self, source: Contents, new: Contents) -> Contents:
        return self.inverse.of(new)


@dataclass(frozen=True)
class Slicing:
    """A slice that keeps every axis."""

    maker: NodeMaker
    op: Operation
    starts: Subscripts
    shape: Shape
    steps: Shape

    @property
    def _is_box(self) -> bool:
        is_dense = all(1 in pair for pair in zip(self.steps, self.shape, strict=True))
        return is_dense and not any(start.parts for start in self.starts)

    def _box(self, origin: Sequence[Size], shape: Sequence[Size]) -> Slicing:
        starts = tuple(map(fixed, origin))
        return Slicing(self.maker, self.op, starts, tuple(shape), (1,) * len(shape))

    def of(self, source: Contents) -> Contents:
        if source.boxes and self._is_box and (boxes := self._cut(source.boxes)):
            return joined(self.maker, self.op, self.shape, boxes)

        def element(here: Subscripts) -> Expr:
            axes = zip(here, self.starts, self.steps, strict=True)
            return source.at(tuple(start + index * step for index, start, step in axes))

        return Contents.of(self.shape, element)

    def _cut(self, boxes: Sequence[Box]) -> list[Box]:
        """What lies in this slice of each box; nothing, if that depends on the launch."""
        found = []
        for origin, part in boxes:
            here: list[Size] = []
            there: list[Size] = []
            shape: list[Size] = []
            for start, size, first, length in zip(
                self.starts, self.shape, origin, part.shape, strict=True
            ):
                lead = first - start.offset
                spare = size - lead - length
                if not (isinstance(lead, int) and isinstance(spare, int)):
                    return []
                here.append(max(lead, 0))
                there.append(max(-lead, 0))
                shape.append(size - max(lead, 0) - max(spare, 0))
                if (lead > 0 or spare > 0) and not isinstance(shape[-1], int):
                    return []
            if not any(isinstance(size, int) and size <= 0 for size in shape):
                found.append(Box(tuple(here), self._box(there, shape).of(part)))
        return found

    def into(self, source: Contents, new: Contents) -> Contents:
        if not self._is_box:
            return Contents.of(source.shape, lambda at: self._chosen(at, source, new))
        # What stays is two slabs along each axis, within the slice along the axes before it.
        origin = tuple(start.offset for start in self.starts)
        boxes = [Box(origin, new)]
        for axis, whole in enumerate(source.shape):
            stop = origin[axis] + self.shape[axis]
            for first, length in ((0, origin[axis]), (stop, whole - stop)):
                corner = (*origin[:axis], first, *[0] * len(origin[axis + 1 :]))
                shape = (*self.shape[:axis], length, *source.shape[axis + 1 :])
                if 0 not in shape:
                    boxes.append(Box(corner, self._box(corner, shape).of(source)))
        return joined(self.maker, self.op, source.shape, boxes)

    def _chosen(self, at: Subscripts, source: Contents, new: Contents) -> Expr:
        """Each element asks whether it is in the slice."""
        is_new: Expr = Constant("i1", 1)
        inside = []
        for index, start, size, step in zip(at, self.starts, self.shape, self.steps, strict=True):
            nearest = index_value("i32", (index - start) // step)
            nearest = applied("i32", "maxsi", nearest, Constant("i32", 0))
            nearest = applied("i32", "minsi", nearest, index_value("i32", fixed(size - 1)))
            inside.append(as_index(nearest))
            miss = index_value("i32", start + inside[-1] * step - index)
            is_hit = applied("i1", "cmpi.eq", miss, Constant("i32", 0))
            is_new = applied("i1", "andi", is_new, is_hit)
        old = source.at(at)
        old = new.at(tuple(inside)) if isinstance(old, Undefined) else old
        return applied(new.dtype, "select", is_new, new.at(tuple(inside)), old)


ArrayViewing = Reshaping | Transposing | Slicing
