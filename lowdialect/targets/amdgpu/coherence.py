"""Passing data to another compute unit: an atomic add, and the caches that lie in between.

An atomic orders nothing but itself, and no cache is kept coherent. On CDNA each die has its own L2,
so a writer runs `buffer_wbl2` and waits for it before the atomic, and a reader runs `buffer_inv`
after it. RDNA writes through, so a writer only waits for its stores; a reader drops both of its
levels. Its workgroups span two compute units, so even their own waves need `buffer_gl0_inv`.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from lowdialect.algorithms.op_desc import ResourceKind
from lowdialect.targets.amdgpu import buffers
from lowdialect.targets.amdgpu.chips import EXEC, VM, Chip
from lowdialect.targets.amdgpu.schema import Trait, V, row, sgpr, vgpr
from lowdialect.targets.numbers import Array
from lowdialect.targets.rows import Cost, Effect, Immediate, Instruction

if TYPE_CHECKING:
    from lowdialect.sim.amdgpu.wave import Wavefront
    from lowdialect.sim.ordering import Clock, Event

_COST = Cost(ResourceKind.GLOBAL_MEM, occupancy=4, latency=500)


def invalidations(chip: Chip) -> tuple[str, ...]:
    """The instructions by which a wave comes to see other workgroups' stores, in order."""
    return ("buffer_inv",) if chip.cdna else ("buffer_gl1_inv", "buffer_gl0_inv")


class _WriteBack(NamedTuple):
    event: Event
    finished: Clock
    """The stores that its wave knew to be over."""
    queued: frozenset[Event]
    """That wave's own, which go ahead of it."""

    def covers(self, write: Event) -> bool:
        return write in self.queued or self.finished.knows(write.agent, write.time)


class Caches:
    """Which stores of other waves a simulated wave is sure to see."""

    def __init__(self, wave: Wavefront) -> None:
        self.wave = wave
        self._fresh: dict[str, Clock] = {}
        """For each cache, what the wave knew when it last invalidated it."""

    def invalidate(self, name: str) -> None:
        self._fresh[name] = self.wave.release()

    def write_back(self) -> None:
        wave = self.wave
        record = _WriteBack(wave.event, wave.release(), frozenset(wave.queues[VM.name]))
        wave.workgroup.state.setdefault(_WriteBack, []).append(record)

    def _is_fresh(self, name: str, event: Event) -> bool:
        return name in self._fresh and self._fresh[name].knows(event.agent, event.time)

    def hide(self, write: Event) -> str:
        """Why a load may miss a store that is ordered before it, if it may."""
        wave, home = self.wave, write.wave.workgroup
        is_near = home is wave.workgroup
        if write.wave is wave or (is_near and wave.chip.cdna):
            return ""
        arrivals = [write]
        if wave.chip.cdna:
            records = (each for each in home.state.get(_WriteBack, ()) if each.covers(write))
            arrivals = [r.event for r in records if wave.clock.knows(r.event.agent, r.event.time)]
            if not arrivals:
                return "the writer finished no buffer_wbl2 before handing it over"
        for name in invalidations(wave.chip)[-1 if is_near else 0 :]:
            if not any(self._is_fresh(name, event) for event in arrivals):
                return f"the reader passed no {name} after the {'barrier' if is_near else 'atomic'}"
        return ""


def _add(wave: Wavefront, value: Array, *place: Array, offset: int) -> Any:
    from lowdialect.sim.ordering import Clock
    from lowdialect.sim.wave import TURN

    addresses, lanes = buffers.locate(wave, 4, offset, *place)
    event, memory, old = wave.event, wave.grid.memory, np.zeros(wave.size, np.uint32)
    yield TURN
    for lane in np.flatnonzero(lanes):
        word = memory.atomic(event, address := int(addresses[lane]))
        old[lane] = word[0]
        word += value[lane]
        released = memory.released.setdefault(address, Clock())
        wave.clock.join(released)
        released.join(wave.release())
    return old


def _invalidate(name: str, wave: Wavefront) -> None:
    wave.caches.invalidate(name)


def rows(chip: Chip) -> Iterator[Instruction]:
    opcode, returning = (
        ("buffer_atomic_add", "sc0") if chip.cdna else ("buffer_atomic_add_u32", "glc")
    )
    yield row(
        "buffer_atomic_add_rtn",
        f"{opcode} {{d}}, {{vaddr}}, {{resource}}, 0 offen{{offset:named}} {returning}",
        _add,
        (Trait.VMEM, Trait.STORE),
        results={"d": vgpr(tied="value")},
        operands={"value": V, "resource": sgpr(4), "vaddr": V},
        immediates={"offset": Immediate(0, 4095, default=0)},
        effects=Effect.READS_GLOBAL | Effect.WRITES_GLOBAL,
        reads_state=(EXEC,),
        counter=VM.name,
        cost=_COST,
    )
    for name in invalidations(chip):
        asm = f"{name} sc1" if chip.cdna else name
        yield row(name, asm, partial(_invalidate, name), effects=Effect.ORDERS)
    if chip.cdna:
        yield row(
            "buffer_wbl2",
            "buffer_wbl2 sc1",
            lambda wave: wave.caches.write_back(),
            effects=Effect.ORDERS,
            counter=VM.name,
            cost=_COST,
        )
