"""PTX text as plain records. Registers and labels get names that are unique in their kernel."""

from __future__ import annotations

import re
import struct
from bisect import bisect
from collections import ChainMap
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from lowdialect.compat.locations import Lines
from lowdialect.errors import Error, Position

_COMMENT = r"//[^\n]*|/\*.*?\*/"
_TOKEN = re.compile(rf'{_COMMENT}|("(?:[^"\\\n]|\\.)*"|(?:[\w$%.]|::)+|\S)', re.DOTALL)
_TYPE = re.compile(r"\.(?:pred|(?:[busf]|bf)(8|16|32|64|128)(x2)?)")
_NUMBERED = re.compile(r"(.*?)(\d{1,9})")
_MOST_NESTED = 4
_LINKAGES = (".visible", ".extern", ".weak", ".common")


class Register(NamedTuple):
    name: str
    bits: int
    """1 for a predicate."""
    negated: bool = False


class Address(NamedTuple):
    """`[base + offset]`, or for TMA `[base, {coordinates}]`."""

    base: Operand
    offset: int = 0
    coordinates: Operand | None = None


class Vector(NamedTuple):
    """`{a, b}`, or the two results `a|b`."""

    items: tuple[Operand, ...]


Operand = Register | Address | Vector | int | str
"""A float is given by its bits. A `str` is any other name: a label, a variable, `%tid.x` or `_`."""


@dataclass(frozen=True)
class PtxStatement:
    """An instruction, or with the opcode ":" the label that is its one operand."""

    offset: int
    """Where it starts in the text."""
    opcode: str
    operands: tuple[Operand, ...] = ()
    guard: Register | None = None
    origin: tuple[int, ...] = ()
    """The file number, line and column of the last `.loc`."""


class PtxVariable(NamedTuple):
    """A parameter, or an array in some state space."""

    name: str
    offset: int
    bits: int
    length: int | None
    """None where the launch sets it, as for dynamic shared memory."""
    alignment: int
    words: frozenset[str]
    """Its other directives, such as `.shared` and `.ptr`."""


@dataclass
class PtxEntry:
    """A kernel."""

    name: str
    offset: int
    parameters: list[PtxVariable] = field(default_factory=list)
    directives: dict[str, list[int]] = field(default_factory=dict)
    variables: dict[str, PtxVariable] = field(default_factory=dict)
    statements: list[PtxStatement] = field(default_factory=list)
    tables: dict[str, list[Operand]] = field(default_factory=dict)
    """The labels of each `.branchtargets`."""


@dataclass
class PtxFile:
    lines: Lines
    target: str = ""
    target_offset: int = 0
    entries: list[PtxEntry] = field(default_factory=list)
    files: dict[int, str] = field(default_factory=dict)

    def error(self, offset: int, message: str) -> Error:
        return Error(message, self.lines.position(offset))

    def origins(self) -> dict[int, Position]:
        """For each line of PTX, the place in its compiler's source that it came from."""
        return {
            self.lines.position(each.offset).line: Position(self.files[file], line, column)
            for entry in self.entries
            for each in entry.statements
            for file, line, column in [each.origin or (0, 0, 0)]
            if line and file in self.files
        }


def parse_ptx(text: str, filename: str) -> PtxFile:
    return _PtxParser(text, filename).parse()


class _PtxParser:
    def __init__(self, text: str, filename: str) -> None:
        self._text = text
        self._tokens = [(m[1], m.start()) for m in _TOKEN.finditer(text) if m[1]]
        self._tokens.append(("", len(text.rstrip())))
        self._at = 0
        self._file = PtxFile(Lines(text, filename))
        self._variables: dict[str, PtxVariable] = {}
        self._registers = ChainMap[str, tuple[str, int, int]]()
        """By name, or by `stem<` for a range: its scope's suffix, its bits and its count."""
        self._origin: tuple[int, ...] = ()
        self._inline_marks = [m.start() for m in re.finditer("// (begin|end) inline asm", text)]
        self._marks_at_origin = 0

    @property
    def _next(self) -> str:
        return self._tokens[self._at][0]

    @property
    def _offset(self) -> int:
        return self._tokens[self._at][1]

    def _expected(self, what: str) -> Error:
        found = f"`{self._next}`" if self._next else "the end of the file"
        return self._file.error(self._offset, f"expected {what} in this PTX, not {found}")

    def _take(self) -> str:
        if not (token := self._next):
            raise self._expected("more")
        self._at += 1
        return token

    def _accept(self, token: str) -> bool:
        return self._next == token and bool(self._take())

    def _expect(self, token: str) -> None:
        if not self._accept(token):
            raise self._expected(f"`{token}`")

    def _name(self) -> str:
        if not re.match(r"[A-Za-z_$%]", self._next):
            raise self._expected("a name")
        return self._take()

    def _number(self) -> int:
        sign = -1 if self._accept("-") else 1
        word = self._next.lower()
        with suppress(ValueError, OverflowError):
            if word.startswith("0f") or "." in word:
                bits = struct.pack(">f", float(word)).hex() if "." in word else word[2:]
                value = int(bits, 16) ^ (sign < 0) << 31
            else:
                digits = re.sub("^0d", "0x", word).removesuffix("u")
                value = sign * int(digits, 8 if re.match(r"0\d", digits) else 0)
            if -(2**63) <= value < 2**64:
                self._take()
                return value
        raise self._expected("a number of at most 64 bits")

    def _numbers(self) -> list[int]:
        numbers = [self._number()] if self._next[:1].isdigit() else []
        while numbers and self._accept(","):
            numbers.append(self._number())
        return numbers

    def _skip_line(self) -> None:
        end = self._text.find("\n", self._tokens[self._at - 1][1])
        while self._next and not 0 <= end < self._offset:
            self._take()

    def _skip_item(self) -> None:
        """Up to a semicolon, or to the brace that closes a body."""
        depth = 0
        while (token := self._take()) != ";" or depth:
            depth += (token == "{") - (token == "}")
            if token == "}" and not depth:
                self._accept(";")
                return

    def parse(self) -> PtxFile:
        while self._next:
            self._top_level()
        return self._file

    def _top_level(self) -> None:
        while self._next in _LINKAGES:
            self._take()
        if self._accept(".version"):
            self._take()
        elif self._accept(".target"):
            self._file.target_offset = self._offset
            self._file.target = self._name()
            self._skip_line()
        elif self._accept(".address_size"):
            self._expect("64")
        elif self._accept(".file"):
            number = self._number()
            self._file.files[number] = self._take().strip('"')
            self._skip_line()
        elif self._accept(".entry"):
            self._entry()
        elif self._next in (".shared", ".global", ".const"):
            self._declare(self._variables)
        elif self._next in (".func", ".section", ".pragma", ".alias"):
            self._skip_item()
        else:
            raise self._expected("a directive such as .entry")

    def _declare(self, variables: dict[str, PtxVariable]) -> None:
        variable = self._variable()
        variables[variable.name] = variable
        if self._next == "=":
            return self._skip_item()
        self._expect(";")

    def _bits(self) -> int:
        if not (match := _TYPE.fullmatch(self._next)):
            raise self._expected("a scalar type")
        self._take()
        return int(match[1] or 1) * (2 if match[2] else 1)

    def _variable(self) -> PtxVariable:
        offset = self._offset
        words = set[str]()
        alignment = 1
        bits = 0
        while self._next.startswith("."):
            if self._accept(".align"):
                alignment = self._number()
            elif _TYPE.fullmatch(self._next):
                bits = self._bits()
            else:
                words.update(re.findall(r"\.\w+", self._take()))
        if not bits:
            raise self._expected("a type")
        name = self._name()
        count: int | None = 1
        if self._accept("["):
            count = None if self._next == "]" else self._number()
            self._expect("]")
        return PtxVariable(name, offset, bits, count, alignment, frozenset(words))

    def _entry(self) -> None:
        offset = self._offset
        entry = PtxEntry(self._name(), offset, variables=dict(self._variables))
        if self._accept("("):
            while not self._accept(")"):
                if entry.parameters:
                    self._expect(",")
                entry.parameters.append(self._variable())
        while self._next.startswith("."):
            directive = self._take()
            entry.directives[directive] = self._numbers()
        self._expect("{")
        self._body(entry)
        self._file.entries.append(entry)

    def _body(self, entry: PtxEntry) -> None:
        """Braces open a scope, whose names get the brace's place as a suffix."""
        scopes = [("", 0)]
        self._registers = ChainMap()
        while scopes:
            offset = self._offset
            if self._accept("{"):
                scopes.append((f"#{offset}", len(entry.statements)))
                self._registers = self._registers.new_child()
            elif self._accept("}"):
                _localise_labels(entry.statements, *scopes.pop())
                self._registers = self._registers.parents
            elif self._accept(".reg"):
                self._declare_registers(scopes[-1][0])
            elif self._accept(".loc"):
                self._locate()
            elif self._next in (".shared", ".local", ".param"):
                self._declare(entry.variables)
            elif self._next == ".pragma":
                self._skip_item()
            elif not self._accept(";"):
                self._statement(entry)

    def _locate(self) -> None:
        """LLVM counts on through the lines of inline assembly, so only its first `.loc` is true."""
        marks = bisect(self._inline_marks, self._offset)
        origin = self._number(), self._number(), self._number()
        if marks % 2 == 0 or marks != self._marks_at_origin:
            self._origin = origin
        self._marks_at_origin = marks
        self._skip_line()

    def _declare_registers(self, suffix: str) -> None:
        bits = self._bits()
        while True:
            name = self._name()
            if self._accept("<"):
                self._registers[f"{name}<"] = suffix, bits, self._number()
                self._expect(">")
            else:
                self._registers[name] = suffix, bits, 1
            if not self._accept(","):
                return self._expect(";")

    def _statement(self, entry: PtxEntry) -> None:
        offset = self._offset
        guard = self._operand(_MOST_NESTED) if self._accept("@") else None
        if guard is not None and not (isinstance(guard, Register) and guard.bits == 1):
            raise self._file.error(offset, "this guard is no declared predicate register")
        opcode = self._name()
        if self._accept(":"):
            if self._accept(".branchtargets"):
                entry.tables[opcode] = list(self._operands(";"))
            else:
                entry.statements.append(PtxStatement(offset, ":", (opcode,)))
            return
        if opcode.partition(".")[0] == "call":
            hint = "inline the function, or drop the assertion or print that makes the call"
            raise self._file.error(offset, f"cannot import {opcode}; {hint}")
        operands = tuple(self._operands(";"))
        entry.statements.append(PtxStatement(offset, opcode, operands, guard, self._origin))

    def _operands(self, end: str, depth: int = 0) -> Iterator[Operand]:
        more = self._next != end
        while more:
            operand = self._operand(depth)
            yield Vector((operand, self._operand(depth))) if self._accept("|") else operand
            more = self._accept(",")
        self._expect(end)

    def _operand(self, depth: int) -> Operand:
        if depth < _MOST_NESTED and self._accept("{"):
            return Vector(tuple(self._operands("}", depth + 1)))
        if depth < _MOST_NESTED and self._accept("["):
            address = self._displaced(self._term())
            if self._accept(","):
                address = address._replace(coordinates=self._operand(depth + 1))
            self._expect("]")
            return address
        term = self._term()
        return self._displaced(term) if isinstance(term, str) and self._next == "+" else term

    def _displaced(self, base: Operand) -> Address:
        return Address(base, self._number() if self._accept("+") or self._next == "-" else 0)

    def _term(self) -> Operand:
        if self._next == "-" or self._next[:1].isdigit():
            return self._number()
        negated = self._accept("!")
        name = self._name()
        found = self._registers.get(name)
        if found is None and (match := _NUMBERED.fullmatch(name)):
            found = self._registers.get(f"{match[1]}<")
            found = found if found and int(match[2]) < found[2] else None
        return name if found is None else Register(name + found[0], found[1], negated)


def _localise_labels(statements: list[PtxStatement], suffix: str, start: int) -> None:
    inner = statements[start:]
    local = {each.operands[0] for each in inner if each.opcode == ":"}
    for place, each in enumerate(inner, start):
        if each.opcode in (":", "bra", "bra.uni") and local.intersection(each.operands[:1]):
            statements[place] = replace(each, operands=(f"{each.operands[0]}{suffix}",))
