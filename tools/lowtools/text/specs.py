"""The syntax of `-p`, `-t` and `-f`: names with options, such as `a{tile=128x64 flag}, b`."""

import re
from typing import NamedTuple, NoReturn

from lowdialect.errors import Error

_NAME = r"[\w.-]+"
_ANCHOR = r"(?:any|\w+\.[\w.]+)\s*\("
_QUOTED = r""""(?:[^"\\]|\\.)*"|'[^']*'"""
_WORD = r"""[^\s,;{}()\[\]="']+"""
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "f": "\f", "v": "\v"}


class Spec(NamedTuple):
    """A name and its options as typed, each value being a list of words."""

    name: str
    options: list[tuple[str, list[str]]]


def parse_specs(text: str) -> list[tuple[tuple[str, ...], Spec]]:
    """Split a pipeline into its passes, each after the names of the ops that it is nested on.

    An outermost `builtin.module(...)` is the input itself, so it is left out.
    """
    reader = _SpecReader(text)
    specs = []
    anchors: list[str] = []
    while not reader.at_end():
        if opening := reader.take(_ANCHOR):
            anchors.append(opening.removesuffix("(").strip())
            continue
        if not (anchors and reader.sees(r"\)")):
            specs.append((tuple(anchors[anchors[:1] == ["builtin.module"] :]), reader.spec()))
        while anchors and reader.take(r"\)"):
            anchors.pop()
        if not reader.at_end():
            reader.expect(",", "a comma between passes, or options in {braces}")
    if anchors:
        reader.fail("')'")
    return specs


def parse_spec(text: str) -> Spec:
    """Read exactly one name with its options."""
    reader = _SpecReader(text)
    spec = reader.spec()
    if not reader.at_end():
        reader.fail("one name, with any options in {braces}")
    return spec


class _SpecReader:
    def __init__(self, text: str) -> None:
        self._text = text
        self._offset = 0

    def sees(self, pattern: str) -> re.Match[str] | None:
        return re.compile(rf"\s*({pattern})").match(self._text, self._offset)

    def take(self, pattern: str) -> str | None:
        if (match := self.sees(pattern)) is None:
            return None
        self._offset = match.end()
        return match[1]

    def expect(self, pattern: str, what: str) -> str:
        return self.take(pattern) or self.fail(what)

    def at_end(self) -> bool:
        return self.sees(r"\Z") is not None

    def fail(self, expected: str) -> NoReturn:
        rest = self._text[self._offset :].strip()
        found = f"before {rest!r}" if rest else "at the end"
        raise Error(f"in {self._text!r}: expected {expected} {found}")

    def spec(self) -> Spec:
        name = self.expect(_NAME, "a name")
        if name == "mlir-opt" and (inner := self.take(r"\[[^\]]*\]")):  # xDSL's shorthand.
            flags = ["--mlir-print-op-generic", "--allow-unregistered-dialect", "-p"]
            return Spec(name, [("arguments", [*flags, f"builtin.module({inner[1:-1]})"])])
        options = []
        if self.take(r"\{"):
            while not self.take(r"\}"):
                key = self.expect(_NAME, "an option or '}'")
                options.append((key, self._words() if self.take("=") else []))
                self.take("[,;]")
        return Spec(name, options)

    def _words(self) -> list[str]:
        bracketed = self.take(r"[(\[]")
        words = [self._word()]
        # A comma may also part two options, as in `{tile=1,2, stages=3}`.
        while not self.sees(rf",\s*(\}}|{_NAME}\s*=)") and self.take(","):
            words.append(self._word())
        if bracketed:
            self.expect(r"[)\]]", "a closing bracket")
        return words

    def _word(self) -> str:
        if quoted := self.take(_QUOTED):
            return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), quoted[1:-1])
        if self.sees(rf"{_NAME}\s*="):
            self.fail("a value")
        return self.expect(_WORD, "a value")
