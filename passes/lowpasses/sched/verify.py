"""`sched-verify`: checks a schedule, however it came to be."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, UnitAttr
from xdsl.passes import ModulePass

from lowdialect import sched
from lowdialect.algorithms.checker.model import Unsafe
from lowdialect.algorithms.checker.search import Verdict, check
from lowdialect.diagnostics import OpError, position_of, warn
from lowdialect.limits import CHECKED_STEPS
from lowdialect.sched.annotations import (
    PARTLY_CHECKED,
    WAITS_DERIVED,
)
from lowdialect.sched.program import SchedProgram, programs
from lowdialect.spelling import READS_FENCED
from lowpasses.sched.budgets import check_budgets
from lowpasses.sched.checking.dataflow import Dataflow
from lowpasses.sched.checking.faults import explained, op_of
from lowpasses.sched.checking.preconditions import check_preconditions
from lowpasses.sched.checking.reader import Reader


@dataclass(frozen=True)
class VerifyPass(ModulePass):
    """Refuse a schedule that may race on shared memory, deadlock, or exceed its budgets."""

    name = "sched-verify"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for program in programs(op):
            verify_schedule(program)


def verify_schedule(program: SchedProgram) -> None:
    dataflow = Dataflow(program.body)
    check_budgets(program)
    check_preconditions(program, dataflow)
    _check_counts(program)
    _check_fences(program)
    program.op.attributes.pop(PARTLY_CHECKED, None)
    _check_paths(program, dataflow)
    if program.trims:  # Fewer slots can deadlock, and more order fewer accesses.
        _check_paths(program.grown(), dataflow)


def _check_paths(program: SchedProgram, dataflow: Dataflow) -> None:
    reader = Reader(program, dataflow)
    rings = list(reader.memories.rings.values())
    try:
        verdict = check(reader.roles(), rings, CHECKED_STEPS.value)
    except Unsafe as fault:
        raise explained(fault, dataflow) from None
    _report_fences(program, verdict, dataflow)
    if verdict.stopped_at is not None:
        program.op.attributes[PARTLY_CHECKED] = UnitAttr()
        limit = CHECKED_STEPS.refusal("checking every path")
        warn(op_of(verdict.stopped_at), f"this schedule is only partly checked: {limit}")


def verify_hand_written(program: SchedProgram) -> None:
    """For a schedule that is about to be used, though no pass has given it waits."""
    try:
        verify_schedule(program)
    except OpError as error:
        hint = (
            "no pass has derived this schedule's waits; run low-compile to add what is missing, "
            f"or give the kernel the attribute {WAITS_DERIVED} to lower it unchecked"
        )
        error.notes += ((position_of(program.op), hint),)
        raise


def _report_fences(program: SchedProgram, verdict: Verdict, dataflow: Dataflow) -> None:
    """Stored schedules may have had their waits derived with no fence after reads. They load."""
    marks = program.op.attributes
    for fault in verdict.unfenced_reads.values():
        if WAITS_DERIVED not in marks or READS_FENCED in marks:
            raise explained(fault, dataflow)
        warn(op_of(fault.site), f"{fault.message}; sched-derive-waits adds it")


def _check_fences(program: SchedProgram) -> None:
    for op in () if program.needs_proxy_fences else program.body.walk():
        if isinstance(op, sched.ProxyFenceOp):
            hint = 'remove this op, or give the machine fences = ["proxy"]'
            raise OpError(op, f"the machine has no proxy fence; {hint}")


def _check_counts(program: SchedProgram) -> None:
    if (target := program.target) is None:
        return
    for op in program.body.walk():
        if isinstance(op, sched.WaitOp):
            if op.queue not in target.wait_limits:
                raise OpError(op, f"{target.name} has no {op.queue} queue; remove this wait")
            if (pending := op.pending.value.data) > (limit := target.wait_limits[op.queue]):
                raise OpError(op, f"{target.name} cannot encode a count of {pending}; use {limit}")
