"""`tile-mask-edges`: keeps a tile's padding out of reductions and products.

In registers a tile always has its full size. Where its span is cut short, or a constant axis is
rounded up, the rest is *padding*, which may hold anything. A load fills it with zeros, and this
pass follows such constants through maps, so that most operands need no mask of their own.
"""

from dataclasses import dataclass
from math import exp, inf

from xdsl.dialects import arith
from xdsl.dialects.builtin import FloatAttr, IntegerAttr
from xdsl.ir import BlockArgument, Operation, SSAValue

from lowdialect.tile.compute import DotOp, FullOp, InsideOp, TileMapOp, TileReduceOp, TransposeOp
from lowdialect.tile.memory import TileLoadOp
from lowdialect.tile.types import TileValue, is_tile, tile_of
from lowpasses.tile.fuse_maps import fuse_maps
from lowpasses.tile.program import KernelPass, TileProgram
from lowpasses.tile.rewriting import Elements, insert, mapped, transposed

_IDENTITIES: dict[str, dict[str, float]] = {
    "f32": {"add": 0.0, "max": -inf, "min": inf},
    "i32": {"add": 0, "max": -(2**31), "min": 2**31 - 1},
}
_CASTS = (
    "arith.extf",
    "arith.truncf",
    "arith.extsi",
    "arith.trunci",
    "arith.sitofp",
    "arith.fptosi",
)
_UNIFORM = "uniform"
"""Stands for an element that is the same all along the axis, and so is no padding."""

_Known = float | str | None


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
    later = []
    for use in value.uses:
        assert user.parent is not None
        other = user.parent.find_ancestor_op_in_block(use.operation)
        later += [use] * (other is user or (other is not None and user.is_before_in_block(other)))
    inside: SSAValue = insert(
        InsideOp([], TileValue(1, tile.shape[axis], "i1")), before=user
    ).result
    inside = inside if axis else transposed(inside, before=user)

    def choose(e: Elements, element: SSAValue, is_inside: SSAValue) -> SSAValue:
        return e.add(arith.SelectOp(is_inside, element, e.constant(fill, element.type)))

    masked = mapped([value, inside], tile, choose, before=user)
    masked.name_hint = "mask"
    for use in later:
        if not isinstance(use.operation, DotOp) or use.operation is user:
            use.operation.operands[use.index] = masked


def _padding(value: SSAValue, axis: int) -> _Known:
    """The one constant that a tile has past the end of an axis, if that is known."""
    if not is_tile(value) or tile_of(value).shape[axis] == 1:
        return _UNIFORM
    match op := value.owner:
        case TileLoadOp() | InsideOp():
            return 0
        case FullOp():
            return op.value
        case TransposeOp():
            return _padding(op.source, 1 - axis)
        case TileMapOp():
            return _element(op.yielded, op, axis)
    return None


def _element(value: SSAValue, outer: TileMapOp, axis: int) -> _Known:
    """A uniform element is taken to be finite. If it is not, neither are its line's results."""
    if isinstance(value, BlockArgument):
        return _padding(outer.inputs[value.index], axis)
    op = value.owner
    assert isinstance(op, Operation)
    if isinstance(op, arith.ConstantOp):
        assert isinstance(op.value, FloatAttr | IntegerAttr)
        return float(op.value.value.data)
    known = [_element(operand, outer, axis) for operand in op.operands]
    first, last = known[0], known[-1]
    is_finite = [
        each == _UNIFORM or (isinstance(each, int | float) and abs(each) < inf) for each in known
    ]
    match op.name:
        case "arith.select" if first == 0 or known[1] == last:
            return last
        case name if name in _CASTS and (
            first == 0 or (first in (inf, -inf) and name.endswith("f"))
        ):
            return first
        case "arith.mulf" | "arith.muli" if 0 in known and all(is_finite):
            return 0
        case "arith.addf" | "arith.subf" if first in (inf, -inf) and is_finite[1]:
            return first
        case "arith.mulf" if first in (inf, -inf) and isinstance(last, float) and last > 0:
            return first
        case "math.exp" | "math.exp2" if first in (0, -inf):
            return exp(float(first))
        case "math.absf" | "arith.negf" | "math.tanh" | "math.erf" | "math.sqrt" if first == 0:
            return 0
    return (
        _UNIFORM if all(is_finite) and _UNIFORM in known and not _varies(op, outer, axis) else None
    )


def _varies(op: Operation, outer: TileMapOp, axis: int) -> bool:
    """Whether an op on elements takes any input that has the axis."""
    for operand in op.operands:
        if isinstance(operand.owner, Operation):
            if _varies(operand.owner, outer, axis):
                return True
        elif _padding(outer.inputs[operand.index], axis) != _UNIFORM:  # type: ignore[attr-defined]
            return True
    return False
