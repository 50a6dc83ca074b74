"""What a rule that imports an instruction works with: PTX's operands, and our rows.

A register of 8 or 16 bits lives in the low bits of a 32-bit one. The bits above are undefined, so
a rule that depends on them extends the value first.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from xdsl.ir import Block, SSAValue
from xdsl.rewriter import InsertPoint

from lowdialect import low
from lowdialect.errors import Error
from lowdialect.low.nvptx.checks import TENSOR_MAP
from lowpasses.nvptx.importer.syntax import (
    Address,
    Operand,
    PtxFile,
    PtxStatement,
    PtxVariable,
    Register,
    Vector,
)

Match = re.Match[str]
Rule = Callable[..., None]
"""`rule(translation, match, *operands)`, where `match` is that of its pattern on the opcode."""

_CLASSES = {1: "pred", 8: "b32", 16: "b32", 32: "b32", 64: "b64"}


@dataclass
class Rules:
    """Rules by the pattern of their opcodes. `@rules(pattern)` adds one, and the first fit wins."""

    patterns: list[tuple[re.Pattern[str], Rule]] = field(default_factory=list)

    def __call__(self, pattern: str) -> Callable[[Rule], Rule]:
        def add(rule: Rule) -> Rule:
            self.patterns.append((re.compile(pattern), rule))
            return rule

        return add


def type_for(bits: int) -> low.RegType:
    return low.reg("nvptx.b32", 4) if bits == 128 else low.reg(f"nvptx.{_CLASSES[bits]}")


def bits_in(type: str) -> int:
    """The width of a PTX type, such as `s16` or `bf16x2`."""
    match = re.fullmatch(r"[a-z]+(\d+)(x2)?", type)
    return int(match[1]) * (2 if match[2] else 1) if match else 1


def width_of(value: SSAValue) -> int:
    type = low.register_type(value)
    return bits_in(type.kind.partition(".")[2]) * type.count


class Translation:
    """A kernel while it is built: the current statement, and the value of each PTX register."""

    def __init__(self, file: PtxFile, builder: low.FunctionBuilder) -> None:
        self.file = file
        self.builder = builder
        self.statement = PtxStatement(0, "")
        self.values: dict[str, SSAValue] = {}
        self.symbols: dict[str, Callable[[], SSAValue]] = {}
        """Makes the address of each variable, at the kernel's start."""
        self.parameters: dict[str, PtxVariable] = {}
        self.locals: set[str] = set()
        """The variables in local memory."""
        self.read_anywhere: set[str] = set()
        self.merged: set[str] = set()
        """The registers that are the argument of some block."""
        self._prologue = InsertPoint.at_end(builder.function.body.blocks[0])
        self._made: dict[object, SSAValue] = {}
        self._constants: dict[SSAValue, int] = {}
        self._wholes: dict[tuple[SSAValue, ...], SSAValue] = {}
        """Ranges that were cut into registers in this block, and that nothing has used since."""

    def start(self, statement: PtxStatement) -> None:
        self.statement = statement
        self.builder.location = self.file.lines.location(statement.offset)

    @contextmanager
    def inside(self, block: Block) -> Iterator[None]:
        self._wholes.clear()
        with self.builder.at(InsertPoint.at_end(block)):
            yield
        self._wholes.clear()

    def refuse(self, cause: str = "") -> Error:
        chip = self.builder.function.processor.name
        cause = cause or f"lowdialect has no such instruction for {chip}"
        return self.file.error(
            self.statement.offset, f"cannot import {self.statement.opcode}: {cause}"
        )

    # Rows.

    def has(self, name: str) -> bool:
        return f"nvptx.{name}" in self.builder.table.rows

    def emit(self, name: str, *operands: SSAValue, **immediates: int) -> tuple[SSAValue, ...]:
        if (row := self.builder.table.rows.get(f"nvptx.{name}")) is None:
            raise self.refuse()
        for key, number in immediates.items():
            if not row.immediates[key].accepts(number):
                raise self.refuse(f"its {key} cannot be {number}")
        for (key, wanted), value in zip(row.operands.items(), operands, strict=True):
            type = low.register_type(value)
            if not wanted.admits(type.kind, type.count):
                raise self.refuse(f"its operand {key} has the wrong width or length")
        return self.builder.op(row.key, *operands, **immediates)  # type: ignore[arg-type]

    def value(self, name: str, *operands: SSAValue | int, **immediates: int) -> SSAValue:
        """The one result of a row. An integer goes into its immediate form, or a register."""
        if not self.has(name):
            raise self.refuse()
        row = self.builder.row(f"nvptx.{name}")
        widths = [bits_in(each.classes[0].partition(".")[2]) for each in row.operands.values()]
        if row.forms and isinstance(last := operands[-1], int):
            return self.value(f"{name}.imm", *operands[:-1], imm=_wrapped(last, widths[-1]))
        values = (
            self.constant(each, bits) if isinstance(each, int) else each
            for each, bits in zip(operands, widths, strict=True)
        )
        return self.emit(name, *values, **immediates)[0]

    def _once(self, key: object, make: Callable[[], SSAValue]) -> SSAValue:
        if key not in self._made:
            with self.builder.at(self._prologue):
                self._made[key] = make()
        return self._made[key]

    def constant(self, number: int, bits: int) -> SSAValue:
        if bits == 128:
            return self.joined([self.constant(number >> 32 * word, 32) for word in range(4)])
        key = f"nvptx.mov.{_CLASSES[bits]}"
        number = _wrapped(number, bits)
        value = self._once((key, number), lambda: self.builder.const(key, number))
        self._constants[value] = number
        return value

    def copy(self, value: SSAValue) -> SSAValue:
        copy = self.builder.copy(value)
        if value in self._constants:
            self._constants[copy] = self._constants[value]
        return copy

    def extended(self, value: SSAValue, type: str, bits: int = 32) -> SSAValue:
        """The low bits of `value`, read as an integer `type`, in a register of `bits`."""
        is_signed = type[0] == "s"
        size = bits_in(type)
        if width_of(value) == 64 and min(size, bits) < 64:
            value = self.value("cvt.u32.u64", value)
        if size < min(bits, 32) and is_signed:
            value = self.value("bfe.s32", value, 0, size)
        elif size < min(bits, 32):
            value = self.value("and.b32", value, (1 << size) - 1)
        if width_of(value) < bits:
            value = self.value("cvt.s64.s32" if is_signed else "cvt.u64.u32", value)
        return value

    # Operands.

    def read(self, operand: Operand | None, bits: int | None = None) -> SSAValue:
        """One register. `bits` is the width of a number, and by default that is 32."""
        match operand:
            case Register(name, size, negated):
                # PTX lets a register be read before it is written, and promises no value.
                value = self.values.get(name) or self.constant(0, size)
                return self.value("not.pred", value) if negated else value
            case int():
                return self.constant(operand, bits or 32)
            case str() if operand in self.symbols:
                return self._once(operand, self.symbols[operand])
            case str() if (key := f"nvptx.{operand[1:]}") in self.builder.table.live_ins:
                return self.builder.live_in(key, name=operand[1:])
            case str() if operand.startswith("%"):
                raise self.refuse(f"{operand} is neither declared nor a special register of ours")
            case str() if operand in self.locals:
                hint = "libdevice's sin and cos use it, unlike its fast_sinf and fast_cosf"
                raise self.refuse(f"{operand} lies in local memory, which is not imported; {hint}")
            case str():
                raise self.refuse(f"{operand} is no parameter, and no variable in shared memory")
            case Vector((only,)):
                return self.read(only, bits)
        raise self.refuse("it has a vector or an address in the place of a register")

    def source(self, operand: Operand, bits: int) -> SSAValue | int:
        """As `read`, but a number stays one, for `value` to place."""
        return operand if isinstance(operand, int) else self.read(operand, bits)

    def known(self, operand: Operand) -> int | None:
        return operand if isinstance(operand, int) else self._constants.get(self.read(operand))

    def number(self, operand: Operand, what: str) -> int:
        if (number := self.known(operand)) is None:
            raise self.refuse(f"its {what} must be a constant")
        return number

    def require_whole_warp(self, mask: Operand) -> None:
        if _wrapped(self.number(mask, "member mask"), 32) != -1:
            raise self.refuse("its member mask must name all 32 lanes")

    def address(self, operand: Operand, bits: int = 32) -> tuple[SSAValue, int]:
        """The base and the offset. Shared addresses have 32 bits here, even if PTX gives 64."""
        if not isinstance(operand, Address):
            raise self.refuse("it lacks an address in brackets")
        base = self.read(operand.base, bits)
        return self.extended(base, "u32") if bits == 32 else base, operand.offset

    def whole_address(self, operand: Operand, bits: int = 32) -> SSAValue:
        base, offset = self.address(operand, bits)
        return self.value(f"add.s{bits}", base, offset) if offset else base

    def items(self, operand: Operand | None, count: int | None = None) -> Sequence[Any]:
        items = operand.items if isinstance(operand, Vector) else (operand,)
        if not items or count not in (None, len(items)):
            raise self.refuse(f"it has a vector of {len(items)} in the place of {count or 'more'}")
        return items

    def joined(self, units: Sequence[SSAValue]) -> SSAValue:
        if any(width_of(unit) != 32 for unit in units):
            raise self.refuse("its vectors must hold 32-bit registers")
        if len(units) == 1:
            return units[0]
        return self._wholes.pop(tuple(units), None) or self.builder.concat(units)

    def units(self, whole: SSAValue) -> list[SSAValue]:
        if (count := low.register_type(whole).count) == 1:
            return [whole]
        units = [self.builder.slice(whole, unit) for unit in range(count)]
        self._wholes[tuple(units)] = whole
        return units

    def read_vector(self, operand: Operand) -> SSAValue:
        return self.joined([self.read(item) for item in self.items(operand)])

    def write_vector(self, operand: Operand, whole: SSAValue) -> None:
        units = self.units(whole)
        for item, unit in zip(self.items(operand, len(units)), units, strict=True):
            self.write(item, unit)

    def write(self, operand: Operand, value: SSAValue) -> None:
        (operand,) = self.items(operand, 1)
        if operand == "_":
            return
        if not isinstance(operand, Register):
            raise self.refuse("its result is no declared register")
        if value.type != type_for(operand.bits) and not is_tensor_map(value):
            raise self.refuse(f"its result does not fit {operand.name}")
        if value.name_hint is None:
            value.name_hint = low.safe_name(operand.name.partition("#")[0].lstrip("%"))
        self.values[operand.name] = value

    def discard(self, operand: Operand, what: str) -> None:
        """For a result that our row lacks."""
        if isinstance(operand, Register) and operand.name in self.read_anywhere:
            raise self.refuse(f"{what} is used, and lowdialect does not compute it")


def is_tensor_map(value: SSAValue) -> bool:
    """LLVM passes a parameter's address through a 32-bit register. Ours stays whole."""
    return isinstance(op := value.owner, low.ResourceOp) and op.source == TENSOR_MAP


def _wrapped(number: int, bits: int) -> int:
    if bits == 1:
        return int(number != 0)
    half = 1 << max(bits, 32) - 1
    return (number + half) % (2 * half) - half
