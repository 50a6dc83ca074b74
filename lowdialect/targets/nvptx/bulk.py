"""The tensor memory accelerator (TMA) and cluster launch control."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product
from typing import TYPE_CHECKING

import numpy as np

from lowdialect.abi import TensorMap
from lowdialect.algorithms.op_desc import ResourceKind
from lowdialect.targets.numbers import Array, signed
from lowdialect.targets.nvptx.chips import TMA_STORE_GROUPS
from lowdialect.targets.nvptx.operands import CHUNK, swizzled
from lowdialect.targets.nvptx.schema import (
    B32,
    B64,
    OFFSET,
    b32,
    changes_nothing,
    ordering,
    row,
    with_mask,
)
from lowdialect.targets.nvptx.tensor_maps import read_tensor_map
from lowdialect.targets.rows import Cost, Effect, Immediate, Instruction, Registers

if TYPE_CHECKING:
    from lowdialect.sim.nvptx.warp import Warp
    from lowdialect.sim.wave import Blocking

_COST = Cost(ResourceKind.GLOBAL_MEM, occupancy=64, latency=900)
_RANKS = range(1, 6)
_WRITES = "bulk writes"
"""The queue of what TMA stores write, which outlasts what they read."""


class _Box:
    """One transfer: which elements lie inside the tensor, and where each is on either side."""

    def __init__(self, warp: Warp, map_address: int, shared: int, origin: Sequence[int]) -> None:
        tensor = warp.grid.tensor_map(map_address)
        if tensor is None and warp.grid.memory.holds(map_address):
            tensor = read_tensor_map(warp, map_address)
        if tensor is None or len(tensor.box) != len(origin):
            raise warp.fault(f"is given no tensor map of rank {len(origin)}")
        _check_map(warp, tensor, shared, origin[0])
        self.element_bytes = tensor.strides[0]
        index = np.indices(tensor.box[::-1]).reshape(len(origin), -1)[::-1] + np.c_[list(origin)]
        self.inside = ((index >= 0) & (index < np.c_[list(tensor.shape)])).all(axis=0)
        self.elements = tensor.address + np.array(tensor.strides) @ index[:, self.inside]
        self.size = self.inside.size * self.element_bytes
        self.chunks = swizzled(shared + np.arange(0, self.size, CHUNK), tensor.swizzle)


def _check_map(warp: Warp, tensor: TensorMap, shared: int, first: int) -> None:
    row_bytes = tensor.box[0] * tensor.strides[0]
    rules = {
        "its shared address must be a multiple of 128": shared % 128 == 0,
        "a box must start on a multiple of 16 bytes": first * tensor.strides[0] % CHUNK == 0,
        "a box's rows must fill the swizzle": tensor.swizzle in (0, row_bytes),
        "a box may span at most 256 elements on an axis": max(tensor.box) <= 256,
        "the tensor's address and strides must be multiples of 16": not any(
            value % CHUNK for value in (tensor.address, *tensor.strides[1:])
        ),
    }
    for rule, holds in rules.items():
        if not holds:
            raise warp.fault(f"breaks a rule of TMA: {rule}")


def _load(
    rank: int,
    multicast: bool,
    pair: bool,
    warp: Warp,
    to: Array,
    tensor: Array,
    barrier: Array,
    *rest: Array,
) -> None:
    for lane in warp.lanes():
        origin = [int(signed(axis)[lane]) for axis in rest[:rank]]
        home, offset = warp.resolve(int(to[lane]))
        owner, _ = warp.resolve(int(barrier[lane]))
        box = _Box(warp, int(tensor[lane]), offset, origin)
        data = np.zeros((box.inside.size, box.element_bytes), np.uint8)
        if not multicast and owner.rank >> pair != home.rank >> pair:
            raise warp.fault(f"writes to {home}, and so cannot signal an mbarrier in {owner}")
        for workgroup in warp.peers(int(rest[rank][lane])) if multicast else [home]:
            # In a pair, the signal goes to the block with the parity of the barrier's.
            signalled = warp.peer(workgroup.rank & ~1 | owner.rank & 1) if pair else workgroup
            signal = warp.mbarrier(int(barrier[lane]), signalled)
            event = signal.transfer(warp)
            data[box.inside] = warp.grid.memory.read(event, box.elements, box.element_bytes)
            workgroup.shared.write(event, box.chunks, data.reshape(-1, CHUNK))
            signal.landed(box.size)


def _store(warp: Warp, tensor: Array, source: Array, *origin: Array) -> None:
    warp.event.bulk = True
    for lane in warp.lanes():
        coordinates = [int(signed(axis)[lane]) for axis in origin]
        if min(coordinates) < 0:
            raise warp.fault("breaks a rule of TMA: a store may not start at a negative index")
        box = _Box(warp, int(tensor[lane]), int(source[lane]), coordinates)
        data = warp.workgroup.shared.read(warp.event, box.chunks, CHUNK).reshape(
            -1, box.element_bytes
        )
        write = warp.enqueue(_WRITES)
        write.bulk = True
        warp.grid.memory.write(write, box.elements, data[box.inside])


def _commit_stores(warp: Warp) -> None:
    warp.commit_group()
    warp.enqueue(_WRITES).closes_group = True


def _wait_for_stores(queues: Sequence[str], warp: Warp, pending: int) -> None:
    for queue in queues:
        warp.wait_groups(queue, pending)


def _tensor_operand(rank: int) -> tuple[str, dict[str, Registers]]:
    """The text of a tensor map with its coordinates, and the operands that those are."""
    axes = {f"at{axis}": B32 for axis in range(rank)}
    return f"[{{tensor}}, {{{{{', '.join(f'{{{name}}}' for name in axes)}}}}}]", axes


def _load_row(
    rank: int, multicast: bool, hinted: bool, *, space: str = "cluster", pair: bool = False
) -> Instruction:
    tensor, axes = _tensor_operand(rank)
    asm = f"cp.async.bulk.tensor.{rank}d{'.cta_group::2' * pair}.shared::{space}.global"
    asm += ".mbarrier::complete_tx::bytes"
    asm += ".multicast::cluster" * multicast + ".L2::cache_hint" * hinted
    asm += f" [{{to}}], {tensor}, [{{barrier}}]"
    asm += ", mask" * multicast + ", {policy}" * hinted + ";"
    return row(
        f"tma.load.{rank}d{'.multicast' * multicast}{'.hinted' * hinted}{'.pair' * pair}",
        with_mask(asm) if multicast else asm,
        partial(_load, rank, multicast, pair),
        operands={"to": B32, "tensor": B64, "barrier": B32, **axes}
        | ({"blocks": B32} if multicast else {})
        | ({"policy": B64} if hinted else {}),
        effects=Effect.READS_GLOBAL | Effect.WRITES_SHARED,
        cost=_COST,
    )


def cluster_loads(*, pair: bool = False) -> Iterator[Instruction]:
    """A `.pair` load may signal a barrier in the other block of its destination's pair."""
    for form in product(_RANKS, (False, True), (False, True)):
        yield _load_row(*form, pair=pair)


def block_loads() -> Iterator[Instruction]:
    """For a chip on which `ptxas` makes a load to `.shared::cluster` call a slow routine."""
    for rank, hinted in product(_RANKS, (False, True)):
        yield _load_row(rank, False, hinted, space="cta")


def _stores() -> Iterator[Instruction]:
    counter = TMA_STORE_GROUPS
    for rank in _RANKS:
        tensor, axes = _tensor_operand(rank)
        yield row(
            f"tma.store.{rank}d",
            f"cp.async.bulk.tensor.{rank}d.global.shared::cta.bulk_group {tensor}, [{{source}}];",
            _store,
            operands={"tensor": B64, "source": B32, **axes},
            effects=Effect.READS_SHARED | Effect.WRITES_GLOBAL,
            counter=counter.name,
            cost=_COST,
        )
    yield ordering(
        "tma.store.commit_group",
        "cp.async.bulk.commit_group;",
        _commit_stores,
        counter=counter.name,
    )
    # The plain wait frees the source. Only `.written` says that the destination has the data.
    waits = (("", ".read", [counter.name]), (".written", "", [counter.name, _WRITES]))
    for suffix, modifier, queues in waits:
        yield ordering(
            f"tma.store.wait_group{suffix}",
            f"cp.async.bulk.wait_group{modifier} {{pending}};",
            partial(_wait_for_stores, queues),
            immediates={counter.wait_immediate: Immediate(0, counter.limit)},
        )


def rows() -> Iterator[Instruction]:
    yield from _stores()
    yield row(
        "createpolicy.evict_first",
        "createpolicy.fractional.L2::evict_first.b64 {d}, 1.0;",
        lambda _: 0,
        results={"d": B64},
    )
    yield ordering(
        "tma.prefetch_map",
        "prefetch.tensormap [{tensor}];",
        changes_nothing,
        operands={"tensor": B64},
    )
    yield ordering(
        "padding.shared",
        "// The {bytes} bytes at [{address}+{offset}] may hold anything.",
        _allow_padding,
        operands={"address": B32},
        immediates={"bytes": Immediate(0, OFFSET.high), "offset": OFFSET},
    )


def _allow_padding(warp: Warp, address: Array, bytes: int, offset: int) -> None:
    first = warp.own_offset(warp.uniform(address) + offset)
    cells = warp.workgroup.shared.cells
    cells.poison(np.arange(first, min(first + bytes, cells.data.size)))


def _try_cancel(multicast: bool, warp: Warp, to: Array, barrier: Array) -> Blocking[None]:
    yield from warp.take_turn()
    for lane in warp.lanes():
        if warp.workgroup.state.get("refused"):
            raise warp.fault("asks again after a failed request, which is undefined")
        origin = warp.grid.cancel_cluster()
        warp.workgroup.state["refused"] = origin is None
        response = np.array([[*origin, 1] if origin else [0, 0, 0, 0]], np.uint32).view(np.uint8)
        for workgroup in warp.workgroup.cluster.workgroups if multicast else [warp.workgroup]:
            signal = warp.mbarrier(int(barrier[lane]), workgroup)
            _, offset = warp.resolve(int(to[lane]))
            workgroup.shared.write(signal.transfer(warp), np.array([offset]), response)
            signal.landed(response.size)


def launch_control_rows() -> Iterator[Instruction]:
    cancel = "clusterlaunchcontrol.try_cancel.async.shared::cta.mbarrier::complete_tx::bytes"
    for suffix, scope in (("", ""), (".multicast", ".multicast::cluster::all")):
        yield ordering(
            f"clc.try_cancel{suffix}",
            f"{cancel}{scope}.b128 [{{to}}], [{{barrier}}];",
            partial(_try_cancel, bool(scope)),
            operands={"to": B32, "barrier": B32},
        )
    # The response is opaque. This gives (x, y, z, 1), or zeros where nothing was cancelled.
    query = "clusterlaunchcontrol.query_cancel"
    yield row(
        "clc.decode",
        "{{ .reg .b64 low, high; .reg .b128 whole; .reg .pred got; "
        "mov.b64 low, {{{r[0]}, {r[1]}}}; mov.b64 high, {{{r[2]}, {r[3]}}}; "
        "mov.b128 whole, {{low, high}}; "
        f"{query}.is_canceled.pred.b128 got, whole; "
        "mov.b32 {d[0]}, 0; mov.b32 {d[1]}, 0; mov.b32 {d[2]}, 0; selp.b32 {d[3]}, 1, 0, got; "
        f"@got {query}.get_first_ctaid.v4.b32.b128 "
        "{{{d[0]}, {d[1]}, {d[2]}, _}}, whole; }}",
        lambda _, r: r,
        results={"d": b32(4)},
        operands={"r": b32(4)},
    )
