"""Reading the tokens, types, dicts and operands of `low` text."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple, NoReturn, TypeVar

from xdsl.dialects.builtin import (
    ArrayAttr,
    DictionaryAttr,
    FileLineColLoc,
    NoneAttr,
    StringAttr,
)
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.parser import ForwardDeclaredValue, Parser, UnresolvedOperand
from xdsl.utils.lexer import Span
from xdsl.utils.mlir_lexer import MLIRTokenKind as Kind

from lowdialect import limits
from lowdialect.compat import private
from lowdialect.compat.locations import Lines
from lowdialect.errors import Error, suggest
from lowdialect.low.attributes import Integer, WordAttr, from_plain, integer, string
from lowdialect.low.functions import Definition
from lowdialect.low.names import distinct_names, hint_for, keep_names, values_in
from lowdialect.low.types import RegType, StorageType, reg, same_type, spell_type

T = TypeVar("T")

WORD = re.compile(r"[-+]?[A-Za-z_][A-Za-z0-9_$.]*(-[A-Za-z0-9_$.]+)*")
_USUAL_REGISTER = re.compile(r"reg<([a-z][\w.]*)(?: x([1-9]\d{0,8}))?(?: at (\d{1,9}))?>", re.ASCII)


@dataclass
class Draft:
    """The parts of the op that is being read."""

    start: int
    operands: list[SSAValue] = field(default_factory=list)
    result_types: list[Attribute] = field(default_factory=list)
    properties: dict[str, Attribute] = field(default_factory=dict)
    attributes: dict[str, Attribute] = field(default_factory=dict)
    successors: list[Block] = field(default_factory=list)
    regions: list[Region] = field(default_factory=list)

    def set(self, name: str, value: Attribute | str | None) -> None:
        if value is not None:
            self.properties[name] = string(value) if isinstance(value, str) else value


class TypedName(NamedTuple):
    """`%name: type`, where it defines a value."""

    name: Span[str]
    type: Attribute


class _EarlyUse(NamedTuple):
    """A use that comes before its definition in the text, and what stands in until then."""

    operand: UnresolvedOperand
    type: Attribute | None
    stand_in: SSAValue


_lines = lru_cache(maxsize=1)(Lines)
"""Each top-level op gets a reader of its own, and those of one file share this."""


class LowReader:
    """Reads `low` text: xDSL's parser, and what is known about the function being read."""

    def __init__(self, parser: Parser) -> None:
        self.parser = parser
        self.text = parser.lexer.input.content
        self.set_key: str | None = None
        self.in_asm = False
        self._written_names: dict[SSAValue, str] = {}
        self._depth = 0
        self._deepest = limits.NESTING.value
        self._early_uses: list[_EarlyUse] = []

    # Tokens

    @property
    def position(self) -> int:
        return self.parser.pos

    @property
    def token(self) -> str:
        return private.current_token(self.parser).text

    @property
    def kind(self) -> Kind:
        return private.current_token(self.parser).kind

    def go_to(self, position: int) -> None:
        private.resume_from(self.parser, position)

    def fail(self, message: str, position: int | Span[str] | None = None) -> NoReturn:
        self.parser.raise_error(message, position)

    def expected(self, what: str) -> NoReturn:
        found = "the end of the file" if self.kind is Kind.EOF else f"'{self.token}'"
        self.fail(f"expected {what}, but found {found}")

    def accept(self, text: str) -> bool:
        return self.parser.parse_optional_characters(text) is not None

    def expect(self, text: str) -> None:
        if not self.accept(text):
            self.expected(f"'{text}'")

    def on_line_of(self, position: int) -> bool:
        """Whether the next token is on the same line as `position`."""
        return self.text.find("\n", position, self.position) == -1

    def location(self, position: int) -> FileLineColLoc:
        return _lines(self.text, self.parser.lexer.input.name).location(position)

    @contextmanager
    def nested(self) -> Iterator[None]:
        self._depth += 1
        if self._depth > self._deepest:
            self.fail(limits.NESTING.refusal("this"))
        yield
        self._depth -= 1

    def several(self, item: Callable[[], T]) -> list[T]:
        """One or more items with commas between."""
        items = [item()]
        while self.accept(","):
            items.append(item())
        return items

    def listed(self, brackets: str, item: Callable[[], T]) -> list[T]:
        """Any number of items between a pair of brackets, such as `"()"`."""
        self.expect(brackets[0])
        items = [] if self.token == brackets[1] else self.several(item)
        self.expect(brackets[1])
        return items

    def within(self, brackets: str, item: Callable[[], T]) -> T:
        self.expect(brackets[0])
        value = item()
        self.expect(brackets[1])
        return value

    # Words, numbers and dicts

    def word(self) -> str:
        """A bare word. xDSL's lexer would split `gfx11-generic`, so it is cut from the text."""
        if (match := WORD.match(self.text, self.position)) is None:
            self.expected("a word")
        self.go_to(match.end())
        return match[0]

    def name(self) -> str:
        """A word, or a string for a name that is no word."""
        return self.string() if self.token.startswith('"') else self.word()

    def choice(self, what: str, choices: Collection[str]) -> str:
        position = self.position
        word = self.word()
        if word not in choices:
            self.fail(f"{word} is no {what}{suggest(word, choices)}", position)
        return word

    def string(self) -> str:
        position = self.position
        if (text := self.parser.parse_optional_str_literal()) is not None:
            return text
        if (data := self.parser.parse_optional_bytes_literal()) is None:
            self.expected("a string")
        try:
            return data.decode()
        except UnicodeDecodeError:
            self.fail("this string is not UTF-8", position)

    def symbol(self) -> StringAttr:
        if (name := self.parser.parse_optional_symbol_name()) is None:
            self.expected("a symbol, such as @name")
        return name

    def integer(self) -> Integer:
        position = self.position
        if self.kind not in (Kind.INTEGER_LIT, Kind.MINUS):
            self.expected("an integer")
        try:
            return integer(self.parser.parse_integer(allow_boolean=False))
        except (Error, ValueError):
            self.fail("this integer does not fit in 64 bits", position)

    def dict_value(self) -> Attribute:
        position = self.position
        if self.kind is Kind.L_BRACE:
            return self.dictionary()
        if self.kind is Kind.L_SQUARE:
            with self.nested():
                return ArrayAttr(self.listed("[]", self.dict_value))
        if self.token.startswith('"'):
            return StringAttr(self.string())
        if WORD.match(self.text, position):
            word = self.word()
            if self.kind not in (Kind.LESS, Kind.L_PAREN):
                return from_plain(word == "true") if word in ("true", "false") else WordAttr(word)
            self.go_to(position)
            if word in ("reg", "low.storage"):
                return self.type()
        elif self.kind in (Kind.INTEGER_LIT, Kind.FLOAT_LIT, Kind.MINUS):
            if (number := self._untyped_number()) is not None:
                return number
            self.go_to(position)
        return self.parser.parse_attribute()

    def _untyped_number(self) -> Attribute | None:
        position = self.position
        try:
            number = from_plain(self.parser.parse_number())
        except (Error, ValueError):
            self.fail("this integer does not fit in 64 bits", position)
        return None if self.kind is Kind.COLON else number

    def entries(self, known: Collection[str] | None = None) -> dict[str, Attribute]:
        """The entries of a dict, if one follows. With `known`, other keys are errors."""
        entries: dict[str, Attribute] = {}

        def entry() -> None:
            position = self.position
            key = self.name()
            if key in entries:
                self.fail(f"the key {key} appears twice; remove one", position)
            if known is not None and key not in known:
                hint = suggest(key, known) or "; put it after the word attributes"
                self.fail(f"this op has no attribute {key}{hint}", position)
            self.expect("=")
            entries[key] = self.dict_value()

        if self.kind is Kind.L_BRACE:
            with self.nested():
                self.listed("{}", entry)
        return dict(sorted(entries.items()))

    def dictionary(self) -> DictionaryAttr:
        if self.kind is not Kind.L_BRACE:
            self.expected("a dict, such as {key = 1}")
        return DictionaryAttr(self.entries())

    def optional_dictionary(self) -> DictionaryAttr | None:
        return DictionaryAttr(entries) if (entries := self.entries()) else None

    def extras(self, draft: Draft) -> None:
        if self.token != "attributes":
            return
        if extras := self.parser.parse_optional_attr_dict_with_keyword():
            draft.attributes.update(extras.data)

    # Types

    def type(self) -> Attribute:
        if match := _USUAL_REGISTER.match(self.text, self.position):
            self.go_to(match.end())
            return reg(match[1], int(match[2] or 1), None if match[3] is None else int(match[3]))
        if self.accept("reg"):
            return RegType.parse_body(self.parser)
        if self.accept("low.storage"):
            return StorageType.new(StorageType.parse_parameters(self.parser))
        if (type := self.parser.parse_optional_type()) is None:
            self.expected("a type")
        return type

    def types(self) -> list[Attribute]:
        return self.listed("()", self.type)

    # Values

    def operand(self) -> UnresolvedOperand:
        if (operand := self.parser.parse_optional_unresolved_operand()) is None:
            self.expected("a value, such as %name")
        return operand

    def parameter(self) -> TypedName:
        name = self.operand().span
        self.expect(":")
        return TypedName(name, self.type())

    def use(self, operand: UnresolvedOperand, type: Attribute | None = None) -> SSAValue:
        """The value that `operand` names. A written `type` may leave out the placement."""
        values = self.parser.ssa_values.get(operand.operand_name)
        if values is None:
            stand_in = ForwardDeclaredValue(NoneAttr() if type is None else type)
            self._early_uses.append(_EarlyUse(operand, type, stand_in))
            return stand_in
        if operand.index >= len(values):
            self.fail(f"{operand.span.text} has only {len(values)} results", operand.span)
        value = values[operand.index]
        if type is not None and type is not value.type:
            is_placed = isinstance(type, RegType) and type.first is not None
            if type != value.type if is_placed else not same_type(type, value.type):
                actual = spell_type(value.type)
                written = spell_type(type)
                self.fail(f"{operand.span.text} is a {actual}, not a {written}", operand.span)
        return value

    def uses(
        self, operands: Sequence[UnresolvedOperand], types: Sequence[Attribute], position: int
    ) -> list[SSAValue]:
        if len(operands) != len(types):
            self.fail(f"there are {len(operands)} operands but {len(types)} types", position)
        return [self.use(operand, type) for operand, type in zip(operands, types, strict=True)]

    def typed_use(self) -> SSAValue:
        """`%a: T`"""
        operand = self.operand()
        self.expect(":")
        return self.use(operand, self.type())

    def result_names(self) -> list[tuple[Span[str], int]]:
        """`%a, %b:2 =`, if that is next: each name, and how many results it stands for."""
        return private.parse_result_names(self.parser)

    def define(self, name: Span[str], values: Sequence[SSAValue]) -> None:
        text = name.text[1:]
        private.define_values(self.parser, name, values)
        for value in values:
            if text[-1].isdigit():
                value.name_hint = hint_for(text)
        if len(values) == 1:
            self._written_names[values[0]] = text

    def keep_names_in(self, op: Operation) -> None:
        """Once a function is read, see that its values print under the names they were given."""
        if isinstance(op, Definition):
            written = self._written_names
            self._written_names = {}
            keep_names(written, distinct_names(list(values_in(op))))

    def successor(self) -> Block:
        if self.kind is not Kind.CARET_IDENT:
            self.expected("a block, such as ^name")
        label = private.consume_token(self.parser).span
        if (name := label.text[1:]) not in self.parser.blocks:
            block = Block()
            block.name_hint = hint_for(name, block=True)
            self.parser.blocks[name] = (block, None)
            self.parser.forward_block_references[name].append(label)
        return self.parser.blocks[name][0]

    @contextmanager
    def scope(self, *, isolated: bool) -> Iterator[None]:
        """The names of one region, which are forgotten at its end."""
        parser = self.parser
        outer_values = parser.ssa_values
        outer_forward = parser.forward_ssa_references
        outer_blocks = parser.blocks, parser.forward_block_references
        outer_uses = self._early_uses
        self._early_uses = []
        parser.blocks = {}
        parser.forward_block_references = defaultdict(list)
        if isolated:
            parser.ssa_values = {}
            parser.forward_ssa_references = {}
        visible = len(parser.ssa_values)
        with self.nested():
            yield
        for name, labels in parser.forward_block_references.items():
            if parser.blocks[name][0].parent is None:
                self.fail(f"block ^{name} is not defined in this region", labels[0])
        self._settle_early_uses()
        if isolated:
            self._refuse_undefined(outer_values)
        # Dropping the newest names costs far less than copying the table for each region.
        while len(parser.ssa_values) > visible:
            parser.ssa_values.popitem()
        outer_uses += self._early_uses
        self._early_uses = outer_uses
        parser.ssa_values = outer_values
        parser.forward_ssa_references = outer_forward
        parser.blocks, parser.forward_block_references = outer_blocks

    def _settle_early_uses(self) -> None:
        waiting = self._early_uses
        self._early_uses = []
        for early in waiting:
            if early.operand.operand_name in self.parser.ssa_values:
                early.stand_in.replace_all_uses_with(self.use(early.operand, early.type))
            else:
                self._early_uses.append(early)

    def _refuse_undefined(self, outer: Collection[str]) -> None:
        spans = [(early.operand.operand_name, early.operand.span) for early in self._early_uses]
        for name, span in [*spans, *((name, None) for name in self.parser.forward_ssa_references)]:
            if name in outer:
                self.fail(f"%{name} is defined outside the function; pass it as an argument", span)
            self.fail(f"value %{name} is used but never defined", span)

    def finish(self) -> None:
        """Leave to xDSL the uses whose definitions are still to come."""
        for operand, type, stand_in in self._early_uses:
            if type is None:
                self.fail(f"{operand.span.text} is used before it is defined", operand.span)
            stand_in.replace_all_uses_with(self.parser.resolve_operand(operand, type))
