"""Cuts a slot into the boxes that TMA moves, each with its tensor map and coordinates."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import product
from typing import TYPE_CHECKING

from xdsl.ir import SSAValue

from lowdialect import sched
from lowdialect.abi import Kind, Parameter
from lowdialect.algorithms.integers import (
    Index,
    ceil_div,
    maximum,
    minimum,
    round_up,
)
from lowdialect.layout.shared import SharedTile
from lowpasses.arrays import WIDEST_ACCESS
from lowpasses.select.pieces import SWIZZLED_LINES, pieces_of
from lowpasses.select.values import Step

if TYPE_CHECKING:
    from lowpasses.nvptx.selection.machine import NvptxMachine

_LONGEST_BOX = 256
_BOX_ALIGNMENT = 128
"""Bytes, of the shared address of a box with no swizzle."""


def transfers(
    m: NvptxMachine, step: Step, issuer: Index, share: Index = 0, shares: int = 1
) -> Iterator[tuple[Index, SSAValue, list[Index]]]:
    """The shared address, tensor map and coordinates of each transfer in one share of a slot.

    While one is yielded, the machine is in a branch that only the lane that issues it takes.
    """
    layout = step.slots[0].tile
    count = layout.line_bytes // layout.width
    panels: Sequence[Index] = range(count)
    if count % shares == 0:
        panels = [share * (count // shares) + each for each in range(count // shares)]
        share, shares = 0, 1

    def address(panel: Index, line: Index) -> Index:
        return step.slots[0].address + panel * step.slots[0].panel_bytes + line * layout.width

    if (lines := wanted_lines(step)) is None:
        with m.when(issuer):
            for first, piece in pieces_of(step):
                for panel, (line, height) in product(panels, _even_boxes(piece, share, shares)):
                    yield address(panel, first + line), *_box(m, piece, panel, line, height)
        return
    for is_made, line, height in _binary_boxes(step, lines, share, shares):
        with m.when(issuer & is_made):
            for panel in panels:
                yield address(panel, line), *_box(m, step, panel, line, height)


def wanted_lines(step: Step) -> Index | None:
    """For an op that moves only the first lines of its slot."""
    if not isinstance(step.op, sched.CopyLinesOp | sched.CopyOutLinesOp):
        return None
    if (lines := step.slots[0].tile.lines) % SWIZZLED_LINES:
        raise step.refuse(f"needs a slot with a multiple of {SWIZZLED_LINES} lines, not {lines}")
    most = lines if step.slots[0].trimmed is None else step.slots[0].trimmed
    return ceil_div(minimum(maximum(step.indices[0], 0), most), SWIZZLED_LINES) * SWIZZLED_LINES


def _even_boxes(step: Step, share: Index, shares: int) -> list[tuple[Index, int]]:
    """The first line and the height of each box."""
    layout = step.slots[0].tile
    lines, rest = divmod(layout.lines, shares)
    if (
        rest
        or layout.line_bytes % layout.width
        or (lines % SWIZZLED_LINES and not _is_vector(layout))
    ):
        raise step.refuse(f"cannot cut {layout.lines} lines into {shares} shares of eights")
    heights = range(SWIZZLED_LINES, _LONGEST_BOX + 1, SWIZZLED_LINES)
    height = max((each for each in heights if lines % each == 0), default=1)
    return [(share * lines + line, height) for line in range(0, lines, height)]


def _binary_boxes(
    step: Step, lines: Index, share: Index, shares: int
) -> list[tuple[Index, Index, int]]:
    """A tensor map has one height of box, so each bit of the number of lines takes its own.

    Gives whether each box is moved, its first line and its height.
    """
    first = lines // SWIZZLED_LINES * share // shares * SWIZZLED_LINES
    count = lines // SWIZZLED_LINES * (share + 1) // shares * SWIZZLED_LINES - first
    longest = round_up(step.slots[0].tile.lines, shares * SWIZZLED_LINES) // shares
    if longest > _LONGEST_BOX:
        raise step.refuse(f"takes at most {_LONGEST_BOX} lines in each block")
    if isinstance(lines, int) and lines % (shares * SWIZZLED_LINES) == 0:
        return [(True, first, lines // shares)] * (lines > 0)
    bits = reversed(range((longest // SWIZZLED_LINES).bit_length()))
    heights = [SWIZZLED_LINES << bit for bit in bits]
    return [((count & each) > 0, first + (count & -2 * each), each) for each in heights]


def _is_vector(layout: SharedTile) -> bool:
    return layout.lines == 1 and layout.width == _BOX_ALIGNMENT


def _box(
    m: NvptxMachine, step: Step, panel: Index, line: Index, height: int
) -> tuple[SSAValue, list[Index]]:
    """Its tensor map and its coordinates."""
    window = step.window
    (slot,) = step.slots
    layout = slot.tile
    facts = window.array.facts
    width = layout.width // layout.element_bytes
    sizes = window.offsets(layout.oriented(height, width))
    box = tuple(size or 1 for size in sizes if isinstance(size, int))
    swizzle = layout.width if layout.width > WIDEST_ACCESS and not _is_vector(layout) else 0
    config = Parameter(Kind.TENSOR_MAP, window.array.argument or 0, box=box, swizzle=swizzle)
    tensor = m.tensor_map(config, f"{facts.name}_map")
    order = sorted(range(len(box)), key=lambda axis: (axis != facts.inner, -axis))
    offsets = window.offsets(layout.oriented(line, panel * width))
    return tensor, [window.origin[axis] + offsets[axis] for axis in order]
