"""A set of slots, as a bit mask in pages.

Within a page, `a & b` tells whether two lifetimes meet. One mask for the whole program would do
that too, but each would then be as long as the program, however short the lifetime.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

PAGE = 2048
"""In slots. Most kernels have a few pages."""
_FULL = (1 << PAGE) - 1


class Lifetime(dict[int, int]):
    """For each page that has any of its slots, their bits."""

    __slots__ = ()

    def add(self, start: int, stop: int) -> None:
        """Add the slots from `start` up to `stop`."""
        while start < stop:
            page, low = divmod(start, PAGE)
            high = min(low + stop - start, PAGE)
            if high - low == PAGE:
                self[page] = _FULL  # Long lifetimes all share this one integer.
            else:
                self[page] = self.get(page, 0) | (1 << high) - (1 << low)
            start += high - low

    def absorb(self, other: Lifetime) -> None:
        for page, bits in other.items():
            self[page] = self[page] | bits if page in self else bits

    def has(self, slot: int) -> bool:
        return bool(self.get(slot // PAGE, 0) >> slot % PAGE & 1)

    def shared_with(self, other: Lifetime) -> dict[int, int]:
        pages = self.keys() & other.keys()
        return {page: bits for page in pages if (bits := self[page] & other[page])}

    @property
    def first(self) -> int:
        page = min(self)
        return page * PAGE + _lowest_bit(self[page])


def most_at_once(lifetimes: Iterable[Lifetime]) -> tuple[int, int]:
    """The most lifetimes that share a slot, and the first such slot."""
    pages = defaultdict[int, list[int]](list)
    for lifetime in lifetimes:
        for page, bits in lifetime.items():
            pages[page].append(bits)
    peaks = {page: _most_in_page(pages[page]) for page in sorted(pages)}
    page = max(peaks, key=lambda page: peaks[page][0])
    return peaks[page][0], page * PAGE + peaks[page][1]


def _most_in_page(masks: Iterable[int]) -> tuple[int, int]:
    """All slots are counted at once, in binary: `planes[k]` holds bit k of every slot's count."""
    planes: list[int] = []
    for carry in masks:
        for k, plane in enumerate(planes):
            planes[k] = plane ^ carry
            carry = plane & carry
            if not carry:
                break
        if carry:
            planes.append(carry)
    count = 0
    slots = -1
    for k in reversed(range(len(planes))):
        if slots & planes[k]:
            count |= 1 << k
            slots &= planes[k]
    return count, _lowest_bit(slots)


def _lowest_bit(mask: int) -> int:
    return (mask & -mask).bit_length() - 1
