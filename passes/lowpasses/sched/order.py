"""`sched-order`: gives each op of a loop a pipeline stage and a position."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from lowdialect.algorithms.machine_desc import MachineDesc
from lowdialect.algorithms.op_desc import spell_unit
from lowdialect.algorithms.scheduling.model import Buffer, Schedule
from lowdialect.algorithms.scheduling.strategies import schedule_ops
from lowdialect.diagnostics import OpError, errors_at
from lowdialect.sched import annotations as marks
from lowdialect.sched.annotations import note, set_note
from lowdialect.sched.program import SchedProgram, programs
from lowdialect.tile.decisions import Strategy
from lowpasses.sched.budgets import registers_through
from lowpasses.sched.derive_edges import awaits_order, write_edges
from lowpasses.sched.edits import record_marks
from lowpasses.sched.loops import Loop, scheduled_loops
from lowpasses.sched.occupancy import leaner_if_it_pays

_ADDRESS_REGISTERS = 16
"""Registers of a kernel's budget that are left for addresses and counters."""


@dataclass(frozen=True)
class OrderPass(ModulePass):
    """Schedule each loop by its strategy, and derive the slots of buffers that state none.

    `strategy` overrides the loops' own. `budget` bounds a search, in steps of about a microsecond.
    """

    name = "sched-order"

    strategy: Strategy | None = None
    budget: int | None = None

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for program in programs(op):
            for loop in filter(awaits_order, scheduled_loops(program)):
                if marks.DERIVED_EDGES not in loop.op.attributes:
                    write_edges(loop)
                own = note(loop.op, marks.STRATEGY, str)
                strategy = self.strategy or own or "modulo"
                self._order(loop, strategy)

    def _order(self, loop: Loop, strategy: str) -> None:
        fallback = note(loop.op, marks.FALLBACK, str)
        try:
            _record(loop, strategy, self._schedule(loop, strategy))
        except OpError as error:
            if fallback is None:
                raise
            _record(loop, fallback, self._schedule(loop, fallback))
            reasons = note(loop.program.op, marks.REASONS, tuple) or ()
            reason = f"a loop steps down from {strategy} to {fallback}: {error.message}"
            set_note(loop.program.op, marks.REASONS, (*reasons, reason))
        loop.op.attributes.pop(marks.FALLBACK, None)

    def _schedule(self, loop: Loop, strategy: str) -> Schedule:
        program = loop.program
        registers = program.register_budget(loop.role)
        if registers is None or program.target is None:
            return self._within(loop, strategy, registers)
        kept = _ADDRESS_REGISTERS + registers_through(loop.op, loop.role)
        can_step_down = note(loop.op, marks.FALLBACK, str) not in (None, strategy)
        registers = max(registers - kept, 0) if strategy == "modulo" or can_step_down else None
        best = self._within(loop, strategy, registers)
        if strategy != "modulo":
            return best
        return leaner_if_it_pays(program, best, kept, partial(self._within, loop, strategy))

    def _within(self, loop: Loop, strategy: str, registers: int | None) -> Schedule:
        program = loop.program
        buffers = loop.buffers().values()
        edges = [*loop.written_edges(marks.DERIVED_EDGES), *loop.written_edges(marks.EDGES)]
        with errors_at(loop.op):
            return schedule_ops(
                loop.descs,
                edges,
                strategy,
                names=loop.names,
                max_vgpr=registers,
                buffers=buffers,
                machine=_left_to_loop(program, buffers),
                budget=self.budget,
            )


def _left_to_loop(program: SchedProgram, buffers: Collection[Buffer]) -> MachineDesc:
    """The machine, less the memory that all buffers but these take."""
    left = {}
    for memory, size in program.machine.memories.items():
        own = sum(b.slot_bytes * (b.depth or 0) for b in buffers if b.memory == memory)
        left[memory] = max(size - program.bytes_in(memory) + own, 0)
    return replace(program.machine, memories=left)


def _record(loop: Loop, strategy: str, schedule: Schedule) -> None:
    for position, index in enumerate(schedule.order):
        set_note(loop.ops[index], marks.STAGE, schedule.stage[index])
        set_note(loop.ops[index], marks.ORDER, position)
        set_note(loop.ops[index], marks.START, schedule.start[index])
    record_marks(loop.program, loop.op, loop.ops)
    for names, buffer in loop.buffers().items():
        for name in names:
            set_note(loop.program.buffers[name], "slots", schedule.depths[buffer.name])
    outcome = {
        "strategy": strategy,
        "status": "optimal" if schedule.optimal else "feasible",
        "budget_exhausted": schedule.exhausted or None,
        "ii": schedule.initiation_interval,
        "res_mii": schedule.res_mii,
        "rec_mii": schedule.rec_mii,
        "makespan": schedule.makespan,
        "lower_bound": schedule.lower_bound,
        "stages": schedule.stages,
        "registers": schedule.peak_vgpr,
        "load": {spell_unit(unit): cycles for unit, cycles in schedule.unit_load.items()},
    }
    loop.op.attributes.pop(marks.STRATEGY, None)
    set_note(loop.op, marks.OUTCOME, {k: v for k, v in outcome.items() if v is not None})
