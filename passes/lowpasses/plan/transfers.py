"""How each tile gets into and out of shared memory under one plan, and the buffer that it takes."""

from __future__ import annotations

from functools import cached_property
from math import gcd
from typing import NamedTuple

from xdsl.ir import Operation

from lowdialect.diagnostics import OpError
from lowdialect.layout import fragments
from lowdialect.layout.conversion import moves_between
from lowdialect.layout.linear import COLUMN, ROW
from lowdialect.sched.attributes import Fragment, Tile
from lowdialect.targets.atoms import CopyAtom
from lowdialect.targets.completion import MBARRIER
from lowdialect.tile.compute import DotOp, RelayoutOp, RepeatOp, TileReduceOp, TileSliceOp
from lowdialect.tile.memory import AccessOp, TileLoadOp, TileStoreOp, WritingOp
from lowdialect.tile.types import FLOATS, is_tile, tile_of
from lowpasses.arrays import WIDEST_ACCESS
from lowpasses.plan.geometry import Geometry
from lowpasses.plan.profile import Mma, family_of, held, held_axes, is_transposed
from lowpasses.select.pieces import SWIZZLED_LINES
from lowpasses.tile.bulk import REGISTERS, why_array_is_unfit
from lowpasses.tile.program import LOOPS, readers, untransposed

PAIR = (2, 1, 1)
"""The cluster whose blocks can multiply as one."""
_SWIZZLED_ROW = 128
_STAGED_ROWS = 64
_HALVES = ("f16", "bf16")
_STATED = "the IR states that atom"


Placed = AccessOp | RelayoutOp | TileSliceOp | RepeatOp


class TileTransfer(NamedTuple):
    atom: CopyAtom | None = None
    """None is plain loads and stores."""
    reason: str = ""
    """Why the tile does not take the fastest way."""
    tile: Tile | None = None
    """One slot of its buffer, if it has one."""
    column_major: bool = False
    parts: int = 1
    """A buffer for each half of an operand, where the product is in quadrants."""

    is_named: bool = True
    """Its op names the buffer."""

    @property
    def is_bulk(self) -> bool:
        """Whether it fills a slot of a ring, from a loader."""
        return self.atom is not None and self.atom.completion == MBARRIER


class Transfers:
    def __init__(self, geometry: Geometry) -> None:
        self.geometry = geometry
        self.profile = geometry.profile
        self.plan = geometry.plan
        self.target = geometry.target
        self.arrays = self.profile.program.arrays

    @cached_property
    def copies(self) -> dict[TileLoadOp, TileTransfer]:
        return {op: self._copy(op) for op in self.profile.copies}

    @cached_property
    def stores(self) -> dict[WritingOp, TileTransfer]:
        return {op: self._store(op) for op in self.profile.writes}

    @cached_property
    def trips(self) -> dict[Operation, TileTransfer]:
        """Of the ops that move a tile from registers into shared memory, and mostly back."""
        found = ((op, self._trip(op)) for op in self.profile.reshapings)
        return {op: transfer for op, transfer in found if transfer is not None}

    @cached_property
    def buffered(self) -> dict[Placed, TileTransfer]:
        """The ops that name a buffer: copies, then trips, then staged stores."""
        everything = [*self.copies.items(), *self.trips.items(), *self.stores.items()]
        return {
            op: each
            for op, each in everything
            if each.tile and each.is_named and isinstance(op, Placed)
        }

    @cached_property
    def bulk(self) -> list[TileLoadOp]:
        return [op for op, transfer in self.copies.items() if transfer.is_bulk]

    @cached_property
    def is_paired(self) -> bool:
        """Whether the two blocks of a cluster multiply as one, and each loads half of every rhs."""
        if not self.plan.tensor_memory or self.plan.cluster != PAIR:
            return False
        profile = self.profile
        if any(each.scalings for each in profile.accumulations):
            return False
        if any(self.geometry.padded(x.axes[1]) % x.atom.pair_n for x in profile.products):
            return False
        lefts, rights = (
            {each.operands[side].owner for each in profile.products} for side in (0, 1)
        )
        only_multiplied = (
            isinstance(x, DotOp) for op in profile.copies for x in readers(op.result)
        )
        if lefts & rights or lefts | rights != set(profile.copies) or not all(only_multiplied):
            return False
        return all(0 in profile.shared_by[op] for op in profile.copies if op in rights)

    def is_halved(self, op: TileLoadOp) -> bool:
        return self.is_paired and bool(self.profile.side_of(op.result))

    @cached_property
    def handed_over(self) -> list[RelayoutOp]:
        """The computed operands that pass through shared memory to the warp that multiplies."""
        owners = (x.owner for each in self.profile.products for x in each.operands)
        found = (op for op in owners if isinstance(op, RelayoutOp) and self.plan.tensor_memory)
        return [op for op in dict.fromkeys(found) if family_of(op.result) == "shared"]

    def loads_lhs(self, product: Mma) -> bool:
        """Whether an atom that could read its lhs in place takes it from registers, to turn it."""
        op = product.operands[0].owner
        is_turned = (
            isinstance(op, TileLoadOp) and op in self.copies and self.copies[op].column_major
        )
        return is_turned and product.atom.reads_shared and product.atom.needs_k_major

    def is_private(self, transfer: TileTransfer) -> bool:
        """Whether each warpgroup has its own buffer. Only a ring can join warpgroups."""
        return self.geometry.is_specialised and not transfer.is_bulk

    def slot_bytes(self, transfer: TileTransfer) -> int:
        copies = self.geometry.warpgroups if self.is_private(transfer) else 1
        return transfer.tile.bytes * transfer.parts * copies if transfer.tile else 0

    def _copy(self, op: TileLoadOp) -> TileTransfer:
        geometry = self.geometry
        tile = held(op.result)
        atoms = self.profile.atoms_reading(op.result)
        is_k_major = held_axes(op)[ROW] != self.arrays[op.array].inner
        column_major = not is_k_major and all(atom.reads_transposed for atom in atoms)
        parts = 1 + geometry.has_quadrants
        dtype = self.arrays[op.array].dtype
        reasons: list[str] = []
        for atom in self._offered(op, self.target.load_atoms):
            is_bulk = atom.completion == MBARRIER
            rows = geometry.padded(tile.rows) if is_bulk else geometry.own(tile.rows) // parts
            slot = Tile(rows >> self.is_halved(op), geometry.padded(tile.cols), dtype)
            reason = self._why_not_copy(op, atom, slot)
            if not reason and not is_k_major and not column_major:
                reason = f"{atoms[0].name} needs K contiguous, and {atom.name} cannot transpose"
            if not reason:
                reasons.append(_STATED * (atom != self.target.load_atoms[0]))
                return TileTransfer(atom, reasons[0], slot, column_major, parts)
            reasons.append(reason)
        self._refuse_stated(op, reasons)
        slot = Tile(geometry.own(tile.rows) // parts, geometry.padded(tile.cols), dtype)
        reasons.append(
            _STATED if self.target.load_atoms else f"{self.target.name} has no copy atom"
        )
        return TileTransfer(None, reasons[0], slot, column_major, parts)

    def _offered(self, op: TileLoadOp | WritingOp, atoms: list[CopyAtom]) -> list[CopyAtom]:
        """All of `atoms`, or only the one that the op names."""
        stated = op.placement.atom
        names = [*(atom.name for atom in atoms), REGISTERS]
        if stated and stated not in names:
            known = " or ".join(names)
            raise OpError(op, f"{self.target.name} moves this tile by {known}, not by {stated}")
        return [atom for atom in atoms if stated in ("", atom.name)]

    def _refuse_stated(self, op: TileLoadOp | WritingOp, reasons: list[str]) -> None:
        if op.placement.atom and reasons:
            raise OpError(op, f"{op.placement.atom} cannot move this tile, since {reasons[0]}")

    def _why_not_copy(self, op: TileLoadOp, atom: CopyAtom, slot: Tile) -> str:
        geometry = self.geometry
        if geometry.pieces(op) > 1 and not (atom.takes_pieces and self._has_even_pieces(op, slot)):
            return f"{atom.name} cannot fill this tile from several pages"
        if atom.completion == MBARRIER:
            needs_roles = f"{atom.name} needs structure=warp_specialized"
            if 1 in (slot.rows, slot.cols) and slot.bytes % _SWIZZLED_ROW:
                return f"{atom.name} copies a vector in multiples of {_SWIZZLED_ROW} bytes"
            return self.profile.why_not_bulk[op] or needs_roles * (not geometry.is_specialised)
        if self.plan.structure == "single_buffer":
            return "structure=single_buffer keeps the next step in registers"
        if atom.needs_all_threads and slot.bytes % (atom.alignment * geometry.threads):
            return f"{atom.name} needs a tile that gives each thread the same share"
        if not atom.partial_vectors and geometry.is_cut(op, COLUMN):
            return f"{atom.name} cannot end a tile inside a vector"
        return why_array_is_unfit(op, atom, self.profile.indices)

    def _has_even_pieces(self, op: TileLoadOp, slot: Tile) -> bool:
        """Whether each page gives whole lines of a slot, in multiples of a swizzle's period."""
        assert op.paged_axis is not None
        side = held_axes(op).index(op.paged_axis)
        lines = gcd(self.geometry.indices.piece(op), (slot.rows, slot.cols)[side])
        is_rounded = self.geometry.is_rounded(held(op.result).shape[side])
        is_contiguous = op.paged_axis == self.arrays[op.array].inner
        return not (is_rounded or is_contiguous or lines % SWIZZLED_LINES)

    def _store(self, op: WritingOp) -> TileTransfer:
        reasons = []
        for atom in self._offered(op, self.target.store_atoms):
            if not (reason := self._why_not_staged(op, atom)):
                column_major = held_axes(op)[ROW] == self.arrays[op.array].inner
                return TileTransfer(atom, "", self._staging(op), column_major)
            reasons.append(reason)
        self._refuse_stated(op, reasons)
        is_product = family_of(op.value) == "acc" and 1 not in tile_of(op.value).shape
        if not (is_product and self.target.store_atoms):
            return TileTransfer()
        return TileTransfer(None, next(iter(reasons), _STATED))

    def _why_not_staged(self, op: WritingOp, atom: CopyAtom) -> str:
        geometry = self.geometry
        facts = self.arrays[op.array]
        if family_of(op.value) != "acc" or 1 in tile_of(op.value).shape:
            return "only the result of a product is staged"
        if not isinstance(op, TileStoreOp) or any(map(is_tile, op.subscripts)):
            return f"{atom.name} neither adds nor scatters"
        if reason := why_array_is_unfit(op, atom, self.profile.indices):
            return reason
        if facts.vector < WIDEST_ACCESS or facts.dtype not in (*FLOATS, "i32"):
            return f"%{facts.name} has no rows of floats or i32 in whole 16 bytes"
        if op.array in self.profile.ordered:
            return f"the work item accesses %{facts.name} again"
        if not geometry.is_specialised or self.plan.split_k > 1:
            return f"{atom.name} needs structure=warp_specialized, and no split_k"
        starts_early = any(map(geometry.indices.may_start_before_zero, op.subscripts))
        cuts = [held(op.value).shape[side] for side in (ROW, COLUMN) if geometry.is_cut(op, side)]
        loop = op.parent_op()
        if cuts and isinstance(loop, LOOPS) and self.profile.is_schedulable(loop.body.block):
            return "a span may be cut short, and a pipelined loop has no branch for that"
        if starts_early or any(isinstance(axis, int) or geometry.is_rounded(axis) for axis in cuts):
            return f"{atom.name} stops only at the ends of %{facts.name}, and the tile does not"
        return ""

    def _staging(self, op: WritingOp) -> Tile:
        facts = self.arrays[op.array]
        rows, cols = self.geometry.part_shape(held(op.value))
        least_rows, least_cols = self.geometry.acc_block
        wide = _SWIZZLED_ROW // facts.element_bytes
        rows = max(gcd(rows, _STAGED_ROWS), least_rows)
        return Tile(rows, max(gcd(cols, wide), least_cols), facts.dtype)

    def piece(self, op: WritingOp) -> tuple[int, int]:
        """The rows and columns that a warpgroup stores at a time, to need few registers."""
        if (staging := self.stores[op].tile) is not None:
            return staging.rows, staging.cols
        rows, cols = self.geometry.part_shape(held(op.value))
        if family_of(op.value) != "acc":
            return rows, cols
        least_rows, least_cols = self.geometry.acc_block
        return least_rows, gcd(cols, 4 * least_cols)

    def pieces(self, op: WritingOp) -> int:
        _, _, rows, cols = self.geometry.whole(held(op.value))
        piece_rows, piece_cols = self.piece(op)
        return -(-rows // piece_rows) * -(-cols // piece_cols)

    def facing(self, op: RelayoutOp | TileSliceOp | RepeatOp) -> Fragment:
        """The fragment of an op's source, turned the way that its result is held."""
        fragment = self.geometry.fragment(held(op.source))
        if is_transposed(tile_of(op.source)) == is_transposed(op.tile):
            return fragment
        turned = fragments.transposed(self.geometry.layout(fragment))
        return Fragment(fragment.cols, fragment.rows, fragment.dtype, "stated", turned)

    def before_repeat(self, op: RepeatOp) -> Fragment:
        """How the source must lie, so that each lane already has the columns that it repeats."""
        wide = self.geometry.fragment(held(op.result))
        narrow = self.facing(op)
        times = wide.cols // narrow.cols
        layout = fragments.mapped(self.geometry.layout(wide), lambda at: (at[0], at[1] // times))
        return Fragment(narrow.rows, narrow.cols, narrow.dtype, "stated", layout)

    def _trip(self, op: Operation) -> TileTransfer | None:
        geometry = self.geometry
        if isinstance(op, TileReduceOp):
            return None if family_of(op.result) == "shares" else self._reduction_trip(op)
        assert isinstance(op, RelayoutOp | TileSliceOp | RepeatOp)
        if family_of(op.source) == "shared":
            return None
        if family_of(op.source) == "shares":
            return self._across_warps(geometry.fragment(held(op.source)), COLUMN, geometry.warps[1])
        old = self.facing(op)
        is_narrow = op.tile.dtype in _HALVES and isinstance(op, RelayoutOp)
        slot = Tile(old.rows, old.cols, op.tile.dtype if is_narrow else old.dtype)
        if family_of(op.result) == "shared":
            is_loaded = isinstance(untransposed(op.source).owner, TileLoadOp)
            operand = (
                "an operand that is loaded to registers" if is_loaded else "a computed operand"
            )
            return TileTransfer(None, f"{operand} is multiplied from shared memory", slot)
        if isinstance(op, TileSliceOp):
            stays = self._slices_blocks(op)
        else:
            is_repeat = isinstance(op, RepeatOp)
            new = self.before_repeat(op) if is_repeat else geometry.converted(op.source, op.result)  # type: ignore[arg-type]
            stays = moves_between(geometry.layout(old), geometry.layout(new)) is not None
        return None if stays else TileTransfer(None, "its elements leave their warps", slot)

    def _slices_blocks(self, op: TileSliceOp) -> bool:
        source = tile_of(op.source)
        if family_of(op.result) != "acc" or source.layout != op.tile.layout:
            return False
        origin = op.origin[::-1] if is_transposed(source) else op.origin
        is_whole = not any(
            at % side for at, side in zip(origin, self.geometry.acc_block, strict=True)
        )
        return is_whole and source.shape.count(1) == op.tile.shape.count(1)

    def _reduction_trip(self, op: TileReduceOp) -> TileTransfer | None:
        fragment = self.geometry.fragment(held(op.source))
        axis = op.reduction.axis ^ is_transposed(tile_of(op.source))
        return self._across_warps(
            fragment, axis, fragments.warps_along(self.geometry.layout(fragment), axis)
        )

    def _across_warps(self, fragment: Fragment, axis: int, warps: int) -> TileTransfer | None:
        """`sched-stage-conversions` declares this buffer."""
        shape = (fragment.rows, warps) if axis == COLUMN else (warps, fragment.cols)
        partials = Tile(*shape, fragment.dtype)
        return (
            TileTransfer(None, f"{warps} warps share each line", partials, is_named=False)
            if warps > 1
            else None
        )
