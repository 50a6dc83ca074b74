"""Printing IR so that it always reads back as the same program."""

from dataclasses import dataclass
from io import StringIO
from typing import IO

from xdsl.context import Context
from xdsl.dialects.builtin import Builtin, ModuleOp
from xdsl.ir import Operation
from xdsl.targets.mlir import MLIRTarget

from lowdialect.compat.printer import FaithfulPrinter, colored_printer
from lowdialect.locking import serialized
from lowtools.arguments import check_type


@serialized
def print_ir(module: Operation, *, generic: bool = False, locations: bool = False) -> str:
    """The text of `module`, ending in a newline."""
    check_type("module", module, Operation, "an op, such as `parse` gives")
    text = StringIO()
    printer = FaithfulPrinter(text, print_generic_format=generic, print_debuginfo=locations)
    printer.print_op(module)
    printer.print_metadata([Builtin])
    return text.getvalue() + "\n"


@dataclass(frozen=True)
class TextTarget(MLIRTarget):
    """The IR itself, as text."""

    elide_derived: bool = False

    def emit(self, ctx: Context, module: ModuleOp, output: IO[str]) -> None:
        if self.elide_derived:
            from lowpasses.sched.elision import without_derived

            module = without_derived(module)
        printer = (colored_printer() if self.syntax_highlight else FaithfulPrinter)(
            output,
            print_generic_format=self.print_generic_format,
            print_properties_as_attributes=self.print_properties_as_attributes,
            print_debuginfo=self.print_debuginfo,
        )
        printer.print_op(module)
        printer.print_metadata(ctx.loaded_dialects)
        output.write("\n")
