"""xDSL's printer, corrected where its text would read back as another program."""

import re

from xdsl.dialects.builtin import ArrayAttr, DenseIntOrFPElementsAttr
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.printer import Printer

from lowdialect.compat.resources import ResourcePrinter

_NUMERIC_SUFFIXES = re.compile(r"(_\d+)+$")


def plain_hint(hint: str | None) -> str | None:
    """`hint` without the `_1` suffixes that the printer adds, which would collide with them."""
    return (_NUMERIC_SUFFIXES.sub("", hint) or None) if hint else None


class FaithfulPrinter(ResourcePrinter):
    """Keeps value names distinct, and keeps signed zeros, indexing maps and locations."""

    def print_ssa_value(self, value: SSAValue) -> str:
        if (hint := value.name_hint) and hint[-1].isdigit():
            value.name_hint = plain_hint(hint)
        return super().print_ssa_value(value)

    def print_attribute(self, attribute: Attribute) -> None:
        if isinstance(attribute, DenseIntOrFPElementsAttr) and _only_seems_uniform(attribute):
            self.print_string(f'dense<"0x{attribute.data.data.hex().upper()}"> : ')
            attribute = attribute.type
        if isinstance(attribute, ArrayAttr) and _is_long_list(attribute):
            self.print_string("[")
            with self.indented():
                self.print_string("\n")
                self.print_list(attribute.data, self.print_attribute, ",\n")
            self.print_string("\n]")
            return
        super().print_attribute(attribute)

    def print_op(self, op: Operation) -> None:
        was_generic = self.print_generic_format
        self.print_generic_format = was_generic or _custom_form_loses_maps(op)
        super().print_op(op)
        self.print_generic_format = was_generic


def _is_long_list(array: ArrayAttr[Attribute]) -> bool:
    """Whether to print each element on a line of its own, as for a loop's edges."""
    return len(array.data) > 1 and array.data[0].name == "sched.edge"


def _only_seems_uniform(dense: DenseIntOrFPElementsAttr) -> bool:
    """Whether xDSL would wrongly print a splat, as for [0.0, -0.0], which compare equal."""
    data = dense.data.data
    count = len(dense)
    return count > 1 and data != data[: len(data) // count] * count and dense.is_splat()


def _custom_form_loses_maps(op: Operation) -> bool:
    """Whether it is a `linalg.matmul` with maps of its own, as only Python code can build."""
    if op.name != "linalg.matmul":
        return False
    from xdsl.dialects.linalg.ops import MatmulOp

    default = MatmulOp.get_irdl_definition().properties["indexing_maps"].default_value
    return op.properties.get("indexing_maps", default) != default


def colored_printer() -> type[Printer]:
    from xdsl.syntax_printer import SyntaxPrinter

    class ColoredPrinter(FaithfulPrinter, SyntaxPrinter):
        pass

    return ColoredPrinter
