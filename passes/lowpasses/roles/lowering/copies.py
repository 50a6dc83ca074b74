"""The loads that bring an operand from its array to shared memory."""

from collections.abc import Mapping, Sequence
from functools import partial, reduce
from math import gcd
from operator import or_
from typing import Any

from lowdialect import sched
from lowdialect.algorithms.integers import Index
from lowdialect.layout.linear import COLUMN
from lowdialect.sched.attributes import Fragment, Use
from lowdialect.sched.steps import StepOp
from lowdialect.targets.completion import MBARRIER
from lowdialect.tile.memory import TileLoadOp
from lowpasses.builder.kernel import Slot
from lowpasses.plan.profile import held, held_axes
from lowpasses.plan.transfers import Placed
from lowpasses.roles.lowering.accesses import tile_access, valid_lines
from lowpasses.roles.lowering.walker import RoleBuilder
from lowpasses.roles.lowering.work import launch_axes
from lowpasses.tile.bulk import start_alignment

_ALONG_K = (False, True)
"""Padding along M or N only reaches the padding of the product, so it may hold anything."""


def buffers_of(op: Placed, parts: int) -> list[str]:
    name = op.placement.buffer
    return [f"{name}{part}" for part in range(parts)] if parts > 1 else [name]


def slots_of(role: RoleBuilder, op: TileLoadOp) -> list[Slot]:
    """One for each part."""
    transfer = role.config.transfers.copies[op]
    assert op.parent is not None
    is_moving = transfer.is_bulk or op in role.config.memory.streamed
    at = role.cursors[op.parent].value if is_moving else 0
    return [Slot(name, at) for name in buffers_of(op, transfer.parts)]


def fill_ring(role: RoleBuilder, loads: Sequence[TileLoadOp]) -> None:
    """TMA reads zeros only outside the array. A tile that its loop cuts short takes `cp.async`."""

    def copy_all(*, by_threads: bool) -> None:
        for op in loads:
            with role.b.located(op.location):
                _copy_to_ring(role, op, by_threads=by_threads)

    is_cut = reduce(or_, (_is_cut_now(role, op) for op in loads))
    role.b.branch(is_cut, partial(copy_all, by_threads=True), partial(copy_all, by_threads=False))


def _copy_to_ring(role: RoleBuilder, op: TileLoadOp, *, by_threads: bool) -> None:
    config = role.config
    atom, _, tile, *_ = config.transfers.copies[op]
    assert atom is not None and tile is not None
    (slot,) = slots_of(role, op)
    first_row: Index = 0
    if config.transfers.is_halved(op):
        first_row = role.b.block_id("xy".index(launch_axes(config.plan)[0])) % 2 * tile.rows
    where, limits, options = tile_access(role, op, (first_row, 0), (tile.rows, tile.cols), _ALONG_K)
    options |= {"channel": role.profile.side_of(op.result), "writes": [slot]}
    kind: type[StepOp]
    if by_threads:
        atom = next(each for each in config.target.load_atoms if each.completion != MBARRIER)
        kind = sched.CopyPartOp if limits else sched.CopyInOp
        options |= _ragged(role, op, options) if limits else {}
        operands = [*(limits or ()), *where]
        role.step(kind, f"copy_{slot.buffer}_cut", *operands, atom=atom.name, **options)
        return
    options.pop("vector", None)
    if (side := config.multicast(op)) is not None:
        options["multicast"] = launch_axes(config.plan)[side]
    options["streaming"] = config.evicts_first
    count = _wanted_lines(role, op)
    kind, operands = (
        (sched.CopyInOp, where) if count is None else (sched.CopyLinesOp, [count, *where])
    )
    role.step(kind, f"copy_{slot.buffer}", *operands, atom=atom.name, **options)


def _wanted_lines(role: RoleBuilder, op: TileLoadOp) -> Index | None:
    """None for all that the slot has."""
    geometry = role.geometry
    axis = held(op.result).rows
    is_short = axis == geometry.short and geometry.is_rounded(axis)
    if is_short and not role.config.transfers.copies[op].column_major:
        return geometry.indices.step(axis)
    return role.width(axis)


def _ragged(role: RoleBuilder, op: TileLoadOp, options: Mapping[str, Any]) -> dict[str, Any]:
    """Options that keep a copy's vectors as wide as its origin allows, wherever it ends."""
    facts = role.profile.program.arrays[op.array]
    aligned = gcd(start_alignment(op, role.geometry.indices), facts.align) // facts.element_bytes
    return {"vector": aligned, "ragged": True} if aligned > options["vector"] else {}


def _is_cut_now(role: RoleBuilder, op: TileLoadOp) -> Index:
    if not role.geometry.is_cut(op, COLUMN):
        return False
    along = held_axes(op)[COLUMN]
    valid = valid_lines(role, axis := held(op.result).cols)
    end = role.scalars.start(op.subscripts[along]) + valid
    is_short = valid < role.geometry.padded(axis)
    if along != op.paged_axis:
        return is_short & (end < role.scalars.size(op.array, along))
    is_whole = role.geometry.pieces(op) == 1
    run = op.array_shape[along] if is_whole else role.geometry.indices.piece(op)
    return is_short & (role.scalars.floor_divmod(end, run)[1] > 0)


def copy_by_threads(role: RoleBuilder, op: TileLoadOp, part: int, first_row: Index) -> None:
    """One part of the warpgroup's share."""
    atom, _, tile, *_ = role.config.transfers.copies[op]
    assert tile is not None
    slot = slots_of(role, op)[part]
    offsets = (first_row + part * tile.rows, 0)
    where, limits, options = tile_access(role, op, offsets, (tile.rows, tile.cols), _ALONG_K)
    marks: dict[str, Any] = {"channel": role.profile.side_of(op.result), "subtile": part}
    options |= marks
    operands = [*(limits or ()), *where]
    if atom is not None:
        kind = sched.CopyPartOp if limits else sched.CopyInOp
        if "vector" in options and atom.partial_vectors:
            options |= _ragged(role, op, options)
        role.step(kind, f"copy_{slot.buffer}", *operands, writes=[slot], atom=atom.name, **options)
        return
    read = sched.ReadPartOp if limits else sched.ReadOp
    use: Use = "coalesced" if limits or "vector" in options else "copy"
    staged = Fragment(tile.rows, tile.cols, tile.dtype, use)
    data = role.value(read, f"read_{slot.buffer}", *operands, gives=staged, **options)
    role.step(sched.StoreOp, f"store_{slot.buffer}", data, writes=[slot], **marks)
