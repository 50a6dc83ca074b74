"""Spans, and the loops that a kernel's `for` may run over."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NoReturn

from xdsl.dialects import scf
from xdsl.ir import Attribute, Block, Operation, SSAValue

from lowdialect.errors import Error
from lowdialect.sched.control import constant_of as known_constant
from lowdialect.sched.indices import INDEX
from lowdialect.tile import control, types
from lowdialect.tile.compute import IotaOp
from lowdialect.tile.types import LARGEST_SIDE, Axis, SpanType, span_of
from lowpasses.builder.language.emitter import emitter, identifier
from lowpasses.builder.language.values import Value, as_number, constant_of, index_of, tile_type


class Span:
    """Consecutive indices: one tile's share of a loop."""

    __slots__ = ("ssa",)
    __array_ufunc__ = None

    def __init__(self, ssa: SSAValue) -> None:
        self.ssa = ssa

    @property
    def axis(self) -> Axis:
        emitter().check_in_scope(self.ssa)
        return span_of(self.ssa).axis

    @property
    def stated_size(self) -> int | None:
        if isinstance(axis := span_of(self.ssa).axis, int):
            return axis
        return span_of(emitter().spans[axis].ssa).size

    def _query(self, kind: type[control.SpanQuery]) -> Value:
        return Value(emitter().shared(kind, [self.ssa], lambda: kind([self.ssa], INDEX)))

    @property
    def start(self) -> Value:
        return self._query(control.StartOp)

    @property
    def stop(self) -> Value:
        """Clipped to the end of the loop."""
        return self._query(control.StopOp)

    @property
    def size(self) -> int | Value:
        """A size that is left to the compiler is a constant only once the kernel is planned."""
        return self.stated_size or self._query(control.StepSizeOp)

    @property
    def index(self) -> Value:
        """Its number in the loop."""
        return self._query(control.NumberOp)

    @property
    def ids(self) -> Value:
        """A one-axis tile of its indices."""
        axes = (self.axis,)
        return Value(emitter().value(IotaOp([], tile_type(axes, "i32"))), axes) + self.start

    def __repr__(self) -> str:
        return f"the span {span_of(self.ssa).axis}"

    def _refuse(self, *_: object) -> NoReturn:
        raise Error(f"{self} is not a number; use its .ids, .start, .stop, .size or .index")

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Value) or as_number(other) is not None:
            self._refuse()
        return self is other

    __hash__ = object.__hash__
    __bool__ = __index__ = __lt__ = __le__ = __gt__ = __ge__ = _refuse
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __floordiv__ = __mod__ = _refuse


def checked_side(given: Any, role: str) -> int:
    """A constant size along one axis of a tile."""
    if isinstance(given, Value) and isinstance(op := given.ssa.owner, control.StepSizeOp):
        axis = span_of(op.span).axis
        raise Error(
            f"the compiler has yet to choose {axis}.size; use {axis} itself, or state size="
        )
    if not 1 <= (size := constant_of(given, role)) <= LARGEST_SIDE:
        raise Error(f"a tile's side is from 1 to {LARGEST_SIDE}, not {size}")
    return size


def span_at(start: Any, size: Any) -> Span:
    """The span that begins at any `start`, and has a constant size or that of another span."""
    axis = size.axis if isinstance(size, Span) else checked_side(size, "a span's size")
    first = index_of(start, "a span's start")
    kind = SpanType(types.SpanAxis(axis))
    return Span(emitter().shared(kind, [first], lambda: control.RangeOp([first], kind)))


class LoopIterator(ABC):
    """What a `for` turns into a loop of the IR, and does not unroll."""

    control = "loop"

    @abstractmethod
    def counters(self, body: Block, names: Sequence[str] | str) -> Any:
        """Add the loop's own arguments to its body. Gives what the `for` assigns to `names`."""

    @abstractmethod
    def op(self, body: Block, firsts: Sequence[SSAValue], lasts: Sequence[SSAValue]) -> Operation:
        """The loop, which carries values from `firsts` on. Its body ends with `lasts`."""

    def __iter__(self) -> NoReturn:
        raise Error(
            "only a `for` statement can run this loop, directly, "
            "in the kernel or in a helper that is marked @ll.function"
        )


def _argument(body: Block, kind: Attribute, name: str) -> SSAValue:
    argument = body.insert_arg(kind, len(body.args))
    argument.name_hint = identifier(name)
    return argument


def _span(body: Block, name: str, size: int | None) -> Span:
    axis = emitter().fresh_axis(name)
    span = emitter().spans[axis] = Span(_argument(body, SpanType(types.SpanAxis(axis, size)), axis))
    return span


class GridIterator(LoopIterator):
    control = "grid"

    def __init__(self, extents: Sequence[SSAValue], sizes: Sequence[int | None]) -> None:
        self._extents = extents
        self._sizes = sizes

    def counters(self, body: Block, names: Sequence[str] | str) -> Any:
        count = len(self._extents)
        if isinstance(names, str):
            each = [names] if count == 1 else [f"{names}{axis}" for axis in range(count)]
        else:
            spare = count - len(names) + 1
            each = [x for name in names for x in ([name[1:]] * spare if name[0] == "*" else [name])]
        if len(each) != count:
            raise Error(f"this grid has {count} extents, but the loop names {len(each)}")
        values = tuple(
            Value(_argument(body, INDEX, name)) if size == 1 else _span(body, name, size)
            for name, size in zip(each, self._sizes, strict=False)
        )
        return values[0] if isinstance(names, str) and count == 1 else values

    def op(self, body: Block, firsts: Sequence[SSAValue], lasts: Sequence[SSAValue]) -> Operation:
        return control.GridOp(self._extents, body)


class SpanIterator(LoopIterator):
    def __init__(self, start: SSAValue, stop: SSAValue, size: int | None) -> None:
        self._start = start
        self._stop = stop
        self._size = size

    def counters(self, body: Block, names: Sequence[str] | str) -> Any:
        return _span(body, names if isinstance(names, str) else "i", self._size)

    def op(self, body: Block, firsts: Sequence[SSAValue], lasts: Sequence[SSAValue]) -> Operation:
        body.add_op(control.TileYieldOp(*lasts))
        return control.SpanLoopOp(self._start, self._stop, firsts, body)


class Range(LoopIterator):
    """Python's `range`, with a bound or a step that is known only at run time."""

    def __init__(self, *bounds: Any) -> None:
        if len(bounds) > 3:
            raise Error(f"range takes one to three numbers, not {len(bounds)}")
        given = (0, *bounds, 1) if len(bounds) == 1 else (*bounds, 1)[:3]
        self._bounds = [index_of(each, "a bound of range") for each in given]
        self._scale: tuple[Value, Value] | None = None
        start, stop, step = map(Value, self._bounds)
        if (known := known_constant(step.ssa)) == 0:
            raise Error("the step of range must not be zero")
        if known is None or known < 0:  # `scf.for` only counts up, so it counts the trips.
            self._scale = start, step
            trips = -((start - stop) // step)
            self._bounds = [emitter().index(0), trips.ssa, emitter().index(1)]

    def counters(self, body: Block, names: Sequence[str] | str) -> Any:
        if self._scale is None:
            return Value(_argument(body, INDEX, names if isinstance(names, str) else "i"))
        start, step = self._scale
        return start + Value(_argument(body, INDEX, "trip")) * step

    def op(self, body: Block, firsts: Sequence[SSAValue], lasts: Sequence[SSAValue]) -> Operation:
        body.add_op(scf.YieldOp(*lasts))
        start, stop, step = self._bounds
        return scf.ForOp(start, stop, step, firsts, body)


def _stated(size: Any) -> int | None:
    return None if size is None else checked_side(size, "size")


def grid(*extents: Any, size: Any = None) -> Any:
    """The loop over independent work items: a span for each extent.

    `size` has an entry for each extent: a number, or None for the compiler's choice. An entry of 1
    gives a plain index and no span.
    """
    if not extents:
        raise Error("a grid needs one or more extents")
    if isinstance(extents[0], tuple | list):
        raise Error("a grid takes each extent on its own, as in ll.grid(*out.shape)")
    sizes = [None] * len(extents) if size is None else size
    sizes = sizes if isinstance(sizes, tuple | list) else [sizes]
    if len(sizes) != len(extents):
        raise Error(f"size needs an entry for each of the {len(extents)} extents, not {len(sizes)}")
    return GridIterator(
        [index_of(each, "an extent") for each in extents], list(map(_stated, sizes))
    )


def tiles(start: Any = 0, stop: Any = None, size: Any = None) -> Any:
    """A sequential loop over spans, from `start` or else from 0. The bounds may come from data."""
    bounds = (0, start) if stop is None else (start, stop)
    first, last = (index_of(each, "a loop's bound") for each in bounds)
    return SpanIterator(first, last, _stated(size))
