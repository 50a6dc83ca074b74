"""`Abi`: derives a launch from a call's arguments, and is stored as `abi_layout`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import MISSING, dataclass, fields
from itertools import combinations
from math import prod
from typing import Any, NamedTuple, TypeVar

from lowdialect.abi.arguments import DYNAMIC, ArrayArgument, ArrayView, Given, sizes_of
from lowdialect.abi.parameters import Kind, Parameter, Value, Workspace, tensor_map
from lowdialect.algorithms.integers import ceil_div, round_up
from lowdialect.dtypes import size_of
from lowdialect.errors import Error

VERSION = 1
LARGEST_GRID = (2**31 - 1, 65535, 65535)
"""CUDA's limits, in blocks."""


@dataclass(frozen=True)
class GridAxis:
    """The size of the grid along x, y or z.

    It is `blocks`; with `axis`, that many for each `per` elements of the axis with that letter.
    """

    blocks: int
    axis: str = ""
    per: int = 1

    def count(self, sizes: Mapping[str, int]) -> int:
        return self.blocks * (ceil_div(sizes[self.axis], self.per) if self.axis else 1)


class BoundLaunch(NamedTuple):
    """The grid and the parameter values of one launch on particular arrays."""

    grid: tuple[int, int, int]
    parameters: tuple[Value, ...]


@dataclass(frozen=True)
class Call:
    """A kernel's part in a call of its source function.

    All kernels of a source take the same arguments: those that the caller passes, then dense
    arrays that the launcher allocates (results and temporaries), then constants, and then views.
    A formula is one that `lowdialect.formulas` evaluates.
    """

    step: int = 0
    steps: int = 1
    """The kernels run in the order of their `step`."""
    allocated: int = 0
    returns: tuple[int, ...] = ()
    """The arguments that the call returns."""
    view_bases: tuple[int, ...] = ()
    view_offsets: tuple[int, ...] = ()
    """For each view, the argument that it lies in, and how many elements in it starts."""
    view_shifts: tuple[str, ...] = ()
    """If there are any: for each view, a formula to add to its offset."""
    view_strides: tuple[str, ...] = ()
    """A formula for each `?` stride of each view."""
    sizes: tuple[str, ...] = ()
    """If there are any: a formula for each `?` size of each argument."""
    constants: tuple[str, ...] = ()
    """The `memref.global` of the module that holds each constant."""
    guards: tuple[str, ...] = ()
    guard_messages: tuple[str, ...] = ()
    """Formulas that must hold, and what to say of each that does not."""
    spare: int = 0
    """How many temporaries fusion and sharing have saved. A caller may still pass those."""


@dataclass(frozen=True)
class Abi:
    """A kernel's launch contract: the arguments that it takes, its parameters and its grid."""

    arguments: tuple[ArrayArgument, ...]
    parameters: tuple[Parameter, ...]
    grid: tuple[GridAxis, ...]
    source: str = ""
    """The function that says what the kernel computes."""
    resident: int = 0
    """Blocks that wait on each other, and so must fit on the device together."""
    overlaps_launch: bool = False
    """The kernel waits for earlier work itself, so it may start before that work ends."""
    call: Call = Call()
    folds_y: bool = False
    """The kernel takes y + z * (blocks along y) for its y, and blocks past the end do nothing.

    So a launch can move to z what CUDA's limit on y has no room for.
    """

    @property
    def passed(self) -> int:
        """How many of the arguments come from the caller."""
        call = self.call
        return len(self.arguments) - call.allocated - len(call.constants) - len(call.view_bases)

    def wrong_count(self, wanted: int, given: int) -> Error:
        """The error for a call that needs the first `wanted` arguments."""
        arguments = self.arguments[:wanted]
        noun = "arguments" if any(each.is_number for each in arguments) else "arrays"
        names = ", ".join(each.name for each in arguments)
        return Error(f"the kernel takes {wanted} {noun} ({names}), not {given}")

    def bind(self, views: Sequence[Given]) -> BoundLaunch:
        """Check the caller's arguments against the contract, and derive the launch from them."""
        if len(views) != len(self.arguments):
            raise self.wrong_count(len(self.arguments), len(views))
        for argument, view in zip(self.arguments, views, strict=True):
            argument.check(view)
        sizes = sizes_of(self.arguments, views)
        self._check_overlap(views)
        values = tuple(self._value(parameter, views, sizes) for parameter in self.parameters)
        return BoundLaunch(self.grid_for(sizes), values)

    def grid_for(self, sizes: Mapping[str, int]) -> tuple[int, int, int]:
        x, y, z = [*(axis.count(sizes) for axis in self.grid), 1, 1, 1][:3]
        if self.folds_y and y > LARGEST_GRID[1]:
            group = self.grid[1].blocks  # These stay together, since they hold whole clusters.
            z = ceil_div(y, LARGEST_GRID[1] // group * group)
            y = round_up(ceil_div(y, z), group)
        return x, y, z

    def products(self, sizes: Mapping[str, int]) -> int:
        """The launch's multiply-adds: the elements of the largest output, times the reduced axis.

        That is the axis lettered k, or else the longest that no output has.
        """
        outputs = [each.axes for each in self.arguments if each.written]
        summed = (size for letter, size in sizes.items() if letter not in "".join(outputs))
        elements = max((prod(sizes[letter] for letter in axes) for axes in outputs), default=0)
        return elements * sizes.get("k", max(summed, default=0))

    @property
    def accumulators(self) -> int:
        """How many times it does its `products`. Those that fusion has joined share an operand."""
        operands = sum("k" in each.axes for each in self.arguments)
        return max(operands - 1, 1) if self.call.spare else 1

    def _check_overlap(self, views: Sequence[Given]) -> None:
        """A view counts as its whole base; the compiler has kept the views of one base apart."""
        roots = [*range(len(views) - len(self.call.view_bases)), *self.call.view_bases]
        written = {root for root, each in zip(roots, self.arguments, strict=True) if each.written}
        arrays = {n: view for n in sorted(roots) if isinstance(view := views[n], ArrayView)}
        for first, second in combinations(arrays, 2):
            if written & {first, second} and arrays[first].overlaps(arrays[second]):
                a = self.arguments[first]
                b = self.arguments[second]
                raise Error(f"{b.name} overlaps {a.name} in memory; give the output its own array")

    def _value(
        self, parameter: Parameter, views: Sequence[Given], sizes: Mapping[str, int]
    ) -> Value:
        if parameter.kind in (Kind.COUNTERS, Kind.SCRATCH):
            shares = zip(parameter.axes, parameter.per, strict=True)
            count = prod(ceil_div(sizes[letter], per) for letter, per in shares)
            return Workspace(parameter.size * count, zeroed=parameter.kind is Kind.COUNTERS)
        view = views[parameter.argument]
        if not isinstance(view, ArrayView):
            return self.arguments[parameter.argument].bits(view)
        match parameter.kind:
            case Kind.SIZE:
                return view.shape[parameter.axis]
            case Kind.STRIDE:
                return view.strides[parameter.axis] * (view.shape[parameter.axis] > 1)
            case Kind.TENSOR_MAP:
                return tensor_map(parameter, self.arguments[parameter.argument], view)
            case _:
                return view.address

    def to_layout(self) -> dict[str, Any]:
        """The plain dict that `abi_layout` holds."""
        return {
            **_to_plain(self),
            "version": VERSION,
            "arguments": _numbered("a", self.arguments),
            "parameters": _numbered("p", self.parameters),
            "grid": _numbered("d", self.grid),
        }

    @staticmethod
    def from_layout(layout: Mapping[str, Any]) -> Abi | None:
        """Read an `abi_layout`; None where it is not one of ours."""
        if "version" not in layout:
            return None
        if layout["version"] != VERSION:
            raise Error(
                f"abi_layout has format version {layout['version']}, but this release reads "
                f"version {VERSION}; upgrade lowdialect"
            )
        try:
            lists = {
                "arguments": _listed("a", ArrayArgument, layout["arguments"]),
                "parameters": _listed("p", Parameter, layout["parameters"]),
                "grid": _listed("d", GridAxis, layout["grid"]),
                "call": _from_plain(Call, layout.get("call", {})),
            }
            abi = _from_plain(Abi, {**layout, **lists})
            abi._check_references()
        except (KeyError, IndexError, TypeError, ValueError) as cause:
            reason = f"it lacks {cause}" if isinstance(cause, KeyError) else str(cause)
            raise Error(f"abi_layout is damaged: {reason}; compile the kernel again") from cause
        return abi

    def _check_references(self) -> None:
        for argument in self.arguments:
            ranks = {len(argument.axes), len(argument.shape), len(argument.strides)}
            divisors = argument.alignment, argument.multiple, size_of(argument.dtype)
            if len(ranks) > 1 or min(divisors) < 1:
                raise ValueError(f"the axes or alignment of {argument.name} make no sense")
            is_plain = argument.dtype in ("i32", "f32") and not (argument.axes or argument.written)
            if argument.is_number and not is_plain:
                raise ValueError(f"{argument.name} is a number, but not one i32 or f32")
        letters = {letter for argument in self.arguments for letter in argument.axes}
        for parameter in self.parameters:
            argument = self.arguments[parameter.argument]
            rank = len(argument.shape)
            boxed = parameter.kind is Kind.TENSOR_MAP
            is_astray = parameter.kind in (Kind.SIZE, Kind.STRIDE) and parameter.axis >= rank
            if parameter.kind not in (Kind.COUNTERS, Kind.SCRATCH):
                is_astray |= argument.is_number != (parameter.kind is Kind.NUMBER)
            if is_astray or len(parameter.box) != rank * boxed:
                raise ValueError(f"a {parameter.kind} parameter does not fit its argument")
            is_divided = len(parameter.axes) == len(parameter.per) and {*parameter.axes} <= letters
            is_positive = all(count > 0 for count in (*parameter.per, *parameter.box))
            if parameter.size < 0 or not (is_divided and is_positive):
                raise ValueError(f"the sizes of a {parameter.kind} parameter make no sense")
        if any(axis.blocks < 0 for axis in self.grid):
            raise ValueError("the grid is negative")
        if self.folds_y and not (len(self.grid) == 2 and self.grid[1].blocks <= LARGEST_GRID[1]):
            raise ValueError("the grid cannot be folded")
        if any(axis.axis not in {"", *letters} or axis.per < 1 for axis in self.grid):
            raise ValueError("the grid follows no argument's axis")
        call = self.call
        wholes = range(len(self.arguments) - len(call.view_bases))
        open_sizes = sum(each.shape.count(DYNAMIC) for each in self.arguments)
        open_strides = sum(each.strides.count(DYNAMIC) for each in self.arguments[len(wholes) :])
        texts = *call.view_shifts, *call.view_strides, *call.sizes, *call.constants, *call.guards
        if not (
            0 <= call.step < call.steps
            and min(call.allocated, self.passed, *call.view_offsets) >= 0
            and len(call.view_bases) == len(call.view_offsets)
            and len(call.view_shifts) in (0, len(call.view_bases))
            and len(call.view_strides) == open_strides
            and len(call.sizes) in (0, open_sizes)
            and len(call.guards) == len(call.guard_messages)
            and all(isinstance(each, str) for each in texts)
            and all(n in wholes and not self.arguments[n].is_number for n in call.view_bases)
            and not any(each.is_number for each in self.arguments[self.passed :])
            and all(0 <= index < self.passed + call.allocated for index in call.returns)
        ):
            raise ValueError("its call does not fit its arguments")


_Record = TypeVar("_Record", Abi, ArrayArgument, Parameter, GridAxis, Call)
_FIELD_TYPES: dict[str, Any] = {"int": int, "str": str, "bool": bool, "Kind": Kind}
_FIELD_TYPES["Call"] = lambda call: call


def _to_plain(record: Abi | ArrayArgument | Parameter | GridAxis | Call) -> dict[str, Any]:
    def plain(value: object) -> object:
        if isinstance(value, Call):
            return _to_plain(value)
        if isinstance(value, tuple):
            return list(value)
        return str(value) if isinstance(value, Kind) else value

    return {f.name: plain(v) for f in fields(record) if (v := getattr(record, f.name)) != f.default}


def _from_plain(kind: type[_Record], plain: Mapping[str, Any]) -> _Record:
    wanted = [f for f in fields(kind) if f.name in plain or f.default is MISSING]
    return kind(**{f.name: _FIELD_TYPES.get(str(f.type), tuple)(plain[f.name]) for f in wanted})


def _numbered(
    prefix: str, records: Sequence[ArrayArgument | Parameter | GridAxis]
) -> dict[str, Any]:
    return {f"{prefix}{index}": _to_plain(record) for index, record in enumerate(records)}


def _listed(prefix: str, kind: type[_Record], plain: Mapping[str, Any]) -> list[_Record]:
    return [_from_plain(kind, plain[f"{prefix}{index}"]) for index in range(len(plain))]
