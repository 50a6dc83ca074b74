"""Loom's text for `low` ops, through the `parse` and `print` hooks of an unchanged xDSL.

Each op has a function that reads it and one that writes it, side by side in `headers` and `ops`.
A body is read and written here as a whole, because the short form has no op names for xDSL to
dispatch on. Attributes that Loom's grammar has no place for follow the word `attributes`.
"""

from typing import TypeVar

from xdsl.parser import Parser
from xdsl.printer import Printer

from lowdialect.low.base import LowOp
from lowdialect.low.syntax import headers, ops
from lowdialect.low.syntax.bodies import read_long, write_long
from lowdialect.low.syntax.reader import LowReader
from lowdialect.low.syntax.writer import LowWriter

__all__ = ["headers", "ops", "parse_op", "print_op"]

OpT = TypeVar("OpT", bound=LowOp)


def parse_op(op_type: type[OpT], parser: Parser) -> OpT:
    """Read what follows the op's name."""
    reader = LowReader(parser)
    start = max(reader.text.rfind(op_type.name, 0, parser.pos), 0)
    op = read_long(reader, op_type, start)
    reader.finish()
    return op


def print_op(op: LowOp, printer: Printer) -> None:
    """Write what follows the op's name."""
    write_long(LowWriter(printer), op)
