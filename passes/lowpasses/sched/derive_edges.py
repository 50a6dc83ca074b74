"""`sched-derive-edges`: writes each loop's dependences into the IR."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from lowdialect.sched.annotations import (
    AS_WRITTEN,
    DERIVED_EDGES,
    NAME,
    OUTCOME,
    STAGE,
    STRATEGY,
    WAITS_DERIVED,
    set_note,
)
from lowdialect.sched.attributes import EdgeAttr, NamedEdge
from lowdialect.sched.program import programs
from lowdialect.sched.structure import KernelOp
from lowpasses.sched.loops import Loop, scheduled_loops


def awaits_order(loop: Loop) -> bool:
    """Whether a loop is still to be scheduled.

    One that names a strategy is. So are the others of a function with no waits yet, unless their
    ops have been given stages by hand.
    """
    attributes = loop.op.attributes
    owner = loop.program.op
    if OUTCOME in attributes or AS_WRITTEN in attributes:
        return False
    is_open = not isinstance(owner, KernelOp) and WAITS_DERIVED not in owner.attributes
    is_placed = any(STAGE in op.attributes for op in loop.ops)
    return STRATEGY in attributes or (is_open and not is_placed)


def write_edges(loop: Loop) -> None:
    loop.check_schedulable()
    names = loop.names
    edges = [
        NamedEdge(names[producer], names[consumer], kind.lower(), distance, latency, registers)
        for producer, consumer, kind, distance, latency, registers in loop.derived_edges()
    ]
    for op, name in zip(loop.ops, names, strict=True):
        set_note(op, NAME, name)
    set_note(loop.op, DERIVED_EDGES, [EdgeAttr(edge) for edge in edges])


@dataclass(frozen=True)
class DeriveEdgesPass(ModulePass):
    """Name a loop's ops, and list the flow, anti and output dependences among them."""

    name = "sched-derive-edges"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for program in programs(op):
            for loop in filter(awaits_order, scheduled_loops(program)):
                if DERIVED_EDGES not in loop.op.attributes:
                    write_edges(loop)
