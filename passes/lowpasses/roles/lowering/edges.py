"""Edges that keep a pipelined loop from holding two results of one product."""

from collections.abc import Iterator

from xdsl.ir import Block, Operation, SSAValue

from lowdialect import sched
from lowdialect.sched.annotations import desc_of, name_of
from lowdialect.sched.attributes import NamedEdge
from lowdialect.sched.compute_steps import ElementwiseOp
from lowpasses.tile.program import users


def register_edges(body: Block, *, one_at_a_time: bool) -> list[NamedEdge]:
    """A product that starts from zero waits until its last result has been used up.

    A second result would take as many registers again, and a move for each, and `ptxas` would then
    serialise the wgmmas. It also waits for the maps that rescale other accumulators, so that the
    products of a chain start back to back. With `one_at_a_time`, all such products take turns in
    the same registers.
    """
    products = [op for op in body.ops if isinstance(op, sched.MmaOp)]
    rescales = [op.acc.owner for op in products if isinstance(op.acc.owner, ElementwiseOp)]
    zeros = {op.result for op in body.ops if isinstance(op, sched.ZeroOp)}
    fresh = [op for op in products if op.acc in zeros]
    before = fresh[-1:] + fresh[:-1] if one_at_a_time else fresh
    return [
        NamedEdge(name_of(user), name_of(op), "anti", distance=int(not last.is_before_in_block(op)))
        for op, last in zip(fresh, before, strict=True)
        for user in dict.fromkeys([*_last_users(last.result), *(rescales if last is op else ())])
        if user.parent is body
    ]


def _last_users(value: SSAValue) -> Iterator[Operation]:
    """Of a fragment, and of those that maps and further products leave in its registers."""
    for user in users(value):
        continues = isinstance(user, sched.MmaOp) and isinstance(value.owner, sched.MmaOp)
        overwrites = isinstance(user, ElementwiseOp) and user.result.type == value.type
        if user.results and (continues or overwrites or desc_of(user) is None):
            later = list(_last_users(user.results[0]))
            yield from later if later or desc_of(user) is None else [user]
        elif desc_of(user) is not None and not isinstance(user, sched.MmaOp):
            yield user
