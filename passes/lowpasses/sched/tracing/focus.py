"""Cuts a schedule down to the control flow that concerns some of its buffers.

A sample varies few choices at a time. But the shortest way from one access to the next may skip
every loop and branch between them, and a barrier in any of those would hide the hazard. So each
buffer gets a sample of its own, in which those that do not concern it are left out.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from xdsl.dialects import scf
from xdsl.ir import Operation, SSAValue

from lowdialect.sched.annotations import cursors_of
from lowdialect.sched.control import controls_of, reached
from lowdialect.sched.program import SchedProgram

Links = Sequence[tuple[SSAValue, SSAValue]]


class Focus(NamedTuple):
    """Buffers, and the loops and branches that neither hold nor steer an access to them."""

    buffers: frozenset[str]
    unrelated: frozenset[Operation]


def focuses(program: SchedProgram, controls: Sequence[Operation], links: Links) -> list[Focus]:
    """For the buffers that no ring guards. `links` lead from each value to its sources."""
    accesses = defaultdict[str, list[Operation]](list)
    for op in program.body.walk():
        for access in program.accesses(op):
            if program.ring_of(access.buffer) is None:
                accesses[access.buffer].append(op)
    groups = defaultdict[frozenset[Operation], set[str]](set)
    for buffer, ops in accesses.items():
        groups[_unrelated(ops, controls, links)].add(buffer)
    return [Focus(frozenset(buffers), ops) for ops, buffers in groups.items() if ops]


def _unrelated(
    accesses: Sequence[Operation], controls: Sequence[Operation], links: Links
) -> frozenset[Operation]:
    around = {op for op in controls if any(map(op.is_ancestor, accesses))}
    cursors = [cursor for op in accesses for cursor in cursors_of(op)]
    steering = reached([*cursors, *(value for op in around for value in controls_of(op))], links)
    return frozenset(
        op
        for op in controls
        if isinstance(op, scf.ForOp | scf.IfOp)
        if op not in around and steering.isdisjoint(op.results)
    )
