"""What a code object says about a kernel: a descriptor for the GPU, and metadata for the host."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import prod

from lowdialect import low
from lowdialect.low.amdgpu import placed
from lowdialect.low.amdgpu.checks import largest_workgroup
from lowdialect.low.amdgpu.inputs import (
    DISPATCH_POINTER,
    KERNARG_POINTER,
    Entry,
    KernargSlot,
    entry_state,
    kernarg_layout,
    kernarg_size,
)
from lowdialect.targets.amdgpu.chips import AGPR, SGPR, VGPR, Chip

_KEEP_DENORMALS = 3


@dataclass(frozen=True)
class Footprint:
    """What an allocated kernel asks of the chip and of the launch."""

    kernel: low.KernelDefOp
    chip: Chip
    entry: Entry
    slots: Sequence[KernargSlot]
    sgprs: int
    vgprs: int
    agprs: int
    shared_bytes: int
    workgroup_size: int
    """The kernel's own, or else the largest that fits."""

    @staticmethod
    def of(kernel: low.KernelDefOp) -> Footprint:
        used = placed.registers_used(kernel)
        entry = entry_state(kernel)
        return Footprint(
            kernel,
            placed.chip_of(kernel),
            entry,
            kernarg_layout(kernel),
            sgprs=max(used[SGPR], entry.sgprs),
            vgprs=used[VGPR],
            agprs=used[AGPR],
            shared_bytes=low.storage_layout(kernel).totals.get("workgroup", 0),
            workgroup_size=prod(kernel.workgroup_size or [largest_workgroup(kernel, used)]),
        )

    @property
    def vector_registers(self) -> int:
        return self.chip.vector_registers(self.vgprs, self.agprs)


def descriptor(footprint: Footprint) -> Iterator[str]:
    chip = footprint.chip
    entry = footprint.entry
    fields = {
        "kernarg_size": kernarg_size(footprint.slots),
        "group_segment_fixed_size": footprint.shared_bytes,
        "user_sgpr_count": entry.user_sgprs,
        "user_sgpr_dispatch_ptr": DISPATCH_POINTER in entry.places,
        "user_sgpr_kernarg_segment_ptr": KERNARG_POINTER in entry.places,
        **{
            f"system_sgpr_workgroup_id_{axis}": f"amdgpu.workgroup_id.{axis}" in entry.workgroup_ids
            for axis in "xyz"
        },
        "system_vgpr_workitem_id": entry.workitem_axes - 1,
        "next_free_vgpr": footprint.vector_registers,
        "next_free_sgpr": footprint.sgprs,
        "float_denorm_mode_32": _KEEP_DENORMALS,
    }
    if chip.agprs:
        fields["accum_offset"] = chip.accumulator_offset(footprint.vgprs)
    if 32 in chip.wave_sizes:
        fields["wavefront_size32"] = footprint.kernel.wave_size == 32
    yield from (".p2align 6", f".amdhsa_kernel {footprint.kernel.exported_name}")
    yield from (f"  .amdhsa_{name} {int(value)}" for name, value in fields.items())
    yield ".end_amdhsa_kernel"


def metadata(target: str, footprints: Sequence[Footprint]) -> Iterator[str]:
    yield from (".amdgpu_metadata", "amdhsa.version: [1, 2]", f"amdhsa.target: '{target}'")
    yield "amdhsa.kernels:"
    for footprint in footprints:
        first, *rest = _kernel_entry(footprint)
        yield from (f"  - {first}", *(f"    {line}" for line in rest))
    yield ".end_amdgpu_metadata"


def _kernel_entry(footprint: Footprint) -> Iterator[str]:
    kernel = footprint.kernel
    chip = footprint.chip
    fields = {
        # Without the tag, LLVM reads a kernel named `true` or `inf` as a truth or a number.
        "name": f"!str {kernel.exported_name}",
        "symbol": f"!str {kernel.exported_name}.kd",
        "kernarg_segment_size": kernarg_size(footprint.slots),
        "kernarg_segment_align": 8,
        "group_segment_fixed_size": footprint.shared_bytes,
        "private_segment_fixed_size": 0,
        "wavefront_size": kernel.wave_size,
        "sgpr_count": footprint.sgprs + chip.reserved_sgprs,
        "vgpr_count": footprint.vector_registers,
        "agpr_count": footprint.agprs if chip.agprs else None,
        "max_flat_workgroup_size": footprint.workgroup_size,
        "reqd_workgroup_size": kernel.workgroup_size and list(kernel.workgroup_size),
    }
    yield from (f".{name}: {value}" for name, value in fields.items() if value is not None)
    yield ".args:" if footprint.slots else ".args: []"
    for offset, size, is_pointer in sorted(footprint.slots):
        kind = "global_buffer, .address_space: global" if is_pointer else "by_value"
        yield f"  - {{.offset: {offset}, .size: {size}, .value_kind: {kind}}}"
