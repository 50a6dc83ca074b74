"""`amdgpu-schedule`: the order of instructions within each block."""

from dataclasses import dataclass, replace
from functools import cache

from xdsl.dialects.builtin import StringAttr
from xdsl.ir import Operation

from lowdialect import low
from lowdialect.algorithms.backend.dependences import SchedulingBarrier, StepFacts
from lowdialect.algorithms.backend.program import MachineStep
from lowdialect.algorithms.backend.scheduling import Bank, schedule
from lowdialect.algorithms.op_desc import ResourceKind
from lowdialect.targets.amdgpu.chips import AGPR, COUNTERS, EXEC, SGPR, VGPR
from lowdialect.targets.amdgpu.control import BARRIER_ROWS, HINT_CLASSES, WAIT_ROWS
from lowdialect.targets.amdgpu.schema import Trait
from lowdialect.targets.rows import Effect, Instruction
from lowpasses.amdgpu.backend.budget import VectorBudget
from lowpasses.amdgpu.backend.description import COPIES, Description
from lowpasses.amdgpu.backend.functions import BackEndPass, Function, flatten
from lowpasses.amdgpu.backend.special_registers import (
    SPECIAL_REGISTERS,
    keep_special_registers,
    specials_read,
    specials_written,
)

_LDS_READ, _LDS_WRITE, _GLOBAL_READ, _MMA = range(len(HINT_CLASSES))

_SOFT_BARRIERS = BARRIER_ROWS | WAIT_ROWS
_MEMORIES = {
    "global": (Effect.READS_GLOBAL, Effect.WRITES_GLOBAL),
    "shared": (Effect.READS_SHARED, Effect.WRITES_SHARED),
}
_SLACK = 4
"""Registers left for the gaps that alignment makes."""
_VECTOR_HEADROOM = 32
_SCALAR_HEADROOM = 16


@dataclass(frozen=True)
class SchedulePass(BackEndPass):
    """Hide latency, and spread loads and scalar work among the multiplies.

    Nothing crosses a fence, an `s_setprio` or a write of `exec`. No memory instruction crosses a
    wait or a barrier, or another one of its counter, so counts that were written down stay true.
    Other instructions cross waits and barriers only where hints ask for an interleaving.

    The result is `schedule(constrained)`, which is left alone, as is allocated code.
    """

    name = "amdgpu-schedule"

    def run(self, function: Function) -> None:
        if function.schedule_mode != "free" or function.is_allocated:
            return
        flatten(function)
        keep_special_registers(function)
        code = Description(function)
        facts = {step: _facts(code, step) for step in code.program.steps()}
        issue = function.table.rows["amdgpu.v_mov_b32"].cost.occupancy
        orders = schedule(code.program, facts, _banks(code), issue)
        for block, order in zip(code.flow.blocks, orders, strict=True):
            for op in list(block.ops):
                block.detach_op(op)
            block.add_ops(code.ops[step] for step in order if step is not code.entry)
        function.schedule = StringAttr("constrained")


def _hint(op: Operation | None) -> tuple[int, int] | None:
    if isinstance(op, low.RowOp) and op.key == "amdgpu.sched_group_barrier":
        return op.immediate_values["class"], op.immediate_values["count"]
    return None


def _banks(code: Description) -> list[Bank]:
    budget = VectorBudget(code.function)
    multiplies = any(Trait.MFMA in row.traits for row in code.rows.values())
    vectors = budget.most if multiplies else min(budget.most, budget.chip.vgprs)
    scalars = budget.chip.sgprs - 4 * _SLACK

    def affordable(peak: int) -> int:
        # Past the VGPRs, accumulators go to AGPRs, and each use by other than an MFMA needs a move.
        most = min(vectors, budget.chip.vgprs) if peak <= budget.chip.vgprs - _SLACK else vectors
        return min(budget.affordable(peak), most) - _SLACK

    return [
        Bank((VGPR, AGPR), vectors - _SLACK // 2, affordable, _VECTOR_HEADROOM),
        Bank((SGPR,), budget.chip.sgprs, lambda _: scalars, _SCALAR_HEADROOM),
    ]


def _facts(code: Description, step: MachineStep) -> StepFacts:
    op = code.ops.get(step)
    if hint := _hint(op):
        return StepFacts(hint=hint)
    if (row := code.rows.get(step)) is not None:
        return _row_facts(row)
    if op is None or not isinstance(op, COPIES):
        return StepFacts(barrier=SchedulingBarrier.HARD)
    return StepFacts(
        reads=tuple(value.file for value in step.uses if value.file in SPECIAL_REGISTERS)
    )


@cache
def _row_facts(row: Instruction) -> StepFacts:
    cost = row.cost
    facts = StepFacts(unit=cost.unit, occupancy=cost.occupancy, latency=cost.latency)
    if row.key in _SOFT_BARRIERS:
        counters = tuple(counter.name for counter in COUNTERS)
        return replace(facts, barrier=SchedulingBarrier.SOFT, reads=counters, writes=counters)
    if Effect.ORDERS in row.effects or EXEC in row.writes_state:
        return replace(facts, barrier=SchedulingBarrier.HARD)
    # Multiplies keep their order too: it was chosen to reuse operands and to space out each chain.
    queues = [row.counter] if row.counter else ["mma"] * (cost.unit is ResourceKind.MMA_UNIT)
    reads = [name for name, (read, write) in _MEMORIES.items() if row.effects & (read | write)]
    writes = [name for name, (_, write) in _MEMORIES.items() if row.effects & write]
    return replace(
        facts,
        reads=(*queues, *reads, *specials_read(row)),
        writes=(*queues, *writes, *specials_written(row)),
        asynchronous=row.counter is not None,
        group=_class_of(row),
    )


def _class_of(row: Instruction) -> int | None:
    if Trait.LDS in row.traits:
        return _LDS_WRITE if Trait.STORE in row.traits else _LDS_READ
    if Trait.VMEM in row.traits and Effect.READS_GLOBAL in row.effects:
        return _GLOBAL_READ
    return _MMA if row.cost.unit is ResourceKind.MMA_UNIT else None
