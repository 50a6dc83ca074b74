"""A way to read an op with a parser of ours, and still get xDSL's own op."""

from collections.abc import Callable
from typing import Any

from xdsl.ir import Operation
from xdsl.parser import Parser


def stand_in(
    op_name: str, parse: Callable[[Parser], Operation], create: Callable[..., Operation]
) -> type[Operation]:
    """A class for xDSL's parser to take for that of the op. It has no instances.

    The parser calls `parse` for the custom form, and `create` with the parts of the generic form.
    Either may give an op of any class.
    """

    class StandIn(Operation):
        name = op_name

        @classmethod
        def parse(cls, parser: Parser) -> Any:
            return parse(parser)

        @classmethod
        def create(cls, **parts: Any) -> Any:
            return create(**parts)

    return StandIn


def with_last_attributes(parse: Callable[[Parser], Operation]) -> Callable[[Parser], Operation]:
    """`parse`, and then the dictionary that may end an op."""

    def parse_all(parser: Parser) -> Operation:
        op = parse(parser)
        op.attributes |= parser.parse_optional_attr_dict()
        return op

    return parse_all
