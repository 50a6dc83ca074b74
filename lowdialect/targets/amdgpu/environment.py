"""Instructions that reach outside a kernel: messages to the chip, and addresses of code.

One kernel's simulation has neither, so each is a fault when it runs.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, NoReturn

from lowdialect.targets.amdgpu.chips import SCC, Chip
from lowdialect.targets.amdgpu.schema import LDS_BASE, S2, S, Trait, row
from lowdialect.targets.rows import Effect, Immediate, Instruction

if TYPE_CHECKING:
    from lowdialect.sim.amdgpu.wave import Wavefront

PROGRAM_COUNTER = "amdgpu.s_getpc_b64"


def _refuse(need: str, wave: Wavefront, *_operands: object, **_immediates: int) -> NoReturn:
    raise wave.fault(f"needs {need}, which a simulation of one kernel does not have")


def _messages(chip: Chip) -> Iterator[Instruction]:
    make = partial(
        row,
        meaning=partial(_refuse, "the rest of the chip to take its message"),
        effects=Effect.ORDERS,
        counter=chip.scalar_counter,
    )
    yield make(
        "s_sendmsg",
        "s_sendmsg {message}",
        traits=(Trait.SALU, Trait.UNORDERED, Trait.USES_M0),
        operands={"m0": LDS_BASE},
        immediates={"message": Immediate(0, 0xFFFF, named=True)},
    )
    for bits, result in () if chip.cdna else ((32, S), (64, S2)):
        yield make(
            f"s_sendmsg_rtn_b{bits}",
            f"s_sendmsg_rtn_b{bits} {{d}}, {{message}}",
            traits=(Trait.SALU, Trait.UNORDERED),
            results={"d": result},
            immediates={"message": Immediate(0, 0xFF, named=True)},
        )


def _code_addresses() -> Iterator[Instruction]:
    """The two adds give a symbol's address from that of the last `s_getpc_b64` above them.

    A local label marks that address, so waits may come between. No scheduler moves these rows.
    """
    make = partial(
        row,
        meaning=partial(_refuse, "the addresses of a loaded code object"),
        traits=(Trait.SALU,),
        effects=Effect.ORDERS,
    )
    yield make("s_getpc_b64", "s_getpc_b64 {d}\n1:", results={"d": S2})
    for opcode, half, reads in (("s_add_u32", "lo", ()), ("s_addc_u32", "hi", (SCC,))):
        # The relocation counts from the literal, which lies 4 bytes into the instruction.
        distance = f"{{symbol}}@rel32@{half}+4+(.-1b)+{{byte_offset}}"
        yield make(
            f"{opcode}.rhs_symbol_rel32_{half}",
            f"{opcode} {{d}}, {{lhs}}, {distance}",
            results={"d": S},
            operands={"lhs": S},
            immediates={
                "symbol": Immediate(0, 0, named=True, is_symbol=True),
                "byte_offset": Immediate(0, 2**31 - 1, default=0),
            },
            reads_state=reads,
            writes_state=(SCC,),
        )


def rows(chip: Chip) -> Iterator[Instruction]:
    yield from _messages(chip)
    yield from _code_addresses()
