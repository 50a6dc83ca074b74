"""Chooses whatever the options leave open, by trying plans against `cost_model.estimate`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from math import prod
from typing import NamedTuple, TypeVar

from lowdialect.algorithms.op_desc import ResourceKind
from lowdialect.algorithms.tiles.orders import MatmulSchedule, default_grid
from lowdialect.errors import Error
from lowdialect.targets.atoms import FMA, Issuer
from lowdialect.targets.target import Target
from lowdialect.tile.decisions import Plan, Schedule, Strategy, Structure
from lowpasses.plan.cost_model import Estimate, Work, estimate, rough_cycles, usable_sms
from lowpasses.plan.matmul_config import (
    QUADRANT_WARPS,
    InvalidConfig,
    MatmulConfig,
    load_atom_for,
    mma_atom_for,
)
from lowpasses.plan.problem import Problem

_T = TypeVar("_T")
Triple = tuple[int, int, int]

ASSUMED_SIZE = 4096
"""Stands in for a size that is known only at launch, unless `expect` gives a better guess."""
_CLUSTERS = ((1, 1, 1), (2, 1, 1), (1, 2, 1), (2, 2, 1), (4, 1, 1))
_ROW_BYTES = 128
_MAX_STAGES = 16
_AMPLE_RING_BYTES = 140 << 10
_MOST_SPLITS = 32
_SHORTLIST = 160


@dataclass(frozen=True)
class Options:
    """What a user may fix of a plan. `docs/options.md` explains each."""

    target: str | None = None
    tile: tuple[int, int, int] | None = None
    warps: tuple[int, int] | None = None
    stages: int | None = None
    grid: tuple[int, int] | None = None
    cluster: tuple[int, int, int] | None = None
    schedule: Schedule | None = None
    raster_dim: int | None = None
    swizzle: int | None = None
    split_k: int | None = None
    structure: Structure | None = None
    strategy: Strategy | None = None
    alternate: bool | None = None
    promote: bool | None = None
    swap: bool | None = None
    align: tuple[int, ...] | None = None
    expect: tuple[int, int, int] | None = None
    rank: int | None = None
    compute_units: int | None = None
    shared_bytes: int | None = None


class Candidate(NamedTuple):
    plan: Plan
    estimate: Estimate
    swapped: bool
    """The plan is for the problem with its operands exchanged."""


def rank_plans(problem: Problem, target: Target, options: Options) -> list[Candidate]:
    """The plans that fit, fastest first, from `rank` on.

    If none fits, raises the error of the plan that passed the most checks.
    """
    if options.shared_bytes is not None:
        target = replace(target, shared_bytes=min(options.shared_bytes, target.shared_bytes))
    if (skipped := options.rank or 0) < 0:
        raise Error(f"rank={skipped} is negative; the best plan has rank=0")
    errors: list[Error] = []
    for planners in _searches(problem, target, options, errors):
        if fitting := _shortlist(planners, _SHORTLIST, errors):
            best = sorted(fitting, key=lambda candidate: candidate.estimate.cycles)
            return best[skipped:] or best[-1:]
    raise max(errors, key=lambda error: error.passed if isinstance(error, InvalidConfig) else 0)


def _searches(
    problem: Problem, target: Target, options: Options, errors: Sequence[Error]
) -> Iterator[list[_Planner]]:
    """The plans that are usually fastest; then, while none has fitted, ever less usual ones."""
    swapped = bool(options.swap)
    usual = [_Planner(problem, target, options, swapped=swapped)]
    if options.swap is None and usual[0].gains_from_swapping():
        usual.append(_Planner(problem, target, options, swapped=True))
    yield usual
    yield [_LastResort(problem, target, options, swapped=swapped)]
    # One more stage is not worth a slower structure, so that stays an error.
    is_near = any(isinstance(error, InvalidConfig) and error.lacks_only_memory for error in errors)
    dtype = problem.arrays[0].dtype
    has_other = usual[0].is_specialised and any(
        dtype in atom.dtypes and not atom.reads_shared for atom in (*target.mma_atoms, FMA)
    )
    if options.structure is None and has_other and not is_near:
        one_role = replace(options, structure="multistage")
        yield [_Planner(problem, target, one_role, swapped=swapped)]
        yield [_LastResort(problem, target, one_role, swapped=swapped)]


def _shortlist(planners: Sequence[_Planner], count: int, errors: list[Error]) -> list[Candidate]:
    """The `count` likeliest plans that fit. Why others do not is added to `refusals`."""
    drafts = [(planner, draft) for planner in planners for draft in planner.drafts()]
    fitting: list[Candidate] = []
    for planner, draft in sorted(drafts, key=lambda pair: pair[0].guess(pair[1])):
        try:
            fitting.append(planner.complete(draft))
        except Error as error:
            errors.append(error)
        if len(fitting) >= count:
            break
    return fitting


def _either(given: _T | None, choices: Sequence[_T]) -> Sequence[_T]:
    return choices if given is None else [given]


class _Planner:
    def __init__(
        self, problem: Problem, target: Target, options: Options, *, swapped: bool
    ) -> None:
        self.problem = problem.swapped() if swapped else problem
        self.target = target
        self.options = options
        self.swapped = swapped
        num_sms = _either(options.compute_units, [target.num_sms])[0]
        if num_sms < 1:
            raise Error(f"compute_units={num_sms} must be positive")
        guesses = zip(problem.sizes, options.expect or (ASSUMED_SIZE,) * 3, strict=True)
        m, n, k = (max(guess if size is None else size, 1) for size, guess in guesses)
        self.work = Work(n if swapped else m, m if swapped else n, k, problem.batches or 1, num_sms)
        self.structure = options.structure or self._structure()
        self.is_specialised = self.structure == "warp_specialized"
        self.mma_atom = mma_atom_for(target, self.structure, problem.arrays[0].dtype)
        self.promotes = _either(options.promote, [self.mma_atom.needs_promotion])[0]

    def gains_from_swapping(self) -> bool:
        """Whether to try the transposed product too: wgmma's N can be far smaller than its M."""
        options = self.options
        if options.tile or options.warps or options.cluster or options.grid:
            return False
        if self.mma_atom.issuer is Issuer.WARPGROUP:
            return self.work.m <= 256
        return self.problem.out.inner_letter == "m"

    def _structure(self) -> Structure:
        options = self.options
        fits_rings = all(load_atom_for(self.target, a, on_ring=True) for a in self.problem.operands)
        needs_roles = options.schedule in ("dynamic", "stream_k") or prod(options.cluster or ()) > 1
        needs_roles |= bool(options.alternate)
        if "warp_specialized" in self.target.structures and (fits_rings or needs_roles):
            return "warp_specialized"
        prefers_one = options.stages is None and self.target.structures[0] == "single_buffer"
        return "single_buffer" if options.stages == 1 or prefers_one else "multistage"

    def drafts(self) -> Iterator[Plan]:
        """Plans that lack only their stages and grid, the likeliest first."""
        options = self.options
        for tile in _either(options.tile, self._tiles()):
            for (warps, alternate), cluster in product(
                self._warp_choices(tile), self._clusters(tile)
            ):
                for schedule, split_k in self._orders(tile, cluster, alternate):
                    along_m = schedule == "tile2d" and cluster[0] > 1
                    yield Plan(
                        self.target.name,
                        self.structure,
                        tile,
                        warps,
                        stages=_either(options.stages, [1])[0],
                        strategy=options.strategy or ("identity" if self.promotes else "modulo"),
                        schedule=schedule,
                        align=tuple(array.align for array in self.problem.arrays),
                        cluster=cluster,
                        raster_dim=_either(options.raster_dim, [int(not along_m)])[0],
                        swizzle=_either(options.swizzle, [8])[0],
                        split_k=split_k,
                        alternate=alternate,
                        promote=self.promotes,
                    )

    def _tiles(self) -> list[Triple]:
        work, line = self.work, _ROW_BYTES // self.problem.arrays[0].element_bytes
        tile_ms: Sequence[int] = (128, 64, 256, 192)
        tile_ns: Sequence[int] = (256, 192, 128, 64, 32)
        tile_ks: Sequence[int] = (line,) if self.is_specialised else (line, line // 2)
        if not self.is_specialised and min(a.vector for a in self.problem.operands) < 4:
            tile_ks = (line // 2,)  # Each element is loaded by itself; more would spill.
        if self.mma_atom.resource is ResourceKind.VALU:
            # Each product is an instruction, so a step must be small.
            tile_ms = (64,)
            tile_ns = (64, 32)
            tile_ks = (8,)
        elif max_n := self.mma_atom.max_n:
            step = 64 if self.problem.arrays[1].inner_letter == "n" and work.n > 64 else 16
            tile_ns = range(max_n, 15, -step)
        tiles = list(product(tile_ms, tile_ns, tile_ks))
        if self.mma_atom.reads_shared:
            # Small tiles take longer steps, to wait less often; large ones shorter, to fit more.
            tiles += [(m, n, 2 * k) for m, n, k in tiles if m + n <= 192]
            tiles += [(m, n, k // 2) for m, n, k in tiles if m + n >= 384]
        tiles = [
            tile
            for tile in tiles
            if tile[0] * tile[1] <= self.target.register_file * 3 // 4 or not self.is_specialised
        ]
        # A tile twice the size of the problem gains nothing, unless the options force it.
        snug = [
            t for t in tiles if t[0] < 2 * max(work.m, 64) and t[1] < 2 * max(work.n, min(tile_ns))
        ]
        return tiles if self.options.warps or self.structure in QUADRANT_WARPS else snug

    def _warp_choices(self, tile: Triple) -> list[tuple[tuple[int, int], bool]]:
        options = self.options
        atom = self.mma_atom
        by_warpgroup = atom.issuer is Issuer.WARPGROUP
        if self.structure in QUADRANT_WARPS:
            shapes = [QUADRANT_WARPS[self.structure]]
        elif options.alternate:
            shapes = [(4, 1)]
        elif by_warpgroup:
            warpgroups = tile[0] // (atom.warps * self.mma_atom.shape[0])
            shapes = [(atom.warps * (2 if warpgroups == 4 else max(warpgroups, 1)), 1)]
        else:
            shapes = [(2, 2), (2, 4), (4, 2), (4, 1), (1, 4)]
        role_configs = [
            (warps, bool(options.alternate)) for warps in _either(options.warps, shapes)
        ]
        has_two_waves = self._items(tile, (1, 1, 1)) > self.work.num_sms
        if by_warpgroup and options.alternate is None and not (options.warps or options.tile):
            role_configs += [((atom.warps, 1), True)] * (has_two_waves and tile[0] <= 128)
        return role_configs

    def _clusters(self, tile: Triple) -> Sequence[Triple]:
        shapes = [(1, 1, 1)]
        if self.is_specialised and self.options.grid is None:
            tiles_m, tiles_n = (
                -(-size // max(side, 1)) for size, side in zip(self.work, tile[:2], strict=False)
            )
            shapes = [shape for shape in _CLUSTERS if shape[0] <= tiles_m and shape[1] <= tiles_n]
        return _either(self.options.cluster, shapes)

    def _items(self, tile: Triple, cluster: Triple) -> int:
        return self.work.items(tile, cluster) if min(*tile, *cluster) > 0 else 1

    def _orders(
        self, tile: Triple, cluster: Triple, alternate: bool
    ) -> Iterator[tuple[Schedule, int]]:
        options, items = self.options, self._items(tile, cluster)
        persistent = options.schedule or "grouped"
        if not (self.is_specialised or options.schedule or options.grid or options.split_k):
            # With no ring to keep full between tiles, a persistent kernel gains nothing.
            yield "none", 1
        yield persistent, _either(options.split_k, [1])[0]
        is_guess = None in self.problem.sizes and options.expect is None
        if options.split_k is not None or options.grid or alternate or is_guess or tile[2] < 1:
            return
        if (
            splits := min(
                usable_sms(self.work.num_sms, cluster) // items,
                self.work.k // (4 * tile[2]),
                _MOST_SPLITS,
            )
        ) > 1:
            yield persistent, splits
        elif options.schedule is None and self.is_specialised and items % self.work.num_sms:
            yield "stream_k", 1

    def guess(self, draft: Plan) -> float:
        if min(*draft.tile, *draft.cluster, draft.split_k) < 1:
            return 0
        return rough_cycles(
            draft, self.mma_atom, self.problem.operands, self.work, self.target.rates
        )

    def complete(self, draft: Plan) -> Candidate:
        """Add the stages and the grid."""
        num_sms = self.work.num_sms
        config = self._config(draft, num_sms)
        if self.options.stages is None and (stages := self._stages(config)) > 1:
            config = MatmulConfig(self.problem, replace(config.plan, stages=stages), self.target)
        if draft.split_k == 1 and config.blocks_per_sm > 1:
            config = self._config(config.plan, num_sms * config.blocks_per_sm)
        return Candidate(config.plan, estimate(config, self.work, self.target.rates), self.swapped)

    def _stages(self, config: MatmulConfig) -> int:
        if self.structure == "single_buffer":
            return 1
        if not self.is_specialised:
            max_stages = 4 if all(config.copy_atoms) and config.parts == 1 else 2
            return min(max_stages, self.target.shared_bytes // config.stage_bytes)
        # With a staging slot for every subtile, the TMA stores overlap with the next tile's loop.
        tight, roomy, whole = (config.stages_beside(slots) for slots in (1, 2, config.pieces))
        if whole >= 4 and whole * config.stage_bytes >= _AMPLE_RING_BYTES:
            return min(whole, _MAX_STAGES)
        return min(max(roomy, min(tight, 4)), _MAX_STAGES)

    def _config(self, plan: Plan, resident: int) -> MatmulConfig:
        grid = self.options.grid
        if grid is None and min(*plan.tile, *plan.cluster, plan.split_k) > 0:
            grid = self._grid(plan, resident)
        return MatmulConfig(self.problem, replace(plan, grid=grid), self.target)

    def _grid(self, plan: Plan, resident: int) -> tuple[int, int] | None:
        cm, cn, _ = plan.cluster
        tiles_m, tiles_n, _ = self.problem.tiles(plan.tile, cm)
        is_dynamic = plan.schedule == "dynamic"
        if plan.schedule == "none" or (is_dynamic and self.target.claims == "cancel"):
            return None
        order = MatmulSchedule.GROUPED if is_dynamic else MatmulSchedule.parse(plan.schedule)
        x, y = default_grid(
            order, tiles_m, tiles_n, (cm, cn), usable_sms(resident, plan.cluster), plan.split_k
        )
        assert x is not None and y is not None
        return (x // cn * cm, cn) if is_dynamic else (x, y)


class _LastResort(_Planner):
    """A wider search, for options that no usual plan fits: any small tile, any warp shape."""

    def _tiles(self) -> list[Triple]:
        mma_m, mma_n, mma_k = self.mma_atom.shape
        parts = 1 + (self.structure in QUADRANT_WARPS)
        usual = QUADRANT_WARPS.get(self.structure, (4, 1) if self.is_specialised else (2, 2))
        warps_m, warps_n = (max(count, 1) * parts for count in self.options.warps or usual)
        return [
            (mma_m * warps_m * m, mma_n * warps_n * n, mma_k * k)
            for m, n, k in product((1, 2), (1, 2, 4), (2, 1))
        ]

    def _warp_choices(self, tile: Triple) -> list[tuple[tuple[int, int], bool]]:
        options = self.options
        if options.warps or options.alternate or not options.tile:
            return super()._warp_choices(tile)
        shapes = product((1, 2, 3, 4, 5, 6, 8, 12, 16), (1, 2, 3, 4, 5, 8))
        return [
            ((warps_m, warps_n), False) for warps_m, warps_n in shapes if warps_m * warps_n <= 16
        ]
