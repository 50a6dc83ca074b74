"""The kernels of one source function, seen from outside as that function."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain, count
from math import prod
from string import ascii_lowercase

from lowdialect.abi import (
    BATCH_LETTERS,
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
from lowdialect.formulas import evaluate_formula


class Signature:
    """The arguments and results of a source function, as its kernels take them together.

    `steps` are the launch contracts of those kernels, in the order in which they run.
    """

    def __init__(self, steps: Sequence[Abi]) -> None:
        _check_complete(steps)
        self.steps = steps
        self.call = steps[0].call
        self.passed = steps[0].passed
        self.first_temporary = max([self.passed, *(index + 1 for index in self.call.returns)])
        every = list(map(self._merged, count(), _joined_axes(steps)))
        wholes = len(every) - len(self.call.view_bases)
        self._views = every[wholes:]
        self.arguments = every[:wholes]
        """What the caller passes, what is allocated, and the constants, as all steps ask them."""
        for base, view in zip(self.call.view_bases, self._views, strict=True):
            whole = self.arguments[base]
            self.arguments[base] = replace(
                whole,
                alignment=max(whole.alignment, view.alignment),
                written=whole.written or view.written,
            )
        self._formulas = _size_formulas(steps[0])
        if all(DYNAMIC not in (*each.shape, *each.strides) for each in every):
            self.views([ArrayView(0, x.dtype, x.shape, x.strides) for x in self.arguments])

    def _merged(self, index: int, axes: str) -> ArrayArgument:
        uses = [step.arguments[index] for step in self.steps]
        alignment = max(use.alignment for use in uses)
        written = any(use.written for use in uses)
        return replace(uses[0], axes=axes, alignment=alignment, written=written)

    @property
    def every_argument(self) -> list[ArrayArgument]:
        """`arguments` and then the views, as each step has them."""
        return [*self.arguments, *self._views]

    def _shape(self, index: int, given: Sequence[Given]) -> tuple[int, ...]:
        """That of any argument, by the formulas. A `?` that has none stays."""
        stated = enumerate(self.steps[0].arguments[index].shape)
        return tuple(
            _evaluate(self._formulas[index, axis], given) if (index, axis) in self._formulas else n
            for axis, n in stated
        )

    def views(self, arrays: Sequence[Given]) -> list[ArrayView]:
        """Where each view lies, given a value for each of `arguments`."""
        call = self.call
        formulas = iter(call.view_strides)
        shifts = call.view_shifts or ("0",) * len(self._views)
        found = []
        for number, view in enumerate(self._views):
            whole = arrays[base := call.view_bases[number]]
            assert isinstance(whole, ArrayView)
            offset = call.view_offsets[number] + _evaluate(shifts[number], arrays)
            shape = self._shape(len(self.arguments) + number, arrays)
            strides = (_evaluate(next(formulas), arrays) if n < 0 else n for n in view.strides)
            address = whole.address + offset * size_of(view.dtype) * (0 not in shape)
            found.append(part := ArrayView(address, view.dtype, shape, tuple(strides)))
            is_inside = part.end <= whole.end or 0 in shape or not any(part.strides)
            if (
                part.dtype != whole.dtype
                or min(0, address - whole.address, *shape)
                or not is_inside
            ):
                name = self.arguments[base].name
                raise Error(f"{view.name} does not lie in {name}; compile the source again")
            if base >= self.passed and not _is_dense(whole):
                raise Error(f"{self.arguments[base].name} must be dense")
        return found

    def _check_preconditions(self, arrays: Sequence[Given]) -> None:
        for argument, given in zip(self.arguments, arrays, strict=False):
            argument.check_type(given)
        for formula, message in zip(self.call.guards, self.call.guard_messages, strict=True):
            if not _evaluate(formula, arrays):
                raise Error(message)
        for index, given in enumerate(arrays if self._formulas else ()):
            if not isinstance(given, ArrayView):
                continue
            if given.shape != (shape := self._shape(index, arrays)):
                found = f"{self.arguments[index].name} has shape {list(given.shape)}"
                raise Error(f"{found}, but with these arguments it must have {list(shape)}")

    def bind(self, arrays: Sequence[Given]) -> list[BoundLaunch]:
        """Each step's launch, given a value for each of `arguments`. This checks them all."""
        self._check_preconditions(arrays)
        for base in self.call.view_bases:
            self.steps[0].arguments[base].check(arrays[base])
        found = [*arrays, *self.views(arrays)]
        return [step.bind(found) for step in self.steps]

    def static_sizes(self) -> dict[str, int]:
        every = self.every_argument
        pairs = (pair for each in every for pair in zip(each.axes, each.shape, strict=True))
        return {letter: size for letter, size in pairs if size != DYNAMIC}

    def derived_sizes(self, sizes: Mapping[str, int]) -> dict[str, int]:
        """`sizes`, by letter, with those that follow from others set right."""
        if not self._formulas:
            return dict(sizes)
        arrays = self._dense_arrays(sizes)
        every = self.every_argument
        return dict(sizes) | {
            every[index].axes[axis]: _evaluate(formula, arrays)
            for (index, axis), formula in self._formulas.items()
        }

    def allows(self, sizes: Mapping[str, int]) -> bool:
        """Whether dense arrays of these sizes pass the guards."""
        return all(_evaluate(formula, self._dense_arrays(sizes)) for formula in self.call.guards)

    def _dense_arrays(self, sizes: Mapping[str, int]) -> list[ArrayView]:
        shapes = (tuple(sizes[letter] for letter in each.axes) for each in self.arguments)
        return [ArrayView(0, "", shape, _dense_strides(shape)) for shape in shapes]

    def to_allocate(self, passed: Sequence[Given]) -> list[tuple[tuple[int, ...], str]]:
        """The shape and dtype of each result and temporary."""
        self._check_preconditions(passed)
        sizes = sizes_of(self.arguments[: self.passed], passed) | self.static_sizes()
        found = []
        for index in range(self.passed, self.passed + self.call.allocated):
            argument = self.arguments[index]
            known = zip(self._shape(index, passed), argument.axes, strict=True)
            shape = tuple(sizes.get(letter, DYNAMIC) if n < 0 else n for n, letter in known)
            if min(shape, default=0) < 0:
                raise Error(f"no argument gives the shape of {argument.name}; pass it as well")
            found.append((shape, argument.dtype))
        return found


def _evaluate(formula: str, arrays: Sequence[Given]) -> int:
    views = [x if isinstance(x, ArrayView) else ArrayView(0, "", (), ()) for x in arrays]
    return evaluate_formula(formula, [x.shape for x in views], [x.strides for x in views])


def _is_dense(view: ArrayView) -> bool:
    steps = zip(view.shape, view.strides, _dense_strides(view.shape), strict=True)
    return 0 in view.shape or all(size == 1 or step == dense for size, step, dense in steps)


def _dense_strides(shape: Sequence[int]) -> tuple[int, ...]:
    return tuple(prod(shape[axis + 1 :]) for axis in range(len(shape)))


def _size_formulas(step: Abi) -> dict[tuple[int, int], str]:
    """By argument and axis."""
    shapes = enumerate(each.shape for each in step.arguments)
    unknown = [(i, j) for i, shape in shapes for j, size in enumerate(shape) if size == DYNAMIC]
    return dict(zip(unknown, step.call.sizes, strict=False))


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


_Place = tuple[int, int]
"""An argument, and one of its axes."""


def _letters_of_viewed_axes(step: Abi, groups: Mapping[_Place, set[_Place]]) -> dict[_Place, str]:
    """For the `?` axes of arguments that a matmul takes only by views, which join its batches.

    They are lettered as if it took them whole. `groups` has the axes that equal each.
    """
    arguments = step.arguments
    wholes = len(arguments) - len(step.call.view_bases)
    used = {letter for argument in arguments[:wholes] for letter in argument.axes}
    letters: dict[_Place, str] = {}
    for view, base in zip(arguments[wholes:], step.call.view_bases, strict=True):
        shape = arguments[base].shape
        if base >= step.passed or len(shape) <= len(view.axes) or "k" not in view.axes[-2:]:
            continue
        wished = BATCH_LETTERS[: len(shape) - 2] + view.axes[-2:]
        for axis, (size, letter) in enumerate(zip(shape, wished, strict=False)):
            group = groups[base, axis]
            elsewhere = (arguments[i].axes[j] for i, j in group)
            is_open = size == DYNAMIC and group.isdisjoint(letters)
            if is_open and letter not in used and not any(map(str.islower, elsewhere)):
                used.add(letter)
                letters.update(dict.fromkeys(group, letter))
    return letters


def _joined_axes(steps: Sequence[Abi]) -> list[str]:
    """Each argument's axes, with one letter for all those that steps and formulas make equal.

    Every step has an m, an n and a k of its own. The first keeps its letters; what only later steps
    use is lettered from p on. An axis that no step uses has a capital.
    """
    arguments = steps[0].arguments
    groups = {(i, j): {(i, j)} for i, each in enumerate(arguments) for j in range(len(each.axes))}
    by_letter = [{(i, j): step.arguments[i].axes[j] for i, j in groups} for step in steps]
    formulas = _size_formulas(steps[0])
    for labels in (*by_letter, formulas):
        first: dict[str, tuple[int, int]] = {}
        for (i, j), label in labels.items():
            other = first.setdefault(label, (i, j))
            joined = groups[i, j] | groups[other]
            groups.update(dict.fromkeys(joined, joined))
    taken = {letter for argument in arguments for letter in argument.axes}
    beyond_ascii = filter(str.islower, map(chr, count(ord("z") + 1)))
    candidates = chain(ascii_lowercase[15:], ascii_lowercase, beyond_ascii)
    letters = _letters_of_viewed_axes(steps[0], groups)
    ceded = set(letters.values())
    taken |= ceded
    for place, group in groups.items():
        if place not in letters:
            names = [step.arguments[i].axes[j] for step in steps for i, j in sorted(group)]
            letter = next((x for x in names[: len(group)] if not x.isupper()), names[0])
            is_used = any(x.islower() or x == UNIT_AXIS for x in names)
            if letter in ceded or (
                letter.isupper() and (is_used or not group.isdisjoint(formulas))
            ):
                letter = next(x for x in candidates if x not in taken)
            taken.add(letter)
            letters.update(dict.fromkeys(group, letter))
    return ["".join(letters[i, j] for j in range(len(a.axes))) for i, a in enumerate(arguments)]
