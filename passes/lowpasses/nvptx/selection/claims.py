"""Atoms by which blocks claim work, and wait for each other."""

from __future__ import annotations

from math import prod
from typing import TYPE_CHECKING

from lowdialect.abi import TIMED_OUT
from lowdialect.algorithms.integers import Index, minimum, select
from lowdialect.algorithms.tiles.dynamic import CLAIM_BYTES
from lowpasses.builder.integers import Int, split
from lowpasses.select.claims import claim_slot, claim_words
from lowpasses.select.values import SharedSlot, Step, Value, units_of
from lowpasses.select.workspace import counter_word

if TYPE_CHECKING:
    from lowpasses.nvptx.selection.machine import NvptxMachine


def _ring_slot(step: Step) -> SharedSlot:
    if (slot := claim_slot(step)).ring is None:
        raise step.refuse("needs a buffer of 1x4xi32 in a ring")
    return slot


def claim_by_counter(m: NvptxMachine, step: Step) -> list[Value]:
    slot = _ring_slot(step)
    blocks = prod(m.launch.cluster)
    claim = m.join(units_of(*claim_words(m, step, m.count_once(counter_word(m, step, 0, 0)))))
    if blocks == 1:
        m.store_shared(slot.address, claim, CLAIM_BYTES, m.elected)
        return []
    with m.when(m.lane < blocks):
        m.emit(
            "st.cluster.v4.b32",
            m.pure("nvptx.mapa", m.ssa(slot.address), m.ssa(m.lane % blocks)),
            claim,
        )
    return []


def claim_by_cancelling(m: NvptxMachine, step: Step) -> list[Value]:
    slot = _ring_slot(step)
    with m.when(m.elected):
        name = f"clc.try_cancel{'.multicast' * (prod(m.launch.cluster) > 1)}"
        m.emit(name, slot.address, m.rings.full_barrier(slot.ring or "", slot.number))
    return []


def read_claim(m: NvptxMachine, step: Step) -> list[Value]:
    base, offset = split(_ring_slot(step).address)
    (claim,) = m.emit("ld.shared.v4.b32", base, offset=offset)
    if is_cancelled := m.target.claims == "cancel":
        (claim,) = m.emit("clc.decode", claim)
        m.emit("fence.proxy.async")  # The engine overwrites this slot next.
    x, y, _, got = (m.from_first_lane(m.join([unit])) for unit in units_of(claim))
    cluster_x, cluster_y = m.launch.cluster if is_cancelled else (1, 1)
    return [x // cluster_x, y // cluster_y, got]


def await_signals(m: NvptxMachine, step: Step) -> list[Value]:
    counter, count = step.indices
    address, offset = m.global_address(counter_word(m, step, counter, m.wave), (0, 0))
    m.emit("spin.ge.u32", address, count, offset=offset)
    return []


def poll_signals(m: NvptxMachine, step: Step) -> list[Value]:
    return [_is_in_time(m, _poll(m, step, m.wave))]


def poll_team_signals(m: NvptxMachine, step: Step) -> list[Value]:
    """Each lane polls one warp's word. A word settles for good, so all warps see the same."""
    warps = step.warpgroup.config.warpgroup_warps
    first_warp = m.wave - step.warpgroup.warp
    rounds = (warps - 1).bit_length()
    word = _poll(m, step, first_warp + minimum(m.lane % (1 << rounds), warps - 1))
    m.emit("bar.warp.sync")  # Orders each lane after the acquire of the lane that polled its word.
    for bit in range(rounds):
        word |= Int(m, m.exchange(m.ssa(word), 1 << bit))
    return [_is_in_time(m, word)]


def _poll(m: NvptxMachine, step: Step, warp: Index) -> Index:
    counter, count = step.indices
    address, offset = m.global_address(counter_word(m, step, counter, warp), (0, 0))
    return Int(m, m.emit("poll.ge.u32", address, count, offset=offset)[0])


def _is_in_time(m: NvptxMachine, word: Index) -> Index:
    return select(m.from_first_lane(word) < TIMED_OUT, 1, 0)
