"""What a plan implies for a problem: its atoms, warps, registers and shared memory.

Making a `MatmulConfig` is also the check that the plan fits. Each error has the numbers and a hint.
"""

from __future__ import annotations

from functools import cached_property
from math import gcd, prod

from lowdialect.algorithms.integers import round_up
from lowdialect.algorithms.tiles.dynamic import check_swizzle
from lowdialect.algorithms.tiles.orders import MatmulSchedule, check_plan
from lowdialect.errors import Error
from lowdialect.layout.shared import SharedTile
from lowdialect.sched.attributes import Tile
from lowdialect.sched.structure import RoleConfig
from lowdialect.targets.atoms import FMA, CopyAtom, Issuer, MemorySpace, MmaAtom
from lowdialect.targets.completion import MBARRIER
from lowdialect.targets.target import Target
from lowdialect.tile import Plan
from lowpasses.arrays import WIDEST_ACCESS, ArrayFacts
from lowpasses.plan.problem import Problem

_LOADER_REGISTERS = (40, 24)
_ADDRESS_REGISTERS = 32
_SUBTILE_REGISTERS = 32
_BARRIER_BYTES = 512
_SWIZZLED_ROW = 128
_WIDEST_SWIZZLE = 1 << 16
QUADRANT_WARPS = {"four_wave": (2, 2), "ping_pong": (2, 4)}
"""The structures that split a tile into 2 x 2 quadrants, with their usual warps along M and N."""


class InvalidConfig(Error):
    """A plan that does not fit its problem or target, and how far it got through the checks."""

    passed: int = 0
    """The checks that it passed first."""
    lacks_only_memory: bool = False


def mma_atom_for(target: Target, structure: str, dtype: str) -> MmaAtom:
    """The best MMA atom for `dtype`. wgmma is used only in a warp-specialised kernel."""
    for mma_atom in (*target.mma_atoms, FMA):
        if dtype in mma_atom.dtypes and (
            structure == "warp_specialized" or not mma_atom.reads_shared
        ):
            return mma_atom
    known = sorted({name for each in (*target.mma_atoms, FMA) for name in each.dtypes})
    if dtype in known:
        raise Error(f"{dtype} needs structure=warp_specialized, and rows on multiples of 16 bytes")
    raise Error(f"{target.name} multiplies operands of {', '.join(known)}, not {dtype}")


def load_atom_for(target: Target, array: ArrayFacts, *, on_ring: bool) -> CopyAtom | None:
    """The best atom that copies tiles of `array` to shared memory, if any does.

    A copy into a ring (TMA) completes on an mbarrier, and any other (`cp.async`) on a counter.
    """
    atoms = (atom for atom in target.load_atoms if (atom.completion == MBARRIER) == on_ring)
    return next((atom for atom in atoms if _can_copy(atom, array)), None)


def _can_copy(atom: CopyAtom, array: ArrayFacts) -> bool:
    alignment = array.align if atom.partial_vectors else array.vector
    has_rank = atom.max_rank is None or len(array.axes) <= atom.max_rank
    return array.inner_letter in ("m", "n", "k") and has_rank and alignment % atom.alignment == 0


class MatmulConfig:
    """A plan applied to one matmul on one target. Raises `InvalidConfig` if it does not fit."""

    def __init__(self, problem: Problem, plan: Plan, target: Target) -> None:
        self.problem = problem
        self.plan = plan
        self.target = target
        self.is_specialised = plan.structure == "warp_specialized"
        self.schedule = MatmulSchedule.parse(plan.schedule)
        self.mma_atom = mma_atom_for(target, plan.structure, problem.arrays[0].dtype)
        self.parts = 2 if plan.structure in QUADRANT_WARPS else 1
        """The subtiles along each of M and N: 2 for a tile in quadrants, else 1."""
        checks = (
            self._check_numbers,
            self._check_types,
            self._check_structure,
            self._check_tile,
            self._check_multicast,
            self._check_order,
            self._check_registers,
            self._check_shared_memory,
        )
        for passed, check in enumerate(checks):
            try:
                check()
            except Error as error:
                invalid = InvalidConfig(error.message)
                invalid.passed, invalid.lacks_only_memory = passed, check is checks[-1]
                raise invalid from None

    @cached_property
    def copy_atoms(self) -> list[CopyAtom | None]:
        """The copy atoms of lhs and rhs. None is a copy through registers."""
        if self.plan.structure == "single_buffer":
            return [None, None]
        return [self._copy_atom(side) for side in range(2)]

    def _copy_atom(self, side: int) -> CopyAtom | None:
        array, plan = self.problem.arrays[side], self.plan
        copy_atom = load_atom_for(self.target, array, on_ring=self.is_specialised)
        if copy_atom is None or (array.inner_letter != "k" and not self.mma_atom.reads_transposed):
            return None
        slot = plan.tile[side] // self.parts * plan.tile[2] * array.element_bytes
        bytes_per_issue = copy_atom.alignment * prod(plan.warps) * self.target.wave_size
        return None if copy_atom.needs_all_threads and slot % bytes_per_issue else copy_atom

    @cached_property
    def warpgroup_grid(self) -> tuple[int, int]:
        """The warpgroups that share one tile, along M and N."""
        if self.mma_atom.issuer is not Issuer.WARPGROUP:
            return 1, 1
        warps_m, warps_n = self.plan.warps
        return warps_m // self.mma_atom.warps, warps_n

    @property
    def warpgroup_tile(self) -> tuple[int, int]:
        """The rows and columns of the block's tile that one warpgroup computes."""
        tile_m, tile_n, _ = self.plan.tile
        groups_m, groups_n = self.warpgroup_grid
        return tile_m // groups_m, tile_n // groups_n

    @cached_property
    def consumer(self) -> RoleConfig:
        """The role whose warps issue the MMAs."""
        plan = self.plan
        atom = self.mma_atom
        warps = (atom.warps, 1) if atom.issuer is Issuer.WARPGROUP else plan.warps
        if not self.is_specialised:
            return RoleConfig(warps, staggered=plan.structure == "ping_pong")
        warpgroups = prod(self.warpgroup_grid) * (1 + plan.alternate)
        return RoleConfig(warps, warpgroups, self.target.register_group, self._role_registers[1])

    @property
    def loader_registers(self) -> int:
        return self._role_registers[0]

    @cached_property
    def _block_warps(self) -> int:
        multiplying = prod(self.plan.warps) * (1 + self.plan.alternate)
        return multiplying + self.is_specialised * self.target.register_group

    @cached_property
    def _role_registers(self) -> tuple[int, int]:
        """The `setmaxnreg` counts of producer and consumer; zeros if there is nothing to gain."""
        groups = self._block_warps // self.target.register_group
        at_launch = self.target.registers_for(self._block_warps)
        if self.registers <= at_launch or at_launch == self.target.max_registers:
            return 0, 0
        shares = [
            (own, (at_launch * groups - own) // (groups - 1) // 8 * 8) for own in _LOADER_REGISTERS
        ]
        return next((share for share in shares if share[1] >= self.registers), shares[-1])

    @property
    def _accumulator_registers(self) -> int:
        """The registers that the accumulator takes in each consumer thread."""
        threads = prod(self.plan.warps) * self.target.wave_size
        return prod(self.plan.tile[:2]) * self.mma_atom.accumulator_bits // (32 * threads)

    @cached_property
    def registers(self) -> int:
        """An estimate of the registers that a consumer thread needs."""
        rows, cols, tile_k = self.plan.tile
        warps_m, warps_n = self.plan.warps
        lanes = self.target.wave_size
        element_bytes = self.problem.arrays[0].element_bytes
        accumulators = self._accumulator_registers
        total = (
            accumulators * (1 + self.plan.promote)
            + _ADDRESS_REGISTERS
            + self._epilogue_registers(accumulators)
        )
        if not self.mma_atom.reads_shared:
            # One slice of fragments is multiplied while the next loads; quadrants take all of K.
            held = 2 * self.mma_atom.shape[2] if self.parts == 1 else tile_k * 3 // 4
            elements = (rows // warps_m + cols // warps_n) * min(held, tile_k)
            total += (
                elements * self.mma_atom.element_bits * self.mma_atom.operand_copies // (32 * lanes)
            )
        for side, copy_atom, array in zip(
            (rows, cols), self.copy_atoms, self.problem.operands, strict=True
        ):
            # An access of less than a word takes a whole register all the same.
            share = (
                side * tile_k * element_bytes // (min(array.vector, 4) * warps_m * warps_n * lanes)
            )
            total += share * (copy_atom is None)
        return total

    @property
    def _register_budget(self) -> int:
        return self.consumer.registers or self.target.registers_for(self._block_warps)

    @property
    def strips(self) -> tuple[int, int]:
        """The width of the column strips that split-K reduces, and how many fit in registers."""
        width = self.consumer.warps[1] * self.mma_atom.shape[1]
        threads = prod(self.consumer.warps) * self.target.wave_size
        each = self.warpgroup_tile[0] // self.parts * width // threads
        return width, max((self._register_budget - _ADDRESS_REGISTERS) // each, 1)

    def _epilogue_registers(self, accumulators: int) -> int:
        """The registers for the epilogue's inputs. They may reuse fp8's second accumulator."""
        rows, cols, _ = self.plan.tile
        warps_m, warps_n = self.plan.warps
        row_blocks = rows // (warps_m * self.mma_atom.shape[0])
        piece = min(accumulators // row_blocks, _SUBTILE_REGISTERS)
        sizes = {"": 1, "m": 4 * row_blocks, "n": cols // (4 * warps_n), "mn": piece}
        axes = ("".join(x for x in "mn" if x in array.axes) for array in self.problem.extras)
        total = sum(map(sizes.__getitem__, axes)) + piece * (self.plan.schedule == "stream_k")
        return max(total - accumulators * self.plan.promote, 0)

    @property
    def stage_bytes(self) -> int:
        rows, cols, tile_k = self.plan.tile
        return (rows + cols) * tile_k * self.mma_atom.element_bits // 8

    @cached_property
    def staging(self) -> Tile | None:
        """The shared-memory subtile through which a warpgroup's output goes to a TMA store."""
        out, (rows, cols) = self.problem.out, self.warpgroup_tile
        takes = out.vector == WIDEST_ACCESS and any(
            _can_copy(atom, out) for atom in self.target.store_atoms
        )
        if not (self.is_specialised and takes) or self.plan.split_k > 1:
            return None
        warps_m, warps_n = self.consumer.warps
        mma_m, mma_n, _ = self.mma_atom.shape
        wide = _SWIZZLED_ROW // out.element_bytes
        rows = max(gcd(rows, 64), warps_m * mma_m)
        return Tile(rows, max(gcd(cols, wide), warps_n * mma_n), out.dtype)

    @property
    def piece(self) -> tuple[int, int]:
        """The epilogue's subtile: the rows and columns that a warpgroup stores at a time."""
        if self.staging is not None:
            return self.staging.rows, self.staging.cols
        warps_m, warps_n = self.consumer.warps
        mma_m, mma_n, _ = self.mma_atom.shape
        return warps_m * mma_m, gcd(self.warpgroup_tile[1] // self.parts, 4 * warps_n * mma_n)

    @property
    def pieces(self) -> int:
        """The number of staged subtiles in a warpgroup's tile."""
        return (
            prod(self.warpgroup_tile) // (self.staging.rows * self.staging.cols)
            if self.staging
            else 1
        )

    @cached_property
    def staging_slots(self) -> int:
        """The staging slots of each warpgroup: one for each subtile, or as many as fit."""
        if self.staging is None:
            return 0
        room = self.target.shared_bytes - self._barrier_bytes - self.plan.stages * self.stage_bytes
        return max(min(room // (self.staging.bytes * self.consumer.teams), self.pieces), 1)

    @property
    def shared_bytes(self) -> int:
        staging = (
            self.staging.bytes * self.consumer.teams * self.staging_slots if self.staging else 0
        )
        return self.plan.stages * self.stage_bytes + staging + self._barrier_bytes

    @property
    def _barrier_bytes(self) -> int:
        stages = min(self.plan.stages, self.target.shared_bytes // self.stage_bytes)
        return (_BARRIER_BYTES + 16 * max(stages - 16, 0)) * self.is_specialised

    def stages_beside(self, slots: int) -> int:
        """How many stages fit in shared memory beside `slots` staging slots for each warpgroup."""
        staging = self.staging.bytes * self.consumer.teams * slots if self.staging else 0
        return (self.target.shared_bytes - self._barrier_bytes - staging) // self.stage_bytes

    @property
    def blocks_per_sm(self) -> int:
        if self.is_specialised:
            return 1
        # A compiler takes more registers than the least that would do, so allow for that.
        registers = min(round_up(self.registers * 5 // 4, 8), self.target.max_registers)
        threads = round_up(self._block_warps, self.target.schedulers) * self.target.wave_size
        by_registers = self.target.register_file // (registers * threads)
        return max(min(by_registers, self.target.shared_bytes // self.shared_bytes, 4), 1)

    @property
    def splits_wait(self) -> bool:
        """Whether all K splits of a tile can be resident at once, so that each reduces a part."""
        grid, splits = self.plan.grid, self.plan.split_k
        if grid is None or not self.target.waits_across_blocks or self.plan.raster_dim == 0:
            return False
        fits = prod(grid) <= self.target.num_sms
        return splits > 1 and fits and grid[0] // self.plan.cluster[1] % splits == 0

    def _check_numbers(self) -> None:
        plan = self.plan
        for name in ("tile", "warps", "cluster", "stages", "split_k"):
            values = value if isinstance(value := getattr(plan, name), tuple) else (value,)
            if min(values) < 1:
                raise Error(f"{name}={_show(values)} must be positive")
        if not 0 <= plan.swizzle <= _WIDEST_SWIZZLE:
            raise Error(f"swizzle={plan.swizzle} must be from 0 to {_WIDEST_SWIZZLE}; try 8")
        if plan.cluster[2] != 1:
            raise Error(f"cluster={_show(plan.cluster)} must end in 1; to split K, use split_k")

    def _check_types(self) -> None:
        lhs, rhs = self.problem.operands
        atom = self.mma_atom
        if rhs.dtype not in (atom.dtypes if atom.mixes_dtypes else (lhs.dtype,)):
            raise Error(f"%{lhs.name} holds {lhs.dtype} but %{rhs.name} {rhs.dtype}; use one type")
        for array in self.problem.operands:
            if atom.needs_k_major and array.inner_letter != "k":
                raise Error(f"%{array.name} holds {array.dtype}, so its K must be contiguous")
        for array in self.problem.arrays[2:]:
            if array.dtype not in ("f32", "f16", "bf16"):
                raise Error(f"%{array.name} holds {array.dtype}; use f32, f16 or bf16")
        if self.plan.promote and not atom.needs_promotion:
            raise Error(f"promote=true is for 8-bit operands, not {lhs.dtype}; drop it")
        if self.plan.promote and self.plan.strategy != "identity":
            raise Error(
                f"strategy={self.plan.strategy} cannot promote 8-bit operands' accumulator to f32; "
                "use strategy=identity, or promote=false for a less precise one"
            )

    def _check_structure(self) -> None:
        plan, target = self.plan, self.target
        if plan.structure not in target.structures:
            known = " or ".join(target.structures)
            raise Error(f"{target.name} has no structure={plan.structure}; use {known}")
        wanted = prod(QUADRANT_WARPS.get(plan.structure, plan.warps))
        if prod(plan.warps) != wanted:
            raise Error(f"structure={plan.structure} has {wanted} warps, not {_show(plan.warps)}")
        if plan.structure == "single_buffer" and plan.stages != 1:
            raise Error(f"structure=single_buffer has one stage, not {plan.stages}; use multistage")
        if (blocks := prod(plan.cluster)) > (
            most := target.max_cluster if self.is_specialised else 1
        ):
            raise Error(
                f"a cluster of {blocks} blocks is past the {most} that structure={plan.structure} "
                f"allows on {target.name}; shrink it"
            )
        if plan.alternate and not any(each.issuer is Issuer.WARPGROUP for each in target.mma_atoms):
            raise Error(f"{target.name} has no warpgroups to alternate; drop alternate=true")
        what = self._specialised_option()
        if not self.is_specialised:
            if what and "warp_specialized" not in target.structures:
                raise Error(f"{target.name} has no {what}; use schedule=grouped")
            if what:
                raise Error(f"{what} needs structure=warp_specialized, not {plan.structure}")
            return
        for array, copy_atom in zip(self.problem.operands, self.copy_atoms, strict=True):
            if copy_atom is None:
                raise Error(_unfit_for_tma(array) + f" without {what}" * bool(what))
        warps_m = self.mma_atom.warps
        if plan.warps[0] % warps_m or prod(plan.warps) % target.register_group:
            groups = f"groups of {target.register_group}{' along M' * (warps_m > 1)}"
            raise Error(f"warps={_show(plan.warps)} must come in {groups}; try warps=8,1")

    def _specialised_option(self) -> str:
        """The option, if any, that only a warp-specialised kernel has."""
        plan = self.plan
        if plan.schedule in ("dynamic", "stream_k"):
            return f"schedule={plan.schedule}"
        if prod(plan.cluster) > 1:
            return f"cluster={_show(plan.cluster)}"
        return "alternate=true" * plan.alternate

    def _check_tile(self) -> None:
        plan, least = self.plan, self.mma_atom.shape
        if (threads := self._block_warps * self.target.wave_size) > 1024:
            raise Error(
                f"tile={_show(plan.tile)} on warps={_show(plan.warps)} makes {threads} threads, "
                "but a block has at most 1024; use fewer warps or a smaller tile"
            )
        steps = (
            *(w * side * self.parts for w, side in zip(plan.warps, least, strict=False)),
            least[2],
        )
        for letter, side, step in zip("MNK", plan.tile, steps, strict=True):
            if side % step:
                raise Error(
                    f"tile={_show(plan.tile)} does not suit warps={_show(plan.warps)}: "
                    f"its {letter} must be a multiple of {step}; use {round_up(side, step)}"
                )
        if (max_n := self.mma_atom.max_n) and self.warpgroup_tile[1] > max_n:
            raise Error(
                f"a warpgroup multiplies at most {max_n} columns, not {self.warpgroup_tile[1]}; "
                "shrink N"
            )
        column_major = self.problem.arrays[1].inner_letter == "n"
        if (
            column_major
            and self.warpgroup_grid[1] > 1
            and self.warpgroup_tile[1] % gcd(plan.tile[1], 64)
        ):
            raise Error(
                f"with N contiguous, each warpgroup's {self.warpgroup_tile[1]} columns must fill "
                f"whole swizzled rows of {gcd(plan.tile[1], 64)}; use one warp along N"
            )

    def _check_multicast(self) -> None:
        """Each block of a cluster multicasts part of a tile: whole swizzle panels, or 8n lines."""
        plan = self.plan
        for side, (array, letter) in enumerate(zip(self.problem.operands, "mn", strict=True)):
            shares, column_major = plan.cluster[1 - side], array.inner_letter == letter
            slot = SharedTile(plan.tile[side], plan.tile[2], array.element_bytes, column_major)
            if shares > 1 and slot.line_bytes // slot.width % shares and slot.lines % (8 * shares):
                raise Error(
                    f"cluster={_show(plan.cluster)} cuts each tile of %{array.name} into {shares} "
                    f"shares, so its {slot.lines} lines must be a multiple of {8 * shares}; "
                    "change the tile or the cluster"
                )

    def _check_order(self) -> None:
        plan, (cm, cn, _) = self.plan, self.plan.cluster
        tiles_m, tiles_n, tiles_k = self.problem.tiles(plan.tile, cm)
        is_dynamic = self.schedule is MatmulSchedule.DYNAMIC
        grid = None if plan.grid is None or is_dynamic else plan.grid
        group = 1 if is_dynamic else max(plan.swizzle, 1)
        check_plan(
            self.schedule,
            tiles_m,
            tiles_n,
            tiles_k,
            grid,
            (cm, cn),
            plan.raster_dim,
            group,
            plan.split_k,
        )
        by_tile = plan.schedule == "none" or (is_dynamic and self.target.claims == "cancel")
        if by_tile and self.problem.batch_axes:
            raise Error(f"schedule={plan.schedule} takes no batches here; use schedule=grouped")
        if plan.grid is None and not by_tile:
            raise Error(f"schedule={plan.schedule} needs a grid")
        if is_dynamic:
            check_swizzle(plan.swizzle)
            if plan.grid and (
                by_tile or min(plan.grid) < 1 or plan.grid[0] % cm or plan.grid[1] != cn
            ):
                wanted = "no grid" if by_tile else f"a grid of a multiple of {cm} by exactly {cn}"
                raise Error(
                    f"schedule=dynamic on {self.target.name} takes {wanted}, "
                    f"not grid={_show(plan.grid)}; leave the grid out"
                )
        rows = plan.grid[1] if plan.grid else (tiles_n if is_dynamic else tiles_m) or 1
        is_folded = self.target.folds_y and plan.schedule == "none"
        if rows > self.target.max_grid[1] and not is_folded:
            raise Error(f"a grid has at most {self.target.max_grid[1]} blocks along y, not {rows}")
        if 2 * (blocks := prod(plan.grid or ())) > (most := self.target.max_grid[0]):
            raise Error(f"a grid has at most {most // 2} blocks, not {blocks}; shrink it")
        is_even = plan.schedule in ("tile1d", "deepseek", "grouped") and plan.split_k == 1
        if plan.alternate and not (
            is_even and self.mma_atom.issuer is Issuer.WARPGROUP and self.warpgroup_grid == (1, 1)
        ):
            raise Error(
                "alternate=true takes warps=4,1, no split_k, and schedule=grouped or tile1d"
            )

    def _check_registers(self) -> None:
        budget = self._register_budget
        accumulators = self._accumulator_registers
        in_agprs = self.mma_atom.accumulator_memory is MemorySpace.ACCUMULATOR_REGISTERS
        idle = max(self.target.accumulator_registers - accumulators * in_agprs, 0)
        budget = min(budget, self.target.max_registers - idle)
        at_launch = self.target.registers_for(self._block_warps)
        if (
            self.mma_atom.max_n
            and (one := self.warpgroup_tile[1] // 2 + _ADDRESS_REGISTERS) > at_launch
        ):
            raise Error(
                f"one multiply of {self.warpgroup_tile[1]} columns needs {one} registers, but a "
                f"block of {self._block_warps} warps starts with {at_launch}; shrink N or the warps"
            )
        if self.registers > budget:
            raise Error(
                f"tile={_show(self.plan.tile)} on warps={_show(self.plan.warps)} needs about "
                f"{self.registers} registers a thread, but {self.target.name} allows {budget}; "
                "shrink the tile or spread it over more warps"
            )

    def _check_shared_memory(self) -> None:
        if self.shared_bytes > self.target.shared_bytes:
            fitting = self.stages_beside(1)
            hint = f"set stages={fitting} or shrink the tile" if fitting > 0 else "shrink the tile"
            raise Error(
                f"stages={self.plan.stages} of tile={_show(self.plan.tile)} need "
                f"{self.shared_bytes} bytes of shared memory, but {self.target.name} has "
                f"{self.target.shared_bytes}; {hint}"
            )


def _unfit_for_tma(array: ArrayFacts) -> str:
    problem = f"is aligned to {array.align} bytes only, in its address or its row pitch"
    problem = "has no contiguous axis" if array.inner is None else problem
    return (
        f"%{array.name} {problem}, but TMA needs contiguous rows on multiples of 16 bytes; "
        "pad its rows, or use structure=multistage"
    )


def _show(numbers: tuple[int, ...]) -> str:
    return ",".join(map(str, numbers))
