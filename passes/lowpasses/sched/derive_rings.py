"""`sched-derive-rings`: the mbarrier waits and arrivals that a role's buffer accesses need."""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from xdsl.context import Context
from xdsl.dialects import scf
from xdsl.dialects.builtin import ModuleOp, UnitAttr
from xdsl.ir import Block, Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from lowdialect import sched
from lowdialect.diagnostics import OpError
from lowdialect.sched.annotations import ORDER, RINGS_DERIVED, STAGE, cursors_of, name_of
from lowdialect.sched.program import RoleView, SchedProgram, programs
from lowpasses.sched.cursors import CursorFamilies
from lowpasses.sched.stagger import end_of


class _SlotUse(NamedTuple):
    """One position of a ring, as one side holds it."""

    ring: str
    cursor: SSAValue
    offset: int
    producing: bool
    block: Block | None


@dataclass(frozen=True)
class DeriveRingsPass(ModulePass):
    """Bracket the accesses to each ring position with acquire and commit, or await and release."""

    name = "sched-derive-rings"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for program in programs(op):
            if program.rings and RINGS_DERIVED not in program.op.attributes:
                for role, uses in [(role, _slot_uses(program, role)) for role in program.roles]:
                    _bracket(uses)
                    _drain(program, role, uses)
                program.op.attributes[RINGS_DERIVED] = UnitAttr()


def _slot_uses(program: SchedProgram, role: RoleView) -> dict[_SlotUse, list[Operation]]:
    """The ops that use each ring position, in order, but for sides that the text writes out."""
    uses: defaultdict[_SlotUse, list[Operation]] = defaultdict(list)
    for op in role.body.walk():
        for access in program.accesses(op):
            ring = program.ring_of(access.buffer)
            if ring is None:
                continue
            if role in program.parties(program.rings[ring], producing=access.writes):
                continue
            if access.cursor is None:
                message = f"{name_of(op)} needs a cursor, since @{access.buffer} is in a ring"
                raise OpError(op, f"{message}; write @{access.buffer}[%cursor]")
            cursor = cursors_of(op)[access.cursor]
            holder = _holder(op, cursor)
            uses[_SlotUse(ring, cursor, access.offset, access.writes, holder.parent)].append(holder)
    return uses


def _holder(op: Operation, cursor: SSAValue) -> Operation:
    """`op`, or the outermost loop around it through which the cursor stands still."""
    holder = op
    outer = op.parent_op()
    while outer is not None and not outer.is_ancestor(cursor.owner):
        holder = outer if isinstance(outer, scf.ForOp | scf.WhileOp) else holder
        outer = outer.parent_op()
    return holder


def _bracket(uses: dict[_SlotUse, list[Operation]]) -> None:
    for (ring, cursor, offset, producing, _), ops in uses.items():
        kinds = (sched.AcquireOp, sched.CommitOp) if producing else (sched.AwaitOp, sched.ReleaseOp)
        take, give = (kind(ring, cursor, offset) for kind in kinds)
        take.location = ops[0].location
        give.location = ops[-1].location
        for new, old in ((take, ops[0]), (give, ops[-1])):
            new.attributes |= {k: v for k, v in old.attributes.items() if k in (STAGE, ORDER)}
        Rewriter.insert_op(take, InsertPoint.before(ops[0]))
        Rewriter.insert_op(give, InsertPoint.after(ops[-1]))


def _drain(program: SchedProgram, role: RoleView, uses: dict[_SlotUse, list[Operation]]) -> None:
    """Make a producer that other blocks or multiplies signal wait for them before it exits."""
    families = CursorFamilies(role.body)
    produced = {use.ring: use.cursor for use in uses if use.producing}
    for ring, cursor in produced.items():
        if program.needs_drain(program.rings[ring]):
            values = (result for op in role.body.ops for result in op.results)
            kin = [value for value in values if families.of(value) is families.of(cursor)]
            if not kin:
                message = f"{role.title} must drain @{ring} as it ends, but has no cursor there"
                raise OpError(role.op, f"{message}; make the cursor in the role, outside its loops")
            # A cursor that nothing uses afterwards is not advanced past its last position.
            filled = (use.offset + 1 for use in uses if use[:2] == (ring, kin[-1]))
            drain = sched.DrainOp(ring, kin[-1], max(filled, default=0))
            drain.location = role.op.location
            Rewriter.insert_op(drain, end_of(role))
