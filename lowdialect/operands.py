"""Operands of ops whose syntax has no operand types: each must be defined before it is used."""

from xdsl.ir import SSAValue
from xdsl.parser import Parser


def parse_optional_value(parser: Parser) -> SSAValue | None:
    if (operand := parser.parse_optional_unresolved_operand()) is None:
        return None
    values = parser.ssa_values.get(operand.operand_name, ())
    if operand.index >= len(values):
        message = f"%{operand.operand_name} is not defined here; define it before this op"
        parser.raise_error(message, operand.span)
    return values[operand.index]


def parse_value(parser: Parser) -> SSAValue:
    return parser.expect(lambda: parse_optional_value(parser), "expected an operand")


def parse_values(parser: Parser) -> list[SSAValue]:
    """`%a, %b, %c`"""
    return parser.parse_comma_separated_list(parser.Delimiter.NONE, lambda: parse_value(parser))
