"""Copy coalescing: gives both ends of a move one register, if they are never live at once.

This is for virtual registers, such as PTX's. `backend.coalescing` is the register allocator's own.
"""

from collections.abc import Sequence
from typing import NamedTuple

from lowdialect.algorithms.flow import Successors, live_outs


class Point(NamedTuple):
    """An instruction over numbered registers."""

    uses: Sequence[int] = ()
    defs: Sequence[int] = ()
    is_move: bool = False
    """It copies each use to the def of the same index, all at once."""
    writes_early: bool = False
    """It may write a def before it has read every use."""


def coalesce(
    blocks: Sequence[Sequence[Point]],
    successors: Successors,
    reuses: Sequence[Sequence[tuple[int, int]]] = (),
) -> dict[int, int]:
    """For each register that a move reads or writes, the register whose name it takes.

    Each of `reuses` has further pairs, which are joined only if all of them can be.
    """
    points = [point for block in blocks for point in block]
    moves = [pair for p in points if p.is_move for pair in zip(p.uses, p.defs, strict=True)]
    wanted = {register for pairs in (moves, *reuses) for pair in pairs for register in pair}
    spans = _live_spans(blocks, successors, wanted)
    leaders = {register: register for register in spans}

    def leader(register: int) -> int:
        while leaders[register] != register:
            leaders[register] = leaders[leaders[register]]
            register = leaders[register]
        return register

    def join(source: int, target: int) -> None:
        first, second = sorted((leader(source), leader(target)))
        if first != second and not spans[first] & spans[second]:
            leaders[second] = first
            spans[first] |= spans[second]

    # Last first: a loop's back edge matters more than its entry.
    for pair in reversed(moves):
        join(*pair)
    for pairs in reuses:
        if not any(spans[leader(old)] & spans[leader(new)] for old, new in pairs):
            for pair in pairs:
                join(*pair)
    return {register: leader(register) for register in leaders}


def _live_spans(
    blocks: Sequence[Sequence[Point]], successors: Successors, wanted: set[int]
) -> dict[int, int]:
    """Bit 2p says that a register is live into point p; bit 2p + 1, that it is live out."""
    spans = dict.fromkeys(wanted, 0)
    position = 0
    for block, live in zip(blocks, _live_out(blocks, successors, wanted), strict=True):
        start = position
        position += 2 * len(block)
        ends = dict.fromkeys(live, position)
        for now, point in zip(range(position - 2, -1, -2), reversed(block), strict=False):
            for register in wanted.intersection(point.defs):
                first = now + (not point.writes_early)
                spans[register] |= (1 << ends.pop(register, now + 2)) - (1 << first)
            for register in wanted.intersection(point.uses):
                ends.setdefault(register, now + 1)
        for register, end in ends.items():
            spans[register] |= (1 << end) - (1 << start)
    return spans


def _live_out(
    blocks: Sequence[Sequence[Point]], successors: Successors, wanted: set[int]
) -> list[set[int]]:
    exposed = [set[int]() for _ in blocks]
    defined = [set[int]() for _ in blocks]
    for number, block in enumerate(blocks):
        for point in block:
            exposed[number] |= wanted.intersection(point.uses) - defined[number]
            defined[number].update(point.defs)
    return live_outs(successors, exposed, defined)
