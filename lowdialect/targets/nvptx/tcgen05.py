"""Blackwell's tensor cores: tensor memory, its loads and stores, and the multiplies into it.

A `.pair` row is `cta_group::2`, which spans the blocks of ranks 2i and 2i + 1.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import product
from typing import TYPE_CHECKING

import numpy as np

from lowdialect.algorithms.op_desc import ResourceKind
from lowdialect.targets.numbers import Array
from lowdialect.targets.nvptx.mma import shared_operand
from lowdialect.targets.nvptx.operands import K_BYTES, elements
from lowdialect.targets.nvptx.schema import (
    B32,
    B64,
    OFFSET,
    PRED,
    b32,
    changes_nothing,
    ordering,
    row,
    vector,
    with_mask,
)
from lowdialect.targets.nvptx.tensor_layouts import (
    ALLOCATIONS,
    COLUMNS,
    DESCRIPTOR_VERSION,
    KINDS,
    LANE_SHIFT,
    LANES,
    SHAPES,
    InstructionDescriptor,
    accumulator_cells,
    register_cells,
)
from lowdialect.targets.rows import Cost, Effect, Immediate, Instruction

if TYPE_CHECKING:
    from lowdialect.sim.nvptx.warp import Warp
    from lowdialect.sim.wave import Blocking, Workgroup

_GROUPS = {"": 1, ".pair": 2}
_COLUMN_COUNT = Immediate(ALLOCATIONS[0], ALLOCATIONS[-1], choices=frozenset(ALLOCATIONS))
_MOST_REGISTERS = 128
_UNUSED_DESCRIPTOR_BITS = 0x3FFF_C000_C000_C000
"""Beside the version: the base offset, absolute strides, and the swizzle of 32-byte units."""


def _together(
    warp: Warp, blocks: Sequence[Workgroup], action: Callable[[list[Warp]], int]
) -> Blocking[int]:
    """Wait for a warp of each block to come to this instruction, and then act once for all.

    PTX says only that either warp may block, so meeting here orders no other access.
    """
    warps, outcome = blocks[0].state.setdefault(action.__name__, ([], []))
    if any(other.workgroup is warp.workgroup for other in warps):
        raise warp.fault("is the second of its block to get here before one of the peer block")
    warps.append(warp)
    if len(warps) == len(blocks):
        del blocks[0].state[action.__name__]
        outcome.append(action(warps))
    yield from warp.until(lambda: bool(outcome), lambda: "the same instruction in the peer block")
    return int(outcome[0])


def _allocate(group: int, warp: Warp, slot: Array, columns: int, offset: int) -> Blocking[None]:
    warp.require_all_lanes()
    blocks = warp.cta_group(group)
    memory = warp.tensor_memory()
    memory.check_request(warp, columns)

    def take(warps: list[Warp]) -> int:
        if (first := memory.vacancy(columns)) is None:
            raise warp.fault("loses its columns to another warp of its block")
        for each in warps:
            each.tensor_memory().allocate(each.op, first, columns)
        return first

    yield from warp.until(
        lambda: memory.vacancy(columns) is not None,
        lambda: f"tensor memory, which has no {columns} free columns",
    )
    address = np.array([[(yield from _together(warp, blocks, take))]], np.uint32)
    at = np.array([warp.uniform(slot) + offset])
    warp.workgroup.shared.write(warp.event, at, address.view(np.uint8))


def _free(group: int, warp: Warp, address: Array, columns: int) -> Blocking[None]:
    warp.require_all_lanes()
    blocks = warp.cta_group(group)
    first = warp.uniform(address)
    for block in blocks:
        warp.tensor_memory(block).check_free(warp, first, columns)

    def release(warps: list[Warp]) -> int:
        for each in warps:
            each.tensor_memory().check_free(each, first, columns)
            each.tensor_memory().free(first)
        return first

    yield from _together(warp, blocks, release)


def _relinquish(group: int, warp: Warp) -> None:
    warp.require_all_lanes()
    warp.cta_group(group)
    warp.tensor_memory().relinquished = True


def _allocation_rows(suffix: str, group: int) -> Iterator[Instruction]:
    form = f"cta_group::{group}.sync.aligned"
    yield ordering(
        f"tcgen05.alloc{suffix}",
        f"tcgen05.alloc.{form}.shared::cta.b32 [{{slot}}+{{offset}}], {{columns}};",
        partial(_allocate, group),
        operands={"slot": B32},
        immediates={"columns": _COLUMN_COUNT, "offset": OFFSET},
    )
    yield ordering(
        f"tcgen05.dealloc{suffix}",
        f"tcgen05.dealloc.{form}.b32 {{address}}, {{columns}};",
        partial(_free, group),
        operands={"address": B32},
        immediates={"columns": _COLUMN_COUNT},
    )
    yield ordering(
        f"tcgen05.relinquish_alloc_permit{suffix}",
        f"tcgen05.relinquish_alloc_permit.{form};",
        partial(_relinquish, group),
    )


def _own_cells(warp: Warp, address: Array, offset: int, cells: tuple[Array, Array]) -> Array:
    """The cells of a load or a store, which must lie in the warp's own quarter of the lanes."""
    warp.require_all_lanes()
    start = warp.uniform(address) + offset
    first = start >> LANE_SHIFT
    last = first + int(cells[0].max())
    own = warp.index % 4 * 32
    if not own <= first <= last < own + 32:
        cause = f"accesses lanes {first} to {last} of tensor memory"
        raise warp.fault(f"{cause}, but this warp has only lanes {own} to {own + 31}")
    return warp.tensor_memory().locate(warp, start, *cells)


def _load(
    shape: str, registers: int, warp: Warp, address: Array, offset: int, half: int = 0
) -> Array:
    """Its registers may be used at once. Only a write to its cells needs `wait::ld`."""
    at = _own_cells(warp, address, offset, register_cells(shape, registers, half))
    return warp.tensor_memory().cells.read(warp.enqueue("tcgen05.ld"), at).squeeze()


def _store(
    shape: str, registers: int, warp: Warp, address: Array, value: Array, offset: int, half: int = 0
) -> None:
    at = _own_cells(warp, address, offset, register_cells(shape, registers, half))
    warp.tensor_memory().cells.write(warp.enqueue("tcgen05.st"), at, np.atleast_2d(value))


def _wait(queue: str, warp: Warp) -> None:
    warp.require_all_lanes()
    warp.retire(queue, 0)


def _transfer_rows(shape: str, repeats: int) -> Iterator[Instruction]:
    registers = SHAPES[shape] * repeats
    form = f"sync.aligned.{shape}.x{repeats}.b32"
    place = "[{address}+{offset}]"
    immediates = {"offset": OFFSET}
    if shape == "16x32bx2":
        place += ", {half}"
        immediates = {"half": Immediate(0, COLUMNS - 1), **immediates}
    facts = {
        "immediates": immediates,
        "effects": Effect.ORDERS | Effect.CONVERGENT,
        "cost": Cost(ResourceKind.LDS, occupancy=registers, latency=registers + 32),
    }
    yield row(
        f"tcgen05.ld.{shape}.x{repeats}",
        f"tcgen05.ld.{form} {vector('d', registers)}, {place};",
        partial(_load, shape, registers),
        results={"d": b32(registers)},
        operands={"address": B32},
        **facts,
    )
    yield row(
        f"tcgen05.st.{shape}.x{repeats}",
        f"tcgen05.st.{form} {place}, {vector('value', registers)};",
        partial(_store, shape, registers),
        operands={"address": B32, "value": b32(registers)},
        **facts,
    )


def _decoded(warp: Warp, bits: int, kind: str, group: int) -> InstructionDescriptor:
    try:
        return InstructionDescriptor.decode(bits, kind, group)
    except ValueError as cause:
        raise warp.fault(f"has a bad instruction descriptor, {bits:#010x}: {cause}") from None


def _matrix_descriptor(warp: Warp, bits: int, operand: str) -> int:
    if stray := (bits & _UNUSED_DESCRIPTOR_BITS) ^ DESCRIPTOR_VERSION:
        cause = f"its bits {stray:#x} select a mode that is not simulated, or none at all"
        if not bits & DESCRIPTOR_VERSION:
            cause = "bit 46 must be set, unlike for wgmma"
        raise warp.fault(f"has a bad matrix descriptor for {operand}, {bits:#018x}: {cause}")
    return bits


def _lhs_cells(warp: Warp, shape: InstructionDescriptor, group: int) -> tuple[Array, Array]:
    """Where A lies in tensor memory: each row in its lane of the accumulator, packed along K."""
    if shape.transpose_a:
        raise warp.fault("cannot transpose an A that lies in tensor memory")
    if group == 2 and shape.m != 2 * LANES:
        raise warp.fault("is not simulated for a pair with M = 128 and A in tensor memory")
    return accumulator_cells(group, shape.m, K_BYTES // 4)


def _multiply(
    kind: str, group: int, is_lhs_shared: bool, warp: Warp, *operands: Array, offset: int
) -> None:
    blocks = warp.cta_group(group)
    if warp.workgroup is not blocks[0]:
        raise warp.fault("must be issued by the even block of its pair")
    for lane in warp.lanes():
        d, a, b, descriptor, accumulates = (int(operand[lane]) for operand in operands)
        d += offset
        shape = _decoded(warp, descriptor, kind, group)
        on_shared, on_tensor = warp.multiply_events(lane, (d, shape.m, shape.n))
        b = _matrix_descriptor(warp, b, "B")
        half = range(shape.n // group)
        rhs_rows = np.vstack(
            [shared_operand(on_shared, x, b, half, shape.b, shape.transpose_b) for x in blocks]
        )
        for block in blocks:
            memory = warp.tensor_memory(block)
            if is_lhs_shared:
                a = _matrix_descriptor(warp, a, "A")
                rows = range(shape.m // group)
                lhs = shared_operand(on_shared, block, a, rows, shape.a, shape.transpose_a)
            else:
                at = memory.locate(warp, a, *_lhs_cells(warp, shape, group))
                lhs = elements(memory.cells.read(on_tensor, at), shape.a)
            total = lhs @ rhs_rows.T * (1 if shape.negate_a == shape.negate_b else -1)
            at = memory.locate(warp, d, *accumulator_cells(group, shape.m, shape.n))
            if accumulates:
                total += memory.cells.read(on_tensor, at).view(total.dtype)
            memory.cells.write(on_tensor, at, total.view(np.uint32))


def _commit(group: int, warp: Warp, barrier: Array, *mask: Array, offset: int) -> None:
    warp.cta_group(group)
    for lane in warp.lanes():
        done = warp.commit_multiplies(lane)
        for block in warp.peers(int(mask[0][lane])) if mask else [None]:
            warp.mbarrier(int(barrier[lane]) + offset, block).arrive_after(done)


def _multiply_rows(suffix: str, group: int) -> Iterator[Instruction]:
    """`.ts` takes A from tensor memory. Each thread that runs one issues a whole multiply."""
    for kind, is_lhs_shared in product(KINDS, (True, False)):
        yield row(
            f"tcgen05.mma.{kind}{'' if is_lhs_shared else '.ts'}{suffix}",
            f"tcgen05.mma.cta_group::{group}.kind::{kind} [{{d}}+{{offset}}], "
            f"{'{a}' if is_lhs_shared else '[{a}]'}, {{b}}, {{descriptor}}, {{accumulate}};",
            partial(_multiply, kind, group, is_lhs_shared),
            operands={
                "d": B32,
                "a": B64 if is_lhs_shared else B32,
                "b": B64,
                "descriptor": B32,
                "accumulate": PRED,
            },
            immediates={"offset": OFFSET},
            effects=Effect.READS_SHARED | Effect.ORDERS,
            # For 128 x 256 in each block. The shape is an operand, so the row cannot know it.
            cost=Cost(ResourceKind.MMA_UNIT, occupancy=128, latency=192),
        )
    commit = f"tcgen05.commit.cta_group::{group}.mbarrier::arrive::one.shared::cluster"
    yield ordering(
        f"tcgen05.commit{suffix}",
        f"{commit}.b64 [{{barrier}}+{{offset}}];",
        partial(_commit, group),
        operands={"barrier": B32},
        immediates={"offset": OFFSET},
    )
    yield ordering(
        f"tcgen05.commit.multicast{suffix}",
        with_mask(f"{commit}.multicast::cluster.b64 [{{barrier}}+{{offset}}], mask;"),
        partial(_commit, group),
        operands={"barrier": B32, "blocks": B32},
        immediates={"offset": OFFSET},
    )


def rows() -> Iterator[Instruction]:
    for suffix, group in _GROUPS.items():
        yield from _allocation_rows(suffix, group)
        yield from _multiply_rows(suffix, group)
    for shape, least in SHAPES.items():
        for power in range((_MOST_REGISTERS // least).bit_length()):
            yield from _transfer_rows(shape, 1 << power)
    for access in ("ld", "st"):
        yield ordering(
            f"tcgen05.wait.{access}",
            f"tcgen05.wait::{access}.sync.aligned;",
            partial(_wait, f"tcgen05.{access}"),
        )
    # `ptxas` makes these NOPs, and neither Triton nor CUTLASS emits them, so none is demanded.
    for side in ("before", "after"):
        yield ordering(
            f"tcgen05.fence.{side}_thread_sync",
            f"tcgen05.fence::{side}_thread_sync;",
            changes_nothing,
        )
