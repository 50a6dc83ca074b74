"""An estimate of the registers that a thread needs, and how the roles divide the register file."""

from functools import cached_property
from math import prod

from xdsl.ir import Operation, SSAValue

from lowdialect.layout.linear import COLUMN
from lowdialect.tile.compute import TileMapOp, TileReduceOp
from lowdialect.tile.memory import TileLoadOp, WritingOp
from lowpasses.plan.geometry import Rect
from lowpasses.plan.profile import Mma, family_of, held
from lowpasses.plan.tensor_buffers import TensorBuffers
from lowpasses.plan.transfers import Transfers
from lowpasses.tile.program import loops_around

ADDRESS_REGISTERS = 32
"""For addresses, counters, and vectors of a few registers each."""
_SMALL_VECTOR = 4
_SLACK = 16
"""What the maps of a loop may take beyond the estimate."""
_READ_AHEAD = 6
"""Of the registers for addresses, those that vectors for a later trip may take."""
_TIGHT = 7 / 8
_SUBTILE_REGISTERS = 32
_LOADER_REGISTERS = (40, 24)


class RegisterUse:
    def __init__(self, transfers: Transfers, tensor: TensorBuffers) -> None:
        self.tensor = tensor
        self.transfers = transfers
        self.geometry = transfers.geometry
        self.profile = transfers.profile
        self.plan = transfers.plan
        self.target = transfers.target
        self.loader_warps = self.target.register_group * (
            bool(transfers.bulk) or self.plan.tensor_memory
        )
        self.block_warps = prod(self.plan.warps) * (1 + self.plan.alternate) + self.loader_warps
        self.at_launch = self.target.registers_for(self.block_warps)

    @cached_property
    def _sizes(self) -> dict[SSAValue, int]:
        values = {value for group in self.profile.live_sets for value in group}
        by_type = {tile: self.geometry.registers(tile) for tile in set(map(held, values))}
        sizes = {value: by_type[held(value)] for value in values}
        sizes |= self._in_tensor_memory()
        is_small = {v: 1 in held(v).shape and n <= _SMALL_VECTOR for v, n in sizes.items()}
        return {value: 0 if is_small[value] else size for value, size in sizes.items()}

    def _in_tensor_memory(self) -> dict[SSAValue, int]:
        """A partial sum there takes none, and a total only the piece that is being read."""
        geometry = self.geometry
        sizes = {value: 0 for each in self.profile.accumulations for value in each.values[:-1]}
        for total, reader in self.tensor.readers.items():
            is_stored = isinstance(reader, WritingOp)
            piece = self.transfers.piece(reader) if is_stored else geometry.part_shape(held(total))  # type: ignore[arg-type]
            sizes[total] = geometry.registers(held(total), Rect(0, 0, *piece))
        return sizes

    def _total(self, values: frozenset[SSAValue] | set[SSAValue]) -> int:
        return sum(self._sizes[value] for value in values)

    @cached_property
    def needed(self) -> int:
        """By a thread that computes."""
        peak = max(map(self._total, self.profile.live_sets), default=0)
        storing = max(map(self._while_storing, self.profile.writes), default=0)
        reducing = max(map(self._while_reducing, self.transfers.trips), default=0)
        operands = max(map(self._operands, self.profile.products), default=0)
        scalings = (op for each in self.profile.accumulations for op in each.scalings)
        scaling = max(map(self._while_scaling, scalings), default=0)
        early = self._copies(self._early_copies)
        computing = max(peak, storing, reducing, scaling) + operands
        computing += self._copies(self.profile.copies) - early
        return max(computing, early) + ADDRESS_REGISTERS

    @property
    def accumulator(self) -> int:
        """Those of the main product's result."""
        main = self.profile.main
        return self.geometry.registers(held(main.op.result)) if main else 0

    def _while_storing(self, op: WritingOp) -> int:
        """Vectors such as a bias are read whole, and tiles a piece at a time."""
        geometry = self.geometry
        tile = held(op.value)
        if family_of(op.value) == "acc":
            strip = Rect(
                0, 0, geometry.acc_block[0] if tile.rows != 1 else 1, geometry.own(tile.cols)
            )
            piece = min(geometry.registers(tile, strip), _SUBTILE_REGISTERS)
        else:
            piece = geometry.registers(tile)
        loaded = (held(load.result) for load in self.profile.lazy_loads(op.value))
        total = sum(geometry.registers(each) if 1 in each.shape else piece for each in loaded)
        total += piece * (self.plan.schedule == "stream_k")
        return total + self._total(self.profile.liveness.at[op][0])

    def _while_scaling(self, op: TileMapOp) -> int:
        piece = self.geometry.registers(held(op.result), Rect(0, 0, *self.tensor.scaled_piece(op)))
        return piece + self._total(self.profile.liveness.at[op][0])

    def _while_reducing(self, op: Operation) -> int:
        """Across warps, each thread loads every warp's result for the lines that it holds."""
        partials = self.transfers.trips[op].tile
        if not isinstance(op, TileReduceOp) or partials is None:
            return 0
        result = held(op.result)
        _, _, rows, cols = self.geometry.whole(result)
        warps = partials.rows * partials.cols // (rows * cols)
        return warps * self.geometry.registers(result) + self._total(
            self.profile.liveness.at[op][-1] - {op.result}
        )

    def _operands(self, product: Mma) -> int:
        """One slice of fragments is multiplied while the next loads. Quadrants take all of K."""
        atom = product.atom
        geometry = self.geometry
        rows, cols, tile_k = map(geometry.own, product.axes)
        if atom.reads_shared:
            words = rows * tile_k * atom.element_bits // 32
            return words // geometry.threads * self.transfers.loads_lhs(product)
        warps_m, warps_n = geometry.warps
        if geometry.has_quadrants:
            held_k = tile_k * 3 // 4
        else:
            held_k = min(2 * atom.shape[2], tile_k)
            cols = geometry.part_shape(held(product.op.result))[COLUMN]
        rows *= family_of(product.operands[0]) == "shared"
        bits = (rows // warps_m + cols // warps_n) * held_k * atom.element_bits
        return bits * atom.operand_copies // (32 * self.target.wave_size)

    @property
    def _early_copies(self) -> list[TileLoadOp]:
        """Those that end before the main product's loop, and so leave it their registers.

        Where registers can spill, nothing would show that a plan was too tight, so none counts.
        """
        main = self.profile.main
        if main is None or self.target.spills or self.profile.only_accumulates:
            return []
        loops = len(loops_around(main.op))
        return [op for op in self.profile.copies if len(loops_around(op)) < loops]

    def _copies(self, loads: list[TileLoadOp]) -> int:
        """Of tiles that pass through registers. An access of less than a word takes a whole one."""
        total = 0
        for op in loads:
            transfer = self.transfers.copies[op]
            if transfer.atom is None and transfer.tile is not None:
                word = min(self.transfers.arrays[op.array].vector, 4)
                total += transfer.tile.bytes * transfer.parts // (word * self.geometry.threads)
        return total

    @cached_property
    def split(self) -> tuple[int, int]:
        """The `setmaxnreg` counts of loader and consumer; zeros if there is nothing to gain."""
        if (stated := self.profile.program.grid.budget.registers) is not None:
            return stated
        is_chain = self.profile.is_chain
        is_ample = self.needed <= self.at_launch and not is_chain
        if is_ample or not self.loader_warps or self.at_launch == self.target.max_registers:
            return 0, 0
        groups = self.block_warps // self.loader_warps
        total = self.at_launch * groups
        shares = [(own, (total - own) // (groups - 1) // 8 * 8) for own in _LOADER_REGISTERS]
        # Overlapping a chain of products takes all that a loader with no masks can spare.
        is_mapped = not self.profile.only_accumulates and self.needed + _SLACK > shares[0][1]
        if (is_chain or is_mapped) and not any(
            self.geometry.is_cut(op, COLUMN) for op in self.transfers.bulk
        ):
            return shares[-1]
        return next((share for share in shares if share[1] >= self.needed), shares[-1])

    @property
    def budget(self) -> int:
        """Of a thread that computes."""
        return self.split[1] or self.at_launch

    @cached_property
    def read_ahead(self) -> list[TileLoadOp]:
        """The vectors that a rotated loop reads a trip early: as many as there is room for."""
        found = []
        room = _READ_AHEAD + max(self.budget - self.needed - _SLACK, 0) // 2
        for op in self.profile.foreseeable_vectors if self.plan.strategy == "rotated" else ():
            if (size := self.geometry.registers(held(op.result))) <= room:
                found.append(op)
                room -= size
        return found

    @property
    def is_tight(self) -> bool:
        """Whether independent products have no room for two fresh results at once."""
        return not self.profile.is_chain and self.needed + self.accumulator > self.budget

    @property
    def is_risky(self) -> bool:
        """Whether the kernel might not compile, since maps and conversions take registers too."""
        if self.target.spills:
            return False
        ordinary = self.target.max_registers - self.target.accumulator_registers
        if self.profile.only_accumulates:
            # Where AGPRs add nothing, the gaps between ranges count against one limit.
            return _TIGHT * self.budget < self.needed and self.budget <= ordinary
        return 2 * self.needed > min(self.budget, ordinary)
