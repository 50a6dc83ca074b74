"""Indices that come from data: from an array, or from a fragment of one element."""

from collections.abc import Collection, Sequence

from lowdialect import sched
from lowdialect.algorithms.integers import Index, minimum
from lowpasses.builder.integers import bounded, is_static
from lowpasses.select.elements import registers_of
from lowpasses.select.machine import Machine
from lowpasses.select.values import GlobalArray, RegisterTile, Step, Value, Window

_WORD = 4


def lookup(
    m: Machine,
    op: sched.LookupOp,
    array: GlobalArray,
    indices: Sequence[Index],
    signed: Collection[int],
) -> Index:
    """`signed` are the axes along which the index may be negative."""
    inside: Index = True
    for axis, index in enumerate(indices):
        inside = inside & (index < m.size(array, axis)) & (axis not in signed or index >= 0)
    if is_static(inside, False):
        return 0
    size = min(array.facts.element_bytes, _WORD)
    value = m.load_uniform(Window(array, indices, (-1, -1), (True, True)), size, inside)
    if size == _WORD:
        return value
    if op.dtype == "i1":
        return bounded(minimum(value, 1), 2)
    sign = op.is_signed << 8 * size - 1
    return bounded(value ^ sign, 1 << 8 * size) - sign


def extract(m: Machine, step: Step) -> list[Value]:
    (tile,) = step.all_of(RegisterTile)
    return [m.from_first_lane(m.vector(m.join(registers_of(m, tile))))]
