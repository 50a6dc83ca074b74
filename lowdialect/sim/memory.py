"""Simulated memory that remembers who last accessed each byte."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lowdialect.diagnostics import warn
from lowdialect.sim.ordering import FENCED, Clock, Fault, WaveEvent, label
from lowdialect.spelling import IMPORTED, READS_FENCED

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
        for number in _distinct(before):
            write, reads = self._histories[number]
            here = before == number
            if number == _UNWRITTEN:
                raise UnwrittenRead(event, self, int(at[here][0]))
            if write is not None and (missing := _missing_for_read(write, event)):
                raise self._race(write, "wrote", event, _does(event), int(at[here][0]), missing)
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
        """Refuse a race. Gives the unordered stores that are let off, as `data` repeats them."""
        before = self._history_of[at]
        repeated: dict[WaveEvent, None] = {}
        for number in _distinct(before):
            for other, did in self._accesses(number):
                if other is not event and (missing := _missing_order(other, event)):
                    here = before == number
                    is_same = data is not None and (self.data[at] == data)[here].all()
                    if not (is_same and _may_repeat(other, event)):
                        raise self._race(other, did, event, does, int(at[here][0]), missing)
                    repeated[other] = None
        return tuple(repeated)

    def forget(self, at: Addresses) -> None:
        self._history_of[at] = _UNWRITTEN

    def write(self, event: WaveEvent, at: Addresses, data: NDArray[Any]) -> None:
        if repeated := self.check_write(event, at, "overwrites", data):
            cause = f"several warps store the same value to one address by {label(event.op)}"
            warn(event.op, f"{cause}; PTX counts that as a race, though a harmless one")
        self._history_of[at] = self._remember(event, repeated)
        self.data[at] = data
        if (lost := self.data[at] != data).any():
            where = self.describe(int(at[lost][0]))
            raise Fault(event.op, f"race: lanes of {event} write different values to {where}")

    def unfenced(self, event: WaveEvent, at: Addresses) -> Iterator[tuple[WaveEvent, str]]:
        """The ordinary accesses that are over, but that a bulk write could still overtake."""
        for number in _distinct(self._history_of[at]):
            for other, did in self._accesses(number):
                if not _missing_order(other, event) and _lacks_fence(other, event):
                    yield other, did

    def last_write(self, byte: int) -> WaveEvent | None:
        return self._histories[int(self._history_of[byte])].write

    def unordered_with(self, clock: Clock) -> Iterator[WaveEvent]:
        """The accesses that the holder of `clock` does not know to be over."""
        for number in _distinct(self._history_of):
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


def _distinct(numbers: NDArray[np.int32]) -> list[int]:
    flat = numbers.ravel()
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


class AddressSpace:
    """An address space. Accesses give one start address for each item, and its size."""

    def read(self, event: WaveEvent, starts: Addresses, size: int, align: int = 0) -> Bytes:
        """An array of shape [items, size]. `align` is `size` unless given."""
        raise NotImplementedError

    def write(self, event: WaveEvent, starts: Addresses, data: Bytes, align: int = 0) -> None:
        raise NotImplementedError


def _check_aligned(event: WaveEvent, starts: Addresses, align: int, space: str) -> None:
    if align > 1 and (odd := starts % align).any():
        address = int(starts[odd != 0][0])
        raise Fault(
            event.op,
            f"misaligned: {event} accesses {space} address {address:#x}, "
            f"which is no multiple of {align}",
        )


class LocalMemory(AddressSpace):
    """A workgroup's shared memory, or a wave's private memory. It starts unwritten.

    An access may give an offset, or an address from `base`.
    """

    def __init__(self, space: str, size: int, base: int = 0) -> None:
        self.base = base
        self.space = space
        self.size = size
        data = np.zeros(size, np.uint8)
        self.cells = Cells(data, lambda byte: f"{space} address {byte:#x}", given=False)

    def read(self, event: WaveEvent, starts: Addresses, size: int, align: int = 0) -> Bytes:
        return self.cells.read(event, self._locate(event, starts, size, align))

    def write(self, event: WaveEvent, starts: Addresses, data: Bytes, align: int = 0) -> None:
        at = self._locate(event, starts, data.shape[1], align)
        if event.bulk and (found := next(self.cells.unfenced(event, at), None)):
            _report_unfenced(event, *found)
        self.cells.write(event, at, data)

    def atomic(self, event: WaveEvent, address: int) -> NDArray[np.uint32]:
        """The live 32-bit word at `address`. Updates race only with ordinary accesses."""
        event.atomic = True
        self.read(event, np.array([address]), 4)
        return self.cells.data[address : address + 4].view(np.uint32)

    def _locate(self, event: WaveEvent, starts: Addresses, size: int, align: int) -> Addresses:
        if self.base:
            starts = np.where(starts >= self.base, starts - self.base, starts)
        if (outside := (starts < 0) | (starts > self.size - size)).any():
            raise Fault(
                event.op,
                f"out of bounds: {event} accesses {size} bytes at {self.space} address "
                f"{int(starts[outside][0]):#x}, but only {self.size:#x} bytes are reserved",
            )
        _check_aligned(event, starts, align or size, self.space)
        return starts[:, None] + np.arange(size)


def _report_unfenced(write: WaveEvent, old: WaveEvent, did: str) -> None:
    """PTX requires the fence. A stored kernel may lack it, and still runs."""
    message = (
        f"{label(write.op)} overwrites shared memory that {label(old.op)} {did}, with no "
        "fence.proxy.async between that and the release of the buffer"
    )
    if READS_FENCED in write.wave.grid.kernel.attributes:
        raise Fault(write.op, f"race: {message}", [(old.op, f"{label(old.op)} {did} it here")])
    warn(write.op, message)


class GlobalBuffer:
    """One array in global memory. Only its elements exist: the gaps between rows do not."""

    def __init__(self, name: str, array: NDArray[Any], *, writable: bool, given: bool) -> None:
        self.name = name
        self.writable = writable
        self._elements = _outermost_first(array)
        self._packed = self._elements.copy(order="C")
        self._data = self._packed.reshape(-1).view(np.uint8)
        self._axes = _byte_axes(self._elements)
        self._cells = Cells(self._data, self._describe, given=given) if writable else None

    def read(self, event: WaveEvent, offsets: Addresses, size: int) -> Bytes:
        at = self._locate(event, offsets, size)
        return self._cells.read(event, at) if self._cells else self._data[at]

    def write(self, event: WaveEvent, offsets: Addresses, data: Bytes) -> None:
        at = self._locate(event, offsets, data.shape[1])
        self._writable_cells(event).write(event, at, data)

    def live_bytes(self, event: WaveEvent, offset: int, size: int) -> Bytes:
        """The bytes themselves. Atomic updates race with ordinary accesses, not with each other."""
        at = self._locate(event, np.array([offset]), size)
        if event.atomic:
            self._writable_cells(event).read(event, at)
        return self._data[at[0, 0] : at[0, 0] + size]

    def accumulate(self, event: WaveEvent, offsets: Addresses, values: NDArray[Any]) -> None:
        at = self._locate(event, offsets, values.itemsize)
        self._writable_cells(event).read(event, at)
        starts, targets = np.unique(at, axis=0, return_inverse=True)
        totals = self._data[starts].view(values.dtype).ravel()
        np.add.at(totals, targets.ravel(), values)
        self._data[starts] = totals.view(np.uint8).reshape(starts.shape)

    def _writable_cells(self, event: WaveEvent) -> Cells:
        if self._cells is None:
            raise Fault(event.op, f"{event} writes {self.name}, which the kernel may only read")
        return self._cells

    def copy_back(self) -> None:
        if self.writable and not np.array_equal(_bits(self._elements), _bits(self._packed)):
            self._elements[...] = self._packed

    def holds(self, offset: int) -> bool:
        _, outside = self._pack(np.array([offset]), 1)
        return not outside[0]

    def _pack(self, offsets: Addresses, size: int) -> tuple[Addresses, NDArray[np.bool_]]:
        """Where each access starts in the packed copy, and whether it leaves the elements."""
        *outer, (run, _) = self._axes
        packed = np.zeros_like(offsets)
        rest = offsets
        outside = offsets < 0
        for count, stride in outer:
            index = np.minimum(rest // stride, count - 1)
            packed = packed * count + index
            rest = rest - index * stride
        return packed * run + rest, outside | (rest + size > run)

    def _locate(self, event: WaveEvent, offsets: Addresses, size: int) -> Addresses:
        starts, outside = self._pack(offsets, size)
        if outside.any():
            raise Fault(
                event.op,
                f"out of bounds: {event} accesses {size} bytes at offset "
                f"{int(offsets[outside][0])} of {self.name}, which is outside its elements",
            )
        return starts[:, None] + np.arange(size)

    def _describe(self, byte: int) -> str:
        index = np.unravel_index(byte, [count for count, _ in self._axes])
        offset = sum(int(i) * stride for i, (_, stride) in zip(index, self._axes, strict=True))
        return f"offset {offset} of {self.name}"


def _bits(array: NDArray[Any]) -> NDArray[Any]:
    return array.view(f"V{array.itemsize}")


def _outermost_first(array: NDArray[Any]) -> NDArray[Any]:
    """A view of each distinct element once, in address order."""
    array = np.atleast_1d(array)
    array = array[tuple(slice(None if stride else 1) for stride in array.strides)]
    return array.transpose(np.argsort([-stride for stride in array.strides], kind="stable"))


def _byte_axes(array: NDArray[Any]) -> list[tuple[int, int]]:
    """(count, stride) for each axis, down to single bytes, with contiguous axes merged."""
    axes = [(array.itemsize * bool(array.size), 1)]
    for count, stride in zip(array.shape[::-1], array.strides[::-1], strict=True):
        inner_count, inner_stride = axes[0]
        if stride == inner_count * inner_stride:
            axes[0] = (count * inner_count, inner_stride)
        elif count > 1:
            axes.insert(0, (count, stride))
    return axes


class GlobalMemory(AddressSpace):
    """Buffers at addresses far apart, so that a stray access lands in none."""

    _SPACING_BITS = 40

    def __init__(self) -> None:
        self._buffers: dict[int, tuple[int, GlobalBuffer]] = {}
        self.released: dict[int, Clock] = {}
        """What acquiring the atomic variable at each address makes known."""

    def add(self, buffer: GlobalBuffer, misalignment: int = 0) -> int:
        """Map `buffer`, and return its address."""
        number = len(self._buffers) + 1
        # Mid-range, so that an access before the start is still blamed on this buffer.
        address = (2 * number + 1 << self._SPACING_BITS - 1) + misalignment
        self._buffers[number] = (address, buffer)
        return address

    def read(self, event: WaveEvent, starts: Addresses, size: int, align: int = 0) -> Bytes:
        data = np.empty((starts.size, size), np.uint8)
        for address, buffer, items in self._by_buffer(event, starts, align or size):
            data[items] = buffer.read(event, starts[items] - address, size)
        return data

    def write(self, event: WaveEvent, starts: Addresses, data: Bytes, align: int = 0) -> None:
        for address, buffer, items in self._by_buffer(event, starts, align or data.shape[1]):
            buffer.write(event, starts[items] - address, data[items])

    def holds(self, address: int) -> bool:
        """Whether a byte belongs to an element of some buffer."""
        start, buffer = self._buffers.get(address >> self._SPACING_BITS, (0, None))
        return buffer is not None and buffer.holds(address - start)

    def atomic(self, event: WaveEvent, address: int, *, updates: bool = True) -> NDArray[np.uint32]:
        """The live 32-bit word at `address`, for an atomic instruction to update or to watch."""
        event.atomic = updates
        starts = np.array([address % 2**64], np.uint64).view(np.int64)
        ((base, buffer, _),) = self._by_buffer(event, starts, 4)
        return buffer.live_bytes(event, address - base, 4).view(np.uint32)

    def accumulate(self, event: WaveEvent, starts: Addresses, values: NDArray[Any]) -> None:
        """Atomic adds that order nothing. They race only with ordinary accesses."""
        event.atomic = True
        for address, buffer, items in self._by_buffer(event, starts, values.itemsize):
            buffer.accumulate(event, starts[items] - address, values[items])

    def copy_back(self) -> None:
        for _, buffer in self._buffers.values():
            buffer.copy_back()

    def _by_buffer(
        self, event: WaveEvent, starts: Addresses, align: int
    ) -> Iterator[tuple[int, GlobalBuffer, NDArray[np.bool_]]]:
        _check_aligned(event, starts, align, "global")
        numbers = starts >> self._SPACING_BITS
        for number in _distinct(numbers.astype(np.int32)):
            items = numbers == number
            if number not in self._buffers:
                address = int(starts[items][0])
                message = f"out of bounds: {event} accesses global address {address:#x}"
                raise Fault(event.op, f"{message}, which is in no buffer")
            yield *self._buffers[number], items
