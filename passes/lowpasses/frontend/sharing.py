"""Lets temporaries share memory where their lives allow."""

from __future__ import annotations

from collections.abc import Sequence

from lowpasses.frontend.buffers import SourceBuffer
from lowpasses.frontend.expressions import Expr, Load, rewritten
from lowpasses.frontend.nests import Nest
from lowpasses.frontend.sizes import guess, is_natural, product


def saved_temporaries(apart: Sequence[Nest], shared: Sequence[Nest]) -> int:
    """Those of products that share a kernel, and those that share their memory."""
    siblings = (sum(fold.how == "dot" for fold in nest.folds) for nest in apart)
    before, after = ({x.buffer for nest in each for x in nest.stores} for each in (apart, shared))
    return sum(count - 1 for count in siblings if count) + len(before) - len(after)


def sharing_memory(nests: Sequence[Nest], seen: Sequence[SourceBuffer]) -> list[Nest]:
    """With each temporary in the memory of an earlier one that is no longer needed, if any fits.

    Addresses count from a buffer's start, so its shape does not matter.
    """
    last_use = {buffer: step for step, nest in enumerate(nests) for buffer in nest.buffers}
    slots: list[list[SourceBuffer]] = []
    for step, nest in enumerate(nests):
        for buffer in dict.fromkeys(store.buffer for store in nest.stores):
            if buffer in seen or any(buffer in slot for slot in slots):
                continue
            free = [x for x in slots if last_use[x[-1]] < step and _largest([*x, buffer])]
            if free:
                min(free, key=lambda slot: abs(guess(slot[0].span - buffer.span))).append(buffer)
            else:
                slots.append([buffer])
    moved = {buffer: _largest(slot) or buffer for slot in slots for buffer in slot}

    def finish(part: Expr) -> Expr:
        if isinstance(part, Load) and part.buffer in moved:
            return Load(part.dtype, part.node, moved[part.buffer], part.address)
        return part

    def rehoused(nest: Nest) -> Nest:
        values = rewritten([store.value for store in nest.stores], {}, finish)
        stores = (
            store._replace(buffer=moved.get(store.buffer, store.buffer), value=value)
            for store, value in zip(nest.stores, values, strict=True)
        )
        return Nest(nest.loops, tuple(stores))

    return list(map(rehoused, nests))


def _largest(buffers: Sequence[SourceBuffer]) -> SourceBuffer | None:
    """One that can surely hold each of the others."""

    def holds(first: SourceBuffer, second: SourceBuffer) -> bool:
        room = product(first.shape) - product(second.shape)
        return first.dtype == second.dtype and is_natural(room)

    return next((x for x in buffers if all(holds(x, other) for other in buffers)), None)
