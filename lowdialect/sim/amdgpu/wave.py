"""The simulator's AMD wave: `exec`, `scc`, the counters, and the hazards of allocated code."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
from xdsl.ir import Operation

from lowdialect.sim.amdgpu.caches import Caches
from lowdialect.sim.amdgpu.launch import Dispatch
from lowdialect.sim.amdgpu.register_file import RegisterFile, ValueFile
from lowdialect.sim.ordering import Clock, WaveEvent, label
from lowdialect.sim.wave import Mask, Wave, Workgroup
from lowdialect.targets.amdgpu import hazards
from lowdialect.targets.amdgpu.chips import EXEC, VM, VS, Chip, Feature
from lowdialect.targets.amdgpu.issued import Issued
from lowdialect.targets.amdgpu.schema import JUNK, Trait
from lowdialect.targets.completion import Counter
from lowdialect.targets.numbers import Array

_GLOBAL_QUEUES = (VM.name, VS.name)


class Wavefront(Wave):
    """An AMD wave. `active` is its exec mask."""

    def __init__(self, workgroup: Workgroup, index: int) -> None:
        super().__init__(workgroup, index)
        if Dispatch not in self.grid.state:
            self.grid.state[Dispatch] = Dispatch(self.grid)
        self.launch: Dispatch = self.grid.state[Dispatch]
        self.chip: Chip = self.launch.chip
        self.lane = np.arange(self.size)
        self.registers = RegisterFile(self) if self.launch.is_placed else ValueFile(self)
        self.scc: bool | None = None
        self.masks_writes = False
        """The instruction that is running writes only the active lanes."""
        self.accesses_memory = False
        self.barrier_phase: Clock | None = None
        """The phase of the barrier that it has signalled, and not yet waited for."""
        self._shadows: hazards.Shadows = frozenset()
        self.caches = Caches(self, self.chip)

    def issue(self, op: Operation, counter: str | None) -> WaveEvent | None:
        event = super().issue(op, counter)
        row = self.launch.rows.get(op)
        self.masks_writes = row is not None and EXEC in row.reads_state
        self.accesses_memory = counter is not None
        if (instruction := self.launch.issued.get(op)) is not None:
            self._check_hazards(instruction)
        return event

    def _check_hazards(self, instruction: Issued) -> None:
        if hazard := hazards.unmet(self.chip, self._shadows, instruction):
            first = hazard.first.origin
            raise self.fault(hazard.describe(), [(first, f"{label(first)} issues here")])
        self._shadows = hazards.advance(self.chip, self._shadows, instruction)

    def exit(self) -> None:
        if self.launch.is_placed and self.caches.scalar_stores:
            store = self.caches.scalar_stores[-1].op
            problem = "ends with a store still in the scalar cache; put s_dcache_wb before this"
            raise self.fault(problem, [(store, f"{label(store)} stores here")])
        super().exit()

    def condition(self) -> bool:
        if self.scc is None:
            raise self.fault("reads scc, which nothing has written")
        return self.scc

    def lanes_of(self, mask: Array) -> Mask:
        """The lanes that a pair of SGPRs names."""
        bits = np.unpackbits(mask.ravel().view(np.uint8), count=self.size, bitorder="little")
        return bits.view(np.bool_)

    def mask_of(self, lanes: Mask) -> int:
        """The pair of SGPRs that names `lanes`. Wave32 promises nothing about the second."""
        mask = int.from_bytes(np.packbits(lanes, bitorder="little").tobytes(), "little")
        return mask if self.size == 64 else mask | JUNK << 32

    def set_exec(self, lanes: Mask) -> bool:
        """Write the `exec` mask. Returns whether any lane is on."""
        self.active = lanes
        return bool(lanes.any())

    def _is_unordered(self, event: WaveEvent) -> bool:
        return Trait.UNORDERED in self.launch.rows[event.op].traits

    def _in_order(self, queue: Iterable[WaveEvent]) -> bool:
        """Whether a wait may count on this queue. A scalar or a flat access may overtake others."""
        return not any(map(self._is_unordered, queue))

    def wait(self, counter: Counter, count: int) -> None:
        waits = count <= counter.limit
        if waits and (count == 0 or self._in_order(self.queues[counter.name])):
            self.retire(counter.name, count)

    def count_covering(self, event: WaveEvent) -> int:
        """The weakest wait before the running instruction that would have finished `event`."""
        assert event.counter is not None
        queue = [other for other in self.queues[event.counter] if other is not self.event]
        later = len(queue) - 1 - queue.index(event) if self._in_order(queue) else 0
        return self.chip.weakest_wait(event.counter, later)

    def complete(self, event: WaveEvent) -> None:
        """Finish `event`, as the weakest wait for it before the running instruction would have."""
        assert event.counter is not None
        own = self.event.counter == event.counter
        self.retire(event.counter, self.count_covering(event) + own)

    def finishes_before(self, old: WaveEvent, new: WaveEvent) -> bool:
        if old.counter == VM.name and self.chip.has(Feature.UNORDERED_RESULTS):
            return False
        return old.counter == new.counter and not any(map(self._is_unordered, (old, new)))

    def keeps_order(self, old: WaveEvent, new: WaveEvent) -> bool:
        """A wave's loads and stores reach an address in order, even where they count apart."""
        if old.counter in _GLOBAL_QUEUES:
            return new.counter in _GLOBAL_QUEUES
        return old.counter is not None and self.finishes_before(old, new)

    def hides(self, write: WaveEvent, read: WaveEvent) -> str:
        return self.caches.hide(write) if read.counter == VM.name else ""
