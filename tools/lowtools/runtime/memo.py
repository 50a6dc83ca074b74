"""Bounded tables of prepared launches. A hit is a plain `dict.get`, as every call pays for it."""

from typing import TypeVar

_Key = TypeVar("_Key")
_Value = TypeVar("_Value")


def remember(table: dict[_Key, _Value], key: _Key, value: _Value, limit: int) -> None:
    """A full table starts afresh, so that hits need not record their order."""
    if len(table) >= limit:
        table.clear()
    table[key] = value
