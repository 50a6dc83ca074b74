"""`amdgpu-insert-waits`: the weakest `s_waitcnt`s that make allocated code safe."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass

from xdsl.ir import Block, Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from lowdialect import low
from lowdialect.algorithms.backend.waits import QueueUse, plan_waits
from lowdialect.low.amdgpu.placed import chip_of, span_of
from lowdialect.targets.amdgpu.chips import LGKM, VM, Feature
from lowdialect.targets.amdgpu.control import DOUBLE_WAITS, WAIT_ROWS, waited_for
from lowdialect.targets.amdgpu.scalar_memory import WRITE_BACK
from lowdialect.targets.amdgpu.schema import Trait
from lowdialect.targets.rows import Effect, Instruction
from lowpasses.amdgpu.backend.functions import BackEndPass, BlockGraph, Function, require_allocated

MEMORY_ORDERED = "amdgpu.memory_ordered"
"""A function with this attribute already waits wherever data passes through LDS."""

_SHARED = Effect.READS_SHARED | Effect.WRITES_SHARED
_SCALAR_STORE = {Trait.SMEM, Trait.STORE}
_ARRIVALS = ("amdgpu.s_barrier", "amdgpu.s_barrier_signal")
_LDS_QUEUES = (LGKM.name, VM.name)


@dataclass(frozen=True)
class InsertWaitsPass(BackEndPass):
    """Wait before each instruction that accesses a register whose load is still in flight.

    Without `amdgpu.memory_ordered`, a wave also finishes its LDS accesses before a barrier, and
    before it reaches LDS through the other counter. Adjacent waits become one. A function with
    scalar stores ends in `s_dcache_wb`.
    """

    name = "amdgpu-insert-waits"

    def run(self, function: Function) -> None:
        require_allocated(function, self.name)
        chip = chip_of(function)
        _write_back_scalar_stores(function)
        flow = BlockGraph(function)
        reader = _QueueReader(function)
        ops = [
            [(op, access) for op in block.ops if _issues(op) for access in reader.accesses(op)]
            for block in flow.blocks
        ]
        accesses = [[access for _, access in block] for block in ops]
        largest = {name: counter.limit for name, counter in chip.counters.items()}
        for (block, index), counts in plan_waits(accesses, flow.successors, largest).items():
            op, _ = ops[block][index]
            b = low.FunctionBuilder(function, InsertPoint.before(op), op.location)
            for name, count in counts.items():
                counter = chip.counters[name]
                row = b.row(counter.wait_row)
                b.insert(low.instruction(row, (), {counter.wait_immediate: count}))
        for each in flow.blocks:
            _merge_adjacent_waits(each, function.table.rows)


def _issues(op: Operation) -> bool:
    return isinstance(op, low.RowOp | low.StorageAddressOp) or op.next_op is None


class _QueueReader:
    """Tells what each instruction needs from, and adds to, the `s_waitcnt` counters."""

    def __init__(self, function: Function) -> None:
        self.rows = function.table.rows
        self.chip = chip_of(function)
        self.loads_overtake = self.chip.has(Feature.UNORDERED_RESULTS)
        self.orders_memory = MEMORY_ORDERED not in function.attributes

    def access(self, op: Operation) -> QueueUse:
        if isinstance(op, low.BranchOp):
            return QueueUse()
        needs = _registers(op.operands)
        written = _registers(op.results)
        if not isinstance(op, low.RowOp):
            return QueueUse(needs, written)
        row = self.rows[op.key]
        if waits := waited_for(self.chip, row, op.written_immediates):
            return QueueUse(waits=waits)
        if Trait.VMEM not in row.traits or Trait.FLAT in row.traits or self.loads_overtake:
            # As in LLVM, only a global load may queue behind one that it overwrites.
            needs += written
        elif isinstance(op, low.InstructionOp) and (tied := op.ties.values()):
            needs = _registers(v for index, v in enumerate(op.operands) if index not in tied)
        delivers = list(written) if row.counter else []
        if self.orders_memory:
            needs += (("lds", queue) for queue in _lds_queues_to_drain(row))
            delivers += [("lds", row.counter)] if row.effects & _SHARED else []
        return QueueUse(
            needs, written, row.counter, delivers, ordered=Trait.UNORDERED not in row.traits
        )

    def accesses(self, op: Operation) -> list[QueueUse]:
        """A flat access joins LDS's queue as well as its own."""
        access = self.access(op)
        if isinstance(op, low.RowOp) and Trait.FLAT in self.rows[op.key].traits:
            return [access, QueueUse(queue=LGKM.name, delivers=access.delivers, ordered=False)]
        return [access]


def _write_back_scalar_stores(function: Function) -> None:
    """What is still in the scalar cache when a wave ends may never reach memory."""
    rows = function.table.rows
    ops = list(function.walk())
    if any(isinstance(op, low.RowOp) and rows[op.key].traits >= _SCALAR_STORE for op in ops):
        for end in (op for op in ops if isinstance(op, low.ReturnOp)):
            if not (isinstance(end.prev_op, low.RowOp) and end.prev_op.key == WRITE_BACK):
                low.FunctionBuilder(function, InsertPoint.before(end), end.location).op(WRITE_BACK)


def _lds_queues_to_drain(row: Instruction) -> list[str]:
    meets_others = row.key in _ARRIVALS or row.effects & _SHARED
    return [queue for queue in _LDS_QUEUES if queue != row.counter] if meets_others else []


def _registers(values: Iterable[SSAValue]) -> list[Hashable]:
    spans = (span_of(value) for value in values if isinstance(value.type, low.RegType))
    return [(span.kind, number) for span in spans for number in range(span.first, span.end)]


def _merge_adjacent_waits(block: Block, rows: Mapping[str, Instruction]) -> None:
    run: dict[str, low.RowOp] = {}
    for op in list(filter(_issues, block.ops)):
        if isinstance(op, low.RowOp) and op.key in WAIT_ROWS:
            run[op.key] = _merged(op.row, run[op.key], op) if op.key in run else op
            continue
        for key, (first, second) in DOUBLE_WAITS.items():
            if first in run and second in run:
                _merged(rows[key], run.pop(first), run.pop(second))
        run = {}


def _merged(row: Instruction, kept: low.RowOp, dropped: low.RowOp) -> low.RowOp:
    """Put one wait of `row`, as strong as both, in the place of `kept`."""
    counts = kept.immediate_values
    for name, count in dropped.immediate_values.items():
        counts[name] = min(count, counts.get(name, count))
    merged = low.instruction(row, (), counts)
    merged.location = kept.location
    Rewriter.replace_op(kept, merged)
    Rewriter.erase_op(dropped)
    return merged
