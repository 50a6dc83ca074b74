"""The operand and result lists of linalg ops, and the endings that xDSL's own cannot read."""

from collections.abc import Sequence
from typing import Any

from xdsl.dialects.linalg.ops import BroadcastOp, GenericOp, TransposeOp
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.parser import Parser
from xdsl.printer import Printer

from lowdialect.compat.stand_ins import stand_in, with_last_attributes


def parse_operands(keyword: str, parser: Parser, *, optional: bool = False) -> Sequence[SSAValue]:
    """`ins(%a, %b : type, type)`, or the same after another keyword."""
    start = parser.pos
    if not optional:
        parser.parse_keyword(keyword)
    elif parser.parse_optional_keyword(keyword) is None:
        return ()
    with parser.in_parens():
        bare = parser.Delimiter.NONE
        operands = parser.parse_comma_separated_list(bare, parser.parse_unresolved_operand)
        parser.parse_punctuation(":")
        types = parser.parse_comma_separated_list(bare, parser.parse_type)
    return parser.resolve_operands(operands, types, start)


def print_operands(
    printer: Printer,
    inputs: Sequence[SSAValue],
    outputs: Sequence[SSAValue],
    result_types: Sequence[Attribute],
) -> None:
    """` ins(%a : type) outs(%b : type) -> type`"""
    for keyword, operands in (("ins", inputs), ("outs", outputs)):
        printer.print_string(f" {keyword}")
        with printer.in_parens():
            printer.print_list(operands, printer.print_operand)
            printer.print_string(" : ")
            printer.print_list((each.type for each in operands), printer.print_attribute)
    for kind in result_types:
        printer.print_string(" -> ")
        printer.print_attribute(kind)


def parse_results(parser: Parser) -> list[Attribute]:
    """Nothing, `-> type` or `-> (type, type)`."""
    if not parser.parse_optional_punctuation("->"):
        return []
    listed = parser.parse_optional_comma_separated_list(parser.Delimiter.PAREN, parser.parse_type)
    if listed is None:
        listed = parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_type)
    return [*listed]


class _UpToResults:
    """A parser that sees no arrow."""

    def __init__(self, parser: Parser) -> None:
        self._parser = parser

    def __getattr__(self, name: str) -> Any:
        return getattr(self._parser, name)

    def parse_optional_punctuation(self, punctuation: Any) -> Any:
        return None if punctuation == "->" else self._parser.parse_optional_punctuation(punctuation)


def _parse_generic(parser: Parser) -> Operation:
    """A `linalg.generic` with any number of results."""
    short = GenericOp.parse(_UpToResults(parser))  # type: ignore[arg-type]
    op = GenericOp.create(
        operands=short.operands,
        result_types=parse_results(parser),
        properties=short.properties,
        attributes=short.attributes,
        regions=[short.detach_region(0)],
    )
    short.drop_all_references()
    return op


COMPLETED_READERS = (
    stand_in(GenericOp.name, _parse_generic, GenericOp.create),
    stand_in(BroadcastOp.name, with_last_attributes(BroadcastOp.parse), BroadcastOp.create),
    stand_in(TransposeOp.name, with_last_attributes(TransposeOp.parse), TransposeOp.create),
)
