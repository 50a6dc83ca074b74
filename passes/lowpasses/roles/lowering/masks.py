"""Whether a mask leaves a piece of a tile alone, found by interval arithmetic at run time.

So a `where` on positions, or the mask of an edge, costs one branch for the tiles that it misses.
"""

from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

from xdsl.dialects import arith
from xdsl.dialects.builtin import IntegerAttr, i1
from xdsl.ir import BlockArgument, SSAValue

from lowdialect.algorithms.integers import Index, equal, maximum, minimum
from lowdialect.tile.compute import TileMapOp

_FOLLOWED = (arith.AddiOp, arith.SubiOp, arith.MuliOp, arith.MinSIOp, arith.MaxSIOp)


class Interval(NamedTuple):
    least: Index
    most: Index


class Certainty(NamedTuple):
    """Of a condition, over all the elements of a piece."""

    always: Index = False
    never: Index = False


Leaf = Callable[[int], Interval | Certainty | None]
"""What is known of the elements of a map's input, by its number."""


def leaves_alone(op: TileMapOp, source: int, leaf: Leaf) -> Index:
    """Whether the chain of selects that a map yields surely picks its input `source`."""
    return _picks(op.yielded, op.body.block.args[source], leaf)


def _picks(value: SSAValue, source: SSAValue, leaf: Leaf) -> Index:
    if not isinstance(select := value.owner, arith.SelectOp):
        return value is source
    always, never = _verdict(select.cond, leaf)
    return (always & _picks(select.lhs, source, leaf)) | (never & _picks(select.rhs, source, leaf))


def _verdict(value: SSAValue, leaf: Leaf) -> Certainty:
    match op := value.owner:
        case arith.ConstantOp(value=IntegerAttr() as truth):
            return Certainty(bool(truth.value.data), not truth.value.data)
        case arith.CmpiOp() if op.lhs.type != i1:
            return _compare(op, leaf)
        case arith.AndIOp() | arith.OrIOp() | arith.XOrIOp():
            a = _verdict(op.lhs, leaf)
            b = _verdict(op.rhs, leaf)
            if isinstance(op, arith.AndIOp):
                return Certainty(a.always & b.always, a.never | b.never)
            if isinstance(op, arith.OrIOp):
                return Certainty(a.always | b.always, a.never & b.never)
            differ = (a.always & b.never) | (a.never & b.always)
            return Certainty(differ, (a.always & b.always) | (a.never & b.never))
    known = leaf(value.index) if isinstance(value, BlockArgument) else None
    return known if isinstance(known, Certainty) else Certainty()


def _compare(op: arith.CmpiOp, leaf: Leaf) -> Certainty:
    a = _interval(op.lhs, leaf)
    b = _interval(op.rhs, leaf)
    if a is None or b is None:
        return Certainty()
    match relation := arith.CMPI_COMPARISON_OPERATIONS[op.predicate.value.data]:
        case "slt" | "sge":
            verdict = Certainty(a.most < b.least, a.least >= b.most)
        case "sgt" | "sle":
            verdict = Certainty(a.least > b.most, a.most <= b.least)
        case "eq" | "ne":
            same = equal(a.least, b.most) & equal(a.most, b.least)
            verdict = Certainty(same, (a.most < b.least) | (a.least > b.most))
        case _:
            return Certainty()
    return Certainty(*verdict[::-1]) if relation in ("sge", "sle", "ne") else verdict


def _interval(value: SSAValue, leaf: Leaf) -> Interval | None:
    if isinstance(value, BlockArgument):
        return known if isinstance(known := leaf(value.index), Interval) else None
    op = value.owner
    if isinstance(op, arith.ConstantOp) and isinstance(op.value, IntegerAttr):
        return Interval(op.value.value.data, op.value.value.data)
    if not isinstance(op, _FOLLOWED):
        return None
    a = _interval(op.lhs, leaf)
    b = _interval(op.rhs, leaf)
    if a is None or b is None:
        return None
    match op:
        case arith.AddiOp():
            return Interval(a.least + b.least, a.most + b.most)
        case arith.SubiOp():
            return Interval(a.least - b.most, a.most - b.least)
        case arith.MuliOp():
            ends = [x * y for x in a for y in b]
            return Interval(reduce(minimum, ends), reduce(maximum, ends))
    return Interval(*map(minimum if isinstance(op, arith.MinSIOp) else maximum, a, b))
