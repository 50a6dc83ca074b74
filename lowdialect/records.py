"""Frozen dataclasses kept as an op's attributes, one attribute for each field.

A field at its default is left out, and numbers print without their type, so the text stays short:
`{tile = [128, 256, 64], stages = 4}`.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import MISSING, fields
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, get_args, get_origin, get_type_hints

from xdsl.dialects.builtin import (
    ArrayAttr,
    DictionaryAttr,
    FloatAttr,
    IntegerAttr,
    StringAttr,
    UnitAttr,
    f64,
    i1,
    i64,
)
from xdsl.ir import Attribute, Operation
from xdsl.printer import Printer

from lowdialect.diagnostics import OpError

Record = TypeVar("Record")


def to_attribute(value: object) -> Attribute:
    match value:
        case Attribute():
            return value
        case bool():
            return IntegerAttr(value, i1)
        case int():
            return IntegerAttr(value, i64)
        case float():
            return FloatAttr(value, f64)
        case str():
            return StringAttr(value)
        case Mapping():
            return DictionaryAttr({key: to_attribute(item) for key, item in value.items()})
        case tuple() | list():
            return ArrayAttr(map(to_attribute, value))
    raise TypeError(f"{value!r} has no attribute form")


def to_value(attribute: Attribute) -> Any:
    """The inverse of `to_attribute`; an attribute with no plain form stays as it is."""
    match attribute:
        case UnitAttr():
            return True
        case IntegerAttr():
            return bool(attribute.value.data) if attribute.type == i1 else attribute.value.data
        case FloatAttr():
            return attribute.value.data
        case StringAttr():
            return attribute.data
        case ArrayAttr():
            return tuple(map(to_value, attribute.data))
        case DictionaryAttr():
            return {key: to_value(item) for key, item in attribute.data.items()}
    return attribute


def attributes_of(record: Any) -> dict[str, Attribute]:
    values = ((field, getattr(record, field.name)) for field in fields(record))
    return {field.name: to_attribute(value) for field, value in values if value != field.default}


def read_record(kind: type[Record], op: Operation) -> Record:
    """Raises an error at `op` for a field that is missing or of the wrong type."""
    values = {}
    for name, (hint, required) in _schema(kind).items():  # type: ignore[arg-type]
        if name in op.attributes:
            values[name] = to_value(op.attributes[name])
            if not _conforms(values[name], hint):
                found = op.attributes[name]
                raise OpError(op, f"{name} of {op.name} must be {_describe(hint)}, not {found}")
        elif required:
            raise OpError(op, f"{op.name} needs the attribute {name}, {_describe(hint)}")
    return kind(**values)


@cache
def _schema(kind: Any) -> dict[str, tuple[Any, bool]]:
    hints = get_type_hints(kind)
    return {field.name: (hints[field.name], field.default is MISSING) for field in fields(kind)}


def _conforms(value: object, hint: Any) -> bool:
    origin = get_origin(hint)
    options = get_args(hint)
    if origin is UnionType:
        return any(_conforms(value, option) for option in options)
    if origin is Literal:
        return any(type(value) is type(option) and value == option for option in options)
    if origin is tuple and isinstance(value, tuple):
        items = [options[0]] * len(value) if options[-1] is ... else options
        return len(items) == len(value) and all(map(_conforms, value, items))
    return type(value) is hint


def _describe(hint: Any) -> str:
    origin = get_origin(hint)
    options = get_args(hint)
    if origin is UnionType:
        return " or ".join(_describe(option) for option in options if option is not NoneType)
    if origin is Literal:
        return "one of " + ", ".join(f'"{option}"' for option in options)
    if origin is tuple:
        count = "" if options[-1] is ... else f"{len(options)} "
        return f"a list of {count}items, each {_describe(options[0])}"
    return {int: "an integer", str: "a string", bool: "true or false", float: "a float"}[hint]


def print_attributes(
    printer: Printer, attributes: Mapping[str, Attribute], skip: Iterable[str] = ()
) -> None:
    """Print ` {name = value, ...}` as the stock parser reads it, or nothing if it is empty."""
    if shown := {name: value for name, value in attributes.items() if name not in skip}:
        printer.print_string(" ")
        _print_briefly(printer, DictionaryAttr(shown))


def _print_briefly(printer: Printer, attribute: Attribute) -> None:
    def print_entry(entry: tuple[str, Attribute]) -> None:
        printer.print_identifier_or_string_literal(entry[0])
        if not isinstance(entry[1], UnitAttr):
            printer.print_string(" = ")
            _print_briefly(printer, entry[1])

    if isinstance(attribute, IntegerAttr) and attribute.type == i64:
        printer.print_int(attribute.value.data)
    elif isinstance(attribute, ArrayAttr):
        with printer.in_square_brackets():
            printer.print_list(attribute.data, lambda item: _print_briefly(printer, item))
    elif isinstance(attribute, DictionaryAttr):
        with printer.in_braces():
            printer.print_list(attribute.data.items(), print_entry)
    else:
        printer.print_attribute(attribute)
