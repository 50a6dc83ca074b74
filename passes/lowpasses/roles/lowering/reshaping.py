"""The ops that move elements between lanes: conversions, slices, repeats and reductions."""

from dataclasses import replace

from xdsl.ir import Operation, SSAValue

from lowdialect import sched
from lowdialect.sched.attributes import Fragment
from lowdialect.sched.fragment_steps import (
    BroadcastOp,
    ConvertOp,
    ReduceOp,
    Reducing,
    TransposeFragmentOp,
    fragment_of,
)
from lowdialect.tile.compute import RelayoutOp, RepeatOp, TileMapOp, TileReduceOp, TileSliceOp
from lowdialect.tile.memory import TileLoadOp
from lowdialect.tile.types import tile_of
from lowpasses.builder.kernel import Slot
from lowpasses.plan.geometry import Rect
from lowpasses.plan.profile import family_of, held, is_transposed
from lowpasses.roles.lowering.maps import lower_map
from lowpasses.roles.lowering.tiles import InBuffer, Tiles
from lowpasses.tile.program import hint_of, readers, untransposed

Reshaping = RelayoutOp | TileSliceOp | RepeatOp
_NAN_WINS = {"max": "maximum", "min": "minimum"}


def reduce(tiles: Tiles, op: TileReduceOp) -> None:
    kind: str = op.reduction.kind
    name = hint_of(op.result) or ("sum" if kind == "add" else kind)
    kind = _NAN_WINS.get(kind, kind) if op.tile.dtype == "f32" else kind
    reducing = Reducing(kind, op.reduction.axis ^ is_transposed(tile_of(op.source)))  # type: ignore[arg-type]
    result = tiles.geometry.fragment(held(op.result))
    source = tiles.whole(op.source)
    _keep(tiles, op, tiles.role.value(ReduceOp, name, source, gives=result, record=reducing))


def reshape(tiles: Tiles, op: Reshaping) -> None:
    geometry = tiles.geometry
    transfers = tiles.role.config.transfers
    if family_of(op.source) == "shared":
        return _keep(tiles, op, _load(tiles, op))
    if paired := _paired_map(tiles, op):
        return _keep(tiles, op, _in_pairs(tiles, op, paired))
    source = tiles.whole(op.source)
    if is_transposed(tile_of(op.source)) != is_transposed(op.tile):
        (source,) = tiles.b.step(
            TransposeFragmentOp, "turned", source, gives=[transfers.facing(op)]
        )
    if family_of(op.source) == "shares":
        result = geometry.fragment(held(op.result))
        total = tiles.role.value(ReduceOp, "whole", source, gives=result, record=Reducing("add"))
        _keep(tiles, op, total)
    elif family_of(op.result) == "shared":
        tiles.in_buffers[op.result] = InBuffer([_store(tiles, op, source)])
    elif isinstance(op, RepeatOp):
        narrow = _move(tiles, op, source, transfers.before_repeat(op))
        wide = geometry.fragment(held(op.result))
        _keep(tiles, op, tiles.b.step(BroadcastOp, "repeated", narrow, gives=[wide])[0])
    else:
        _keep(tiles, op, _move(tiles, op, source, geometry.converted(op.source, op.result)))


def _load(tiles: Tiles, op: Reshaping) -> SSAValue:
    """Words that only paired maps read stay packed, two to a register."""
    (slot,), row = tiles.in_buffers[op.source]
    fragment = tiles.geometry.fragment(held(op.result))
    paired = {_paired_map(tiles, each) for each in tiles.role.profile.reshapings}
    load = op.source.owner
    is_words = isinstance(load, TileLoadOp) and load.array_dtype == "i16" and fragment.use == "acc"
    if is_words and paired.issuperset(readers(op.result)):
        fragment = replace(fragment, dtype="i16", use="lhs")
    name = f"load_{slot.buffer}"
    return tiles.role.value(sched.LoadOp, name, row, 0, reads=[slot], gives=fragment)


def _paired_map(tiles: Tiles, op: Operation) -> TileMapOp | None:
    """The map that computes an operand and packs it, where the target has such arithmetic."""
    source = tiles.role.profile.paired_source(op)
    if source is None or op in tiles.role.config.transfers.trips:
        return None
    is_masked = source.result is not untransposed(op.operands[0])
    return None if is_masked and tiles.geometry.overhangs(held(op.results[0]).cols) else source


def _in_pairs(tiles: Tiles, op: Reshaping, source: TileMapOp) -> SSAValue:
    rect = tiles.geometry.whole(held(op.result))
    m = tiles.map_builder(source.result, rect)
    m.operand = tiles.geometry.converted(op.source, op.result)
    name = hint_of(source.result) or "operand"
    return lower_map(source, m, name, lambda each: tiles.piece(each, rect))


def _keep(tiles: Tiles, op: Reshaping | TileReduceOp, result: SSAValue) -> None:
    tiles.held[op.result] = {tiles.geometry.whole(held(op.result)): result}


def _store(tiles: Tiles, op: Reshaping, source: SSAValue) -> Slot:
    is_handed_over = op in tiles.role.config.transfers.handed_over
    assert op.parent is not None
    slot = Slot(op.placement.buffer, tiles.role.cursors[op.parent].value if is_handed_over else 0)
    tiles.role.step(sched.StoreOp, f"store_{slot.buffer}", source, writes=[slot])
    return slot


def _move(tiles: Tiles, op: Reshaping, source: SSAValue, wanted: Fragment) -> SSAValue:
    origin = op.origin if isinstance(op, TileSliceOp) else (0, 0)
    row, col = origin[::-1] if is_transposed(op.tile) else origin
    if op in tiles.role.config.transfers.trips:
        slot = _store(tiles, op, source)
        name = f"load_{slot.buffer}"
        return tiles.role.value(sched.LoadOp, name, row, col, reads=[slot], gives=wanted)
    if isinstance(op, TileSliceOp):
        return tiles.slice(source, Rect(row, col, wanted.rows, wanted.cols))
    if fragment_of(source) == wanted:
        return source
    return tiles.role.value(ConvertOp, "convert", source, gives=wanted)
