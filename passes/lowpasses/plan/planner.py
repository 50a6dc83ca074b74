"""Chooses whatever the options leave open, by trying plans against an estimate of their time."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from itertools import chain
from math import inf, prod
from typing import Any, NamedTuple

from xdsl.dialects.func import FuncOp

from lowdialect.algorithms.op_desc import ResourceKind
from lowdialect.algorithms.tiles.grids import default_grid
from lowdialect.algorithms.tiles.orders import MatmulSchedule
from lowdialect.errors import Error
from lowdialect.layout.linear import ROW
from lowdialect.records import attributes_of
from lowdialect.targets.atoms import Issuer
from lowdialect.targets.rates import FITTED, GENERAL_RATES, Rates
from lowdialect.targets.target import Target
from lowdialect.tile.compute import DotOp, RelayoutOp
from lowdialect.tile.control import grid_of
from lowdialect.tile.decisions import Plan, Structure
from lowpasses.plan.checks import InvalidConfig, check_numbers, checked_config
from lowpasses.plan.config import KernelConfig, static_tiles, tile_order
from lowpasses.plan.cost_model import Estimate, estimate, rough_cycles
from lowpasses.plan.drafts import Drafts, LastResort, ProductDrafts, TensorDrafts
from lowpasses.plan.legality import why_no_tensor_memory
from lowpasses.plan.options import Options
from lowpasses.plan.profile import Profile, held_axes
from lowpasses.plan.streaming_model import estimate_streaming
from lowpasses.plan.work import Work, Workload, usable_sms
from lowpasses.tile.bulk import unfit_operands
from lowpasses.tile.choose_atoms import swapping_frees_an_atom
from lowpasses.tile.program import TileProgram
from lowpasses.tile.rewrites import UP_TO_LAYOUTS

_MAX_STAGES = 16
_DEEP_RING = 5
_AMPLE_RING_BYTES = 140 << 10
_COMPUTED_RING_BYTES = 112 << 10
_STREAMED_RING_BYTES = 128 << 10
_SHORTLIST = 160
_SMALL_M = 1024
_SMALL_SCALED_M = 32
"""Swapped, a thread loads the scales of a quarter of the rows at each step, not those of two."""
_RISK = 1.25
"""What a plan that is short of registers loses, by moves and by a worse order."""


@dataclass(frozen=True)
class Subject:
    """A kernel to plan."""

    function: FuncOp
    align: tuple[int, ...]
    """For each argument."""
    exchanged: Callable[[], FuncOp] | None = None
    """Where `swap` is no part of a plan: gives the kernel with its M and N exchanged."""


class Candidate(NamedTuple):
    plan: Plan
    estimate: Estimate
    swapped: bool
    blocks_per_sm: int
    registers: int
    is_risky: bool
    """It may need more registers than a thread has, and then would not compile."""


def rank_plans(subject: Subject, target: Target, options: Options) -> list[Candidate]:
    """The plans that fit, fastest first, from `rank` on."""
    return next(rankings(subject, target, options))


def rankings(subject: Subject, target: Target, options: Options) -> Iterator[list[Candidate]]:
    """Those of the usual plans, and then those of ever wider searches.

    If no plan fits, raises the error of the one that passed the most checks.
    """
    target = _on_device(target, options)
    if (skipped := options.rank or 0) < 0:
        raise Error(f"rank={skipped} is negative; the best plan has rank=0")
    if options.tensor_memory and not target.tensor_atoms:
        raise Error(f"{target.name} has no tensor memory; drop tensor_memory=true")
    errors: list[Error] = []
    fitted = False
    others = (_shortlist(each, errors) for each in _searches(subject, target, options, errors))
    for fitting in chain([_shortlist(_in_tensor_memory(subject, target, options), [])], others):
        if fitting:
            best = sorted(fitting, key=lambda candidate: candidate.estimate.cycles)
            yield best[skipped:] or best[-1:]
            fitted = True
    if not fitted:
        raise max(errors, key=lambda error: error.passed if isinstance(error, InvalidConfig) else 0)


def _on_device(target: Target, options: Options) -> Target:
    """With the device's own shared memory and rates, where the options give them."""
    if options.compute_units is not None and options.compute_units < 1:
        raise Error(f"compute_units={options.compute_units} must be positive")
    if options.shared_bytes is not None:
        target = replace(target, shared_bytes=min(options.shared_bytes, target.shared_bytes))
    if options.rates is None:
        return target
    if len(options.rates) != len(FITTED) or not all(0 < each < inf for each in options.rates):
        raise Error(f"rates takes {len(FITTED)} positive numbers, as low-fit prints them")
    fitted = dict(zip(FITTED, options.rates, strict=True))
    return replace(target, rates=target.rates._replace(**fitted))


def likely_searches(subject: Subject, target: Target, options: Options) -> Iterator[list[Search]]:
    """Those that `rankings` starts with."""
    target = _on_device(target, options)
    yield _in_tensor_memory(subject, target, options)
    yield _both_ways(subject, target, options)


def _in_tensor_memory(subject: Subject, target: Target, options: Options) -> list[Search]:
    """Where the options leave it open. Why none fits is no error, since other plans may."""
    if options.tensor_memory is not None or not target.tensor_atoms:
        return []
    try:
        searches = _both_ways(subject, target, replace(options, tensor_memory=True))
    except Error:
        return []
    return [each for each in searches if not why_no_tensor_memory(each.profile)]


def _both_ways(subject: Subject, target: Target, options: Options) -> list[Search]:
    usual = Search(subject, target, options, swapped=bool(options.swap))
    if options.swap is None and usual.gains_from_swapping():
        swapped = Search(subject, target, options, swapped=True)
        return [swapped] if options.balance and swapped.drafts.can_balance else [usual, swapped]
    return [usual]


def _searches(
    subject: Subject, target: Target, options: Options, errors: Sequence[Error]
) -> Iterator[list[Search]]:
    """The plans that are usually fastest; then, while none has fitted, ever less usual ones."""
    usual, *swapped = _both_ways(subject, target, options)
    yield [usual, *swapped]
    if usual.profile.main is None or options.tensor_memory:
        return
    yield [usual.widened()]
    # One more stage is not worth a slower structure, so that stays an error.
    is_near = any(isinstance(error, InvalidConfig) and error.lacks_only_memory for error in errors)
    if (
        options.structure is None
        and usual.drafts.is_specialised
        and not (is_near and options.stages)
    ):
        one_role = Search(
            subject, target, replace(options, structure="multistage"), swapped=usual.swapped
        )
        yield [one_role]
        yield [one_role.widened()]


def _shortlist(searches: Sequence[Search], errors: list[Error]) -> list[Candidate]:
    """The likeliest plans that fit. Why others do not is added to `errors`."""
    drafts = [(search, draft) for search in searches for draft in search.drafts]
    fitting: list[Candidate] = []
    for search, draft in sorted(drafts, key=lambda pair: pair[0].guess(pair[1])):
        try:
            fitting.append(search.complete(draft))
        except Error as error:
            errors.append(error)
        if len(fitting) >= _SHORTLIST:
            break
    return fitting


def _simplified(
    function: FuncOp, align: tuple[int, ...], target: Target, options: Options, swap: bool
) -> TileProgram:
    """A copy of the function, with the structure that suits it."""
    grid = grid_of(function.clone())
    assert grid is not None
    free = [str(span.axis) for span in grid.spans if span.size is None]
    if options.tile is not None and len(options.tile) != len(free):
        wanted = (
            f"a size for each of {', '.join(free).upper()}"
            if free
            else "nothing, since every size is stated"
        )
        raise Error(f"tile takes {wanted}, not {len(options.tile)} numbers")
    # Until a tile is chosen, it has sizes that suit every atom.
    any_step = max(atom.shape[2] for atom in target.mma_atoms)
    tile = options.tile if options.tile and min(options.tile) > 0 else (any_step,) * len(free)
    promote = options.promote is not False
    plan = Plan(
        target.name,
        "multistage",
        tile,
        (1, 1),
        1,
        "modulo",
        "grouped",
        align,
        promote=promote,
        swap=swap,
        precision=options.precision or "f32",
        tensor_memory=bool(options.tensor_memory),
    )
    grid.attributes |= attributes_of(plan)
    UP_TO_LAYOUTS[0].rewrite(TileProgram(grid))
    structure = options.structure or _structure(TileProgram(grid), options)
    grid.attributes |= attributes_of(replace(plan, structure=structure))
    return TileProgram(grid)


def _profile(program: TileProgram) -> Profile:
    """Assigns the layouts of a simplified program."""
    for step in UP_TO_LAYOUTS[1:]:
        step.rewrite(TileProgram(program.grid))
    return Profile(TileProgram(program.grid))


def _structure(program: TileProgram, options: Options) -> Structure:
    structures = program.target.structures
    has_products = bool(program.all_of(DotOp))
    needs_roles = options.schedule in ("dynamic", "stream_k") or prod(options.cluster or ()) > 1
    needs_roles |= bool(options.alternate or options.tensor_memory)
    if "warp_specialized" in structures and (
        needs_roles or (has_products and not unfit_operands(program))
    ):
        return "warp_specialized"
    prefers_one = options.stages is None and structures[0] == "single_buffer"
    return (
        "single_buffer" if has_products and (options.stages == 1 or prefers_one) else "multistage"
    )


class Search:
    """The plans of one structure, with or without swapped products."""

    def __init__(
        self, subject: Subject, target: Target, options: Options, *, swapped: bool
    ) -> None:
        self.target = target
        self.options = options
        self.swapped = swapped
        function = subject.function
        expect = options.expect
        if swapped and subject.exchanged:
            function = subject.exchanged()
            expect = expect and (*expect[1::-1], *expect[2:])
        program = _simplified(
            function, subject.align, target, options, swapped and not subject.exchanged
        )
        self._swap_frees_an_atom = swapping_frees_an_atom(program)
        self.profile = _profile(program)
        self.workload = Workload(self.profile, expect, options.compute_units or target.num_sms)
        with_products = TensorDrafts if options.tensor_memory else ProductDrafts
        self.drafts = (with_products if self.profile.main else Drafts)(
            self.workload, target, options
        )

    @property
    def rates(self) -> Rates:
        """A target's own are fitted to plain products on tensor cores, in its usual structure."""
        main = self.profile.main
        is_usual = self.drafts.is_specialised or "warp_specialized" not in self.target.structures
        is_plain = (
            main and main.atom.resource is not ResourceKind.VALU and not self.profile.is_chain
        )
        return self.target.rates if is_usual and is_plain else GENERAL_RATES

    def widened(self) -> Search:
        wider = copy(self)
        wider.drafts = LastResort(self.workload, self.target, self.options)
        return wider

    def resized(self, axis: str, extent: int) -> Search:
        return self._varied(self.workload.resized(axis, extent), self.options)

    def with_options(self, **changes: Any) -> Search:
        """For options that change neither the structure nor the layouts."""
        return self._varied(self.workload, replace(self.options, **changes))

    def _varied(self, workload: Workload, options: Options) -> Search:
        other = copy(self)
        other.workload = workload
        other.options = options
        other.drafts = type(self.drafts)(workload, self.target, options)
        return other

    def gains_from_swapping(self) -> bool:
        """Whether to try the transposed product too: wgmma's N can be far smaller than its M."""
        options = self.options
        profile = self.profile
        if options.tile or options.warps or options.cluster or options.grid:
            return False
        if self._swap_frees_an_atom or options.balance:
            return True
        if profile.main is None or profile.keeps_rows or profile.is_chain:
            return False
        if isinstance(profile.main.operands[1].owner, RelayoutOp) and self.drafts.is_specialised:
            return True  # Only the left operand can be computed in registers.
        if profile.main.atom.issuer is not Issuer.WARP:
            most = _SMALL_SCALED_M if profile.scales_products else _SMALL_M
            return bool(self.workload.extent(profile.main.axes[0]) <= most)
        arrays = profile.program.arrays
        return any(held_axes(op)[ROW] == arrays[op.array].inner for op in profile.writes)

    def guess(self, draft: Plan) -> float:
        if min(*draft.tile, *draft.cluster, draft.split_k) < 1:
            return 0
        work = Work(self.workload, draft)
        if self.profile.main is None:  # Long runs along the contiguous axis come first.
            return -float(work.step(self.profile.main_shape[1]))
        return float(rough_cycles(work, self.rates))

    def complete(self, draft: Plan) -> Candidate:
        """Add the stages and the grid."""
        check_numbers(draft)
        num_sms = self.workload.num_sms
        config = self._config(draft, num_sms)
        if self.options.stages is None and (stages := self._stages(config)) > 1:
            config = config.restaged(stages)
        if draft.split_k == 1 and config.blocks_per_sm > 1:
            config = self._config(config.plan, num_sms * config.blocks_per_sm)
        model = estimate if self.profile.main else estimate_streaming
        cycles = model(config, Work(self.workload, config.plan), self.rates)
        registers = config.registers
        if registers.is_risky:
            cycles = cycles._replace(cycles=round(cycles.cycles * _RISK))
        return Candidate(
            self._stated(config),
            cycles,
            self.swapped,
            config.blocks_per_sm,
            registers.needed,
            registers.is_risky,
        )

    def _stated(self, config: KernelConfig) -> Plan:
        """Later passes know only the target, so a plan states a lower limit that they need."""
        limit = config.memory.capacity
        is_needed = config.memory.fills_room and limit < self.profile.program.target.shared_bytes
        return replace(config.plan, shared_bytes=limit) if is_needed else config.plan

    def _stages(self, config: KernelConfig) -> int:
        memory = config.memory
        if config.plan.structure == "single_buffer" or not memory.streamed:
            return 1
        if self.target.prefers_occupancy and self.profile.is_chain:
            return 1  # Each product's operand is copied while the other product runs.
        if not config.transfers.bulk:
            is_direct = all(each.atom for each in config.transfers.copies.values())
            is_plain = (
                is_direct and not config.geometry.has_quadrants and len(self.profile.products) == 1
            )
            stages = min(4 if is_plain else 2, memory.stages_beside(1))
            while self.target.prefers_occupancy and stages > 2:
                if config.restaged(stages).blocks_per_sm == config.restaged(2).blocks_per_sm:
                    break
                stages -= 1
            return stages
        if self.profile.is_chain and config.plan.tensor_memory:
            return min(memory.stages_beside(1), 4)  # The maps set the pace, and not the loads.
        if self.profile.is_chain and config.plan.streaming:
            # With more loads than these in flight, an H100's memory gets slower.
            return min(memory.stages_beside(1), max(_STREAMED_RING_BYTES // memory.stage_bytes, 2))
        if self.profile.is_chain and config.geometry.warpgroups == 1:
            return min(config.restaged(2 * _MAX_STAGES).memory.stages_beside(1), 2 * _MAX_STAGES)
        if self.profile.is_chain:
            # A short ring keeps the warpgroups of a chain out of step, so one's maps run under
            # another's products.
            return min(memory.stages_beside(1), 2)
        if self.profile.streams_operands:
            # Where the operands are computed, a deeper ring only delays the first of them.
            return min(memory.stages_beside(1), max(_COMPUTED_RING_BYTES // memory.stage_bytes, 4))
        # With a staging slot for every piece, the TMA stores overlap with the next tile's loop.
        tight, roomy, whole = map(memory.stages_beside, (1, 2, memory.most_pieces))
        if config.plan.balance and not config.plan.alternate and roomy < _DEEP_RING <= tight:
            # Balanced spans mostly make one wave, which has no next tile. On an H100 the stage
            # gains up to 6% there, and over several waves the staging slots would gain 1%.
            return _DEEP_RING
        is_ample = whole >= 4 and whole * memory.stage_bytes >= _AMPLE_RING_BYTES
        if is_ample and not config.tensor.is_double_buffered:
            return min(whole, _MAX_STAGES)
        return min(max(roomy, min(tight, 4)), _MAX_STAGES)

    def _config(self, plan: Plan, resident: int) -> KernelConfig:
        grid = self.options.grid or self._grid(plan, resident)
        return checked_config(self.profile, replace(plan, grid=grid), self.target)

    def _grid(self, plan: Plan, resident: int) -> tuple[int, int] | None:
        cm, cn, _ = plan.cluster
        is_dynamic = plan.schedule == "dynamic"
        if plan.schedule == "none" or (is_dynamic and self.target.claims == "cancel"):
            return None
        order = MatmulSchedule.GROUPED if is_dynamic else tile_order(plan)
        room = usable_sms(resident, plan.cluster)
        rows, cols = static_tiles(self.profile, plan)
        if order is MatmulSchedule.TILE2D and not self.workload.is_guess:
            # Any rectangle is right, but one that suits no size idles many blocks.
            rows, cols = Work(self.workload, plan).grid_tiles
        x, y = default_grid(order, rows, cols, (cm, cn), room, plan.split_k)
        assert x is not None and y is not None
        return (x // cn * cm, cn) if is_dynamic else (x, y)
