"""The launch contract of a finished kernel, as its `abi_layout` stores it.

The launcher and the simulator read this and nothing else. Callers pass *arguments*, which are
arrays and numbers; the kernel takes *parameters*, which a launch derives from them: first its
`low.resource`s in index order, then its scalar arguments.
"""

from __future__ import annotations

import struct
from collections.abc import Mapping, Sequence
from dataclasses import MISSING, dataclass, fields
from enum import StrEnum
from itertools import combinations
from math import prod
from numbers import Integral, Real
from typing import Any, NamedTuple, TypeVar

from lowdialect.algorithms.integers import round_up
from lowdialect.dtypes import size_of
from lowdialect.errors import Error

VERSION = 1
DYNAMIC = -1
"""A size or stride that is known only at launch."""
UNIT_AXIS = "1"
"""In place of a letter: an axis of size 1 that follows no other."""

TIMED_OUT = 1 << 30
"""The bit that a warp sets in a workspace counter when it stops waiting for other blocks."""

LARGEST_GRID = (2**31 - 1, 65535, 65535)
"""CUDA's limits, in blocks."""

_LARGEST_INDEX = 2**31 - 1
_WORD = 2**32


class ArrayView(NamedTuple):
    """Where an array lies in memory. Strides count elements."""

    address: int
    dtype: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    @property
    def end(self) -> int:
        """The address after the last byte."""
        last = sum((n - 1) * step for n, step in zip(self.shape, self.strides, strict=True))
        return self.address + (last + 1) * size_of(self.dtype) * bool(prod(self.shape))

    def overlaps(self, other: ArrayView) -> bool:
        """Whether the two may share a byte. Column slices of one matrix are told apart."""
        if max(self.address, other.address) >= min(self.end, other.end):
            return False
        if not (self.shape and other.shape):
            return True
        pitch, row = self._rows()
        other_pitch, other_row = other._rows()
        start = (other.address - self.address) % pitch
        return pitch != other_pitch or not row <= start <= pitch - other_row

    def _rows(self) -> tuple[int, int]:
        """The largest stride in bytes, and the bytes that each step of it spans."""
        outer = self.strides.index(max(self.strides))
        row = self._replace(shape=(*self.shape[:outer], 1, *self.shape[outer + 1 :]))
        return max(self.strides[outer], 1) * size_of(self.dtype), row.end - row.address


Given = ArrayView | float
"""What a launch is given for an argument: an array's place, or a Python or NumPy number."""


@dataclass(frozen=True)
class ArrayArgument:
    """An array that the caller passes, or a number."""

    name: str
    dtype: str
    axes: str
    """A letter for each axis. Axes that share a letter must have one size at launch."""
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    alignment: int
    """Bytes that divide the address, and each stride but the innermost."""
    written: bool = False
    multiple: int = 1
    """Elements that divide the size of the contiguous axis."""
    largest_stride: int = 0
    """If not 0: no stride that is known only at launch may have more elements."""
    is_number: bool = False
    """It is one i32 or f32 that is passed by value. It has no axes."""

    @property
    def contiguous_axis(self) -> int:
        """The last with a stride of 1. Beside an axis of size 1, two may have that stride."""
        return len(self.strides) - 1 - self.strides[::-1].index(1)

    def bits(self, number: object) -> int:
        """The 32 bits that the kernel gets for a number. A float is rounded to f32."""
        if self.dtype == "f32":
            if not isinstance(number, (float, Real)):
                raise self._wrong_kind("a float", number)
            try:
                return int.from_bytes(struct.pack("<f", float(number)), "little")
            except OverflowError:
                raise Error(f"{self.name} is too large for the kernel's f32") from None
        if not isinstance(number, (int, Integral)):
            raise self._wrong_kind("an integer", number)
        if not -_LARGEST_INDEX - 1 <= (value := int(number)) <= _LARGEST_INDEX:
            shown = value if value.bit_length() <= 128 else f"of {value.bit_length()} bits"
            raise Error(f"{self.name} is {shown}, but the kernel takes -2^31 to 2^31 - 1")
        return value % _WORD

    def _wrong_kind(self, wanted: str, given: object) -> Error:
        is_array = isinstance(given, ArrayView) or hasattr(given, "__len__")
        found = "an array" if is_array and not isinstance(given, str) else type(given).__name__
        return Error(f"{self.name} must be {wanted}, not {found}")

    def check(self, view: Given) -> None:
        self.check_type(view)
        if isinstance(view, ArrayView) and 0 not in view.shape:
            self._check_strides(view)
            self._check_alignment(view)

    def check_type(self, view: Given) -> None:
        if self.is_number:
            self.bits(view)
            return
        if not isinstance(view, ArrayView):
            raise self._wrong_kind("an array", view)
        if view.dtype != self.dtype:
            raise Error(f"{self.name} has dtype {view.dtype}, but the kernel takes {self.dtype}")
        if not _matches(self.shape, view.shape):
            raise Error(
                f"{self.name} has shape {_show(view.shape)}, "
                f"but the kernel takes {_show(self.shape)}"
            )

    def _check_strides(self, view: ArrayView) -> None:
        for wanted, size, stride in zip(self.strides, view.shape, view.strides, strict=True):
            least = int(self.written)
            most = _LARGEST_INDEX // size_of(self.dtype)
            fits = least <= stride <= most if wanted == DYNAMIC else stride == wanted
            if size > 1 and not fits:
                raise Error(
                    f"{self.name} has strides {_show(view.strides)}, but the kernel takes "
                    f"{_show(self.strides)}; copy it into that layout"
                )
            if size > 1 and wanted == DYNAMIC and 0 < self.largest_stride < stride:
                raise Error(
                    f"{self.name} has a stride of {stride} elements, but the kernel's 32-bit "
                    f"offsets allow {self.largest_stride}; copy it, or compile with a smaller tile"
                )
        if max(view.shape, default=0) > _LARGEST_INDEX:
            raise Error(f"{self.name} has shape {_show(view.shape)}; a size must be below 2^31")

    def _check_alignment(self, view: ArrayView) -> None:
        found = {"address": view.address}
        for wanted, size, stride in zip(self.strides, view.shape, view.strides, strict=True):
            if wanted == DYNAMIC and size > 1:
                found["row pitch"] = stride * size_of(self.dtype)
        if 1 in self.strides and (length := view.shape[self.contiguous_axis]) % self.multiple:
            found["row length"] = length * size_of(self.dtype)
        for what, value in found.items():
            if value % self.alignment:
                shown = f"{value:#x}" if what == "address" else f"{value} bytes"
                raise Error(
                    f"the {what} of {self.name}, {shown}, breaks the kernel's "
                    f"{self.alignment}-byte alignment rule; align the array, or compile with "
                    f"align={value & -value}"
                )


class Kind(StrEnum):
    """What a parameter holds."""

    POINTER = "pointer"
    TENSOR_MAP = "tensor_map"
    COUNTERS = "counters"
    """A pointer to workspace that is zero when the kernel starts."""
    SCRATCH = "scratch"
    """A pointer to workspace that holds anything."""
    SIZE = "size"
    STRIDE = "stride"
    NUMBER = "number"
    """The bits of an argument that is a number."""


@dataclass(frozen=True)
class Parameter:
    """One parameter of the kernel, and how a launch derives it from the arguments."""

    kind: Kind
    argument: int = 0
    axis: int = 0
    box: tuple[int, ...] = ()
    """For a tensor map: the elements of one transfer, along the argument's axes."""
    swizzle: int = 0
    """For a tensor map: the bytes of a swizzled row in shared memory."""
    size: int = 0
    """For workspace: its bytes; with `axes`, for each `per` elements of the axes so lettered."""
    axes: str = ""
    per: tuple[int, ...] = ()

    @property
    def is_scalar(self) -> bool:
        return self.kind in (Kind.SIZE, Kind.STRIDE, Kind.NUMBER)


@dataclass(frozen=True)
class GridAxis:
    """The size of the grid along x, y or z.

    It is `blocks`; with `axis`, that many for each `per` elements of the axis with that letter.
    """

    blocks: int
    axis: str = ""
    per: int = 1

    def count(self, sizes: Mapping[str, int]) -> int:
        return self.blocks * (-(-sizes[self.axis] // self.per) if self.axis else 1)


@dataclass(frozen=True)
class TensorMap:
    """A TMA descriptor (`CUtensorMap`) for one launch.

    Axes run innermost first, and strides count bytes. `box` is the tile that one copy moves.
    """

    address: int
    dtype: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    box: tuple[int, ...]
    swizzle: int


@dataclass(frozen=True)
class Workspace:
    """Memory that the launcher provides."""

    size: int
    zeroed: bool


Value = int | TensorMap | Workspace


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
            z = -(-y // (LARGEST_GRID[1] // group * group))
            y = round_up(-(-y // z), group)
        return x, y, z

    def products(self, sizes: Mapping[str, int]) -> int:
        """The launch's multiply-adds: the elements of the largest output, times the reduced axis.

        That is the axis lettered k, or else the longest that no output has.
        """
        outputs = [each.axes for each in self.arguments if each.written]
        summed = (size for letter, size in sizes.items() if letter not in "".join(outputs))
        elements = max((prod(sizes[letter] for letter in axes) for axes in outputs), default=0)
        return elements * sizes.get("k", max(summed, default=0))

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
            count = prod(-(-sizes[letter] // per) for letter, per in shares)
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
                return _tensor_map(parameter, self.arguments[parameter.argument], view)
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


def sizes_of(arguments: Sequence[ArrayArgument], views: Sequence[Given]) -> dict[str, int]:
    """Each axis' size by its letter, if the arrays agree."""
    first: dict[str, tuple[int, str]] = {}
    for argument, view in zip(arguments, views, strict=True):
        shape = view.shape if isinstance(view, ArrayView) else ()
        for letter, size in zip(argument.axes, shape, strict=True):
            wanted, owner = first.setdefault(letter, (size, argument.name))
            if size != wanted:
                raise Error(
                    f"{letter.upper()} is {wanted} in {owner} but {size} in {argument.name}"
                )
    return {letter: size for letter, (size, _) in first.items()}


def _tensor_map(parameter: Parameter, argument: ArrayArgument, view: ArrayView) -> TensorMap:
    element_bytes = size_of(view.dtype)
    inner = argument.contiguous_axis
    order = [inner, *(axis for axis in reversed(range(len(view.shape))) if axis != inner)]
    # An axis of one element has no meaningful stride, yet the hardware wants a legal one.
    legal = round_up(max(view.shape[inner], 1) * element_bytes, 16)
    strides = [
        view.strides[axis] * element_bytes if view.shape[axis] > 1 else legal for axis in order[1:]
    ]
    return TensorMap(
        view.address,
        view.dtype,
        tuple(view.shape[axis] for axis in order),
        (element_bytes, *strides),
        tuple(parameter.box[axis] for axis in order),
        parameter.swizzle,
    )


def _matches(wanted: Sequence[int], found: Sequence[int]) -> bool:
    return len(wanted) == len(found) and all(
        want in (DYNAMIC, size) for want, size in zip(wanted, found, strict=True)
    )


def _show(numbers: Sequence[int]) -> str:
    return f"[{', '.join('?' if n == DYNAMIC else str(n) for n in numbers)}]"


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
