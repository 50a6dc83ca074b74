"""What the calls of the library's kernels share: checks and views of arrays, and the launch."""

import re
import sys
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from math import prod
from typing import Any

import numpy as np

from lowdialect.dtypes import dtype_name
from lowdialect.errors import Error
from lowdialect.targets.chips import target_named
from lowdialect.targets.target import Target
from lowpasses.builder.language.tracer import argument_names
from lowpasses.compile import CompilePass
from lowtools.arguments import check_type
from lowtools.language.kernels import TileKernel
from lowtools.language.traces import StaticAxes
from lowtools.ops.replay import allocate, launch
from lowtools.runtime.arrays import fingerprint, is_cupy
from lowtools.runtime.keywords import Options, compile_pass, frozen
from lowtools.runtime.planned import device_options
from lowtools.runtime.tensors import is_torch, resolved

HALVES = ("f16", "bf16")
FLOATS = ("f32", *HALVES)
_ROW_CLASSES = (16, 32, 64, 128, 512, 4096)
_NAMED_ARRAY = re.compile(r"^\w+|(?<=overlaps )\w+")


class LibraryKernel:
    """A kernel of `lowpasses.kernels`, whose errors point at no line of its source."""

    def __init__(self, function: Callable[..., None], static: StaticAxes | None = None) -> None:
        self._function = function
        self._kernel = TileKernel(function, static)

    def __call__(
        self,
        arguments: Sequence[Any],
        constants: Mapping[str, Any],
        target: str | None,
        options: Mapping[str, Any],
        names: Iterable[str] = (),
    ) -> None:
        """`names` are the caller's for the arguments, which errors use."""
        if target is not None:
            check_type("target", target, str, "a str or None")
        try:
            launch(self._kernel.options(target=target, **options), arguments, constants)
        except Error as error:
            own = dict(zip(argument_names(self._function, len(arguments)), names, strict=False))
            message = _NAMED_ARRAY.sub(lambda word: own.get(word[0], word[0]), error.message)
            raise Error(message) from None


def parsed_options(options: Mapping[str, Any]) -> CompilePass:
    """Checked, for a call that reads some of them itself."""
    return _parsed(frozen(options))


@lru_cache(maxsize=256)
def _parsed(options: Options) -> CompilePass:
    return compile_pass({name: value for name, value in options if name != "tune"})


def target_for(array: Any, target: str | None) -> Target:
    """The one that a call names, or else that of its array's device."""
    if target is None:
        return target_named(str(device_options(fingerprint(array, "")[0])["target"]))
    check_type("target", target, str, "a str or None")
    return target_named(target)


def size_class(size: int, classes: Sequence[int]) -> int:
    """The first that holds `size`, or else the last."""
    return next((each for each in classes if size <= each), classes[-1])


def row_class(rows: int) -> int:
    """What the planner is told of a number of rows. All those of one class share a kernel."""
    return size_class(rows, _ROW_CLASSES)


def for_helper(options: Mapping[str, Any], *expect: int) -> dict[str, Any]:
    """Of a call's options, a small kernel beside the main one takes only the device's limits."""
    limits = {name: options[name] for name in ("compute_units", "shared_bytes") if name in options}
    return {"expect": expect, **limits}


def dtype_of(array: Any) -> str:
    return dtype_name(array.dtype)


def checked(array: Any, name: str, dtypes: Collection[str], shape: Sequence[Any] = (...,)) -> Any:
    """An input. `shape` has sizes, words for those that are free, and maybe a leading `...`."""
    array = resolved(array)
    _, _, dtype, found, _ = fingerprint(array, name)
    if dtype_name(dtype) not in dtypes:
        raise Error(f"{name} holds {dtype_name(dtype)}; use {' or '.join(dtypes)}")
    is_open = bool(shape) and shape[0] is ...
    sizes = shape[is_open:]
    pairs = zip(found[::-1], sizes[::-1], strict=False)
    has_rank = len(found) >= len(sizes) if is_open else len(found) == len(sizes)
    if not has_rank or any(isinstance(wanted, int) and size != wanted for size, wanted in pairs):
        wanted = ", ".join("..." if each is ... else str(each) for each in shape)
        raise Error(f"{name} has shape {list(found)}, but must be [{wanted}]")
    return array


def result(out: Any, like: Any, shape: Sequence[int], dtype: str | None = None) -> Any:
    """`out` if it is given, or else a new array."""
    if out is None:
        return allocate(like, tuple(shape), dtype)
    fingerprint(out, "out")
    checked(out, "out", FLOATS, shape)
    return out


def as_rows(array: Any) -> Any:
    """With all axes but the last merged. It is a copy if their strides do not allow a view."""
    shape = array.shape
    return array if len(shape) == 2 else array.reshape(prod(shape[:-1]), shape[-1])


def written_rows(array: Any, name: str) -> Any:
    rows = as_rows(array)
    if 0 not in array.shape and not is_view(rows, array):
        raise Error(f"the leading axes of {name} do not lie one within another; pass a dense array")
    return rows


def is_view(reshaped: Any, array: Any) -> bool:
    return reshaped is array or bool(fingerprint(reshaped, "")[1] == fingerprint(array, "")[1])


def broadcast(array: Any, name: str, shape: Sequence[int]) -> Any:
    """A view, with a stride of 0 along each axis that is repeated."""
    pairs = zip(array.shape[::-1], shape[::-1], strict=False)
    if len(array.shape) > len(shape) or any(size not in (1, wanted) for size, wanted in pairs):
        found = list(array.shape)
        raise Error(f"{name} has shape {found}, which does not broadcast to {list(shape)}")
    if is_torch(array):
        return array.expand(shape)
    return (sys.modules["cupy"] if is_cupy(array) else np).broadcast_to(array, shape)
