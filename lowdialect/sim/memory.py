"""The address spaces: shared, private and global memory, with their bounds and alignment."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lowdialect.diagnostics import warn
from lowdialect.sim.ordering import Clock, Fault, WaveEvent, label
from lowdialect.sim.races import Addresses, Bytes, Cells, distinct
from lowdialect.spelling import READS_FENCED


class AddressSpace:
    """An address space. Accesses give one start address for each item, and its size."""

    def read(self, event: WaveEvent, starts: Addresses, size: int, align: int = 0) -> Bytes:
        """An array of shape [items, size]. `align` is `size` unless given."""
        raise NotImplementedError

    def write(self, event: WaveEvent, starts: Addresses, data: Bytes, align: int = 0) -> None:
        raise NotImplementedError


def _check_aligned(event: WaveEvent, starts: Addresses, align: int, space: str) -> None:
    if align > 1 and np.count_nonzero(odd := starts % align):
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
        if np.count_nonzero(outside := (starts < 0) | (starts > self.size - size)):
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
        packed = np.zeros(offsets.shape, offsets.dtype)
        rest = offsets
        outside = offsets < 0
        for count, stride in outer:
            index = np.minimum(rest // stride, count - 1)
            packed = packed * count + index
            rest = rest - index * stride
        return packed * run + rest, outside | (rest + size > run)

    def _locate(self, event: WaveEvent, offsets: Addresses, size: int) -> Addresses:
        starts, outside = self._pack(offsets, size)
        if np.count_nonzero(outside):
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

    def atomic(
        self, event: WaveEvent, address: int, size: int = 4, *, updates: bool = True
    ) -> NDArray[Any]:
        """The live word at `address`, for an atomic instruction to update or to watch."""
        event.atomic = updates
        starts = np.array([address % 2**64], np.uint64).view(np.int64)
        ((base, buffer, _),) = self._by_buffer(event, starts, size)
        return buffer.live_bytes(event, address - base, size).view(f"u{size}")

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
        for number in distinct(numbers):
            items = numbers == number
            if number not in self._buffers:
                address = int(starts[items][0])
                message = f"out of bounds: {event} accesses global address {address:#x}"
                raise Fault(event.op, f"{message}, which is in no buffer")
            yield *self._buffers[number], items
