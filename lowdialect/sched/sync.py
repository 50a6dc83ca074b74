"""Ops that order other ops: ring ops, counted waits, barriers, fences and hints."""

from __future__ import annotations

from typing import ClassVar, Self

from xdsl.dialects.builtin import I64, IntegerAttr, StringAttr, UnitAttr, i64
from xdsl.ir import SSAValue
from xdsl.irdl import IRDLOperation, irdl_op_definition, operand_def, prop_def
from xdsl.parser import Parser
from xdsl.printer import Printer

from lowdialect.algorithms.op_desc import OpDesc, Queue, queue_named
from lowdialect.compat.nominal import NominalMeta
from lowdialect.diagnostics import OpError, errors_at
from lowdialect.records import print_attributes
from lowdialect.sched.annotations import note
from lowdialect.sched.attributes import CURSOR, parse_choice, parse_natural, parse_queue
from lowdialect.sched.machine import machine_of
from lowdialect.sched.syntax import parse_position, print_position
from lowdialect.spelling import check_own_names


class SyncOp(IRDLOperation, metaclass=NominalMeta):
    """An op that computes nothing, and only orders others."""

    @property
    def desc(self) -> OpDesc:
        return OpDesc.barrier()

    def print(self, printer: Printer) -> None:
        print_attributes(printer, self.attributes)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        return cls.create(attributes=parser.parse_optional_attr_dict())


class RingStepOp(SyncOp):
    """A producer's or a consumer's op on one position of a ring."""

    ring = prop_def(StringAttr)
    offset = prop_def(IntegerAttr[I64])
    cursor = operand_def(CURSOR)

    PRODUCES: ClassVar[bool]

    def __init__(self, ring: str, cursor: SSAValue, offset: int = 0) -> None:
        properties = {"ring": StringAttr(ring), "offset": IntegerAttr(offset, i64)}
        super().__init__(operands=[cursor], properties=properties)

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        print_position(printer, self.ring.data, self.cursor, self.offset.value.data)
        super().print(printer)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        start = parser.pos
        cursors = list[SSAValue]()
        ring, cursor, offset = parse_position(parser, cursors)
        if cursor is None:
            parser.raise_error("a ring's position needs a cursor, as in @ring[%at]", start)
        op = cls(ring, cursors[0], offset)
        op.attributes |= parser.parse_optional_attr_dict()
        return op


@irdl_op_definition
class AcquireOp(RingStepOp):
    """Waits on a slot's empty barrier until it is free to write: `sched.acquire @ring[%at]`."""

    name = "sched.acquire"
    PRODUCES: ClassVar[bool] = True


@irdl_op_definition
class CommitOp(RingStepOp):
    """Arrives on a slot's full barrier, which its copies complete: `sched.commit @ring[%at]`."""

    name = "sched.commit"
    PRODUCES: ClassVar[bool] = True


@irdl_op_definition
class AwaitOp(RingStepOp):
    """Waits on a slot's full barrier until its data has landed: `sched.await @ring[%at]`."""

    name = "sched.await"
    PRODUCES: ClassVar[bool] = False


@irdl_op_definition
class ReleaseOp(RingStepOp):
    """Arrives on a slot's empty barrier, to give the slot back: `sched.release @ring[%at]`."""

    name = "sched.release"
    PRODUCES: ClassVar[bool] = False


@irdl_op_definition
class DrainOp(RingStepOp):
    """Waits until consumers have released every earlier position: `sched.drain @ring[%at]`.

    A block may not exit while another block can still signal it.
    """

    name = "sched.drain"
    PRODUCES: ClassVar[bool] = True


@irdl_op_definition
class WaitOp(SyncOp):
    """A counted wait, as `cp.async.wait_group`, `wgmma.wait_group` or `s_waitcnt` is.

    It blocks until at most `pending` entries of one of this wave's queues are unfinished. A queue
    completes in issue order, so `sched.wait vm 2` finishes all but the newest two.
    """

    name = "sched.wait"

    queue_name = prop_def(StringAttr)
    pending = prop_def(IntegerAttr[I64])

    def __init__(self, queue: str, pending: int) -> None:
        super().__init__(
            properties={"queue_name": StringAttr(str(queue)), "pending": IntegerAttr(pending, i64)}
        )

    @property
    def queue(self) -> str:
        """A `Queue`, or the name of one of the machine's own."""
        return queue_named(self.queue_name.data)

    @property
    def desc(self) -> OpDesc:
        wait = OpDesc.wait_lgkm if self.queue is Queue.LGKM else OpDesc.wait_vm
        return wait(self.pending.value.data)

    def verify_(self) -> None:
        if not isinstance(self.queue, Queue):
            machine = machine_of(self)
            with errors_at(self):
                machine.check_queue(self.queue)
        if (pending := self.pending.value.data) < 0:
            raise OpError(self, f"pending count {pending} is negative; use 0 to wait for all")

    def print(self, printer: Printer) -> None:
        printer.print_string(f" {self.queue_name.data} {self.pending.value.data}")
        super().print(printer)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        op = cls(parse_queue(parser), parse_natural(parser))
        op.attributes |= parser.parse_optional_attr_dict()
        return op


@irdl_op_definition
class BarrierOp(SyncOp):
    """A barrier among the warpgroup's waves (`bar.sync`, `s_barrier`). It waits for no queue.

    `sched.barrier {group = 1}` is run by the second half of the waves only, which then stays one
    barrier behind the first half until that runs a `{group = 0}`.

    `sched.barrier {global}` also orders the warpgroup's earlier loads, stores and atomics in global
    memory before its later ones. That does not cover asynchronous copies.
    """

    name = "sched.barrier"

    def __init__(self, *, orders_global: bool = False) -> None:
        super().__init__(attributes={"global": UnitAttr()} if orders_global else {})

    @property
    def orders_global(self) -> bool:
        return bool(note(self, "global", bool))

    @property
    def group(self) -> int | None:
        return note(self, "group", int)

    def verify_(self) -> None:
        check_own_names(self, ("global", "group", "stagger"))
        if self.orders_global and self.group is not None:
            raise OpError(self, "a global barrier is for the whole warpgroup; drop the group")
        if self.group not in (None, 0, 1):
            raise OpError(self, f"there are wave groups 0 and 1, not {self.group}")


@irdl_op_definition
class ProxyFenceOp(SyncOp):
    """`fence.proxy.async`: orders this wave's finished shared accesses before TMA's and wgmma's."""

    name = "sched.proxy_fence"


@irdl_op_definition
class ScheduleBarrierOp(SyncOp):
    """A scheduling barrier, which no op or instruction crosses: `sched.schedule_barrier`."""

    name = "sched.schedule_barrier"

    @property
    def desc(self) -> OpDesc:
        return OpDesc.schedule_barrier()


@irdl_op_definition
class SetPrioOp(SyncOp):
    """Sets this wave's issue priority, as `s_setprio` does: `sched.set_prio 1`."""

    name = "sched.set_prio"

    priority = prop_def(IntegerAttr[I64])

    def __init__(self, priority: int) -> None:
        super().__init__(properties={"priority": IntegerAttr(priority, i64)})

    @property
    def desc(self) -> OpDesc:
        return OpDesc.set_prio(self.priority.value.data)

    def verify_(self) -> None:
        if not 0 <= (priority := self.priority.value.data) <= 3:
            raise OpError(self, f"a priority is from 0 to 3, not {priority}")

    def print(self, printer: Printer) -> None:
        printer.print_string(f" {self.priority.value.data}")
        super().print(printer)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        op = cls(parse_natural(parser))
        op.attributes |= parser.parse_optional_attr_dict()
        return op


INSTRUCTION_CLASSES = ("lds_read", "lds_write", "global_read", "mma")


@irdl_op_definition
class GroupBarrierOp(SyncOp):
    """A hint like LLVM's `sched_group_barrier`: issue `count` instructions of one class next.

    `sched.group_barrier mma 4`; the other classes are `lds_read`, `lds_write` and `global_read`.
    """

    name = "sched.group_barrier"

    mask = prop_def(IntegerAttr[I64])
    count = prop_def(IntegerAttr[I64])

    def __init__(self, mask: int, count: int) -> None:
        super().__init__(
            properties={"mask": IntegerAttr(mask, i64), "count": IntegerAttr(count, i64)}
        )

    @property
    def desc(self) -> OpDesc:
        return OpDesc.sched_group_barrier(self.mask.value.data, self.count.value.data)

    def verify_(self) -> None:
        if not 0 <= self.mask.value.data < len(INSTRUCTION_CLASSES) or self.count.value.data < 1:
            raise OpError(self, "a group has a class from 0 to 3 and at least one instruction")

    def print(self, printer: Printer) -> None:
        mask = self.mask.value.data
        word = INSTRUCTION_CLASSES[mask] if 0 <= mask < len(INSTRUCTION_CLASSES) else mask
        printer.print_string(f" {word} {self.count.value.data}")
        super().print(printer)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        word = parse_choice(parser, "class of instruction", INSTRUCTION_CLASSES)
        op = cls(INSTRUCTION_CLASSES.index(word), parse_natural(parser))
        op.attributes |= parser.parse_optional_attr_dict()
        return op
