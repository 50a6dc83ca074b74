"""Where a piece of a tile lies in its array, as the operands of the op that moves it."""

from collections.abc import Iterator, Sequence
from math import gcd
from typing import Any, NamedTuple

from xdsl.ir import SSAValue

from lowdialect.algorithms.integers import Index, select
from lowdialect.tile.memory import AccessOp, axis_of, moved
from lowdialect.tile.types import Axis, PagesType, is_tile, span_of
from lowpasses.builder.kernel import Value
from lowpasses.plan.profile import held, held_axes
from lowpasses.roles.lowering.walker import RoleBuilder
from lowpasses.tile.bulk import start_alignment


class TileAccess(NamedTuple):
    where: list[Value]
    """The array, and the origin in it of each piece."""
    limits: list[Value] | None
    """For an op on a part: the rows and the columns to take."""
    options: dict[str, Any]


def valid_lines(role: RoleBuilder, axis: Axis) -> Index:
    """How much of a tile is no padding along an axis. It may be more than the tile has."""
    is_rounded = role.geometry.is_rounded(axis)
    return role.scalars.length(axis) if is_rounded else role.scalars.remaining(axis)


def tile_access(
    role: RoleBuilder,
    op: AccessOp,
    offsets: tuple[Index, Index],
    shape: tuple[int, int],
    limited: tuple[bool, bool] = (True, True),
) -> TileAccess:
    """For the piece at `offsets` in the block's tile. Its padding matters only where `limited`."""
    geometry = role.geometry
    axes = held_axes(op)
    tile = held(moved(op))
    origin = [_first(role, subscript) for subscript in op.subscripts]
    limits: list[Index] = list(shape)
    cuts = [wanted and geometry.is_cut(op, side) for side, wanted in enumerate(limited)]
    for side, axis in enumerate(axes):
        if axis >= 0 and not is_tile(op.subscripts[axis]):
            origin[axis] = origin[axis] + offsets[side]
            if cuts[side]:
                limits[side] = valid_lines(role, tile.shape[side]) - offsets[side]
    gathers = [axis >= 0 and is_tile(op.subscripts[axis]) for axis in axes]
    is_part = geometry.may_stray(op) or any(cuts) or any(gathers)
    options = _options(role, op, cuts, is_part=is_part)
    if op.paged_axis is not None:
        side = axes.index(op.paged_axis)
        origins = list(_paged_origins(role, op, origin, offsets[side], shape[side]))
        options |= {"pieces": len(origins)} if len(origins) > 1 else {}
        origin = [index for each in origins for index in each]
    return TileAccess(
        [role.scalars.arguments[op.array], *origin], [*limits] if is_part else None, options
    )


def _paged_origins(
    role: RoleBuilder, op: AccessOp, origin: Sequence[Index], offset: Index, lines: int
) -> Iterator[list[Index]]:
    """For so many lines at `offset` in the tile. `origin` counts the lines of all pages."""
    axis = op.paged_axis
    assert op.pages is not None and axis is not None
    scalars = role.scalars
    is_whole = role.geometry.pieces(op) == 1
    piece = lines if is_whole else gcd(role.geometry.indices.piece(op), lines)
    valid = valid_lines(role, span_of(op.subscripts[axis]).axis) - offset
    row = [scalars[each] for each in op.pages.subscripts]
    for first in range(0, lines, piece):
        place, line = scalars.floor_divmod(origin[axis] + first, op.array_shape[axis])
        page = role.b.lookup(scalars.arguments[op.pages.array], [*row, place])
        if not is_whole:  # Outside the array a copy gives zeros, and costs no traffic.
            page = select(valid > first, page, -1)
        yield [page, *origin[1:axis], line, *origin[axis + 1 :]]


def _first(role: RoleBuilder, subscript: SSAValue) -> Index:
    if is_tile(subscript) or isinstance(subscript.type, PagesType):
        return 0
    return role.scalars[subscript] if axis_of(subscript) is None else role.scalars.start(subscript)


def _options(role: RoleBuilder, op: AccessOp, cuts: list[bool], *, is_part: bool) -> dict[str, Any]:
    indices = role.geometry.indices
    facts = role.profile.program.arrays[op.array]
    axes = held_axes(op)
    shape = held(moved(op)).shape

    def is_in_bounds(side: int) -> bool:
        if axes[side] < 0:
            return True
        span = op.subscripts[axes[side]]
        is_whole = not is_tile(span) and not role.geometry.overhangs(shape[side])
        return is_whole and indices.stays_inside(span, op.array, axes[side])

    options: dict[str, Any] = {"in_bounds": (is_in_bounds(0), is_in_bounds(1))}
    if axes != (len(op.subscripts) - 2, len(op.subscripts) - 1):
        options["axes"] = axes
    if facts.inner in axes and not is_tile(span := op.subscripts[facts.inner]):
        side = axes.index(facts.inner)
        widest = facts.vector // facts.element_bytes
        vector = gcd(
            widest, indices.divisor(span), indices.length_divisor(shape[side]) * cuts[side]
        )
        is_aligned = start_alignment(op, indices) % facts.align == 0
        options |= {"vector": vector} if is_part or not is_aligned else {}
    return options
