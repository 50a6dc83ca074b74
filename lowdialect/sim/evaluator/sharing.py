"""Finds work items that are not independent: one writes an element that another reads or writes.

Work items run one after another, so it is enough to keep the first access of each kind to each
element. If that one is the running item's own, no other item has made such an access.
"""

from collections.abc import Collection, Iterator, Mapping
from math import gcd
from typing import Literal, NamedTuple

import numpy as np
from numpy.lib.array_utils import byte_bounds
from xdsl.ir import Operation, SSAValue

from lowdialect.diagnostics import OpError
from lowdialect.sim.evaluator.scalars import Array

Kind = Literal["reads", "writes", "adds to"]
Elements = tuple[slice | Array, ...]
"""A NumPy subscript that keeps every axis."""

_CONFLICTS: dict[Kind, tuple[Kind, ...]] = {
    "reads": ("writes", "adds to"),
    "writes": ("reads", "writes", "adds to"),
    "adds to": ("reads", "writes"),
}


class _Access(NamedTuple):
    op: Operation
    item: str


class SharingCheck:
    """Watches the arrays that are written, and those that overlap them in memory."""

    def __init__(self, arrays: Mapping[SSAValue, Array], written: Collection[SSAValue]) -> None:
        self._firsts: dict[tuple[SSAValue, Kind], Array] = {}
        """For each element, the number of its first access, counted from 1."""
        for group in _overlapping(arrays):
            if not set(group).isdisjoint(written):
                for kind in _CONFLICTS:
                    self._firsts |= {(key, kind): shadow for key, shadow in _shadows(group)}
        self._accesses: list[_Access] = []
        self.begin("the code before the grid")

    def begin(self, item: str) -> None:
        """The accesses that follow are this work item's."""
        self._item = item
        self._earlier = len(self._accesses)
        self._numbers: dict[Operation, int] = {}

    def note(self, op: Operation, kind: Kind, array: SSAValue, elements: Elements) -> None:
        """Record an access, or raise an error if it conflicts with another item's."""
        if (array, kind) not in self._firsts:
            return
        for other_kind in _CONFLICTS[kind]:
            shadow = self._firsts[array, other_kind]
            numbers = shadow[*elements, ...]
            if (is_shared := (numbers > 0) & (numbers <= self._earlier)).any():
                offsets = np.argwhere(is_shared)[0]
                other = self._accesses[numbers[*offsets] - 1]
                axes = zip(shadow.shape, elements, offsets, strict=False)
                index = [int(np.arange(size)[part][offset]) for size, part, offset in axes]
                raise OpError(
                    op,
                    f"race: {self._item} {kind} {array.name_hint or 'element '}{index}, which "
                    f"{other.item} {other_kind}; only atomic adds may share an element",
                    [(other.op, f"{other.item} {other_kind} it here")],
                )
        if op not in self._numbers:
            self._accesses.append(_Access(op, self._item))
            self._numbers[op] = len(self._accesses)
        shadow = self._firsts[array, kind]
        numbers = shadow[*elements, ...]
        shadow[*elements, ...] = np.where(numbers, numbers, self._numbers[op])


def _overlapping(arrays: Mapping[SSAValue, Array]) -> list[dict[SSAValue, Array]]:
    """The arrays in groups, whose ranges of addresses do not meet."""
    groups: list[dict[SSAValue, Array]] = []
    end = 0
    for key, array in sorted(arrays.items(), key=lambda pair: byte_bounds(pair[1])):
        low, high = byte_bounds(array)
        if low >= end:
            groups.append({})
        groups[-1][key] = array
        end = max(end, high)
    return groups


def _shadows(group: Mapping[SSAValue, Array]) -> Iterator[tuple[SSAValue, Array]]:
    """Arrays of zeros that overlap as the group's do. A last axis holds an element's parts."""
    bounds = [bound for array in group.values() for bound in byte_bounds(array)]
    offsets = {key: array.ctypes.data - min(bounds) for key, array in group.items()}
    steps = (step for array in group.values() for step in (array.itemsize, *array.strides))
    part_bytes = gcd(*steps, *offsets.values())
    storage = np.zeros((max(bounds) - min(bounds)) // part_bytes, np.int32)
    for key, array in group.items():
        shape = (*array.shape, array.itemsize // part_bytes)
        strides = [step // part_bytes * storage.itemsize for step in (*array.strides, part_bytes)]
        yield (
            key,
            np.lib.stride_tricks.as_strided(storage[offsets[key] // part_bytes :], shape, strides),
        )
