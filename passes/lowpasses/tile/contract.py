"""`tile-contract`: rewrites float arithmetic into fewer instructions."""

from dataclasses import dataclass
from math import e, log2

from xdsl.dialects import arith, math
from xdsl.dialects.builtin import FloatAttr, f32
from xdsl.ir import BlockArgument, Operation, SSAValue
from xdsl.rewriter import Rewriter

from lowdialect.tile.compute import DotOp, TileMapOp, TileReduceOp
from lowdialect.tile.types import is_tile, tile_of
from lowpasses.builder.arith import QUICK_DIVISION
from lowpasses.tile.program import KernelPass, TileProgram, inputs_of
from lowpasses.tile.rewriting import insert, remove_unused
from lowpasses.tile.sources import Sources

_LOG2_E = log2(e)
_WHOLE_NUMBERS = 2.0**24
"""From here on, two neighbouring f32 are at least 2 apart."""
_LARGEST_DIVISOR = 2.0**126


@dataclass(frozen=True)
class ContractPass(KernelPass):
    """Make `a * b + c` one fused multiply-add, and a softmax's `exp(x - peak)` one and an `exp2`.

    A tile that is divided by a vector is multiplied by the vector's reciprocal. Two masks that
    fill alike become one.
    """

    name = "tile-contract"

    def rewrite(self, program: TileProgram) -> None:
        if not program.is_open:
            return
        sources = Sources(program)
        for outer in program.all_of(TileMapOp):
            for op in list(outer.body.block.ops):
                if isinstance(op, math.ExpOp | math.Exp2Op) and op.result.type == f32:
                    _fold_shift(op, outer, sources)
            for op in list(outer.body.block.ops):
                if isinstance(op, arith.AddfOp | arith.SubfOp) and op.result.type == f32:
                    _fuse_product(op)
                elif isinstance(op, arith.DivfOp) and op.result.type == f32:
                    _share_reciprocal(op, outer)
                elif isinstance(op, arith.SelectOp):
                    _merge_selects(op)
            remove_unused(outer.body.block)


def _fuse_product(op: arith.AddfOp | arith.SubfOp) -> None:
    is_sum = isinstance(op, arith.AddfOp)
    for product, addend in (op.operands, op.operands[::-1])[: 1 + is_sum]:
        if isinstance(factors := product.owner, arith.MulfOp) and product.has_one_use():
            addend = addend if is_sum else insert(arith.NegfOp(addend), before=op).result
            fused = insert(math.FmaOp(factors.lhs, factors.rhs, addend), before=op)
            Rewriter.replace_op(op, [], fused.results)
            return


def _merge_selects(op: arith.SelectOp) -> None:
    """Two masks that fill with the same constant are one."""
    inner = op.lhs.owner
    if not isinstance(inner, arith.SelectOp) or not op.lhs.has_one_use():
        return
    fills = [each.rhs.owner for each in (op, inner)]
    values = {each.value if isinstance(each, arith.ConstantOp) else each for each in fills}
    if len(values) == 1 and isinstance(fills[0], arith.ConstantOp):
        both = insert(arith.AndIOp(op.cond, inner.cond), before=op)
        op.operands = [both.result, inner.lhs, op.rhs]


def _is_broadcast(value: SSAValue, outer: TileMapOp) -> bool:
    if not isinstance(value, BlockArgument):
        return False
    source = outer.inputs[value.index]
    return not is_tile(source) or tile_of(source).shape != outer.tile.shape


def _is_uniform(value: SSAValue, outer: TileMapOp) -> bool:
    return isinstance(value.owner, arith.ConstantOp) or _is_broadcast(value, outer)


def _share_reciprocal(op: arith.DivfOp, outer: TileMapOp) -> None:
    """A line that is divided by one number is multiplied by its reciprocal.

    That is within 2 ulp for a divisor from 2^-126 to 2^126 in size.
    """
    if _is_broadcast(op.rhs, outer) and not _is_broadcast(op.lhs, outer):
        one = insert(arith.ConstantOp(FloatAttr(1.0, f32)), before=op)
        reciprocal = insert(arith.DivfOp(one, op.rhs, QUICK_DIVISION), before=op)
        Rewriter.replace_op(op, [], insert(arith.MulfOp(op.lhs, reciprocal), before=op).results)


def _is_softmax(difference: arith.SubfOp, outer: TileMapOp, sources: Sources) -> bool:
    """Whether it subtracts a line's maximum from what a product has computed."""
    if _is_broadcast(difference.lhs, outer) or not _is_broadcast(difference.rhs, outer):
        return False
    scores, peaks = (sources.behind(inputs_of(each, outer)) for each in difference.operands)
    maxima = (each.owner for each in peaks if isinstance(each.owner, TileReduceOp))
    is_peak = any(op.reduction.kind == "max" and op.source in scores for op in maxima)
    return is_peak and any(isinstance(each.owner, DotOp) for each in scores)


def _fold_shift(op: math.ExpOp | math.Exp2Op, outer: TileMapOp, sources: Sources) -> None:
    """exp(x - peak) is exp2(x * c - peak * c), where `peak * c` is computed once for each line.

    That product is rounded, which costs as much as the rounding that a product's result has
    already. But x == peak would miss 1 by far if the peak is huge, as a mask of -1e9 makes it.
    There c is 1, which is exact, and x is either the peak or far from it.

    If x is scaled, its product is never rounded, while that of the peak was. A huge peak then
    shrinks c until that error is at most a few doublings, which all of the line's weights share.
    """
    difference = op.operand.owner
    if not isinstance(difference, arith.SubfOp) or not _is_softmax(difference, outer, sources):
        return

    def add(new: Operation) -> SSAValue:
        return insert(new, before=op).results[0]

    def constant(value: float) -> SSAValue:
        return add(arith.ConstantOp(FloatAttr(value, f32)))

    element, peak = difference.operands
    base = _LOG2_E if isinstance(op, math.ExpOp) else 1.0
    size = add(math.AbsFOp(peak))
    if isinstance(scaled := element.owner, arith.MulfOp) and _is_uniform(scaled.rhs, outer):
        size = add(arith.MaxnumfOp(size, constant(_WHOLE_NUMBERS)))
        size = add(arith.MinnumfOp(size, constant(_LARGEST_DIVISOR)))
        factor = add(arith.DivfOp(constant(base * _WHOLE_NUMBERS), size, QUICK_DIVISION))
        element = scaled.lhs
        slope = add(arith.MulfOp(scaled.rhs, factor))
    elif base == 1:
        return
    else:
        is_small = add(arith.CmpfOp(size, constant(_WHOLE_NUMBERS), "olt"))
        factor = slope = add(arith.SelectOp(is_small, constant(base), constant(1.0)))
    shift = add(arith.MulfOp(add(arith.NegfOp(peak)), factor))
    power = add(math.Exp2Op(add(math.FmaOp(element, slope, shift))))
    Rewriter.replace_op(op, [], [power])
