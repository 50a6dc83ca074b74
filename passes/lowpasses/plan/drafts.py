"""The plans that are worth trying for one structure: their tiles, warps, clusters and orders."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from math import gcd, prod
from typing import TypeVar

from lowdialect.algorithms.integers import Triple, ceil_div, round_up
from lowdialect.algorithms.op_desc import ResourceKind
from lowdialect.algorithms.tiles.dynamic import SWIZZLES
from lowdialect.layout.linear import ROW
from lowdialect.sched.attributes import TENSOR_ROWS
from lowdialect.targets.atoms import Issuer
from lowdialect.targets.target import Target
from lowdialect.tile.compute import TileMapOp
from lowdialect.tile.decisions import Plan, Schedule, Strategy
from lowpasses.plan import legality
from lowpasses.plan.geometry import QUADRANT_WARPS
from lowpasses.plan.options import Options
from lowpasses.plan.profile import held, held_axes
from lowpasses.plan.transfers import PAIR
from lowpasses.plan.work import Work, Workload, usable_sms
from lowpasses.select.pieces import SWIZZLED_LINES
from lowpasses.tile.program import loops_around

_T = TypeVar("_T")
Pair = tuple[int, int]
Tile = tuple[int, ...]

_CLUSTERS = ((1, 1, 1), (2, 1, 1), (1, 2, 1), (2, 2, 1), (4, 1, 1), (1, 4, 1))
_ROW_BYTES = 128
_MOST_SPLITS = 32
_OTHER_STEPS = (64, 32)
"""For a span that is no axis of the main product."""
_STRIP = 32
_WIDEST_WHOLE = 128
"""Where nothing can spill, a wider rhs is never loaded in one piece."""
_LEAST_ROWS = 64
_LARGE_SIDE = 512
_THIN = 256
_WIDEST_SPANS = (256, 192, 160, 128, 96, 64, 32)
"""The tile's N that are tried with `balance`."""


def either(given: _T | None, choices: Sequence[_T]) -> Sequence[_T]:
    return choices if given is None else [given]


class Drafts:
    """Plans that lack only their stages and grid. This class serves kernels with no product."""

    can_balance = False

    def __init__(self, workload: Workload, target: Target, options: Options) -> None:
        self.workload = workload
        self.profile = workload.profile
        self.target = target
        self.options = options
        self.base = self.profile.program.plan
        self.is_specialised = self.base.structure == "warp_specialized"

    def __iter__(self) -> Iterator[Plan]:
        options = self.options
        promotes = self.base.promote and any(
            each.atom.needs_promotion for each in self.profile.products
        )
        base = replace(
            self.base,
            stages=either(options.stages, [1])[0],
            strategy=options.strategy or self.strategy(promotes),
            swizzle=either(options.swizzle, [8])[0],
            promote=either(options.promote, [promotes])[0],
            strip=either(options.strip, [self.strip()])[0],
            balance=bool(options.balance),
            streaming=bool(options.streaming),
        )
        for tile in either(options.tile, self._also_within_pages(self.tiles())):
            for (warps, alternate), cluster in product(
                self.warps(tile), either(options.cluster, self.clusters(tile))
            ):
                draft = replace(base, tile=tile, warps=warps, alternate=alternate, cluster=cluster)
                for each in self.variants(draft):
                    along_m = each.schedule == "tile2d" and cluster[0] > 1
                    raster_dim = either(options.raster_dim, [int(not along_m)])[0]
                    yield replace(each, raster_dim=raster_dim) if raster_dim != 1 else each

    def variants(self, draft: Plan) -> Iterator[Plan]:
        for schedule, split_k in self.orders(draft):
            yield replace(draft, schedule=schedule, split_k=split_k)

    def strategy(self, promotes: bool) -> Strategy:
        if self.profile.scales_products:
            return "rotated"
        return "identity" if promotes and self.profile.only_accumulates else "modulo"

    def _also_within_pages(self, tiles: list[Tile]) -> list[Tile]:
        """Each, and each with steps that stay in one page, since not all loads can leave it."""
        pages = [self.profile.program.page_sizes.get(axis, 0) for axis in self.profile.free_axes]
        return list(dict.fromkeys([*tiles, *(tuple(map(gcd, tile, pages)) for tile in tiles)]))

    def tiles(self) -> list[Tile]:
        """Powers of two, with up to 32 elements of the main tile for each of 256 threads."""
        shape = self.profile.main_shape
        free = self.profile.free_axes

        def steps(axis: str) -> list[int]:
            powers = [1 << bit for bit in range(13, -1, -1)] if axis in shape else [32, 8, 1]
            return [step for step in powers if step < 2 * self.workload.extent(axis)]

        def elements(tile: Tile) -> int:
            sizes = self.profile.steps(tile)
            return prod(axis if isinstance(axis, int) else sizes[axis] for axis in shape)

        leaders = {axis: self._leader(axis) for axis in free}
        own = list(dict.fromkeys(leaders.values()))
        choices = (dict(zip(own, each, strict=True)) for each in product(*map(steps, own)))
        tiles = [tuple(chosen[leaders[axis]] for axis in free) for chosen in choices]
        most = max(min(map(elements, tiles)), 8192)
        least = min(max(map(elements, tiles)), most) // 16
        return [tile for tile in tiles if least <= elements(tile) <= most]

    def _leader(self, axis: str) -> str:
        """Loops that walk the same range as one of the main tile's take the same steps."""
        spans = self.profile.program.spans
        main = (each for each in self.profile.free_axes if each in self.profile.main_shape)
        alike = (each for each in main if spans[each][2:] == spans[axis][2:])
        return axis if axis in self.profile.main_shape else next(alike, axis)

    def warps(self, tile: Tile) -> list[tuple[Pair, bool]]:
        """Each with whether it alternates."""
        shapes = either(self.options.warps, [(4, 1), (8, 1), (16, 1)])
        return [(warps, bool(self.options.alternate)) for warps in shapes]

    def clusters(self, tile: Tile) -> Sequence[Triple]:
        return [(1, 1, 1)]

    def strip(self) -> int:
        return 0

    def orders(self, draft: Plan) -> Iterator[tuple[Schedule, int]]:
        options = self.options
        is_list = self.profile.grid_axes[1] is None and prod(draft.cluster) == 1
        is_paired = (
            is_list and self.workload.triangular and not (options.grid and options.grid[1] > 1)
        )
        if not (
            self.is_specialised or options.schedule or options.grid or options.split_k or is_paired
        ):
            # With no ring to keep full between tiles, a persistent kernel gains nothing.
            yield "none", 1
        yield (
            options.schedule or ("paired" if is_paired else "grouped"),
            either(options.split_k, [1])[0],
        )


class ProductDrafts(Drafts):
    def __init__(self, workload: Workload, target: Target, options: Options) -> None:
        super().__init__(workload, target, options)
        assert self.profile.main is not None
        self.main = self.profile.main
        self.atom = self.main.atom
        self.m, self.n, self.k = map(workload.extent, self.main.axes)
        self._cluster_sides = [
            self.is_specialised and not legality.why_no_cluster(self.profile, side)
            for side in range(2)
        ]
        self._can_split = not legality.why_no_split(self.profile)
        self._loop = legality.accumulating_loop(self.profile)
        self._known_items: dict[tuple[Tile, Triple], int] = {}
        self._can_share = not legality.why_not_shared(self.profile, self.main.axes[0])
        # Alternating warpgroups would have room only for narrow multiplies of each of several.
        is_plain = self.profile.only_accumulates and len(self.profile.products) == 1
        self._can_alternate = is_plain and not legality.why_not_alternate(self.profile)
        is_judged = not (self.profile.is_chain or workload.is_guess or options.tile)
        reads_again = any(len(loops_around(op)) > 1 for op in self.profile.copies)
        self._may_evict = self.is_specialised and is_judged and not reads_again
        is_balanceable = self.is_specialised and not legality.why_not_balanced(self.profile)
        # A static size gets the very tile that balancing would give it, unless that is short.
        self.can_balance = (
            is_balanceable and self.profile.indices.length(str(self.main.axes[1])) is None
        )
        is_free = not (options.tile or options.warps or options.schedule or options.tensor_memory)
        # Where the lhs is contiguous along M, a short tile loads as much as a whole one.
        self._may_be_short = (
            is_balanceable and is_free and options.balance is not False and not self._is_turned(0)
        )

    def _is_turned(self, side: int) -> bool:
        """Whether an operand is copied from an array that is contiguous along M or N."""
        op = self.main.operands[side].owner
        arrays = self.profile.program.arrays
        copies = (each for each in self.profile.copies if each is op)
        return any(held_axes(each)[ROW] == arrays[each.array].inner for each in copies)

    def variants(self, draft: Plan) -> Iterator[Plan]:
        options = self.options
        is_open = self.can_balance and options.balance is None and options.tile is None
        tile_m, tile_n, tile_k = self.product_tile(draft.tile)
        balances = [draft.balance] + [True] * (is_open and tile_n in _WIDEST_SPANS)
        if self._may_be_short and tile_m % _LEAST_ROWS:
            balances = [True]
        is_thin = self.m <= tile_m or self.n <= tile_n
        # A shorter step leaves half of what the cache fetches to the next, by when it may be gone.
        is_long = tile_k * self.atom.element_bits > 8 * _ROW_BYTES
        may_evict = self._may_evict and (is_long or self.profile.streams_operands)
        for schedule, split_k in self.orders(draft):
            reads_once = split_k == 1 and (is_thin or self._items(draft) <= self.workload.num_sms)
            evicts = either(options.streaming, [may_evict and reads_once])[0]
            for balance in balances:
                yield replace(
                    draft, schedule=schedule, split_k=split_k, balance=balance, streaming=evicts
                )

    def product_tile(self, tile: Tile) -> Triple:
        steps = self.profile.steps(tile)
        m, n, k = (axis if isinstance(axis, int) else steps[axis] for axis in self.main.axes)
        return m, n, k

    def tiles(self) -> list[Tile]:
        """Each of `product_tiles`, for the axes that are free."""
        found: dict[Tile, None] = {}
        for triple, other in product(self.product_tiles(), _OTHER_STEPS):
            steps = {each.axes[2]: max(other, each.atom.shape[2]) for each in self.profile.products}
            steps |= zip(self.main.axes, triple, strict=True)
            found[tuple(steps.get(axis, other) for axis in self.profile.free_axes)] = None
        return list(found)

    def product_tiles(self) -> list[Triple]:
        profile = self.profile
        atom = self.atom
        line = _ROW_BYTES * 8 // atom.element_bits
        tile_ms: Sequence[int] = (128, 64, 256, 192)
        tile_ns: Sequence[int] = (256, 192, 128, 64, 32)
        tile_ks: Sequence[int] = (line,) if self.is_specialised else (line, line // 2)
        arrays = (profile.program.arrays[op.array] for op in profile.copies)
        if not self.is_specialised and any(each.vector < 4 for each in arrays):
            tile_ks = (line // 2,)  # Each element is loaded by itself; more would spill.
        tile_ks = sorted({max(k, atom.shape[2]) for k in tile_ks}, reverse=True)
        if atom.resource is ResourceKind.VALU:
            # Each product is an instruction, so a step must be small.
            tile_ms = (64,)
            tile_ns = (64, 32)
            tile_ks = (8,)
            if self.is_specialised and min(self.m, self.n) >= _LARGE_SIDE:
                # TMA is too slow in rows of 32 bytes, and larger shares need fewer loads.
                return [(128, 64, 16), (64, 64, 16)]
        elif any(self.main.axes[1] == each.axes[2] for each in profile.products):
            tile_ns = (128, 64, 32) if atom.reads_shared else (64, 32, 16)
        elif max_n := atom.max_n:
            tile_ns = range(max_n, 15, -64 if self._is_turned(1) and self.n > 64 else -16)
        if self.options.balance:
            tile_ns = (*_WIDEST_SPANS, atom.shape[1])
        tiles = list(product((*tile_ms, *self._short_rows()), tile_ns, tile_ks))
        if atom.reads_shared:
            # Small tiles take longer steps, to wait less often; large ones shorter, to fit more.
            longer = ((2, 192), (4, 96))
            tiles += [(m, n, x * k) for x, most in longer for m, n, k in tiles if m + n <= most]
            tiles += [(m, n, k // 2) for m, n, k in tiles if m + n >= 384]
        if self.is_specialised:
            tiles = [
                tile for tile in tiles if tile[0] * tile[1] <= self.target.register_file * 3 // 4
            ]
        if self.options.warps or self.base.structure in QUADRANT_WARPS:
            return tiles
        # A tile twice the size of the problem gains nothing.
        return [
            t for t in tiles if t[0] < 2 * max(self.m, 64) and t[1] < 2 * max(self.n, min(tile_ns))
        ]

    def _short_rows(self) -> list[int]:
        """Tiles that spread a thin product's lhs over all SMs, since each can load only so fast."""
        if not self._may_be_short or self.n > _THIN:
            return []
        counts = (int(self.workload.num_sms * each) or 1 for each in (2, 1, 0.9, 0.5))
        rows = (round_up(ceil_div(self.m, count), SWIZZLED_LINES) for count in counts)
        return [each for each in rows if each < 3 * _LEAST_ROWS]

    def warps(self, tile: Tile) -> list[tuple[Pair, bool]]:
        options = self.options
        atom = self.atom
        rows = self.product_tile(tile)[0]
        by_warpgroup = any(each.atom.issuer is Issuer.WARPGROUP for each in self.profile.products)
        if self.base.structure in QUADRANT_WARPS:
            shapes = [QUADRANT_WARPS[self.base.structure]]
        elif options.alternate:
            shapes = [(4, 1)]
        elif by_warpgroup:
            warpgroups = ceil_div(rows, 4 * atom.shape[0]) * self._can_share
            shapes = [(4 * (2 if warpgroups == 4 else max(warpgroups, 1)), 1)]
        elif self.profile.keeps_rows:
            shapes = [
                (count, 1)
                for count in (8, 4, 2, 1)
                if count * atom.shape[0] <= max(rows, atom.shape[0])
            ]
            shapes = shapes[:2] + [(4, 1)] * self.is_specialised
        else:
            shapes = [(2, 2), (2, 4), (4, 2), (4, 1), (1, 4)]
        found = [(warps, bool(options.alternate)) for warps in either(options.warps, shapes)]
        is_open = options.alternate is None and not (options.warps or options.tile)
        if by_warpgroup and is_open and self._can_alternate and rows <= 128:
            found += [((4, 1), True)] * (
                self._items(replace(self.base, tile=tile)) > self.workload.num_sms
            )
        return found

    def clusters(self, tile: Tile) -> Sequence[Triple]:
        sides = zip((self.m, self.n), self.product_tile(tile), self._cluster_sides, strict=False)
        most = [
            -(-size // max(side, 1)) if can and self.options.grid is None else 1
            for size, side, can in sides
        ]
        return [shape for shape in _CLUSTERS if shape[0] <= most[0] and shape[1] <= most[1]]

    def strip(self) -> int:
        """An rhs in registers is loaded a strip at a time."""
        if not self.profile.keeps_rows or self.atom.reads_shared:
            return 0
        widths = [int(width) for width in self.profile.strip_axes]
        if any(width > _STRIP and width % _STRIP == 0 for width in widths):
            return _STRIP
        # Any width is padded to whole multiplies, so the narrowest strip always divides it.
        is_too_wide = not self.target.spills and max(widths, default=0) > _WIDEST_WHOLE
        return self.atom.shape[1] * is_too_wide

    def _items(self, draft: Plan) -> int:
        """Before any balancing."""
        if (key := (draft.tile, draft.cluster)) not in self._known_items:
            is_valid = min(*draft.tile, *draft.cluster) > 0
            unbalanced = replace(draft, balance=False)
            self._known_items[key] = Work(self.workload, unbalanced).items if is_valid else 1
        return self._known_items[key]

    def orders(self, draft: Plan) -> Iterator[tuple[Schedule, int]]:
        yield from super().orders(draft)
        options = self.options
        tile_k = self.product_tile(draft.tile)[2]
        is_fixed = options.split_k is not None or options.grid or draft.alternate
        if is_fixed or self.workload.is_guess or tile_k < 1 or not self._can_split:
            return
        items = self._items(draft)
        num_sms = self.workload.num_sms
        assert self._loop is not None
        axis = self._loop.span.axis
        steps = self.workload.extent(axis) // self.profile.steps(draft.tile)[str(axis)]
        splits = min(usable_sms(num_sms, draft.cluster) // items, steps // 4, _MOST_SPLITS)
        if splits > 1:
            yield options.schedule or "grouped", splits
        elif options.schedule is None and self.is_specialised and items % num_sms:
            yield "stream_k", 1


class TensorDrafts(ProductDrafts):
    """For products that accumulate in tensor memory."""

    def __iter__(self) -> Iterator[Plan]:
        is_in_turns = not (self.profile.only_accumulates or self.options.strategy)
        for draft in super().__iter__():
            yield replace(draft, strategy="identity") if is_in_turns else draft

    def product_tiles(self) -> list[Triple]:
        """One block of rows, so that the accumulator has room for a second slot."""
        tiles = (tile for tile in super().product_tiles() if tile[0] == _LEAST_ROWS)
        return list(dict.fromkeys((TENSOR_ROWS, n, k) for _, n, k in tiles))

    def warps(self, tile: Tile) -> list[tuple[Pair, bool]]:
        return [(self.options.warps or legality.TENSOR_WARPS, bool(self.options.alternate))]

    def clusters(self, tile: Tile) -> Sequence[Triple]:
        """A pair saves what a multicast would, and half of the rhs's shared memory too."""
        return [shape for shape in super().clusters(tile) if shape in ((1, 1, 1), PAIR)]

    def strip(self) -> int:
        """A map reads a product a strip at a time."""
        profile = self.profile
        totals = (
            x.total for x in profile.accumulations if held(x.total).cols in profile.strip_axes
        )
        is_mapped = any(isinstance(profile.only_reader(x), TileMapOp) for x in totals)
        fixed = (x for x in profile.strip_axes if x not in profile.free_axes)
        steps = (self.profile.steps(self.base.tile).get(str(x)) or int(x) for x in fixed)
        return _STRIP * (is_mapped and not any(step % _STRIP for step in steps))

    def orders(self, draft: Plan) -> Iterator[tuple[Schedule, int]]:
        if self._takes_claims(draft):
            yield "dynamic", 1
        else:
            yield from super().orders(draft)

    def _takes_claims(self, draft: Plan) -> bool:
        """Cluster launch control needs no workspace, and suits any SMs that happen to be free."""
        options = self.options
        profile = self.profile
        if options.schedule or options.grid or (options.split_k or 1) > 1:
            return False
        if self.target.claims != "cancel" or profile.batches or self.workload.triangular:
            return False
        if legality.why_grid_is_unknown(profile) or draft.swizzle not in SWIZZLES:
            return False
        if all(profile.why_not_bulk.values()):  # The loader is what asks for a claim.
            return False
        items = self._items(draft)
        return items > self.workload.num_sms and (
            Work(self.workload, draft).tiles(profile.grid_axes[1] or 1) <= self.target.max_grid[1]
        )


class LastResort(ProductDrafts):
    """A wider search, for options that no usual plan fits: any small tile, any warp shape."""

    def product_tiles(self) -> list[Triple]:
        mma_m, mma_n, mma_k = self.atom.shape
        structure = self.base.structure
        parts = 1 + (structure in QUADRANT_WARPS)
        usual = QUADRANT_WARPS.get(structure, (4, 1) if self.is_specialised else (2, 2))
        warps_m, warps_n = (max(count, 1) * parts for count in self.options.warps or usual)
        return [
            (mma_m * warps_m * m, mma_n * warps_n * n, mma_k * k)
            for m, n, k in product((1, 2), (1, 2, 4), (2, 1))
        ]

    def warps(self, tile: Tile) -> list[tuple[Pair, bool]]:
        options = self.options
        if options.warps or options.alternate or not (options.tile or self.profile.keeps_rows):
            return super().warps(tile)
        shapes = product((1, 2, 3, 4, 5, 6, 8, 12, 16), (1, 2, 3, 4, 5, 8))
        return [
            ((warps_m, warps_n), False) for warps_m, warps_n in shapes if warps_m * warps_n <= 16
        ]
