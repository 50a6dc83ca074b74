"""The syntax that `sched` ops share: operand lists, buffer accesses and ring positions."""

from xdsl.ir import SSAValue
from xdsl.parser import Parser
from xdsl.printer import Printer

from lowdialect.operands import parse_optional_value, parse_value
from lowdialect.sched.attributes import Access, CursorType, parse_natural, parse_number


def parse_position(parser: Parser, cursors: list[SSAValue]) -> tuple[str, int | None, int]:
    """`@name[%cursor + offset]` or `@name[slot]`. A new cursor is added to `cursors`."""
    name = parser.parse_symbol_name().data
    with parser.in_square_brackets():
        start = parser.pos
        if (cursor := parse_optional_value(parser)) is None:
            return name, None, parse_natural(parser)
        if not isinstance(cursor.type, CursorType):
            parser.raise_error(f"a position needs a !sched.cursor, not {cursor.type}", start)
        if cursor not in cursors:
            cursors.append(cursor)
        sign = parser.parse_optional_punctuation("+") or parser.parse_optional_punctuation("-")
        offset = parse_number(parser) if sign else 0
        return name, cursors.index(cursor), -offset if sign == "-" else offset


def print_position(printer: Printer, name: str, cursor: SSAValue | None, offset: int) -> None:
    printer.print_symbol_name(name)
    with printer.in_square_brackets():
        if cursor is None:
            printer.print_int(offset)
        else:
            printer.print_operand(cursor)
            printer.print_string(f" {'-' if offset < 0 else '+'} {abs(offset)}" * bool(offset))


def parse_operands(parser: Parser) -> list[SSAValue]:
    """`(%value, %array[%i, %j])`, as one flat list."""

    def parse_entry() -> list[SSAValue]:
        value = parse_value(parser)
        indices = parser.parse_optional_comma_separated_list(
            parser.Delimiter.SQUARE, lambda: parse_value(parser)
        )
        return [value, *(indices or ())]

    entries = parser.parse_optional_comma_separated_list(parser.Delimiter.PAREN, parse_entry)
    return [value for entry in entries or () for value in entry]


def parse_accesses(parser: Parser, keyword: str, cursors: list[SSAValue]) -> list[Access]:
    """`reads @a[%at], @b[0] part 1`, or the same after `writes`."""

    def parse_access() -> Access:
        buffer, cursor, offset = parse_position(parser, cursors)
        part = parse_natural(parser) if parser.parse_optional_keyword("part") else None
        return Access(buffer, keyword == "writes", cursor, offset, part)

    if not parser.parse_optional_keyword(keyword):
        return []
    return parser.parse_comma_separated_list(parser.Delimiter.NONE, parse_access)
