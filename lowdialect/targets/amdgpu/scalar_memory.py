"""Scalar loads, and CDNA's scalar stores. They finish in any order."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from lowdialect.algorithms.integers import ceil_div
from lowdialect.algorithms.op_desc import ResourceKind
from lowdialect.targets.amdgpu import buffers
from lowdialect.targets.amdgpu.chips import Chip, Isa
from lowdialect.targets.amdgpu.schema import (
    JUNK,
    S2,
    Function,
    S,
    Trait,
    integer,
    row,
    sgpr,
    sign_extended,
)
from lowdialect.targets.numbers import Array
from lowdialect.targets.rows import Cost, Effect, Immediate, Instruction, Registers

if TYPE_CHECKING:
    from lowdialect.sim.amdgpu.wave import Wavefront

WRITE_BACK = "amdgpu.s_dcache_wb"
"""A scalar store stays in the scalar cache until this row runs."""

_DWORD = 4
_SCRATCH_STRIDE = 64


class _Space(NamedTuple):
    prefix: str
    operand: str
    base: Registers
    locate: Callable[..., tuple[int, float]]
    """`locate(wave, base, soffset, offset)` gives the address, and how many bytes are in range."""


def _by_pointer(_: Wavefront, base: Array, soffset: int, offset: int) -> tuple[int, float]:
    return integer(base) + soffset + offset, np.inf


def _in_scratch(wave: Wavefront, base: Array, soffset: int, offset: int) -> tuple[int, float]:
    return _by_pointer(wave, base, soffset * _SCRATCH_STRIDE, offset)


def _in_buffer(wave: Wavefront, resource: Array, soffset: int, offset: int) -> tuple[int, float]:
    base, extent = buffers.base_and_extent(wave, resource)
    return base + soffset + offset, extent - soffset - offset


_POINTER = _Space("s", "base", S2, _by_pointer)
_BUFFER = _Space("s_buffer", "resource", sgpr(4), _in_buffer)
_SCRATCH = _Space("s_scratch", "base", S2, _in_scratch)


def _items(
    space: _Space, size: int, wave: Wavefront, base: Array, *soffset: Array, offset: int
) -> tuple[Array, int]:
    """The addresses of the dwords, or of the one narrow item, that are in range; and their size."""
    address, room = space.locate(wave, base, sum(map(integer, soffset)), offset)
    item = min(size, _DWORD)
    steps = np.arange(0, size, item)
    first = np.array([address % 2**64], np.uint64).view(np.int64)
    return first + steps[steps + item <= room], item


def _read(space: _Space, size: int, wave: Wavefront, *place: Array, offset: int) -> int:
    """What is out of a buffer's range reads as zero."""
    return integer(
        wave.grid.memory.read(wave.event, *_items(space, size, wave, *place, offset=offset))
    )


def _read_signed(space: _Space, size: int, wave: Wavefront, *place: Array, offset: int) -> Any:
    return sign_extended(_read(space, size, wave, *place, offset=offset), 8 * size)


def _read_part(wave: Wavefront, base: Array, *, offset: int) -> int:
    """A word at the edge of an array of bytes or halves. What lies outside the array is junk."""
    memory = wave.grid.memory
    addresses = (integer(base) + offset) // _DWORD * _DWORD + np.arange(_DWORD)
    held = np.array([memory.holds(int(address)) for address in addresses])
    if not held.any():
        raise wave.fault(f"reads the word at {addresses[0]:#x}, which is in no buffer")
    word = np.array([JUNK], np.uint32)
    word.view(np.uint8)[held] = memory.read(wave.event, addresses[held], 1).ravel()
    return int(word[0])


def _write(space: _Space, wave: Wavefront, value: Array, *place: Array, offset: int) -> None:
    addresses, _ = _items(space, value.nbytes, wave, *place, offset=offset)
    data = np.frombuffer(value.tobytes(), np.uint8).reshape(-1, _DWORD)
    wave.grid.memory.write(wave.event, addresses, data[: len(addresses)])
    wave.caches.scalar_stores.append(wave.event)


def _access(
    chip: Chip, name: str, asm: str, meaning: Function, *traits: Trait, **facts: Any
) -> Instruction:
    facts.setdefault("immediates", {"offset": Immediate(0, 2**20 - 1, default=0)})
    return row(
        name,
        asm,
        meaning,
        (Trait.SMEM, Trait.UNORDERED, *traits),
        counter=chip.scalar_counter,
        cost=Cost(ResourceKind.SCALAR, occupancy=1, latency=100),
        **facts,
    )


def _loads(
    chip: Chip, space: _Space, key: str, opcode: str, size: int, read: Function = _read
) -> Iterator[Instruction]:
    name = f"{space.prefix}_load_{key}"
    head = f"{space.prefix}_load_{opcode} {{d}}, {{{space.operand}}}"
    base = {space.operand: space.base}
    meaning = partial(read, space, size)
    results = {"d": sgpr(ceil_div(size, _DWORD))}
    make = partial(_access, chip, results=results, effects=Effect.READS_GLOBAL)
    yield make(
        name, f"{head}, {{soffset}}{{offset:named}}", meaning, operands=base | {"soffset": S}
    )
    yield make(f"{name}_offset_only", f"{head}, {{offset}}", meaning, operands=base)
    if name == "s_load_dword":
        yield make(f"{name}.part", f"{head}, {{offset}}", _read_part, operands=base)


def _store(chip: Chip, space: _Space, units: int) -> Instruction:
    name = f"{space.prefix}_store_{_dwords(units)}"
    return _access(
        chip,
        name,
        f"{name} {{value}}, {{{space.operand}}}, {{soffset}}{{offset:named}}",
        partial(_write, space),
        Trait.STORE,
        operands={"value": sgpr(units), space.operand: space.base, "soffset": S},
        effects=Effect.WRITES_GLOBAL,
    )


def _dwords(units: int) -> str:
    return "dword" + f"x{units}" * (units > 1)


def _cdna_rows(chip: Chip) -> Iterator[Instruction]:
    for units in (1, 2, 4):
        yield from _loads(chip, _SCRATCH, _dwords(units), _dwords(units), units * _DWORD)
        yield from (_store(chip, space, units) for space in (_POINTER, _BUFFER, _SCRATCH))
    yield _access(
        chip,
        "s_dcache_wb",
        "s_dcache_wb",
        lambda wave: wave.caches.scalar_stores.clear(),
        immediates={},
        effects=Effect.ORDERS,
    )


def _rdna4_rows(chip: Chip, space: _Space) -> Iterator[Instruction]:
    yield from _loads(chip, space, "b96", "b96", 3 * _DWORD)
    for bits in (8, 16):
        yield from _loads(chip, space, f"u{bits}", f"u{bits}", bits // 8)
        yield from _loads(chip, space, f"i{bits}", f"i{bits}", bits // 8, _read_signed)


def rows(chip: Chip) -> Iterator[Instruction]:
    for space in (_POINTER, _BUFFER):
        for units in (1, 2, 4, 8, 16):
            opcode = _dwords(units) if chip.cdna else f"b{32 * units}"
            key = opcode if space is _BUFFER and units > 1 else _dwords(units)
            yield from _loads(chip, space, key, opcode, units * _DWORD)
        if chip.isa is Isa.GFX12:
            yield from _rdna4_rows(chip, space)
    if chip.cdna:
        yield from _cdna_rows(chip)
