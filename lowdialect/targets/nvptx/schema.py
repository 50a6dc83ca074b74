"""Register classes and shorthands that all NVIDIA rows use."""

from collections.abc import Callable
from typing import Any

from lowdialect.algorithms.op_desc import ResourceKind
from lowdialect.targets.rows import Cost, Effect, Immediate, Instruction, RegisterClass, Registers

REGISTER_CLASSES = (
    RegisterClass("nvptx.b32", 32, per_lane=True),
    RegisterClass("nvptx.b64", 64, per_lane=True),
    RegisterClass("nvptx.pred", 1, per_lane=True),
)


def b32(units: int = 1, tied: str | None = None) -> Registers:
    return Registers(("nvptx.b32",), units, tied=tied)


B32 = b32()
B64 = Registers(("nvptx.b64",))
PRED = Registers(("nvptx.pred",))

WORD = Immediate(-(2**31), 2**32 - 1)
OFFSET = Immediate(-(2**31), 2**31 - 1, default=0)
FLAG = Immediate(0, 1, default=0)

EXTENDED = frozenset({"extended"})
"""The traits of a row that needs its chip's `extended_ptx_version`."""

ALU = Cost(ResourceKind.VALU, occupancy=2, latency=6)
CONTROL = Cost(ResourceKind.SCALAR, occupancy=1, latency=1)


def row(name: str, asm: str, meaning: Callable[..., Any], **facts: Any) -> Instruction:
    facts.setdefault("cost", ALU)
    return Instruction(key=f"nvptx.{name}", asm=asm, meaning=meaning, **facts)


def ordering(name: str, asm: str, meaning: Callable[..., Any], **facts: Any) -> Instruction:
    """A wait, barrier, fence or hint."""
    facts.setdefault("cost", CONTROL)
    return row(name, asm, meaning, effects=Effect.ORDERS, **facts)


def synchronising(name: str, asm: str, meaning: Callable[..., Any], **facts: Any) -> Instruction:
    """An access to global memory that orders others."""
    facts.setdefault("cost", CONTROL)
    effects = Effect.ORDERS | Effect.READS_GLOBAL | Effect.WRITES_GLOBAL
    return row(name, asm, meaning, effects=effects, **facts)


def changes_nothing(*_operands: object, **_immediates: object) -> None:
    """The meaning of an instruction that affects only speed, or only other launches."""


def with_mask(asm: str) -> str:
    """Gives an instruction the 16-bit `mask` that it names, from the operand `blocks`."""
    return f"{{{{ .reg .b16 mask; cvt.u16.u32 mask, {{blocks}}; {asm} }}}}"


def vector(name: str, units: int) -> str:
    """The pattern of an operand that PTX wants in braces even if it is one register."""
    return f"{{{{{{{name}}}}}}}" if units == 1 else f"{{{name}}}"
