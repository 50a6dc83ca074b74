"""The kernels of one source function, seen from outside as that function."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, count
from string import ascii_lowercase

from lowdialect.abi import (
    DYNAMIC,
    UNIT_AXIS,
    Abi,
    ArrayArgument,
    ArrayView,
    BoundLaunch,
    Given,
    sizes_of,
)
from lowdialect.dtypes import size_of
from lowdialect.errors import Error


class Signature:
    """The arguments and results of a source function, as its kernels take them together.

    `steps` are the launch contracts of those kernels, in the order in which they run.
    """

    def __init__(self, steps: Sequence[Abi]) -> None:
        _check_complete(steps)
        self.steps = steps
        self.call = steps[0].call
        self.passed = steps[0].passed
        every = list(map(self._merged, count(), _joined_axes(steps)))
        self._views = every[self.passed + self.call.allocated :]
        self.arguments = every[: self.passed + self.call.allocated]
        """What the caller passes, then what is allocated, with all that any step asks of them."""
        for base, view in zip(self.call.view_bases, self._views, strict=True):
            whole = self.arguments[base]
            self.arguments[base] = replace(
                whole,
                alignment=max(whole.alignment, view.alignment),
                written=whole.written or view.written,
            )
        self._check_views()

    def _merged(self, index: int, axes: str) -> ArrayArgument:
        uses = [step.arguments[index] for step in self.steps]
        alignment = max(use.alignment for use in uses)
        written = any(use.written for use in uses)
        return replace(uses[0], axes=axes, alignment=alignment, written=written)

    def _check_views(self) -> None:
        for base, offset, view in self.views():
            whole = self.arguments[base]
            outer = ArrayView(0, whole.dtype, whole.shape, whole.strides)
            inner = ArrayView(offset * size_of(whole.dtype), view.dtype, view.shape, view.strides)
            is_static = min((0, *outer.shape, *outer.strides, *inner.shape, *inner.strides)) == 0
            if not is_static or inner.dtype != outer.dtype or inner.end > outer.end:
                raise Error(f"{view.name} does not lie in {whole.name}; compile the source again")

    @property
    def every_argument(self) -> list[ArrayArgument]:
        """`arguments` and then the views, as each step has them."""
        return [*self.arguments, *self._views]

    def views(self) -> Iterator[tuple[int, int, ArrayArgument]]:
        """Each view, after the index of its base and its offset in elements."""
        return zip(self.call.view_bases, self.call.view_offsets, self._views, strict=True)

    def bind(self, arrays: Sequence[Given]) -> list[BoundLaunch]:
        """Each step's launch, given a value for each of `arguments`. This checks them all."""
        found = list(arrays)
        for base, offset, view in self.views():
            self.steps[0].arguments[base].check(whole := arrays[base])
            assert isinstance(whole, ArrayView)
            address = whole.address + offset * size_of(view.dtype)
            found.append(ArrayView(address, view.dtype, view.shape, view.strides))
        return [step.bind(found) for step in self.steps]

    def static_sizes(self) -> dict[str, int]:
        every = self.every_argument
        pairs = (pair for each in every for pair in zip(each.axes, each.shape, strict=True))
        return {letter: size for letter, size in pairs if size != DYNAMIC}

    def to_allocate(self, passed: Sequence[Given]) -> list[tuple[tuple[int, ...], str]]:
        """The shape and dtype of each result and temporary."""
        given = self.arguments[: self.passed]
        for argument, view in zip(given, passed, strict=True):
            argument.check_type(view)
        sizes = sizes_of(given, passed) | self.static_sizes()
        wanted = self.arguments[self.passed :]
        for argument in wanted:
            if not set(argument.axes) <= set(sizes):
                raise Error(f"no argument gives the shape of {argument.name}; pass it as well")
        return [(tuple(sizes[x] for x in each.axes), each.dtype) for each in wanted]


def _check_complete(steps: Sequence[Abi]) -> None:
    first = steps[0]
    if (found := [step.call.step for step in steps]) != list(range(first.call.steps)):
        wanted = f"@{first.source} runs in {first.call.steps} steps"
        raise Error(f"{wanted}, but the module has kernels for steps {found}; compile it again")
    kinds = {(replace(step.call, step=0), *map(_type_of, step.arguments)) for step in steps}
    if len(kinds) > 1:
        raise Error(f"the kernels of @{first.source} take different arguments; compile it again")


def _type_of(argument: ArrayArgument) -> tuple[object, ...]:
    return argument.dtype, argument.shape, argument.strides, argument.is_number


def _joined_axes(steps: Sequence[Abi]) -> list[str]:
    """Each argument's axes, with one letter for all those that some chain of steps makes equal.

    Every step has an m, an n and a k of its own. The first keeps its letters; what only later steps
    use is lettered from p on. An axis that no step uses has a capital.
    """
    arguments = steps[0].arguments
    groups = {(i, j): {(i, j)} for i, each in enumerate(arguments) for j in range(len(each.axes))}
    for step in steps:
        first: dict[str, tuple[int, int]] = {}
        for i, j in list(groups):
            other = first.setdefault(step.arguments[i].axes[j], (i, j))
            joined = groups[i, j] | groups[other]
            groups.update(dict.fromkeys(joined, joined))
    taken = {letter for argument in arguments for letter in argument.axes}
    beyond_ascii = filter(str.islower, map(chr, count(ord("z") + 1)))
    candidates = chain(ascii_lowercase[15:], ascii_lowercase, beyond_ascii)
    letters: dict[tuple[int, int], str] = {}
    for place, group in groups.items():
        if place not in letters:
            names = [step.arguments[i].axes[j] for step in steps for i, j in sorted(group)]
            letter = next((x for x in names[: len(group)] if not x.isupper()), names[0])
            if letter.isupper() and any(x.islower() or x == UNIT_AXIS for x in names):
                letter = next(x for x in candidates if x not in taken)
            taken.add(letter)
            letters.update(dict.fromkeys(group, letter))
    return ["".join(letters[i, j] for j in range(len(a.axes))) for i, a in enumerate(arguments)]
