"""All that a loop's body or a branch can assign: variables, and the slots of what they reach.

`accs[i] += x` and `self.peak = new_peak` assign no variable, so the syntax tree cannot tell what a
body changes. Instead, each slot is compared before and after the body is traced.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Collection, Hashable, Iterator
from contextlib import suppress
from operator import length_hint
from types import CellType, CodeType, FunctionType, MethodType, SimpleNamespace
from typing import Any, NamedTuple

from lowdialect.errors import Error, Position
from lowpasses.builder.language.emitter import is_library

MISSING: Any = object()

_OPEN = (tuple, list, deque, dict, set, CellType, MethodType, SimpleNamespace, Iterator)


class Holder(ABC):
    """Something with slots that Python code can assign."""

    def __init__(self, target: Any, name: str) -> None:
        self.target = target
        self.name = name

    @abstractmethod
    def read(self) -> dict[Any, Any]: ...

    def write(self, key: Any, value: Any) -> None:
        if value is MISSING:
            self.target.pop(key, None)
        else:
            self.target[key] = value

    @abstractmethod
    def spell(self, key: Any) -> str: ...


class Variables(Holder):
    """These names of a namespace."""

    def __init__(self, namespace: dict[str, Any], names: Collection[str]) -> None:
        super().__init__(namespace, "")
        self._names = names
        self.why_unset: dict[str, tuple[str, Position]] = {}
        """For a name that a loop or a branch has left without a value: why, and where."""

    def read(self) -> dict[Any, Any]:
        return {name: self.target[name] for name in self._names if name in self.target}

    def spell(self, key: Any) -> str:
        return str(key)


class Items(Holder):
    """A list, a dict or a set. Its keys cannot change at run time."""

    def read(self) -> dict[Any, Any]:
        if isinstance(self.target, set):
            return dict.fromkeys(self.target)
        return dict(self.target if isinstance(self.target, dict) else enumerate(self.target))

    def spell(self, key: Any) -> str:
        return f"{self.name}[{key!r}]"


class _Progress(Holder):
    """An iterator. Python has no one way to ask how far it is, so these are the usual signs."""

    def read(self) -> dict[Any, Any]:
        frame = getattr(self.target, "gi_frame", None)
        paused = frame and (frame.f_lasti, *map(id, frame.f_locals.values()))
        return {(repr(self.target), length_hint(self.target), paused): None}

    def spell(self, key: Any) -> str:
        return self.name


class _Attributes(Holder):
    def read(self) -> dict[Any, Any]:
        found = dict(getattr(self.target, "__dict__", {}))
        for kind in type(self.target).__mro__:
            slots = vars(kind).get("__slots__", ())
            for name in [slots] if isinstance(slots, str) else slots:
                if not name.startswith("__") and hasattr(self.target, name):
                    found[name] = getattr(self.target, name)
        return found

    def write(self, key: Any, value: Any) -> None:
        if value is not MISSING:
            object.__setattr__(self.target, key, value)
            return
        with suppress(AttributeError):
            object.__delattr__(self.target, key)

    def spell(self, key: Any) -> str:
        return f"{self.name}.{key}"


class _Cell(_Attributes):
    def read(self) -> dict[Any, Any]:
        with suppress(ValueError):  # It is empty.
            return {"cell_contents": self.target.cell_contents}
        return {}

    def spell(self, key: Any) -> str:
        return self.name


class Binding(NamedTuple):
    holder: Holder
    key: Hashable

    def get(self) -> Any:
        return self.holder.read().get(self.key, MISSING)

    def set(self, value: Any) -> None:
        self.holder.write(self.key, value)

    def __str__(self) -> str:
        return self.holder.spell(self.key)


class SavedState:
    """What each slot that `variables` reach holds now."""

    def __init__(self, variables: Variables) -> None:
        self._saved: dict[Holder, dict[Any, Any]] = {variables: variables.read()}
        self._seen = {id(variables.target)}
        pending = [(name, value) for name, value in self._saved[variables].items()]
        while pending:
            name, value = pending.pop()
            if not is_opaque(value) and id(value) not in self._seen:
                self._seen.add(id(value))
                pending += self._enter(name, value, variables)

    def _enter(self, name: str, value: Any, variables: Variables) -> list[tuple[str, Any]]:
        """Save the slots of `value`. Gives what it refers to."""
        holder: Holder
        inner: list[tuple[str, Any]] = []
        if isinstance(value, tuple):
            return [(f"{name}[{place}]", item) for place, item in enumerate(value)]
        if isinstance(value, MethodType):
            return [(name, value.__self__), (name, value.__func__)]
        if isinstance(value, FunctionType):
            inner += zip(value.__code__.co_freevars, value.__closure__ or (), strict=True)
            if value.__globals__ is variables.target:
                return inner
            holder = Variables(value.__globals__, [*global_names(value.__code__)])
        elif isinstance(value, list | deque | dict | set):
            holder = Items(value, name)
        elif isinstance(value, Iterator) and is_library(type(value).__module__):
            holder = _Progress(value, name)
        else:
            holder = (_Cell if isinstance(value, CellType) else _Attributes)(value, name)
        self._saved[holder] = holder.read()
        return inner + [(holder.spell(key), item) for key, item in self._saved[holder].items()]

    def __getitem__(self, slot: Binding) -> Any:
        return self._saved[slot.holder].get(slot.key, MISSING)

    def changes(self, control: str) -> dict[Binding, Any]:
        """The slots that hold something else by now. `control` is what has changed them."""
        found = {}
        for holder, saved in self._saved.items():
            now = holder.read()
            if isinstance(holder, _Progress) and now != saved:
                raise Error(f"an iterator that was made before this {control} cannot advance in it")
            if isinstance(holder, Items) and now.keys() != saved.keys():
                raise Error(
                    f"{holder.name} gains or loses items in this {control}, which is decided "
                    "at run time; give it all its items first, and assign them here"
                )
            for key in saved | now:
                if (value := now.get(key, MISSING)) is not saved.get(key, MISSING):
                    found[Binding(holder, key)] = value
        return found

    def restore(self, slots: Collection[Binding]) -> None:
        for slot in slots:
            slot.set(self[slot])


def is_opaque(value: Any) -> bool:
    """Whether it is a constant, a value of the language, or another library's own business."""
    if isinstance(value, FunctionType):
        return is_library(str(value.__module__))
    is_foreign = isinstance(value, type) or is_library(type(value).__module__)
    return is_foreign and not isinstance(value, _OPEN)


def global_names(code: CodeType) -> Iterator[str]:
    """All that the code may use, and some attributes too."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from global_names(constant)
