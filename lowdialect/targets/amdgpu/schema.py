"""Register classes, traits and shorthands that all AMD rows use.

Rows keep Loom's names and operand classes. What Loom has no name for follows its pattern: a suffix
says what differs from the plain row, as in `.lit`, `.src0_sgpr` and `.acc_zero`.

A row's `reads_state` and `writes_state` hold only what no operand or result names. So `scc` is
clobbered both by a row that lists it there and by one that has an `scc` result. No value is in
`vcc`: a lane mask is `sgpr x2` in either wave size, and in wave32 its upper register holds junk.
"""

from collections.abc import Callable, Iterable
from enum import StrEnum
from typing import Any

import numpy as np

from lowdialect.algorithms.op_desc import ResourceKind
from lowdialect.targets.amdgpu.chips import AGPR, EXEC, M0, SCC, SGPR, VCC, VGPR, Chip, Isa
from lowdialect.targets.numbers import Array
from lowdialect.targets.rows import Cost, Immediate, Instruction, Part, RegisterClass, Registers

Function = Callable[..., Any]
WORD_MASK = 2**32 - 1
JUNK = 0x7FFF7FFF
"""What the simulator puts where hardware promises nothing: a NaN as f32, f16 and bf16."""


class Trait(StrEnum):
    """What `Instruction.traits` holds."""

    SALU = "salu"
    VALU = "valu"
    """Matrix instructions and `v_accvgpr_*` too."""
    SMEM = "smem"
    """A scalar load or store."""
    UNORDERED = "unordered"
    """It may overtake others of its counter, and be overtaken."""
    VMEM = "vmem"
    """A buffer, global or flat access."""
    FLAT = "flat"
    """It counts on LDS's counter too."""
    LDS = "lds"
    """A `ds_*` instruction."""
    STORE = "store"
    """It writes memory: its `value` operand, or else what it loads, into LDS."""
    TO_LDS = "to_lds"
    USES_M0 = "uses_m0"
    """Unlike CDNA's global accesses, which take an `m0` only because Loom's do."""
    SELECTS_HALVES = "selects_halves"
    """It has `op_sel` or `dst_sel`, and so CDNA cannot forward its result."""
    MFMA = "mfma"
    WMMA = "wmma"
    TRANSCENDENTAL = "transcendental"
    DPP = "dpp"
    READS_LANE = "reads_lane"
    LITERAL = "literal"
    """Its immediate may take a word of its own, and with it a place on the constant bus."""
    HINT = "hint"
    """It steers the instruction scheduler, and no code is emitted for it."""


def register_classes(chip: Chip) -> tuple[RegisterClass, ...]:
    accumulators = [RegisterClass(AGPR, 32, per_lane=True, capacity=chip.agprs)]
    singles = {SCC: 1, M0: 32, VCC: 64, EXEC: 64}
    return (
        RegisterClass(SGPR, 32, per_lane=False, capacity=chip.sgprs),
        RegisterClass(VGPR, 32, per_lane=True, capacity=chip.vgprs),
        *(accumulators if chip.agprs else ()),
        *(RegisterClass(name, bits, per_lane=False, capacity=1) for name, bits in singles.items()),
    )


def sgpr(units: int = 1) -> Registers:
    return Registers((SGPR,), units)


def vgpr(units: int = 1, **facts: Any) -> Registers:
    return Registers((VGPR,), units, **facts)


def vector(chip: Chip, units: int = 1, **facts: Any) -> Registers:
    """VGPRs, or AGPRs where the chip has them."""
    return Registers((VGPR, AGPR) if chip.agprs else (VGPR,), units, **facts)


S = sgpr()
S2 = sgpr(2)
V = vgpr()
V2 = vgpr(2)
SV = Registers((SGPR, VGPR))
HALF = vgpr(part=Part.LOW16)
CONDITION = Registers((SCC,))
LDS_BASE = Registers((M0,))

WORD = Immediate(-(2**31), WORD_MASK)
INLINE = Immediate(0, 64)
INLINE_FLOAT = Immediate(
    0,
    WORD_MASK,
    choices=frozenset(
        np.array([0, 0.5, -0.5, 1, -1, 2, -2, 4, -4, 0.15915494], "f4").view("u4").tolist()
    ),
)
FLAG = Immediate(0, 1, default=0)

SCALAR = Cost(ResourceKind.SCALAR, occupancy=1, latency=2)


def word(value: int) -> Array:
    """An immediate, as the scalar register that would hold it."""
    return np.array([value & WORD_MASK], np.uint32)


def integer(registers: Array) -> int:
    """Scalar registers as one number, the first in the lowest bits."""
    return int.from_bytes(registers.tobytes(), "little")


def sign_extended(value: Any, bits: int) -> Any:
    """The low `bits` of a number or of registers, with their sign spread over 32."""
    sign = 1 << bits - 1
    return ((value & 2 * sign - 1) ^ sign) - sign & WORD_MASK


def row(
    name: str, asm: str, meaning: Function, traits: Iterable[Trait] = (), **facts: Any
) -> Instruction:
    facts.setdefault("cost", SCALAR)
    return Instruction(
        key=f"amdgpu.{name}", asm=asm, meaning=meaning, traits=frozenset(traits), **facts
    )


def vector_row(
    chip: Chip, name: str, asm: str, meaning: Function, *traits: Trait, **facts: Any
) -> Instruction:
    """A VALU instruction. A CDNA SIMD takes four cycles over a wave, and an RDNA SIMD one."""
    cycles = (4 if chip.cdna else 1) * (4 if Trait.TRANSCENDENTAL in traits else 1)
    facts.setdefault("cost", Cost(ResourceKind.VALU, occupancy=cycles, latency=cycles + 4))
    facts.setdefault("results", {"d": V})
    facts.setdefault("reads_state", (EXEC,))
    return row(name, asm, meaning, (Trait.VALU, *traits), **facts)


def through_vcc(chip: Chip, move: str, use: str) -> str:
    """The spelling of a row that fills `vcc`, which holds no value, and then reads it."""
    wait = ["s_wait_alu depctr_sa_sdst(0)"] * (chip.isa is Isa.GFX12)
    return "\n  ".join([move, *wait, use])


def changes_nothing(*_operands: object, **_immediates: object) -> None:
    """The meaning of an instruction that only takes time, or steers a compiler."""
