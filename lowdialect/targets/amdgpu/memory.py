"""Buffer, global and flat loads and stores.

Each is an `Addressing` crossed with a direction (load, store, or load into LDS) and a width.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from lowdialect.algorithms.integers import ceil_div
from lowdialect.targets.amdgpu.addressing import BUFFER, GLOBAL, SCOPE, Addressing, addressings
from lowdialect.targets.amdgpu.chips import VM, Chip, Feature, Isa
from lowdialect.targets.amdgpu.schema import (
    FLAG,
    LDS_BASE,
    Trait,
    integer,
    sign_extended,
    vector,
    vgpr,
)
from lowdialect.targets.numbers import Array
from lowdialect.targets.rows import Effect, Immediate, Instruction, Part

if TYPE_CHECKING:
    from lowdialect.sim.amdgpu.wave import Wavefront

_DWORD = 4


class _Width(NamedTuple):
    size: int
    rdna: str
    cdna: str
    key: str = ""
    """Where Loom's key has neither spelling."""

    def opcode(self, chip: Chip) -> str:
        return self.cdna if chip.cdna else self.rdna

    @property
    def units(self) -> int:
        return ceil_div(self.size, _DWORD)


_NARROW_LOADS = (
    *(_Width(1, "u8", "ubyte"), _Width(1, "i8", "sbyte")),
    *(_Width(2, "u16", "ushort"), _Width(2, "i16", "sshort")),
)
_WORDS = (
    *(_Width(4, "b32", "dword"), _Width(8, "b64", "dwordx2")),
    *(_Width(12, "b96", "dwordx3"), _Width(16, "b128", "dwordx4")),
)
_TO_LOW_HALF = _Width(2, "d16_b16", "short_d16", key="b16_d16")
_FROM_HIGH_HALF = _Width(2, "d16_hi_b16", "short_d16_hi", key="b16_d16_hi")
_STORES = (_Width(1, "b8", "byte"), _Width(2, "b16", "short"), _FROM_HIGH_HALF, *_WORDS)


def _cache_policy(chip: Chip, verb: str) -> tuple[str, dict[str, Immediate]]:
    """The spelling and the immediates by which a load or a store steers the caches."""
    if chip.isa is Isa.GFX12:
        return f"{{th:{verb}}}{{scope:scope}}", {"th": Immediate(0, 2, default=0), "scope": SCOPE}
    flags = ("nt", "sc0", "sc1") if chip.cdna else ("glc", "slc", "dlc")
    return "".join(f"{{{flag}:flag}}" for flag in flags), dict.fromkeys(flags, FLAG)


def _access(
    chip: Chip, form: Addressing, width: _Width, name: str, asm: str, *traits: Trait, **facts: Any
) -> Instruction:
    policy, immediates = _cache_policy(chip, "store" if Trait.STORE in traits else "load")
    asm += policy + " lds" * (Trait.TO_LDS in traits and form.is_buffer)
    return form.row(chip, name, asm, width.size, *traits, immediates=immediates, **facts)


def _names(chip: Chip, form: Addressing, verb: str, width: _Width) -> tuple[str, str]:
    """Loom's key and mnemonic, which mix the spellings of the two architectures."""
    keyed = width.key or width.rdna
    spoken = width.opcode(chip)
    if form.is_buffer and width.size >= _DWORD:
        keyed = spoken = width.cdna if width.size == _DWORD else spoken
    elif keyed == "b16":
        spoken = "short"
    elif form.is_buffer or width is _FROM_HIGH_HALF:
        spoken = keyed
    suffix = form.suffix.replace(".", "_")
    by_pair = "_vaddr" * (form.space == "global" and "saddr" not in form.operands)
    stem = f"{form.space}_{verb}"
    return f"{stem}_{keyed}{form.suffix}", f"{stem}_{spoken}{by_pair}{suffix}"


def _read(
    form: Addressing, width: _Width, wave: Wavefront, *operands: Array, offset: int, **_cache: int
) -> Array:
    addresses, lanes = form.locate(wave, width.size, offset, *operands)
    data = wave.load(wave.grid.memory, addresses, width.size, lanes, min(width.size, _DWORD))
    return sign_extended(data, 8 * width.size) if width.rdna.startswith("i") else data


def _load(chip: Chip, form: Addressing, width: _Width) -> Instruction:
    name, mnemonic = _names(chip, form, "load", width)
    return _access(
        chip,
        form,
        width,
        name,
        f"{form.space}_load_{width.opcode(chip)} {{d}}, {form.spelled()}",
        meaning=partial(_read, form, width),
        results={"d": vgpr(width.units, part=Part.LOW16 if width is _TO_LOW_HALF else Part.WHOLE)},
        operands=form.operands,
        effects=Effect.READS_GLOBAL,
        counter=VM.name,
        mnemonic=mnemonic,
    )


def _store(chip: Chip, form: Addressing, width: _Width) -> Instruction:
    part = Part.LOW16 if width.size <= 2 and width is not _FROM_HIGH_HALF else Part.WHOLE

    def meaning(wave: Wavefront, *values: Array, offset: int, **_cache: int) -> None:
        value, place = form.without_value(values)
        addresses, lanes = form.locate(wave, width.size, offset, *place)
        data = value >> 16 if width is _FROM_HIGH_HALF else value
        wave.store(wave.grid.memory, addresses, data, width.size, lanes, min(width.size, _DWORD))

    name, mnemonic = _names(chip, form, "store", width)
    return _access(
        chip,
        form,
        width,
        name,
        f"{form.space}_store_{width.opcode(chip)} {form.spelled('{value}, ')}",
        Trait.STORE,
        meaning=meaning,
        operands=form.with_value(vector(chip, width.units, part=part)),
        effects=Effect.WRITES_GLOBAL,
        counter=chip.store_counter,
        mnemonic=mnemonic,
    )


def _load_to_lds(chip: Chip, form: Addressing, width: _Width) -> Instruction:
    """Lane l writes at m0 + offset + l * 4, or l * 16 if it loads more than a dword.

    A narrow load is extended to a dword. The offset moves the source address too.
    """
    stride = _DWORD if width.units == 1 else 16

    def meaning(wave: Wavefront, *operands: Array, offset: int, **_cache: int) -> None:
        data = _read(form, width, wave, *operands[:-1], offset=offset)
        targets = integer(operands[-1]) + offset + wave.lane * stride
        wave.store(wave.workgroup.shared, targets, data, width.units * _DWORD, align=stride)

    opcode = f"buffer_load_{width.cdna}" if form.is_buffer else f"global_load_lds_{width.cdna}"
    return _access(
        chip,
        form,
        width,
        f"{form.space}_load_lds_{width.cdna}{form.suffix}",
        f"{opcode} {form.spelled()}",
        Trait.STORE,
        Trait.TO_LDS,
        Trait.USES_M0,
        meaning=meaning,
        operands={**form.operands, "m0": LDS_BASE},
        effects=Effect.READS_GLOBAL | Effect.WRITES_SHARED,
        counter=VM.name,
    )


def rows(chip: Chip) -> Iterator[Instruction]:
    # With ECC on, CDNA's loads into half a register clear the other half.
    loads = (*_NARROW_LOADS, *_WORDS, *(() if chip.cdna else (_TO_LOW_HALF,)))
    for form in addressings(chip):
        yield from (_load(chip, form, width) for width in loads)
        yield from (_store(chip, form, width) for width in _STORES)
    if chip.cdna:
        widths = (*_NARROW_LOADS, _WORDS[0], *(_WORDS[2:] if chip.has(Feature.CDNA4) else ()))
        yield from (_load_to_lds(chip, f, width) for f in (*BUFFER, *GLOBAL) for width in widths)
