"""The machine: what a vendor provides so that shared code can select its instructions."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

from xdsl.dialects.builtin import MemRefType
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

from lowdialect import low
from lowdialect.abi import Kind, Parameter
from lowdialect.algorithms.integers import Index, is_power_of_two
from lowdialect.algorithms.op_desc import Engine, OpRole, Queue, ResourceKind
from lowdialect.algorithms.tiles.fast_div import FastDiv
from lowdialect.diagnostics import OpError
from lowdialect.errors import Error, suggest
from lowdialect.layout.linear import Coordinate, Layout
from lowdialect.layout.shared import SharedTile
from lowdialect.sched import KernelOp
from lowdialect.sched.attributes import Fragment
from lowdialect.sched.fragment_layouts import block_of, layout_of, mma_layouts_of
from lowdialect.sched.program import RoleView, SchedProgram
from lowdialect.sched.steps import StepOp
from lowdialect.sched.sync import RingStepOp
from lowdialect.targets.atoms import CopyAtom, MemorySpace, MmaAtom
from lowdialect.targets.chips import set_key_of
from lowdialect.targets.completion import SCOREBOARD, Completion
from lowdialect.targets.rows import Instruction
from lowdialect.targets.target import Target
from lowpasses.builder.integers import Arithmetic, Int, bounded, operand
from lowpasses.builder.scopes import Scopes
from lowpasses.select.values import Cursor, GlobalArray, Step, Unit, Value, Warpgroup, Window

Emitter = Callable[[Any, Step], Sequence[Value]]
"""Takes the machine and the step, and gives the op's results."""


class Lowering(NamedTuple):
    """How one atom of one kind of op becomes instructions."""

    emit: Emitter
    resource: ResourceKind
    role: OpRole
    completion: Completion = SCOREBOARD
    obstacle: Callable[[Any, Step], str] | None = None
    """Says what a step lacks for this atom, if anything. It may not depend on an index's value."""
    uses_tensor_memory: bool = False

    @classmethod
    def of_mma(cls, atom: MmaAtom, emit: Emitter) -> Lowering:
        role = OpRole.COMPUTE
        return cls(emit, atom.resource, role, atom.completion, None, atom.uses_tensor_memory)

    @classmethod
    def of_copy(
        cls, atom: CopyAtom, emit: Emitter, obstacle: Callable[[Any, Step], str] | None = None
    ) -> Lowering:
        role = OpRole.GLOBAL_LOAD if atom.source is MemorySpace.GLOBAL else OpRole.NONE
        return cls(emit, ResourceKind.GLOBAL_MEM, role, atom.completion, obstacle)

    @property
    def engine(self) -> Engine:
        return self.completion.engine


Lowerings = Mapping[type[StepOp], Mapping[str, Lowering]]
"""For each kind of op, its lowerings by atom. An op that names none gets the first that fits."""


class Machine(Arithmetic):
    """Builds one `low.kernel.def`. A vendor's subclass spells out the few primitives below."""

    atoms: Lowerings
    WORD: ClassVar[Attribute]
    """The type of a scalar argument, and of a shared-memory address."""
    SCOREBOARD: ClassVar[bool] = False
    """A later pass waits for each load's registers, so the schedule need not."""

    def __init__(self, program: SchedProgram, target: Target) -> None:
        assert isinstance(program.op, KernelOp)
        self.program = program
        self.target = target
        self.launch = program.op.launch
        self.mma = mma_layouts_of(program)
        self.entry = Block()
        self.kernel = low.KernelDefOp(program.op.symbol, set_key_of(target), Region(self.entry))
        self.rows = self.kernel.table.rows
        self.scopes = Scopes(self.entry, program.op.location)
        self.issued: list[Instruction] = []
        """The rows emitted so far, but for shared index arithmetic."""
        self.parameters: dict[Parameter, SSAValue] = {}
        self.multiples: dict[int, int] = {}
        """For each argument, the elements that the code takes its rows to be a multiple of."""
        self.largest_strides: dict[int, int] = {}
        """For each argument, the largest run-time stride that the code's offsets allow."""
        self._inputs: dict[str, SSAValue] = {}
        self._last_input: Operation | None = None
        self._removable: list[Operation] = []
        self._counts_shared = False

    def atom(self, op: StepOp) -> Lowering:
        """The op's preferred lowering. Any that stands in for it has the same engine."""
        return self._candidates(op)[0]

    def lowering(self, step: Step) -> Lowering:
        for lowering in self._candidates(step.op):
            obstacle = lowering.obstacle(self, step) if lowering.obstacle else ""
            if step.op.options.pieces > 1 and not self._takes_pieces(step.op, lowering):
                obstacle = "cannot copy in pieces with this atom"
            if not obstacle:
                return lowering
        raise step.refuse(obstacle)

    def _takes_pieces(self, op: StepOp, lowering: Lowering) -> bool:
        able = (atom.name for atom in self.target.load_atoms if atom.takes_pieces)
        return any(self.atoms[type(op)].get(name) is lowering for name in able)

    def _candidates(self, op: StepOp) -> list[Lowering]:
        name = op.options.atom
        if not (atoms := self.atoms.get(type(op))):
            raise OpError(op, f"{self.target.name} has no instructions for {op.name}")
        if name and name not in atoms:
            raise OpError(
                op, f"{self.target.name} has no atom {name} for this{suggest(name, atoms)}"
            )
        is_tensor = any(each.buffer in self.program.tensor_buffers for each in op.accesses)
        named = [atoms[name]] if name else atoms.values()
        if not (fitting := [each for each in named if each.uses_tensor_memory == is_tensor]):
            does = "cannot access" if is_tensor else "needs a buffer in"
            raise OpError(op, f"{op.name}{f' by {name}' * bool(name)} {does} tensor memory")
        return fitting

    def layout_of(self, op: Operation, fragment: Fragment, warpgroup: Warpgroup) -> Layout:
        try:
            return layout_of(fragment, self.mma, warpgroup.config.warps)
        except Error as error:
            raise OpError(op, f"{op.name} {error.message}") from None

    def block_of(self, fragment: Fragment) -> Layout:
        return block_of(fragment, self.mma)

    # Emitting.

    def op(self, key: str, *operands: SSAValue, **imm: int) -> Sequence[SSAValue]:
        """Add an instruction here."""
        self.issued.append(row := self.rows[key])
        return self.scopes.add(low.instruction(row, operands, imm)).results

    def pure(self, key: str, *operands: SSAValue, **imm: int) -> SSAValue:
        """The result of an instruction with no effects, which is shared, hoisted or dropped."""

        def make() -> Operation:
            if self._counts_shared and operands:
                self.issued.append(self.rows[key])
            return low.instruction(self.rows[key], operands, imm)

        return self.shared((key, operands, *imm.items()), operands, make)

    @contextmanager
    def counting(self) -> Iterator[None]:
        """The integer arithmetic emitted inside works on data, so it counts as the op's cost."""
        before = self._counts_shared
        self._counts_shared = True
        yield
        self._counts_shared = before

    def shared(
        self, signature: object, operands: Sequence[SSAValue], make: Callable[[], Operation]
    ) -> SSAValue:
        def remember() -> Operation:
            self._removable.append(op := make())
            return op

        return self.scopes.pure(signature, operands, remember)

    def join(self, units: Sequence[Unit]) -> SSAValue:
        """These registers as one range."""
        runs: list[list[Unit]] = []
        for unit in units:
            if runs and runs[-1][-1] == (unit.range, unit.offset - 1):
                runs[-1].append(unit)
            else:
                runs.append([unit])
        parts = [self._slice(run[0], len(run)) for run in runs]
        return parts[0] if len(parts) == 1 else self.scopes.add(low.ConcatOp(parts)).results[0]

    def _slice(self, first: Unit, count: int) -> SSAValue:
        if low.register_type(first.range).count == count:
            return first.range
        return self.scopes.add(low.SliceOp(first.range, first.offset, count)).results[0]

    @contextmanager
    def when(self, truth: Index, *, hoisting: bool = True) -> Iterator[None]:
        """Run what is emitted inside only where `truth` holds."""
        if isinstance(truth, int) and truth:
            yield
            return
        with self.scopes.inside(Block(), hoisting=hoisting) as block:
            yield
        if not isinstance(truth, int):
            block.add_op(low.YieldOp())
            self.scopes.add(low.IfOp(self.ssa(truth), (), Region(block)))

    def sweep(self) -> None:
        for op in reversed(self._removable):
            if op.parent is not None and not any(result.uses for result in op.results):
                op.parent.erase_op(op)

    # Inputs.

    def _add_input(self, op: Operation, name: str) -> SSAValue:
        if self._last_input is not None:
            self.entry.insert_op_after(op, self._last_input)
        elif self.entry.first_op is not None:
            self.entry.insert_op_before(op, self.entry.first_op)
        else:
            self.entry.add_op(op)
        self._last_input = op
        op.results[0].name_hint = low.safe_name(name)
        return op.results[0]

    def live_in(self, key: str, name: str, limit: int | None = None) -> Index:
        if key not in self._inputs:
            registers = self.kernel.table.live_ins[key].registers
            op = low.LiveInOp(key, low.reg(registers.classes[0], registers.units))
            self._inputs[key] = self._add_input(op, name)
            self._removable.append(op)
        return bounded(Int(self, self._inputs[key]), limit)

    def parameter(
        self, parameter: Parameter, name: str, type: Attribute, source: str = ""
    ) -> SSAValue:
        """A value that the launch provides: a scalar argument, or else a resource."""
        if parameter not in self.parameters:
            if parameter.is_scalar:
                value: SSAValue = self.entry.insert_arg(type, len(self.entry.args))
                value.name_hint = low.safe_name(name)
            else:
                index = sum(not known.is_scalar for known in self.parameters)
                value = self._add_input(low.ResourceOp(index, type, source or "hal.buffer"), name)
            self.parameters[parameter] = value
        return self.parameters[parameter]

    def pointer_parameter(self, array: GlobalArray) -> Parameter:
        if array.argument is not None:
            return Parameter(Kind.POINTER, array.argument)
        launch = self.launch
        rows, cols = self.launch.partial_tile
        if array.facts.name == "counters":
            kind = Kind.COUNTERS
            size = launch.counters * self.program.warps * 4
        else:
            kind = Kind.SCRATCH
            size = launch.partials * rows * cols * 4
        return Parameter(kind, size=size, axes=launch.workspace_axes, per=launch.workspace_per)

    def number(self, argument: int) -> Index:
        """The 32 bits of an `index` or `f32` argument, in a register that all lanes share."""
        name = self.program.body.args[argument].name_hint or f"arg{argument}"
        return Int(self, self.parameter(Parameter(Kind.NUMBER, argument), name, self.WORD))

    def size(self, array: GlobalArray, axis: int) -> Index:
        return self.size_of_letter(array.facts.axes[axis])

    def size_of_letter(self, letter: str) -> Index:
        """Axes of one letter have one size, so any argument that has that letter can give it."""
        sources = [
            (n, axes.index(letter)) for n, axes in enumerate(self.launch.axes) if letter in axes
        ]
        for argument, axis in sources:
            memref = self.program.body.args[argument].type
            assert isinstance(memref, MemRefType)
            if (size := memref.get_shape()[axis]) >= 0:
                return size
        return Int(self, self.parameter(Parameter(Kind.SIZE, *sources[0]), letter, self.WORD))

    def stride(self, array: GlobalArray, axis: int) -> Index:
        """In bytes."""
        if (stride := array.facts.strides[axis]) is not None:
            return stride * array.facts.element_bytes
        assert array.argument is not None
        parameter = Parameter(Kind.STRIDE, array.argument, axis)
        name = f"{array.facts.name}_stride"
        return Int(self, self.parameter(parameter, name, self.WORD)) * array.facts.element_bytes

    def rely_on_whole_vectors(self, array: GlobalArray, size: int) -> None:
        """No row may end inside an access of `size` bytes; each launch checks that."""
        if array.argument is not None:
            known = self.multiples.get(array.argument, 1)
            self.multiples[array.argument] = max(known, size // array.facts.element_bytes)

    def room(self, window: Window, axis: int) -> Index:
        """How far an access may reach along an axis of the tile."""
        if window.ends is not None:
            return window.ends[axis]
        return self.size(window.array, window.axes[axis]) - window.origin[window.axes[axis]]

    def inside(self, window: Window, at: Coordinate, axes: Sequence[int] = (0, 1)) -> Index:
        truth: Index = True
        for axis in axes:
            if window.in_bounds[axis] or (window.axes[axis] < 0 and window.ends is None):
                continue
            if axis in window.gathered:
                below = self.compute("ult", self.ssa(at[axis]), operand(self.room(window, axis)))
                truth = truth & Int(self, below, is_truth=True)
            else:
                is_before_end = at[axis] < self.room(window, axis)
                truth = truth & (is_before_end & self.past_start(window, at, axis))
        return truth

    def past_start(self, window: Window, at: Coordinate, axis: int) -> Index:
        """Whether a coordinate is at or after the array's start, along an axis of the tile."""
        if window.axes[axis] not in window.signed:
            return True
        return at[axis] >= 0 - window.origin[window.axes[axis]]

    def reserve(self, name: str, size: int, alignment: int) -> Index:
        """The address of new shared memory."""
        storage = self.scopes.add(low.StorageReserveOp(size, alignment)).results[0]
        address = self.scopes.add(low.StorageAddressOp(storage, self.WORD)).results[0]
        storage.name_hint = low.safe_name(f"{name}_bytes")
        address.name_hint = low.safe_name(name)
        return Int(self, address)

    # Integers.

    def divide(self, value: Int, divisor: int) -> Index:
        return FastDiv(divisor).divide_index(value) if divisor > 0 else 0

    def remainder(self, value: Int, divisor: int) -> Index:
        if is_power_of_two(divisor):
            return value & divisor - 1
        return value - self.divide(value, divisor) * divisor

    def truth(self, value: Index) -> SSAValue:
        """A comparison's result in a register, even if it is known now."""
        known = isinstance(value, int)
        return self.compute("ne", self.ssa(value), 0) if known else self.ssa(value)

    # What differs by vendor, and has a default.

    def shared_tile(self, rows: int, cols: int, element_bytes: int, by_column: bool) -> SharedTile:
        return SharedTile(rows, cols, element_bytes, by_column).swizzled_as_tma()

    def buffer_tile(self, buffer: str, tile: SharedTile) -> SharedTile:
        """A buffer's layout. `tile` suits loads in the usual layouts."""
        return tile

    def alignment_of(self, tile: SharedTile) -> int:
        """TMA and wgmma swizzle whole addresses, in a pattern that repeats after eight lines."""
        return 8 * tile.width

    def pack(self, low: SSAValue, high: SSAValue) -> SSAValue:
        """Two zero-extended 16-bit values, in the halves of one register."""
        return self.compute("or", low, self.compute("shl", high, 16))

    def and_or(self, a: SSAValue, b: SSAValue, c: SSAValue) -> SSAValue:
        return self.compute("or", self.compute("and", a, b), c)

    def pair_op(self, name: str, dtype: str, a: SSAValue, b: SSAValue) -> SSAValue:
        """An `arith` op on both halves of two registers, for the target's `paired_dtypes`."""
        raise Error(f"{self.target.name} has no {name} on pairs of {dtype}")

    def load_shared_pair(self, low: Index, high: Index) -> SSAValue:
        return self.pack(self.load_shared(low, 2), self.load_shared(high, 2))

    def narrow_fp8(self, low: SSAValue, high: SSAValue, dtype: str) -> SSAValue | None:
        """Two f32 values as the low bytes of a register; None if no instruction does that."""
        return None

    def widen_fp8(self, word: SSAValue, half: int, dtype: str) -> SSAValue | None:
        """The two bytes in a register's half as a pair of f16; None if no instruction does that."""
        return None

    def as_index(self, data: SSAValue) -> Index:
        """A register of data that addresses are made from, so that their arithmetic is shared."""
        return Int(self, data)

    def load_all(
        self, window: Window, accesses: Iterable[tuple[Coordinate, Index]], size: int
    ) -> list[SSAValue]:
        """A `load_global` for each coordinate and mask."""
        return [self.load_global(window, at, size, mask) for at, mask in accesses]

    def vector(self, value: SSAValue) -> SSAValue:
        """`value` in registers of which each lane has its own."""
        return value

    def begin(self) -> None:
        """Emit what comes before any role, once the buffers have their addresses."""

    def end(self) -> None:
        """Emit what comes after all roles."""

    def tensor_address(self, buffer: str, slot: Index) -> Index:
        raise OpError(self.program.buffers[buffer], f"{self.target.name} has no tensor memory")

    def run_roles(self, emit: Callable[[RoleView], object]) -> None:
        roles = self.program.roles
        if len(roles) != 1 or roles[0].config.first_warp:
            raise OpError(self.program.op, f"a kernel for {self.target.name} has exactly one role")
        emit(roles[0])

    def ring_step(self, op: RingStepOp, cursor: Cursor, warpgroup: Warpgroup) -> None:
        raise OpError(op, f"{self.target.name} has no rings; use one role")

    def hint(self, op: Operation) -> None:
        """A priority, a schedule barrier or a group barrier."""

    def clock(self) -> SSAValue:
        """The low 32 bits of a cycle counter that all of a block's waves share."""
        raise OpError(self.program.op, f"a kernel for {self.target.name} cannot read a clock")

    def header(self) -> dict[str, Any]:
        """Further clauses of the kernel."""
        return {}

    @property
    def overlaps_launch(self) -> bool:
        return False

    @cached_property
    def folds_y(self) -> bool:
        return False

    # What each vendor must give.

    @property
    @abstractmethod
    def thread(self) -> Index:
        """In the block."""

    @property
    @abstractmethod
    def wave(self) -> Index:
        """In the block, in a form that is known to be the same for all lanes."""

    @property
    def lane(self) -> Index:
        return self.thread % self.target.wave_size

    @abstractmethod
    def block_id(self, axis: int) -> Index: ...

    @abstractmethod
    def wait(self, queue: Queue, pending: int, *retired: SSAValue) -> Sequence[SSAValue]:
        """Gives the `retired` accumulators back."""

    @abstractmethod
    def barrier(self, warpgroup: Warpgroup) -> None: ...

    def global_barrier(self, warpgroup: Warpgroup) -> None:
        """A barrier that also orders the warpgroup's accesses to global memory."""
        for _ in range(1 + warpgroup.config.staggered):  # Half of the waves lag by one.
            self.barrier(warpgroup)

    def proxy_fence(self, op: Operation) -> None:
        raise OpError(op, f"{self.target.name} has no engines to fence for; remove this op")

    @abstractmethod
    def accumulator_range(self, fragment: Fragment) -> int:
        """How many of an accumulator's registers one multiply takes."""

    @abstractmethod
    def zeros(self, count: int) -> SSAValue:
        """New registers, which a tie may consume."""

    @abstractmethod
    def load_global(self, window: Window, at: Coordinate, size: int, mask: Index) -> SSAValue:
        """`size` bytes for each lane; zero where `mask` fails."""

    @abstractmethod
    def load_uniform(self, element: Window, size: int, inside: Index) -> Index:
        """1, 2 or 4 bytes at the window's origin, zero-extended, or zero where `inside` fails.

        The array is never written, and the result has arrived.
        """

    @abstractmethod
    def from_first_lane(self, value: SSAValue) -> Index:
        """The first lane's value, in a form that is known to be the same for all lanes."""

    @abstractmethod
    def store_global(
        self, window: Window, at: Coordinate, value: SSAValue, size: int, mask: Index
    ) -> None: ...

    @abstractmethod
    def add_global(self, window: Window, at: Coordinate, value: SSAValue, mask: Index) -> None:
        """An atomic add in the array's type, f32 or i32, that orders nothing else."""

    @abstractmethod
    def load_shared(self, address: Index, size: int) -> SSAValue: ...

    @abstractmethod
    def store_shared(self, address: Index, value: SSAValue, size: int, mask: Index) -> None: ...

    @abstractmethod
    def signal(self, counter: Window, *, returning: bool) -> Index:
        """Add one for this wave, after its earlier stores; if `returning`, give the old count and
        see the stores of those who came before."""

    @abstractmethod
    def float_op(self, name: str, *operands: SSAValue) -> SSAValue | None:
        """An f32 op by its `arith` or `math` name; None if the target has no such op."""

    def reduce_floats(self, kind: str, values: Sequence[SSAValue]) -> SSAValue | None:
        """A `sched.reduce` of one lane's values, if the target has better than two at a time."""
        return None

    @abstractmethod
    def float_compare(self, relation: str, a: SSAValue, b: SSAValue) -> SSAValue:
        """A truth that is false where either is NaN."""

    @abstractmethod
    def exchange(self, value: SSAValue, bits: int) -> SSAValue:
        """Each lane gets the value of the lane whose number differs from its own in `bits`."""

    @abstractmethod
    def shuffle(self, value: SSAValue, lane: Index) -> SSAValue:
        """Each lane gets the value of the lane that it names."""

    @abstractmethod
    def narrow(self, low: SSAValue, high: SSAValue, dtype: str) -> SSAValue:
        """Two f32 values, rounded into the halves of one register."""

    @abstractmethod
    def widen(self, pair: SSAValue, half: int, dtype: str) -> SSAValue: ...
