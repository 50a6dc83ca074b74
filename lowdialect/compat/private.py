"""The private members of xDSL's parser and printer that our dialects' own syntax needs."""

from collections.abc import Sequence

from xdsl.ir import Block, SSAValue
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.lexer import Span
from xdsl.utils.mlir_lexer import MLIRToken


def current_token(parser: Parser) -> MLIRToken:
    return parser._current_token


def consume_token(parser: Parser) -> MLIRToken:
    return parser._consume_token()


def resume_from(parser: Parser, position: int) -> None:
    """Go on parsing at this offset of the text, which may lie ahead or behind."""
    parser._resume_from(position)


def parse_result_names(parser: Parser) -> list[tuple[Span[str], int]]:
    """`%a, %b:2 =`, if that is next: each name, and how many results it stands for."""
    return parser._parse_op_result_list()


def define_values(parser: Parser, name: Span[str], values: Sequence[SSAValue]) -> None:
    """Bind `%name` to `values`, and resolve its earlier uses."""
    parser._register_ssa_definition(name.text[1:], values, name)


def print_new_line(printer: Printer) -> None:
    printer._print_new_line()


def value_names(printer: Printer) -> dict[SSAValue, str]:
    """The printer's table of SSA names. A value that is entered here prints under that name."""
    return printer._ssa_values


def block_labels(printer: Printer) -> dict[Block, str]:
    """The printer's table of block labels. A block that is entered here prints under that label."""
    return printer._blocks


def block_label(printer: Printer, block: Block) -> str:
    """The label of `block`, which the printer chooses if it has none yet."""
    return printer._get_block_name(block)
