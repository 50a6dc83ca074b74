"""How a tile gets from one layout in registers to another, without leaving its warps.

Composing the new layout with the inverse of the old gives, for each register of each lane, the
register and the lane that hold its element now. That map is linear, so it splits into a constant
for each register and one function of the lane.
"""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

from lowdialect.errors import Error
from lowdialect.layout.fragments import offsets
from lowdialect.layout.linear import Digits, Layout

_MOST_CHOICES = 4
"""Each register that some lane wants costs a shuffle. Past this many, shared memory is faster."""


class Source(NamedTuple):
    """Where the old layout holds an element."""

    register: int
    lane: int


class Moves(NamedTuple):
    """The register moves and shuffles of one layout conversion."""

    sources: tuple[Source, ...]
    """For each new register, where lane 0 finds its element."""
    by_lane: Layout
    """What another lane xors into that."""

    @property
    def choices(self) -> list[int]:
        """The values that `by_lane` gives for the register."""
        lanes = range(self.by_lane.size("lane"))
        return sorted({self.by_lane.at(lane=lane)[0] for lane in lanes})


@lru_cache(maxsize=256)
def moves_between(old: Layout, new: Layout) -> Moves | None:
    """The moves from `old` to `new`, or None if the tile must go through shared memory."""
    holder = old.inverse
    if not _stays_in_warps(old, new):
        return None
    try:
        lanes = holder.compose(new.only("lane"))
    except Error:
        return None

    def named(values: tuple[int, ...]) -> dict[str, int]:
        return dict(zip(holder.outputs, values, strict=True))

    found = [named(holder.at(row=row, column=column)) for row, column in offsets(new)]
    steps = [named(step) for step in lanes.digits("lane").bits]
    if any(each.get("warp") for each in (*found, *steps)):
        return None
    # Where the old lanes hold copies, a lane reads the copy that is nearest to it.
    copies = [not any(step) for step in old.digits("lane").bits]
    bits = tuple(
        (step.get("register", 0), step.get("lane", 0) | is_copy << bit)
        for bit, (step, is_copy) in enumerate(zip(steps, copies, strict=True))
    )
    sources = tuple(Source(each.get("register", 0), each.get("lane", 0)) for each in found)
    moves = Moves(sources, Layout.of({"lane": Digits(bits)}, Source._fields))
    return moves if len(moves.choices) <= _MOST_CHOICES else None


def _stays_in_warps(old: Layout, new: Layout) -> bool:
    warps = range(old.size("warp"))
    return all(old.at(warp=warp) == new.at(warp=warp) for warp in warps)
