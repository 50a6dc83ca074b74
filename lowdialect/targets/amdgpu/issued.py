"""An instruction with its physical registers, and how the assembler spells it.

A row's `asm` names registers and immediates in braces, perhaps with a style:

    {x:mask}    a lane mask, which in wave32 is only the first of its two SGPRs
    {x:bits}    a large number in hexadecimal
    {x:named}   ` x:16`, {x:flag} ` x`, {x:count} ` x(3)`; nothing where x has its default
    {x:dpp}     a DPP pattern, such as `row_shr:1`
    {x:scope}   RDNA4's ` scope:SCOPE_DEV`; {x:load} and {x:store} its ` th:TH_LOAD_NT`
                The other styles of `_SYMBOLS` likewise give each value a word.
    {exec}      the exec mask, {vcc} that register, and {lanes} the number of their bits
    {zero}      a scalar offset of 0, which RDNA4 spells `null`
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from lowdialect.targets.amdgpu.chips import AGPR, EXEC, M0, SCC, SGPR, VCC, VGPR, Chip, Isa
from lowdialect.targets.amdgpu.lanes import dpp_patterns
from lowdialect.targets.amdgpu.schema import WORD_MASK
from lowdialect.targets.rows import Instruction

_FIRST_BIT = {SGPR: 0, M0: 128, SCC: 129, VCC: 130, EXEC: 131, VGPR: 256, AGPR: 512}
_SYMBOLS = {
    "scope": ("", " scope:SCOPE_SE", " scope:SCOPE_DEV", " scope:SCOPE_SYS"),
    "load": ("", " th:TH_LOAD_NT", " th:TH_LOAD_HT"),
    "store": ("", " th:TH_STORE_NT", " th:TH_STORE_HT"),
    "system": ("", "", "", " sc1"),
    "part": ("BYTE_0", "BYTE_1", "BYTE_2", "BYTE_3", "WORD_0", "WORD_1", "DWORD"),
    "unused": ("UNUSED_PAD", "UNUSED_SEXT", "UNUSED_PRESERVE"),
    "sext": ("", "sext("),
    "close": ("", ")"),
}
_FIELD = re.compile(r"\{(\w+):?(\w*)\}")


class RegisterSpan(NamedTuple):
    """Consecutive physical registers of one class."""

    kind: str
    first: int = 0
    units: int = 1

    @property
    def end(self) -> int:
        return self.first + self.units

    @property
    def bits(self) -> int:
        """These registers as a set, in which every register of a wave has its own bit."""
        return (1 << self.units) - 1 << _FIRST_BIT[self.kind] + self.first

    def among(self, bits: int) -> RegisterSpan:
        """The first of these registers that is in the set `bits`."""
        singles = (RegisterSpan(self.kind, number) for number in range(self.first, self.end))
        return next(single for single in singles if single.bits & bits)

    def __str__(self) -> str:
        name = self.kind.removeprefix("amdgpu.")
        if self.kind not in (SGPR, VGPR, AGPR):
            return name
        return name[0] + (f"[{self.first}:{self.end - 1}]" if self.units > 1 else str(self.first))


class Issued:
    """A row, with the registers of its operands and results by name. Compared by identity.

    `reads` and `writes` are sets of registers (`RegisterSpan.bits`), without implicit state.
    `origin` is whatever its maker wants to find again, such as the op.
    """

    def __init__(
        self,
        row: Instruction,
        registers: Mapping[str, RegisterSpan] = {},
        immediates: Mapping[str, int] = {},
        origin: Any = None,
    ) -> None:
        self.row = row
        self.traits = row.traits
        self.registers = registers
        defaults = {name: i.default for name, i in row.immediates.items() if i.default is not None}
        self.immediates = {**defaults, **immediates}
        self.origin = origin
        self.reads = self.bits(*row.operands)
        self.writes = self.bits(*row.results)

    def bits(self, *names: str) -> int:
        """The registers of those operands and results among `names` that the row has."""
        return _union(self.registers[name].bits for name in names if name in self.registers)

    def spell(self, chip: Chip, wave_size: int, symbols: Mapping[str, str] = {}) -> str:
        waits = any(self.immediates.get(n) != i.default for n, i in self.row.immediates.items())
        fixed = {name: name + "_lo" * (wave_size == 32) for name in ("exec", "vcc")}
        fixed |= {"lanes": str(wave_size), **symbols}
        fixed["zero"] = "null" if chip.isa is Isa.GFX12 else "0"

        def field(match: re.Match[str]) -> str:
            name, style = match.groups()
            if (span := self.registers.get(name)) is not None:
                return str(span._replace(units=wave_size // 32) if style == "mask" else span)
            if name in fixed:
                return fixed[name]
            value = self.immediates[name]
            # A wait for nothing keeps its counts, since the assembler wants at least one.
            optional = style in ("named", "flag") or (style == "count" and waits)
            if optional and value == self.row.immediates[name].default:
                return ""
            return _spell_immediate(chip, name, style, value)

        return _FIELD.sub(field, self.row.asm)


def _spell_immediate(chip: Chip, name: str, style: str, value: int) -> str:
    match style:
        case "bits" if not -16 <= value <= 64:
            return f"{value & WORD_MASK:#x}"
        case "named":
            return f" {name}:{value}"
        case "flag":
            return f" {name}"
        case "count":
            return f" {name}({value})"
        case "dpp":
            return dpp_patterns(chip.isa)[value].spelling
    return _SYMBOLS[style][value] if style in _SYMBOLS else str(value)


def _union(sets: Iterable[int]) -> int:
    total = 0
    for bits in sets:
        total |= bits
    return total


SCALAR_BITS = RegisterSpan(SGPR, 0, 128).bits
VECTOR_BITS = RegisterSpan(VGPR, 0, 256).bits | RegisterSpan(AGPR, 0, 256).bits
