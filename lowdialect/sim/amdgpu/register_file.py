"""The simulator's registers: a physical file for allocated code, and values for virtual code.

Both write vector registers under `exec`. A lane that was never written holds `JUNK`. Arithmetic on
it is no fault, since a later select may discard the result; in allocated code, handing it to a
memory instruction is one.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from xdsl.ir import OpResult, SSAValue

from lowdialect import low
from lowdialect.sim.ordering import Fault, WaveEvent, label
from lowdialect.sim.registers import Lanes, VirtualRegisters
from lowdialect.targets.amdgpu.buffers import descriptor
from lowdialect.targets.amdgpu.chips import AGPR, M0, SCC, SGPR, VGPR
from lowdialect.targets.amdgpu.issued import RegisterSpan
from lowdialect.targets.amdgpu.schema import JUNK, WORD_MASK, integer

if TYPE_CHECKING:
    from lowdialect.sim.amdgpu.wave import Wavefront


class ValueFile(VirtualRegisters):
    """The registers of unallocated code. It has no waits for them yet, so a use implies one."""

    wave: Wavefront

    def read(self, value: SSAValue, chained: bool = False) -> Lanes:
        data, producer, _ = self.contents[value]
        if producer is not None and producer.unfinished and not chained:
            self.wave.complete(producer)
        return data

    def write(self, value: SSAValue, data: Lanes, producer: WaveEvent | None = None) -> None:
        kind = low.register_type(value).kind
        if kind == SCC:
            self.wave.scc = bool(data[0])
        elif kind == SGPR and len(data) == 4 and self._is_parameter(value):
            data = self._descriptor(value, integer(data[:2]))
        elif kind in (VGPR, AGPR) and self.wave.masks_writes and not self.wave.active.all():
            data = np.where(self.wave.active, data, self._previous(value))
        super().write(value, data, producer)

    def _is_parameter(self, value: SSAValue) -> bool:
        owner = value.owner
        return isinstance(owner, low.ResourceOp) or owner is self.wave.grid.kernel.body.first_block

    def _descriptor(self, parameter: SSAValue, pointer: int) -> Lanes:
        """A parameter of `sgpr x4` is passed as a pointer, and stands for its buffer."""
        extent = WORD_MASK
        if isinstance(resource := parameter.owner, low.ResourceOp):
            if resource.extent_value is not None:
                extent = integer(self.read(resource.extent_value)) & WORD_MASK
            elif resource.extent is not None:
                extent = min(resource.extent.value.data, WORD_MASK)
        words = descriptor(self.wave.chip, pointer, extent).to_bytes(16, "little")
        return np.frombuffer(words, np.uint32).reshape(4, 1)

    def _previous(self, value: SSAValue) -> Lanes:
        """What the lanes that are switched off keep."""
        if isinstance(value, OpResult) and isinstance(op := value.op, low.InstructionOp):
            value = op.operands[op.ties[value.index]] if value.index in op.ties else value
        return self.contents[value][0] if value in self.contents else np.array(JUNK, np.uint32)

    def view(self, target: SSAValue, sources: Sequence[SSAValue], units: slice) -> None:
        # A value remembers only one load, so a concat of several waits for them.
        contents = (self.contents[source] for source in sources)
        if len({producer for _, producer, _ in contents} - {None}) > 1:
            assert isinstance(target, OpResult)
            self.wave.issue(target.op, None)
            for source in sources:
                self.read(source)
        super().view(target, sources, units)


class RegisterFile(VirtualRegisters):
    """The physical registers of allocated code. A set of them is an int: `RegisterSpan.bits`."""

    wave: Wavefront

    def __init__(self, wave: Wavefront) -> None:
        super().__init__(wave)
        lanes = {SGPR: 1, M0: 1, VGPR: wave.size, AGPR: wave.size}
        used = wave.launch.registers_used
        self._files = {k: np.full((used[k], n), JUNK, np.uint32) for k, n in lanes.items()}
        self._blank = {kind: np.ones(file.shape, np.bool_) for kind, file in self._files.items()}
        self._filled = 0
        """The registers that have no blank lane."""
        self._loads: dict[WaveEvent, int] = {}
        self._in_flight = 0

    def _units(self, span: RegisterSpan) -> Lanes:
        file = self._files[span.kind]
        return file[span.first] if span.units == 1 else file[span.first : span.end]

    def read(self, value: SSAValue, chained: bool = False) -> Lanes:
        span, bits = self.wave.launch.spans[value]
        if span.kind == SCC:
            return np.array([self.wave.condition()])
        if bits & ~self._filled and self.wave.accesses_memory and not chained:
            self._check_written(span)
        if bits & self._in_flight:
            self._check_arrived("reads", span, self.wave.event if chained else None)
        return self._units(span)

    def write(self, value: SSAValue, data: Lanes, producer: WaveEvent | None = None) -> None:
        span, bits = self.wave.launch.spans[value]
        if span.kind == SCC:
            self.wave.scc = bool(data[0])
            return
        if bits & self._in_flight:
            self._check_arrived("overwrites", span, producer)
        lanes = self.wave.active
        masked = self.wave.masks_writes and span.kind in (VGPR, AGPR)
        if masked and np.count_nonzero(lanes) < lanes.size:
            np.copyto(self._units(span), data, where=lanes)
            if bits & ~self._filled:
                blank = self._blank[span.kind][span.first : span.end]
                blank &= ~lanes
                self._filled |= 0 if blank.any() else bits
        else:
            self._units(span)[...] = data
            if bits & ~self._filled:
                self._blank[span.kind][span.first : span.end] = False
                self._filled |= bits
        if producer is not None:
            self._loads[producer] = bits
            self._in_flight |= bits

    def _check_written(self, span: RegisterSpan) -> None:
        blank = self._blank[span.kind][span.first : span.end] & self.wave.active
        for unit, lane in np.argwhere(blank)[:1].tolist():
            register = RegisterSpan(span.kind, span.first + unit)
            raise self.wave.fault(f"reads lane {lane} of {register}, which nothing has written")

    def _check_arrived(self, does: str, span: RegisterSpan, behind: WaveEvent | None) -> None:
        """An access that queues `behind` a load, in order, need not wait for it."""
        self._loads = {load: bits for load, bits in self._loads.items() if load.unfinished}
        self._in_flight = 0
        wanted = span.bits
        for load, bits in reversed(self._loads.items()):
            self._in_flight |= bits
            if bits & wanted and not (behind and self.wave.finishes_before(load, behind)):
                raise self._in_flight_fault(does, span.among(bits), load)

    def _in_flight_fault(self, does: str, span: RegisterSpan, load: WaveEvent) -> Fault:
        assert load.counter is not None
        counter = self.wave.chip.counters[load.counter]
        wait = f"{counter.wait_immediate}({self.wave.count_covering(load)})"
        return self.wave.fault(
            f"{does} {span}, which {label(load.op)} is still loading; wait for {wait} first",
            [(load.op, f"{label(load.op)} is still in flight")],
        )

    # The launch has checked that each of these finds its registers in place.

    def copy(self, target: SSAValue, source: SSAValue) -> None:
        pass

    def forward(self, targets: Sequence[SSAValue], sources: Sequence[SSAValue]) -> None:
        pass

    def view(self, target: SSAValue, sources: Sequence[SSAValue], units: slice) -> None:
        pass
