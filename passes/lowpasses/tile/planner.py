"""Chooses whatever the options leave open, by trying plans against `model.estimate`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product
from math import prod
from typing import NamedTuple, TypeVar

from lowdialect.algorithms.tiles.orders import MatmulSchedule, default_grid
from lowdialect.errors import Error
from lowdialect.targets.chips import Multiplier, Target
from lowdialect.tile.matmul import Plan, Schedule, Strategy, Structure
from lowpasses.tile.model import ASSUMED_SIZE, Estimate, estimate
from lowpasses.tile.problem import Problem
from lowpasses.tile.recipe import Recipe, copier_for, multiplier_for

_T = TypeVar("_T")
_QUADRANT_WARPS = {"four_wave": (2, 2), "ping_pong": (2, 4)}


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
    align: tuple[int, ...] | None = None
    compute_units: int | None = None
    shared_bytes: int | None = None


class Candidate(NamedTuple):
    plan: Plan
    estimate: Estimate


def rank_plans(problem: Problem, target: Target, options: Options) -> list[Candidate]:
    """The plans that fit, fastest first. If none does, the error is about the likeliest."""
    planner = _Planner(problem, target, options)
    fitting, refusal = [], None
    for draft in planner.drafts():
        try:
            recipe = planner.complete(draft)
            fitting.append(Candidate(recipe.plan, estimate(recipe, planner.units)))
        except Error as error:
            refusal = refusal or error
    if not fitting:
        raise refusal or Error("no plan has these options")
    return sorted(fitting, key=lambda candidate: candidate.estimate.cycles)


def _either(given: _T | None, choices: Sequence[_T]) -> Sequence[_T]:
    return choices if given is None else [given]


class _Planner:
    def __init__(self, problem: Problem, target: Target, options: Options) -> None:
        if options.shared_bytes is not None:
            target = replace(target, shared_bytes=min(options.shared_bytes, target.shared_bytes))
        self.problem, self.target, self.options = problem, target, options
        self.units = (
            target.compute_units if options.compute_units is None else options.compute_units
        )
        if self.units < 1:
            raise Error(f"compute_units={self.units} must be positive")
        self.structure = options.structure or self._structure()
        self.is_specialised = self.structure == "warp_specialized"
        self.multiplier: Multiplier = multiplier_for(
            target, self.structure, problem.arrays[0].dtype
        )
        self.sizes = [ASSUMED_SIZE if size is None else max(size, 1) for size in problem.sizes]

    def _structure(self) -> Structure:
        options = self.options
        takes_bulk = all(copier_for(self.target, a, bulk=True) for a in self.problem.operands)
        needs_roles = options.schedule in ("dynamic", "stream_k") or prod(options.cluster or ()) > 1
        if "warp_specialized" in self.target.structures and (takes_bulk or needs_roles):
            return "warp_specialized"
        return "single_buffer" if options.stages == 1 else "multistage"

    def drafts(self) -> Iterator[Plan]:
        options = self.options
        for tile in _either(options.tile, self._tiles()):
            for (warps, alternate), cluster in product(self._crews(tile), self._clusters(tile)):
                for schedule, split_k in self._orders(tile, cluster):
                    along_m = schedule == "tile2d" and cluster[0] > 1
                    yield Plan(
                        self.target.name,
                        self.structure,
                        tile,
                        warps,
                        stages=1 if options.stages is None else options.stages,
                        strategy=options.strategy or "modulo",
                        schedule=schedule,
                        align=tuple(array.align for array in self.problem.arrays),
                        cluster=cluster,
                        raster_dim=_either(options.raster_dim, [int(not along_m)])[0],
                        swizzle=_either(options.swizzle, [8])[0],
                        split_k=split_k,
                        alternate=alternate,
                    )

    def _tiles(self) -> list[tuple[int, int, int]]:
        m, n, _ = self.sizes
        by_panel = self.problem.arrays[1].inner_letter == "n" or not self.multiplier.team_warps
        widths = (256, 192, 128, 64, 32) if by_panel else range(256, 15, -16)
        heights, depths = (128, 64, 256, 192), (64,) if self.is_specialised else (64, 32)
        tiles = list(product(heights, widths, depths))
        # A tile twice the size of the problem gains nothing, unless the options force it.
        snug = [tile for tile in tiles if tile[0] < 2 * max(m, 64) and tile[1] < 2 * max(n, 64)]
        return tiles if self.options.warps or self.structure in _QUADRANT_WARPS else snug

    def _crews(self, tile: tuple[int, int, int]) -> list[tuple[tuple[int, int], bool]]:
        options, together = self.options, self.multiplier.team_warps
        if self.structure in _QUADRANT_WARPS:
            shapes = [_QUADRANT_WARPS[self.structure]]
        elif options.alternate:
            shapes = [(together or 4, 1)]
        elif together:
            teams = tile[0] // (together * self.multiplier.shape[0])
            shapes = [(together * (2 if teams == 4 else max(teams, 1)), 1), (together, 2)]
        else:
            shapes = [(2, 2), (2, 4), (4, 2), (4, 1), (1, 4), (1, 1)]
        return [(warps, bool(options.alternate)) for warps in _either(options.warps, shapes)]

    def _clusters(self, tile: tuple[int, int, int]) -> Sequence[tuple[int, int, int]]:
        shapes = [(1, 1, 1)]
        if self.is_specialised and self.options.grid is None:
            shapes += [(2, 1, 1)] * (self.sizes[0] > tile[0]) + [(1, 2, 1)] * (
                self.sizes[1] > tile[1]
            )
        return _either(self.options.cluster, shapes)

    def _orders(
        self, tile: tuple[int, int, int], cluster: tuple[int, int, int]
    ) -> Iterator[tuple[Schedule, int]]:
        options = self.options
        schedule = options.schedule or "grouped"
        yield schedule, 1 if options.split_k is None else options.split_k
        if options.split_k is not None or options.grid or min(*tile, *cluster) < 1:
            return
        spans = (side * blocks for side, blocks in zip(tile, cluster, strict=True))
        down, across, steps = (
            -(-size // span) for size, span in zip(self.sizes, spans, strict=True)
        )
        if None in self.problem.sizes:
            return
        if (splits := min(self.units // (down * across * prod(cluster)), steps // 4, 32)) > 1:
            yield schedule, splits
        elif (
            options.schedule is None
            and self.is_specialised
            and down * across * prod(cluster) > self.units
        ):
            yield "stream_k", 1

    def complete(self, draft: Plan) -> Recipe:
        """Add the stages and the grid."""
        recipe = self._recipe(draft, self.units)
        if self.options.stages is None:
            for stages in self._stages(recipe):
                with suppress(Error):
                    recipe = Recipe(self.problem, replace(recipe.plan, stages=stages), self.target)
                    if recipe.staging is None or recipe.staging_slots > 1 or stages <= 4:
                        break
        resident = self.units * (recipe.blocks_per_unit if draft.split_k == 1 else 1)
        return recipe if resident == self.units else self._recipe(recipe.plan, resident)

    def _stages(self, recipe: Recipe) -> range:
        """The depths worth trying, deepest first."""
        if self.structure == "single_buffer":
            return range(0)
        deepest = (
            8 if self.is_specialised else 4 if all(recipe.copiers) and recipe.parts == 1 else 2
        )
        return range(min(deepest, self.target.shared_bytes // recipe.stage_bytes), 1, -1)

    def _recipe(self, plan: Plan, resident: int) -> Recipe:
        grid = self.options.grid
        if grid is None and min(*plan.tile, *plan.cluster, plan.split_k) > 0:
            grid = self._grid(plan, resident)
        return Recipe(self.problem, replace(plan, grid=grid), self.target)

    def _grid(self, plan: Plan, resident: int) -> tuple[int, int] | None:
        (cm, cn, _), (tiles_m, tiles_n, _) = plan.cluster, self.problem.tiles(plan.tile)
        is_dynamic = plan.schedule == "dynamic"
        if plan.schedule == "none" or (is_dynamic and self.target.claims == "cancel"):
            return None
        if cm * cn > 2:
            # A cluster stays within one group of units, and some groups have units to spare.
            resident = resident * 10 // 11
        order = MatmulSchedule.GROUPED if is_dynamic else MatmulSchedule.parse(plan.schedule)
        x, y = default_grid(order, tiles_m, tiles_n, (cm, cn), resident, plan.split_k)
        assert x is not None and y is not None
        return (x // cn * cm, cn) if is_dynamic else (x, y)
