"""`sched.machine`, and finding the one that holds for an op."""

from dataclasses import fields
from typing import Self

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.irdl import IRDLOperation, irdl_op_definition
from xdsl.parser import Parser
from xdsl.printer import Printer

from lowdialect.algorithms.machine_desc import DEFAULT_MACHINE, MachineDesc
from lowdialect.algorithms.op_desc import OpDesc
from lowdialect.diagnostics import OpError, errors_at
from lowdialect.errors import suggest
from lowdialect.records import print_attributes, to_attribute, to_value

_KEYS = tuple(field.name for field in fields(MachineDesc))
_KERNEL = "sched.kernel"


@irdl_op_definition
class MachineOp(IRDLOperation):
    """The hardware that runs the schedules of this function or module.

    `sched.machine {units = {dma = 2, mxu = 1}, queues = ["dma_in"], memories = {sram = 65536}}`

    It has one wave and needs no fence, unless it says `waves = 4` or `fences = ["proxy"]`.
    """

    name = "sched.machine"

    def __init__(self, machine: MachineDesc) -> None:
        stated = {key: getattr(machine, key) for key in _KEYS}
        super().__init__(attributes={key: to_attribute(v) for key, v in stated.items() if v})

    @property
    def machine(self) -> MachineDesc:
        for key in self.attributes:
            if key not in _KEYS and "." not in key:
                raise OpError(self, f"{self.name} has no attribute {key}{suggest(key, _KEYS)}")
        stated = {key: to_value(value) for key, value in self.attributes.items() if key in _KEYS}
        with errors_at(self):
            return MachineDesc(**stated)

    def verify_(self) -> None:
        self.machine  # noqa: B018 (It refuses a bad attribute.)
        if (parent := self.parent_op()) is None:
            return
        if parent.name in (_KERNEL, "sched.role"):
            raise OpError(self, "a kernel's machine is its target; use sched.machine in a function")
        if not isinstance(parent, ModuleOp) and "sym_name" not in parent.properties:
            raise OpError(self, f"{self.name} must stand directly in a function or module; move it")
        if (first := _stated_in(parent)) and first is not self:
            raise OpError(self, "there are two machines here; remove one", [(first, "the first")])

    def print(self, printer: Printer) -> None:
        print_attributes(printer, self.attributes)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        return cls.create(attributes=parser.parse_optional_attr_dict())


def _stated_in(op: Operation) -> MachineOp | None:
    inside = (inner for region in op.regions for block in region.blocks for inner in block.ops)
    return next((inner for inner in inside if isinstance(inner, MachineOp)), None)


def machine_of(op: Operation) -> MachineDesc:
    """The nearest that is stated in `op` or around it. None reaches into a kernel."""
    outer: Operation | None = op
    while outer is not None and outer.name != _KERNEL:
        if stated := _stated_in(outer):
            return stated.machine
        outer = outer.parent_op()
    return DEFAULT_MACHINE


def check_on_machine(op: Operation, desc: OpDesc) -> None:
    """Refuse a descriptor whose unit or queue the machine around `op` lacks."""
    if desc.queue or isinstance(desc.resource, str):
        machine = machine_of(op)
        with errors_at(op):
            machine.check_op(desc)
