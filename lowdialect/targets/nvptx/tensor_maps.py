"""Tensor maps that a kernel builds itself, in shared memory, and then publishes in global memory.

The 128 bytes of a map are opaque, so the simulator lays them out in its own way.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from lowdialect.abi import TensorMap
from lowdialect.targets.numbers import Array
from lowdialect.targets.nvptx.schema import (
    B32,
    B64,
    EXTENDED,
    changes_nothing,
    ordering,
    synchronising,
)
from lowdialect.targets.rows import Immediate, Instruction

if TYPE_CHECKING:
    from lowdialect.sim.nvptx.warp import Warp

MAP_BYTES = 128
MAP_ALIGNMENT = 64
MAP_SWIZZLES = (0, 32, 64, 128)
"""The bytes of a swizzled row, by a tensor map's `swizzle_mode`."""

_ELEMENT_BYTES = (1, 2, 4, 4, 8, 8, 2, 4, 4, 8, 2)
"""By `elemtype`. The later types round or pack what they copy, and are not simulated."""
_CODES = {"rank": 4, "elemtype": 12, "interleave_layout": 2, "swizzle_mode": 3, "fill_mode": 1}
"""The fields that take an immediate, and its largest value."""
_MAP = np.dtype(
    [
        ("global_address", "u8", (1,)),
        ("global_stride", "u8", (4,)),
        *((name, "u4", (5,)) for name in ("box_dim", "global_dim", "element_stride")),
        *((name, "u4", (1,)) for name in _CODES),
    ]
)


def read_tensor_map(warp: Warp, address: int) -> TensorMap | None:
    """The map that a kernel has published at a global address, if those bytes are one."""
    data = warp.grid.memory.read(
        warp.plain_event(), np.array([address]), MAP_BYTES, align=MAP_ALIGNMENT
    )
    fields = {
        name: data[0, : _MAP.itemsize].view(_MAP)[name][0].tolist() for name in _MAP.names or ()
    }
    rank, type, interleave, swizzle, fill = (fields[name][0] for name in _CODES)
    if any(fields[name][0] > most for name, most in _CODES.items()):
        return None
    axes = slice(rank + 1)
    is_dense = set(fields["element_stride"][axes]) == {1} and not (interleave or fill)
    if not is_dense or type >= len(_ELEMENT_BYTES):
        cause = "strides, interleaves, rounds, packs or fills with NaN"
        raise warp.fault(f"is given a tensor map that {cause}, which is not simulated")
    return TensorMap(
        fields["global_address"][0],
        f"i{8 * _ELEMENT_BYTES[type]}",
        tuple(fields["global_dim"][axes]),
        (_ELEMENT_BYTES[type], *fields["global_stride"])[axes],
        tuple(fields["box_dim"][axes]),
        MAP_SWIZZLES[swizzle],
    )


def _replace(
    name: str, warp: Warp, address: Array, *value: Array, axis: int = 0, code: int = 0
) -> None:
    assert _MAP.fields
    dtype, first, *_ = _MAP.fields[name]
    for lane in warp.lanes():
        data = np.array([[value[0][lane] if value else code]], dtype.base).view(np.uint8)
        at = np.array([int(address[lane]) + first + axis * data.size])
        warp.workgroup.shared.write(warp.event, at, data)


def _publish(warp: Warp, to: Array, source: Array) -> None:
    warp.require_all_lanes()
    data = warp.workgroup.shared.read(warp.event, np.array([warp.uniform(source)]), MAP_BYTES)
    warp.grid.memory.write(warp.event, np.array([warp.uniform(to)]), data)


def _replace_row(name: str) -> Instruction:
    (count,) = _MAP[name].shape
    bits = 8 * _MAP[name].base.itemsize
    immediates = {"axis": Immediate(0, count - 1)} if count > 1 else {}
    values = {"value": B64 if bits == 64 else B32}
    if name in _CODES:
        immediates = {"code": Immediate(0, _CODES[name])}
        values = {}
    return ordering(
        f"tensormap.replace.{name}",
        f"tensormap.replace.tile.{name}.shared::cta.b1024.b{bits} [{{address}}], "
        f"{', '.join(f'{{{each}}}' for each in (*immediates, *values))};",
        partial(_replace, name),
        operands={"address": B32, **values},
        immediates=immediates,
        traits=EXTENDED,
    )


def rows() -> Iterator[Instruction]:
    yield from map(_replace_row, _MAP.names or ())
    yield synchronising(
        "tensormap.publish",
        "tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned "
        f"[{{to}}], [{{source}}], {MAP_BYTES};",
        _publish,
        operands={"to": B64, "source": B32},
        traits=EXTENDED,
    )
    yield ordering(
        "tensormap.acquire",
        f"fence.proxy.tensormap::generic.acquire.gpu [{{tensor}}], {MAP_BYTES};",
        changes_nothing,
        operands={"tensor": B64},
        traits=EXTENDED,
    )
