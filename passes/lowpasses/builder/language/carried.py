"""How Python values pass through a loop or a branch of the IR.

A *form* covers all that one slot may hold there. It is fixed where they agree, a run-time value
where they differ, and a group of forms for tuples or lists of one length.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NoReturn

from xdsl.dialects.builtin import i1
from xdsl.ir import Attribute, SSAValue

from lowdialect.errors import Error
from lowdialect.sched.indices import INDEX
from lowdialect.tile.types import FLOATS, TileValueType, is_tile
from lowpasses.builder.language.dtypes import DType, arithmetic_type, held_as
from lowpasses.builder.language.elements import Elements
from lowpasses.builder.language.values import (
    Axes,
    Operand,
    Value,
    as_number,
    as_tile,
    axes_of,
    describe,
    dtype_of,
    operand_of,
    spell,
    tile_type,
)


class FormConflict(Exception):
    """No one form covers two values."""

    def __init__(self, first: str, second: str, hint: str = "") -> None:
        self.first = first
        self.second = second
        self.hint = f"; {hint}" if hint else ""


@dataclass(frozen=True, eq=False)
class Fixed:
    value: Any


@dataclass(frozen=True)
class CarriedKind:
    axes: Axes
    dtype: str
    is_tile: bool

    @staticmethod
    def of(operand: Operand) -> CarriedKind:
        dtype = dtype_of(operand)
        is_held_in_tile = isinstance(operand, Value) and is_tile(operand.ssa)
        return CarriedKind(axes_of(operand), dtype, is_held_in_tile or dtype in FLOATS)

    @property
    def type(self) -> Attribute:
        if self.is_tile:
            return TileValueType(tile_type(self.axes, self.dtype))
        return i1 if self.dtype == "i1" else INDEX


@dataclass(frozen=True)
class Group:
    kind: type
    items: tuple[Form, ...]


Form = Fixed | CarriedKind | Group


class _ChosenList(list[Any]):
    """A list that is one of several at run time. A change to it would not reach the others."""

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise Error(
            "this list was assigned in a run-time loop or branch, so it cannot be changed in "
            "place; copy it with list(...) first"
        )

    __setitem__ = __delitem__ = __iadd__ = __imul__ = _refuse
    append = extend = insert = pop = remove = clear = reverse = sort = _refuse


def _sequence_type(value: Any) -> type | None:
    return list if isinstance(value, list) else type(value) if isinstance(value, tuple) else None


def _is_operand(value: Any) -> bool:
    return isinstance(value, Value) or as_number(value) is not None


def _are_same(first: Any, second: Any) -> bool:
    is_plain = type(first) is type(second) and isinstance(first, int | float | str | DType)
    return first is second or (is_plain and repr(first) == repr(second))


def _shown(value: Any) -> str:
    if kind := _sequence_type(value):
        return f"a {kind.__name__} of {len(value)}"
    return repr(value)


def widened(form: Form, value: Any) -> Form:
    """A form that covers `value` too. It equals `form` if that does already."""
    match form:
        case Fixed(first) if _are_same(first, value):
            return form
        case Fixed(first) if kind := _sequence_type(first):
            return widened(Group(kind, tuple(map(Fixed, first))), value)
        case Fixed(first) if _is_operand(first) and _is_operand(value):
            return _common_kind(
                CarriedKind.of(operand_of(first)), as_number(first), operand_of(value)
            )
        case Fixed(first):
            raise FormConflict(_shown(first), _shown(value))
        case Group(kind, items):
            if _sequence_type(value) is not kind or len(value) != len(items):
                raise FormConflict(f"a {kind.__name__} of {len(items)}", _shown(value))
            return Group(kind, tuple(map(widened, items, value)))
        case CarriedKind() if _is_operand(value):
            return _common_kind(form, None, operand_of(value))
    raise FormConflict(describe(form.axes, form.dtype), _shown(value))


def _common_kind(kind: CarriedKind, number: Any, operand: Operand) -> CarriedKind:
    """`number` is the constant that `kind` stands for, if there is one."""
    other = CarriedKind.of(operand)
    dtypes = {kind.dtype, other.dtype}
    in_tile = kind.is_tile or other.is_tile
    if kind.axes == other.axes:
        if len(dtypes) == 1:
            return CarriedKind(kind.axes, kind.dtype, in_tile)
        # A scalar widens where that is exact, and an integer constant may stand for a float.
        varying = [kind.dtype] * (number is None) + [other.dtype] * isinstance(operand, Value)
        dtype = arithmetic_type(*dtypes)
        is_exact = not kind.axes and all(arithmetic_type(each) == dtype for each in varying)
        if is_exact or set(map(held_as, dtypes)) == {"i32"}:
            return CarriedKind(kind.axes, dtype, in_tile)
        hint = "convert one with .astype" if kind.axes else 'convert one with .astype("f32")'
    else:
        larger = max(kind.axes, other.axes, key=lambda axes: (len(axes), -axes.count(1)))
        hint = f"give both one shape, as ll.zeros({spell(larger)}) has"
    first = describe(kind.axes, kind.dtype) if number is None else repr(number)
    raise FormConflict(first, repr(operand), hint)


def flattened(form: Form, value: Any) -> Iterator[SSAValue]:
    """The run-time parts of a value that `form` covers."""
    if isinstance(form, Group):
        for item_form, item in zip(form.items, value, strict=True):
            yield from flattened(item_form, item)
    elif isinstance(form, CarriedKind):
        operand = operand_of(value)
        if form.is_tile:
            yield as_tile(operand, form.axes, form.dtype).ssa
        else:
            element = operand.ssa if isinstance(operand, Value) else operand
            yield Elements().cast(element, "i1" if form.dtype == "i1" else "i32")


def rebuilt(form: Form, part: Callable[[CarriedKind], SSAValue]) -> Any:
    """A value of this form, whose run-time parts `part` gives in turn."""
    if isinstance(form, Fixed):
        return form.value
    if isinstance(form, CarriedKind):
        return Value(part(form), form.axes, form.dtype)
    items = [rebuilt(item, part) for item in form.items]
    return _ChosenList(items) if form.kind is list else tuple.__new__(form.kind, items)
