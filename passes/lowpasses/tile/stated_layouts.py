"""Which layouts an op can give its result. The IR may state any."""

from xdsl.ir import Block, SSAValue

from lowdialect.diagnostics import OpError
from lowdialect.tile.compute import DotOp, FullOp, RelayoutOp, TileMapOp, TileReduceOp, TransposeOp
from lowdialect.tile.memory import TileLoadOp
from lowdialect.tile.types import TileLayout, is_tile, tile_of
from lowpasses.tile.bulk import plain_load
from lowpasses.tile.delay_sums import is_linear
from lowpasses.tile.program import LOOPS, TileProgram, readers, untransposed, users


def check_stated_layouts(program: TileProgram) -> None:
    for value in program.tiles:
        layout = tile_of(value).layout
        if layout and (reason := _why_not(value, layout, program)):
            op = value.owner.parent_op() if isinstance(value.owner, Block) else value.owner
            assert op is not None
            raise OpError(op, f"this tile cannot have the layout `{layout}`, since {reason}")


def _why_not(value: SSAValue, layout: TileLayout, program: TileProgram) -> str:
    tile = tile_of(value)
    rows, cols = tile.T.shape if layout.transposed else tile.shape
    if isinstance(value.owner, DotOp) and layout.family != "acc":
        return "a product gives an `acc`; add a tile.convert"
    if layout.family == "shared" and _is_streamed(value, layout, program):
        return ""
    if layout.family in ("lhs", "shared"):
        return _why_no_operand(value, program)
    if layout.family == "shares" and (cols, tile.dtype) != (1, "f32"):
        return "that holds one f32 for each row"
    if layout.family == "shares" and not _gives_shares(value):
        return "it is neither a sum along the rows of an `acc` nor linear in such sums"
    for axis, spread in zip((rows, cols), layout.parent or (), strict=False):
        if axis not in (1, spread):
            return f"it has the axis {axis} in place of {spread}"
        if isinstance(spread, str) and spread not in program.spans:
            return f"no loop has the span {spread}"
    return ""


def _has_family(value: SSAValue, family: str) -> bool:
    layout = tile_of(value).layout if is_tile(value) else None
    return layout is not None and layout.family == family


def _gives_shares(value: SSAValue) -> bool:
    """Whether the parts that a row's lanes compute add up to its value."""
    match op := value.owner:
        case TileReduceOp():
            return op.reduction.kind == "add" and _has_family(op.source, "acc")
        case FullOp():
            return op.value == 0
        case TransposeOp():
            return _has_family(op.source, "shares")
        case TileMapOp():
            inputs = zip(op.body.block.args, op.inputs, strict=True)
            return is_linear(op, {each for each, x in inputs if _has_family(x, "shares")})
    return isinstance(op, (Block, *LOOPS))


def _is_streamed(value: SSAValue, layout: TileLayout, program: TileProgram) -> bool:
    """Whether it is a load that passes through a ring on its way to the layout of an `acc`."""
    wanted = layout._replace(family="acc")
    is_converted = all(
        isinstance(op, RelayoutOp) and op.tile.layout == wanted for op in users(value)
    )
    has_rings = program.plan.structure == "warp_specialized"
    return has_rings and is_converted and plain_load(value, program) is value.owner


def _why_no_operand(value: SSAValue, program: TileProgram) -> str:
    if not all(isinstance(op, DotOp) for op in readers(value)):
        return "only a product reads that"
    maker = untransposed(value).owner
    if isinstance(maker, RelayoutOp) or plain_load(value, program):
        return ""
    if isinstance(maker, TileLoadOp):
        return "it is gathered, or the kernel writes its array; add a tile.convert"
    return "only a load or a tile.convert gives that"
