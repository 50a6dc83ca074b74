"""Finding a missing wait or wait state on any path, without running the code.

This covers registers. Whether waves pass data through memory safely depends on addresses, so
that is for the simulator to say.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from math import inf
from typing import TypeVar

from xdsl.ir import Block, Operation

from lowdialect.diagnostics import OpError
from lowdialect.low.amdgpu.placed import chip_of
from lowdialect.low.functions import Definition
from lowdialect.targets.amdgpu import hazards
from lowdialect.targets.amdgpu.chips import Chip, Feature, no_wait
from lowdialect.targets.amdgpu.control import waited_for
from lowdialect.targets.amdgpu.issued import Issued
from lowdialect.targets.amdgpu.schema import Trait

_State = TypeVar("_State")
_Loads = dict[Issued, int]
"""The loads that may be in flight, each with the fewest operations that may queue behind it."""


def _follow_paths(
    function: Definition,
    code: Mapping[Operation, Issued],
    start: _State,
    step: Callable[[_State, Issued], _State],
    join: Callable[[_State, _State], _State],
) -> None:
    """Step through each block until the worst state that can reach it stops changing."""
    place = {block: number for number, block in enumerate(function.body.blocks)}
    at_entry: dict[Block, _State] = {function.body.blocks[0]: start}
    changed = set(at_entry)
    while changed:
        changed.remove(block := min(changed, key=place.__getitem__))
        state = at_entry[block]
        for op in block.ops:
            if op in code:
                state = step(state, code[op])
        assert block.last_op is not None
        for target in block.last_op.successors:
            merged = join(at_entry[target], state) if target in at_entry else state
            if merged != at_entry.get(target):
                at_entry[target] = merged
                changed.add(target)


def check_hazards(function: Definition, code: Mapping[Operation, Issued]) -> None:
    chip = chip_of(function)

    def step(shadows: hazards.Shadows, then: Issued) -> hazards.Shadows:
        if hazard := hazards.unmet(chip, shadows, then):
            note = (hazard.first.origin, f"{hazard.first.row.key} issues here")
            message = f"{then.row.key} {hazard.describe()}, or run amdgpu-pad-hazards"
            raise OpError(then.origin, message, [note])
        return hazards.advance(chip, shadows, then)

    _follow_paths(function, code, hazards.Shadows(), step, frozenset.union)


def check_waits(function: Definition, code: Mapping[Operation, Issued]) -> None:
    _follow_paths(function, code, _Loads(), partial(_after, chip_of(function)), _join_loads)


def _join_loads(some: _Loads, others: _Loads) -> _Loads:
    return some | {load: min(later, some.get(load, later)) for load, later in others.items()}


def _after(chip: Chip, loads: _Loads, then: Issued) -> _Loads:
    for load in reversed(loads):
        if clash := _clash(chip, load, then):
            raise _missing_wait(chip, loads, load, then, clash)
    if counts := waited_for(chip, then.row, then.immediates):
        loads = {
            load: later
            for load, later in loads.items()
            if counts.get(load.row.counter or "", inf) > _covering(loads, load)
        }
    if (queue := then.row.counter) is not None:
        most = no_wait(chip.counters[queue])
        loads = {
            load: min(later + 1, most) if load.row.counter == queue else later
            for load, later in loads.items()
        }
        if then.writes or Trait.UNORDERED in then.traits:
            loads[then] = 0
    return loads


def _covering(loads: _Loads, load: Issued) -> int:
    """The largest count that proves `load` finished. Some loads finish in any order."""
    queue = (other for other in loads if other.row.counter == load.row.counter)
    unordered = any(Trait.UNORDERED in other.traits for other in queue)
    return 0 if unordered else loads[load]


def _clash(chip: Chip, load: Issued, then: Issued) -> int:
    """The registers of `load` that `then` may not access yet."""
    if not (accessed := load.writes & (then.reads | then.writes)):
        return 0
    if load.row.counter != then.row.counter or Trait.UNORDERED in load.traits | then.traits:
        return accessed
    if Trait.VMEM in load.traits and chip.has(Feature.UNORDERED_RESULTS):
        return accessed
    # A later load in the same queue delivers later, also into the half that it is tied to.
    tied = {result.tied for result in then.row.results.values()}
    return load.writes & then.bits(*(name for name in then.row.operands if name not in tied))


def _missing_wait(chip: Chip, loads: _Loads, load: Issued, then: Issued, clash: int) -> OpError:
    counter = load.row.counter
    assert counter is not None
    count = chip.weakest_wait(counter, _covering(loads, load))
    wait = f"{chip.counters[counter].wait_immediate}({count})"
    does = "reads" if clash & then.reads else "overwrites"
    return OpError(
        then.origin,
        f"{then.row.key} {does} {load.registers['d'].among(clash)}, which {load.row.key} may still "
        f"be loading; wait for {wait} first, or run amdgpu-insert-waits",
        [(load.origin, f"{load.row.key} issues here")],
    )
