"""A claim of work, as it lies in shared memory: a cluster's x, y and z, and whether it got one."""

from math import prod

from xdsl.ir import SSAValue

from lowdialect.algorithms.integers import Index, select
from lowdialect.algorithms.tiles.dynamic import CLAIM_BYTES, ticket_cluster
from lowpasses.select.machine import Machine
from lowpasses.select.values import SharedSlot, Step


def claim_slot(step: Step) -> SharedSlot:
    (slot,) = step.slots
    if slot.tile.lines * slot.tile.line_bytes != CLAIM_BYTES:
        raise step.refuse("needs a buffer of 1x4xi32")
    return slot


def claim_words(m: Machine, step: Step, drawn: Index) -> list[SSAValue]:
    """The launched clusters start on the first tickets, so the counter hands out the rest."""
    clusters_m, clusters_n = step.indices
    ticket = drawn + prod(m.launch.grid) // prod(m.launch.cluster)
    words = (*ticket_cluster(ticket, clusters_m), 0, select(ticket < clusters_m * clusters_n, 1, 0))
    return list(map(m.ssa, words))
