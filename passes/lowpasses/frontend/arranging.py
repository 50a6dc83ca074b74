"""Reads the ops that only arrange elements: views, and tensors that are put together from parts."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from xdsl.dialects import memref, tensor
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    DenseArrayBase,
)
from xdsl.ir import Operation, SSAValue

from lowdialect.compat.linalg_packing import PackOp, UnpackOp
from lowdialect.compat.memref import MemRefTransposeOp
from lowdialect.compat.tensor import GenerateOp
from lowdialect.diagnostics import OpError
from lowpasses.frontend.bodies import ElementReader, yielded
from lowpasses.frontend.buffers import (
    dtype_of,
    name_of,
    shape_of,
)
from lowpasses.frontend.contents import (
    ArrayViewing,
    Box,
    Contents,
    Reshaping,
    Slicing,
    Transposing,
    joined,
)
from lowpasses.frontend.expressions import Expr, Undefined
from lowpasses.frontend.graph import NodeMaker
from lowpasses.frontend.indices import (
    Subscripts,
    fixed,
    loops_over,
    unflattened,
)
from lowpasses.frontend.preconditions import Preconditions
from lowpasses.frontend.scalars import as_index, as_size, index_value
from lowpasses.frontend.sizes import Shape, Size, product

_CASTS = ("tensor.cast", "memref.cast", "memref.assume_alignment")
_Slices = memref.SubviewOp | tensor.ExtractSliceOp | tensor.InsertSliceOp
_Reshapes = (
    memref.AlterShapeOperation | tensor.CollapseShapeOp | tensor.ExpandShapeOp | tensor.ReshapeOp
)


def undefined(op: Operation, like: SSAValue, shape: Shape) -> Contents:
    return Contents(loops_over(shape), Undefined(dtype_of(op, like), op))


class Arranger:
    def __init__(
        self,
        maker: NodeMaker,
        preconditions: Preconditions,
        get: Callable[[Operation, SSAValue], Contents],
    ) -> None:
        """`get` gives what an operand holds."""
        self._maker = maker
        self._preconditions = preconditions
        self._get = get

    def _size(self, op: Operation, value: Expr) -> Size:
        if (size := as_size(value)) is None:
            rule = "sizes come from constants and from the sizes of the arguments"
            raise OpError(op, f"a size of {op.name} depends on data, but {rule}")
        return size

    def _mixed(
        self, op: Operation, static: DenseArrayBase[Any] | Sequence[int], values: Sequence[SSAValue]
    ) -> list[Expr]:
        """A list in which each `?` is the next of `values`."""
        numbers = static.get_values() if isinstance(static, DenseArrayBase) else static
        if numbers.count(DYNAMIC_INDEX) != len(values):
            raise OpError(op, f"{op.name} needs an operand for each size that is not static")
        given = iter(values)
        return [
            self._get(op, next(given)).value
            if number == DYNAMIC_INDEX
            else index_value("i32", fixed(int(number)))
            for number in numbers
        ]

    def sizes(
        self, op: Operation, static: DenseArrayBase[Any] | Sequence[int], values: Sequence[SSAValue]
    ) -> Shape:
        return tuple(self._size(op, each) for each in self._mixed(op, static, values))

    def assembled(self, op: Operation) -> Contents | None:
        """The result of an op that puts a tensor together; None for any other."""
        match op:
            case tensor.SplatOp():
                shape = self.sizes(op, shape_of(op.result), op.operands[1:])
                return Contents(loops_over(shape), self._get(op, op.input).value)
            case GenerateOp():
                return self._generated(op, self.sizes(op, shape_of(op.result), op.operands))
            case tensor.FromElementsOp():
                return self._from_elements(op)
            case tensor.ConcatOp():
                return self._concatenated(op)
            case tensor.PadOp():
                return self._padded(op)
            case tensor.InsertSliceOp():
                return self._inserted(op)
            case PackOp():
                return self._packed(op)
            case UnpackOp():
                return self._unpacked(op)
        return None

    def _inserted(self, op: tensor.InsertSliceOp) -> Contents:
        whole = self._get(op, op.dest)
        source = self._get(op, op.source)
        window, squeezed = self._slice(op, whole, op.source)
        self._preconditions.same_shape(op, source.shape, squeezed.shape)
        return window.into(whole, Reshaping(window.shape).of(source))

    def _packed(self, op: PackOp) -> Contents:
        plain = self._get(op, op.source)
        padded, split, order = self._tiling(op, self._get(op, op.dest).shape)
        if op.padding_value is None:
            self._preconditions.same_shape(op, plain.shape, padded)
        else:
            padding = Contents(loops_over(padded), self._get(op, op.padding_value).value)
            plain = self._corner(op, plain.shape, padded).into(padding, plain)
        return order.of(Reshaping(split).of(plain))

    def _unpacked(self, op: UnpackOp) -> Contents:
        tiled = self._get(op, op.source)
        padded, _, order = self._tiling(op, tiled.shape)
        whole = Reshaping(padded).of(order.inverse.of(tiled))
        return self._corner(op, self._get(op, op.dest).shape, padded).of(whole)

    def _tiling(self, op: PackOp | UnpackOp, tiled: Shape) -> tuple[Shape, Shape, Transposing]:
        """The plain shape in whole tiles; that with each tiled axis as two; and their new order."""
        rank = len(op.outer_order)
        self._preconditions.same_shape(
            op, tiled[rank:], self.sizes(op, op.static_inner_tiles, op.inner_tiles)
        )
        inner = {axis: [place] for place, axis in enumerate(op.tiled_axes, rank)}
        groups = [[op.outer_order.index(axis), *inner.get(axis, ())] for axis in range(rank)]
        places = tuple(place for group in groups for place in group)
        padded = tuple(product(tiled[place] for place in group) for group in groups)
        return padded, tuple(tiled[place] for place in places), Transposing(places).inverse

    def _corner(self, op: Operation, shape: Shape, padded: Shape) -> Slicing:
        for size, bound in zip(shape, padded, strict=True):
            self._preconditions.at_most(op, size, bound, "the tiles must cover the plain tensor")
        return Slicing(self._maker, op, (fixed(0),) * len(shape), shape, (1,) * len(shape))

    def _from_elements(self, op: tensor.FromElementsOp) -> Contents:
        shape = shape_of(op.result)
        one = loops_over([1] * len(shape))
        boxes = [
            Box(
                tuple(index.offset for index in unflattened(fixed(place), shape)),
                Contents(one, self._get(op, element).value),
            )
            for place, element in enumerate(op.elements)
        ]
        return joined(self._maker, op, shape, boxes) if boxes else undefined(op, op.result, shape)

    def _concatenated(self, op: tensor.ConcatOp) -> Contents:
        axis = op.dim.value.data
        parts = [self._get(op, operand) for operand in op.operands]
        before, after = parts[0].shape[:axis], parts[0].shape[axis + 1 :]
        boxes = []
        length: Size = 0
        for part in parts:
            self._preconditions.same_shape(op, part.shape, (*before, part.shape[axis], *after))
            boxes.append(Box((*[0] * len(before), length, *[0] * len(after)), part))
            length = length + part.shape[axis]
        return joined(self._maker, op, (*before, length, *after), boxes)

    def _padded(self, op: tensor.PadOp) -> Contents:
        source = self._get(op, op.source)
        low = self.sizes(op, op.static_low, op.low)
        high = self.sizes(op, op.static_high, op.high)
        for amount in (*low, *high):
            self._preconditions.at_most(op, 0, amount, "padding must not be negative")
        sides = zip(low, source.shape, high, strict=True)
        padding = self._generated(op, tuple(before + size + after for before, size, after in sides))
        inner = Slicing(self._maker, op, tuple(map(fixed, low)), source.shape, (1,) * len(low))
        return inner.into(padding, source)

    def _generated(self, op: Operation, shape: Shape) -> Contents:
        """What a body that takes an element's indices gives."""
        loops = loops_over(shape)
        reader = ElementReader(
            self._maker, self._get, op, name_of(op.results[0], "temporary"), loops
        )
        places = (index_value("i32", loop.index) for loop in loops)
        reader.known.update(zip(op.regions[0].block.args, places, strict=True))
        return Contents(loops, reader[yielded(op, 1)[0]])

    def views(self, op: Operation) -> tuple[ArrayViewing, ...] | None:
        if op.name in _CASTS:
            return ()
        if isinstance(op, MemRefTransposeOp):
            return (Transposing(op.permutation.data.eval(range(len(shape_of(op.result))), ())),)
        if isinstance(op, memref.SubviewOp | tensor.ExtractSliceOp):
            return self._slice(op, self._get(op, op.source), op.result)
        if not isinstance(op, _Reshapes):
            return None
        source = self._get(op, op.operands[0]).shape
        shape = self._reshaped(op, source)
        complaint = f"{op.name} cannot make {{1}} elements of {{0}}"
        self._preconditions.equal(op, product(source), product(shape), complaint)
        return (Reshaping(shape),)

    def _reshaped(self, op: _Reshapes, source: Shape) -> Shape:
        stated = shape_of(op.results[0])
        if DYNAMIC_INDEX not in stated:
            return stated
        if isinstance(op, tensor.ReshapeOp):
            sizes = self._get(op, op.shape)
            return tuple(self._size(op, sizes.at((fixed(n),))) for n in range(len(stated)))
        groups = [[axis.value.data for axis in group] for group in op.reassociation]
        if not isinstance(op, tensor.ExpandShapeOp | memref.ExpandShapeOp):
            return tuple(product(source[axis] for axis in group) for group in groups)
        shape = self.sizes(op, op.static_output_shape, op.operands[1:])
        for size, group in zip(source, groups, strict=False):
            parts = product(shape[axis] for axis in group)
            self._preconditions.equal(op, size, parts, "an axis of {} cannot be cut into {}")
        return shape

    def _slice(self, op: _Slices, whole: Contents, part: SSAValue) -> tuple[Slicing, Reshaping]:
        starts: Subscripts = tuple(map(as_index, self._mixed(op, op.static_offsets, op.offsets)))
        sizes = self.sizes(op, op.static_sizes, op.sizes)
        steps = self.sizes(op, op.static_strides, op.strides)
        shown = ", ".join(map(str, shape_of(op.operands[isinstance(op, tensor.InsertSliceOp)])))
        outside = (
            f"this slice must be a part of the shape [{shown.replace(str(DYNAMIC_INDEX), '?')}]"
        )
        if not len(starts) == len(sizes) == len(steps) == len(whole.shape):
            raise OpError(op, outside)
        for start, size, step, bound in zip(starts, sizes, steps, whole.shape, strict=True):
            self._preconditions.at_most(op, 1, step, "a slice's stride must be positive")
            self._preconditions.at_most(op, 0, size, outside)
            if not start.parts:
                self._preconditions.at_most(op, 0, start.offset, outside)
                self._preconditions.at_most(
                    op, start.offset + (size - 1) * step + 1, bound, outside
                )
        wanted = list(shape_of(part))
        kept = []
        for size, stated in zip(sizes, op.static_sizes.get_values(), strict=True):
            if wanted[:1] == [stated] or stated != 1:
                kept.append(size)
                wanted = wanted[1:]
        return Slicing(self._maker, op, starts, sizes, steps), Reshaping(tuple(kept))
