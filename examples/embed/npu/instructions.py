"""The accelerator's instructions. It has one wave of 8 lanes, and each holds a row of a tile."""

from collections.abc import Callable, Iterator

import numpy as np

from lowdialect import ResourceKind
from lowdialect.sim import Wave
from lowdialect.targets import (
    Array,
    Cost,
    DescriptorSet,
    Effect,
    Immediate,
    Instruction,
    Processor,
    RegisterClass,
    Registers,
    bits_of,
    floats,
)
from npu.dialect import SIDE

SRAM_BYTES = 4096
DMA_IN = "dma_in"
ROW_BYTES = 4 * SIDE
TILE_BYTES = ROW_BYTES * SIDE

_SCALAR = Registers(("npu.s",))
_TILE = Registers(("npu.v",), SIDE)
_CHEAP = Cost(ResourceKind.SCALAR)
_ARITHMETIC: dict[str, Callable[[Array, Array], Array]] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "rem": np.mod,
    "max": np.maximum,
    "ge": np.greater_equal,
}


def _rows_at(wave: Wave, address: Array) -> Array:
    """Each lane's row of the tile at `address`."""
    return wave.uniform(address) + np.arange(wave.size) * ROW_BYTES


def _fetch(wave: Wave, source: Array, slot: Array) -> None:
    rows = wave.load(wave.grid.memory, _rows_at(wave, source), ROW_BYTES, align=4)
    wave.store(wave.workgroup.shared, _rows_at(wave, slot), rows, ROW_BYTES)


def _mac(wave: Wave, acc: Array, lhs: Array, rhs: Array) -> Array:
    # A value's first axis counts its registers, and its second the lanes: a tile's transpose.
    a, b = (wave.load(wave.workgroup.shared, _rows_at(wave, at), ROW_BYTES) for at in (lhs, rhs))
    return bits_of(floats(acc) + floats(b) @ floats(a))


def _store(wave: Wave, tile: Array, address: Array) -> None:
    wave.store(wave.grid.memory, _rows_at(wave, address), tile, ROW_BYTES, align=4)


def _arithmetic(name: str, function: Callable[[Array, Array], Array]) -> Instruction:
    return Instruction(
        key=f"npu.{name}",
        asm=f"{name} {{d}}, {{a}}, {{b}}",
        results={"d": _SCALAR},
        operands={"a": _SCALAR, "b": _SCALAR},
        meaning=lambda wave, a, b: function(a.astype(np.int64), b.astype(np.int64)),
        cost=_CHEAP,
    )


def _instructions() -> Iterator[Instruction]:
    yield from map(_arithmetic, _ARITHMETIC, _ARITHMETIC.values())
    yield Instruction(
        key="npu.li",
        asm="li {d}, {value}",
        results={"d": _SCALAR},
        immediates={"value": Immediate(-(2**31), 2**31 - 1)},
        constant="value",
        meaning=lambda wave, value: value,
        cost=_CHEAP,
    )
    yield Instruction(
        key="npu.zero",
        asm="zero {d}",
        results={"d": _TILE},
        meaning=lambda wave: 0,
        cost=_CHEAP,
    )
    # The counter makes it asynchronous: to touch its slot before a wait has retired it is a race.
    yield Instruction(
        key="npu.fetch",
        asm="fetch {source}, {slot}",
        operands={"source": _SCALAR, "slot": _SCALAR},
        effects=Effect.READS_GLOBAL | Effect.WRITES_SHARED,
        counter=DMA_IN,
        meaning=_fetch,
        cost=Cost(ResourceKind.GLOBAL_MEM),
    )
    yield Instruction(
        key="npu.wait",
        asm="wait {pending}",
        immediates={"pending": Immediate(0, 63)},
        effects=Effect.ORDERS,
        meaning=lambda wave, pending: wave.retire(DMA_IN, keep=pending),
        cost=_CHEAP,
    )
    yield Instruction(
        key="npu.mac",
        asm="mac {d}, {acc}, {lhs}, {rhs}",
        results={"d": _TILE},
        operands={"acc": _TILE, "lhs": _SCALAR, "rhs": _SCALAR},
        effects=Effect.READS_SHARED,
        meaning=_mac,
        cost=Cost(ResourceKind.MMA_UNIT),
    )
    yield Instruction(
        key="npu.store",
        asm="store {tile}, {address}",
        operands={"tile": _TILE, "address": _SCALAR},
        effects=Effect.WRITES_GLOBAL,
        meaning=_store,
        cost=Cost(ResourceKind.GLOBAL_MEM),
    )


INSTRUCTIONS = DescriptorSet(
    key="npu.core",
    processors=(Processor("npu", wave_sizes=(SIDE,), shared_bytes=SRAM_BYTES),),
    register_classes=(
        RegisterClass("npu.s", 64, per_lane=False),
        RegisterClass("npu.v", 32, per_lane=True),
    ),
    instructions=_instructions,
)
