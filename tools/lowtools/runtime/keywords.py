"""The keyword arguments that `matmul`, `attention` and `compile` share, checked and hashable."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from concurrent.futures import Executor
from inspect import signature
from numbers import Integral, Real
from typing import Any

import numpy as np

from lowdialect.dtypes import is_narrow_float
from lowdialect.errors import Error, suggest
from lowpasses.compile import CompilePass
from lowtools.arguments import wrong_type
from lowtools.text.options import configure, option_types

Options = tuple[tuple[str, Hashable], ...]

_LARGEST_F32 = float(np.finfo(np.float32).max)


def as_flag(name: str, value: object, wanted: str = "True or False") -> bool:
    if value is True or value is False or value is None:
        return bool(value)
    if isinstance(value, Integral | np.bool_) and value in (0, 1):
        return bool(value)
    raise wrong_type(name, value, wanted)


def as_tuner(tune: object) -> bool | Executor:
    if isinstance(tune, Executor):
        return tune
    return as_flag("tune", tune, "True, False or an Executor")


def as_number(name: str, value: Any, wanted: str) -> float:
    """A Python or NumPy number that f32 can hold. A bool is taken for a mistaken flag."""
    if isinstance(value, bool) or not (isinstance(value, Real) or is_narrow_float(type(value))):
        raise wrong_type(name, value, wanted)
    number = value if isinstance(value, int) else float(value)
    if _LARGEST_F32 < abs(number) < np.inf:
        raise Error(f"{name} is too large for f32, in which it is applied")
    return float(number)


def compile_pass(options: Mapping[str, Any]) -> CompilePass:
    """`low-compile` with these options, checked as if they were typed on a command line."""

    def words(value: object) -> list[str]:
        return list(map(str, value if isinstance(value, tuple) else [value]))

    if options.get("until") is not None:
        raise Error("a kernel must be compiled to the end; to stop early, use low-opt")
    given = [(key, words(value)) for key, value in frozen(options) if value is not None]
    return configure(CompilePass, given, bare_is_none=False)


def check_keywords(call: Callable[..., object], keywords: Iterable[str]) -> None:
    """Refuse one that is neither the call's own nor an option, with the nearest of either."""
    own = signature(call).parameters.values()
    known = {each.name for each in own if each.kind is not each.VAR_KEYWORD}
    known |= {*option_types(CompilePass), "tune"}
    for keyword in keywords:
        if keyword.lower().replace("-", "_") not in known:
            hint = suggest(keyword, known) or "; low-opt --help low-compile lists the options"
            raise Error(f"{call.__name__} has no argument or option {keyword}{hint}") from None


def frozen(options: Mapping[str, Any]) -> Options:
    """The options of `low-compile` as a key. `compile_pass` judges their values."""
    return tuple((key, _hashable(value)) for key, value in options.items())


def _hashable(value: object) -> Hashable:
    if isinstance(value, np.ndarray):
        return tuple(map(_hashable, value.ravel().tolist()))
    if isinstance(value, list | tuple):
        return tuple(map(_hashable, value))
    # 2.0 equals 2, so as a key it would find the kernel that 2 compiled.
    return value if value is None or isinstance(value, int | str) else _plain(value)


def _plain(value: object) -> Hashable:
    return value.item() if isinstance(value, np.integer | np.bool_) else str(value)
