"""AMD's primitives."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property

from xdsl.dialects.builtin import MemRefType, UnitAttr
from xdsl.ir import Block, Operation, Region, SSAValue

from lowdialect import low, sched
from lowdialect.algorithms.integers import Index, equal, round_up
from lowdialect.algorithms.op_desc import Queue
from lowdialect.diagnostics import OpError
from lowdialect.layout.linear import Coordinate, Layout
from lowdialect.layout.shared import SharedTile
from lowdialect.low.amdgpu.placed import chip_of
from lowdialect.sched.attributes import Fragment
from lowdialect.sched.program import SchedProgram
from lowdialect.targets.amdgpu import control
from lowdialect.targets.amdgpu.chips import VM, Feature
from lowdialect.targets.amdgpu.coherence import invalidations, workgroup_invalidations
from lowdialect.targets.target import Target
from lowpasses.amdgpu.backend.insert_waits import MEMORY_ORDERED
from lowpasses.amdgpu.selection import addresses, floats
from lowpasses.amdgpu.selection.arithmetic import WaveArithmetic, is_lane_mask
from lowpasses.amdgpu.selection.atoms import atoms_of
from lowpasses.amdgpu.selection.k_orders import KOrder, k_orders, stated_block
from lowpasses.amdgpu.selection.packing import pack_pairs
from lowpasses.amdgpu.selection.recompute import recompute_to_fit
from lowpasses.amdgpu.selection.swizzles import swizzled
from lowpasses.arrays import ArrayFacts
from lowpasses.builder.integers import Int, bounded, is_static, operand, split
from lowpasses.select.values import GlobalArray, Warpgroup, Window, units_of

_LDS_IMMEDIATES = 1 << 16
_ROW_OF_LANES = 16
_SAME_LANES = (0x76543210, 0xFEDCBA98)
"""Selectors by which each lane reads the lane with its own number in the other row."""
_DWORDS = {"b32": "dword", "b64": "dwordx2", "b128": "dwordx4"}


def _loaded_bits(size: int) -> str:
    """A load of less than a register extends with zeros."""
    return f"{'u' if size < 4 else 'b'}{8 * size}"


class AmdMachine(WaveArithmetic):
    SCOREBOARD = True

    def __init__(self, program: SchedProgram, target: Target) -> None:
        super().__init__(program, target)
        self.chip = chip_of(self.kernel)
        self.atoms = atoms_of(target)
        self._reserved = 0

    def emit(self, name: str, *operands: SSAValue, **imm: int) -> Sequence[SSAValue]:
        return self.op(f"amdgpu.{name}", *operands, **imm)

    # The frame of the kernel.

    @cached_property
    def thread(self) -> Index:
        threads = self.program.warps * self.target.wave_size
        return self.live_in("amdgpu.workitem_id.x", "thread", threads)

    @property
    def wave(self) -> Index:
        return self._wave

    def block_id(self, axis: int) -> Index:
        return self.live_in(f"amdgpu.workgroup_id.{'xyz'[axis]}", "xyz"[axis])

    def begin(self) -> None:
        program = self.program
        launch = self.launch
        if program.rings or launch.cluster != (1, 1):
            raise OpError(program.op, f"{self.target.name} has neither rings nor clusters")
        for role in program.roles:
            if role.config.teams > 1 and role.config.warpgroup_warps > 1:
                message = f"{self.target.name} has one barrier, so a role has one warpgroup"
                raise OpError(role.op, f"{message}; set teams = 1")
        # A host passes one pointer for each memref, in order, whether or not the kernel uses it.
        for index, argument in enumerate(program.body.args):
            if isinstance(argument.type, MemRefType):
                facts = ArrayFacts.of(argument, launch.axes[index])
                addresses.pointer(self, GlobalArray(facts, index))
        first_thread = self.from_first_lane(self.ssa(self.thread))
        self._wave = bounded(first_thread // self.target.wave_size, program.warps)
        # The schedule counts on a multiply to finish the reads that feed it. Under interleaving
        # hints it may cross a barrier, so the back end must then wait for LDS by itself.
        if not any(isinstance(op, sched.GroupBarrierOp) for op in program.body.walk()):
            self.kernel.attributes[MEMORY_ORDERED] = UnitAttr()

    def sweep(self) -> None:
        super().sweep()
        threads = self.program.warps * self.target.wave_size
        recompute_to_fit(self.entry, self._removable, self.chip, threads)
        pack_pairs(self.kernel)

    @contextmanager
    def when(self, truth: Index, *, hoisting: bool = True) -> Iterator[None]:
        """A wave branches on a uniform truth, and switches lanes off for any other."""
        if isinstance(truth, int) or not is_lane_mask(self.ssa(truth)):
            with super().when(truth, hoisting=hoisting):
                yield
            return
        with self.scopes.inside(Block(), hoisting=hoisting) as block:
            yield
        saved, _ = self.emit("s_and_saveexec_b64", self.ssa(truth))
        for op in list(block.ops):
            self.scopes.add(block.detach_op(op))
        self.emit("s_mov_b64_exec", saved)

    def _on_lanes(self, mask: Index) -> AbstractContextManager[None]:
        """No wave branches around a memory access, which counted waits take to be issued."""
        if is_static(mask, True):
            return self.when(mask)
        return self.when(Int(self, self.lane_mask(self.truth(mask)), is_truth=True))

    # Synchronisation.

    def wait(self, queue: Queue, pending: int, *retired: SSAValue) -> Sequence[SSAValue]:
        if queue not in self.target.queues:
            raise OpError(self.program.op, f"{self.target.name} has no {queue.value} queue")
        self._wait_for(self.target.queues[queue].name, pending)
        return retired

    def _wait_for(self, name: str, pending: int = 0) -> None:
        counter = self.chip.counters[name]
        self.op(counter.wait_row, **{counter.wait_immediate: min(pending, counter.limit)})

    def barrier(self, warpgroup: Warpgroup) -> None:
        if warpgroup.config.warpgroup_warps > 1:
            for name in control.barrier(self.chip):
                self.emit(name)
        else:
            self.scopes.add(low.FenceOp())

    def global_barrier(self, warpgroup: Warpgroup) -> None:
        """One wave's accesses reach an address in order, so a lone wave needs nothing more."""
        has_several = warpgroup.config.warpgroup_warps > 1
        if has_several:
            for counter in dict.fromkeys((VM.name, self.chip.store_counter)):
                self._wait_for(counter)
        super().global_barrier(warpgroup)
        for name in workgroup_invalidations(self.chip) if has_several else ():
            self.emit(name)

    def hint(self, op: Operation) -> None:
        match op:
            case sched.SetPrioOp():
                self.emit("s_setprio", priority=op.priority.value.data)
            case sched.GroupBarrierOp():
                wish = {"class": op.mask.value.data, "count": op.count.value.data}
                self.emit("sched_group_barrier", **wish)
            case _:
                self.scopes.add(low.FenceOp())

    def signal(self, counter: Window, *, returning: bool) -> Index:
        """The release and acquire are those that LLVM puts around an atomic of agent scope."""
        if self.chip.has(Feature.WRITE_BACK_L2):
            self.emit("buffer_wbl2")
        self._wait_for(self.chip.store_counter)
        earlier = self.add_one(counter, equal(self.lane, 0))
        if not returning:
            return 0
        self._wait_for(VM.name)
        for name in invalidations(self.chip):
            self.emit(name)
        return self.from_first_lane(earlier)

    def add_one(self, counter: Window, mask: Index) -> SSAValue:
        """An atomic in the lanes of `mask`, which get the old count. It orders nothing."""
        _, operands, offset = addresses.buffer_operands(self, counter, (0, 0), mask)
        one = self.scopes.add(low.CopyOp(self.vector(1))).results[0]
        return self.emit("buffer_atomic_add_rtn", one, *operands, offset=offset)[0]

    # Memory.

    def reserve(self, name: str, size: int, alignment: int) -> Index:
        """Reservations lie in their order. Knowing the address lets it fold into immediates."""
        storage = self.scopes.add(low.StorageReserveOp(size, alignment)).results[0]
        storage.name_hint = low.safe_name(name)
        address = round_up(self._reserved, alignment)
        self._reserved = address + size
        return address

    def shared_tile(self, rows: int, cols: int, element_bytes: int, by_column: bool) -> SharedTile:
        return swizzled(self.chip, self.mma, SharedTile(rows, cols, element_bytes, by_column))

    def buffer_tile(self, buffer: str, tile: SharedTile) -> SharedTile:
        """Transposing reads follow the order of K, so a stated one needs its own swizzle."""
        block = self._stated_blocks[buffer] if tile.column_major else None
        if block is None or block.shape != self.mma.lhs.shape:
            return tile
        return swizzled(self.chip, self.mma._replace(lhs=block, rhs=block), tile.unswizzled())

    @cached_property
    def _stated_blocks(self) -> dict[str, Layout | None]:
        return {buffer: stated_block(self, buffer) for buffer in self.program.buffers}

    @cached_property
    def k_orders(self) -> dict[Operation, KOrder]:
        return {} if self.chip.reads_transposed(2) else k_orders(self)

    def alignment_of(self, tile: SharedTile) -> int:
        return tile.bank_row

    def _access(
        self, opcode: str, window: Window, at: Coordinate, mask: Index, *data: SSAValue
    ) -> Sequence[SSAValue]:
        """`opcode` is as for a global access, such as `load_b64`.

        RDNA uses a buffer only for its range check, which masks lanes without a branch. No buffer
        spans a large array, so a gather switches lanes off instead; they load junk.
        """
        if window.gathered:
            address, offset = addresses.lane_addresses(self, window, at)
            name = f"global_{opcode}{'.no_m0' * self.chip.cdna}"
            with self._on_lanes(mask):
                return self.emit(name, address, *data, offset=offset)
        if not self.chip.cdna and is_static(mask, True):
            lanes, base, offset = addresses.global_operands(self, window, at)
            return self.emit(f"global_{opcode}_saddr", lanes, *data, base, offset=offset)
        suffix, operands, offset = addresses.buffer_operands(self, window, at, mask)
        verb, _, bits = opcode.rpartition("_")
        if bits == "b32" or self.chip.cdna:
            bits = _DWORDS.get(bits, bits)
        return self.emit(f"buffer_{verb}_{bits}{suffix}", *data, *operands, offset=offset)

    def load_global(self, window: Window, at: Coordinate, size: int, mask: Index) -> SSAValue:
        return self.load_all(window, [(at, mask)], size)[0]

    def load_all(
        self, window: Window, accesses: Iterable[tuple[Coordinate, Index]], size: int
    ) -> list[SSAValue]:
        """A gather's junk is cleared after the last load, so that the loads overlap."""
        opcode = f"load_{_loaded_bits(size)}"
        loads = [(self._access(opcode, window, at, mask)[0], mask) for at, mask in accesses]
        return [self._cleared(data, mask) if window.gathered else data for data, mask in loads]

    def _cleared(self, data: SSAValue, mask: Index) -> SSAValue:
        words = (self.choose(self.truth(mask), self.join([unit]), 0) for unit in units_of(data))
        return self.join(units_of(*words))

    def load_uniform(self, element: Window, size: int, inside: Index) -> Index:
        """A scalar load, since waiting for a vector load would finish every prefetch before it."""
        if is_static(inside, True):
            return self._load_scalar(element, size)
        with self.scopes.inside(Block(), hoisting=False) as load:
            self.scopes.add(low.YieldOp(self.ssa(self._load_scalar(element, size))))
        zero = Block([low.YieldOp(self.constant(0))])
        branch = low.IfOp(self.ssa(inside), [self.WORD], Region(load), Region(zero))
        return Int(self, self.scopes.add(branch).results[0])

    def _load_scalar(self, element: Window, size: int) -> Index:
        address, first_bit = addresses.word_around(self, element, size)
        name = "s_load_dword_offset_only" if size == 4 else "s_load_dword.part"
        word = Int(self, self.emit(name, address, offset=0)[0])
        # Scalar loads finish out of order, so no later wait could count on `lgkm` past this one.
        self._wait_for(self.chip.scalar_counter)
        return word if size == 4 else word >> first_bit & (1 << 8 * size) - 1

    def store_global(
        self, window: Window, at: Coordinate, value: SSAValue, size: int, mask: Index
    ) -> None:
        self._access(f"store_b{8 * size}", window, at, mask, self.vector(value))

    def add_global(self, window: Window, at: Coordinate, value: SSAValue, mask: Index) -> None:
        kind = "f32" if window.array.facts.dtype == "f32" else "u32"
        self._access(f"atomic_add_{kind}", window, at, mask, self.vector(value))

    def access_shared(self, name: str, address: Index, *data: SSAValue) -> Sequence[SSAValue]:
        base, constant = split(address)
        offset = constant % _LDS_IMMEDIATES
        lanes = self.vector(operand(base + (constant - offset)))
        is_completing = "low" in self.rows[f"amdgpu.{name}"].operands
        operands = (*data, lanes) if is_completing else (lanes, *data)
        return self.emit(name, *operands, offset=offset)

    def load_shared(self, address: Index, size: int) -> SSAValue:
        return self.access_shared(f"ds_read_{_loaded_bits(size)}", address)[0]

    def load_shared_pair(self, low: Index, high: Index) -> SSAValue:
        if "amdgpu.ds_load_u16_d16" not in self.rows:
            return super().load_shared_pair(low, high)
        half = self.access_shared("ds_load_u16_d16", low)
        return self.access_shared("ds_load_u16_d16_hi", high, *half)[0]

    def pack(self, low: SSAValue, high: SSAValue) -> SSAValue:
        return floats.pack_halves(self, low, high, 0)

    def store_shared(self, address: Index, value: SSAValue, size: int, mask: Index) -> None:
        data = self.vector(value)
        with self._on_lanes(mask):
            self.access_shared(f"ds_write_b{8 * size}", address, data)

    # Floats.

    def accumulator_range(self, fragment: Fragment) -> int:
        return self.block_of(fragment).size("register")

    def zeros(self, count: int) -> SSAValue:
        zero = self.vector(0)
        op = low.ConcatOp([zero] * count) if count > 1 else low.CopyOp(zero)
        return self.scopes.add(op).results[0]

    def float_op(self, name: str, *operands: SSAValue) -> SSAValue | None:
        return floats.FLOAT_OPS[name](self, *operands) if name in floats.FLOAT_OPS else None

    def reduce_floats(self, kind: str, values: Sequence[SSAValue]) -> SSAValue | None:
        return floats.extremum(self, kind, values)

    def float_compare(self, relation: str, a: SSAValue, b: SSAValue) -> SSAValue:
        return self.compare_lanes(f"o{relation}_f32", a, b)

    def exchange(self, value: SSAValue, bits: int) -> SSAValue:
        if bits == _ROW_OF_LANES and "amdgpu.v_permlanex16_b32" in self.rows:
            selectors = map(self.constant, _SAME_LANES)
            return self.emit("v_permlanex16_b32", self.vector(value), *selectors)[0]
        return self.shuffle(value, self.lane ^ bits)

    def shuffle(self, value: SSAValue, lane: Index) -> SSAValue:
        address = self.vector(operand(lane * 4))
        return self.emit("ds_bpermute_b32", address, self.vector(value), offset=0)[0]

    def narrow(self, low: SSAValue, high: SSAValue, dtype: str) -> SSAValue:
        return floats.narrow(self, low, high, dtype)

    def widen(self, pair: SSAValue, half: int, dtype: str) -> SSAValue:
        return floats.widen(self, pair, half, dtype)
