"""Chooses what the options leave open for an attention: the first of a few plans that fits."""

from collections.abc import Iterator, Sequence
from dataclasses import fields, replace
from itertools import product
from typing import Any

from lowdialect.algorithms.integers import round_up
from lowdialect.errors import Error
from lowdialect.targets.target import Target
from lowdialect.tile.attention import OPERANDS, AttentionOp, AttentionPlan
from lowpasses.arrays import WIDEST_ACCESS, ArrayFacts
from lowpasses.plan.attention_config import AttentionConfig, can_load_on_rings, facts_of
from lowpasses.plan.matmul_config import mma_atom_for
from lowpasses.plan.planner import Options

_LIMITS = ("compute_units", "shared_bytes")
_WARPGROUP_ROWS = 64


def plan_attention(op: AttentionOp, target: Target, options: Options) -> AttentionPlan:
    """The fastest plan that fits. If none does, the error is about the smallest."""
    _check_options(options)
    if options.shared_bytes is not None:
        target = replace(target, shared_bytes=min(options.shared_bytes, target.shared_bytes))
    align = options.align or (WIDEST_ACCESS,)
    if len(align) not in (1, len(OPERANDS)):
        raise Error("align takes one number, or one each for q, k, v and out")
    arrays = facts_of(op, align * (len(OPERANDS) // len(align)))
    last_error = Error("no plan has these options")
    for plan in _drafts(op, arrays, target, options):
        try:
            config = AttentionConfig(op, plan, target)
        except Error as error:
            last_error = error
            continue
        return plan if options.grid else replace(plan, grid=(_blocks(config, options), 1))
    raise last_error


def _check_options(options: Options) -> None:
    known = [field.name for field in fields(AttentionPlan)]
    for field in fields(Options):
        if getattr(options, field.name) is not None and field.name not in (*known, *_LIMITS):
            raise Error(f"attention has no option {field.name}; it takes {', '.join(known)}")
    if options.structure not in (None, "warp_specialized", "multistage"):
        raise Error(f"attention is warp_specialized or multistage, not {options.structure}")
    if options.compute_units is not None and options.compute_units < 1:
        raise Error(f"compute_units={options.compute_units} must be positive")


def _drafts(
    op: AttentionOp, arrays: Sequence[ArrayFacts], target: Target, options: Options
) -> Iterator[AttentionPlan]:
    """The fastest first."""
    has_roles = "warp_specialized" in target.structures and can_load_on_rings(target, arrays[:3])
    structure: Any = options.structure or ("warp_specialized" if has_roles else "multistage")
    mma_atom = mma_atom_for(target, structure, arrays[0].dtype)
    head_dim = op.sizes["d"]
    mma_m = mma_atom.shape[0]
    # A small head has more softmax for each MMA, and registers for a third warpgroup to hide it.
    # Under a causal mask, so tall a tile wastes more than that gains.
    has_third = mma_atom.reads_shared and head_dim <= _WARPGROUP_ROWS and not op.options.causal
    most = (3 if has_third else 2) * _WARPGROUP_ROWS
    rows = min(round_up(op.sizes.get("m") or most, _WARPGROUP_ROWS), most)
    rows = options.warps[0] * mma_m if options.warps else rows
    if mma_atom.reads_shared:
        tiles = [(rows, keys, head_dim) for keys in (128, 64)]
    else:
        tiles = [(rows, keys, strip) for keys, strip in ((64, 32), (32, 32), (16, 32), (16, 16))]
    stages = (2, 1) if options.stages is None else (options.stages,)
    for tile, count in product([options.tile] if options.tile else tiles, stages):
        yield AttentionPlan(
            target.name,
            structure,
            tile,
            options.warps or (max(tile[0] // mma_m, 1), 1),
            count,
            options.strategy or "modulo",
            options.grid or (1, 1),
            tuple(array.align for array in arrays),
        )


def _blocks(config: AttentionConfig, options: Options) -> int:
    """The persistent grid's size: the blocks that fit the device, or one for each query tile."""
    sizes = config.sizes
    resident = (options.compute_units or config.target.num_sms) * config.blocks_per_sm
    if "b" not in sizes or "m" not in sizes:
        return resident
    return max(min(sizes["b"] * sizes["h"] * -(-sizes["m"] // config.plan.tile[0]), resident), 1)
