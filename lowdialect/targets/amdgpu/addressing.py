"""How a buffer, global or flat access finds each lane's address, and how it is spelled."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from lowdialect.algorithms.op_desc import ResourceKind
from lowdialect.targets.amdgpu import buffers
from lowdialect.targets.amdgpu.chips import EXEC, Chip, Isa
from lowdialect.targets.amdgpu.schema import LDS_BASE, S2, V2, S, Trait, V, integer, row, sgpr
from lowdialect.targets.numbers import Array
from lowdialect.targets.rows import Cost, Immediate, Instruction, Registers

if TYPE_CHECKING:
    from lowdialect.sim.amdgpu.wave import Wavefront

SCOPE = Immediate(0, 3, default=0)
"""A compute unit, a shader engine, the device or the system."""


@dataclass(frozen=True)
class Addressing:
    """One form of address, which loads, stores and atomics share."""

    space: str
    suffix: str
    operands: Mapping[str, Registers]
    asm: str
    """`DATA` stands where a store names its value."""
    locate: Callable[..., tuple[Array, Array]]
    """`locate(wave, size, offset, *operands)` gives addresses, and the lanes that take part."""

    @property
    def is_buffer(self) -> bool:
        return self.space == "buffer"

    @property
    def is_flat(self) -> bool:
        return self.space == "flat"

    def spelled(self, data: str = "") -> str:
        return self.asm.replace("DATA", data).removesuffix(", ") + "{offset:named}"

    def with_value(self, value: Registers) -> dict[str, Registers]:
        """Its operands, with the data of a store among them."""
        operands = list(self.operands.items())
        operands.insert(0 if self.is_buffer else 1, ("value", value))
        return dict(operands)

    def without_value(self, values: Sequence[Array]) -> tuple[Array, Sequence[Array]]:
        """Takes those apart again."""
        position = 0 if self.is_buffer else 1
        return values[position], [*values[:position], *values[position + 1 :]]

    def row(
        self, chip: Chip, name: str, asm: str, size: int, *traits: Trait, **facts: Any
    ) -> Instruction:
        """An access of `size` bytes a lane. Its `immediates` come after the offset."""
        is_signed = self.space == "global" or (self.is_flat and chip.isa is Isa.GFX12)
        offset = Immediate(-chip.offset_limit * is_signed, chip.offset_limit - 1, default=0)
        facts["immediates"] = {"offset": offset, **facts.get("immediates", {})}
        flat = (Trait.FLAT, Trait.UNORDERED) if self.is_flat else ()
        return row(
            name,
            asm,
            traits=(Trait.VMEM, *flat, *traits),
            reads_state=(EXEC,),
            cost=Cost(ResourceKind.GLOBAL_MEM, occupancy=max(size, 4), latency=500),
            **facts,
        )


def _from_base(
    wave: Wavefront, _size: int, offset: int, address: Array, base: Array, *_m0: Array
) -> tuple[Array, Array]:
    return integer(base) + offset + address.astype(np.int64), wave.active


def _from_pair(
    wave: Wavefront, _size: int, offset: int, address: Array, *_m0: Array
) -> tuple[Array, Array]:
    return (address[1].astype(np.int64) << 32 | address[0]) + offset, wave.active


def _buffer(suffix: str, asm: str, **offsets: Registers) -> Addressing:
    return Addressing("buffer", suffix, {"resource": sgpr(4), **offsets}, asm, buffers.locate)


BUFFER = (
    _buffer("", "DATA{vaddr}, {resource}, {soffset} offen", vaddr=V, soffset=S),
    _buffer("_vaddr_offset", "DATA{vaddr}, {resource}, {zero} offen", vaddr=V),
    _buffer("_off_zero", "DATAoff, {resource}, {zero}"),
)
GLOBAL = (
    Addressing(
        "global", "_saddr", {"address": V, "saddr": S2}, "{address}, DATA{saddr}", _from_base
    ),
    Addressing("global", "", {"address": V2}, "{address}, DATAoff", _from_pair),
)
# On a GPU a flat address may also lie in LDS's window. The simulator has no such window.
_FLAT = Addressing("flat", "", {"address": V2}, "{address}, DATA", _from_pair)


def addressings(chip: Chip) -> Iterator[Addressing]:
    """On CDNA, Loom gives global and flat accesses an `m0` that they ignore.

    `.no_m0` does without.
    """
    yield from BUFFER
    for form in (*GLOBAL, _FLAT):
        yield replace(form, operands={**form.operands, "m0": LDS_BASE}) if chip.cdna else form
        if chip.cdna and not form.is_flat:
            yield replace(form, suffix=f"{form.suffix}.no_m0")
