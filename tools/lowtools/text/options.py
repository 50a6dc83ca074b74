"""Options as people type them, converted by the field types of a pass or target."""

import dataclasses
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from enum import Enum
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

from xdsl.utils.arg_spec import ArgSpecConvertible

from lowdialect.errors import Error, suggest

_Configurable = TypeVar("_Configurable", bound=ArgSpecConvertible)
_T = TypeVar("_T")

_TRUTH = {"true": True, "yes": True, "on": True, "1": True}
_TRUTH |= {"false": False, "no": False, "off": False, "0": False}
_NOUNS = {bool: "true or false", int: "an integer", float: "a number", str: "a name"}
_SIZES = re.compile(r"\d+([x\u00d7*]\d+)+", re.IGNORECASE)


def look_up(kind: str, name: str, known: Mapping[str, Callable[[], _T]]) -> _T:
    """Load the pass, target or front end called `name`, in any letter case."""
    for spelling in (name, name.lower(), name.lower().replace("_", "-")):
        if spelling in known:
            return known[spelling]()
    hint = suggest(name.lower(), known) or "; --help lists them"
    raise Error(f"unknown {kind} {name}{hint}")


def configure(
    cls: type[_Configurable],
    options: Iterable[tuple[str, Sequence[str]]],
    *,
    bare_is_none: bool = True,
) -> _Configurable:
    """Make a pass or target from (key, words) pairs: `tile=1,2` is ("tile", ["1", "2"]).

    In xDSL's pipelines, a key with no words spells None. Elsewhere it is a forgotten value.
    """
    types = option_types(cls)
    values: dict[str, object] = {}
    for typed_key, words in options:
        key = typed_key.replace("-", "_")
        key = key if key in types else key.lower()
        if key not in types:
            hint = suggest(key, types) or f"; low-opt --help {cls.name} lists them"
            raise Error(
                f"{cls.name} has no option {typed_key}{hint if types else ', or any other'}"
            )
        if key in values:
            raise Error(f"{cls.name}: option {key} is given twice; keep one")
        try:
            values[key] = _convert(words, types[key])
        except ValueError:
            if words or not (bare_is_none and NoneType in _alternatives(types[key])):
                raise Error(f"{cls.name}: {_mismatch(key, words, types[key])}") from None
            values[key] = None
    for field in dataclasses.fields(cls):
        if field.init and field.name not in values and is_required(field):
            if NoneType not in _alternatives(types[field.name]):
                wanted = describe(types[field.name])
                raise Error(f"{cls.name} needs option {field.name}, which takes {wanted}")
            values[field.name] = None
    return cls(**values)


def option_types(cls: type[ArgSpecConvertible]) -> dict[str, Any]:
    hints = get_type_hints(cls)
    return {field.name: hints[field.name] for field in dataclasses.fields(cls) if field.init}


def is_required(field: dataclasses.Field[Any]) -> bool:
    return field.default is dataclasses.MISSING and field.default_factory is dataclasses.MISSING


def describe(kind: Any) -> str:
    """What an option of type `kind` takes, in words."""
    if len(alternatives := _alternatives(kind)) > 1:
        return " or ".join(describe(each) for each in alternatives if each is not NoneType)
    if choices := _choices(kind):
        return f"one of {', '.join(choices)}"
    if get_origin(kind) is tuple:
        items = get_args(kind)
        count = "a list of" if items[-1] is ... else str(len(items))
        return f"{count} {'integers' if items[0] is int else 'values'}"
    return _NOUNS.get(kind, str(kind))


def _mismatch(key: str, words: Sequence[str], kind: Any) -> str:
    given = ",".join(words)
    choices = [choice for each in _alternatives(kind) for choice in _choices(each)]
    nearest = suggest(given.lower(), choices)
    hint = nearest if "did you mean" in nearest else ""
    return f"option {key} takes {describe(kind)}, but got {given or 'no value'}{hint}"


def _alternatives(kind: Any) -> tuple[Any, ...]:
    return get_args(kind) if get_origin(kind) in (Union, UnionType) else (kind,)


def _choices(kind: Any) -> dict[str, object]:
    if get_origin(kind) is Literal:
        return {str(choice): choice for choice in get_args(kind)}
    if isinstance(kind, type) and issubclass(kind, Enum):
        return {str(member.value): member for member in kind}
    return {}


def _convert(words: Sequence[str], kind: Any) -> object:
    """The value of type `kind` that `words` spell; `ValueError` if there is none."""
    alternatives = _alternatives(kind)
    if not words and bool in alternatives:
        return True
    # Any word is a string, and "0" is also false, so those two are tried last.
    for each in sorted(alternatives, key=lambda each: (each is str, each is bool)):
        try:
            if get_origin(each) is tuple:
                return _convert_tuple(words, get_args(each))
            if len(words) == 1:
                return _convert_word(words[0], each)
        except ValueError:
            continue
    raise ValueError


def _convert_tuple(words: Sequence[str], items: tuple[Any, ...]) -> tuple[object, ...]:
    if items[0] is int and len(words) == 1 and not words[0].startswith("0x"):
        sizes = _SIZES.fullmatch(words[0])
        words = re.findall(r"\d+", words[0]) if sizes else words[0].split(",")
    kinds = items[:1] * len(words) if items[-1] is ... else items
    return tuple(_convert([word], kind) for word, kind in zip(words, kinds, strict=True))


def _convert_word(word: str, kind: Any) -> object:
    if kind is str:
        return word
    if kind is int:
        return int(word, 16 if word.lower().lstrip("+-").startswith("0x") else 10)
    if kind is float:
        return float(word)
    choices: Mapping[str, object] = _TRUTH if kind is bool else _choices(kind)
    if word in choices:
        return choices[word]
    for spelling, value in choices.items():
        if spelling.lower().replace("-", "_") == word.lower().replace("-", "_"):
            return value
    raise ValueError
