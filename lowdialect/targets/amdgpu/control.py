"""Waits, barriers, no-ops and scheduling hints."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from lowdialect.algorithms.op_desc import ResourceKind
from lowdialect.targets.amdgpu.chips import Chip
from lowdialect.targets.amdgpu.schema import Function, Trait, changes_nothing, row
from lowdialect.targets.rows import Cost, Effect, Immediate, Instruction

if TYPE_CHECKING:
    from lowdialect.sim.amdgpu.wave import Wavefront

WAITS = {
    "vm": ("amdgpu.s_waitcnt", "vmcnt"),
    "lgkm": ("amdgpu.s_waitcnt", "lgkmcnt"),
    "vs": ("amdgpu.s_waitcnt_vscnt", "vscnt"),
}
"""For each counter, the row that waits on it and the immediate that holds the count."""

HINT_CLASSES = ("LDS read", "LDS write", "global read", "MMA")
"""What the `class` of a `sched_group_barrier` counts."""


def _ordering(name: str, asm: str, meaning: Function, *traits: Trait, **facts: Any) -> Instruction:
    return row(name, asm, meaning, traits, effects=Effect.ORDERS, **facts)


def _wait(wave: Wavefront, **counts: int) -> None:
    for counter, (_, name) in WAITS.items():
        if name in counts:
            wave.wait(counter, counts[name])


def _barrier(wave: Wavefront) -> Any:
    """It waits for the other waves, and for no counter."""
    barrier = wave.workgroup.barrier()
    yield from barrier.wait(wave, barrier.arrive(wave, wave.workgroup.running))


def _counts(chip: Chip, *counters: str) -> dict[str, Immediate]:
    most = chip.counters
    return {WAITS[name][1]: Immediate(0, most[name], default=most[name]) for name in counters}


def _rdna_rows(chip: Chip) -> Iterator[Instruction]:
    asm = "s_waitcnt_vscnt null, {vscnt}"
    yield _ordering("s_waitcnt_vscnt", asm, _wait, immediates=_counts(chip, "vs"))
    yield _ordering(
        "s_waitcnt_depctr",
        "s_waitcnt_depctr {depctr:bits}",
        changes_nothing,
        immediates={"depctr": Immediate(0, 0xFFFF, named=True)},
    )
    yield _ordering(
        "s_delay_alu",
        "s_delay_alu {delay:bits}",
        changes_nothing,
        immediates={"delay": Immediate(0, 0x7FF, named=True)},
    )


def rows(chip: Chip) -> Iterator[Instruction]:
    asm = "s_waitcnt{vmcnt:count}{lgkmcnt:count}"
    yield _ordering("s_waitcnt", asm, _wait, immediates=_counts(chip, "vm", "lgkm"))
    yield _ordering("s_barrier", "s_barrier", _barrier)
    yield _ordering("v_nop", "v_nop", changes_nothing, Trait.VALU)
    for name, immediate, most in (("s_nop", "extra", 15), ("s_setprio", "priority", 3)):
        immediates = {immediate: Immediate(0, most)}
        yield _ordering(name, f"{name} {{{immediate}}}", changes_nothing, immediates=immediates)
    yield _ordering(
        "sched_group_barrier",
        "; sched_group_barrier class({class}) count({count})",
        changes_nothing,
        Trait.HINT,
        immediates={
            "class": Immediate(0, len(HINT_CLASSES) - 1, named=True),
            "count": Immediate(1, 1024, named=True),
        },
        cost=Cost(ResourceKind.NONE, occupancy=0, latency=0),
        pseudo=True,
    )
    if not chip.cdna:
        yield from _rdna_rows(chip)
