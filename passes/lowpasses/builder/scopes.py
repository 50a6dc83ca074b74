"""The nest of blocks that is being filled."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple, TypeVar

from xdsl.dialects.builtin import LocationAttr
from xdsl.ir import Block, Operation, SSAValue

_Op = TypeVar("_Op", bound=Operation)


class _Scope(NamedTuple):
    """One open block, with the pure ops that it already has."""

    block: Block
    known: dict[Hashable, SSAValue]
    floor: int
    """The outermost scope that this one's pure ops may move to."""


class Scopes:
    """The stack of open blocks, which shares and hoists pure ops.

    Ops are only ever appended: a region is filled first, and its op is added afterwards. So a pure
    op is hoisted just by appending it to an outer block.
    """

    def __init__(self, block: Block, location: LocationAttr) -> None:
        self.location = location
        self._scopes = [_Scope(block, {}, 0)]
        self._depths = {block: 0}
        self._known: dict[Block, dict[Hashable, SSAValue]] = {}

    @property
    def block(self) -> Block:
        return self._scopes[-1].block

    @contextmanager
    def inside(self, block: Block, *, hoisting: bool) -> Iterator[Block]:
        depth = self._depths[block] = len(self._scopes)
        known = self._known.setdefault(block, {})
        self._scopes.append(_Scope(block, known, self._scopes[-1].floor if hoisting else depth))
        try:
            yield block
        finally:
            self._scopes.pop()
            del self._depths[block]

    def add(self, op: _Op, depth: int = -1) -> _Op:
        op.location = self.location
        self._scopes[depth].block.add_op(op)
        return op

    def sees(self, value: SSAValue) -> bool:
        """Whether `value` is defined in an open block."""
        return defining_block(value) in self._depths

    def depth(self, value: SSAValue) -> int:
        block = defining_block(value)
        return self._depths.get(block, 0) if block is not None else 0

    def pure(
        self, key: Hashable, operands: Iterable[SSAValue], make: Callable[[], Operation]
    ) -> SSAValue:
        """The result of an equal op in reach, or else of a new one, as far out as it goes."""
        for scope in self._scopes:
            if key in scope.known:
                return scope.known[key]
        depth = max([self._scopes[-1].floor, *map(self.depth, operands)])
        value = self._scopes[depth].known[key] = self.add(make(), depth).results[0]
        return value


def defining_block(value: SSAValue) -> Block | None:
    owner = value.owner
    return owner if isinstance(owner, Block) else owner.parent
