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
from lowdialect.targets.numbers import Array, bits_of, floats, signed
from lowdialect.targets.nvptx.bulk import swizzled
from lowdialect.targets.nvptx.chips import WGMMA_GROUPS
from lowdialect.targets.nvptx.schema import B64, FLAG, b32, ordering, row
from lowdialect.targets.rows import Cost, Effect, Immediate, Instruction

if TYPE_CHECKING:
    from lowdialect.sim.nvptx.warp import Warp

_DTYPES = ("bf16", "f16")
BYTE_FLOATS = {"f8E4M3FN": "e4m3", "f8E5M2": "e5m2"}
K_MAJOR_TYPES = {**BYTE_FLOATS, "i8": "s8", "tf32": "tf32"}
"""PTX's names for the types that `wgmma` cannot transpose."""
_TF32_BITS = np.uint32(0xFFFFE000)
"""The tensor core ignores the rest of an f32, and so rounds towards zero."""
SWIZZLE_MODES = {0: 0, 128: 1, 64: 2, 32: 3}
"""A descriptor's top two bits, by the bytes of a swizzled row."""


@cache
def _accumulator_layout(columns: int) -> tuple[Array, Array]:
    """The row and column of each [register, lane] in a warp's 16 rows."""
    register, lane = np.indices((columns // 2, 32))
    return lane // 4 + 8 * (register // 2 % 2), 8 * (register // 4) + 2 * (lane % 4) + register % 2


def _elements(words: Array, dtype: str) -> Array:
    """The numbers in the rows of a contiguous matrix of 32-bit words."""
    if dtype == "tf32":
        return floats(words & _TF32_BITS)
    return words.view(numpy_dtype(dtype)).astype(np.int32 if dtype == "i8" else np.float32)


def _register_operand(registers: Array, rows: int, dtype: str) -> Array:
    """`rows` by 32 bytes. Each register is 8 rows by 16 bytes, and they go down first."""
    blocks = registers.reshape(2, rows // 8, 8, 4)
    return _elements(np.ascontiguousarray(blocks.transpose(1, 2, 0, 3)).reshape(rows, 8), dtype)


def _accumulate(lhs: Array, rhs_rows: Array, accumulator: Array | None) -> Array:
    product = (lhs @ rhs_rows.T)[_accumulator_layout(len(rhs_rows))]
    if product.dtype.kind == "i":
        return (product if accumulator is None else product + signed(accumulator)).view(np.uint32)
    return bits_of(product if accumulator is None else product + floats(accumulator))


def _mma_sync(dtype: str, warp: Warp, a: Array, b: Array, c: Array) -> Array:
    warp.require_all_lanes()
    return _accumulate(_register_operand(a, 16, dtype), _register_operand(b, 8, dtype), c)


def warp_rows() -> Iterator[Instruction]:
    for dtype, k in (("bf16", 16), ("f16", 16), ("tf32", 8)):
        yield row(
            f"mma.m16n8k{k}.{dtype}",
            f"mma.sync.aligned.m16n8k{k}.row.col.f32.{dtype}.{dtype}.f32 "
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
    matrix = _elements(data.view(np.uint32).reshape(len(chunks), -1), dtype)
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
        lhs = _register_operand(a, 16, dtype)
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


def _wgmma_k_major(
    columns: int, dtypes: tuple[str, str], warp: Warp, a: Array, b: Array, *c: Array
) -> Array:
    """The hardware accumulates fp8 in about 14 bits; this keeps all."""
    first = _start_wgmma(warp)
    if a.ndim > 1:
        lhs = _register_operand(a, 16, dtypes[0])
    else:
        lhs = _shared_operand(warp, a, range(first, first + 16), dtypes[0], 0)
    rhs_rows = _shared_operand(warp, b, range(columns), dtypes[1], 0)
    return _accumulate(lhs, rhs_rows, c[0] if c else None)


def _wgmma_k_major_row(
    columns: int, lhs: str, rhs: str, from_registers: bool, fresh: bool
) -> Instruction:
    """A `wgmma` on 8-bit or tf32 operands. It also takes 32 bytes of K, but cannot transpose."""
    shape = f"m64n{columns}k{8 if lhs == 'tf32' else 32}"
    types = ".".join(K_MAJOR_TYPES[each] for each in (lhs, rhs))
    result, signs = ("s32", "") if lhs == "i8" else ("f32", ", 1, 1")
    return replace(
        _wgmma_row(columns, "f16", from_registers, fresh),
        key=f"nvptx.wgmma.{shape}.{types}{'.rs' * from_registers}{'.zero' * fresh}",
        asm=f"wgmma.mma_async.sync.aligned.{shape}.{result}.{types} {{d}}, {{a}}, {{b}}, "
        f"{int(not fresh)}{signs};",
        meaning=partial(_wgmma_k_major, columns, (lhs, rhs)),
        immediates={},
    )


def warpgroup_rows() -> Iterator[Instruction]:
    operands = [(lhs, rhs, False) for lhs, rhs in product(BYTE_FLOATS, BYTE_FLOATS)]
    operands += [(each, each, rs) for each, rs in product(("i8", "tf32"), (False, True))]
    for columns, each, fresh in product(range(16, 257, 16), operands, (False, True)):
        yield _wgmma_k_major_row(columns, *each, fresh)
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
