"""NVIDIA's descriptor sets."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING

from lowdialect.targets.nvptx import (
    arithmetic,
    atomics,
    barriers,
    bulk,
    chips,
    collectives,
    memory,
    mma,
    more_arithmetic,
    tcgen05,
    tensor_maps,
)
from lowdialect.targets.nvptx.schema import B32, EXTENDED, REGISTER_CLASSES
from lowdialect.targets.rows import DescriptorSet, Instruction, LiveIn
from lowdialect.targets.target import Target

if TYPE_CHECKING:
    from lowdialect.sim.nvptx.warp import Warp

Family = Callable[[], Iterable[Instruction]]

_AMPERE: tuple[Family, ...] = (
    arithmetic.rows,
    more_arithmetic.rows,
    collectives.rows,
    memory.rows,
    atomics.rows,
    barriers.block_rows,
    mma.warp_rows,
)
_CLUSTERS: tuple[Family, ...] = (
    *_AMPERE,
    arithmetic.fp8_rows,
    arithmetic.paired_rows,
    more_arithmetic.bf16_sums,
    partial(atomics.half_sums, "bf16"),
    barriers.cluster_rows,
    memory.matrix_stores,
    memory.cluster_accesses,
    bulk.rows,
    tensor_maps.rows,
)

_PER_AXIS: dict[str, Callable[[int, Warp], object]] = {
    "tid": lambda axis, warp: warp.thread_id(axis),
    "ntid": lambda axis, warp: warp.grid.block[axis],
    "ctaid": lambda axis, warp: warp.workgroup.id[axis],
    "nctaid": lambda axis, warp: warp.grid.shape[axis],
}


_PER_CLUSTER_AXIS: dict[str, Callable[[int, Warp], object]] = {
    "cluster_ctaid": lambda axis, warp: warp.workgroup.id[axis] % warp.grid.cluster_shape[axis],
    "cluster_nctaid": lambda axis, warp: warp.grid.cluster_shape[axis],
    "clusterid": lambda axis, warp: warp.workgroup.id[axis] // warp.grid.cluster_shape[axis],
    "nclusterid": lambda axis, warp: warp.grid.shape[axis] // warp.grid.cluster_shape[axis],
}


def _live_ins(*, clusters: bool) -> dict[str, LiveIn]:
    meanings: dict[str, Callable[[Warp], object]] = {
        f"{name}.{letter}": partial(meaning, axis)
        for name, meaning in (_PER_AXIS | (_PER_CLUSTER_AXIS if clusters else {})).items()
        for axis, letter in enumerate("xyz")
    }
    meanings["laneid"] = lambda warp: warp.threads % warp.size
    if clusters:
        meanings["cluster_ctarank"] = lambda warp: warp.workgroup.rank
    return {
        f"nvptx.{name}": LiveIn(B32, meaning, asm=f"mov.u32 {{d}}, %{name};")
        for name, meaning in meanings.items()
    }


def _extended(family: Family) -> Family:
    """So that only the kernels with these rows need a newer driver."""
    return lambda: (replace(row, traits=EXTENDED) for row in family())


def _set(chip: Target, *families: Family) -> DescriptorSet:
    return DescriptorSet(
        key=chip.descriptor_set,
        processors=(chip,),
        register_classes=REGISTER_CLASSES,
        instructions=lambda: chain.from_iterable(family() for family in families),
        live_ins=_live_ins(clusters=barriers.cluster_rows in families),
        loop_rows={"nvptx.b32": ("nvptx.add.s32", "nvptx.setp.lt.s32")},
        back_end="nvptx",
    )


SM_80 = _set(chips.SM_80, *_AMPERE)
SM_86 = _set(chips.SM_86, *_AMPERE)
SM_89 = _set(chips.SM_89, *_AMPERE, _extended(arithmetic.fp8_rows), _extended(mma.fp8_warp_rows))
SM_90A = _set(chips.SM_90A, *_CLUSTERS, bulk.cluster_loads, mma.warpgroup_rows)
SM_100A = _set(
    chips.SM_100A,
    *_CLUSTERS,
    bulk.cluster_loads,
    partial(bulk.cluster_loads, pair=True),
    bulk.launch_control_rows,
    mma.fp8_warp_rows,
    tcgen05.rows,
    more_arithmetic.packed_f32,
    collectives.float_reductions,
)
SM_120A = _set(
    chips.SM_120A,
    *_CLUSTERS,
    bulk.block_loads,
    bulk.launch_control_rows,
    mma.fp8_warp_rows,
    more_arithmetic.packed_f32,
)
DESCRIPTOR_SETS = (SM_80, SM_86, SM_89, SM_90A, SM_100A, SM_120A)
