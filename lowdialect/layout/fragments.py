"""Layouts of tiles in registers, from the inputs `register`, `lane` and `warp`.

`register` counts elements, so two of its numbers share one register where they are 16 bits wide.
In these layouts each digit steps along one axis or not at all, and no two step alike. So an
element's coordinate is its lane's origin plus its register's offset.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from math import gcd

from lowdialect.algorithms.integers import Index, equal
from lowdialect.errors import Error
from lowdialect.layout.linear import COLUMN, ROW, Coordinate, Digits, Layout, Repeat, Vector

INPUTS = ("register", "lane", "warp")


def check_is_distributed(layout: Layout) -> None:
    """Refuse a layout that cannot be a fragment's."""
    for name, _ in layout.inputs:
        if name not in INPUTS:
            raise Error(f"a fragment's layout has the inputs {', '.join(INPUTS)}, not {name}")
    steps = [step for _, digits in layout.inputs for step in digits.bits if any(step)]
    for step in steps:
        if sum(at.bit_count() for at in step) > 1:
            raise Error(
                "each bit of a fragment's layout steps by a power of two along one axis, or by "
                f"[0, 0], but one steps by {list(step)}"
            )
        if steps.count(step) > 1:
            raise Error(
                f"two bits of a fragment's layout step by {list(step)}; for lanes or warps that "
                "hold copies, use [0, 0]"
            )
    if layout.digits("lane").repeats:
        raise Error("the lanes of a fragment's layout are bits, not repeats")
    if not all(any(digit.step) for _, digit in layout.digits("register").placed()):
        raise Error("no two registers of a lane may hold the same element")
    _ = layout.inverse


@lru_cache(maxsize=1024)
def offsets(layout: Layout) -> tuple[Vector, ...]:
    """The row and column of each register's element, from the origin of its lane."""
    return tuple(layout.at(register=number) for number in range(layout.size("register")))


def origin(layout: Layout, lane: Index, warp: Index) -> Coordinate:
    top, left = layout(warp=warp)
    row, column = layout(lane=lane)
    return top + row, left + column


def same_threads(a: Layout, b: Layout) -> bool:
    """Whether each thread has one origin in both, so that they differ only within lanes."""
    return _origins(a) == _origins(b)


@lru_cache(maxsize=1024)
def _origins(layout: Layout) -> tuple[tuple[Vector, ...], ...]:
    warps = tuple(layout.at(warp=warp) for warp in range(layout.size("warp")))
    return layout.digits("lane").bits, warps


def is_first_copy(layout: Layout, **thread: Index) -> Index:
    """Whether no thread with a lower `lane` or `warp` holds the same elements."""
    truth: Index = True
    for name, number in thread.items():
        for place, (times, step) in layout.digits(name).placed():
            if not any(step):
                truth = truth & equal(number // place % times, 0)
    return truth


def copy_number(layout: Layout, **thread: Index) -> tuple[Index, int]:
    """This thread's number among those that hold the same elements, and how many those are."""
    rank: Index = 0
    copies = 1
    for name, number in thread.items():
        for weight, (times, step) in layout.digits(name).placed():
            if not any(step):
                rank = rank + number // weight % times * copies
                copies *= times
    return rank, copies


def contiguous_registers(layout: Layout, axis: int | None) -> int:
    """How many registers in a row hold neighbours along `axis`."""
    count = 1
    for step in layout.digits("register").bits:
        if axis is None or step[axis] != count:
            break
        count *= 2
    return count


def filled(layout: Layout, shape: Vector, first: int) -> Layout:
    """Repeated in further registers to cover `shape`, along the axis `first` and then the other."""
    if any(side % block for side, block in zip(shape, layout.shape, strict=True)):
        covered = "{}x{}".format(*layout.shape)
        asked = "{}x{}".format(*shape)
        raise Error(
            f"needs a fragment in multiples of {covered}, which its layout covers on these warps, "
            f"not {asked}"
        )
    for axis in (first, 1 - first):
        layout = layout.repeated("register", axis, shape[axis] // layout.shape[axis])
    return layout


def coalesced(shape: Vector, vector: int, lanes: int, warps: int) -> Layout:
    """Each lane has `vector` neighbours in a row, and neighbouring lanes have neighbouring vectors.

    Warps take rows first, so that a sum along a row stays in one warp. Lanes and warps that are
    left over hold copies.
    """
    layout = Layout().repeated("register", COLUMN, gcd(vector, shape[COLUMN]))
    for name, count, first in (("lane", lanes, COLUMN), ("warp", warps, ROW)):
        for axis in (first, 1 - first):
            taken = gcd(count, shape[axis] // layout.shape[axis])
            layout = layout.repeated(name, axis, taken)
            count //= taken
        layout = layout.repeated(name, None, count)
    return filled(layout, shape, COLUMN)


def mapped(layout: Layout, function: Callable[[Vector], Vector]) -> Layout:
    """The layout with each step changed. Registers whose step becomes zero are dropped."""
    inputs = {}
    for name, (bits, repeats) in layout.inputs:
        steps = list(map(function, bits))
        outside = [Repeat(times, function(step)) for times, step in repeats]
        if name == "register":
            steps = list(filter(any, steps))
            outside = [repeat for repeat in outside if any(repeat.step)]
        inputs[name] = Digits(tuple(steps), tuple(outside))
    return Layout.of(inputs)


def collapsed(layout: Layout, axis: int) -> Layout:
    """The layout of a reduction along `axis`: whoever held a part of a line holds its result."""
    return mapped(layout, lambda step: tuple(at * (each != axis) for each, at in enumerate(step)))


def transposed(layout: Layout) -> Layout:
    return mapped(layout, lambda step: step[::-1])


def warps_along(layout: Layout, axis: int) -> int:
    """Among how many warps each line along `axis` is split."""
    warps = layout.only("warp")
    return len({warps.at(warp=warp)[axis] for warp in range(layout.size("warp"))})


def partial_results(layout: Layout, axis: int) -> Layout:
    """The layout of a reduction that stops at warps: along `axis` lies each warp's own result."""
    result = collapsed(layout.only("register", "lane"), axis)
    digits = []
    extent = 1
    for _, (times, step) in layout.digits("warp").placed():
        own = tuple(extent if each == axis and at else at for each, at in enumerate(step))
        digits.append(Repeat(times, own))
        extent *= times if step[axis] else 1
    bits = len(layout.digits("warp").bits)
    warp = Digits(tuple(step for _, step in digits[:bits]), tuple(digits[bits:]))
    return Layout.of({**dict(result.inputs), "warp": warp})
