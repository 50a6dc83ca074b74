"""What the passes on `low` share."""

from collections import Counter
from collections.abc import Iterator, Sequence

from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from lowdialect.low import CopyOp, FuncDefOp, KernelDefOp, RegType
from lowdialect.low.ownership import consumed_operands, is_consumed, original
from lowdialect.targets.rows import Immediate


def definitions(root: Operation) -> Iterator[KernelDefOp | FuncDefOp]:
    """The kernels and helpers in `root`, found without walking through their bodies."""
    if isinstance(root, KernelDefOp | FuncDefOp):
        yield root
        return
    for op in [op for region in root.regions for block in region.blocks for op in block.ops]:
        if op.regions:
            yield from definitions(op)


def can_restructure(function: KernelDefOp | FuncDefOp) -> bool:
    """Whether its modes allow new values, and code that moves between blocks."""
    return not (function.is_locked or function.is_allocated)


def size_of(op: Operation) -> int:
    return sum(1 for _ in op.walk())


def copies_needed(
    giver: Operation, values: Sequence[SSAValue], receivers: Sequence[SSAValue]
) -> list[bool]:
    """For each of `giver`'s `values`, whether it needs a copy to stand in for its receiver.

    A block argument or a result is a value of its own, which may be consumed while the value
    that it received lives on, or the reverse. Once the two are one, that needs a copy between.
    """
    given_up = {giver.operands[index] for index in consumed_operands(giver)}
    counts = Counter(values)

    def needs_copy(value: SSAValue, receiver: SSAValue) -> bool:
        if not isinstance(value.type, RegType) or (value in given_up and counts[value] == 1):
            return False
        owner = value.owner
        home = owner.parent if isinstance(owner, Operation) else owner
        ends_here = value.has_one_use() and home is giver.parent and original(value) is value
        return not ends_here and (is_consumed(receiver) or is_consumed(value))

    return [needs_copy(*pair) for pair in zip(values, receivers, strict=True)]


def substitute(
    giver: Operation,
    values: Sequence[SSAValue],
    receivers: Sequence[SSAValue],
    point: InsertPoint,
    copies: Sequence[bool] | None = None,
) -> None:
    """Put `values`, which `giver` passes on, in the place of `receivers`; copies go at `point`."""
    if copies is None:
        copies = copies_needed(giver, values, receivers)
    for value, receiver, needs_copy in zip(values, receivers, copies, strict=True):
        if needs_copy:
            value = insert(CopyOp(value), point, giver).results[0]
        receiver.replace_all_uses_with(value)


def insert(op: Operation, point: InsertPoint, origin: Operation) -> Operation:
    """Insert a new op, which errors will blame on the line of `origin`."""
    op.location = origin.location
    Rewriter.insert_op(op, point)
    return op


def move(ops: Sequence[Operation], point: InsertPoint) -> None:
    for op in ops:
        assert op.parent is not None
        Rewriter.insert_op(op.parent.detach_op(op), point)


def encode(value: int, bits: int, spec: Immediate) -> int | None:
    """A number with the same low `bits` as `value` that `spec` accepts, if there is one."""
    unsigned = value % (1 << bits)
    return next((v for v in (value, unsigned, unsigned - (1 << bits)) if spec.accepts(v)), None)
