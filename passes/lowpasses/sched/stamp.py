"""`sched-stamp`: has one block log the clock after each scheduled op and wait.

Each group of warps appends to its own row of the log. Its position there is an index that every
loop and branch carries, so a stamp costs a read of the clock and one store. An op is taken to start
where the stamp before it stands.

`ptxas` moves nothing across a read of the clock, so stamps slow code down even where they store
nothing. So a role has two copies of its code, and only the chosen block runs the stamped one. In a
persistent kernel, which ends with its slowest block, that holds only for the first work items.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from typing import NamedTuple

from xdsl.builder import Builder
from xdsl.context import Context
from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import IntegerAttr, MemRefType, ModuleOp, i32
from xdsl.ir import Block, Operation, Region, SSAValue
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
from lowdialect.sched.summary import StepSummary
from lowpasses.sched.summary import PlacedStep, placed_steps
from lowpasses.sched.verify import verify_hand_written

_MOST_STAMPS = 1 << 20
_LOG_ALIGNMENT = 4 * STAMP_WORDS

INDICES = StepSummary("indices", "work")
"""The arithmetic that finds a work item."""
ITEM_END = StepSummary("end of the item", "work")
PLAIN_ITEM = StepSummary("a work item without stamps", "item")


class StampedKernel(NamedTuple):
    """What it takes to read one kernel's stamps."""

    program: SchedProgram
    log: int
    """The index of the argument that holds them."""
    sites: dict[int, PlacedStep]
    """For each stamp's site, what ends there."""


@dataclass(frozen=True)
class StampPass(ModulePass):
    """Make one block of each finished schedule log the clock after every op and wait.

    `block` is its x and y. After its first `items` work items, it logs only the end of each. The
    log is a new temporary of the kernel, with room for `capacity` stamps from each group of warps.
    """

    name = "sched-stamp"

    block: tuple[int, ...] = (0, 0)
    items: int = 2
    capacity: int = 1 << 15

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        self.stamp(op)

    def stamp(self, module: ModuleOp) -> list[StampedKernel]:
        if len(self.block) > 2 or not all(0 <= index < 2**31 for index in self.block):
            raise Error(f"a block is an x and a y of 0 or more, not {list(self.block)}")
        if not 0 < self.items < 2**31:
            raise Error(f"items is {self.items}; use 1 to 2^31 - 1")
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
            stamper = _Stamper(self, program.body.args[log], placed_steps(program))
            for role in program.roles:
                stamper.stamp_role(role.body)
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


def _is_work_loop(op: Operation) -> bool:
    """Whether this outermost loop passes no tile from one trip to the next, and holds others."""
    passes_tiles = any(isinstance(each, sched.FragmentType) for each in op.operand_types)
    return isinstance(op, LOOPS) and not passes_tiles and not is_innermost(op)


class _Stamper:
    """Adds the stamps of one kernel."""

    def __init__(
        self, options: StampPass, log: SSAValue, placed: dict[Operation, PlacedStep]
    ) -> None:
        self._options = options
        self._log = log
        self._placed = placed
        self._plain_arms = set[Block]()
        self._stamped_items = set[Block]()
        self.sites: dict[int, PlacedStep] = {}

    def stamp_role(self, body: Block) -> None:
        ops = list(body.ops)
        code = Builder(InsertPoint.at_start(body))

        def constant(value: int) -> SSAValue:
            return code.insert(arith.ConstantOp(IntegerAttr(value, INDEX))).result

        along_x, along_y = [
            code.insert(arith.CmpiOp(code.insert(sched.BlockIdOp(axis)), constant(index), "eq"))
            for axis, index in enumerate((*self._options.block, 0, 0)[:2])
        ]
        self._chosen = code.insert(arith.AndIOp(along_x, along_y)).result
        self._chosen.name_hint = "chosen"
        has_loop = any(
            step.place == "loop" for op, step in self._placed.items() if body.is_ancestor(op)
        )
        self._place = "before the loop" if has_loop else "body"
        self._zero = constant(0)
        self._one = constant(1)
        self._last = constant(self._options.capacity)
        if any(map(_is_work_loop, ops)):
            wanted = constant(self._options.items)
            items = code.insert(arith.SelectOp(self._chosen, wanted, self._zero)).result
            at = self._stamp(code.insertion_point, self._zero, INDICES)
            ops = [self._fork_items(op, items) if _is_work_loop(op) else op for op in ops]
        else:
            stamped = _fork(body, ops, self._chosen).true_region.block
            at = self._stamp(InsertPoint.at_start(stamped), self._zero, INDICES)
        self._stamp_ops(ops, at, in_innermost_loop=False)

    def _fork_items(self, loop: Operation, items: SSAValue) -> Operation:
        """Have the loop count `items` down, and run a plain copy of its body from zero on."""
        body = loop.regions[-1].block

        def count_down(block: Block, left: SSAValue) -> SSAValue:
            if block is not body:
                return left
            *ops, _ = block.ops
            code = Builder(InsertPoint.at_start(block))
            is_stamped = code.insert(arith.CmpiOp(left, self._zero, "sgt")).result
            fewer = code.insert(arith.SubiOp(left, self._one))
            left = code.insert(arith.MaxSIOp(fewer, self._zero)).result
            fork = _fork(block, ops, is_stamped)
            self._stamped_items.add(fork.true_region.block)
            self._plain_arms.add(fork.false_region.block)
            return left

        return _carrying(loop, items, count_down)

    def _stamp(self, point: InsertPoint, at: SSAValue, ends: Operation | StepSummary) -> SSAValue:
        site = len(self.sites) + 1
        stamp = sched.StampOp(site, self._log, at, self._chosen)
        if isinstance(ends, Operation):
            self.sites[site] = self._placed[ends]
            stamp.location = ends.location
            if self.sites[site].place == "loop":
                self._place = "after the loop"
        else:
            self.sites[site] = PlacedStep(ends, self._place, None)
        onward = arith.AddiOp(at, self._one)
        onward.result.name_hint = "logged"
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
                at = self._stamp(InsertPoint.before(op), at, INDICES)
                has_divided = False
            if is_timed:
                at = self._stamp(InsertPoint.after(op), at, op)
            elif isinstance(op, STRUCTURED):
                is_inner = in_innermost_loop or (isinstance(op, LOOPS) and is_innermost(op))
                stamp_block = partial(self._stamp_block, in_innermost_loop=is_inner)
                at = _carrying(op, at, stamp_block).results[-1]
            has_divided |= isinstance(op, arith.DivUIOp | arith.RemUIOp)
        return at

    def _stamp_block(self, block: Block, at: SSAValue, *, in_innermost_loop: bool) -> SSAValue:
        *ops, end = block.ops
        if block in self._plain_arms:
            return self._stamp(InsertPoint.before(end), at, PLAIN_ITEM)
        owner = block.parent_op()
        if isinstance(owner, LOOPS) and block is owner.regions[0].block:
            at = Builder(InsertPoint.at_start(block)).insert(arith.MinSIOp(at, self._last)).result
        at = self._stamp_ops(ops, at, in_innermost_loop=in_innermost_loop)
        if block in self._stamped_items:
            return self._stamp(InsertPoint.before(end), at, ITEM_END)
        return at


def _fork(block: Block, ops: Sequence[Operation], condition: SSAValue) -> scf.IfOp:
    """Move `ops`, which end a block, into a branch whose other arm is a copy of them."""
    end = block.last_op if isinstance(block.last_op, scf.YieldOp) else None
    yielded = scf.YieldOp(*end.operands) if end else scf.YieldOp()
    arm = Region(Block([*map(block.detach_op, ops), yielded]))
    fork = scf.IfOp(condition, yielded.operand_types, arm, arm.clone())
    Rewriter.insert_op(fork, InsertPoint(block, end))
    if end:
        end.operands = fork.results
    return fork


def _carrying(
    op: Operation, index: SSAValue, through: Callable[[Block, SSAValue], SSAValue]
) -> Operation:
    """Replace a loop or a branch by one that passes one more index on, as its last result.

    `through` takes each block with the index as it enters, and gives the index as it leaves.
    """
    is_loop = isinstance(op, LOOPS)
    for region in op.regions:
        if not region.blocks:
            region.add_block(Block([scf.YieldOp()]))
        block = region.block
        leaving = through(block, block.insert_arg(INDEX, len(block.args)) if is_loop else index)
        assert block.last_op is not None
        block.last_op.operands = [*block.last_op.operands, leaving]
    wider = op.create(
        operands=[*op.operands, *[index] * is_loop],
        result_types=[*op.result_types, INDEX],
        properties=op.properties,
        attributes=op.attributes,
        regions=[op.detach_region(region) for region in op.regions],
    )
    wider.location = op.location
    Rewriter.replace_op(op, wider, wider.results[:-1])
    return wider
