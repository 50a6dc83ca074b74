"""Races that cannot matter, since the warp that loads does nothing with what it gets.

Where a tensor has fewer elements than its block has threads, Triton repeats it in several warps.
All of them load it, and only one stores it. So `y[i] += 1` races with the other warps' loads.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from xdsl.ir import Operation, SSAValue, Use

from lowdialect import low
from lowdialect.diagnostics import warn
from lowdialect.sim.ordering import Fault, label
from lowdialect.targets.rows import Effect

if TYPE_CHECKING:
    from lowdialect.sim.wave import Wave


class UnusedLoads:
    """One warp's races that stand only if it stores what it loaded, before them or after."""

    def __init__(self, warp: Wave) -> None:
        self._warp = warp
        self._stores: set[Operation] = set()
        """Those that the warp has run."""
        self._races: dict[Operation, Fault] = {}
        """By each store that would make it matter."""
        self._loads: dict[Operation, None] = {}

    def excuses(self, load: Operation, race: Fault) -> bool:
        stores = _stores_fed_by(load)
        if stores is None or stores & self._stores:
            return False
        self._races = dict.fromkeys(stores, race) | self._races
        if load not in self._loads:
            self._loads[load] = None
            if self._warp.finished:
                _warn(load)
        return True

    def store(self, op: Operation) -> None:
        if op in self._races:
            raise self._races[op]
        self._stores.add(op)

    def exit(self) -> None:
        for load in self._loads:
            _warn(load)


def _warn(load: Operation) -> None:
    cause = f"a warp loads by {label(load)} what another overwrites, and never uses the value"
    warn(load, f"{cause}; PTX counts that as a race, though a harmless one")


def _is_global(op: Operation, access: str) -> bool:
    return isinstance(op, low.InstructionOp) and op.key.startswith(f"nvptx.{access}.global.")


def _stores_fed_by(load: Operation) -> set[Operation] | None:
    """The global stores that a global load's value can reach. None if it can do anything else."""
    if not _is_global(load, "ld"):
        return None
    stores = set[Operation]()
    pending: list[SSAValue] = list(load.results)
    seen = set(pending)
    while pending:
        for use in pending.pop().uses:
            if _is_global(use.operation, "st"):
                stores.add(use.operation)
            elif (derived := _derived_by(use)) is None:
                return None
            else:
                pending += derived - seen
                seen |= derived
    return stores


def _derived_by(use: Use) -> set[SSAValue] | None:
    """The values that a use makes, if it does no more than that."""
    match op := use.operation:
        case low.InstructionOp() if not op.row.effects & ~Effect.CONVERGENT:
            return set(op.results)
        case low.SliceOp() | low.ConcatOp() | low.CopyOp():
            return set(op.results)
        case low.BranchOp():
            return {op.successors[0].args[use.index]}
        case low.YieldOp() if isinstance(branch := op.parent_op(), low.IfOp):
            return {branch.results[use.index]}
    return None
