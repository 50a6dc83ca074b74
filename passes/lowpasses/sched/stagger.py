"""`sched-stagger`: ping-pong, in which the two halves of a role take turns at multiplying."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, UnitAttr
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter
from xdsl.traits import IsTerminator

from lowdialect import sched
from lowdialect.algorithms.op_desc import OpRole
from lowdialect.sched.annotations import OUTCOME, WAITS_DERIVED, set_note
from lowdialect.sched.program import RoleView, programs
from lowpasses.sched.loops import scheduled_loops


@dataclass(frozen=True)
class StaggerPass(ModulePass):
    """In a staggered role, put each multiply between two barriers and set one half a barrier back.

    While one half is between those barriers, the other is outside them, loading.
    """

    name = "sched-stagger"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for program in programs(op):
            if WAITS_DERIVED in program.op.attributes:
                continue
            roles = [role for role in program.roles if role.config.staggered and not _is_set(role)]
            for loop in scheduled_loops(program):
                if loop.role in roles and OUTCOME in loop.op.attributes:
                    for inner, desc in zip(loop.ops, loop.descs, strict=True):
                        if desc.role is OpRole.COMPUTE:
                            Rewriter.insert_op(
                                [_barrier(), sched.SetPrioOp(1)], InsertPoint.before(inner)
                            )
                            Rewriter.insert_op(
                                [sched.SetPrioOp(0), _barrier()], InsertPoint.after(inner)
                            )
            for role in roles:
                Rewriter.insert_op([_barrier(group=1)], InsertPoint.at_start(role.body))
                Rewriter.insert_op([_barrier(group=0)], end_of(role))


def end_of(role: RoleView) -> InsertPoint:
    if (last := role.body.last_op) is not None and last.has_trait(IsTerminator):
        return InsertPoint.before(last)
    return InsertPoint.at_end(role.body)


def _is_set(role: RoleView) -> bool:
    return any(isinstance(op, sched.BarrierOp) and op.group is not None for op in role.body.walk())


def _barrier(group: int | None = None) -> sched.BarrierOp:
    op = sched.BarrierOp()
    if group is None:
        op.attributes["stagger"] = UnitAttr()
    else:
        set_note(op, "group", group)
    return op
