"""Positions in the text being parsed, and MLIR's `loc(...)` syntax."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property

from xdsl.context import Context
from xdsl.dialects.builtin import UNKNOWN_LOC, FileLineColLoc, IntAttr, LocationAttr, StringAttr
from xdsl.parser import Parser
from xdsl.utils.mlir_lexer import MLIRTokenKind

from lowdialect import limits
from lowdialect.errors import Position

_ALIAS_DEFINITION = re.compile(r"^[ \t]*(#[\w$.-]+)\s*=\s*(?=loc\b)", re.MULTILINE)


class Lines:
    """Turns offsets into positions by bisection; xDSL's own way rescans the text each time."""

    def __init__(self, text: str, filename: str) -> None:
        self._filename = StringAttr(filename)
        self._starts = [0, *(match.end() for match in re.finditer("\n", text))]

    def position(self, offset: int) -> Position:
        line = bisect_right(self._starts, offset)
        return Position(self._filename.data, line, offset - self._starts[line - 1] + 1)

    def location(self, offset: int) -> FileLineColLoc:
        _, line, column = self.position(offset)
        return FileLineColLoc(self._filename, IntAttr(line), IntAttr(column))


class LocationParser(Parser):
    """Reads every `loc(...)` that MLIR prints, and keeps the first file position in each.

    That position is all that an error shows, so names, call stacks and the ends of ranges go.
    """

    def __init__(self, ctx: Context, text: str, filename: str) -> None:
        super().__init__(ctx, text, filename)
        self._depth = 0
        self._max_depth = limits.NESTING.value
        self._late_aliases: dict[str, LocationAttr] = {}

    @contextmanager
    def _nested(self) -> Iterator[None]:
        if self._depth >= self._max_depth:
            self.raise_error(limits.NESTING.refusal("this"))
        self._depth += 1
        try:
            yield
        finally:
            self._depth -= 1

    def _parse_location(self) -> LocationAttr:
        with self._nested():
            if self._current_token.kind is MLIRTokenKind.HASH_IDENT:
                return self._parse_location_alias()
            if (name := self.parse_optional_str_literal()) is not None:
                return self._parse_named_location(name)
            if self.parse_optional_keyword("callsite"):
                with self.in_parens():
                    callee = self._parse_location()
                    self.parse_keyword("at")
                    return _first_known((callee, self._parse_location()))
            if self.parse_optional_keyword("fused"):
                if self.parse_optional_punctuation("<"):
                    self.parse_attribute()
                    self.parse_punctuation(">")
                parts = self.parse_comma_separated_list(self.Delimiter.SQUARE, self._parse_location)
                return _first_known(parts)
            return super()._parse_location()

    def _parse_named_location(self, name: str) -> LocationAttr:
        """What follows the string in `"file":3:4 to 5:9`, `"name"(location)` or `"name"`."""
        if self._current_token.kind is MLIRTokenKind.L_PAREN:
            with self.in_parens():
                return self._parse_location()
        line = self._parse_part_of_position()
        column = self._parse_part_of_position()
        if self.parse_optional_keyword("to"):
            self.parse_optional_integer()
            self._parse_part_of_position()
        if not line:
            return UNKNOWN_LOC
        return FileLineColLoc(StringAttr(name), IntAttr(line), IntAttr(column))

    def _parse_part_of_position(self) -> int:
        return self.parse_integer(False, False) if self.parse_optional_punctuation(":") else 0

    def _parse_location_alias(self) -> LocationAttr:
        """MLIR prints most location aliases at the end of the file, so look ahead for them."""
        alias = self._current_token.span
        if alias.text not in self._alias_definitions:
            return super()._parse_location()
        if alias.text not in self._late_aliases:
            self._resume_from(self._alias_definitions[alias.text])
            self._late_aliases[alias.text] = self.parse_optional_location() or UNKNOWN_LOC
        self._resume_from(alias.end)
        return self._late_aliases[alias.text]

    @cached_property
    def _alias_definitions(self) -> dict[str, int]:
        text = self.lexer.input.content
        return {match[1]: match.end() for match in _ALIAS_DEFINITION.finditer(text)}


def _first_known(locations: Iterable[LocationAttr]) -> LocationAttr:
    return next((at for at in locations if isinstance(at, FileLineColLoc)), UNKNOWN_LOC)
