"""NVIDIA's primitives."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, cast

from xdsl.dialects.builtin import MemRefType
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from lowdialect import low, sched
from lowdialect.abi import Parameter
from lowdialect.algorithms.integers import Index, ceil_div, equal, round_up
from lowdialect.algorithms.op_desc import Queue
from lowdialect.diagnostics import OpError
from lowdialect.layout.linear import Coordinate
from lowdialect.sched.attributes import Fragment
from lowdialect.sched.program import RoleView, SchedProgram
from lowdialect.sched.sync import RingStepOp
from lowdialect.targets.nvptx.operands import BYTE_FLOATS
from lowdialect.targets.target import Target
from lowpasses.builder.integers import RELATIONS, UNSIGNED_RELATIONS, Int, Operand, bounded, split
from lowpasses.nvptx.selection.atoms import atoms_of
from lowpasses.nvptx.selection.launch_wait import delay_launch_wait
from lowpasses.nvptx.selection.rings import Rings
from lowpasses.nvptx.selection.tensor_memory import TensorAllocation
from lowpasses.select.machine import Machine
from lowpasses.select.values import Cursor, Warpgroup, Window

B32 = low.reg("nvptx.b32")
B64 = low.reg("nvptx.b64")

_INTEGER_ROWS = {
    "add": "add.s32",
    "sub": "sub.s32",
    "mul": "mul.lo.s32",
    "mulhi": "mul.hi.u32",
    "div": "div.u32",
    "rem": "rem.u32",
    "min": "min.s32",
    "max": "max.s32",
    "shr": "shr.u32",
    "sar": "shr.s32",
    **{relation: f"setp.{relation[1:]}.u32" for relation in UNSIGNED_RELATIONS},
    **{name: f"{name}.b32" for name in ("and", "or", "xor", "shl")},
    **{relation: f"setp.{relation}.s32" for relation in RELATIONS},
}
_FLOAT_ROWS = {
    "arith.addf": "add.rn",
    "arith.subf": "sub.rn",
    "arith.mulf": "mul.rn",
    "arith.divf": "div.rn",
    "arith.negf": "neg",
    "arith.maximumf": "max.NaN",
    "arith.minimumf": "min.NaN",
    "arith.maxnumf": "max",
    "arith.minnumf": "min",
    "math.fma": "fma.rn",
    "math.exp2": "ex2.approx.ftz",
    "math.log2": "lg2.approx.ftz",
    "math.sqrt": "sqrt.rn",
    "math.rsqrt": "rsqrt.approx.ftz",
    "math.absf": "abs",
    "math.copysign": "copysign",
    "arith.fptosi": "cvt.rzi.s32",
    "reciprocal": "rcp.approx.ftz",
}
_WIDTHS = {1: "u8", 2: "u16", 4: "b32", 8: "v2.b32", 16: "v4.b32"}
_NAMED_BARRIERS = 15


class NvptxMachine(Machine):
    WORD = B32

    def __init__(self, program: SchedProgram, target: Target) -> None:
        super().__init__(program, target)
        self.atoms = atoms_of(target)
        self.has_clusters = "nvptx.mapa" in self.rows
        self.rings = Rings(self)
        self.tensor_memory = TensorAllocation(self)

    def emit(self, name: str, *operands: SSAValue | Index, **imm: int) -> Sequence[SSAValue]:
        values = (v if isinstance(v, SSAValue) else self.ssa(v) for v in operands)
        return self.op(f"nvptx.{name}", *values, **imm)

    def header(self) -> dict[str, Any]:
        return {"schedule": "locked"}

    @property
    def overlaps_launch(self) -> bool:
        return self.has_clusters

    # Integers.

    def constant(self, value: int) -> SSAValue:
        return self.pure("nvptx.mov.b32", imm=int(value))

    def compute(self, name: str, a: SSAValue, b: Operand) -> SSAValue:
        key = f"nvptx.{_INTEGER_ROWS[name]}"
        return (
            self.pure(f"{key}.imm", a, imm=int(b)) if isinstance(b, int) else self.pure(key, a, b)
        )

    def combine(self, name: str, a: SSAValue, b: SSAValue) -> SSAValue:
        return self.pure(f"nvptx.{name}.pred", a, b)

    def choose(self, truth: SSAValue, if_true: Operand, if_false: Operand) -> SSAValue:
        ways = (self.constant(way) if isinstance(way, int) else way for way in (if_true, if_false))
        return self.pure("nvptx.selp.b32", *ways, truth)

    def from_first_lane(self, value: SSAValue | Index) -> Index:
        """`ptxas` knows that the result is uniform, so keeps what follows in uniform registers."""
        return Int(self, self.emit("shfl.idx.b32", value, lane=0)[0])

    @property
    def thread(self) -> Index:
        return self.live_in("nvptx.tid.x", "thread", self.program.warps * 32)

    @property
    def wave(self) -> Index:
        return self._wave

    def block_id(self, axis: int) -> Index:
        block = self.live_in(f"nvptx.ctaid.{'xy'[axis]}", "xy"[axis])
        if axis == 0 or not self.folds_y:
            return block
        return block + self.live_in("nvptx.ctaid.z", "z") * self.live_in("nvptx.nctaid.y", "grid_y")

    @cached_property
    def folds_y(self) -> bool:
        """Not where blocks claim work, since one past the end could be claimed."""
        letter = self.launch.grid_axes[1]
        if not letter or any(isinstance(op, sched.ClaimOp) for op in self.program.body.walk()):
            return False
        arrays = zip(self.program.body.args, self.launch.axes, strict=True)
        known = max(
            (
                size
                for array, axes in arrays
                if axes
                for axis, size in zip(axes, cast(MemRefType, array.type).get_shape(), strict=True)
                if axis == letter
            ),
            default=0,
        )
        return known < 0 or bool(self._blocks_along_y(known) > self.target.max_grid[1])

    def _blocks_along_y(self, size: Index) -> Index:
        return ceil_div(size, self.launch.grid_per[1]) * self.launch.grid[1]

    def _is_in_grid(self) -> Index:
        if not self.folds_y:
            return True
        size = self.size_of_letter(self.launch.grid_axes[1])
        return self.block_id(1) < self._blocks_along_y(size)

    def cluster_coordinate(self, axis: int) -> Index:
        return self.block_id(axis) % self.launch.cluster[axis]

    @property
    def is_first_block(self) -> Index:
        return equal(self.cluster_coordinate(0) + self.cluster_coordinate(1), 0)

    # The frame of the kernel.

    def begin(self) -> None:
        self._wave = bounded(self.from_first_lane(self.thread // 32), self.program.warps)
        self.ssa(self._wave).name_hint = "warp"
        self.elected: Index = equal(self.lane, 0)
        """One lane of each warp, which need not be the first."""
        if self.has_clusters:
            self.elected = Int(self, self.emit("elect")[0], is_truth=True)
            self.ssa(self.elected).name_hint = "elected"
        elif self.program.rings or self.launch.cluster != (1, 1):
            raise OpError(self.program.op, f"{self.target.name} has neither rings nor clusters")
        self.rings.initialise()
        # Before the next launch may start, whose blocks could otherwise take the columns.
        self.tensor_memory.allocate()
        self._launch_waits: list[Operation] = []
        if self.overlaps_launch:
            self._add_launch_wait("wait")
        if self.overlaps_launch and self.launch.early_successor:
            self._add_launch_wait("launch_dependents")

    def _add_launch_wait(self, action: str) -> None:
        row = self.rows[f"nvptx.griddepcontrol.{action}"]
        self._launch_waits.append(self.scopes.add(low.instruction(row)))

    def end(self) -> None:
        self.tensor_memory.free()
        if self._launch_waits:
            delay_launch_wait(self._launch_waits)

    def tensor_address(self, buffer: str, slot: Index) -> Index:
        return self.tensor_memory.address(buffer, slot)

    def run_roles(self, emit: Callable[[RoleView], object]) -> None:
        """`ptxas` trades registers only where each group of warps has its own arm of an if/else."""
        group = self.target.register_group or 1
        bands = list[list[RoleView]]()
        for role in sorted(self.program.roles, key=lambda role: role.config.first_warp):
            if not bands or role.config.first_warp >= round_up(
                bands[-1][-1].config.all_warps.stop, group
            ):
                bands.append([])
            bands[-1].append(role)
        self._run_bands(bands, 0, emit)

    def _run_bands(
        self, bands: Sequence[Sequence[RoleView]], start: int, emit: Callable[[RoleView], object]
    ) -> None:
        if len(bands) < 2:
            for band in bands:
                self._run_band(band, range(start, self.program.warps), emit)
            return
        end = round_up(bands[0][-1].config.all_warps.stop, self.target.register_group or 1)
        condition = self.ssa(self.wave < end)
        with self.scopes.inside(Block(), hoisting=False) as first:
            self._run_band(bands[0], range(start, end), emit)
        with self.scopes.inside(Block(), hoisting=False) as rest:
            self._run_bands(bands[1:], end, emit)
        for block in (first, rest):
            block.add_op(low.YieldOp())
        self.scopes.add(low.IfOp(condition, (), Region(first), Region(rest)))

    def _run_band(
        self, roles: Sequence[RoleView], band: range, emit: Callable[[RoleView], object]
    ) -> None:
        at_launch = self.target.registers_for(self.program.warps)
        if (registers := roles[0].config.registers) not in (0, at_launch):
            self.emit(f"setmaxnreg.{'inc' if registers > at_launch else 'dec'}", count=registers)
        for role in roles:
            warps = role.config.all_warps
            from_start = warps.start == band.start or self.wave >= warps.start
            to_end = warps.stop == band.stop or self.wave < warps.stop
            in_block = not role.config.first_block or self.is_first_block
            with self.when(from_start & to_end & in_block & self._is_in_grid(), hoisting=False):
                emit(role)

    # Synchronisation.

    def wait(self, queue: Queue, pending: int, *retired: SSAValue) -> Sequence[SSAValue]:
        if (counter := self.target.queues.get(queue)) is None:
            raise OpError(self.program.op, f"{self.target.name} has no {queue.value} queue")
        return self.op(counter.wait_row, *retired, **{counter.wait_immediate: pending})

    def barrier(self, warpgroup: Warpgroup) -> None:
        if (warps := warpgroup.config.warpgroup_warps) == 1:
            self.emit("bar.warp.sync")
        elif warps == self.program.warps:
            self.emit("bar.sync")
        elif warpgroup.number + warpgroup.config.teams > _NAMED_BARRIERS:
            raise OpError(self.program.op, f"a block has barriers for {_NAMED_BARRIERS} warpgroups")
        else:
            self.emit("bar.sync.named", warpgroup.id + (warpgroup.number + 1), threads=32 * warps)

    def proxy_fence(self, op: Operation) -> None:
        if not self.has_clusters:
            return super().proxy_fence(op)
        self.emit("fence.proxy.async")

    def clock(self) -> SSAValue:
        return self.emit("clock")[0]

    def ring_step(self, op: RingStepOp, cursor: Cursor, warpgroup: Warpgroup) -> None:
        self.rings.step(op, cursor)

    def signal(self, counter: Window, *, returning: bool) -> Index:
        self.emit("bar.warp.sync")
        if returning:
            return self.count_once(counter)
        address, offset = self.global_address(counter, (0, 0))
        with self.when(self.elected):
            self.emit("red.add.u32", address, 1, offset=offset)
        return 0

    def count_once(self, counter: Window) -> Index:
        """One lane adds one to a counter, and all learn what it held."""
        address, offset = self.global_address(counter, (0, 0))
        with self.scopes.inside(Block(), hoisting=True) as one:
            self.scopes.add(low.YieldOp(*self.emit("atom.add.u32", address, 1, offset=offset)))
        others = Block([low.YieldOp(self.constant(0))])
        # The shuffle reads lane 0, and `elect.sync` may pick any lane.
        is_first = self.ssa(equal(self.lane, 0))
        with_zeros = self.scopes.add(low.IfOp(is_first, [B32], Region(one), Region(others)))
        self.emit("bar.warp.sync")  # Orders the other lanes after the acquire.
        return self.from_first_lane(with_zeros.results[0])

    # Data.

    @cached_property
    def multiplies_in_groups(self) -> bool:
        mmas = (op for op in self.program.body.walk() if isinstance(op, sched.MmaOp))
        return any(op.accesses for op in mmas)

    def accumulator_range(self, fragment: Fragment) -> int:
        return fragment.cols // 2 if self.multiplies_in_groups else 4

    def zeros(self, count: int) -> SSAValue:
        zero = self.constant(0)
        return self.scopes.add(
            low.ConcatOp([zero] * count) if count > 1 else low.CopyOp(zero)
        ).results[0]

    def tensor_map(self, config: Parameter, name: str) -> SSAValue:
        """A new map is prefetched at the start, so that the first copy need not wait for it."""
        is_new = config not in self.parameters
        tensor = self.parameter(config, name, B64, "nvptx.tensor_map")
        if is_new and self.rings.setup is not None:
            prefetch = low.instruction(self.rows["nvptx.tma.prefetch_map"], [tensor])
            Rewriter.insert_op(prefetch, InsertPoint.at_start(self.rings.setup))
        return tensor

    def global_address(self, window: Window, at: Coordinate) -> tuple[SSAValue, int]:
        """Each index is widened as it is multiplied. Terms that stay fixed in a loop come first,
        so that their sum leaves it."""
        array = window.array
        constant = 0
        terms = list[tuple[SSAValue, Index]]()
        for axis, indices in enumerate(zip(window.origin, window.offsets(at), strict=True)):
            stride = self.stride(array, axis)
            for index in indices:
                varying, fixed = split(index)
                if isinstance(stride, int) and abs(constant + fixed * stride) < 2**30:
                    constant = constant + fixed * stride
                    index = varying
                if not isinstance(index, int) or index:
                    terms.append((self.ssa(index), stride))
        address = self.parameter(self.pointer_parameter(array), array.facts.name, B64)
        for factor, stride in sorted(terms, key=lambda term: self.scopes.depth(term[0])):
            address = self.pure("nvptx.mad.wide.s32", factor, self.ssa(stride), address)
        return address, constant

    def _access(
        self, name: str, operands: Sequence[SSAValue], offset: int, mask: Index
    ) -> Sequence[SSAValue]:
        if isinstance(mask, int) and mask:
            return self.emit(name, *operands, offset=offset)
        return self.emit(f"{name}.if", *operands, self.truth(mask), offset=offset)

    def load_global(self, window: Window, at: Coordinate, size: int, mask: Index) -> SSAValue:
        address, offset = self.global_address(window, at)
        return self._access(f"ld.global.{_WIDTHS[size]}", [address], offset, mask)[0]

    def load_uniform(self, element: Window, size: int, inside: Index) -> Index:
        return self.from_first_lane(self.load_global(element, (0, 0), size, inside))

    def store_global(
        self, window: Window, at: Coordinate, value: SSAValue, size: int, mask: Index
    ) -> None:
        address, offset = self.global_address(window, at)
        self._access(f"st.global.{_WIDTHS[size]}", [address, value], offset, mask)

    def add_global(self, window: Window, at: Coordinate, value: SSAValue, mask: Index) -> None:
        address, offset = self.global_address(window, at)
        kind = "f32" if window.array.facts.dtype == "f32" else "s32"
        self._access(f"red.relaxed.add.{kind}", [address, value], offset, mask)

    def store_shared(self, address: Index, value: SSAValue, size: int, mask: Index) -> None:
        base, offset = split(address)
        self._access(f"st.shared.{_WIDTHS[size]}", [self.ssa(base), value], offset, mask)

    def load_shared(self, address: Index, size: int) -> SSAValue:
        base, offset = split(address)
        return self.emit(f"ld.shared.{_WIDTHS[size]}", base, offset=offset)[0]

    def float_op(self, name: str, *operands: SSAValue) -> SSAValue | None:
        if name == "arith.sitofp":
            return self.emit("cvt.rn.f32.s32", *operands)[0]
        if name not in _FLOAT_ROWS:
            return None
        operands = operands[::-1] if name == "math.copysign" else operands  # The sign comes first.
        return self.emit(f"{_FLOAT_ROWS[name]}.f32", *operands)[0]

    def float_compare(self, relation: str, a: SSAValue, b: SSAValue) -> SSAValue:
        return self.emit(f"setp.{relation}.f32", a, b)[0]

    def exchange(self, value: SSAValue, bits: int) -> SSAValue:
        return self.emit("shfl.bfly.b32", value, lane=bits)[0]

    def shuffle(self, value: SSAValue, lane: Index) -> SSAValue:
        return self.emit("shfl.idx.b32.reg", value, lane)[0]

    def narrow(self, low: SSAValue, high: SSAValue, dtype: str) -> SSAValue:
        return self.emit(f"cvt.rn.{dtype}x2.f32", high, low)[0]

    def pair_op(self, name: str, dtype: str, a: SSAValue, b: SSAValue) -> SSAValue:
        return self.emit(f"{_FLOAT_ROWS[name]}.{dtype}x2", a, b)[0]

    def and_or(self, a: SSAValue, b: SSAValue, c: SSAValue) -> SSAValue:
        """`ptxas` does not join the two where both `b` and `c` are constants."""
        return self.pure("nvptx.lop3.and_or.b32", a, b, c)

    def narrow_fp8(self, low: SSAValue, high: SSAValue, dtype: str) -> SSAValue | None:
        name = f"cvt.rn.satfinite.{BYTE_FLOATS.get(dtype)}x2.f32"
        return self.emit(name, high, low)[0] if f"nvptx.{name}" in self.rows else None

    def widen_fp8(self, word: SSAValue, half: int, dtype: str) -> SSAValue | None:
        key = f"nvptx.cvt.rn.f16x2.{BYTE_FLOATS.get(dtype)}x2.{('low', 'high')[half]}"
        return self.pure(key, word) if key in self.rows else None

    def widen(self, pair: SSAValue, half: int, dtype: str) -> SSAValue:
        return self.emit(f"cvt.f32.{dtype}.{('low', 'high')[half]}", pair)[0]
