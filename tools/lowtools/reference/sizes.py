"""Further sizes for the `?` axes, chosen from the plan so that each part of a kernel runs."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from math import lcm, prod
from typing import Any, NamedTuple

from lowdialect.abi import Abi
from lowdialect.algorithms.integers import ceil_div, round_up
from lowdialect.algorithms.tiles.stream_k import LEAST_SHARE
from lowdialect.signature import Signature
from lowtools.reference.arrays import capped_size

_USUAL_TILE = (128, 128, 64)
_USUAL_STAGES = 4
"""These stand in for a plan that was deleted."""
_ROWS_OF_TILES = 3
_COLUMNS_OF_TILES = 2
_WHOLE_ROWS = 16
"""Rows of a multiple of so many elements are aligned with no padding, which a view would miss."""
_SMALL_SIDE = 17
"""The tolerance goes by the largest result, so an output needs more than a few elements."""


class Case(NamedTuple):
    """The sizes of one further run, and what that run is for."""

    purpose: str
    sizes: dict[str, int]


class Walk(NamedTuple):
    """How one kernel cuts up the axes, under the letters that its signature has for them."""

    sides: Mapping[str, int]
    loop_axes: Sequence[str]
    item_axes: Sequence[str]
    """A work item is a tile along each of these, or one index where it has no side."""


def product_walk(
    signature: Signature, step: Abi, plan: Mapping[str, Any], *, is_attention: bool
) -> Walk:
    """The walk of a matmul, or of attention."""
    letters: dict[str, str] = {}
    for own, joined in zip(step.arguments, signature.every_argument, strict=True):
        letters.update(zip(own.axes, joined.axes, strict=True))
    tile = _positive(plan, "tile", _USUAL_TILE)
    sides = zip("mn" if is_attention else "mnk", tile, strict=False)
    output = next((each.axes for each in step.arguments if each.written), "")
    return Walk(
        {letters[axis]: side for axis, side in sides if axis in letters},
        [letters[axis] for axis in ("n" if is_attention else "k") if axis in letters],
        [letters[axis] for axis in (output[:-1] if is_attention else output)],
    )


class Tiling:
    """A walk, with what the plan says about its pipeline and its blocks."""

    def __init__(self, walk: Walk, step: Abi, plan: Mapping[str, Any]) -> None:
        self.sides, self.loop_axes, self.item_axes = walk
        (self.stages,) = _positive(plan, "stages", (_USUAL_STAGES,))
        (self._splits,) = _positive(plan, "split_k", (1,))
        self._is_stream_k = plan.get("schedule") == "stream_k"
        is_persistent = not any(axis.axis for axis in step.grid)
        blocks = prod(axis.blocks for axis in step.grid) * is_persistent
        # Warpgroups that take turns each need a second item.
        self.items_at_once = blocks * (2 if plan.get("alternate") else 1) // self._splits

    @property
    def long_loop(self) -> int:
        """The K steps of the long run.

        They take a ring round twice, fill each split's pipeline, and give stream-K a first, a
        middle and a last piece.
        """
        streamed = 3 * LEAST_SHARE + 1 if self._is_stream_k else 0
        return max(2 * self.stages + 3, self._splits * (self.stages + 2), streamed)

    def tiles(self, axis: str, sizes: Mapping[str, int]) -> int:
        return ceil_div(sizes.get(axis, 1), self.sides.get(axis, 1))

    def items(self, sizes: Mapping[str, int]) -> int:
        return prod(self.tiles(axis, sizes) for axis in self.item_axes)

    def loop_steps(self, sizes: Mapping[str, int]) -> int:
        """The main loop's steps over all work items, by which a simulation's time goes."""
        return self.items(sizes) * prod(self.tiles(axis, sizes) for axis in self.loop_axes)


def _positive(plan: Mapping[str, Any], key: str, usual: tuple[int, ...]) -> tuple[int, ...]:
    """The numbers of a plan's entry. A damaged summary must not stop a run."""
    found = plan.get(key)
    numbers = found if isinstance(found, tuple) else (found,)
    is_sound = len(numbers) == len(usual) and all(type(n) is int and n > 0 for n in numbers)
    return numbers if is_sound else usual


def further_cases(
    signature: Signature, tilings: Sequence[Tiling], first: Mapping[str, int], free: Collection[str]
) -> list[Case]:
    """Sizes that differ from the `first` run's, and from each other, along the `free` axes."""
    wishes: dict[str, dict[str, int]] = {}
    for tiling in tilings:
        for purpose, sizes in _Chooser(signature, tiling, first, free).cases():
            wished = wishes.setdefault(purpose, {})
            wished |= {axis: max(size, wished.get(axis, 0)) for axis, size in sizes.items()}
    cases: list[Case] = []
    for purpose, wished in wishes.items():
        sizes = signature.derived_sizes({**first, **wished})
        if (
            sizes != first
            and signature.allows(sizes)
            and all(sizes != case.sizes for case in cases)
        ):
            cases.append(Case(purpose, sizes))
    return cases


class _Chooser:
    """Chooses the sizes of the further runs for one kernel."""

    def __init__(
        self, signature: Signature, tiling: Tiling, first: Mapping[str, int], free: Collection[str]
    ) -> None:
        self._signature = signature
        self._tiling = tiling
        self._first = first
        self._free = free
        self._loop = [axis for axis in tiling.loop_axes if axis in free]
        in_order = sorted(set(tiling.item_axes), key=lambda axis: (axis not in tiling.sides, axis))
        self._output_axes = [axis for axis in in_order if axis in free]
        """The free axes of the output: M, N, and then batches."""

    def cases(self) -> Iterator[Case]:
        tiling = self._tiling
        whole_tile = {axis: self._size(axis, 1, is_ragged=False) for axis in self._output_axes}
        small = {axis: self._small_size(axis) for axis in self._output_axes}
        yield Case("part of a tile", small | {axis: self._multiple(axis) for axis in self._loop})
        if self._loop:
            yield Case("an empty loop", small | {self._loop[-1]: 0})
            filled = {x: self._size(x, tiling.stages, is_ragged=False) for x in self._loop}
            yield Case("a loop as long as its pipeline", whole_tile | filled)
            long = {axis: self._size(axis, tiling.long_loop) for axis in self._loop}
            yield Case("a long loop", whole_tile | long)
        if self._output_axes:
            yield Case("many ragged tiles", self._tiles(_ROWS_OF_TILES, steps=2))
        if self._output_axes and tiling.items_at_once:
            yield Case("several items for a block", self._more_tiles_than(tiling.items_at_once))

        if self._signature.call.sizes:  # Its kernels' axes may only follow from the free ones.
            yield Case("other sizes", {x: self._first[x] + self._multiple(x) for x in self._free})

    def _tiles(self, rows: int, steps: int) -> dict[str, int]:
        """`rows` tiles along the first free axis, and `steps` in the loop."""
        counts = dict.fromkeys(self._loop, steps) | dict.fromkeys(
            self._output_axes, _COLUMNS_OF_TILES
        )
        counts[self._output_axes[0]] = rows
        return {axis: self._size(axis, count) for axis, count in counts.items()}

    def _more_tiles_than(self, items: int) -> dict[str, int]:
        choices = (self._tiles(rows, steps=1) for rows in range(_ROWS_OF_TILES, items + 2))
        enough = (each for each in choices if self._tiling.items({**self._first, **each}) > items)
        return next(enough, self._tiles(_ROWS_OF_TILES, steps=1))

    def _size(self, axis: str, tiles: int, *, is_ragged: bool = True) -> int:
        """A size of so many tiles. A ragged one leaves the last of them just short of full."""
        multiple = self._multiple(axis)
        side = self._tiling.sides.get(axis, 1)
        missing = multiple if is_ragged and multiple < side else 0
        return self._allowed(axis, tiles * side - missing)

    def _small_size(self, axis: str) -> int:
        is_batch = axis not in self._tiling.sides
        return self._allowed(axis, 1 if is_batch else round_up(_SMALL_SIDE, self._multiple(axis)))

    def _allowed(self, axis: str, wanted: int) -> int:
        """The nearest size that the kernel's contract allows."""
        multiple = self._multiple(axis)
        size = capped_size(self._signature.arguments, axis, wanted)
        return max(size - size % multiple, multiple)

    def _multiple(self, axis: str) -> int:
        """What the size must be a multiple of, where the axis is contiguous."""
        innermost = {each.axes[-1:] for each in self._signature.every_argument}
        return lcm(
            _WHOLE_ROWS if self._signature.call.sizes and axis in innermost else 1,
            *(
                own.multiple
                for step in self._signature.steps
                for own, joined in zip(step.arguments, self._signature.arguments, strict=False)
                if (axis, 1) in zip(joined.axes, own.strides, strict=True)
            ),
        )
