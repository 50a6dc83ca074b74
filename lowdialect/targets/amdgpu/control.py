"""Waits, barriers, no-ops and scheduling hints."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from lowdialect.algorithms.op_desc import ResourceKind
from lowdialect.targets.amdgpu.chips import COUNTERS, LGKM, VM, VS, Chip, Isa, no_wait
from lowdialect.targets.amdgpu.schema import Function, Trait, changes_nothing, row
from lowdialect.targets.completion import Counter
from lowdialect.targets.rows import Cost, Effect, Immediate, Instruction

if TYPE_CHECKING:
    from lowdialect.sim.amdgpu.wave import Wavefront

WAIT_ROWS = frozenset(counter.wait_row for counter in COUNTERS)

HINT_CLASSES = ("LDS read", "LDS write", "global read", "MMA")
"""What the `class` of a `sched_group_barrier` counts."""


def _ordering(name: str, asm: str, meaning: Function, *traits: Trait, **facts: Any) -> Instruction:
    return row(name, asm, meaning, traits, effects=Effect.ORDERS, **facts)


def _wait(wave: Wavefront, **counts: int) -> None:
    for counter in wave.chip.counters.values():
        if counter.wait_immediate in counts:
            wave.wait(counter, counts[counter.wait_immediate])


def _barrier(wave: Wavefront) -> Any:
    """It waits for the other waves, and for no counter."""
    barrier = wave.workgroup.barrier()
    yield from barrier.wait(wave, barrier.arrive(wave, wave.workgroup.running))


def _counts(chip: Chip, *counters: Counter) -> dict[str, Immediate]:
    """A wait's immediates, as wide as this chip has them."""
    most = {each.wait_immediate: no_wait(chip.counters[each.name]) for each in counters}
    return {name: Immediate(0, count, default=count) for name, count in most.items()}


def _gfx11_rows(chip: Chip) -> Iterator[Instruction]:
    asm = "s_waitcnt_vscnt null, {vscnt}"
    yield _ordering("s_waitcnt_vscnt", asm, _wait, immediates=_counts(chip, VS))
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
    yield _ordering("s_waitcnt", asm, _wait, immediates=_counts(chip, VM, LGKM))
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
    if chip.isa is Isa.GFX11:
        yield from _gfx11_rows(chip)
