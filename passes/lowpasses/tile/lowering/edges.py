"""Edges that keep a pipelined loop from holding two results of one product."""

from collections.abc import Iterator

from xdsl.ir import Block, Operation, SSAValue

from lowdialect import sched
from lowdialect.sched.annotations import desc_of, name_of
from lowdialect.sched.attributes import NamedEdge
from lowdialect.sched.compute_steps import ElementwiseOp
from lowpasses.tile.program import users


def register_edges(body: Block) -> list[NamedEdge]:
    """A product that starts from zero waits until its last result has been used up.

    A second result would take as many registers again, and a move for each, and `ptxas` would then
    serialise the wgmmas. It also waits for the maps that rescale other accumulators, so that the
    products of a chain start back to back.
    """
    products = [op for op in body.ops if isinstance(op, sched.MmaOp)]
    rescales = [op.acc.owner for op in products if isinstance(op.acc.owner, ElementwiseOp)]
    return [
        NamedEdge(name_of(user), name_of(fresh), "anti", distance=1)
        for fresh in products
        if isinstance(fresh.acc.owner, sched.ZeroOp) and fresh.acc.owner.parent is body
        for user in dict.fromkeys([*_last_users(fresh.result), *rescales])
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
