"""`tile-mask-edges`: keeps a tile's padding out of reductions and products.

In registers a tile always has its full size. Where its span is cut short, or a constant axis is
rounded up, the rest is *padding*, which may hold anything. A load fills it with zeros, and this
pass follows such constants through maps, so that most operands need no mask of their own.
"""

from dataclasses import dataclass
from enum import Enum, auto
from math import inf

from xdsl.dialects import arith
from xdsl.dialects.builtin import FloatAttr, IntegerAttr
from xdsl.ir import BlockArgument, Operation, SSAValue

from lowdialect.tile.compute import DotOp, FullOp, InsideOp, TileMapOp, TileReduceOp, TransposeOp
from lowdialect.tile.memory import TileLoadOp
from lowdialect.tile.types import TileValue, is_tile, tile_of
from lowpasses.tile.fuse_maps import fuse_maps
from lowpasses.tile.program import KernelPass, TileProgram, inputs_of
from lowpasses.tile.rewriting import RegionBuilder, insert, mapped, transposed

_IDENTITIES: dict[str, dict[str, float]] = {
    "f32": {"add": 0.0, "max": -inf, "min": inf},
    "i32": {"add": 0, "max": -(2**31), "min": 2**31 - 1},
}
_KEEP_ZERO = (
    *("arith.extf", "arith.truncf", "arith.extsi", "arith.trunci", "arith.sitofp", "arith.fptosi"),
    *("arith.negf", "math.absf", "math.tanh", "math.erf", "math.sqrt"),
)
_POWERS = ("math.exp", "math.exp2")


class _Padding(Enum):
    """What the padding of a line holds, where it is no known constant."""

    ANYTHING = auto()
    UNIFORM = auto()
    """The same as the rest of the line, so it needs no mask of its own."""


_Known = float | _Padding


@dataclass(frozen=True)
class MaskEdgesPass(KernelPass):
    """Fill the padding of what is reduced or multiplied with a value that changes nothing."""

    name = "tile-mask-edges"

    def rewrite(self, program: TileProgram) -> None:
        if not program.is_open:
            return
        for op in program.ops:
            if isinstance(op, TileReduceOp):
                _mask(op, 0, op.reduction.axis, _IDENTITIES[op.tile.dtype][op.reduction.kind])
            elif isinstance(op, DotOp):
                _mask(op, 0, 1, 0)
                _mask(op, 1, 0, 0)
        fuse_maps(program.body)


def _mask(user: Operation, position: int, axis: int, fill: float) -> None:
    value = user.operands[position]
    if _padding(value, axis) == fill:
        return
    tile = tile_of(value)
    # Nobody can see padding, so the mask serves the value's later users too.
    assert user.parent is not None
    holders = {use: user.parent.find_ancestor_op_in_block(use.operation) for use in value.uses}
    later = [
        use for use, op in holders.items() if op and (op is user or user.is_before_in_block(op))
    ]
    row = insert(InsideOp([], TileValue(1, tile.shape[axis], "i1")), before=user).result
    inside = row if axis else transposed(row, before=user)

    def choose(e: RegionBuilder, element: SSAValue, is_inside: SSAValue) -> SSAValue:
        return e.add(arith.SelectOp(is_inside, element, e.constant(fill, element.type)))

    masked = mapped([value, inside], tile, choose, before=user)
    masked.name_hint = "mask"
    for use in later:
        if not isinstance(use.operation, DotOp) or use.operation is user:
            use.operation.operands[use.index] = masked


def _padding(value: SSAValue, axis: int) -> _Known:
    """The one constant that a tile has past the end of an axis, if that is known."""
    if not is_tile(value) or tile_of(value).shape[axis] == 1:
        return _Padding.UNIFORM
    match op := value.owner:
        case TileLoadOp() | InsideOp():
            return 0
        case FullOp():
            return op.value
        case TransposeOp():
            return _padding(op.source, 1 - axis)
        case TileMapOp():
            return _element(op.yielded, op, axis)
    return _Padding.ANYTHING


def _element(value: SSAValue, outer: TileMapOp, axis: int) -> _Known:
    if isinstance(value, BlockArgument):
        return _padding(outer.inputs[value.index], axis)
    op = value.owner
    assert isinstance(op, Operation)
    if isinstance(op, arith.ConstantOp):
        assert isinstance(op.value, FloatAttr | IntegerAttr)
        return float(op.value.value.data)
    known = [_element(operand, outer, axis) for operand in op.operands]
    if (constant := _fold(op.name, known)) is not None:
        return constant
    is_uniform = all(_padding(each, axis) is _Padding.UNIFORM for each in inputs_of(value, outer))
    return _Padding.UNIFORM if is_uniform else _Padding.ANYTHING


def _fold(name: str, known: list[_Known]) -> float | None:
    """An op's result on padding, where that is 0, 1 or an infinity.

    An infinity is taken to survive the subtraction of a line's peak. If the peak is the same
    infinity, so is all of the line, whose own elements then give NaN too.
    """
    first = known[0]
    last = known[-1]
    numbers = [each for each in known if not isinstance(each, _Padding) and abs(each) < inf]
    if name == "arith.select" and not isinstance(last, _Padding):
        return last if first == 0 or known[1] == last else None
    if name == "arith.muli" and 0 in known:
        return 0
    if name == "arith.mulf" and 0 in known and len(numbers) == 2:
        return 0
    if first == 0:
        return 0 if name in _KEEP_ZERO else 1 if name in _POWERS else None
    if isinstance(first, _Padding) or abs(first) != inf:
        return None
    if name in _POWERS:
        return max(first, 0)
    is_shifted = name in ("arith.addf", "arith.subf") and (
        last is _Padding.UNIFORM or last in numbers
    )
    is_scaled = name == "arith.mulf" and bool(numbers) and numbers[0] > 0
    return first if is_shifted or is_scaled or name in ("arith.extf", "arith.truncf") else None
