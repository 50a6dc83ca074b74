"""Makes a repeated call of the library cheap: it allocates and launches as the first one did.

Checks, views and the choice of kernels follow from the arguments' types, shapes and strides, and
from how the arrays are aligned. So a call that has the same ones skips them all. It may allocate
only by `allocate`, and launch only by `launch`. If a kernel gets any other array, such as a copy,
nothing is remembered.
"""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import wraps
from typing import Any, NamedTuple, ParamSpec, TypeVar

from lowdialect.abi import ArrayView, Given
from lowdialect.dtypes import dtype_name
from lowdialect.errors import Error
from lowpasses.arrays import WIDEST_ACCESS
from lowtools.language.arguments import NUMBERS, constant_key
from lowtools.language.kernels import TileKernel
from lowtools.runtime.arrays import (
    HOST,
    current_stream,
    empty_like,
    fingerprint,
    is_cupy,
    placement_of,
)
from lowtools.runtime.launch import LoadedKernel, PreparedLaunch
from lowtools.runtime.memo import remember
from lowtools.runtime.tensors import is_torch, mark_written

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")

_REMEMBERED_CALLS = 4096
_GIVEN_OUT = -1


class _RecordedLaunch(NamedTuple):
    kernel: LoadedKernel
    given: Sequence[Given]
    bases: dict[int, int]
    """For each view, by its place: the number of the array that starts where it does."""
    bits: dict[int, int]
    """Of each number, by its place."""

    def prepared(self, addresses: Sequence[int], stream: int) -> PreparedLaunch:
        given = [
            each._replace(address=addresses[self.bases[n]]) if isinstance(each, ArrayView) else each
            for n, each in enumerate(self.given)
        ]
        assert self.kernel.abi is not None
        return self.kernel.prepare(self.kernel.abi.bind(given), stream)


@dataclass(eq=False)
class _Recording:
    """What a call did. Arrays are numbered: its own, and then those that it allocated."""

    allocations: list[tuple[tuple[int, ...], str]] = field(default_factory=list)
    """Each shape and element type."""
    launches: list[_RecordedLaunch] = field(default_factory=list)
    written: set[int] = field(default_factory=set)
    returned: int | tuple[int, ...] = _GIVEN_OUT
    pattern: Hashable = None
    """Of the addresses."""


_running = ContextVar[tuple[_Recording, list[Any]] | None]("running", default=None)
"""With the call's arrays so far."""
_recordings: dict[Hashable, _Recording] = {}
_prepared: dict[Hashable, list[PreparedLaunch]] = {}
"""By a recording, and the addresses of its arrays."""


def allocate(like: Any, shape: tuple[int, ...], dtype: str | None = None) -> Any:
    """`empty_like`, for a result or a temporary."""
    array = empty_like(like, shape, dtype)
    if (running := _running.get()) is not None:
        recording, arrays = running
        recording.allocations.append((shape, dtype or dtype_name(like.dtype)))
        arrays.append(array)
    return array


def launch(kernel: TileKernel, arguments: Sequence[Any], constants: Mapping[str, Any]) -> None:
    launched = kernel.launch(arguments, constants)
    if launched is None or (running := _running.get()) is None:
        return
    recording, arrays = running
    addresses = list(map(_address, arrays))
    views = {n: x.address for n, x in enumerate(launched.given) if isinstance(x, ArrayView)}
    bases = {n: addresses.index(at) for n, at in views.items() if at in addresses}
    recording.launches.append(
        _RecordedLaunch(launched.kernel, launched.given, bases, launched.bits(arguments))
    )
    written = {views[n] for n in launched.written}
    recording.written.update(n for n, at in enumerate(addresses) if at in written)


def replayed(call: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
    """For a call that returns its `out`, what it allocates, or a tuple of those."""

    @wraps(call)
    def repeated(*arguments: _Parameters.args, **keywords: _Parameters.kwargs) -> Any:
        arrays: list[Any] = []
        places: list[tuple[Any, ...]] = []
        try:
            values = _key((*arguments, *keywords.values()), arrays, places)
        except Error:  # The call itself says what is wrong, if anything is.
            places.clear()
        if not places or places[0][0] == HOST:
            return call(*arguments, **keywords)
        stream = current_stream(arrays[0], places[0][0])
        key = call, values, stream, *keywords
        out = keywords.get("out")
        if (recording := _recordings.get(key)) is not None:
            result = _replay(recording, [*arrays], [place[1] for place in places], stream, out)
            if result is not None:
                return result
        token = _running.set((recording := _Recording(), arrays))
        try:
            result = call(*arguments, **keywords)
        finally:
            _running.reset(token)
        if _is_replayable(recording, arrays):
            _finish(recording, arrays, result, out)
            remember(_recordings, key, recording, _REMEMBERED_CALLS)
        return result

    return repeated


def _key(values: Iterable[Any], arrays: list[Any], places: list[Any]) -> tuple[object, ...]:
    """All but the addresses. Adds the arrays among `values` to one list, and where they lie."""
    key: list[object] = []
    for each in values:
        if each is None or type(each) is str:
            key.append(each)
        elif type(each) in NUMBERS:
            key.append(constant_key(each))
        elif isinstance(each, (tuple, list)):
            key.append((type(each), _key(each, arrays, places)))
        else:
            ordinal, _, dtype, shape, strides = place = fingerprint(each, "")
            key.append((ordinal, dtype, shape, strides))
            arrays.append(each)
            places.append(place)
    return tuple(key)


def _replay(
    recording: _Recording, arrays: list[Any], addresses: list[int], stream: int, out: Any
) -> Any:
    """The call's result; or None, if the recording does not serve these addresses."""
    like = arrays[0]
    for shape, dtype in recording.allocations:
        arrays.append(array := empty_like(like, shape, dtype))
        addresses.append(_address(array))
    key = recording, *addresses
    if (launches := _prepared.get(key)) is None:
        if _pattern(addresses) != recording.pattern:
            return None
        try:
            for each in arrays:
                placement_of(each)  # It checks more than a fingerprint does.
            launches = [each.prepared(addresses, stream) for each in recording.launches]
        except Error:
            return None
        remember(_prepared, key, launches, _REMEMBERED_CALLS)
    for prepared, recorded in zip(launches, recording.launches, strict=True):
        prepared.with_numbers(like, recorded.bits) if recorded.bits else prepared(like)
    for number in recording.written:
        mark_written(arrays[number])
    arrays.append(out)
    returned = recording.returned
    return arrays[returned] if isinstance(returned, int) else tuple(arrays[n] for n in returned)


def _is_replayable(recording: _Recording, arrays: Sequence[Any]) -> bool:
    libraries = {(is_torch(each), is_cupy(each)) for each in arrays}  # Each has its own stream.
    launches = recording.launches
    are_known = (len(each.bases) + len(each.bits) == len(each.given) for each in launches)
    return bool(launches) and all(are_known) and len(libraries) == 1


def _finish(recording: _Recording, arrays: Sequence[Any], result: Any, out: Any) -> None:
    numbers = {id(each): n for n, each in enumerate(arrays)} | {id(out): _GIVEN_OUT}
    is_tuple = isinstance(result, tuple)
    recording.returned = tuple(numbers[id(x)] for x in result) if is_tuple else numbers[id(result)]
    recording.written &= set(range(len(arrays) - len(recording.allocations)))
    recording.pattern = _pattern(list(map(_address, arrays)))


def _pattern(addresses: Sequence[int]) -> Hashable:
    """How each is aligned, and which are equal."""
    return tuple((each % WIDEST_ACCESS, addresses.index(each)) for each in addresses)


def _address(array: Any) -> int:
    return int(fingerprint(array, "")[1])
