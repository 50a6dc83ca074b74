"""The two types of `low`: ranges of registers, and bytes that a function owns."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache

from xdsl.dialects.builtin import IntAttr, NoneAttr, StringAttr
from xdsl.ir import Attribute, ParametrizedAttribute, TypeAttribute
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from lowdialect.errors import suggest

STORAGE_SPACES = ("stack", "scratch", "private", "workgroup")

_UNITS = re.compile(r"x[0-9]{1,9}")


@irdl_attr_definition
class RegType(ParametrizedAttribute, TypeAttribute):
    """Consecutive units of one register class: `reg<amdgpu.vgpr x4>`.

    After allocation the type also says where they are: `reg<amdgpu.vgpr x4 at 8>` is v[8:11].
    `reg<spirv.id : i1>` records the type that the value had in the source.
    """

    name = "low.reg"

    register_class: StringAttr
    units: IntAttr
    at: IntAttr | NoneAttr
    source_type: Attribute

    def __init__(
        self,
        register_class: str,
        units: int = 1,
        at: int | None = None,
        source_type: Attribute | None = None,
    ) -> None:
        place = NoneAttr() if at is None else IntAttr(at)
        source = NoneAttr() if source_type is None else source_type
        super().__init__(StringAttr(register_class), IntAttr(units), place, source)

    @property
    def kind(self) -> str:
        return self.register_class.data

    @property
    def count(self) -> int:
        return self.units.data

    @property
    def first(self) -> int | None:
        """The number of the first physical register, or None before allocation."""
        return self.at.data if isinstance(self.at, IntAttr) else None

    @property
    def source(self) -> Attribute | None:
        return None if isinstance(self.source_type, NoneAttr) else self.source_type

    @property
    def virtual(self) -> RegType:
        """This type without its placement; one object for all equal types."""
        return reg(self.kind, self.count, None, self.source)

    def placed(self, at: int) -> RegType:
        return reg(self.kind, self.count, at, self.source)

    @property
    def spelling(self) -> str:
        units = f" x{self.count}" if self.count != 1 else ""
        place = f" at {self.first}" if self.first is not None else ""
        source = f" : {self.source}" if self.source is not None else ""
        return f"reg<{self.kind}{units}{place}{source}>"

    def verify(self) -> None:
        if self.count < 1:
            raise VerifyException(f"a register range has {self.count} units; it needs at least 1")
        if self.first is not None and self.first < 0:
            raise VerifyException(f"a register is placed at {self.first}; numbers start at 0")

    @staticmethod
    def parse_body(parser: AttrParser) -> RegType:
        """Read from `<` to `>`."""
        parser.parse_punctuation("<")
        kind = parser.parse_identifier(context_msg=": a register class, such as amdgpu.vgpr")
        units = 1
        at = None
        source = None
        position = parser.pos
        word = parser.parse_optional_identifier()
        if word is not None and _UNITS.fullmatch(word) and (units := int(word[1:])):
            position = parser.pos
            word = parser.parse_optional_identifier()
        if word == "at":
            at = parser.parse_integer(allow_boolean=False, allow_negative=False)
        elif word is not None:
            parser.raise_error(
                f"expected a unit count of at least 1, such as x4, not {word}", position
            )
        if parser.parse_optional_characters(":"):
            source = parser.parse_type()
        parser.parse_punctuation(">")
        return reg(kind, units, at, source)

    @classmethod
    def parse_parameters(cls, parser: AttrParser) -> Sequence[Attribute]:
        return cls.parse_body(parser).parameters

    def print_parameters(self, printer: Printer) -> None:
        printer.print_string(self.spelling.removeprefix("reg"))


@lru_cache(maxsize=4096)
def reg(
    kind: str, units: int = 1, at: int | None = None, source_type: Attribute | None = None
) -> RegType:
    """A shared `RegType`, which is much cheaper than making a new one."""
    return RegType(kind, units, at, source_type)


@irdl_attr_definition
class StorageType(ParametrizedAttribute, TypeAttribute):
    """Bytes that one function owns: `low.storage<workgroup>` is LDS, or shared memory."""

    name = "low.storage"

    memory_space: StringAttr

    def __init__(self, space: str) -> None:
        super().__init__(StringAttr(space))

    @property
    def space(self) -> str:
        return self.memory_space.data

    def verify(self) -> None:
        if self.space not in STORAGE_SPACES:
            hint = suggest(self.space, STORAGE_SPACES)
            raise VerifyException(f"there is no storage space {self.space}{hint}")

    @classmethod
    def parse_parameters(cls, parser: AttrParser) -> Sequence[Attribute]:
        with parser.in_angle_brackets():
            return [StringAttr(parser.parse_keyword_in(STORAGE_SPACES))]

    def print_parameters(self, printer: Printer) -> None:
        printer.print_string(f"<{self.space}>")


def spell_type(type: Attribute) -> str:
    """A type as `low` text writes it: ours go without the `!`."""
    if isinstance(type, RegType):
        return type.spelling
    return f"low.storage<{type.space}>" if isinstance(type, StorageType) else str(type)


def unplaced(type: Attribute) -> Attribute:
    return type.virtual if isinstance(type, RegType) else type


def same_type(a: Attribute, b: Attribute) -> bool:
    """Whether two types are equal but for their placement."""
    return a is b or unplaced(a) == unplaced(b)
