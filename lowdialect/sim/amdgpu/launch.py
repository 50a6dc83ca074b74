"""What all waves of one simulated launch share: the decoded kernel, and its inputs in memory."""

from __future__ import annotations

import struct
from collections import Counter
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from xdsl.ir import Operation, SSAValue

from lowdialect import low
from lowdialect.algorithms.integers import round_up
from lowdialect.diagnostics import OpError
from lowdialect.low.amdgpu import checks, placed
from lowdialect.low.amdgpu.inputs import kernarg_layout, kernarg_size
from lowdialect.sim.memory import GlobalBuffer
from lowdialect.targets.amdgpu.issued import Issued, RegisterSpan
from lowdialect.targets.rows import Instruction

if TYPE_CHECKING:
    from lowdialect.sim.grid import Grid

_KERNARG_ALIGNMENT = 16


class Dispatch:
    """One launch of an AMD kernel: its decoded instructions, and its kernarg segment."""

    def __init__(self, grid: Grid) -> None:
        self._grid = grid
        kernel = grid.kernel
        self.chip = placed.chip_of(kernel)
        self.is_placed = placed.is_placed(kernel)
        self.rows: dict[Operation, Instruction] = {}
        self.issued: dict[Operation, Issued] = {}
        self.spans: dict[SSAValue, tuple[RegisterSpan, int]] = {}
        """Each value's registers, and the same as bits."""
        self.registers_used: Counter[str] = Counter()
        checks.check_conditions(kernel)
        if self.is_placed:
            self._decode_placed(kernel)
        else:
            self.rows = {op: op.row for op in kernel.walk() if isinstance(op, low.RowOp)}

    def _decode_placed(self, kernel: low.KernelDefOp) -> None:
        self.issued = placed.instructions(kernel)
        checks.check_registers(kernel, self.issued)
        self.rows = {op: instruction.row for op, instruction in self.issued.items()}
        self.registers_used = placed.registers_used(kernel)
        for _, value in placed.register_values(kernel):
            span = placed.span_of(value)
            self.spans[value] = span, span.bits

    @cached_property
    def kernarg_address(self) -> int:
        grid = self._grid
        slots = kernarg_layout(grid.kernel)
        if len(slots) != len(grid.parameters):
            given = len(grid.parameters)
            raise OpError(grid.kernel, f"the kernel takes {len(slots)} parameters, not {given}")
        segment = bytearray(round_up(kernarg_size(slots), _KERNARG_ALIGNMENT))
        for index, slot in enumerate(slots):
            value = grid.resource(index) % (1 << 8 * slot.size)
            segment[slot.offset : slot.end] = value.to_bytes(slot.size, "little")
        return self._map("the kernel's arguments", bytes(segment))

    @cached_property
    def dispatch_address(self) -> int:
        """An HSA dispatch packet, of which the sizes are filled in. Its grid counts work-items."""
        grid = self._grid
        items = (count * size % 2**32 for count, size in zip(grid.shape, grid.block, strict=True))
        shared = grid.storage_bytes("workgroup")
        packet = struct.pack("<4x3H2x3I4xI32x", *grid.block, *items, shared)
        return self._map("the dispatch packet", packet)

    def _map(self, name: str, data: bytes) -> int:
        buffer = GlobalBuffer(name, np.frombuffer(data, np.uint8), writable=False, given=True)
        return self._grid.memory.add(buffer)
