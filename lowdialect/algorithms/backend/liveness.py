"""Liveness analysis: when each register of each value must be kept.

It tracks each *unit*, one register of a value, so the low half of a range is free once its slice
has been used. Time is cut into *slots*: step `i` of the whole program reads in slot `2i` and writes
in slot `2i + 1`.
"""

from collections.abc import Sequence

from lowdialect.algorithms import flow
from lowdialect.algorithms.backend.lifetime import Lifetime
from lowdialect.algorithms.backend.program import MachineFunction, MachineStep, StepKind


def live_outs(program: MachineFunction) -> list[set[int]]:
    """For each block, the units that a later block may read."""
    summaries = [_exposed_and_defined(block) for block in program.blocks]
    exposed = [units for units, _ in summaries]
    defined = [units for _, units in summaries]
    return flow.live_outs(program.successors, exposed, defined)


def _exposed_and_defined(block: Sequence[MachineStep]) -> tuple[set[int], set[int]]:
    exposed: set[int] = set()
    defined: set[int] = set()
    for step in reversed(block):
        for value in step.defs:
            exposed.difference_update(value.units)
            defined.update(value.units)
        exposed.update(step.read_units())
    return exposed, defined


def lifetimes(program: MachineFunction) -> list[Lifetime]:
    """For each unit, the slots in which it holds a register."""
    found = [Lifetime() for _ in range(program.unit_count)]
    ends: dict[int, int] = {}  # For each live unit, the slot after the last of its range.
    after = 2 * sum(map(len, program.blocks))
    for block, live in zip(reversed(program.blocks), reversed(live_outs(program)), strict=True):
        for unit in ends.keys() - live:
            found[unit].add(after, ends.pop(unit))
        ends.update(dict.fromkeys(live - ends.keys(), after))
        for step in reversed(block):
            writing = after - 1
            for value in step.defs:
                for unit in value.units:
                    found[unit].add(writing, ends.pop(unit, after))
            for unit in _spared_units(step):
                ends.setdefault(unit, after)
            for unit in step.read_units():
                ends.setdefault(unit, writing)
            after -= 2
    for unit, end in ends.items():
        found[unit].add(0, end)
    return found


def _spared_units(step: MachineStep) -> list[int]:
    """The units that stay in their registers while the step writes."""
    if not (step.early_clobber or step.spares):
        return []
    tied = step.ties.values()
    untied = [value for index, value in enumerate(step.uses) if index not in tied]
    spared = [*step.spares, *(untied if step.early_clobber else ())]
    return [unit for value in spared for unit in value.units]


def contents(program: MachineFunction) -> list[int]:
    """For each unit, the unit that first made its bits. Equal contents may share a register."""
    origin = list(range(program.unit_count))
    for step in program.steps():
        if step.kind is StepKind.COPY and not step.detached:
            targets = (unit for value in step.defs for unit in value.units)
            for target, source in zip(targets, step.read_units(), strict=True):
                origin[target] = origin[source]
    return origin
