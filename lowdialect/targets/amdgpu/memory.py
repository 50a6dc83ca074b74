"""Scalar loads, and buffer and global accesses.

A vector access is an *addressing*, which finds each lane's address, crossed with a direction (load,
store, atomic add, or load into LDS) and a width.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from lowdialect.algorithms.op_desc import ResourceKind
from lowdialect.targets.amdgpu import buffers
from lowdialect.targets.amdgpu.chips import EXEC, VM, Chip, Feature, Isa
from lowdialect.targets.amdgpu.schema import (
    FLAG,
    JUNK,
    LDS_BASE,
    S2,
    V2,
    Function,
    S,
    Trait,
    V,
    integer,
    row,
    sgpr,
    vector,
    vgpr,
)
from lowdialect.targets.numbers import Array
from lowdialect.targets.rows import Cost, Effect, Immediate, Instruction, Part, Registers

if TYPE_CHECKING:
    from lowdialect.sim.amdgpu.wave import Wavefront

_DWORD = 4
_SCOPE = Immediate(0, 3, default=0)
"""A compute unit, a shader engine, the device or the system."""


class _Width(NamedTuple):
    size: int
    gfx11: str
    gfx9: str
    high_half: bool = False

    def opcode(self, chip: Chip) -> str:
        return self.gfx9 if chip.cdna else self.gfx11

    @property
    def units(self) -> int:
        return -(-self.size // _DWORD)


_WORDS = (_Width(4, "b32", "dword"), _Width(8, "b64", "dwordx2"), _Width(16, "b128", "dwordx4"))
_LOADS = (_Width(1, "u8", "ubyte"), _Width(2, "u16", "ushort"), *_WORDS)
_STORES = (
    _Width(1, "b8", "byte"),
    _Width(2, "b16", "short"),
    _Width(2, "d16_hi_b16", "short_d16_hi", True),
    *_WORDS,
)


@dataclass(frozen=True)
class _Addressing:
    space: str
    suffix: str
    operands: Mapping[str, Registers]
    asm: str
    """`DATA` stands where a store names its value."""
    locate: Callable[..., tuple[Array, Array]]
    """`locate(wave, size, offset, *operands)` gives addresses, and the lanes that take part."""

    def offset(self, chip: Chip) -> Immediate:
        return Immediate(0 if self.is_buffer else -chip.offset_limit, chip.offset_limit - 1, 0)

    @property
    def is_buffer(self) -> bool:
        return self.space == "buffer"


def _from_base(
    wave: Wavefront, _size: int, offset: int, address: Array, base: Array, *_m0: Array
) -> tuple[Array, Array]:
    return integer(base) + offset + address.astype(np.int64), wave.active


def _from_pair(
    wave: Wavefront, _size: int, offset: int, address: Array, *_m0: Array
) -> tuple[Array, Array]:
    return (address[1].astype(np.int64) << 32 | address[0]) + offset, wave.active


def _buffer(suffix: str, asm: str, **offsets: Registers) -> _Addressing:
    operands = {"resource": sgpr(4), **offsets}
    return _Addressing("buffer", suffix, operands, asm, buffers.locate)


def _global(suffix: str, asm: str, locate: Function, **operands: Registers) -> _Addressing:
    return _Addressing("global", suffix, operands, asm, locate)


_BUFFER = (
    _buffer("", "DATA{vaddr}, {resource}, {soffset} offen", vaddr=V, soffset=S),
    _buffer("_vaddr_offset", "DATA{vaddr}, {resource}, {zero} offen", vaddr=V),
    _buffer("_off_zero", "DATAoff, {resource}, {zero}"),
)
_GLOBAL = (
    _global("_saddr", "{address}, DATA{saddr}", _from_base, address=V, saddr=S2),
    _global("", "{address}, DATAoff", _from_pair, address=V2),
)


def _addressings(chip: Chip) -> Iterator[_Addressing]:
    """On CDNA, Loom gives global accesses an `m0` that they ignore. `.no_m0` does without."""
    yield from _BUFFER
    for form in _GLOBAL:
        with_m0 = replace(form, operands={**form.operands, "m0": LDS_BASE})
        without_m0 = replace(form, suffix=f"{form.suffix}.no_m0")
        yield from [with_m0, without_m0] if chip.cdna else [form]


def _cache_policy(chip: Chip, verb: str) -> tuple[str, dict[str, Immediate]]:
    """The spelling and the immediates by which a load or a store steers the caches."""
    if chip.isa is Isa.GFX12:
        return f"{{th:{verb}}}{{scope:scope}}", {"th": Immediate(0, 2, 0), "scope": _SCOPE}
    flags = ("nt", "sc0", "sc1") if chip.cdna else ("glc", "slc", "dlc")
    return "".join(f"{{{flag}:flag}}" for flag in flags), dict.fromkeys(flags, FLAG)


def _access(
    chip: Chip, form: _Addressing, width: _Width, name: str, asm: str, *traits: Trait, **facts: Any
) -> Instruction:
    policy, immediates = _cache_policy(chip, "store" if Trait.STORE in traits else "load")
    return row(
        name,
        f"{asm}{{offset:named}}{policy}" + " lds" * (Trait.TO_LDS in traits and form.is_buffer),
        traits=(Trait.VMEM, *traits),
        immediates={"offset": form.offset(chip), **immediates},
        reads_state=(EXEC,),
        cost=Cost(ResourceKind.GLOBAL_MEM, occupancy=max(width.size, _DWORD), latency=500),
        **facts,
    )


def _names(chip: Chip, form: _Addressing, verb: str, width: _Width) -> tuple[str, str]:
    """Loom's key and mnemonic, which mix the spellings of the two architectures."""
    keyed = width.gfx11
    spoken = width.opcode(chip)
    if form.is_buffer:
        keyed = spoken = width.gfx9 if width.size == _DWORD else spoken if width.size > 2 else keyed
    if width.high_half:
        keyed = spoken = "b16_d16_hi"
    elif keyed == "b16":
        spoken = "short"
    suffix = form.suffix.replace(".", "_")
    by_pair = "_vaddr" * (form.locate is _from_pair)
    stem = f"{form.space}_{verb}"
    return f"{stem}_{keyed}{form.suffix}", f"{stem}_{spoken}{by_pair}{suffix}"


def _read(
    form: _Addressing, size: int, wave: Wavefront, *operands: Array, offset: int, **_cache: int
) -> Array:
    addresses, lanes = form.locate(wave, size, offset, *operands)
    return wave.load(wave.grid.memory, addresses, size, lanes, min(size, _DWORD))


def _load(chip: Chip, form: _Addressing, width: _Width) -> Instruction:
    name, mnemonic = _names(chip, form, "load", width)
    return _access(
        chip,
        form,
        width,
        name,
        f"{form.space}_load_{width.opcode(chip)} {{d}}, {form.asm.replace('DATA', '')}",
        meaning=partial(_read, form, width.size),
        results={"d": vgpr(width.units)},
        operands=form.operands,
        effects=Effect.READS_GLOBAL,
        counter=VM.name,
        mnemonic=mnemonic,
    )


def _store(chip: Chip, form: _Addressing, width: _Width) -> Instruction:
    position = 0 if form.is_buffer else 1
    part = Part.LOW16 if width.size == 2 and not width.high_half else Part.WHOLE
    operands = list(form.operands.items())
    operands.insert(position, ("value", vector(chip, width.units, part=part)))

    def meaning(wave: Wavefront, *values: Array, offset: int, **_cache: int) -> None:
        others = values[:position] + values[position + 1 :]
        addresses, lanes = form.locate(wave, width.size, offset, *others)
        data = values[position] >> 16 if width.high_half else values[position]
        wave.store(wave.grid.memory, addresses, data, width.size, lanes, min(width.size, _DWORD))

    name, mnemonic = _names(chip, form, "store", width)
    return _access(
        chip,
        form,
        width,
        name,
        f"{form.space}_store_{width.opcode(chip)} {form.asm.replace('DATA', '{value}, ')}",
        Trait.STORE,
        meaning=meaning,
        operands=dict(operands),
        effects=Effect.WRITES_GLOBAL,
        counter=chip.store_counter,
        mnemonic=mnemonic,
    )


def _atomic_add(chip: Chip, form: _Addressing, kind: str) -> Instruction:
    """It returns nothing, so it counts as a store. Its scope is the device."""
    position = 0 if form.is_buffer else 1
    operands = list(form.operands.items())
    operands.insert(position, ("value", V))

    def meaning(wave: Wavefront, *values: Array, offset: int) -> None:
        others = values[:position] + values[position + 1 :]
        addresses, lanes = form.locate(wave, _DWORD, offset, *others)
        data = values[position][lanes].view(np.float32 if kind == "f32" else np.uint32)
        wave.grid.memory.accumulate(wave.event, addresses[lanes], data)

    name = f"{form.space}_atomic_add_{kind}"
    opcode = name.removesuffix("_u32") if chip.cdna else name
    scope = " scope:SCOPE_DEV" * (chip.isa is Isa.GFX12)
    return row(
        name + form.suffix,
        f"{opcode} {form.asm.replace('DATA', '{value}, ')}{{offset:named}}{scope}",
        meaning,
        (Trait.VMEM, Trait.STORE),
        operands=dict(operands),
        immediates={"offset": form.offset(chip)},
        effects=Effect.READS_GLOBAL | Effect.WRITES_GLOBAL,
        reads_state=(EXEC,),
        counter=chip.store_counter,
        cost=Cost(ResourceKind.GLOBAL_MEM, occupancy=_DWORD, latency=500),
        mnemonic=name + form.suffix.replace(".", "_"),
    )


def _load_to_lds(chip: Chip, form: _Addressing, width: _Width) -> Instruction:
    """Lane l writes at m0 + offset + l * size. The offset moves the source address too."""

    def meaning(wave: Wavefront, *operands: Array, offset: int, **_cache: int) -> None:
        data = _read(form, width.size, wave, *operands[:-1], offset=offset)
        targets = integer(operands[-1]) + offset + wave.lane * width.size
        wave.store(wave.workgroup.shared, targets, data, width.size)

    opcode = f"buffer_load_{width.gfx9}" if form.is_buffer else f"global_load_lds_{width.gfx9}"
    return _access(
        chip,
        form,
        width,
        f"{form.space}_load_lds_{width.gfx9}{form.suffix}",
        f"{opcode} {form.asm.replace('DATA', '')}",
        Trait.STORE,
        Trait.TO_LDS,
        meaning=meaning,
        operands={**form.operands, "m0": LDS_BASE},
        effects=Effect.READS_GLOBAL | Effect.WRITES_SHARED,
        counter=VM.name,
    )


def _read_scalars(units: int, wave: Wavefront, *parts: Array, offset: int) -> int:
    address = np.array([sum(map(integer, parts)) + offset], np.uint64).astype(np.int64)
    return integer(wave.grid.memory.read(wave.event, address, units * _DWORD, _DWORD))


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


def _scalar_loads(chip: Chip, units: int) -> Iterator[Instruction]:
    name = "s_load_dword" + f"x{units}" * (units > 1)
    opcode = name if chip.cdna else f"s_load_b{32 * units}"
    head = f"{opcode} {{d}}, {{base}}"
    make = partial(
        row,
        meaning=partial(_read_scalars, units),
        traits=(Trait.SMEM,),
        results={"d": sgpr(units)},
        immediates={"offset": Immediate(0, 2**20 - 1, default=0)},
        effects=Effect.READS_GLOBAL,
        counter=chip.scalar_counter,
        cost=Cost(ResourceKind.SCALAR, occupancy=1, latency=100),
    )
    yield make(name, f"{head}, {{soffset}}{{offset:named}}", operands={"base": S2, "soffset": S})
    yield make(f"{name}_offset_only", f"{head}, {{offset}}", operands={"base": S2})
    if units == 1:
        yield make(f"{name}.part", f"{head}, {{offset}}", meaning=_read_part, operands={"base": S2})


def rows(chip: Chip) -> Iterator[Instruction]:
    for units in (1, 2, 4, 8, 16):
        yield from _scalar_loads(chip, units)
    for form in _addressings(chip):
        yield from (_load(chip, form, width) for width in _LOADS)
        yield from (_store(chip, form, width) for width in _STORES)
        yield from (_atomic_add(chip, form, kind) for kind in ("f32", "u32"))
    if chip.cdna:
        widths = (_WORDS[0], _WORDS[2]) if chip.has(Feature.CDNA4) else _WORDS[:1]
        yield from (_load_to_lds(chip, f, width) for f in (*_BUFFER, *_GLOBAL) for width in widths)
