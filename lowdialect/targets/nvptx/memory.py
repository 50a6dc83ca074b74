"""Loads, stores, matrix loads and stores, and `cp.async`."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from lowdialect.algorithms.integers import ceil_div
from lowdialect.algorithms.op_desc import ResourceKind
from lowdialect.targets.numbers import Array, signed
from lowdialect.targets.nvptx.chips import CP_ASYNC_GROUPS
from lowdialect.targets.nvptx.schema import B32, B64, OFFSET, PRED, b32, ordering, row, vector
from lowdialect.targets.rows import Cost, Effect, Immediate, Instruction

if TYPE_CHECKING:
    from lowdialect.sim.memory import AddressSpace
    from lowdialect.sim.nvptx.warp import Warp

_WIDTHS = {"u8": 1, "u16": 2, "b32": 4, "v2.b32": 8, "v4.b32": 16}
_ADDRESS = {"global": B64, "shared": B32}
_READS = {"global": Effect.READS_GLOBAL, "shared": Effect.READS_SHARED}
_WRITES = {"global": Effect.WRITES_GLOBAL, "shared": Effect.WRITES_SHARED}


def access_cost(space: str, size: int) -> Cost:
    if space == "global":
        return Cost(ResourceKind.GLOBAL_MEM, occupancy=max(size // 2, 2), latency=600)
    return Cost(ResourceKind.LDS, occupancy=max(size // 4, 1), latency=30)


def _memory(warp: Warp, space: str) -> AddressSpace:
    return warp.grid.memory if space == "global" else warp.workgroup.shared


def byte_addresses(address: Array, offset: int) -> Array:
    return signed(address).astype(np.int64) + offset


def _load(space: str, size: int, warp: Warp, address: Array, *only: Array, offset: int) -> Array:
    mask = warp.active & only[0] if only else None
    return warp.load(_memory(warp, space), byte_addresses(address, offset), size, mask)


def _store(
    space: str, size: int, warp: Warp, address: Array, value: Array, *only: Array, offset: int
) -> None:
    mask = warp.active & only[0] if only else None
    warp.store(_memory(warp, space), byte_addresses(address, offset), value, size, mask)


def _loads_and_stores(space: str, width: str) -> Iterator[Instruction]:
    """Plain forms, and `.if` forms that skip lanes; a skipped lane loads zero."""
    size = _WIDTHS[width]
    data = b32(ceil_div(size, 4))
    zero = "".join(f"mov.b32 {{d[{unit}]}}, 0; " for unit in range(data.units))
    for suffix, guard, only in (("", "", {}), (".if", "@{only} ", {"only": PRED})):
        yield row(
            f"ld.{space}.{width}{suffix}",
            f"{zero * bool(only)}{guard}ld.{space}.{width} {{d}}, [{{address}}+{{offset}}];",
            partial(_load, space, size),
            results={"d": data},
            operands={"address": _ADDRESS[space], **only},
            immediates={"offset": OFFSET},
            effects=_READS[space],
            cost=access_cost(space, size),
        )
        yield row(
            f"st.{space}.{width}{suffix}",
            f"{guard}st.{space}.{width} [{{address}}+{{offset}}], {{value}};",
            partial(_store, space, size),
            operands={"address": _ADDRESS[space], "value": data, **only},
            immediates={"offset": OFFSET},
            effects=_WRITES[space],
            cost=access_cost(space, size),
        )


def _load_matrices(count: int, transposed: bool, warp: Warp, address: Array, offset: int) -> Array:
    """Lane 8m + r names row r of matrix m; lane l gets row l / 4, columns 2(l % 4) and the next."""
    warp.require_all_lanes()
    data = warp.workgroup.shared.read(warp.event, byte_addresses(address, offset)[: 8 * count], 16)
    matrices = data.view(np.uint16).reshape(count, 8, 8)
    matrices = np.ascontiguousarray(matrices.swapaxes(1, 2)) if transposed else matrices
    return matrices.view(np.uint32).reshape(count, 32).squeeze()


def _store_matrices(
    count: int, transposed: bool, warp: Warp, address: Array, value: Array, offset: int
) -> None:
    warp.require_all_lanes()
    matrices = np.ascontiguousarray(value).view(np.uint16).reshape(count, 8, 8)
    matrices = np.ascontiguousarray(matrices.swapaxes(1, 2)) if transposed else matrices
    data = matrices.view(np.uint8).reshape(8 * count, 16)
    warp.workgroup.shared.write(warp.event, byte_addresses(address, offset)[: 8 * count], data)


def _matrix_forms() -> Iterator[tuple[int, bool, str]]:
    for count in (1, 2, 4):
        for transposed in (False, True):
            yield count, transposed, f"x{count}{'.trans' * transposed}"


def _matrix_loads() -> Iterator[Instruction]:
    for count, transposed, form in _matrix_forms():
        yield row(
            f"ldmatrix.{form}",
            f"ldmatrix.sync.aligned.m8n8.{form}.shared.b16 {vector('d', count)}, "
            "[{address}+{offset}];",
            partial(_load_matrices, count, transposed),
            results={"d": b32(count)},
            operands={"address": B32},
            immediates={"offset": OFFSET},
            effects=Effect.READS_SHARED | Effect.CONVERGENT,
            cost=access_cost("shared", 4 * count),
        )


def matrix_stores() -> Iterator[Instruction]:
    for count, transposed, form in _matrix_forms():
        yield row(
            f"stmatrix.{form}",
            f"stmatrix.sync.aligned.m8n8.{form}.shared.b16 [{{address}}+{{offset}}], "
            f"{vector('value', count)};",
            partial(_store_matrices, count, transposed),
            operands={"address": B32, "value": b32(count)},
            immediates={"offset": OFFSET},
            effects=Effect.WRITES_SHARED | Effect.CONVERGENT,
            cost=access_cost("shared", 4 * count),
        )


def _copy(size: int, warp: Warp, to: Array, source: Array, *valid: Array, **offsets: int) -> None:
    """Copies each lane's first `valid` bytes, and zeroes the rest."""
    starts = byte_addresses(source, offsets["source_offset"])
    counts = valid[0] if valid else np.full(warp.size, size)
    data = np.zeros((warp.size, size), np.uint8)
    for count in set(counts[warp.active].tolist()) - {0}:
        if count > size:
            raise warp.fault(f"is told to read {count} bytes, but copies only {size}")
        lanes = warp.active & (counts == count)
        data[lanes, :count] = warp.grid.memory.read(warp.event, starts[lanes], count, size)
    targets = byte_addresses(to, offsets["offset"])[warp.active]
    warp.workgroup.shared.write(warp.event, targets, data[warp.active])


def _by_block(warp: Warp, addresses: Array) -> Iterator[tuple[AddressSpace, Array]]:
    """The shared memory of each block that lanes name, and which lanes do."""
    homes = {lane: warp.resolve(int(addresses[lane]))[0] for lane in warp.lanes()}
    for block in dict.fromkeys(homes.values()):
        yield block.shared, np.array([homes.get(lane) is block for lane in range(warp.size)])


def _load_in_cluster(size: int, warp: Warp, address: Array, offset: int) -> Array:
    at = byte_addresses(address, offset)
    parts = [warp.load(memory, at, size, lanes) for memory, lanes in _by_block(warp, at)]
    return np.asarray(np.bitwise_or.reduce(parts))


def _store_in_cluster(size: int, warp: Warp, address: Array, value: Array, offset: int) -> None:
    at = byte_addresses(address, offset)
    for memory, lanes in _by_block(warp, at):
        warp.store(memory, at, value, size, lanes)


def cluster_accesses() -> Iterator[Instruction]:
    """Loads and stores that reach the shared memory of any block of the cluster."""
    for width, size in _WIDTHS.items():
        data = b32(ceil_div(size, 4))
        yield row(
            f"ld.cluster.{width}",
            f"ld.shared::cluster.{width} {{d}}, [{{address}}+{{offset}}];",
            partial(_load_in_cluster, size),
            results={"d": data},
            operands={"address": B32},
            immediates={"offset": OFFSET},
            effects=Effect.READS_SHARED,
        )
        yield row(
            f"st.cluster.{width}",
            f"st.shared::cluster.{width} [{{address}}+{{offset}}], {{value}};",
            partial(_store_in_cluster, size),
            operands={"address": B32, "value": data},
            immediates={"offset": OFFSET},
            effects=Effect.WRITES_SHARED,
        )


def _async_copies() -> Iterator[Instruction]:
    for size in (4, 8, 16):
        level = "cg.shared.global.L2::128B" if size == 16 else "ca.shared.global"
        head = f"cp.async.{level} [{{to}}+{{offset}}], [{{source}}+{{source_offset}}], {size}"
        for suffix, tail, valid in (("", ";", {}), (".fill", ", {valid};", {"valid": B32})):
            yield row(
                f"cp.async.b{8 * size}{suffix}",
                head + tail,
                partial(_copy, size),
                operands={"to": B32, "source": B64, **valid},
                immediates={"offset": OFFSET, "source_offset": OFFSET},
                effects=Effect.READS_GLOBAL | Effect.WRITES_SHARED,
                counter=CP_ASYNC_GROUPS.name,
                cost=access_cost("global", size),
            )
    counter = CP_ASYNC_GROUPS
    yield ordering(
        "cp.async.commit_group",
        "cp.async.commit_group;",
        lambda warp: warp.commit_group(),
        counter=counter.name,
    )
    yield ordering(
        "cp.async.wait_group",
        "cp.async.wait_group {pending};",
        lambda warp, pending: warp.wait_groups(counter.name, pending),
        immediates={counter.wait_immediate: Immediate(0, counter.limit)},
    )


def rows() -> Iterator[Instruction]:
    for space in _ADDRESS:
        for width in _WIDTHS:
            yield from _loads_and_stores(space, width)
    yield from _matrix_loads()
    yield from _async_copies()
