"""A tile program's arithmetic: products, elementwise maps, reductions and changes of shape."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import ClassVar, Literal

from xdsl.dialects.builtin import AnyFloat, IndexType, IntegerType, f32, i1, i32
from xdsl.ir import SSAValue
from xdsl.irdl import (
    base,
    eq,
    irdl_op_definition,
    operand_def,
    opt_operand_def,
    region_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.traits import Pure

from lowdialect.algorithms.integers import fits_i32, is_power_of_two
from lowdialect.diagnostics import OpError
from lowdialect.dtypes import multiply_together
from lowdialect.records import read_record
from lowdialect.tile.base import ValueOp, spans_around
from lowdialect.tile.control import TileYieldOp
from lowdialect.tile.decisions import OpDecisions, Promotion
from lowdialect.tile.types import Axis, TileValue, TileValueType, is_tile, tile_of


class TileResultOp(ValueOp):
    result = result_def(TileValueType)

    traits = traits_def(Pure())

    def stated_size(self, axis: Axis) -> int | None:
        """None for a span whose size is left to the planner."""
        if isinstance(axis, int):
            return axis
        return next(span.size for span in spans_around(self) if span.axis == axis)


@irdl_op_definition
class DotOp(TileResultOp):
    """The matrix product of two tiles, added to a third if there is one.

    Floats multiply into f32, and i8 into i32.
    """

    name = "tile.dot"
    USAGE: ClassVar[str] = "%sum = tile.dot %a, %b, %acc : !tile.tile<m x n x f32>"
    RECORDS: ClassVar[tuple[type, ...]] = (OpDecisions, Promotion)

    lhs = operand_def(TileValueType)
    rhs = operand_def(TileValueType)
    acc = opt_operand_def(TileValueType)

    def verify_(self) -> None:
        super().verify_()
        lhs = tile_of(self.lhs)
        rhs = tile_of(self.rhs)
        if lhs.cols != rhs.rows:
            raise OpError(self, f"cannot multiply {lhs} by {rhs}: {lhs.cols} is not {rhs.rows}")
        if lhs.dtype in ("i32", "i1"):
            raise OpError(self, f"a product takes floats or i8, not {lhs.dtype}")
        if not multiply_together(lhs.dtype, rhs.dtype):
            raise OpError(self, f"cannot multiply {lhs.dtype} by {rhs.dtype}; give both one type")
        self.require(TileValue(lhs.rows, rhs.cols, "i32" if lhs.dtype == "i8" else "f32"))
        if self.acc is not None:
            self.require(tile_of(self.acc))


def element_type_of(value: SSAValue) -> str:
    """What a map's region takes for an operand."""
    if is_tile(value):
        return tile_of(value).dtype
    return str(i32 if isinstance(value.type, IndexType) else value.type)


@irdl_op_definition
class TileMapOp(TileResultOp):
    """Applies its region of `arith` and `math` ops to each element.

    Scalars, and axes of size 1, are repeated to the result's shape. An `index` arrives as an i32.
    """

    name = "tile.map"
    USAGE: ClassVar[str] = (
        "%y = tile.map %x, %scale : !tile.tile<...> {^bb0(%e: f32, %s: f32): ... tile.yield ...}"
    )

    inputs = var_operand_def(base(TileValueType) | base(IndexType) | eq(i1) | eq(f32))
    body = region_def("single_block")

    @property
    def yielded(self) -> SSAValue:
        assert self.body.block.last_op is not None
        return self.body.block.last_op.operands[0]

    def verify_(self) -> None:
        super().verify_()
        block = self.body.block
        for tile in map(tile_of, filter(is_tile, self.inputs)):
            if tile.rows not in (1, self.tile.rows) or tile.cols not in (1, self.tile.cols):
                raise OpError(self, f"{tile} does not broadcast to {self.tile}")
        if (wanted := list(map(element_type_of, self.inputs))) != list(map(str, block.arg_types)):
            raise self.misuse(f"its region takes ({', '.join(wanted)})")
        last = block.last_op
        yielded = list(map(str, last.operand_types)) if isinstance(last, TileYieldOp) else []
        if yielded != [self.tile.dtype]:
            raise self.misuse(f"its region yields one {self.tile.dtype}")
        for op in block.ops:
            if op is not last and op.dialect_name() not in ("arith", "math"):
                raise OpError(op, f"{op.name} cannot be applied to each element")
            for given in op.result_types:
                if not isinstance(given, AnyFloat | IntegerType):
                    raise OpError(op, f"an element is an integer or a float, not {given}")
            if not all(block.is_ancestor(operand.owner) for operand in op.operands):
                raise OpError(op, "an op on elements uses only its region's values; pass it in")


@dataclass(frozen=True)
class Reduction:
    kind: Literal["add", "max", "min"]
    """As in NumPy, a NaN wins."""
    axis: Literal[0, 1]


@irdl_op_definition
class TileReduceOp(TileResultOp):
    """Combines a tile of f32 or i32 along one axis, which is left with a size of 1."""

    name = "tile.reduce"
    USAGE: ClassVar[str] = (
        '%top = tile.reduce %x {kind = "max", axis = 1} : !tile.tile<m x 1 x f32>'
    )
    RECORDS: ClassVar[tuple[type, ...]] = (Reduction, OpDecisions)

    source = operand_def(TileValueType)

    @property
    def reduction(self) -> Reduction:
        return read_record(Reduction, self)

    def verify_(self) -> None:
        super().verify_()
        source = tile_of(self.source)
        if source.dtype not in ("f32", "i32"):
            raise self.misuse(f"it takes f32 or i32, not {source.dtype}")
        self.require(replace(source, cols=1) if self.reduction.axis else replace(source, rows=1))


@dataclass(frozen=True)
class Filling:
    value: float | int


@irdl_op_definition
class FullOp(TileResultOp):
    """A tile that holds one constant: a float for f32, or an integer for i32."""

    name = "tile.full"
    USAGE: ClassVar[str] = "%zero = tile.full {value = 0.0} : !tile.tile<m x n x f32>"
    RECORDS: ClassVar[tuple[type, ...]] = (Filling,)

    @property
    def value(self) -> float | int:
        return read_record(Filling, self).value

    def verify_(self) -> None:
        super().verify_()
        self.require(replace(self.tile, dtype="f32" if isinstance(self.value, float) else "i32"))
        if isinstance(self.value, int) and not fits_i32(self.value):
            raise OpError(self, f"{self.value} does not fit in i32")


@irdl_op_definition
class IotaOp(TileResultOp):
    """The row 0, 1, 2, ..."""

    name = "tile.iota"
    USAGE: ClassVar[str] = "%ids = tile.iota : !tile.tile<1 x m x i32>"

    def verify_(self) -> None:
        super().verify_()
        self.require(TileValue(1, self.tile.cols, "i32"))


@irdl_op_definition
class InsideOp(TileResultOp):
    """A row of trues. Where lowering pads the axis, the padding is false."""

    name = "tile.inside"
    USAGE: ClassVar[str] = "%inside = tile.inside : !tile.tile<1 x n x i1>"

    def verify_(self) -> None:
        super().verify_()
        self.require(TileValue(1, self.tile.cols, "i1"))


@irdl_op_definition
class TransposeOp(TileResultOp):
    """Exchanges a tile's axes."""

    name = "tile.transpose"
    USAGE: ClassVar[str] = "%t = tile.transpose %x : !tile.tile<n x m x f32>"

    source = operand_def(TileValueType)

    def verify_(self) -> None:
        super().verify_()
        self.require(tile_of(self.source).T)


@dataclass(frozen=True)
class Origin:
    origin: tuple[int, int] = (0, 0)


@irdl_op_definition
class TileSliceOp(TileResultOp):
    """The part of a tile that starts at a constant row and column.

    Only an axis of constant size is cut. The part's axis may be a span of stated size.
    """

    name = "tile.slice"
    USAGE: ClassVar[str] = "%half = tile.slice %x {origin = [0, 64]} : !tile.tile<m x 64 x f32>"
    RECORDS: ClassVar[tuple[type, ...]] = (Origin, OpDecisions)

    source = operand_def(TileValueType)

    @property
    def origin(self) -> tuple[int, int]:
        return read_record(Origin, self).origin

    def verify_(self) -> None:
        super().verify_()
        source = tile_of(self.source)
        self.require(replace(self.tile, dtype=source.dtype))
        for whole, part, first in zip(source.shape, self.tile.shape, self.origin, strict=True):
            size = self.stated_size(part)
            is_inside = isinstance(whole, int) and size and 0 <= first <= whole - size
            if (part, first) != (whole, 0) and not is_inside:
                raise OpError(self, f"an axis of {whole} has no part of {part} from {first} on")


@irdl_op_definition
class RepeatOp(TileResultOp):
    """Repeats each column a power of two times, as `np.repeat` does."""

    name = "tile.repeat"
    USAGE: ClassVar[str] = "%twice = tile.repeat %x : !tile.tile<m x 128 x i32>"
    RECORDS: ClassVar[tuple[type, ...]] = (OpDecisions,)

    source = operand_def(TileValueType)

    def verify_(self) -> None:
        super().verify_()
        source = tile_of(self.source)
        self.require(replace(source, cols=self.tile.cols))
        old = source.cols
        new = self.tile.cols
        divides = isinstance(old, int) and isinstance(new, int) and not new % old
        if not (divides and is_power_of_two(int(new) // int(old))):
            raise self.misuse(f"{new} columns are not a power of two times {old}")


@irdl_op_definition
class TileExtractOp(ValueOp):
    """The one integer of a 1 x 1 tile, for use as a subscript, a bound or a condition."""

    name = "tile.extract"
    USAGE: ClassVar[str] = "%count = tile.extract %total : index"

    source = operand_def(TileValueType)
    result = result_def(IndexType)

    traits = traits_def(Pure())

    def verify_(self) -> None:
        super().verify_()
        if tile_of(self.source).laid_out(None) != TileValue(1, 1, "i32"):
            raise self.misuse(f"it takes 1 x 1 x i32, not {tile_of(self.source)}")


@irdl_op_definition
class RelayoutOp(TileResultOp):
    """The same tile in another layout. `tile-assign-layouts` adds these."""

    name = "tile.convert"
    USAGE: ClassVar[str] = "%lhs = tile.convert %x : !tile.tile<m x n x bf16, lhs>"
    RECORDS: ClassVar[tuple[type, ...]] = (OpDecisions,)

    source = operand_def(TileValueType)

    def verify_(self) -> None:
        super().verify_()
        self.require(tile_of(self.source))


COMPUTE_OPS = (
    DotOp,
    TileMapOp,
    TileReduceOp,
    FullOp,
    IotaOp,
    InsideOp,
    TransposeOp,
    TileSliceOp,
    RepeatOp,
    TileExtractOp,
    RelayoutOp,
)
