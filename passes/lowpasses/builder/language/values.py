"""Tiles and run-time scalars, whose operators emit ops.

A value has no, one or two axes, as an array has. In the IR a tile always has two: one axis is a
row. An integer or a truth with no axis is an `index` or an i1 unless a tile was reduced to it, and
a float with none is a 1 x 1 tile unless it is an argument.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from numbers import Integral, Real
from typing import Any, NoReturn

import numpy as np
from xdsl.ir import Block, Region, SSAValue

from lowdialect.diagnostics import warn
from lowdialect.dtypes import is_narrow_float, within_f32
from lowdialect.errors import Error
from lowdialect.records import attributes_of
from lowdialect.sched.indices import INDEX
from lowdialect.tile.compute import (
    DotOp,
    Filling,
    FullOp,
    Origin,
    TileExtractOp,
    TileMapOp,
    TileSliceOp,
    TransposeOp,
    element_type_of,
)
from lowdialect.tile.control import TileYieldOp
from lowdialect.tile.elements import TYPES
from lowdialect.tile.types import FLOATS, Axis, TileValue, is_tile, tile_of
from lowpasses.builder.language.dtypes import (
    DType,
    arithmetic_type,
    checked_dtype,
    held_as,
    product_types,
)
from lowpasses.builder.language.elements import RELATIONS, Element, Elements, Number
from lowpasses.builder.language.emitter import checked_i32, emitter

Axes = tuple[Axis, ...]

_BITWISE = ("&", "|", "^", "~")
_FLOAT_FUNCTIONS = (
    *("/", "quick_divide", "exp", "exp2", "log", "log2"),
    *("sqrt", "rsqrt", "tanh", "erf", "sigmoid"),
)


def _operator(name: str, *, reflected: bool = False) -> Callable[[Value, Any], Value]:
    def method(self: Value, other: Any) -> Value:
        if not isinstance(other, Value) and as_number(other) is None:
            if isinstance(other, np.ndarray | list | tuple):
                operand_of(other)  # Python would go on to repeat a list, or to compare identities.
            return NotImplemented  # type: ignore[no-any-return]
        return apply(name, other, self) if reflected else apply(name, self, other)

    return method


def _operators(name: str) -> tuple[Callable[[Value, Any], Value], ...]:
    return _operator(name), _operator(name, reflected=True)


class Value:
    """A tile, or a scalar that is known only when the kernel runs."""

    __slots__ = ("axes", "element", "ssa")
    __array_ufunc__ = None
    """So a NumPy number on the left leaves the operator to us."""

    def __init__(self, ssa: SSAValue, axes: Axes = (), element: str | None = None) -> None:
        self.ssa = ssa
        self.axes = axes
        self.element = element or element_type_of(ssa)
        """The dtype that the user sees. A narrow integer may be held as an i32."""

    @property
    def shape(self) -> tuple[Any, ...]:
        """Spans and constant sizes, as `zeros` takes them."""
        return tuple(x if isinstance(x, int) else emitter().spans[x] for x in self.axes)

    @property
    def ndim(self) -> int:
        return len(self.axes)

    @property
    def dtype(self) -> DType:
        return DType(self.element)

    @property
    def T(self) -> Value:
        if len(self.axes) < 2:
            return self
        return Value(transposed(self.ssa), self.axes[::-1], self.element)

    def astype(self, dtype: object) -> Value:
        return converted(self, checked_dtype(dtype))

    def __repr__(self) -> str:
        return describe(self.axes, self.element)

    __add__, __radd__ = _operators("+")
    __sub__, __rsub__ = _operators("-")
    __mul__, __rmul__ = _operators("*")
    __truediv__, __rtruediv__ = _operators("/")
    __floordiv__, __rfloordiv__ = _operators("//")
    __mod__, __rmod__ = _operators("%")
    __pow__, __rpow__ = _operators("**")
    __and__, __rand__ = _operators("&")
    __or__, __ror__ = _operators("|")
    __xor__, __rxor__ = _operators("^")
    __lshift__, __rlshift__ = _operators("<<")
    __rshift__, __rrshift__ = _operators(">>")
    __lt__ = _operator("<")
    __le__ = _operator("<=")
    __gt__ = _operator(">")
    __ge__ = _operator(">=")
    __eq__ = _operator("==")  # type: ignore[assignment]
    __ne__ = _operator("!=")  # type: ignore[assignment]

    def __divmod__(self, other: Any) -> tuple[Value, Value]:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> tuple[Value, Value]:
        return other // self, other % self

    def __neg__(self) -> Value:
        return apply("negative", self)

    def __pos__(self) -> Value:
        return self

    def __abs__(self) -> Value:
        return apply("abs", self)

    def __invert__(self) -> Value:
        return apply("~", self)

    def __matmul__(self, other: Any) -> Value:
        return product(self, operand_of(other))

    def __getitem__(self, key: Any) -> Value:
        return _subscripted(self, key)

    def __setitem__(self, key: object, value: object) -> NoReturn:
        raise Error("a tile cannot be changed in place; make a new one, as with ll.where")

    def __iter__(self) -> NoReturn:
        raise Error(f"cannot loop over or unpack {self}")

    def __hash__(self) -> NoReturn:
        raise Error(f"{self} is known only at run time, so it cannot be looked up in a dict or set")

    def __array__(self, *arguments: object, **keywords: object) -> NoReturn:
        raise Error(f"NumPy cannot compute with {self}; use the language's own functions")

    def __bool__(self) -> NoReturn:
        truth_of(self)
        raise Error(
            "this condition is known only at run time; branch on it with `if`, "
            "in the kernel or in a helper that is marked @ll.function"
        )

    def __index__(self) -> int:
        return constant_of(self, "this")

    def __float__(self) -> float:
        return float(constant_of(self, "the argument of a Python function"))


Operand = Value | Number


def spell(axes: Axes) -> str:
    return f"({', '.join(map(str, axes))}{',' * (len(axes) == 1)})"


def describe(axes: Axes, dtype: str) -> str:
    return f"a {spell(axes)} tile of {dtype}" if axes else f"a run-time {dtype}"


def as_number(given: Any) -> Number | None:
    """A Python or NumPy number as Python's own."""
    if isinstance(given, bool | np.bool_):
        return bool(given)
    if isinstance(given, int | Integral):
        return int(given)
    return float(given) if isinstance(given, float | Real) or is_narrow_float(type(given)) else None


def operand_of(given: Any) -> Operand:
    if isinstance(given, Value):
        return given
    if (number := as_number(given)) is None:
        is_ours = type(given).__module__.startswith(str(__package__))
        shown = repr(given) if is_ours else f"this {type(given).__name__}"
        raise Error(f"expected a tile or a number, not {shown}")
    return number


def dtype_of(operand: Operand) -> str:
    if isinstance(operand, Value):
        return operand.element
    return "i1" if isinstance(operand, bool) else "i32" if isinstance(operand, int) else "f32"


def axes_of(operand: Operand) -> Axes:
    return operand.axes if isinstance(operand, Value) else ()


def tile_type(axes: Axes, dtype: str) -> TileValue:
    rows, cols = (1, 1, *axes)[-2:]
    return TileValue(rows, cols, held_as(dtype))


def _check_integer(operand: Operand, role: str) -> None:
    if axes_of(operand) or dtype_of(operand) in FLOATS:
        raise Error(f"{role} must be an integer, not {operand!r}")


def index_of(given: Any, role: str) -> SSAValue:
    """An integer as an `index`. `role` says what it is for."""
    _check_integer(operand := operand_of(given), role)
    if not isinstance(operand, Value) or not is_tile(operand.ssa):
        return Elements().cast(operand.ssa if isinstance(operand, Value) else operand, "i32")
    return emitter().value(TileExtractOp([converted(operand, "i32").ssa], INDEX))


def constant_of(given: Any, role: str) -> int:
    """An integer that must be known now. If it follows from sizes, those become constants."""
    operand = operand_of(given)
    if not isinstance(operand, Value):
        _check_integer(operand, role)
        return int(operand)
    emitter().check_in_scope(operand.ssa)
    if (number := emitter().sizes.constant(operand.ssa)) is None:
        raise Error(
            f"{role} must be a constant, not {operand}; "
            "constants come from keyword-only parameters and from the sizes of arrays"
        )
    return number


def truth_of(value: Value) -> SSAValue:
    """A scalar as an i1."""
    if value.axes:
        raise Error(f"{value} is neither true nor false; use ll.where, or &, | and ~")
    if is_tile(value.ssa):
        value = Value(index_of(converted(value, "i1"), "a condition"))
    elif value.element in FLOATS:
        return truth_of(converted(value, "i1"))
    return Elements().cast(value.ssa, "i1")


def transposed(tile: SSAValue) -> SSAValue:
    if tile_of(tile).shape == (1, 1):
        return tile
    if isinstance(op := tile.owner, TransposeOp):
        emitter().check_in_scope(tile)
        return op.source
    return emitter().value(TransposeOp([tile], tile_of(tile).T))


def common_axis(first: Axis, second: Axis) -> Axis | None:
    """A constant size matches a span that states that size, and is cut short with it."""
    if first == second:
        return first
    for span, size in ((first, second), (second, first)):
        if isinstance(span, str) and emitter().spans[span].stated_size == size:
            return span
    return None


def broadcast_axes(shapes: Sequence[Axes]) -> Axes:
    result: list[Axis] = [1] * max(map(len, shapes), default=0)
    for axes in shapes:
        for place, axis in enumerate(axes, len(result) - len(axes)):
            common = axis if result[place] == 1 else common_axis(result[place], axis)
            if common is None and axis != 1:
                shown = " and ".join(spell(each) for each in shapes if each)
                has_vector = any(len(each) == 1 for each in shapes)
                hint = "; one axis is a row, and [:, None] makes it a column" if has_vector else ""
                raise Error(f"the shapes {shown} do not broadcast together{hint}")
            result[place] = common or result[place]
    return tuple(result)


def cut_to(value: Value, axes: Axes) -> Value:
    """`value`, which broadcasts to `axes`, with spans in place of the sizes that match them."""
    pairs = zip(value.axes, axes[len(axes) - len(value.axes) :], strict=True)
    wanted = tuple(1 if own == 1 else axis for own, axis in pairs)
    if wanted == value.axes:
        return value
    part = TileSliceOp([value.ssa], tile_type(wanted, element_type_of(value.ssa)))
    return Value(emitter().value(part), wanted, value.element)


def elementwise(
    operands: Sequence[Operand],
    dtype: str,
    compute: Callable[[Elements, list[Element]], SSAValue],
    axes: Axes | None = None,
) -> Value:
    """A `tile.map`, whose region `compute` fills. Numbers stay as they are, for it to place."""
    if axes is None:
        axes = broadcast_axes([axes_of(operand) for operand in operands])
    fitted = [cut_to(each, axes).ssa if isinstance(each, Value) else each for each in operands]
    inputs = list(dict.fromkeys(each for each in fitted if isinstance(each, SSAValue)))
    body = Block(arg_types=[TYPES[element_type_of(each)] for each in inputs])
    inside = dict(zip(inputs, body.args, strict=True))
    result = compute(Elements(body), [inside[x] if isinstance(x, SSAValue) else x for x in fitted])
    body.add_op(TileYieldOp(result))
    op = emitter().add(TileMapOp(inputs, tile_type(axes, str(result.type)), {}, [Region(body)]))
    for inner in body.ops:
        inner.location = op.location
    return Value(op.result, axes, dtype)


def computed(
    operands: Sequence[Operand], dtype: str, compute: Callable[[Elements, list[Element]], SSAValue]
) -> Value:
    """As `elementwise`, but integer scalars stay scalars."""
    elements = [each.ssa if isinstance(each, Value) else each for each in operands]
    has_floats = any(each in FLOATS for each in (dtype, *map(dtype_of, operands)))
    if has_floats or any(isinstance(each, SSAValue) and is_tile(each) for each in elements):
        return elementwise(operands, dtype, compute)
    return Value(compute(Elements(), elements), (), dtype)


def apply(name: str, *given: Any) -> Value:
    """An operator or a function of `elements`."""
    operands = list(map(operand_of, given))
    dtypes = list(map(dtype_of, operands))
    dtype = arithmetic_type(*dtypes)
    if dtype == "f32" and name in (*_BITWISE, "<<", ">>"):
        raise Error(f"{name} takes integers, not {' and '.join(dtypes)}")
    is_reciprocal = name == "**" and not isinstance(operands[1], Value) and operands[1] < 0
    if name in _FLOAT_FUNCTIONS or is_reciprocal:
        dtype = "f32"
    elif name in (*_BITWISE, "maximum", "minimum") and {*dtypes} == {"i1"}:
        dtype = "i1"
        name = {"maximum": "|", "minimum": "&"}.get(name, name)
    result = "i1" if name in RELATIONS else dtype
    return computed(operands, result, lambda code, elements: code.apply(name, dtype, elements))


def converted(value: Value, dtype: str) -> Value:
    if dtype == value.element and (held_as(dtype) == element_type_of(value.ssa)):
        return value
    return computed([value], dtype, lambda code, elements: code.cast(elements[0], dtype))


def as_tile(operand: Operand, axes: Axes, dtype: str) -> Value:
    """A tile of just this shape and type, from what broadcasts to it."""
    if not isinstance(operand, Value):
        return _filled(operand, axes, dtype)
    if len(operand.axes) > len(axes) or not _broadcasts(operand.axes, axes):
        raise Error(f"{operand} does not broadcast to {spell(axes)}")
    value = cut_to(operand, axes)
    if (
        value.element == dtype
        and is_tile(value.ssa)
        and tile_of(value.ssa) == tile_type(axes, dtype)
    ):
        return Value(value.ssa, axes, dtype)
    return elementwise([value], dtype, lambda code, elements: code.cast(elements[0], dtype), axes)


def _filled(number: Number, axes: Axes, dtype: str) -> Value:
    if dtype in FLOATS:
        filling = Filling(within_f32(number))
    else:
        filling = Filling(checked_i32(int(bool(number) if dtype == "i1" else number)))
    full = FullOp([], tile_type(axes, arithmetic_type(dtype)), attributes_of(filling))
    return converted(Value(emitter().value(full), axes), dtype)


def _broadcasts(own: Axes, axes: Axes) -> bool:
    pairs = zip(reversed(own), reversed(axes), strict=False)
    return all(axis == 1 or common_axis(axis, wanted) == wanted for axis, wanted in pairs)


def product(lhs: Value, rhs: Operand) -> Value:
    """`lhs @ rhs`. As in NumPy, an operand with one axis gives the result none."""
    if not isinstance(rhs, Value) or not lhs.axes or not rhs.axes:
        raise Error(f"@ takes two tiles, not {lhs} and {rhs}")
    if (inner := common_axis(lhs.axes[-1], rhs.axes[0])) is None:
        shapes = f"{spell(lhs.axes)} by {spell(rhs.axes)}"
        hint = "; transpose the second with .T" if lhs.axes[-1] == rhs.axes[-1] else ""
        raise Error(f"cannot multiply {shapes}: {lhs.axes[-1]} is not {rhs.axes[0]}{hint}")
    left_type, right_type = product_types(lhs.element, rhs.element)
    left = as_tile(lhs, (*lhs.axes[:-1], inner), left_type).ssa
    right = as_tile(rhs, (inner, *rhs.axes[1:]), right_type).ssa
    if len(rhs.axes) == 1:
        right = transposed(right)
    kind = TileValue(tile_of(left).rows, tile_of(right).cols, arithmetic_type(left_type))
    op = emitter().add(DotOp([left, right], kind))
    if left_type == "f32" and lhs.element != rhs.element and 1 not in kind.shape:
        cause = f"{lhs.element} @ {rhs.element} is computed in f32, far slower than in 16 bits"
        warn(op, f"{cause}; give both operands one type with .astype")
    result = transposed(op.result) if len(rhs.axes) == 1 else op.result
    return Value(result, (*lhs.axes[:-1], *rhs.axes[1:]))


def full_subscripts(key: Any, rank: int, subject: object) -> list[Any]:
    """The subscripts in `key`, with `:` for each axis that it leaves out."""
    given = list(key) if isinstance(key, tuple) else [key]
    gaps = [place for place, each in enumerate(given) if each is Ellipsis]
    missing = rank - sum(each is not None and each is not Ellipsis for each in given)
    if len(gaps) > 1:
        raise Error("only one subscript may be `...`")
    if missing < 0:
        raise Error(f"too many subscripts: {subject} has {rank} ax{'i' if rank == 1 else 'e'}s")
    place = gaps[0] if gaps else len(given)
    return [*given[:place], *[slice(None)] * missing, *given[place + 1 :]]


def slice_bounds(part: slice, size: int) -> tuple[int, int]:
    """The start and the length of a constant slice, by Python's rules."""
    given = (part.start, part.stop, part.step)
    bounds = (None if each is None else constant_of(each, "a slice's bound") for each in given)
    start, stop, step = slice(*bounds).indices(size)
    if step != 1:
        raise Error(f"a slice has a step of 1, not {step}")
    if stop <= start:
        raise Error(f"this slice of an axis of {size} is empty, and a tile cannot be")
    return start, stop - start


def with_new_axes(tile: SSAValue, axes: Axes, dtype: str) -> Value:
    """`tile` under axes that differ from its own only in those of size 1."""
    if len(axes) > 2:
        raise Error(f"a tile has one or two axes, not {spell(axes)}")
    is_turned = tile_of(tile).shape != tile_type(axes, dtype).shape
    return Value(transposed(tile) if is_turned else tile, axes, dtype)


def _subscripted(value: Value, key: Any) -> Value:
    own = iter(value.axes)
    cuts: list[tuple[int, Axis]] = []
    axes: list[Axis] = []
    for subscript in full_subscripts(key, len(value.axes), value):
        if subscript is not None:
            cuts.append(_cut(next(own), subscript))
        if subscript is None or isinstance(subscript, slice):
            axes.append(1 if subscript is None else cuts[-1][1])
    tile = as_tile(value, value.axes, value.element).ssa
    (row, rows), (col, cols) = [(0, 1), (0, 1), *cuts][-2:]
    if (part := tile_type((rows, cols), value.element)) != tile_of(tile):
        tile = emitter().value(TileSliceOp([tile], part, attributes_of(Origin((row, col)))))
    return with_new_axes(tile, tuple(axes), value.element)


def _cut(axis: Axis, subscript: Any) -> tuple[int, Axis]:
    """Where the part that a subscript takes starts, and its own axis."""
    is_slice = isinstance(subscript, slice)
    if is_slice and all(each is None for each in (subscript.start, subscript.stop, subscript.step)):
        return 0, axis
    if isinstance(axis, str):
        raise Error(f"only an axis of constant size can be cut, and this one is the span {axis}")
    if is_slice:
        return slice_bounds(subscript, axis)
    if not -axis <= (place := constant_of(subscript, "a tile's subscript")) < axis:
        raise Error(f"an axis of {axis} has no element {place}")
    return place % axis, 1
