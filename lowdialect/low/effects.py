"""What each op does, in the terms that xDSL's `cse`, `dce` and `canonicalize` act on.

Those passes know four cases, and each op is put in the weakest one that is safe:

- no effect: removed when unused, and merged with an equal op anywhere;
- a read: removed when unused, and merged only within a block and across no write;
- an allocation of its results: removed when unused, and never merged;
- a write, or unknown effects: left alone. Every op of a `schedule(locked)` function is unknown.
"""

from collections import defaultdict
from collections.abc import Iterator

from xdsl.ir import Operation, SSAValue
from xdsl.traits import EffectInstance, MemoryEffectKind, RecursiveMemoryEffect

from lowdialect.low import control, instructions
from lowdialect.low.functions import Definition, LowFunction, enclosing_function
from lowdialect.low.instructions import RowOp
from lowdialect.low.ownership import consumed_operands, uses_of_aliases
from lowdialect.low.registers import FenceOp
from lowdialect.low.storage import ReloadOp, SpillOp, StorageReserveOp
from lowdialect.low.target import TargetOp
from lowdialect.low.types import RegType
from lowdialect.targets.rows import Effect, Instruction

_READ = EffectInstance(MemoryEffectKind.READ)
_WRITE = EffectInstance(MemoryEffectKind.WRITE)

_WRITING = Effect.WRITES_GLOBAL | Effect.WRITES_SHARED | Effect.ORDERS
_READING = Effect.READS_GLOBAL | Effect.READS_SHARED | Effect.CONVERGENT
# A reserve counts even when unused, and a `while` may be a spin-wait.
_KEPT = (FenceOp, SpillOp, StorageReserveOp, control.WhileOp)
# Back ends give what these pass on the registers of the argument or result that receives it.
_FORWARDING = (control.YieldOp, control.ConditionOp, control.BranchOp, control.WhileOp)


def effects_of(op: Operation) -> set[EffectInstance] | None:
    function = enclosing_function(op)
    if isinstance(op, LowFunction | TargetOp) or (function is not None and function.is_locked):
        return None
    effects = _own_effects(op, function)
    if effects is not None and _WRITE not in effects and _must_stay_distinct(op, function):
        effects.update(EffectInstance(MemoryEffectKind.ALLOC, result) for result in op.results)
    return effects


def _own_effects(op: Operation, function: Definition | None) -> set[EffectInstance] | None:
    if isinstance(op, RowOp):
        return _row_effects(op, op.row, function)
    if isinstance(op, _KEPT):
        return {_WRITE}
    if isinstance(op, control.CallLikeOp):
        # Even a pure helper runs under the caller's lane mask.
        return None if op.purity is None else {_READ}
    if op.regions:
        inner = RecursiveMemoryEffect.get_effects(op)
        return None if inner is None else inner & {_READ, _WRITE}  # type: ignore[return-value]
    return {_READ} if isinstance(op, ReloadOp) else set()


def _row_effects(op: RowOp, row: Instruction, function: Definition | None) -> set[EffectInstance]:
    if row.effects & _WRITING or (row.writes_state and not op.results):
        return {_WRITE}
    # Without this access, a wait for "all but the newest n" would cover different ones.
    if row.counter is not None and _may_contain(function, "counted wait"):
        return {_WRITE}
    if any(_is_read_later(op, state, function) for state in _states_written(op, row, function)):
        return {_WRITE}
    varies = any(_may_contain(function, f"write {state}") for state in row.reads_state)
    return {_READ} if varies or row.effects & _READING else set()


def _must_stay_distinct(op: Operation, function: Definition | None) -> bool:
    if op.regions or (isinstance(op, RowOp) and op.row.effects & Effect.ALLOCATES):
        return True
    # Merging lengthens a life, during which a chosen or a sole register may be overwritten.
    if function is not None and (function.is_allocated or any(_sole_registers(op, function))):
        return True
    return any(_is_taken_over(result) for result in op.results)


def _is_taken_over(value: SSAValue) -> bool:
    for use in uses_of_aliases(value):
        user = use.operation
        if isinstance(user, _FORWARDING) or use.index in consumed_operands(user):
            return True
        if type(user) is control.ForOp and user.init_index(use.index) is not None:
            return True
    return False


def _sole_registers(op: Operation, function: Definition) -> Iterator[str]:
    """The classes that a result of `op` fills on its own, such as `amdgpu.scc`."""
    classes = function.table.classes
    for result in op.results:
        type = result.type
        if isinstance(type, RegType) and classes[type.kind].capacity == type.count:
            yield type.kind


def _states_written(op: RowOp, row: Instruction, function: Definition | None) -> tuple[str, ...]:
    return (*row.writes_state, *(() if function is None else _sole_registers(op, function)))


def _is_read_later(op: Operation, state: str, function: Definition | None) -> bool:
    """Whether an instruction may read, without an operand, the `state` that `op` leaves.

    A state that is only a by-product, such as a carry, is not passed back to a caller.
    """
    if function is None:
        return True
    if not _may_contain(function, f"read {state}"):
        return False
    later = op.next_op
    while later is not None and not later.regions and not isinstance(later, control.CallLikeOp):
        if isinstance(later, RowOp):
            if state in (row := later.row).reads_state:
                return True
            if state in _states_written(later, row, function):
                return False
        later = later.next_op
    return later is not None or not _ends_in_return(op)


def _ends_in_return(op: Operation) -> bool:
    return op.parent is not None and isinstance(op.parent.last_op, control.ReturnOp)


class _StateIndex:
    """The ops of one function that wait by count, or access a state, under a word for each.

    xDSL asks about one op at a time, so the last index is kept. It stands until an instruction
    is made; ops that have since been removed are struck off as they are met.
    """

    def __init__(self, function: Definition) -> None:
        self.function = function
        self.stamp = instructions.newest_stamp()
        self.ops: dict[str, list[Operation]] = defaultdict(list)
        for op in function.walk():
            for kind in self._kinds(op):
                self.ops[kind].append(op)

    def _kinds(self, op: Operation) -> Iterator[str]:
        if isinstance(op, control.CallLikeOp):
            yield "call"
        elif isinstance(op, RowOp):
            row = op.row
            if row.effects & Effect.ORDERS and row.immediates:
                yield "counted wait"
            yield from (f"read {state}" for state in row.reads_state)
            yield from (f"write {state}" for state in _states_written(op, row, self.function))

    def has(self, kind: str) -> bool:
        ops = self.ops[kind]
        while ops and enclosing_function(ops[-1]) is not self.function:
            ops.pop()
        return bool(ops)


_last_index: _StateIndex | None = None


def _may_contain(function: Definition | None, kind: str) -> bool:
    global _last_index
    if function is None:
        return True
    index = _last_index
    if not index or index.function is not function or index.stamp != instructions.newest_stamp():
        index = _last_index = _StateIndex(function)
    return index.has(kind) or index.has("call")
