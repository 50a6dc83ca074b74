"""Checks where the ops of a schedule stand. An op anywhere else would escape the checker."""

from collections.abc import Mapping, Sequence

from xdsl.dialects.builtin import ArrayAttr, MemRefType
from xdsl.ir import Operation, SSAValue
from xdsl.traits import IsTerminator

from lowdialect.algorithms.op_desc import KERNEL_TAGS
from lowdialect.diagnostics import OpError
from lowdialect.sched.annotations import ACCESS, DESC, EDGES, STRATEGY, desc_of, name_of
from lowdialect.sched.attributes import AccessAttr
from lowdialect.sched.control import LOOPS, STRUCTURED
from lowdialect.sched.indices import LookupOp, SizeOp, TeamIdOp
from lowdialect.sched.machine import check_on_machine
from lowdialect.sched.stamp import StampOp
from lowdialect.sched.steps import RESERVED_HINT, StepOp, array_writers
from lowdialect.sched.structure import BufferOp, KernelOp, RingOp, RoleOp
from lowdialect.sched.sync import SyncOp
from lowdialect.spelling import check_namespaced_names, check_own_names


def is_scheduled(op: Operation) -> bool:
    return DESC in op.attributes or ACCESS in op.attributes or isinstance(op, SyncOp)


def check_placement(schedule: Operation) -> None:
    """`schedule` is a kernel, a function or a module."""
    ops = schedule.regions[0].block.ops
    if isinstance(schedule, KernelOp) and not any(isinstance(op, RoleOp) for op in ops):
        raise OpError(schedule, "a kernel needs a role; add `sched.role @name {...}`")
    check_namespaced_names(schedule)
    lookups: list[LookupOp] = []
    for op in schedule.regions[0].walk():
        if op.attributes and not isinstance(op, StepOp):
            _check_spelling(op)
        if isinstance(op, BufferOp | RingOp) and op.parent_op() is not schedule:
            raise OpError(op, f"{op.name} must stand directly in its kernel or function; move it")
        if is_scheduled(op) or isinstance(op, StepOp | TeamIdOp | StampOp):
            _check_marks(op)
            _check_surroundings(op, schedule)
        if isinstance(schedule, KernelOp) and isinstance(op, StepOp | SizeOp | LookupOp | StampOp):
            _check_arrays(op, schedule)
        if isinstance(op, LookupOp):
            lookups.append(op)
    if lookups:
        _check_lookups(lookups, array_writers(schedule))


def _check_lookups(lookups: Sequence[LookupOp], writers: Mapping[SSAValue, StepOp]) -> None:
    for op in lookups:
        if (writer := writers.get(op.array)) is not None:
            raise OpError(
                op,
                "sched.lookup reads only an array that the kernel never writes; "
                "use sched.read and sched.extract",
                [(writer, f"{writer.name} writes it here")],
            )


def _check_spelling(op: Operation) -> None:
    """An op of another dialect has no verifier that knows the schedule's attributes."""
    check_own_names(op, (EDGES, STRATEGY) if isinstance(op, LOOPS) else ())
    for name, value in op.attributes.items():
        first = next(iter(value), None) if isinstance(value, ArrayAttr) else value
        if isinstance(first, AccessAttr) and name != ACCESS and DESC in op.attributes:
            raise OpError(
                op, f"accesses under the name {name} are not seen; did you mean {ACCESS}?"
            )


def _check_arrays(op: Operation, kernel: KernelOp) -> None:
    for value in op.operands:
        if isinstance(value.type, MemRefType) and value.owner is not kernel.body.block:
            raise OpError(op, f"the array of {op.name} must be an argument of the kernel itself")


def _check_marks(op: Operation) -> None:
    if isinstance(op, SyncOp | RoleOp | BufferOp | RingOp) or op.has_trait(IsTerminator):
        for mark in {DESC, ACCESS} & op.attributes.keys():
            raise OpError(op, f"{op.name} takes no {mark}; remove it")
    elif desc := desc_of(op):
        if desc.tag not in KERNEL_TAGS:
            raise OpError(op, f"tag {desc.tag} is reserved; {RESERVED_HINT}")
        check_on_machine(op, desc)


def _check_surroundings(op: Operation, schedule: Operation) -> None:
    outer = op.parent_op()
    while isinstance(outer, STRUCTURED):
        outer = outer.parent_op()
    if isinstance(outer, KernelOp) and outer is schedule:
        raise OpError(op, f"{op.name} must stand inside a sched.role")
    if outer is None or schedule is (outer.parent_op() if isinstance(outer, RoleOp) else outer):
        return
    hint = "use scf.for, scf.if or scf.while"
    if "sym_name" in outer.properties:
        hint = "put the scheduled ops that stand beside it in a function too"
    raise OpError(
        op,
        f"{name_of(op)} stands inside {outer.name}, which a schedule cannot see into; {hint}",
        [(outer, f"{outer.name} is here")],
    )
