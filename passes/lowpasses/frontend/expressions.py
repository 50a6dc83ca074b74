"""What one element of an array is, as a function of loop counters.

Equal expressions are one object, so comparing and hashing cost nothing, and whatever two ops
compute alike is computed once. They can be thousands of ops deep, so no walk of them recurses.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Literal, TypeVar
from weakref import WeakValueDictionary

from xdsl.ir import Operation

from lowpasses.frontend.indices import AffineIndex, Dimension, Loops, Places, Subscripts

if TYPE_CHECKING:
    from lowpasses.frontend.buffers import SourceBuffer
    from lowpasses.frontend.graph import Node

_Kind = TypeVar("_Kind", bound="Expr")


class _Interned(type):
    _made: ClassVar[WeakValueDictionary[Hashable, Any]] = WeakValueDictionary()

    def __call__(cls, *fields: Any) -> Any:
        # A NaN must equal itself, and -0.0 must not equal 0.0.
        key = (cls, *(each.hex() if isinstance(each, float) else each for each in fields))
        if (found := cls._made.get(key)) is None:
            found = cls._made[key] = super().__call__(*fields)
        return found


@dataclass(eq=False, repr=False)
class Expr(metaclass=_Interned):
    dtype: str
    loops: frozenset[Dimension] = field(init=False)
    """The counters that it depends on."""

    def __post_init__(self) -> None:
        inner = [each.loops for each in self.operands] + [each.loops for each in self.indices]
        self.loops = frozenset[Dimension]().union(*inner).difference(self.bound)

    @property
    def operands(self) -> tuple[Expr, ...]:
        return ()

    @property
    def indices(self) -> Subscripts:
        return ()

    @property
    def bound(self) -> Loops:
        """The loops that it runs itself."""
        return ()

    def rebuilt(self, operands: tuple[Expr, ...], indices: Subscripts, bound: Loops) -> Expr:
        return self


@dataclass(eq=False, repr=False)
class Constant(Expr):
    value: float | int


@dataclass(eq=False, repr=False)
class Undefined(Expr):
    """The contents of a new or a freed array."""

    op: Operation


@dataclass(eq=False, repr=False)
class IndexValue(Expr):
    """A `linalg.index`, a size, or sums of them."""

    index: AffineIndex

    @property
    def indices(self) -> Subscripts:
        return (self.index,)

    def rebuilt(self, operands: tuple[Expr, ...], indices: Subscripts, bound: Loops) -> Expr:
        return IndexValue(self.dtype, *indices)


@dataclass(eq=False, repr=False)
class Apply(Expr):
    """An op of `arith` or `math`, by its name without the dialect. A comparison is `cmpf.olt`."""

    name: str
    arguments: tuple[Expr, ...]

    @property
    def operands(self) -> tuple[Expr, ...]:
        return self.arguments

    def rebuilt(self, operands: tuple[Expr, ...], indices: Subscripts, bound: Loops) -> Expr:
        return Apply(self.dtype, self.name, operands)


@dataclass(eq=False, repr=False)
class Read(Expr):
    """An element of a node. Fusion replaces it by the node's own expression, or by a `Load`."""

    node: Node
    subscripts: Subscripts

    @property
    def indices(self) -> Subscripts:
        return self.subscripts

    def rebuilt(self, operands: tuple[Expr, ...], indices: Subscripts, bound: Loops) -> Expr:
        return Read(self.dtype, self.node, indices)


@dataclass(eq=False, repr=False)
class Load(Expr):
    """An element of a node, which lies `address` elements into a buffer."""

    node: Node
    buffer: SourceBuffer
    address: AffineIndex

    @property
    def indices(self) -> Subscripts:
        return (self.address,)

    def rebuilt(self, operands: tuple[Expr, ...], indices: Subscripts, bound: Loops) -> Expr:
        return Load(self.dtype, self.node, self.buffer, *indices)


@dataclass(eq=False, repr=False)
class Carried(Expr):
    """In a step of a `scan`: one of the values that the step before gave."""

    number: int


Combiner = Literal["add", "max", "min", "dot", "attend", "scan"]


@dataclass(eq=False, repr=False)
class Fold(Expr):
    """Combines `terms` over the loops `over`.

    | `how` | `terms` | Gives |
    |---|---|---|
    | `add`, `max`, `min` | x | what the name says |
    | `dot` | a, b | the sum of a * b, on a matrix unit |
    | `attend` | score, value | the sum of softmax(score) * value |
    | `scan` | n first values, then their n next | the last of the first value, step by step |
    """

    how: Combiner
    over: Loops
    terms: tuple[Expr, ...]
    origin: Node | None = None
    """Once it is fused: the node that it came from, so that its work can be counted."""

    @property
    def operands(self) -> tuple[Expr, ...]:
        return self.terms

    @property
    def bound(self) -> Loops:
        return self.over

    @property
    def multiplies(self) -> bool:
        return self.how in ("dot", "attend")

    def rebuilt(self, operands: tuple[Expr, ...], indices: Subscripts, bound: Loops) -> Expr:
        origin = [self.origin] if self.origin else []  # The same fields give the same object.
        return Fold(self.dtype, self.how, bound, operands, *origin)


def inputs_of(value: Expr) -> list[Expr]:
    return [*value.operands, *(each for index in value.indices for each in index.lookups)]


def postorder(
    roots: Iterable[Expr], inputs: Callable[[Expr], Sequence[Expr]] = inputs_of
) -> list[Expr]:
    """Each expression once, after its inputs."""
    done: dict[Expr, None] = {}
    pending = [(root, False) for root in reversed(list(roots))]
    while pending:
        value, is_ready = pending.pop()
        if is_ready:
            done[value] = None
        elif value not in done:
            pending.append((value, True))
            pending += ((each, False) for each in reversed(inputs(value)) if each not in done)
    return list(done)


def all_of(kind: type[_Kind], roots: Iterable[Expr]) -> list[_Kind]:
    return [each for each in postorder(roots) if isinstance(each, kind)]


def rewritten(
    roots: Sequence[Expr],
    places: Places,
    finish: Callable[[Expr], Expr] = lambda value: value,
    bound: Callable[[Loops], Loops] = lambda loops: loops,
) -> list[Expr]:
    """With counters replaced by `places`. `finish` may replace each part once it is rebuilt."""
    new: dict[Expr, Expr] = {}
    for old in postorder(roots):
        indices = tuple(
            index.at(places, new.__getitem__)
            if index.lookups or not index.loops.isdisjoint(places)
            else index
            for index in old.indices
        )
        operands = tuple(new[each] for each in old.operands)
        new[old] = finish(old.rebuilt(operands, indices, bound(old.bound)))
    return [new[root] for root in roots]


def element_at(value: Expr, loops: Loops, subscripts: Subscripts) -> Expr:
    """`value`, a function of `loops`, at one place."""
    pairs = zip(loops, subscripts, strict=True)
    places = {loop: index for loop, index in pairs if index != loop.index}
    return rewritten([value], places)[0] if places else value
