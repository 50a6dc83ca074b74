"""Matrix instructions: a warp's `mma.sync`, and a warpgroup's asynchronous `wgmma`."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, lru_cache, partial
from itertools import product
from typing import TYPE_CHECKING

import numpy as np

from lowdialect.algorithms.op_desc import ResourceKind
from lowdialect.dtypes import numpy_dtype
from lowdialect.targets.numbers import Array, bits_of, floats, unpack
from lowdialect.targets.nvptx.bulk import swizzled
from lowdialect.targets.nvptx.chips import WGMMA_GROUPS
from lowdialect.targets.nvptx.schema import B64, FLAG, b32, ordering, row
from lowdialect.targets.rows import Cost, Effect, Immediate, Instruction

if TYPE_CHECKING:
    from lowdialect.sim.nvptx.warp import Warp

_DTYPES = ("bf16", "f16")
BYTE_FLOATS = {"f8E4M3FN": "e4m3", "f8E5M2": "e5m2"}
SWIZZLE_MODES = {0: 0, 128: 1, 64: 2, 32: 3}
"""A descriptor's top two bits, by the bytes of a swizzled row."""


@cache
def _accumulator_layout(columns: int) -> tuple[Array, Array]:
    """The row and column of each [register, lane] in a warp's 16 rows."""
    register, lane = np.indices((columns // 2, 32))
    return lane // 4 + 8 * (register // 2 % 2), 8 * (register // 4) + 2 * (lane % 4) + register % 2


def _lhs_matrix(registers: Array, dtype: str) -> Array:
    """A 16 x 16 operand; its items lie as a 16-column accumulator's registers do."""
    matrix = np.empty((16, 16), np.float32)
    matrix[_accumulator_layout(16)] = unpack(registers, dtype).T
    return matrix


def _accumulate(lhs: Array, rhs_rows: Array, accumulator: Array | None) -> Array:
    product = (lhs @ rhs_rows.T)[_accumulator_layout(len(rhs_rows))]
    return bits_of(product if accumulator is None else product + floats(accumulator))


def _mma_sync(dtype: str, warp: Warp, a: Array, b: Array, c: Array) -> Array:
    warp.require_all_lanes()
    # Lane 4n + q holds k = 2q, 2q + 1, 2q + 8 and 2q + 9 of column n.
    rhs_rows = unpack(b, dtype).reshape(8, 4, 2, 2).swapaxes(1, 2).reshape(8, 16)
    return _accumulate(_lhs_matrix(a, dtype), rhs_rows, c)


def warp_rows() -> Iterator[Instruction]:
    for dtype in _DTYPES:
        yield row(
            f"mma.m16n8k16.{dtype}",
            f"mma.sync.aligned.m16n8k16.row.col.f32.{dtype}.{dtype}.f32 "
            "{d}, {a}, {b}, {c};",
            partial(_mma_sync, dtype),
            results={"d": b32(4, tied="c")},
            operands={"a": b32(4), "b": b32(2), "c": b32(4)},
            effects=Effect.CONVERGENT,
            cost=Cost(ResourceKind.MMA_UNIT, occupancy=8, latency=32),
        )


@lru_cache(maxsize=4096)
def _operand_chunks(descriptor: int, rows: range, flip: int) -> Array:
    """The address of each 16 bytes of an operand, line by line."""
    start, leading, stride = ((descriptor >> shift & 0x3FFF) << 4 for shift in (0, 16, 32))
    width = next(width for width, mode in SWIZZLE_MODES.items() if mode == descriptor >> 62)
    # Memory holds lines of contiguous elements, eight lines to a group.
    lines, pairs = (range(16), rows[::8]) if flip else (rows, range(0, 16, 8))
    line = np.array(lines)[:, None]
    byte = 2 * np.array(pairs)
    if flip and not width:
        leading, stride = stride, leading
    pitch = width or 16
    at = start + line // 8 * stride + line % 8 * pitch + byte // pitch * leading + byte % pitch
    return swizzled(at, width)


def _shared_operand(warp: Warp, descriptor: Array, rows: range, dtype: str, flip: int) -> Array:
    """Read `rows` (along M or N) by 32 bytes (along K) through a matrix descriptor."""
    chunks = _operand_chunks(warp.uniform(descriptor), rows, flip)
    data = warp.workgroup.shared.read(warp.event, chunks.ravel(), 16)
    matrix = data.view(numpy_dtype(dtype)).reshape(len(chunks), -1).astype(np.float32)
    return matrix.T if flip else matrix


def _check_fenced(warp: Warp) -> None:
    """Refuse a `wgmma` on registers that were accessed since the last `wgmma.fence`."""
    for value in warp.op.operands:
        _, producer, written_at = content = warp.registers.contents[value]
        chained = producer is not None and producer.counter == WGMMA_GROUPS.name
        stale = content.data.ndim > 1 and not chained and written_at > (warp.mma_fenced_at or 0)
        if warp.mma_fenced_at is None or stale:
            raise warp.fault("needs an nvptx.wgmma.fence since its registers were last used")


def _start_wgmma(warp: Warp) -> int:
    """Check that a `wgmma` may start, and return the first of this warp's 16 rows."""
    warp.require_all_lanes()
    _check_fenced(warp)
    warp.event.bulk = True
    return warp.index % 4 * 16


def _wgmma(
    columns: int, dtype: str, warp: Warp, a: Array, b: Array, *c: Array, **flips: int
) -> Array:
    first = _start_wgmma(warp)
    if "transpose_a" in flips:
        lhs = _shared_operand(warp, a, range(first, first + 16), dtype, flips["transpose_a"])
    else:
        lhs = _lhs_matrix(a, dtype)
    rhs_rows = _shared_operand(warp, b, range(columns), dtype, flips["transpose_b"])
    return _accumulate(lhs, rhs_rows, c[0] if c else None)


def _fence(warp: Warp) -> None:
    warp.mma_fenced_at = warp.steps


def _wait(warp: Warp, pending: int) -> None:
    warp.wait_groups(WGMMA_GROUPS.name, pending)
    if warp.op.results:
        warp.mma_fenced_at = None


def _wgmma_row(columns: int, dtype: str, from_registers: bool, fresh: bool) -> Instruction:
    """A 16-bit `wgmma`. `.rs` takes A from registers, and `.zero` starts a new accumulator."""
    flips = ("transpose_b",) if from_registers else ("transpose_a", "transpose_b")
    shape = f"m64n{columns}k16"
    return row(
        f"wgmma.{shape}.{dtype}{'.rs' * from_registers}{'.zero' * fresh}",
        f"wgmma.mma_async.sync.aligned.{shape}.f32.{dtype}.{dtype} {{d}}, {{a}}, {{b}}, "
        f"{int(not fresh)}, 1, 1, {', '.join(f'{{{flip}}}' for flip in flips)};",
        partial(_wgmma, columns, dtype),
        results={"d": b32(columns // 2, tied=None if fresh else "c")},
        operands={"a": b32(4) if from_registers else B64, "b": B64}
        | ({} if fresh else {"c": b32(columns // 2)}),
        immediates=dict.fromkeys(flips, FLAG),
        effects=Effect.READS_SHARED | Effect.ORDERS,
        counter=WGMMA_GROUPS.name,
        cost=Cost(ResourceKind.MMA_UNIT, occupancy=columns // 2, latency=columns // 2 + 64),
    )


def _wgmma_fp8(
    columns: int, dtypes: tuple[str, str], warp: Warp, a: Array, b: Array, *c: Array
) -> Array:
    """The result of an fp8 `wgmma`. The hardware accumulates in about 14 bits; this keeps all."""
    first = _start_wgmma(warp)
    lhs = _shared_operand(warp, a, range(first, first + 16), dtypes[0], 0)
    rhs_rows = _shared_operand(warp, b, range(columns), dtypes[1], 0)
    return _accumulate(lhs, rhs_rows, c[0] if c else None)


def _wgmma_fp8_row(columns: int, lhs: str, rhs: str, fresh: bool) -> Instruction:
    """An fp8 `wgmma`. It goes twice as far along K as a 16-bit one, and cannot transpose."""
    name = f"m64n{columns}k32"
    types = f"{BYTE_FLOATS[lhs]}.{BYTE_FLOATS[rhs]}"
    return replace(
        _wgmma_row(columns, "f16", False, fresh),
        key=f"nvptx.wgmma.{name}.{types}{'.zero' * fresh}",
        asm=f"wgmma.mma_async.sync.aligned.{name}.f32.{types} {{d}}, {{a}}, {{b}}, "
        f"{int(not fresh)}, 1, 1;",
        meaning=partial(_wgmma_fp8, columns, (lhs, rhs)),
        immediates={},
    )


def warpgroup_rows() -> Iterator[Instruction]:
    for fp8_form in product(range(16, 257, 16), BYTE_FLOATS, BYTE_FLOATS, (False, True)):
        yield _wgmma_fp8_row(*fp8_form)
    for form in product(range(8, 257, 8), _DTYPES, (False, True), (False, True)):
        yield _wgmma_row(*form)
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
