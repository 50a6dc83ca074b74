"""Claims of work from an atomic counter. With no rings, a barrier passes a claim between waves."""

from __future__ import annotations

from typing import TYPE_CHECKING

from lowdialect.algorithms.integers import equal
from lowdialect.algorithms.tiles.dynamic import CLAIM_BYTES
from lowpasses.select.claims import claim_slot, claim_words
from lowpasses.select.values import Step, Value, units_of
from lowpasses.select.workspace import counter_word

if TYPE_CHECKING:
    from lowpasses.amdgpu.selection.machine import AmdMachine


def emit_claim(m: AmdMachine, step: Step) -> list[Value]:
    """Every wave issues both accesses, as counted waits expect, but only one thread takes part."""
    slot = claim_slot(step)
    is_first = equal(step.warpgroup.thread, 0)
    drawn = m.from_first_lane(m.add_one(counter_word(m, step, 0, 0), is_first))
    words = map(m.vector, claim_words(m, step, drawn))
    m.store_shared(slot.address, m.join(units_of(*words)), CLAIM_BYTES, is_first)
    return []


def emit_claimed(m: AmdMachine, step: Step) -> list[Value]:
    x, y, _, got = units_of(m.load_shared(claim_slot(step).address, CLAIM_BYTES))
    return [m.from_first_lane(m.join([unit])) for unit in (x, y, got)]
