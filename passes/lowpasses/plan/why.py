"""The attributes that record, for reports, a kernel's plan and the plans that it beat."""

from collections.abc import Mapping, Sequence
from dataclasses import MISSING, fields
from typing import Any

from xdsl.ir import Attribute

from lowdialect.records import to_attribute
from lowdialect.sched.summary import Rival, Why, to_plain
from lowdialect.tile.attention import AttentionPlan
from lowdialect.tile.base import ValueOp
from lowdialect.tile.compute import RelayoutOp
from lowdialect.tile.decisions import Plan
from lowdialect.tile.memory import AccessOp, TileLoadOp
from lowdialect.tile.types import is_tile
from lowpasses.plan.config import KernelConfig
from lowpasses.plan.legality import (
    why_no_tensor_memory,
    why_not_shared,
    why_plan_has_no_tensor_memory,
)
from lowpasses.plan.planner import Candidate
from lowpasses.plan.profile import family_of
from lowpasses.tile.bulk import REGISTERS
from lowpasses.tile.program import TileProgram, hint_of, readers

_RIVALS_KEPT = 4
_NOT_CHOSEN = ("target", "structure", "strategy", "align", "grid", "shared_bytes")
"""These are the same for all candidates, or follow from the rest."""
_ADDED_BY_EDITS = (
    "cluster",
    "split_k",
    "alternate",
    "swap",
    "tensor_memory",
    "balance",
    "streaming",
    "shared_bytes",
)
"""An op's own plan may lack these."""


def why_note(ranking: Sequence[Candidate], num_sms: int) -> Attribute:
    """The `tile.why` attribute: the best few of `ranking`, which has the winner first."""
    resident = num_sms * ranking[0].blocks_per_sm
    rivals = (
        Rival(options_of(vars(each.plan), each.swapped), each.estimate.cycles, each.estimate.bound)
        for each in ranking[:_RIVALS_KEPT]
    )
    return to_attribute(to_plain(Why(tuple(rivals), len(ranking), resident, ranking[0].swapped)))


def options_of(plan: Mapping[str, Any], swapped: bool) -> str:
    """What sets a plan apart from its rivals, as it is typed in `low-compile{...}`."""
    defaults = {field.name: field.default for field in fields(Plan)} | {"swap": False}
    return " ".join(
        f"{key}={','.join(map(str, value)) if isinstance(value, tuple) else str(value).lower()}"
        for key, value in {**plan, "swap": swapped}.items()
        if key not in _NOT_CHOSEN and value != defaults.get(key, MISSING)
    )


def plan_note(plan: Plan | AttentionPlan) -> dict[str, Any]:
    """The `tile.plan` attribute."""
    stated = {key: value for key, value in vars(plan).items() if value is not None}
    unstated = {("swap", False), ("strip", 0), ("precision", "f32"), ("tensor_memory", False)}
    unstated |= {("balance", False), ("streaming", False)}
    return {key: value for key, value in stated.items() if (key, value) not in unstated}


def plan_note_after_edits(expanded: Mapping[str, Any] | None, plan: Plan) -> dict[str, Any]:
    """The note of a kernel. `expanded` is that of the op which its grid came from, if any.

    The grid's plan may have been edited since, and counts. Only the op's order of `align`, and the
    end of attention's `tile`, are not in it.
    """
    now = plan_note(plan)
    if expanded is None:
        return now
    defaults = {field.name: field.default for field in fields(Plan)}
    stated = {key: value for key, value in now.items() if key in expanded}
    added = {key: now[key] for key in _ADDED_BY_EDITS if key in now and now[key] != defaults[key]}
    tile = (*plan.tile, *tuple(expanded.get("tile", ()))[len(plan.tile) :])
    return stated | added | {"tile": tile, "align": expanded.get("align", plan.align)}


def reasons_in(config: KernelConfig) -> list[str]:
    """The `tile.reasons` attribute."""
    program = config.profile.program
    found = []
    if config.target.tensor_atoms and config.profile.products and not config.plan.tensor_memory:
        found.append(f"the products accumulate in registers: {_why_in_registers_alone(config)}")
    is_alone = config.geometry.by_warpgroup and config.geometry.warpgroups == 1
    if is_alone and (reason := why_not_shared(config.profile, config.profile.main_shape[0])):
        found.append(f"one warpgroup computes the whole tile: {reason}")
    for op in program.all_of(ValueOp):
        atom = op.placement.atom
        reason = op.placement.reason
        if isinstance(op, TileLoadOp) and family_of(op.result) not in ("", "shared"):
            atom = REGISTERS
            reason = _why_in_registers(op, program)
        if reason:
            name = _name_of(op, program)
            way = f"by {atom}" if atom else "through shared memory"
            found.append(f"{op.name}{f' of %{name}' * bool(name)} goes {way}: {reason}")
    return list(dict.fromkeys(found))


def _why_in_registers_alone(config: KernelConfig) -> str:
    """Why the plan lacks `tensor_memory`, as far as the plan itself shows."""
    reason = why_no_tensor_memory(config.profile)
    reason = reason or why_plan_has_no_tensor_memory(config.profile, config.plan)
    return (
        reason or "the plan has tensor_memory=false; set it to true to see what stands against it"
    )


def _name_of(op: ValueOp, program: TileProgram) -> str:
    return program.arrays[op.array].name if isinstance(op, AccessOp) else hint_of(op.results[0])


def _why_in_registers(op: TileLoadOp, program: TileProgram) -> str:
    """Nothing, if the target has no faster way."""
    if not program.target.load_atoms:
        return ""
    if family_of(op.result) == "lhs":
        return "it is an operand that stays in them"
    converted = (each.result for each in readers(op.result) if isinstance(each, RelayoutOp))
    if not any(family_of(each) == "shared" for each in converted):
        return "no product reads it from shared memory"
    if any(map(is_tile, op.subscripts)):
        return "no copy atom gathers"
    return "the kernel writes its array" if op.array in program.written else "its layout is stated"
