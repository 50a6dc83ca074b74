"""What the integer ops of a schedule compute, on numbers and on unknowns."""

import operator
from collections.abc import Callable, Hashable, Sequence

from xdsl.dialects import arith
from xdsl.dialects.builtin import i1
from xdsl.ir import OpResult
from xdsl.traits import is_side_effect_free

from lowdialect.algorithms.sync.paths import Unknown, World
from lowdialect.sched import indices
from lowdialect.sched.control import constant_of

Value = int | Unknown

_LARGEST_COMPARED = 256
"""Against more, a comparison goes either way freely, since no loop is replayed that far."""
_RELATIONS = (operator.eq, operator.ne, *(operator.lt, operator.le, operator.gt, operator.ge) * 2)
_MONOTONIC: dict[type, Callable[..., int]] = {
    arith.AddiOp: operator.add,
    arith.SubiOp: operator.sub,
    arith.MuliOp: operator.mul,
    arith.MinSIOp: min,
    arith.MaxSIOp: max,
    arith.IndexCastOp: int,
    indices.AdvanceOp: operator.add,
}
_MONOTONIC_IN_FIRST: dict[type, Callable[..., int]] = {
    arith.DivUIOp: lambda a, b: a // (b or 1),
    arith.DivSIOp: lambda a, b: int(a / (b or 1)),
    arith.ShRUIOp: lambda a, b: a >> b % 64,
    arith.ShLIOp: lambda a, b: a << b % 64,
    arith.SelectOp: lambda test, a, b: a if test else b,
}
_OTHERS: dict[type, Callable[..., int]] = {
    arith.RemUIOp: lambda a, b: a % (b or 1),
    arith.AndIOp: operator.and_,
    arith.OrIOp: operator.or_,
    arith.XOrIOp: operator.xor,
    indices.CursorOp: int,
}
_FUNCTIONS = _MONOTONIC | _MONOTONIC_IN_FIRST | _OTHERS


class IndexFormula:
    """How one result follows from its op's operands."""

    def __init__(self, result: OpResult, kinds: dict[Hashable, int]) -> None:
        """`kinds` numbers the ops that are alike, for all formulas of a program."""
        op = result.op
        self.result = result
        self.operands = tuple(op.operands)
        self._is_truth = result.type == i1
        self._compares = isinstance(op, arith.CmpiOp)
        self._is_natural = isinstance(op, indices.SizeOp | indices.BlockIdOp)
        self._function = _FUNCTIONS.get(type(op))
        if isinstance(op, arith.CmpiOp):
            self._function = _RELATIONS[op.predicate.value.data]
        elif (constant := constant_of(result)) is not None:
            self._function = lambda: constant
        is_monotonic = type(op) in _MONOTONIC or self._is_truth
        self._followed = len(self.operands) if is_monotonic else type(op) in _MONOTONIC_IN_FIRST
        """Through how many of the first operands an unknown is followed."""
        self._is_pure = bool(self._function) or (not op.regions and is_side_effect_free(op))
        self.is_uniform = self._is_pure and not isinstance(op, indices.TeamIdOp)
        kind = op.name, *op.properties.items(), *op.attributes.items(), result.index, result.type
        self._kind = kinds.setdefault(kind, len(kinds))

    def evaluate(self, values: tuple[Value, ...], world: World, message: Hashable) -> Value:
        """`message` names what the op reads from a ring, which is the same for all its readers."""
        if self._function and Unknown not in map(type, values):
            return self._apply(values)
        if not (self._is_pure or message):
            return Unknown(is_truth=self._is_truth)
        key = (self.result.index, message) if message else (self._kind, values)
        if (found := world.unknowns.get(key)) is None:
            found = world.unknowns[key] = self._follow(values) or Unknown(
                is_truth=self._is_truth, is_natural=self._is_natural
            )
        return found

    def _apply(self, values: Sequence[Value]) -> int:
        assert self._function is not None
        number = int(self._function(*values))
        return number & 1 if self._is_truth else (number + 2**63) % 2**64 - 2**63

    def _follow(self, values: Sequence[Value]) -> Unknown | None:
        """The result as a function of the one unknown among `values`."""
        unknowns = [index for index, value in enumerate(values) if isinstance(value, Unknown)]
        if not self._function or len(unknowns) != 1 or unknowns[0] >= self._followed:
            return None
        before = values[: unknowns[0]]
        source, *after = values[unknowns[0] :]
        assert isinstance(source, Unknown)
        constant = None
        if self._compares:
            (constant,) = (value for value in values if isinstance(value, int))
            if abs(constant) > _LARGEST_COMPARED:
                return None
        return source.then(lambda found: self._apply((*before, found, *after)), constant)
