"""Small edits of a tile program, which its passes share."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from xdsl.dialects import arith
from xdsl.dialects.builtin import (
    AnyFloat,
    FloatAttr,
    IndexType,
    IntegerAttr,
    IntegerType,
    bf16,
    f16,
    f32,
    i32,
)
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue, Use
from xdsl.rewriter import InsertPoint, Rewriter

from lowdialect.records import to_attribute
from lowdialect.tile.base import ValueOp
from lowdialect.tile.compute import RelayoutOp, TileMapOp, TransposeOp, element_type_of
from lowdialect.tile.control import TileYieldOp
from lowdialect.tile.elements import element_type
from lowdialect.tile.memory import WritingOp
from lowdialect.tile.types import TileLayout, TileValue, TileValueType, tile_of
from lowpasses.tile.program import walk

_Op = TypeVar("_Op", bound=Operation)


def insert(op: _Op, *, before: Operation) -> _Op:
    """It takes the location of the op that it serves."""
    for inner in op.walk():
        inner.location = before.location
    Rewriter.insert_op(op, InsertPoint.before(before))
    return op


def insert_after(op: _Op, source: Operation) -> _Op:
    """It takes the location of the op that it follows."""
    op.location = source.location
    Rewriter.insert_op(op, InsertPoint.after(source))
    return op


def redirect(uses: Iterable[Use], new: SSAValue) -> None:
    """List the uses before making `new`, if that is itself made from the old value."""
    for use in uses:
        use.operation.operands[use.index] = new


def convert_back(value: SSAValue, layout: TileLayout) -> None:
    """Give an op's result another layout, and its users a conversion to the one that it had."""
    maker = value.owner
    assert isinstance(maker, Operation)
    uses = list(value.uses)
    old = tile_of(value)
    converted = insert_after(RelayoutOp([retype(value, layout)], old), maker).result
    converted.name_hint = value.name_hint
    redirect(uses, converted)


def replace(old: Operation, new: SSAValue) -> None:
    new.name_hint = new.name_hint or old.results[0].name_hint
    Rewriter.replace_op(old, [], [new])


def retype(value: SSAValue, layout: TileLayout | None) -> SSAValue:
    """The value that takes the place of a tile, with another layout."""
    if tile_of(value).layout == layout:
        return value
    return Rewriter.replace_value_with_new_type(
        value, TileValueType(tile_of(value).laid_out(layout))
    )


def decide(op: Operation, **decisions: Any) -> None:
    op.attributes |= {name: to_attribute(value) for name, value in decisions.items()}


def transposed(value: SSAValue, *, before: Operation) -> SSAValue:
    return insert(TransposeOp([value], tile_of(value).T), before=before).result


def index_constant(value: int, *, before: Operation) -> SSAValue:
    return insert(arith.ConstantOp(IntegerAttr(value, IndexType())), before=before).result


class RegionBuilder:
    """Appends to the region of a map."""

    def __init__(self, types: Sequence[Attribute] = ()) -> None:
        self.block = Block(arg_types=types)

    def add(self, op: Operation) -> SSAValue:
        self.block.add_op(op)
        return op.results[0]

    def constant(self, value: float, kind: Attribute) -> SSAValue:
        if isinstance(kind, IntegerType):
            return self.add(arith.ConstantOp(IntegerAttr(int(value), kind)))
        assert isinstance(kind, AnyFloat)
        return self.add(arith.ConstantOp(FloatAttr(value, kind)))

    def cast(self, value: SSAValue, kind: Attribute) -> SSAValue:
        """Between two float types, from i8 to i32 or a float, or from f32 to i32."""
        if value.type == kind:
            return value
        if isinstance(value.type, IntegerType) and value.type != i32:
            return self.cast(self.add(arith.ExtSIOp(value, i32)), kind)
        if value.type == i32:
            return self.cast(self.add(arith.SIToFPOp(value, f32)), kind)
        if value.type != f32:
            return self.cast(self.add(arith.ExtFOp(value, f32)), kind)
        if kind == i32:
            return self.add(arith.FPToSIOp(value, i32))
        assert kind in (f16, bf16)
        return self.add(arith.TruncFOp(value, kind))


def mapped(
    inputs: Sequence[SSAValue],
    result: TileValue,
    function: Callable[..., SSAValue],
    *,
    before: Operation,
) -> SSAValue:
    """A new map. `function` takes a `RegionBuilder` and an element of each input."""
    region = RegionBuilder([element_type(element_type_of(each)) for each in inputs])
    last = function(region, *region.block.args)
    region.block.add_op(TileYieldOp(last))
    return insert(TileMapOp(inputs, result, regions=[Region(region.block)]), before=before).result


def remove_unused(block: Block) -> None:
    """Erase the ops whose results nothing uses, but for loops and branches."""
    for op in reversed(list(walk(block))):
        is_plain = isinstance(op, ValueOp) or op.dialect_name() in ("arith", "math")
        if is_plain and not isinstance(op, WritingOp) and not any(r.uses for r in op.results):
            Rewriter.erase_op(op)
