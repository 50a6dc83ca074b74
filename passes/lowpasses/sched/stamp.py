"""`sched-stamp`: has one block log the clock after each scheduled op and wait.

Each group of warps appends to its own row of the log. Its position there is an index that every
loop and branch carries, so a stamp costs a read of the clock and one store. An op is taken to start
where the stamp before it stands.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import NamedTuple

from xdsl.builder import Builder
from xdsl.context import Context
from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import IntegerAttr, MemRefType, ModuleOp, i32
from xdsl.ir import Block, Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from lowdialect import sched
from lowdialect.abi import Call
from lowdialect.algorithms.op_desc import OpRole
from lowdialect.diagnostics import OpError
from lowdialect.errors import Error
from lowdialect.records import attributes_of, read_record
from lowdialect.sched.annotations import WAITS_DERIVED
from lowdialect.sched.control import LOOPS, STRUCTURED, is_innermost
from lowdialect.sched.indices import INDEX
from lowdialect.sched.program import SchedProgram, programs, schedulable
from lowdialect.sched.stamp import STAMP_WORDS
from lowpasses.sched.verify import verify_hand_written

_MOST_STAMPS = 1 << 20
_LOG_ALIGNMENT = 4 * STAMP_WORDS


class StampedKernel(NamedTuple):
    """What it takes to read one kernel's stamps."""

    program: SchedProgram
    log: int
    """The index of the argument that holds them."""
    sites: dict[sched.StampOp, Operation | None]
    """The op that each stamp follows; None after index arithmetic, or at the start of a role."""


@dataclass(frozen=True)
class StampPass(ModulePass):
    """Make one block of each finished schedule log the clock after every op and wait.

    `block` is its x and y. The log is a new temporary of the kernel, with room for `capacity`
    stamps from each group of warps; later ones are dropped.
    """

    name = "sched-stamp"

    block: tuple[int, ...] = (0, 0)
    capacity: int = 1 << 15

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        self.stamp(op)

    def stamp(self, module: ModuleOp) -> list[StampedKernel]:
        if len(self.block) > 2 or not all(0 <= index < 2**31 for index in self.block):
            raise Error(f"a block is an x and a y of 0 or more, not {list(self.block)}")
        if not 0 < self.capacity <= _MOST_STAMPS:
            raise Error(f"capacity is {self.capacity}; use 1 to {_MOST_STAMPS}")
        sources: dict[object, list[SchedProgram]] = {}
        for program in programs(module):
            if isinstance(kernel := program.op, sched.KernelOp):
                _check_finished(program)
                is_step = read_record(Call, kernel).steps > 1
                sources.setdefault(kernel.launch.source if is_step else kernel, []).append(program)
        return [each for steps in sources.values() for each in self._stamp_source(steps)]

    def _stamp_source(self, steps: Sequence[SchedProgram]) -> list[StampedKernel]:
        """The kernels of one source take the same arguments, so each takes the logs of all."""
        types = list(map(self._log_type, steps))
        stamped = []
        for step, program in enumerate(steps):
            log = [_add_temporary(program, each) for each in types][step]
            stamper = _Stamper(program.body.args[log], self.capacity)
            for role in program.roles:
                stamper.stamp_role(role.body, (*self.block, 0, 0)[:2])
            stamped.append(StampedKernel(program, log, stamper.sites))
        return stamped

    def _log_type(self, program: SchedProgram) -> MemRefType:
        """Only a loop's start holds the position to the capacity, so each site may overshoot it."""
        slack = 2 * sum(1 for _ in program.body.walk())
        return MemRefType(i32, [program.warps, (self.capacity + slack) * STAMP_WORDS])


def _check_finished(program: SchedProgram) -> None:
    if stamp := next((op for op in program.body.walk() if isinstance(op, sched.StampOp)), None):
        raise OpError(stamp, "this kernel has its stamps already")
    if WAITS_DERIVED not in program.op.attributes:
        verify_hand_written(program)


def _add_temporary(program: SchedProgram, type: MemRefType) -> int:
    """Give the kernel one more array that its launcher allocates. Returns that argument's index."""
    kernel = program.op
    assert isinstance(kernel, sched.KernelOp)
    launch = kernel.launch
    call = read_record(Call, kernel)
    index = len(program.body.args) - len(call.view_bases)
    program.body.insert_arg(type, index).name_hint = "stamps"
    capitals = filter(str.isupper, map(chr, count(ord("A"))))  # For axes that no loop walks.
    free = (letter for letter in capitals if letter not in "".join(launch.axes))
    axes = (*launch.axes[:index], next(free) + next(free), *launch.axes[index:])
    align = (*launch.align[:index], _LOG_ALIGNMENT, *launch.align[index:])
    kernel.attributes |= attributes_of(replace(launch, axes=axes, align=align))
    kernel.attributes |= attributes_of(replace(call, allocated=call.allocated + 1))
    return index


def _is_timed(op: Operation) -> bool:
    """A lookup is not scheduled, but it waits for memory. A hint is, but takes no time."""
    desc = schedulable(op)
    return isinstance(op, sched.LookupOp) or (desc is not None and desc.role is not OpRole.FENCE)


class _Stamper:
    """Adds the stamps of one kernel."""

    def __init__(self, log: SSAValue, capacity: int) -> None:
        self._log = log
        self._capacity = capacity
        self.sites: dict[sched.StampOp, Operation | None] = {}

    def stamp_role(self, body: Block, block: Sequence[int]) -> None:
        ops = list(body.ops)
        code = Builder(InsertPoint.at_start(body))

        def constant(value: int) -> SSAValue:
            return code.insert(arith.ConstantOp(IntegerAttr(value, INDEX))).result

        along_x, along_y = [
            code.insert(arith.CmpiOp(code.insert(sched.BlockIdOp(axis)), constant(index), "eq"))
            for axis, index in enumerate(block)
        ]
        self._chosen = code.insert(arith.AndIOp(along_x, along_y)).result
        self._chosen.name_hint = "chosen"
        self._one = constant(1)
        self._last = constant(self._capacity)
        at = self._stamp(code.insertion_point, constant(0), None)
        self._stamp_ops(ops, at, in_innermost_loop=False)

    def _stamp(self, point: InsertPoint, at: SSAValue, follows: Operation | None) -> SSAValue:
        stamp = sched.StampOp(len(self.sites) + 1, self._log, at, self._chosen)
        self.sites[stamp] = follows
        onward = arith.AddiOp(at, self._one)
        onward.result.name_hint = "logged"
        if follows is not None:
            stamp.location = follows.location
        Rewriter.insert_op([stamp, onward], point)
        return onward.result

    def _stamp_ops(
        self, ops: Sequence[Operation], at: SSAValue, *, in_innermost_loop: bool
    ) -> SSAValue:
        """A loop's few index ops count with the next op. Finding a work item gets its own stamp."""
        has_divided = False
        for op in ops:
            is_timed = _is_timed(op)
            if has_divided and not in_innermost_loop and (is_timed or isinstance(op, STRUCTURED)):
                at = self._stamp(InsertPoint.before(op), at, None)
                has_divided = False
            if is_timed:
                at = self._stamp(InsertPoint.after(op), at, op)
            elif isinstance(op, STRUCTURED):
                at = self._carry(op, at, in_innermost_loop=in_innermost_loop)
            has_divided |= isinstance(op, arith.DivUIOp | arith.RemUIOp)
        return at

    def _carry(self, op: Operation, at: SSAValue, *, in_innermost_loop: bool) -> SSAValue:
        """Replace a loop or a branch by one that also passes the position on."""
        is_loop = isinstance(op, LOOPS)
        in_innermost_loop |= is_loop and is_innermost(op)
        for region in op.regions:
            if not region.blocks:
                region.add_block(Block([scf.YieldOp()]))
            block = region.block
            *ops, end = block.ops
            inner = block.insert_arg(INDEX, len(block.args)) if is_loop else at
            if is_loop and region is op.regions[0]:
                first = Builder(InsertPoint.at_start(block))
                inner = first.insert(arith.MinSIOp(inner, self._last)).result
            inner = self._stamp_ops(ops, inner, in_innermost_loop=in_innermost_loop)
            end.operands = [*end.operands, inner]
        wider = op.create(
            operands=[*op.operands, *[at] * is_loop],
            result_types=[*op.result_types, INDEX],
            properties=op.properties,
            attributes=op.attributes,
            regions=[op.detach_region(region) for region in op.regions],
        )
        wider.location = op.location
        Rewriter.replace_op(op, wider, wider.results[:-1])
        return wider.results[-1]
