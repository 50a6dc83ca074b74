"""Where a kernel's inputs lie when it starts: live-ins in registers, and arguments in memory."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

from lowdialect import low
from lowdialect.abi import Abi
from lowdialect.algorithms.integers import round_up
from lowdialect.diagnostics import OpError, errors_at
from lowdialect.low.amdgpu.placed import chip_of
from lowdialect.targets.amdgpu.chips import SGPR, Feature

DISPATCH_POINTER = "amdgpu.dispatch_ptr"
KERNARG_POINTER = "amdgpu.kernarg_segment_ptr"
WORKGROUP_IDS = tuple(f"amdgpu.workgroup_id.{axis}" for axis in "xyz")

_POINTER_BYTES = 8
_KERNARG_LIMIT = 1 << 20
"""A scalar load's offset reaches no further."""
_WORKITEM_AXES = {
    "amdgpu.workitem_id.x": 1,
    "amdgpu.workitem_id.packed.xy": 2,
    "amdgpu.workitem_id.packed.xyz": 3,
}


@dataclass(frozen=True)
class Entry:
    """A kernel's entry state: the registers that the hardware fills before it starts."""

    places: Mapping[str, int]
    """The first register of each live-in that it fills, whether or not the kernel names it."""
    user_sgprs: int
    sgprs: int
    """The user SGPRs, and the workgroup ids after them."""
    workgroup_ids: Sequence[str]
    """Those that the hardware is asked for, in SGPRs or in trap registers."""
    workitem_axes: int


def entry_state(kernel: low.KernelDefOp) -> Entry:
    """The registers that the hardware fills before a kernel starts.

    Pointers pack from s0, and workgroup ids follow. v0 holds x | y << 10 | z << 20.
    """
    live_ins = {op.key: op for op in kernel.body.blocks[0].ops if isinstance(op, low.LiveInOp)}
    pointers = [key for key in (DISPATCH_POINTER, KERNARG_POINTER) if key in live_ins]
    ids = _workgroup_ids(kernel, live_ins)
    in_sgprs = [] if chip_of(kernel).has(Feature.IDS_IN_TRAP_REGISTERS) else ids
    user_sgprs = 2 * len(pointers)
    if chip_of(kernel).has(Feature.SIXTEEN_SGPRS):
        user_sgprs = 16 - len(ids)
    places = {key: 2 * index for index, key in enumerate(pointers)}
    places |= {key: user_sgprs + index for index, key in enumerate(in_sgprs)}
    places |= {key: 0 for key in (*_WORKITEM_AXES, "amdgpu.m0") if key in live_ins}
    for key, op in live_ins.items():
        if key in WORKGROUP_IDS and key not in places:
            hint = f"read it with {kernel.table.rows[key].short_name}, or run amdgpu-lower-abi"
            raise OpError(op, f"on {chip_of(kernel).name} no SGPR holds {key}; {hint}")
        if key not in places:
            raise OpError(
                op,
                f"{key} has no register of its own, since v0 packs all work-item ids; "
                "run amdgpu-lower-abi to unpack it",
            )
    axes = max(_WORKITEM_AXES.get(key, 1) for key in places)
    return Entry(places, user_sgprs, user_sgprs + len(in_sgprs), ids, axes)


def _workgroup_ids(kernel: low.KernelDefOp, live_ins: Iterable[str]) -> list[str]:
    """The workgroup ids to ask the hardware for: x, and those that the kernel reads."""
    read = {WORKGROUP_IDS[0], *live_ins}
    if chip_of(kernel).has(Feature.IDS_IN_TRAP_REGISTERS):
        read.update(op.key for op in kernel.walk() if isinstance(op, low.RowOp))
    return [key for key in WORKGROUP_IDS if key in read]


def live_in_places(kernel: low.KernelDefOp) -> dict[low.LiveInOp, int]:
    """The first register of each of the kernel's live-ins."""
    places = entry_state(kernel).places
    return {op: places[op.key] for op in kernel.body.blocks[0].ops if isinstance(op, low.LiveInOp)}


class KernargSlot(NamedTuple):
    """One parameter's place in the kernarg segment."""

    offset: int
    size: int
    is_pointer: bool

    @property
    def end(self) -> int:
        return self.offset + self.size


def kernarg_layout(kernel: low.KernelDefOp) -> list[KernargSlot]:
    """A slot for each parameter: the resources in index order, and then the scalars.

    Offsets that `abi_layout` records in Loom's form stand. Otherwise the parameters follow each
    other, each aligned to its size: those of the launch contract, or else those of the signature.
    """
    layout = kernel.layout
    if "resource_offsets" in layout or "direct_arg_offsets" in layout:
        return _recorded(kernel, layout)
    with errors_at(kernel):
        abi = Abi.from_layout(layout)
    if abi is not None:
        return _packed(4 if parameter.is_scalar else None for parameter in abi.parameters)
    resources = [op for op in kernel.body.blocks[0].ops if isinstance(op, low.ResourceOp)]
    count = max((op.position + 1 for op in resources), default=0)
    if count * _POINTER_BYTES > _KERNARG_LIMIT:
        raise OpError(kernel, f"resource {count - 1} lies beyond the kernel's arguments")
    return _packed([*[None] * count, *(_scalar_size(kernel, t) for t in kernel.argument_types)])


def _scalar_size(kernel: low.KernelDefOp, type: Any) -> int | None:
    """An argument's bytes. None for `sgpr x4`, a buffer descriptor that is passed as a pointer."""
    if not isinstance(type, low.RegType) or type.kind != SGPR or type.count not in (1, 2, 4):
        shown = type.spelling if isinstance(type, low.RegType) else type
        raise OpError(kernel, f"a kernel's argument fills 1, 2 or 4 SGPRs, so it is no {shown}")
    return None if type.count == 4 else 4 * type.count


def _packed(scalar_sizes: Iterable[int | None]) -> list[KernargSlot]:
    slots: list[KernargSlot] = []
    for scalar_size in scalar_sizes:
        size = scalar_size or _POINTER_BYTES
        slots.append(
            KernargSlot(round_up(slots[-1].end if slots else 0, size), size, not scalar_size)
        )
    return slots


def _recorded(kernel: low.KernelDefOp, layout: Mapping[str, Any]) -> list[KernargSlot]:
    def numbers(key: str) -> list[int]:
        found = layout.get(key, [])
        if not isinstance(found, list | tuple) or not all(type(n) is int for n in found):
            raise OpError(kernel, f"{key} in abi_layout must be a list of integers")
        return list(found)

    offsets = numbers("direct_arg_offsets")
    sizes = numbers("direct_arg_sizes")
    if len(offsets) != len(sizes) or not set(sizes) <= {4, 8}:
        raise OpError(kernel, "direct_arg_sizes in abi_layout must give 4 or 8 for each offset")
    slots = [KernargSlot(offset, _POINTER_BYTES, True) for offset in numbers("resource_offsets")]
    slots += [KernargSlot(offset, size, False) for offset, size in zip(offsets, sizes, strict=True)]
    for before, slot in pairwise(
        [KernargSlot(0, 0, False), *sorted(slots, key=lambda s: s.offset)]
    ):
        alignment = _POINTER_BYTES if slot.is_pointer else 4
        if not before.end <= slot.offset < _KERNARG_LIMIT or slot.offset % alignment:
            raise OpError(
                kernel,
                f"abi_layout puts {slot.size} bytes at offset {slot.offset}; choose a multiple of "
                f"{alignment} from {before.end} up to {_KERNARG_LIMIT}",
            )
    return slots


def kernarg_size(slots: Iterable[KernargSlot]) -> int:
    return max((slot.end for slot in slots), default=0)
