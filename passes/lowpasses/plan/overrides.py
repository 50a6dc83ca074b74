"""The decisions that the IR states, which may have been edited. None is ignored in silence."""

from lowdialect.diagnostics import OpError, warn
from lowdialect.tile.base import ValueOp
from lowdialect.tile.compute import DotOp
from lowdialect.tile.memory import WritingOp
from lowpasses.plan.config import KernelConfig
from lowpasses.plan.profile import is_transposed
from lowpasses.plan.transfers import Transfers
from lowpasses.tile.bulk import REGISTERS


def check_overrides(config: KernelConfig) -> None:
    """Refuse a decision that does not apply to its op. Warn where the ops overrule the plan."""
    for op in config.profile.program.all_of(ValueOp):
        _check_placement(op, config.transfers)
    _check_registers(config)
    _warn_of_overruled_plan(config)


def _check_placement(op: ValueOp, transfers: Transfers) -> None:
    stated = op.placement
    is_copy = op in transfers.copies
    has_atoms = is_copy or isinstance(op, DotOp | WritingOp)
    if stated.atom not in ("", REGISTERS) and not has_atoms:
        raise OpError(op, f"{stated.atom} loads only a tile whose layout is `shared`; drop `atom`")
    if (stated.role or stated.ring) and op not in transfers.bulk:
        raise OpError(op, "only a bulk copy has a role and a ring; drop `role` and `ring`")
    if (stated.buffer or stated.slots is not None) and op not in transfers.buffered:
        raise OpError(op, f"this {op.name} fills no buffer; drop `buffer` and `slots`")
    if stated.slots is None:
        return
    if not is_copy and not isinstance(op, WritingOp):
        raise OpError(op, f"the buffer of a {op.name} has one slot; drop `slots`")
    if stated.slots < 1:
        raise OpError(op, f"slots = {stated.slots} must be positive")


def _check_registers(config: KernelConfig) -> None:
    grid = config.profile.program.grid
    registers = list(grid.budget.registers or ())
    if min(registers, default=0) < 0:
        raise OpError(grid, f"registers = {registers} must not be negative")
    if any(registers) and not config.transfers.bulk:
        raise OpError(grid, "this kernel has no loader to take registers from; drop `registers`")


def _warn_of_overruled_plan(config: KernelConfig) -> None:
    plan = config.plan
    grid = config.profile.program.grid
    slots = {op.placement.slots or plan.stages for op in config.memory.streamed}
    if slots and plan.stages not in slots:
        warn(grid, f"the loads' `slots` overrule stages = {plan.stages}; edit both, or drop those")
    swaps = {is_transposed(each.op.tile) for each in config.profile.products}
    if swaps and plan.swap not in swaps:
        stated = f"swap = {str(plan.swap).lower()}"
        warn(grid, f"the products' layouts overrule {stated}; edit both, or drop the layouts")
