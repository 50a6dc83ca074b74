"""AMD's descriptor sets."""

from __future__ import annotations

from itertools import chain

from lowdialect.targets.amdgpu import (
    atomics,
    buffers,
    coherence,
    control,
    division,
    environment,
    lanes,
    lds,
    memory,
    mma,
    multiply_add,
    scalar,
    scalar_memory,
    vector,
)
from lowdialect.targets.amdgpu.chips import CHIPS, SGPR
from lowdialect.targets.amdgpu.schema import JUNK, LDS_BASE, S2, S, V, register_classes
from lowdialect.targets.rows import DescriptorSet, LiveIn

_FAMILIES = (
    *(scalar, vector, multiply_add, division, lanes, mma),
    *(buffers, scalar_memory, memory, atomics, coherence, lds),
    *(control, environment),
)
_UNPACKED = tuple(f"amdgpu.workitem_id.{letter}" for letter in "xyz")
_PACKED = ("amdgpu.workitem_id.packed.xy", "amdgpu.workitem_id.packed.xyz")


def _axis_ids(axis: int) -> dict[str, LiveIn]:
    return {
        f"amdgpu.workgroup_id.{'xyz'[axis]}": LiveIn(S, lambda wave: wave.workgroup.id[axis]),
        _UNPACKED[axis]: LiveIn(V, lambda wave: wave.thread_id(axis), excludes=_PACKED),
    }


def _packed_ids(key: str, axes: int) -> LiveIn:
    others = tuple(other for other in (*_UNPACKED, *_PACKED) if other != key)
    return LiveIn(
        V, lambda wave: sum(wave.thread_id(n) << 10 * n for n in range(axes)), excludes=others
    )


_LIVE_INS = {
    "amdgpu.kernarg_segment_ptr": LiveIn(S2, lambda wave: wave.launch.kernarg_address),
    "amdgpu.dispatch_ptr": LiveIn(S2, lambda wave: wave.launch.dispatch_address),
    "amdgpu.m0": LiveIn(LDS_BASE, lambda _: JUNK),
    **{key: live_in for axis in range(3) for key, live_in in _axis_ids(axis).items()},
    **{key: _packed_ids(key, axes) for axes, key in enumerate(_PACKED, start=2)},
}


def _set(name: str, generic: DescriptorSet | None = None) -> DescriptorSet:
    key = f"amdgpu.{name}.core"
    chips = tuple(chip for chip in CHIPS.values() if chip.descriptor_set == key)
    return DescriptorSet(
        key=key,
        processors=chips,
        register_classes=register_classes(chips[0]),
        instructions=lambda: chain.from_iterable(family.rows(chips[0]) for family in _FAMILIES),
        live_ins=_LIVE_INS,
        generic=generic.key if generic else None,
        loop_rows={SGPR: ("amdgpu.s_add_u32", "amdgpu.s_cmp_lt_i32")},
        back_end="amdgpu",
    )


GFX9_4_GENERIC = _set("gfx9_4.generic")
CDNA3 = _set("cdna3", generic=GFX9_4_GENERIC)
CDNA4 = _set("cdna4", generic=GFX9_4_GENERIC)
GFX11_GENERIC = _set("gfx11.generic")
RDNA3 = _set("rdna3", generic=GFX11_GENERIC)
RDNA3_5 = _set("rdna3_5", generic=GFX11_GENERIC)
GFX12_GENERIC = _set("gfx12.generic")
RDNA4 = _set("rdna4", generic=GFX12_GENERIC)
DESCRIPTOR_SETS = (
    *(CDNA3, CDNA4, GFX9_4_GENERIC),
    *(RDNA3, RDNA3_5, GFX11_GENERIC),
    *(RDNA4, GFX12_GENERIC),
)

UNSUPPORTED_SETS = tuple(
    f"amdgpu.{name}.core" for name in ("rdna4.gfx125x", "rdna4.gfx1251", "gfx12_5.generic")
)
"""Sets that Loom has, and we do not."""
