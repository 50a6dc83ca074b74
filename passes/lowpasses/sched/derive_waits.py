"""`sched-derive-waits`: the waits, fences and barriers that a role's accesses call for."""

from collections import defaultdict
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, UnitAttr
from xdsl.ir import Operation
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from lowdialect import sched
from lowdialect.algorithms.op_desc import Engine
from lowdialect.algorithms.sync.trace import OpKind, Trace, TraceSite
from lowdialect.algorithms.sync.waits import WaitPlan, plan_waits
from lowdialect.sched.annotations import FOR, WAITS_DERIVED, desc_of, set_note
from lowdialect.sched.program import RoleView, SchedProgram, programs
from lowdialect.spelling import READS_FENCED
from lowpasses.sched.edits import record_blocks
from lowpasses.sched.stagger import end_of
from lowpasses.sched.tracing.tracer import Tracer


@dataclass(frozen=True)
class DeriveWaitsPass(ModulePass):
    """Insert the fewest barriers and the weakest counted waits that make each role safe."""

    name = "sched-derive-waits"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for program in programs(op):
            marks = program.op.attributes
            is_unfenced = program.needs_proxy_fences and READS_FENCED not in marks
            fences_reads = is_unfenced and _engines_overwrite_reads(program)
            if WAITS_DERIVED not in marks or fences_reads:
                _derive(program)
            if WAITS_DERIVED not in marks:
                record_blocks(program)
            marks[WAITS_DERIVED] = UnitAttr()
            if fences_reads:
                marks[READS_FENCED] = UnitAttr()


def _engines_overwrite_reads(program: SchedProgram) -> bool:
    """Whether threads read a buffer that the async proxy (TMA) writes."""
    read: set[str] = set()
    written: set[str] = set()
    for op in program.body.walk():
        by_engine = (desc := desc_of(op)) is not None and desc.engine is not Engine.NONE
        if by_engine or not program.is_self_fencing(op):
            names = (access.buffer for access in program.accesses(op) if access.writes == by_engine)
            (written if by_engine else read).update(names)
    return not read.isdisjoint(written)


def _derive(program: SchedProgram) -> None:
    tracer = Tracer(program)
    traces: defaultdict[RoleView, list[Trace]] = defaultdict(list)
    for run in tracer.runs():
        for role, _, trace in run:
            traces[role].append(trace)
    limits = program.target.wait_limits if program.target else {}
    for role, role_traces in traces.items():
        barriers = 0 if program.is_one_wave else 1 + role.config.staggered
        plan = plan_waits(role_traces, barriers, limits)
        if WAITS_DERIVED in program.op.attributes:  # Stored with its waits, but not these fences.
            plan = WaitPlan(fences=plan.fences, reasons=plan.reasons)
        for site, ops in _ops_before(plan).items():
            point = (
                end_of(role) if site.kind is OpKind.EXIT else InsertPoint.before(tracer.ops[site])
            )
            for op in ops:
                op.location = tracer.ops[site].location
            Rewriter.insert_op(ops, point)


def _ops_before(plan: WaitPlan) -> dict[TraceSite, list[Operation]]:
    before: defaultdict[TraceSite, list[Operation]] = defaultdict(list)

    def add(site: TraceSite, kind: str | OpKind, op: Operation) -> None:
        set_note(op, FOR, str(plan.reasons[site, kind]))
        before[site].append(op)

    for (site, queue), pending in plan.waits.items():
        add(site, queue, sched.WaitOp(queue, pending))
    for site in plan.fences:
        add(site, OpKind.FENCE, sched.ProxyFenceOp())
    for site in plan.barriers.elements():
        add(site, OpKind.BARRIER, sched.BarrierOp())
    return before
