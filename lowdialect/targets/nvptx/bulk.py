"""The tensor memory accelerator (TMA), cluster stores and cluster launch control."""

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
from lowdialect.targets.nvptx.memory import group_rows
from lowdialect.targets.nvptx.schema import B32, B64, OFFSET, b32, changes_nothing, ordering, row
from lowdialect.targets.rows import Cost, Effect, Instruction

if TYPE_CHECKING:
    from lowdialect.sim.nvptx.warp import Warp
    from lowdialect.sim.wave import Blocking, Workgroup

_COST = Cost(ResourceKind.GLOBAL_MEM, occupancy=64, latency=900)
_CHUNK = 16


def swizzled(addresses: Array, width: int) -> Array:
    """Where bytes go under a swizzle of `width`-byte rows: bits 7 and up flip bits 4 and up."""
    flips: Array = addresses >> 7 & max(width // _CHUNK - 1, 0)
    return np.asarray(addresses ^ flips << 4)


class _Box:
    """One transfer: which elements lie inside the tensor, and where each is on either side."""

    def __init__(self, warp: Warp, map_address: int, shared: int, origin: Sequence[int]) -> None:
        tensor = warp.grid.tensor_map(map_address)
        if tensor is None or len(tensor.box) != len(origin):
            raise warp.fault(f"is given no tensor map of rank {len(origin)}")
        _check_map(warp, tensor, shared, origin[0])
        self.element_bytes = tensor.strides[0]
        index = np.indices(tensor.box[::-1]).reshape(len(origin), -1)[::-1] + np.c_[list(origin)]
        self.inside = ((index >= 0) & (index < np.c_[list(tensor.shape)])).all(axis=0)
        self.elements = tensor.address + np.array(tensor.strides) @ index[:, self.inside]
        self.size = self.inside.size * self.element_bytes
        self.chunks = swizzled(shared + np.arange(0, self.size, _CHUNK), tensor.swizzle)


def _check_map(warp: Warp, tensor: TensorMap, shared: int, first: int) -> None:
    row_bytes = tensor.box[0] * tensor.strides[0]
    rules = {
        "its shared address must be a multiple of 128": shared % 128 == 0,
        "a box must start on a multiple of 16 bytes": first * tensor.strides[0] % _CHUNK == 0,
        "a box's rows must fill the swizzle": tensor.swizzle in (0, row_bytes),
        "a box may span at most 256 elements on an axis": max(tensor.box) <= 256,
        "the tensor's address and strides must be multiples of 16": not any(
            value % _CHUNK for value in (tensor.address, *tensor.strides[1:])
        ),
    }
    for rule, holds in rules.items():
        if not holds:
            raise warp.fault(f"breaks a rule of TMA: {rule}")


def _receivers(warp: Warp, mask: int) -> list[Workgroup]:
    return [warp.peer(rank) for rank in range(16) if mask >> rank & 1]


def _load(
    rank: int, multicast: bool, warp: Warp, to: Array, tensor: Array, barrier: Array, *rest: Array
) -> None:
    for lane in warp.lanes():
        origin = [int(signed(axis)[lane]) for axis in rest[:rank]]
        box = _Box(warp, int(tensor[lane]), int(to[lane]), origin)
        data = np.zeros((box.inside.size, box.element_bytes), np.uint8)
        blocks = _receivers(warp, int(rest[rank][lane])) if multicast else [warp.workgroup]
        for workgroup in blocks:
            signal = warp.mbarrier(int(barrier[lane]), workgroup)
            event = signal.transfer(warp)
            data[box.inside] = warp.grid.memory.read(event, box.elements, box.element_bytes)
            workgroup.shared.write(event, box.chunks, data.reshape(-1, _CHUNK))
            signal.landed(box.size)


def _store(warp: Warp, tensor: Array, source: Array, *origin: Array) -> None:
    warp.event.bulk = True
    for lane in warp.lanes():
        coordinates = [int(signed(axis)[lane]) for axis in origin]
        if min(coordinates) < 0:
            raise warp.fault("breaks a rule of TMA: a store may not start at a negative index")
        box = _Box(warp, int(tensor[lane]), int(source[lane]), coordinates)
        data = warp.workgroup.shared.read(warp.event, box.chunks, _CHUNK).reshape(
            -1, box.element_bytes
        )
        warp.grid.memory.write(warp.bulk_write(), box.elements, data[box.inside])


def _transfers(rank: int) -> Iterator[Instruction]:
    axes = {f"at{axis}": B32 for axis in range(rank)}
    tensor = f"[{{tensor}}, {{{{{', '.join(f'{{{name}}}' for name in axes)}}}}}]"
    load = f"cp.async.bulk.tensor.{rank}d.shared::cluster.global.mbarrier::complete_tx::bytes"
    for multicast, hinted in product((False, True), repeat=2):
        name = load + ".multicast::cluster" * multicast + ".L2::cache_hint" * hinted
        asm = f"{name} [{{to}}], {tensor}, [{{barrier}}]"
        asm += ", mask" * multicast + ", {policy}" * hinted + ";"
        extra = {"blocks": B32} if multicast else {}
        yield row(
            f"tma.load.{rank}d{'.multicast' * multicast}{'.hinted' * hinted}",
            f"{{{{ .reg .b16 mask; cvt.u16.u32 mask, {{blocks}}; {asm} }}}}" if multicast else asm,
            partial(_load, rank, multicast),
            operands={"to": B32, "tensor": B64, "barrier": B32, **axes, **extra}
            | ({"policy": B64} if hinted else {}),
            effects=Effect.READS_GLOBAL | Effect.WRITES_SHARED,
            cost=_COST,
        )
    yield row(
        f"tma.store.{rank}d",
        f"cp.async.bulk.tensor.{rank}d.global.shared::cta.bulk_group {tensor}, [{{source}}];",
        _store,
        operands={"tensor": B64, "source": B32, **axes},
        effects=Effect.READS_SHARED | Effect.WRITES_GLOBAL,
        counter=TMA_STORE_GROUPS.name,
        cost=_COST,
    )


def _store_in_cluster(warp: Warp, address: Array, value: Array, offset: int) -> None:
    for lane in warp.lanes():
        workgroup, at = warp.resolve(int(address[lane]) + offset)
        data = np.ascontiguousarray(value[:, lane]).view(np.uint8)[None]
        workgroup.shared.write(warp.event, np.array([at]), data)


def rows() -> Iterator[Instruction]:
    for rank in (2, 3, 4, 5):
        yield from _transfers(rank)
    yield from group_rows(
        TMA_STORE_GROUPS,
        "cp.async.bulk.commit_group;",
        "cp.async.bulk.wait_group.read {pending};",
    )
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
    yield row(
        "st.cluster.v4.b32",
        "st.shared::cluster.v4.b32 [{address}+{offset}], {value};",
        _store_in_cluster,
        operands={"address": B32, "value": b32(4)},
        immediates={"offset": OFFSET},
        effects=Effect.WRITES_SHARED,
    )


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
            workgroup.shared.write(signal.transfer(warp), np.array([int(to[lane])]), response)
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
