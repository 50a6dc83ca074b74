"""What the `sched` passes know about an op, whichever dialect it comes from.

They see an op's descriptor, its SSA uses and its buffer accesses, and nothing else.
"""

from collections.abc import Sequence
from typing import Any, TypeVar

from xdsl.dialects.builtin import ArrayAttr
from xdsl.ir import Data, Operation, SSAValue

from lowdialect.algorithms.op_desc import OpDesc
from lowdialect.diagnostics import OpError
from lowdialect.records import to_attribute, to_value
from lowdialect.sched.attributes import (
    Access,
    AccessAttr,
    CursorType,
    DescAttr,
    EdgeAttr,
    NamedEdge,
)

DESC = "sched.desc"
ACCESS = "sched.access"
NAME = "sched.name"
"""What edges, errors and reports call the op."""
STAGE = "sched.stage"
"""How many iterations late the op runs in the pipelined loop."""
ORDER = "sched.order"
"""The op's position in the pipelined loop."""
START = "sched.start"
"""The cycle at which the scheduler expects the op to issue."""
FOR = "sched.for"
"""On a derived wait, barrier or fence: the pair of ops that needs it."""

REFERENCE = "tile.reference"
"""On a source function that has its kernel. It stays to say what that kernel computes."""
SOURCE = "tile.source"
"""On a planned function: the name of its reference."""
PLAN = "tile.plan"
"""On a kernel: the plan that it was built from."""
WHY = "tile.why"
"""On a planned function, and then on its kernel: a `Why`."""
REASONS = "tile.reasons"
"""On a kernel: a sentence for each op or loop that misses the target's fastest way."""
LABEL = "tile.label"
"""On a source op: a word for it, which goes into the name of the kernel that computes it."""
SOURCE_OPS = "tile.ops"
"""On a kernel that was cut from a function: the ops of that which it computes."""
FALLBACK = "sched.fallback"
"""On a loop: the strategy to take if its own finds no schedule."""
STRATEGY = "sched.strategy"
"""On a loop that is still to be ordered."""
EDGES = "sched.edges"
"""On a loop: dependences that the user states."""
DERIVED_EDGES = "sched.derived_edges"
OUTCOME = "sched.outcome"
"""On an ordered loop: what the scheduler found."""
AS_WRITTEN = "sched.as_written"
"""On a loop that is not to be scheduled, such as a pipeline's stand-in for short trip counts."""

COMPILED_ORDER = "sched.compiled_order"
"""On an ordered loop or a finished kernel: digests of the order that the compiler chose."""
KEEP_ORDER = "sched.keep_order"
"""On a kernel, loop or branch: our back end may not interleave the instructions of its ops."""

RINGS_DERIVED = "sched.rings_derived"
WAITS_DERIVED = "sched.waits_derived"
"""On a kernel or function: its waits are there, and are now only checked."""
PARTLY_CHECKED = "sched.partly_checked"
"""On a kernel or function: the checker stopped at its limit."""

_T = TypeVar("_T")
_KINDS: dict[type, str] = {int: "an integer", str: "a string", bool: "true or false"}


def desc_of(op: Operation) -> OpDesc | None:
    attribute = op.attributes.get(DESC)
    if attribute is not None and not isinstance(attribute, DescAttr):
        raise OpError(op, f"{DESC} must be a #sched.desc<...>, not {attribute}")
    return None if attribute is None else attribute.data


def _listed(op: Operation, name: str, kind: type[Data[_T]]) -> tuple[_T, ...]:
    if (items := op.attributes.get(name)) is None:
        return ()
    if not isinstance(items, ArrayAttr) or not all(isinstance(item, kind) for item in items):
        raise OpError(op, f"{name} must be a list of #{kind.name}<...>")
    return tuple(item.data for item in items)


def declared_accesses(op: Operation) -> tuple[Access, ...]:
    accesses = _listed(op, ACCESS, AccessAttr)
    for access in accesses:
        if access.cursor is not None and access.cursor >= len(cursors_of(op)):
            raise OpError(
                op,
                f"the access to @{access.buffer} uses cursor {access.cursor}, "
                f"but the op has {len(cursors_of(op))} operands of type !sched.cursor",
            )
    return accesses


def set_accesses(op: Operation, accesses: Sequence[Access]) -> None:
    if accesses:
        op.attributes[ACCESS] = ArrayAttr(map(AccessAttr, accesses))


def edges_of(loop: Operation, name: str) -> tuple[NamedEdge, ...]:
    return _listed(loop, name, EdgeAttr)


def cursors_of(op: Operation) -> list[SSAValue]:
    return [operand for operand in op.operands if isinstance(operand.type, CursorType)]


def note(op: Operation, name: str, kind: type[_T]) -> _T | None:
    """The plain value of an optional attribute."""
    if name not in op.attributes:
        return None
    value = to_value(op.attributes[name])
    if not isinstance(value, kind) or (kind is int and isinstance(value, bool)):
        wanted = _KINDS.get(kind, kind.__name__)
        raise OpError(op, f"{name} must be {wanted}, not {op.attributes[name]}")
    return value


def set_note(op: Operation, name: str, value: Any) -> None:
    op.attributes[name] = to_attribute(value)


def name_of(op: Operation) -> str:
    return note(op, NAME, str) or op.name
