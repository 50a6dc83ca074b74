"""All that a launch needs of a kernel, as plain data that can be stored or sent to a process."""

from __future__ import annotations

from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from lowdialect.abi import Abi
from lowdialect.low import KernelDefOp, storage_layout
from lowpasses.nvptx.emit.ptx import emit_ptx, entry_name


@dataclass(frozen=True)
class Image:
    """A kernel's code, launch dimensions and launch contract."""

    name: str
    processor: str
    ptx: str
    """Empty for an AMD kernel."""
    block: tuple[int, ...]
    cluster: tuple[int, ...]
    shared_bytes: int
    layout: dict[str, Any]
    code_object: str = ""
    """Of an AMD kernel, in base64."""
    kernarg_order: Sequence[int] = ()
    """An AMD kernel's parameters by their offsets, which is the order that HIP takes them in."""

    @staticmethod
    def of(kernel: KernelDefOp) -> Image:
        shared = Image(
            kernel.exported_name,
            kernel.architecture,
            "",
            kernel.workgroup_size or (1, 1, 1),
            kernel.cluster_size or (1, 1, 1),
            storage_layout(kernel).totals.get("workgroup", 0),
            kernel.layout,
        )
        if kernel.table.back_end == "nvptx":
            return replace(shared, name=entry_name(kernel), ptx=emit_ptx([kernel]))
        from lowdialect.low.amdgpu.inputs import kernarg_layout
        from lowpasses.amdgpu.emit.assembly import code_object

        slots = kernarg_layout(kernel)
        return replace(
            shared,
            code_object=b64encode(code_object(kernel)).decode(),
            kernarg_order=sorted(range(len(slots)), key=lambda index: slots[index].offset),
        )

    @cached_property
    def abi(self) -> Abi | None:
        return Abi.from_layout(self.layout)
