"""`tile-fuse-maps`: joins elementwise ops, so that their results never fill registers."""

from dataclasses import dataclass
from typing import Literal

from xdsl.context import Context
from xdsl.dialects import arith
from xdsl.dialects.builtin import ModuleOp, i1
from xdsl.ir import Block, BlockArgument, Operation, Region, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from lowdialect.tile.compute import FullOp, InsideOp, IotaOp, TileMapOp, TransposeOp
from lowdialect.tile.control import GridOp, TileYieldOp
from lowdialect.tile.elements import element_type
from lowdialect.tile.types import is_tile, tile_of
from lowpasses.tile.program import TileProgram, untransposed, users, walk
from lowpasses.tile.rewriting import RegionBuilder, insert, remove_unused, replace, transposed


@dataclass(frozen=True)
class FuseMapsPass(ModulePass):
    """Move each map into its only user, and one of positions alone into all its users.

    A mask stays a map of its own, which lowering skips for the tiles that it does not cut.
    """

    name = "tile-fuse-maps"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for grid in [inner for inner in op.walk() if isinstance(inner, GridOp)]:
            if (program := TileProgram(grid)).is_open:
                fuse_maps(program.body)


def fuse_maps(body: Block) -> None:
    for op in walk(body):
        if isinstance(op, TransposeOp):
            _transpose_inputs(op)
        elif isinstance(op, TileMapOp):
            while inner := next((x.owner for x in op.inputs if _fuses(x, op)), None):
                assert isinstance(inner, TileMapOp | FullOp)
                op = _fused(inner, op)
    remove_unused(body)


def is_positional(value: SSAValue) -> bool:
    """Whether each element follows from its row, its column and scalars, with integer ops alone."""
    if not is_tile(value):
        return not str(value.type).startswith("f")
    op = value.owner
    if isinstance(op, TileMapOp | TransposeOp):
        return tile_of(value).dtype in ("i32", "i1") and all(map(is_positional, op.operands))
    return isinstance(op, IotaOp | InsideOp)


def masked_input(op: TileMapOp) -> int | None:
    """If the map only replaces some elements of one input, chosen by their positions: which."""
    value = op.yielded
    tests = 0
    while isinstance(select := value.owner, arith.SelectOp) and _is_by_position(select.cond, op):
        value = select.lhs if _reaches_data(select.lhs, op) else select.rhs
        tests += 1
    if not tests or not isinstance(value, BlockArgument):
        return None
    source = op.inputs[value.index]
    return value.index if is_tile(source) and tile_of(source) == op.tile else None


def _is_by_position(value: SSAValue, op: TileMapOp) -> bool:
    return value.type == i1 and not _reaches_data(value, op)


def _reaches_data(value: SSAValue, op: TileMapOp) -> bool:
    if isinstance(value, BlockArgument):
        source = op.inputs[value.index]
        is_constant = isinstance(source.owner, FullOp)
        return is_tile(source) and not (is_positional(source) or is_constant)
    assert isinstance(value.owner, Operation)
    return any(_reaches_data(operand, op) for operand in value.owner.operands)


def _fuses(value: SSAValue, user: TileMapOp) -> bool:
    inner = value.owner
    if isinstance(inner, FullOp) or (isinstance(inner, TileMapOp) and is_positional(value)):
        return True
    if not isinstance(inner, TileMapOp) or inner.parent is not user.parent:
        return False
    # Work on a vector is done once, not for each piece of the tile that it is broadcast to.
    if users(value) != [user] or inner.tile.shape != user.tile.shape:
        return False
    return _kind(inner) == _kind(user)


def _kind(op: TileMapOp) -> Literal["plain", "edge", "mask"]:
    """An edge cuts other tiles than a kernel's own mask does, so each gets its own branch."""
    if masked_input(op) is None:
        return "plain"
    return "edge" if is_edge(op) else "mask"


def is_edge(op: TileMapOp) -> bool:
    """Whether a map only fills a tile's padding."""
    has_edge = any(isinstance(untransposed(each).owner, InsideOp) for each in op.inputs)
    return has_edge and masked_input(op) is not None


def _fused(inner: TileMapOp | FullOp, outer: TileMapOp) -> TileMapOp:
    inputs = [each for each in outer.inputs if each is not inner.result] + list(inner.operands)
    inputs = list(dict.fromkeys(inputs))
    region = RegionBuilder()
    elements: dict[SSAValue, SSAValue] = {}
    for op in (inner, outer):
        arguments = op.body.block.args if isinstance(op, TileMapOp) else ()
        elements |= dict(zip(op.operands, arguments, strict=True))
    for each in inputs:
        old = elements[each]
        elements[each] = region.block.insert_arg(old.type, len(region.block.args))
        elements[each].name_hint = old.name_hint

    def inline(op: TileMapOp | FullOp) -> SSAValue:
        if isinstance(op, FullOp):
            return region.constant(op.value, element_type(op.tile.dtype))
        pairs = zip(op.body.block.args, op.inputs, strict=True)
        mapping: dict[SSAValue, SSAValue] = {old: elements[source] for old, source in pairs}
        for each in list(op.body.block.ops)[:-1]:
            region.block.add_op(copy := each.clone(mapping))
            copy.location = each.location
        return mapping[op.yielded]

    elements[inner.result] = inline(inner)
    region.block.add_op(TileYieldOp(inline(outer)))
    fused = TileMapOp(inputs, outer.tile, outer.attributes, [Region(region.block)])
    fused.location = outer.location
    fused.result.name_hint = outer.result.name_hint
    Rewriter.replace_op(outer, fused)
    if not inner.result.uses:
        Rewriter.erase_op(inner)
    return fused


def _transpose_inputs(op: TransposeOp) -> None:
    """The transpose of a map of positions is a map of transposed positions, and so can fuse."""
    inner = op.source.owner
    if isinstance(inner, FullOp):
        replace(op, insert(FullOp([], op.tile, inner.attributes), before=op).result)
    elif isinstance(inner, TileMapOp) and is_positional(op.source):
        inputs = [transposed(each, before=op) if is_tile(each) else each for each in inner.inputs]
        copy = TileMapOp(inputs, op.tile, regions=[inner.body.clone()])
        replace(op, insert(copy, before=op).result)
