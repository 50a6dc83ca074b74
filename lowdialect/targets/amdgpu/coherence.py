"""Passing data to another compute unit: an atomic add, and the caches that lie in between.

An atomic orders nothing but itself, and no cache is kept coherent. On CDNA each die has its own L2,
so a writer runs `buffer_wbl2` and waits for it before the atomic, and a reader runs `buffer_inv`
after it. RDNA writes through, so a writer only waits for its stores; a reader drops both of its
levels. Its workgroups span two compute units, so even their own waves need `buffer_gl0_inv`.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from lowdialect.algorithms.op_desc import ResourceKind
from lowdialect.targets.amdgpu import buffers
from lowdialect.targets.amdgpu.chips import EXEC, VM, Chip, Feature
from lowdialect.targets.amdgpu.schema import Trait, V, row, sgpr, vgpr
from lowdialect.targets.numbers import Array
from lowdialect.targets.rows import Cost, Effect, Immediate, Instruction

if TYPE_CHECKING:
    from lowdialect.sim.amdgpu.wave import Wavefront

_COST = Cost(ResourceKind.GLOBAL_MEM, occupancy=4, latency=500)


def invalidations(chip: Chip) -> tuple[str, ...]:
    """The instructions by which a wave comes to see other workgroups' stores, in order."""
    return chip.isa.pick(gfx9=("buffer_inv",), gfx11=("buffer_gl1_inv", "buffer_gl0_inv"))


def _add(wave: Wavefront, value: Array, *place: Array, offset: int) -> Any:
    addresses, lanes = buffers.locate(wave, 4, offset, *place)
    old = np.zeros(wave.size, np.uint32)
    yield from wave.take_turn()
    for lane in np.flatnonzero(lanes):
        old[lane] = wave.atomic_add(int(addresses[lane]), int(value[lane]))
    return old


def _invalidate(name: str, wave: Wavefront) -> None:
    wave.caches.invalidate(name)


def rows(chip: Chip) -> Iterator[Instruction]:
    opcode, returning = chip.isa.pick(
        gfx9=("buffer_atomic_add", "sc0"), gfx11=("buffer_atomic_add_u32", "glc")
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
        asm = chip.isa.pick(gfx9=f"{name} sc1", gfx11=name)
        yield row(name, asm, partial(_invalidate, name), effects=Effect.ORDERS)
    if chip.has(Feature.WRITE_BACK_L2):
        yield row(
            "buffer_wbl2",
            "buffer_wbl2 sc1",
            lambda wave: wave.caches.write_back(),
            effects=Effect.ORDERS,
            counter=VM.name,
            cost=_COST,
        )
