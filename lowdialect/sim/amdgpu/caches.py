"""The simulator's model of AMD's caches, none of which the hardware keeps coherent."""

from typing import NamedTuple

from lowdialect.sim.ordering import Clock, WaveEvent
from lowdialect.sim.wave import Wave
from lowdialect.targets.amdgpu.chips import VM, Chip, Feature
from lowdialect.targets.amdgpu.coherence import invalidations, workgroup_invalidations


class _WriteBack(NamedTuple):
    event: WaveEvent
    finished: Clock
    """The stores that its wave knew to be over."""
    queued: frozenset[WaveEvent]
    """That wave's own, which go ahead of it."""

    def covers(self, write: WaveEvent) -> bool:
        return write in self.queued or self.finished.knows(write.agent, write.time)


class Caches:
    """One wave's view of the caches: which stores of other waves it is sure to see."""

    def __init__(self, wave: Wave, chip: Chip) -> None:
        self.wave = wave
        self._invalidations = invalidations(chip)
        self._near_invalidations = workgroup_invalidations(chip)
        self._writes_back = chip.has(Feature.WRITE_BACK_L2)
        self._shares_cache = not chip.has(Feature.PAIRED_UNITS)
        self._fresh: dict[str, Clock] = {}
        """For each cache, what the wave knew when it last invalidated it."""
        self.scalar_stores: list[WaveEvent] = []
        """Those that only the scalar cache holds."""

    def invalidate(self, name: str) -> None:
        self._fresh[name] = self.wave.release()

    def write_back(self) -> None:
        wave = self.wave
        record = _WriteBack(wave.event, wave.release(), frozenset(wave.queues[VM.name]))
        wave.workgroup.state.setdefault(_WriteBack, []).append(record)

    def _is_fresh(self, name: str, event: WaveEvent) -> bool:
        return name in self._fresh and self._fresh[name].knows(event.agent, event.time)

    def hide(self, write: WaveEvent) -> str:
        """Why a load may miss a store that is ordered before it, if it may."""
        wave = self.wave
        if write in write.wave.caches.scalar_stores:  # type: ignore[attr-defined]
            return "the writer passed no s_dcache_wb after it"
        home = write.wave.workgroup
        is_near = home is wave.workgroup
        if write.wave is wave or (is_near and self._shares_cache):
            return ""
        arrivals = [write]
        if self._writes_back:
            records = (each for each in home.state.get(_WriteBack, ()) if each.covers(write))
            arrivals = [r.event for r in records if wave.clock.knows(r.event.agent, r.event.time)]
            if not arrivals:
                return "the writer finished no buffer_wbl2 before the atomic"
        for name in self._near_invalidations if is_near else self._invalidations:
            if not any(self._is_fresh(name, event) for event in arrivals):
                return f"the reader passed no {name} after the {'barrier' if is_near else 'atomic'}"
        return ""
