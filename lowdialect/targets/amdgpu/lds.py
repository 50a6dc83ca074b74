"""Reads and writes of LDS, the memory that a workgroup shares."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from lowdialect.algorithms.op_desc import ResourceKind
from lowdialect.targets.amdgpu.chips import EXEC, LGKM, Chip, Feature
from lowdialect.targets.amdgpu.schema import (
    HALF,
    LDS_BASE,
    V2,
    Function,
    Trait,
    V,
    integer,
    row,
    vector,
    vgpr,
)
from lowdialect.targets.numbers import Array
from lowdialect.targets.rows import Cost, Effect, Immediate, Instruction, Part

if TYPE_CHECKING:
    from lowdialect.sim.amdgpu.wave import Wavefront

_OFFSET = {"offset": Immediate(0, 0xFFFF, default=0)}
_OFFSET_PAIR = dict.fromkeys(("offset0", "offset1"), Immediate(0, 0xFF, default=0))
"""These count elements, not bytes."""


def _read(size: int, wave: Wavefront, address: Array, offset: int) -> Array:
    return wave.load(wave.workgroup.shared, address + offset, size)


def _write(size: int, wave: Wavefront, address: Array, value: Array, offset: int) -> None:
    wave.store(wave.workgroup.shared, address + offset, value, size)


def _read_two(size: int, wave: Wavefront, address: Array, offset0: int, offset1: int) -> Array:
    return np.vstack([_read(size, wave, address, size * index) for index in (offset0, offset1)])


def _write_two(
    size: int, wave: Wavefront, address: Array, *values: Array, offset0: int, offset1: int
) -> None:
    for value, index in zip(values, (offset0, offset1), strict=True):
        _write(size, wave, address, value, size * index)


def _read_transposed(wave: Wavefront, address: Array, offset: int) -> Array:
    """Sixteen lanes fetch a 4 x 16 matrix, four lanes to a row, and each gets one column."""
    if not wave.active.all():
        raise wave.fault("must be run by all lanes")
    fetched = np.ascontiguousarray(_read(8, wave, address, offset).T).view(np.uint16)
    columns = np.ascontiguousarray(fetched.reshape(-1, 4, 16).swapaxes(1, 2))
    return columns.view(np.uint32).reshape(-1, 2).T


def _access(chip: Chip, name: str, size: int, meaning: Function, **facts: Any) -> Instruction:
    """A row that moves `size` bytes for each lane. It is a read if it has a result."""
    is_read = "results" in facts
    facts.setdefault("operands", {"address": V})
    facts.setdefault("immediates", _OFFSET)
    facts.setdefault("effects", Effect.READS_SHARED if is_read else Effect.WRITES_SHARED)
    renamed = name.replace("read", "load").replace("write", "store").replace("2_b", "_2addr_b")
    opcode = name if chip.cdna else renamed
    named = (*facts.get("results", ()), *facts["operands"])
    registers = [register for register in named if register not in ("low", "m0")]
    traits = [Trait.LDS, *facts.pop("traits", ()), *[Trait.STORE] * (not is_read)]
    modifiers = "".join(f"{{{immediate}:named}}" for immediate in facts["immediates"])
    passes = len(chip.bank_groups(size, write=not is_read))
    return row(
        name,
        f"{opcode} {', '.join(f'{{{register}}}' for register in registers)}{modifiers}",
        meaning,
        traits,
        reads_state=(EXEC,),
        counter=LGKM.name,
        cost=Cost(ResourceKind.LDS, occupancy=passes, latency=64),
        **facts,
    )


def _whole_registers(chip: Chip, size: int) -> Iterator[Instruction]:
    bits = 8 * size
    units = size // 4
    value = vector(chip, units)
    yield _access(chip, f"ds_read_b{bits}", size, partial(_read, size), results={"d": vgpr(units)})
    operands = {"address": V, "value": value}
    yield _access(chip, f"ds_write_b{bits}", size, partial(_write, size), operands=operands)
    if size < 16:
        pair = partial(_access, chip, size=2 * size, immediates=_OFFSET_PAIR)
        results = {"d": vgpr(2 * units)}
        yield pair(f"ds_read2_b{bits}", meaning=partial(_read_two, size), results=results)
        operands = {"address": V, "value0": vgpr(units), "value1": vgpr(units)}
        yield pair(f"ds_write2_b{bits}", meaning=partial(_write_two, size), operands=operands)


def _bytes(chip: Chip) -> Iterator[Instruction]:
    yield _access(chip, "ds_read_u8", 1, partial(_read, 1), results={"d": V})
    yield _access(chip, "ds_write_b8", 1, partial(_write, 1), operands={"address": V, "value": V})


def _halves(chip: Chip) -> Iterator[Instruction]:
    yield _access(chip, "ds_read_u16", 2, partial(_read, 2), results={"d": V})
    operands = {"address": V, "value": vector(chip, part=Part.LOW16)}
    yield _access(chip, "ds_write_b16", 2, partial(_write, 2), operands=operands)
    yield _access(
        chip,
        "ds_write_b16_d16_hi",
        2,
        lambda wave, address, value, offset: _write(2, wave, address, value >> 16, offset),
        operands={"address": V, "value": vector(chip)},
    )
    # With ECC on, CDNA's loads into half a register clear the other half.
    if not chip.cdna:
        yield _access(chip, "ds_load_u16_d16", 2, partial(_read, 2), results={"d": HALF})
        yield _access(
            chip,
            "ds_load_u16_d16_hi",
            2,
            lambda wave, low, address, offset: _read(2, wave, address, offset) << 16 | low & 0xFFFF,
            results={"d": vgpr(tied="low")},
            operands={"low": HALF, "address": V},
            once_reversed=True,
        )


def _read_by_lane(wave: Wavefront, m0: Array, offset: int) -> Array:
    return _read(4, wave, integer(m0) % 2**16 + 4 * wave.lane, offset)


def _write_by_lane(wave: Wavefront, value: Array, m0: Array, offset: int) -> None:
    _write(4, wave, integer(m0) % 2**16 + 4 * wave.lane, value, offset)


def _by_lane(chip: Chip) -> Iterator[Instruction]:
    """These need no address: lane l has the word at m0 + offset + 4 * l."""
    make = partial(_access, chip, size=4, traits=[Trait.USES_M0])
    base = {"m0": LDS_BASE}
    yield make("ds_write_addtid_b32", meaning=_write_by_lane, operands={"value": V, **base})
    yield make("ds_read_addtid_b32", meaning=_read_by_lane, results={"d": V}, operands=base)


def rows(chip: Chip) -> Iterator[Instruction]:
    yield from _bytes(chip)
    yield from _halves(chip)
    yield from _by_lane(chip)
    for size in (4, 8, 16):
        yield from _whole_registers(chip, size)
    if chip.has(Feature.CDNA4):
        yield _access(
            chip,
            "ds_read_b64_tr_b16",
            8,
            _read_transposed,
            results={"d": V2},
            effects=Effect.READS_SHARED | Effect.CONVERGENT,
        )
