"""The race detector: each byte remembers its last accesses, and a new one must follow them.

`ordering` says when one access follows another.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lowdialect.diagnostics import warn
from lowdialect.sim.ordering import FENCED, Clock, Fault, WaveEvent, label
from lowdialect.spelling import IMPORTED

Bytes = NDArray[np.uint8]
Addresses = NDArray[np.int64]


class _History(NamedTuple):
    """A byte's last ordinary write, and the reads, atomic updates and repeats of it since."""

    write: WaveEvent | None
    reads: tuple[WaveEvent, ...]


_UNWRITTEN = 0
_GIVEN = 1
_UNORDERED = "no wait and barrier come between the two"


class Cells:
    """A run of bytes, or of tensor memory's words, each with its history of accesses.

    Bytes that were accessed alike share a history, so an access is checked once for each history
    rather than once for each byte.
    """

    def __init__(self, data: NDArray[Any], describe: Callable[[int], str], *, given: bool) -> None:
        self.data = data
        self.describe = describe
        self._histories = [_History(None, ()), _History(None, ())]
        self._history_of = np.full(data.size, _GIVEN if given else _UNWRITTEN, np.int32)

    def read(self, event: WaveEvent, at: Addresses) -> Bytes:
        before = self._history_of[at]
        after = np.empty_like(before)
        for number in distinct(before):
            write, reads = self._histories[number]
            here = before == number
            if number == _UNWRITTEN:
                raise UnwrittenRead(event, self, int(at[here][0]))
            if write is not None and (missing := _missing_for_read(write, event)):
                race = self._race(write, "wrote", event, _does(event), int(at[here][0]), missing)
                if not event.wave.excuses(event, race):
                    raise race
            for other in reads:
                if other.atomic != event.atomic and (missing := _missing_order(other, event)):
                    byte = int(at[here][0])
                    raise self._race(other, _did(other), event, _does(event), byte, missing)
            kept = (other for other in reads if not _stands_for(event, other))
            after[here] = self._remember(write, (*kept, event))
        self._history_of[at] = after
        return self.data[at]

    def check_write(
        self, event: WaveEvent, at: Addresses, does: str, data: NDArray[Any] | None = None
    ) -> tuple[WaveEvent, ...]:
        """Raise a fault if a write would race. Gives the racing stores that `data` only repeats."""
        before = self._history_of[at]
        repeated: dict[WaveEvent, None] = {}
        for number in distinct(before):
            for other, did in self._accesses(number):
                if other is not event and (missing := _missing_order(other, event)):
                    here = before == number
                    is_same = data is not None and (self.data[at] == data)[here].all()
                    if is_same and _may_repeat(other, event):
                        repeated[other] = None
                        continue
                    race = self._race(other, did, event, does, int(at[here][0]), missing)
                    if not other.wave.excuses(other, race):
                        raise race
        return tuple(repeated)

    def forget(self, at: Addresses) -> None:
        self._history_of[at] = _UNWRITTEN

    def poison(self, at: Addresses) -> None:
        """Lets unwritten bytes be read. They are all ones, which is a NaN in most float types."""
        unwritten = at[self._history_of[at] == _UNWRITTEN]
        self._history_of[unwritten] = _GIVEN
        self.data[unwritten] = np.iinfo(self.data.dtype).max

    def write(self, event: WaveEvent, at: Addresses, data: NDArray[Any]) -> None:
        if repeated := self.check_write(event, at, "overwrites", data):
            cause = f"several warps store the same value to one address by {label(event.op)}"
            warn(event.op, f"{cause}; PTX counts that as a race, though a harmless one")
        self._history_of[at] = self._remember(event, repeated)
        self.data[at] = data
        if np.count_nonzero(lost := self.data[at] != data):
            where = self.describe(int(at[lost][0]))
            raise Fault(event.op, f"race: lanes of {event} write different values to {where}")

    def unfenced(self, event: WaveEvent, at: Addresses) -> Iterator[tuple[WaveEvent, str]]:
        """The ordinary accesses that are over, but that a bulk write could still overtake."""
        for number in distinct(self._history_of[at]):
            for other, did in self._accesses(number):
                if not _missing_order(other, event) and _lacks_fence(other, event):
                    yield other, did

    def last_write(self, byte: int) -> WaveEvent | None:
        return self._histories[int(self._history_of[byte])].write

    def unordered_with(self, clock: Clock) -> Iterator[WaveEvent]:
        """The accesses that the holder of `clock` does not know to be over."""
        for number in distinct(self._history_of):
            for event, _ in self._accesses(number):
                if not clock.knows(event.agent, event.time):
                    yield event

    def _accesses(self, number: int) -> Iterator[tuple[WaveEvent, str]]:
        write, reads = self._histories[number]
        if write is not None:
            yield write, "wrote"
        for read in reads:
            yield read, "wrote" if write and read.op is write.op else _did(read)

    def _remember(self, write: WaveEvent | None, reads: tuple[WaveEvent, ...]) -> int:
        self._histories.append(_History(write, reads))
        return len(self._histories) - 1

    def _race(
        self, old: WaveEvent, did: str, new: WaveEvent, does: str, byte: int, missing: str
    ) -> Fault:
        message = f"race: {new} {does} {self.describe(byte)}, which {old} {did}; {missing}"
        return Fault(new.op, message, [(old.op, f"{label(old.op)} {did} it here")])


class UnwrittenRead(Fault):
    """A read of a byte that nothing has written yet. Another wave may be about to."""

    def __init__(self, read: WaveEvent, cells: Cells, byte: int) -> None:
        self._read = read
        self._cells = cells
        self._byte = byte
        self._access = f"{read} {_does(read)} {cells.describe(byte)}"
        super().__init__(read.op, f"{self._access}, which nothing has written")

    def as_race(self) -> Fault | None:
        """The better report, once the byte has been written after all."""
        if (write := self._cells.last_write(self._byte)) is None:
            return None
        return Fault(
            self._read.op,
            f"race: {self._access} before {write} writes it; {_UNORDERED}",
            [(write.op, f"{label(write.op)} writes it here")],
        )


def distinct(numbers: NDArray[Any]) -> list[int]:
    """`np.unique` as a list, but quick where the numbers come in long runs."""
    flat = numbers.ravel()
    if (raw := flat.tobytes()) == raw[: flat.itemsize] * flat.size:  # The usual case.
        return [int(flat[0])] if flat.size else []
    return sorted({*flat[:1].tolist(), *flat[1:][flat[1:] != flat[:-1]].tolist()})


def _does(read: WaveEvent) -> str:
    return "updates" if read.atomic else "reads"


def _did(read: WaveEvent) -> str:
    return "updated" if read.atomic else "read"


def _stands_for(new: WaveEvent, old: WaveEvent) -> bool:
    """Whether whoever follows the read `new` also follows `old`, which can then be forgotten."""
    if old.agent != new.agent or old.atomic != new.atomic:
        return False
    return not old.unfinished or old.counter == new.counter


def _may_repeat(old: WaveEvent, new: WaveEvent) -> bool:
    """Whether these are one plain store in two warps of a block. Triton leaves some unmasked."""
    is_plain = old.agent == old.wave.agent and not (old.unfinished or old.bulk or old.atomic)
    is_twin = old.op is new.op and old.wave.workgroup is new.wave.workgroup
    return is_plain and is_twin and IMPORTED in new.wave.grid.kernel.attributes


def _missing_for_read(write: WaveEvent, read: WaveEvent) -> str:
    return _missing_order(write, read, fenced=read.bulk) or read.wave.hides(write, read)


def _missing_order(old: WaveEvent, new: WaveEvent, *, fenced: bool = False) -> str:
    """What would have to come between two accesses to order them; empty if they are ordered."""
    wave = new.wave
    if old.wave is wave and wave.keeps_order(old, new):
        return ""
    if old.unfinished:
        return "no wait has covered that"
    if not wave.clock.knows(old.agent, old.time):
        return _UNORDERED
    if fenced and _lacks_fence(old, new):
        return "no fence.proxy.async comes between the two"
    return ""


def _lacks_fence(old: WaveEvent, new: WaveEvent) -> bool:
    """Whether an asynchronous unit's access `new` may overtake the ordinary access `old`."""
    return not old.bulk and not new.wave.clock.knows((old.agent, FENCED), old.time)
