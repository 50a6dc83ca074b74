"""Atomic adds that order nothing, in global memory and in LDS."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from itertools import product
from typing import TYPE_CHECKING

import numpy as np

from lowdialect.algorithms.op_desc import ResourceKind
from lowdialect.dtypes import numpy_dtype
from lowdialect.targets.amdgpu.addressing import SCOPE, Addressing, addressings
from lowdialect.targets.amdgpu.chips import EXEC, LGKM, VM, Chip, Feature, Isa
from lowdialect.targets.amdgpu.schema import Trait, V, row, vgpr
from lowdialect.targets.numbers import Array
from lowdialect.targets.rows import Cost, Effect, Immediate, Instruction

if TYPE_CHECKING:
    from lowdialect.sim.amdgpu.wave import Wavefront
    from lowdialect.sim.memory import GlobalMemory, LocalMemory

_DWORD = 4
_UPDATES_GLOBAL = Effect.READS_GLOBAL | Effect.WRITES_GLOBAL


def _word_add(chip: Chip, form: Addressing, kind: str) -> Instruction:
    """It returns nothing, so it counts as a store. Its scope is the device."""

    def meaning(wave: Wavefront, *values: Array, offset: int) -> None:
        value, place = form.without_value(values)
        addresses, lanes = form.locate(wave, _DWORD, offset, *place)
        data = value[lanes].view(np.float32 if kind == "f32" else np.uint32)
        wave.grid.memory.accumulate(wave.event, addresses[lanes], data)

    name = f"{form.space}_atomic_add_{kind}"
    opcode = name.removesuffix("_u32") if chip.cdna else name
    scope = " scope:SCOPE_DEV" * (chip.isa is Isa.GFX12)
    return form.row(
        chip,
        name + form.suffix,
        f"{opcode} {form.spelled('{value}, ')}{scope}",
        _DWORD,
        Trait.STORE,
        meaning=meaning,
        operands=form.with_value(V),
        effects=_UPDATES_GLOBAL,
        counter=chip.store_counter,
    )


def _add_pairs(
    wave: Wavefront,
    memory: GlobalMemory | LocalMemory,
    addresses: Array,
    lanes: Array,
    pairs: Array,
) -> Array:
    """Lane by lane, add two 16-bit floats to a word. Gives the words as each lane found them."""
    old = np.zeros(wave.size, np.uint32)
    for lane in np.flatnonzero(lanes):
        word = memory.atomic(wave.event, int(addresses[lane]))
        old[lane] = word[0]
        word.view(pairs.dtype)[...] += pairs[lane]
    return old


def _pairs(value: Array, dtype: str) -> Array:
    return np.ascontiguousarray(value).view(numpy_dtype(dtype)).reshape(-1, 2)


def _pair_add(chip: Chip, form: Addressing, dtype: str, returns: bool) -> Instruction:
    def meaning(wave: Wavefront, *values: Array, offset: int, scope: int) -> Array:
        value, place = form.without_value(values)
        addresses, lanes = form.locate(wave, _DWORD, offset, *place)
        return _add_pairs(wave, wave.grid.memory, addresses, lanes, _pairs(value, dtype))

    opcode = f"{form.space}_atomic_pk_add_{dtype}"
    # A buffer atomic returns the old value in the registers of its data.
    result = vgpr(tied="value") if form.is_buffer else V
    head = opcode + " {d}," * (returns and not form.is_buffer)
    returning, scope = ("sc0", "system") if chip.cdna else ("th:TH_ATOMIC_RETURN", "scope")
    return form.row(
        chip,
        opcode + "_rtn" * returns + form.suffix,
        f"{head} {form.spelled('{value}, ')}{f' {returning}' * returns}{{scope:{scope}}}",
        _DWORD,
        Trait.STORE,
        meaning=meaning,
        results={"d": result} if returns else {},
        operands=form.with_value(V),
        immediates={"scope": SCOPE},
        effects=_UPDATES_GLOBAL,
        counter=VM.name if returns else chip.store_counter,
    )


def _add_in_lds(dtype: str, wave: Wavefront, address: Array, value: Array, offset: int) -> Array:
    shared = wave.workgroup.shared
    return _add_pairs(wave, shared, address + offset, wave.active, _pairs(value, dtype))


def _lds_pair_add(dtype: str, returns: bool) -> Instruction:
    name = f"ds_pk_add{'_rtn' * returns}_{dtype}"
    return row(
        name,
        f"{name}{' {d},' * returns} {{address}}, {{value}}{{offset:named}}",
        partial(_add_in_lds, dtype),
        (Trait.LDS, Trait.STORE),
        results={"d": V} if returns else {},
        operands={"address": V, "value": V},
        immediates={"offset": Immediate(0, 0xFFFF, default=0)},
        effects=Effect.READS_SHARED | Effect.WRITES_SHARED,
        reads_state=(EXEC,),
        counter=LGKM.name,
        cost=Cost(ResourceKind.LDS, occupancy=4, latency=64),
    )


def rows(chip: Chip) -> Iterator[Instruction]:
    for form, kind in product(addressings(chip), ("f32", "u32")):
        yield _word_add(chip, form, kind)
    if chip.isa is Isa.GFX11:
        return
    buffers_lack_bf16 = chip.cdna and not chip.has(Feature.CDNA4)
    for dtype, returns in product(("f16", "bf16"), (False, True)):
        yield _lds_pair_add(dtype, returns)
        for form in addressings(chip):
            if not (form.is_buffer and dtype == "bf16" and buffers_lack_bf16):
                yield _pair_add(chip, form, dtype, returns)
