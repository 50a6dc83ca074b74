"""Whether a plan fits its kernel and target. Each error has the numbers and a hint."""

from collections.abc import Callable
from math import gcd, prod

from xdsl.ir import Operation, SSAValue

from lowdialect.algorithms.integers import round_up
from lowdialect.algorithms.tiles.dynamic import check_swizzle
from lowdialect.algorithms.tiles.grids import check_plan
from lowdialect.diagnostics import OpError
from lowdialect.errors import Error
from lowdialect.layout.linear import COLUMN
from lowdialect.layout.shared import SharedTile
from lowdialect.targets.atoms import Issuer, MemorySpace, MmaAtom
from lowdialect.targets.target import Target
from lowdialect.tile.decisions import Plan
from lowdialect.tile.memory import TileLoadOp
from lowdialect.tile.types import Axis
from lowpasses.arrays import WIDEST_ACCESS
from lowpasses.plan import legality
from lowpasses.plan.config import KernelConfig, static_tiles, tile_order
from lowpasses.plan.geometry import QUADRANT_WARPS
from lowpasses.plan.profile import Profile, held
from lowpasses.plan.registers import ADDRESS_REGISTERS
from lowpasses.select.pieces import SWIZZLED_LINES
from lowpasses.tile.bulk import start_alignment
from lowpasses.tile.program import TileProgram

_WIDEST_SWIZZLE = 1 << 16
_SWIZZLED_ELEMENTS = 64


class InvalidConfig(Error):
    """A plan that does not fit its kernel or target, and how far it got through the checks."""

    passed: int = 0
    """The checks that it passed first."""
    lacks_only_memory: bool = False
    op: Operation | None = None
    """The op at fault, if the fault is not the whole plan's."""


def checked_config(profile: Profile, plan: Plan, target: Target) -> KernelConfig:
    config = KernelConfig(profile, plan, target)
    for passed, check in enumerate(_CHECKS):
        try:
            check(config)
        except Error as error:
            invalid = InvalidConfig(error.message)
            invalid.op = error.op if isinstance(error, OpError) else None
            invalid.passed = passed
            invalid.lacks_only_memory = check is _CHECKS[-1]
            raise invalid from None
    return config


def config_of(program: TileProgram) -> KernelConfig:
    """Raises an error at the grid if the plan, which may have been edited, does not fit."""
    if program.is_open and any(map(_needs_layout, program.tiles)):
        raise OpError(program.grid, "its tiles have no layouts yet; run tile-assign-layouts first")
    try:
        return checked_config(Profile(program), program.plan, program.target)
    except InvalidConfig as error:
        raise OpError(error.op or program.grid, error.message) from None


def _needs_layout(value: SSAValue) -> bool:
    return held(value).shape != (1, 1)


def _show(numbers: tuple[int, ...]) -> str:
    return ",".join(map(str, numbers))


def _refuse(option: str, reason: str) -> None:
    if reason:
        raise Error(f"{option} does not apply to this kernel, since {reason}")


def check_numbers(plan: Plan) -> None:
    for name in ("tile", "warps", "cluster", "stages", "split_k"):
        values = value if isinstance(value := getattr(plan, name), tuple) else (value,)
        if min(values, default=1) < 1:
            raise Error(f"{name}={_show(values)} must be positive")
    if not 0 <= plan.swizzle <= _WIDEST_SWIZZLE:
        raise Error(f"swizzle={plan.swizzle} must be from 0 to {_WIDEST_SWIZZLE}; try 8")
    if plan.cluster[2] != 1:
        raise Error(f"cluster={_show(plan.cluster)} must end in 1; to split K, use split_k")


def _check_types(config: KernelConfig) -> None:
    plan = config.plan
    products = config.profile.products
    if plan.promote and not any(each.atom.needs_promotion for each in products):
        dtypes = [held(each.operands[0]).dtype for each in products] or ["none"]
        wanted = "fp8" if dtypes[0] == "i8" else "8-bit"
        raise Error(f"promote=true is for {wanted} operands, not {dtypes[0]}; drop it")
    if plan.precision != "f32":
        option = f"precision={plan.precision}"
        if all(atom.precision != plan.precision for atom in config.target.mma_atoms):
            raise Error(f"{config.target.name} has no atom for {plan.precision}; drop {option}")
        if all(held(each.operands[0]).dtype != "f32" for each in products):
            _refuse(option, "it has no product of f32")
    if plan.swap and not products:
        _refuse("swap=true", "it has no product")


def _specialised_option(plan: Plan, target: Target) -> str:
    """The option, if any, that only a warp-specialised kernel has on this target."""
    if plan.schedule in ("dynamic", "stream_k") and "warp_specialized" in target.structures:
        return f"schedule={plan.schedule}"
    if prod(plan.cluster) > 1:
        return f"cluster={_show(plan.cluster)}"
    return "alternate=true" * plan.alternate


def _check_structure(config: KernelConfig) -> None:
    plan = config.plan
    target = config.target
    if plan.structure not in target.structures:
        known = " or ".join(target.structures)
        raise Error(f"{target.name} has no structure={plan.structure}; use {known}")
    if plan.structure in QUADRANT_WARPS:
        _refuse(f"structure={plan.structure}", legality.why_no_quadrants(config.profile))
        if prod(plan.warps) != (wanted := prod(QUADRANT_WARPS[plan.structure])):
            raise Error(f"structure={plan.structure} has {wanted} warps, not {_show(plan.warps)}")
    if plan.structure == "single_buffer" and plan.stages != 1:
        raise Error(f"structure=single_buffer has one stage, not {plan.stages}; use multistage")
    if (blocks := prod(plan.cluster)) > (
        most := target.max_cluster if config.is_specialised else 1
    ):
        raise Error(
            f"a cluster of {blocks} blocks is past the {most} that structure={plan.structure} "
            f"allows on {target.name}; shrink it"
        )
    if plan.alternate and not any(each.issuer is Issuer.WARPGROUP for each in target.mma_atoms):
        raise Error(f"{target.name} has no warpgroups to alternate; drop alternate=true")
    if plan.schedule == "dynamic" and not target.claims:
        raise Error(f"{target.name} has no schedule=dynamic; use schedule=grouped")
    if (option := _specialised_option(plan, target)) and not config.is_specialised:
        if "warp_specialized" not in target.structures:
            raise Error(f"{target.name} has no {option}; use schedule=grouped")
        raise Error(f"{option} needs structure=warp_specialized, not {plan.structure}")
    if config.is_specialised:
        _check_roles(config, option)


def _check_roles(config: KernelConfig, option: str) -> None:
    plan = config.plan
    profile = config.profile
    group = config.target.register_group
    for reason in profile.unfit_operands:
        raise Error(
            f"{reason}, but TMA needs contiguous rows on multiples of 16 bytes; pad its rows, or "
            f"use structure=multistage{f' without {option}' * bool(option)}"
        )
    if option and all(profile.why_not_bulk.values()):
        _refuse(option, "no load can move to a loader")
    warps_m = max((each.atom.warps for each in profile.products), default=1)
    if plan.warps[0] % warps_m or prod(plan.warps) % group:
        groups = f"groups of {group}{' along M' * (warps_m > 1)}"
        raise Error(f"warps={_show(plan.warps)} must come in {groups}; try warps=8,1")


def _check_tensor_roles(config: KernelConfig) -> None:
    plan = config.plan
    profile = config.profile
    if plan.tensor_memory:
        _refuse("tensor_memory=true", legality.why_no_tensor_memory(profile))
        if reason := legality.why_plan_has_no_tensor_memory(profile, plan):
            raise Error(f"{reason}; change that, or set tensor_memory=false")
    for product in profile.products:
        if product.atom.uses_tensor_memory != plan.tensor_memory:
            wanted = f"tensor_memory={str(not plan.tensor_memory).lower()}"
            raise OpError(product.op, f"{product.atom.name} needs a plan with {wanted}")
    for each in profile.accumulations:
        if not each.starts_from_zero:
            raise OpError(each.first, "a sum in tensor memory starts from zeros; add this later")


def _check_tensor_buffers(config: KernelConfig) -> None:
    plan = config.plan
    tensor = config.tensor
    for product in config.profile.products if plan.tensor_memory else ():
        cols = config.geometry.padded(product.axes[1])
        if (max_n := product.atom.max_n) and cols > max_n:
            raise Error(f"{product.atom.name} multiplies at most {max_n} columns, not {cols}")
        for op in (each.owner for each in product.operands):
            if isinstance(op, TileLoadOp) and op in config.transfers.copies:
                _check_multiplied_copy(config, op, product.atom)
    if tensor.columns > tensor.capacity:
        raise Error(
            f"tile={_show(plan.tile)} needs {tensor.columns} columns of tensor memory, but "
            f"{config.target.name} has {tensor.capacity}; shrink the tile"
        )


def _check_multiplied_copy(config: KernelConfig, op: TileLoadOp, atom: MmaAtom) -> None:
    transfer = config.transfers.copies[op]
    facts = config.transfers.arrays[op.array]
    if not transfer.is_bulk or transfer.tile is None:
        raise OpError(op, f"only TMA loads an operand for {atom.name}; set tensor_memory=false")
    line_bytes = transfer.tile.rows * facts.element_bytes
    step_bytes = atom.shape[2] * facts.element_bytes
    if transfer.column_major and line_bytes % step_bytes:
        raise Error(
            f"{atom.name} reads %{facts.name} in lines of a multiple of {step_bytes} bytes, but "
            f"tile={_show(config.plan.tile)} gives each block {line_bytes}; widen the tile"
        )


def _check_warpgroups(config: KernelConfig) -> None:
    plan = config.plan
    most = config.target.max_workgroup_size
    if (threads := config.registers.block_warps * config.target.wave_size) > most:
        raise Error(
            f"tile={_show(plan.tile)} on warps={_show(plan.warps)} makes {threads} threads, "
            f"but a block has at most {most}; use fewer warps or a smaller tile"
        )
    for axis in config.geometry.shares:
        _refuse(f"warps={_show(plan.warps)}", legality.why_not_shared(config.profile, axis))


def _check_tile(config: KernelConfig) -> None:
    plan = config.plan
    geometry = config.geometry
    pages = config.profile.program.page_sizes
    for axis, side in zip(config.profile.free_axes, plan.tile, strict=True):
        is_in_a_page = axis in pages and pages[axis] % side == 0  # Then it is padded.
        step = SWIZZLED_LINES if axis == geometry.short else geometry.multiples[axis]
        if side % step and not is_in_a_page:
            raise Error(
                f"tile={_show(plan.tile)} does not suit warps={_show(plan.warps)}: "
                f"its {axis.upper()} must be a multiple of {step}; use {round_up(side, step)}"
            )
    if plan.strip:
        _check_strip(config)
    for product in config.profile.products:
        _, cols = geometry.part_shape(held(product.op.result))
        if (max_n := product.atom.max_n) and cols > max_n:
            raise Error(f"a warpgroup multiplies at most {max_n} columns, not {cols}; shrink N")
    for op in config.transfers.bulk:
        if config.transfers.copies[op].column_major:
            _check_swizzled_rows(config, held(op.result).rows)


def _check_pages(config: KernelConfig) -> None:
    """Only a copy atom can gather a tile from several."""
    for op in config.profile.loads:
        transfer = config.transfers.copies.get(op)
        if config.geometry.pieces(op) > 1 and (transfer is None or transfer.atom is None):
            name = config.transfers.arrays[op.array].name
            raise OpError(
                op,
                f"this tile may span several pages of %{name}, which {config.target.name} cannot "
                f"load here; give its span a size that divides {config.geometry.indices.piece(op)}",
            )


def _check_strip(config: KernelConfig) -> None:
    geometry = config.geometry
    strip = config.plan.strip
    widths = [geometry.own(axis) for axis in config.profile.strip_axes]
    if not widths:
        _refuse(f"strip={strip}", "no accumulator has a constant width")
    least = _SWIZZLED_ELEMENTS if geometry.by_warpgroup else geometry.acc_block[COLUMN]
    if strip < 0 or strip % least or any(width % min(strip, width) for width in widths):
        raise Error(f"strip={strip} must be a multiple of {least} that divides {max(widths)}")


def _check_swizzled_rows(config: KernelConfig, axis: Axis) -> None:
    own = config.geometry.own(axis)
    if own % (row := gcd(config.geometry.padded(axis), _SWIZZLED_ELEMENTS)):
        raise Error(
            f"with {str(axis).upper()} contiguous, each warpgroup's {own} columns must fill "
            f"whole swizzled rows of {row}; use one warp along {str(axis).upper()}"
        )


def _check_multicast(config: KernelConfig) -> None:
    """Each block of a cluster multicasts part of a tile: whole swizzle panels, or 8n lines."""
    plan = config.plan
    option = f"cluster={_show(plan.cluster)}"
    for side in (side for side in range(2) if plan.cluster[side] > 1):
        _refuse(option, legality.why_no_cluster(config.profile, side))
    for op in config.transfers.bulk if prod(plan.cluster) > 1 else ():
        facts = config.transfers.arrays[op.array]
        if config.geometry.is_cut(op, COLUMN):
            _refuse(option, f"a loop may end inside a tile of %{facts.name}")
        _, _, tile, column_major, *_ = config.transfers.copies[op]
        assert tile is not None
        slot = SharedTile(tile.rows, tile.cols, facts.element_bytes, column_major)
        along = config.multicast(op)
        shares = 1 if along is None else plan.cluster[along]
        if shares > 1 and slot.line_bytes // slot.width % shares and slot.lines % (8 * shares):
            raise Error(
                f"{option} cuts each tile of %{facts.name} into {shares} shares, so its "
                f"{slot.lines} lines must be a multiple of {8 * shares}; "
                "change the tile or the cluster"
            )


def _check_order(config: KernelConfig) -> None:
    plan = config.plan
    profile = config.profile
    tiles_k: int | None = 1
    if plan.split_k > 1 or plan.schedule == "stream_k":
        option = f"split_k={plan.split_k}" if plan.split_k > 1 else "schedule=stream_k"
        _refuse(option, legality.why_no_split(profile))
        if plan.split_k > 1:
            _refuse(option, legality.why_grid_is_unknown(profile))
        loop = legality.accumulating_loop(profile)
        assert loop is not None
        length = profile.indices.length(str(loop.span.axis))
        tiles_k = length and -(-length // config.geometry.indices.step(loop.span.axis))
    is_dynamic = plan.schedule == "dynamic"
    check_plan(
        tile_order(plan),
        *static_tiles(profile, plan),
        tiles_k,
        None if is_dynamic else plan.grid,
        plan.cluster[:2],
        plan.raster_dim,
        1 if is_dynamic else max(plan.swizzle, 1),
        plan.split_k,
    )
    if plan.schedule == "paired":
        if profile.grid_axes[0] is None or profile.grid_axes[1] is not None:
            _refuse("schedule=paired", "its grid has not exactly one span of rows")
        if prod(plan.cluster) * plan.split_k > 1 or (plan.grid and plan.grid[1] != 1):
            raise Error("schedule=paired takes a grid of one row, no cluster and no split_k")


def _check_grid(config: KernelConfig) -> None:
    plan = config.plan
    target = config.target
    cm, cn, _ = plan.cluster
    is_dynamic = plan.schedule == "dynamic"
    by_tile = plan.schedule == "none" or (is_dynamic and target.claims == "cancel")
    if by_tile and config.profile.batches:
        raise Error(f"schedule={plan.schedule} takes no batches here; use schedule=grouped")
    if by_tile:
        _refuse(f"schedule={plan.schedule}", legality.why_grid_is_unknown(config.profile))
    if plan.grid is None and not by_tile:
        raise Error(f"schedule={plan.schedule} needs a grid")
    if is_dynamic:
        check_swizzle(plan.swizzle)
        if plan.grid and (by_tile or min(plan.grid) < 1 or plan.grid[0] % cm or plan.grid[1] != cn):
            wanted = "no grid" if by_tile else f"a grid of a multiple of {cm} by exactly {cn}"
            raise Error(
                f"schedule=dynamic on {target.name} takes {wanted}, "
                f"not grid={_show(plan.grid)}; leave the grid out"
            )
    rows = plan.grid[1] if plan.grid else static_tiles(config.profile, plan)[is_dynamic] or 1
    is_folded = target.folds_y and plan.schedule == "none"
    if rows > target.max_grid[1] and not is_folded:
        raise Error(f"a grid has at most {target.max_grid[1]} blocks along y, not {rows}")
    if 2 * (blocks := prod(plan.grid or ())) > (most := target.max_grid[0]):
        raise Error(f"a grid has at most {most // 2} blocks, not {blocks}; shrink it")


def _check_alternate(config: KernelConfig) -> None:
    plan = config.plan
    if not plan.alternate:
        return
    is_even = plan.schedule in ("tile1d", "deepseek", "grouped") and plan.split_k == 1
    if not (is_even and config.geometry.by_warpgroup and config.geometry.groups == (1, 1)):
        raise Error("alternate=true takes warps=4,1, no split_k, and schedule=grouped or tile1d")
    _refuse("alternate=true", legality.why_not_alternate(config.profile))


def _check_registers(config: KernelConfig) -> None:
    plan = config.plan
    target = config.target
    registers = config.registers
    main = config.profile.main
    in_agprs = main and main.atom.accumulator_memory is MemorySpace.ACCUMULATOR_REGISTERS
    idle = max(target.accumulator_registers - registers.accumulator * bool(in_agprs), 0)
    budget = min(registers.budget, target.max_registers - idle)
    for product in config.profile.products:
        _, cols = config.geometry.part_shape(held(product.op.result))
        is_one = product.atom.issuer is Issuer.WARPGROUP
        if is_one and (one := cols // 2 + ADDRESS_REGISTERS) > registers.at_launch:
            raise Error(
                f"one multiply of {cols} columns needs {one} registers, but a block of "
                f"{registers.block_warps} warps starts with {registers.at_launch}; "
                "shrink N or the warps"
            )
    if registers.needed > budget:
        raise Error(
            f"tile={_show(plan.tile)} on warps={_show(plan.warps)} needs about "
            f"{registers.needed} registers a thread, but {target.name} allows {budget}; "
            "shrink the tile or spread it over more warps"
        )


def _check_shared_memory(config: KernelConfig) -> None:
    memory = config.memory
    if memory.bytes <= memory.capacity:
        return
    need = (
        f"of tile={_show(config.plan.tile)} need {memory.bytes} bytes of shared memory, "
        f"but {config.target.name} has {memory.capacity}"
    )
    if any(op.placement.slots for op in memory.slots):
        raise Error(f"the buffers {need}; lower their `slots` or shrink the tile")
    fitting = memory.stages_beside(1) if memory.streamed else 0
    is_way_out = 0 < fitting < config.plan.stages
    hint = f"set stages={fitting} or shrink the tile" if is_way_out else "shrink the tile"
    raise Error(f"stages={config.plan.stages} {need}; {hint}")


def _check_balance(config: KernelConfig) -> None:
    plan = config.plan
    if not plan.balance:
        return
    reason = legality.why_not_balanced(config.profile)
    if reason and plan.promote:  # Promotion itself is such a reason.
        raise Error("balance=true needs promote=false; change that, or drop it")
    _refuse("balance=true", reason)
    is_met = {
        "structure=warp_specialized": config.is_specialised,
        "one warp along N": plan.warps[1] == 1,
        "schedule=grouped, tile1d or stream_k": plan.schedule in ("grouped", "tile1d", "stream_k"),
        "tensor_memory=false": not plan.tensor_memory,
    }
    if lacking := ", and ".join(rule for rule, holds in is_met.items() if not holds):
        raise Error(f"balance=true needs {lacking}; change that, or drop it")


def _check_starts(config: KernelConfig) -> None:
    """TMA is chosen for steps of `LEAST_STEP`, and a tile may take a finer one."""
    for op in config.transfers.bulk:
        facts = config.transfers.arrays[op.array]
        if start_alignment(op, config.geometry.indices) % WIDEST_ACCESS:
            raise Error(
                f"tile={_show(config.plan.tile)} may start off a multiple of {WIDEST_ACCESS} bytes "
                f"in %{facts.name}, where TMA cannot load it; along that array's contiguous axis, "
                f"use a multiple of {WIDEST_ACCESS // facts.element_bytes}"
            )


_CHECKS: tuple[Callable[[KernelConfig], None], ...] = (
    lambda config: check_numbers(config.plan),
    _check_types,
    _check_tensor_roles,
    _check_structure,
    _check_warpgroups,
    _check_tile,
    _check_pages,
    _check_multicast,
    _check_order,
    _check_grid,
    _check_alternate,
    _check_balance,
    _check_starts,
    _check_tensor_buffers,
    _check_registers,
    _check_shared_memory,
)
