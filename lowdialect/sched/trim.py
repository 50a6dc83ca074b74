"""The op that trades the unused lines of a ring's slots for more slots."""

from dataclasses import dataclass
from typing import Self

from xdsl.dialects.builtin import StringAttr
from xdsl.ir import SSAValue
from xdsl.irdl import IRDLOperation, irdl_op_definition, operand_def, prop_def, traits_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import HasParent

from lowdialect.compat.nominal import NominalMeta
from lowdialect.diagnostics import OpError
from lowdialect.records import attributes_of, print_attributes, read_record
from lowdialect.sched.indices import INDEX, CursorOp, SizeOp
from lowdialect.sched.structure import KernelOp
from lowdialect.spelling import check_own_names, field_names


@dataclass(frozen=True)
class RingRoom:
    """What a trimmed ring may take."""

    bytes: int
    """For all of its buffers together."""
    slots: int
    """The most, each of which has its barriers."""


@irdl_op_definition
class TrimOp(IRDLOperation, metaclass=NominalMeta):
    """A buffer's slots have only so many lines, and its ring has as many slots as then fit.

    `sched.trim @b to %lines {bytes = 196608, slots = 10}`

    The lines are rounded up to a multiple of 8, and are the same in every block. The ring has at
    least the slots that its buffers state. Only `sched.copy_lines` may write the buffer, and only a
    wgmma may read it, as its rhs.
    """

    name = "sched.trim"

    buffer = prop_def(StringAttr)
    lines = operand_def(INDEX)

    traits = traits_def(HasParent(KernelOp))

    def __init__(self, buffer: str, lines: SSAValue, room: RingRoom) -> None:
        properties = {"buffer": StringAttr(buffer)}
        super().__init__(operands=[lines], properties=properties, attributes=attributes_of(room))

    @property
    def room(self) -> RingRoom:
        return read_record(RingRoom, self)

    def verify_(self) -> None:
        check_own_names(self, field_names(RingRoom))
        if min(self.room.bytes, self.room.slots) < 1:
            raise OpError(self, "the bytes and the slots of sched.trim must be positive")
        self._verify_uniform()
        earlier = self.prev_op
        while earlier is not None and not isinstance(earlier, CursorOp):
            earlier = earlier.prev_op
        if earlier is not None:
            notes = [(earlier, "this one is made first")]
            raise OpError(self, "sched.trim must stand before the kernel's own cursors", notes)

    def _verify_uniform(self) -> None:
        """A multicast lands at the same address in each block."""
        owners = [self.lines.owner]
        for op in owners:
            if not isinstance(op, IRDLOperation) or isinstance(op, SizeOp):
                continue
            if op.dialect_name() != "arith":
                hint = "compute them from sizes, arguments and constants"
                raise OpError(self, f"the lines of sched.trim depend on {op.name}; {hint}")
            owners += {each.owner for each in op.operands}.difference(owners)

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_symbol_name(self.buffer.data)
        printer.print_string(" to ")
        printer.print_ssa_value(self.lines)
        print_attributes(printer, self.attributes)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        properties = {"buffer": parser.parse_symbol_name()}
        parser.parse_keyword("to")
        lines = parser.parse_operand(INDEX)
        attributes = parser.parse_optional_attr_dict()
        return cls.create(operands=[lines], properties=properties, attributes=attributes)
