"""xDSL's lexer, corrected on strings.

It takes exponential time over one that does not end. And it takes escaped UTF-8, which is how its
printer writes any letter beyond ASCII, for raw bytes.
"""

import re

from xdsl.utils.exceptions import ParseError
from xdsl.utils.lexer import Span, Token
from xdsl.utils.mlir_lexer import MLIRLexer, MLIRToken, MLIRTokenKind, StringLiteral

_UP_TO_CLOSING_QUOTE = re.compile(r'"(?:[^"\\\n\v\f]++|\\["nt\\]|\\[0-9A-Fa-f]{2})*+')


class StringLexer(MLIRLexer):
    def _lex_string_literal(self, start_pos: int) -> MLIRToken:
        text = self.input.content
        found = _UP_TO_CLOSING_QUOTE.match(text, start_pos)
        assert found is not None
        end = found.end()
        if text.startswith("\\", end):
            message = r"unknown escape in a string; write \\ for a backslash"
            raise ParseError(Span(end, end + 1, self.input), message)
        if not text.startswith('"', end):
            message = "this string has no closing quote on its line"
            raise ParseError(Span(start_pos, end, self.input), message)
        token = super()._lex_string_literal(start_pos)
        if token.kind is MLIRTokenKind.BYTES_LIT and _is_utf8(token.span):
            return Token(MLIRTokenKind.STRING_LIT, token.span)
        return token


def _is_utf8(literal: Span) -> bool:
    try:
        StringLiteral.from_span(literal).bytes_contents.decode()
    except UnicodeDecodeError:
        return False
    return True
