"""`sched-verify`: checks a schedule, however it came to be."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from lowdialect.algorithms.op_desc import Engine
from lowdialect.algorithms.sync import checker
from lowdialect.diagnostics import OpError, position_of
from lowdialect.sched import RingOp, WaitOp
from lowdialect.sched.annotations import WAITS_DERIVED, desc_of
from lowdialect.sched.program import Program, programs
from lowdialect.sched.structure import Crew
from lowdialect.sched.tracing import Tracer
from lowpasses.sched.budgets import check_budgets
from lowpasses.sched.premises import check_premises


@dataclass(frozen=True)
class VerifyPass(ModulePass):
    """Prove each schedule free of races and deadlocks at any speed, and within its budgets."""

    name = "sched-verify"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for program in programs(op):
            verify_schedule(program)


def verify_schedule(program: Program) -> None:
    check_budgets(program)
    check_premises(program)
    _check_counts(program)
    tracer = Tracer(program)
    rings = {name: _ring(program, ring) for name, ring in program.rings.items()}
    try:
        for run in tracer.runs():
            teams = [
                checker.Team(f"team {team} of {role.title}", trace, _halves(role.crew))
                for role, team, trace in run
            ]
            checker.check(teams, rings)
    except checker.Unsafe as unsafe:
        notes = [(tracer.ops[site], text) for site, text in unsafe.others]
        raise OpError(tracer.ops[unsafe.site], unsafe.message, notes) from None


def verify_hand_written(program: Program) -> None:
    """For a schedule that is about to be used, though no pass has given it waits."""
    try:
        verify_schedule(program)
    except OpError as error:
        mend = (
            "no pass has derived this schedule's waits; run low-compile to add what is missing, "
            f"or give the kernel the attribute {WAITS_DERIVED} to lower it unchecked"
        )
        error.notes += ((position_of(program.op), mend),)
        raise


def _halves(crew: Crew) -> tuple[int, ...]:
    """Even a lone wave is played by two, since its lanes hand data to each other."""
    return (0, 0, 1, 1) if crew.staggered else (0, 1)


def _ring(program: Program, ring: RingOp) -> checker.Ring:
    def waves(*, producing: bool) -> int:
        crews = (role.crew for role in program.parties(ring, producing=producing))
        return sum(len(_halves(crew)) * ring.teams_of(crew) for crew in crews)

    drained = ring.hand_over.reach in ("cluster", "broadcast")
    slots = program.ring_slots(ring)
    ops = (op for op in program.body.walk() if (d := desc_of(op)) and d.engine is Engine.BULK_LOAD)
    copied = frozenset(a.buffer for op in ops for a in program.accesses(op))
    copied &= set(ring.hand_over.buffers)
    return checker.Ring(slots, waves(producing=True), waves(producing=False), drained, copied)


def _check_counts(program: Program) -> None:
    if (target := program.target) is None:
        return
    for op in program.body.walk():
        if isinstance(op, WaitOp):
            if op.queue not in target.wait_limits:
                raise OpError(op, f"{target.name} has no {op.queue.value} queue; remove this wait")
            if (pending := op.pending.value.data) > (limit := target.wait_limits[op.queue]):
                raise OpError(op, f"{target.name} cannot encode a count of {pending}; use {limit}")
