"""`// expected-error {{...}}` comments, checked as MLIR's `--verify-diagnostics` checks them."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from lowdialect.errors import Diagnostic, Error, Position

_DESIGNATOR = re.compile(
    r"expected-(?P<kind>error|note|warning|remark)(?P<regex>-re)?\s*"
    r"(?:@(?P<where>[+-]\d{1,9}|above|below|unknown))?\s*\{\{(?P<text>.*)\}\}\s*$"
)


class _Expectation(NamedTuple):
    kind: str
    line: int | None
    text: str
    pattern: re.Pattern[str]
    written_at: Position

    def matches(self, kind: str, at: Position | None, message: str) -> bool:
        line = at.line if at and at.file == self.written_at.file else None
        return (kind, line) == (self.kind, self.line) and bool(self.pattern.search(message))


def unmet_expectations(text: str, filename: str, diagnostics: Sequence[Diagnostic]) -> list[Error]:
    """How the `diagnostics` from compiling `text` differ from what its comments expect.

    Notes are checked only if the text expects at least one.
    """
    waiting = list(_expectations(text, filename))
    produced = [(each.severity, each.position, each.message) for each in diagnostics]
    if any(expected.kind == "note" for expected in waiting):
        produced += [("note", at, note) for each in diagnostics for at, note in each.notes]
    else:
        produced = [each for each in produced if each[0] != "note"]
    faults = []
    for kind, at, message in produced:
        if met := next((each for each in waiting if each.matches(kind, at, message)), None):
            waiting.remove(met)
        else:
            faults.append(Error(f"unexpected {kind}: {message}", at))
    return faults + [
        Error(f'expected {each.kind} "{each.text}" was not produced', each.written_at)
        for each in waiting
    ]


def _expectations(text: str, filename: str) -> Iterator[_Expectation]:
    designators = [_DESIGNATOR.search(line) for line in text.split("\n")]
    for index, match in enumerate(designators):
        if match:
            at = Position(filename, index + 1, match.start() + 1)
            pattern = _regex(match["text"], at) if match["regex"] else _literal(match["text"])
            line = _line_meant(match["where"], index, designators)
            yield _Expectation(match["kind"], line, match["text"], pattern, at)


def _line_meant(where: str | None, index: int, designators: Sequence[object]) -> int | None:
    if where == "unknown":
        return None
    if where not in ("above", "below"):
        return index + 1 + int(where or 0)
    step = 1 if where == "below" else -1
    while 0 <= index < len(designators) and designators[index]:
        index += step
    return index + 1


def _literal(text: str) -> re.Pattern[str]:
    return re.compile(re.escape(text))


def _regex(text: str, at: Position) -> re.Pattern[str]:
    """In `expected-error-re {{size {{[0-9]+}} is odd}}`, only the inner braces hold a regex."""
    parts = re.split(r"\{\{(.*?)\}\}(?!\})", text)
    pattern = "".join(f"(?:{part})" if i % 2 else re.escape(part) for i, part in enumerate(parts))
    try:
        return re.compile(pattern)
    except re.error as error:
        raise Error(f"this regular expression is malformed: {error.msg}", at) from error
