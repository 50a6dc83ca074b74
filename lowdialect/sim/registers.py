"""A wave's virtual registers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from xdsl.ir import SSAValue

from lowdialect.sim.ordering import WaveEvent, label

if TYPE_CHECKING:
    from lowdialect.sim.wave import Wave

Lanes = NDArray[Any]
"""A register value: shape [lanes] for one unit, else [units, lanes]. A class that is not per lane
has one lane. The dtype is bool, uint32 or uint64, by the bits of the class."""

Content = tuple[Lanes, WaveEvent | None, int]
"""A register's value, the asynchronous instruction that delivers it, if any, and how many
instructions the wave had run by then. A named tuple would take as long to make as an add to run."""


class VirtualRegisters:
    """A wave's registers before allocation, one entry for each SSA value.

    A vendor that runs allocated code overrides every method.
    """

    def __init__(self, wave: Wave) -> None:
        self.wave = wave
        self.contents: dict[SSAValue, Content] = {}

    def read(self, value: SSAValue, chained: bool = False) -> Lanes:
        """A value's lanes. A `chained` reader queues behind the producer, so it needs no wait."""
        data, producer, _ = self.contents[value]
        if producer is not None and producer.unfinished and not chained:
            raise self.wave.fault(
                f"reads a result of {label(producer.op)} that no wait has covered",
                [(producer.op, f"{label(producer.op)} is still in flight")],
            )
        return data

    def write(self, value: SSAValue, data: Lanes, producer: WaveEvent | None = None) -> None:
        self._set(value, (data, producer, self.wave.steps))

    def copy(self, target: SSAValue, source: SSAValue) -> None:
        self.write(target, self.read(source))

    def forward(self, targets: Sequence[SSAValue], sources: Sequence[SSAValue]) -> None:
        """Give each target its source's registers, all at once. No instruction runs."""
        for target, content in zip(targets, [self.contents[s] for s in sources], strict=True):
            self._set(target, content)

    def view(self, target: SSAValue, sources: Sequence[SSAValue], units: slice) -> None:
        """Make `target` those units of the sources laid end to end: a slice or a concat."""
        if len(sources) == 1:
            data, last, written_at = self.contents[sources[0]]
        else:
            parts, producers, times = zip(*map(self.contents.__getitem__, sources), strict=True)
            data = np.concatenate([_by_unit(part) for part in parts])
            last = max(filter(None, producers), key=lambda event: event.time, default=None)
            written_at = max(times)
        data = _by_unit(data)[units]
        self._set(target, (data if len(data) > 1 else data[0], last, written_at))

    def _set(self, value: SSAValue, content: Content) -> None:
        if self.wave.diverged and (old := self.contents.get(value)) is not None:
            data, producer, written_at = content
            content = np.where(self.wave.active, data, old[0]), producer, written_at
        self.contents[value] = content


def _by_unit(data: Lanes) -> Lanes:
    return data if data.ndim > 1 else data[None]
