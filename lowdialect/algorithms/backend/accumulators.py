"""Moves accumulators to a second register file, such as AMD's AGPRs, when the first is full."""

from collections.abc import Callable, Collection

from lowdialect.algorithms.backend import liveness
from lowdialect.algorithms.backend.lifetime import Lifetime
from lowdialect.algorithms.backend.program import (
    MachineFunction,
    MachineStep,
    RegisterFileSpec,
    RegisterRange,
    StepKind,
)
from lowdialect.algorithms.flow import reverse_post_order

Reach = Callable[[MachineStep], tuple[Collection[int], Collection[int]]]
"""The indices of an instruction's definitions, and of its uses, that may be in the second file."""


def move_accumulators(
    program: MachineFunction, home: str, second: RegisterFileSpec, reach: Reach
) -> bool:
    """Move as many chains from `home` as fit in `second`. Returns whether any moved.

    A chain is all that one accumulator passes through: ties, jumps and whole copies. It moves as
    one, so a loop that only accumulates gains no instruction. Any other instruction that accesses
    it works on a copy in `home`; slices and concats are copies already.
    """
    lifetimes = liveness.lifetimes(program)
    rows: list[tuple[int, Lifetime]] = []  # Size and busy slots of each range taken in `second`.
    moved: set[RegisterRange] = set()
    for chain in _chains(program, home, reach):
        size = chain[0].size
        busy = Lifetime()
        for unit in (unit for value in chain for unit in value.units):
            busy.absorb(lifetimes[unit])
        shared = (row for taken, row in rows if taken == size and not row.shared_with(busy))
        if (row := next(shared, None)) is not None:
            row.absorb(busy)
        elif sum(taken for taken, _ in rows) + size <= second.capacity:
            rows.append((size, busy))
        else:
            continue
        moved.update(chain)
    for value in moved:
        value.file = second.name
    for block in program.blocks:
        block[:] = [each for step in block for each in _bridged(program, step, moved, home, reach)]
    return bool(moved)


def _chains(program: MachineFunction, home: str, reach: Reach) -> list[list[RegisterRange]]:
    links: dict[RegisterRange, list[RegisterRange]] = {value: [] for value in program.values}
    seeds: list[RegisterRange] = []
    for step in program.steps():
        if step.kind is StepKind.INSTRUCTION:
            results, operands = reach(step)
            ties = [(r, o) for r, o in step.ties.items() if r in results and o in operands]
            pairs = [(step.defs[result], step.uses[operand]) for result, operand in ties]
            seeds += (result for result, _ in pairs if result.file == home)
        else:
            whole = (t for t in step.transfers() if t.size == t.source.size == t.target.size)
            pairs = [(piece.target, piece.source) for piece in whole]
        for a, b in pairs:
            links[a].append(b)
            links[b].append(a)

    chains: list[list[RegisterRange]] = []
    seen: set[RegisterRange] = set()
    for seed in seeds:
        if seed not in seen:
            chains.append(reverse_post_order(seed, links.__getitem__))
            seen.update(chains[-1])
    return [chain for chain in chains if all(value.pinned is None for value in chain)]


def _bridged(
    program: MachineFunction, step: MachineStep, moved: set[RegisterRange], home: str, reach: Reach
) -> list[MachineStep]:
    """The step, between the copies that it needs now."""
    if step.kind is not StepKind.INSTRUCTION or moved.isdisjoint((*step.defs, *step.uses)):
        return [step]
    results, operands = reach(step)
    reads = [k for k, value in enumerate(step.uses) if value in moved and k not in operands]
    writes = [k for k, value in enumerate(step.defs) if value in moved and k not in results]
    before = [program.copy_operand(step, index, home) for index in reads]
    return [*before, step, *(program.copy_result(step, index, home) for index in writes)]
