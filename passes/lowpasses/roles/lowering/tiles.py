"""The tiles that a role holds, and any piece of them as a fragment.

A held tile is sliced. A lazy one, such as an epilogue's, is computed for just the piece that is
asked for, so it never takes more registers than that.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from xdsl.dialects import arith
from xdsl.dialects.builtin import i32
from xdsl.ir import Operation, SSAValue

from lowdialect import sched
from lowdialect.algorithms.integers import Index
from lowdialect.sched.fragment_steps import fragment_of
from lowdialect.tile.compute import FullOp, TileMapOp
from lowdialect.tile.control import SpanLoopOp
from lowdialect.tile.elements import element_type
from lowdialect.tile.memory import AccessOp, TileLoadOp, moved
from lowdialect.tile.types import Axis, is_tile
from lowpasses.builder.kernel import Slot
from lowpasses.plan.geometry import Rect
from lowpasses.plan.profile import held, held_axes
from lowpasses.plan.work import span_widths
from lowpasses.roles.lowering.accesses import TileAccess, tile_access
from lowpasses.roles.lowering.maps import MapBuilder, lower_map
from lowpasses.roles.lowering.walker import RoleBuilder
from lowpasses.tile.program import hint_of, readers, untransposed


class InBuffer(NamedTuple):
    """An operand in shared memory."""

    slots: list[Slot]
    """One for each part."""
    first_row: Index = 0
    """Of this warpgroup's share."""


class InTensorMemory(NamedTuple):
    """A sum of products that has arrived."""

    slot: Slot
    is_written: Index
    """If no product ran, the slot holds anything, and the sum is zero."""


class Tiles:
    def __init__(self, role: RoleBuilder) -> None:
        self.role = role
        self.b = role.b
        self.geometry = role.geometry
        self.held: dict[SSAValue, dict[Rect, SSAValue]] = {}
        self.in_buffers: dict[SSAValue, InBuffer] = {}
        self.in_tensor_memory: dict[SSAValue, InTensorMemory] = {}
        self.shifts: dict[Axis, Index] = {}
        """While split-K finishes one strip: where that lies. Pieces then count from there."""
        self.prefetched: dict[tuple[SSAValue, Rect], SSAValue] = {}
        self.map_name = ""
        """If given, the name of the next lazy map."""

    def share(self, axis: Axis) -> Index:
        """Where this warpgroup's share of an axis starts."""
        if axis not in self.geometry.shares:
            return 0
        warpgroup = self.b.team_id()
        groups_n = self.geometry.groups[1]
        is_rows = axis == self.role.profile.main_shape[0]
        number = warpgroup // groups_n if is_rows else warpgroup % groups_n
        return number * self.geometry.own(axis)

    def offsets(self, value: SSAValue, rect: Rect) -> tuple[Index, Index]:
        """Of a piece in the block's tile."""
        rows, cols = (self.share(axis) + self.shifts.get(axis, 0) for axis in held(value).shape)
        return rows + rect.row, cols + rect.col

    def parts(self, value: SSAValue) -> list[Rect]:
        return self.geometry.parts(held(value))

    def whole(self, value: SSAValue) -> SSAValue:
        return self.piece(value, self.geometry.whole(held(value)))

    def hold(self, value: SSAValue) -> None:
        """Compute a load or a map where it stands."""
        self.held[value] = {rect: self.compute(value, rect) for rect in self.parts(value)}

    def piece(self, value: SSAValue, rect: Rect) -> SSAValue:
        """Along an axis of size 1, `rect` may be that of a tile that it is broadcast to."""
        rect = self.fit(value, rect)
        value = untransposed(value)
        if value not in self.held:
            return self.prefetched.get((value, rect)) or self.compute(value, rect)
        home = next(part for part in self.held[value] if _contains(part, rect))
        return self.slice(
            self.held[value][home], rect._replace(row=rect.row - home.row, col=rect.col - home.col)
        )

    def fit(self, value: SSAValue, rect: Rect) -> Rect:
        tile = held(value)
        rect = rect._replace(row=0, rows=1) if tile.rows == 1 else rect
        return rect._replace(col=0, cols=1) if tile.cols == 1 else rect

    def slice(self, source: SSAValue, rect: Rect) -> SSAValue:
        part = replace(fragment_of(source), rows=rect.rows, cols=rect.cols)
        if part == fragment_of(source):
            return source
        return self.b.step(
            sched.SliceFragmentOp, "piece", source, rect.row, rect.col, gives=[part]
        )[0]

    def zero(self, value: SSAValue, rect: Rect) -> SSAValue:
        fragment = self.geometry.fragment(held(value), rect)
        return self.b.step(sched.ZeroOp, "zero", gives=[fragment])[0]

    def map_builder(self, value: SSAValue, rect: Rect) -> MapBuilder:
        return MapBuilder(
            self.role, self.geometry.fragment(held(value), rect), self.offsets(value, rect)
        )

    def compute(self, value: SSAValue, rect: Rect) -> SSAValue:
        if value in self.in_tensor_memory:
            return self._load_sum(value, rect)
        op = value.owner
        assert isinstance(op, Operation)
        name = hint_of(value) or op.name.removeprefix("tile.")
        with self.b.located(op.location):
            if isinstance(op, TileLoadOp):
                return self._read(op, rect)
            if isinstance(op, FullOp) and str(op.value) in ("0", "0.0"):
                return self._first_zero(value, rect)
            m = self.map_builder(value, rect)
            if isinstance(op, TileMapOp):
                name = self.map_name or name
                self.map_name = ""
                return lower_map(op, m, name, lambda each: self.piece(each, rect))
            if isinstance(op, FullOp):
                return m.finish("fill", m.region.constant(op.value, element_type(op.tile.dtype)))
            element = m.positional(value)
            assert element is not None
            return m.finish(name, element)

    def _first_zero(self, value: SSAValue, rect: Rect) -> SSAValue:
        """A loop's products fill only the width of a balanced span."""
        width = self.role.width(held(value).cols)
        if width is None or not all(isinstance(each, SpanLoopOp) for each in readers(value)):
            return self.zero(value, rect)
        gives = [self.geometry.fragment(held(value), rect)]
        widths = span_widths(self.role.profile, self.role.config.plan)
        operands = width, widths.start, widths.step
        return self.b.step(sched.ZeroColumnsOp, "zero", *operands, gives=gives)[0]

    def _load_sum(self, value: SSAValue, rect: Rect) -> SSAValue:
        slot, is_written = self.in_tensor_memory[value]
        piece = self.b.variable(self.zero(value, rect), "piece")

        def load() -> None:
            (piece.value,) = self.role.step(
                sched.LoadOp,
                f"load_{slot.buffer}",
                *rect[:2],
                reads=[slot],
                gives=[piece.value.type],
            )

        self.b.branch(is_written, load)
        return piece.value

    def _read(self, op: TileLoadOp, rect: Rect) -> SSAValue:
        where, limits, options = self.access(op, rect)
        kind = sched.ReadPartOp if limits else sched.ReadOp
        name = f"read_{self.role.profile.program.arrays[op.array].name}"
        fragment = self.geometry.fragment(held(op.result), rect)
        return self.role.value(kind, name, *(limits or ()), *where, gives=fragment, **options)

    def access(self, op: AccessOp, rect: Rect) -> TileAccess:
        """With its gather, if it has one."""
        access = tile_access(self.role, op, self.offsets(moved(op), rect), (rect.rows, rect.cols))
        for side, axis in enumerate(held_axes(op)):
            if axis >= 0 and is_tile(op.subscripts[axis]):
                assert access.limits is not None
                access.limits[side] = self._gather(op.subscripts[axis], side, rect)
        return access

    def _gather(self, indices: SSAValue, side: int, rect: Rect) -> SSAValue:
        """The indices of padding become -1, which lies outside every array."""
        piece = self.piece(indices, rect)
        if not self.geometry.overhangs(axis := held(indices).shape[side]):
            return piece
        m = self.map_builder(indices, self.fit(indices, rect))
        element = m.element(piece, i32)
        chosen = arith.SelectOp(m.is_inside(side, axis), element, m.region.constant(-1, i32))
        return m.finish("indices", m.region.add(chosen))


def _contains(outer: Rect, inner: Rect) -> bool:
    has_rows = outer.row <= inner.row <= outer.row + outer.rows - inner.rows
    return has_rows and outer.col <= inner.col <= outer.col + outer.cols - inner.cols
