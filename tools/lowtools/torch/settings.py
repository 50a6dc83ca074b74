"""Options and constants as one string, since an operator's schema has no dictionaries."""

from ast import literal_eval
from functools import lru_cache
from typing import Any

import torch

from lowdialect.errors import Error
from lowtools.runtime.keywords import frozen

_LITERALS = (str, int, bool, type(None))

_objects: dict[str, Any] = {}
"""The constants that have no literal, such as functions, by a name for each."""


def options_text(**options: Any) -> str:
    """A graph cannot hold an executor, so tuning uses its own processes."""
    if not isinstance(options.get("tune"), int | None):
        options["tune"] = True
    return constants_text(**{key: value for key, value in frozen(options) if value is not None})


def constants_text(**constants: Any) -> str:
    return repr({key: _spelled(value) for key, value in constants.items()})


# Dynamo runs these as they are, and does not trace them.
torch.compiler.assume_constant_result(options_text)
torch.compiler.assume_constant_result(constants_text)


def _spelled(value: Any) -> Any:
    """What is no literal becomes a list, which cannot be a constant."""
    if type(value) is tuple:
        return tuple(map(_spelled, value))
    if type(value) in _LITERALS:
        return value
    if type(value) is float:
        return ["float", repr(value)]
    if isinstance(value, torch.dtype):
        return ["dtype", str(value).removeprefix("torch.")]
    name = f"{getattr(value, '__qualname__', type(value).__name__)} at {id(value):#x}"
    _objects[name] = value
    return ["object", name]


@lru_cache(maxsize=1024)
def settings_of(text: str) -> dict[str, Any]:
    return {key: _value(each) for key, each in literal_eval(text).items()}


def _value(spelled: Any) -> Any:
    match spelled:
        case tuple():
            return tuple(map(_value, spelled))
        case ["float", number]:
            return float(number)
        case ["dtype", name]:
            return getattr(torch, name)
        case ["object", name] if name in _objects:
            return _objects[name]
        case ["object", name]:
            hint = "a saved graph keeps only numbers, strings, dtypes and tuples of them"
            raise Error(f"the constant {name} belongs to another process; {hint}")
    return spelled
