"""Loads, stores, matrix loads and stores, `cp.async` and atomics."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from lowdialect.abi import TIMED_OUT
from lowdialect.algorithms.op_desc import ResourceKind
from lowdialect.targets.numbers import Array, bits_of, floats, signed
from lowdialect.targets.nvptx.chips import CP_ASYNC_GROUPS
from lowdialect.targets.nvptx.schema import B32, B64, OFFSET, PRED, b32, ordering, row, vector
from lowdialect.targets.rows import Cost, Effect, Immediate, Instruction

if TYPE_CHECKING:
    from lowdialect.sim.memory import AddressSpace
    from lowdialect.sim.nvptx.warp import Warp
    from lowdialect.sim.wave import Blocking

_WIDTHS = {"u8": 1, "u16": 2, "b32": 4, "v2.b32": 8, "v4.b32": 16}
_ADDRESS = {"global": B64, "shared": B32}
_READS = {"global": Effect.READS_GLOBAL, "shared": Effect.READS_SHARED}
_WRITES = {"global": Effect.WRITES_GLOBAL, "shared": Effect.WRITES_SHARED}
_POLLS = 64
"""Each is a round trip to L2, so a wait times out after some tens of microseconds."""


def _cost(space: str, size: int) -> Cost:
    if space == "global":
        return Cost(ResourceKind.GLOBAL_MEM, occupancy=max(size // 2, 2), latency=600)
    return Cost(ResourceKind.LDS, occupancy=max(size // 4, 1), latency=30)


def _memory(warp: Warp, space: str) -> AddressSpace:
    return warp.grid.memory if space == "global" else warp.workgroup.shared


def _at(address: Array, offset: int) -> Array:
    return signed(address).astype(np.int64) + offset


def _load(space: str, size: int, warp: Warp, address: Array, *only: Array, offset: int) -> Array:
    mask = warp.active & only[0] if only else None
    return warp.load(_memory(warp, space), _at(address, offset), size, mask)


def _store(
    space: str, size: int, warp: Warp, address: Array, value: Array, *only: Array, offset: int
) -> None:
    mask = warp.active & only[0] if only else None
    warp.store(_memory(warp, space), _at(address, offset), value, size, mask)


def _loads_and_stores(space: str, width: str) -> Iterator[Instruction]:
    """Plain forms, and `.if` forms that skip lanes; a skipped lane loads zero."""
    size = _WIDTHS[width]
    data = b32(-(-size // 4))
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
            cost=_cost(space, size),
        )
        yield row(
            f"st.{space}.{width}{suffix}",
            f"{guard}st.{space}.{width} [{{address}}+{{offset}}], {{value}};",
            partial(_store, space, size),
            operands={"address": _ADDRESS[space], "value": data, **only},
            immediates={"offset": OFFSET},
            effects=_WRITES[space],
            cost=_cost(space, size),
        )


def _load_matrices(count: int, transposed: bool, warp: Warp, address: Array, offset: int) -> Array:
    """Lane 8m + r names row r of matrix m; lane l gets row l / 4, columns 2(l % 4) and the next."""
    warp.require_all_lanes()
    data = warp.workgroup.shared.read(warp.event, _at(address, offset)[: 8 * count], 16)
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
    warp.workgroup.shared.write(warp.event, _at(address, offset)[: 8 * count], data)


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
            cost=_cost("shared", 4 * count),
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
            cost=_cost("shared", 4 * count),
        )


def _copy(size: int, warp: Warp, to: Array, source: Array, *valid: Array, **offsets: int) -> None:
    """Copies each lane's first `valid` bytes, and zeroes the rest."""
    starts = _at(source, offsets["source_offset"])
    counts = valid[0] if valid else np.full(warp.size, size)
    data = np.zeros((warp.size, size), np.uint8)
    for count in set(counts[warp.active].tolist()) - {0}:
        if count > size:
            raise warp.fault(f"is told to read {count} bytes, but copies only {size}")
        lanes = warp.active & (counts == count)
        data[lanes, :count] = warp.grid.memory.read(warp.event, starts[lanes], count, size)
    targets = _at(to, offsets["offset"])[warp.active]
    warp.workgroup.shared.write(warp.event, targets, data[warp.active])


def _by_block(warp: Warp, addresses: Array) -> Iterator[tuple[AddressSpace, Array]]:
    """The shared memory of each block that lanes name, and which lanes do."""
    homes = {lane: warp.resolve(int(addresses[lane]))[0] for lane in warp.lanes()}
    for block in dict.fromkeys(homes.values()):
        yield block.shared, np.array([homes.get(lane) is block for lane in range(warp.size)])


def _load_in_cluster(size: int, warp: Warp, address: Array, offset: int) -> Array:
    at = _at(address, offset)
    parts = [warp.load(memory, at, size, lanes) for memory, lanes in _by_block(warp, at)]
    return np.asarray(np.bitwise_or.reduce(parts))


def _store_in_cluster(size: int, warp: Warp, address: Array, value: Array, offset: int) -> None:
    at = _at(address, offset)
    for memory, lanes in _by_block(warp, at):
        warp.store(memory, at, value, size, lanes)


def cluster_accesses() -> Iterator[Instruction]:
    """Loads and stores that reach the shared memory of any block of the cluster."""
    for width, size in _WIDTHS.items():
        data = b32(-(-size // 4))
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
                cost=_cost("global", size),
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


def _atomic_add(warp: Warp, address: Array, value: Array, offset: int) -> Blocking[Array]:
    """Both forms release; only the one that returns the old value acquires."""
    yield from warp.take_turn()
    old = np.zeros(warp.size, np.uint32)
    for lane in warp.lanes():
        at = int(address[lane]) + offset
        old[lane] = warp.atomic_add(at, int(value[lane]), acquires=bool(warp.op.results))
    return old


_Update = Callable[..., Any]
_UPDATES: dict[str, _Update] = {
    "add.u32": np.add,
    "add.f32": lambda old, value: bits_of(floats(old) + floats(value)),
    "min.u32": np.minimum,
    "max.u32": np.maximum,
    "min.s32": lambda old, value: np.minimum(signed(old), signed(value)),
    "max.s32": lambda old, value: np.maximum(signed(old), signed(value)),
    "and.b32": np.bitwise_and,
    "or.b32": np.bitwise_or,
    "xor.b32": np.bitwise_xor,
    "exch.b32": lambda _, value: value,
    "cas.b32": lambda old, expected, value: np.where(old == expected, value, old),
}


def _update(
    order: str, update: _Update | None, warp: Warp, address: Array, *values: Array, offset: int
) -> Blocking[Array]:
    """An atomic on each lane's word, which gives the old value. With no `update` it only reads."""
    yield from warp.take_turn()
    memory = warp.grid.memory
    places = {lane: int(address[lane]) + offset for lane in warp.lanes()}
    old = np.zeros(warp.size, np.uint32)
    for lane, at in places.items():
        word = memory.atomic(warp.event, at, updates=update is not None)
        old[lane] = word[0]
        if update:
            word[:] = update(word, *(value[lane : lane + 1] for value in values))
    if order in ("acquire", "acq_rel"):
        for at in places.values():
            warp.acquire(at)
    if order in ("release", "acq_rel"):
        warp.publish(places.values())
    return old


def _ordered_atomics() -> Iterator[Instruction]:
    facts = {"results": {"d": B32}, "immediates": {"offset": OFFSET}, "cost": _cost("global", 4)}
    for order in ("relaxed", "acquire", "release", "acq_rel"):
        for name, update in _UPDATES.items():
            values = ("expected", "value") if name == "cas.b32" else ("value",)
            yield ordering(
                f"atom.{order}.{name}",
                f"atom.{order}.gpu.global.{name} {{d}}, [{{address}}+{{offset}}], "
                f"{', '.join(f'{{{value}}}' for value in values)};",
                partial(_update, order, update),
                operands={"address": B64, **dict.fromkeys(values, B32)},
                **facts,
            )
    for order in ("relaxed", "acquire"):
        yield ordering(
            f"ld.{order}.b32",
            f"ld.{order}.gpu.global.b32 {{d}}, [{{address}}+{{offset}}];",
            partial(_update, order, None),
            operands={"address": B64},
            **facts,
        )


def _reduce(
    dtype: type[np.generic], warp: Warp, address: Array, value: Array, *only: Array, offset: int
) -> None:
    lanes = warp.active & only[0] if only else warp.active
    warp.grid.memory.accumulate(warp.event, _at(address, offset)[lanes], value[lanes].view(dtype))


def _reductions() -> Iterator[Instruction]:
    """Atomic adds that order nothing else."""
    for kind, dtype in (("f32", np.float32), ("s32", np.int32)):
        for suffix, guard, only in (("", "", {}), (".if", "@{only} ", {"only": PRED})):
            yield row(
                f"red.relaxed.add.{kind}{suffix}",
                f"{guard}red.relaxed.gpu.global.add.{kind} [{{address}}+{{offset}}], {{value}};",
                partial(_reduce, dtype),
                operands={"address": B64, "value": B32, **only},
                immediates={"offset": OFFSET},
                effects=Effect.READS_GLOBAL | Effect.WRITES_GLOBAL,
                cost=_cost("global", 4),
            )


def _wait_for_count(warp: Warp, address: Array, least: Array, offset: int) -> Blocking[None]:
    at = warp.uniform(address) + offset
    wanted = warp.uniform(least)
    word = warp.grid.memory.atomic(warp.event, at, updates=False)
    yield from warp.until(
        lambda: word[0] >= wanted, lambda: f"a counter that is {word[0]}, not {wanted}"
    )
    warp.acquire(at)


def _poll_for_count(warp: Warp, address: Array, least: Array, offset: int) -> Blocking[Array]:
    """Lanes may poll different words. A word that has timed out exceeds any count."""
    memory = warp.grid.memory
    wanted = warp.uniform(least)
    addresses = {lane: int(address[lane]) + offset for lane in warp.lanes()}
    words = {at: memory.atomic(warp.event, at) for at in set(addresses.values())}
    yield from warp.until(
        lambda: all(word[0] >= wanted for word in words.values()),
        lambda: f"a counter to reach {wanted}",
        times_out=True,
    )
    for at, word in words.items():
        if word[0] < wanted:
            word |= TIMED_OUT
        warp.acquire(at)
    seen = np.zeros(warp.size, np.uint32)
    for lane, at in addresses.items():
        seen[lane] = words[at][0]
    return seen


def _atomics() -> Iterator[Instruction]:
    facts = {"immediates": {"offset": OFFSET}, "cost": _cost("global", 4)}
    yield ordering(
        "atom.add.u32",
        "atom.acq_rel.gpu.global.add.u32 {d}, [{address}+{offset}], {value};",
        _atomic_add,
        results={"d": B32},
        operands={"address": B64, "value": B32},
        **facts,
    )
    yield ordering(
        "red.add.u32",
        "red.release.gpu.global.add.u32 [{address}+{offset}], {value};",
        _atomic_add,
        operands={"address": B64, "value": B32},
        **facts,
    )
    yield ordering(
        "spin.ge.u32",
        "{{ .reg .b32 seen; .reg .pred short; "
        "again: ld.acquire.gpu.global.u32 seen, [{address}+{offset}]; "
        "setp.lt.u32 short, seen, {least}; @short bra again; }}",
        _wait_for_count,
        operands={"address": B64, "least": B32},
        **facts,
    )
    # The compare-and-swap fails if a signal came first, so a word that is complete never times out.
    yield ordering(
        "poll.ge.u32",
        f"{{{{ .reg .b32 seen, left, marked; .reg .pred more; mov.b32 left, {_POLLS}; "
        "again: ld.acquire.gpu.global.u32 seen, [{address}+{offset}]; "
        "setp.lt.u32 more, seen, {least}; @!more bra settled; "
        "sub.s32 left, left, 1; setp.gt.s32 more, left, 0; @more bra again; "
        f"or.b32 marked, seen, {TIMED_OUT}; "
        "atom.relaxed.gpu.global.cas.b32 marked, [{address}+{offset}], seen, marked; bra again; "
        "settled: mov.b32 {d}, seen; }}",
        _poll_for_count,
        results={"d": B32},
        operands={"address": B64, "least": B32},
        **facts,
    )


def rows() -> Iterator[Instruction]:
    for space in _ADDRESS:
        for width in _WIDTHS:
            yield from _loads_and_stores(space, width)
    for family in (_matrix_loads, _async_copies, _atomics, _ordered_atomics, _reductions):
        yield from family()
