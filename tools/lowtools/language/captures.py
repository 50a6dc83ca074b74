"""The globals and enclosing variables that a trace may have read.

A kernel is traced again once one is assigned, as when a notebook's cell defines a helper anew.
"""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from types import CellType, FunctionType, ModuleType
from typing import Any

from lowpasses.builder.language.state import MISSING, global_names, is_opaque


class Captures:
    """Those of some functions, and of the functions that those refer to."""

    def __init__(self, roots: Iterable[Any]) -> None:
        self._globals: list[tuple[dict[str, Any], str, Any]] = []
        self._cells: list[tuple[CellType, Any]] = []
        pending = list(roots)
        seen: set[FunctionType] = set()
        while pending:
            value = pending.pop()
            if isinstance(value, tuple):
                pending += value
            elif isinstance(value, FunctionType) and not is_opaque(value) and value not in seen:
                seen.add(value)
                wrapped = getattr(value, "__wrapped__", None)
                pending += self._note(value) if wrapped is None else [wrapped]

    def _note(self, function: FunctionType) -> list[Any]:
        """Gives the values that `function` captures."""
        found = []
        scope = function.__globals__
        for name in scope.keys() & global_names(function.__code__):
            if not isinstance(scope[name], ModuleType):
                self._globals.append((scope, name, scope[name]))
                found.append(scope[name])
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # It is empty.
                self._cells.append((cell, cell.cell_contents))
                found.append(cell.cell_contents)
        return found

    def are_current(self) -> bool:
        for scope, name, value in self._globals:
            if scope.get(name, MISSING) is not value:
                return False
        try:
            return not self._cells or all(cell.cell_contents is x for cell, x in self._cells)
        except ValueError:
            return False
