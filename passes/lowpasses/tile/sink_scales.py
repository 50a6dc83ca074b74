"""`tile-sink-scales`: applies a softmax's scale after its mask and its maximum.

A positive factor commutes with both. So the maximum is scaled once for each row, and the product
of each element joins the multiply-add that subtracts the peak. A factor that is known only at run
time may not be positive; a branch then applies it where it stood, and 1 takes its place.
"""

from dataclasses import dataclass
from math import inf

from xdsl.dialects import arith
from xdsl.dialects.builtin import FloatAttr, IndexType, f32, i32
from xdsl.ir import Block, BlockArgument, Operation, SSAValue

from lowdialect.tile.compute import TileExtractOp, TileMapOp, TileReduceOp
from lowdialect.tile.types import TileValue, is_tile, tile_of
from lowpasses.builder.scopes import defining_block
from lowpasses.tile.fuse_maps import fuse_maps, masked_input
from lowpasses.tile.program import KernelPass, TileProgram, users
from lowpasses.tile.rewriting import RegionBuilder, insert, mapped, redirect, replace

_LEAST_FACTOR = 2.0**-24
"""A smaller one might be flushed to zero, and turn a mask's infinity into NaN."""


@dataclass(frozen=True)
class SinkScalesPass(KernelPass):
    """Move `x * scale` past masks that fill with infinities, and past a maximum or a minimum."""

    name = "tile-sink-scales"

    def rewrite(self, program: TileProgram) -> None:
        if not program.is_open:
            return
        for op in program.all_of(TileMapOp):
            if (found := _scaling(op)) is not None:
                _sink(op, *found)
        fuse_maps(program.body)


def _constant(value: SSAValue) -> float | None:
    match value.owner:
        case arith.ConstantOp(value=FloatAttr() as number):
            return number.value.data
    return None


def _scaling(op: TileMapOp) -> tuple[SSAValue, SSAValue | float] | None:
    """The tile and the factor, if the map only multiplies them."""
    if not isinstance(product := op.yielded.owner, arith.MulfOp) or 1 in op.tile.shape:
        return None
    for element, factor in (product.operands, product.operands[::-1]):
        tile = op.inputs[element.index] if isinstance(element, BlockArgument) else None
        if tile is None or not is_tile(tile) or tile_of(tile) != op.tile or op.tile.dtype != "f32":
            continue
        if (number := _constant(factor)) is not None:
            return (tile, number) if _LEAST_FACTOR < number < inf else None
        if isinstance(factor, BlockArgument):
            scalar = op.inputs[factor.index]
            is_one = not is_tile(scalar) or tile_of(scalar).shape == (1, 1)
            return (tile, scalar) if is_one and defining_block(scalar) is not op.parent else None
    return None


def _fills_with_infinity(op: Operation, value: SSAValue) -> bool:
    if not isinstance(op, TileMapOp) or (source := masked_input(op)) is None:
        return False
    element = op.yielded
    while isinstance(select := element.owner, arith.SelectOp):
        kept = [each for each in (select.lhs, select.rhs) if _constant(each) not in (inf, -inf)]
        if len(kept) != 1:
            return False
        element = kept[0]
    return op.inputs[source] is value


def _sink(op: TileMapOp, tile: SSAValue, factor: SSAValue | float) -> None:
    last: SSAValue = op.result
    while len(found := users(last)) == 1 and _fills_with_infinity(found[0], last):
        last = found[0].results[0]
    extremes = [
        each for each in found if isinstance(each, TileReduceOp) and each.reduction.kind != "add"
    ]
    others = [each for each in found if each not in extremes]
    if not extremes or not all(isinstance(each, TileMapOp) for each in others):
        return
    if isinstance(factor, SSAValue):
        tile, factor = _unless_positive(op, tile, factor)
    for user in others:
        scaled = _scaled(last, factor, before=user)
        user.operands = [scaled if each is last else each for each in user.operands]
    for extreme in extremes:
        assert extreme.next_op is not None
        uses = list(extreme.result.uses)
        redirect(uses, _scaled(extreme.result, factor, before=extreme.next_op))
    replace(op, tile)


def _scaled(tile: SSAValue, factor: SSAValue | float, *, before: Operation) -> SSAValue:
    def multiply(e: RegionBuilder, element: SSAValue, *scalar: SSAValue) -> SSAValue:
        scale = e.constant(factor, f32) if isinstance(factor, float) else scalar[0]
        return e.add(arith.MulfOp(element, scale))

    inputs = [tile, factor] if isinstance(factor, SSAValue) else [tile]
    return mapped(inputs, tile_of(tile), multiply, before=before)


def _unless_positive(op: TileMapOp, tile: SSAValue, factor: SSAValue) -> tuple[SSAValue, SSAValue]:
    """The tile, scaled here only if the factor cannot wait, and the factor that is left."""
    first = factor.owner.first_op if isinstance(factor.owner, Block) else factor.owner.next_op
    assert first is not None

    def can_wait(e: RegionBuilder, scalar: SSAValue) -> SSAValue:
        is_large = e.add(arith.CmpfOp(scalar, e.constant(_LEAST_FACTOR, f32), "ogt"))
        is_finite = e.add(arith.CmpfOp(scalar, e.constant(inf, f32), "olt"))
        return e.add(arith.AndIOp(is_large, is_finite))

    def remaining(e: RegionBuilder, scalar: SSAValue) -> SSAValue:
        return e.add(arith.SelectOp(can_wait(e, scalar), scalar, e.constant(1.0, f32)))

    def at_once(e: RegionBuilder, element: SSAValue, scalar: SSAValue, waits: SSAValue) -> SSAValue:
        is_later = e.add(arith.CmpiOp(waits, e.constant(0, i32), "ne"))
        return e.add(arith.SelectOp(is_later, element, e.add(arith.MulfOp(element, scalar))))

    flag = mapped(
        [factor],
        TileValue(1, 1, "i32"),
        lambda e, x: e.add(arith.ExtUIOp(can_wait(e, x), i32)),
        before=first,
    )
    waits = insert(TileExtractOp([flag], IndexType()), before=first).result
    waits.name_hint = "is_positive"
    late = mapped([factor], TileValue(1, 1, "f32"), remaining, before=first)
    return mapped([tile, factor, waits], op.tile, at_once, before=op), late
