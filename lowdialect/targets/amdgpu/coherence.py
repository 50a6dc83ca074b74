"""Passing data to another compute unit: an atomic add, and the caches that lie in between.

An atomic orders nothing but itself, and no cache is kept coherent. On CDNA each die has its own L2,
so a writer runs `buffer_wbl2` and waits for it before the atomic, and a reader runs `buffer_inv`
after it. RDNA writes through, so a writer only waits for its stores; a reader drops both of its
levels. Its workgroups span two compute units, so even their own waves need `buffer_gl0_inv`.
RDNA4 has one instruction for both, `global_inv`, whose scope says how far it reaches.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from lowdialect.algorithms.op_desc import ResourceKind
from lowdialect.targets.amdgpu import buffers
from lowdialect.targets.amdgpu.chips import EXEC, VM, Chip, Feature, Isa
from lowdialect.targets.amdgpu.schema import Trait, V, row, sgpr, vgpr
from lowdialect.targets.numbers import Array
from lowdialect.targets.rows import Cost, Effect, Immediate, Instruction

if TYPE_CHECKING:
    from lowdialect.sim.amdgpu.wave import Wavefront

_COST = Cost(ResourceKind.GLOBAL_MEM, occupancy=4, latency=500)


def invalidations(chip: Chip) -> tuple[str, ...]:
    """The instructions by which a wave comes to see other workgroups' stores, in order."""
    return chip.isa.pick(
        gfx9=("buffer_inv",), gfx11=("buffer_gl1_inv", "buffer_gl0_inv"), gfx12=("global_inv.dev",)
    )


def workgroup_invalidations(chip: Chip) -> tuple[str, ...]:
    """The same, for the stores of its own workgroup."""
    return chip.isa.pick(gfx9=(), gfx11=("buffer_gl0_inv",), gfx12=("global_inv.se",))


def _add(wave: Wavefront, value: Array, *place: Array, offset: int) -> Any:
    addresses, lanes = buffers.locate(wave, 4, offset, *place)
    old = np.zeros(wave.size, np.uint32)
    yield from wave.take_turn()
    for lane in np.flatnonzero(lanes):
        old[lane] = wave.atomic_add(int(addresses[lane]), int(value[lane]))
    return old


def _invalidate(names: Sequence[str], wave: Wavefront) -> None:
    for name in names:
        wave.caches.invalidate(name)


def _invalidating_rows(chip: Chip) -> Iterator[Instruction]:
    make = partial(row, effects=Effect.ORDERS)
    if chip.isa is Isa.GFX12:
        reached: tuple[str, ...] = ()
        for scope in ("se", "dev"):
            reached += (f"global_inv.{scope}",)
            asm = f"global_inv scope:SCOPE_{scope.upper()}"
            yield make(reached[-1], asm, partial(_invalidate, reached), counter=VM.name)
    else:
        for name in invalidations(chip):
            yield make(name, name + " sc1" * chip.cdna, partial(_invalidate, [name]))


def rows(chip: Chip) -> Iterator[Instruction]:
    opcode, returning = chip.isa.pick(
        gfx9=("buffer_atomic_add", "sc0"),
        gfx11=("buffer_atomic_add_u32", "glc"),
        gfx12=("buffer_atomic_add_u32", "th:TH_ATOMIC_RETURN scope:SCOPE_DEV"),
    )
    yield row(
        "buffer_atomic_add_rtn",
        f"{opcode} {{d}}, {{vaddr}}, {{resource}}, {{zero}} offen{{offset:named}} {returning}",
        _add,
        (Trait.VMEM, Trait.STORE),
        results={"d": vgpr(tied="value")},
        operands={"value": V, "resource": sgpr(4), "vaddr": V},
        immediates={"offset": Immediate(0, chip.offset_limit - 1, default=0)},
        effects=Effect.READS_GLOBAL | Effect.WRITES_GLOBAL,
        reads_state=(EXEC,),
        counter=VM.name,
        cost=_COST,
    )
    yield from _invalidating_rows(chip)
    if chip.has(Feature.WRITE_BACK_L2):
        yield row(
            "buffer_wbl2",
            "buffer_wbl2 sc1",
            lambda wave: wave.caches.write_back(),
            effects=Effect.ORDERS,
            counter=VM.name,
            cost=_COST,
        )
