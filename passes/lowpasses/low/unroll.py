from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from lowdialect import limits
from lowdialect.diagnostics import OpError
from lowdialect.low import CopyOp, ForOp, IfOp, StorageReserveOp, YieldOp
from lowdialect.low.instructions import signed_constant
from lowdialect.low.ownership import is_consumed
from lowpasses.low.counting import LoopArithmetic
from lowpasses.low.rewriting import (
    can_restructure,
    copies_needed,
    definitions,
    insert,
    move,
    substitute,
)


@dataclass(frozen=True)
class UnrollPass(ModulePass):
    """Unroll the loops that ask for it: `unroll` fully, and `unroll(%n)` by that constant.

    With constant bounds, the trips that do not fill a group of `%n` follow the loop. Otherwise
    each copy of the body but the first stands under a test of its counter.
    """

    name = "low-unroll"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        plans: list[_Plan] = []
        for function in filter(can_restructure, definitions(op)):
            _plan(function, plans)
        for plan in plans:
            _unroll(plan)


@dataclass(frozen=True)
class _Plan:
    loop: ForOp
    counts: range | None
    """The values of the counter, if they are known."""
    factor: int
    """Copies of the body in the loop that remains; 0 if none remains."""

    @property
    def peeled(self) -> range:
        """The values of the counter for the copies that stand outside any loop."""
        if self.counts is None:
            return range(0)
        trips = _trips(self.counts)
        return self.counts[trips - trips % self.factor if self.factor else 0 :]


def _trips(counts: range) -> int:
    """`len`, which overflows for a 64-bit counter."""
    return max(-((counts.start - counts.stop) // counts.step), 0)


def _plan(op: Operation, plans: list[_Plan]) -> int:
    """Add the plans for the loops in `op`, inner ones first, and give its size afterwards."""
    before = len(plans)
    size = 1 + sum(_plan(o, plans) for r in op.regions for block in r.blocks for o in block.ops)
    plan = _plan_loop(op) if isinstance(op, ForOp) else None
    if plan is not None:
        plans.append(plan)
        size *= plan.factor + _trips(plan.peeled)
    if len(plans) > before and size > limits.UNROLLED_OPS.value:
        raise OpError(op, limits.UNROLLED_OPS.refusal(f"unrolling this to {size} ops"))
    if plan is not None:
        _check_instructions(plan)
    return size


def _plan_loop(loop: ForOp) -> _Plan | None:
    if loop.unroll_policy is None and loop.unroll_factor is None:
        return None
    lower, upper, step = (signed_constant(value) for value in (loop.lower, loop.upper, loop.step))
    counts = None if lower is None or upper is None or step is None else range(lower, upper, step)
    if loop.unroll_factor is None:
        if counts is None:
            raise OpError(loop, "unroll needs constant bounds and step; use unroll(%n) instead")
        return _Plan(loop, counts, 0)
    if (factor := signed_constant(loop.unroll_factor)) is None or factor < 1:
        found = "no constant" if factor is None else factor
        raise OpError(loop, f"the unroll factor is {found}; make it a constant of at least 1")
    return _Plan(loop, counts, 0 if counts is not None and _trips(counts) <= factor else factor)


def _check_instructions(plan: _Plan) -> None:
    """Refuse now if the set lacks an instruction that the rewrite needs."""
    arithmetic = LoopArithmetic(plan.loop)
    values = list(plan.peeled) if plan.loop.induction.first_use is not None else []
    if plan.factor:
        arithmetic.rows()
        if plan.counts is not None:
            values += [plan.peeled.start, plan.counts.step * plan.factor]
    for value in values:
        arithmetic.constant_row(value)


def _unroll(plan: _Plan) -> None:
    loop = plan.loop
    point = InsertPoint.before(plan.loop)
    arithmetic = LoopArithmetic(loop)
    # Every trip of a loop sees the same storage, and so must every copy.
    move([op for op in loop.walk() if isinstance(op, StorageReserveOp)], point)
    inits = list(loop.inits)
    loop.operands = [loop.lower, loop.upper, loop.step]
    if plan.factor:
        inits = list(_grouped_loop(plan, arithmetic, inits).results)
    giver = insert(YieldOp(*inits), point, loop)
    for count in plan.peeled:
        is_counted = loop.induction.first_use is not None
        counter = arithmetic.constant(count, InsertPoint.before(giver)) if is_counted else None
        giver = _append_trip(loop, counter, giver)
    substitute(giver, giver.operands, loop.results, InsertPoint.before(giver))
    Rewriter.erase_op(giver)
    Rewriter.erase_op(loop)


def _append_trip(
    loop: ForOp, counter: SSAValue | None, giver: Operation, copies: Sequence[bool] | None = None
) -> Operation:
    """Replace the yield `giver` by a copy of the body that starts from its values.

    Gives the copy's own yield. Until it is replaced in turn, it may stand in mid-block.
    """
    body = loop.body.clone().block
    ops = list(body.ops)
    induction, *carried = body.args
    move(ops, InsertPoint.after(giver))
    point = InsertPoint.before(giver)
    if counter is not None:
        if is_consumed(induction):
            counter = insert(CopyOp(counter), point, loop).results[0]
        induction.replace_all_uses_with(counter)
    substitute(giver, giver.operands, carried, point, copies)
    Rewriter.erase_op(giver)
    return ops[-1]


def _grouped_loop(plan: _Plan, arithmetic: LoopArithmetic, inits: Sequence[SSAValue]) -> ForOp:
    """A loop, before the planned one, each trip of which does `plan.factor` of that one's."""
    loop = plan.loop
    point = InsertPoint.before(plan.loop)
    upper = loop.upper
    step = loop.step
    if plan.counts is None:
        for _ in range(plan.factor - 1):
            step = arithmetic.add(step, loop.step, point)
    else:
        upper = arithmetic.constant(plan.peeled.start, point) if plan.peeled else upper
        step = arithmetic.constant(plan.counts.step * plan.factor, point)
    block = Block(arg_types=loop.body.block.arg_types)
    for new, old in zip(block.args, loop.body.block.args, strict=True):
        new.name_hint = old.name_hint
    grouped = ForOp(loop.lower, upper, step, inits, Region(block))
    grouped.attributes.update(loop.attributes)
    grouped.asm_regions = loop.asm_regions
    insert(grouped, point, loop)
    counter: SSAValue = block.args[0]
    giver = _append_trip(
        loop, counter, insert(YieldOp(*block.args[1:]), InsertPoint.at_end(block), loop)
    )
    for _ in range(plan.factor - 1):
        if plan.counts is None or loop.induction.first_use is not None:
            counter = arithmetic.add(counter, loop.step, InsertPoint.before(giver))
        if plan.counts is None:
            _append_guarded_trip(loop, arithmetic, counter, giver)
        else:
            giver = _append_trip(loop, counter, giver)
    return grouped


def _append_guarded_trip(
    loop: ForOp, arithmetic: LoopArithmetic, counter: SSAValue, giver: Operation
) -> None:
    """Before `giver`, pass its values through a trip that runs if `counter` is in range."""
    point = InsertPoint.before(giver)
    values = list(giver.operands)
    # Decided first, because the `else` adds uses that are never on the same path.
    copies = copies_needed(giver, values, loop.carried)
    start = YieldOp(*values)
    otherwise = Region(Block([YieldOp(*values)])) if values else None
    more = arithmetic.less(counter, loop.upper, point)
    guard = insert(IfOp(more, loop.result_types, Region(Block([start])), otherwise), point, loop)
    giver.operands = guard.results
    start.location = loop.location
    _append_trip(loop, counter, start, copies)
