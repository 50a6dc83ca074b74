"""The values in `low`'s dicts, and their plain Python counterparts."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import lru_cache
from numbers import Integral
from typing import Any

from xdsl.dialects.builtin import (
    ArrayAttr,
    DictionaryAttr,
    FloatAttr,
    IntegerAttr,
    IntegerType,
    Signedness,
    StringAttr,
    SymbolRefAttr,
    f64,
    i1,
    i64,
)
from xdsl.ir import Attribute, Data
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer

from lowdialect.errors import Error
from lowdialect.low.predicates import Argument, Predicate

Integer = IntegerAttr[IntegerType]

_U64 = IntegerType(64, Signedness.UNSIGNED)


@irdl_attr_definition
class WordAttr(Data[str]):
    """A bare word in a dict, such as `hal.buffer` or `-xnack`. A string has quotes."""

    name = "low.word"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> str:
        with parser.in_angle_brackets():
            return parser.parse_str_literal()

    def print_parameter(self, printer: Printer) -> None:
        with printer.in_angle_brackets():
            printer.print_string_literal(self.data)


@irdl_attr_definition
class PredicateAttr(Data[Predicate]):
    """A fact about arguments, named by position: `#low.predicate<mul(arg0, 16)>`."""

    name = "low.predicate"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Predicate:
        def parse_term() -> int | Argument:
            position = parser.pos
            word = parser.parse_optional_identifier()
            if word is None:
                return parser.parse_integer()
            if not (word.startswith("arg") and word[3:].isdecimal()):
                parser.raise_error(f"expected an integer or argN, not {word}", position)
            return Argument(int(word[3:]))

        with parser.in_angle_brackets():
            kind = parser.parse_identifier()
            terms = parser.parse_comma_separated_list(parser.Delimiter.PAREN, parse_term)
        return Predicate(kind, tuple(terms))

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<{self.data.spell()}>")


@lru_cache(maxsize=8192)
def integer(value: int) -> Integer:
    """An `i64`, or a `ui64` for a value that `i64` would turn negative."""
    if not -(1 << 63) <= value < 1 << 64:
        raise Error(f"the integer {value} does not fit in 64 bits")
    return IntegerAttr(int(value), i64 if value < 1 << 63 else _U64)


@lru_cache(maxsize=4096)
def string(text: str) -> StringAttr:
    return StringAttr(text)


def integers(values: Sequence[int]) -> ArrayAttr[Integer]:
    return ArrayAttr(integer(value) for value in values)


_shared_integers = lru_cache(maxsize=1024)(integers)


def predicate_list(predicates: Sequence[Predicate]) -> ArrayAttr[PredicateAttr]:
    return ArrayAttr(PredicateAttr(predicate) for predicate in predicates)


def tie_list(ties: Mapping[int, int]) -> ArrayAttr[Integer]:
    """For each result up to the last tied one, the index of its operand or -1."""
    return _shared_integers(tuple(ties.get(result, -1) for result in range(max(ties) + 1)))


def tie_map(ties: ArrayAttr[Integer] | None) -> dict[int, int]:
    """The inverse of `tie_list`."""
    if ties is None:
        return {}
    return {result: tie.value.data for result, tie in enumerate(ties.data) if tie.value.data != -1}


def dictionary(entries: Mapping[str, Any]) -> DictionaryAttr:
    return DictionaryAttr({key: from_plain(entries[key]) for key in sorted(entries)})


def from_plain(value: Any) -> Attribute:
    """The attribute for a bool, int, float or str, or for a list or dict of such."""
    match value:
        case Attribute():
            return value
        case bool():
            return IntegerAttr(value, i1)
        case Integral():
            return integer(int(value))
        case float():
            return FloatAttr(value, f64)
        case str():
            return StringAttr(str(value))
        case Mapping():
            return dictionary(value)
        case Sequence():
            return ArrayAttr(from_plain(item) for item in value)
    raise Error(f"a low dict cannot hold {value!r}; use numbers, strings, lists and dicts")


def to_plain(attr: Attribute) -> Any:
    """The inverse of `from_plain`. Words, symbols and types become their text."""
    match attr:
        case IntegerAttr():
            return bool(attr.value.data) if attr.type == i1 else attr.value.data
        case FloatAttr():
            return attr.value.data
        case StringAttr() | WordAttr():
            return attr.data
        case SymbolRefAttr():
            return str(attr).removeprefix("@")
        case ArrayAttr():
            return [to_plain(item) for item in attr.data]
        case DictionaryAttr():
            return {key: to_plain(item) for key, item in attr.data.items()}
    return str(attr)
