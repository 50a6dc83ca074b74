"""A copy that fills each run of its slot's lines from another origin, as from several pages."""

from collections.abc import Iterator
from dataclasses import replace

from lowdialect.sched.part_steps import PartOp
from lowpasses.builder.integers import Int
from lowpasses.select.values import Step

SWIZZLED_LINES = 8
"""A swizzle repeats after so many."""


def pieces_of(step: Step) -> Iterator[tuple[int, Step]]:
    """Each piece's first line, and a copy of the piece alone into a slot of its size."""
    if (count := step.op.options.pieces) == 1:
        yield 0, step
        return
    (slot,) = step.slots
    tile = slot.tile
    if tile.lines % (count * SWIZZLED_LINES):
        raise step.refuse(f"cannot cut {tile.lines} lines into {count} pieces of eights")
    lines = tile.lines // count
    shape = {"cols" if tile.column_major else "rows": lines}
    small = slot._replace(tile=replace(tile, **shape))  # type: ignore[arg-type]
    rank = len(step.window.origin)
    start = len(step.values) - rank * count
    for number in range(count):
        values = [*step.values[:start], *step.values[start + number * rank :][:rank]]
        if isinstance(step.op, PartOp):
            limit = values[side := 1 - tile.contiguous]
            if not isinstance(limit, int | Int) or len(step.indices) != 2 + rank * count:
                raise step.refuse("has pieces or a gather, not both")
            values[side] = limit - number * lines
        yield number * lines, replace(step, values=values, slots=[small])
