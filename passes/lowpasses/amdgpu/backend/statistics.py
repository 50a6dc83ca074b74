"""What a finished AMD kernel takes of the chip, and what its main loop spends its time on."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from xdsl.ir import Operation

from lowdialect import low
from lowdialect.algorithms.flow import loops
from lowdialect.algorithms.op_desc import ResourceKind
from lowdialect.low.amdgpu.placed import instructions
from lowdialect.targets.amdgpu.chips import Chip
from lowdialect.targets.amdgpu.control import BARRIER_ROWS, WAIT_ROWS
from lowdialect.targets.amdgpu.schema import Trait
from lowdialect.targets.rows import Instruction
from lowpasses.amdgpu.backend.bank_conflicts import bank_conflicts
from lowpasses.amdgpu.backend.functions import BlockGraph
from lowpasses.amdgpu.emit.assembly import branch_count
from lowpasses.amdgpu.emit.metadata import Footprint

_KINDS_BY_KEY = {
    **dict.fromkeys(WAIT_ROWS, "wait"),
    "amdgpu.s_waitcnt_depctr": "wait",
    "amdgpu.s_wait_alu": "wait",
    **dict.fromkeys(BARRIER_ROWS, "barrier"),
    "amdgpu.s_nop": "nop",
    "amdgpu.v_nop": "nop",
}
_KINDS_BY_TRAIT = {
    Trait.MFMA: "mma",
    Trait.WMMA: "mma",
    Trait.VMEM: "global",
    Trait.LDS: "lds",
    Trait.VALU: "vector",
}


def statistics(kernel: low.KernelDefOp) -> dict[str, Any]:
    """Plain data, ready for JSON. `main_loop` is None if the kernel has no loop."""
    footprint = Footprint.of(kernel)
    conflicts = bank_conflicts(kernel)
    chip = footprint.chip
    waves = chip.occupancy(
        vgprs=footprint.vgprs,
        agprs=footprint.agprs,
        sgprs=footprint.sgprs,
        shared_bytes=footprint.shared_bytes,
        workgroup_size=footprint.workgroup_size,
        wave_size=kernel.wave_size,
    )
    return {
        "processor": chip.name,
        "registers": {
            "sgprs": footprint.sgprs,
            "vgprs": footprint.vgprs,
            "agprs": footprint.agprs,
            "vector": footprint.vector_registers,
        },
        "lds_bytes": footprint.shared_bytes,
        "occupancy": {"waves_per_simd": waves, "most": chip.max_waves},
        "lds_bank_conflicts": {
            "accesses": len(conflicts),
            "extra_passes": sum(passes or 0 for passes in conflicts.values()),
            "not_analysed": sum(passes is None for passes in conflicts.values()),
            "is_estimate": not chip.bank_groups_documented,
        },
        "main_loop": _main_loop(kernel, chip, conflicts),
    }


def _kind(row: Instruction) -> str:
    by_trait = (kind for trait, kind in _KINDS_BY_TRAIT.items() if trait in row.traits)
    return _KINDS_BY_KEY.get(row.key) or next(by_trait, "scalar")


def _main_loop(
    kernel: low.KernelDefOp, chip: Chip, conflicts: Mapping[Operation, int | None]
) -> dict[str, Any] | None:
    """Of the innermost loops, the first of those with the most multiplies."""
    flow = BlockGraph(kernel)
    code = instructions(kernel)
    nests = [set(body) for _, body in sorted(loops(flow.successors).items())]
    bodies = [[flow.blocks[n] for n in body] for body in nests if not any(o < body for o in nests)]
    if not bodies:
        return None
    ops = [[op for block in body for op in block.ops if op in code] for body in bodies]
    mixes = [Counter(_kind(code[op].row) for op in each) for each in ops]
    main = max(
        range(len(bodies)), key=lambda n: (mixes[n]["mma"], not mixes[n]["mma"] and len(ops[n]))
    )
    mix = mixes[main] + Counter(branch=branch_count(kernel, bodies[main]))
    extra = sum(conflicts.get(op) or 0 for op in ops[main])
    return {
        "instructions": mix.total(),
        "non_mma": mix.total() - mix["mma"],
        "mix": dict(mix.most_common()),
        "estimated_mma_utilisation": _utilisation(chip, [code[op].row for op in ops[main]], extra),
    }


def _utilisation(chip: Chip, rows: Sequence[Instruction], conflicts: int) -> dict[str, Any]:
    """The share of cycles that multiply, if other waves hide every latency.

    Vector arithmetic takes turns with multiplies on a SIMD, and all SIMDs share LDS and the path to
    memory. The cycles are the rows' own estimates; nothing here was measured.
    """
    multiplying = _cycles(rows, ResourceKind.MMA_UNIT)
    limits = {
        "arithmetic": multiplying + _cycles(rows, ResourceKind.VALU),
        "lds": (_cycles(rows, ResourceKind.LDS) + conflicts) * chip.schedulers,
        "global memory": _cycles(rows, ResourceKind.GLOBAL_MEM) * chip.schedulers,
    }
    bound = max(limits, key=limits.__getitem__)
    return {"fraction": round(multiplying / max(limits[bound], 1), 2), "limited_by": bound}


def _cycles(rows: Iterable[Instruction], unit: ResourceKind) -> int:
    return sum(row.cost.occupancy for row in rows if row.cost.unit is unit)
