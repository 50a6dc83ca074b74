"""Spelling the names, types and dicts of `low` text."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from io import StringIO

from xdsl.dialects.builtin import (
    ArrayAttr,
    DictionaryAttr,
    FloatAttr,
    IntegerAttr,
    StringAttr,
    f64,
    i1,
    i64,
)
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.printer import Printer

from lowdialect.compat import private
from lowdialect.low.attributes import WordAttr, integer
from lowdialect.low.names import distinct_names, values_in
from lowdialect.low.syntax.reader import WORD
from lowdialect.low.types import spell_type, unplaced
from lowdialect.targets.rows import DescriptorSet


def spell_name(name: str) -> str:
    return name if WORD.fullmatch(name) else str(StringAttr(name))


def spell(attr: Attribute) -> str:
    """A dict's value. What Loom has no spelling for keeps xDSL's."""
    match attr:
        case IntegerAttr() if _is_untyped(attr.value.data, attr.type):
            return str(attr.value.data)
        case FloatAttr() if attr.type == f64 and math.isfinite(attr.value.data):
            digits, e, exponent = repr(attr.value.data).partition("e")
            return f"{digits}{'' if '.' in digits else '.0'}{e}{exponent}"
        case WordAttr() if WORD.fullmatch(attr.data) and attr.data not in ("true", "false"):
            return attr.data
        case ArrayAttr():
            return f"[{', '.join(spell(item) for item in attr.data)}]"
        case DictionaryAttr():
            return spell_dict(attr.data, sorted(attr.data)).lstrip() or "{}"
    return spell_type(attr)


def _is_untyped(value: int, type: Attribute) -> bool:
    if type is i64:
        return True
    return type != i1 and -(1 << 63) <= value < 1 << 64 and integer(value).type == type


def spell_dict(entries: Mapping[str, Attribute], keys: Iterable[str]) -> str:
    """` {...}` with those of `keys` that are present, or nothing if none is."""
    text = ", ".join(f"{spell_name(key)} = {spell(entries[key])}" for key in keys if key in entries)
    return f" {{{text}}}" if text else ""


def spell_optional(attr: DictionaryAttr | None) -> str:
    return "" if attr is None else spell_dict(attr.data, sorted(attr.data))


def spell_types(types: Iterable[Attribute]) -> str:
    return ", ".join(spell_type(type) for type in types)


def use_type(value: SSAValue) -> str:
    """A value's type at a use. Only its definition says where it is, so one edit moves it."""
    return spell_type(unplaced(value.type))


def use_types(values: Iterable[SSAValue]) -> str:
    return ", ".join(use_type(value) for value in values)


class LowWriter:
    """Writes `low` text: xDSL's printer, and what is known about the function being written."""

    def __init__(self, printer: Printer) -> None:
        self.printer = printer
        self.write = printer.print_string
        self.table: DescriptorSet | None = None
        self.in_asm = False
        self.defined: set[SSAValue] = set()
        """The values whose definitions have been written so far."""

    def new_line(self) -> None:
        private.print_new_line(self.printer)

    def name_values_in(self, function: Operation) -> None:
        private.value_names(self.printer).update(distinct_names(list(values_in(function))))

    def name_blocks_in(self, region: Region) -> None:
        if region.first_block is not region.last_block:
            private.block_labels(self.printer).update(block_names(region))

    def value(self, value: SSAValue) -> str:
        if value not in private.value_names(self.printer):
            # An op that is printed apart from its function: let xDSL choose, but print nothing.
            stream = self.printer.stream
            self.printer.stream = StringIO()
            self.printer.print_ssa_value(value)
            self.printer.stream = stream
        return f"%{private.value_names(self.printer)[value]}"

    def values(self, values: Iterable[SSAValue]) -> str:
        return ", ".join(self.value(value) for value in values)

    def parameters(self, values: Iterable[SSAValue]) -> str:
        return ", ".join(f"{self.value(value)}: {spell_type(value.type)}" for value in values)

    def typed_uses(self, values: Iterable[SSAValue]) -> str:
        return ", ".join(f"{self.value(value)}: {use_type(value)}" for value in values)

    def block(self, block: Block) -> str:
        return f"^{private.block_label(self.printer, block)}"

    def extras(self, op: Operation) -> None:
        self.printer.print_op_attributes(op.attributes, print_keyword=True)


def block_names(region: Region) -> dict[Block, str]:
    """The labels of the blocks after the first, which has none."""
    return distinct_names(list(region.blocks)[1:], "bb{}", first=1)
