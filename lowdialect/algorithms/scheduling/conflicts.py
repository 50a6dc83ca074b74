"""Dependences through memory: which earlier access each access to a buffer's slot must follow.

Cursors advance by constants, so the distance at which two accesses meet solves a linear congruence.
"""

from collections.abc import Hashable, Iterator, Sequence
from math import gcd
from typing import NamedTuple

from lowdialect.algorithms.scheduling.model import EdgeKind


class BufferUse(NamedTuple):
    """In iteration i, an op accesses position `base + step * i + offset` of a buffer."""

    op: int
    writes: bool
    part: int | None
    base: Hashable
    """The cursor that positions count from. Nothing is known of the gap between two."""
    step: int
    offset: int


class Conflict(NamedTuple):
    """The op `then`, `distance` iterations on, must follow the op `first`."""

    first: int
    then: int
    kind: EdgeKind
    distance: int


def conflicts(uses: Sequence[BufferUse], slots: int | None) -> Iterator[Conflict]:
    """Among the uses of one buffer. With `slots` of None, no slot is ever used again."""
    for then in uses:
        for distance, first in _last_conflicts(then, uses, slots):
            yield Conflict(first.op, then.op, _kind(first, then), distance)


def _kind(first: BufferUse, then: BufferUse) -> EdgeKind:
    if not then.writes:
        return EdgeKind.FLOW
    return EdgeKind.OUTPUT if first.writes else EdgeKind.ANTI


def _last_conflicts(
    then: BufferUse, uses: Sequence[BufferUse], slots: int | None
) -> Iterator[tuple[int, BufferUse]]:
    """What `then` must follow, each with its distance. The rest is ordered by way of these."""
    overlapping = (use for use in uses if then.part is None or use.part in (None, then.part))
    found = [
        (distance, use)
        for use in overlapping
        if (use.writes or then.writes) and (distance := _distance(use, then, slots)) is not None
    ]
    was_read = False
    for distance, use in sorted(found, key=lambda c: (c[0], -c[1].op, c[1].writes)):
        covers = use.base is then.base and use.part in (None, then.part)
        if use.op != then.op and not (was_read and use.writes and use.base is then.base):
            yield distance, use
        if covers and use.writes:
            return
        was_read |= covers and use.op != then.op


def _distance(first: BufferUse, then: BufferUse, slots: int | None) -> int | None:
    """After how few iterations `then` comes to the slot that `first` accessed."""
    least = int(then.op <= first.op)
    if first.base is not then.base:
        return least
    gap = first.offset - then.offset - least * first.step
    step = first.step
    if slots is None:
        more, rest = divmod(gap, step) if step else (0, gap)
        return least + more if more >= 0 and not rest else None
    if gap % (common := gcd(step, slots)):
        return None
    period = slots // common
    return least + gap // common * pow(step // common, -1, period) % period
