"""Waits, barriers, no-ops and scheduling hints."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from lowdialect.algorithms.op_desc import ResourceKind
from lowdialect.targets.amdgpu.chips import CHIPS, LGKM, VM, VS, Chip, Isa, no_wait
from lowdialect.targets.amdgpu.schema import Function, Trait, changes_nothing, row
from lowdialect.targets.completion import Counter
from lowdialect.targets.rows import Cost, Effect, Immediate, Instruction

if TYPE_CHECKING:
    from lowdialect.sim.amdgpu.wave import Wavefront

DOUBLE_WAITS = {
    f"amdgpu.s_wait_{first}_dscnt": (f"amdgpu.s_wait_{first}", "amdgpu.s_wait_dscnt")
    for first in ("loadcnt", "storecnt")
}
"""RDNA4's rows that do the work of two waits."""
WAIT_ROWS = frozenset(DOUBLE_WAITS).union(
    counter.wait_row for chip in CHIPS.values() for counter in chip.counters.values()
)
_IDLE = "amdgpu.s_wait_idle"
BARRIER_ROWS = frozenset(f"amdgpu.s_barrier{half}" for half in ("", "_signal", "_wait"))

HINT_CLASSES = ("LDS read", "LDS write", "global read", "MMA")
"""What the `class` of a `sched_group_barrier` counts."""


def barrier(chip: Chip) -> tuple[str, ...]:
    """The instructions by which the waves of a workgroup meet, in order."""
    whole = ("s_barrier",)
    return chip.isa.pick(gfx9=whole, gfx11=whole, gfx12=("s_barrier_signal", "s_barrier_wait"))


def _ordering(name: str, asm: str, meaning: Function, *traits: Trait, **facts: Any) -> Instruction:
    return row(name, asm, meaning, traits, effects=Effect.ORDERS, **facts)


def waited_for(chip: Chip, row: Instruction, immediates: Mapping[str, int]) -> dict[str, int]:
    """For each counter that an instruction waits on, how many operations it leaves in flight."""
    if row.key == _IDLE:
        return dict.fromkeys(chip.counters, 0)
    if row.key not in WAIT_ROWS:
        return {}
    counts = ((each, immediates.get(each.wait_immediate)) for each in chip.counters.values())
    return {each.name: n for each, n in counts if n is not None and n <= each.limit}


def _wait_for_all(wave: Wavefront) -> None:
    for counter in wave.chip.counters.values():
        wave.wait(counter, 0)


def _wait(wave: Wavefront, **counts: int) -> None:
    for counter in wave.chip.counters.values():
        if counter.wait_immediate in counts:
            wave.wait(counter, counts[counter.wait_immediate])


def _signal(wave: Wavefront) -> None:
    if wave.barrier_phase is not None:
        raise wave.fault("signals the barrier twice; put an s_barrier_wait in between")
    wave.barrier_phase = wave.workgroup.barrier().arrive(wave, wave.workgroup.running)


def _await_barrier(wave: Wavefront) -> Any:
    """It waits for the other waves, and for no counter."""
    if (phase := wave.barrier_phase) is None:
        raise wave.fault(
            "waits for a barrier that it has not signalled; put s_barrier_signal first"
        )
    wave.barrier_phase = None
    yield from wave.workgroup.barrier().wait(wave, phase)


def _meet(wave: Wavefront) -> Any:
    _signal(wave)
    yield from _await_barrier(wave)


def _counts(chip: Chip, *counters: Counter) -> dict[str, Immediate]:
    """A wait's immediates, with the names and widths that they have on this chip."""
    own = (chip.counters[each.name] for each in counters)
    return {each.wait_immediate: Immediate(0, no_wait(each), no_wait(each)) for each in own}


def _shared_counter_rows(chip: Chip) -> Iterator[Instruction]:
    asm = "s_waitcnt{vmcnt:count}{lgkmcnt:count}"
    yield _ordering("s_waitcnt", asm, _wait, immediates=_counts(chip, VM, LGKM))
    yield _ordering("s_barrier", "s_barrier", _meet)
    if VS.name in chip.counters:
        asm = "s_waitcnt_vscnt null, {vscnt}"
        yield _ordering("s_waitcnt_vscnt", asm, _wait, immediates=_counts(chip, VS))


def _split_counter_rows(chip: Chip) -> Iterator[Instruction]:
    for counter in chip.counters.values():
        field = counter.wait_immediate
        asm = f"s_wait_{field} {{{field}}}"
        yield _ordering(f"s_wait_{field}", asm, _wait, immediates=_counts(chip, counter))
    for counter in (VM, VS):
        field = chip.counters[counter.name].wait_immediate
        name = f"s_wait_{field}_dscnt"
        asm = f"{name} ({{{field}}} << 8) | {{dscnt}}"
        yield _ordering(name, asm, _wait, immediates=_counts(chip, counter, LGKM))
    # Barrier -1 is that of the whole workgroup.
    yield _ordering("s_barrier_signal", "s_barrier_signal -1", _signal)
    yield _ordering("s_barrier_wait", "s_barrier_wait -1", _await_barrier)


def _rdna_rows(chip: Chip) -> Iterator[Instruction]:
    yield _ordering("s_wait_idle", "s_wait_idle", _wait_for_all)
    alu_wait = "s_wait_alu" if chip.isa is Isa.GFX12 else "s_waitcnt_depctr"
    yield _ordering(
        alu_wait,
        f"{alu_wait} {{depctr:bits}}",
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
    shared = _shared_counter_rows
    yield from chip.isa.pick(gfx9=shared, gfx11=shared, gfx12=_split_counter_rows)(chip)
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
