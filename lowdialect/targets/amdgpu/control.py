"""Waits, barriers, no-ops and scheduling hints."""

from __future__ import annotations

from collections.abc import Iterator
from enum import IntFlag
from typing import TYPE_CHECKING, Any

from lowdialect.algorithms.op_desc import ResourceKind
from lowdialect.targets.amdgpu.chips import Chip
from lowdialect.targets.amdgpu.schema import Function, Trait, changes_nothing, row
from lowdialect.targets.rows import Cost, Effect, Immediate, Instruction

if TYPE_CHECKING:
    from lowdialect.targets.amdgpu.wave import Wavefront

WAITS = {
    "vm": ("amdgpu.s_waitcnt", "vmcnt"),
    "lgkm": ("amdgpu.s_waitcnt", "lgkmcnt"),
    "vs": ("amdgpu.s_waitcnt_vscnt", "vscnt"),
}
"""For each counter, the row that waits on it and the immediate that holds the count."""


class Group(IntFlag):
    """The `class` of a `sched_group_barrier`: LLVM's mask of kinds of instruction."""

    ALU = 0x1
    VALU = 0x2
    SALU = 0x4
    MMA = 0x8
    VMEM = 0x10
    VMEM_READ = 0x20
    VMEM_WRITE = 0x40
    LDS = 0x80
    LDS_READ = 0x100
    LDS_WRITE = 0x200
    TRANSCENDENTAL = 0x400


def groups_of(instruction: Instruction) -> Group:
    """Every class that an instruction belongs to."""
    traits = instruction.traits
    writes = Trait.STORE in traits and Trait.TO_LDS not in traits
    if Trait.VMEM in traits:
        return Group.VMEM | (Group.VMEM_WRITE if writes else Group.VMEM_READ)
    if Trait.LDS in traits:
        return Group.LDS | (Group.LDS_WRITE if writes else Group.LDS_READ)
    for trait, group in (
        (Trait.MFMA, Group.MMA),
        (Trait.WMMA, Group.MMA),
        (Trait.TRANSCENDENTAL, Group.TRANSCENDENTAL),
        (Trait.VALU, Group.VALU),
        (Trait.SALU, Group.SALU),
    ):
        if trait in traits:
            return Group.ALU | group
    return Group(0)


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
    yield _ordering("buffer_gl0_inv", "buffer_gl0_inv", lambda wave: wave.invalidate_cache())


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
        "; sched_group_barrier class({class:bits}) count({count})",
        changes_nothing,
        Trait.HINT,
        immediates={
            "class": Immediate(0, 2 * max(Group) - 1, named=True),
            "count": Immediate(1, 1024, named=True),
        },
        cost=Cost(ResourceKind.NONE, occupancy=0, latency=0),
        pseudo=True,
    )
    if not chip.cdna:
        yield from _rdna_rows(chip)
