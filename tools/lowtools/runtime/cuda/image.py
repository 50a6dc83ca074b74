"""All that a launch needs of a kernel, as plain data that can be stored or sent to a process."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from lowdialect.abi import Abi
from lowdialect.low import KernelDefOp, storage_layout
from lowpasses.nvptx.emit.ptx import emit_ptx, entry_name


@dataclass(frozen=True)
class Image:
    """A kernel's PTX, launch dimensions and launch contract."""

    name: str
    processor: str
    ptx: str
    block: tuple[int, ...]
    cluster: tuple[int, ...]
    shared_bytes: int
    layout: dict[str, Any]

    @staticmethod
    def of(kernel: KernelDefOp) -> Image:
        return Image(
            entry_name(kernel),
            kernel.processor.name,
            emit_ptx([kernel]),
            kernel.workgroup_size or (1, 1, 1),
            kernel.cluster_size or (1, 1, 1),
            storage_layout(kernel).totals.get("workgroup", 0),
            kernel.layout,
        )

    @cached_property
    def abi(self) -> Abi | None:
        return Abi.from_layout(self.layout)
