"""Matrix instructions: a warp's `mma.sync`, and a warpgroup's asynchronous `wgmma`."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from itertools import product, starmap
from typing import TYPE_CHECKING

import numpy as np

from lowdialect.algorithms.op_desc import ResourceKind
from lowdialect.targets.numbers import Array, bits_of, floats, signed
from lowdialect.targets.nvptx.chips import WGMMA_GROUPS
from lowdialect.targets.nvptx.operands import (
    BYTE_FLOATS,
    CHUNK,
    ELEMENT_BYTES,
    K_BYTES,
    elements,
    operand_chunks,
)
from lowdialect.targets.nvptx.schema import B64, FLAG, b32, ordering, row
from lowdialect.targets.rows import Cost, Effect, Immediate, Instruction

if TYPE_CHECKING:
    from lowdialect.sim.nvptx.warp import Warp
    from lowdialect.sim.ordering import WaveEvent
    from lowdialect.sim.wave import Workgroup

_HALVES = (("bf16", "bf16"), ("f16", "f16"))
_BYTES = tuple(product(BYTE_FLOATS.values(), repeat=2))
_I8 = ("s8", "s8")
_TF32 = ("tf32", "tf32")

Types = tuple[str, ...]
"""What PTX calls the elements of A and of B."""


@cache
def _accumulator_layout(columns: int) -> tuple[Array, Array]:
    """The row and column of each [register, lane] in a warp's 16 rows."""
    register, lane = np.indices((columns // 2, 32))
    return lane // 4 + 8 * (register // 2 % 2), 8 * (register // 4) + 2 * (lane % 4) + register % 2


def _register_operand(registers: Array, rows: int, kind: str) -> Array:
    """`rows` by 32 bytes. Each register is 8 rows by 16 bytes, and they go down first."""
    blocks = registers.reshape(2, rows // 8, 8, 4)
    return elements(blocks.transpose(1, 2, 0, 3).reshape(rows, 8), kind)


def _accumulate(lhs: Array, rhs_rows: Array, accumulator: Array | None) -> Array:
    product = (lhs @ rhs_rows.T)[_accumulator_layout(len(rhs_rows))]
    if product.dtype.kind == "i":
        return (product if accumulator is None else product + signed(accumulator)).view(np.uint32)
    return bits_of(product if accumulator is None else product + floats(accumulator))


def _mma_sync(types: Types, warp: Warp, a: Array, b: Array, c: Array) -> Array:
    warp.require_all_lanes()
    return _accumulate(_register_operand(a, 16, types[0]), _register_operand(b, 8, types[1]), c)


def _saturating_mma_sync(warp: Warp, a: Array, b: Array, c: Array) -> Array:
    product = signed(_mma_sync(_I8, warp, a, b, np.zeros_like(c))).astype(np.int64)
    return np.asarray((product + signed(c)).clip(-(2**31), 2**31 - 1))


def _mma_sync_row(types: Types) -> Instruction:
    element_bytes = ELEMENT_BYTES[types[0]]
    shape = f"m16n8k{K_BYTES // element_bytes}"
    return row(
        f"mma.{shape}.{'.'.join(types) if element_bytes == 1 else types[0]}",
        f"mma.sync.aligned.{shape}.row.col.f32.{'.'.join(types)}.f32 {{d}}, {{a}}, {{b}}, {{c}};",
        partial(_mma_sync, types),
        results={"d": b32(4, tied="c")},
        operands={"a": b32(4), "b": b32(2), "c": b32(4)},
        effects=Effect.CONVERGENT,
        cost=Cost(ResourceKind.MMA_UNIT, occupancy=8, latency=32),
    )


def warp_rows() -> Iterator[Instruction]:
    yield from map(_mma_sync_row, (*_HALVES, _TF32))
    yield replace(
        _mma_sync_row(_I8),
        key="nvptx.mma.m16n8k32.s8.s8.satfinite",
        asm="mma.sync.aligned.m16n8k32.row.col.satfinite.s32.s8.s8.s32 {d}, {a}, {b}, {c};",
        meaning=_saturating_mma_sync,
    )


def fp8_warp_rows() -> Iterator[Instruction]:
    return map(_mma_sync_row, _BYTES)


def shared_operand(
    event: WaveEvent, block: Workgroup, descriptor: int, rows: range, kind: str, transposed: bool
) -> Array:
    """Read `rows` (along M or N) by 32 bytes (along K) through a matrix descriptor."""
    chunks = operand_chunks(descriptor, rows, ELEMENT_BYTES[kind], transposed)
    data = block.shared.read(event, chunks.ravel(), CHUNK)
    matrix = elements(data.reshape(len(chunks), -1), kind)
    return matrix.T if transposed else matrix


def _check_fenced(warp: Warp) -> None:
    """Refuse a `wgmma` on registers that were accessed since the last `wgmma.fence`."""
    for value in warp.op.operands:
        data, producer, written_at = warp.registers.contents[value]
        chained = producer is not None and producer.counter == WGMMA_GROUPS.name
        stale = data.ndim > 1 and not chained and written_at > (warp.mma_fenced_at or 0)
        if warp.mma_fenced_at is None or stale:
            raise warp.fault("needs an nvptx.wgmma.fence since its registers were last used")


def _wgmma(
    columns: int, types: Types, warp: Warp, a: Array, b: Array, *c: Array, **flips: int
) -> Array:
    """With fp8 operands the hardware accumulates in about 14 bits; this keeps all."""

    def read(descriptor: Array, rows: range, kind: str, flip: str) -> Array:
        bits = warp.uniform(descriptor)
        return shared_operand(warp.event, warp.workgroup, bits, rows, kind, bool(flips.get(flip)))

    warp.require_all_lanes()
    _check_fenced(warp)
    warp.event.bulk = True
    first = warp.index % 4 * 16
    if a.ndim > 1:
        lhs = _register_operand(a, 16, types[0])
    else:
        lhs = read(a, range(first, first + 16), types[0], "transpose_a")
    rhs_rows = read(b, range(columns), types[1], "transpose_b")
    return _accumulate(lhs, rhs_rows, c[0] if c else None)


def _fence(warp: Warp) -> None:
    warp.mma_fenced_at = warp.steps


def _wait(warp: Warp, pending: int) -> None:
    warp.wait_groups(WGMMA_GROUPS.name, pending)
    if warp.op.results:
        warp.mma_fenced_at = None


def _wgmma_row(columns: int, types: Types, from_registers: bool, fresh: bool) -> Instruction:
    """`.rs` takes A from registers, and `.zero` starts a new accumulator."""
    element_bytes = ELEMENT_BYTES[types[0]]
    # Only 16-bit operands in shared memory can be transposed.
    flips = ("transpose_a", "transpose_b")[from_registers:] if element_bytes == 2 else ()
    result, signs = ("s32", "") if types == _I8 else ("f32", ", 1, 1")
    shape = f"m64n{columns}k{K_BYTES // element_bytes}"
    return row(
        f"wgmma.{shape}.{types[0] if element_bytes == 2 else '.'.join(types)}"
        f"{'.rs' * from_registers}{'.zero' * fresh}",
        f"wgmma.mma_async.sync.aligned.{shape}.{result}.{'.'.join(types)} {{d}}, {{a}}, {{b}}, "
        f"{int(not fresh)}{signs}{''.join(f', {{{flip}}}' for flip in flips)};",
        partial(_wgmma, columns, types),
        results={"d": b32(columns // 2, tied=None if fresh else "c")},
        operands={"a": b32(4) if from_registers else B64, "b": B64}
        | ({} if fresh else {"c": b32(columns // 2)}),
        immediates=dict.fromkeys(flips, FLAG),
        effects=Effect.READS_SHARED | Effect.ORDERS,
        counter=WGMMA_GROUPS.name,
        cost=Cost(ResourceKind.MMA_UNIT, occupancy=columns // 2, latency=columns // 2 + 64),
    )


def warpgroup_rows() -> Iterator[Instruction]:
    either = (False, True)
    yield from starmap(_wgmma_row, product(range(16, 257, 16), _BYTES, [False], either))
    yield from starmap(_wgmma_row, product(range(16, 257, 16), [_I8, _TF32], either, either))
    yield from starmap(_wgmma_row, product(range(8, 257, 8), _HALVES, either, either))
    # Only imported kernels have these forms, and Triton's tiles are powers of two.
    yield from starmap(_wgmma_row, product((16, 32, 64, 128, 256), _BYTES, [True], either))
    yield ordering("wgmma.fence", "wgmma.fence.sync.aligned;", _fence)
    yield ordering(
        "wgmma.commit_group",
        "wgmma.commit_group.sync.aligned;",
        lambda warp: warp.commit_group(),
        counter=WGMMA_GROUPS.name,
    )
    yield ordering(
        "wgmma.wait_group",
        "wgmma.wait_group.sync.aligned {pending};",
        _wait,
        immediates={"pending": Immediate(0, WGMMA_GROUPS.limit)},
        passes_through=True,
    )
