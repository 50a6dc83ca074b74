"""The sizes that a plan gives each tile: in the block, in a warpgroup, and in one op.

An axis is *padded* up to what its layouts need. With wgmma, warpgroups *share* the axes of the main
product, each taking one stretch. An accumulator may further be held in *parts*: the quadrants of
`four_wave` and `ping_pong`, or strips of columns.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace
from functools import cache
from itertools import product
from math import lcm, prod
from typing import NamedTuple

from xdsl.ir import SSAValue

from lowdialect.algorithms.integers import round_up
from lowdialect.dtypes import bit_width
from lowdialect.layout import fragments
from lowdialect.layout.linear import Layout
from lowdialect.sched.attributes import Fragment
from lowdialect.sched.fragment_layouts import layout_of
from lowdialect.targets.atoms import Issuer
from lowdialect.targets.target import Target
from lowdialect.tile.compute import RepeatOp, TileSliceOp
from lowdialect.tile.decisions import Plan
from lowdialect.tile.memory import AccessOp, moved
from lowdialect.tile.types import FLOATS, Axis, TileValue, is_tile, span_of, tile_of
from lowpasses.plan.profile import Profile, family_of, held, held_axes
from lowpasses.tile.indices import Indices

QUADRANT_WARPS = {"four_wave": (2, 2), "ping_pong": (2, 4)}
"""The structures that split a tile into 2 x 2 quadrants, with their usual warps along M and N."""
RUN = 8
"""The neighbours that a lane has in a coalesced layout: 16 bytes of a 16-bit array."""


class Rect(NamedTuple):
    """A piece of a tile as it is held, counted from the start of the warpgroup's share."""

    row: int
    col: int
    rows: int
    cols: int


class Geometry:
    def __init__(self, profile: Profile, plan: Plan, target: Target) -> None:
        self.profile = profile
        self.plan = plan
        self.target = target
        self.indices = Indices(profile.program, profile.steps(plan.tile))
        atoms = target.tensor_atoms if plan.tensor_memory else target.mma_atoms
        self.mma = atoms[0].layouts[0]
        grouped = [each.atom for each in profile.products if each.atom.issuer is Issuer.WARPGROUP]
        self.by_warpgroup = bool(grouped)
        self.warps = (grouped[0].warps, 1) if grouped else plan.warps
        """Those of one warpgroup."""
        self.groups = (max(plan.warps[0] // self.warps[0], 1), plan.warps[1] // self.warps[1])
        """The warpgroups that share one tile, along M and N."""
        pairs = zip(profile.main_shape, self.groups, strict=True)
        self.shares = {axis: count for axis, count in pairs if count > 1}
        self.warpgroups = prod(self.groups) * (1 + plan.alternate)
        self.is_specialised = plan.structure == "warp_specialized"
        self.balanced = profile.grid_axes[1] if plan.balance else None
        """The axis whose spans each launch sizes for itself."""
        self.short = profile.grid_axes[0] if plan.balance else None
        """The axis whose tiles may have fewer rows than the multiplies."""
        self.has_quadrants = plan.structure in QUADRANT_WARPS
        block_m, block_n = self.mma.acc.shape
        self.acc_block = (block_m * self.warps[0], block_n * self.warps[1])
        """The least piece of an accumulator."""
        self.multiples = self._multiples()
        self._padded = self._pad()
        self.is_cut = cache(self._is_cut)

    @property
    def threads(self) -> int:
        """Of one warpgroup."""
        return self.warps[0] * self.warps[1] * self.target.wave_size

    def _multiples(self) -> dict[Axis, int]:
        """What each axis must be a multiple of."""
        found = defaultdict[Axis, int](lambda: 1)
        for tile in self.profile.shapes:
            if tile.layout and tile.layout.family == "acc":
                for axis, step in zip(tile.shape, self.acc_block, strict=True):
                    found[axis] = lcm(found[axis], step * (1 + self.has_quadrants))
        for each in self.profile.products:
            found[each.axes[2]] = lcm(found[each.axes[2]], each.atom.shape[2])
        for axis, count in self.shares.items():
            found[axis] *= count
        return found

    def _pad(self) -> dict[Axis, int]:
        multiples = self.multiples.copy()
        parents = (tile.layout.parent for tile in self.profile.shapes if tile.layout)
        for axis in {axis for parent in parents if parent for axis in parent}:
            if axis not in self.profile.free_axes:
                multiples[axis] = lcm(multiples[axis], _even_step(self.indices.step(axis)))
        for repeat in self.profile.program.all_of(RepeatOp):
            old, new = tile_of(repeat.source).cols, repeat.tile.cols
            times = int(new) // int(old)
            multiples[new] = lcm(multiples[new], multiples[old] * times)
            multiples[old] = multiples[new] // times
        axes = {axis for tile in self.profile.shapes for axis in tile.shape} - {1}
        padded = {axis: round_up(self.indices.step(axis), multiples[axis]) for axis in axes}
        padded[1] = 1
        for cut in reversed(self.profile.program.all_of(TileSliceOp)):
            sides = zip(tile_of(cut.source).shape, cut.tile.shape, cut.origin, strict=True)
            for whole, part, first in sides:
                if first + padded[part] > padded[whole]:
                    padded[whole] = round_up(first + padded[part], multiples[whole])
        return padded

    def padded(self, axis: Axis) -> int:
        return self._padded.get(axis) or self.indices.step(axis)

    def own(self, axis: Axis) -> int:
        """How much of an axis one warpgroup has."""
        return self.padded(axis) // self.shares.get(axis, 1)

    def is_rounded(self, axis: Axis) -> bool:
        """Whether even a whole tile has padding along an axis."""
        return self.padded(axis) > self.indices.step(axis)

    def overhangs(self, axis: Axis) -> bool:
        """Whether a tile can have padding along an axis, in some block of some cluster."""
        step = self.indices.step(axis)
        if axis == self.balanced or self.is_rounded(axis) or not self.indices.is_even(axis):
            return True
        pairs = zip(self.profile.grid_axes, self.plan.cluster, strict=False)
        blocks = next((count for name, count in pairs if name == axis), 1)
        return blocks > 1 and (self.indices.length(str(axis)) or 1) % (step * blocks) != 0

    def _is_cut(self, op: AccessOp, side: int) -> bool:
        """Whether an access must stop short of the array's end, along its held rows or columns."""
        axis = held(moved(op)).shape[side]
        if (along := held_axes(op)[side]) < 0 or not self.overhangs(axis):
            return False
        span = op.subscripts[along]
        is_rounded = isinstance(axis, str) and self.is_rounded(axis)
        if axis == self.balanced:
            return True
        is_indirect = is_tile(span) or along == op.paged_axis
        return is_indirect or is_rounded or not self.indices.ends_with(span, op.array, along)

    def pieces(self, op: AccessOp) -> int:
        """In how many runs of lines a tile is loaded, since they may lie in different pages."""
        if op.paged_axis is None:
            return 1
        return self.indices.step(span_of(op.subscripts[op.paged_axis]).axis) // self.indices.piece(
            op
        )

    def may_stray(self, op: AccessOp) -> bool:
        """Whether a subscript that is an index may lie outside the array."""
        plain = (axis for axis in range(len(op.subscripts)) if axis not in op.axes)
        return not all(self.indices.is_inside(op.subscripts[n], op.array, n) for n in plain)

    def whole(self, tile: TileValue) -> Rect:
        """A warpgroup's share of a tile that is as held."""
        return Rect(0, 0, self.own(tile.rows), self.own(tile.cols))

    def part_shape(self, tile: TileValue) -> tuple[int, int]:
        _, _, rows, cols = self.whole(tile)
        if tile.layout is None or tile.layout.family != "acc":
            return rows, cols
        if self.has_quadrants:
            return -(-rows // 2), -(-cols // 2)
        has_strips = self.plan.strip and tile.cols in self.profile.strip_axes
        return rows, min(self.plan.strip, cols) if has_strips else cols

    def parts(self, tile: TileValue) -> list[Rect]:
        """In an order in which neighbours share an operand."""
        found = cut(self.whole(tile), *self.part_shape(tile))
        return [found[n] for n in (0, 1, 3, 2)] if self.has_quadrants and len(found) == 4 else found

    def fragment(self, tile: TileValue, rect: Rect | None = None) -> Fragment:
        """For a piece of a tile that is as held. Only an operand is narrower than 32 bits."""
        _, _, rows, cols = rect or self.whole(tile)
        dtype = "f32" if tile.dtype in FLOATS else "i32"
        if tile.layout is None:
            nowhere = Layout().repeated("lane", None, self.target.wave_size)
            everywhere = nowhere.repeated("warp", None, self.warps[0] * self.warps[1])
            return Fragment(1, 1, dtype, "stated", everywhere)
        if tile.layout.family == "shares":
            return Fragment(rows, cols, dtype, "shares")
        if tile.layout.family == "lhs":
            return Fragment(rows, cols, tile.dtype, "lhs")
        if tile.layout.parent is None:
            use = "row" if tile.cols == 1 else "col" if tile.rows == 1 else "acc"
            return Fragment(rows, cols, dtype, use)  # type: ignore[arg-type]
        parent_rows, parent_cols = map(self.own, tile.layout.parent)
        parent = Fragment(parent_rows, parent_cols, dtype, "coalesced")
        if (parent.rows, parent.cols) == (rows, cols):
            return parent
        vector = fragments.collapsed(self.layout(parent), int(tile.cols == 1))
        return Fragment(rows, cols, dtype, "stated", vector)

    def converted(self, source: SSAValue, result: SSAValue) -> Fragment:
        """The fragment of a conversion's result.

        An accumulator becomes an `lhs` within its lanes if K may be reordered, as on CDNA.
        """
        fragment = self.fragment(held(result))
        chained = self.mma.chained()
        if fragment.use == "lhs" and family_of(source) == "acc" and chained != self.mma:
            return replace(fragment, layout=chained.lhs)
        return fragment

    def layout(self, fragment: Fragment) -> Layout:
        return layout_of(fragment, self.mma, self.warps)

    def registers(self, tile: TileValue, rect: Rect | None = None) -> int:
        """Those that a piece of a tile takes in each thread."""
        if tile.layout is None or tile.layout.family == "shared":
            return int(tile.layout is None)
        fragment = self.fragment(tile, rect)
        if fragment.use == "acc":
            return fragment.rows * fragment.cols // self.threads
        return self.layout(fragment).size("register") * bit_width(fragment.dtype) // 32


def cut(rect: Rect, rows: int, cols: int) -> list[Rect]:
    """Into pieces of at most this shape, row by row."""
    rows = min(rows, rect.rows)
    cols = min(cols, rect.cols)
    origins = product(range(0, rect.rows, rows), range(0, rect.cols, cols))
    return [Rect(rect.row + row, rect.col + col, rows, cols) for row, col in origins]


def _even_step(size: int) -> int:
    """A power of two that costs at most a quarter more, and leaves few lanes holding copies."""
    ceiling = 1 << (size - 1).bit_length()
    return ceiling if ceiling <= 32 * RUN else ceiling // 8
