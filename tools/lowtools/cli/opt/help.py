"""The text of `low-opt --help`, made from the passes' own docstrings and fields."""

import dataclasses
import inspect
import textwrap
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from xdsl.utils.arg_spec import ArgSpecConvertible

from lowtools.text.options import describe, is_required, look_up, option_types
from lowtools.text.printer import TextTarget
from lowtools.text.registry import everything
from lowtools.universe import OURS

_Loaders = Mapping[str, Callable[[], type[ArgSpecConvertible]]]


def overview(flags: str) -> str:
    """`flags`, then our passes and formats with a line each, then the names of all others."""
    formats: _Loaders = {"mlir": lambda: TextTarget, **OURS.all_targets}
    known = everything()
    sections = (
        flags.rstrip(),
        _summaries("passes (--help NAME lists a pass's options)", OURS.all_passes),
        _summaries("output formats", formats),
        _names("passes from xDSL and other packages", known.all_passes.keys() - OURS.all_passes),
        _names("output formats from xDSL and other packages", known.all_targets.keys() - formats),
    )
    return "\n\n".join(sections)


def describe_named(name: str) -> str:
    """The docstring and options of one pass or output format."""
    known: _Loaders = {**everything().all_targets, **everything().all_passes}
    cls = look_up("pass or output format", name, known)
    options = _table("options", rows) if (rows := options_of(cls)) else "It has no options."
    title = f"{cls.name}: {docstring_of(cls)}".removesuffix(": ")
    return f"{title}\n\n{options}"


def options_of(cls: type[ArgSpecConvertible]) -> dict[str, str]:
    """What each option takes, and its default."""
    types = option_types(cls)
    return {
        field.name: describe(types[field.name]) + _default(field, cls)
        for field in dataclasses.fields(cls)
        if field.init
    }


def _default(field: dataclasses.Field[Any], cls: type[ArgSpecConvertible]) -> str:
    if field.name in cls.required_fields():
        return " (required)"
    if is_required(field) or field.default in (None, (), dataclasses.MISSING):
        return ""
    values = field.default if isinstance(field.default, tuple) else (field.default,)
    words = (str(value).lower() if isinstance(value, bool) else str(value) for value in values)
    return f" (default: {','.join(words)})"


def docstring_of(cls: type) -> str:
    text = inspect.cleandoc(cls.__doc__ or "")
    # A dataclass with no docstring is given its signature as one.
    return "" if text.startswith(f"{cls.__name__}(") else text


def _summaries(title: str, loaders: _Loaders) -> str:
    rows = {name: docstring_of(load()).partition("\n")[0] for name, load in loaders.items()}
    return _table(title, rows)


def _table(title: str, rows: Mapping[str, str]) -> str:
    width = max(map(len, rows), default=0)
    return "\n".join([f"{title}:", *(f"  {key:{width}}  {text}" for key, text in rows.items())])


def _names(title: str, names: Iterable[str]) -> str:
    wrapped = textwrap.fill(", ".join(sorted(names)), 98, break_on_hyphens=False)
    return f"{title}:\n{textwrap.indent(wrapped, '  ')}"
