"""A ring under a `sched.trim`, whose number of slots is known only at run time.

A slot of each of its buffers makes a stage, and the stages lie one after another. With a trim from
256 lines to 96:

    a0 b0.......... a1 b1.......... a2 b2..........
    a0 b0.. a1 b1.. a2 b2.. a3 b3.. a4 b4.. a5 b5..
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from lowdialect import sched
from lowdialect.algorithms.integers import Index, ceil_div, maximum, minimum, round_up, select
from lowdialect.diagnostics import OpError
from lowdialect.layout.shared import SharedTile
from lowpasses.select.machine import Machine
from lowpasses.select.pieces import SWIZZLED_LINES
from lowpasses.select.values import FAR, Cursor, SharedSlot


class TrimmedRing:
    def __init__(self, m: Machine, op: sched.TrimOp, tiles: Mapping[str, SharedTile]) -> None:
        """Reserves its memory. `tiles` has a slot of each of its buffers."""
        self._op = op
        self._trimmed = tiles[op.buffer.data]
        self._alignment = max(map(m.alignment_of, tiles.values()))
        self._offsets: dict[str, int] = {}
        end = 0
        for name in sorted(tiles, key=lambda name: name == op.buffer.data):
            self._offsets[name] = round_up(end, self._alignment)
            end = self._offsets[name] + tiles[name].lines * tiles[name].line_bytes
        self.least = m.program.slots(op.buffer.data)
        if (needed := round_up(end, self._alignment) * self.least) > op.room.bytes:
            raise OpError(op, f"{self.least} whole slots need bytes = {needed} or more")
        self._address = m.reserve(op.buffer.data, op.room.bytes, self._alignment)
        self.trim(self._trimmed.lines)  # For ops that are selected alone, to find their costs.

    def trim(self, lines: Index) -> None:
        lines = minimum(maximum(lines, 1), self._trimmed.lines)
        self._lines = ceil_div(lines, SWIZZLED_LINES) * SWIZZLED_LINES
        size = self._lines * self._trimmed.line_bytes
        if SWIZZLED_LINES * self._trimmed.line_bytes % self._alignment:
            size = ceil_div(size, self._alignment) * self._alignment
        self._stage = size + self._offsets[self._op.buffer.data]
        # These comparisons are sooner done than one division, and the first load waits for them.
        room = self._op.room
        counts = range(self.least + 1, room.slots + 1)
        further = (select(self._stage <= room.bytes // count, 1, 0) for count in counts)
        self.slots: Index = sum(further, self.least)

    def placed(self, buffer: str, slot: SharedSlot) -> SharedSlot:
        address = self._address + slot.number * self._stage + self._offsets[buffer]
        lines = self._lines if buffer == self._op.buffer.data else None
        return slot._replace(address=address, trimmed=lines)

    def start(self) -> Cursor:
        return TrimmedCursor({2 * self.least: 0}, slots=self.slots, most=self._op.room.slots)


@dataclass(frozen=True)
class TrimmedCursor(Cursor):
    """Its one count goes by the period that the ring has at least, but wraps at its true one."""

    slots: Index = field(kw_only=True)
    most: int = field(kw_only=True)

    def count(self, period: int) -> Index:
        count = self.counts[period]
        if not self.offset:
            return count
        wrap = 2 * self.slots
        if not 0 < self.offset <= period:
            return self._wrapped(count + self.offset, backwards=self.offset < 0)
        return select(
            count >= wrap - self.offset, count + (self.offset - wrap), count + self.offset
        )

    def _wrapped(self, count: Index, *, backwards: bool) -> Index:
        wrap = 2 * self.slots
        return (count + wrap * (FAR // (2 * self.most) * backwards)) % wrap

    def advanced(self, amount: Index, *, backwards: bool = False) -> Cursor:
        if isinstance(amount, int):
            return super().advanced(amount)
        counts = [self._wrapped(self.count(p) + amount, backwards=backwards) for p in self.counts]
        return self.with_counts(iter(counts))

    def with_counts(self, counts: Iterator[Index]) -> Cursor:
        return replace(self, counts={period: next(counts) for period in self.counts}, offset=0)

    def slot(self, slots: int) -> Index:
        count = self.count(2 * slots)
        return select(count >= self.slots, count - self.slots, count)

    def phase(self, slots: int) -> Index:
        return select(self.count(2 * slots) >= self.slots, 1, 0)

    def previous_use(self, slots: int) -> tuple[Index, Index]:
        return self.slot(slots), select(self.count(2 * slots) >= self.slots, 0, 1)

    def previous_uses(self, slots: int) -> Iterator[tuple[Index, Index]]:
        """The last slot stands in for those that the ring does not have."""
        here, earlier = self.previous_use(slots)
        for number in range(self.most):
            slot = number if number < slots else minimum(self.slots - 1, number)
            yield slot, select(slot < here, self.phase(slots), earlier)
